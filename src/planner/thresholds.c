/*
 * thresholds.c
 *	  The candidates of ORDER BY ... LIMIT, and of min() and max().
 *
 * The producer goes right below the Sort or Aggregate, or below a Gather under
 * it, so that it sees only rows that count.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/syscache.h"

#include "pg_dpp/planner.h"
#include "pg_dpp/settings.h"

/* With a limit that keeps more of the rows than this, a threshold comes too late. */
#define MAX_KEPT_SHARE 0.25

typedef struct Threshold
{
	DppPlanner *planner;
	DppNode *input; /* whose rows the producer sees */
	bool is_top_k;
	bool is_partial;
	bool may_reorder;
	List *filters;
} Threshold;

static DppNode *
only_child(const DppNode *node)
{
	return linitial(node->children);
}

/* "key" is on the output of "input".  Returns false if the operator is no plain order. */
static bool
add_filter(Threshold *threshold, DppNode *input, Expr *key, Oid opno, Oid collation, int ranking)
{
	DppPlanner *planner = threshold->planner;
	int strategy;
	DppOrder *order = dpp_order_of_operator(opno, exprType((Node *) key), collation, &strategy);

	if (IsA(input->plan, Gather) && !((Gather *) input->plan)->single_copy)
	{
		key = dpp_through_targetlist(key, input->plan->targetlist);
		input = only_child(input);
		threshold->is_partial = true;
	}
	if (order == NULL ||
		(strategy != BTLessStrategyNumber && strategy != BTGreaterStrategyNumber) || key == NULL ||
		dpp_expression_risk((Node *) key) > DPP_RISK_BUILTIN ||
		dpp_exec_params((Node *) key) != NULL)
		return false;

	DppFilterPlan *filter = palloc0(sizeof(DppFilterPlan));

	filter->ranking =
		ranking | (strategy == BTLessStrategyNumber ? DPP_LOWEST_FIRST : DPP_HIGHEST_FIRST);
	foreach_ptr(DppFilterPlan, earlier, threshold->filters)
		if (earlier->ranking == filter->ranking &&
			((ScalarArrayOpExpr *) earlier->match)->inputcollid == order->collation &&
			equal(earlier->way->stop->columns, list_make1(key)))
			return true;

	filter->match =
		dpp_make_match(key, order->equality, order->collation, -++planner->last_candidate);
	filter->payload = (Expr *) makeVar(DPP_SOURCE_VAR, 1, exprType((Node *) key), -1,
									   exprCollation((Node *) key), 0);
	filter->stops = dpp_stops(planner, input, list_make1(key));
	filter->way = palloc0(sizeof(DppWay));
	*filter->way = (DppWay){DPP_COLLECT_THRESHOLD, linitial(filter->stops)};
	threshold->input = input;
	threshold->filters = lappend(threshold->filters, filter);

	/* Of equal values that look different, min() returns whichever it happens to meet last. */
	threshold->may_reorder &= order->image_equal || threshold->is_top_k;
	return true;
}

static bool
decide(Threshold *threshold, DppNode *consumer, const char *source)
{
	DppPlanner *planner = threshold->planner;
	DppNode *input = threshold->input;
	DppRoute route = {
		.work = Max(consumer->plan->startup_cost - outerPlan(consumer->plan)->total_cost, 0)};
	List *matches = NIL;

	foreach_ptr(DppFilterPlan, filter, threshold->filters)
		matches = lappend(matches, filter->match);

	DppCandidate *candidate = dpp_candidate_create(
		DPP_FROM_THRESHOLD, input, threshold->filters,
		list_length(matches) == 1 ? linitial(matches) : make_orclause(matches));

	candidate->source = pstrdup(source);
	candidate->may_reorder = threshold->may_reorder;
	if (dpp_traits(planner, consumer)->is_volatile)
		route.obstacle = DPP_VOLATILE_TARGET;
	dpp_trace(planner, candidate, input, candidate->expr, route);
	if (!dpp_decide(planner, candidate))
		return false;
	input->collect->is_partial = threshold->is_partial;
	return true;
}

static void
plan_top_k(DppPlanner *planner, DppNode *node)
{
	Limit *limit = (Limit *) node->plan;
	Node *bounds = (Node *) list_make2(limit->limitCount, limit->limitOffset);
	DppNode *below = only_child(node);
	Threshold threshold = {planner, .is_top_k = true, .may_reorder = true};

	while (IsA(below->plan, GatherMerge) ||
		   (IsA(below->plan, Result) && below->children != NIL && below->plan->qual == NIL))
	{
		threshold.is_partial |= IsA(below->plan, GatherMerge);
		below = only_child(below);
	}
	if (limit->limitCount == NULL || !IsA(below->plan, Sort) ||
		((Sort *) below->plan)->numCols == 0 || dpp_expression_risk(bounds) > DPP_RISK_BUILTIN)
		return;
	if (IsA(limit->limitCount, Const) &&
		limit->plan.plan_rows > MAX_KEPT_SHARE * below->plan->plan_rows && !dpp_force)
		return;

	Sort *sort = (Sort *) below->plan;
	DppNode *input = only_child(below);
	TargetEntry *column = list_nth(input->plan->targetlist, sort->sortColIdx[0] - 1);

	if (!add_filter(&threshold, input, (Expr *) makeVarFromTargetEntry(OUTER_VAR, column),
					sort->sortOperators[0], sort->collations[0],
					sort->nullsFirst[0] ? DPP_NULLS_FIRST : 0))
		return;

	/* Only a bounded Sort starts over when the limit changes, and workers would not know it. */
	if (dpp_exec_params(bounds) != NULL && (threshold.is_partial || below != only_child(node) ||
											limit->limitOption == LIMIT_OPTION_WITH_TIES))
		return;
	if (!decide(&threshold, below, "ORDER BY with LIMIT"))
		return;
	threshold.input->collect->limit = (Expr *) limit->limitCount;
	threshold.input->collect->offset = (Expr *) limit->limitOffset;
}

static Oid
sort_operator(Oid aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);

	Oid opno = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;

	ReleaseSysCache(tuple);
	return opno;
}

/* A row may go if it improves none of the aggregates, so all must be of this kind. */
static void
plan_min_max(DppPlanner *planner, DppNode *node)
{
	Agg *agg = (Agg *) node->plan;
	Threshold threshold = {planner, .may_reorder = true};

	if (agg->aggstrategy != AGG_PLAIN || agg->groupingSets != NIL ||
		DO_AGGSPLIT_COMBINE(agg->aggsplit))
		return;
	foreach_node(
		Aggref, call,
		dpp_find_nodes((Node *) list_make2(agg->plan.targetlist, agg->plan.qual), T_Aggref))
	{
		Oid opno = sort_operator(call->aggfnoid);

		if (!OidIsValid(opno) || call->aggfilter != NULL || call->aggorder != NIL ||
			list_length(call->args) != 1 ||
			!add_filter(&threshold, only_child(node), ((TargetEntry *) linitial(call->args))->expr,
						opno, call->inputcollid, 0))
			return;
	}

	/* The parts of one aggregate may share their best value. */
	threshold.is_partial |= DO_AGGSPLIT_SKIPFINAL(agg->aggsplit) && node->is_parallel &&
							dpp_traits(planner, node)->is_partial;
	if (threshold.filters != NIL)
		decide(&threshold, node, "min or max");
}

void
dpp_plan_threshold(DppPlanner *planner, DppNode *node)
{
	if (IsA(node->plan, Limit))
		plan_top_k(planner, node);
	else if (IsA(node->plan, Agg))
		plan_min_max(planner, node);
}
