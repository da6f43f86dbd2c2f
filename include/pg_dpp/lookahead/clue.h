/*
 * clue.h
 *	  The kinds of thing in a query that tell which keys can matter.
 *
 * Each kind is one file in src/lookahead/clues, and one row of dpp_clue_kinds.
 */
#ifndef DPP_LOOKAHEAD_CLUE_H
#define DPP_LOOKAHEAD_CLUE_H

#include "nodes/pathnodes.h"

#include "pg_dpp/lookahead/look.h"

/* A condition of the query, and the tables that it reads. */
typedef struct DppPredicate
{
	Expr *expr;
	Relids tables;
} DppPredicate;

/*
 * What the query demands of one table's rows.  A row has no effect on the result
 * unless it satisfies all of the predicates, together with some row of each of
 * the other tables that they read.
 */
typedef struct DppDemands
{
	PlannerInfo *root;
	Index varno;
	List *predicates;
} DppDemands;

typedef struct DppClueKind
{
	/* It reads no table, so it can neither reveal a row nor miss a predicate lock. */
	bool reads_no_rows;

	/* Returns a list of DppClues.  It reads only catalogs. */
	List *(*find)(const DppDemands *demands);

	/* Returns a region that holds every row that matters under the look's snapshot. */
	DppRegion *(*resolve)(DppLook *look, const DppClue *clue, const DppKey *key);
} DppClueKind;

extern const DppClueKind dpp_condition_clue;
extern const DppClueKind dpp_join_clue;
extern const DppClueKind dpp_subquery_clue;
extern const DppClueKind dpp_first_rows_clue;

/* clues/own_conditions.c */
extern List *dpp_unnested_arrays(const RangeTblEntry *rte);

/* clues/subqueries.c */
extern PlannerInfo *dpp_planner_of_param(PlannerInfo *root, const Param *param);

/* look.c; ends with NULL */
extern const DppClueKind *const dpp_clue_kinds[];
extern List *dpp_clues_find(const DppDemands *demands);
extern bool dpp_clue_bears_on(const DppClue *clue, const DppKey *key);

/* demands.c */
extern bool dpp_demands_find(PlannerInfo *root, Index varno, DppDemands *demands);
extern List *dpp_demands_on(const DppDemands *demands, Index first, Index second);
extern RangeTblEntry *dpp_demands_table(const DppDemands *demands, Index varno);
extern Expr *dpp_in_root_columns(const DppDemands *demands, Expr *expr);
extern Oid dpp_extreme_operator(const Aggref *aggregate);

#endif /* DPP_LOOKAHEAD_CLUE_H */
