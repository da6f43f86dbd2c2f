/*
 * async.c
 *	  Running the asynchronous children of a DppPrune.
 *
 * Only the server's Append can wait for several foreign scans at once, and its
 * children must be those scans themselves, with no node in between.  So once a run
 * knows which shards it needs, it makes an Append of just these, and runs that as
 * if it were one child:
 *
 *	DppPrune
 *	  Append
 *		Async Foreign Scan on shard_2
 *		Async Foreign Scan on shard_5
 *
 * The other shards are not even connected to.  Local partitions go into the Append
 * too, so that they are read while the shards work.
 *
 * A rescan that needs other shards gets another Append.  They are kept for later
 * runs, since the executor cannot free a node before the query ends.
 *
 * A cursor cannot make its Append late.  A shard that is connected to under a savepoint loses
 * its remote cursor if that is rolled back, and rights or constraints may have changed by then.
 * So there the planner's own Append runs, with all of its children.
 */
#include "postgres.h"

#include "pg_dpp/executor/children.h"

/* After this many Appends, a new set of shards is read one shard at a time, to limit memory. */
#define MAX_APPENDS 64

typedef struct AsyncAppend
{
	DppChild child;
	Bitmapset *positions; /* of the children in it */
} AsyncAppend;

/* Has the planner made any child asynchronous? */
bool
dpp_has_async_children(const DppPruneState *state)
{
	return dpp_is_async_append(state->replaced);
}

/* Does the child run in such an Append?  It may then be initialized several times, or never. */
bool
dpp_async_takes(const DppPruneState *state, const DppChild *child)
{
	return dpp_has_async_children(state) &&
		   (child->plan->async_capable || state->spec.async_turn == DPP_ASYNC_FIRST);
}

/* The Append of exactly these children, or NULL if none has been made. */
static DppChild *
find_append(const DppPruneState *state, const Bitmapset *positions)
{
	foreach_ptr(AsyncAppend, known, state->async_appends)
		if (bms_equal(known->positions, positions))
			return &known->child;
	return NULL;
}

/* Makes an Append of some children.  The DppPrune has done the server's pruning for it. */
static DppChild *
make_append(DppPruneState *state, Bitmapset *positions)
{
	Append *plan = makeNode(Append);
	AsyncAppend *append = palloc(sizeof(AsyncAppend));

	*plan = *castNode(Append, state->replaced);
	dpp_forget_core_pruning(plan);
	plan->appendplans = NIL;
	plan->nasyncplans = 0;
	for (int i = -1; (i = bms_next_member(positions, i)) >= 0;)
	{
		plan->appendplans = lappend(plan->appendplans, state->children[i].plan);
		plan->nasyncplans += state->children[i].plan->async_capable;
	}
	plan->first_partial_plan = list_length(plan->appendplans);

	*append = (AsyncAppend){.child = {.plan = &plan->plan, .position = -1, .sieve = -1},
							.positions = bms_copy(positions)};
	state->async_appends = lappend(state->async_appends, append);
	return &append->child;
}

/* Makes the planner's own Append the only child. */
void
dpp_async_keep_whole(DppPruneState *state)
{
	state->whole = palloc(sizeof(DppChild));
	*state->whole = (DppChild){.plan = state->replaced, .position = -1, .sieve = -1};
	state->async_appends = list_make1(state->whole);
	dpp_child_init(state, state->whole);
}

/* A plain EXPLAIN shows the Append of all children that would go into one. */
void
dpp_async_begin(DppPruneState *state)
{
	Bitmapset *positions = NULL;

	for (int i = 0; i < state->nchildren && (state->eflags & EXEC_FLAG_EXPLAIN_ONLY); i++)
		if (dpp_async_takes(state, &state->children[i]))
			positions = bms_add_member(positions, i);
	if (positions != NULL)
		dpp_child_init(state, make_append(state, positions));
}

/* The server that an asynchronous child reads from. */
static Oid
server_of(const Plan *plan)
{
	while (!IsA(plan, ForeignScan))
		plan = IsA(plan, SubqueryScan) ? ((const SubqueryScan *) plan)->subplan : outerPlan(plan);
	return ((const ForeignScan *) plan)->fs_server;
}

/*
 * Of some children, those that come after no pruned shard of their server.  The planner's Append
 * asks only the first shard of each connection.  If that is pruned, the next must not take its
 * place: the query might have stopped before it came to that shard, whose table may be missing.
 */
static Bitmapset *
without_promoted(const DppPruneState *state, const Bitmapset *positions)
{
	Bitmapset *prompt = bms_copy(positions);
	List *servers = NIL;

	for (int i = 0; i < state->nchildren; i++)
	{
		if (!state->children[i].plan->async_capable)
			continue;

		Oid server = server_of(state->children[i].plan);

		if (!bms_is_member(i, positions))
			servers = list_append_unique_oid(servers, server);
		else if (list_member_oid(servers, server))
			prompt = bms_del_member(prompt, i);
	}
	list_free(servers);
	return prompt;
}

/* Takes the wanted children that belong in an Append out of the run, and returns it, or NULL. */
DppChild *
dpp_async_next(DppPruneState *state)
{
	DppSelection *selection = &state->selection;
	Bitmapset *positions = NULL;

	if (!dpp_has_async_children(state))
		return NULL;
	if (state->whole != NULL)
		return state->whole->last_run != state->run ? state->whole : NULL;
	for (int i = -1; (i = bms_next_member(selection->wanted, i)) >= 0;)
		if (dpp_async_takes(state, &state->children[i]) &&
			dpp_child_is_admitted(&state->children[i]))
			positions = bms_add_member(positions, i);
	if (positions == NULL)
		return NULL;
	if (!state->spec.is_read_whole &&
		(state->spec.may_stop_early || !dpp_client_takes_all(state->node.css.ss.ps.state)))
	{
		Bitmapset *prompt = without_promoted(state, positions);

		if (!bms_is_empty(prompt))
			positions = bms_int_members(positions, prompt);
		bms_free(prompt);
	}

	DppChild *append = find_append(state, positions);

	if (append == NULL && list_length(state->async_appends) >= MAX_APPENDS)
	{
		int first = bms_next_member(positions, -1);

		bms_free(positions);
		positions = bms_make_singleton(first);
		append = find_append(state, positions);
	}
	if (append == NULL)
		append = make_append(state, positions);
	selection->wanted = bms_del_members(selection->wanted, positions);
	bms_free(positions);
	return append;
}

/*
 * Prepares an Append that has run for its rescan.  ExecReScanAppend() forgets the
 * requests that are under way, and leaves a child with a changed parameter to be
 * rescanned later.  But a LIMIT may have left a fetch open, and postgres_fdw finishes
 * that when another child uses the same connection.  The answer to the old request
 * would then count as one of the new run, and a shard's rows could be lost.  So such
 * children are rescanned now, while the Append still knows of their requests.
 */
void
dpp_async_settle(AppendState *append)
{
	for (int i = -1; (i = bms_next_member(append->as_asyncplans, i)) >= 0;)
	{
		PlanState *shard = append->appendplans[i];

		if (append->ps.chgParam != NULL)
			UpdateChangedParamSet(shard, append->ps.chgParam);
		if (shard->chgParam == NULL)
			continue;
		ExecReScan(shard);

		/* A server that waits for open requests at a rescan would send this one anew. */
		append->as_asyncrequests[i]->callback_pending = false;
	}
}
