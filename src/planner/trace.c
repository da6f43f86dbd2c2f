/*
 * trace.c
 *	  Following a candidate down the plan, to every scan that it may filter.
 *
 * A row that fails the candidate is discarded above in any case.  So it may be
 * removed earlier wherever that changes no row that passes.  A filter removes
 * only some of the rows that fail, though, and below a grouping or an outer join
 * the rest then yield rows that the stock server never makes.  Those fail the
 * candidate too, but nothing on their way up must be able to raise an error.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner.h"

/* Projections can double an expression at each level. */
#define MAX_TRACED_CALLS 64

typedef struct Trace
{
	DppPlanner *planner;
	DppCandidate *candidate;
	DppNode *node;
	Expr *expr; /* on the node's input */
	DppRoute route;
} Trace;

typedef struct Passage
{
	void (*pass)(Trace *trace);
	NodeTag tag;
	bool keeps_rows;	  /* it may return them again without running its child */
	bool takes_threshold; /* it neither waits for its input nor depends on its order */
} Passage;

static void
obstruct(DppRoute *route, DppReason reason)
{
	if (route->obstacle == DPP_NO_OBSTACLE)
		route->obstacle = reason;
}

static void
descend(const Trace *trace, DppNode *child, Expr *expr, DppRoute route)
{
	dpp_trace(trace->planner, trace->candidate, child, expr, route);
}

static void
pass_to_children(Trace *trace)
{
	foreach_ptr(DppNode, child, trace->node->children)
		descend(trace, child, trace->expr, trace->route);
}

static void
pass_gather(Trace *trace)
{
	trace->route.crosses_gather = true;
	pass_to_children(trace);
}

static void
pass_subquery(Trace *trace)
{
	trace->expr =
		dpp_with_varno(trace->expr, (int) ((Scan *) trace->node->plan)->scanrelid, OUTER_VAR);
	pass_to_children(trace);
}

/* The sites have been served; these are the other children. */
static void
pass_append(Trace *trace)
{
	trace->route.work /= list_length(trace->node->children);
	foreach_ptr(DppNode, child, trace->node->children)
		if (trace->node->sites == NIL || dpp_member_scan(child) == NULL)
			descend(trace, child, trace->expr, trace->route);
}

/* A CTE's rows are stored for good, and for all its readers. */
static void
pass_cte(Trace *trace)
{
	CteScan *scan = (CteScan *) trace->node->plan;
	DppNode *cte = trace->planner->subplans[scan->ctePlanId];
	Expr *expr = dpp_with_varno(trace->expr, (int) scan->scan.scanrelid, OUTER_VAR);

	trace->route.is_kept = true;
	trace->route.renewed_by = NULL;
	if (cte->nreaders == 1)
		cte->reader = trace->node;
	else if (trace->route.obstacle == DPP_NO_OBSTACLE && trace->candidate->owner != cte &&
			 list_length(trace->candidate->filters) == 1)
	{
		DppCteRequest *request = palloc(sizeof(DppCteRequest));

		*request = (DppCteRequest){trace->node, trace->candidate, expr, trace->route};
		trace->planner->cte_requests = lappend(trace->planner->cte_requests, request);
		return;
	}
	else
		return;
	descend(trace, cte, expr, trace->route);
}

/* Does the expression treat alike all values of a column that the equality calls equal? */
static bool
respects_equality(Expr *expr, const Var *column, Oid equality, Oid collation)
{
	int strategy;
	DppOrder *order = dpp_order_of_operator(equality, column->vartype, collation, &strategy);

	if (order == NULL || strategy != BTEqualStrategyNumber)
		return false;
	if (order->image_equal)
		return true;
	foreach_node(ScalarArrayOpExpr, match, dpp_find_nodes((Node *) expr, T_ScalarArrayOpExpr))
		if (!dpp_is_match((Node *) match) || !IsA(dpp_strip_relabel(linitial(match->args)), Var) ||
			!dpp_order_has_equality(order, match->opno, match->inputcollid))
			return false;
	return true;
}

/* A function of the grouping columns removes whole groups. */
static void
pass_grouping(Trace *trace, int count, const AttrNumber *columns, const Oid *equalities,
			  const Oid *collations)
{
	foreach_node(Var, var, dpp_find_nodes((Node *) trace->expr, T_Var))
	{
		int i = 0;

		while (i < count && columns[i] != var->varattno)
			i++;
		if (i == count || !respects_equality(trace->expr, var, equalities[i], collations[i]))
			obstruct(&trace->route, DPP_NOT_A_GROUPING_COLUMN);
	}
	if (dpp_route_may_fail(trace->planner, trace->candidate, trace->node, &trace->route))
		trace->route.needs_whole_groups = true;
	if (trace->route.needs_whole_groups && list_length(trace->node->children) > 1)
		obstruct(&trace->route, DPP_MAY_FAIL_ABOVE);
	pass_to_children(trace);
}

static void
pass_agg(Trace *trace)
{
	Agg *agg = (Agg *) trace->node->plan;

	pass_grouping(trace, agg->groupingSets == NIL ? agg->numCols : 0, agg->grpColIdx,
				  agg->grpOperators, agg->grpCollations);
}

static void
pass_group(Trace *trace)
{
	Group *group = (Group *) trace->node->plan;

	pass_grouping(trace, group->numCols, group->grpColIdx, group->grpOperators,
				  group->grpCollations);
}

static void
pass_unique(Trace *trace)
{
	Unique *unique = (Unique *) trace->node->plan;

	pass_grouping(trace, unique->numCols, unique->uniqColIdx, unique->uniqOperators,
				  unique->uniqCollations);
}

static void
pass_window(Trace *trace)
{
	WindowAgg *window = (WindowAgg *) trace->node->plan;

	pass_grouping(trace, window->partNumCols, window->partColIdx, window->partOperators,
				  window->partCollations);
}

/* From version 18 a sorted SetOp names its ordering operators. */
static void
pass_set_operation(Trace *trace)
{
	SetOp *setop = (SetOp *) trace->node->plan;
	Oid *equalities = palloc(sizeof(Oid) * setop->numCols);

	for (int i = 0; i < setop->numCols; i++)
	{
		Oid equality = get_equality_op_for_ordering_op(setop->DPP_SETOP_OPERATORS[i], NULL);

		equalities[i] = OidIsValid(equality) ? equality : setop->DPP_SETOP_OPERATORS[i];
	}
	pass_grouping(trace, setop->numCols, setop->DPP_SETOP_COLUMNS, equalities,
				  setop->DPP_SETOP_COLLATIONS);
}

/* Does the join return the rows of this side that match nothing? */
bool
dpp_join_preserves(JoinType type, int varno)
{
	if (type == JOIN_INNER || type == JOIN_SEMI || type == JOIN_RIGHT_SEMI)
		return false;
	if (type == JOIN_LEFT || type == JOIN_ANTI)
		return varno == OUTER_VAR;
	return (type != JOIN_RIGHT && type != JOIN_RIGHT_ANTI) || varno == INNER_VAR;
}

typedef struct Equalities
{
	Expr *expr;
	List *clauses;
	int other_side;
} Equalities;

static bool
is_bare_key(Expr *expr, const Var *var)
{
	return dpp_is_match((Node *) expr) &&
		   equal(dpp_strip_relabel(linitial(((ScalarArrayOpExpr *) expr)->args)), var);
}

static Expr *
equal_on_other_side(Expr *node, void *arg)
{
	const Equalities *equalities = arg;
	Var *var = (Var *) node;

	foreach_ptr(OpExpr, clause, equalities->clauses)
	{
		for (int i = 0; i < 2 && IsA(clause, OpExpr) && list_length(clause->args) == 2; i++)
		{
			Var *mine = (Var *) dpp_strip_relabel(list_nth(clause->args, i));
			Expr *theirs = dpp_strip_relabel(list_nth(clause->args, 1 - i));
			Oid type = getBaseType(exprType((Node *) theirs));

			if (!IsA(mine, Var) || mine->varno != var->varno || mine->varattno != var->varattno ||
				!dpp_reads_only((Node *) theirs, equalities->other_side))
				continue;

			/* A filter of integers has no width, but a function of them has. */
			bool fits =
				type == getBaseType(var->vartype) ||
				(dpp_type_is_plain_integer(type) && dpp_type_is_plain_integer(var->vartype) &&
				 is_bare_key(equalities->expr, var));

			if (fits && respects_equality(equalities->expr, var, clause->opno, clause->inputcollid))
				return theirs;
		}
	}
	return NULL;
}

static bool
rejects_nulls(const Trace *trace)
{
	foreach_node(ScalarArrayOpExpr, match,
				 dpp_find_nodes((Node *) trace->expr, T_ScalarArrayOpExpr))
		if (contain_nonstrict_functions(linitial(match->args)))
			return false;
	return trace->candidate->rejects_nulls;
}

static void
enter_side(const Trace *trace, int side, Expr *expr, bool is_own_side)
{
	JoinType type = ((Join *) trace->node->plan)->jointype;
	DppRoute route = trace->route;

	/* Removing its rows leaves rows of the other side unmatched, and those come out. */
	if (dpp_join_preserves(type, side == OUTER_VAR ? INNER_VAR : OUTER_VAR))
	{
		if (trace->candidate->origin == DPP_FROM_THRESHOLD || type == JOIN_FULL ||
			(is_own_side && !rejects_nulls(trace)))
			obstruct(&route, DPP_NULLABLE_SIDE);
		else if (dpp_route_may_fail(trace->planner, trace->candidate, trace->node, &route))
			obstruct(&route, DPP_MAY_FAIL_ABOVE);
	}
	if (is_own_side || route.obstacle == DPP_NO_OBSTACLE)
		descend(trace, list_nth(trace->node->children, side == INNER_VAR),
				dpp_with_varno(expr, side, OUTER_VAR), route);
}

/* The key goes to its own side, and to the other wherever the join makes a column equal to it. */
static void
pass_join(Trace *trace)
{
	int side = dpp_reads_only((Node *) trace->expr, OUTER_VAR) ? OUTER_VAR : INNER_VAR;
	Equalities equalities = {trace->expr, dpp_join_clauses(trace->node->plan),
							 side == OUTER_VAR ? INNER_VAR : OUTER_VAR};

	if (!dpp_reads_only((Node *) trace->expr, side))
		return;
	enter_side(trace, side, trace->expr, true);

	/* A row of a preserved side that matches nothing has no key to be equal to. */
	if (dpp_join_preserves(((Join *) trace->node->plan)->jointype, equalities.other_side) &&
		!rejects_nulls(trace))
		return;

	Expr *other = dpp_replace_nodes(trace->expr, T_Var, equal_on_other_side, &equalities);

	if (other != NULL)
		enter_side(trace, equalities.other_side, other, false);
}

static const Passage passages[] = {
	{pass_to_children, T_Result, .takes_threshold = true},
	{pass_subquery, T_SubqueryScan, .takes_threshold = true},
	{pass_append, T_Append, .takes_threshold = true},
	{pass_join, T_HashJoin, .takes_threshold = true},
	{pass_join, T_NestLoop, .takes_threshold = true},
	{pass_join, T_MergeJoin},
	{pass_append, T_MergeAppend},
	{pass_to_children, T_ProjectSet},
	{pass_to_children, T_IncrementalSort},
	{pass_gather, T_Gather},
	{pass_gather, T_GatherMerge},
	{pass_group, T_Group},
	{pass_unique, T_Unique},
	{pass_window, T_WindowAgg},
	{pass_to_children, T_Hash, .keeps_rows = true},
	{pass_to_children, T_Sort, .keeps_rows = true},
	{pass_to_children, T_Material, .keeps_rows = true},
	{pass_to_children, T_Memoize, .keeps_rows = true},
	{pass_agg, T_Agg, .keeps_rows = true},
	{pass_set_operation, T_SetOp, .keeps_rows = true},
	{pass_cte, T_CteScan},
};

/* Any other node is only looked through to name the table in dpp.explain(). */
static const Passage *
find_passage(const Plan *plan)
{
	static const Passage closed = {pass_to_children, T_Invalid};

	for (int i = 0; i < lengthof(passages); i++)
		if (passages[i].tag == nodeTag(plan))
			return &passages[i];
	return IsA(plan, Limit) || IsA(plan, LockRows) ? &closed : NULL;
}

/* A row that the owner discards meets only the parts of its conditions that read the row. */
static bool
conditions_may_fail(Plan *join, int side)
{
	foreach_ptr(OpExpr, clause, dpp_join_clauses(join))
	{
		bool is_comparison = IsA(clause, OpExpr) && clause->opno < FirstGenbkiObjectId &&
							 dpp_is_btree_operator(clause->opno);

		foreach_ptr(Node, part, is_comparison ? clause->args : list_make1(clause))
			if (!dpp_reads_only(part, side == OUTER_VAR ? INNER_VAR : OUTER_VAR) &&
				dpp_find_nodes(part, T_Var) != NIL && dpp_expression_risk(part) > DPP_RISK_NONE)
				return true;
	}
	return false;
}

/* Can anything from a node up to the candidate's owner fail on a row? */
bool
dpp_route_may_fail(DppPlanner *planner, const DppCandidate *candidate, const DppNode *node,
				   const DppRoute *route)
{
	for (const DppNode *below = NULL; node != NULL; below = node, node = dpp_node_above(node))
	{
		Plan *plan = node->plan;
		int side = below != NULL && below->plan == outerPlan(plan) ? OUTER_VAR : INNER_VAR;

		if (IsA(plan, NestLoop) && side == OUTER_VAR && ((NestLoop *) plan)->nestParams != NIL &&
			dpp_traits(planner, lsecond(node->children))->risk > DPP_RISK_NONE)
			return true;
		if (node == candidate->owner && candidate->origin == DPP_FROM_JOIN && node->nreaders <= 1 &&
					dpp_is_join(plan) ?
				conditions_may_fail(plan, side) :
				dpp_own_risk(plan) > DPP_RISK_NONE)
			return true;
		if (node == candidate->owner)
			break;
	}
	return route->may_fail || candidate->key_may_fail;
}

static void
keep_rows(DppRoute *route, const Plan *input)
{
	route->renewed_by =
		route->is_kept ? bms_intersect(route->renewed_by, input->extParam) : input->extParam;
	route->is_kept = true;
}

/* A parameter of the expression might be unset, or set differently, further down. */
static bool
can_move_down(Expr *expr)
{
	Node *node = (Node *) expr;

	return expr != NULL && dpp_find_nodes(node, T_Var) != NIL && dpp_exec_params(node) == NULL &&
		   dpp_find_nodes(node, T_Aggref) == NIL && dpp_find_nodes(node, T_WindowFunc) == NIL &&
		   dpp_find_nodes(node, T_GroupingFunc) == NIL && dpp_find_nodes(node, T_SubPlan) == NIL &&
		   !expression_returns_set(node) &&
		   list_length(dpp_find_nodes(node, T_Var)) + list_length(dpp_find_nodes(node, T_OpExpr)) +
				   list_length(dpp_find_nodes(node, T_FuncExpr)) <=
			   MAX_TRACED_CALLS;
}

/* "expr" is on the columns of the site's root. */
void
dpp_add_target(DppPlanner *planner, DppCandidate *candidate, DppSite *site, Expr *expr,
			   DppRoute route)
{
	DppTarget *target = palloc0(sizeof(DppTarget));

	dpp_site_describe(planner, site);
	target->site = site;
	target->route = route;
	target->original = expr;
	target->conjunct = dpp_derive(expr, IS_TRUE, site->table->keys);
	if (target->conjunct == NULL || dpp_match_filters(target->conjunct) == NIL)
		obstruct(&target->route, DPP_KEY_NOT_UNDERSTOOD);
	else if (candidate->may_reorder && route.obstacle == DPP_NO_OBSTACLE &&
			 !site->top->is_rescanned &&
			 bms_overlap(dpp_columns_read((Node *) target->conjunct), dpp_block_columns(site)))
		dpp_site_replace_bitmaps(site);
	if (site->has_sorts)
		keep_rows(&target->route, &dpp_member_scan(site->example)->plan);
	candidate->targets = lappend(candidate->targets, target);
}

static Cost
own_cost(const DppNode *node)
{
	Cost cost = node->plan->total_cost;

	/* A nested loop's work on an outer row is mostly its inner side. */
	foreach_ptr(DppNode, child, node->children)
		if (!IsA(node->plan, NestLoop) || child == linitial(node->children))
			cost -= child->plan->total_cost;
	return Max(cost, 0);
}

/* "expr" is on the node's output. */
void
dpp_trace(DppPlanner *planner, DppCandidate *candidate, DppNode *node, Expr *expr, DppRoute route)
{
	check_stack_depth();
	if (route.obstacle != DPP_NO_OBSTACLE && !planner->is_explaining)
		return;

	/* A group may have rows in several branches. */
	if (route.needs_whole_groups && (IsA(node->plan, Append) || IsA(node->plan, MergeAppend)) &&
		dpp_whole_site(node) == NULL)
		obstruct(&route, DPP_MAY_FAIL_ABOVE);

	foreach_ptr(DppSite, site, node->sites)
	{
		Expr *translated = dpp_member_to_root(planner, site->example, expr);
		DppRoute share = route;

		share.work *= Min(site->rows / Max(node->plan->plan_rows, 1), 1);
		if (candidate->origin == DPP_FROM_THRESHOLD &&
			(site->has_sorts || IsA(node->plan, MergeAppend)))
			obstruct(&share, DPP_NODE_NEEDS_ALL_ROWS);
		if (can_move_down(translated))
			dpp_add_target(planner, candidate, site, translated, share);
	}

	const Passage *passage = find_passage(node->plan);
	bool is_append = IsA(node->plan, Append) || IsA(node->plan, MergeAppend);

	if (passage == NULL)
		return;

	Trace trace = {planner, candidate, node,
				   is_append ? expr : dpp_through_targetlist(expr, node->plan->targetlist), route};

	if (!can_move_down(trace.expr))
		return;
	if (passage->tag == T_Invalid ||
		(candidate->origin == DPP_FROM_THRESHOLD && !passage->takes_threshold))
		obstruct(&trace.route, DPP_NODE_NEEDS_ALL_ROWS);
	if (passage->keeps_rows)
		keep_rows(&trace.route, outerPlan(node->plan));

	/* It keeps an entry for each value of these. */
	if (IsA(node->plan, Memoize))
		trace.route.renewed_by =
			bms_difference(trace.route.renewed_by, ((Memoize *) node->plan)->keyparamids);
	if (!IsA(node->plan, CteScan))
		trace.route.work += own_cost(node);
	passage->pass(&trace);
}
