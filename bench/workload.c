/*
 * workload.c
 *		Splits a workload file into its queries.
 *
 * The file is cut up in place, and its text lives until the program ends.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "workload.h"

#define MARKER "\n-- @"

static char *
read_file(const char *path)
{
	FILE *file = fopen(path, "r");
	struct stat info;

	if (file == NULL || fstat(fileno(file), &info) != 0)
		err(EXIT_FAILURE, "could not open \"%s\"", path);

	size_t size = info.st_size;
	char *text = calloc(size + 1, 1);

	if (text == NULL || fread(text, 1, size, file) != size)
		err(EXIT_FAILURE, "could not read \"%s\"", path);
	fclose(file);
	return text;
}

/* Ends text at the first separator, and returns what follows it, or NULL. */
static char *
cut(char *text, const char *separator)
{
	char *found = strstr(text, separator);

	if (found == NULL)
		return NULL;
	*found = '\0';
	return found + strlen(separator);
}

static Query *
make_query(char *words, const char *sql)
{
	Query *query = calloc(1, sizeof(Query));

	if (query == NULL)
		err(EXIT_FAILURE, "out of memory");
	query->name = strtok(words, " ");
	query->sql = sql;
	if (query->name == NULL)
		errx(EXIT_FAILURE, "a query has no name");

	for (char *flag = strtok(NULL, " "); flag != NULL; flag = strtok(NULL, " "))
	{
		if (strcmp(flag, "once") == 0)
			query->once = true;
		else if (strcmp(flag, "unchecked") == 0)
			query->unchecked = true;
		else if (strcmp(flag, "ordered") == 0)
			query->ordered = true;
		else if (strcmp(flag, "generated") == 0)
			query->generated = true;
		else
			errx(EXIT_FAILURE, "query %s has the unknown flag \"%s\"", query->name, flag);
	}
	return query;
}

/* Parts the statements that run before each round from a PREPARE at their end. */
static void
set_before(Query *query, char *body)
{
	if (strncmp(body, "PREPARE ", strlen("PREPARE ")) == 0)
	{
		query->prepare = body;
		return;
	}

	char *line_break = strstr(body, "\nPREPARE ");

	query->before = body;
	if (line_break != NULL)
	{
		*line_break = '\0';
		query->prepare = line_break + 1;
	}
}

Query *
read_workload(const char *path)
{
	Query *first = NULL;
	Query *last = NULL;
	Query **link = &first;
	char *rest = cut(read_file(path), MARKER);

	while (rest != NULL)
	{
		char *keyword = rest;

		rest = cut(keyword, MARKER);

		char *body = cut(keyword, "\n");
		char *words = cut(keyword, " ");

		if (body == NULL)
			errx(EXIT_FAILURE, "%s: @%s has no statement", path, keyword);
		else if (strcmp(keyword, "query") == 0 && words != NULL)
		{
			last = *link = make_query(words, body);
			link = &last->next;
		}
		else if (strcmp(keyword, "ideal") == 0 && last != NULL)
			last->ideal = body;
		else if (strcmp(keyword, "before") == 0 && last != NULL)
			set_before(last, body);
		else if (strcmp(keyword, "afterwards") != 0 || last != NULL)
			errx(EXIT_FAILURE, "%s: unexpected @%s", path, keyword);
	}
	return first;
}
