/*
 * driver.c
 *		Times a workload's queries on stock PostgreSQL, pruned by hand, and
 *		with pg_dpp, and checks that all three give the same rows.
 *
 *		driver [-p] [-d DUCKDB_COMMAND] WORKLOAD_FILE ROUNDS [PATTERN]
 *
 * The contenders take turns, so that a change in the machine's load
 * falls on all of them alike.  Each has its own connection, made from libpq's
 * environment variables, and only pg_dpp's ever loads the library.  Times are
 * medians at the client, and so include planning.
 *
 * -p says that the server preloads pg_dpp, whose scans then learn.  Each query
 * is timed twice: in first runs, before each of which everything is forgotten,
 * and in later runs.  -d adds DuckDB as a contender.
 */
#include <err.h>
#include <fnmatch.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "libpq-fe.h"

#include "duckdb.h"
#include "workload.h"

/* Short queries are noisy, so they get more rounds, until this much time has passed. */
#define MIN_QUERY_MS 1000.0
#define MAX_ROUNDS 1000

/* Untimed rounds, enough for pg_dpp to find a table hot and learn what it will */
#define LEARNING_ROUNDS 4

#define NAME_WIDTH 38

typedef enum Contender
{
	STOCK,
	BY_HAND,
	PG_DPP,
	DUCKDB,
	NUM_CONTENDERS
} Contender;

/* The contenders before DuckDB are connections to PostgreSQL. */
#define NUM_CONNECTIONS DUCKDB

static const char *const contender_names[] = {"stock", "by hand", "pg_dpp", "DuckDB"};

static PGconn *connections[NUM_CONNECTIONS];
static bool is_preloaded;
static bool has_duckdb;

/* What a run returned */
typedef struct Answer
{
	long rows; /* negative if DuckDB could not run the query */
	uint64_t digest;
} Answer;

typedef struct Outcome
{
	double ms[NUM_CONTENDERS]; /* zero for one that did not take part */
	bool rows_differ;
	bool duckdb_failed; /* it gave an error, or another number of rows */
} Outcome;

/* A geometric mean in the making, and its lowest member */
typedef struct Mean
{
	double sum_of_logs;
	double lowest;
	int count;
} Mean;

static PGresult *
checked(Contender who, PGresult *result, const char *sql)
{
	ExecStatusType status = PQresultStatus(result);

	if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK)
		errx(EXIT_FAILURE, "%s: %s%s", contender_names[who], PQerrorMessage(connections[who]), sql);
	return result;
}

static void
execute(Contender who, const char *sql)
{
	PQclear(checked(who, PQexec(connections[who], sql), sql));
}

static void
connect_contenders(void)
{
	for (Contender who = 0; who < NUM_CONNECTIONS; who++)
	{
		connections[who] = PQconnectdb("");
		if (PQstatus(connections[who]) != CONNECTION_OK)
			errx(EXIT_FAILURE, "%s", PQerrorMessage(connections[who]));
		execute(who, who == PG_DPP ? "LOAD 'pg_dpp'" : "SET pg_dpp.enabled = off");
	}
}

static double
now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static uint64_t
mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
	return hash ^ (hash >> 32);
}

/* A sum of the rows' hashes, because rows that tie may come in any order. */
static uint64_t
digest_rows(const PGresult *result, bool ordered)
{
	uint64_t digest = 0;

	for (int row = 0; row < PQntuples(result); row++)
	{
		uint64_t hash = ordered ? row + 1 : 1;

		for (int column = 0; column < PQnfields(result); column++)
		{
			for (const char *c = PQgetvalue(result, row, column); *c != '\0'; c++)
				hash = mix(hash, (unsigned char) *c);
			/* Close the field with a value that no byte has. */
			hash = mix(hash, 256 + PQgetisnull(result, row, column));
		}
		digest += hash;
	}
	return digest;
}

/* Runs the query once, leaving nothing behind, and returns the time that it took. */
static double
run_on_postgres(const Query *query, Contender who, Answer *answer)
{
	const char *sql = who == BY_HAND ? query->ideal : query->sql;

	execute(who, "BEGIN");
	if (query->before != NULL)
		execute(who, query->before);

	double start = now_ms();
	double elapsed = 0;

	if (!PQsendQuery(connections[who], sql))
		errx(EXIT_FAILURE, "%s", PQerrorMessage(connections[who]));
	for (PGresult *result; (result = PQgetResult(connections[who])) != NULL; PQclear(result))
	{
		elapsed = now_ms() - start;
		answer->rows += PQntuples(checked(who, result, sql));
		answer->digest += digest_rows(result, query->ordered);
	}
	execute(who, "ROLLBACK");
	return elapsed;
}

static double
run_on_duckdb(const Query *query, Answer *answer)
{
	double start = now_ms();

	answer->rows = duckdb_run(query->sql);
	return now_ms() - start;
}

static int
compare_times(const void *a, const void *b)
{
	double x = *(const double *) a;
	double y = *(const double *) b;

	return (x > y) - (x < y);
}

static double
median(double *times, int count)
{
	qsort(times, count, sizeof(double), compare_times);
	return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

/* Shows progress on a line that the next report overwrites.  Logs get none. */
static void
show_progress(const Query *query, int round)
{
	if (isatty(STDERR_FILENO))
		fprintf(stderr, "%-*s round %d\r", NAME_WIDTH, query->name, round);
}

/* Gives each contender one turn, and stores its time in times[contender][round]. */
static void
run_round(const Query *query, bool forget, double times[][MAX_ROUNDS], int round, Outcome *outcome)
{
	Answer answers[NUM_CONTENDERS] = {{0}};
	bool with_duckdb = has_duckdb && !forget && !outcome->duckdb_failed;

	if (forget)
		execute(STOCK, "SELECT dpp.forget(oid) FROM pg_class WHERE relkind IN ('r', 'p') "
					   "AND NOT relispartition AND relnamespace = 'public'::regnamespace");
	for (int turn = 0; turn < NUM_CONTENDERS; turn++)
	{
		/* Whoever goes first may warm the caches for the others. */
		Contender who = (round + turn) % NUM_CONTENDERS;

		if (who == DUCKDB)
			times[who][round] = with_duckdb ? run_on_duckdb(query, &answers[who]) : 0;
		else if (who != BY_HAND || (query->ideal != NULL && !forget))
			times[who][round] = run_on_postgres(query, who, &answers[who]);
	}
	for (Contender who = 0; who < NUM_CONNECTIONS && !query->unchecked; who++)
		outcome->rows_differ |=
			times[who][round] > 0 && answers[who].digest != answers[STOCK].digest;
	outcome->duckdb_failed |= with_duckdb && answers[DUCKDB].rows != answers[STOCK].rows;
}

/* Times a query.  With "forget", each of pg_dpp's runs is the first that it learns from. */
static Outcome
measure(const Query *query, int min_rounds, bool forget)
{
	double times[NUM_CONTENDERS][MAX_ROUNDS] = {{0}};
	int warm_ups = query->once ? 0 : is_preloaded && !forget ? LEARNING_ROUNDS : 1;
	Outcome outcome = {0};
	int rounds = 0;

	/* The first real round overwrites the times of the warm-up. */
	show_progress(query, 0);
	for (int i = 0; i < warm_ups; i++)
		run_round(query, forget, times, 0, &outcome);

	double deadline = now_ms() + MIN_QUERY_MS;

	do
	{
		show_progress(query, rounds + 1);
		run_round(query, forget, times, rounds++, &outcome);
	} while (!query->once && rounds < MAX_ROUNDS && (rounds < min_rounds || now_ms() < deadline));

	for (Contender who = 0; who < NUM_CONTENDERS; who++)
		outcome.ms[who] = median(times[who], rounds);
	if (outcome.duckdb_failed)
		outcome.ms[DUCKDB] = 0;
	return outcome;
}

/* Forgets the last query's prepared statement, and makes this one ready to run. */
static void
set_up(Query *query)
{
	for (Contender who = 0; who < NUM_CONNECTIONS; who++)
	{
		execute(who, "DEALLOCATE ALL");
		if (query->prepare != NULL)
			execute(who, query->prepare);
	}
	if (query->generated)
	{
		PGresult *result = checked(STOCK, PQexec(connections[STOCK], query->sql), query->sql);

		if (PQntuples(result) != 1 || (query->sql = strdup(PQgetvalue(result, 0, 0))) == NULL)
			errx(EXIT_FAILURE, "query %s does not generate one statement", query->name);
		PQclear(result);
	}
}

static void
print_time(double ms)
{
	if (ms > 0)
		printf(" %10.2f", ms);
	else
		printf(" %10s", "-");
}

/* Prints pg_dpp's speed-up over a rival, if that took part, and adds it to their mean. */
static void
print_ratio(const Outcome *outcome, Contender rival, Mean *mean)
{
	double ratio = outcome->ms[rival] / outcome->ms[PG_DPP];

	if (ratio == 0)
	{
		printf(" %10s", "-");
		return;
	}
	printf(" %9.2fx", ratio);
	mean->sum_of_logs += log(ratio);
	mean->lowest = mean->count++ == 0 ? ratio : fmin(mean->lowest, ratio);
}

static void
print_mean(const char *label, const Mean *mean)
{
	if (mean->count > 0)
		printf("%s: geometric mean %.2fx, lowest %.2fx, in %d queries\n", label,
			   exp(mean->sum_of_logs / mean->count), mean->lowest, mean->count);
}

static void
print_heading(void)
{
	printf("%-*s %10s %10s %10s %10s %10s", NAME_WIDTH, "milliseconds", contender_names[STOCK],
		   contender_names[BY_HAND], contender_names[PG_DPP], "vs stock", "vs by hand");
	if (is_preloaded)
		printf(" %10s %10s", "first run", "vs stock");
	if (has_duckdb)
		printf(" %10s %10s", contender_names[DUCKDB], "vs DuckDB");
	printf("\n");
}

/* Times a query and prints its line.  Returns false if the results differ. */
static bool
time_query(Query *query, int rounds, Mean *means, Mean *first_runs)
{
	set_up(query);

	Outcome first = is_preloaded ? measure(query, rounds, true) : (Outcome){0};
	Outcome later = measure(query, rounds, false);
	bool rows_differ = first.rows_differ || later.rows_differ;

	printf("%-*s", NAME_WIDTH, query->name);
	for (Contender who = 0; who < NUM_CONNECTIONS; who++)
		print_time(later.ms[who]);
	print_ratio(&later, STOCK, &means[STOCK]);
	print_ratio(&later, BY_HAND, &means[BY_HAND]);
	if (is_preloaded)
	{
		print_time(first.ms[PG_DPP]);
		print_ratio(&first, STOCK, first_runs);
	}
	if (has_duckdb)
	{
		print_time(later.ms[DUCKDB]);
		print_ratio(&later, DUCKDB, &means[DUCKDB]);
	}
	puts(rows_differ ? "  RESULTS DIFFER" : "");
	fflush(stdout);
	return !rows_differ;
}

/* Acts on the options, and returns the number of rounds.  The file is then argv[optind]. */
static int
parse_arguments(int argc, char **argv)
{
	const char *usage = "usage: driver [-p] [-d DUCKDB_COMMAND] WORKLOAD_FILE ROUNDS [PATTERN]";

	for (int option; (option = getopt(argc, argv, "pd:")) != -1;)
	{
		if (option == '?')
			errx(EXIT_FAILURE, "%s", usage);
		is_preloaded |= option == 'p';
		has_duckdb |= option == 'd';
		if (option == 'd')
			duckdb_start(optarg);
	}
	if (argc - optind != 2 && argc - optind != 3)
		errx(EXIT_FAILURE, "%s", usage);

	char *end;
	long rounds = strtol(argv[optind + 1], &end, 10);

	if (*end != '\0' || rounds < 1 || rounds > MAX_ROUNDS)
		errx(EXIT_FAILURE, "the number of rounds must be between 1 and %d", MAX_ROUNDS);
	return (int) rounds;
}

int
main(int argc, char **argv)
{
	int rounds = parse_arguments(argc, argv);
	const char *pattern = optind + 2 < argc ? argv[optind + 2] : "*";
	Query *queries = read_workload(argv[optind]);
	Mean means[NUM_CONTENDERS] = {{0}};
	Mean first_runs = {0};
	int wrong = 0;

	connect_contenders();
	print_heading();
	for (Query *query = queries; query != NULL; query = query->next)
	{
		if (fnmatch(pattern, query->name, 0) == 0)
			wrong += !time_query(query, rounds, means, &first_runs);
	}
	for (Contender who = 0; who < NUM_CONNECTIONS; who++)
		PQfinish(connections[who]);

	if (means[STOCK].count == 0)
		errx(EXIT_FAILURE, "no query matches \"%s\"", pattern);
	print_mean(is_preloaded ? "later runs vs stock" : "vs stock", &means[STOCK]);
	print_mean("first runs vs stock", &first_runs);
	print_mean("vs by hand", &means[BY_HAND]);
	print_mean("vs DuckDB", &means[DUCKDB]);
	printf("results differ in %d of %d queries\n", wrong, means[STOCK].count);
	return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
