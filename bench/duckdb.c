/*
 * duckdb.c
 *		Talks to DuckDB's command-line program through a pair of pipes.
 *
 * Each query is followed by a command that prints a mark, and the lines before
 * the mark are its rows.  They are counted and not compared, since DuckDB
 * prints many types differently.  The program ends when its input does.
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "duckdb.h"

#define MARK "@@@"

static FILE *to_duckdb;
static FILE *from_duckdb;

void
duckdb_start(const char *command)
{
	int input[2];
	int output[2];

	if (pipe(input) != 0 || pipe(output) != 0)
		err(EXIT_FAILURE, "could not create a pipe");

	pid_t child = fork();

	if (child == 0)
	{
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		dup2(output[1], STDERR_FILENO);
		close(input[1]);
		execl("/bin/sh", "sh", "-c", command, (char *) NULL);
		_exit(EXIT_FAILURE);
	}
	close(input[0]);
	close(output[1]);
	to_duckdb = fdopen(input[1], "w");
	from_duckdb = fdopen(output[0], "r");
	if (child < 0 || to_duckdb == NULL || from_duckdb == NULL)
		err(EXIT_FAILURE, "could not start DuckDB");
	if (duckdb_run(
			".bail off\n.mode list\n.headers off\nSET threads = 1; SET integer_division = true;") <
		0)
		errx(EXIT_FAILURE, "could not set up DuckDB");
}

long
duckdb_run(const char *sql)
{
	static char *line;
	static size_t size;
	bool failed = false;

	fprintf(to_duckdb, "%s\n;\n.print " MARK "\n", sql);
	fflush(to_duckdb);
	for (long rows = 0; getline(&line, &size, from_duckdb) > 0; rows++)
	{
		if (strcmp(line, MARK "\n") == 0)
			return failed ? -1 : rows;
		failed |= strstr(line, " Error: ") != NULL;
	}
	errx(EXIT_FAILURE, "DuckDB has ended");
}
