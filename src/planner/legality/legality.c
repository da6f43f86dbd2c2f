/*
 * legality.c
 *	  The one place that decides whether a filter may be placed.
 *
 * A candidate claims that rows which fail its expression make no difference to
 * its owner.  Removing them at a scan must then change nothing that a user can
 * notice: not the rows, not the errors, not the effects, and not what can be
 * learned about hidden rows.  Each rule below guards one of these, and all must
 * agree.  None looks at a cost or an estimate.
 *
 * For example, a filter on "s" below "WHERE s.id > nextval('n')" could return the
 * right rows, and still leave the sequence at another value.  docs/architecture.md
 * has such a query for each rule.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "utils/guc.h"

#include "pg_dpp/executor/prune.h"
#include "pg_dpp/planner/legality.h"
#include "pg_dpp/planner/second_run.h"

/*
 * A volatile function must be called as often as without us.  In
 *
 *	SELECT ... FROM sales s JOIN days d USING (day) WHERE s.id > nextval('n')
 *
 * skipping a partition of "sales" would leave the sequence at another value.  Likewise a
 * foreign scan that a removed row would have started would see more of a statement's writes,
 * and one that a node now reads ahead into would see fewer.
 */
static DppReason
rule_effects(const DppInquiry *inquiry)
{
	DppPlanner *planner = inquiry->planner;
	const DppCandidate *candidate = inquiry->candidate;
	DppTraits start = dpp_start_traits(planner, candidate);
	DppTraits discarding = dpp_expression_traits(planner, (Node *) candidate->discarding);

	if (dpp_has_effects(planner, &start) || dpp_has_effects(planner, &discarding))
		return DPP_VOLATILE_TARGET;
	foreach_ptr(DppNode, node, candidate->partial_groups)
		if (dpp_has_effects(planner, dpp_own_traits(planner, node)))
			return DPP_VOLATILE_TARGET;
	if (candidate->paced != NULL && dpp_start_is_visible(planner, candidate->paced))
		return DPP_VOLATILE_SOURCE;
	if (dpp_filters_peek(inquiry) &&
		dpp_start_is_visible(planner, dpp_child(candidate->owner, INNER_VAR)))
		return DPP_VOLATILE_SOURCE;
	for (const DppHop *hop = inquiry->target->route; hop != NULL; hop = hop->above)
	{
		DppNode *other = dpp_other_input(hop->node, hop->child);

		if ((other != NULL && dpp_start_is_visible(planner, other)) ||
			(dpp_reads_ahead(hop->node) && dpp_start_is_visible(planner, hop->child)))
			return DPP_VOLATILE_TARGET;
	}
	if (candidate->start != candidate->owner && IsA(candidate->owner->plan, MergeJoin) &&
		dpp_start_is_visible(planner, candidate->start))
		return DPP_VOLATILE_TARGET;
	return DPP_NO_OBSTACLE;
}

/* What a producer evaluates for each row to get a filter's keys. */
static List *
key_expressions(const DppWanted *filter, const DppWay *way)
{
	List *exprs = list_copy(way->stop->columns);

	if (!filter->is_formula)
		return lappend(exprs, filter->payload);
	foreach_ptr(DppAtom, atom, dpp_atoms(filter->payload))
		exprs = lappend(exprs, atom->value);
	return exprs;
}

/*
 * Collecting a key computes it a second time.  A user's function may be STABLE
 * and still raise a notice, or write through another, so we never call one.  Nor
 * do we call, for each row, a built-in one whose error would need a rollback.
 *
 * The one exception is a value such as "day >= fiscal_year_start()", which the
 * server itself computes early to prune.  It must not depend on an outer row.
 */
static DppReason
rule_user_code(const DppInquiry *inquiry)
{
	Expr *conjunct = inquiry->target->conjunct;

	foreach_ptr(
		DppAtom, atom,
		conjunct != NULL && dpp_exec_params((Node *) conjunct) != NULL ? dpp_atoms(conjunct) : NIL)
		if (dpp_exec_params((Node *) atom->value) != NULL &&
			dpp_expression_risk((Node *) atom->value) >= DPP_RISK_USER)
			return DPP_KEY_CALLS_USER_CODE;

	for (int i = 0; i < list_length(inquiry->ways); i++)
	{
		List *exprs =
			key_expressions(list_nth(inquiry->candidate->filters, i), list_nth(inquiry->ways, i));

		foreach_ptr(Node, expr, exprs)
			if (dpp_expression_risk(expr) >
				(dpp_find_nodes(expr, T_Var) != NIL ? DPP_RISK_CAUGHT : DPP_RISK_BUILTIN))
				return DPP_KEY_CALLS_USER_CODE;
	}
	return DPP_NO_OBSTACLE;
}

/*
 * The server takes a match's parameter for one that only the leader has, so a NULL
 * stands in for it.  The same goes for a PARAM_EXEC.  That hides nothing, as an
 * expression with one is never traced through a Gather; see find/trace.c.
 */
static Expr *
without_filter(Expr *node, void *unused)
{
	Param *param = (Param *) node;

	return param->paramkind == PARAM_EXTERN ?
			   node :
			   (Expr *) makeNullConst(param->paramtype, -1, param->paramcollid);
}

static bool
is_safe_in_workers(Node *expr)
{
	return dpp_is_parallel_safe(
		(Node *) dpp_replace_nodes((Expr *) expr, T_Param, without_filter, NULL));
}

/*
 * A join above a Gather may have pg_backend_pid() in its key, which has another
 * value in a worker.  So an expression goes below a Gather only if the server
 * would let it.  The Gather sends the filters along once, when it starts.
 *
 * Each worker that builds its own hash table draws its own TABLESAMPLE.  Its keys
 * must not decide which partitions or pages there are for the others.
 */
static DppReason
rule_workers(const DppInquiry *inquiry)
{
	for (const DppHop *hop = inquiry->target->route; hop != NULL; hop = hop->above)
	{
		if (!dpp_is_gather(hop->node->plan))
			continue;
		if (!is_safe_in_workers((Node *) hop->expr))
			return DPP_NOT_PARALLEL_SAFE;
		inquiry->permit->needs_first = true;
	}
	for (int i = 0; i < list_length(inquiry->ways); i++)
	{
		const DppWay *way = list_nth(inquiry->ways, i);
		const DppWanted *filter = list_nth(inquiry->candidate->filters, i);

		if (way->host->is_parallel || inquiry->candidate->start->is_parallel)
		{
			if (!is_safe_in_workers((Node *) list_make4(inquiry->candidate->expr,
														key_expressions(filter, way),
														way->collect.limit, way->collect.offset)))
				return DPP_NOT_PARALLEL_SAFE;
		}
		if (way->host->is_parallel && way->stop != NULL &&
			(dpp_traits(inquiry->planner, way->stop->node)->is_random ||
			 dpp_traits(inquiry->planner, way->stop->node)->is_volatile))
			return DPP_VOLATILE_SOURCE;
		inquiry->permit->needs_first |= dpp_is_gather(way->host->plan);
	}
	return DPP_NO_OBSTACLE;
}

/* Could a one-time filter, or a CTE's reader, keep the server from scanning a site below "host"? */
static bool
may_be_shut_off(const DppSite *source, const DppNode *host)
{
	for (const DppNode *node = source->top; node != NULL && node != host; node = node->parent)
		if (node->readers != NIL || dpp_has_one_time_filter(node->plan))
			return true;
	return false;
}

/* Does a node read a table that is in none of these views?  Then it lies outside them itself. */
static bool
is_outside(DppPlanner *planner, const DppNode *owner, List *views)
{
	foreach_ptr(DppSite, site, planner->sites)
	{
		const DppNode *node = site->top;

		while (node != NULL && node != owner)
			node = node->parent;
		if (node == NULL)
			continue;
		dpp_site_describe(planner, site);
		if (list_length(list_difference_ptr(views, site->hidden.views)) == list_length(views))
			return true;
	}
	return false;
}

/*
 * Might a table inside a view be pruned so as to tell a value that the view hides?  With the view
 * "staff JOIN bands ON low = salary", the user's "low > 73218" would prune one partition more
 * as soon as it passes the salary.  So the key of a join inside the view must be the table's
 * only conjunct, and tells no more than its partition.  Other keys must come from outside.
 * A scan's own conditions are inside, even if its Append is that of the user's UNION ALL.
 */
static bool
may_prune_by_secret(const DppInquiry *inquiry)
{
	const DppCandidate *candidate = inquiry->candidate;
	const DppSite *site = inquiry->target->site;

	if (site->has_views_keys || dpp_exec_params((Node *) inquiry->target->conjunct) != NULL)
		return true;
	if (candidate->filters == NIL ||
		(candidate->site == NULL &&
		 is_outside(inquiry->planner, candidate->owner, site->hidden.views)))
		return false;
	inquiry->permit->has_views_keys = true;
	return !candidate->producer->has_whole_keys || site->conjuncts != NIL ||
		   list_length(candidate->filters) > 1 ||
		   ((DppWanted *) linitial(candidate->filters))->is_formula;
}

/*
 * Nothing of ours looks at a row that may be hidden.  Testing it would hand its
 * value to the user's expression, and counting the outcome would tell the value:
 * EXPLAIN ANALYZE of a join to a table of guesses would show one row more for the
 * right guess.  So such a table is pruned only by its bounds and constraints,
 * which anybody may read; see dpp_consumers_of().  A table that a policy searches for
 * each row is not pruned at all.
 *
 * Inside a view no rows may be invented either.  The server lets the user's "total = 77"
 * see the view's groups, and the count of those that pass would tell the sum of half a group.
 * And where a threshold stops would tell the best row, which the view may go on to hide.
 *
 * A second run applies all policies of its table.  A view may also hide rows by
 * a join or a one-time filter, so keys from inside it serve only targets inside it.
 * Nor do they serve a shared CTE: its readers, which say what the keys are, may lie
 * outside the view, as in "WITH c AS (TABLE v) ... c a JOIN c b ON a.day = b.secret".
 *
 * A masked column such as "is_open(dept) AND salary > 100000" may have become part of any
 * condition.  Leaving out what we cannot run would test the salary without its guard.
 */
static DppReason
rule_hidden_rows(const DppInquiry *inquiry)
{
	const DppSite *site = inquiry->target->site;

	if (dpp_has_merged_mask(inquiry->planner->scanned))
		return DPP_MERGED_MASK;
	if (site == NULL)
		return DPP_NO_OBSTACLE;
	if (site->hidden.gets_hidden_values)
		return DPP_READ_BY_POLICY;
	if (dpp_hides_rows(&site->hidden))
		inquiry->permit->uses &= ~DPP_USE_ROWS;
	if (inquiry->permit->uses == 0 ||
		(site->hidden.views != NIL &&
		 (dpp_may_invent_rows(inquiry->candidate, inquiry->target->route) ||
		  may_prune_by_secret(inquiry))))
		return DPP_HIDDEN_ROWS;

	foreach_ptr(DppWay, way, site->hidden.views != NIL ? inquiry->ways : NIL)
		if (way->collect.mode == DPP_COLLECT_THRESHOLD)
			return DPP_HIDDEN_ROWS;
	foreach_ptr(DppWay, way, inquiry->ways)
		foreach_ptr(DppSite, source, way->run != NULL ? way->run->hidden_sites : NIL)
			if (list_difference_ptr(source->hidden.views, site->hidden.views) != NIL ||
				(source->hidden.views != NIL &&
				 (inquiry->candidate->requests != NIL || may_be_shut_off(source, way->host))))
				return DPP_HIDDEN_ROWS;
	return DPP_NO_OBSTACLE;
}

/*
 * Where the clocks go forward, 02:30 as a timestamp comes after 03:00 as a
 * timestamptz, though it sorts before 03:00 as a timestamp.  A merge join of the
 * two types then finds its input out of order, or not, depending on which rows
 * it gets.  So it gets all of them.
 */
static DppReason
rule_merge_order(const DppInquiry *inquiry)
{
	const DppCandidate *candidate = inquiry->candidate;

	for (const DppHop *hop = inquiry->target->route; hop != NULL; hop = hop->above)
		if (dpp_merges_local_times(hop->node->plan))
			return DPP_NODE_NEEDS_ALL_ROWS;
	return candidate->start != candidate->owner && dpp_merges_local_times(candidate->owner->plan) ?
			   DPP_NODE_NEEDS_ALL_ROWS :
			   DPP_NO_OBSTACLE;
}

/* Does the node's parent need it to be just what it is? */
static bool
must_stay_bare(const DppNode *node)
{
	return node->is_searched || node->needs_marks || node->plan->async_capable;
}

/*
 * WHERE CURRENT OF looks for the cursor's scan, a merge join returns to a mark in
 * its inner scan, and an Append starts a foreign scan asynchronously.  A node of
 * ours in between would hide the scan.  A DppScan in its place does not.
 */
static DppReason
rule_bare_scans(const DppInquiry *inquiry)
{
	const DppSite *site = inquiry->target->site;

	if (site != NULL && site->example == site->top && !IsA(site->top->plan, SeqScan) &&
		must_stay_bare(site->top))
		return DPP_CURSOR_NEEDS_SCAN;
	foreach_ptr(DppWay, way, inquiry->ways)
		if (way->run != NULL && way->host->sites != NIL && must_stay_bare(way->host))
			return DPP_CURSOR_NEEDS_SCAN;
	return DPP_NO_OBSTACLE;
}

/*
 * A spool stores rows that the server only passes on, so they must fit into a tuple.  Under
 * temp_file_limit it gives up rather than write a file, which could make the query fail.  It
 * cannot if its join returns to earlier rows, so there is none then.
 *
 * Nor may it read ahead in a loop that prunes by its outer row; see plan/rechecks.c.
 */
static DppReason
rule_stored_rows(const DppInquiry *inquiry)
{
	foreach_ptr(DppWay, way, inquiry->ways)
	{
		const DppNode *source = way->collect.mode == DPP_COLLECT_SPOOL ? way->stop->node : NULL;

		if (source != NULL &&
			(list_length(source->plan->targetlist) > MaxTupleAttributeNumber ||
			 (DPP_RECHECKS_SHARE_PRUNING && dpp_may_recheck(inquiry->planner->stmt) &&
			  dpp_traits(inquiry->planner, way->stop->node)->prunes_by_params) ||
			 (temp_file_limit >= 0 && (source->needs_marks || IsA(source->plan, Material)))))
			return DPP_NO_WAY_TO_KEYS;
	}
	return DPP_NO_OBSTACLE;
}

/* In some plans any change can be noticed; see dpp_tree_build(). */
static DppReason
rule_frail_plan(const DppInquiry *inquiry)
{
	return inquiry->planner->is_frail ? DPP_NODE_NEEDS_ALL_ROWS : DPP_NO_OBSTACLE;
}

/*
 * A shared CTE's filter combines what its readers asked for, and each request must
 * be legal on its own way down.  A gate cannot be had there: the reader would
 * need the filter before the CTE has made it.
 */
static DppReason
rule_requests(const DppInquiry *inquiry)
{
	foreach_ptr(DppTarget, request, inquiry->candidate->requests)
	{
		DppPermit permit = dpp_check_legality(inquiry->planner, request, NULL);

		if (permit.obstacle != DPP_NO_OBSTACLE)
			return DPP_OTHER_READERS;
		inquiry->permit->builds_first =
			list_concat(inquiry->permit->builds_first, permit.builds_first);
		inquiry->permit->widens_reads |= permit.widens_reads;
	}
	return inquiry->target->site == NULL &&
				   (inquiry->permit->gates != NIL || !inquiry->candidate->producer->is_final) ?
			   DPP_MAY_FAIL_ABOVE :
			   DPP_NO_OBSTACLE;
}

/* In this order, since a rule may add terms to the permit that a later one must see. */
static DppReason (*const rules[])(const DppInquiry *inquiry) = {
	rule_effects,		  rule_user_code,			dpp_rule_route,		rule_requests,
	rule_workers,		  rule_hidden_rows,			dpp_rule_order,		dpp_rule_first_side,
	dpp_rule_unread_rows, dpp_rule_first_match,		dpp_rule_kept_rows, rule_merge_order,
	rule_bare_scans,	  dpp_rule_predicate_locks, rule_stored_rows,	rule_frail_plan,
};

/*
 * May the target be filtered, with the keys got as the option says?  Without an
 * option, or with one that has no ways, only the route is judged.
 */
DppPermit
dpp_check_legality(DppPlanner *planner, const DppTarget *target, const DppOption *option)
{
	const DppCandidate *candidate = target->candidate;
	DppPermit permit = {.obstacle = candidate->objection, .uses = candidate->producer->uses};
	DppInquiry inquiry = {planner, candidate, target, option != NULL ? option->ways : NIL, &permit};

	Assert(inquiry.ways == NIL || list_length(inquiry.ways) == list_length(candidate->filters));
	for (int i = 0; i < lengthof(rules) && permit.obstacle == DPP_NO_OBSTACLE; i++)
		permit.obstacle = rules[i](&inquiry);
	if (permit.obstacle == DPP_NO_OBSTACLE && option != NULL && option->ways == NIL &&
		candidate->filters != NIL)
		permit.obstacle = DPP_NO_WAY_TO_KEYS;
	return permit;
}
