/*
 * tree.c
 *	  The mirror of a plan: who is above a node, and how it is run.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/planner.h"

/* A subquery's plan does not say how often it runs. */
#define ASSUMED_SUBPLAN_LOOPS 10

bool
dpp_is_join(const Plan *plan)
{
	return IsA(plan, HashJoin) || IsA(plan, MergeJoin) || IsA(plan, NestLoop);
}

bool
dpp_is_gather(const Plan *plan)
{
	return IsA(plan, Gather) || IsA(plan, GatherMerge);
}

/* A CTE with one reader counts as lying below it. */
DppNode *
dpp_node_above(const DppNode *node)
{
	return node->parent != NULL ? node->parent : node->reader;
}

/* The conditions under which two rows join. */
List *
dpp_join_clauses(Plan *plan)
{
	List *keys = NIL;

	if (IsA(plan, HashJoin))
		keys = ((HashJoin *) plan)->hashclauses;
	else if (IsA(plan, MergeJoin))
		keys = ((MergeJoin *) plan)->mergeclauses;
	return list_concat_copy(keys, ((Join *) plan)->joinqual);
}

/* The parameters that a node's InitPlans set. */
Bitmapset *
dpp_init_plan_params(const Plan *plan)
{
	Bitmapset *params = NULL;

	foreach_node(SubPlan, subplan, plan->initPlan)
		foreach_int(param, subplan->setParam)
			params = bms_add_member(params, param);
	return params;
}

static List *
child_links(Plan *plan)
{
	List *plans = NIL;
	List *links = NIL;
	ListCell *cell;

	if (IsA(plan, SubqueryScan))
		return list_make1((void *) &((SubqueryScan *) plan)->subplan);
	if (IsA(plan, Append))
		plans = ((Append *) plan)->appendplans;
	else if (IsA(plan, MergeAppend))
		plans = ((MergeAppend *) plan)->mergeplans;
	else if (IsA(plan, BitmapAnd))
		plans = ((BitmapAnd *) plan)->bitmapplans;
	else if (IsA(plan, BitmapOr))
		plans = ((BitmapOr *) plan)->bitmapplans;
	else if (IsA(plan, CustomScan))
		plans = ((CustomScan *) plan)->custom_plans;

	if (plan->lefttree != NULL)
		links = lappend(links, (void *) &plan->lefttree);
	if (plan->righttree != NULL)
		links = lappend(links, (void *) &plan->righttree);
	foreach(cell, plans)
		links = lappend(links, (void *) &lfirst(cell));
	return links;
}

static bool
reads_all_input_first(const Plan *plan)
{
	return IsA(plan, Sort) || IsA(plan, Hash) ||
		   (IsA(plan, Agg) && ((Agg *) plan)->aggstrategy != AGG_SORTED);
}

static bool
stops_early(const Plan *plan, bool is_inner)
{
	const Join *join = (const Join *) plan;

	if (IsA(plan, NestLoop))
		return is_inner &&
			   (join->inner_unique || join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI);
	return IsA(plan, Limit) || IsA(plan, MergeJoin) ||
		   (IsA(plan, WindowAgg) && ((WindowAgg *) plan)->runCondition != NIL);
}

/* As in get_parallel_divisor(), the leader does less as workers are added. */
static double
parallel_divisor(int workers)
{
	return workers + (parallel_leader_participation ? Max(1.0 - 0.3 * workers, 0) : 0);
}

/* How a node runs its child follows from how it is run itself. */
static void
inherit(DppNode *child, const DppNode *node, bool is_inner)
{
	Plan *plan = node->plan;
	bool is_transparent = IsA(plan, Append) || IsA(plan, Result) || IsA(plan, SubqueryScan);
	bool is_gather = dpp_is_gather(plan);

	child->is_rescanned = node->is_rescanned;
	child->is_parallel = node->is_parallel || is_gather;
	child->is_searched = node->is_searched && (is_transparent || IsA(plan, Limit));
	child->is_bounded =
		IsA(plan, Limit) ||
		(node->is_bounded && (is_transparent || is_gather || IsA(plan, MergeAppend)));
	child->needs_marks =
		(IsA(plan, MergeJoin) && is_inner) || (node->needs_marks && IsA(plan, Result));
	child->may_stop_early =
		stops_early(plan, is_inner) || (node->may_stop_early && !reads_all_input_first(plan));
	child->loops = node->loops;
	child->share = reads_all_input_first(plan) ? 1 : node->share;
	child->workers = node->workers;

	if (is_gather)
		child->workers = parallel_divisor(IsA(plan, Gather) ? ((Gather *) plan)->num_workers :
															  ((GatherMerge *) plan)->num_workers);
	else if (IsA(plan, Limit))
		child->share *= Min(plan->plan_rows / Max(child->plan->plan_rows, 1), 1);
	else if (IsA(plan, Material) && plan->extParam == NULL)
		child->loops = 1;
	else if (is_inner && (IsA(plan, NestLoop) || IsA(plan, RecursiveUnion)))
	{
		child->is_rescanned = true;
		child->loops *= Max(outerPlan(plan)->plan_rows, 1);
	}
}

static DppNode *
new_node(DppPlanner *planner, Plan **link)
{
	DppNode *node = palloc0(sizeof(DppNode));

	node->link = link;
	node->plan = *link;
	node->loops = node->share = node->workers = 1;
	planner->nodes = lappend(planner->nodes, node);
	planner->last_node_id = Max(planner->last_node_id, node->plan->plan_node_id);
	return node;
}

static void
add_children(DppPlanner *planner, DppNode *node)
{
	check_stack_depth();
	foreach_ptr(void, link, child_links(node->plan))
	{
		DppNode *child = new_node(planner, (Plan **) link);

		child->parent = node;
		inherit(child, node, child->link == &node->plan->righttree);
		node->children = lappend(node->children, child);
		add_children(planner, child);
	}
}

static bool
is_init_plan(const DppPlanner *planner, int plan_id)
{
	foreach_ptr(DppNode, node, planner->nodes)
		foreach_node(SubPlan, subplan, node->plan->initPlan)
			if (subplan->plan_id == plan_id)
				return true;
	return false;
}

void
dpp_tree_build(DppPlanner *planner)
{
	PlannedStmt *stmt = planner->stmt;
	DppNode *top = new_node(planner, &stmt->planTree);

	top->is_searched = planner->may_rewind && stmt->rowMarks == NIL;
	top->may_stop_early = planner->may_rewind;
	add_children(planner, top);

	/* A subquery is numbered before the one that it is part of. */
	planner->subplans = palloc0(sizeof(DppNode *) * (list_length(stmt->subplans) + 1));
	for (int id = list_length(stmt->subplans); id > 0; id--)
	{
		Plan **link = (Plan **) &lfirst(list_nth_cell(stmt->subplans, id - 1));

		if (*link == NULL)
			continue;

		DppNode *node = planner->subplans[id] = new_node(planner, link);
		bool runs_once = is_init_plan(planner, id);

		node->is_rescanned = !runs_once || !bms_is_empty(node->plan->extParam);
		node->may_stop_early = true;
		node->loops = runs_once ? 1 : ASSUMED_SUBPLAN_LOOPS;
		add_children(planner, node);
	}

	foreach_ptr(DppNode, node, planner->nodes)
		if (IsA(node->plan, CteScan))
			planner->subplans[((CteScan *) node->plan)->ctePlanId]->nreaders++;
}

/* All that a node evaluates itself. */
static List *
own_expressions(Plan *plan)
{
	List *exprs = list_make2(plan->targetlist, plan->qual);

	if (dpp_is_join(plan))
		return lappend(exprs, dpp_join_clauses(plan));

	switch (nodeTag(plan))
	{
		case T_IndexScan:
			return lappend(lappend(exprs, ((IndexScan *) plan)->indexqualorig),
						   ((IndexScan *) plan)->indexorderbyorig);
		case T_IndexOnlyScan:
			return lappend(exprs, ((IndexOnlyScan *) plan)->recheckqual);
		case T_BitmapHeapScan:
			return lappend(exprs, ((BitmapHeapScan *) plan)->bitmapqualorig);
		case T_TidScan:
			return lappend(exprs, ((TidScan *) plan)->tidquals);
		case T_SampleScan:
			return lappend(exprs, ((SampleScan *) plan)->tablesample);
		case T_FunctionScan:
			return lappend(exprs, ((FunctionScan *) plan)->functions);
		case T_TableFuncScan:
			return lappend(exprs, ((TableFuncScan *) plan)->tablefunc);
		case T_ValuesScan:
			return lappend(exprs, ((ValuesScan *) plan)->values_lists);
		case T_ForeignScan:
			return lappend(exprs, ((ForeignScan *) plan)->fdw_exprs);
		case T_CustomScan:
			return lappend(exprs, ((CustomScan *) plan)->custom_exprs);
		case T_Result:
			return lappend(exprs, ((Result *) plan)->resconstantqual);
		case T_Limit:
			return lappend(lappend(exprs, ((Limit *) plan)->limitCount),
						   ((Limit *) plan)->limitOffset);
		default:
			return exprs;
	}
}

DppRisk
dpp_own_risk(Plan *plan)
{
	return dpp_expression_risk((Node *) own_expressions(plan));
}

static void
add_traits(DppTraits *traits, const DppTraits *more)
{
	traits->risk = Max(traits->risk, more->risk);
	traits->is_volatile |= more->is_volatile;
	traits->may_differ |= more->may_differ;
	traits->is_partial |= more->is_partial;
	traits->reads_table |= more->reads_table;
	traits->reads_cte |= more->reads_cte;
}

static void
add_subplan_traits(DppPlanner *planner, DppTraits *traits, List *subplans)
{
	foreach_node(SubPlan, subplan, subplans)
	{
		if (planner->subplans[subplan->plan_id] == NULL)
			continue;
		add_traits(traits, dpp_traits(planner, planner->subplans[subplan->plan_id]));
		traits->risk = Max(traits->risk, DPP_RISK_USER);
	}
}

const DppTraits *
dpp_traits(DppPlanner *planner, DppNode *node)
{
	if (node->traits != NULL)
		return node->traits;

	Plan *plan = node->plan;
	DppTraits *traits = node->traits = palloc0(sizeof(DppTraits));

	check_stack_depth();
	traits->risk = dpp_own_risk(plan);
	if (traits->risk == DPP_RISK_NEVER)
	{
		Node *exprs = (Node *) own_expressions(plan);

		traits->is_volatile = contain_volatile_functions(exprs);
		add_subplan_traits(planner, traits, dpp_find_nodes(exprs, T_SubPlan));
	}
	/* Locking a row is an effect too, and a recursion or a set-returning function need not end. */
	traits->is_volatile |= IsA(plan, LockRows);
	if (IsA(plan, LockRows) || IsA(plan, RecursiveUnion) || IsA(plan, ProjectSet))
		traits->risk = Max(traits->risk, DPP_RISK_USER);
	add_subplan_traits(planner, traits, plan->initPlan);
	traits->reads_table |= node->children == NIL && !IsA(plan, FunctionScan) &&
						   !IsA(plan, ValuesScan) && !IsA(plan, Result) && !IsA(plan, CteScan);
	traits->reads_cte |= IsA(plan, CteScan);
	if (IsA(plan, CteScan))
		add_traits(traits, dpp_traits(planner, planner->subplans[((CteScan *) plan)->ctePlanId]));

	/* The members of a site differ in nothing that matters here. */
	bool is_one_site = dpp_whole_site(node) != NULL && !dpp_whole_site(node)->has_foreign;

	foreach_ptr(DppNode, child, node->children)
		if (!is_one_site || child == linitial(node->children) ||
			(child->plan->parallel_aware && !traits->is_partial))
			add_traits(traits, dpp_traits(planner, child));

	traits->is_partial = (traits->is_partial || plan->parallel_aware) && !dpp_is_gather(plan);

	/* These may pick other rows, or compute other values, when rows come in another order. */
	traits->may_differ |= traits->is_volatile || IsA(plan, Limit) || IsA(plan, SampleScan) ||
						  IsA(plan, ForeignScan) || IsA(plan, CustomScan) || IsA(plan, Unique) ||
						  IsA(plan, WindowAgg);
	return traits;
}
