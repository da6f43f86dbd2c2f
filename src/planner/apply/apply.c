/*
 * apply.c
 *	  Changing the plan, once all candidates are decided.
 *
 * The nodes that were noted for one node of the plan go above it in this order:
 *
 *	DppGate				 its rows go to a grouping that must get whole groups
 *	  DppCollect		 its rows are the keys of a filter
 *		DppRunFirst		 filters are made before it starts
 *		  DppPrune		 or a DppScan: it is a site
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "jit/jit.h"
#include "optimizer/optimizer.h"
#include "utils/syscache.h"

#include "pg_dpp/executor/gate.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/marks.h"
#include "pg_dpp/planner/apply.h"
#include "pg_dpp/settings.h"

/* A spool gives up when storing has cost about what its filters were to save, but not before this. */
#define MIN_STORED_ROWS 10000
#define STORED_ROW_COST (2 * cpu_tuple_cost)

/* The server chose by the cost of reading everything, but a removed row meets no expression. */
static void
reconsider_jit(DppPlanner *planner)
{
	PlannedStmt *stmt = planner->stmt;
	Cost cost = stmt->planTree->total_cost;

	foreach_ptr(DppSite, site, planner->sites)
		cost -= Max(site->saving, site->cost * site->removed_share);
	cost = Max(cost, 0);
	if (cost < jit_above_cost)
		stmt->jitFlags = PGJIT_NONE;
	if (cost < jit_optimize_above_cost)
		stmt->jitFlags &= ~PGJIT_OPT3;
	if (cost < jit_inline_above_cost)
		stmt->jitFlags &= ~PGJIT_INLINE;
}

/* A hash join builds first if its probe side looks slower to start than that. */
static void
make_build_first(Plan *join)
{
	Plan *probe = outerPlan(join);

	probe->startup_cost = Max(probe->startup_cost, innerPlan(join)->total_cost);
	probe->total_cost = Max(probe->total_cost, probe->startup_cost);
	Assert(!dpp_may_probe_first(join));
}

static CustomScan *
wrap_in_collect(DppPlanner *planner, Plan **link, DppCollectSpec *spec)
{
	spec->first_param = planner->first_param;
	return dpp_wrap(planner, link, &dpp_collect_methods, dpp_spec_pack(&dpp_collect_spec, spec));
}

/* Puts a DppCollect above a node of the plan.  A spool takes the place of a Materialize. */
static void
add_collect(DppPlanner *planner, DppNode *node)
{
	DppCollector *collector = node->changes->collector;
	DppCollectSpec *spec = &collector->way.collect;

	if (spec->mode == DPP_COLLECT_STREAM)
		spec->is_partial = node->parent != NULL && node->parent->plan->parallel_aware;
	if (spec->mode == DPP_COLLECT_SPOOL)
	{
		spec->delay = collector->way.timing == DPP_AHEAD ? DPP_AT_ONCE : 0;
		spec->keeps_rows =
			IsA(node->plan, Material) && node->plan->initPlan == NIL && *node->link == node->plan;
		if (spec->keeps_rows)
			*node->link = outerPlan(node->plan);
		else if (!node->needs_marks)
			spec->max_rows =
				dpp_force ? PG_INT32_MAX :
							(int) Min(Max(collector->saving / STORED_ROW_COST, MIN_STORED_ROWS),
									  PG_INT32_MAX);
	}

	CustomScan *wrapper = wrap_in_collect(planner, node->link, spec);

	/* Only such a node gets shared memory. */
	wrapper->scan.plan.parallel_aware = spec->is_partial;
	wrapper->flags = spec->mode == DPP_COLLECT_SPOOL ? CUSTOMPATH_SUPPORT_MARK_RESTORE : 0;
}

static void
add_run_first(DppPlanner *planner, DppNode *node)
{
	DppRunFirstSpec spec = {.leader_limit = node->changes->leader_limit};
	CustomScan *wrapper = dpp_wrap(planner, node->link, &dpp_run_first_methods,
								   dpp_spec_pack(&dpp_run_first_spec, &spec));

	foreach_ptr(DppCollector, collector, node->changes->second_runs)
	{
		wrap_in_collect(planner, &collector->plan, &collector->way.collect);
		wrapper->custom_plans = lappend(wrapper->custom_plans, collector->plan);
	}
}

static void
add_gate(DppPlanner *planner, DppNode *node)
{
	DppGateSpec spec = {.first_param = planner->first_param,
						.conditions = (List *) dpp_with_varno((Expr *) node->changes->gates,
															  OUTER_VAR, DPP_SOURCE_VAR)};

	dpp_wrap(planner, node->link, &dpp_gate_methods, dpp_spec_pack(&dpp_gate_spec, &spec))->flags =
		0;
}

/*
 * The executor tells by a plan's dependencies whether it can run other commands.  But it has
 * none on the functions that a domain's CHECK or ts_stat() calls, so it is given one.
 */
static void
note_hidden_calls(DppPlanner *planner)
{
	foreach_ptr(DppNode, node, planner->nodes)
	{
		if (node->parent == NULL && dpp_traits(planner, node)->checks_at_start)
		{
			dpp_mark_plan(planner->stmt, PROCOID, 1);
			return;
		}
	}
}

void
dpp_apply(DppPlanner *planner)
{
	planner->may_write = dpp_may_write(planner);
	reconsider_jit(planner);
	dpp_date_plan(planner->stmt);
	note_hidden_calls(planner);

	/* The filters' parameters come first; see dpp_filter_param(). */
	Assert(planner->first_param == list_length(planner->stmt->paramExecTypes));
	for (int i = 0; i < planner->last_filter; i++)
		dpp_new_params(planner, list_make2_oid(BYTEAOID, INTERNALOID));

	/* A second run copies nodes of the plan, so it is made while they are unchanged. */
	foreach_ptr(DppNode, node, planner->nodes)
		foreach_ptr(DppCollector, collector, dpp_changes(node)->second_runs)
			collector->plan = dpp_second_run_plan(planner, collector);

	for (int i = list_length(planner->nodes) - 1; i >= 0; i--)
	{
		DppNode *node = list_nth(planner->nodes, i);
		const DppChanges *changes = dpp_changes(node);

		if (changes->builds_first)
			make_build_first(node->plan);
		dpp_add_consumer_nodes(planner, node);
		if (changes->second_runs != NIL || changes->starts_inputs || changes->leader_limit > 0)
			add_run_first(planner, node);
		if (changes->collector != NULL)
			add_collect(planner, node);
		if (changes->gates != NIL)
			add_gate(planner, node);
	}
}
