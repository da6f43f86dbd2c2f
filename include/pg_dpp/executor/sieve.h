/*
 * sieve.h
 *	  The conjuncts on one table at run time.
 *
 * A "sieve" keeps each conjunct's region up to date as filters arrive.  All the
 * consumers of one table share it.
 */
#ifndef DPP_EXECUTOR_SIEVE_H
#define DPP_EXECUTOR_SIEVE_H

#include "pgtime.h"

#include "pg_dpp/consumer.h"
#include "pg_dpp/executor/node.h"
#include "pg_dpp/executor/root.h"
#include "pg_dpp/executor/tally.h"

typedef struct DppConjunct
{
	const DppConjunctSpec *spec;
	DppFormula *formula;
	uint64 *counters;

	DppRegion *region;
	bool changes;	/* the region can differ from one refresh to another */
	uint64 version; /* of the sieve when it last did */

	/* The same for the AND of this and the earlier conjuncts for pieces. */
	DppRegion *so_far;
	bool so_far_changes;
	uint64 so_far_version;

	/* See sieve.c. */
	Bitmapset *params;
	bool changes_unannounced;
	bool is_stale;

	/* See rows.c. */
	bool has_variable_list; /* an array that is no constant, which the qual cannot hash */
	double yield;
	int window_tested;
	int window_removed;
	int pause_left;
	int next_pause;
} DppConjunct;

typedef struct DppSieve
{
	const DppSieveSpec *spec;
	DppConsumerSet
		planned_consumers; /* the same in all participants, even if one's sieve is idle */
	DppHierarchy hierarchy;
	DppConsumerSet fact_consumers; /* those of the spec that have member_facts() */
	List *conjuncts;
	List *for_pieces;
	List *for_rows; /* the most useful first */
	List *inputs;	/* see sieve.c */
	pg_tz *zone;	/* the session's, at the start of the run */
	bool is_stale;
	bool is_settled; /* its regions get no stricter until it is restarted */
	uint64 version;	 /* of its regions; the first is one */
	MemoryContext scratch;

	/* The term by which a threshold or a merge wants pieces ordered, if any. */
	int ranking;
	DppTerm *ranked_term;
	DppOrder *ranked_order;
} DppSieve;

/* sieve.c */
extern void dpp_sieves_begin(DppSieveNode *node, List *specs);
extern DppSieve *dpp_sieve_create(DppSieveNode *node, const DppSieveSpec *spec);
extern void dpp_sieve_rank_by(DppSieve *sieve, Expr *term, DppOrder *order, int ranking);
extern void dpp_sieve_restart(DppSieve *sieve);
extern void dpp_sieve_refresh(DppSieve *sieve);

/* Could a fresh sieve rule out any piece? */
static inline bool
dpp_sieve_restricts_pieces(const DppSieve *sieve)
{
	return sieve->for_pieces != NIL &&
		   ((DppConjunct *) llast(sieve->for_pieces))->so_far->kind != DPP_REGION_ALL;
}

#endif /* DPP_EXECUTOR_SIEVE_H */
