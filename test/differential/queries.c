/*
 * queries.c
 *	  Whole statements.
 *
 * The templates of this file have these slots:
 *
 *	  @F		a join: FROM and WHERE	@f		the alias of its main fact
 *	  @I		the ids of its relations
 *	  @k, @j	keys of that fact, or a function of one; @K is @k as it may be printed
 *	  @A		an aggregate of the rows that meet a predicate
 *	  @Q		a digest of another join, which reads the same CTEs
 *	  @M		min() or max() of a key, as it may be printed
 *	  @n		a row count
 *	  @D, @d	a few rows of a dimension outside the join, and their alias
 *	  @c		a condition that ties the join to @d
 *	  @U, @u	a fact table, and its alias
 *	  @e		a condition that joins @u with @d
 *	  @E		a subquery condition on @u or, without one, on @d
 *	  @v		a value for column a of @u
 *	  @B		FROM, WHERE and LIMIT for a batch of rows of @u's table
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
	{5, ORDERED, 1, "SELECT @K @F ORDER BY @k" DIRECTION " LIMIT @n{||| OFFSET @n}"},
	{1, ORDERED, 2, "SELECT @I, count(*) OVER () @F " TOP_K},
	{8, UNORDERED, 2, "SELECT @M{|||, @M|, count(*)} @F"},
	{4, UNORDERED, 2, "SELECT @A{|, @A|, @A, @A}{||||||, count(*)} @F{|||||| GROUP BY @f.g}"},
	{5, UNORDERED, 0, "SELECT @Q, @Q{||, @Q}"},

	/* The first groups.  A group that lacks rows has another count. */
	{2, ORDERED, 2, "SELECT DISTINCT @K @F ORDER BY 1" DIRECTION " LIMIT @n"},
	{1, ORDERED, 2, "SELECT DISTINCT @K, @f.g @F ORDER BY 1" DIRECTION ", 2 LIMIT @n"},
	{4, ORDERED, 2,
	 "SELECT @K, count(*), sum(@f.id) @F GROUP BY {@k|@k|@k, @f.g|ROLLUP (@k)}"
	 "{||| HAVING count(*) {>|<} 4} ORDER BY @k" DIRECTION ", 2, 3 LIMIT @n{||| OFFSET @n}"},
	{1, ORDERED, 2,
	 "SELECT @K, count(*) @F GROUP BY @k HAVING count(*) > {0|0|3} ORDER BY @k" DIRECTION
	 " LIMIT @n"},
	{3, ORDERED, 1,
	 "SELECT @K, count(*), {sum|min}(@f.id) @F GROUP BY @k ORDER BY @k DESC{|| NULLS LAST} "
	 "LIMIT {1|2|3|7}"},
	{1, ORDERED, 2, "SELECT DISTINCT ON (@k) @I @F ORDER BY @k" DIRECTION ", @I LIMIT @n"},

	/* Rows that are found again by their address */
	{2, UNORDERED, 0,
	 "SELECT @u.id FROM @U WHERE {(@u.tableoid, @u.ctid) IN (SELECT tableoid, ctid @B)|"
	 "@u.tableoid {||NOT }IN (SELECT tableoid @B)|@u.ctid IN (SELECT ctid @B)|"
	 "@u.tableoid {=|<|<>} (SELECT min(tableoid) FROM (SELECT tableoid @B) b)}"},
	{1, UNORDERED, 0,
	 "{DELETE FROM @U USING|UPDATE @U SET g = 0 FROM} (SELECT tableoid, ctid @B) b (part, address)\n"
	 "WHERE @u.tableoid = b.part AND @u.ctid = b.address RETURNING @u.id"},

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
	const Table *target_table;
} Parts;

static Generator
new_generator(const Schema *schema, const Features *features, int percent_prepared)
{
	Generator generator = {.schema = schema, .features = features};

	/* The middle of the ladder has zero and the clock change. */
	generator.focus = chance(30) ? POSITIONS / 2 + random_between(-2, 2) : random_below(POSITIONS);
	generator.percent_parameters = chance(percent_prepared) ? 60 : 0;
	generator.percent_late = chance(25) ? 50 : 0;
	generator.percent_probes = chance(schema->hides_rows ? 50 : 15) || features->probe_all ? 25 : 0;
	generator.percent_ctes = chance(4) ? 80 : 0;
	return generator;
}

static const char *
printable(TypeId type, const char *value)
{
	return substitute(types[type].canonical, value);
}

static const char *
min_or_max(const Relation *fact)
{
	int key = random_key();
	Shape shape = key_shape(&fact->keys[key], 10);
	const char *call = choose(format("{min|max}(#){||||| FILTER (WHERE %s.g < 3)}", fact->alias));

	if ((ONLY(shape.output) & HAVE_MIN_MAX) == 0)
		return format("%s(%s.id)", choose("{min|max}"), fact->alias);
	return printable(shape.output, substitute(call, substitute(shape.sql, column_of(fact, key))));
}

/* With an ELSE, or in array_agg(), the rows that fail the predicate count too. */
static const char *
filtered_aggregate(Generator *generator, const Relation *fact)
{
	Slots slots = {.fixed['i'] = format("%s.id", fact->alias)};

	slots.fixed['p'] = selective_predicate(generator, fact);
	return expand(
		"{{count(*)|sum(@i)|max(@i)} FILTER (WHERE @p)|count(*) FILTER (WHERE @p)|"
		"{sum|count|min}(CASE WHEN @p THEN @i{||| ELSE 0} END)|"
		"{sum(CASE WHEN @p THEN @i END)|cardinality(array_agg(CASE WHEN @p THEN 1 END))}}",
		&slots);
}

/* The ids of the join's relations, as a list. */
static const char *
id_list(const Join *join)
{
	Text ids = {0};

	for (int i = 0; i < join->count; i++)
		append_item(&ids, ", ", format("%s.id", join->relations[i].alias));
	return text_string(&ids);
}

/* A subquery for one number that depends on each row of a new join. */
static const char *
join_digest(Generator *generator)
{
	generator->percent_ctes = 80;

	Join join = random_join(generator, chance(70) ? 2 : 1, false);

	return format("\n(SELECT sum(hash_record(ROW(%s))) FROM %s WHERE %s)", id_list(&join),
				  join.from, join.where);
}

/* Picks rows as a job does that works through a table in batches. */
static const char *
batch(const Parts *parts)
{
	Relation rows = table_relation(parts->generator, parts->target_table);
	Slots slots = {.fixed = {['T'] = parts->target_table->name, ['t'] = rows.alias}};

	slots.fixed['p'] = random_predicate(parts->generator, &rows, 0);
	slots.fixed['k'] = column_of(&rows, random_key());
	return expand("FROM @T @t WHERE {true|@p} ORDER BY @k" DIRECTION ", id LIMIT {1|5|40}", &slots);
}

/* Ties a relation other than the fact, if there is one, so that each rescan has new keys. */
static const char *
correlation(const Parts *parts)
{
	const Join *join = &parts->join;
	const Relation *tied = &join->relations[(join->fact + 1) % join->count];

	if (chance(50))
		return format("%s.g = %s.g", tied->alias, parts->outside.alias);
	return join_condition(parts->generator, tied, &parts->outside, false);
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
		case 'A':
			return filtered_aggregate(parts->generator, &parts->join.relations[parts->join.fact]);
		case 'Q':
			return join_digest(parts->generator);
		case 'B':
			return batch(parts);
		case 'n':
			return spell_choice(parts->generator, "int8", "{1|1|2|3|5|5|10|10|30|100|{0|NULL}}");
		case 'c':
			return correlation(parts);
		case 'e':
			return join_condition(parts->generator, target, &parts->outside, false);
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

	bool may_be_bare =
		uses(statement, "ORDER BY") || uses(statement, "@M") || uses(statement, "@A");

	parts->join = random_join(parts->generator, count, may_be_bare);

	const Join *join = &parts->join;
	const Relation *fact = &join->relations[join->fact];
	int key = random_key();
	Shape shape = key_shape(&fact->keys[key], uses(statement, "count(*)") ? 50 : 15);

	slots->fixed['I'] = id_list(join);
	slots->fixed['F'] = format("\nFROM %s\nWHERE %s", join->from, join->where);
	slots->fixed['f'] = fact->alias;
	slots->fixed['k'] = substitute(shape.sql, column_of(fact, key));
	slots->fixed['K'] = printable(shape.output, slots->fixed['k']);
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
add_target(Parts *parts, Slots *slots, const Statement *statement)
{
	const Schema *schema = parts->generator->schema;
	const Table *table = &schema->tables[random_below(schema->facts)];

	/* The first fact is never a view. */
	if (table->layout == LAYOUT_VIEW)
		table = &schema->tables[0];
	parts->target = table_relation(parts->generator, table);
	parts->target_table = table;

	/* A view has no addresses, and older servers cannot merge into one. */
	if (uses(statement, "@B") || uses(statement, "MERGE"))
		parts->target.source = table->name;
	slots->fixed['U'] = format("%s %s", parts->target.source, parts->target.alias);
	slots->fixed['u'] = parts->target.alias;
}

/*
 * Prepares the statement and executes it several times.  Where the small side
 * changes in between, the plan that was made for the first execution is stale
 * in the others; at times there are enough of them for pg_dpp to give it up.
 */
static const char *
prepared(const Generator *generator, const char *sql, bool with_changes)
{
	bool has_parameters = generator->parameters > 0;
	bool same_arguments = with_changes && chance(70);
	int executions = with_changes && chance(10) ? 8 : EXECUTIONS;
	Text text = {0};

	append(&text, "PREPARE q%s AS\n%s;\n",
		   has_parameters ? format(" (%s)", generator->parameter_types.data) : "", sql);
	for (int i = 0; i < executions; i++)
	{
		const Text *arguments = &generator->arguments[same_arguments ? 0 : i % EXECUTIONS];

		if (with_changes && i > 0)
			append_item(&text, "", change_after_planning(generator));
		append(&text, "EXECUTE q%s;\n", has_parameters ? format(" (%s)", arguments->data) : "");
	}
	return text_string(&text);
}

/* Adds the CTEs and the parameters that the statement's parts have asked for, and runs it. */
static Query
finish(const Generator *generator, Query query)
{
	const Schema *schema = generator->schema;
	const char *sql = query.sql;

	if (generator->cte_count > 0)
		sql = format("WITH %s\n%s", generator->with_list.data, sql);

	bool with_changes = chance(generator->seeks_clues ? 30 : schema->dimensions > 0 ? 14 : 3);

	if (with_changes || generator->parameters > 0)
		query.sql = prepared(generator, sql, with_changes);
	else if (query.ordered && chance(10))
		query.sql =
			format("DECLARE c SCROLL CURSOR FOR\n%s;\n"
				   "FETCH 4 c; FETCH BACKWARD 2 c; FETCH ALL c; MOVE ABSOLUTE 0 c; FETCH ALL c;\n",
				   sql);
	else if (chance(4))
		query.sql =
			format("EXPLAIN (%s)\n%s;\n",
				   choose("ANALYZE {on|on|off}, VERBOSE {on|off}, FORMAT {text|json}"), sql);
	else
		query.sql = format("%s;\n", sql);
	query.writes |= with_changes;
	query.as_reader = chance(schema->hides_rows ? 80 : 15);
	query.wants_workers = generator->wants_workers;
	query.wants_lookahead = generator->seeks_clues;
	for (int i = 0; i < MAX_TABLES; i++)
		query.may_be_async |=
			generator->is_read[i] && strstr(schema->tables[i].sql, "async_capable 'on'") != NULL;
	return query;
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

	/* A user's function almost anywhere in a statement forbids looking ahead. */
	generator.seeks_clues = chance(25);
	if (generator.seeks_clues && chance(70) && !features->probe_all)
		generator.percent_probes = generator.percent_late = 0;
	if (uses(statement, "@F"))
		add_join(&parts, &slots, statement);
	if (uses(statement, "@D"))
		add_outside(&parts, &slots);
	if (uses(statement, "@U"))
		add_target(&parts, &slots, statement);

	Query query = {.sql = expand(statement->sql, &slots), .ordered = statement->order == ORDERED};

	query.writes = uses(statement, "UPDATE") || uses(statement, "DELETE");
	return finish(&generator, query);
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
	const char *sql = format("SELECT id FROM %s %s WHERE %s", table.source, table.alias, predicate);

	return finish(&generator, (Query){.sql = sql});
}

/* Either kind: learned summaries serve a query's own conditions too. */
Query
mixed_query(const Schema *schema, const Features *features)
{
	return chance(50) ? join_query(schema, features) : predicate_query(schema, features);
}
