/*
 * thresholds.c
 *	  The filter that says "no worse than the best rows so far".
 *
 * Its DppCollect watches the rows that reach a Sort or an Aggregate, so it sees
 * only rows that count.  See executor/collect/threshold.c for how it tightens.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "pg_dpp/planner/find.h"

/*
 * The filter for an order by "opno" on "key", which is on the output of "input".
 * Returns NULL if that is no plain order, or the key is not quick to compute.
 */
DppWanted *
dpp_threshold_filter(DppPlanner *planner, DppNode *input, Expr *key, Oid opno, Oid collation,
					 bool nulls_first)
{
	int strategy;
	DppOrder *order =
		key != NULL ? dpp_order_of_operator(opno, exprType((Node *) key), collation, &strategy) :
					  NULL;

	if (order == NULL ||
		(strategy != BTLessStrategyNumber && strategy != BTGreaterStrategyNumber) ||
		dpp_expression_risk((Node *) key) > DPP_RISK_CAUGHT ||
		dpp_exec_params((Node *) key) != NULL)
		return NULL;

	DppWanted *filter = palloc(sizeof(DppWanted));

	*filter = (DppWanted){
		.match = dpp_provisional_match(planner, key, order->equality, order->collation),
		.payload = (Expr *) makeVar(DPP_SOURCE_VAR, 1, exprType((Node *) key), -1,
									exprCollation((Node *) key), 0),
		.ranking = (nulls_first ? DPP_NULLS_FIRST : 0) |
				   (strategy == BTLessStrategyNumber ? DPP_LOWEST_FIRST : DPP_HIGHEST_FIRST),
		.stops = list_make1(dpp_make_stop(input, NULL, list_make1(key)))};
	return filter;
}

/* The only option for a candidate of such filters.  "collect" has the limit. */
DppOption *
dpp_threshold_option(const DppCandidate *candidate, DppCollectSpec collect)
{
	DppOption *option = palloc0(sizeof(DppOption));

	collect.mode = DPP_COLLECT_THRESHOLD;
	foreach_ptr(DppWanted, filter, candidate->filters)
	{
		DppWay *way = palloc(sizeof(DppWay));

		*way = (DppWay){.collect = collect,
						.timing = DPP_AS_PLANNED,
						.stop = linitial(filter->stops),
						.host = candidate->owner};
		option->ways = lappend(option->ways, way);
	}
	return option;
}
