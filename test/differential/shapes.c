/*
 * shapes.c
 *	  Functions of a key: the monotonic ones, and some that only look so.
 */
#include "shapes.h"

#include "random.h"
#include "server.h"

/* The function returns its argument's type. */
#define SAME TYPE_COUNT

/* Each level promises what the one before it does. */
typedef enum Reach
{
	ANYWHERE,
	ON_LADDER,
	PARTITION_KEY /* also immutable, and raises no error for any value */
} Reach;

typedef struct Function
{
	unsigned inputs;
	TypeId output;
	Reach reach;
	const char *sql; /* @T is the argument's type, @Z a time zone */
} Function;

#define UNITS "'{second|minute|hour|hour|day|day|day|week|month|quarter|year|decade|century}'"
#define INTERVALS "interval '{1 microsecond|90 minutes|24 hours|1 day|1 month|1 mon -30 days}'"
#define FIELDS "{year|year|epoch|epoch|isoyear|decade|month|day|dow|doy|week}"

static const Function functions[] = {
	{NUMBERS, SAME, ON_LADDER, "(# {+|-} {1|2|10}::@T)"},
	{NUMBERS, SAME, ON_LADDER, "({0|3|10}::@T {+|-} #)"},
	{NUMBERS, SAME, ON_LADDER, "(# {*|/} ({2|10|-1|-3})::@T)"},
	{NUMBERS, SAME, ON_LADDER, "{(- #)|(- #)|abs(#)|(# * 0::@T)|(2::@T * #)}"},
	{INTEGERS, SAME, PARTITION_KEY, "(# {/|/|%} {2|7|100}::@T)"},
	{INTEGERS, INT8, PARTITION_KEY, "(#::int8)"},
	{INTEGERS, NUMERIC, PARTITION_KEY, "(#::numeric)"},
	{INTEGERS, TEXT, ANYWHERE, "(#::text)"},
	{NUMBERS, INT4, ON_LADDER, "(#::int4)"},
	{ONLY(INT4), INT2, ON_LADDER, "(#::int2)"},
	{FRACTIONS, INT8, ON_LADDER, "(#::int8)"},
	{FRACTIONS, NUMERIC, ON_LADDER, "(#::numeric{||(20,1)|(20,0)})"},
	{NUMBERS, FLOAT4, ON_LADDER, "(#::float4)"},
	{NUMBERS, FLOAT8, ON_LADDER, "(#::float8)"},
	{ONLY(NUMERIC) | ONLY(FLOAT8), SAME, PARTITION_KEY, "{floor|ceil|round|trunc}(#)"},
	{ONLY(NUMERIC), SAME, ON_LADDER, "{round|trunc}(#, {-1|1})"},
	{NUMBERS, TIMESTAMPTZ, ANYWHERE, "to_timestamp(#)"},
	{ONLY(INT2) | ONLY(INT4), DATE, ANYWHERE, "(date '2000-01-01' {+|-} #)"},

	{ONLY(DATE), SAME, ON_LADDER, "(# {+|-} {1|7})"},
	{ONLY(DATE), INT4, ANYWHERE, "{(# - date '2000-01-01')|(date '2000-01-01' - #)}"},
	{ONLY(DATE), TIMESTAMP, ON_LADDER, "(# {+|-} " INTERVALS ")"},
	{ONLY(DATE), TIMESTAMPTZ, ON_LADDER, "date_trunc('{day|week|month|year}', #)"},
	{STAMPS, SAME, ON_LADDER, "(# {+|-} " INTERVALS ")"},
	{ONLY(TIMESTAMP), DATE, PARTITION_KEY, "(#::date)"},
	{STAMPS, DATE, ON_LADDER, "{(#::date)|date(#)}"},
	{ONLY(DATE) | ONLY(TIMESTAMPTZ), TIMESTAMP, ON_LADDER, "(#::timestamp)"},
	{ONLY(DATE) | ONLY(TIMESTAMP), TIMESTAMPTZ, ON_LADDER, "(#::timestamptz)"},
	{STAMPS, SAME, ON_LADDER, "(#::@T(0))"},
	{ONLY(TIMESTAMP), TIMESTAMPTZ, ON_LADDER, "(# AT TIME ZONE '@Z')"},
	{ONLY(TIMESTAMPTZ), TIMESTAMP, ON_LADDER, "(# AT TIME ZONE {'@Z'|'@Z'|interval '-03:30'})"},
	{ONLY(TIMESTAMPTZ), TIMESTAMP, PARTITION_KEY, "(# AT TIME ZONE '{UTC|America/New_York}')"},
	{ONLY(TIMESTAMP), SAME, PARTITION_KEY, "date_trunc('{hour|day}', #)"},
	{STAMPS, SAME, ON_LADDER, "date_trunc(" UNITS ", #)"},
	{ONLY(TIMESTAMPTZ), SAME, ON_LADDER, "date_trunc(" UNITS ", #, '@Z')"},
	{STAMPS, SAME, ON_LADDER, "date_bin('{25 minutes|1 hour|7 days}', #, @T '2015-01-01 00:10')"},
	{TIMES, NUMERIC, ANYWHERE, "extract(" FIELDS " FROM #)"},
	{TIMES, FLOAT8, ANYWHERE, "date_part('" FIELDS "', #)"},
	{TIMES, NUMERIC, ANYWHERE, "(extract(year FROM #) * {100|12|10} + extract(month FROM #))"},
	{TIMES, TEXT, ANYWHERE,
	 "to_char(#, '{YYYY|YYYY-MM|YYYY-MM-DD|YYYYMMDD|YYYY-MM-DD HH24:MI|YYYY-MM-DD HH|DD/MM}')"},
	{TIMES, INT4, ANYWHERE, "(to_char(#, '{YYYY|YYYYMM|YYYYMMDD|YYYYMMDD|IYYYIW|MMDD}')::int4)"},

	{STRINGS, TEXT, PARTITION_KEY, "{lower(#)|left(#, {2|13})}"},
	{STRINGS, TEXT, ON_LADDER, "(#::text{| COLLATE \"C\"})"},
	{STRINGS, TEXT, PARTITION_KEY, "(#::text COLLATE linguistic)"},
	{STRINGS, VARCHAR, ON_LADDER, "(#::varchar{|(2)})"},
	{STRINGS, TEXT, ANYWHERE, "{upper(#)|reverse(#)|substr(#, 1, {1|12})}"},
	{STRINGS, TEXT, ANYWHERE, "(# || 'b')"},

	{ONLY(UUID) | ONLY(BOOL), TEXT, ANYWHERE, "(#::text)"},
	{ONLY(BOOL), SAME, ON_LADDER, "(NOT #)"},
	{ONLY(BOOL), INT4, ANYWHERE, "(#::int4)"},
};

Shape
bare_shape(TypeId type)
{
	return (Shape){"#", type, type, true};
}

/* Returns the bare shape if no function fits. */
static Shape
pick_function(TypeId input, Reach least)
{
	const Function *picked = NULL;
	int seen = 0;

	for (int i = 0; i < lengthof(functions); i++)
	{
		if ((functions[i].inputs & ONLY(input)) != 0 && functions[i].reach >= least &&
			random_below(++seen) == 0)
			picked = &functions[i];
	}
	if (picked == NULL)
		return bare_shape(input);

	Slots slots = {.fixed = {['T'] = types[input].name, ['Z'] = ladder_zone()}};
	TypeId output = picked->output == SAME ? input : picked->output;

	return (Shape){expand(picked->sql, &slots), input, output, picked->reach >= ON_LADDER};
}

/* The day, or a like period, of a timestamp.  Other types stay bare. */
Shape
calendar_shape(TypeId type)
{
	if ((ONLY(type) & STAMPS) == 0)
		return bare_shape(type);
	if (chance(60))
		return (Shape){"(#::date)", type, DATE, true};
	return (Shape){choose("date_trunc('{hour|day|day|week|month}', #)"), type, type, true};
}

/* The first version in which uuid_extract_timestamp() reads version 7 */
#define UUID_V7_SINCE 18

/* Any function of this type.  Numbers that are days, and uuids, are often read as times. */
Shape
random_function(TypeId input)
{
	if ((ONLY(input) & INTEGERS) != 0 && ladder_counts_days(input) && chance(50))
		return (Shape){
			choose("{to_date(#::text, '{YYYYMMDD|YYYYMMDD|YYYYMMDD|YYYYDDMM}')|(#::text::date)}"),
			input, DATE, false};
	if ((ONLY(input) & STAMPS) != 0 && chance(25))
		return calendar_shape(input);
	if (input == UUID && server_version() >= UUID_V7_SINCE && chance(80))
		return (Shape){"uuid_extract_timestamp(#)", input, TIMESTAMPTZ, false};
	return pick_function(input, ANYWHERE);
}

/* A function that may be in a partition key, an index or a constraint. */
Shape
random_partition_function(TypeId input)
{
	return pick_function(input, PARTITION_KEY);
}

/* A function that returns the type it takes, or the bare shape if none turns up. */
Shape
random_bucket(TypeId type)
{
	for (int tries = 0; tries < 4; tries++)
	{
		Shape shape = pick_function(type, ON_LADDER);

		if (shape.output == type)
			return shape;
	}
	return bare_shape(type);
}

Shape
compose(Shape inner, Shape outer)
{
	return (Shape){substitute(outer.sql, inner.sql), inner.input, outer.output,
				   inner.on_ladder && outer.on_ladder};
}
