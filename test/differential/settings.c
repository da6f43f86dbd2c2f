/*
 * settings.c
 *	  Random settings, as SET LOCAL statements.
 */
#include "settings.h"

#include "random.h"
#include "values.h"

#define SET(assignment) "SET LOCAL " assignment ";\n"

/* clang-format off */
#define PARALLEL \
	SET("max_parallel_workers_per_gather = {1|2}") \
	SET("parallel_setup_cost = {0|0|1|10}") \
	SET("parallel_tuple_cost = {0|0.01}") \
	SET("min_parallel_table_scan_size = 0") \
	SET("min_parallel_index_scan_size = 0") \
	"{||" SET("enable_parallel_hash = off") "}" \
	"{|||" SET("enable_parallel_append = off") "}"

const char *const plainest_plan =
	SET("enable_partition_pruning = off")
	SET("constraint_exclusion = off")
	SET("enable_indexscan = off")
	SET("enable_bitmapscan = off")
	SET("enable_mergejoin = off");
/* clang-format on */

/* Each is drawn on its own; the weight is its chance in a thousand. */
static const Form plan_settings[] = {
	{150, ALWAYS, SET("enable_hashjoin = off")},
	{250, ALWAYS, SET("enable_mergejoin = off")},
	{400, ALWAYS, SET("enable_nestloop = off")},
	{100, ALWAYS, SET("enable_seqscan = off")},
	{200, ALWAYS, SET("enable_indexscan = off")},
	{300, ALWAYS, SET("enable_bitmapscan = off")},
	{80, ALWAYS, SET("enable_{material|memoize|hashagg|sort|incremental_sort} = off")},
	{20, ALWAYS, SET("enable_partition_pruning = off")},
	{30, ALWAYS, SET("constraint_exclusion = {on|off}")},
	{80, ALWAYS, SET("enable_partitionwise_join = on")},
	{80, ALWAYS, SET("enable_partitionwise_aggregate = on")},
	{150, ALWAYS, SET("join_collapse_limit = 1")},
	{100, ALWAYS, SET("{random_page_cost = 1|cpu_tuple_cost = 1|cpu_operator_cost = 0.1}")},
	{150, ALWAYS, SET("work_mem = '64kB'")},
	{300, ALWAYS, SET("pg_dpp.filter_memory_limit = '64kB'")},

	/* Starting workers takes longer than ten queries, so most parallel plans get none. */
	{50, ALWAYS, PARALLEL SET("max_parallel_workers = 0")},
	{10, ALWAYS, PARALLEL "{||" SET("parallel_leader_participation = off") "}"},
};

/* Settings that may change the plan, but not the answer. */
const char *
random_plan_settings(void)
{
	Text sql = {0};

	for (int i = 0; i < lengthof(plan_settings); i++)
	{
		if (random_below(1000) < plan_settings[i].weight)
			append_item(&sql, "", choose(plan_settings[i].sql));
	}
	return text_string(&sql);
}

const char *
random_time_zone(void)
{
	return chance(60) ? format(SET("TimeZone = '%s'"), ladder_zone()) : "";
}
