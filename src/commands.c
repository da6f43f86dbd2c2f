/*
 * commands.c
 *	  Noting the utility commands that run queries while their own work is half done.
 *
 * COMMIT runs deferred triggers and held cursors.  ALTER TABLE runs event triggers and
 * the functions of a USING clause, when the catalogs already list an index that it has
 * yet to build, or a CHECK that the rows have yet to meet.  Nothing is added to a plan that
 * is made meanwhile, and executor/outdated.c looks after older ones.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "replication/logicalworker.h"
#include "tcop/utility.h"

#include "pg_dpp/commands.h"

static ProcessUtility_hook_type previous_utility;
static bool is_committing;
static bool is_altering;

static void
process_utility(PlannedStmt *stmt, const char *text, bool is_read_only,
				ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
				DestReceiver *dest, QueryCompletion *completion)
{
	ProcessUtility_hook_type next =
		previous_utility != NULL ? previous_utility : standard_ProcessUtility;
	const TransactionStmt *command = (const TransactionStmt *) stmt->utilityStmt;
	bool was_altering = is_altering;

	is_committing |= IsA(command, TransactionStmt) &&
					 (command->kind == TRANS_STMT_COMMIT || command->kind == TRANS_STMT_PREPARE);
	is_altering |= IsA(command, AlterTableStmt) || IsA(command, RenameStmt);
	PG_TRY();
	{
		next(stmt, text, is_read_only, context, params, environment, dest, completion);
	}
	PG_FINALLY();
	{
		is_altering = was_altering;
	}
	PG_END_TRY();
}

static void
note_end_of_transaction(XactEvent event, void *unused)
{
	is_committing = false;
}

/* Has COMMIT or PREPARE TRANSACTION been given?  A worker that applies replicated changes does not say. */
bool
dpp_is_committing(void)
{
	return is_committing || IsLogicalWorker();
}

/* A worker knows only whether its leader's transaction has written anything. */
bool
dpp_may_be_altering_table(void)
{
	return IsParallelWorker() ? TransactionIdIsValid(GetTopTransactionIdIfAny()) : is_altering;
}

void
dpp_commands_init(void)
{
	previous_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	RegisterXactCallback(note_end_of_transaction, NULL);
}
