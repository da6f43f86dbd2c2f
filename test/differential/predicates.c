/*
 * predicates.c
 *	  Conditions on one relation.
 *
 * A predicate is built around a term: a key inside functions and conditionals.
 * The templates of this file have these slots:
 *
 *	  @k		the term				@t		the relation's alias
 *	  @R		its range type			@j		the same functions of another key
 *	  @v		a value near the focus	@l, @h	one below it, one above it
 *	  @e		a value of its own type	@u, @w	two such, each the same throughout
 *	  @A		an array of values		@x		the start of a string value
 *	  @b		a boolean value			@g		a group number
 *	  @p		another predicate		@q		one that is the same throughout
 *	  @O		dpp.optional, or nothing	@F		a condition that fails
 *	  @T		the term's type			@G, @I	columns g and id, perhaps in a probe
 */
#include <string.h>

#include "generator.h"

#define ORDER "{<|<=|>|>=}"
#define COMPARE "{=|=|<|<=|>|>=|<>}"

/* Offered beside the term's type, where a condition may keep most rows */
#define WIDE ONLY(TYPE_COUNT)

static const Form comparisons[] = {
	{10, ALWAYS, "{@k = @v|@k = @v|@v = @k}"},
	{6, ALWAYS, "@k BETWEEN {||SYMMETRIC }@l AND @h"},
	{6, ALWAYS, "@k {>|>=} @l AND @k {<|<=} @h"},
	{5, ALWAYS, "@k IN (@v, @l, @h{||, NULL})"},
	{3, ALWAYS, "@k = ANY ({@A|@A|ARRAY[@e, @e]|ARRAY(SELECT unnest(@A))})"},
	{2, ALWAYS, "@k IN ({SELECT unnest(@A)|SELECT * FROM unnest(@A)|VALUES (@e), (@e)})"},
	{1, ALWAYS, "@k IN (@e, @e, @e, @e, @e, @e, @e, @e, @e{||, NULL})"},
	{3, ALWAYS, "@k IS NOT DISTINCT FROM @v"},
	{1, ALWAYS, "@k IS NULL{| OR @k = @v}"},
	{1, ALWAYS, "(@k, @t.g) {=|IS NOT DISTINCT FROM} (@v, @g)"},
	{1, ALWAYS, "(@k, @t.g) {>|>=} (@l, @g) AND (@k, @t.g) {<|<=} (@h, @g)"},
	{3, HAVE_RANGES, "@k::@T <@ @R(LEAST(@u, @w), GREATEST(@u, @w), '{[|(}{]|)}')"},
	{2, HAVE_RANGES, "@R({@u, NULL|NULL, @u|@u, @u}, '{[|(}{]|)}') @> @k::@T"},
	{8, STRINGS, "{@k LIKE @x|@k LIKE @x|@k ILIKE @x|starts_with(@k, rtrim(@x, '%'))}"},
	{4, STRINGS, "@k::text COLLATE case_blind {= @v|IN (@v, @h)|BETWEEN @l AND @h}"},
	{1, ALWAYS, "CASE WHEN @t.id < 0 THEN @k = CASE WHEN @F THEN @e END ELSE @k = @v END"},
	{4, ONLY(BOOL), "{@k|NOT @k|@k IS {|NOT }{TRUE|FALSE|UNKNOWN}}"},
	{14, WIDE, "{@k " ORDER " @v|@v " ORDER " @k}"},
	{3, WIDE, "{@k <> @v|@k IS DISTINCT FROM @v|@k IS NOT NULL|@k NOT BETWEEN @l AND @h}"},
	{1, WIDE, "@k NOT IN (@v, @l, @h{||, NULL})"},
	{2, WIDE, "@k " COMPARE " {ANY|ALL} (@A)"},
	{2, WIDE, "{(@k, @t.g) " ORDER " (@v, @g)|(@t.g, @k) " ORDER " (@g, @v)}"},
	{1, WIDE, "{@k " COMPARE " @j|ROW(@k, @j) IS {|NOT }NULL}"},
	{3, WIDE, "{@u IS NULL OR @k " COMPARE " @u|@k = COALESCE(@u, @k)|@b OR @k = @v}"},
	{2, WIDE, "{@G " COMPARE " @g|@b}"},
};

static const Form connectives[] = {
	{10, ALWAYS, "@p AND @p"},
	{10, ALWAYS, "@p OR @p"},
	{6, ALWAYS, "NOT @p"},
	{5, ALWAYS, "@p IS {|NOT }{TRUE|FALSE|UNKNOWN|NULL}"},
	{2, ALWAYS, "@p {=|<>|IS DISTINCT FROM|IS NOT DISTINCT FROM} {@b|@b|@p}"},
	{5, ALWAYS, "CASE WHEN {@p|@p|@b} THEN {@p|@p|@b}{| WHEN @p THEN @p}{| ELSE @p| ELSE @b} END"},
	{3, ALWAYS,
	 "CASE @k WHEN @v THEN {@p|@b} WHEN {@v|@h|NULL} THEN {@p|@b}{| ELSE @b| ELSE @p} END"},
	{4, ALWAYS,
	 "CASE WHEN @p THEN 'x' WHEN @p THEN {'y'|'x'|NULL}{| ELSE 'z'| ELSE 'x'} END "
	 "{= 'x'|= 'y'|= 'z'|<> 'x'|IN ('x', 'z')|IS NULL|> 'x'}"},
	{3, ALWAYS, "{COALESCE(@p, {@b|@p})|NULLIF(@p, @b)|{GREATEST|LEAST}(@p, @p)|iff(@p, @p, @b)}"},

	/* A hint must be implied by the rest of the query. */
	{2, ALWAYS, "{@q AND @O(@q)|@O(@q OR @p) AND @q|NOT @O(@p)}"},
};

/* Each has the type of @k. */
static const Form conditionals[] = {
	{6, ALWAYS, "COALESCE(@k, {@e|@e|@j|NULL, @e|@j, @e})"},
	{2, ALWAYS, "COALESCE({@j|@e|NULL}, @k)"},
	{4, ALWAYS, "{NULLIF(@k, @e)|NULLIF(@k, @e)|NULLIF(@e, @k)|NULLIF(@k, @j)}"},
	{4, ALWAYS, "{GREATEST|LEAST}(@k, {@e|@e|@j|NULL|@e, @j})"},
	{4, ALWAYS, "CASE WHEN {@p|@b} THEN {@k{| ELSE @e| ELSE @j}|{@e|@j|NULL} ELSE @k} END"},
	{2, ALWAYS, "CASE {@t.g WHEN @g|@j WHEN @e} THEN {@e|@j} ELSE @k END"},
	{2, ALWAYS, "{nvl(@k, @e)|iff(@p, @k, @e)}"},
};

/*
 * Shapes that are applied to themselves many times.  Spelled out as an AND of
 * ORs, or an OR of ANDs, most of them would grow exponentially.
 */
static const char *const growths[] = {
	"# OR @p",
	"# AND (@p OR @p)",
	"# OR (@p AND @p)",
	"((#) {AND|OR} @p)",
	"(NOT (#) OR @p)",
	"CASE WHEN # THEN @p ELSE @p END",
	"CASE WHEN @p THEN @p ELSE # END",
	"COALESCE(#, @p)",
	"((#) {=|IS DISTINCT FROM} @p)",
	"((#) IS NOT {TRUE|FALSE})",
};

typedef struct Term
{
	Generator *generator;
	const Relation *relation;
	int depth; /* how deeply predicates may still nest */
	int position;
	const char *sql;
	Shape shape; /* its functions, without the conditionals */
	Slots slots;
} Term;

static const char *
other_key(const Term *term)
{
	int first = random_below(KEYS);

	for (int i = 0; i < KEYS; i++)
	{
		int key = (first + i) % KEYS;

		if (term->relation->keys[key].type == term->shape.input)
			return substitute(term->shape.sql, column_of(term->relation, key));
	}
	return term->sql;
}

static const char *
like_pattern(const Term *term)
{
	const char *value = exact_value(TEXT, clamp_position(term->position));
	int length = (int) strlen(value) - random_below(2);

	if (types[term->shape.input].family == FAMILY_TIME)
	{
		value = exact_value(DATE, clamp_position(term->position));
		length = random_between(3, 10);
	}
	return spell_choice(term->generator, "text",
						format("'%.*s{%%|%%|%%|_%%|%%x|\\_%%|}'", length, value));
}

static const char *
term_slot(char letter, void *context)
{
	Term *term = context;
	Generator *generator = term->generator;
	const char **kept = &term->slots.fixed[(unsigned char) letter];

	switch (letter)
	{
		case 'k':
			return term->sql;
		case 'R':
			return types[term->shape.output].range;
		case 'T':
			return types[term->shape.output].name;
		case 'F':
			return failing_condition();
		case 'G':
			return probed(generator, term->relation, INT4, format("%s.g", term->relation->alias));
		case 'I':
			return probed(generator, term->relation, INT4, format("%s.id", term->relation->alias));
		case 'j':
			return other_key(term);
		case 'v':
			return comparand(generator, term->shape, term->position, false);
		case 'l':
			return comparand(generator, term->shape, term->position - random_below(4), false);
		case 'h':
			return comparand(generator, term->shape, term->position + random_between(1, 5), false);
		case 'e':
			return comparand(generator, term->shape, term->position + random_between(-3, 3), true);
		case 'u':
		case 'w':
			return *kept = term_slot('e', term);
		case 'A':
			return comparand_array(generator, term->shape, term->position);
		case 'x':
			return like_pattern(term);
		case 'b':
			return spell_choice(generator, "bool", "{true|true|false|false|NULL}");
		case 'g':
			return spell_choice(generator, "int4", format("%d", random_below(GROUPS)));
		case 'p':
			return random_predicate(generator, term->relation, term->depth - 1);
		case 'q':
			return *kept = term_slot('p', term);
		case 'O':
			return generator->features->hints ? "dpp.optional" : "";
		default:
			return NULL;
	}
}

static const char *
expand_term(const char *template, Term *term)
{
	term->slots = (Slots){.generate = term_slot, .context = term};
	term->slots.fixed['t'] = term->relation->alias;
	return expand(template, &term->slots);
}

/* The bare key, a function of it, or an expression that its table is partitioned or indexed by. */
Shape
key_shape(const Key *key, int percent_functions)
{
	if (key->partitioned_by != NULL && chance(40))
		return *key->partitioned_by;
	if (key->declared_as != NULL && chance(35))
		return *key->declared_as;
	return chance(percent_functions) ? random_function(key->type) : bare_shape(key->type);
}

static Term
random_term(Generator *generator, const Relation *relation, int depth)
{
	int key = random_key();
	Term term = {.generator = generator, .relation = relation, .depth = depth};

	term.position = chance(75) ? generator->focus + random_between(-2, 2) : random_below(POSITIONS);
	term.shape = key_shape(&relation->keys[key], 30);
	term.sql = substitute(term.shape.sql, column_of(relation, key));

	/* A negative depth ends the recursion: conditionals hold predicates. */
	for (int layers = 0; layers <= depth && chance(35); layers++)
	{
		if (chance(65))
			term.sql = format("(%s)", expand_term(PICK_FORM(conditionals, 0), &term));
		else
		{
			Shape outer = random_function(term.shape.output);

			term.sql = substitute(outer.sql, term.sql);
			term.shape = compose(term.shape, outer);
		}
	}
	term.sql = probed(generator, relation, term.shape.output, term.sql);
	return term;
}

static const char *
comparison(Generator *generator, const Relation *relation, int depth, unsigned offers)
{
	Term term = random_term(generator, relation, depth);
	const char *form = PICK_FORM(comparisons, offers | ONLY(term.shape.output));

	return format("(%s)", expand_term(form, &term));
}

const char *
random_predicate(Generator *generator, const Relation *relation, int depth)
{
	if (depth <= 0 || chance(15))
		return comparison(generator, relation, depth, WIDE);

	Term term = random_term(generator, relation, 0);

	term.depth = depth;
	return format("(%s)", expand_term(PICK_FORM(connectives, 0), &term));
}

/* A condition that usually keeps a few rows, so that a join's filter has work to do. */
const char *
selective_predicate(Generator *generator, const Relation *relation)
{
	if (chance(generator->seeks_clues ? 80 : 40))
	{
		Term term = random_term(generator, relation, -1);

		/* The planner tries an operator on the values in the statistics, hidden ones too. */
		if (chance(generator->percent_probes))
			return expand_term("@t.g === @g", &term);
		return expand_term("{@G = @g|@G IN (@g, @g)|@I % 24 = @g}", &term);
	}
	if (chance(10))
		return random_predicate(generator, relation, 1);
	return comparison(generator, relation, 0, 0);
}

/* A predicate far past any size at which the rewriter should go on. */
const char *
huge_predicate(Generator *generator, const Relation *relation)
{
	const char *growth = PICK(growths);
	Term term = random_term(generator, relation, 0);
	const char *sql = expand_term("@p", &term);

	for (int size = random_between(20, 120); size > 0; size--)
		sql = substitute(expand_term(growth, &term), sql);
	return sql;
}
