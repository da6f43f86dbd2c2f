/*
 * explain_input.c
 *	  Finding the query in what people hand to dpp.explain().
 *
 * That may be a statement from a log, with $1 in it, with or without values.  It
 * may be an EXECUTE, or a query inside CREATE TABLE AS, DECLARE or EXPLAIN.  Only
 * the query is planned and run: no table is made, and no cursor.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/prepare.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/monitor.h"

/* A driver can prepare any statement, even an EXECUTE of itself. */
#define MAX_NESTING 100

/* Parameters of the given types, all NULL. */
static ParamListInfo
null_parameters(const Oid *types, int count)
{
	ParamListInfo params = makeParamList(count);

	for (int i = 0; i < count; i++)
		params->params[i] =
			(ParamExternData){.isnull = true, .pflags = PARAM_FLAG_CONST, .ptype = types[i]};
	return params;
}

static void
check_count(int given, int needed)
{
	if (given != needed)
		ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR), errmsg("wrong number of parameters"),
						errdetail("The statement has %d, but %d were given.", needed, given)));
}

/* Reads a parameter's value from its text, which is NULL for a NULL. */
static void
read_parameter(ParamExternData *param, char *string)
{
	Oid function;
	Oid type_parameter;

	getTypeInputInfo(param->ptype, &function, &type_parameter);
	param->value = OidInputFunctionCall(function, string, type_parameter, -1);
	param->isnull = string == NULL;
}

/* Computes one argument of an EXECUTE, as the server does.  The value lives as long as "estate". */
static void
compute_parameter(ParamExternData *param, Node *raw, const char *sql, EState *estate)
{
	ParseState *state = make_parsestate(NULL);

	state->p_sourcetext = sql;

	Node *given = transformExpr(state, copyObject(raw), EXPR_KIND_EXECUTE_PARAMETER);
	Node *expr = coerce_to_target_type(state, given, exprType(given), param->ptype, -1,
									   COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);

	if (expr == NULL)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("parameter of type %s cannot be coerced to the expected type %s",
							   format_type_be(exprType(given)), format_type_be(param->ptype))));
	assign_expr_collations(state, expr);
	param->value = ExecEvalExprSwitchContext(ExecPrepareExpr((Expr *) expr, estate),
											 GetPerTupleExprContext(estate), &param->isnull);
}

/* Would the next EXECUTE take the generic plan?  Once the server has chosen that, it mostly stays. */
static bool
uses_generic_plan(const CachedPlanSource *source)
{
	if (plan_cache_mode != PLAN_CACHE_MODE_AUTO)
		return plan_cache_mode == PLAN_CACHE_MODE_FORCE_GENERIC_PLAN;
	return source->num_generic_plans > 0;
}

/* Replaces an EXECUTE by the prepared statement, with the values of its arguments. */
static void
enter_execute(DppExplained *explained, const ExecuteStmt *execute)
{
	/* An argument's function could deallocate the statement, so all is copied first. */
	const CachedPlanSource *source = FetchPreparedStatement(execute->name, true)->plansource;
	const char *outer_text = explained->text;
	RawStmt *raw = copyObject(source->raw_parse_tree);
	int count = source->num_params;
	Oid *types = palloc(sizeof(Oid) * count);

	for (int i = 0; i < count; i++)
		types[i] = source->param_types[i];
	check_count(list_length(execute->params), count);
	*explained = (DppExplained){.text = pstrdup(source->query_string),
								.cursor_options = source->cursor_options,
								.params = null_parameters(types, count),
								.is_generic = uses_generic_plan(source)};

	/* Its memory goes with the caller's. */
	EState *estate = CreateExecutorState();

	for (int i = 0; i < count; i++)
		compute_parameter(&explained->params->params[i], list_nth(execute->params, i), outer_text,
						  estate);
	if (raw != NULL)
		explained->queries =
			pg_analyze_and_rewrite_fixedparams(raw, explained->text, types, count, NULL);
}

/* Replaces a utility statement by the query within it. */
static void
enter_utility(DppExplained *explained, Node *stmt)
{
	Node *inner;

	if (IsA(stmt, ExecuteStmt))
	{
		enter_execute(explained, (ExecuteStmt *) stmt);
		return;
	}

	if (IsA(stmt, CreateTableAsStmt))
		inner = ((CreateTableAsStmt *) stmt)->query;
	else if (IsA(stmt, ExplainStmt))
		inner = ((ExplainStmt *) stmt)->query;
	else if (IsA(stmt, DeclareCursorStmt))
	{
		inner = ((DeclareCursorStmt *) stmt)->query;
		explained->cursor_options = ((DeclareCursorStmt *) stmt)->options;
	}
	else
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot explain this utility statement"),
			 errhint(
				 "Pass a SELECT, INSERT, UPDATE, DELETE, MERGE, EXECUTE, CREATE TABLE AS or DECLARE.")));
	explained->queries = pg_rewrite_query(castNode(Query, inner));
}

/* Parses a statement.  "values" are texts for its parameters; if there are none, its plan is generic. */
DppExplained
dpp_explained_statement(const char *sql, const Datum *values, const bool *nulls, int count)
{
	DppExplained explained = {.text = sql, .cursor_options = CURSOR_OPT_PARALLEL_OK};
	List *statements = pg_parse_query(sql);
	Oid *types = NULL;
	int ntypes = 0;

	if (list_length(statements) != 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("query must be exactly one statement")));
	explained.queries =
		pg_analyze_and_rewrite_varparams(linitial(statements), sql, &types, &ntypes, NULL);
	explained.is_generic = explained.lacks_values = ntypes > 0 && count == 0;
	explained.params = ntypes > 0 ? null_parameters(types, ntypes) : NULL;
	if (count > 0)
		check_count(count, ntypes);
	for (int i = 0; i < count; i++)
		read_parameter(&explained.params->params[i],
					   nulls[i] ? NULL : text_to_cstring(DatumGetTextPP(values[i])));

	for (int depth = 0; list_length(explained.queries) == 1 &&
						linitial_node(Query, explained.queries)->commandType == CMD_UTILITY;
		 depth++)
	{
		if (depth == MAX_NESTING)
			ereport(ERROR, (errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
							errmsg("prepared statements are nested too deeply")));
		enter_utility(&explained, linitial_node(Query, explained.queries)->utilityStmt);
	}
	return explained;
}
