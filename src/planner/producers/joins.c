/*
 * joins.c
 *	  The producer for joins: a row without a partner cannot matter.
 *
 * Either side may be the "source" of keys for the other, unless the join keeps the
 * other's unmatched rows.  A hash join's build side is reused as it streams into
 * the hash table.  Any other source must run before the target: its rows are
 * stored, or it is run a second time.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/planner/changes.h"
#include "pg_dpp/planner/find.h"
#include "pg_dpp/planner/hints.h"
#include "pg_dpp/planner/weigh.h"
#include "pg_dpp/settings.h"

/* A second run is kept in reserve only for a filter that passes at most this share. */
#define RESERVE_SHARE 0.25

/* Stored rows are wasted only if the other side is empty, so they may cost all of its sure work. */
#define SPOOL_ALLOWANCE 4

/* The options of a candidate, the preferred ones first. */
enum
{
	BEFORE_WORKERS,
	REUSED,
	SECOND_RUN,
	STORED,
	RESERVE,
};

static Expr *
swap_side(Expr *node, void *unused)
{
	Var *var = (Var *) node;

	return (Expr *) makeVar(dpp_other_side(var->varno), var->varattno, var->vartype, var->vartypmod,
							var->varcollid, 0);
}

/* The side that gives the keys for "target".  For a build side, that is what the Hash reads. */
static DppNode *
source_for(const DppNode *target)
{
	DppNode *source = dpp_child(target->parent, dpp_other_side(dpp_side_of(target)));

	return IsA(source->plan, Hash) ? linitial(source->children) : source;
}

/* Is this the outer side of a nested loop, whose rows are parameters of the inner side? */
static bool
feeds_loop(const DppNode *target)
{
	Plan *join = target->parent->plan;

	return dpp_side_of(target) == OUTER_VAR && IsA(join, NestLoop) &&
		   ((NestLoop *) join)->nestParams != NIL;
}

/* The filters that the join's conditions give for one side. */
static List *
find_filters(DppPlanner *planner, const DppNode *target)
{
	Plan *join = target->parent->plan;
	List *clauses = NIL;
	List *params = NIL;
	List *values = NIL;

	foreach_ptr(Expr, clause, dpp_join_clauses(join))
	{
		Expr *hint = planner->has_hints ? dpp_hint_argument(clause) : NULL;

		clauses = hint != NULL ? list_concat(clauses, make_ands_implicit(hint)) :
								 lappend(clauses, clause);
	}
	if (dpp_side_of(target) == INNER_VAR)
		clauses = (List *) dpp_replace_nodes((Expr *) clauses, T_Var, swap_side, NULL);

	List *filters = dpp_filters_from_clauses(planner, clauses, source_for(target), NULL);

	if (!feeds_loop(target))
		return filters;
	foreach_node(NestLoopParam, param, ((NestLoop *) join)->nestParams)
	{
		params = lappend_int(params, param->paramno);
		values = lappend(values, param->paramval);
	}
	return list_concat(filters,
					   dpp_filters_from_params(planner, source_for(target), params, values));
}

/* The planner costs such a loop for many comparisons, though a few rows may be all that it reads. */
static bool
ends_at_first_match(const DppNode *join)
{
	const NestLoop *loop = (const NestLoop *) join->plan;

	return IsA(loop, NestLoop) && loop->nestParams == NIL &&
		   (loop->join.jointype == JOIN_SEMI || loop->join.jointype == JOIN_ANTI ||
			join->share < 1);
}

/* The join's own work on the rows of one side.  A loop's on an outer row is mostly its inner side. */
static Cost
work_on_side(const DppNode *target)
{
	const Plan *join = target->parent->plan;
	Cost work =
		Max(join->total_cost - outerPlan(join)->total_cost - innerPlan(join)->total_cost, 0);

	if (ends_at_first_match(target->parent))
		return 0;
	if (dpp_side_of(target) == OUTER_VAR || IsA(join, NestLoop))
		return work;
	return work * innerPlan(join)->plan_rows /
		   (innerPlan(join)->plan_rows + outerPlan(join)->plan_rows + 1);
}

/* The candidates for filtering one side of a join. */
static List *
find_for_side(DppPlanner *planner, DppNode *join, int side)
{
	DppNode *target = dpp_child(join, side);
	DppNode *source = source_for(target);
	bool is_build = source->parent != join;
	Cost work = work_on_side(target);
	DppReason objection = DPP_NO_OBSTACLE;
	List *candidates = NIL;

	/*
	 * How much of the source is read, and how often, depends on the target's rows.  A build is
	 * read whole, but in which of several runs depends on them too.
	 */
	bool is_paced = is_build ? join->is_rescanned && !bms_is_empty(join->plan->extParam) :
							   !(IsA(join->plan, NestLoop) && side == INNER_VAR);

	if (dpp_join_preserves(join->plan, side))
		objection = DPP_SIDE_IS_PRESERVED;
	else if (work + target->plan->total_cost * target->loops / join->loops < DPP_MIN_SAVING &&
			 !dpp_force && !dpp_traits(planner, target)->reads_cte)
		objection = DPP_TOO_SMALL;
	if (objection != DPP_NO_OBSTACLE && !planner->is_explaining)
		return NIL;

	foreach_ptr(DppWanted, filter, find_filters(planner, target))
	{
		DppCandidate *candidate = dpp_candidate(join, target, filter->match, list_make1(filter));

		candidate->discarding = dpp_join_clauses(join->plan);

		candidate->paced = is_paced ? source : NULL;
		candidate->objection = objection;
		candidate->work = work;
		candidate->is_obvious = dpp_is_tuple_match(filter->match) ||
								(!is_build && !feeds_loop(target) &&
								 target->plan->total_cost < source->plan->total_cost);
		candidates = lappend(candidates, candidate);
	}
	return candidates;
}

/* The side that is hashed, or else the smaller one, gets the first chance to be the source. */
static List *
find_candidates(DppPlanner *planner, DppNode *node)
{
	Plan *join = node->plan;

	if (!dpp_is_join(join))
		return NIL;

	int first = IsA(join, HashJoin) || innerPlan(join)->plan_rows <= outerPlan(join)->plan_rows ?
					OUTER_VAR :
					INNER_VAR;
	List *candidates = find_for_side(planner, node, first);

	return list_concat(candidates, find_for_side(planner, node, dpp_other_side(first)));
}

/*
 * The options for reusing a hash join's build.  A join that would first look for
 * a probe row may be made to build at once, but that is wasted if the probe side
 * is empty.  A costly build therefore waits until the search has taken a while.
 */
static List *
build_options(const DppCandidate *candidate, const DppWanted *filter)
{
	DppNode *join = candidate->owner;
	Cost cost = innerPlan(join->plan)->total_cost;
	DppWay *ahead = dpp_way_through(filter, DPP_COLLECT_STREAM, DPP_AHEAD, join);
	DppWay *when_due = dpp_way_through(filter, DPP_COLLECT_STREAM, DPP_WHEN_DUE, join);
	DppOption *as_planned =
		dpp_option(dpp_way_through(filter, DPP_COLLECT_STREAM, DPP_AS_PLANNED, join), REUSED);
	List *options = NIL;

	if (!dpp_may_probe_first(join->plan) || dpp_changes(join)->builds_first)
		return list_make1(as_planned);

	/* In parallel mode a Parallel Hash is built first in any case. */
	if (join->plan->parallel_aware || dpp_can_afford(cost, dpp_sure_work(candidate->start, false)))
		return list_make2(dpp_option(ahead, REUSED), as_planned);

	when_due->collect.delay = dpp_buffers_to_pay(cost, join);
	options = list_make1(dpp_option(when_due, REUSED));
	if (dpp_can_afford(cost, dpp_sure_work(candidate->start, true)))
		options = lappend(options, dpp_option(ahead, REUSED));
	return lappend(options, as_planned);
}

/* Only one side can run first, and a Parallel Hash needs the keys of every participant. */
static bool
can_store(const DppNode *source, const DppNode *target)
{
	const Plan *join = source->parent->plan;
	const DppNode *other = IsA(target->plan, Hash) ? linitial(target->children) : target;

	if (dpp_changes(other)->collector != NULL || join->parallel_aware)
		return false;
	return !IsA(join, NestLoop) || dpp_side_of(source) == OUTER_VAR ||
		   (IsA(source->plan, Material) && !feeds_loop(target));
}

/* The options for storing the source's rows: before the target starts, or when a loop asks. */
static List *
spool_options(const DppCandidate *candidate, const DppWanted *filter)
{
	DppNode *join = candidate->owner;
	DppNode *source = source_for(candidate->start);
	bool is_stored = dpp_changes(source)->collector != NULL;
	int rank =
		is_stored || IsA(source->plan, Sort) || IsA(source->plan, Material) ? REUSED : STORED;
	List *options = NIL;

	if (((DppStop *) linitial(filter->stops))->site != NULL || !can_store(source, candidate->start))
		return NIL;

	/* Rows that a Limit would have spared must now be made. */
	DppWay *ahead = dpp_way_through(filter, DPP_COLLECT_SPOOL, DPP_AHEAD, join);
	Cost rest = is_stored ? 0 : source->plan->total_cost - source->plan->startup_cost;
	Cost sure_work = dpp_sure_work(candidate->start, true);
	bool starts_first = dpp_side_of(source) == OUTER_VAR && !IsA(join->plan, HashJoin);

	ahead->cost = rest * (ends_at_first_match(join) ? 1 : 1 - source->share);
	if (source->may_stop_early && !dpp_can_afford(rest, sure_work))
		return NIL;
	if (is_stored || starts_first ||
		dpp_can_afford(source->plan->total_cost, SPOOL_ALLOWANCE * sure_work))
		options = list_make1(dpp_option(ahead, rank));
	if (IsA(join->plan, NestLoop) && !starts_first)
	{
		DppWay *as_planned = dpp_way_through(filter, DPP_COLLECT_SPOOL, DPP_AS_PLANNED, join);

		as_planned->cost = ahead->cost;
		options = lappend(options, dpp_option(as_planned, STORED));
	}
	return options;
}

/*
 * A nested loop is chosen for few outer rows, and that estimate is often far too
 * low.  So a second run that would pay if all of the scan's rows came through is
 * kept in reserve, until the loop has cost several times what the run will.
 */
static DppOption *
reserve_option(DppPlanner *planner, const DppWay *run, const DppTarget *target)
{
	DppWay *way = memcpy(palloc(sizeof(DppWay)), run, sizeof(DppWay));
	DppOption *option = dpp_option(way, RESERVE);

	if (way->host->is_rescanned || way->host->is_parallel ||
		dpp_pass_share(planner, linitial(target->candidate->filters), way, target) > RESERVE_SHARE)
		return NULL;
	way->timing = DPP_WHEN_DUE;
	way->collect.delay = (int) Min(
		target->site->table->pages + dpp_buffers_to_pay(way->cost, way->host), PG_INT32_MAX);
	option->is_reserve = true;
	return option;
}

static List *
second_run_options(DppPlanner *planner, const DppCandidate *candidate, List *targets)
{
	Cost limit = dpp_force || planner->is_explaining ? HUGE_VAL : dpp_greatest_saving(targets);
	bool may_reserve = feeds_loop(candidate->start) && list_length(targets) == 1;
	List *options = NIL;

	foreach_ptr(DppWay, way,
				dpp_second_run_ways(planner, linitial(candidate->filters), candidate->owner,
									candidate->start, limit))
	{
		DppOption *reserve = may_reserve ? reserve_option(planner, way, linitial(targets)) : NULL;

		options = lappend(options, dpp_option(way, SECOND_RUN));
		if (reserve != NULL)
			options = lappend(options, reserve);
	}
	return options;
}

static List *
find_options(DppPlanner *planner, const DppCandidate *candidate, List *targets)
{
	const DppWanted *filter = linitial(candidate->filters);
	DppNode *source = source_for(candidate->start);

	if (source->parent == candidate->owner)
		return list_concat(spool_options(candidate, filter),
						   second_run_options(planner, candidate, targets));

	List *options = build_options(candidate, filter);
	DppOption *before_workers = list_length(targets) == 1 ?
									dpp_option_before_workers(planner, linitial(targets), source) :
									NULL;

	if (before_workers != NULL)
		options = lcons(before_workers, options);

	if (list_length(options) == 1 || !dpp_traits(planner, source->parent)->may_fail)
		return options;

	/* A build that may fail comes first only with a witness, but a second run of a part of it can. */
	DppWay *witness =
		dpp_is_gather(candidate->start->plan) ? dpp_witness_way(planner, candidate->owner) : NULL;

	if (witness != NULL)
	{
		DppWay *way = dpp_way_through(filter, DPP_COLLECT_STREAM, DPP_WHEN_DUE, candidate->owner);

		way->collect.delay = DPP_NEVER_DUE;
		way->witness = witness;
		options = lappend(options, dpp_option(way, STORED));
	}
	return list_concat(options, second_run_options(planner, candidate, targets));
}

const DppProducer dpp_joins_producer = {
	.name = "joins",
	.find_at_node = find_candidates,
	.options = find_options,
	.uses = DPP_USE_PIECES | DPP_USE_ROWS | DPP_USE_TUPLES,
	.is_final = true,
	.has_whole_keys = true,
};
