/*
 * values.c
 *	  Key types and their values.
 */
#include "values.h"

#include <string.h>
#include <time.h>

#include "random.h"

#define HOUR 3600L
#define DAY (24 * HOUR)

/* The longest step whose ladder fits in an int2 */
#define INT2_STEP 1000L

/* Long enough to be compressed or moved out of a wide row, and short enough for any index */
#define LONG_TAIL 120

/* The middle of the ladders of days as numbers and of uuids: 2024-01-01, in Unix time */
#define NEW_YEAR 1704067200L

#define STRING_LIMITS "{| |A|Z|a|zzzz|%|_|~|\u00e9|\u00df|\ud7ff|\U0010ffff}"
#define STAMP_LIMITS "infinity|-infinity|0001-01-01 00:00|0001-12-31 23:59:59 BC|10000-01-01 00:00"
#define BRIN_OPS(type) type "_minmax_multi_ops", type "_bloom_ops"

/* clang-format off */
const Type types[TYPE_COUNT] = {
	[INT2] = {"int2", FAMILY_NUMBER, "{-32768|-32767|32766|32767}", "#", NULL, BRIN_OPS("int2")},
	[INT4] = {"int4", FAMILY_NUMBER, "{-2147483648|-32769|32768|65536|16777217|2147483647}",
		"#", "int4range", BRIN_OPS("int4")},
	[INT8] = {"int8", FAMILY_NUMBER,
		"{-9223372036854775808|-2147483649|2147483648|4294967296|9007199254740992|"
		"9007199254740993|9223372036854775807}",
		"#", "int8range", BRIN_OPS("int8")},
	[NUMERIC] = {"numeric", FAMILY_NUMBER,
		"{NaN|Infinity|-Infinity|1e30|-1e30|1e-30|2147483647.5|9223372036854775808}",
		"trim_scale(#)", "numrange", BRIN_OPS("numeric")},
	[FLOAT4] = {"float4", FAMILY_NUMBER, "{NaN|-NaN|Infinity|-Infinity|-0|3.4e38|-3.4e38|1e-37}",
		"(# + 0)", NULL, BRIN_OPS("float4")},
	[FLOAT8] = {"float8", FAMILY_NUMBER,
		"{NaN|-NaN|Infinity|-Infinity|-0|1.7e308|-1.7e308|1e-307|9007199254740992}",
		"(# + 0)", NULL, BRIN_OPS("float8")},
	[DATE] = {"date", FAMILY_TIME,
		"{infinity|-infinity|4714-11-24 BC|0001-12-31 BC|10000-01-01|294276-12-31|5874897-12-31}",
		"#", "daterange", BRIN_OPS("date")},
	[TIMESTAMP] = {"timestamp", FAMILY_TIME,
		"{" STAMP_LIMITS "|4714-11-24 00:00 BC|294276-12-31 23:59:59.999999}",
		"#", "tsrange", BRIN_OPS("timestamp")},
	[TIMESTAMPTZ] = {"timestamptz", FAMILY_TIME,
		"{" STAMP_LIMITS "|4713-01-01 00:00+00 BC|294276-12-31 23:59:59.999999+00}",
		"#", "tstzrange", BRIN_OPS("timestamptz")},
	[BPCHAR] = {"char(16)", FAMILY_STRING, STRING_LIMITS, "#", NULL, NULL, "bpchar_bloom_ops"},
	[VARCHAR] = {"varchar", FAMILY_STRING, STRING_LIMITS, "#", NULL, NULL, "text_bloom_ops"},
	[TEXT] = {"text", FAMILY_STRING, STRING_LIMITS, "#", NULL, NULL, "text_bloom_ops"},
	[UUID] = {"uuid", FAMILY_UUID,
		"{00000000000000000000000000000000|ffffffffffffffffffffffffffffffff}",
		"#", NULL, BRIN_OPS("uuid")},
	[BOOL] = {"bool", FAMILY_BOOL, "{false|true}", "#", NULL, NULL, NULL},
};
/* clang-format on */

/* A moment, in Unix time, around which order or arithmetic is easy to get wrong. */
typedef struct Moment
{
	long seconds;
	const char *zone;
} Moment;

static const Moment moments[] = {
	{1615705200, "America/New_York"},	 /* clocks go forward */
	{1636264800, "America/New_York"},	 /* and back */
	{1616893200, "Europe/Berlin"},		 /* forward, east of Greenwich */
	{1635642000, "Europe/Berlin"},		 /* and back */
	{1541300400, "America/Sao_Paulo"},	 /* a day has no midnight */
	{1636261200, "America/Havana"},		 /* a day has two */
	{1289097060, "America/St_Johns"},	 /* clocks go back into the day before */
	{1325239200, "Pacific/Apia"},		 /* a whole day is left out */
	{1617462000, "Australia/Lord_Howe"}, /* clocks go back by half an hour */
	{1609459200, "Asia/Kathmandu"},		 /* a new year within the old ISO year */
	{946684800, "UTC"},					 /* PostgreSQL's timestamps change sign */
	{0, "Asia/Tokyo"},					 /* Unix time does */
	{-62135596800, "UTC"},				 /* there is no year 0 */
	{253402300800, "UTC"},				 /* years gain a digit */
};

static const long number_steps[] = {1, 1, 1, 2, 10, INT2_STEP, 1000003};
static const long time_steps[] = {HOUR / 4, HOUR / 2, HOUR, 6 * HOUR, DAY, DAY, DAY, 20 * DAY};

/* The long prefix defeats abbreviated keys. */
static const char *const string_prefixes[] = {"", "", "k", "same-prefix"};

static struct
{
	long number_step;
	long time_step;
	Moment middle;
	const char *string_prefix;
	bool long_values;  /* are some strings and numerics long? */
	int days_per_step; /* if not zero, numbers are days, such as 20240101 */
	bool only_uuid_v7; /* or do other versions lie between them? */
} ladders;

/* Each schema has its own ladders: dense or sparse, and around its own moment. */
void
choose_ladders(void)
{
	ladders.number_step = PICK(number_steps);
	ladders.time_step = PICK(time_steps);
	ladders.middle = PICK(moments);
	ladders.string_prefix = PICK(string_prefixes);
	ladders.long_values = chance(20);
	ladders.days_per_step = chance(85) ? 0 : chance(50) ? 1 : 20;
	ladders.only_uuid_v7 = chance(70);
}

bool
ladder_has_long_values(void)
{
	return ladders.long_values;
}

/* Two types cannot hold eight digits. */
bool
ladder_counts_days(TypeId type)
{
	return ladders.days_per_step > 0 && (ONLY(type) & NUMBERS) != 0 && type != INT2 &&
		   type != FLOAT4;
}

bool
ladder_has_one_uuid_version(void)
{
	return ladders.only_uuid_v7;
}

/* Usually the time zone whose clocks change in the middle of the ladder. */
const char *
ladder_zone(void)
{
	return chance(70) ? ladders.middle.zone : PICK(moments).zone;
}

/* How far apart two positions must be for their values to differ. */
int
ladder_stride(TypeId type)
{
	return type == BOOL ? POSITIONS / 2 : 1;
}

int
clamp_position(int position)
{
	if (position < 0)
		return 0;
	return position < POSITIONS ? position : POSITIONS - 1;
}

TypeId
random_type(Family family)
{
	for (;;)
	{
		TypeId type = (TypeId) random_below(TYPE_COUNT);

		if (types[type].family == family)
			return type;
	}
}

TypeId
wider_type(TypeId one, TypeId other)
{
	return one > other ? one : other;
}

/* Sevens, to lengthen a string or a fraction. */
static const char *
long_tail(void)
{
	return memset(allocate(LONG_TAIL + 1), '7', LONG_TAIL);
}

/* The day at this position, as a number such as 20240101. */
static long
day_number(int position)
{
	time_t seconds = NEW_YEAR + DAY * ladders.days_per_step * (position - POSITIONS / 2);
	struct tm fields;

	gmtime_r(&seconds, &fields);
	return (fields.tm_year + 1900) * 10000L + (fields.tm_mon + 1) * 100L + fields.tm_mday;
}

static const char *
number_value(TypeId type, int position, bool exact)
{
	long step = type == INT2 && ladders.number_step > INT2_STEP ? INT2_STEP : ladders.number_step;
	long number =
		ladder_counts_days(type) ? day_number(position) : (position - POSITIONS / 2) * step;

	if (exact)
		return format("%ld", number);
	if ((ONLY(type) & INTEGERS) != 0)
		return format("%ld", number + random_between(-1, 1));
	if (type == NUMERIC && ladders.long_values && chance(50))
		return format("%ld.%s", number, long_tail());
	return format("%ld.%s", number, choose("{0|000|1|4|5|5|6|99999999999999999999}"));
}

static const char *
time_value(TypeId type, int position, bool exact)
{
	static const long offsets[] = {-1, 0, 1, HOUR / 2, -HOUR, 5 * HOUR};
	long step = type == DATE && ladders.time_step < DAY ? DAY : ladders.time_step;
	time_t seconds = ladders.middle.seconds + (position - POSITIONS / 2) * step;
	struct tm fields;

	/* Timestamps equal dates only at midnight. */
	if (step >= DAY)
		seconds -= ladders.middle.seconds % DAY;
	if (!exact)
		seconds += PICK(offsets);
	gmtime_r(&seconds, &fields);

	int year = fields.tm_year + 1900;
	Text text = {0};

	append(&text, "%04d-%02d-%02d", year > 0 ? year : 1 - year, fields.tm_mon + 1, fields.tm_mday);
	if (type != DATE)
	{
		append(&text, " %02d:%02d:%02d", fields.tm_hour, fields.tm_min, fields.tm_sec);
		append(&text, "%s", exact ? "" : choose("{||.000001|.5|.999999}"));
	}
	append(&text, "%s%s", type == TIMESTAMPTZ ? "+00" : "", year > 0 ? "" : " BC");
	return text_string(&text);
}

/* Exact values sort alike in every collation; the capitals of the others do not. */
static const char *
string_value(TypeId type, int position, bool exact)
{
	int first = (!exact && chance(25) ? 'A' : 'a') + position / 4;
	const char *tail = exact ? "" : choose("{| |x|X|_|zz|\u00e9}");

	if (!exact && type != BPCHAR && ladders.long_values && chance(50))
		tail = long_tail();
	return format("%s%c%c%s", ladders.string_prefix, first, 'a' + position % 4, tail);
}

/*
 * Version 7 starts with the time in milliseconds.  Version 1 reads the same
 * bits as another time, and version 4 has none, nor has variant 0.
 */
static const char *
uuid_value(int position, bool exact)
{
	long milliseconds = 1000 * (NEW_YEAR + (position - POSITIONS / 2) * ladders.time_step);

	if (exact)
		return format("%012lx70008%015d", milliseconds, 0);
	milliseconds += random_between(-1, 1);

	const char *version = ladders.only_uuid_v7 ? "7" : choose("{7|1|4}");

	return format("%012lx%s%s%015d", milliseconds, version, choose("{0008|0008|fffb|0000}"), 1);
}

static const char *
ladder_value(TypeId type, int position, bool exact)
{
	switch (types[type].family)
	{
		case FAMILY_NUMBER:
			return number_value(type, position, exact);
		case FAMILY_TIME:
			return time_value(type, position, exact);
		case FAMILY_STRING:
			return string_value(type, position, exact);
		case FAMILY_UUID:
			return uuid_value(position, exact);
		case FAMILY_BOOL:
			break;
	}
	return position < POSITIONS / 2 ? "false" : "true";
}

const char *
exact_value(TypeId type, int position)
{
	return ladder_value(type, position, true);
}

/* A value just off the ladder, or one on it in another spelling, such as 1.000. */
const char *
nearby_value(TypeId type, int position)
{
	return ladder_value(type, position, false);
}

const char *
limit_value(TypeId type)
{
	return choose(types[type].limits);
}

/* No value holds a quote or a backslash.  A null pointer stands for NULL. */
const char *
literal(TypeId type, const char *value)
{
	if (value == NULL)
		return format("NULL::%s", types[type].name);
	return format("'%s'::%s", value, types[type].name);
}
