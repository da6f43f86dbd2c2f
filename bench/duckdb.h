/*
 * duckdb.h
 *		DuckDB's command-line program, as a contender.
 */
#ifndef DUCKDB_H
#define DUCKDB_H

/* Starts the shell command, which must open a database that has the workload's tables. */
extern void duckdb_start(const char *command);

/* Returns how many rows the statements gave, or -1 after an error. */
extern long duckdb_run(const char *sql);

#endif
