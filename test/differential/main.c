/*
 * main.c
 *	  A seeded differential tester: pg_dpp must not change any query's answer.
 *
 * The work goes in rounds of one random schema and a few hundred queries.  Each
 * round has its own seed, one more than the last, so a fault late in a long run
 * can be replayed in seconds.
 *
 * Reproducers and the closing figures go to standard output, as a script that
 * psql can run.  The exit status is 1 after a fault, and 2 if the tester could
 * not work.
 */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "trial.h"

/* Enough to make up for building the schema */
#define QUERIES_PER_ROUND 300

/* Dropped schemas bloat the catalogs, and a test server may have no autovacuum. */
#define ROUNDS_PER_VACUUM 25

/* In mode "learned": often enough to meet each change, and seldom enough to learn in between */
#define PERCENT_CHANGES 10

static const char usage[] =
	"usage: differential [OPTION]...\n"
	"Compares random queries with pg_dpp off, on and forced.  Connects as a superuser\n"
	"to the UTF8 database that PGHOST, PGDATABASE and so on name, and replaces its\n"
	"schema \"differential\".  Creates the role " READER ".\n"
	"\n"
	"  --mode joins      joins, subqueries, Top-K, min/max and writes (the default)\n"
	"  --mode rewriter   nested predicates on one finely split table\n"
	"  --mode learned    both, on tables that are vacuumed and written to between the\n"
	"                    queries; the server should preload pg_dpp\n"
	"  --seed N          the seed of the first round (1)\n"
	"  --queries N       how many queries to compare (10000)\n"
	"  --keep-going      do not stop at the first fault\n"
	"  --foreign         put some partitions behind postgres_fdw, on the same server\n"
	"  --probe-all       put functions that report their calls into every query\n"
	"  --stock           test the tester: compare three stock plans, without pg_dpp\n"
	"  --verbose         print every query and its outcome\n";

typedef struct Mode
{
	const char *name;
	Schema (*schema)(const Features *features);
	Query (*query)(const Schema *schema, const Features *features);
	bool changes_tables;
} Mode;

static const Mode modes[] = {
	{"joins", star_schema, join_query, false},
	{"rewriter", fine_schema, predicate_query, false},
	{"learned", vacuumed_schema, mixed_query, true},
};

typedef struct Tester
{
	const Mode *mode;
	long seed; /* of the current round */
	long wanted;
	int keep_going;
	int foreign;
	int probe_all;
	int stock_only;
	int verbose;

	Features features;
	const char *session_setup;
	FILE *history; /* what a round has run since its schema was built, if that matters */

	long queries;
	long with_rows;
	long stock_errors;
	long stock_wrong;
	long stock_varied;
	long hints_explain;
	long filtered[RUNS];
	long faults;
} Tester;

static long
parse_number(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (end == text || *end != '\0' || number < 0)
		fatal("\"%s\" is not a whole number", text);
	return number;
}

static const Mode *
parse_mode(const char *name)
{
	for (int i = 0; i < lengthof(modes); i++)
	{
		if (strcmp(modes[i].name, name) == 0)
			return &modes[i];
	}
	fatal("there is no mode \"%s\"", name);
}

static void
parse_options(Tester *tester, int argc, char **argv)
{
	const struct option options[] = {
		{"mode", required_argument, NULL, 'm'},
		{"seed", required_argument, NULL, 's'},
		{"queries", required_argument, NULL, 'q'},
		{"keep-going", no_argument, &tester->keep_going, 1},
		{"foreign", no_argument, &tester->foreign, 1},
		{"probe-all", no_argument, &tester->probe_all, 1},
		{"stock", no_argument, &tester->stock_only, 1},
		{"verbose", no_argument, &tester->verbose, 1},
		{"help", no_argument, NULL, 'h'},
		{0},
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
	{
		switch (option)
		{
			case 0:
				break;
			case 'm':
				tester->mode = parse_mode(optarg);
				break;
			case 's':
				tester->seed = parse_number(optarg);
				break;
			case 'q':
				tester->wanted = parse_number(optarg);
				break;
			case 'h':
				fputs(usage, stdout);
				exit(EXIT_SUCCESS);
			default:
				fatal("try --help");
		}
	}
	if (optind < argc)
		fatal("unexpected argument \"%s\"", argv[optind]);
}

static bool
server_has(const char *query)
{
	return server_run(query, false).rows > 0;
}

static void
start_session(Tester *tester)
{
	tester->session_setup =
		format("SET client_min_messages = warning;\n%s%s%s"
			   "SELECT FROM set_config('differential.leader', pg_backend_pid()::text, false);\n"
			   "SET search_path = differential;\n"
			   "SET TimeZone = 'UTC';\n"
			   "SET jit = off;\n"
			   "SET max_parallel_workers_per_gather = 0;\n"
			   "SET plan_cache_mode = force_generic_plan;\n"
			   "SET pg_dpp.enabled = off;\n"
			   "SET pg_dpp.force = off;\n",
			   role_prelude,
			   tester->stock_only ? "" : "CREATE EXTENSION IF NOT EXISTS pg_dpp;\nLOAD 'pg_dpp';\n",
			   tester->foreign ? loopback_prelude : "");
	server_connect(tester->session_setup);
	tester->features.foreign = tester->foreign;
	tester->features.probe_all = tester->probe_all;
	tester->features.hints = server_has("SELECT 'dpp.optional(bool)'::regprocedure");
}

static void
print_outcome(const Run *run)
{
	const Outcome *outcome = &run->outcome;

	if (outcome->ending == ENDED_WITH_ROWS)
		printf("-- %s: %ld rows, digest %016llx\n", run->name, outcome->rows,
			   (unsigned long long) outcome->digest);
	else
		printf("-- %s: error %s: %s\n", run->name, outcome->sqlstate, outcome->error);
	if (outcome->warning != NULL)
		printf("-- %s: warning: %s\n", run->name, outcome->warning);
}

static void
print_history(FILE *history)
{
	rewind(history);
	for (int byte; (byte = getc(history)) != EOF;)
		putchar(byte);
	fseek(history, 0, SEEK_END);
}

/*
 * The replay also repeats the queries before this one.  The script does so only
 * where they may have taught pg_dpp something.
 */
static void
print_reproducer(const Tester *tester, const Schema *schema, const Trial *trial, int number)
{
	printf("-- FAULT: %s\n", trial->fault);
	printf("-- replay: differential --mode %s --seed %ld --queries %d%s%s%s%s\n",
		   tester->mode->name, tester->seed, number, tester->foreign ? " --foreign" : "",
		   tester->probe_all ? " --probe-all" : "", tester->stock_only ? " --stock" : "",
		   tester->keep_going ? " --keep-going" : "");
	for (int i = 0; i < trial->run_count; i++)
		print_outcome(&trial->runs[i]);
	printf("%s%s", tester->session_setup, schema_prelude);
	for (int i = 0; i < schema->facts + schema->dimensions; i++)
	{
		if (tester->history != NULL ||
			strstr(trial->runs[RUN_OFF].script, schema->tables[i].name) != NULL)
			printf("%s", schema->tables[i].sql);
	}
	if (tester->history != NULL)
		print_history(tester->history);
	for (int i = 0; i < trial->run_count; i++)
		printf("\n-- %s\n%s", trial->runs[i].name, trial->runs[i].script);
	printf("\n");
	fflush(stdout);
}

static void
run_setup(const Tester *tester, const char *sql)
{
	Outcome outcome = server_run_with_vacuums(sql);

	if (outcome.ending == ENDED_WITH_ROWS)
		return;
	printf("%s%s%s", tester->session_setup, schema_prelude, sql);
	fatal("could not build the schema of seed %ld: %s", tester->seed, outcome.error);
}

static void
count_trial(Tester *tester, const Trial *trial)
{
	const Outcome *stock = &trial->runs[RUN_OFF].outcome;

	tester->queries++;
	tester->with_rows += stock->ending == ENDED_WITH_ROWS && stock->rows > 0;
	tester->stock_errors += stock->ending == ENDED_WITH_ERROR;
	tester->stock_wrong += trial->stock_was_wrong;
	tester->stock_varied += trial->stock_varied;
	tester->hints_explain += trial->hints_explain;
	tester->faults += trial->fault != NULL;
	for (int i = 0; i < trial->run_count; i++)
		tester->filtered[i] += trial->runs[i].filtered;
}

static bool
is_finished(const Tester *tester)
{
	return tester->queries >= tester->wanted || (tester->faults > 0 && !tester->keep_going);
}

/*
 * Changes a table for good.  Most changes that fail, as for want of a partition,
 * just do not happen; one that has emptied its table leaves it empty.
 */
static void
change_table(Tester *tester, const Schema *schema)
{
	const char *sql = format("DROP TABLE IF EXISTS pg_temp.copy;\n%s", lasting_change(schema));

	fprintf(tester->history, "\n-- change\n%s", sql);
	if (server_run_with_vacuums(sql).ending == ENDED_WITH_SILENCE)
		fatal("lost the server in seed %ld, at: %s", tester->seed, sql);
}

static void
test_query(Tester *tester, const Schema *schema, int number)
{
	MemoryMark mark = memory_mark();

	/* With a seed of its own, a query does not depend on how the ones before it went. */
	random_seed(scramble((uint64_t) tester->seed) + (uint64_t) number);
	if (tester->mode->changes_tables && chance(PERCENT_CHANGES))
		change_table(tester, schema);

	Query query = tester->mode->query(schema, &tester->features);
	Trial trial = run_trial(query, tester->stock_only);

	count_trial(tester, &trial);
	if (tester->verbose)
	{
		printf("\n-- seed %ld, query %d\n%s", tester->seed, number, query.sql);
		for (int i = 0; i < trial.run_count; i++)
			print_outcome(&trial.runs[i]);
	}
	if (trial.fault != NULL)
		print_reproducer(tester, schema, &trial, number);
	if (tester->history != NULL)
		fprintf(tester->history, "\n-- query %d\n%s", number,
				trial.runs[trial.run_count - 1].script);

	/* A fault may have left the session in any state, or the server in recovery. */
	if (trial.fault != NULL && !is_finished(tester))
	{
		if (trial.runs[trial.run_count - 1].outcome.ending != ENDED_WITH_SILENCE)
			server_disconnect();
		server_connect(tester->session_setup);
	}
	memory_release(mark);
}

static void
test_round(Tester *tester)
{
	MemoryMark mark = memory_mark();

	random_seed((uint64_t) tester->seed);

	Schema schema = tester->mode->schema(&tester->features);

	run_setup(tester, schema_prelude);
	if (tester->seed % ROUNDS_PER_VACUUM == 0)
	{
		run_setup(tester, "VACUUM;\n");
		fprintf(stderr, "%ld of %ld queries, %ld faults\n", tester->queries, tester->wanted,
				tester->faults);
	}
	for (int i = 0; i < schema.facts + schema.dimensions; i++)
		run_setup(tester, schema.tables[i].sql);
	if (tester->mode->changes_tables && (tester->history = tmpfile()) == NULL)
		fatal("could not create a temporary file");
	for (int number = 1; number <= QUERIES_PER_ROUND && !is_finished(tester); number++)
		test_query(tester, &schema, number);
	if (tester->history != NULL)
		fclose(tester->history);
	memory_release(mark);
}

int
main(int argc, char **argv)
{
	Tester tester = {.mode = &modes[0], .seed = 1, .wanted = 10000};

	parse_options(&tester, argc, argv);
	start_session(&tester);
	for (; !is_finished(&tester); tester.seed++)
		test_round(&tester);
	server_disconnect();

	printf("-- queries: %ld\n", tester.queries);
	printf("-- returned rows: %ld\n", tester.with_rows);
	printf("-- failed in stock: %ld\n", tester.stock_errors);
	printf("-- wrong in stock: %ld\n", tester.stock_wrong);
	printf("-- varying in stock: %ld\n", tester.stock_varied);
	printf("-- as in stock without hints: %ld\n", tester.hints_explain);
	printf("-- filtered when on: %ld\n", tester.filtered[RUN_ON]);
	printf("-- filtered when forced: %ld\n", tester.filtered[RUN_FORCED]);
	printf("-- faults: %ld\n", tester.faults);
	return tester.faults > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
