/*
 * settings.c
 *	  Random settings, as SET LOCAL statements.
 */
#include "settings.h"

#include "random.h"
#include "schema.h"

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

#define EARLY "{bounds|constraints|brin|btree_ends|btree_lookup|summaries|vectors|page_tests}"

/* Each is drawn on its own; the weight is its chance in a thousand. */
static const Form plan_settings[] = {
	{150, ALWAYS, SET("enable_hashjoin = off")},
	{250, ALWAYS, SET("enable_mergejoin = off")},
	{400, ALWAYS, SET("enable_nestloop = off")},
	{100, ALWAYS, SET("enable_seqscan = off")},
	{200, ALWAYS, SET("enable_indexscan = off")},
	{300, ALWAYS, SET("enable_bitmapscan = off")},
	{80, ALWAYS, SET("enable_{material|memoize|hashagg|incremental_sort} = off")},
	{20, ALWAYS, SET("enable_partition_pruning = off")},
	{30, ALWAYS, SET("constraint_exclusion = {on|off}")},
	{80, ALWAYS, SET("enable_partitionwise_join = on")},
	{150, ALWAYS, SET("enable_partitionwise_aggregate = on")},
	{80, ALWAYS, SET("enable_sort = off")},
	{150, ALWAYS, SET("plan_cache_mode = {auto|force_custom_plan}")},
	{150, ALWAYS, SET("join_collapse_limit = 1")},
	{100, ALWAYS, SET("{random_page_cost = 1|cpu_tuple_cost = 1|cpu_operator_cost = 0.1}")},
	{150, ALWAYS, SET("work_mem = '64kB'")},
	{300, ALWAYS, SET("pg_dpp.filter_memory_limit = '64kB'")},

	/* A technique that acts first leaves nothing for the others to get wrong. */
	{450, ALWAYS,
	 SET("pg_dpp.disabled_techniques = 'lookahead{||, " EARLY "|, " EARLY ", " EARLY "}'")},

	/* Starting workers takes longer than ten queries, so most parallel plans get none. */
	{50, ALWAYS, PARALLEL SET("max_parallel_workers = 0")},
	{10, ALWAYS, PARALLEL "{||" SET("parallel_leader_participation = off") "}"},
};

/* Settings that may change the plan, but not the answer. */
const char *
random_plan_settings(bool wants_workers, bool wants_lookahead)
{
	Text sql = {0};

	for (int i = 0; i < lengthof(plan_settings); i++)
	{
		if (random_below(1000) < plan_settings[i].weight)
			append_item(&sql, "", choose(plan_settings[i].sql));
	}
	if (wants_lookahead && chance(80))
		append(&sql, SET("pg_dpp.disabled_techniques = ''"));
	if (wants_workers && chance(30))
		append_item(&sql, "",
					choose(PARALLEL SET("max_parallel_workers = 2")
							   SET("parallel_leader_participation = off")));
	return text_string(&sql);
}

/* What all runs of a query share: the isolation level, the time zone and the role. */
const char *
random_context(bool as_reader)
{
	Text sql = {0};

	if (chance(6))
		append(&sql, "SET TRANSACTION ISOLATION LEVEL %s;\n",
			   choose("{REPEATABLE READ|SERIALIZABLE}"));
	if (chance(60))
		append(&sql, SET("TimeZone = '%s'"), ladder_zone());
	if (as_reader)
		append(&sql, SET("ROLE " READER));
	return text_string(&sql);
}
