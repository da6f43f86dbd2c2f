/*
 * isolation.c
 *	  Keeping plans that read more than the server's out of serializable transactions.
 *
 * A second run may read a whole table where the plan reads a few rows, or none.
 * Under SERIALIZABLE its predicate lock would conflict with every write to that table, and
 * fail transactions that the server lets commit.  The plan cache does not know of that:
 *
 *	EXECUTE q; BEGIN ISOLATION LEVEL SERIALIZABLE; EXECUTE q;
 *
 * So such a plan gets a mark, and the marked plans are dropped when the level changes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/utility.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/marks.h"
#include "pg_dpp/planner/isolation.h"

/* The mark is a dependency on a type with this hash code, as in settings.c. */
#define WIDE_READS_MARK 0x64707022

static ProcessUtility_hook_type previous_utility;
static const struct config_generic *default_level;
static bool has_marked_plans;

/* Is this transaction serializable, or will the next one be? */
static bool
is_serializable(void)
{
	return IsolationIsSerializable() || DefaultXactIsoLevel == XACT_SERIALIZABLE;
}

/*
 * May a plan read rows that the server's own plan would not lock?  Not while the default
 * level has a value that the end of the transaction may take back, as no hook comes after that.
 */
bool
dpp_may_widen_reads(void)
{
	return !is_serializable() && default_level->stack == NULL;
}

/* Call this for a plan that does. */
void
dpp_mark_wide_reads(PlannedStmt *stmt)
{
	dpp_mark_plan(stmt, TYPEOID, WIDE_READS_MARK);
	has_marked_plans = true;
}

static void
follow_level(void)
{
	if (!has_marked_plans || !is_serializable())
		return;
	CallSyscacheCallbacks(TYPEOID, WIDE_READS_MARK);
	has_marked_plans = false;
}

/* BEGIN and SET change the level of this transaction. */
static void
process_utility(PlannedStmt *stmt, const char *text, bool is_read_only,
				ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
				DestReceiver *dest, QueryCompletion *completion)
{
	ProcessUtility_hook_type next =
		previous_utility != NULL ? previous_utility : standard_ProcessUtility;

	next(stmt, text, is_read_only, context, params, environment, dest, completion);
	follow_level();
}

/* set_config() can change that of the next. */
static void
note_end_of_transaction(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		follow_level();
}

void
dpp_isolation_init(void)
{
	default_level = dpp_find_setting("default_transaction_isolation");
	previous_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	RegisterXactCallback(note_end_of_transaction, NULL);
}
