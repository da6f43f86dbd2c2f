/*
 * planning.h
 *	  Guesses while they are being made.  See guess.h.
 */
#ifndef DPP_LOOKAHEAD_PLANNING_H
#define DPP_LOOKAHEAD_PLANNING_H

#include "pg_dpp/lookahead/clue.h"

/* Fewer partitions are planned in about a millisecond, and run-time filters do the rest. */
#define DPP_MIN_PARTITIONS 48

/* One run of the planner. */
typedef struct DppPlanning
{
	Query *query; /* the one that the planner changes as it goes */
	const char *text;
	DppStatement statement;
	bool is_judged;
	bool is_legal;
	List *subjects;
	bool has_foreign_table; /* among the planned ones */
	bool has_subquery_scan;
	bool has_empty_guess; /* that leaves a table no partition */
} DppPlanning;

/* A partitioned table that the query names. */
typedef struct DppSubject
{
	DppDemands demands;
	bool has_demands;
	RelOptInfo *rel;
	Oid relid;
	bool has_many_partitions;
	List *clues; /* found only once that is so */
	DppLook *look;

	/* The guess so far. */
	List *useful_clues;
	List *levels;
	Bitmapset *columns;	 /* of the keys of those levels */
	bool has_root_guess; /* is the first level among them? */
	double budget;		 /* all that the look was given */
	int pruned;
	int planned;
} DppSubject;

/* levels.c */
extern bool dpp_may_repay_guessing(Relation table);
extern Expr *dpp_guess_level(DppPlanning *planning, DppSubject *subject, RelOptInfo *rel,
							 Relation level);
extern bool dpp_terms_are_defined(DppPlanning *planning, DppSubject *subject, DppSet *keys);

/* shapes.c */
extern uint32 dpp_shape_of(Query *query, bool has_params);
extern bool dpp_shape_is_spared(uint32 hash);
extern void dpp_shape_note(uint32 hash, const PlannedStmt *stmt, bool has_guess);

/* prune_maps.c */
extern void dpp_complete_prune_maps(PlannedStmt *stmt);

/* estimates.c */
extern void dpp_correct_estimates(const DppPlanning *planning, const DppSubject *subject);

#endif /* DPP_LOOKAHEAD_PLANNING_H */
