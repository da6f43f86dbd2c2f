/*
 * runs.c
 *	  Starting, leaving and rescanning the children of a DppPrune.
 *
 * At each rescan an Append visits all its children.  In a subquery that runs for each
 * day, and reads one of 365 partitions, that is most of its time.  Here a child is
 * rescanned only when it is needed again, and is then told what has changed meanwhile.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "common/int.h"

#include "pg_dpp/executor/children.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/executor/remote.h"
#include "pg_dpp/executor/scan.h"

/*
 * The most rows that a Limit above will ask for, or -1 if it has no bound.  It computes
 * its count and its offset before our first run, so they cannot fail.  A NULL offset is zero.
 */
static int64
evaluate_row_limit(PlanState *node, List *terms)
{
	int64 sum = 0;

	foreach_ptr(ExprState, term, terms)
	{
		bool isnull;
		Datum value = ExecEvalExprSwitchContext(term, node->ps_ExprContext, &isnull);

		if (isnull ? foreach_current_index(term) == 0 :
					 pg_add_s64_overflow(sum, DatumGetInt64(value), &sum))
			return -1;
	}
	return terms != NIL ? sum : -1;
}

/* Makes the sieves and their pruners.  This waits for the first run, since many nodes have none. */
void
dpp_children_prepare(DppPruneState *state)
{
	if (state->pruners != NIL)
		return;

	MemoryContext old = MemoryContextSwitchTo(state->node.css.ss.ps.state->es_query_cxt);
	Bitmapset **members = palloc0(sizeof(Bitmapset *) * list_length(state->spec.sieves));
	DppChild *end = state->children + state->nchildren;

	for (DppChild *child = state->children; child < end; child++)
		if (child->sieve >= 0)
			members[child->sieve] = bms_add_member(members[child->sieve], child->position);
	state->selection.counters = state->node.tally.rows[0];
	foreach_ptr(DppSieveSpec, spec, state->spec.sieves)
	{
		DppSieve *sieve = dpp_sieve_create(&state->node, spec);
		Bitmapset *own = members[list_length(state->pruners)];

		if (state->spec.sort_key != NULL &&
			!dpp_names_dropped_object((Node *) state->spec.sort_key, NULL))
			dpp_merge_rank_by_sort_key(state, sieve);
		state->pruners = lappend(state->pruners,
								 dpp_pruner_create(sieve, &state->selection, state->pieces, own));
	}
	for (DppChild *child = state->children; child < end; child++)
		if (child->sieve >= 0)
			child->pruner = list_nth(state->pruners, child->sieve);
	MemoryContextSwitchTo(old);
}

/* The children that the server's own pruning leaves for this run, as a new set. */
static Bitmapset *
choose_as_core_does(DppPruneState *state)
{
	if (!state->core_has_chosen)
	{
		bms_free(state->core_choice);
		state->core_choice = NULL;
		state->core_choice = state->core_pruning != NULL ?
								 ExecFindMatchingSubPlans(state->core_pruning, false, NULL) :
								 bms_add_range(NULL, 0, state->nchildren - 1);
		state->core_has_chosen = true;
	}
	return bms_copy(state->core_choice);
}

/* Begins a run, when its first row is asked for.  The current memory context must be the query's. */
void
dpp_children_start_run(DppPruneState *state)
{
	DppSelection *selection = &state->selection;

	Assert(!state->is_running && state->current == NULL);
	dpp_children_prepare(state);
	if (state->run == 0)
		state->row_limit = evaluate_row_limit(&state->node.css.ss.ps, state->limit_terms);
	bms_free(selection->wanted);
	bms_free(selection->started);
	selection->wanted = selection->started = NULL;
	selection->wanted = choose_as_core_does(state);
	selection->counters[DPP_COUNT_RUNS]++;
	state->run++;
	state->cursor = -1;
	state->is_running = true;

	/* Pruning may pause, but the keys of an earlier run must never go to another server. */
	foreach_ptr(DppPruner, pruner, state->pruners)
		if (pruner->sieve->spec->remote_columns != NIL)
			dpp_sieve_refresh(pruner->sieve);

	/* At the runs 1, 2, 4 and so on, since with many runs even a cheap scan repays more facts. */
	if ((state->run & (state->run - 1)) == 0)
		dpp_order_children(state);
}

/* A number that changes whenever the keys for other servers do. */
static uint64
keys_version(const DppPruneState *state)
{
	uint64 sum = 0;

	foreach_ptr(DppPruner, pruner, state->pruners)
		if (pruner->sieve->spec->remote_columns != NIL)
			sum += pruner->sieve->version;
	return sum;
}

/*
 * Without a changed parameter, postgres_fdw would rewind its cursor for the old keys.  A scan
 * that sends none is to do just that.
 */
static void
announce_new_keys(PlanState *node, const DppPruneSpec *spec)
{
	if (IsA(node, ForeignScanState))
	{
		if (dpp_remote_sends_keys((ForeignScan *) node->plan, spec->sieves))
			node->chgParam = bms_add_member(node->chgParam, spec->param);
	}
	else if (IsA(node, AppendState))
	{
		for (int i = 0; i < ((AppendState *) node)->as_nplans; i++)
			announce_new_keys(((AppendState *) node)->appendplans[i], spec);
	}
	else if (dpp_is_part_of_member(node->plan))
		announce_new_keys(outerPlanState(node), spec);
}

/* Tells a child of exactly those parameters that have changed since it last ran. */
static void
announce_changed_params(const DppPruneState *state, DppChild *child)
{
	for (int param = -1; (param = bms_next_member(state->changed_params, param)) >= 0;)
		if (state->changed_in[param] > child->last_run &&
			bms_is_member(param, child->plan->allParam))
			child->state->chgParam = bms_add_member(child->state->chgParam, param);
}

/*
 * Makes a child the current one, ready for this run.  One that has been started in
 * it already stays where it is, so that a cursor can move back into it.
 */
void
dpp_child_start(DppPruneState *state, DppChild *child)
{
	state->current = child;
	if (child->last_run == state->run)
		return;
	if (child->state == NULL)
		dpp_child_init(state, child);

	/* With keys a shard may use another index, and so take other predicate locks. */
	dpp_child_confirm(state, child, !IsolationIsSerializable());
	if (state->row_limit >= 0 && child->last_run == 0)
		ExecSetTupleBound(state->row_limit, child->state);

	uint64 version = keys_version(state);

	if (child->last_run != 0 && child->keys_version != version)
		announce_new_keys(child->state, &state->spec);
	announce_changed_params(state, child);
	if (child->last_run != 0 && child->position < 0)
		dpp_async_settle(castNode(AppendState, child->state));
	if (child->narrowing != NULL)
		dpp_narrowing_end_run(child->narrowing);
	if (child->last_run != 0 || child->state->chgParam != NULL)
		ExecReScan(child->state);
	if (child->last_run == 0 && child->pruner != NULL)
	{
		child->narrowing = dpp_narrowing_create(child->state, child->pruner->sieve);
		child->tester = dpp_row_tester_create(child->state, child->pruner->sieve);
	}
	if (child->narrowing != NULL)
		dpp_narrow(child->narrowing);

	child->keys_version = version;
	child->last_run = state->run;
	if (child->pruner != NULL)
	{
		child->seen_version = child->pruner->narrowed_at;
		state->selection.started = bms_add_member(state->selection.started, child->position);
	}
}

/* Unpins the pages of a member's scan, if it stands on a row. */
static void
abandon_member(PlanState *node)
{
	while (dpp_is_part_of_member(node->plan))
		node = outerPlanState(node);

	ScanState *scan = (ScanState *) node;

	if (TupIsNull(scan->ss_ScanTupleSlot))
		return;
	ExecClearTuple(scan->ss_ScanTupleSlot);

	/* ExecReScan() would compute an index's keys, for parameters that it was never to run with. */
	if (IsA(node, SeqScanState))
		ExecReScan(node);
	else if (IsA(node, BitmapHeapScanState))
		table_rescan(scan->ss_currentScanDesc, NULL);
	else if ((IsA(node, IndexScanState) || IsA(node, IndexOnlyScanState)) &&
			 !node->plan->parallel_aware)
		dpp_end_index_scan(node);
	else if ((IsA(node, SampleScanState) || IsA(node, TidRangeScanState)) &&
			 !node->plan->parallel_aware)
	{
		table_endscan(scan->ss_currentScanDesc);
		scan->ss_currentScanDesc = NULL;
	}
	else if (dpp_is_custom_node(node, &dpp_scan_methods))
		dpp_scan_abandon(scan);
}

/*
 * Lets go of a child that was left in mid-scan.  The server would have read it to
 * its end in a later run, while we may never come back to it.  So
 *
 *	SELECT (SELECT id FROM events WHERE at::date = day LIMIT 1) FROM calendar
 *
 * would keep some pages of every partition, until no buffer is left.
 */
void
dpp_child_abandon(const DppPruneState *state, DppChild *child)
{
	if (child->pruner != NULL)
		abandon_member(child->state);
	if (child->position >= 0 || child == state->whole)
		return;

	AppendState *append = castNode(AppendState, child->state);

	for (int i = 0; i < append->as_nplans; i++)
		if (!append->appendplans[i]->plan->async_capable)
			abandon_member(append->appendplans[i]);
}

/* The node's rescan.  It touches no child, and only notes what dpp_child_start() must tell them. */
void
dpp_children_rescan(DppPruneState *state)
{
	PlanState *ps = &state->node.css.ss.ps;
	MemoryContext old = MemoryContextSwitchTo(ps->state->es_query_cxt);

	if (state->changed_in == NULL)
		state->changed_in =
			palloc0(sizeof(uint64) * list_length(ps->state->es_plannedstmt->paramExecTypes));
	for (int param = -1; (param = bms_next_member(ps->chgParam, param)) >= 0;)
		state->changed_in[param] = state->run + 1;
	state->changed_params = bms_add_members(state->changed_params, ps->chgParam);
	MemoryContextSwitchTo(old);

	if (state->core_pruning != NULL && bms_overlap(ps->chgParam, state->core_pruning->execparamids))
		state->core_has_chosen = false;
	foreach_ptr(DppPruner, pruner, state->pruners)
		dpp_pruner_restart(pruner);
	state->is_running = false;
	state->current = NULL;
}
