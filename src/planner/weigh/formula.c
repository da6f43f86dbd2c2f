/*
 * formula.c
 *	  The arithmetic of a filter's benefit.  See formula.h.
 *
 * Say a join keeps 7 of the 365 rows of a calendar, and the sales have a
 * partition for each month.  Then 2% of the sales pass.  Seven scattered days
 * would hit 46% of the partitions, and seven days in a row about 10%.  The saving
 * is the cost of the other partitions, and the work on the rows that are removed.
 */
#include "postgres.h"

#include <math.h>

#include "pg_dpp/planner/formula.h"

/* The share of rows assumed to pass where statistics do not tell. */
#define UNKNOWN_SHARE 0.5
#define THRESHOLD_SHARE 0.1

/* A column with this correlation follows the physical order. */
#define HIGH_CORRELATION 0.8

/* Keys that look useless may still be clustered.  Finding out may cost this share of a scan. */
#define BET_SHARE 0.05

/* Loading one partition's bounds, in a process that has not planned the query. */
#define BOUNDS_COST 0.5

/* How many keys arrive, and which share of the target's rows has one of them. */
DppKeyEstimate
dpp_estimate_keys(const DppKeyFigures *figures)
{
	DppKeyEstimate estimate = {
		.keys = figures->rows, .share = UNKNOWN_SHARE, .is_clustered = figures->are_ranges};
	double offered = figures->source_distinct;
	double wanted = figures->target_distinct;

	if (figures->is_threshold)
		return (DppKeyEstimate){.keys = 1, .share = THRESHOLD_SHARE, .is_clustered = true};
	if (offered <= 0)
	{
		if (wanted > 0)
			estimate.share = Min(estimate.keys / wanted, UNKNOWN_SHARE);
		return estimate;
	}

	/* A key is missing only if all the rows that have it are. */
	double kept = Min(figures->rows / figures->source_tuples, 1);

	estimate.keys = Max(offered * (1 - pow(1 - kept, figures->source_tuples / offered)), 1);
	estimate.is_restricted = kept < DPP_USELESS_SHARE;
	estimate.is_clustered = figures->correlation >= HIGH_CORRELATION;
	estimate.share = estimate.keys / Max(wanted, offered);
	if (wanted <= 0)
		estimate.share = Min(estimate.share, UNKNOWN_SHARE);
	return estimate;
}

/* For a conjunct that passes the keys of one filter or of another. */
DppKeyEstimate
dpp_either_keys(DppKeyEstimate a, DppKeyEstimate b)
{
	return (DppKeyEstimate){.keys = a.keys + b.keys,
							.share = Min(a.share + b.share, 1),
							.is_clustered = a.is_clustered && b.is_clustered,
							.is_restricted = a.is_restricted || b.is_restricted};
}

/* Scattered keys hit pieces at random.  Keys that lie in order in their table may form one run. */
static double
share_read(const DppSiteFigures *site, DppKeyEstimate keys)
{
	if (site->is_remote)
		return keys.share;
	if (!site->has_bounds && !site->has_ranges)
		return 1;
	if (!site->has_bounds || site->partitions == 1)
		return (1 + keys.share) / 2;

	double scattered = 1 - pow(1 - 1 / site->partitions, keys.keys);
	double clustered = Min(keys.share + 1 / site->partitions, scattered);

	return keys.is_clustered && !site->is_hashed ? (scattered + clustered) / 2 : scattered;
}

/* Clustered keys still hit every hash partition, so there the bet must repay loading the bounds. */
static bool
is_worth_a_bet(const DppSiteFigures *site, DppKeyEstimate keys)
{
	if (!site->has_bounds && !site->has_ranges && !site->may_learn && !site->is_remote)
		return false;
	if (site->is_only_hashed && BET_SHARE * site->cost < BOUNDS_COST * site->partitions)
		return false;
	return keys.is_restricted || keys.share < DPP_USELESS_SHARE;
}

/* What a filter with these keys saves at a target. */
DppSaving
dpp_estimate_saving(const DppSiteFigures *site, DppKeyEstimate keys)
{
	double skipped = 1 - share_read(site, keys);
	double removed = site->rows > 0 ? (1 - keys.share) * site->tested_rows / site->rows : 0;
	DppSaving saving = {.removed_share = Max(skipped, removed)};

	if (keys.share < DPP_USELESS_SHARE)
		saving.cost =
			site->runs * skipped * site->cost +
			saving.removed_share * (site->work_above + site->runs * site->rows * site->row_cost);
	if (is_worth_a_bet(site, keys))
		saving.cost = Max(saving.cost, site->runs * BET_SHARE * site->cost);
	return saving;
}
