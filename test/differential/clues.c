/*
 * clues.c
 *	  Facts that are cut down by something which is known while planning.
 *
 * Looking ahead and carrying a period below a window both need a condition on
 * just the right key, which independent draws seldom give.  The relations made
 * here have one, and go wherever a table does: under outer, semi and anti joins,
 * and into subqueries.
 *
 * The templates of this file have these slots:
 *
 *	  @s, @t	the fact with its alias, and the alias
 *	  @k		its key, or a function of it
 *	  @v, @A	a value near the focus, and an array of such
 *	  @l, @h	one below the focus, one above it
 *	  @e		a value of @k's own type
 *	  @D, @d	a dimension with its alias, and the alias; @T is its name
 *	  @y, @p	its counterpart of @k, and a predicate on it
 *	  @S		a few keys, as the relation s (k)
 *	  @o		a distance between two keys
 */
#include "generator.h"

#define MATCH "{@k = s.k|@k = s.k|s.k = @k|@k {<|>=} s.k}"
#define COMPARE "{=|<|<=|>|>=}"

static const Form few_keys[] = {
	{6, ALWAYS, "(SELECT @y FROM @D WHERE @p) s (k)"},
	{2, ALWAYS,
	 "(SELECT @y FROM @D {|LEFT }JOIN @T far ON far.g = @d.g WHERE far.id % 48 = {1|7}) s (k)"},
	{2, ALWAYS, "(VALUES (@e), (@e){|, (@e)|, (NULL)}) s (k)"},
	{3, ALWAYS, "unnest(@A){|| WITH ORDINALITY} s (k)"},
};

/* Each follows FROM.  Some must prune nothing, as the rows without a match stay. */
static const Form clues[] = {
	{6, ALWAYS, "@s JOIN @S ON " MATCH},
	{3, ALWAYS, "@S LEFT JOIN @s ON " MATCH "{|| AND @t.g < 6}"},
	{3, ALWAYS, "@s {LEFT|LEFT|FULL} JOIN @S ON @k = s.k{| WHERE s.k IS {|NOT }NULL}"},
	{6, ALWAYS, "@s WHERE {||NOT }EXISTS (SELECT FROM @S WHERE " MATCH ")"},
	{4, ALWAYS, "@s WHERE @k {|||NOT }IN (SELECT k FROM @S){|||| OR @t.g = 1}"},
	{6, ALWAYS, "@s WHERE @k {IN (@v, @l, @h{||, NULL})|= ANY (@A)|= ANY (ARRAY[@e, @e])}"},
	{2, ALWAYS,
	 "@s WHERE @k " COMPARE " (SELECT @y FROM @D WHERE @p ORDER BY 1" DIRECTION " LIMIT 1)"},
	{2, HAVE_MIN_MAX, "@s WHERE @k " COMPARE " (SELECT {min|max}(@y) FROM @D WHERE @p)"},
	{2, NUMBERS | TIMES,
	 "@s WHERE @k {<|>=} {(SELECT max(@y) - @o FROM @D WHERE @p)|(SELECT min(@y) FROM @D) + @o}"},
};

typedef struct Subject
{
	Generator *generator;
	Shape shape;
	Relation dimension;
	Slots slots;
} Subject;

static const char *
subject_slot(char letter, void *context)
{
	Subject *subject = context;
	Generator *generator = subject->generator;
	int focus = generator->focus;

	switch (letter)
	{
		case 'v':
		case 'e':
			return comparand(generator, subject->shape, focus + random_between(-3, 3),
							 letter == 'e');
		case 'l':
			return comparand(generator, subject->shape, focus - random_below(6), false);
		case 'h':
			return comparand(generator, subject->shape, focus + random_between(1, 6), false);
		case 'A':
			return comparand_array(generator, subject->shape, focus);
		case 'p':
			return selective_predicate(generator, &subject->dimension);
		case 'S':
			return expand(PICK_FORM(few_keys, 0), &subject->slots);
		case 'o':
			return (ONLY(subject->shape.output) & TIMES) != 0 ? "interval '1 day'" : "2";
		default:
			return NULL;
	}
}

/* A condition for a period of the key, which may be stated in days. */
const char *
period(Generator *generator, const Relation *relation, int key)
{
	TypeId type = relation->keys[key].type;
	Shape shape = chance(50) ? calendar_shape(type) : bare_shape(type);
	Subject subject = {.generator = generator, .shape = shape};
	Slots slots = {.generate = subject_slot, .context = &subject};

	slots.fixed['k'] = substitute(shape.sql, column_of(relation, key));
	return expand("{@k >= @l AND @k < @h|@k BETWEEN @l AND @h|@k " COMPARE " @v}", &slots);
}

/* A query for those rows of a fact whose key meets a few others. */
const char *
query_with_clue(Generator *generator, const Relation *fact, int key)
{
	const Schema *schema = generator->schema;
	Subject subject = {.generator = generator, .shape = key_shape(&fact->keys[key], 35)};
	const Relation *dimension = &subject.dimension;
	const Shape *shape = &subject.shape;
	Slots *slots = &subject.slots;

	subject.dimension = table_relation(
		generator, &schema->tables[schema->facts + random_below(schema->dimensions)]);
	*slots = (Slots){.generate = subject_slot, .context = &subject};
	slots->fixed['s'] = format("%s %s", fact->source, fact->alias);
	slots->fixed['t'] = fact->alias;
	slots->fixed['k'] = substitute(shape->sql, column_of(fact, key));
	slots->fixed['D'] = format("%s %s", dimension->source, dimension->alias);
	slots->fixed['T'] = dimension->source;
	slots->fixed['d'] = dimension->alias;
	slots->fixed['y'] = column_of(dimension, key);
	if (!shape->on_ladder)
		slots->fixed['y'] =
			substitute(shape->sql, format("%s::%s", slots->fixed['y'], types[shape->input].name));
	return format("SELECT " COLUMN_LIST " FROM %s",
				  expand(PICK_FORM(clues, ONLY(shape->output)), slots));
}
