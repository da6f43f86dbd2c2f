/*
 * text.c
 *	  Strings that are freed together.
 */
#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Exit status 1 means that a fault was found; this one, that nothing was tested. */
#define EXIT_BROKEN 2

typedef struct Allocation
{
	struct Allocation *older;
	max_align_t data[];
} Allocation;

static Allocation *newest;

/* Returns zeroed memory that lives until an earlier mark is released. */
void *
allocate(size_t size)
{
	Allocation *allocation = calloc(1, sizeof(Allocation) + size);

	if (allocation == NULL)
		fatal("out of memory");
	allocation->older = newest;
	newest = allocation;
	return allocation->data;
}

MemoryMark
memory_mark(void)
{
	return newest;
}

void
memory_release(MemoryMark mark)
{
	while (newest != mark)
	{
		Allocation *older = newest->older;

		free(newest);
		newest = older;
	}
}

/* Lengthens the text, and returns where the new bytes go.  A zero follows them. */
static char *
extend(Text *text, size_t length)
{
	size_t used = text->length;

	text->length += length;
	if (text->data == NULL || text->length >= text->capacity)
	{
		const char *old = text_string(text);

		text->capacity = 2 * text->length + 1;
		text->data = allocate(text->capacity);
		memcpy(text->data, old, used);
	}
	return text->data + used;
}

static void
append_arguments(Text *text, const char *pattern, va_list arguments)
{
	va_list copy;

	va_copy(copy, arguments);
	size_t length = (size_t) vsnprintf(NULL, 0, pattern, copy);
	va_end(copy);
	vsnprintf(extend(text, length), length + 1, pattern, arguments);
}

void
append(Text *text, const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	append_arguments(text, pattern, arguments);
	va_end(arguments);
}

void
append_bytes(Text *text, const char *bytes, size_t length)
{
	memcpy(extend(text, length), bytes, length);
}

void
append_item(Text *list, const char *separator, const char *item)
{
	if (list->length > 0)
		append_bytes(list, separator, strlen(separator));
	append_bytes(list, item, strlen(item));
}

const char *
text_string(const Text *text)
{
	return text->data != NULL ? text->data : "";
}

const char *
format(const char *pattern, ...)
{
	Text text = {0};
	va_list arguments;

	va_start(arguments, pattern);
	append_arguments(&text, pattern, arguments);
	va_end(arguments);
	return text_string(&text);
}

/* Puts the argument in the place of each '#' of the shape. */
const char *
substitute(const char *shape, const char *argument)
{
	Text text = {0};

	for (const char *hole; (hole = strchr(shape, '#')) != NULL; shape = hole + 1)
		append(&text, "%.*s%s", (int) (hole - shape), shape, argument);
	append(&text, "%s", shape);
	return text_string(&text);
}

void
fatal(const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	fputs("differential: ", stderr);
	vfprintf(stderr, pattern, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	exit(EXIT_BROKEN);
}
