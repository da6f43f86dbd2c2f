/*
 * ties.c
 *	  The rules on the order of rows that nothing orders.
 *
 * With fewer rows, a sort breaks ties in another way, and a hash table lists its rows in
 * another order.  A node that stops at the first good row may then meet a bad one first:
 *
 *	SELECT EXISTS (SELECT FROM (SELECT * FROM lines ORDER BY id) l JOIN wanted USING (id)
 *				   WHERE total / quantity > 5)
 *
 * That is different from a query that leaves open which rows it wants, as a LIMIT among ties
 * or a caller that takes only the first rows does.  It computes what it asks for from those it gets.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "pg_dpp/planner/legality.h"

static bool may_fail_from(DppPlanner *planner, DppNode *node);

/* A join whose inner side is unique by its hash or merge keys alone has no second row to try. */
static bool
has_equality(const List *conditions)
{
	foreach_ptr(Expr, condition, conditions)
		if (IsA(condition, OpExpr) && get_mergejoin_opfamilies(((OpExpr *) condition)->opno) != NIL)
			return true;
	return false;
}

/* Does a join try this child's rows only until one matches, by a condition that can fail? */
static bool
may_fail_on_later_partner(DppPlanner *planner, const DppNode *node, const DppNode *child)
{
	const Join *join = (const Join *) node->plan;

	if (!dpp_is_join(node->plan) || join->joinqual == NIL)
		return false;

	bool stops = dpp_side_of(child) == OUTER_VAR ?
					 join->jointype == JOIN_RIGHT_SEMI :
					 join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI ||
						 (join->inner_unique && has_equality(join->joinqual));

	return stops && dpp_expression_traits(planner, (Node *) join->joinqual).may_fail;
}

/* Does the node return its rows in one order, whichever way its input breaks ties? */
bool
dpp_settles_order(const Plan *plan)
{
	return IsA(plan, Agg) && (((const Agg *) plan)->aggstrategy == AGG_PLAIN ||
							  ((const Agg *) plan)->aggstrategy == AGG_SORTED);
}

/* Is the node read to its end?  A statement's caller is taken to do so, and a subquery's is not. */
static bool
sees_all_rows(const DppPlanner *planner, const DppNode *node)
{
	const DppNode *top = node;

	while (top->parent != NULL)
		top = top->parent;
	return dpp_is_read_to_end(node, top == linitial(planner->nodes));
}

/* A sort or a hash table has evaluated all that it does by its first row. */
static bool
may_fail_row_by_row(DppPlanner *planner, DppNode *node)
{
	return !IsA(node->plan, Sort) && !IsA(node->plan, Hash) &&
		   dpp_own_traits(planner, node)->may_fail;
}

/* Does it matter to something that is run for each row which row comes first? */
static bool
depends_on_earlier_runs(const DppTraits *traits)
{
	return traits->remembers || traits->spares_first_run;
}

/* If the node's rows come in another order, may one above it fail where it would not have? */
static bool
may_fail_above(DppPlanner *planner, DppNode *node)
{
	for (; node->parent != NULL; node = node->parent)
	{
		DppNode *parent = node->parent;
		DppNode *other = IsA(parent->plan, HashJoin) ? NULL : dpp_other_input(parent, node);
		DppTraits beside = other != NULL ? *dpp_traits(planner, other) : (DppTraits){0};

		if (depends_on_earlier_runs(dpp_own_traits(planner, parent)) ||
			depends_on_earlier_runs(&beside))
			return true;

		/* A Sort for a LIMIT drops most rows after one comparison.  Their order decides which. */
		if (IsA(parent->plan, Sort) && parent->is_bounded &&
			dpp_own_traits(planner, parent)->may_fail)
			return true;
		if (dpp_settles_order(parent->plan))
			return false;
		if (!dpp_spend_effort(planner, 1) || may_fail_on_later_partner(planner, parent, node) ||
			((may_fail_row_by_row(planner, parent) || beside.may_fail) &&
			 !sees_all_rows(planner, parent)))
			return true;
	}
	foreach_ptr(DppNode, reader, node->readers)
		if (may_fail_from(planner, reader))
			return true;
	if (node == linitial(planner->nodes))
		return false;

	return node->readers == NIL && !IsA(node->plan, ModifyTable) &&
		   dpp_rows_may_be_compared(planner, node);
}

/* The same, or the node itself. */
static bool
may_fail_from(DppPlanner *planner, DppNode *node)
{
	return (may_fail_row_by_row(planner, node) && !sees_all_rows(planner, node)) ||
		   depends_on_earlier_runs(dpp_own_traits(planner, node)) || may_fail_above(planner, node);
}

/* A threshold changes the order of ties among the rows that its Limit returns. */
static bool
may_fail_above_limit(const DppInquiry *inquiry)
{
	DppNode *node = inquiry->candidate->owner;

	if (inquiry->candidate->producer->is_final)
		return false;
	while (!IsA(node->plan, Limit))
	{
		node = node->parent;

		/* The threshold of min() or max() has none. */
		if (node == NULL ||
			(IsA(node->plan, Agg) && ((Agg *) node->plan)->aggstrategy == AGG_PLAIN))
			return false;
	}
	return may_fail_above(inquiry->planner, node);
}

/*
 * May a site's rows come in another order, as from a shard that has got keys and uses an index,
 * or from a merge that starts its children late?  A foreign scan can fail anywhere, so only its
 * expressions count.
 */
bool
dpp_may_shuffle_site(DppPlanner *planner, const DppSite *site)
{
	foreach_ptr(DppNode, member, sees_all_rows(planner, site->top) ? NIL : site->members)
	{
		Plan *plan = member->plan;

		if (IsA(plan, ForeignScan) ?
				dpp_expression_traits(planner, (Node *) list_make2(plan->qual, plan->targetlist))
					.may_fail :
				dpp_traits(planner, member)->may_fail)
			return false;
	}
	return !dpp_traits(planner, site->top)->spares_first_run && !may_fail_above(planner, site->top);
}

/*
 * A semi join stops at a row's first match.  In
 *
 *	... FROM orders o WHERE EXISTS (SELECT FROM lines l WHERE l.id = o.id AND o.total / l.quantity > 5)
 *
 * a second line without a quantity is no error.  It would be if a filter removed the first
 * line and then paused, or if a smaller hash table had the two in another order.
 */
DppReason
dpp_rule_first_match(const DppInquiry *inquiry)
{
	const DppCandidate *candidate = inquiry->candidate;
	DppNode *reordering = dpp_find_reordering(inquiry->target);

	if ((reordering != NULL || !candidate->producer->is_final) &&
		dpp_start_traits(inquiry->planner, candidate).spares_first_run)
		return DPP_MAY_FAIL_FURTHER_ON;
	if ((reordering != NULL && may_fail_from(inquiry->planner, reordering)) ||
		may_fail_above_limit(inquiry))
		return DPP_MAY_FAIL_FURTHER_ON;
	for (const DppHop *hop = inquiry->target->route; hop != NULL; hop = hop->above)
		if (may_fail_on_later_partner(inquiry->planner, hop->node, hop->child))
			return DPP_MAY_FAIL_FURTHER_ON;

	/* A loop's own filter removes only rows that match nothing.  That is harmless if the rest stay in order. */
	return candidate->start != candidate->owner &&
				   may_fail_on_later_partner(inquiry->planner, candidate->owner,
											 candidate->start) &&
				   !(IsA(candidate->owner->plan, NestLoop) && dpp_keeps_order(inquiry->target)) ?
			   DPP_MAY_FAIL_FURTHER_ON :
			   DPP_NO_OBSTACLE;
}
