/*
 * relations.c
 *	  What stands between a join and a table: subqueries, set operations, CTEs.
 *
 * A filter may pass some of these on some columns, and others not at all.  The
 * templates of this file have these slots:
 *
 *	  @s, @t	the input with its alias, and the alias
 *	  @k, @j	two of its keys
 *	  @b		@k, or a function of it that has its type
 *	  @d		@k, or its day			@P		a period of @k
 *	  @G		its columns, grouped by @k; @B, grouped by @b
 *	  @W		a window function that is ordered by @k
 *	  @o		a distance between two values of @k
 *	  @K		its keys, some of them replaced by expressions
 *	  @p		a predicate on it		@E		a subquery condition on it
 *	  @n		a row count
 */
#include "generator.h"

#define SELECT_ALL "SELECT " COLUMN_LIST
#define TOTAL_ORDER "ORDER BY @k" DIRECTION ", " COLUMN_LIST
#define WINDOWED "SELECT (@W{|||| + @W})::int4 AS id, a, b, c, d, g FROM @s"
#define WINDOWED_PERIOD SELECT_ALL " FROM (" WINDOWED ") @t WHERE @P"

static const Form subqueries[] = {
	{4, ALWAYS, SELECT_ALL " FROM @s WHERE @p{| OFFSET 0}"},
	{3, ALWAYS, SELECT_ALL " FROM @s WHERE @E"},
	{3, ALWAYS, "SELECT id, @K, {g|COALESCE(g, 0) AS g|1 AS g} FROM @s"},
	{5, ALWAYS, "SELECT @G FROM @s GROUP BY @k{||, g|, @j}{|| HAVING count(*) > 1}"},
	{3, ALWAYS, "SELECT @B FROM @s GROUP BY @b{||, g}{||| HAVING count(*) > 1}"},
	{6, ALWAYS, WINDOWED},
	{2, ALWAYS,
	 "SELECT @G FROM @s GROUP BY {ROLLUP (@k)|@k, ROLLUP (g)|GROUPING SETS ((@k), (g))}"},
	{2, ALWAYS, "SELECT @B FROM @s GROUP BY @b ORDER BY @b" DIRECTION " LIMIT @n"},
	{2, ALWAYS, "SELECT DISTINCT {id % 3|0} AS id, a, b, c, d, g FROM @s"},
	{3, ALWAYS, "SELECT DISTINCT ON (@k) " COLUMN_LIST " FROM @s " TOTAL_ORDER},
	{4, ALWAYS,
	 "SELECT ({rank()|count(*)|sum(g)} OVER ({PARTITION BY @k|PARTITION BY @k|PARTITION BY g, @k|}"
	 " ORDER BY {@j|id}){|| + count(*) OVER (PARTITION BY @j)})::int4 AS id, a, b, c, d, g FROM @s"},
	{3, ALWAYS,
	 SELECT_ALL " FROM @s " TOTAL_ORDER " {LIMIT @n|LIMIT @n|LIMIT @n OFFSET 3|OFFSET @n}"},
	{1, ALWAYS, SELECT_ALL " FROM @s ORDER BY @k"},
};

#define WINDOW "OVER ({||PARTITION BY g |PARTITION BY {@b|@d} }"
#define FRAME(offset) \
	"BETWEEN {{UNBOUNDED PRECEDING|" offset " PRECEDING|" offset " PRECEDING} AND " \
	"{CURRENT ROW|CURRENT ROW|" offset " {PRECEDING|FOLLOWING}}|" \
	"{CURRENT ROW|" offset " {PRECEDING|FOLLOWING}} AND {" offset "|UNBOUNDED} FOLLOWING}" \
	"{||||| EXCLUDE {CURRENT ROW|GROUP|TIES}}"

/* Whatever counts rows, and not values, needs an order without ties. */
static const Form window_functions[] = {
	{8, NUMBERS | TIMES,
	 "{count(*)|sum(g)} " WINDOW "ORDER BY @k" DIRECTION " RANGE " FRAME("@o") ")"},
	{2, STAMPS, "sum(g) " WINDOW "ORDER BY @k::date" DIRECTION "{| RANGE " FRAME("@o") "})"},
	{2, ALWAYS, "sum(g) " WINDOW "ORDER BY @k" DIRECTION " GROUPS " FRAME("{1|3}") ")"},
	{2, ALWAYS, "{count(*)|sum(g)|last_value(id)} " WINDOW TOTAL_ORDER " ROWS " FRAME("{1|9}") ")"},
	{3, ALWAYS, "{{lag|lead}(id{||, 7|, -2})|row_number()|ntile(3)} " WINDOW TOTAL_ORDER ")"},
	{3, ALWAYS,
	 "{rank()|dense_rank()|sum(g)|100 * {cume_dist|percent_rank}()} " WINDOW "ORDER BY @k" DIRECTION
	 ")"},
	{2, ALWAYS, "{rank()|count(*)} OVER (PARTITION BY {@b|@d}{|, g} ORDER BY @j{| DESC})"},
};

typedef struct Input
{
	Generator *generator;
	const Relation *relation;
	int key;
	int depth;
	const Slots *slots;
} Input;

static Relation
with_source(Generator *generator, Relation relation, const char *source)
{
	relation.source = source;
	relation.alias = format("%c%d", relation.is_fact ? 'f' : 'd', ++generator->aliases);
	return relation;
}

Relation
table_relation(Generator *generator, const Table *table)
{
	int number = (int) (table - generator->schema->tables);
	Relation relation = {.is_fact = number < generator->schema->facts};
	bool through_view = table->barrier_view != NULL && chance(60);

	generator->is_read[number] = true;
	for (int key = 0; key < KEYS; key++)
		relation.keys[key] = table->keys[key];
	return with_source(generator, relation, through_view ? table->barrier_view : table->name);
}

/* The relation, cut down to a few rows. */
Relation
restricted(Generator *generator, Relation relation)
{
	const char *predicate = selective_predicate(generator, &relation);

	return with_source(
		generator, relation,
		format("(" SELECT_ALL " FROM %s %s WHERE %s)", relation.source, relation.alias, predicate));
}

/* The columns of a subquery that is grouped by this expression of the input's key. */
static const char *
grouped_columns(const Input *input, const char *group)
{
	Text list = {0};

	append(&list, "%s AS id", choose("{min(id)|count(*)::int4}"));
	for (int key = 0; key < KEYS; key++)
	{
		TypeId type = input->relation->keys[key].type;
		const char *shape = group;

		if (key != input->key)
			shape = (ONLY(type) & HAVE_MIN_MAX) != 0 ? choose("{min|max}(#)") : literal(type, NULL);
		append(&list, ", %s AS %c", substitute(shape, column_of(input->relation, key)),
			   key_name(key));
	}
	append(&list, ", max(g) AS g");
	return text_string(&list);
}

/* On the nullable side of an outer join, these need not be NULL where their input is. */
static const char *
computed_keys(const Input *input)
{
	Text list = {0};

	for (int key = 0; key < KEYS; key++)
	{
		TypeId type = input->relation->keys[key].type;
		Shape function = random_function(type);
		const char *column = column_of(input->relation, key);
		Slots slots = {.fixed['k'] = column};

		slots.fixed['v'] = literal(type, exact_value(type, input->generator->focus));
		slots.fixed['f'] = function.output == type ? substitute(function.sql, column) : column;
		append_item(&list, ", ", expand("{@k|@k|@f|@f|COALESCE(@k, @v)|@v}", &slots));
		append(&list, " AS %c", key_name(key));
	}
	return text_string(&list);
}

static const char *
input_slot(char letter, void *context)
{
	const Input *input = context;
	TypeId type = input->relation->keys[input->key].type;

	switch (letter)
	{
		case 'G':
			return grouped_columns(input, input->slots->fixed['k']);
		case 'B':
			return grouped_columns(input, input->slots->fixed['b']);
		case 'W':
			return expand(PICK_FORM(window_functions, ONLY(type)), input->slots);
		case 'o':
			return choose((ONLY(type) & TIMES) != 0 ?
							  "interval '{0|1 hour|5 hours|1 day|3 days|1 month|1 mon -29 days}'" :
							  "{0|1|3|25|2500|2000006}");
		case 'd':
			return substitute(calendar_shape(type).sql, input->slots->fixed['k']);
		case 'P':
			return period(input->generator, input->relation, input->key);
		case 'K':
			return computed_keys(input);
		case 'p':
			return random_predicate(input->generator, input->relation, 0);
		case 'E':
			return subquery_condition(input->generator, input->relation, input->depth);
		case 'n':
			return spell_choice(input->generator, "int8", "{1|5|20|100}");
		default:
			return NULL;
	}
}

static Relation
subquery(Generator *generator, Relation relation, const char *template, int depth)
{
	Slots slots = {.generate = input_slot};
	Input input = {generator, &relation, random_key(), depth, &slots};

	slots.context = &input;
	slots.fixed['s'] = format("%s %s", relation.source, relation.alias);
	slots.fixed['t'] = relation.alias;
	slots.fixed['k'] = column_of(&relation, input.key);
	slots.fixed['b'] =
		substitute(random_bucket(relation.keys[input.key].type).sql, slots.fixed['k']);
	slots.fixed['j'] = column_of(&relation, random_below(KEYS));

	return with_source(generator, relation, format("(%s)", expand(template, &slots)));
}

/* One arm of a set operation.  It may put its keys in each other's place. */
static const char *
set_arm(const Relation *arm, const Relation *result, const char *id)
{
	bool swapped = chance(15);
	Text list = {0};

	for (int key = 0; key < KEYS; key++)
	{
		int from = swapped && key == KEY_A ? KEY_D : swapped && key == KEY_D ? KEY_A : key;

		append(&list, "%c::%s AS %c, ", key_name(from), types[result->keys[key].type].name,
			   key_name(key));
	}
	return format("SELECT %s AS id, %sg FROM %s %s", id, text_string(&list), arm->source,
				  arm->alias);
}

static Relation
set_operation(Generator *generator, Relation left, int depth)
{
	const char *operation = choose("{UNION ALL|UNION ALL|UNION|{INTERSECT|EXCEPT}{| ALL}}");

	/* Only rows of one table are alike enough for INTERSECT and EXCEPT to matter. */
	Relation right = operation[0] == 'U' ?
						 random_relation(generator, left.is_fact, depth) :
						 subquery(generator, left, PICK_FORM(subqueries, 0), depth);
	Relation result = left;
	const char *id = choose("{id|id % 2}");

	for (int key = 0; key < KEYS; key++)
	{
		result.keys[key].type = wider_type(left.keys[key].type, right.keys[key].type);
		if (result.keys[key].type != left.keys[key].type)
			result.keys[key].partitioned_by = result.keys[key].declared_as = NULL;
	}

	const char *first = set_arm(&left, &result, id);
	const char *second = set_arm(&right, &result, id);

	return with_source(generator, result, format("(%s %s %s)", first, operation, second));
}

/*
 * A FULL JOIN USING (a), whose merged key comes from either side.  The right
 * side has about one row for each key, so that the join stays small.
 */
static Relation
full_join(Generator *generator, Relation left, int depth)
{
	Relation right = random_relation(generator, chance(50), depth);
	Relation result = left;
	Key *merged = &result.keys[KEY_A];
	Slots slots = {.fixed = {['L'] = left.source, ['l'] = left.alias, ['R'] = right.source}};

	merged->type = wider_type(merged->type, right.keys[KEY_A].type);
	if (merged->type != left.keys[KEY_A].type)
		merged->partitioned_by = merged->declared_as = NULL;
	result.keys[KEY_D] = *merged;
	slots.fixed['T'] = types[merged->type].name;
	if (right.is_fact)
		slots.fixed['R'] = format("(SELECT min(id) AS id, a FROM %s r GROUP BY a)", right.source);
	return with_source(
		generator, result,
		expand("(SELECT COALESCE(@l.id, 0) + COALESCE(r.id, 0) AS id, a::@T AS a, "
			   "@l.b, @l.c, @l.d::@T AS d, @l.g FROM @L @l FULL JOIN @R r USING (a))",
			   &slots));
}

static Relation
new_cte(Generator *generator, Relation relation)
{
	if (generator->cte_count == MAX_CTES)
		return relation;

	const char *name = format("cte%d", generator->cte_count);

	append_item(&generator->with_list, ",\n",
				format("%s AS %s(" SELECT_ALL " FROM %s %s)", name, choose("{|MATERIALIZED }"),
					   relation.source, relation.alias));
	relation = with_source(generator, relation, name);
	generator->ctes[generator->cte_count++] = relation;
	return relation;
}

/* A fact or a dimension, under at most this many layers. */
Relation
random_relation(Generator *generator, bool is_fact, int depth)
{
	const Schema *schema = generator->schema;

	for (int i = 0; i < generator->cte_count; i++)
	{
		if (generator->ctes[i].is_fact == is_fact && chance(60))
			return with_source(generator, generator->ctes[i], generator->ctes[i].source);
	}
	if (is_fact && generator->seeks_clues && depth > 0 && chance(25))
		return subquery(generator, random_relation(generator, true, chance(30)), WINDOWED_PERIOD,
						0);
	if (is_fact && generator->seeks_clues && depth > 0 && chance(85))
	{
		/* The first fact of a star is always partitioned. */
		const Table *table = &schema->tables[chance(80) ? 0 : random_below(schema->facts)];
		Relation fact = table_relation(generator, table);
		int key = chance(85) ? table->top_key : random_key();

		return with_source(generator, fact, format("(%s)", query_with_clue(generator, &fact, key)));
	}
	if (depth <= 0 || chance(is_fact ? 70 : 85))
	{
		int number = is_fact ? random_below(schema->facts) :
							   schema->facts + random_below(schema->dimensions);

		Relation table = table_relation(generator, &schema->tables[number]);

		return chance(generator->percent_ctes) ? new_cte(generator, table) : table;
	}

	Relation input = random_relation(generator, is_fact, depth - 1);

	if (chance(20))
		return new_cte(generator, input);
	if (chance(20))
		return set_operation(generator, input, depth - 1);
	if (chance(10))
		return full_join(generator, input, depth - 1);
	return subquery(generator, input, PICK_FORM(subqueries, 0), depth - 1);
}
