/*
 * random.c
 *	  Seeded choices, and templates that make them.
 */
#include "random.h"

#include <ctype.h>
#include <string.h>

static uint64_t state;

/* The generator is SplitMix64, because the C library's differs between systems. */
uint64_t
scramble(uint64_t bits)
{
	bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
	return bits ^ (bits >> 31);
}

/* Mixes a string into a hash. */
uint64_t
hash_string(uint64_t hash, const char *string)
{
	for (; *string != '\0'; string++)
		hash = (hash ^ (unsigned char) *string) * UINT64_C(0x100000001b3);
	return scramble(hash + 1);
}

void
random_seed(uint64_t seed)
{
	state = scramble(seed);
}

int
random_below(int limit)
{
	if (limit <= 0)
		fatal("nothing to choose from");
	state += UINT64_C(0x9e3779b97f4a7c15);
	return (int) (scramble(state) % (uint64_t) limit);
}

/* Both ends are included. */
int
random_between(int low, int high)
{
	return low + random_below(high - low + 1);
}

bool
chance(int percent)
{
	return random_below(100) < percent;
}

/* Draws by weight among the forms whose needs are met. */
const char *
pick_form(const Form *forms, int count, unsigned offers)
{
	const char *picked = NULL;
	int total = 0;

	for (int i = 0; i < count; i++)
	{
		if (forms[i].needs != ALWAYS && (forms[i].needs & offers) == 0)
			continue;
		total += forms[i].weight;
		if (random_below(total) < forms[i].weight)
			picked = forms[i].sql;
	}
	if (picked == NULL)
		fatal("no form applies");
	return picked;
}

/* Returns the '|' or '}' that ends the alternative starting here. */
static const char *
alternative_end(const char *start)
{
	int depth = 0;

	for (const char *at = start; *at != '\0'; at++)
	{
		if (depth == 0 && (*at == '|' || *at == '}'))
			return at;
		depth += (*at == '{') - (*at == '}');
	}
	fatal("unclosed brace before \"%s\"", start);
}

/* Picks from the braces at *cursor, and moves the cursor past them. */
static const char *
pick_alternative(const char **cursor)
{
	const char *picked = *cursor + 1;

	for (int seen = 1; **cursor != '}'; seen++)
	{
		if (random_below(seen) == 0)
			picked = *cursor + 1;
		*cursor = alternative_end(*cursor + 1);
	}
	(*cursor)++;
	return format("%.*s", (int) (alternative_end(picked) - picked), picked);
}

static const char *
fill_slot(char letter, const Slots *slots)
{
	const char *filling = slots->fixed[(unsigned char) letter];

	if (filling == NULL && slots->generate != NULL)
		filling = slots->generate(letter, slots->context);
	if (filling == NULL)
		fatal("nothing fills slot @%c", letter);
	return filling;
}

const char *
expand(const char *template, const Slots *slots)
{
	Text text = {0};

	for (const char *at = template; *at != '\0';)
	{
		if (*at == '{')
			append_item(&text, "", expand(pick_alternative(&at), slots));
		else if (*at == '@' && isalpha((unsigned char) at[1]))
		{
			append_item(&text, "", fill_slot(at[1], slots));
			at += 2;
		}
		else
		{
			size_t length = 1 + strcspn(at + 1, "{@");

			append_bytes(&text, at, length);
			at += length;
		}
	}
	return text_string(&text);
}

/* Expands a template that has no slots. */
const char *
choose(const char *template)
{
	static const Slots none;

	return expand(template, &none);
}
