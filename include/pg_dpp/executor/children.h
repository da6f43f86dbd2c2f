/*
 * children.h
 *	  The state of a DppPrune, which the files of src/executor/prune share.
 */
#ifndef DPP_EXECUTOR_CHILDREN_H
#define DPP_EXECUTOR_CHILDREN_H

#include "pg_dpp/executor/narrow.h"
#include "pg_dpp/executor/prune.h"
#include "pg_dpp/executor/pruner.h"

typedef struct DppChild
{
	Plan *plan;
	PlanState *state; /* NULL until it is initialized */
	int position;	  /* among the children that start-up pruning has left */
	int number;		  /* among all that were planned */
	int sieve;		  /* its position in the spec's sieves, or -1 if it is no member */
	DppPruner *pruner;
	uint64 last_run;	 /* in which it was started; runs count from one */
	uint64 seen_version; /* see dpp_pruner_keeps() */
	uint64 keys_version; /* of the keys that it last sent to other servers */
	bool is_confirmed;	 /* by dpp_remote_confirm() */

	/* For a member that is an index or bitmap scan, if these are of use. */
	DppNarrowing *narrowing;
	DppRowTester *tester;
} DppChild;

typedef struct DppPruneState
{
	DppSieveNode node;
	DppPruneSpec spec;
	Plan *replaced; /* the Append or Merge Append, which is never run, or else the only child */

	int nchildren;
	DppChild *children;
	DppPiece *pieces; /* for each child that is a member */
	List *pruners;	  /* for each sieve; NIL until the first run */

	/* The server's own pruning by executor parameters, if there is any. */
	PartitionPruneState *core_pruning;
	Bitmapset *core_choice;
	bool core_has_chosen;

	/* What a child that is initialized late must find as it was at the start. */
	int eflags;
	Oid user;
	List *held_indexes; /* open, so that they cannot be dropped */

	/* For each executor parameter, the first run that saw its present value. */
	Bitmapset *changed_params;
	uint64 *changed_in;

	List *limit_terms; /* the spec's row_limit, compiled */
	int64 row_limit;   /* of each child, or -1 */
	uint64 run;
	bool is_running;
	DppSelection selection;
	DppChild *current; /* whose rows are being fetched */
	DppChild *latest;  /* of an Append: the last to be current, in whichever run */
	int cursor;		   /* how far the run has come in the order of its children */

	/* The members, most promising first; NULL if they go in the order of the plan. */
	DppRanked *ranked;
	MemoryContext rank_context;
	bool is_order_shared; /* all participants of a parallel plan keep to the leader's */

	struct DppMerge *merge;
	struct DppClaims *claims;
	shm_toc *toc;		 /* in a worker: where a child that has waited finds its shared memory */
	List *async_appends; /* each begins with a DppChild */
	DppChild *whole;	 /* the planner's own Append, if that runs; see async.c */
} DppPruneState;

/* children.c */
extern void dpp_children_begin(DppPruneState *state);
extern void dpp_children_end(DppPruneState *state);
extern void dpp_child_init(DppPruneState *state, DppChild *child);
extern void dpp_child_confirm(DppPruneState *state, DppChild *child, bool may_ask);

/* runs.c */
extern void dpp_children_prepare(DppPruneState *state);
extern void dpp_children_start_run(DppPruneState *state);
extern void dpp_children_rescan(DppPruneState *state);
extern void dpp_child_start(DppPruneState *state, DppChild *child);
extern void dpp_child_abandon(const DppPruneState *state, DppChild *child);

/* append.c */
extern TupleTableSlot *dpp_exec_append(PlanState *node);

/* merge.c */
extern void dpp_merge_begin(DppPruneState *state);
extern void dpp_merge_rank_by_sort_key(DppPruneState *state, DppSieve *sieve);
extern TupleTableSlot *dpp_exec_merge(PlanState *node);

/* order.c */
extern void dpp_order_children(DppPruneState *state);
extern Size dpp_order_size(const DppPruneState *state);
extern void dpp_order_publish(DppPruneState *state, int *turns);
extern void dpp_order_adopt(DppPruneState *state, const int *turns);

/* claims.c */
extern Size dpp_claims_size(const DppPruneState *state);
extern void dpp_claims_clear(DppPruneState *state);
extern int dpp_claims_suggest(DppPruneState *state);
extern bool dpp_claims_is_taken(const DppPruneState *state, const DppChild *child);
extern bool dpp_claims_take(DppPruneState *state, const DppChild *child);
extern void dpp_claims_finish(DppPruneState *state, const DppChild *child);

/* async.c */
extern bool dpp_has_async_children(const DppPruneState *state);
extern void dpp_async_keep_whole(DppPruneState *state);
extern void dpp_async_begin(DppPruneState *state);
extern bool dpp_async_takes(const DppPruneState *state, const DppChild *child);
extern DppChild *dpp_async_next(DppPruneState *state);
extern void dpp_async_settle(AppendState *append);

/* show.c */
extern void dpp_explain_prune(CustomScanState *node, List *ancestors, ExplainState *es);

/* Must a child that is still wanted be read?  If not, it is wanted no longer. */
static inline bool
dpp_child_is_admitted(const DppChild *child)
{
	return child->pruner == NULL || dpp_pruner_admits(child->pruner, child->position);
}

/* The next row of the current child, or NULL if it has none left that could matter. */
static inline TupleTableSlot *
dpp_current_row(DppPruneState *state)
{
	DppChild *child = state->current;

	if (unlikely(child->pruner != NULL && child->pruner->is_watching) &&
		!dpp_pruner_keeps(child->pruner, child->position, &child->seen_version))
		return NULL;
	return child->tester != NULL ? dpp_next_passing_row(child->tester) : ExecProcNode(child->state);
}

#endif /* DPP_EXECUTOR_CHILDREN_H */
