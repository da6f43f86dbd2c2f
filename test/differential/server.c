/*
 * server.c
 *	  The connection, and what a script did on it.
 */
#include "server.h"

#include <libpq-fe.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "random.h"

/* Longer than any statement_timeout: only a loop that ignores interrupts gets here. */
#define SILENCE_MS (120 * 1000)

/* How long the server may take to recover from a crash */
#define RECOVERY_SECONDS 60

static PGconn *connection;
static int major_version;

/* Where the messages of the running script go */
static Outcome *listener;

static void
receive_message(void *argument, const PGresult *notice)
{
	const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
	const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);

	(void) argument;
	if (listener == NULL || severity == NULL || message == NULL)
		return;
	if (strcmp(severity, "WARNING") == 0)
		listener->warning = format("%s", message);
	else if (strcmp(severity, "INFO") == 0)
		listener->effects++;
	else
		add_notice(&listener->notices, message);
}

/* Connects to the database that libpq's environment variables name. */
void
server_connect(const char *session_setup)
{
	bool recovering = connection != NULL;

	for (int waited = 0;; waited++)
	{
		server_disconnect();

		/* Right after a crash, the server still accepts connections that it then ends. */
		if (recovering)
			sleep(1);
		connection = PQconnectdb("client_encoding=UTF8");
		if (PQstatus(connection) == CONNECTION_OK)
			break;
		if (!recovering || waited == RECOVERY_SECONDS)
			fatal("%s", PQerrorMessage(connection));
	}
	PQsetNoticeReceiver(connection, receive_message, NULL);
	major_version = PQserverVersion(connection) / 10000;

	Outcome outcome = server_run(session_setup, false);

	if (outcome.ending != ENDED_WITH_ROWS)
		fatal("could not set up the session: %s", outcome.error);
}

void
server_disconnect(void)
{
	PQfinish(connection);
	connection = NULL;
}

/* The major version, such as 18. */
int
server_version(void)
{
	return major_version;
}

/* Summing the rows' hashes compares them as a multiset, without sorting. */
static void
add_result(Outcome *outcome, PGresult *result, bool ordered)
{
	const char *heading = PQnfields(result) > 0 ? PQfname(result, 0) : "";
	uint64_t sum = 0;

	/* A plan differs between the runs.  It is only asked for to see that it can be printed. */
	if (strcmp(heading, "QUERY PLAN") == 0)
		return;
	if (strcmp(heading, STATE_COLUMN) == 0)
	{
		outcome->state = format("%s", PQgetvalue(result, 0, 0));
		return;
	}
	for (int row = 0; row < PQntuples(result); row++)
	{
		uint64_t hash = ordered ? (uint64_t) row : 0;

		for (int column = 0; column < PQnfields(result); column++)
			hash = hash_string(
				hash, PQgetisnull(result, row, column) ? "\\N" : PQgetvalue(result, row, column));
		sum += hash;
	}
	if (outcome->rows == 0 && PQntuples(result) > 0 && PQnfields(result) > 0)
		outcome->first_row = format("%s", PQgetvalue(result, 0, 0));
	outcome->rows += PQntuples(result);

	/* Statements without a count, such as SET, differ between the runs. */
	if (*PQcmdTuples(result) != '\0')
		outcome->digest = hash_string(outcome->digest + sum, PQcmdStatus(result));
}

static void
add_error(Outcome *outcome, const PGresult *result)
{
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

	outcome->ending = ENDED_WITH_ERROR;
	outcome->sqlstate = format("%s", sqlstate != NULL ? sqlstate : "");
	outcome->error = format("%s", message != NULL ? message : "no message");
}

static bool
await_result(void)
{
	while (PQisBusy(connection))
	{
		struct pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};

		if (poll(&socket, 1, SILENCE_MS) == 0 || !PQconsumeInput(connection))
			return false;
	}
	return true;
}

/* Sends the statements in one message.  The first error ends them. */
Outcome
server_run(const char *script, bool ordered)
{
	Outcome outcome = {.ending = ENDED_WITH_ROWS, .first_row = "", .sqlstate = "", .state = ""};
	bool answers = PQsendQuery(connection, script);

	listener = &outcome;
	while (answers && (answers = await_result()))
	{
		PGresult *result = PQgetResult(connection);

		if (result == NULL)
			break;
		if (PQresultStatus(result) == PGRES_FATAL_ERROR)
			add_error(&outcome, result);
		else
			add_result(&outcome, result, ordered);
		PQclear(result);
	}
	listener = NULL;
	if (!answers || PQstatus(connection) != CONNECTION_OK)
	{
		outcome.ending = ENDED_WITH_SILENCE;
		outcome.error = PQstatus(connection) == CONNECTION_OK ? "the server does not answer" :
																"the connection was lost";
	}
	return outcome;
}

/* VACUUM cannot share a message, so each line that starts with it is sent alone. */
Outcome
server_run_with_vacuums(const char *script)
{
	for (;;)
	{
		bool is_vacuum = strncmp(script, "VACUUM", strlen("VACUUM")) == 0;
		const char *end = strstr(script, is_vacuum ? "\n" : "\nVACUUM");

		if (end == NULL || end[1] == '\0')
			return server_run(script, false);

		Outcome outcome = server_run(format("%.*s", (int) (end - script), script), false);

		if (outcome.ending != ENDED_WITH_ROWS)
			return outcome;
		script = end + 1;
	}
}
