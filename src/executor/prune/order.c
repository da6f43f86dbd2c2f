/*
 * order.c
 *	  The order in which a DppPrune turns to its children.
 *
 * Under a threshold, or in a merge, the most promising member goes first; see
 * ranking.c.  Facts hold until the query ends, so one order serves many runs.
 *
 * In a parallel plan the leader ranks before the workers start, and they adopt its
 * order.  Each would otherwise open an index of every partition, with cold caches.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/children.h"

/* Makes room for a new order. */
static void
begin_order(DppPruneState *state)
{
	if (state->rank_context == NULL)
		state->rank_context = AllocSetContextCreate(state->node.css.ss.ps.state->es_query_cxt,
													"pg_dpp ranks", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(state->rank_context);
	state->ranked = MemoryContextAlloc(state->rank_context, sizeof(DppRanked) * state->nchildren);
}

/*
 * Ranks the children that this run will read.  The others are said to hold any value,
 * which is true and costs nothing, unless there have been several runs.
 */
static void
rank_children(DppPruneState *state, DppSieve *sieve, const Bitmapset *likely)
{
	begin_order(state);

	MemoryContext old = MemoryContextSwitchTo(state->rank_context);

	for (int i = 0; i < state->nchildren; i++)
	{
		Assert(state->children[i].sieve == 0);
		CHECK_FOR_INTERRUPTS();
		if (bms_is_member(i, likely))
			state->ranked[i] = dpp_rank_piece(sieve, &state->pieces[i], i, state->merge != NULL);
		else if (state->run > 1)
			state->ranked[i] = dpp_rank_by_known_facts(sieve, &state->pieces[i], i);
		else
			state->ranked[i] = (DppRanked){i, true, {DPP_NO_LOW, DPP_NO_HIGH}};
	}
	dpp_rank_sort(sieve, state->ranked, state->nchildren);
	MemoryContextSwitchTo(old);
}

/* Makes the order anew, if the node has a use for one. */
void
dpp_order_children(DppPruneState *state)
{
	DppPruner *pruner = linitial(state->pruners);

	if ((!state->spec.reorder && state->spec.sort_key == NULL) || pruner->sieve->ranking == 0 ||
		state->is_order_shared)
		return;

	Bitmapset *likely = dpp_pruner_left(pruner);

	if (state->is_running)
		likely = bms_int_members(likely, state->selection.wanted);
	if (bms_membership(likely) == BMS_MULTIPLE)
		rank_children(state, pruner->sieve, likely);
	bms_free(likely);
}

/*
 * Can the leader rank for all?  It does so before the plan starts, when a parameter
 * from a nested loop has no value yet.  A merge needs the ranks themselves.
 */
static bool
shares_order(const DppPruneState *state)
{
	foreach_ptr(DppConjunctSpec, conjunct, state->spec.reorder ? state->node.tally.conjuncts : NIL)
		if (dpp_exec_params((Node *) conjunct->expr) != NULL)
			return false;
	return state->spec.reorder;
}

/* Shared memory has each planned child's turn. */
Size
dpp_order_size(const DppPruneState *state)
{
	return shares_order(state) ? sizeof(int) * list_length(state->spec.child_sieve) : 0;
}

/* In the leader: ranks the children, and writes down their turns. */
void
dpp_order_publish(DppPruneState *state, int *turns)
{
	if (!shares_order(state))
		return;
	dpp_children_prepare(state);
	dpp_order_children(state);
	state->is_order_shared = true;
	memset(turns, 0, dpp_order_size(state));
	for (int i = 0; state->ranked != NULL && i < state->nchildren; i++)
		turns[state->children[state->ranked[i].position].number] = i + 1;
}

/* Compares two children by their turns, which dpp_order_adopt() has put in their extents. */
static int
compare_turns(const void *first, const void *second)
{
	return DatumGetInt32(((const DppRanked *) first)->extent.low.value) -
		   DatumGetInt32(((const DppRanked *) second)->extent.low.value);
}

/* In a worker: takes over the leader's order, if it has one. */
void
dpp_order_adopt(DppPruneState *state, const int *turns)
{
	state->is_order_shared = shares_order(state);
	if (!state->is_order_shared || state->nchildren == 0 || turns[state->children[0].number] == 0)
		return;
	begin_order(state);
	for (int i = 0; i < state->nchildren; i++)
		state->ranked[i] = (DppRanked){
			.position = i, .extent = DPP_POINT(Int32GetDatum(turns[state->children[i].number]))};
	qsort(state->ranked, state->nchildren, sizeof(DppRanked), compare_turns);
}
