/*
 * filtered_aggregates.c
 *	  The producer for aggregates that each take only some rows.
 *
 *	SELECT sum(total) FILTER (WHERE day >= '2025-12-01'),
 *		   sum(CASE WHEN day BETWEEN '2025-11-01' AND '2025-11-30' THEN total END)
 *	FROM orders
 *
 * A row that no aggregate takes cannot matter, so the scan gets the OR of their
 * conditions.  With a GROUP BY it could: it makes its group appear.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "pg_dpp/planner/groups.h"
#include "pg_dpp/planner/producer.h"

static bool
is_null_constant(const Expr *expr)
{
	return IsA(expr, Const) && ((const Const *) expr)->constisnull;
}

/* For count(DISTINCT CASE ...) the input is sorted, so a node further down computes the argument. */
static Expr *
as_computed(const Plan *plan, Expr *expr)
{
	while (IsA(expr, Var) && ((Var *) expr)->varno == OUTER_VAR && outerPlan(plan) != NULL)
	{
		plan = outerPlan(plan);
		expr = list_nth_node(TargetEntry, plan->targetlist, ((Var *) expr)->varattno - 1)->expr;
	}
	return expr;
}

/* The conditions of which a row must meet one to count for the aggregate.  NIL if all rows do. */
static List *
conditions_of(const Plan *plan, const Aggref *call)
{
	List *conditions = NIL;

	if (call->aggfilter != NULL)
		return list_make1(call->aggfilter);
	if (!dpp_aggregate_skips_nulls(call))
		return NIL;

	/* The argument is NULL unless some WHEN holds. */
	Expr *argument = linitial_node(TargetEntry, call->args)->expr;
	const CaseExpr *choice = (CaseExpr *) as_computed(plan, argument);

	if (!IsA(choice, CaseExpr) || choice->arg != NULL || !is_null_constant(choice->defresult))
		return NIL;
	if (IsA(argument, Var))
	{
		NullTest *has_value = makeNode(NullTest);

		has_value->arg = argument;
		has_value->nulltesttype = IS_NOT_NULL;
		has_value->location = -1;
		return list_make1(has_value);
	}
	foreach_node(CaseWhen, when, choice->args)
		conditions = lappend(conditions, when->expr);
	return conditions;
}

static List *
find_candidates(DppPlanner *planner, DppNode *node)
{
	const Agg *agg = (const Agg *) node->plan;
	List *alternatives = NIL;

	if (!IsA(agg, Agg) || agg->aggstrategy != AGG_PLAIN || agg->groupingSets != NIL ||
		DO_AGGSPLIT_COMBINE(agg->aggsplit) || dpp_is_member(node))
		return NIL;
	foreach_node(Aggref, call, dpp_aggregates(node->plan))
	{
		List *conditions = conditions_of(node->plan, call);

		if (conditions == NIL || !dpp_spend_effort(planner, 1 + list_length(alternatives)))
			return NIL;
		alternatives = list_concat_unique(alternatives, conditions);
	}
	if (alternatives == NIL)
		return NIL;

	DppCandidate *candidate = dpp_candidate(
		node, linitial(node->children),
		list_length(alternatives) == 1 ? linitial(alternatives) : make_orclause(alternatives), NIL);

	candidate->source = "filtered aggregates";
	candidate->discarding = dpp_aggregates(node->plan);
	candidate->work = dpp_own_cost(node);
	return list_make1(candidate);
}

const DppProducer dpp_filtered_aggregates_producer = {
	.name = "filtered_aggregates",
	.find_at_node = find_candidates,
	.uses = DPP_USE_PIECES | DPP_USE_ROWS,
	.is_final = true,
};
