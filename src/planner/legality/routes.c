/*
 * routes.c
 *	  The rule on the nodes between a candidate's owner and its target.
 *
 * A row that fails the candidate is discarded above in any case.  So it may be
 * removed earlier wherever that changes no row that passes.
 *
 * But a filter removes only some of the rows that fail.  Below a grouping or an
 * outer join, the rest then yield "invented" rows that the server alone never
 * makes: the sum of half a group, or NULLs for a partner that was removed.  These
 * fail the candidate too, so the result is right.  On their way up, though,
 *
 *	SELECT day, sum(paid) / sum(items) FROM sales GROUP BY day
 *
 * may divide by zero.  Where anything could fail on an invented row, a DppGate
 * below the grouping removes all rows that fail, or else there is no filter.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"

#include "pg_dpp/planner/groups.h"
#include "pg_dpp/planner/legality.h"

/* What the removal of some rows below a node does to the order of the others. */
typedef enum Order
{
	ORDER_LOOSE,  /* nothing by itself, but it is not relied on: workers or batches may vary it */
	ORDER_KEPT,	  /* they come in the same order, ties too */
	ORDER_CHANGED /* a sort breaks ties in another way, or a hash table lists them otherwise */
} Order;

/* A kind of node that a filter may pass. */
typedef struct Passage
{
	NodeTag tag;
	bool streams; /* it hands on each row at once, and takes them in any order */
	Order order;
	bool forgets_rows; /* at a rescan it always runs its child again */
	DppReason (*check)(const DppInquiry *inquiry, const DppHop *hop); /* NULL if all is well */
} Passage;

static DppReason check_join(const DppInquiry *inquiry, const DppHop *hop);
static DppReason check_grouping(const DppInquiry *inquiry, const DppHop *hop);

static const Passage passages[] = {
	{T_Result, .streams = true, .order = ORDER_KEPT, .forgets_rows = true},
	{T_SubqueryScan, .streams = true, .order = ORDER_KEPT, .forgets_rows = true},
	{T_Append, .streams = true, .order = ORDER_KEPT, .forgets_rows = true},
	{T_HashJoin, .streams = true, .forgets_rows = true, .check = check_join},
	{T_NestLoop, .streams = true, .order = ORDER_KEPT, .forgets_rows = true, .check = check_join},
	{T_MergeJoin, .forgets_rows = true, .check = check_join},
	{T_MergeAppend, .order = ORDER_CHANGED, .forgets_rows = true},
	{T_ProjectSet, .forgets_rows = true},
	{T_IncrementalSort, .order = ORDER_CHANGED, .forgets_rows = true},
	{T_Gather, .forgets_rows = true},
	{T_GatherMerge, .forgets_rows = true},
	{T_Group, .forgets_rows = true, .check = check_grouping},
	{T_Unique, .forgets_rows = true, .check = check_grouping},
	{T_WindowAgg, .forgets_rows = true, .check = check_grouping},
	{T_Agg, .order = ORDER_CHANGED, .check = check_grouping},
	{T_SetOp, .order = ORDER_CHANGED, .check = check_grouping},
	{T_Hash, .order = ORDER_CHANGED},
	{T_Sort, .order = ORDER_CHANGED},
	{T_Material, .order = ORDER_KEPT},
	{T_Memoize, .order = ORDER_KEPT},
	{T_CteScan, .order = ORDER_KEPT},
};

static const Passage *
find_passage(const Plan *plan)
{
	for (int i = 0; i < lengthof(passages); i++)
		if (passages[i].tag == nodeTag(plan))
			return &passages[i];
	return NULL;
}

/* May the node return its rows again without running its child? */
bool
dpp_keeps_rows(const Plan *plan)
{
	const Passage *passage = find_passage(plan);

	return passage == NULL || !passage->forgets_rows;
}

static Order
order_of(const Plan *plan)
{
	const Passage *passage = find_passage(plan);

	return passage == NULL || dpp_settles_order(plan) ? ORDER_LOOSE : passage->order;
}

static bool
site_sorts(const DppSite *site)
{
	return site->has_sorts || IsA(site->top->plan, MergeAppend);
}

/* Do the rows that pass a filter at the target reach its owner in the order that they had without it? */
bool
dpp_keeps_order(const DppTarget *target)
{
	for (const DppHop *hop = target->route; hop != NULL; hop = hop->above)
		if (order_of(hop->node->plan) != ORDER_KEPT)
			return false;
	return target->site != NULL && !site_sorts(target->site);
}

/* The highest node of a route that gives the remaining rows another order, or NULL. */
DppNode *
dpp_find_reordering(const DppTarget *target)
{
	DppNode *found = target->site != NULL && site_sorts(target->site) ? target->site->top : NULL;

	for (const DppHop *hop = target->route; hop != NULL; hop = hop->above)
		if (order_of(hop->node->plan) == ORDER_CHANGED)
			found = hop->node;
	return found;
}

/* The hops of a route, from the top down. */
static List *
route_hops(const DppHop *route)
{
	List *hops = NIL;

	for (; route != NULL; route = route->above)
		hops = lcons((void *) route, hops);
	return hops;
}

/* Stands for an aggregate's argument, which is computed from real rows as it always is. */
static Expr *
with_plain_arguments(Expr *node, void *unused)
{
	Aggref *call = copyObject((Aggref *) node);

	call->aggfilter = NULL;
	foreach_node(TargetEntry, argument, call->args)
		argument->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, argument);
	return (Expr *) call;
}

/* Can a node that groups real rows fail on a group of which some are missing? */
static bool
may_fail_on_partial_group(DppPlanner *planner, DppNode *node)
{
	Expr *exprs = (Expr *) list_make2(node->plan->targetlist, node->plan->qual);

	if (!dpp_own_traits(planner, node)->may_fail)
		return false;
	return dpp_may_fail_by_neighbours(node) ||
		   dpp_expression_traits(
			   planner, (Node *) dpp_replace_nodes(exprs, T_Aggref, with_plain_arguments, NULL))
			   .may_fail;
}

/*
 * The same for a list of nodes, from the top down.  Only the lowest grouping gets real rows:
 *
 *	SELECT day, sum(1000 / (n - 1)) FROM (SELECT day, shop, count(*) AS n ...) GROUP BY day
 */
static bool
may_fail_on_partial_groups(DppPlanner *planner, const List *nodes)
{
	bool has_real_rows = true;

	for (int i = list_length(nodes) - 1; i >= 0; i--)
	{
		DppNode *node = list_nth(nodes, i);

		if (has_real_rows ? may_fail_on_partial_group(planner, node) :
							dpp_own_traits(planner, node)->may_fail)
			return true;
		has_real_rows &= find_passage(node->plan)->check != check_grouping;
	}
	return false;
}

/* The other input of a join or of a SetOp with two, which this one's rows may start.  Else NULL. */
DppNode *
dpp_other_input(const DppNode *node, const DppNode *child)
{
	bool has_two =
		dpp_is_join(node->plan) || (IsA(node->plan, SetOp) && node->plan->righttree != NULL);

	return has_two && child->parent == node ? dpp_child(node, dpp_other_side(dpp_side_of(child))) :
											  NULL;
}

/* An invented row can also make a node run its other input, which no real row would have done. */
static bool
other_side_may_fail(DppPlanner *planner, const DppNode *node, const DppNode *child)
{
	DppNode *other = dpp_other_input(node, child);

	return other != NULL && dpp_traits(planner, other)->may_fail;
}

/* Can anything fail on an invented row, from the top of "route" up to where it is discarded? */
static bool
may_fail_above(const DppInquiry *inquiry, const DppCandidate *candidate, const DppHop *route)
{
	DppPlanner *planner = inquiry->planner;

	for (const DppHop *hop = route; hop != NULL; hop = hop->above)
	{
		if (list_member_ptr(inquiry->permit->gates, hop))
			return false;
		if (dpp_own_traits(planner, hop->node)->may_fail ||
			other_side_may_fail(planner, hop->node, hop->child))
			return true;
	}
	foreach_ptr(DppTarget, request, candidate->requests)
		if (dpp_own_traits(planner, request->reader)->may_fail ||
			may_fail_above(inquiry, request->candidate, request->route))
			return true;
	return dpp_expression_traits(planner, (Node *) candidate->discarding).may_fail ||
		   other_side_may_fail(planner, candidate->owner, candidate->start);
}

/* Is the expression never true when all its columns are NULL? */
static bool
rejects_nulls(const DppCandidate *candidate, Expr *expr)
{
	return !candidate->passes_nulls &&
		   bms_is_member(1, find_nonnullable_rels((Node *) dpp_with_varno(expr, OUTER_VAR, 1)));
}

/*
 * Take "a LEFT JOIN b ON a.k = b.k".  Rows of "a" may be removed freely by a
 * filter on a.k.  Removing a row of "b" leaves its partner in "a" unmatched, and
 * that comes out with NULLs: an invented row.  It fails a filter on a.k as it did
 * before, and one on b.k only if that rejects NULL.  For the same reason, a filter
 * on b.k says nothing about a.k unless it rejects NULL.
 */
static DppReason
check_join(const DppInquiry *inquiry, const DppHop *hop)
{
	const Plan *join = hop->node->plan;
	int side = dpp_side_of(hop->child);
	int filtered_side = hop->inference == DPP_EQUAL_COLUMN ? dpp_other_side(side) : side;
	bool invents_rows = dpp_join_preserves(join, dpp_other_side(side));

	if (hop->inference != DPP_MERGED_KEY &&
		dpp_join_preserves(join, dpp_other_side(filtered_side)) &&
		!rejects_nulls(inquiry->candidate, hop->expr))
		return DPP_NULLABLE_SIDE;

	/* An invented row could tighten a threshold. */
	if (invents_rows && !inquiry->candidate->producer->is_final)
		return DPP_NULLABLE_SIDE;

	/* This join's own other side is preserved, so it runs whichever rows are removed. */
	if (invents_rows && (dpp_own_traits(inquiry->planner, hop->node)->may_fail ||
						 may_fail_above(inquiry, inquiry->candidate, hop->above)))
		return DPP_MAY_FAIL_ABOVE;
	return DPP_NO_OBSTACLE;
}

/*
 * A gate evaluates matches, and what cannot fail.  It could not judge a group on
 * which its condition fails, while a consumer may: every branch of
 * "CASE WHEN 10 / k > 1 THEN k = 3 ELSE k = 4 END" rules out k = 0.
 *
 * It looks a key up in the filter's intervals, which takes a B-tree order: by their
 * bytes, two equal keys may differ.
 */
static bool
can_gate(Expr *expr)
{
	if (is_andclause(expr) || is_orclause(expr))
	{
		foreach_ptr(Expr, arg, ((BoolExpr *) expr)->args)
			if (!can_gate(arg))
				return false;
		return true;
	}
	if (!dpp_is_match((Node *) expr))
		return dpp_expression_risk((Node *) expr) == DPP_RISK_NONE;

	DppAtom atom;

	return dpp_atom_parse(expr, &atom) && atom.kind == DPP_ATOM_MATCH &&
		   OidIsValid(atom.order->opfamily) &&
		   dpp_expression_risk((Node *) atom.term) == DPP_RISK_NONE;
}

/*
 * An expression of the grouping columns has one value for a whole group, so the
 * groups that pass keep all their rows.  For a window, find/windows.c may instead
 * have widened a period, which then keeps all rows on which a frame could overflow.
 */
static DppReason
check_grouping(const DppInquiry *inquiry, const DppHop *hop)
{
	DppGrouping grouping;

	if (!dpp_grouping(hop->node->plan, &grouping) ||
		(hop->inference == DPP_SAME_VALUES && !dpp_is_function_of_groups(hop->expr, &grouping)))
		return DPP_NOT_A_GROUPING_COLUMN;
	if (!may_fail_on_partial_group(inquiry->planner, hop->node) &&
		(hop->inference == DPP_WIDER_PERIOD || !dpp_frame_may_overflow(hop->node->plan)) &&
		!may_fail_above(inquiry, inquiry->candidate, hop->above))
		return DPP_NO_OBSTACLE;

	/* The rows in the margin of a wider period pass any gate, and so do those of another input. */
	if (hop->inference == DPP_WIDER_PERIOD || list_length(hop->node->children) > 1 ||
		!can_gate(hop->expr) || dpp_record_fields(inquiry->planner, (Node *) hop->expr) != NIL)
		return DPP_MAY_FAIL_ABOVE;
	inquiry->permit->gates = lappend(inquiry->permit->gates, (void *) hop);
	inquiry->permit->needs_first = true;
	return DPP_NO_OBSTACLE;
}

/* Can a filter on this route, or on those of a shared CTE's readers, bring about invented rows? */
bool
dpp_may_invent_rows(const DppCandidate *candidate, const DppHop *route)
{
	for (const DppHop *hop = route; hop != NULL; hop = hop->above)
	{
		const Plan *plan = hop->node->plan;

		if (dpp_is_join(plan) ? dpp_join_preserves(plan, dpp_other_side(dpp_side_of(hop->child))) :
								find_passage(plan)->check == check_grouping)
			return true;
	}
	foreach_ptr(DppTarget, request, candidate->requests)
		if (dpp_may_invent_rows(request->candidate, request->route))
			return true;
	return candidate->partial_groups != NIL;
}

/*
 * A filter that tightens, as the threshold of ORDER BY ... LIMIT does, learns
 * from the rows that have passed.  It may also have the scans change their order.
 * So it passes only nodes that stream.
 */
DppReason
dpp_rule_route(const DppInquiry *inquiry)
{
	const DppSite *site = inquiry->target->site;
	bool must_stream = !inquiry->candidate->producer->is_final;

	if (may_fail_on_partial_groups(inquiry->planner, inquiry->candidate->partial_groups))
		return DPP_MAY_FAIL_ABOVE;
	foreach_ptr(DppNode, node, inquiry->candidate->running_ahead)
		if (dpp_own_traits(inquiry->planner, node)->may_fail)
			return DPP_MAY_FAIL_FURTHER_ON;

	foreach_ptr(DppHop, hop, route_hops(inquiry->target->route))
	{
		const Passage *passage = find_passage(hop->node->plan);

		if (passage == NULL || (must_stream && !passage->streams))
			return DPP_NODE_NEEDS_ALL_ROWS;

		DppReason reason = passage->check != NULL ? passage->check(inquiry, hop) : DPP_NO_OBSTACLE;

		if (reason != DPP_NO_OBSTACLE)
			return reason;
	}
	if (must_stream && site != NULL && site_sorts(site))
		return DPP_NODE_NEEDS_ALL_ROWS;
	return DPP_NO_OBSTACLE;
}
