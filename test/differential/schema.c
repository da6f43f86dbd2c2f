/*
 * schema.c
 *	  Chooses the tables of a schema, and gives each a history.
 *
 * A table is loaded in two parts.  Between them it gains a column and its
 * indexes, so that it has short tuples and unsummarized block ranges.  Then it
 * loses some rows and partitions, which leaves dead index entries, gaps between
 * bounds, and levels without a DEFAULT.  Last, it may get a policy, a barrier
 * view, a vacuum and statistics.
 */
#include "schema.h"

#include "layout.h"
#include "random.h"
#include "server.h"

/* More than any table has rows */
#define IDS_PER_TABLE 10000

/* The first version that has uuid_extract_version() */
#define UUID_VERSION_SINCE 17

/* Which rows a policy or a barrier view shows.  Partial indexes have "g < 6" too. */
#define VISIBLE \
	"{g < 6|g < 6|g % 4 <> 1|id % 3 > 0|stable(g) >= 3|g IN (SELECT generate_series(2, 9))|" \
	"a {<|>=} @v|a {<|>=} @v|current_user {=|<>} 'nobody'}"

/* What the tables of a schema have in common */
typedef struct Theme
{
	Family families[KEYS];
	TypeId usual_types[KEYS];
	bool linguistic;
	bool foreign;
	bool hides_rows;
	bool vacuumed;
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
	theme.linguistic = chance(50);
	theme.hides_rows = chance(25);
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
			column->collation = " COLLATE linguistic";
	}
	table->keys[KEY_D] = table->keys[KEY_A];
}

/* The type and collation of the key's column. */
const char *
declared_type(const Key *key)
{
	return format("%s%s", key->domain != NULL ? key->domain : types[key->type].name,
				  key->collation);
}

/* Returns the expression of this key that its indexes and constraints are on. */
Shape
declare_shape(Key *key)
{
	if (key->declared_as == NULL)
	{
		Shape *shape = allocate(sizeof(Shape));

		*shape = random_partition_function(key->type);
		key->declared_as = shape;
	}
	return *key->declared_as;
}

/* Makes some of the keys domains. */
static void
create_domains(Text *sql, Table *table)
{
	for (int key = 0; key < KEYS; key++)
	{
		Key *column = &table->keys[key];

		if (chance(90))
			continue;
		column->domain = format("%s_%c", table->name, key_name(key));
		append(sql, "CREATE DOMAIN %s AS %s%s;\n", column->domain, types[column->type].name,
			   choose("{| CHECK (VALUE = VALUE)}"));
	}
}

/*
 * Long keys are too short to be TOASTed by themselves.  So their rows get a
 * padding that must stay in line, and the keys are compressed or moved out.
 */
static void
set_storage(Text *sql, const Table *table, const Storage *storage)
{
	Text changes = {0};

	append(&changes, "ALTER padding SET STORAGE PLAIN");
	for (int key = 0; key < KEYS; key++)
	{
		if ((ONLY(table->keys[key].type) & (STRINGS | ONLY(NUMERIC))) != 0 && chance(60))
			append(&changes, ", ALTER %c SET STORAGE EXTERNAL", key_name(key));
	}
	for (int leaf = 0; leaf < storage->leaf_count; leaf++)
		append(sql, "ALTER TABLE %s %s;\n", storage->leaves[leaf].name, changes.data);
}

/* Only this constraint makes the time in a uuid follow its order. */
static void
fix_uuid_versions(Text *sql, const Table *table)
{
	if (server_version() < UUID_VERSION_SINCE || !ladder_has_one_uuid_version() ||
		table->layout == LAYOUT_VIEW)
		return;
	for (int key = 0; key < KEYS; key++)
	{
		if (table->keys[key].type == UUID && chance(80))
			append(sql, "ALTER TABLE %s ADD CHECK (uuid_extract_version(%c) = 7);\n", table->name,
				   key_name(key));
	}
}

static void
create_indexes(Text *sql, Table *table, const Theme *theme, const Storage *storage)
{
	if (table->layout == LAYOUT_FINE_PARTITIONS)
		return;
	if (table->layout == LAYOUT_FINE_BLOCKS)
	{
		for (int key = 0; key < KEYS; key++)
			create_index(sql, table, storage, key, chance(70));
		return;
	}

	/* An index would leave little for learned summaries to skip. */
	int count = theme->vacuumed ? chance(30) : random_below(3) + (table->layout == LAYOUT_PLAIN);

	for (int i = 0; i < count; i++)
	{
		int key = random_key();

		create_index(sql, table, storage, key, chance(45));
	}
}

static void
load_rows(Text *sql, const Table *table, const Storage *storage, const char *part)
{
	const char *insert = "INSERT INTO # (" COLUMN_LIST ") SELECT * FROM staging";

	if (ladder_has_long_values())
		insert = "INSERT INTO # (" COLUMN_LIST ", padding) SELECT *, CASE WHEN "
				 "length(concat(a, b, c, d)) > 120 THEN repeat('.', 2100) END FROM staging";
	if (storage->leaves[0].parent != NULL)
	{
		append(sql, "%s WHERE %s;\n", substitute(insert, table->name), part);
		return;
	}
	for (const Leaf *leaf = storage->leaves; leaf < storage->leaves + storage->leaf_count; leaf++)
		append(sql, "%s WHERE %s AND %s;\n", substitute(insert, leaf->name), part, leaf->condition);
}

/* May column c be dropped? */
bool
can_replace_c(const Table *table)
{
	return (table->layout == LAYOUT_PLAIN || table->layout == LAYOUT_PARTITIONED) &&
		   table->keys[KEY_C].partitioned_by == NULL;
}

/* The rows that are there already get the new column's value from the catalog. */
static void
replace_column(Text *sql, const Table *table)
{
	const Key *column = &table->keys[KEY_C];

	append(sql, "ALTER TABLE %s DROP COLUMN c, ADD COLUMN c %s", table->name,
		   declared_type(column));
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

/* Gives the table a policy, or a barrier view, or both. */
static void
hide_rows(Text *sql, Table *table)
{
	TypeId type = table->keys[KEY_A].type;
	Slots slots = {.fixed['T'] = table->name};

	slots.fixed['v'] = literal(type, exact_value(type, random_below(POSITIONS)));
	if (table->layout != LAYOUT_VIEW && chance(60))
		append_item(sql, "",
					expand("ALTER TABLE @T ENABLE ROW LEVEL SECURITY;\n"
						   "CREATE POLICY p ON @T USING (" VISIBLE ") WITH CHECK (true);\n"
						   "{|||CREATE POLICY q ON @T AS RESTRICTIVE USING (" VISIBLE ");\n}",
						   &slots));
	if (chance(50))
	{
		table->barrier_view = slots.fixed['V'] = format("%s_visible", table->name);
		append_item(sql, "",
					expand("CREATE VIEW @V WITH (security_barrier{||, security_invoker}) AS\n"
						   "  SELECT " COLUMN_LIST " FROM @T WHERE " VISIBLE ";\n"
						   "GRANT ALL ON @V TO " READER ";\n",
						   &slots));
	}
}

/* A command for the table, and for its leaves where it does not reach them by itself. */
static const char *
for_all_leaves(const char *command, const Table *table, const Storage *storage)
{
	Text names = {0};

	if (table->layout != LAYOUT_VIEW)
		append_item(&names, ", ", table->name);
	if (table->layout == LAYOUT_VIEW || table->layout == LAYOUT_INHERITED)
	{
		for (int leaf = 0; leaf < storage->leaf_count; leaf++)
			append_item(&names, ", ", storage->leaves[leaf].name);
	}
	return format("%s %s;\n", command, text_string(&names));
}

static void
analyze(Text *sql, const Table *table, const Storage *storage, bool is_fact)
{
	append_item(sql, "", for_all_leaves("ANALYZE", table, storage));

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
	int cut = table->first_id + (chance(50) ? table->rows : table->rows * 3 / 4);
	Text sql = {0};

	append(&sql, "BEGIN;\n");
	create_domains(&sql, table);

	const Storage *storage = lay_out(table);

	append(&sql, "%sCREATE TABLE staging AS %s;\n", storage->sql, rows_query(table));
	if (ladder_has_long_values())
		set_storage(&sql, table, storage);
	load_rows(&sql, table, storage, format("id <= %d", cut));
	if (chance(20) && can_replace_c(table))
		replace_column(&sql, table);
	create_indexes(&sql, table, theme, storage);
	load_rows(&sql, table, storage, format("id > %d", cut));
	append(&sql, "DROP TABLE staging;\nGRANT ALL ON %s TO " READER ";\n", table->name);
	if (table->layout != LAYOUT_VIEW && chance(30))
		append(&sql, "DELETE FROM %s WHERE id %% 100 < 10;\n", table->name);
	fix_uuid_versions(&sql, table);
	drop_or_move_partitions(&sql, storage, theme->foreign);
	if (theme->hides_rows)
		hide_rows(&sql, table);

	/* ANALYZE reads foreign partitions through another session. */
	append(&sql, "COMMIT;\n");
	table->vacuum = for_all_leaves("VACUUM", table, storage);
	if (theme->vacuumed || chance(25))
		append_item(&sql, "", table->vacuum);
	if (chance(85))
		analyze(&sql, table, storage, is_fact);
	return text_string(&sql);
}

static void
add_table(Schema *schema, const Theme *theme, Layout layout, int rows, bool is_fact)
{
	/* A learned summary covers 32 pages.  These leave about 12, 4, 2 and 1 rows on each. */
	static const int fillers[] = {0, 120, 300, 700};
	int number = schema->facts + schema->dimensions;
	Table *table = &schema->tables[number];

	table->name = format("%s%d", is_fact ? "fact" : "dim", number);
	table->layout = layout;
	table->rows = rows;
	table->is_sparse = layout == LAYOUT_FINE_BLOCKS || (theme->vacuumed && is_fact);
	if (theme->vacuumed && is_fact)
		table->filler = PICK(fillers);
	table->first_id = number * IDS_PER_TABLE;
	choose_keys(table, theme, is_fact ? 70 : 60);
	table->sql = table_sql(table, theme, is_fact);
	if (is_fact)
		schema->facts++;
	else
		schema->dimensions++;
}

static void
add_dimensions(Schema *schema, const Theme *theme)
{
	for (int i = 0; i < MAX_TABLES / 2; i++)
	{
		Layout layout = chance(10) ? LAYOUT_PARTITIONED : LAYOUT_PLAIN;

		add_table(schema, theme, layout, random_between(POSITIONS / 2, POSITIONS + 8), false);
	}
}

static const Layout fact_layouts[] = {LAYOUT_PARTITIONED, LAYOUT_PARTITIONED, LAYOUT_PLAIN,
									  LAYOUT_PLAIN,		  LAYOUT_INHERITED,	  LAYOUT_VIEW};

/* Three facts and three dimensions, for joins. */
Schema
star_schema(const Features *features)
{
	static const int fact_rows[] = {150, 150, 150, 200, 200, 200, 300, 300, 400, 1000};
	Theme theme = random_theme(features);
	Schema schema = {.hides_rows = theme.hides_rows};

	for (int i = 0; i < MAX_TABLES / 2; i++)
	{
		Layout layout = i == 0 ? LAYOUT_PARTITIONED : PICK(fact_layouts);

		add_table(&schema, &theme, layout, PICK(fact_rows), true);
	}
	add_dimensions(&schema, &theme);
	return schema;
}

/* A star whose facts have many pages, all of them all-visible, for scans to learn from. */
Schema
vacuumed_schema(const Features *features)
{
	Theme theme = random_theme(features);

	theme.foreign = false;
	theme.vacuumed = true;
	theme.hides_rows = chance(10);

	Schema schema = {.hides_rows = theme.hides_rows};

	for (int i = 0; i < MAX_TABLES / 2; i++)
	{
		Layout layout = i == 0 ? LAYOUT_PLAIN : PICK(fact_layouts);

		add_table(&schema, &theme, layout, random_between(200, 700), true);
	}
	add_dimensions(&schema, &theme);
	return schema;
}

/* Tables split so finely that a conjunct which is slightly wrong loses a row. */
Schema
fine_schema(const Features *features)
{
	Theme theme = random_theme(features);
	Schema schema = {0};

	theme.foreign = theme.hides_rows = false;
	add_table(&schema, &theme, LAYOUT_FINE_PARTITIONS, 6 * POSITIONS, true);
	add_table(&schema, &theme, LAYOUT_FINE_BLOCKS, 10 * POSITIONS, true);
	add_table(&schema, &theme, LAYOUT_FINE_BLOCKS, 10 * POSITIONS, true);
	return schema;
}
