/*
 * tracking.c
 *	  The hooks that follow statements through planning and execution.
 *
 * The rest of the module only calls dpp_stats_add().  Around each phase of a
 * statement these hooks compare the process's totals, and credit the difference to
 * the statement's query id.  So a statement includes those that its functions run,
 * as its time does in pg_stat_statements, and "toplevel" tells the two apart.
 * A statement without a query id is not tracked.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "optimizer/planner.h"
#include "tcop/utility.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/monitor.h"

static planner_hook_type previous_planner;
static ExecutorStart_hook_type previous_start;
static ExecutorRun_hook_type previous_run;
static ExecutorFinish_hook_type previous_finish;
static ExecutorEnd_hook_type previous_end;
static ProcessUtility_hook_type previous_utility;

/* How many statements are being planned or run around the present one. */
static int nesting_level;

/*
 * Runs "call" as one phase of the statement with the given id, or of none if that
 * is zero.  A worker's counts reach the leader's nodes, so only the leader tracks.
 */
#define TRACK(id, call) \
	do \
	{ \
		uint64 query_id = IsParallelWorker() ? 0 : (uint64) (id); \
		DppTotals before = dpp_totals; \
		bool was_timing = dpp_is_timing; \
\
		dpp_is_timing = query_id != 0; \
		nesting_level++; \
		PG_TRY(); \
		{ \
			call; \
		} \
		PG_FINALLY(); \
		{ \
			nesting_level--; \
			dpp_is_timing = was_timing; \
		} \
		PG_END_TRY(); \
		if (query_id != 0) \
			dpp_statements_add(query_id, nesting_level == 0, &before); \
	} while (0)

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo params DPP_PLANNER_PARAMETERS)
{
	planner_hook_type next = previous_planner != NULL ? previous_planner : standard_planner;
	PlannedStmt *stmt;

	TRACK(query->queryId, stmt = next(query, text, options, params DPP_PLANNER_ARGUMENTS));
	dpp_mark_passing_plan(stmt);
	return stmt;
}

static void
start_executor(QueryDesc *query, int eflags)
{
	ExecutorStart_hook_type next = previous_start != NULL ? previous_start : standard_ExecutorStart;

	TRACK(query->plannedstmt->queryId, next(query, eflags));
}

static void
run_executor(QueryDesc *query, ScanDirection direction, uint64 count DPP_RUN_PARAMETERS)
{
	ExecutorRun_hook_type next = previous_run != NULL ? previous_run : standard_ExecutorRun;

	TRACK(query->plannedstmt->queryId, next(query, direction, count DPP_RUN_ARGUMENTS));
}

static void
finish_executor(QueryDesc *query)
{
	ExecutorFinish_hook_type next =
		previous_finish != NULL ? previous_finish : standard_ExecutorFinish;

	TRACK(query->plannedstmt->queryId, next(query));
}

static void
end_executor(QueryDesc *query)
{
	ExecutorEnd_hook_type next = previous_end != NULL ? previous_end : standard_ExecutorEnd;

	TRACK(query->plannedstmt->queryId, next(query));
}

/* The EXECUTE that a statement is, or that it explains or makes a table of; else NULL. */
static ExecuteStmt *
contained_execute(Node *stmt)
{
	while (stmt != NULL && !IsA(stmt, ExecuteStmt))
	{
		if (IsA(stmt, ExplainStmt))
			stmt = ((ExplainStmt *) stmt)->query;
		else if (IsA(stmt, CreateTableAsStmt))
			stmt = ((CreateTableAsStmt *) stmt)->query;
		else
			stmt = IsA(stmt, Query) ? ((Query *) stmt)->utilityStmt : NULL;
	}
	return (ExecuteStmt *) stmt;
}

/* As in pg_stat_statements, what EXECUTE runs is at the top level, and what DO runs is not. */
static void
process_utility(PlannedStmt *stmt, const char *text, bool is_read_only,
				ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
				DestReceiver *dest, QueryCompletion *completion)
{
	ProcessUtility_hook_type next =
		previous_utility != NULL ? previous_utility : standard_ProcessUtility;
	const ExecuteStmt *execute = contained_execute(stmt->utilityStmt);

	if (execute != NULL)
		dpp_follow_passing_settings(execute->name);
	if (IsA(stmt->utilityStmt, ExecuteStmt))
		next(stmt, text, is_read_only, context, params, environment, dest, completion);
	else
		TRACK(0, next(stmt, text, is_read_only, context, params, environment, dest, completion));
}

/* Call this last, so that these hooks enclose the module's others. */
void
dpp_tracking_init(void)
{
	previous_planner = planner_hook;
	planner_hook = plan_query;
	previous_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	previous_run = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
	previous_finish = ExecutorFinish_hook;
	ExecutorFinish_hook = finish_executor;
	previous_end = ExecutorEnd_hook;
	ExecutorEnd_hook = end_executor;
	previous_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
