/*
 * notices.h
 *	  A set of the server's messages.
 */
#ifndef NOTICES_H
#define NOTICES_H

/* A hash table with open addressing.  All zeroes is the empty one. */
typedef struct Notices
{
	const char **messages;
	int capacity;
	int count;
} Notices;

extern void add_notice(Notices *notices, const char *message);
extern const char *extra_notice(const Notices *notices, const Notices *known);

#endif
