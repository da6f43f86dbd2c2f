/*
 * merge.c
 *	  A DppPrune that stands for a Merge Append.
 *
 * The server's node asks every child for a row before it returns the first.  In
 *
 *	SELECT * FROM orders WHERE status = 'pending' ORDER BY id DESC LIMIT 25
 *
 * that reads each old partition to its end, only to find no pending order.  But if
 * the end of a partition's index shows that its ids are below 1000, it can add
 * nothing while the merge still has rows above that.  So children wait, sorted by
 * the best first key that their facts allow, and each is started only when that key
 * is at least as good as the best row at hand.  Equal is enough, since later sort
 * keys may decide.
 *
 * The ends of an index take longer to read than a first row that is found at once.
 * So they are read where the planner expects a long search, or once a child has
 * had one.  Until then a child with no facts starts at once, as in the server's node.
 *
 * The children that have started are merged by a heap, as in nodeMergeAppend.c.
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/children.h"

/* A search for a first row that touches this many pages took several times as long as facts do. */
#define LONG_SEARCH_PAGES 32

typedef struct DppMerge
{
	int nkeys;
	SortSupport keys;
	TupleTableSlot **rows; /* each child's next */
	binaryheap *heap;	   /* positions of the children that have one, the best on top */
	bool had_long_search;
} DppMerge;

/* The heap's comparator: positive if the first child's row comes first. */
static int
compare_children(Datum a, Datum b, void *arg)
{
	DppMerge *merge = arg;
	TupleTableSlot *first = merge->rows[DatumGetInt32(a)];
	TupleTableSlot *second = merge->rows[DatumGetInt32(b)];

	for (SortSupport key = merge->keys; key < merge->keys + merge->nkeys; key++)
	{
		bool first_is_null;
		bool second_is_null;
		Datum x = slot_getattr(first, key->ssup_attno, &first_is_null);
		Datum y = slot_getattr(second, key->ssup_attno, &second_is_null);
		int result = ApplySortComparator(x, first_is_null, y, second_is_null, key);

		if (result != 0)
			return result < 0 ? 1 : -1;
	}
	return 0;
}

/* The merge's part of the node's initialization. */
void
dpp_merge_begin(DppPruneState *state)
{
	MergeAppend *plan = castNode(MergeAppend, state->replaced);
	DppMerge *merge = state->merge = palloc0(sizeof(DppMerge));

	merge->nkeys = plan->numCols;
	merge->keys = palloc0(sizeof(SortSupportData) * plan->numCols);
	merge->rows = palloc(sizeof(TupleTableSlot *) * state->nchildren);
	merge->heap = binaryheap_allocate(state->nchildren, compare_children, merge);
	for (int i = 0; i < plan->numCols; i++)
	{
		merge->keys[i] = (SortSupportData){.ssup_cxt = CurrentMemoryContext,
										   .ssup_collation = plan->collations[i],
										   .ssup_nulls_first = plan->nullsFirst[i],
										   .ssup_attno = plan->sortColIdx[i]};
		PrepareSortSupportFromOrderingOp(plan->sortOperators[i], &merge->keys[i]);
	}
}

/* Makes the sieve rank pieces exactly as the merge sorts by its first key. */
void
dpp_merge_rank_by_sort_key(DppPruneState *state, DppSieve *sieve)
{
	MergeAppend *plan = castNode(MergeAppend, state->replaced);
	int strategy;
	DppOrder *order =
		dpp_order_of_operator(plan->sortOperators[0], exprType((Node *) state->spec.sort_key),
							  plan->collations[0], &strategy);

	sieve->ranking = 0;
	if (order != NULL && (strategy == BTLessStrategyNumber || strategy == BTGreaterStrategyNumber))
		dpp_sieve_rank_by(
			sieve, state->spec.sort_key, order,
			(strategy == BTLessStrategyNumber ? DPP_LOWEST_FIRST : DPP_HIGHEST_FIRST) |
				(plan->nullsFirst[0] ? DPP_NULLS_FIRST : 0));
}

/* Fetches the current child's next row.  Returns false if it has none. */
static inline bool
fetch_row(DppPruneState *state)
{
	DppChild *child = state->current;
	TupleTableSlot *row = state->merge->rows[child->position] = dpp_current_row(state);

	if (likely(!TupIsNull(row)))
		return true;
	if (child->pruner != NULL)
		dpp_pruner_note_scan(child->pruner, child->position);
	return false;
}

/* Starts a child unless it has started or is ruled out.  Returns whether it has a row. */
static bool
start_child(DppPruneState *state, int position)
{
	DppChild *child = &state->children[position];
	MemoryContext old = MemoryContextSwitchTo(state->node.css.ss.ps.state->es_query_cxt);
	bool is_needed = child->last_run != state->run &&
					 bms_is_member(position, state->selection.wanted) &&
					 dpp_child_is_admitted(child);

	CHECK_FOR_INTERRUPTS();
	if (is_needed)
		dpp_child_start(state, child);
	MemoryContextSwitchTo(old);

	if (is_needed && child->pruner != NULL)
		state->pieces[position].cost_spent += state->pieces[position].first_row_cost;
	return is_needed && fetch_row(state);
}

/* Could a row of the waiting child come before the given row, or tie with it in the first key? */
static bool
could_come_first(DppPruneState *state, const DppRanked *waiting, TupleTableSlot *row)
{
	DppSieve *sieve = state->children[waiting->position].pruner->sieve;
	DppOrder *order = sieve->ranked_order;
	bool nulls_first = sieve->ranking & DPP_NULLS_FIRST;
	bool isnull;
	Datum key = slot_getattr(row, state->merge->keys[0].ssup_attno, &isnull);

	if (nulls_first && waiting->has_null)
		return true;
	if (isnull)
		return !nulls_first;

	MemoryContext old = MemoryContextSwitchTo(sieve->scratch);
	DppBound at = DPP_BOUND(dpp_order_load(order, key, order->typlen), DPP_AT);
	bool result = (sieve->ranking & DPP_LOWEST_FIRST) ?
					  dpp_bound_compare(order, &waiting->extent.low, &at) <= 0 :
					  dpp_bound_compare(order, &waiting->extent.high, &at) >= 0;

	MemoryContextSwitchTo(old);
	MemoryContextReset(sieve->scratch);
	return result;
}

/* The first of the rows that the started children offer, or NULL. */
static inline TupleTableSlot *
best_row(const DppMerge *merge)
{
	return binaryheap_empty(merge->heap) ?
			   NULL :
			   merge->rows[DatumGetInt32(binaryheap_first(merge->heap))];
}

/* Expects as long a search of the other children, ranks them again, and starts over among them. */
static void
expect_long_searches(DppPruneState *state, int64 pages)
{
	MemoryContext old = MemoryContextSwitchTo(state->node.css.ss.ps.state->es_query_cxt);

	state->merge->had_long_search = true;
	for (DppPiece *piece = state->pieces; piece < state->pieces + state->nchildren; piece++)
		piece->first_row_cost = Max(piece->first_row_cost, Min((Cost) pages, piece->cost));
	dpp_order_children(state);
	state->cursor = -1;
	MemoryContextSwitchTo(old);
}

/* Starts waiting children until the next one, and so all that follow it, must come later. */
static void
start_due_children(DppPruneState *state)
{
	while (state->cursor < state->nchildren - 1)
	{
		const DppRanked *next = &state->ranked[state->cursor + 1];
		TupleTableSlot *best = best_row(state->merge);

		if (best != NULL && !could_come_first(state, next, best))
			return;

		int64 pages = dpp_buffers_used();

		state->cursor++;
		if (start_child(state, next->position))
			binaryheap_add(state->merge->heap, Int32GetDatum(next->position));
		pages = dpp_buffers_used() - pages;
		if (pages >= LONG_SEARCH_PAGES && !state->merge->had_long_search)
			expect_long_searches(state, pages);
	}
}

/* Begins a run.  With no ranks to go by, all children start now. */
static pg_noinline void
start_run(DppPruneState *state)
{
	MemoryContext old = MemoryContextSwitchTo(state->node.css.ss.ps.state->es_query_cxt);
	binaryheap *heap = state->merge->heap;

	dpp_children_start_run(state);
	MemoryContextSwitchTo(old);
	binaryheap_reset(heap);
	if (state->ranked != NULL)
		return;
	for (int i = -1; (i = bms_next_member(state->selection.wanted, i)) >= 0;)
		if (start_child(state, i))
			binaryheap_add_unordered(heap, Int32GetDatum(i));
	binaryheap_build(heap);
}

/* The node's ExecProcNode.  The child on top of the heap is the one whose row was returned last. */
TupleTableSlot *
dpp_exec_merge(PlanState *node)
{
	DppPruneState *state = (DppPruneState *) node;
	binaryheap *heap = state->merge->heap;

	CHECK_FOR_INTERRUPTS();
	if (unlikely(!state->is_running))
		start_run(state);
	else if (!binaryheap_empty(heap))
	{
		state->current = &state->children[DatumGetInt32(binaryheap_first(heap))];
		if (fetch_row(state))
			binaryheap_replace_first(heap, binaryheap_first(heap));
		else
			binaryheap_remove_first(heap);
	}
	if (state->ranked != NULL)
		start_due_children(state);
	if (binaryheap_empty(heap))
		dpp_tally_flush(&state->node.tally);
	return best_row(state->merge);
}
