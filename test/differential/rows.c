/*
 * rows.c
 *	  The contents of a table.
 */
#include "random.h"
#include "schema.h"

/* How a column's values are spread; the shares are in percent. */
typedef struct Spread
{
	int nulls;
	int limits;
	int nearby;
	int strays;		/* rows far from their neighbours */
	int null_start; /* rows from here on are NULL, so that whole blocks are */
	int null_end;
} Spread;

static Spread
random_spread(const Table *table, bool with_limits)
{
	static const int shares[] = {0, 0, 2, 10};
	bool fine = table->layout == LAYOUT_FINE_PARTITIONS || table->layout == LAYOUT_FINE_BLOCKS;
	Spread spread = {.limits = with_limits ? 4 : 0};

	spread.nulls = fine ? 1 : PICK(shares);
	spread.nearby = fine ? 50 : 3 * PICK(shares);
	if (ladder_has_long_values() && spread.nearby == 0)
		spread.nearby = 10;
	spread.strays = fine ? 0 : PICK(shares) / 2;
	if (fine || chance(30))
	{
		spread.null_start = random_below(table->rows);
		spread.null_end = spread.null_start + table->rows / 16;
	}
	return spread;
}

static const char *
random_element(TypeId type, const Spread *spread, int row, int position)
{
	if ((row >= spread->null_start && row < spread->null_end) || chance(spread->nulls))
		return "NULL";
	if (chance(spread->limits))
		return format("\"%s\"", limit_value(type));
	if (chance(spread->strays))
		position = random_below(POSITIONS);
	if (chance(spread->nearby))
		return format("\"%s\"", nearby_value(type, position));
	return format("\"%s\"", exact_value(type, position));
}

static int
key_position(int key, int position_of_a, bool b_falls)
{
	switch (key)
	{
		case KEY_A:
			return position_of_a;
		case KEY_B:
			return (b_falls ? POSITIONS - 1 - position_of_a : position_of_a) + random_below(2);
		case KEY_D:
			return position_of_a + random_below(4);
		default:
			return random_below(POSITIONS);
	}
}

/*
 * Returns a query for the table's rows.  An array for each column keeps a
 * reproducer to a few lines.
 */
const char *
rows_query(const Table *table)
{
	/* Limits make stock's arithmetic fail, and a query that fails shows little. */
	bool with_limits = chance(30);
	bool b_falls = chance(25);
	Text sql = {0};

	append(&sql, "SELECT %d + n::int4 AS id, a, b, c, d, (n * 7 %% 101 %% %d)::int4 AS g\n",
		   table->first_id, GROUPS);
	append(&sql, "FROM unnest(");
	for (int key = 0; key < KEYS; key++)
	{
		TypeId type = table->keys[key].type;
		Spread spread = random_spread(table, with_limits);
		Text elements = {0};

		for (int row = 0; row < table->rows; row++)
		{
			int position = key_position(key, row * POSITIONS / table->rows, b_falls);

			append_item(&elements, ",",
						random_element(type, &spread, row, clamp_position(position)));
		}
		append(&sql, "%s\n'{%s}'::%s[]", key > 0 ? "," : "", text_string(&elements),
			   types[type].name);
	}
	append(&sql, "\n) WITH ORDINALITY AS r (a, b, c, d, n)");
	return text_string(&sql);
}
