/*
 * server.h
 *	  The connection, and what a script did on it.
 */
#ifndef SERVER_H
#define SERVER_H

#include <stdbool.h>
#include <stdint.h>

#include "notices.h"

/* A result whose first column has this name is the session's state, and no answer. */
#define STATE_COLUMN "session_state"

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
	Notices notices;	 /* what watched() has seen, and any others */
	long effects;		 /* calls of counted(), which sends an INFO */
	const char *state;	 /* the user and settings, if the script got as far as to ask */
} Outcome;

extern void server_connect(const char *session_setup);
extern void server_disconnect(void);
extern int server_version(void);
extern Outcome server_run(const char *script, bool ordered);
extern Outcome server_run_with_vacuums(const char *script);

#endif
