/*
 * top_k.c
 *	  The producer for ORDER BY ... LIMIT: a row behind the best K cannot matter.
 *
 * The threshold is collected right below the Sort.  If the rows are grouped by
 * the sort key, as in
 *
 *	SELECT date_trunc('day', at), count(*) FROM events GROUP BY 1 ORDER BY 1 DESC LIMIT 14
 *
 * it is collected below the grouping, and counts distinct keys: 14 of those make
 * at least 14 groups.  All rows of the groups that come out are then as good as
 * the threshold, so none of them is removed.  That holds only if nothing between
 * there and the Limit drops a row, as a HAVING does.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/planner/find.h"
#include "pg_dpp/planner/groups.h"
#include "pg_dpp/planner/producer.h"
#include "pg_dpp/settings.h"

/* With a limit that keeps more of the rows than this, a threshold comes too late. */
#define MAX_KEPT_SHARE 0.25

/* The way from a Limit down to where the threshold is collected. */
typedef struct Descent
{
	DppNode *input;		 /* the node reached */
	Expr *key;			 /* on its output */
	List *passed;		 /* the nodes from the Sort down to it */
	List *running_ahead; /* see check_above_sort() */
	DppCollectSpec collect;
	bool may_reorder;
} Descent;

static DppNode *
only_child(const DppNode *node)
{
	return linitial(node->children);
}

static bool
is_grouping(const Plan *plan)
{
	return (IsA(plan, Agg) && ((const Agg *) plan)->numCols > 0) || IsA(plan, Group) ||
		   IsA(plan, Unique);
}

/* Does the node return a row for each row, or for each group, of its only input? */
static bool
drops_nothing(const DppNode *node)
{
	const Plan *plan = node->plan;

	if (list_length(node->children) != 1 || plan->qual != NIL)
		return false;
	return IsA(plan, Result) || IsA(plan, SubqueryScan) || IsA(plan, Sort) ||
		   IsA(plan, GatherMerge) || (IsA(plan, Gather) && !((const Gather *) plan)->single_copy) ||
		   is_grouping(plan);
}

/* Restates an expression on the input of "node" as one on its child's output. */
static Expr *
on_child(const DppNode *node, Expr *expr)
{
	if (expr == NULL || !IsA(node->plan, SubqueryScan))
		return expr;
	return dpp_with_varno(expr, (int) ((Scan *) node->plan)->scanrelid, OUTER_VAR);
}

/* Are values of the Sort's first key equal by an operator only if they are to the Sort? */
static bool
is_sorts_equality(const Sort *sort, Oid type, Oid equality, Oid collation)
{
	int strategy;
	DppOrder *order = dpp_order_of_operator(equality, type, collation, &strategy);
	DppOrder *sorted =
		dpp_order_of_operator(sort->sortOperators[0], type, sort->collations[0], &strategy);

	return order != NULL && sorted != NULL &&
		   dpp_order_has_equality(sorted, order->equality, order->collation);
}

/* Does the node put rows into one group only if the Sort takes "key" to be equal in them? */
static bool
groups_by(const Plan *plan, const Expr *key, const Sort *sort, Descent *descent)
{
	DppGrouping grouping;
	bool has_key = false;

	if (key == NULL || !IsA(key, Var) || !dpp_grouping(plan, &grouping))
		return false;
	for (int i = 0; i < grouping.count; i++)
	{
		Node *column = (Node *) list_nth_node(TargetEntry, outerPlan(plan)->targetlist,
											  grouping.columns[i] - 1)
						   ->expr;
		int strategy;
		DppOrder *order = dpp_order_of_operator(grouping.equalities[i], exprType(column),
												grouping.collations[i], &strategy);

		if (grouping.columns[i] == ((const Var *) key)->varattno)
			has_key = is_sorts_equality(sort, exprType(column), grouping.equalities[i],
										grouping.collations[i]);

		/* A group shows its first row's 1.0 or 1.00. */
		descent->may_reorder &= order != NULL && order->image_equal;
	}
	descent->may_reorder &= dpp_ignores_input_order(plan);
	descent->collect.counts_keys = true;
	return has_key;
}

/* The column of a node's output that repeats "key", a column of its child's, or NULL. */
static Expr *
same_column_above(const DppNode *node, const Expr *key)
{
	foreach_node(TargetEntry, entry, key != NULL ? node->plan->targetlist : NIL)
	{
		Var *var = (Var *) (IsA(entry->expr, Var) ? on_child(node, entry->expr) : NULL);

		if (var != NULL && var->varattno == ((const Var *) key)->varattno)
			return (Expr *) makeVarFromTargetEntry(OUTER_VAR, entry);
	}
	return NULL;
}

/*
 * Do rows tie only if their keys are equal?  An ORDER BY of a constant needs no Sort, so
 * the one that we found may be a subquery's, and then all rows tie:
 *
 *	SELECT * FROM (SELECT * FROM t ORDER BY a) s WHERE c = 1 ORDER BY c FETCH FIRST ROW WITH TIES
 */
static bool
ties_by(const Limit *limit, const Var *key, const Sort *sort)
{
	for (int i = 0; key != NULL && i < limit->uniqNumCols; i++)
		if (limit->uniqColIdx[i] == key->varattno &&
			is_sorts_equality(sort, key->vartype, limit->uniqOperators[i],
							  limit->uniqCollations[i]))
			return true;
	return false;
}

/*
 * Checks the nodes between the Sort and the Limit.  They get whole groups, in order, as
 * far as the Limit wants them.  Beyond that come whichever rows the threshold let
 * through, and some nodes get there: a worker, and one whose reader looks at the next
 * row to find the end of a group or of the ties.
 */
static bool
check_above_sort(const DppNode *limit, const DppNode *sort, Descent *descent)
{
	const Expr *key = descent->key;
	List *below = NIL;

	for (DppNode *node = sort->parent; node != limit; node = node->parent)
	{
		if (is_grouping(node->plan) && !groups_by(node->plan, key, (Sort *) sort->plan, descent))
			return false;

		if (IsA(node->plan, Agg) || dpp_is_gather(node->plan))
			descent->running_ahead = list_copy(below);
		below = lappend(below, node);
		descent->collect.is_partial |= dpp_is_gather(node->plan);
		key = same_column_above(node, key);
	}
	if (((const Limit *) limit->plan)->limitOption != LIMIT_OPTION_WITH_TIES)
		return true;
	descent->running_ahead = below;
	return ties_by((const Limit *) limit->plan, (const Var *) key, (const Sort *) sort->plan);
}

/* Goes down as far as there are groupings by the key, and Gathers, that read all their input. */
static void
descend_below_sort(const Sort *sort, Descent *best)
{
	Descent descent = *best;
	bool waits = true;

	while (drops_nothing(descent.input) && descent.input->sites == NIL)
	{
		DppNode *node = descent.input;

		descent.key = on_child(node, dpp_through_targetlist(descent.key, node->plan->targetlist));
		if (descent.key == NULL ||
			(is_grouping(node->plan) && !groups_by(node->plan, descent.key, sort, &descent)))
			return;
		descent.input = only_child(node);
		descent.passed = lappend(list_copy(descent.passed), node);
		descent.collect.is_partial |= dpp_is_gather(node->plan);
		waits = dpp_reads_all_input_first(node->plan) || (waits && IsA(node->plan, Gather));
		if (waits && (IsA(node->plan, Gather) || descent.collect.counts_keys))
			*best = descent;
	}
}

/* The Sort that gives a Limit its order, or NULL. */
static DppNode *
find_sort(const DppNode *limit)
{
	DppNode *node = only_child(limit);

	while (!IsA(node->plan, Sort))
	{
		if (!drops_nothing(node) || IsA(node->plan, Gather) ||
			(IsA(node->plan, Agg) && ((Agg *) node->plan)->aggstrategy != AGG_SORTED))
			return NULL;
		node = only_child(node);
	}
	return ((Sort *) node->plan)->numCols > 0 && node->sites == NIL ? node : NULL;
}

/*
 * Only a bounded Sort starts over when the limit changes, and workers would not
 * know the limit.  WITH TIES looks at one more group, which may be a partial one.
 */
static bool
can_use_limit(const DppNode *node, const DppNode *sort, const Descent *descent)
{
	const Limit *limit = (const Limit *) node->plan;
	Node *bounds = (Node *) list_make2(limit->limitCount, limit->limitOffset);
	bool has_ties = limit->limitOption == LIMIT_OPTION_WITH_TIES;

	if (dpp_expression_risk(bounds) > DPP_RISK_BUILTIN ||
		(has_ties && descent->collect.counts_keys))
		return false;
	if (dpp_exec_params(bounds) != NULL)
		return sort->parent == node && descent->input->parent == sort && !has_ties;
	return dpp_force || !IsA(limit->limitCount, Const) ||
		   limit->plan.plan_rows <= MAX_KEPT_SHARE * descent->input->plan->plan_rows;
}

/* At a Limit above a Sort: a threshold on the first sort key, as far below as it holds. */
static List *
find_candidates(DppPlanner *planner, DppNode *node)
{
	const Limit *limit = (const Limit *) node->plan;
	DppNode *sort_node = IsA(limit, Limit) && limit->limitCount != NULL ? find_sort(node) : NULL;

	if (sort_node == NULL)
		return NIL;

	const Sort *sort = (const Sort *) sort_node->plan;
	TargetEntry *column = list_nth(outerPlan(sort)->targetlist, sort->sortColIdx[0] - 1);
	Descent *descent = palloc(sizeof(Descent));

	*descent = (Descent){
		.input = only_child(sort_node),
		.key = (Expr *) makeVarFromTargetEntry(OUTER_VAR, column),
		.collect = {.limit = (Expr *) limit->limitCount, .offset = (Expr *) limit->limitOffset},
		.may_reorder = true};
	if (!check_above_sort(node, sort_node, descent))
		return NIL;
	descend_below_sort(sort, descent);

	DppWanted *filter =
		dpp_threshold_filter(planner, descent->input, descent->key, sort->sortOperators[0],
							 sort->collations[0], sort->nullsFirst[0]);

	if (filter == NULL || !can_use_limit(node, sort_node, descent))
		return NIL;

	DppCandidate *candidate =
		dpp_candidate(descent->input, descent->input, filter->match, list_make1(filter));

	candidate->source = "ORDER BY with LIMIT";
	candidate->private_data = descent;
	candidate->may_reorder = descent->may_reorder;
	candidate->work = Max(sort->plan.startup_cost - descent->input->plan->total_cost, 0);

	/* Without groups, the rows that are left are real ones, and only volatility matters. */
	candidate->paced = sort_node;
	candidate->partial_groups = descent->collect.counts_keys ? descent->passed : NIL;

	/* With fewer rows the Sort compares other pairs, and perhaps ties that it would have dropped. */
	candidate->running_ahead = lappend(descent->running_ahead, sort_node);
	return list_make1(candidate);
}

static List *
find_options(DppPlanner *planner, const DppCandidate *candidate, List *targets)
{
	return list_make1(
		dpp_threshold_option(candidate, ((const Descent *) candidate->private_data)->collect));
}

const DppProducer dpp_top_k_producer = {
	.name = "top_k",
	.find_at_node = find_candidates,
	.options = find_options,
	.uses = DPP_USE_PIECES | DPP_USE_ROWS,
};
