/*
 * unread_rows.c
 *	  The rules on how far a scan is read.
 *
 * Some nodes stop reading a child once they have the row that they need.  If a filter
 * removes that row, they read on.  In
 *
 *	SELECT ... FROM days JOIN sales USING (day) WHERE 1 / quantity > 0
 *
 * a merge join never reaches the sales after the last day, so one without a quantity
 * is no error there.  It must not become one.
 */
#include "postgres.h"

#include "pg_dpp/planner/legality.h"

/* Does the node read all its input once it starts?  "RETURNING ... INTO" stops a write at its second row. */
bool
dpp_exhausts_input(const Plan *plan)
{
	const ModifyTable *write = (const ModifyTable *) plan;

	return dpp_reads_all_input_first(plan) ||
		   (IsA(plan, ModifyTable) && (write->returningLists == NIL || !write->canSetTag));
}

/* Is the node read to its end?  "by_top" is the answer for the top of a plan. */
bool
dpp_is_read_to_end(const DppNode *node, bool by_top)
{
	for (; node->parent != NULL; node = node->parent)
	{
		if (dpp_exhausts_input(node->parent->plan))
			return true;
		if (dpp_may_abandon(node->parent, node) || dpp_may_only_peek(node->parent, node))
			return false;
	}
	return by_top;
}

/* Once it is started, is the node read to its end?  Any client may stop after one row. */
bool
dpp_is_read_whole(const DppNode *node)
{
	/* These have done all their work by their first row. */
	return IsA(node->plan, Sort) ||
		   (IsA(node->plan, Agg) && ((Agg *) node->plan)->aggstrategy == AGG_PLAIN) ||
		   dpp_is_read_to_end(node, false);
}

/* May the node be left before its end, even if the caller takes all of the statement's rows? */
bool
dpp_may_be_left(const DppNode *node)
{
	return node->may_stop_early || !dpp_is_read_to_end(node, true);
}

/* Can something fail if a node is read further, given whether it can below the hop's child? */
static bool
may_fail_further_on(DppPlanner *planner, const DppHop *hop, bool may_fail_below)
{
	DppNode *node = hop->node;

	/* By its first row such a node has read all that there is. */
	if (dpp_reads_all_input_first(node->plan))
		return !IsA(node->plan, Sort) && dpp_own_traits(planner, node)->may_fail;
	if (may_fail_below || dpp_own_traits(planner, node)->may_fail)
		return true;
	if (dpp_is_join(node->plan))
		return dpp_traits(planner, dpp_child(node, dpp_other_side(dpp_side_of(hop->child))))
			->may_fail;
	return list_length(node->children) > 1 && dpp_traits(planner, node)->may_fail;
}

/* May the owner itself stop reading the candidate's start, where a filter would let it read on? */
static bool
owner_may_stop(const DppInquiry *inquiry)
{
	const DppCandidate *candidate = inquiry->candidate;

	return dpp_filters_peek(inquiry) ||
		   (candidate->start != candidate->owner && IsA(candidate->owner->plan, MergeJoin));
}

/* May the node fetch rows from a child that come after the one which it then returns? */
bool
dpp_reads_ahead(const DppNode *node)
{
	const Plan *plan = node->plan;

	/* A worker reads on until it has a row to send.  There are none unless the client takes all. */
	if (dpp_is_gather(plan))
		return dpp_may_be_left(node);
	return IsA(plan, Agg) || IsA(plan, WindowAgg) || IsA(plan, SetOp) ||
		   IsA(plan, IncrementalSort) || IsA(plan, MergeAppend) || IsA(plan, MergeJoin);
}

/*
 * A merge join stops reading one side at the first row beyond the end of the
 * other.  If a filter removes that row, the scan goes on to find another, and
 * evaluates its conditions on rows that the server never reaches.  The same goes
 * for any node that may stop reading a child.  A hash join only does when it has
 * peeked at its probe side, so it can be made to build first instead.
 *
 * It also goes for a node that reads ahead, when something above it stops early.  In
 *
 *	SELECT ... FROM (SELECT k, count(*) FROM t WHERE 1 / d = 1 GROUP BY k) g JOIN w USING (k) LIMIT 1
 *
 * a sorted grouping ends its group at the next row, which is far off under a filter.
 */
DppReason
dpp_rule_unread_rows(const DppInquiry *inquiry)
{
	DppPlanner *planner = inquiry->planner;
	const DppCandidate *candidate = inquiry->candidate;
	const DppTarget *target = inquiry->target;

	/* A scan's own conditions discard the same rows before any node above it sees them. */
	bool site_reads_ahead =
		target->site != NULL && candidate->site == NULL && dpp_reads_ahead(target->site->top);

	if (target->route == NULL && !site_reads_ahead && !owner_may_stop(inquiry))
		return DPP_NO_OBSTACLE;

	bool may_fail =
		dpp_traits(planner, target->site != NULL ? target->site->top : target->reader)->may_fail;
	bool may_fail_ahead = may_fail && site_reads_ahead;

	for (const DppHop *hop = target->route; hop != NULL; hop = hop->above)
	{
		if (may_fail && hop->child->parent == hop->node)
		{
			bool only_peeks = dpp_may_only_peek(hop->node, hop->child);

			if (only_peeks ? dpp_traits(planner, dpp_child(hop->node, INNER_VAR))->may_fail :
							 dpp_may_abandon(hop->node, hop->child))
				return DPP_MAY_FAIL_FURTHER_ON;
			if (only_peeks)
				inquiry->permit->builds_first = lappend(inquiry->permit->builds_first, hop->node);
		}

		/* Which child of a merge is read next depends on the rows of all. */
		may_fail |= IsA(hop->node->plan, MergeAppend) && dpp_traits(planner, hop->node)->may_fail;
		may_fail_ahead = !dpp_reads_all_input_first(hop->node->plan) &&
						 (may_fail_ahead || (may_fail && dpp_reads_ahead(hop->node)));
		may_fail = may_fail_further_on(planner, hop, may_fail);
	}
	if (may_fail_ahead && (!dpp_is_read_whole(candidate->owner) ||
						   (candidate->start != candidate->owner &&
							dpp_may_abandon(candidate->owner, candidate->start))))
		return DPP_MAY_FAIL_FURTHER_ON;
	return may_fail && owner_may_stop(inquiry) ? DPP_MAY_FAIL_FURTHER_ON : DPP_NO_OBSTACLE;
}
