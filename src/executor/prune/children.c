/*
 * children.c
 *	  Initializing and ending the children of a DppPrune.
 *
 * An Append initializes all its children.  For a prepared statement that reads one of
 * 365 partitions, that is most of its time.  Here a child is initialized when it is
 * first needed, so one that is skipped costs next to nothing.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/pg_am.h"
#include "executor/nodeCustom.h"
#include "executor/nodeSeqscan.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/executor/children.h"
#include "pg_dpp/executor/remote.h"
#include "pg_dpp/indexes.h"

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

/* See dpp_is_part_of_member(). */
static Scan *
scan_of(Plan *member)
{
	while (dpp_is_part_of_member(member))
		member = outerPlan(member);
	return (Scan *) member;
}

/* Would a member surely take the predicate lock on its table?  A one-time filter may keep it from starting. */
static bool
locks_table(const Plan *member)
{
	for (; dpp_is_part_of_member(member); member = outerPlan(member))
		if (dpp_has_one_time_filter(member))
			return false;
	return IsA(member, SeqScan) || IsA(member, CustomScan);
}

/* The piece for a member. */
static DppPiece
describe_piece(EState *estate, Plan *plan, Oid parent)
{
	Scan *scan = scan_of(plan);
	Cost cached = 0;
	Cost first_row =
		plan->startup_cost + (plan->total_cost - plan->startup_cost) / Max(plan->plan_rows, 1);

	if (IsA(scan, IndexScan) || IsA(scan, IndexOnlyScan) || IsA(scan, BitmapHeapScan))
		cached = CACHED_PAGES * random_page_cost;

	/*
	 * The table is opened now even if its scan waits.  That is what makes the server
	 * refuse to truncate, alter or drop it under an open cursor.  A worker need not, and
	 * with its empty caches would take milliseconds over tables that others read.
	 */
	Index varno = scan->scanrelid;

	if (!IsParallelWorker())
		dpp_range_table_relation(estate, varno);
	return (DppPiece){.relid = exec_rt_fetch(varno, estate)->relid,
					  .varno = varno,
					  .parent = parent,
					  .cost = Max(plan->total_cost - cached, MIN_SCAN_COST),
					  .first_row_cost = Max(first_row - cached, MIN_SCAN_COST),
					  .is_sequential = locks_table(plan),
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
 * Could DROP ... CASCADE take a column of a member's table?  It does not ask whether the table is
 * in use.  The executor would refuse to open one that it has pruned.
 */
static bool
has_dependent_column(EState *estate, Plan *member)
{
	Relation table = table_open(exec_rt_fetch(scan_of(member)->scanrelid, estate)->relid, NoLock);
	bool found = false;

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);

		found |= Max(column->atttypid, column->attcollation) >= FirstUnpinnedObjectId ||
				 column->attgenerated != '\0';
	}
	table_close(table, NoLock);
	return found;
}

/*
 * Might a child lose a column, or a type that it names, before it starts?  A scan that was initialized
 * before goes on, and a later one fails.
 */
static bool
may_lose_column(const DppPruneState *state, List *plans, const Bitmapset *numbers)
{
	EState *estate = state->node.css.ss.ps.state;

	/* Any session can drop a type that no column has, since a query holds no lock on it. */
	if (state->spec.names_droppable)
		return true;
	if (IsParallelWorker() || !(state->spec.may_write || dpp_may_be_suspended(estate)))
		return false;
	for (int number = -1; (number = bms_next_member(numbers, number)) >= 0;)
		if (list_nth_int(state->spec.child_sieve, number) >= 0 &&
			has_dependent_column(estate, list_nth(plans, number)))
			return true;
	return false;
}

/*
 * May children be initialized late?  A plain EXPLAIN shows them all.  Workers report
 * their instrumentation for a list of nodes that is fixed before they start.
 */
static bool
children_may_wait(const DppPruneState *state)
{
	EState *estate = state->node.css.ss.ps.state;

	return !(state->eflags & EXEC_FLAG_EXPLAIN_ONLY) &&
		   !(estate->es_instrument &&
			 (IsParallelWorker() || estate->es_plannedstmt->parallelModeNeeded));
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
init_first_children(DppPruneState *state, bool may_wait)
{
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
 * the table keeps other sessions from doing so.  But it does not stop our own, in a
 * function or under a cursor, nor the replay of a REINDEX CONCURRENTLY on a standby.
 */
static bool
indexes_may_vanish(const EState *estate)
{
	return RecoveryInProgress() || dpp_is_in_cursor() || dpp_may_call_commands(estate);
}

/*
 * Would a REINDEX leave out rows that the query sees?  From 16 on, an update of a column that
 * only BRIN indexes have is HOT, and a build takes only the last version of such a row.  A B-tree
 * may be rebuilt: the child waits for that, as it would have at the start.
 */
static bool
rebuilding_may_lose_rows(const Plan *scan, Oid index)
{
	return IsA(scan, BitmapIndexScan) && dpp_index_method(index) != BTREE_AM_OID;
}

/* Opens the indexes that a member will scan, as its initialization would: all, or those that it must. */
static void
hold_indexes(DppPruneState *state, Plan *plan, bool all)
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
			hold_indexes(state, arm, all);
	}
	else if (outerPlan(plan) != NULL)
		hold_indexes(state, outerPlan(plan), all);

	if (OidIsValid(index) && (all || rebuilding_may_lose_rows(plan, index)))
		state->held_indexes = lappend(state->held_indexes, index_open(index, AccessShareLock));
}

/* Settles which conditions a child's foreign scans send, once.  A plain EXPLAIN connects to no server. */
void
dpp_child_confirm(DppPruneState *state, DppChild *child, bool may_ask)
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
	if (dpp_has_async_children(state) &&
		(is_cursor || state->spec.async_turn == DPP_ASYNC_AS_PLANNED ||
		 may_lose_column(state, plans, bms_add_range(NULL, 0, list_length(plans) - 1))))
	{
		dpp_async_keep_whole(state);
		dpp_child_confirm(state, state->whole, false);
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

	bool is_fragile = may_lose_column(state, plans, left);

	init_first_children(state, !is_fragile && children_may_wait(state));

	/* A cursor's shards cannot be asked later, when a savepoint may have begun; see async.c.  Asking may also begin a scan anew. */
	for (int i = 0; (is_cursor || is_fragile) && i < state->nchildren; i++)
		if (state->children[i].state != NULL)
			dpp_child_confirm(state, &state->children[i], false);

	bool holds_all = indexes_may_vanish(estate);

	/* A worker can rely on its leader's locks against a REINDEX. */
	if ((state->eflags & EXEC_FLAG_EXPLAIN_ONLY) || (IsParallelWorker() && !holds_all))
		return;
	for (DppChild *child = state->children; child < state->children + state->nchildren; child++)
		if (child->state == NULL)
			hold_indexes(state, child->plan, holds_all);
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
