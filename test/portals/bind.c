/*
 * bind.c
 *	  Binds a statement to the portal "bound", and runs other commands before it is executed.
 *
 *	bind SETUP COMMANDS
 *
 * SETUP must prepare the statement under the name "statement".
 * Prints the statement's first value, or else the SQLSTATE of the first error.  Nothing is
 * committed.  libpq sends no Bind without an Execute, so that message is written here.
 */
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The message has its length, two names, and three counts of zero: no parameters, and results as text. */
static void
send_bind(PGconn *connection)
{
	static const char message[] = "B\0\0\0\032bound\0statement\0\0\0\0\0\0";

	if (write(PQsocket(connection), message, sizeof(message)) != sizeof(message))
		exit(EXIT_FAILURE);
}

int
main(int argc, char **argv)
{
	PGconn *connection = PQconnectdb("");

	if (argc != 3 || PQstatus(connection) != CONNECTION_OK)
		return EXIT_FAILURE;
	PQclear(PQexec(connection, "BEGIN"));
	PQclear(PQexec(connection, argv[1]));
	send_bind(connection);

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
