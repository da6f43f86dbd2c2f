/*
 * apply.c
 *	  Changing the plan as was decided.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/planner.h"
#include "pg_dpp/settings.h"

/* A producer gives up after this many times the rows whose work its filters could save. */
#define BUDGET_FACTOR 2
#define MIN_BUDGET_ROWS 10000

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
	CustomScan *wrapper = dpp_wrap(planner, node->link, &dpp_run_first_methods,
								   dpp_spec_pack(&dpp_run_first_spec, &own));

	foreach_ptr(DppWay, run, node->second_runs)
	{
		DppCollectSpec spec = {DPP_COLLECT_SECOND_RUN, run->outputs, planner->first_param,
							   .budget = budget(run->saving + run->cost), .delay = run->delay};

		dpp_wrap(planner, &run->plan, &dpp_collect_methods,
				 dpp_spec_pack(&dpp_collect_spec, &spec));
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
		dpp_wrap(planner, node->link, &dpp_collect_methods, dpp_spec_pack(&dpp_collect_spec, spec));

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
		dpp_add_consumer_nodes(planner, node);
		if (node->second_runs != NIL || node->has_spool || node->leader_limit > 0)
			add_run_first(planner, node);
		if (node->collect != NULL)
			add_producer(planner, node);
	}
}
