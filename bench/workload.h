/*
 * workload.h
 *		The queries of a workload file.
 *
 * A workload is a psql script that creates its tables, followed by queries:
 *
 *		-- @query NAME [once] [unchecked]
 *		the statement to time
 *		-- @ideal
 *		optional: the same statement, pruned by hand
 *		-- @before
 *		optional: statements that run first, untimed, in the same transaction
 */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdbool.h>

typedef struct Query
{
	const char *name;
	const char *sql;
	const char *ideal;	/* or NULL */
	const char *before; /* or NULL */
	bool once;			/* too slow to repeat */
	bool unchecked;		/* its output differs with pg_dpp, as EXPLAIN's does */
	struct Query *next;
} Query;

/* Returns the file's queries in order, or exits with a message. */
extern Query *read_workload(const char *path);

#endif
