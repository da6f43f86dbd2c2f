/*
 * prune.h
 *	  DppPrune, the node that skips partitions.
 */
#ifndef DPP_EXECUTOR_PRUNE_H
#define DPP_EXECUTOR_PRUNE_H

#include "pg_dpp/executor/sieve.h"

/* Can a child's ExecInitNode() wait until the child is needed? */
typedef enum DppWaiting
{
	DPP_NEVER_WAITS,
	DPP_WAITS_IN_WORKER, /* a sequential scan with shared memory, which the leader must set up */
	DPP_WAITS,
} DppWaiting;

/* When the asynchronous children of an Append run; see prune/async.c. */
typedef enum DppAsyncTurn
{
	DPP_ASYNC_FIRST,	  /* together with all other children */
	DPP_ASYNC_LAST,		  /* after the others */
	DPP_ASYNC_AS_PLANNED, /* in the planner's own Append, unpruned */
} DppAsyncTurn;

/* The node's outer plan is the Append or Merge Append that it stands for, or its only child. */
typedef struct DppPruneSpec
{
	List *sieves;	/* one for each hierarchy among its children */
	int param;		/* through which its scans find it */
	bool reorder;	/* the order of its rows does not matter, and a threshold has a preference */
	bool may_write; /* the statement writes, calls a volatile function or is a cursor's */
	bool skips_jit; /* its children are too small to repay compiling each one's expressions */
	bool names_droppable; /* a member's expression has a type or a collation that is not built in */
	bool is_read_whole;	  /* it is sure to be read to its end */
	bool may_stop_early;  /* it may be left even if the caller takes all rows */
	DppAsyncTurn async_turn;

	/* Of a merge that may delay its children: the first sort key, on the only sieve's root. */
	Expr *sort_key;
	List *row_limit; /* if not NIL, no child need return more rows than the sum of these */

	/* For each child: */
	List *child_sieve;	/* its position in "sieves", or -1 if it is never skipped, */
	List *child_parent; /* the table of which it is a partition, */
	List *child_waits;	/* and a DppWaiting */
} DppPruneSpec;

extern const CustomScanMethods dpp_prune_methods;
extern const DppSpecType dpp_prune_spec;

extern DppSieve *dpp_prune_sieve(PlanState *prune, int position);
extern bool dpp_prune_wants_more(PlanState *prune);
extern Cost dpp_prune_cost_left(PlanState *prune);

/*
 * May the node stand between a DppPrune and a scan?  It must return nothing of
 * consequence when the scan returns no row.  The partial result of an aggregate
 * over no rows adds nothing to the whole, unless it is a user's, which may start at 10.
 */
static inline bool
dpp_is_part_of_member(const Plan *plan)
{
	const Agg *agg = (const Agg *) plan;

	if (!IsA(plan, Agg))
		return (IsA(plan, Sort) || IsA(plan, Result)) && plan->lefttree != NULL;
	foreach_node(TargetEntry, output, plan->targetlist)
		if (IsA(output->expr, Aggref) && ((Aggref *) output->expr)->aggfnoid >= FirstGenbkiObjectId)
			return false;
	return agg->aggstrategy == AGG_PLAIN && agg->aggsplit == AGGSPLIT_INITIAL_SERIAL &&
		   plan->qual == NIL;
}

/* Is it a Result whose one-time filter may keep its child from ever starting? */
static inline bool
dpp_has_one_time_filter(const Plan *plan)
{
	return IsA(plan, Result) && ((const Result *) plan)->resconstantqual != NULL;
}

/* Is it an Append with a child that the planner has made asynchronous? */
static inline bool
dpp_is_async_append(const Plan *plan)
{
	return IsA(plan, Append) && ((const Append *) plan)->nasyncplans > 0;
}

#endif /* DPP_EXECUTOR_PRUNE_H */
