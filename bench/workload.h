/*
 * workload.h
 *		The queries of a workload file.
 *
 * A workload is a psql script that creates its tables, followed by queries:
 *
 *		-- @afterwards
 *		optional, before the first query: more of the script, which runs after
 *		VACUUM ANALYZE, to leave tables dirty or statistics stale
 *		-- @query NAME [once] [unchecked] [ordered] [generated]
 *		the statements to time
 *		-- @ideal
 *		optional: the same statement, pruned by hand
 *		-- @before
 *		optional: statements that run first, untimed, in the same transaction;
 *		any PREPARE comes last, and runs only once, so that its plan is kept
 */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdbool.h>

typedef struct Query
{
	const char *name;
	const char *sql;
	const char *ideal;	 /* or NULL */
	const char *before;	 /* or NULL */
	const char *prepare; /* or NULL */
	bool ordered;		 /* the order of its rows is part of its result */
	bool generated;		 /* its SQL returns the text of the statement to time */
	bool once;			 /* too slow to repeat */
	bool unchecked;		 /* its output differs with pg_dpp, as EXPLAIN's does */
	struct Query *next;
} Query;

/* Returns the file's queries in order, or exits with a message. */
extern Query *read_workload(const char *path);

#endif
