/*
 * queries.c
 *	  Whole statements.
 *
 * The templates of this file have these slots:
 *
 *	  @F		a join: FROM and WHERE	@f		the alias of its main fact
 *	  @I		the ids of its relations
 *	  @k, @j	keys of that fact; @K is @k as it may be printed
 *	  @M		min() or max() of a key, as it may be printed
 *	  @n		a row count
 *	  @D, @d	a few rows of a dimension outside the join, and their alias
 *	  @c		a condition that ties the join to @d
 *	  @U, @u	a fact table, and its alias
 *	  @e		a condition that joins @u with @d
 *	  @E		a subquery condition on @u or, without one, on @d
 *	  @v		a value for column a of @u
 */
#include <string.h>

#include "generator.h"

#define TOP_K "ORDER BY @k" DIRECTION "{||, @j" DIRECTION "}, @I LIMIT @n{||| OFFSET @n}"

typedef enum RowOrder
{
	UNORDERED,
	ORDERED
} RowOrder;

typedef struct Statement
{
	int weight;
	RowOrder order;
	int most_joined;
	const char *sql;
} Statement;

static const Statement statements[] = {
	{30, UNORDERED, 4, "SELECT @I{|, @K} @F"},
	{14, UNORDERED, 4, "SELECT count(*), sum(@f.id), sum(hash_record(ROW(@I))) @F"},
	{3, UNORDERED, 3, "SELECT @K, count(*), sum(@f.id) @F GROUP BY @k"},
	{3, UNORDERED, 0, "SELECT @d.id FROM @D WHERE @E"},
	{13, ORDERED, 2, "SELECT @I{|, @K} @F " TOP_K},
	{2, UNORDERED, 2, "SELECT @I @F ORDER BY @k" DIRECTION " FETCH FIRST {1|7} ROWS WITH TIES"},
	{1, ORDERED, 2, "SELECT DISTINCT @K @F ORDER BY 1" DIRECTION " LIMIT @n"},
	{1, ORDERED, 2, "SELECT @I, count(*) OVER () @F " TOP_K},
	{8, UNORDERED, 2, "SELECT @M{|||, @M|, count(*)} @F"},

	/* Rescans: each run of the join has other keys, or another threshold. */
	{3, UNORDERED, 2, "SELECT @d.id, (SELECT {sum(@f.id)|sum(@f.id)|@M} @F AND @c) FROM @D"},
	{2, UNORDERED, 2, "SELECT @d.id, s.* FROM @D, LATERAL (SELECT @I @F AND @c " TOP_K ") s"},
	{2, UNORDERED, 2,
	 "SELECT @d.id, s.* FROM @D LEFT JOIN LATERAL (SELECT @I @F AND @c{| OFFSET 0}) s ON true"},
	{1, UNORDERED, 2, "SELECT @d.id FROM @D WHERE {|NOT }EXISTS (SELECT @F AND @c OFFSET 0)"},

	/* Which of several matches updates a row is open, so only the target is returned. */
	{2, UNORDERED, 0, "UPDATE @U SET {g = @u.g + 1|a = @v} FROM @D WHERE @e RETURNING @u.id, @u.g"},
	{2, UNORDERED, 0, "DELETE FROM @U USING @D WHERE @e RETURNING @u.id"},
	{1, UNORDERED, 0, "{DELETE FROM @U|UPDATE @U SET g = 0} WHERE @E RETURNING @u.id"},
	{1, UNORDERED, 0, "SELECT @u.id, @d.id FROM @U, @D WHERE @e FOR UPDATE OF @u"},
	{1, UNORDERED, 0,
	 "MERGE INTO @U USING (SELECT * FROM @D ORDER BY " COLUMN_LIST " LIMIT 1) @d ON @e\n"
	 "WHEN MATCHED AND @u.g < 6 THEN DELETE WHEN MATCHED THEN UPDATE SET g = 0"},
};

/* The parts of a statement; those that its template does not use stay empty. */
typedef struct Parts
{
	Generator *generator;
	Join join;
	Relation outside;
	Relation target;
} Parts;

static Generator
new_generator(const Schema *schema, const Features *features, int percent_prepared)
{
	Generator generator = {.schema = schema, .features = features};

	/* The middle of the ladder has zero and the clock change. */
	generator.focus = chance(30) ? POSITIONS / 2 + random_between(-2, 2) : random_below(POSITIONS);
	generator.percent_parameters = chance(percent_prepared) ? 60 : 0;
	generator.percent_late = chance(25) ? 50 : 0;
	return generator;
}

static const char *
printable(const Relation *relation, int key, const char *value)
{
	return substitute(types[relation->keys[key].type].canonical, value);
}

static const char *
min_or_max(const Relation *fact)
{
	int key = random_key();
	const char *shape = choose(format("{min|max}(#){||||| FILTER (WHERE %s.g < 3)}", fact->alias));

	if ((ONLY(fact->keys[key].type) & HAVE_MIN_MAX) == 0)
		return format("%s(%s.id)", choose("{min|max}"), fact->alias);
	return printable(fact, key, substitute(shape, column_of(fact, key)));
}

/* Ties a relation other than the fact, if there is one, so that each rescan has new keys. */
static const char *
correlation(const Parts *parts)
{
	const Join *join = &parts->join;
	const Relation *tied = &join->relations[(join->fact + 1) % join->count];

	if (chance(50))
		return format("%s.g = %s.g", tied->alias, parts->outside.alias);
	return join_condition(tied, &parts->outside, false);
}

static const char *
parts_slot(char letter, void *context)
{
	Parts *parts = context;
	const Relation *target = &parts->target;

	switch (letter)
	{
		case 'M':
			return min_or_max(&parts->join.relations[parts->join.fact]);
		case 'n':
			return spell_choice(parts->generator, "int8", "{1|1|2|3|5|5|10|10|30|100|{0|NULL}}");
		case 'c':
			return correlation(parts);
		case 'e':
			return join_condition(target, &parts->outside, false);
		case 'E':
			return subquery_condition(parts->generator,
									  target->alias != NULL ? target : &parts->outside, 1);
		case 'v':
			return comparand(parts->generator, bare_shape(target->keys[KEY_A].type),
							 random_below(POSITIONS), true);
		default:
			return NULL;
	}
}

static bool
uses(const Statement *statement, const char *text)
{
	return strstr(statement->sql, text) != NULL;
}

static void
add_join(Parts *parts, Slots *slots, const Statement *statement)
{
	static const int counts[] = {1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 4};
	int count = PICK(counts);

	if (count > statement->most_joined)
		count = 1;
	parts->join =
		random_join(parts->generator, count, uses(statement, "ORDER BY") || uses(statement, "@M"));

	const Join *join = &parts->join;
	const Relation *fact = &join->relations[join->fact];
	int key = random_key();
	Text ids = {0};

	for (int i = 0; i < join->count; i++)
		append_item(&ids, ", ", format("%s.id", join->relations[i].alias));
	slots->fixed['I'] = text_string(&ids);
	slots->fixed['F'] = format("\nFROM %s\nWHERE %s", join->from, join->where);
	slots->fixed['f'] = fact->alias;
	slots->fixed['k'] = column_of(fact, key);
	slots->fixed['K'] = printable(fact, key, slots->fixed['k']);
	slots->fixed['j'] = column_of(fact, random_below(KEYS));
}

static void
add_outside(Parts *parts, Slots *slots)
{
	Generator *generator = parts->generator;

	parts->outside = restricted(generator, random_relation(generator, false, 1));

	/* A join that runs once for each row must not run many times. */
	if (parts->join.count > 0)
		parts->outside.source = format("(SELECT * FROM %s few ORDER BY " COLUMN_LIST " LIMIT 4)",
									   parts->outside.source);
	slots->fixed['D'] = format("%s %s", parts->outside.source, parts->outside.alias);
	slots->fixed['d'] = parts->outside.alias;
}

static void
add_target(Parts *parts, Slots *slots)
{
	const Schema *schema = parts->generator->schema;
	const Table *table = &schema->tables[random_below(schema->facts)];

	/* The first fact is never a view. */
	if (table->layout == LAYOUT_VIEW)
		table = &schema->tables[0];
	parts->target = table_relation(parts->generator, table);
	slots->fixed['U'] = format("%s %s", table->name, parts->target.alias);
	slots->fixed['u'] = parts->target.alias;
}

/* Adds the CTEs and the parameters that the statement's parts have asked for. */
static Query
finish(const Generator *generator, const char *sql, bool ordered)
{
	if (generator->cte_count > 0)
		sql = format("WITH %s\n%s", generator->with_list.data, sql);

	Text text = {0};

	if (generator->parameters > 0)
	{
		append(&text, "PREPARE q (%s) AS\n%s;\n", generator->parameter_types.data, sql);
		for (int i = 0; i < EXECUTIONS; i++)
			append(&text, "EXECUTE q (%s);\n", generator->arguments[i].data);
	}
	else if (ordered && chance(10))
		append(&text,
			   "DECLARE c SCROLL CURSOR FOR\n%s;\n"
			   "FETCH 4 c; FETCH BACKWARD 2 c; FETCH ALL c; MOVE ABSOLUTE 0 c; FETCH ALL c;\n",
			   sql);
	else
		append(&text, "%s;\n", sql);
	return (Query){text_string(&text), ordered};
}

static const Statement *
pick_statement(void)
{
	int total = 0;

	for (int i = 0; i < lengthof(statements); i++)
		total += statements[i].weight;

	const Statement *statement = statements;

	for (int draw = random_below(total); draw >= statement->weight; statement++)
		draw -= statement->weight;
	return statement;
}

Query
join_query(const Schema *schema, const Features *features)
{
	Generator generator = new_generator(schema, features, 15);
	const Statement *statement = pick_statement();
	Parts parts = {.generator = &generator};
	Slots slots = {.generate = parts_slot, .context = &parts};

	if (uses(statement, "@F"))
		add_join(&parts, &slots, statement);
	if (uses(statement, "@D"))
		add_outside(&parts, &slots);
	if (uses(statement, "@U"))
		add_target(&parts, &slots);
	return finish(&generator, expand(statement->sql, &slots), statement->order == ORDERED);
}

/* The rewriter's property: whatever it derives, the same rows pass. */
Query
predicate_query(const Schema *schema, const Features *features)
{
	static const int depths[] = {0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4};
	Generator generator = new_generator(schema, features, 30);
	Relation table = table_relation(&generator, &schema->tables[random_below(schema->facts)]);
	const char *predicate = random_below(200) == 0 ?
								huge_predicate(&generator, &table) :
								random_predicate(&generator, &table, PICK(depths));

	return finish(&generator,
				  format("SELECT id FROM %s %s WHERE %s", table.source, table.alias, predicate),
				  false);
}
