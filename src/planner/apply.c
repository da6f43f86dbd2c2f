/*
 * apply.c
 *	  Changing the plan as was decided.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "jit/jit.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/executor/prune.h"
#include "pg_dpp/planner.h"
#include "pg_dpp/settings.h"

/* A producer gives up after this many times the rows whose work its filters could save. */
#define BUDGET_FACTOR 2
#define MIN_BUDGET_ROWS 10000

/* Each partition's expressions are compiled separately, so each must earn this much of the limit. */
#define JIT_SHARE_PER_CHILD 0.1

/* Puts a node that returns its child's rows in the child's place. */
static CustomScan *
wrap(DppPlanner *planner, Plan **link, const CustomScanMethods *methods, List *private)
{
	Plan *child = *link;
	CustomScan *node = makeNode(CustomScan);
	Plan *plan = &node->scan.plan;

	*plan = *child;
	plan->type = T_CustomScan;
	plan->plan_node_id = ++planner->last_node_id;
	plan->targetlist = plan->qual = NIL;
	plan->lefttree = child;
	plan->righttree = NULL;
	plan->parallel_aware = plan->async_capable = false;
	plan->extParam = bms_copy(child->extParam);
	plan->allParam = bms_copy(child->allParam);

	/* The new node may read their results before its child has been rescanned. */
	child->extParam = bms_union(child->extParam, dpp_init_plan_params(child));
	child->initPlan = NIL;

	/* An INSERT checks that a dropped column gets a constant. */
	foreach_node(TargetEntry, entry, child->targetlist)
	{
		TargetEntry *input = flatCopyTargetEntry(entry);
		TargetEntry *output = flatCopyTargetEntry(entry);

		input->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, entry);
		input->resjunk = false;
		if (!IsA(entry->expr, Const))
			output->expr = (Expr *) makeVarFromTargetEntry(INDEX_VAR, entry);
		node->custom_scan_tlist = lappend(node->custom_scan_tlist, input);
		plan->targetlist = lappend(plan->targetlist, output);
	}

	node->flags = ExecSupportsBackwardScan(child) ? CUSTOMPATH_SUPPORT_BACKWARD_SCAN : 0;
	node->methods = methods;
	node->custom_private = private;
	*link = plan;
	return node;
}

CustomScan *
dpp_make_scan(const Scan *original, const DppScanSpec *spec)
{
	CustomScan *node = makeNode(CustomScan);

	node->scan = *original;
	node->scan.plan.type = T_CustomScan;
	node->scan.plan.lefttree = NULL;
	node->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	node->custom_relids = bms_make_singleton((int) original->scanrelid);
	node->methods = &dpp_scan_methods;
	node->custom_private = dpp_spec_pack(&dpp_scan_spec, spec);
	return node;
}

static DppSieveSpec *
make_sieve(DppPlanner *planner, DppSite *site, bool *needs_scans)
{
	DppSieveSpec *spec = palloc(sizeof(DppSieveSpec));

	*spec =
		(DppSieveSpec){site->root,		planner->first_param, 0,
					   site->conjuncts, site->links,		  dpp_send_to_remotes(planner, site)};
	*needs_scans = false;
	foreach_ptr(DppConjunctSpec, conjunct, site->conjuncts)
	{
		if (conjunct->uses & (DPP_USE_PIECES | DPP_USE_TUPLES))
			spec->consumers |= dpp_site_consumers(site, dpp_columns_read((Node *) conjunct->expr));

		/* A DppScan notices in mid-partition that a subquery's result has become known. */
		*needs_scans |=
			(conjunct->uses & DPP_USE_ROWS) || dpp_exec_params((Node *) conjunct->expr) != NULL;
	}
	*needs_scans |= spec->consumers & dpp_consumers_that_skip(DPP_SKIPS_BLOCKS);
	return spec;
}

static void
replace_scan(DppNode *member, DppScanSpec *spec)
{
	while (member->plan != &dpp_member_scan(member)->plan)
		member = linitial(member->children);
	spec->is_partial = member->plan->parallel_aware;

	CustomScan *scan = dpp_make_scan((Scan *) member->plan, spec);

	scan->scan.plan.qual = dpp_scan_quals((Scan *) member->plan);

	/* Only such a node gets shared memory, which it needs for its counters. */
	scan->scan.plan.parallel_aware |= spec->sieve != NULL && member->is_parallel;
	*member->link = &scan->scan.plan;
}

/*
 * Workers that share each partition need no Parallel Append, and can then all
 * begin with the most promising one.
 */
static bool
can_reorder_children(DppNode *node)
{
	Append *append = (Append *) node->plan;

	if (!IsA(append, Append) || list_length(node->sites) != 1 ||
		!((DppSite *) linitial(node->sites))->reorder)
		return false;
	if (append->plan.parallel_aware && append->first_partial_plan == 0)
		append->plan.parallel_aware = false;
	return !append->plan.parallel_aware;
}

static Cost
cost_left(const DppNode *node)
{
	Cost cost = node->plan->total_cost;

	foreach_ptr(DppSite, site, node->sites)
		cost -= site->cost * site->removed_share;
	return Max(cost, 0) * node->loops;
}

static void
add_sieves(DppPlanner *planner, DppNode *node)
{
	DppPruneSpec prune = {.param = -1};

	foreach_ptr(DppSite, site, node->sites)
	{
		if (site->conjuncts == NIL)
			continue;

		bool needs_scans;
		DppSieveSpec *sieve = make_sieve(planner, site, &needs_scans);
		DppScanSpec scan = {.prune_sieve = list_length(prune.sieves), .reorder = site->reorder};

		if (IsA(node->plan, SeqScan) || (needs_scans && dpp_is_worth_replacing(site, node->plan)))
		{
			scan.sieve = sieve;
			scan.parent = dpp_member_parent(planner, node);
			replace_scan(node, &scan);
			return;
		}

		if (prune.param < 0)
			prune.param = dpp_new_params(planner, list_make1_oid(INTERNALOID));
		scan.prune_param = prune.param;
		prune.sieves = lappend(prune.sieves, sieve);
		foreach_ptr(DppNode, member, site->members)
		{
			member->sieve = list_length(prune.sieves);
			member->partition_of = dpp_member_parent(planner, member);
			if (needs_scans && dpp_is_worth_replacing(site, &dpp_member_scan(member)->plan))
				replace_scan(member, &scan);
		}
	}
	if (prune.sieves == NIL)
		return;

	foreach_ptr(DppNode, child, node->sieve != 0 ? list_make1(node) : node->children)
	{
		if (child->sieve == 0)
			continue;
		prune.child_ids = lappend_int(prune.child_ids, child->plan->plan_node_id);
		prune.child_sieve = lappend_int(prune.child_sieve, child->sieve - 1);
		prune.child_parent = lappend_oid(prune.child_parent, child->partition_of);
	}
	prune.reorder = can_reorder_children(node);
	prune.skips_jit =
		cost_left(node) / list_length(prune.child_ids) < JIT_SHARE_PER_CHILD * jit_above_cost;

	CustomScan *wrapper =
		wrap(planner, node->link, &dpp_prune_methods, dpp_spec_pack(&dpp_prune_spec, &prune));

	wrapper->scan.plan.parallel_aware = node->is_parallel;
	foreach_ptr(DppSieveSpec, sieve, prune.sieves)
		wrapper->custom_relids = bms_add_member(wrapper->custom_relids, (int) sieve->root);
}

static int
budget(Cost saving)
{
	return dpp_force ? 0 :
					   (int) Min(Max(BUDGET_FACTOR * saving / cpu_tuple_cost, MIN_BUDGET_ROWS),
								 PG_INT32_MAX);
}

static void
add_run_first(DppPlanner *planner, DppNode *node)
{
	DppRunFirstSpec own = {node->leader_limit};
	CustomScan *wrapper =
		wrap(planner, node->link, &dpp_run_first_methods, dpp_spec_pack(&dpp_run_first_spec, &own));

	foreach_ptr(DppWay, run, node->second_runs)
	{
		DppCollectSpec spec = {DPP_COLLECT_SECOND_RUN, run->outputs, planner->first_param,
							   .budget = budget(run->saving + run->cost), .delay = run->delay};

		wrap(planner, &run->plan, &dpp_collect_methods, dpp_spec_pack(&dpp_collect_spec, &spec));
		wrapper->custom_plans = lappend(wrapper->custom_plans, run->plan);
	}
}

static void
add_producer(DppPlanner *planner, DppNode *node)
{
	DppCollectSpec *spec = node->collect;

	spec->first_param = planner->first_param;
	if (spec->mode == DPP_COLLECT_STREAM)
		spec->is_partial = node->parent != NULL && node->parent->plan->parallel_aware;
	else if (spec->mode == DPP_COLLECT_SPOOL && IsA(node->plan, Material) &&
			 node->plan->initPlan == NIL)
	{
		spec->keeps_rows = true;
		*node->link = outerPlan(node->plan);
	}
	else if (spec->mode == DPP_COLLECT_SPOOL && !node->needs_marks)
		spec->budget = budget(node->collect_saving / (2 * BUDGET_FACTOR));

	CustomScan *wrapper =
		wrap(planner, node->link, &dpp_collect_methods, dpp_spec_pack(&dpp_collect_spec, spec));

	wrapper->scan.plan.parallel_aware = spec->is_partial;
	wrapper->flags = spec->mode == DPP_COLLECT_SPOOL ? CUSTOMPATH_SUPPORT_MARK_RESTORE : 0;
}

/* A hash join builds first if its probe side looks slower to start than that. */
static void
make_build_first(Plan *join)
{
	Plan *probe = outerPlan(join);

	probe->startup_cost = Max(probe->startup_cost, innerPlan(join)->total_cost);
	probe->total_cost = Max(probe->total_cost, probe->startup_cost);
}

void
dpp_apply(DppPlanner *planner)
{
	for (int i = 0; i < planner->last_filter; i++)
		dpp_new_params(planner, list_make2_oid(BYTEAOID, INTERNALOID));
	foreach_ptr(DppNode, node, planner->nodes)
		foreach_ptr(DppWay, run, node->second_runs)
			run->plan = dpp_second_run_plan(planner, run);

	for (int i = list_length(planner->nodes) - 1; i >= 0; i--)
	{
		DppNode *node = list_nth(planner->nodes, i);

		if (node->builds_first)
			make_build_first(node->plan);
		add_sieves(planner, node);
		if (node->second_runs != NIL || node->has_spool || node->leader_limit > 0)
			add_run_first(planner, node);
		if (node->collect != NULL)
			add_producer(planner, node);
	}
}
