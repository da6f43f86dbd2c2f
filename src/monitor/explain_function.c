/*
 * explain_function.c
 *	  dpp.explain(): why a statement's scans are filtered, or are not.
 */
#include "postgres.h"

#include <math.h>

#include "executor/execdesc.h"
#include "funcapi.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "pg_dpp/executor/tally.h"
#include "pg_dpp/planner/hook.h"
#include "pg_dpp/planner/report.h"
#include "pg_dpp/lookahead.h"
#include "pg_dpp/settings.h"

enum
{
	COLUMN_CONJUNCT,
	COLUMN_TABLE,
	COLUMN_COLUMN,
	COLUMN_SOURCE,
	COLUMN_DECISION,
	COLUMN_REASON,
	COLUMN_CONDITION,
	COLUMN_DERIVED_FROM,
	COLUMN_SAVING,
	COLUMN_COST,
	COLUMN_PARTITIONS,
	COLUMN_BLOCKS,
	COLUMN_ROWS,
	NUM_COLUMNS
};

/* Positions in an error are of the explained statement, not of the one that called. */
static void
point_into_statement(void *text)
{
	int position = geterrposition();

	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(position);
	internalerrquery(text);
}

static List *
analyze_statement(const char *text)
{
	List *statements = pg_parse_query(text);

	if (list_length(statements) != 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("query must be exactly one statement")));

	List *queries = pg_analyze_and_rewrite_fixedparams(linitial(statements), text, NULL, 0, NULL);

	foreach_node(Query, query, queries)
		if (query->commandType == CMD_UTILITY)
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("cannot explain a utility statement"),
							errhint("Pass a SELECT, INSERT, UPDATE, DELETE or MERGE.")));
	return queries;
}

/* Returns NULL for a record, whose fields have no names without the node that makes it. */
static Expr *
plain_parameter(Expr *node, void *unused)
{
	Param *param = copyObject((Param *) node);

	if (param->paramkind == PARAM_EXEC)
		param->paramkind = PARAM_EXTERN;
	return param->paramtype != RECORDOID ? (Expr *) param : NULL;
}

/* Without a plan node around it, a subquery's result or an outer column prints as a parameter. */
static Datum
condition_text(PlannedStmt *stmt, Expr *expr, bool *isnull)
{
	if (expr != NULL)
		expr = dpp_replace_nodes(expr, T_Param, plain_parameter, NULL);
	*isnull = expr == NULL || dpp_find_nodes((Node *) expr, T_SubPlan) != NIL;
	if (*isnull)
		return (Datum) 0;

	List *context =
		deparse_context_for_plan_tree(stmt, select_rtable_names_for_explain(stmt->rtable, NULL));

	return CStringGetTextDatum(
		dpp_deparse(expr, set_deparse_context_plan(context, stmt->planTree, NIL), false));
}

static void
add_row(ReturnSetInfo *result, QueryDesc *query, const DppDecision *decision, bool has_run)
{
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS] = {0};
	DppCounters counters;

	dpp_tally_sum(query->planstate, decision->root, decision->id, counters);
	values[COLUMN_CONJUNCT] = Int32GetDatum(decision->id);
	values[COLUMN_TABLE] = DirectFunctionCall1(
		textin, DirectFunctionCall1(regclassout, ObjectIdGetDatum(decision->relid)));
	values[COLUMN_COLUMN] = CStringGetTextDatum(decision->columns);
	values[COLUMN_SOURCE] = CStringGetTextDatum(decision->source);
	values[COLUMN_DECISION] = CStringGetTextDatum(decision->decision);
	values[COLUMN_REASON] = CStringGetTextDatum(decision->reason);
	values[COLUMN_CONDITION] =
		condition_text(query->plannedstmt, decision->conjunct, &nulls[COLUMN_CONDITION]);
	values[COLUMN_DERIVED_FROM] =
		condition_text(query->plannedstmt, decision->derived_from, &nulls[COLUMN_DERIVED_FROM]);
	values[COLUMN_SAVING] = Float8GetDatum(rint(decision->saving));
	values[COLUMN_COST] = Float8GetDatum(rint(decision->cost));
	values[COLUMN_PARTITIONS] = Int64GetDatum((int64) counters[DPP_COUNT_PARTITIONS]);
	values[COLUMN_BLOCKS] = Int64GetDatum((int64) counters[DPP_COUNT_BLOCKS]);
	values[COLUMN_ROWS] = Int64GetDatum((int64) counters[DPP_COUNT_REMOVED]);
	nulls[COLUMN_CONJUNCT] = decision->id == 0;
	nulls[COLUMN_PARTITIONS] = nulls[COLUMN_BLOCKS] = nulls[COLUMN_ROWS] = !has_run;
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Adds the row for a table whose partitions were pruned while planning. */
static void
add_omission(ReturnSetInfo *result, const DppOmission *omission, bool has_run)
{
	Datum values[NUM_COLUMNS] = {
		[COLUMN_CONJUNCT] = Int32GetDatum(omission->id),
		[COLUMN_TABLE] = DirectFunctionCall1(
			textin, DirectFunctionCall1(regclassout, ObjectIdGetDatum(omission->relid))),
		[COLUMN_COLUMN] = CStringGetTextDatum(omission->columns),
		[COLUMN_SOURCE] = CStringGetTextDatum(omission->source),
		[COLUMN_DECISION] = CStringGetTextDatum(omission->reads_rows ? "duplicated" : "reused"),
		[COLUMN_REASON] = CStringGetTextDatum(
			psprintf("The keys were found while planning, so only %d of %d partitions are planned.",
					 omission->total - omission->pruned, omission->total)),
		[COLUMN_CONDITION] = CStringGetTextDatum(dpp_omission_condition(omission)),
		[COLUMN_PARTITIONS] = Int64GetDatum(omission->pruned)};
	bool nulls[NUM_COLUMNS] = {
		[COLUMN_DERIVED_FROM] = true, [COLUMN_SAVING] = true, [COLUMN_COST] = true};

	nulls[COLUMN_PARTITIONS] = nulls[COLUMN_BLOCKS] = nulls[COLUMN_ROWS] = !has_run;
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Starting the executor checks the caller's privileges, as it does for EXPLAIN. */
static void
explain_query(ReturnSetInfo *result, Query *parsed, const char *text, bool run)
{
	List *decisions;
	PlannedStmt *stmt = dpp_plan_and_explain(parsed, text, &decisions);

	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();

	QueryDesc *query = CreateQueryDesc(stmt, text, GetActiveSnapshot(), InvalidSnapshot,
									   None_Receiver, NULL, NULL, 0);

	ExecutorStart(query, run ? 0 : EXEC_FLAG_EXPLAIN_ONLY);
	if (run)
	{
		ExecutorRun(query, ForwardScanDirection, 0);
		ExecutorFinish(query);
	}
	foreach_ptr(DppOmission, omission, dpp_plan_omissions(query->plannedstmt))
		add_omission(result, omission, run);

	/* A plan whose guess failed has been replaced, and its decisions with it. */
	foreach_ptr(DppDecision, decision, query->plannedstmt == stmt ? decisions : NIL)
		add_row(result, query, decision, run);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	if (run)
		CommandCounterIncrement();
}

PG_FUNCTION_INFO_V1(dpp_explain);

Datum
dpp_explain(PG_FUNCTION_ARGS)
{
	char *sql = text_to_cstring(PG_GETARG_TEXT_PP(0));
	ErrorContextCallback callback = {error_context_stack, point_into_statement, sql};

	InitMaterializedSRF(fcinfo, 0);
	if (!dpp_enabled)
		ereport(NOTICE, (errmsg("no filters are considered while \"pg_dpp.enabled\" is off")));

	error_context_stack = &callback;
	foreach_node(Query, query, analyze_statement(sql))
		explain_query((ReturnSetInfo *) fcinfo->resultinfo, query, sql, PG_GETARG_BOOL(1));
	error_context_stack = callback.previous;
	return (Datum) 0;
}
