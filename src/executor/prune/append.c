/*
 * append.c
 *	  A DppPrune that returns its children's rows one child after another.
 *
 * The children go in the order of the plan, which is what keeps the rows of an
 * ordered Append sorted.  Under a threshold the most promising go first.  In place
 * of a Parallel Append the participants share them out; see claims.c.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "pg_dpp/executor/children.h"

/*
 * Moves the cursor to the next wanted child in the direction of the scan.  Past
 * either end it rests there, from where a scrollable cursor can turn back.
 */
static int
next_in_plan_order(DppPruneState *state)
{
	Bitmapset *wanted = state->selection.wanted;
	int position = -1;

	if (!ScanDirectionIsBackward(state->node.css.ss.ps.state->es_direction))
	{
		if (state->cursor < state->nchildren)
			position = bms_next_member(wanted, state->cursor);
		state->cursor = position >= 0 ? position : state->nchildren;
		return position;
	}
	for (position = state->cursor - 1; position >= 0 && !bms_is_member(position, wanted);)
		position--;
	state->cursor = Max(position, -1);
	return position;
}

/* Moves the cursor to the most promising wanted child that has not had its turn. */
static int
next_by_rank(DppPruneState *state)
{
	while (state->cursor < state->nchildren - 1)
	{
		int position = state->ranked[++state->cursor].position;

		if (bms_is_member(position, state->selection.wanted) &&
			!dpp_claims_is_taken(state, &state->children[position]))
			return position;
	}
	return -1;
}

/* The position of the next child to consider, or a negative number if there is none. */
static int
next_position(DppPruneState *state)
{
	if (state->ranked != NULL)
		return next_by_rank(state);
	return state->claims != NULL ? dpp_claims_suggest(state) : next_in_plan_order(state);
}

/* The next child that this process must read, or NULL. */
static DppChild *
choose_child(DppPruneState *state)
{
	bool async_goes_last = state->spec.async_turn == DPP_ASYNC_LAST;
	DppChild *append = async_goes_last ? NULL : dpp_async_next(state);

	if (append != NULL)
		return append;
	for (int position; (position = next_position(state)) >= 0;)
	{
		DppChild *child = &state->children[position];

		CHECK_FOR_INTERRUPTS();
		if (async_goes_last && dpp_async_takes(state, child))
			continue;
		if (dpp_child_is_admitted(child) &&
			(state->claims == NULL || dpp_claims_take(state, child)))
			return child;

		/* A threshold is common to all participants, so one judges for all. */
		if (state->claims != NULL && state->ranked != NULL)
			dpp_claims_finish(state, child);
	}
	return async_goes_last ? dpp_async_next(state) : NULL;
}

/* Leaves the current child, which has no more rows, for the next.  Returns false at the end. */
static pg_noinline bool
advance(DppPruneState *state)
{
	MemoryContext old = MemoryContextSwitchTo(state->node.css.ss.ps.state->es_query_cxt);
	DppChild *child = state->current;

	if (child != NULL && child->pruner != NULL)
		dpp_pruner_note_scan(child->pruner, child->position);
	if (child != NULL && state->claims != NULL)
		dpp_claims_finish(state, child);
	state->current = NULL;
	if (!state->is_running)
		dpp_children_start_run(state);

	child = choose_child(state);
	if (state->latest != NULL && state->latest != child)
		dpp_child_abandon(state, state->latest);
	state->latest = child;
	if (child != NULL)
		dpp_child_start(state, child);
	else
		dpp_tally_flush(&state->node.tally);
	MemoryContextSwitchTo(old);
	return child != NULL;
}

/* The node's ExecProcNode.  Like an Append it returns its children's own slots. */
TupleTableSlot *
dpp_exec_append(PlanState *node)
{
	DppPruneState *state = (DppPruneState *) node;

	do
	{
		TupleTableSlot *slot = state->current != NULL ? dpp_current_row(state) : NULL;

		if (likely(!TupIsNull(slot)))
			return slot;
	} while (advance(state));
	return NULL;
}
