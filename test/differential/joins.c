/*
 * joins.c
 *	  Join trees, their conditions, and subqueries that act as joins.
 *
 * The templates of this file have these slots:
 *
 *	  @l, @r	the aliases of the two sides; a fact is on the left
 *	  @x, @y	keys of the two that can be compared; @X, @Y are another pair
 *	  @T, @R	the type that holds column a of both, and its range type
 *	  @s		the right side, with its alias
 *	  @c		a join condition		@p		a predicate on the left side
 *	  @m		a shape that makes many keys of one
 */
#include "generator.h"

#define MAX_DEPTH 2

/* Offered beside @T, where the join need not be a hash or merge join */
#define LOOPS ONLY(TYPE_COUNT)

static const Form conditions[] = {
	{60, ALWAYS, "{@x = @y|@y = @x}"},
	{8, ALWAYS, "@x = @y AND {@X = @Y|@l.g = @r.g}"},
	{4, ALWAYS, "@x = @y AND {@X {<|<=|>|>=|<>} @Y|@l.g <> @r.g}"},
	{2, ALWAYS, "@l.g = @r.g AND @l.a BETWEEN @r.a AND @r.d"},
	{5, LOOPS, "@x IS NOT DISTINCT FROM @y"},
	{2, LOOPS, "(@x = @y OR {@x IS NULL AND @y IS NULL|@y IS NULL|@X = @Y})"},
	{3, LOOPS, "{@x {<|<=|>|>=} @y|@y {<|<=|>|>=} @x}"},
	{6, LOOPS, "{@l.a BETWEEN @r.a AND @r.d|@l.a {>|>=} @r.a AND @l.a {<|<=} @r.d}"},
	{2, LOOPS, "@l.a >= @r.a AND {(@l.a < @r.d OR @r.d IS NULL)|@l.a <= COALESCE(@r.d, @l.a)}"},
	{1, LOOPS, "{@l.a <= @r.d AND @l.d >= @r.a|@r.a BETWEEN @l.a AND @l.d}"},
	{1, LOOPS, "{@l.a IN (@r.a, @r.d)|@l.a = ANY (ARRAY[@r.a, @r.d])|(@x, @l.g) >= (@y, @r.g)}"},
	{3, HAVE_RANGES,
	 "@l.a::@T <@ @R(LEAST(@r.a, @r.d)::@T, GREATEST(@r.a, @r.d)::@T, '{[|(}{]|)}')"},
};

static const Form subquery_conditions[] = {
	{50, ALWAYS, "@x IN (SELECT @y FROM @s)"},
	{50, ALWAYS, "EXISTS (SELECT FROM @s WHERE @c)"},
	{25, ALWAYS, "NOT EXISTS (SELECT FROM @s WHERE @c)"},
	{15, ALWAYS, "@x NOT IN (SELECT @y FROM @s{| WHERE @y IS NOT NULL})"},
	{10, ALWAYS, "(@x, @X) {IN|IN|NOT IN} (SELECT @y, @Y FROM @s)"},
	{20, ALWAYS, "({@x IN (SELECT @y FROM @s)|{||NOT }EXISTS (SELECT FROM @s WHERE @c)} OR @p)"},
	{8, ALWAYS, "(@x IN (SELECT @y FROM @s)) IS {NULL|NOT TRUE|NOT FALSE|TRUE}"},
	{8, ALWAYS, "@x {<|<=|>|>=} {ANY|ALL} (SELECT @y FROM @s)"},
	{8, ALWAYS, "@x = ANY (ARRAY(SELECT @y FROM @s))"},
	{12, ALWAYS, "@x {=|=|<|>=} (SELECT @y FROM @s ORDER BY 1" DIRECTION " LIMIT 1)"},

	/* Enough keys to outgrow the smallest memory limit */
	{1, ALWAYS,
	 "@x IN (SELECT @m FROM (SELECT @y FROM @s ORDER BY 1 LIMIT 2) few (k), "
	 "generate_series(0, 6000) n)"},
};

/* Each leaves the key k as it is when n is 0. */
static const char *const multipliers[] = {
	[FAMILY_NUMBER] = "k + n * 1000003::int8",
	[FAMILY_TIME] = "k + n * interval '97 days'",
	[FAMILY_STRING] = "concat(k, NULLIF(n, 0))",
	[FAMILY_UUID] = "CASE n WHEN 0 THEN k ELSE md5(concat(k, n))::uuid END",
	[FAMILY_BOOL] = "k",
};

typedef struct Sides
{
	Generator *generator;
	const Relation *left;
	const Relation *right;
} Sides;

/* Chooses keys of the two sides that can be compared, and returns their family. */
static Family
pair_keys(const Sides *sides, const char **x, const char **y)
{
	const Relation *left = sides->left;
	const Relation *right = sides->right;
	int left_key = random_key();

	/* A join on a boolean keeps half of all pairs. */
	if (left->keys[left_key].type == BOOL && chance(80))
		left_key = KEY_A;

	TypeId type = left->keys[left_key].type;
	int right_key = random_below(KEYS);

	if (chance(80) || types[right->keys[right_key].type].family != types[type].family)
		right_key = left_key;

	Shape shape = key_shape(&left->keys[left_key], 15);

	*x = substitute(shape.sql, column_of(left, left_key));
	*y = probed(sides->generator, right, right->keys[right_key].type, column_of(right, right_key));
	if (shape.sql[1] != '\0' && (!shape.on_ladder || chance(40)))
		*y = substitute(shape.sql, format("%s::%s", *y, types[type].name));
	else if (chance(6))
	{
		Shape own = random_function(right->keys[right_key].type);

		if (types[own.output].family == types[shape.output].family)
			*y = substitute(own.sql, *y);
	}
	if (chance(4))
	{
		const char *fallback = literal(shape.output, exact_value(shape.output, POSITIONS / 2));

		*x = format("COALESCE(%s, %s)", *x, fallback);
		if (chance(50))
			*y = format("COALESCE(%s, %s)", *y, fallback);
	}
	*x = probed(sides->generator, left, shape.output, *x);
	if (types[shape.output].family == FAMILY_STRING && chance(8))
		*x = format("(%s::text COLLATE case_blind)", *x);
	return types[shape.output].family;
}

static Slots
pair_slots(const Sides *sides)
{
	Slots slots = {.fixed = {['l'] = sides->left->alias, ['r'] = sides->right->alias}};

	slots.fixed['m'] = multipliers[pair_keys(sides, &slots.fixed['x'], &slots.fixed['y'])];
	pair_keys(sides, &slots.fixed['X'], &slots.fixed['Y']);
	return slots;
}

const char *
join_condition(Generator *generator, const Relation *one, const Relation *other, bool hashable)
{
	const Relation *left = one->is_fact ? one : other;
	const Relation *right = one->is_fact ? other : one;
	TypeId common = wider_type(left->keys[KEY_A].type, right->keys[KEY_A].type);
	Slots slots = pair_slots(&(Sides){generator, left, right});

	slots.fixed['T'] = types[common].name;
	slots.fixed['R'] = types[common].range;

	/* A nested loop over two facts takes too long. */
	if (hashable || right->is_fact)
		return expand(PICK_FORM(conditions, 0), &slots);
	return expand(PICK_FORM(conditions, LOOPS | ONLY(common)), &slots);
}

static const char *
sides_slot(char letter, void *context)
{
	const Sides *sides = context;

	if (letter == 'c')
		return join_condition(sides->generator, sides->left, sides->right, false);
	return letter == 'p' ? selective_predicate(sides->generator, sides->left) : NULL;
}

/* A condition that tests a fact against a dimension, or a dimension against a fact. */
const char *
subquery_condition(Generator *generator, const Relation *outer, int depth)
{
	Relation inner = random_relation(generator, !outer->is_fact && chance(70), depth);

	if (!inner.is_fact && chance(90))
		inner = restricted(generator, inner);

	Sides sides = {generator, outer, &inner};
	Slots slots = pair_slots(&sides);

	slots.generate = sides_slot;
	slots.context = &sides;
	slots.fixed['s'] = format("%s %s", inner.source, inner.alias);
	return expand(PICK_FORM(subquery_conditions, 0), &slots);
}

/* One of the relations from first up to end; the main fact if it is there, as a rule. */
static const Relation *
pick_relation(const Join *join, int first, int end)
{
	if (join->fact >= first && join->fact < end && chance(75))
		return &join->relations[join->fact];
	return &join->relations[random_between(first, end - 1)];
}

/* Joins the relations from first up to end, in a tree of any form. */
static const char *
join_tree(Generator *generator, const Join *join, int first, int end)
{
	if (end - first == 1)
		return format("%s %s", join->relations[first].source, join->relations[first].alias);

	int middle = random_between(first + 1, end - 1);
	const char *left_tree = join_tree(generator, join, first, middle);
	const char *right_tree = join_tree(generator, join, middle, end);
	const Relation *left = pick_relation(join, first, middle);
	const Relation *right = pick_relation(join, middle, end);
	const char *kind = choose("{INNER|INNER|INNER|INNER|INNER|INNER|LEFT|LEFT|RIGHT|RIGHT|FULL}");
	const char *condition = join_condition(generator, left, right, kind[0] == 'F');

	if (chance(10))
	{
		const Relation *tested = chance(50) ? left : right;

		condition = format("%s AND %s", condition, random_predicate(generator, tested, 0));
	}
	return format("(%s\n  %s JOIN %s ON %s)", left_tree, kind, right_tree, condition);
}

/*
 * A fact, joined with dimensions and at times with a second fact.  A bare fact,
 * with no condition at all, is of use only below a sort or an aggregate.
 */
Join
random_join(Generator *generator, int count, bool may_be_bare)
{
	Join join = {.count = count, .fact = random_below(count)};
	Text where = {0};

	for (int i = 0; i < count; i++)
	{
		Relation *relation = &join.relations[i];

		*relation = random_relation(generator, i == join.fact || chance(10), MAX_DEPTH);
		if (i == join.fact)
		{
			if (chance(count == 1 && !generator->seeks_clues ? 40 : 15))
				append_item(&where, " AND ", random_predicate(generator, relation, chance(40)));
		}
		else if (relation->is_fact || chance(count == 2 ? 70 : 45))
			*relation = restricted(generator, *relation);
		else if (chance(count == 2 ? 85 : 40))
			append_item(&where, " AND ", selective_predicate(generator, relation));
	}
	join.from = join_tree(generator, &join, 0, count);

	bool is_bare = count == 1 && where.length == 0 && !generator->seeks_clues;

	if ((is_bare && !may_be_bare) || chance(count == 1 && !generator->seeks_clues ? 45 : 8))
		append_item(&where, " AND ",
					subquery_condition(generator, pick_relation(&join, 0, count), 1));
	join.where = where.length > 0 ? where.data : "true";
	return join;
}
