/*
 * layout.c
 *	  Partition trees, inheritance children and UNION ALL views.
 */
#include "layout.h"

#include <string.h>

#include "random.h"

/* Planning time grows with the leaves, and it is most of a query's time. */
#define ENOUGH_LEAVES 8
#define MAX_LEVELS 3

typedef struct Builder
{
	Table *table;
	Storage *storage;
	Text sql;
	int relations; /* how many have been named */
} Builder;

/* One level of partitioning */
typedef struct Split
{
	const char *clause;
	const char *bounds[POSITIONS + 4];
	int count;
} Split;

static const char *
new_name(Builder *builder)
{
	return format("%s_%d", builder->table->name, ++builder->relations);
}

static void
add_leaf(Builder *builder, Leaf leaf)
{
	if (builder->storage->leaf_count == MAX_LEAVES)
		fatal("too many leaves");
	builder->storage->leaves[builder->storage->leaf_count++] = leaf;
}

/* Nearly empty pages give a small table many blocks to skip. */
static const char *
storage_clause(const Table *table)
{
	if (table->is_sparse)
		return "WITH (fillfactor = 10)";
	return choose("WITH (fillfactor = {10|20|40|100})");
}

/* Creates a table with its own column order, and at times a dropped column. */
static void
create_table(Builder *builder, const char *name, const char *clause)
{
	const char *columns[KEYS + 5] = {"id int4 NOT NULL", "g int4"};
	int count = 2;
	bool with_dropped = chance(30);

	for (int key = 0; key < KEYS; key++)
		columns[count++] =
			format("%c %s", key_name(key), declared_type(&builder->table->keys[key]));
	if (builder->table->filler > 0)
		columns[count++] = format("filler text DEFAULT repeat('.', %d)", builder->table->filler);
	if (ladder_has_long_values())
		columns[count++] = "padding text";
	if (with_dropped)
		columns[count++] = choose("dropped {bool|int8|text}");

	Text list = {0};

	while (count > 0)
	{
		int picked = random_below(count);

		append_item(&list, ", ", columns[picked]);
		columns[picked] = columns[--count];
	}
	append(&builder->sql, "CREATE TABLE %s (%s) %s;\n", name, text_string(&list), clause);
	if (with_dropped)
		append(&builder->sql, "ALTER TABLE %s DROP COLUMN dropped;\n", name);
}

static const char *
bound_value(TypeId type, int position)
{
	return format("'%s'", exact_value(type, position));
}

/* Moves up the ladder by a random amount that gives about this many pieces. */
static int
next_position(TypeId type, int position, int pieces)
{
	int stride = ladder_stride(type);

	if (pieces >= POSITIONS || stride > 1)
		return position + stride;
	return position + random_between(1, 2 * POSITIONS / pieces);
}

static void
add_range(Split *split, const char **lower, const char *upper)
{
	if (*lower != NULL)
		split->bounds[split->count++] = format("FOR VALUES FROM (%s) TO (%s)", *lower, upper);
	*lower = upper;
}

static void
split_by_range(Split *split, const TypeId *key_types, int columns, int pieces)
{
	TypeId type = key_types[0];
	const char *lower = NULL;

	if (chance(60))
		lower = columns == 1 ? "MINVALUE" : "MINVALUE, MINVALUE";
	for (int at = 0; at < POSITIONS && split->count < pieces; at = next_position(type, at, pieces))
	{
		const char *first = bound_value(type, at);

		if (columns == 1)
		{
			add_range(split, &lower, first);
			continue;
		}

		/* At times several partitions share the first column, and the second decides. */
		bool shared = chance(40);

		if (shared)
			add_range(split, &lower, format("%s, MINVALUE", first));
		add_range(split, &lower,
				  format("%s, %s", first, bound_value(key_types[1], random_below(POSITIONS))));
		if (shared && chance(50))
			add_range(split, &lower, format("%s, MAXVALUE", first));
	}
	if (chance(70))
		add_range(split, &lower, columns == 1 ? "MAXVALUE" : "MAXVALUE, MAXVALUE");
	split->bounds[split->count++] = "DEFAULT";
}

static void
split_by_list(Split *split, TypeId type, int pieces)
{
	Text lists[POSITIONS + 1] = {0};
	bool scattered = pieces < POSITIONS && chance(50);

	for (int at = 0; at < POSITIONS; at += ladder_stride(type))
	{
		int piece = scattered ? random_below(pieces) : at * pieces / POSITIONS;

		if (chance(92))
			append_item(&lists[piece], ", ", bound_value(type, at));
	}

	/* NULL has a partition of its own, shares one, or goes to the default. */
	if (chance(70))
		append_item(&lists[chance(50) ? pieces : random_below(pieces)], ", ", "NULL");
	for (int piece = 0; piece <= pieces; piece++)
	{
		if (lists[piece].length > 0)
			split->bounds[split->count++] = format("FOR VALUES IN (%s)", lists[piece].data);
	}
	split->bounds[split->count++] = "DEFAULT";
}

static void
split_by_hash(Split *split, int pieces)
{
	for (int piece = 0; piece < pieces; piece++)
	{
		/* A piece that was split in two has twice the modulus. */
		int modulus = chance(15) ? 2 * pieces : pieces;

		for (int remainder = piece; remainder < modulus; remainder += pieces)
			split->bounds[split->count++] =
				format("FOR VALUES WITH (MODULUS %d, REMAINDER %d)", modulus, remainder);
	}
}

/* Adds a column, or an expression of it, to a partition key.  Returns its type. */
static TypeId
add_partition_column(Table *table, int key, Text *list)
{
	Key *column = &table->keys[key];
	Shape *shape = allocate(sizeof(Shape));

	*shape = chance(20) ? random_partition_function(column->type) : bare_shape(column->type);
	column->partitioned_by = shape;
	append_item(list, ", ", substitute(shape->sql, format("%c", key_name(key))));
	return shape->output;
}

static Split
random_split(Table *table, int level)
{
	bool fine = table->layout == LAYOUT_FINE_PARTITIONS;
	const char *strategy = choose(fine ? "{RANGE|RANGE|LIST}" : "{RANGE|RANGE|LIST|HASH}");
	int columns = !fine && strcmp(strategy, "LIST") != 0 && chance(25) ? 2 : 1;
	int pieces = fine ? POSITIONS : level == 0 ? random_between(3, 6) : random_between(2, 3);
	int key = fine ? KEY_A : level == 0 ? random_key() : random_below(KEYS);
	TypeId key_types[2] = {0};
	Text list = {0};

	if (level == 0)
		table->top_key = key;
	for (int i = 0; i < columns; i++)
		key_types[i] = add_partition_column(table, (key + i) % KEYS, &list);

	Split split = {.clause = format("PARTITION BY %s (%s)", strategy, text_string(&list))};

	if (strcmp(strategy, "RANGE") == 0)
		split_by_range(&split, key_types, columns, pieces);
	else if (strcmp(strategy, "LIST") == 0)
		split_by_list(&split, key_types[0], pieces);
	else
		split_by_hash(&split, pieces);
	return split;
}

static void
create_partitions(Builder *builder, const char *parent, const Split *split, int level)
{
	Table *table = builder->table;

	for (int i = 0; i < split->count; i++)
	{
		const char *name = new_name(builder);
		const char *bound = split->bounds[i];
		bool is_leaf = table->layout == LAYOUT_FINE_PARTITIONS || level + 1 == MAX_LEVELS ||
					   builder->storage->leaf_count + split->count - i >= ENOUGH_LEAVES ||
					   chance(80);
		Split below = is_leaf ? (Split){0} : random_split(table, level + 1);
		const char *clause = is_leaf ? storage_clause(table) : below.clause;

		if (chance(25))
		{
			create_table(builder, name, clause);
			append(&builder->sql, "ALTER TABLE %s ATTACH PARTITION %s %s;\n", parent, name, bound);
		}
		else
			append(&builder->sql, "CREATE TABLE %s PARTITION OF %s %s %s;\n", name, parent, bound,
				   clause);
		if (is_leaf)
			add_leaf(builder, (Leaf){.name = name, .parent = parent, .bound = bound});
		else
			create_partitions(builder, name, &below, level + 1);
	}
}

/* A condition on a key, or on a function of it, for the positions from low up to high. */
static const char *
random_check(int key, Shape shape, int low, int high)
{
	TypeId type = shape.input;
	Slots slots = {0};

	slots.fixed['k'] = substitute(shape.sql, format("%c", key_name(key)));
	slots.fixed['l'] = substitute(shape.sql, literal(type, exact_value(type, low)));
	slots.fixed['m'] = substitute(shape.sql, literal(type, exact_value(type, (low + high) / 2)));
	slots.fixed['h'] = substitute(shape.sql, literal(type, exact_value(type, high)));
	return expand("{@k >= @l AND @k < @h|@k > @l AND @k <= @h|@k BETWEEN @l AND @h|"
				  "@k = @m|@k IN (@l, @m, @h)|@k = @l OR @k BETWEEN @m AND @h}{|||| AND g < 9}",
				  &slots);
}

/*
 * Creates tables that CHECK constraints tell apart, and a last one for the
 * rows that are left over.
 */
static void
create_checked_tables(Builder *builder, const char *rest)
{
	Table *table = builder->table;
	int key = random_key();
	Shape shape = chance(40) ? declare_shape(&table->keys[key]) : bare_shape(table->keys[key].type);
	int pieces = random_between(2, 6);
	Text taken = {0};

	append(&taken, "false");
	for (int piece = 0; piece < pieces; piece++)
	{
		const char *name = new_name(builder);
		int high = clamp_position((piece + 1) * POSITIONS / pieces);
		const char *check = random_check(key, shape, piece * POSITIONS / pieces, high);

		/* A CHECK lets in the rows for which it is unknown. */
		const char *wanted = format("(%s) %s", check, choose("{IS TRUE|IS TRUE|IS NOT FALSE}"));

		create_table(builder, name, storage_clause(table));
		append(&builder->sql, "ALTER TABLE %s ADD CHECK (%s)%s;\n", name, check,
			   chance(10) ? " NOT VALID" : "");
		add_leaf(builder,
				 (Leaf){.name = name, .condition = format("%s AND NOT (%s)", wanted, taken.data)});
		append_item(&taken, " OR ", wanted);
	}
	create_table(builder, rest, storage_clause(table));
	add_leaf(builder, (Leaf){.name = rest, .condition = format("NOT (%s)", taken.data)});
}

static void
create_inheritance(Builder *builder)
{
	const char *parent = builder->table->name;

	create_checked_tables(builder, parent);
	for (int i = 0; i < builder->storage->leaf_count - 1; i++)
		append(&builder->sql, "ALTER TABLE %s INHERIT %s;\n", builder->storage->leaves[i].name,
			   parent);
}

static void
create_view(Builder *builder)
{
	Text arms = {0};

	create_checked_tables(builder, new_name(builder));
	for (int i = 0; i < builder->storage->leaf_count; i++)
		append_item(&arms, " UNION ALL ",
					format("SELECT " COLUMN_LIST " FROM %s", builder->storage->leaves[i].name));
	append(&builder->sql, "CREATE VIEW %s%s AS %s;\n", builder->table->name,
		   chance(20) ? " WITH (security_barrier)" : "", text_string(&arms));
}

/* Also notes in the table which of its keys partition it. */
const Storage *
lay_out(Table *table)
{
	Builder builder = {.table = table, .storage = allocate(sizeof(Storage))};

	switch (table->layout)
	{
		case LAYOUT_PLAIN:
		case LAYOUT_FINE_BLOCKS:
			create_table(&builder, table->name, storage_clause(table));
			add_leaf(&builder, (Leaf){.name = table->name, .condition = "true"});
			break;
		case LAYOUT_PARTITIONED:
		case LAYOUT_FINE_PARTITIONS:
		{
			Split split = random_split(table, 0);

			create_table(&builder, table->name, split.clause);
			create_partitions(&builder, table->name, &split, 0);
			break;
		}
		case LAYOUT_INHERITED:
			create_inheritance(&builder);
			break;
		case LAYOUT_VIEW:
			create_view(&builder);
			break;
	}
	builder.storage->sql = text_string(&builder.sql);
	return builder.storage;
}
