/*
 * driver.c
 *		Times a workload's queries on stock PostgreSQL, pruned by hand, and
 *		with pg_dpp, and checks that all three give the same rows.
 *
 *		driver WORKLOAD_FILE ROUNDS [PATTERN]
 *
 * The three contenders take turns, so that a change in the machine's load
 * falls on all of them alike.  Each has its own connection, made from libpq's
 * environment variables, and only pg_dpp's ever loads the library.  Times are
 * medians at the client, and so include planning.
 */
#include <err.h>
#include <fnmatch.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "libpq-fe.h"

#include "workload.h"

/* Short queries are noisy, so they get more rounds, until this much time has passed. */
#define MIN_QUERY_MS 1000.0
#define MAX_ROUNDS 1000

#define NAME_WIDTH 38

typedef enum Contender
{
	STOCK,
	BY_HAND,
	PG_DPP,
	NUM_CONTENDERS
} Contender;

static const char *const contender_names[NUM_CONTENDERS] = {"stock", "by hand", "pg_dpp"};

static PGconn *connections[NUM_CONTENDERS];

typedef struct Outcome
{
	double ms[NUM_CONTENDERS]; /* zero for one that did not take part */
	bool rows_differ;
} Outcome;

static PGresult *
execute(Contender who, const char *sql)
{
	PGresult *result = PQexec(connections[who], sql);
	ExecStatusType status = PQresultStatus(result);

	if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK)
		errx(EXIT_FAILURE, "%s: %s%s", contender_names[who], PQerrorMessage(connections[who]), sql);
	return result;
}

static void
connect_contenders(void)
{
	for (Contender who = 0; who < NUM_CONTENDERS; who++)
	{
		connections[who] = PQconnectdb("");
		if (PQstatus(connections[who]) != CONNECTION_OK)
			errx(EXIT_FAILURE, "%s", PQerrorMessage(connections[who]));
	}
	PQclear(execute(PG_DPP, "LOAD 'pg_dpp'"));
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
digest_rows(const PGresult *result)
{
	uint64_t digest = 0;

	for (int row = 0; row < PQntuples(result); row++)
	{
		uint64_t hash = 1;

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
run_once(const Query *query, Contender who, uint64_t *digest)
{
	PQclear(execute(who, "BEGIN"));
	if (query->before != NULL)
		PQclear(execute(who, query->before));

	double start = now_ms();
	PGresult *result = execute(who, who == BY_HAND ? query->ideal : query->sql);
	double elapsed = now_ms() - start;

	*digest = digest_rows(result);
	PQclear(result);
	PQclear(execute(who, "ROLLBACK; DEALLOCATE ALL"));
	return elapsed;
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

/* Gives each contender one turn, and stores its time in times[contender][slot]. */
static bool
run_round(const Query *query, double times[][MAX_ROUNDS], int slot)
{
	uint64_t digests[NUM_CONTENDERS] = {0};

	for (int turn = 0; turn < NUM_CONTENDERS; turn++)
	{
		/* Whoever goes first may warm the caches for the others. */
		Contender who = (slot + turn) % NUM_CONTENDERS;

		if (who != BY_HAND || query->ideal != NULL)
			times[who][slot] = run_once(query, who, &digests[who]);
	}
	return query->unchecked || (digests[PG_DPP] == digests[STOCK] &&
								(query->ideal == NULL || digests[BY_HAND] == digests[STOCK]));
}

static Outcome
measure(const Query *query, int min_rounds)
{
	double times[NUM_CONTENDERS][MAX_ROUNDS] = {{0}};
	Outcome outcome = {0};
	int rounds = 0;

	/* The first real round overwrites the times of this warm-up. */
	show_progress(query, 0);
	if (!query->once)
		outcome.rows_differ = !run_round(query, times, 0);

	double deadline = now_ms() + MIN_QUERY_MS;

	do
	{
		show_progress(query, rounds + 1);
		outcome.rows_differ |= !run_round(query, times, rounds);
		rounds++;
	} while (!query->once && rounds < MAX_ROUNDS && (rounds < min_rounds || now_ms() < deadline));

	for (Contender who = 0; who < NUM_CONTENDERS; who++)
		outcome.ms[who] = median(times[who], rounds);
	return outcome;
}

static void
report(const Query *query, const Outcome *outcome)
{
	const double *ms = outcome->ms;

	printf("%-*s %10.2f", NAME_WIDTH, query->name, ms[STOCK]);
	if (query->ideal != NULL)
		printf(" %10.2f %10.2f %8.2fx %9.2fx", ms[BY_HAND], ms[PG_DPP], ms[STOCK] / ms[PG_DPP],
			   ms[BY_HAND] / ms[PG_DPP]);
	else
		printf(" %10s %10.2f %8.2fx %10s", "-", ms[PG_DPP], ms[STOCK] / ms[PG_DPP], "-");
	puts(outcome->rows_differ ? "  RESULTS DIFFER" : "");
	fflush(stdout);
}

int
main(int argc, char **argv)
{
	if (argc != 3 && argc != 4)
		errx(EXIT_FAILURE, "usage: driver WORKLOAD_FILE ROUNDS [PATTERN]");

	const char *pattern = argc == 4 ? argv[3] : "*";
	char *end;
	long rounds = strtol(argv[2], &end, 10);

	if (*end != '\0' || rounds < 1 || rounds > MAX_ROUNDS)
		errx(EXIT_FAILURE, "the number of rounds must be between 1 and %d", MAX_ROUNDS);

	const Query *queries = read_workload(argv[1]);
	double log_speedups = 0;
	int timed = 0;
	int wrong = 0;

	connect_contenders();
	printf("%-*s %10s %10s %10s %9s %10s\n", NAME_WIDTH, "milliseconds", contender_names[STOCK],
		   contender_names[BY_HAND], contender_names[PG_DPP], "vs stock", "vs by hand");

	for (const Query *query = queries; query != NULL; query = query->next)
	{
		if (fnmatch(pattern, query->name, 0) != 0)
			continue;

		Outcome outcome = measure(query, (int) rounds);

		report(query, &outcome);
		log_speedups += log(outcome.ms[STOCK] / outcome.ms[PG_DPP]);
		timed++;
		wrong += outcome.rows_differ;
	}

	for (Contender who = 0; who < NUM_CONTENDERS; who++)
		PQfinish(connections[who]);

	if (timed == 0)
		errx(EXIT_FAILURE, "no query matches \"%s\"", pattern);
	printf("geometric mean %.2fx; results differ in %d of %d queries\n", exp(log_speedups / timed),
		   wrong, timed);
	return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
