/*
 * joins.c
 *	  The candidates of a join, and the choice among the ways to get their keys.
 *
 * Either side may be the source, if the other's unmatched rows are discarded.
 * A hash join's build side is reused as it streams into the hash table.  Any
 * other source must run before the target: it is stored, or run a second time.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/planner.h"
#include "pg_dpp/settings.h"

/* See keep_in_reserve().  Reading a buffer in a loop takes about as long as a unit of a scan's cost. */
#define RESERVE_PASS_SHARE 0.25
#define RESERVE_FACTOR 2

typedef struct Direction
{
	DppPlanner *planner;
	DppNode *join;
	DppNode *source;
	DppNode *target;
	bool is_build; /* the source is a hash join's build side */
	bool is_parameterized;
	DppRoute route;
} Direction;

static Expr *
swap_side(Expr *node, void *unused)
{
	Var *var = (Var *) node;

	return (Expr *) makeVar(var->varno == OUTER_VAR ? INNER_VAR : OUTER_VAR, var->varattno,
							var->vartype, var->vartypmod, var->varcollid, 0);
}

static List *
find_filters(const Direction *direction)
{
	Plan *plan = direction->join->plan;
	bool targets_outer = direction->target == linitial(direction->join->children);
	List *clauses = NIL;
	List *params = NIL;
	List *values = NIL;

	foreach_ptr(Expr, clause, dpp_join_clauses(plan))
	{
		Expr *hint = direction->planner->has_hints ? dpp_hint_argument(clause) : NULL;

		clauses = hint != NULL ? list_concat(clauses, make_ands_implicit(hint)) :
								 lappend(clauses, clause);
	}
	if (!targets_outer)
		clauses = (List *) dpp_replace_nodes((Expr *) clauses, T_Var, swap_side, NULL);

	List *filters = dpp_filters_from_clauses(direction->planner, clauses, direction->source, NULL);

	if (!direction->is_parameterized)
		return filters;
	foreach_node(NestLoopParam, param, ((NestLoop *) plan)->nestParams)
	{
		params = lappend_int(params, param->paramno);
		values = lappend(values, param->paramval);
	}
	return list_concat(
		filters, dpp_filters_from_params(direction->planner, direction->source, params, values));
}

static DppWay *
way_through_source(const Direction *direction, const DppFilterPlan *filter, DppCollectMode mode)
{
	DppWay *way = palloc(sizeof(DppWay));
	Plan *plan = direction->source->plan;

	Bitmapset *params = bms_union(plan->extParam, dpp_exec_params((Node *) filter->payload));

	*way = (DppWay){mode, linitial(filter->stops), params, 0, plan->plan_rows};
	return way;
}

/*
 * As in ExecHashJoin(): it may look for a first probe row, to spare the build if
 * there is none.  So may a Parallel Hash Join that runs outside parallel mode.
 */
static bool
may_probe_first(const DppNode *join)
{
	return !dpp_join_preserves(((Join *) join->plan)->jointype, INNER_VAR) &&
		   outerPlan(join->plan)->startup_cost < innerPlan(join->plan)->total_cost;
}

/* Consumers take up a filter that comes after their first row, if they can get at it. */
static bool
can_arrive_late(const DppCandidate *candidate)
{
	foreach_ptr(DppTarget, target, candidate->targets)
		if (target->reason == DPP_NO_OBSTACLE &&
			(target->route.is_kept || target->route.crosses_gather ||
			 target->route.needs_whole_groups || target->site->has_foreign))
			return false;
	return !candidate->owner->is_rescanned;
}

/* A build side that can fail or has effects is run ahead of its time only if it must be. */
static void
reuse_build(const Direction *direction, DppCandidate *candidate, DppFilterPlan *filter)
{
	DppPlanner *planner = direction->planner;
	const DppTraits *traits = dpp_traits(planner, direction->source);

	filter->way = way_through_source(direction, filter, DPP_COLLECT_STREAM);
	dpp_weigh(planner, candidate);

	bool builds_first = may_probe_first(direction->join) &&
						(traits->risk == DPP_RISK_NONE || !can_arrive_late(candidate));

	if (builds_first && traits->is_volatile)
		dpp_drop(planner, candidate, DPP_VOLATILE_SOURCE);
	else if (dpp_decide(planner, candidate))
		direction->join->builds_first |= builds_first;
}

/* The planner costs such a loop for many comparisons, though a few rows may be all that it reads. */
static bool
ends_at_first_match(const Direction *direction)
{
	const Plan *plan = direction->join->plan;

	return IsA(plan, NestLoop) && ((NestLoop *) plan)->nestParams == NIL &&
		   (((Join *) plan)->jointype == JOIN_SEMI || ((Join *) plan)->jointype == JOIN_ANTI ||
			direction->join->share < 1);
}

/* A list or a series that the query spells out does not depend on what the tables hold. */
static bool
may_fail(const Direction *direction)
{
	const DppTraits *traits = dpp_traits(direction->planner, direction->source);

	return traits->risk > (traits->reads_table ? DPP_RISK_NONE : DPP_RISK_BUILTIN);
}

/* Only one side can run first, and a Parallel Hash needs the keys of every participant. */
static bool
can_spool(const Direction *direction)
{
	DppNode *join = direction->join;
	DppNode *source = direction->source;
	DppNode *other = IsA(direction->target->plan, Hash) ? linitial(direction->target->children) :
														  direction->target;
	bool is_inner_loop = IsA(join->plan, NestLoop) && source == lsecond(join->children);

	if (other->collect != NULL || join->plan->parallel_aware ||
		dpp_traits(direction->planner, source)->is_volatile)
		return false;

	/* The rows that the stock server does not ask for may fail, or never end. */
	if (source->may_stop_early && !IsA(source->plan, Sort) &&
		!(IsA(source->plan, Agg) && ((Agg *) source->plan)->aggstrategy == AGG_PLAIN) &&
		may_fail(direction))
		return false;
	return !is_inner_loop || (IsA(source->plan, Material) && !direction->is_parameterized);
}

/*
 * A nested loop is chosen for few outer rows, and that estimate is often far too
 * low.  So a second run that would pay if all of the scan's rows came through
 * is kept in reserve, until the loop has cost more than the run will.
 */
static void
keep_in_reserve(const Direction *direction, DppCandidate *candidate, DppFilterPlan *filter)
{
	DppTarget *target = linitial(candidate->targets);
	Cost expected_work = target->route.work;

	if (list_length(candidate->targets) > 1 || target->route.crosses_gather ||
		target->route.needs_whole_groups || direction->join->is_rescanned ||
		direction->join->is_parallel ||
		dpp_pass_share(direction->planner, filter, target) > RESERVE_PASS_SHARE)
		return;
	target->route.work =
		direction->route.work * target->site->rows / direction->target->plan->plan_rows;
	if (dpp_weigh(direction->planner, candidate) > RESERVE_FACTOR * candidate->cost)
		filter->way->delay =
			(int) Min(target->site->table->pages + RESERVE_FACTOR * candidate->cost, PG_INT32_MAX);
	else
		target->route.work = expected_work;
}

/* A source that can fail on some data is not started where the stock server might never start it. */
static DppWay *
spool_way(const Direction *direction, DppCandidate *candidate, DppFilterPlan *filter)
{
	DppNode *source = direction->source;
	const Plan *join = direction->join->plan;

	if (((DppStop *) linitial(filter->stops))->site != NULL || !can_spool(direction))
		return NULL;

	DppWay *spool = filter->way = way_through_source(direction, filter, DPP_COLLECT_SPOOL);

	/* Rows that a Limit would have spared must now be made. */
	if (source->collect == NULL)
		spool->cost = (source->plan->total_cost - source->plan->startup_cost) *
					  (ends_at_first_match(direction) ? 1 : 1 - source->share);
	if (!may_fail(direction) || (source->plan == outerPlan(join) && !IsA(join, HashJoin)))
	{
		spool->delay = DPP_AT_ONCE;
		return spool;
	}
	dpp_weigh(direction->planner, candidate);
	return IsA(join, NestLoop) && can_arrive_late(candidate) ? spool : NULL;
}

static void
run_source_first(const Direction *direction, DppCandidate *candidate, DppFilterPlan *filter)
{
	DppPlanner *planner = direction->planner;
	DppNode *source = direction->source;
	DppWay *spool = spool_way(direction, candidate, filter);
	bool is_stored_anyway =
		source->collect != NULL || ((IsA(source->plan, Sort) || IsA(source->plan, Material)) &&
									dpp_traits(planner, source)->risk == DPP_RISK_NONE);

	filter->way = spool;
	if (spool == NULL || !is_stored_anyway || !dpp_pays(planner, candidate))
	{
		const Plan *join = direction->join->plan;
		Bitmapset *available = bms_union(join->extParam, dpp_init_plan_params(join));
		DppWay *second_run = dpp_best_second_run(planner, candidate, filter, available);

		if (second_run == NULL || !dpp_pays(planner, candidate))
		{
			filter->way = spool;
			if (spool == NULL || !dpp_pays(planner, candidate))
				filter->way = second_run != NULL ? second_run : spool;
		}
	}

	if (direction->is_parameterized && filter->way != NULL && !dpp_pays(planner, candidate))
		keep_in_reserve(direction, candidate, filter);
	if (filter->way != NULL)
		dpp_decide(planner, candidate);
	else
		dpp_drop(planner, candidate,
				 dpp_traits(planner, source)->is_volatile ? DPP_VOLATILE_SOURCE :
															DPP_NO_WAY_TO_KEYS);
}

static bool
has_partitioned_target(const DppCandidate *candidate)
{
	foreach_ptr(DppTarget, target, candidate->targets)
		if (list_length(target->site->members) > 1)
			return true;
	return false;
}

static DppReason
find_obstacle(const Direction *direction, bool targets_outer)
{
	DppPlanner *planner = direction->planner;
	DppNode *join = direction->join;
	DppNode *target = direction->target;
	Cost work = target->plan->total_cost * target->loops / join->loops + direction->route.work;

	if (dpp_join_preserves(((Join *) join->plan)->jointype, targets_outer ? OUTER_VAR : INNER_VAR))
		return DPP_SIDE_IS_PRESERVED;
	if (dpp_traits(planner, target)->is_volatile ||
		contain_volatile_functions((Node *) dpp_join_clauses(join->plan)))
		return DPP_VOLATILE_TARGET;

	/* How much of any other source is read, and how often, depends on the target's rows. */
	bool is_outer_loop = IsA(join->plan, NestLoop) && !targets_outer;

	if (!direction->is_build && !is_outer_loop &&
		dpp_traits(planner, direction->source)->is_volatile)
		return DPP_VOLATILE_SOURCE;
	if (work < DPP_MIN_SAVING && !dpp_force && !dpp_traits(planner, target)->reads_cte)
		return DPP_TOO_SMALL;
	return DPP_NO_OBSTACLE;
}

static void
plan_direction(DppPlanner *planner, DppNode *join, bool targets_outer)
{
	Plan *plan = join->plan;
	DppNode *source = list_nth(join->children, targets_outer ? 1 : 0);
	DppNode *target = list_nth(join->children, targets_outer ? 0 : 1);
	Direction direction = {planner,
						   join,
						   source,
						   target,
						   IsA(source->plan, Hash),
						   targets_outer && IsA(plan, NestLoop) &&
							   ((NestLoop *) plan)->nestParams != NIL};

	/* A nested loop's work on an outer row is mostly its inner side. */
	direction.route.work =
		Max(plan->total_cost - target->plan->total_cost - source->plan->total_cost, 0);
	if (!targets_outer && !IsA(plan, NestLoop))
		direction.route.work *=
			target->plan->plan_rows / (target->plan->plan_rows + source->plan->plan_rows + 1);
	if (ends_at_first_match(&direction))
		direction.route.work = 0;
	if (direction.is_build)
		direction.source = linitial(source->children);

	direction.route.obstacle = find_obstacle(&direction, targets_outer);
	if (direction.route.obstacle != DPP_NO_OBSTACLE && !planner->is_explaining)
		return;

	foreach_ptr(DppFilterPlan, filter, find_filters(&direction))
	{
		DppCandidate *candidate =
			dpp_candidate_create(DPP_FROM_JOIN, join, list_make1(filter), filter->match);

		dpp_trace(planner, candidate, target, filter->match, direction.route);
		candidate->is_obvious = dpp_is_tuple_match(filter->match) ||
								(!has_partitioned_target(candidate) &&
								 target->plan->total_cost < source->plan->total_cost &&
								 !direction.is_build && !direction.is_parameterized);
		if (candidate->targets == NIL)
			continue;
		if (!direction.is_build)
			run_source_first(&direction, candidate, filter);
		else if (!dpp_decide_before_workers(planner, candidate, direction.source))
			reuse_build(&direction, candidate, filter);
	}
}

/* The side that is hashed, or else the smaller one, gets the first chance to be the source. */
void
dpp_plan_join(DppPlanner *planner, DppNode *join)
{
	Plan *plan = join->plan;
	bool outer_first =
		IsA(plan, HashJoin) || innerPlan(plan)->plan_rows <= outerPlan(plan)->plan_rows;

	plan_direction(planner, join, outer_first);
	plan_direction(planner, join, !outer_first);
}
