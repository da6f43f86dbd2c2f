/*
 * undo.c
 *	  The moments at which a subtransaction cannot undo a call.
 *
 * try.c rolls back what it has run for a value such as fiscal_year_start().  Where that
 * is impossible, or would lose an error that is not the call's, the value stays unknown.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "pg_dpp/commands.h"
#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

#define MAX_CONTEXTS 256

/* An Append with asynchronous children.  It is known until its query's memory goes. */
typedef struct KnownAppend
{
	dlist_node link;
	MemoryContextCallback forget;
	const AppendState *append;
} KnownAppend;

static dlist_head known_appends = DLIST_STATIC_INIT(known_appends);

static ExecutorStart_hook_type previous_start;

static void
forget_append(void *known)
{
	dlist_delete(&((KnownAppend *) known)->link);
}

/* Call this for a node that is initialized after its query has started. */
void
dpp_note_if_async(PlanState *node)
{
	if (!IsA(node, AppendState) || ((AppendState *) node)->as_nasyncplans == 0)
		return;

	MemoryContext context = node->state->es_query_cxt;
	KnownAppend *known = MemoryContextAlloc(context, sizeof(KnownAppend));

	*known = (KnownAppend){.forget = {.func = forget_append, .arg = known},
						   .append = (AppendState *) node};
	dlist_push_head(&known_appends, &known->link);
	MemoryContextRegisterResetCallback(context, &known->forget);
}

static bool
note_appends(PlanState *node, void *unused)
{
	dpp_note_if_async(node);
	return planstate_tree_walker(node, note_appends, NULL);
}

static bool
reads_foreign_table(const PlannedStmt *stmt)
{
	foreach_node(RangeTblEntry, rte, stmt->rtable)
		if (rte->relkind == RELKIND_FOREIGN_TABLE)
			return true;
	return false;
}

static void
start_executor(QueryDesc *query, int eflags)
{
	ExecutorStart_hook_type next = previous_start != NULL ? previous_start : standard_ExecutorStart;

	next(query, eflags);
	if (reads_foreign_table(query->plannedstmt))
		note_appends(query->planstate, NULL);
}

/* Is a scan of any open query waiting for another server?  A failed query may have lost its plan. */
static bool
awaits_foreign_rows(void)
{
	dlist_iter iter;

	dlist_foreach(iter, &known_appends)
	{
		const AppendState *append = dlist_container(KnownAppend, link, iter.cur)->append;

		for (int i = -1; (i = bms_next_member(append->as_asyncplans, i)) >= 0;)
			if (append->as_asyncrequests[i]->callback_pending)
				return true;
	}
	return false;
}

/*
 * May code of this risk run in a subtransaction now?  Not once COMMIT was given: a server that
 * is built with assertions fails one if a subtransaction is rolled back then.
 *
 * A user's function can meet the errors of others.  Its exception handler could swallow a
 * worker's before we see it.  And if it reads a foreign table, postgres_fdw first takes the
 * answer to the request that is open on that connection, and raises its error there.
 * Nor does a rollback release the predicate locks on what it has read.  And it may run for
 * long, while on a standby a recovery conflict inside a subtransaction ends the connection.
 */
bool
dpp_can_undo(DppRisk risk)
{
	if (!dpp_subtransaction_allowed() || dpp_is_committing())
		return false;
	return risk < DPP_RISK_USER || (!ParallelContextActive() && !IsolationIsSerializable() &&
									!RecoveryInProgress() && !awaits_foreign_rows());
}

/*
 * The size of the transaction's deferred trigger events, all of which each rollback goes through.
 * Subtransactions that have committed may have left any number of contexts, so only some are looked at.
 */
Size
dpp_deferred_event_bytes(void)
{
	MemoryContext context = TopTransactionContext->firstchild;

	for (int i = 0; i < MAX_CONTEXTS && context != NULL; i++, context = context->nextchild)
		if (strcmp(context->name, "AfterTriggerEvents") == 0)
			return MemoryContextMemAllocated(context, false);
	return 0;
}

void
dpp_undo_init(void)
{
	previous_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
