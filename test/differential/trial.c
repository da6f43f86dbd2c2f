/*
 * trial.c
 *	  Runs one query in three ways, and judges the outcomes.
 *
 * The runs have pg_dpp off, on and forced, under the same planner settings.
 * Where stock gives rows, pg_dpp must give the same rows, no error, no notice
 * that stock did not give, as many calls of a volatile function, and leave the
 * same user and settings.  Where stock fails, pg_dpp may have removed the row
 * that it failed on.
 *
 * To test the tester, all three can be stock's instead, each under its own
 * settings: a difference then means that the query has no single answer, or
 * that stock is wrong, as it is for about one query in 15,000.
 */
#include "trial.h"

#include <stdlib.h>
#include <string.h>

#include "settings.h"

#define QUERY_CANCELED "57014"

#define HINT "dpp.optional("

/* How often a query is repeated to see which calls a race can make */
#define RACES 30

/* Stock has the shorter timeout, so that a slow query cannot pass for a fault. */
#define STOCK "SET LOCAL pg_dpp.enabled = off;\nSET LOCAL statement_timeout = '1s';\n"
#define ENABLED "SET LOCAL pg_dpp.enabled = on;\nSET LOCAL statement_timeout = '30s';\n"

#define SYNCHRONOUS "SET LOCAL enable_async_append = off;\n"

/* What an abandoned function call, or a second planning, might leave behind */
#define STATE_QUERY \
	"SELECT concat_ws(' ', current_user, current_setting('work_mem'),\n" \
	"  current_setting('search_path'), current_setting('TimeZone'), current_setting('DateStyle'),\n" \
	"  current_setting('extra_float_digits'), current_setting('client_min_messages'),\n" \
	"  current_setting('max_parallel_workers_per_gather'),\n" \
	"  pg_current_xact_id_if_assigned() IS NULL) AS " STATE_COLUMN ";\n"

/* A prepared statement outlives the transaction, and would keep its plan. */
#define CLEAN_UP "ROLLBACK;\nDEALLOCATE ALL;\n"

/* Only a commit warns of what the planner has leaked. */
#define COMMIT "COMMIT;\nDEALLOCATE ALL;\n"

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
	Run run = {.name = name, .settings = settings};

	run.script = format("BEGIN;\nSET LOCAL client_min_messages = notice;\n%s%s" STATE_QUERY "%s",
						settings, query.sql, query.writes ? CLEAN_UP : COMMIT);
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
		"42501", /* a new row is against a policy */
		"42704", /* a setting does not exist, in a branch that was taken after all */
		"42P21", /* strings of two collations meet */
		"42P22",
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

/* Compares two runs that both gave rows.  Returns the fault, or NULL. */
static const char *
judge_success(const Outcome *stock, const Outcome *outcome)
{
	const char *notice = extra_notice(&outcome->notices, &stock->notices);

	if (rows_differ(stock, outcome))
		return "different rows";
	if (strcmp(stock->state, outcome->state) != 0)
		return format("the session is left as \"%s\", not \"%s\"", outcome->state, stock->state);
	if (notice != NULL)
		return format("a notice that stock does not give, \"%s\"", notice);
	if (stock->effects != outcome->effects)
		return format("%ld volatile calls, not %ld", outcome->effects, stock->effects);
	return NULL;
}

static const char *
judge_pg_dpp(const Outcome *stock, const Outcome *outcome)
{
	if (outcome->warning != NULL && stock->warning == NULL)
		return "a warning that stock does not give";
	if (has_rows(outcome))
		return has_rows(stock) ? judge_success(stock, outcome) : NULL;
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
is_contradicted(const Outcome *stock, const char *context, Query query)
{
	Run plain = run_query("plain", format(STOCK "%s%s", context, plainest_plan), query);

	return rows_differ(&plain.outcome, stock);
}

/*
 * Does stock disagree with itself on which rows it evaluates?  A write that was
 * rolled back leaves a larger table, and so perhaps another plan; and workers
 * race.
 */
static bool
varies(const Run *stock, Query query)
{
	bool is_parallel = strstr(stock->script, "parallel_setup_cost") != NULL;

	for (int runs = is_parallel ? RACES : query.writes; runs > 0; runs--)
	{
		Outcome again = server_run(stock->script, query.ordered);

		if (!has_rows(&again))
			server_run(CLEAN_UP, false);
		if (!rows_differ(&stock->outcome, &again) && judge_pg_dpp(&stock->outcome, &again) != NULL)
			return true;
	}
	return false;
}

/*
 * Is a race all that makes the volatile calls or the notices differ?  An EXISTS over
 * asynchronous foreign scans tests their rows as they arrive, up to a match.  The
 * runs must then agree without such scans.  With them, some run with pg_dpp must
 * agree with some run of stock.
 */
static bool
calls_race(const Run *stock, const Run *run, Query query)
{
	Outcome but_for_calls = run->outcome;

	but_for_calls.effects = stock->outcome.effects;
	but_for_calls.notices = stock->outcome.notices;
	if (!query.may_be_async || !has_rows(&stock->outcome) || !has_rows(&run->outcome) ||
		judge_pg_dpp(&stock->outcome, &but_for_calls) != NULL)
		return false;

	Run in_turn = run_query(stock->name, format("%s" SYNCHRONOUS, stock->settings), query);
	Run ours = run_query(run->name, format("%s" SYNCHRONOUS, run->settings), query);

	if (!has_rows(&in_turn.outcome) || judge_pg_dpp(&in_turn.outcome, &ours.outcome) != NULL)
		return false;

	Outcome stocks[RACES] = {stock->outcome};
	Outcome others[RACES] = {run->outcome};

	for (int i = 1; i < RACES; i++)
	{
		stocks[i] = run_query(stock->name, stock->settings, query).outcome;
		others[i] = run_query(run->name, run->settings, query).outcome;
		if (!has_rows(&stocks[i]) || !has_rows(&others[i]))
			return false;
		for (int j = 0; j <= i; j++)
		{
			if (judge_pg_dpp(&stocks[i], &others[j]) == NULL ||
				judge_pg_dpp(&stocks[j], &others[i]) == NULL)
				return true;
		}
	}
	return false;
}

/* Returns the end of the parentheses that the text is inside. */
static const char *
closing_parenthesis(const char *at)
{
	for (int depth = 0; depth > 0 || *at != ')'; at++)
	{
		if (*at == '\'')
			at = strchr(at + 1, '\'');
		depth += (*at == '(') - (*at == ')');
	}
	return at;
}

/* Makes each hint true.  Under NOT, or with a volatile call, it is an ordinary condition. */
static const char *
without_hints(const char *sql)
{
	Text text = {0};

	for (const char *hint; (hint = strstr(sql, HINT)) != NULL; sql = hint + strlen(HINT))
	{
		const char *call = strstr(hint, "counted(");
		bool is_volatile = call != NULL && call < closing_parenthesis(hint + strlen(HINT));
		bool is_negated = hint - sql >= 4 && strncmp(hint - 4, "NOT ", 4) == 0;

		append(&text, "%.*s%s", (int) (hint - sql), sql,
			   is_volatile || is_negated ? HINT : "(true OR ");
	}
	return format("%s%s", text_string(&text), sql);
}

/*
 * Does stock do the same once the hints are taken out?  pg_dpp plans the joins as
 * if they were not there, and that plan may get to other rows.
 */
static bool
matches_unhinted(const Run *stock, const Outcome *outcome, Query query)
{
	const char *hinted = query.sql;

	query.sql = without_hints(hinted);
	if (strcmp(query.sql, hinted) == 0)
		return false;

	Outcome unhinted = run_query(stock->name, stock->settings, query).outcome;

	if (unhinted.ending != outcome->ending || judge_pg_dpp(&unhinted, outcome) != NULL)
		return false;
	return has_rows(outcome) || strcmp(unhinted.error, outcome->error) == 0;
}

/* Returns the fault in a run with pg_dpp, unless stock's own run is no standard. */
static const char *
judge_run(Trial *trial, const Run *run, const char *context, Query query)
{
	const Run *stock = &trial->runs[RUN_OFF];
	const Outcome *outcome = &run->outcome;
	const char *fault = judge_pg_dpp(&stock->outcome, outcome);

	if (fault == NULL)
		return NULL;
	if (rows_differ(&stock->outcome, outcome))
	{
		trial->stock_was_wrong = is_contradicted(&stock->outcome, context, query);
		return trial->stock_was_wrong ? NULL : fault;
	}
	if (matches_unhinted(stock, outcome, query))
		trial->hints_explain = true;
	else if (varies(stock, query) || calls_race(stock, run, query))
		trial->stock_varied = true;
	else
		return fault;
	return NULL;
}

Trial
run_trial(Query query, bool stock_only)
{
	const char *context = random_context(query.as_reader);
	const char *plans[RUNS];
	Trial trial = {0};
	const Outcome *stock = &trial.runs[RUN_OFF].outcome;

	/* All are drawn in any case, so that a seed gives the same queries either way. */
	for (int i = 0; i < RUNS; i++)
		plans[i] = random_plan_settings(query.wants_workers, query.wants_lookahead);

	for (int i = 0; i < RUNS; i++)
	{
		Run *run = &trial.runs[trial.run_count++];
		const char *fault = NULL;

		if (stock_only)
			*run =
				run_query(format("plan %d", i + 1), format(STOCK "%s%s", context, plans[i]), query);
		else
			*run = run_query(variants[i].name,
							 format("%s%s%s", variants[i].settings, context, plans[0]), query);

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
			fault = judge_run(&trial, run, context, query);
		}
		if (trial.fault == NULL)
			trial.fault = fault;
	}
	return trial;
}
