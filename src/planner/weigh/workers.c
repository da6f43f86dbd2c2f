/*
 * workers.c
 *	  Sparing the workers of a parallel plan when few partitions are left.
 *
 *	DppRunFirst				has the keys first, and asks the DppPrune what is left
 *	  Gather				runs without workers if that is little
 *		Hash Join
 *		  DppPrune
 *			Append
 *		  Hash
 *	  DppCollect			a second run of the build side
 *
 * Each worker opens every partition before it can learn the keys, which takes
 * longer than the leader needs to read one or two alone.  Nothing here bears on
 * the result: any Gather must work when it gets no workers.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/optimizer.h"

#include "pg_dpp/planner/find.h"
#include "pg_dpp/planner/weigh.h"
#include "pg_dpp/settings.h"

/* What a worker's opening one partition adds, as a share of parallel_setup_cost. */
#define OPENING_SHARE 0.05

/* The second run is wasted if the workers start after all.  It may cost this share of their start. */
#define SECOND_RUN_SHARE 0.1

/* The leader works alone only on this share of what it would have read without filters. */
#define MAX_LEADER_SHARE 0.1

/* Is the node's work in proportion to the rows of its outer side, whatever the estimates say? */
static bool
works_in_proportion(const DppNode *node)
{
	const Plan *plan = node->plan;
	const Join *join = (const Join *) plan;

	if (!dpp_is_join(plan))
		return IsA(plan, Agg) || IsA(plan, Sort) || IsA(plan, Result);
	if (plan->parallel_aware &&
		dpp_whole_site(linitial(((DppNode *) lsecond(node->children))->children)) == NULL)
		return false;
	return join->inner_unique || join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI ||
		   dpp_force;
}

/*
 * The Gather whose work shrinks with the site, or NULL.  Adds up the cost of
 * the builds that the workers would share.
 */
static DppNode *
find_gather(DppPlanner *planner, const DppSite *site, Cost *shared_builds)
{
	DppNode *node = site->top;

	for (; !dpp_is_gather(node->parent->plan); node = node->parent)
	{
		Plan *above = node->parent->plan;

		if (node->plan != outerPlan(above) || !works_in_proportion(node->parent))
			return NULL;
		if (above->parallel_aware)
			*shared_builds += innerPlan(above)->total_cost;
	}

	/* A subquery would lose its workers too, and a user's function may take any time. */
	DppNode *gather = node->parent;

	if (gather->is_rescanned || gather->is_bounded || gather->plan->initPlan != NIL ||
		!bms_is_empty(gather->plan->extParam) || dpp_traits(planner, gather)->may_be_slow)
		return NULL;
	return gather;
}

/*
 * The option of running "build" a second time above the Gather, for a hash join's
 * candidate with this one target.  NULL if that is unlikely to spare the workers.
 */
DppOption *
dpp_option_before_workers(DppPlanner *planner, const DppTarget *target, DppNode *build)
{
	const DppWanted *filter = linitial(target->candidate->filters);
	DppSite *site = target->site;
	DppNode *join = target->candidate->owner;
	Cost shared_builds = 0;

	if (!join->is_parallel || !site->top->is_parallel || parallel_setup_cost <= 0 ||
		target->conjunct == NULL || list_length(site->members) < 2 ||
		dpp_whole_site(site->top) == NULL ||
		!(dpp_site_consumers(site, dpp_table_bounded_columns(site->table, target->conjunct)) &
		  DPP_BOUNDS_CONSUMER))
		return NULL;

	DppNode *gather = find_gather(planner, site, &shared_builds);

	if (gather == NULL)
		return NULL;

	/* Costs below a Gather are one participant's.  Alone, the leader does the others' part too. */
	double partitions = list_length(site->members);
	Cost start = parallel_setup_cost * (1 + OPENING_SHARE * partitions);
	double share = (start / Max(join->workers - 1, 1) - shared_builds) /
				   Max(outerPlan(gather->plan)->total_cost - shared_builds, 1);

	if (!dpp_force)
		share = Min(share, MAX_LEADER_SHARE / join->workers);
	if (share * partitions < 1 && !dpp_force)
		return NULL;

	foreach_ptr(DppWay, way,
				dpp_second_run_ways(planner, filter, gather, gather,
									dpp_force ? HUGE_VAL : SECOND_RUN_SHARE * start))
	{
		if (way->stop->node != build ||
			(!dpp_force && (way->cost > SECOND_RUN_SHARE * start ||
							dpp_pass_share(planner, filter, way, target) > share)))
			continue;
		way->leader_limit = (int) Min(ceil(Max(share * site->cost, 1)), PG_INT32_MAX);
		return dpp_option(way, 0);
	}
	return NULL;
}
