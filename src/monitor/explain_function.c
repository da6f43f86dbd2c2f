/*
 * explain_function.c
 *	  dpp.explain(): why a statement's scans are filtered, or are not.
 *
 * It plans the statement as usual, and returns the planner's decisions as rows:
 *
 *	   sales | day | calendar.day | reused | The keys are collected while ...
 *
 * There is always at least one.  explain_input.c finds the statement, and
 * src/planner/report.c has the words.
 */
#include "postgres.h"

#include <math.h>

#include "executor/execdesc.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "pg_dpp/executor/tally.h"
#include "pg_dpp/monitor.h"
#include "pg_dpp/planner/hook.h"
#include "pg_dpp/planner/report.h"
#include "pg_dpp/lookahead.h"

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

/* Adds the row for a decision, with what its conjunct did if the statement has run. */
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

/* Adds a row that is about no filter in particular. */
static void
add_remark(ReturnSetInfo *result, const char *remark)
{
	Datum values[NUM_COLUMNS] = {[COLUMN_DECISION] = CStringGetTextDatum("dropped"),
								 [COLUMN_REASON] = CStringGetTextDatum(remark)};
	bool nulls[NUM_COLUMNS];

	memset(nulls, true, sizeof(nulls));
	nulls[COLUMN_DECISION] = nulls[COLUMN_REASON] = false;
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Adds the rows for one query.  Starting the executor checks the caller's privileges, as in EXPLAIN. */
static void
explain_query(ReturnSetInfo *result, const DppExplained *explained, Query *parsed, bool run)
{
	DppExplanation explanation;
	PlannedStmt *stmt =
		dpp_plan_and_explain(parsed, explained->text, explained->cursor_options,
							 explained->is_generic ? NULL : explained->params, &explanation);

	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();

	QueryDesc *query = CreateQueryDesc(stmt, explained->text, GetActiveSnapshot(), InvalidSnapshot,
									   None_Receiver, explained->params, NULL, 0);
	int generic = explained->lacks_values ? EXEC_FLAG_EXPLAIN_GENERIC : 0;

	ExecutorStart(query, run ? 0 : EXEC_FLAG_EXPLAIN_ONLY | generic);
	if (run)
	{
		ExecutorRun(query, ForwardScanDirection, 0);
		ExecutorFinish(query);
	}

	List *omissions = dpp_plan_omissions(query->plannedstmt);

	foreach_ptr(DppOmission, omission, omissions)
		add_omission(result, omission, run);

	/* A plan whose guess failed has been replaced, and its decisions with it. */
	foreach_ptr(DppDecision, decision, query->plannedstmt == stmt ? explanation.decisions : NIL)
		add_row(result, query, decision, run);
	if (query->plannedstmt != stmt)
		add_remark(
			result,
			"The keys changed after they were found while planning, so the statement was planned again.");
	else if (explanation.remark != NULL && (omissions == NIL || explanation.decisions != NIL))
		add_remark(result, explanation.remark);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	if (run)
		CommandCounterIncrement();
}

PG_FUNCTION_INFO_V1(dpp_explain);

/* dpp.explain(query, run), and the same followed by the values of the query's parameters. */
Datum
dpp_explain(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	char *sql = text_to_cstring(PG_GETARG_TEXT_PP(0));
	bool run = PG_GETARG_BOOL(1);
	ErrorContextCallback callback = {
		.previous = error_context_stack, .callback = point_into_statement, .arg = sql};
	Datum *values = NULL;
	bool *nulls = NULL;
	int count = 0;

	InitMaterializedSRF(fcinfo, 0);
	if (PG_NARGS() > 2)
		deconstruct_array(PG_GETARG_ARRAYTYPE_P(2), TEXTOID, -1, false, TYPALIGN_INT, &values,
						  &nulls, &count);
	error_context_stack = &callback;

	DppExplained explained = dpp_explained_statement(sql, values, nulls, count);

	if (run && explained.lacks_values)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_PARAMETER),
						errmsg("cannot run a statement without values for its parameters"),
						errhint("Pass them after \"run\", as in dpp.explain(query, true, '42').")));
	foreach_node(Query, query, explained.queries)
	{
		/* A rule may add a NOTIFY. */
		if (query->commandType != CMD_UTILITY)
			explain_query(result, &explained, query, run);
	}
	if (tuplestore_tuple_count(result->setResult) == 0)
		add_remark(result, "A rule leaves nothing of the statement to plan.");
	error_context_stack = callback.previous;
	return (Datum) 0;
}
