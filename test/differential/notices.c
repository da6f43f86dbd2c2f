/*
 * notices.c
 *	  A set of the server's messages.
 *
 * A probe in a nested loop sends the same few messages many thousand times.
 */
#include "notices.h"

#include <string.h>

#include "random.h"

/* Returns the place that holds the message, or the empty one where it belongs. */
static const char **
find_place(const Notices *notices, const char *message)
{
	int at = (int) (hash_string(0, message) % (uint64_t) notices->capacity);

	while (notices->messages[at] != NULL && strcmp(notices->messages[at], message) != 0)
		at = (at + 1) % notices->capacity;
	return &notices->messages[at];
}

static void
grow(Notices *notices)
{
	Notices old = *notices;

	notices->capacity = 4 * old.capacity + 64;
	notices->messages = allocate(notices->capacity * sizeof(const char *));
	for (int i = 0; i < old.capacity; i++)
	{
		if (old.messages[i] != NULL)
			*find_place(notices, old.messages[i]) = old.messages[i];
	}
}

/* Adds a copy of the message, unless it is there. */
void
add_notice(Notices *notices, const char *message)
{
	if (2 * notices->count >= notices->capacity)
		grow(notices);

	const char **place = find_place(notices, message);

	if (*place == NULL)
	{
		*place = format("%s", message);
		notices->count++;
	}
}

/* Returns one of the notices that is not among the known ones, or NULL. */
const char *
extra_notice(const Notices *notices, const Notices *known)
{
	for (int i = 0; i < notices->capacity; i++)
	{
		const char *message = notices->messages[i];

		if (message != NULL && (known->count == 0 || *find_place(known, message) == NULL))
			return message;
	}
	return NULL;
}
