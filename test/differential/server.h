/*
 * server.h
 *	  The connection, and what a script did on it.
 */
#ifndef SERVER_H
#define SERVER_H

#include <stdbool.h>
#include <stdint.h>

typedef enum Ending
{
	ENDED_WITH_ROWS,
	ENDED_WITH_ERROR,
	ENDED_WITH_SILENCE /* the connection was lost, or the server hangs */
} Ending;

typedef struct Outcome
{
	Ending ending;
	long rows;
	uint64_t digest;	   /* of the rows and the command tags */
	const char *first_row; /* its first value, if there is one */
	const char *sqlstate;
	const char *error;
	const char *warning; /* how the server reports a leaked resource */
} Outcome;

extern void server_connect(const char *session_setup);
extern void server_disconnect(void);
extern Outcome server_run(const char *script, bool ordered);

#endif
