/*
 * monotonic.c
 *	  The functions that keep their input's order, and when they do.
 *
 * Such a function maps an interval into the interval between the results for
 * its ends: if "at" lies between March 1 and April 1, then so does
 * date_trunc('day', at).  Many do so only for some of their other arguments, as
 * "x * -1" shows, or only roughly.  A row's shape() works that out.
 *
 * One row of the table adds a function.  It also needs a row in
 * src/rewrite/functions.c, since it will be called on bounds and may fail there.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/region.h"

#define ANY_POSITION (-1)
#define NO_CLOCK (-1)
#define SESSION_CLOCK (-2)
#define DAYS(count) ((count) *USECS_PER_DAY)

typedef struct DppMonotonic
{
	Oid function;
	int position; /* of the argument in which it is monotonic */
	int clock;	  /* the argument that names a time zone, if any */
	DppShape (*shape)(const DppTerm *step);
} DppMonotonic;

static const DppShape unordered = {DPP_UNORDERED};
static const DppShape upwards = {DPP_RISING};

/* The other operand of a binary step. */
static DppValue *
operand(const DppTerm *step)
{
	return step->args[1 - step->position];
}

/* A numeric operand, exact enough to tell its sign and whether it is finite. */
static double
number(const DppValue *value)
{
	switch (getBaseType(exprType((Node *) value->expr)))
	{
		case NUMERICOID:
			return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value->datum));
		case FLOAT8OID:
			return DatumGetFloat8(value->datum);
		default:
			return (double) dpp_datum_integer(value->datum, value->typlen);
	}
}

/* NaN sorts last and stays NaN, so only integers can be turned around. */
static DppShape
downwards(const DppTerm *step)
{
	return (DppShape){step->input_order->is_integer ? DPP_FALLING : DPP_UNORDERED};
}

/* Adding infinity to minus infinity gives NaN, which sorts last. */
static DppShape
sum(const DppTerm *step)
{
	return isfinite(number(operand(step))) ? upwards : unordered;
}

/* "x - c" rises, and "c - x" falls. */
static DppShape
difference(const DppTerm *step)
{
	return step->position == 0 ? sum(step) : downwards(step);
}

/* The last timestamp minus one of 1990 overflows, and may come out negative. */
static DppShape
time_difference(const DppTerm *step)
{
	Timestamp other = DatumGetTimestamp(operand(step)->datum);
	bool may_overflow = other < 0 || other > PG_INT64_MAX + MIN_TIMESTAMP;

	return may_overflow && !DPP_TIME_DIFFERENCE_IS_CHECKED ? unordered : difference(step);
}

/* A product or quotient rises or falls with the sign of the other operand. */
static DppShape
product(const DppTerm *step)
{
	double factor = number(operand(step));

	if (!isfinite(factor) || factor == 0)
		return unordered;
	return factor > 0 ? upwards : downwards(step);
}

/* The digits of a quotient depend on the size of the dividend, so rounding can swap neighbours. */
static DppShape
numeric_quotient(const DppTerm *step)
{
	DppShape shape = product(step);

	shape.rounds = true;
	return shape;
}

/* Adding a month takes January 30 at noon to after January 31 at dawn. */
static DppShape
shift_by_interval(const DppTerm *step)
{
	const Interval *interval = DatumGetIntervalP(operand(step)->datum);
	DppShape shape = upwards;

	if (interval->month != 0 && step->input_order->type != DATEOID)
		shape.margin += DAYS(4);
	if ((interval->month != 0 || interval->day != 0) && step->input_order->type == TIMESTAMPTZOID)
		shape.margin += DAYS(4);
	return shape;
}

/* extract() and date_part(). */
static DppShape
field(const DppTerm *step)
{
	/* Within its period a field cannot start over and then get back to where it was. */
	static const struct
	{
		const char *name;
		int64 period;
	} fields[] = {{"epoch"},
				  {"year"},
				  {"isoyear"},
				  {"decade"},
				  {"century"},
				  {"millennium"},
				  {"quarter", DAYS(270)},
				  {"month", DAYS(330)},
				  {"week", DAYS(350)},
				  {"doy", DAYS(360)},
				  {"day", DAYS(26)},
				  {"dow", DAYS(5)},
				  {"isodow", DAYS(5)},
				  {"hour", 22 * USECS_PER_HOUR}};
	const char *name = TextDatumGetCString(step->args[0]->datum);

	for (int i = 0; i < lengthof(fields); i++)
		if (pg_strcasecmp(name, fields[i].name) == 0)
			return (DppShape){DPP_RISING, .period = fields[i].period};
	return unordered;
}

/* For an abbreviation date_trunc() may follow its whole zone, whose changes AT TIME ZONE does not show. */
static DppShape
truncation_in_zone(const DppTerm *step)
{
	return dpp_is_zone_name(TextDatumGetCString(step->args[2]->datum)) ? upwards : unordered;
}

/* Skips punctuation and quoted text, which print the same for every time. */
static const char *
after_separators(const char *format)
{
	for (;;)
	{
		format += strspn(format, "-/:._ ");

		const char *end = *format == '"' ? strpbrk(format + 1, "\"\\") : NULL;

		if (end == NULL || *end != '"')
			return format;
		format = end + 1;
	}
}

/* A format sorts like time if its fields have fixed widths, and go from the year downwards. */
static DppShape
format(const DppTerm *step)
{
	static const struct
	{
		const char *after;
		const char *upper;
		const char *lower;
	} fields[] = {{"", "YYYY", "yyyy"},	  {"YYYY", "MM", "mm"}, {"MM", "DD", "dd"},
				  {"DD", "HH24", "hh24"}, {"HH24", "MI", "mi"}, {"MI", "SS", "ss"},
				  {"YYYY", "Q", "q"},	  {"YYYY", "WW", "ww"}, {"YYYY", "DDD", "ddd"},
				  {"", "IYYY", "iyyy"},	  {"IYYY", "IW", "iw"}};
	const char *rest = TextDatumGetCString(step->args[1]->datum);
	const char *last = "";

	for (int i = 0; i < lengthof(fields); i++)
	{
		size_t length = strlen(fields[i].upper);

		if (strcmp(fields[i].after, last) != 0 || (strncmp(rest, fields[i].upper, length) != 0 &&
												   strncmp(rest, fields[i].lower, length) != 0))
			continue;
		last = fields[i].upper;
		rest = step->reads_as_integer ? rest + length : after_separators(rest + length);
	}
	return *last != '\0' && *rest == '\0' ? (DppShape){DPP_RISING, .four_digits = true} : unordered;
}

/* clang-format off */
#define PLAIN(function) {function, 0, NO_CLOCK}
#define FOR_ALL_INTEGERS(op, position, shape) \
	{F_INT2##op, position, NO_CLOCK, shape}, {F_INT4##op, position, NO_CLOCK, shape}, \
	{F_INT8##op, position, NO_CLOCK, shape}, {F_INT24##op, position, NO_CLOCK, shape}, \
	{F_INT42##op, position, NO_CLOCK, shape}, {F_INT28##op, position, NO_CLOCK, shape}, \
	{F_INT82##op, position, NO_CLOCK, shape}, {F_INT48##op, position, NO_CLOCK, shape}, \
	{F_INT84##op, position, NO_CLOCK, shape}

static const DppMonotonic monotonic_functions[] = {
	/* casts among numbers, and rounding */
	PLAIN(F_INT2_INT4), PLAIN(F_INT2_INT8), PLAIN(F_INT2_NUMERIC), PLAIN(F_INT2_FLOAT8),
	PLAIN(F_INT4_INT2), PLAIN(F_INT4_INT8), PLAIN(F_INT4_NUMERIC), PLAIN(F_INT4_FLOAT8),
	PLAIN(F_INT8_INT2), PLAIN(F_INT8_INT4), PLAIN(F_INT8_NUMERIC), PLAIN(F_INT8_FLOAT8),
	PLAIN(F_NUMERIC_INT2), PLAIN(F_NUMERIC_INT4), PLAIN(F_NUMERIC_INT8),
	PLAIN(F_NUMERIC_NUMERIC_INT4), PLAIN(F_FLOAT8_INT2), PLAIN(F_FLOAT8_INT4),
	PLAIN(F_FLOAT8_INT8), PLAIN(F_FLOAT8_NUMERIC), PLAIN(F_FLOAT8_FLOAT4),
	PLAIN(F_ROUND_NUMERIC), PLAIN(F_ROUND_NUMERIC_INT4), PLAIN(F_ROUND_FLOAT8),
	PLAIN(F_TRUNC_NUMERIC), PLAIN(F_TRUNC_NUMERIC_INT4), PLAIN(F_TRUNC_FLOAT8),
	PLAIN(F_FLOOR_NUMERIC), PLAIN(F_FLOOR_FLOAT8), PLAIN(F_CEIL_NUMERIC), PLAIN(F_CEIL_FLOAT8),

	/* arithmetic */
	FOR_ALL_INTEGERS(PL, ANY_POSITION, NULL),
	FOR_ALL_INTEGERS(MI, ANY_POSITION, difference),
	FOR_ALL_INTEGERS(MUL, ANY_POSITION, product),
	FOR_ALL_INTEGERS(DIV, 0, product),
	{F_INT2UM, 0, NO_CLOCK, downwards},
	{F_INT4UM, 0, NO_CLOCK, downwards},
	{F_INT8UM, 0, NO_CLOCK, downwards},
	{F_NUMERIC_ADD, ANY_POSITION, NO_CLOCK, sum},
	{F_NUMERIC_SUB, 0, NO_CLOCK, sum},
	{F_NUMERIC_MUL, ANY_POSITION, NO_CLOCK, product},
	{F_NUMERIC_DIV, 0, NO_CLOCK, numeric_quotient},
	{F_FLOAT8PL, ANY_POSITION, NO_CLOCK, sum},
	{F_FLOAT8MI, 0, NO_CLOCK, sum},
	{F_FLOAT8MUL, ANY_POSITION, NO_CLOCK, product},
	{F_FLOAT8DIV, 0, NO_CLOCK, product},
	{F_DATE_PLI, ANY_POSITION, NO_CLOCK},
	{F_DATE_MII, ANY_POSITION, NO_CLOCK, difference},
	{F_DATE_MI, ANY_POSITION, NO_CLOCK, difference},
	{F_TIMESTAMP_MI, ANY_POSITION, NO_CLOCK, time_difference},
	{F_TIMESTAMPTZ_MI, ANY_POSITION, NO_CLOCK, time_difference},
	{F_DATE_PL_INTERVAL, 0, NO_CLOCK, shift_by_interval},
	{F_DATE_MI_INTERVAL, 0, NO_CLOCK, shift_by_interval},
	{F_TIMESTAMP_PL_INTERVAL, 0, NO_CLOCK, shift_by_interval},
	{F_TIMESTAMP_MI_INTERVAL, 0, NO_CLOCK, shift_by_interval},
	{F_TIMESTAMPTZ_PL_INTERVAL, 0, NO_CLOCK, shift_by_interval},
	{F_TIMESTAMPTZ_MI_INTERVAL, 0, NO_CLOCK, shift_by_interval},

	/* casts among dates and timestamps, and time zones */
	PLAIN(F_TIMESTAMP_DATE), PLAIN(F_DATE_TIMESTAMP), PLAIN(F_TO_TIMESTAMP_FLOAT8),
	PLAIN(F_TIMESTAMPTZ_DATE), PLAIN(F_TIMESTAMP_TIMESTAMP_INT4),
	PLAIN(F_TIMESTAMPTZ_TIMESTAMPTZ_INT4),
	{F_DATE_TIMESTAMPTZ, 0, SESSION_CLOCK},
	{F_TIMESTAMP_TIMESTAMPTZ, 0, SESSION_CLOCK},
	{F_TIMESTAMPTZ_TIMESTAMP, 0, SESSION_CLOCK},
	{F_TIMEZONE_TEXT_TIMESTAMP, 1, 0},
	{F_TIMEZONE_TEXT_TIMESTAMPTZ, 1, 0},
	{F_TIMEZONE_INTERVAL_TIMESTAMP, 1, NO_CLOCK},
	{F_TIMEZONE_INTERVAL_TIMESTAMPTZ, 1, NO_CLOCK},

	/* buckets, fields and formats */
	{F_DATE_TRUNC_TEXT_TIMESTAMP, 1, NO_CLOCK},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, 1, SESSION_CLOCK},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, 1, 2, truncation_in_zone},
	{F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, 1, NO_CLOCK},
	{F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ, 1, NO_CLOCK},
	{F_EXTRACT_TEXT_DATE, 1, NO_CLOCK, field},
	{F_EXTRACT_TEXT_TIMESTAMP, 1, NO_CLOCK, field},
	{F_EXTRACT_TEXT_TIMESTAMPTZ, 1, SESSION_CLOCK, field},
	{F_DATE_PART_TEXT_TIMESTAMP, 1, NO_CLOCK, field},
	{F_DATE_PART_TEXT_TIMESTAMPTZ, 1, SESSION_CLOCK, field},
	{F_TO_CHAR_TIMESTAMP_TEXT, 0, NO_CLOCK, format},
	{F_TO_CHAR_TIMESTAMPTZ_TEXT, 0, SESSION_CLOCK, format},
};
/* clang-format on */

/* A function's row, or NULL if it is not known to keep order. */
const DppMonotonic *
dpp_monotonic_lookup(Oid function)
{
	for (int i = 0; i < lengthof(monotonic_functions); i++)
		if (monotonic_functions[i].function == function)
			return &monotonic_functions[i];
	return NULL;
}

/*
 * Does a zone change its clocks by rules that a user made up?  In the POSIX form
 * 'AAA120BBB,M3.2.0,M11.1.0' they may be any number of days off, or set by as many.
 */
static bool
has_made_up_rules(const char *name)
{
	pg_tz *zone = strpbrk(name, "0123456789") != NULL ? pg_tzset(name) : NULL;
	long offset;

	/* The server cuts a name that is too long, and uses the rest. */
	return strlen(name) > TZ_STRLEN_MAX || (zone != NULL && !pg_get_timezone_offset(zone, &offset));
}

/* The name of the zone that a step may read, or NULL. */
static const char *
zone_of(const DppTerm *step)
{
	if (step->monotonic->clock >= 0)
		return TextDatumGetCString(step->args[step->monotonic->clock]->datum);
	if (step->input_order->type == TIMESTAMPTZOID || step->order->type == TIMESTAMPTZOID)
		return pg_get_timezone_name(session_timezone);
	return NULL;
}

/* The step's other arguments must be known, and not NULL. */
DppShape
dpp_step_shape(const DppTerm *step)
{
	const DppMonotonic *entry = step->monotonic;

	Assert(step->inner != NULL);
	if (entry == NULL || (entry->position != ANY_POSITION && entry->position != step->position))
		return unordered;

	const char *zone = zone_of(step);

	if (zone != NULL && has_made_up_rules(zone))
		return unordered;

	DppShape shape = entry->shape != NULL ? entry->shape(step) : upwards;

	shape.local_time = entry->clock != NO_CLOCK;
	shape.zone = entry->clock >= 0 ? step->args[entry->clock] : NULL;
	return shape;
}
