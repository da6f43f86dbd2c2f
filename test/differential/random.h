/*
 * random.h
 *	  Seeded choices, and templates that make them.
 *
 * A template is SQL with two additions:
 *
 *	  {a|b|c}	one of the alternatives, which may be empty or hold templates
 *	  @x		the slot named by the letter x, which the caller fills
 *
 * A seed must mean the same under every compiler, and C leaves the order of
 * arguments and initializers open.  So no expression holds two calls that draw
 * random numbers, unless an operator such as && orders them.
 */
#ifndef RANDOM_H
#define RANDOM_H

#include <stdbool.h>
#include <stdint.h>

#include "text.h"

/* A template with its share of the draws. */
typedef struct Form
{
	int weight;
	unsigned needs; /* ALWAYS, or bits of which the draw must offer one */
	const char *sql;
} Form;

#define ALWAYS 0

typedef struct Slots
{
	/* Slots that are the same wherever they occur, by their letter */
	const char *fixed['z' + 1];
	/* Makes the others, anew for each occurrence */
	const char *(*generate)(char letter, void *context);
	void *context;
} Slots;

#define PICK(array) ((array)[random_below(lengthof(array))])
#define PICK_FORM(forms, offers) pick_form(forms, lengthof(forms), offers)

extern uint64_t scramble(uint64_t bits);
extern uint64_t hash_string(uint64_t hash, const char *string);
extern void random_seed(uint64_t seed);
extern int random_below(int limit);
extern int random_between(int low, int high);
extern bool chance(int percent);

extern const char *pick_form(const Form *forms, int count, unsigned offers);
extern const char *expand(const char *template, const Slots *slots);
extern const char *choose(const char *template);

#endif
