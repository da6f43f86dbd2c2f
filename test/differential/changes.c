/*
 * changes.c
 *	  Statements that make whatever pg_dpp has seen of a table untrue.
 *
 * Between two executions of a prepared statement, they move the keys that its
 * plan was made for.  Between the queries of mode "learned", they move values
 * out of the ranges that scans have noted.  A change may fail, as when a new
 * row has no partition.
 *
 * The templates of this file have these slots:
 *
 *	  @T		the table				@w		a condition on a few of its rows
 *	  @k		one of its keys			@v		a value for that key
 *	  @C		its columns but id, with @v in the place of @k
 *	  @Y		the declared type of c	@u		a value for c
 *	  @V		the statements that vacuum the table
 */
#include "generator.h"

#define NEW_ID "(SELECT max(id) FROM @T) + row_number() OVER (ORDER BY id)"

static const Form row_changes[] = {
	{5, ALWAYS, "UPDATE @T SET @k = @v WHERE @w;\n"},
	{3, ALWAYS, "UPDATE @T SET g = (g + {1|5}) % 12 WHERE @w;\n"},
	{2, ALWAYS, "DELETE FROM @T WHERE @w;\n"},
	{3, ALWAYS, "INSERT INTO @T (" COLUMN_LIST ") SELECT " NEW_ID ", @C FROM @T WHERE @w;\n"},
};

/* Offered where column c may be dropped */
#define LOOSE_C 1U

/* Each puts other rows or values where the old ones were, or makes the pages all-visible. */
static const Form maintenance[] = {
	{20, ALWAYS, "@V"},
	{2, ALWAYS, "VACUUM {FULL|FREEZE} @T;\n@V"},
	{2, ALWAYS,
	 "CREATE TEMP TABLE copy AS SELECT " COLUMN_LIST " FROM @T;\n"
	 "{TRUNCATE @T;\n|TRUNCATE @T;\n|DELETE FROM @T;\n@V}"
	 "INSERT INTO @T (" COLUMN_LIST ") SELECT * FROM copy ORDER BY @k{| DESC};\n"
	 "DROP TABLE copy;\n@V"},
	{1, LOOSE_C, "ALTER TABLE @T DROP COLUMN c, ADD COLUMN c @Y DEFAULT @u;\n"},
};

/* The slots of a change to the table's rows that meet a condition. */
static Slots
change_slots(const Table *table, const char *condition)
{
	int changed = random_key();
	TypeId type = table->keys[changed].type;
	const Key *c = &table->keys[KEY_C];
	Slots slots = {.fixed = {['T'] = table->name, ['w'] = condition, ['V'] = table->vacuum}};
	Text columns = {0};

	slots.fixed['k'] = format("%c", key_name(changed));
	slots.fixed['v'] =
		literal(type, chance(10) ? NULL : exact_value(type, random_below(POSITIONS)));
	for (int key = 0; key < KEYS; key++)
		append(&columns, "%s, ", key == changed ? slots.fixed['v'] : format("%c", key_name(key)));
	slots.fixed['C'] = format("%sg", text_string(&columns));
	slots.fixed['Y'] = declared_type(c);
	slots.fixed['u'] = literal(c->type, exact_value(c->type, random_below(POSITIONS)));
	return slots;
}

/* One of these tables that the query reads, or NULL. */
static const Table *
read_table(const Generator *generator, int first, int count)
{
	int start = count > 0 ? random_below(count) : 0;

	for (int i = 0; i < count; i++)
	{
		int number = first + (start + i) % count;

		if (generator->is_read[number])
			return &generator->schema->tables[number];
	}
	return NULL;
}

/*
 * Changes what a plan may have been made for.  That is mostly a good share of a
 * small table that the query reads; else the rows at one end of a fact, which
 * ORDER BY and LIMIT look for, or the time zone.
 */
const char *
change_after_planning(const Generator *generator)
{
	const Schema *schema = generator->schema;
	const Table *dimension = read_table(generator, schema->facts, schema->dimensions);
	const Table *fact = read_table(generator, 0, schema->facts);

	if (dimension != NULL && chance(85))
	{
		Slots slots = change_slots(dimension, choose("{true|id % 2 = 0|id % 5 < 2}"));

		return expand(PICK_FORM(row_changes, 0), &slots);
	}
	if (fact == NULL || fact->layout == LAYOUT_VIEW || chance(25))
		return format("SET LOCAL TimeZone = '%s';\n", ladder_zone());

	int cut = fact->first_id + fact->rows * random_between(1, 4) / 5;

	return format("DELETE FROM %s WHERE id %s %d;\n", fact->name, choose("{<|>}"), cut);
}

/*
 * Changes a few rows of a fact table for good, or maintains it, or both.  A
 * change that is followed by a vacuum leaves all pages all-visible again.
 */
const char *
lasting_change(const Schema *schema)
{
	const Table *table = &schema->tables[random_below(schema->facts)];

	if (table->layout == LAYOUT_VIEW)
		return table->vacuum;

	Slots slots = change_slots(table, format("id %% 199 = %d", random_below(199)));
	Text sql = {0};

	if (chance(70))
		append_item(&sql, "", expand(PICK_FORM(row_changes, 0), &slots));
	if (sql.length == 0 || chance(70))
	{
		bool is_loose = can_replace_c(table) && table->barrier_view == NULL;

		append_item(&sql, "", expand(PICK_FORM(maintenance, is_loose ? LOOSE_C : 0), &slots));
	}
	return text_string(&sql);
}
