/*
 * bind.c
 *	  Binds a statement to the portal "bound", and runs other commands before it is executed.
 *
 *	bind STATEMENT COMMANDS
 *
 * Prints the statement's first value, or else the SQLSTATE of the first error.  Nothing is
 * committed.  libpq sends no Bind without an Execute, so those messages are written here.
 */
#include <arpa/inet.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void
send_bytes(PGconn *connection, const void *bytes, size_t length)
{
	if (write(PQsocket(connection), bytes, length) != (ssize_t) length)
		exit(EXIT_FAILURE);
}

/* Both messages are two strings and some zeros: no parameters, and results as text. */
static void
send_message(PGconn *connection, char type, const char *name, const char *text, size_t nzeros)
{
	const uint64_t zeros = 0;
	uint32_t length = htonl((uint32_t) (sizeof(length) + strlen(name) + strlen(text) + 2 + nzeros));

	send_bytes(connection, &type, 1);
	send_bytes(connection, &length, sizeof(length));
	send_bytes(connection, name, strlen(name) + 1);
	send_bytes(connection, text, strlen(text) + 1);
	send_bytes(connection, &zeros, nzeros);
}

int
main(int argc, char **argv)
{
	PGconn *connection = PQconnectdb("");

	if (argc != 3 || PQstatus(connection) != CONNECTION_OK)
		return EXIT_FAILURE;
	PQclear(PQexec(connection, "BEGIN"));
	send_message(connection, 'P', "", argv[1], sizeof(uint16_t));
	send_message(connection, 'B', "bound", "", 3 * sizeof(uint16_t));

	PGresult *result = PQexec(connection, argv[2]);

	if (PQresultStatus(result) != PGRES_FATAL_ERROR)
	{
		PQclear(result);
		result = PQexec(connection, "FETCH bound");
	}

	const char *answer = PQresultStatus(result) == PGRES_TUPLES_OK ?
							 PQgetvalue(result, 0, 0) :
							 PQresultErrorField(result, PG_DIAG_SQLSTATE);

	puts(answer != NULL ? answer : PQerrorMessage(connection));
	PQclear(result);
	PQfinish(connection);
	return EXIT_SUCCESS;
}
