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

/* The conditions of which a row must meet one to count for the aggregate.  NIL if all rows do. */
static List *
conditions_of(const Aggref *call)
{
	List *conditions = NIL;

	if (call->aggfilter != NULL)
		return list_make1(call->aggfilter);
	if (!dpp_aggregate_skips_nulls(call))
		return NIL;

	/* The argument is NULL unless some WHEN holds. */
	const CaseExpr *choice = (CaseExpr *) linitial_node(TargetEntry, call->args)->expr;

	if (!IsA(choice, CaseExpr) || choice->arg != NULL || !is_null_constant(choice->defresult))
		return NIL;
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
		List *conditions = conditions_of(call);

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
