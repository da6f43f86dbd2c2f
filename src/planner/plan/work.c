/*
 * work.c
 *	  How much work a part of a plan is sure to do.
 *
 * Optional work is paid for out of work that the query has done, or surely will
 * do.  The planner's estimates are no such promise: a loop may get no rows, a
 * cursor may be closed after ten, and a table may hold only deleted rows.  But a
 * sequential scan that is read to its end does read all its pages, and so does
 * a scan of an index without conditions.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "pg_dpp/executor/prune.h"
#include "pg_dpp/planner/site.h"

/* This much of a sequential scan's estimate holds even if its rows are gone. */
#define SURE_SHARE 0.25

/* An index scan's estimate also has random reads of the table, which may not be needed. */
#define SURE_INDEX_SHARE (SURE_SHARE / 8)

/* What a node costs without its children.  A loop's work on a row is mostly its inner side. */
Cost
dpp_own_cost(const DppNode *node)
{
	Cost cost = node->plan->total_cost;

	foreach_ptr(DppNode, child, node->children)
		if (!IsA(node->plan, NestLoop) || dpp_side_of(child) == OUTER_VAR)
			cost -= child->plan->total_cost;
	return Max(cost, 0);
}

/* Does the node go through a whole index, with no merge join or LIMIT to stop it? */
static bool
reads_whole_index(const DppNode *node)
{
	const Plan *plan = node->plan;

	if (!(IsA(plan, IndexScan) && ((const IndexScan *) plan)->indexqual == NIL) &&
		!(IsA(plan, IndexOnlyScan) && ((const IndexOnlyScan *) plan)->indexqual == NIL))
		return false;
	for (const DppNode *above = node->parent;
		 above != NULL && !dpp_reads_all_input_first(above->plan); above = above->parent)
		if (IsA(above->plan, MergeJoin))
			return false;
	return !node->may_stop_early;
}

static Cost
sure_work(const DppNode *node, bool is_read_whole, bool builds_have_rows)
{
	Plan *plan = node->plan;
	Cost work = 0;

	check_stack_depth();
	if (IsA(plan, SeqScan) || IsA(plan, ForeignScan))
		return is_read_whole ? SURE_SHARE * plan->total_cost : 0;
	if (is_read_whole && reads_whole_index(node))
		return SURE_INDEX_SHARE * plan->total_cost;
	if (node->children == NIL || dpp_has_one_time_filter(plan))
		return 0;

	is_read_whole = dpp_reads_all_input_first(plan) || (is_read_whole && !IsA(plan, Limit));
	if (dpp_is_join(plan))
	{
		/* An empty side spares the other.  A merge join may stop long before the end of one. */
		Cost outer = sure_work(dpp_child(node, OUTER_VAR), is_read_whole, builds_have_rows);
		Cost inner = sure_work(dpp_child(node, INNER_VAR), is_read_whole, builds_have_rows);

		if (IsA(plan, NestLoop) || dpp_join_preserves(plan, OUTER_VAR))
			return outer;
		return builds_have_rows ? Max(outer, inner) : Min(outer, inner);
	}

	foreach_ptr(DppNode, child, node->children)
		work += sure_work(child, is_read_whole, builds_have_rows);

	/* The server may prune all partitions but one, or even that. */
	if (dpp_is_append(plan) && node->sites != NIL && dpp_core_prunes_site(linitial(node->sites)))
		return builds_have_rows ? work / list_length(node->children) : 0;
	if (dpp_is_gather(plan))
		work += SURE_SHARE * Max(plan->startup_cost - outerPlan(plan)->startup_cost, 0);
	return work;
}

/*
 * The work, in the planner's units, that the server does once it starts a node.
 * With "builds_have_rows" we trust that no join below has an empty side.
 */
Cost
dpp_sure_work(const DppNode *node, bool builds_have_rows)
{
	return sure_work(node, !node->may_stop_early, builds_have_rows);
}
