/*
 * indexes.c
 *	  B-tree and BRIN indexes, on keys and on expressions of them.
 *
 * The templates of this file have these slots:
 *
 *	  @k, @s	two index columns, each with its collation and operator class
 */
#include "layout.h"
#include "random.h"

#define PARTIAL "{||||||||| WHERE g < 6}"

static const Form btrees[] = {
	{6, ALWAYS, "(@k{||| DESC| NULLS FIRST}){||||| INCLUDE (id, g)}" PARTIAL},
	{3, ALWAYS, "(@k{||| DESC}, {@s|@s DESC|id|g})" PARTIAL},
	{2, ALWAYS, "({g|g|@s|g, @s}, @k{||| DESC})" PARTIAL},
};

/* A key, or an expression of it, which queries will then often use. */
static const char *
index_column(Table *table, int key, bool brin)
{
	Key *column = &table->keys[key];
	Shape shape = chance(15) ? declare_shape(column) : bare_shape(column->type);
	const Type *type = &types[shape.output];
	const char *classes[] = {NULL, NULL, type->multi_ops, type->bloom_ops};
	const char *class = brin ? PICK(classes) : NULL;
	Text sql = {0};

	/* BRIN has no operator class for booleans. */
	if (brin && shape.output == BOOL)
		return "id";
	append(&sql, "(%s)", substitute(shape.sql, format("%c", key_name(key))));
	if (type->family == FAMILY_STRING && chance(30))
		append(&sql, " COLLATE %s", choose("{linguistic|linguistic|case_blind|\"POSIX\"}"));
	if (class != NULL)
		append(&sql, " %s", class);
	return text_string(&sql);
}

/* Returns what follows the table's name in CREATE INDEX. */
static const char *
random_index(Table *table, int key, bool brin)
{
	int second = (key + random_between(1, KEYS - 1)) % KEYS;
	Slots slots = {0};

	slots.fixed['k'] = index_column(table, key, brin);
	slots.fixed['s'] = index_column(table, second, brin);
	if (!brin)
		return expand(PICK_FORM(btrees, 0), &slots);
	if (table->layout == LAYOUT_FINE_BLOCKS)
		return expand("USING brin (@k) WITH (pages_per_range = 1)", &slots);
	return expand("USING brin ({@k|@k|@k, @s|@s, @k}) WITH (pages_per_range = {1|1|2|3})" PARTIAL,
				  &slots);
}

/* Creates one index on all leaves, which a Merge Append needs, or on most of them. */
void
create_index(Text *sql, Table *table, const Storage *storage, int key, bool brin)
{
	const char *index = random_index(table, key, brin);
	bool everywhere = storage->leaf_count == 1 || chance(60);

	for (int leaf = 0; leaf < storage->leaf_count; leaf++)
	{
		if (everywhere || chance(80))
			append(sql, "CREATE INDEX ON %s %s;\n", storage->leaves[leaf].name, index);
	}
}
