/*
 * benefit.c
 *	  Estimating what a filter saves and what it costs, in the planner's units.
 *
 * docs/architecture.md gives the formula.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/planner.h"
#include "pg_dpp/settings.h"
#include "pg_dpp/region.h"

/* The share of rows assumed to pass where statistics do not tell. */
#define UNKNOWN_PASS_SHARE 0.5
#define THRESHOLD_PASS_SHARE 0.1

/* A filter that passes more than this is no filter. */
#define USELESS_PASS_SHARE 0.9

/* Sending keys and testing them on another server repays only a filter that passes less. */
#define REMOTE_PASS_SHARE 0.5

/* Keys that look useless may still be clustered.  Finding out may cost this share of a scan. */
#define BET_SHARE 0.05

/* Loading one partition's bounds, in a process that has not planned the query. */
#define BOUNDS_COST 0.5

/* A column with this correlation follows the physical order. */
#define HIGH_CORRELATION 0.8

/* Collecting one row, in multiples of cpu_operator_cost. */
#define INTEGER_KEY_COST 0.5
#define OTHER_KEY_COST 4
#define FORMULA_COST 40
#define USER_FUNCTION_COST 400
#define SPOOL_COST 4

typedef struct KeyEstimate
{
	double keys;  /* how many arrive */
	double share; /* of the target's rows that have one */
	bool is_clustered;
	bool is_restricted; /* the source has a condition, which may be on the key itself */
} KeyEstimate;

static KeyEstimate
estimate_keys(DppPlanner *planner, const DppFilterPlan *filter, const DppTarget *target)
{
	const DppWay *way = filter->way;
	const DppStop *origin = way->stop->origin;
	KeyEstimate estimate = {way->rows, UNKNOWN_PASS_SHARE, filter->is_formula};
	double wanted = 0;
	double offered = 0;

	if (way->mode == DPP_COLLECT_THRESHOLD)
		return (KeyEstimate){1, THRESHOLD_PASS_SHARE, true};
	if (way->mode != DPP_COLLECT_SECOND_RUN && dpp_traits(planner, way->stop->node)->is_partial)
		estimate.keys *= way->stop->node->workers;
	if (target != NULL && !filter->is_formula && dpp_is_match((Node *) target->original))
		wanted = dpp_distinct_values(target->site->table,
									 linitial(((ScalarArrayOpExpr *) target->original)->args));

	if (origin != NULL)
	{
		dpp_site_describe(planner, origin->site);
		if (list_length(origin->columns) == 1 && !filter->is_formula)
			offered = dpp_distinct_values(origin->site->table, linitial(origin->columns));
	}
	if (origin == NULL || offered <= 0)
	{
		if (wanted > 0)
			estimate.share = Min(estimate.keys / wanted, UNKNOWN_PASS_SHARE);
		return estimate;
	}

	DppSite *source = origin->site;
	double rows = estimate.keys;

	/* A join above the source's scan may repeat its rows, but adds no key. */
	if (way->stop != origin && source->top->loops <= way->stop->node->loops)
		rows = Min(rows,
				   source->rows *
					   (dpp_traits(planner, source->top)->is_partial ? source->top->workers : 1));

	double kept = Min(rows / source->table->tuples, 1);

	estimate.keys = Max(offered * (1 - pow(1 - kept, source->table->tuples / offered)), 1);
	estimate.is_restricted = kept < USELESS_PASS_SHARE;
	estimate.is_clustered =
		dpp_column_correlation(source->table,
							   ((Var *) dpp_strip_relabel(linitial(origin->columns)))->varattno) >=
		HIGH_CORRELATION;
	estimate.share = estimate.keys / Max(wanted, offered);
	if (wanted <= 0)
		estimate.share = Min(estimate.share, UNKNOWN_PASS_SHARE);
	return estimate;
}

double
dpp_pass_share(DppPlanner *planner, const DppFilterPlan *filter, const DppTarget *target)
{
	return estimate_keys(planner, filter, target).share;
}

/* Scattered keys hit pieces at random.  Keys that lie in order in their table may form one run. */
static double
share_of_pieces_read(const DppSite *site, int statistics, KeyEstimate estimate)
{
	double pieces = list_length(site->members);

	if (!(statistics & dpp_declared_consumers()) || pieces == 1)
		return (1 + estimate.share) / 2;

	double scattered = 1 - pow(1 - 1 / pieces, estimate.keys);
	double clustered = Min(estimate.share + 1 / pieces, scattered);

	return estimate.is_clustered && !site->table->is_hashed ? (scattered + clustered) / 2 :
															  scattered;
}

static bool
can_test_rows(const DppTarget *target)
{
	foreach_ptr(DppAtom, atom, dpp_atoms(target->conjunct))
		if (atom->kind == DPP_ATOM_MATCH && dpp_term_is_cheap(atom->term))
			return target->site->sequential_rows > 0;
	return false;
}

/* Is the key the site's only partition key, and can nothing smaller than a partition be skipped? */
static bool
partitions_hold_whole_groups(const DppTarget *target)
{
	const DppSite *site = target->site;
	DppAtom atom;

	return list_length(site->table->keys) == 1 && dpp_block_columns(site) == NULL &&
		   !site->has_foreign && dpp_atom_parse(target->conjunct, &atom) && atom.order != NULL &&
		   atom.order->image_equal &&
		   equal(dpp_strip_relabel(atom.term), linitial(site->table->keys));
}

/* Clustered keys still hit every hash partition, so there the bet must repay loading the bounds. */
static bool
is_worth_a_bet(const DppSite *site, KeyEstimate estimate)
{
	if (site->table->is_hashed && list_length(site->table->keys) == 1 &&
		BET_SHARE * site->cost < BOUNDS_COST * list_length(site->members))
		return false;
	return estimate.is_restricted || estimate.share < USELESS_PASS_SHARE;
}

/* How often the target's scan runs for each time that the filter is made. */
static double
runs_per_filter(const DppCandidate *candidate, const DppSite *site)
{
	return Max(site->top->loops / candidate->owner->loops, 1) * site->top->share;
}

static void
weigh_target(DppPlanner *planner, const DppCandidate *candidate, DppTarget *target)
{
	DppSite *site = target->site;
	Bitmapset *columns = dpp_table_bounded_columns(site->table, target->conjunct);
	int statistics = dpp_site_consumers(site, columns);
	bool is_remote =
		candidate->origin != DPP_FROM_THRESHOLD && dpp_can_send(site, target->conjunct);
	KeyEstimate estimate = {0, 0, true};

	/* Several filters in one conjunct are alternatives. */
	foreach_ptr(DppFilterPlan, filter, candidate->filters)
	{
		KeyEstimate one = estimate_keys(planner, filter, target);

		estimate = (KeyEstimate){estimate.keys + one.keys, Min(estimate.share + one.share, 1),
								 estimate.is_clustered && one.is_clustered,
								 estimate.is_restricted || one.is_restricted};
	}

	if (dpp_is_tuple_match(((DppFilterPlan *) linitial(candidate->filters))->match))
		target->uses = (statistics & DPP_BOUNDS_CONSUMER) && site->table->has_composite_key &&
							   bms_membership(bms_intersect(columns, site->table->key_columns)) ==
								   BMS_MULTIPLE ?
						   DPP_USE_TUPLES :
						   0;
	else
		target->uses = (statistics != 0 || is_remote ? DPP_USE_PIECES : 0) |
					   (can_test_rows(target) ? DPP_USE_ROWS : 0);
	if (target->route.needs_whole_groups)
		target->uses &= DPP_USE_PIECES;

	if (target->route.needs_whole_groups && !partitions_hold_whole_groups(target))
		target->reason = DPP_MAY_FAIL_ABOVE;
	else if (is_remote && statistics == 0 && estimate.share > REMOTE_PASS_SHARE && !dpp_force)
		target->reason = DPP_NOT_SELECTIVE;
	else if (dpp_site_must_stay_bare(site))
		target->reason = DPP_CURSOR_NEEDS_SCAN;
	else if (target->uses == 0)
		target->reason = dpp_why_nothing_is_skipped(site, target->conjunct);
	if (target->reason != DPP_NO_OBSTACLE)
		return;

	double runs = runs_per_filter(candidate, site);
	double skipped = 0;
	double removed = 0;

	if (target->uses & (DPP_USE_PIECES | DPP_USE_TUPLES))
		skipped =
			1 - (is_remote ? estimate.share : share_of_pieces_read(site, statistics, estimate));
	if (target->uses & DPP_USE_ROWS)
		removed = (1 - estimate.share) * site->sequential_rows / site->rows;

	target->removed_share = Max(skipped, removed);
	target->saving = runs * skipped * site->cost +
					 target->removed_share * (target->route.work * site->top->share +
											  runs * site->rows * cpu_tuple_cost);
	if (estimate.share >= USELESS_PASS_SHARE)
		target->saving = 0;
	if ((statistics != 0 || is_remote) && is_worth_a_bet(site, estimate))
		target->saving = Max(target->saving, runs * BET_SHARE * site->cost);

	if ((target->saving < DPP_MIN_SAVING || planner->is_trivial) && !dpp_force)
		target->reason = estimate.share >= USELESS_PASS_SHARE ? DPP_NOT_SELECTIVE : DPP_TOO_SMALL;
}

/* A node that keeps rows would return those that the filter of an earlier run let through. */
static bool
could_replay_rows(DppPlanner *planner, const DppCandidate *candidate, const DppRoute *route)
{
	foreach_ptr(DppFilterPlan, filter, route->is_kept ? candidate->filters : NIL)
	{
		const DppWay *way = filter->way;
		const DppTraits *traits = dpp_traits(planner, way->stop->node);
		bool is_rescanned = candidate->owner->is_rescanned;

		if (is_rescanned && !bms_is_subset(way->params, route->renewed_by))
			return true;
		if (way->mode == DPP_COLLECT_SECOND_RUN)
			continue;
		if ((is_rescanned || planner->may_rewind) &&
			(traits->may_differ || way->stop->node->is_thinned))
			return true;
		if (is_rescanned && traits->is_partial && !candidate->owner->plan->parallel_aware)
			return true;
	}
	return false;
}

/* The same hazard from the other end: an earlier filter relies on the rows that this one would thin. */
static bool
thins_repeating_source(const DppCandidate *candidate, const DppSite *site)
{
	for (DppNode *node = site->top; node != NULL && node != candidate->owner;
		 node = dpp_node_above(node))
		if (node->must_repeat)
			return true;
	return false;
}

/* Only a type's own comparisons run on rows and bounds that a policy or a view hides. */
static bool
could_leak(const DppPlanner *planner, Expr *conjunct)
{
	foreach_ptr(DppAtom, atom, dpp_atoms(conjunct))
		if (!dpp_atom_is_discreet(atom, (void *) planner))
			return true;
	return false;
}

static Cost
collecting_cost(const DppFilterPlan *filter)
{
	DppAtom atom;
	double per_row = OTHER_KEY_COST;

	if (filter->is_formula)
		per_row = FORMULA_COST;
	else if (dpp_atom_parse(filter->match, &atom) && atom.order != NULL && atom.order->is_integer)
		per_row = INTEGER_KEY_COST;
	if (dpp_expression_risk((Node *) list_make2(filter->payload, filter->way->stop->columns)) ==
		DPP_RISK_USER)
		per_row += USER_FUNCTION_COST;
	if (filter->way->mode == DPP_COLLECT_SPOOL && filter->way->stop->node->collect == NULL &&
		!IsA(filter->way->stop->node->plan, Material))
		per_row += SPOOL_COST;
	return filter->way->cost + filter->way->rows * per_row * cpu_operator_cost;
}

/* No way to get the keys is worth more than this. */
Cost
dpp_greatest_saving(const DppCandidate *candidate)
{
	Cost total = 0;

	foreach_ptr(DppTarget, target, candidate->targets)
		if (target->route.obstacle == DPP_NO_OBSTACLE)
			total += target->route.work +
					 2 * runs_per_filter(candidate, target->site) * target->site->cost;
	return total;
}

/* Weighs a candidate with its filters' present ways.  Returns the saving less the cost. */
Cost
dpp_weigh(DppPlanner *planner, DppCandidate *candidate)
{
	Cost saving = 0;

	foreach_ptr(DppTarget, target, candidate->targets)
	{
		target->saving = 0;
		target->reason = target->route.obstacle;
		if (target->reason == DPP_NO_OBSTACLE &&
			(could_replay_rows(planner, candidate, &target->route) ||
			 thins_repeating_source(candidate, target->site)))
			target->reason = DPP_ROWS_ARE_KEPT;
		if (target->reason == DPP_NO_OBSTACLE && could_leak(planner, target->conjunct))
			target->reason = DPP_NOT_LEAKPROOF;
		if (target->reason == DPP_NO_OBSTACLE)
			weigh_target(planner, candidate, target);
		if (target->reason == DPP_NO_OBSTACLE)
			saving += target->saving;
	}

	candidate->cost = 0;
	foreach_ptr(DppFilterPlan, filter, candidate->filters)
		candidate->cost += collecting_cost(filter);
	return saving - candidate->cost;
}
