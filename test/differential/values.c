/*
 * values.c
 *	  Key types and their values.
 */
#include "values.h"

#include <time.h>

#include "random.h"

#define HOUR 3600L
#define DAY (24 * HOUR)

/* The longest step whose ladder fits in an int2 */
#define INT2_STEP 1000L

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
} ladders;

/* Each schema has its own ladders: dense or sparse, and around its own moment. */
void
choose_ladders(void)
{
	ladders.number_step = PICK(number_steps);
	ladders.time_step = PICK(time_steps);
	ladders.middle = PICK(moments);
	ladders.string_prefix = PICK(string_prefixes);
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

static const char *
number_value(TypeId type, int position, bool exact)
{
	long step = type == INT2 && ladders.number_step > INT2_STEP ? INT2_STEP : ladders.number_step;
	long number = (position - POSITIONS / 2) * step;

	if (exact)
		return format("%ld", number);
	if ((ONLY(type) & INTEGERS) != 0)
		return format("%ld", number + random_between(-1, 1));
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
string_value(int position, bool exact)
{
	int first = (!exact && chance(25) ? 'A' : 'a') + position / 4;

	return format("%s%c%c%s", ladders.string_prefix, first, 'a' + position % 4,
				  exact ? "" : choose("{| |x|X|_|zz|\u00e9}"));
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
			return string_value(position, exact);
		case FAMILY_UUID:
			return format("%02x%030x", 5 * position + 1, exact ? 0 : random_below(3));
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
