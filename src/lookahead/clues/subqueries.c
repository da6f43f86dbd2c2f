/*
 * subqueries.c
 *	  The clue in a comparison with a subquery of one small table.
 *
 *	WHERE placed >= (SELECT done_until FROM loads WHERE feed = 'orders')
 *	WHERE placed >= (SELECT coalesce(max(done_until), '2020-01-01') FROM loads)
 *	WHERE placed >= (SELECT done_until FROM loads ORDER BY id DESC LIMIT 1)
 *	JOIN (SELECT max(done_until) AS latest FROM loads) l ON placed >= latest
 *
 * Each but the last has become a parameter, which an InitPlan sets.  The value
 * comes from one of the source's rows, or from NULL if the subquery finds none.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/clue.h"

/* A node, and what to put in its place. */
typedef struct Substitution
{
	Expr *from;
	Expr *to;
} Substitution;

static Expr *
substitute(Expr *node, void *arg)
{
	const Substitution *substitution = arg;

	return equal(node, substitution->from) ? substitution->to : node;
}

/* The planner's state for the scalar subquery that sets a parameter once, or NULL. */
PlannerInfo *
dpp_planner_of_param(PlannerInfo *root, const Param *param)
{
	for (; root != NULL && param->paramkind == PARAM_EXEC; root = root->parent_root)
		foreach_node(SubPlan, plan, root->init_plans)
			if (plan->subLinkType == EXPR_SUBLINK && linitial_int(plan->setParam) == param->paramid)
				return list_nth(root->glob->subroots, plan->plan_id - 1);
	return NULL;
}

/* Makes an expression the source's first output, and returns a reference to that. */
static Expr *
set_output(DppSource *source, Expr *expr)
{
	source->outputs = list_make1(copyObject(expr));
	return (Expr *) makeVar(DPP_SOURCE_VAR, 1, exprType((Node *) expr), exprTypmod((Node *) expr),
							exprCollation((Node *) expr), 0);
}

/*
 * For a result that is computed from one min() or max().  The greatest of more rows
 * than the subquery's would be too great, so the source must be exact.
 */
static Expr *
value_of_extreme(DppSource *source, Expr *result)
{
	List *aggregates = dpp_find_nodes((Node *) result, T_Aggref);
	Aggref *aggregate = list_length(aggregates) == 1 ? linitial(aggregates) : NULL;

	source->first_by = aggregate != NULL ? dpp_extreme_operator(aggregate) : InvalidOid;
	if (!OidIsValid(source->first_by) || !source->is_exact)
		return NULL;

	Expr *argument = linitial_node(TargetEntry, aggregate->args)->expr;
	NullTest *is_counted = makeNode(NullTest);
	Substitution output = {.from = (Expr *) aggregate, .to = set_output(source, argument)};

	is_counted->arg = copyObject(argument);
	is_counted->nulltesttype = IS_NOT_NULL;
	source->quals = lappend(source->quals, is_counted);
	result = dpp_replace_nodes(result, T_Aggref, substitute, &output);
	return dpp_reads_row((Node *) result) ? NULL : result;
}

/* For a result that is computed from one row.  With ORDER BY, that is among the first. */
static Expr *
value_of_row(DppSource *source, const Query *subquery, Expr *result)
{
	Expr *value = set_output(source, result);

	if (subquery->sortClause != NIL && subquery->limitCount != NULL && source->is_exact)
	{
		SortGroupClause *order = linitial(subquery->sortClause);

		source->first_by = order->sortop;
		source->outputs = lappend(
			source->outputs, copyObject(get_sortgroupclause_expr(order, subquery->targetList)));
	}
	return value;
}

/* Does the subquery return a row whenever its FROM and WHERE give one? */
static bool
passes_first_row(const Query *subquery)
{
	const Const *limit = (Const *) subquery->limitCount;

	if (subquery->groupClause != NIL || subquery->havingQual != NULL ||
		subquery->limitOffset != NULL || subquery->hasWindowFuncs || subquery->hasDistinctOn)
		return false;
	return limit == NULL ||
		   (IsA(limit, Const) && !limit->constisnull && DatumGetInt64(limit->constvalue) > 0);
}

/* Returns a list of the clue, if any, in a condition that reads an output of a subquery with one row. */
static List *
clue_of(const DppDemands *demands, Expr *qual, Expr *reference, const Query *subquery,
		AttrNumber output)
{
	DppSource *source = passes_first_row(subquery) ? dpp_source_of_subquery(subquery) : NULL;

	if (source == NULL)
		return NIL;

	Expr *result = get_tle_by_resno(subquery->targetList, output)->expr;
	Substitution value = {.from = reference,
						  .to = subquery->hasAggs ? value_of_extreme(source, result) :
													value_of_row(source, subquery, result)};

	if (value.to == NULL || source->first_by >= FirstGenbkiObjectId ||
		!dpp_can_evaluate((Node *) lappend(list_copy(source->outputs), value.to)))
		return NIL;
	qual = dpp_replace_nodes(qual, nodeTag(reference), substitute, &value);
	foreach_node(Var, var, dpp_find_nodes((Node *) qual, T_Var))
		if (var->varno != demands->varno && var->varno != DPP_SOURCE_VAR)
			return NIL;

	DppClue *clue = palloc(sizeof(DppClue));

	*clue = (DppClue){
		.label = "a subquery", .predicate = dpp_in_root_columns(demands, qual), .source = source};
	return list_make1(clue);
}

/* The clues of one condition.  With two subqueries it gives two, each blind to the other's value. */
static List *
clues_in(const DppDemands *demands, Expr *qual)
{
	List *clues = NIL;

	foreach_node(Param, param, dpp_find_nodes((Node *) qual, T_Param))
	{
		PlannerInfo *planner = dpp_planner_of_param(demands->root, param);

		if (planner != NULL && !planner->hasHavingQual)
			clues = list_concat(clues, clue_of(demands, qual, (Expr *) param, planner->parse, 1));
	}
	foreach_node(Var, var, dpp_find_nodes((Node *) qual, T_Var))
	{
		const Query *subquery = dpp_demands_table(demands, var->varno)->subquery;

		if (subquery != NULL && subquery->hasAggs && var->varattno > 0)
			clues =
				list_concat(clues, clue_of(demands, qual, (Expr *) var, subquery, var->varattno));
	}
	return clues;
}

static List *
find_subqueries(const DppDemands *demands)
{
	List *clues = NIL;

	foreach_ptr(DppPredicate, predicate, demands->predicates)
		if (bms_is_member((int) demands->varno, predicate->tables) &&
			!contain_subplans((Node *) predicate->expr))
			clues = list_concat(clues, clues_in(demands, predicate->expr));
	return clues;
}

/*
 * The subquery may find no row if the source has none, or lacks a condition.  Then
 * "placed >= coalesce((SELECT ...), '2020-01-01')" needs the partitions for NULL.
 */
static DppRegion *
resolve_subquery(DppLook *look, const DppClue *clue, const DppKey *key)
{
	DppFormula *formula = dpp_look_compile(look, clue->predicate, key);
	DppRows *rows = formula != NULL ? dpp_source_read(look, clue->source, INT_MAX) : NULL;

	if (rows == NULL)
		return dpp_region_constant(true);
	if (rows->tuples == NIL || !clue->source->is_exact)
		rows->tuples =
			lappend(rows->tuples, ExecCopySlotMinimalTuple(ExecStoreAllNullTuple(rows->slot)));
	return dpp_region_of_rows(look, formula, rows);
}

const DppClueKind dpp_subquery_clue = {
	.find = find_subqueries,
	.resolve = resolve_subquery,
};
