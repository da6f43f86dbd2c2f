/*
 * ways.c
 *	  The ways to get a filter's keys, and when the query can afford them.
 *
 * An estimate can be wrong by any factor.  So work that the plan would not do
 * anyway comes before the target only if it is small beside what the target is
 * sure to cost.  Otherwise the query starts as it would without us, and the keys
 * are fetched when they are "due": when it has read so many buffers that they
 * add only a share to what it has cost already.  A cursor that is closed after
 * ten rows thus never pays for a second run.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/planner/changes.h"
#include "pg_dpp/planner/find.h"
#include "pg_dpp/planner/second_run.h"
#include "pg_dpp/settings.h"

/* Work of this cost, a few pages of a table, is lost in that of starting any statement. */
#define NEGLIGIBLE_COST 15.0

/*
 * How many buffers pay for one unit of cost.  A buffer of a sequential scan takes
 * a few units, and one of the index lookups in a loop a fifth of a unit.
 */
#define SCAN_BUFFERS_PER_COST 2
#define LOOP_BUFFERS_PER_COST 8

/* A second run gives up when it has done this many times the work that was expected. */
#define OVERRUN_FACTOR 2

/* The search for a first probe row may read this share of what the probe side is sure to. */
#define WITNESS_SHARE 0.05

static int
clamp_count(double count)
{
	return (int) Min(ceil(count), DPP_NEVER_DUE - 1);
}

/* May work of this cost come first, before a part of the plan that is sure to do "sure_work"? */
bool
dpp_can_afford(Cost cost, Cost sure_work)
{
	return dpp_force || cost <= NEGLIGIBLE_COST + sure_work;
}

/* How many buffers the query must have read in "host" before work of this cost is due. */
int
dpp_buffers_to_pay(Cost cost, const DppNode *host)
{
	bool is_scan = IsA(host->plan, HashJoin) || host->readers != NIL;

	return clamp_count(cost * (is_scan ? SCAN_BUFFERS_PER_COST : LOOP_BUFFERS_PER_COST));
}

/* The way that takes the keys from the rows of the source itself, as the plan makes them. */
DppWay *
dpp_way_through(const DppWanted *filter, DppCollectMode mode, DppTiming timing, DppNode *host)
{
	DppWay *way = palloc(sizeof(DppWay));
	DppStop *source = linitial(filter->stops);
	Plan *plan = source->node->plan;

	*way = (DppWay){.collect.mode = mode,
					.timing = timing,
					.stop = source,
					.host = host,
					.params = bms_union(plan->extParam, dpp_exec_params((Node *) filter->payload)),
					.rows = plan->plan_rows};
	return way;
}

/* The option for a candidate of one filter. */
DppOption *
dpp_option(DppWay *way, int rank)
{
	DppOption *option = palloc(sizeof(DppOption));

	*option = (DppOption){.ways = list_make1(way), .rank = rank};
	return option;
}

/* The only option for a candidate of several filters. */
DppOption *
dpp_option_of(List *ways)
{
	DppOption *option = palloc0(sizeof(DppOption));

	option->ways = ways;
	return option;
}

/* Decides when a second run starts, and when it gives up. */
static void
schedule(DppWay *way, const DppNode *target)
{
	const DppCollector *earlier = dpp_earlier_second_run(way);
	Cost sure_work = dpp_sure_work(target, true);
	Cost allowance = Max(OVERRUN_FACTOR * way->cost, sure_work) + NEGLIGIBLE_COST;

	if (earlier != NULL && earlier->way.timing == DPP_AHEAD)
		way->cost = 0;
	if (!dpp_can_afford(way->cost, sure_work))
	{
		way->timing = DPP_WHEN_DUE;
		way->collect.delay = dpp_buffers_to_pay(way->cost, way->host);
	}
	if (dpp_force)
		return;
	way->collect.max_rows = clamp_count(allowance / cpu_tuple_cost);
	way->collect.max_pages = clamp_count(Max(allowance, OVERRUN_FACTOR * way->run->pages));
}

/*
 * A way for each of a filter's stops that can be run a second time above "host",
 * before "target" starts.  Stops that cost more than "limit" are not looked at.
 */
List *
dpp_second_run_ways(DppPlanner *planner, const DppWanted *filter, DppNode *host,
					const DppNode *target, Cost limit)
{
	Bitmapset *available = NULL;
	List *ways = NIL;

	if (dpp_exec_params((Node *) filter->payload) != NULL)
		return NIL;

	/* Only a join is sure to pass a change of its parameters on before its inputs start. */
	if (dpp_is_join(host->plan))
		available = bms_union(host->plan->extParam, dpp_init_plan_params(host->plan));
	foreach_ptr(DppStop, stop, filter->stops)
	{
		DppRun *run = stop->node->plan->total_cost <= limit ?
						  dpp_describe_second_run(planner, stop, available) :
						  NULL;

		if (run == NULL)
			continue;

		DppWay *way = palloc(sizeof(DppWay));

		*way = (DppWay){.collect.mode = DPP_COLLECT_SECOND_RUN,
						.timing = DPP_AHEAD,
						.stop = stop,
						.host = host,
						.params = run->params,
						.run = run,
						.cost = run->cost,
						.rows = run->rows};
		schedule(way, target);
		ways = lappend(ways, way);
	}
	return ways;
}

/* For a filter that is one of several, and so cannot be weighed alone.  NULL if there is none. */
DppWay *
dpp_cheapest_second_run(DppPlanner *planner, const DppWanted *filter, DppNode *host)
{
	DppWay *best = NULL;

	foreach_ptr(DppWay, way, dpp_second_run_ways(planner, filter, host, host, HUGE_VAL))
		if (best == NULL || (way->cost + 1) * (way->rows + 1) < (best->cost + 1) * (best->rows + 1))
			best = way;
	return best;
}

/* The way to find out early that a hash join will have a probe row, or NULL. */
DppWay *
dpp_witness_way(DppPlanner *planner, DppNode *join)
{
	DppRun *run = dpp_describe_witness(planner, dpp_child(join, OUTER_VAR));

	if (run == NULL)
		return NULL;

	DppWay *way = palloc(sizeof(DppWay));
	Cost allowance =
		NEGLIGIBLE_COST + WITNESS_SHARE * dpp_sure_work(dpp_child(join, OUTER_VAR), false);

	*way = (DppWay){.collect = {.mode = DPP_COLLECT_WITNESS, .max_pages = clamp_count(allowance)},
					.timing = DPP_AHEAD,
					.stop = dpp_make_stop(run->node, run->site, NIL),
					.host = join,
					.run = run};
	return way;
}

/* A second run of the same rows that is over before the way's host starts, or NULL. */
DppCollector *
dpp_earlier_second_run(const DppWay *way)
{
	for (const DppNode *node = way->host; node != NULL; node = node->parent)
	{
		foreach_ptr(DppCollector, earlier, dpp_changes(node)->second_runs)
			if (earlier->way.collect.mode == way->collect.mode &&
				earlier->way.stop->node == way->stop->node &&
				earlier->way.stop->site == way->stop->site &&
				equal(earlier->way.stop->quals, way->stop->quals) &&
				bms_equal(earlier->way.params, way->params))
				return earlier;

		/* Nodes in between might keep rows from a run with other parameters. */
		if (way->params != NULL)
			break;
	}
	return NULL;
}
