/*
 * weighing.c
 *	  Checks the estimate of a filter's benefit against figures worked out by hand.
 */
#include "postgres.h"

#include <math.h>

#include "pg_dpp/planner/formula.h"

/* The server's own version is not linked in. */
#undef printf

static const struct
{
	const char *name;
	DppKeyFigures figures;
	double keys;
	double share;
} key_cases[] = {
	{"a week of a calendar",
	 {.rows = 7, .source_tuples = 365, .source_distinct = 365, .target_distinct = 365},
	 7,
	 7.0 / 365},
	{"a target with more values than the source",
	 {.rows = 10, .source_tuples = 100, .source_distinct = 100, .target_distinct = 1000},
	 10,
	 0.01},
	{"half of the rows, with each key twice",
	 {.rows = 100, .source_tuples = 200, .source_distinct = 100, .target_distinct = 100},
	 75,
	 0.75},
	{"more rows than the source has",
	 {.rows = 900, .source_tuples = 100, .source_distinct = 50, .target_distinct = 50},
	 50,
	 1},
	{"a target without statistics",
	 {.rows = 90, .source_tuples = 100, .source_distinct = 100},
	 90,
	 0.5},
	{"a source without statistics", {.rows = 20, .target_distinct = 400}, 20, 0.05},
	{"no statistics at all", {.rows = 20}, 20, 0.5},
	{"a threshold", {.rows = 5000, .is_threshold = true}, 1, 0.1},
};

#define SITE .cost = 1000, .rows = 50000, .runs = 1, .row_cost = 0.01

static const struct
{
	const char *name;
	DppSiteFigures site;
	DppKeyEstimate keys;
	double saving;
} saving_cases[] = {
	{"nothing to skip or to test", {SITE, .partitions = 1}, {.keys = 1, .share = 0.01}, 0},
	{"rows are tested",
	 {SITE, .partitions = 1, .tested_rows = 50000, .work_above = 500},
	 {.keys = 10, .share = 0.2},
	 800},
	{"one key in ten partitions",
	 {SITE, .partitions = 10, .has_bounds = true},
	 {.keys = 1, .share = 0.01},
	 1350},
	{"two scattered keys",
	 {SITE, .partitions = 10, .has_bounds = true},
	 {.keys = 2, .share = 0.01},
	 1215},
	{"two keys that lie together",
	 {SITE, .partitions = 10, .has_bounds = true},
	 {.keys = 2, .share = 0.01, .is_clustered = true},
	 1275},
	{"a hash scatters them",
	 {SITE, .partitions = 10, .has_bounds = true, .is_hashed = true},
	 {.keys = 2, .share = 0.01, .is_clustered = true},
	 1215},
	{"block ranges", {SITE, .partitions = 1, .has_ranges = true}, {.keys = 10, .share = 0.2}, 600},
	{"a shard", {SITE, .partitions = 1, .is_remote = true}, {.keys = 10, .share = 0.2}, 1200},
	{"all keys arrive",
	 {SITE, .partitions = 10, .has_bounds = true, .tested_rows = 50000},
	 {.keys = 900, .share = 0.95},
	 0},
	{"a bet on a restricted source",
	 {SITE, .partitions = 10, .has_bounds = true},
	 {.keys = 900, .share = 0.95, .is_restricted = true},
	 50},
	{"no bet on many small hash partitions",
	 {SITE, .partitions = 200, .has_bounds = true, .is_hashed = true, .is_only_hashed = true},
	 {.keys = 900, .share = 0.95, .is_restricted = true},
	 0},
};

static int failures;

static bool
is_near(double value, double expected)
{
	return fabs(value - expected) <= 1e-6 * Max(fabs(expected), 1);
}

static void
report(const char *name, bool is_right)
{
	printf("%s - %s\n", is_right ? "ok" : "not ok", name);
	failures += is_right ? 0 : 1;
}

int
main(void)
{
	for (size_t i = 0; i < lengthof(key_cases); i++)
	{
		DppKeyEstimate estimate = dpp_estimate_keys(&key_cases[i].figures);

		report(key_cases[i].name, is_near(estimate.keys, key_cases[i].keys) &&
									  is_near(estimate.share, key_cases[i].share));
	}
	for (size_t i = 0; i < lengthof(saving_cases); i++)
		report(saving_cases[i].name,
			   is_near(dpp_estimate_saving(&saving_cases[i].site, saving_cases[i].keys).cost,
					   saving_cases[i].saving));

	DppKeyEstimate either =
		dpp_either_keys((DppKeyEstimate){.keys = 3, .share = 0.7, .is_clustered = true},
						(DppKeyEstimate){.keys = 4, .share = 0.6});

	report("either of two filters",
		   is_near(either.keys, 7) && is_near(either.share, 1) && !either.is_clustered);
	return failures > 0 ? 1 : 0;
}
