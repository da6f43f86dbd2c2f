/*
 * children.c
 *	  Initializing, starting, rescanning and ending the children of a DppPrune.
 *
 * An Append initializes all its children, and at each rescan visits them all.  For
 * a prepared statement that reads one of 365 partitions, that is most of its time.
 * Here a child is initialized when it is first needed, and rescanned when it is
 * needed again, so a child that is skipped costs next to nothing.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/parallel.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "common/int.h"
#include "executor/nodeCustom.h"
#include "executor/nodeSeqscan.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/executor/children.h"
#include "pg_dpp/executor/remote.h"
#include "pg_dpp/executor/scan.h"

/* The planner charges a look-up for a page of the index and one of the table, mostly cached. */
#define CACHED_PAGES 2

/* What such a look-up costs when they are, in the units of a sequential scan. */
#define MIN_SCAN_COST 0.5

/* The children of the plan that a DppPrune stands for. */
static List *
child_plans(Plan *replaced)
{
	if (IsA(replaced, Append))
		return ((Append *) replaced)->appendplans;
	if (IsA(replaced, MergeAppend))
		return ((MergeAppend *) replaced)->mergeplans;
	return list_make1(replaced);
}

/* The piece for a member, which is a scan; see dpp_is_part_of_member(). */
static DppPiece
describe_piece(EState *estate, Plan *plan, Oid parent)
{
	Plan *scan = plan;
	Cost cached = 0;
	Cost first_row =
		plan->startup_cost + (plan->total_cost - plan->startup_cost) / Max(plan->plan_rows, 1);

	while (dpp_is_part_of_member(scan))
		scan = outerPlan(scan);
	if (IsA(scan, IndexScan) || IsA(scan, IndexOnlyScan) || IsA(scan, BitmapHeapScan))
		cached = CACHED_PAGES * random_page_cost;

	/*
	 * The table is opened now even if its scan waits.  That is what makes the server
	 * refuse to truncate, alter or drop it under an open cursor.  A worker need not, and
	 * with its empty caches would take milliseconds over tables that others read.
	 */
	Index varno = ((Scan *) scan)->scanrelid;

	if (!IsParallelWorker())
		dpp_range_table_relation(estate, varno);
	return (DppPiece){.relid = exec_rt_fetch(varno, estate)->relid,
					  .varno = varno,
					  .parent = parent,
					  .cost = Max(plan->total_cost - cached, MIN_SCAN_COST),
					  .first_row_cost = Max(first_row - cached, MIN_SCAN_COST),
					  .is_sequential = IsA(scan, SeqScan) || IsA(scan, CustomScan),
					  .skips_blocks = IsA(scan, CustomScan)};
}

/* Does the server's start-up pruning, and returns the numbers of the children that it leaves. */
static Bitmapset *
prune_at_start(DppPruneState *state, int nplanned)
{
	PlanState *ps = &state->node.css.ss.ps;
	Append *append = (Append *) state->replaced;
	MergeAppend *merge = (MergeAppend *) state->replaced;
	PartitionPruneState *pruning = NULL;
	Bitmapset *left = NULL;

	if (IsA(append, Append) && dpp_core_prunes(append))
		pruning = dpp_init_core_pruning(ps, nplanned, append, &left);
	else if (IsA(merge, MergeAppend) && dpp_core_prunes(merge))
		pruning = dpp_init_core_pruning(ps, nplanned, merge, &left);
	else
		left = bms_add_range(NULL, 0, nplanned - 1);

	/* With no child left the server does not prune again, which could run a subquery. */
	if (pruning != NULL && pruning->do_exec_prune && !bms_is_empty(left))
		state->core_pruning = pruning;
	return left;
}

/*
 * May children be initialized late?  A plain EXPLAIN shows them all.  Workers report
 * their instrumentation for a list of nodes that is fixed before they start.  And a
 * cursor keeps the right to call a function, though that is revoked between two fetches.
 */
static bool
children_may_wait(const DppPruneState *state)
{
	EState *estate = state->node.css.ss.ps.state;

	return !(state->eflags & EXEC_FLAG_EXPLAIN_ONLY) &&
		   !(estate->es_instrument &&
			 (IsParallelWorker() || estate->es_plannedstmt->parallelModeNeeded)) &&
		   !(dpp_is_in_cursor() && dpp_calls_users_function(estate->es_plannedstmt));
}

/* May this child be initialized late?  One with shared memory needs our "toc" to find it. */
static bool
can_wait(const DppPruneState *state, const DppChild *child)
{
	DppWaiting waiting = list_nth_int(state->spec.child_waits, child->number);

	return waiting == DPP_WAITS || (waiting == DPP_WAITS_IN_WORKER && IsParallelWorker() &&
									state->node.css.ss.ps.plan->parallel_aware);
}

/*
 * Initializes the children that cannot wait.  The first member of each hierarchy is
 * among them: all have the same expressions, so it raises the errors that the
 * server would raise even for no rows, as for a function that may not be executed.
 */
static void
init_first_children(DppPruneState *state)
{
	bool may_wait = children_may_wait(state);
	Bitmapset *represented = NULL;

	for (DppChild *child = state->children; child < state->children + state->nchildren; child++)
	{
		if (dpp_async_takes(state, child))
			continue;
		if (!may_wait || !can_wait(state, child) || !bms_is_member(child->sieve, represented))
		{
			dpp_child_init(state, child);
			if (child->sieve >= 0)
				represented = bms_add_member(represented, child->sieve);
		}
	}

	/* An asynchronous one is initialized only for that, and as for EXPLAIN, so it connects to nothing. */
	for (DppChild *child = state->children; child < state->children + state->nchildren; child++)
	{
		if (child->sieve < 0 || bms_is_member(child->sieve, represented))
			continue;
		ExecEndNode(ExecInitNode(child->plan, state->node.css.ss.ps.state,
								 state->eflags | EXEC_FLAG_EXPLAIN_ONLY));
		represented = bms_add_member(represented, child->sieve);
	}
}

/*
 * Could an index be dropped before a child that waits has opened it?  The lock on
 * the table keeps other sessions from doing so.  But it does not stop our own while
 * a cursor is open, nor the replay of a REINDEX CONCURRENTLY on a standby.  A plain
 * REINDEX INDEX does no harm: the child waits for it, as it would have at the start.
 */
static bool
indexes_may_vanish(void)
{
	return RecoveryInProgress() || dpp_is_in_cursor();
}

/* Opens the indexes that a member will scan, as its initialization would. */
static void
hold_indexes(DppPruneState *state, Plan *plan)
{
	Oid index = InvalidOid;

	if (IsA(plan, IndexScan))
		index = ((IndexScan *) plan)->indexid;
	else if (IsA(plan, IndexOnlyScan))
		index = ((IndexOnlyScan *) plan)->indexid;
	else if (IsA(plan, BitmapIndexScan))
		index = ((BitmapIndexScan *) plan)->indexid;
	else if (IsA(plan, BitmapAnd) || IsA(plan, BitmapOr))
	{
		foreach_ptr(Plan, arm,
					IsA(plan, BitmapAnd) ? ((BitmapAnd *) plan)->bitmapplans :
										   ((BitmapOr *) plan)->bitmapplans)
			hold_indexes(state, arm);
	}
	else if (outerPlan(plan) != NULL)
		hold_indexes(state, outerPlan(plan));

	if (OidIsValid(index))
		state->held_indexes = lappend(state->held_indexes, index_open(index, AccessShareLock));
}

/* Settles which conditions a child's foreign scans send, once.  A plain EXPLAIN connects to no server. */
static void
confirm_once(DppPruneState *state, DppChild *child, bool may_ask)
{
	if (!child->is_confirmed && !(state->eflags & EXEC_FLAG_EXPLAIN_ONLY))
		dpp_remote_confirm(child->state, state->spec.sieves, state->user, may_ask);
	child->is_confirmed = true;
}

/* The children's part of the node's initialization. */
void
dpp_children_begin(DppPruneState *state)
{
	EState *estate = state->node.css.ss.ps.state;
	List *plans = child_plans(state->replaced);
	bool is_cursor = dpp_may_outlive_savepoint(estate);

	Assert(list_length(plans) == list_length(state->spec.child_sieve));
	state->user = GetUserId();
	if ((is_cursor || state->spec.async_turn == DPP_ASYNC_AS_PLANNED) &&
		dpp_async_keep_whole(state) != NULL)
	{
		confirm_once(state, state->whole, false);
		return;
	}

	Bitmapset *left = prune_at_start(state, list_length(plans));

	state->children = palloc(sizeof(DppChild) * bms_num_members(left));
	state->pieces = palloc(sizeof(DppPiece) * bms_num_members(left));
	for (int number = -1; (number = bms_next_member(left, number)) >= 0; state->nchildren++)
	{
		DppChild *child = &state->children[state->nchildren];

		*child = (DppChild){.plan = list_nth(plans, number),
							.position = state->nchildren,
							.number = number,
							.sieve = list_nth_int(state->spec.child_sieve, number)};
		if (child->sieve >= 0)
			state->pieces[child->position] =
				describe_piece(estate, child->plan, list_nth_oid(state->spec.child_parent, number));
	}
	dpp_async_begin(state);
	init_first_children(state);

	/* A cursor's shards cannot be asked later, when a savepoint may have begun; see async.c. */
	for (int i = 0; is_cursor && i < state->nchildren; i++)
		if (state->children[i].state != NULL)
			confirm_once(state, &state->children[i], false);
	if ((state->eflags & EXEC_FLAG_EXPLAIN_ONLY) || !indexes_may_vanish())
		return;
	for (DppChild *child = state->children; child < state->children + state->nchildren; child++)
		if (child->state == NULL)
			hold_indexes(state, child->plan);
}

/* Does for a scan that has waited in a worker what the server did for the others at its start. */
static void
attach_late(const DppPruneState *state, PlanState *scan)
{
	ParallelWorkerContext context = {.toc = state->toc};

	if (IsA(scan, SeqScanState))
		ExecSeqScanInitializeWorker((SeqScanState *) scan, &context);
	else
		ExecCustomScanInitializeWorker(castNode(CustomScanState, scan), &context);
}

/*
 * Initializes a child.  That checks the right to execute its functions, so it is
 * done as the role that started the query: another may be fetching from a cursor
 * that a SECURITY DEFINER function has opened.  After an error the abort restores
 * the role.
 */
void
dpp_child_init(DppPruneState *state, DppChild *child)
{
	EState *estate = state->node.css.ss.ps.state;
	MemoryContext old = MemoryContextSwitchTo(estate->es_query_cxt);
	int jit_flags = estate->es_jit_flags;
	Oid user;
	int security;

	Assert(child->state == NULL);
	GetUserIdAndSecContext(&user, &security);
	if (user != state->user)
		SetUserIdAndSecContext(state->user, security | SECURITY_LOCAL_USERID_CHANGE);
	if (state->spec.skips_jit)
		estate->es_jit_flags = 0;
	child->state = ExecInitNode(child->plan, estate, state->eflags);
	estate->es_jit_flags = jit_flags;
	SetUserIdAndSecContext(user, security);
	if (state->toc != NULL && child->plan->parallel_aware)
		attach_late(state, child->state);
	dpp_note_if_async(child->state);

	state->node.css.custom_ps = lappend(state->node.css.custom_ps, child->state);
	MemoryContextSwitchTo(old);
}

/* The most rows that a Limit above will ask for, or -1 if that is not known. */
static int64
evaluate_row_limit(DppScope *scope, List *terms)
{
	int64 sum = 0;

	foreach_ptr(Expr, term, terms)
	{
		DppValue *value = dpp_scope_value(scope, term);

		if (!dpp_value_get(value) || value->isnull || DatumGetInt64(value->datum) < 0 ||
			pg_add_s64_overflow(sum, DatumGetInt64(value->datum), &sum))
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

		if (state->spec.sort_key != NULL)
			dpp_merge_rank_by_sort_key(state, sieve);
		state->pruners = lappend(state->pruners,
								 dpp_pruner_create(sieve, &state->selection, state->pieces, own));
	}
	for (DppChild *child = state->children; child < end; child++)
		if (child->sieve >= 0)
			child->pruner = list_nth(state->pruners, child->sieve);
	state->row_limit = evaluate_row_limit(
		dpp_prune_sieve(&state->node.css.ss.ps, 0)->hierarchy.scope, state->spec.row_limit);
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

/* Without a changed parameter, postgres_fdw would rewind its cursor for the old keys. */
static void
announce_new_keys(PlanState *node, int param)
{
	if (IsA(node, ForeignScanState))
		node->chgParam = bms_add_member(node->chgParam, param);
	else if (IsA(node, AppendState))
	{
		for (int i = 0; i < ((AppendState *) node)->as_nplans; i++)
			announce_new_keys(((AppendState *) node)->appendplans[i], param);
	}
	else if (dpp_is_part_of_member(node->plan))
		announce_new_keys(outerPlanState(node), param);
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
	confirm_once(state, child, !IsolationIsSerializable());
	if (state->row_limit >= 0 && child->last_run == 0)
		ExecSetTupleBound(state->row_limit, child->state);

	uint64 version = keys_version(state);

	if (child->last_run != 0 && child->keys_version != version)
		announce_new_keys(child->state, state->spec.param);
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

/* Ends the children that were initialized.  EXPLAIN may have taken some out of custom_ps. */
void
dpp_children_end(DppPruneState *state)
{
	for (int i = 0; i < state->nchildren; i++)
		ExecEndNode(state->children[i].state);
	foreach_ptr(DppChild, append, state->async_appends)
		ExecEndNode(append->state);
	foreach_ptr(RelationData, index, state->held_indexes)
		index_close(index, NoLock);
}
