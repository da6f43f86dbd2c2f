/*
 * trial.c
 *	  Runs one query in three ways, and judges the outcomes.
 *
 * The runs have pg_dpp off, on and forced, under the same planner settings.
 * To test the tester, all three can be stock's instead, each under its own
 * settings: a difference then means that the query has no single answer, or
 * that stock is wrong, as it is for about one query in 15,000.
 */
#include "trial.h"

#include <stdlib.h>
#include <string.h>

#include "settings.h"

#define QUERY_CANCELED "57014"

/* Stock has the shorter timeout, so that a slow query cannot pass for a fault. */
#define STOCK "SET LOCAL pg_dpp.enabled = off;\nSET LOCAL statement_timeout = '3s';\n"
#define ENABLED "SET LOCAL pg_dpp.enabled = on;\nSET LOCAL statement_timeout = '30s';\n"

/* A prepared statement outlives the transaction, and would keep its plan. */
#define CLEAN_UP "ROLLBACK;\nDEALLOCATE ALL;\n"

static const struct
{
	const char *name;
	const char *settings;
} variants[RUNS] = {
	[RUN_OFF] = {"off", STOCK},
	[RUN_ON] = {"on", ENABLED},
	[RUN_FORCED] = {"forced", ENABLED "SET LOCAL pg_dpp.force = on;\n"},
};

static Run
run_query(const char *name, const char *settings, Query query)
{
	Run run = {.name = name, .script = format("BEGIN;\n%s%s" CLEAN_UP, settings, query.sql)};

	run.outcome = server_run(run.script, query.ordered);
	if (run.outcome.ending == ENDED_WITH_ERROR)
	{
		Outcome clean_up = server_run(CLEAN_UP, false);

		if (clean_up.ending == ENDED_WITH_SILENCE)
			run.outcome = clean_up;
	}
	return run;
}

/* Has a filter removed anything since the last call? */
static bool
counters_moved(void)
{
	static long long last;
	Outcome outcome = server_run(
		"SELECT partitions_skipped + blocks_skipped + rows_removed FROM dpp.stats", false);
	long long now = strtoll(outcome.first_row, NULL, 10);

	/* A new connection counts from zero. */
	bool moved = now != last && now > 0;

	last = now;
	return moved;
}

/*
 * Is this an error that some rows raise?  Whether a plan gets to those rows,
 * and to which of them first, is open.
 */
static bool
comes_from_data(const Outcome *outcome)
{
	static const char *const prefixes[] = {
		"0A",	 /* such as NaN cast to an integer */
		"21",	 /* too many rows match */
		"22",	 /* a value is out of range */
		"23",	 /* a row has no partition */
		"42P22", /* strings of two collations meet */
	};

	for (int i = 0; i < lengthof(prefixes); i++)
	{
		if (strncmp(outcome->sqlstate, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	}
	return false;
}

static bool
has_rows(const Outcome *outcome)
{
	return outcome->ending == ENDED_WITH_ROWS;
}

static bool
rows_differ(const Outcome *one, const Outcome *other)
{
	return has_rows(one) && has_rows(other) && one->digest != other->digest;
}

static const char *
judge_pg_dpp(const Outcome *stock, const Outcome *outcome)
{
	if (outcome->warning != NULL && stock->warning == NULL)
		return "a warning that stock does not give";
	if (has_rows(outcome))
		return rows_differ(stock, outcome) ? "different rows" : NULL;
	if (has_rows(stock))
		return "an error where stock gives rows";
	if (strcmp(stock->sqlstate, outcome->sqlstate) != 0 && !comes_from_data(outcome))
		return "an error other than stock's";
	return NULL;
}

static const char *
judge_stock(const Outcome *first, const Outcome *outcome)
{
	if (strncmp(outcome->sqlstate, "42", 2) == 0 && !comes_from_data(outcome))
		return "an invalid query";
	if (rows_differ(first, outcome))
		return "rows that depend on the plan";
	return NULL;
}

/*
 * Stock has wrong answers of its own: its indexes, pruning and merge joins take
 * timestamp and timestamptz to sort alike, which they do not where clocks
 * change.  An answer that a plan without them contradicts is no standard.
 */
static bool
is_contradicted(const Outcome *stock, const char *zone, Query query)
{
	Run plain = run_query("plain", format(STOCK "%s%s", zone, plainest_plan), query);

	return rows_differ(&plain.outcome, stock);
}

Trial
run_trial(Query query, bool stock_only)
{
	const char *zone = random_time_zone();
	const char *plans[RUNS];
	Trial trial = {0};
	const Outcome *stock = &trial.runs[RUN_OFF].outcome;

	/* All are drawn in any case, so that a seed gives the same queries either way. */
	for (int i = 0; i < RUNS; i++)
		plans[i] = random_plan_settings();

	for (int i = 0; i < RUNS; i++)
	{
		Run *run = &trial.runs[trial.run_count++];
		const char *fault = NULL;

		if (stock_only)
			*run = run_query(format("plan %d", i + 1), format(STOCK "%s%s", zone, plans[i]), query);
		else
			*run = run_query(variants[i].name,
							 format("%s%s%s", variants[i].settings, zone, plans[0]), query);

		if (run->outcome.ending == ENDED_WITH_SILENCE)
		{
			trial.fault = run->outcome.error;
			break;
		}
		if (strcmp(stock->sqlstate, QUERY_CANCELED) == 0)
			break;
		if (stock_only)
			fault = judge_stock(stock, &run->outcome);
		else if (i != RUN_OFF)
		{
			run->filtered = counters_moved();
			fault = judge_pg_dpp(stock, &run->outcome);
			if (rows_differ(stock, &run->outcome) && is_contradicted(stock, zone, query))
			{
				trial.stock_was_wrong = true;
				fault = NULL;
			}
		}
		if (trial.fault == NULL)
			trial.fault = fault;
	}
	return trial;
}
