/*
 * tree.c
 *	  The mirror of a plan: who is above a node, and how it is run.
 *
 * How a node is run follows from how its parent is.  The inner side of a nested
 * loop is rescanned, for example, and so is everything below it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/planner/tree.h"

/* A subquery's plan does not say how often it runs. */
#define ASSUMED_SUBPLAN_LOOPS 10

/*
 * A filter can be traced through every node below its join, which makes the work
 * quadratic.  So a statement gets this many steps, and the rest is left alone.
 */
#define EFFORT_PER_STATEMENT 4000
#define EFFORT_PER_NODE 2

/* Where the plan tree points to a node's children: the outer one first. */
List *
dpp_child_links(Plan *plan)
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

/* Would the plan, or some part of it, cost this much if it ran to its end? */
bool
dpp_could_cost(Plan *plan, Cost cost)
{
	check_stack_depth();
	if (plan == NULL || plan->total_cost >= cost)
		return plan != NULL;
	foreach_ptr(void, link, dpp_child_links(plan))
		if (dpp_could_cost(*(Plan **) link, cost))
			return true;
	return false;
}

/* Counts steps of planning against the statement's allowance.  Returns false once that is spent. */
bool
dpp_spend_effort(DppPlanner *planner, int steps)
{
	planner->effort_left = Max(planner->effort_left - steps, 0);
	return planner->effort_left > 0;
}

/* Does the node read its whole input before it returns a row? */
bool
dpp_reads_all_input_first(const Plan *plan)
{
	return IsA(plan, Sort) || IsA(plan, Hash) ||
		   (IsA(plan, Agg) && (((Agg *) plan)->aggstrategy == AGG_PLAIN ||
							   ((Agg *) plan)->aggstrategy == AGG_HASHED));
}

/*
 * May the node stop reading a child before its end, though it is itself read to
 * the end?  A merge join stops at the end of its shorter side, and a semi join
 * at the first match.  See also dpp_may_probe_first().
 */
bool
dpp_may_abandon(const DppNode *node, const DppNode *child)
{
	const Plan *plan = node->plan;
	const Join *join = (const Join *) plan;

	if (IsA(plan, NestLoop))
		return dpp_side_of(child) == INNER_VAR &&
			   (join->inner_unique || join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI);
	if (IsA(plan, MergeJoin))
		return !dpp_join_preserves(plan, dpp_side_of(child));
	return IsA(plan, Limit) ||
		   (IsA(plan, WindowAgg) && ((WindowAgg *) plan)->runCondition != NIL) ||
		   (IsA(plan, SetOp) && plan->righttree != NULL);
}

/*
 * May this hash join fetch one probe row before it builds?  It then builds
 * nothing if there is none, and fetches no more if the build is empty.  This
 * repeats the test in ExecHashJoinImpl().  A Parallel Hash Join does the same
 * when it runs outside parallel mode, as in a cursor.
 */
bool
dpp_may_probe_first(const Plan *join)
{
	return IsA(join, HashJoin) && !dpp_join_preserves(join, INNER_VAR) &&
		   (dpp_join_preserves(join, OUTER_VAR) ||
			outerPlan(join)->startup_cost < innerPlan(join)->total_cost);
}

/* Does the join return the rows of this side that match nothing?  An unknown kind of join may. */
bool
dpp_join_preserves(const Plan *join, int side)
{
	JoinType type = ((const Join *) join)->jointype;

	Assert(dpp_is_join(join));
	if (type == JOIN_INNER || type == JOIN_SEMI || type == JOIN_RIGHT_SEMI)
		return false;
	if (type == JOIN_LEFT || type == JOIN_ANTI)
		return side == OUTER_VAR;
	if (type == JOIN_RIGHT || type == JOIN_RIGHT_ANTI)
		return side == INNER_VAR;
	return true;
}

/* The conditions under which two rows join. */
List *
dpp_join_clauses(Plan *join)
{
	List *keys = NIL;

	if (IsA(join, HashJoin))
		keys = ((HashJoin *) join)->hashclauses;
	else if (IsA(join, MergeJoin))
		keys = ((MergeJoin *) join)->mergeclauses;
	return list_concat_copy(keys, ((Join *) join)->joinqual);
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

/* As in get_parallel_divisor(), the leader does less as workers are added. */
static double
parallel_divisor(const Plan *gather)
{
	int workers = IsA(gather, Gather) ? ((const Gather *) gather)->num_workers :
										((const GatherMerge *) gather)->num_workers;

	return workers + (parallel_leader_participation ? Max(1.0 - 0.3 * workers, 0) : 0);
}

/* Works out how a child is run. */
static void
inherit(DppNode *child, const DppNode *node)
{
	Plan *plan = node->plan;
	bool is_inner = dpp_side_of(child) == INNER_VAR;
	bool is_gather = dpp_is_gather(plan);
	bool is_transparent = IsA(plan, Append) || IsA(plan, Result) || IsA(plan, SubqueryScan);

	child->is_foreign = node->is_foreign || IsA(plan, ForeignScan) || IsA(plan, CustomScan);
	child->is_rescanned = node->is_rescanned;
	child->is_parallel = node->is_parallel || is_gather;

	/* These three follow search_plan_tree(), ExecSetTupleBound() and ExecMarkPos(). */
	child->is_searched = node->is_searched && (is_transparent || IsA(plan, Limit));
	child->is_bounded =
		IsA(plan, Limit) ||
		(node->is_bounded && (is_transparent || is_gather || IsA(plan, MergeAppend)));
	child->needs_marks =
		(IsA(plan, MergeJoin) && is_inner) || (node->needs_marks && IsA(plan, Result));

	child->may_stop_early =
		IsA(plan, Limit) || (node->may_stop_early && !dpp_reads_all_input_first(plan));
	child->loops = node->loops;
	child->share = dpp_reads_all_input_first(plan) ? 1 : node->share;
	child->workers = is_gather ? parallel_divisor(plan) : node->workers;

	if (IsA(plan, Limit))
		child->share *= Min(plan->plan_rows / Max(child->plan->plan_rows, 1), 1);
	else if (IsA(plan, Material) && plan->extParam == NULL)
		child->loops = 1;
	else if (is_inner && (IsA(plan, NestLoop) || IsA(plan, RecursiveUnion)))
	{
		child->is_rescanned = true;
		child->may_stop_early |= dpp_may_abandon(node, child);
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
	foreach_node(SubPlan, subplan, node->plan->initPlan)
		foreach_int(param, subplan->setParam)
			planner->init_plans[param] = subplan;
	return node;
}

static void
add_children(DppPlanner *planner, DppNode *node)
{
	check_stack_depth();
	foreach_ptr(void, link, dpp_child_links(node->plan))
	{
		DppNode *child = new_node(planner, (Plan **) link);

		child->parent = node;
		inherit(child, node);
		planner->repeats_hash_join |= IsA(node->plan, HashJoin) && node->is_rescanned;
		node->children = lappend(node->children, child);
		add_children(planner, child);
	}
}

/* Mirrors the subqueries.  One is numbered before the one that it is part of, so we go backwards. */
static void
add_subplans(DppPlanner *planner)
{
	List *subplans = planner->stmt->subplans;
	Bitmapset *run_once = NULL;
	int seen = 0;

	planner->subplans = palloc0(sizeof(DppNode *) * (list_length(subplans) + 1));
	for (int id = list_length(subplans); id > 0; id--)
	{
		Plan **link = (Plan **) &lfirst(list_nth_cell(subplans, id - 1));

		for (; seen < list_length(planner->nodes); seen++)
			foreach_node(SubPlan, subplan,
						 ((DppNode *) list_nth(planner->nodes, seen))->plan->initPlan)
				run_once = bms_add_member(run_once, subplan->plan_id);
		if (*link == NULL)
			continue;

		DppNode *node = planner->subplans[id] = new_node(planner, link);

		node->is_rescanned = !bms_is_member(id, run_once) || !bms_is_empty(node->plan->extParam);
		node->may_stop_early = true;
		node->loops = bms_is_member(id, run_once) ? 1 : ASSUMED_SUBPLAN_LOOPS;
		add_children(planner, node);
	}
}

void
dpp_tree_build(DppPlanner *planner)
{
	PlannedStmt *stmt = planner->stmt;

	planner->text_length = planner->text != NULL ? (int) strlen(planner->text) : 0;
	planner->first_param = list_length(stmt->paramExecTypes);
	planner->init_plans = palloc0(sizeof(SubPlan *) * planner->first_param);

	DppNode *top = new_node(planner, &stmt->planTree);

	top->is_searched = planner->may_rewind && stmt->rowMarks == NIL;
	top->may_stop_early = planner->may_rewind;
	add_children(planner, top);
	add_subplans(planner);

	foreach_ptr(DppNode, node, planner->nodes)
	{
		if (!IsA(node->plan, CteScan))
			continue;

		DppNode *cte = planner->subplans[((CteScan *) node->plan)->ctePlanId];

		cte->readers = lappend(cte->readers, node);
	}
	planner->effort_left = EFFORT_PER_STATEMENT + EFFORT_PER_NODE * list_length(planner->nodes);
	planner->is_frail = dpp_recheck_may_prune_wrongly(stmt) ||
						dpp_shard_may_start_subquery(planner) ||
						dpp_workers_may_lose_param(planner);
}
