/*
 * schema.c
 *	  Chooses the tables of a schema, and gives each a history.
 *
 * A table is loaded in two parts.  Between them it gains a column and its
 * indexes, so that it has short tuples and unsummarized block ranges.  Then it
 * loses some rows and partitions, which leaves dead index entries, gaps between
 * bounds, and levels without a DEFAULT.
 */
#include "schema.h"

#include "layout.h"
#include "random.h"

/* More than any table has rows */
#define IDS_PER_TABLE 10000

const char *const schema_prelude =
	"DROP SCHEMA IF EXISTS differential CASCADE;\n"
	"CREATE SCHEMA differential;\n"
	"CREATE FUNCTION stable(anyelement) RETURNS anyelement STABLE PARALLEL SAFE\n"
	"  LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';\n"
	"CREATE FUNCTION nvl(anycompatible, anycompatible) RETURNS anycompatible IMMUTABLE\n"
	"  PARALLEL SAFE LANGUAGE sql AS 'SELECT COALESCE($1, $2)';\n"
	"CREATE FUNCTION iff(bool, anycompatible, anycompatible) RETURNS anycompatible IMMUTABLE\n"
	"  PARALLEL SAFE LANGUAGE sql AS 'SELECT CASE WHEN $1 THEN $2 ELSE $3 END';\n";

/*
 * The server is asked for its own socket, so that a reproducer runs anywhere
 * and can reach no other server.  The remote side is always stock.
 */
const char *const loopback_prelude =
	"CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA public;\n"
	"DO $$\n"
	"DECLARE socket text := split_part(current_setting('unix_socket_directories'), ',', 1);\n"
	"BEGIN\n"
	"  IF socket = '' THEN RAISE 'foreign partitions need a Unix socket'; END IF;\n"
	"  EXECUTE format('CREATE SERVER IF NOT EXISTS differential FOREIGN DATA WRAPPER postgres_fdw\n"
	"    OPTIONS (host %L, port %L, dbname %L, options ''-c pg_dpp.enabled=off -c jit=off'')',\n"
	"    socket, current_setting('port'), current_database());\n"
	"  EXECUTE format('CREATE USER MAPPING IF NOT EXISTS FOR CURRENT_USER SERVER differential\n"
	"    OPTIONS (user %L)', current_user);\n"
	"END $$;\n";

/* What the tables of a schema have in common */
typedef struct Theme
{
	Family families[KEYS];
	TypeId usual_types[KEYS];
	bool linguistic;
	bool foreign;
} Theme;

/* Layouts and queries both favour the first keys, so that they often agree. */
int
random_key(void)
{
	static const int keys[] = {KEY_A, KEY_A, KEY_A, KEY_A, KEY_A,
							   KEY_A, KEY_B, KEY_B, KEY_C, KEY_D};

	return PICK(keys);
}

static Theme
random_theme(const Features *features)
{
	static const Family families[] = {FAMILY_NUMBER, FAMILY_NUMBER, FAMILY_NUMBER, FAMILY_NUMBER,
									  FAMILY_TIME,	 FAMILY_TIME,	FAMILY_TIME,   FAMILY_TIME,
									  FAMILY_STRING, FAMILY_STRING, FAMILY_UUID,   FAMILY_BOOL};
	Theme theme = {0};

	choose_ladders();
	for (int key = 0; key < KEYS; key++)
	{
		/* Joins on a boolean are huge, so it is never the favourite key. */
		do
			theme.families[key] = PICK(families);
		while (theme.families[key] == FAMILY_BOOL && key == KEY_A);
		if (key == KEY_D || (key != KEY_A && chance(25)))
			theme.families[key] = theme.families[KEY_A];
		theme.usual_types[key] = random_type(theme.families[key]);
	}
	theme.linguistic = chance(50) && features->icu;
	theme.foreign = chance(20) && features->foreign;
	return theme;
}

static void
choose_keys(Table *table, const Theme *theme, int percent_usual)
{
	for (int key = 0; key < KEY_D; key++)
	{
		Family family = theme->families[key];
		Key *column = &table->keys[key];

		column->type = chance(percent_usual) ? theme->usual_types[key] : random_type(family);
		column->collation = "";
		if (chance(70) && family == FAMILY_STRING && theme->linguistic)
			column->collation = " COLLATE \"und-x-icu\"";
	}
	table->keys[KEY_D] = table->keys[KEY_A];
}

static const char *
brin_column(const Table *table, int key)
{
	const Type *type = &types[table->keys[key].type];
	const char *operators[] = {NULL, NULL, type->multi_ops, type->bloom_ops};
	const char *picked = PICK(operators);

	return format("%c %s", key_name(key), picked != NULL ? picked : "");
}

/* Returns what follows the table's name in CREATE INDEX. */
static const char *
random_index(const Table *table, int key, bool brin)
{
	int second = (key + random_between(1, KEYS - 1)) % KEYS;
	Slots slots = {0};

	if (!brin || table->keys[key].type == BOOL)
	{
		slots.fixed['k'] = format("%c", key_name(key));
		slots.fixed['s'] = format("%c", key_name(second));
		return expand("(@k{||| DESC| NULLS FIRST}{||, @s}){||||||| WHERE g < 6}", &slots);
	}
	slots.fixed['k'] = brin_column(table, key);
	slots.fixed['s'] = table->keys[second].type == BOOL ? "id" : brin_column(table, second);
	if (table->layout == LAYOUT_FINE_BLOCKS)
		return expand("USING brin (@k) WITH (pages_per_range = 1)", &slots);
	return expand("USING brin ({@k|@k|@k, @s|@s, @k}) WITH (pages_per_range = {1|1|2|3})"
				  "{||||||||| WHERE g < 6}",
				  &slots);
}

static void
create_indexes(Text *sql, const Table *table, const Storage *storage)
{
	if (table->layout == LAYOUT_FINE_PARTITIONS)
		return;

	bool fine = table->layout == LAYOUT_FINE_BLOCKS;
	int count = fine ? KEYS : random_below(3) + (table->layout == LAYOUT_PLAIN);

	for (int i = 0; i < count; i++)
	{
		int key = fine ? i : random_key();
		const char *index = random_index(table, key, fine || chance(60));

		for (int leaf = 0; leaf < storage->leaf_count; leaf++)
		{
			if (fine || chance(90))
				append(sql, "CREATE INDEX ON %s %s;\n", storage->leaves[leaf].name, index);
		}
	}
}

static void
load_rows(Text *sql, const Table *table, const Storage *storage, const char *part)
{
	const char *insert = "INSERT INTO # (" COLUMN_LIST ") SELECT * FROM staging";

	if (storage->leaves[0].parent != NULL)
	{
		append(sql, "%s WHERE %s;\n", substitute(insert, table->name), part);
		return;
	}
	for (const Leaf *leaf = storage->leaves; leaf < storage->leaves + storage->leaf_count; leaf++)
		append(sql, "%s WHERE %s AND %s;\n", substitute(insert, leaf->name), part, leaf->condition);
}

/* The rows that are there already get the new column's value from the catalog. */
static void
replace_column(Text *sql, const Table *table)
{
	const Key *column = &table->keys[KEY_C];

	if ((table->layout != LAYOUT_PLAIN && table->layout != LAYOUT_PARTITIONED) ||
		column->partitioned_by != NULL)
		return;
	append(sql, "ALTER TABLE %s DROP COLUMN c, ADD COLUMN c %s%s", table->name,
		   types[column->type].name, column->collation);
	if (chance(70))
		append(sql, " DEFAULT '%s'", exact_value(column->type, random_below(POSITIONS)));
	append(sql, ";\n");
}

static void
drop_or_move_partitions(Text *sql, const Storage *storage, bool foreign)
{
	for (const Leaf *leaf = storage->leaves; leaf < storage->leaves + storage->leaf_count; leaf++)
	{
		if (leaf->parent == NULL)
			continue;

		Slots slots = {.fixed = {['L'] = leaf->name, ['P'] = leaf->parent, ['B'] = leaf->bound}};
		bool is_default = leaf->bound[0] == 'D';

		if (chance(is_default ? 40 : 4))
			append(sql, "DROP TABLE %s;\n", leaf->name);
		else if (foreign && chance(25))
			append_item(
				sql, "",
				expand("ALTER TABLE @P DETACH PARTITION @L;\n"
					   "CREATE FOREIGN TABLE @L_remote PARTITION OF @P @B SERVER "
					   "differential OPTIONS (table_name '@L', async_capable '{on|off}');\n",
					   &slots));
	}
}

static void
analyze(Text *sql, const Table *table, const Storage *storage, bool is_fact)
{
	if (table->layout != LAYOUT_VIEW)
		append(sql, "ANALYZE %s;\n", table->name);
	if (table->layout == LAYOUT_VIEW || table->layout == LAYOUT_INHERITED)
	{
		for (int leaf = 0; leaf < storage->leaf_count; leaf++)
			append(sql, "ANALYZE %s;\n", storage->leaves[leaf].name);
	}

	/* Unless it is forced, pg_dpp leaves a table alone that it knows to be small. */
	if (is_fact && chance(50))
		append(sql,
			   "UPDATE pg_class SET reltuples = reltuples * 1000 WHERE reltuples > 0 AND relname "
			   "LIKE '%s%%' AND relnamespace = 'differential'::regnamespace;\n",
			   table->name);
}

static const char *
table_sql(Table *table, const Theme *theme, bool is_fact)
{
	const Storage *storage = lay_out(table);
	int cut = table->first_id + (chance(50) ? table->rows : table->rows * 3 / 4);
	Text sql = {0};

	append(&sql, "BEGIN;\n%sCREATE TABLE staging AS %s;\n", storage->sql, rows_query(table));
	load_rows(&sql, table, storage, format("id <= %d", cut));
	if (chance(20))
		replace_column(&sql, table);
	create_indexes(&sql, table, storage);
	load_rows(&sql, table, storage, format("id > %d", cut));
	append(&sql, "DROP TABLE staging;\n");
	if (table->layout != LAYOUT_VIEW && chance(30))
		append(&sql, "DELETE FROM %s WHERE id %% 100 < 10;\n", table->name);
	drop_or_move_partitions(&sql, storage, theme->foreign);

	/* ANALYZE reads foreign partitions through another session. */
	append(&sql, "COMMIT;\n");
	if (chance(85))
		analyze(&sql, table, storage, is_fact);
	return text_string(&sql);
}

static void
add_table(Schema *schema, const Theme *theme, Layout layout, int rows, bool is_fact)
{
	int number = schema->facts + schema->dimensions;
	Table *table = &schema->tables[number];

	table->name = format("%s%d", is_fact ? "fact" : "dim", number);
	table->layout = layout;
	table->rows = rows;
	table->first_id = number * IDS_PER_TABLE;
	choose_keys(table, theme, is_fact ? 70 : 60);
	table->sql = table_sql(table, theme, is_fact);
	if (is_fact)
		schema->facts++;
	else
		schema->dimensions++;
}

/* Three facts and three dimensions, for joins. */
Schema
star_schema(const Features *features)
{
	static const Layout fact_layouts[] = {LAYOUT_PARTITIONED, LAYOUT_PARTITIONED, LAYOUT_PLAIN,
										  LAYOUT_PLAIN,		  LAYOUT_INHERITED,	  LAYOUT_VIEW};
	static const int fact_rows[] = {150, 150, 150, 200, 200, 200, 300, 300, 400, 1000};
	Theme theme = random_theme(features);
	Schema schema = {0};

	for (int i = 0; i < MAX_TABLES / 2; i++)
	{
		Layout layout = i == 0 ? LAYOUT_PARTITIONED : PICK(fact_layouts);

		add_table(&schema, &theme, layout, PICK(fact_rows), true);
	}
	for (int i = 0; i < MAX_TABLES / 2; i++)
	{
		Layout layout = chance(10) ? LAYOUT_PARTITIONED : LAYOUT_PLAIN;

		add_table(&schema, &theme, layout, random_between(POSITIONS / 2, POSITIONS + 8), false);
	}
	return schema;
}

/* Tables split so finely that a conjunct which is slightly wrong loses a row. */
Schema
fine_schema(const Features *features)
{
	Theme theme = random_theme(features);
	Schema schema = {0};

	theme.foreign = false;
	add_table(&schema, &theme, LAYOUT_FINE_PARTITIONS, 6 * POSITIONS, true);
	add_table(&schema, &theme, LAYOUT_FINE_BLOCKS, 10 * POSITIONS, true);
	add_table(&schema, &theme, LAYOUT_FINE_BLOCKS, 10 * POSITIONS, true);
	return schema;
}
