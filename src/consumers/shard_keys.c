/*
 * shard_keys.c
 *	  Writing a set of values into the parameters of a query for a shard.
 *
 * postgres_fdw would print a timestamp in the session's time zone, and not every
 * offset reads back as it prints: "+100" is taken for one hour.  So the keys are
 * printed here, in forms that no setting of either server changes, and travel as
 * text.  shards.c has the condition that reads them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/string.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/shards.h"

/* More keys than this are sent as intervals. */
#define MAX_KEYS 16384

/* Keys that print longer than this are not sent.  1e131000 takes a few bytes here, and 131 kB as text. */
#define MAX_PRINTED_BYTES ((Size) 16 * 1024 * 1024)

/* The days of the years 1 to 9999.  Only those are sent as they are. */
#define FIRST_DAY (-730119)
#define LAST_DAY 2921939

/* The least and the greatest integer of an order that print() can print. */
static void
printable_range(const DppOrder *order, int64 *first, int64 *last)
{
	int64 unit = order->type == DATEOID ? 1 : USECS_PER_DAY;
	bool is_time = !dpp_type_is_plain_integer(order->type);

	Assert(order->is_integer);
	*first = is_time ? FIRST_DAY * unit : order->smallest;
	*last = is_time ? LAST_DAY * unit : order->largest;
}

/* A date as 20250325, which reads the same under every DateStyle. */
static char *
print_date(DateADT date)
{
	int year;
	int month;
	int day;

	j2date(date + POSTGRES_EPOCH_JDATE, &year, &month, &day);
	return psprintf("%04d%02d%02d", year, month, day);
}

/* A timestamp in the form of ISO 8601, and in UTC if it has a zone. */
static char *
print_timestamp(Timestamp time, bool has_zone)
{
	char *result = palloc(MAXDATELEN + 1);
	struct pg_tm fields;
	fsec_t fraction;

	if (timestamp2tm(time, NULL, &fields, &fraction, NULL, NULL) != 0)
		elog(ERROR, "timestamp out of range");
	fields.tm_isdst = 0;
	EncodeDateTime(&fields, fraction, has_zone, 0, NULL, USE_ISO_DATES, result);
	return result;
}

/* A value as text.  The other types print the same under all settings, or read back in each form. */
static Datum
print(Oid type, Datum value)
{
	Oid function;
	bool is_varlena;

	if (type == DATEOID)
		return CStringGetTextDatum(print_date(DatumGetDateADT(value)));
	if (type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		return CStringGetTextDatum(
			print_timestamp(DatumGetTimestamp(value), type == TIMESTAMPTZOID));
	if (dpp_type_is_plain_integer(type))
		return CStringGetTextDatum(psprintf(INT64_FORMAT, DatumGetInt64(value)));
	getTypeOutputInfo(type, &function, &is_varlena);
	return CStringGetTextDatum(OidOutputFunctionCall(function, value));
}

/*
 * Prints values into a text[], or returns NULL if that would be too long.  No element is
 * NULL, which a shard cannot read with array_nulls = off.
 */
static ArrayType *
make_array(Oid type, const Datum *values, int count, int first_subscript)
{
	Datum *texts = palloc(sizeof(Datum) * count);
	Size size = 0;

	for (int i = 0; i < count; i++)
	{
		texts[i] = print(type, values[i]);
		size += VARSIZE(DatumGetPointer(texts[i]));
		if (size > MAX_PRINTED_BYTES)
			return NULL;
	}
	return construct_md_array(texts, NULL, 1, &count, &first_subscript, TEXTOID, -1, false,
							  TYPALIGN_INT);
}

/* Moves one end of an interval outwards until it can be printed, or is open. */
static DppBound
printable_end(const DppOrder *order, DppBound bound, DppBound open)
{
	int64 value = DatumGetInt64(bound.value);
	int64 first;
	int64 last;

	if (!order->is_integer || !DPP_IS_FINITE(bound))
		return bound;
	printable_range(order, &first, &last);
	if (open.edge == DPP_MINUS_INFINITY ? value < first : value > last)
		return open;
	return DPP_BOUND(Int64GetDatum(Min(Max(value, first), last)), DPP_AT);
}

/* Sends at most DPP_SHARD_INTERVALS intervals that together hold the set. */
static void
encode_intervals(const DppSet *set, ArrayType **params)
{
	DppOrder *order = set->order;
	DppInterval *intervals = palloc(sizeof(DppInterval) * set->count);
	Datum lows[DPP_SHARD_INTERVALS + 1] = {0};
	Datum highs[DPP_SHARD_INTERVALS + 1] = {0};
	int first_low = 1;
	int first_high = 1;
	int end = 1;

	for (int i = 0; i < set->count; i++)
		intervals[i] = (DppInterval){printable_end(order, set->intervals[i].low, DPP_NO_LOW),
									 printable_end(order, set->intervals[i].high, DPP_NO_HIGH)};

	int count = dpp_intervals_normalize(order, intervals, set->count);

	count = dpp_intervals_coalesce(order, intervals, count, DPP_SHARD_INTERVALS);
	for (int i = 0; i < count; i++)
	{
		bool has_low = DPP_IS_FINITE(intervals[i].low);
		bool has_high = DPP_IS_FINITE(intervals[i].high);
		int place = has_low && has_high ? end++ : 0;

		if (!has_low && !has_high)
			return;
		if (has_low)
		{
			lows[place] = intervals[i].low.value;
			first_low = Min(first_low, place);
		}
		if (has_high)
		{
			highs[place] = intervals[i].high.value;
			first_high = Min(first_high, place);
		}
	}

	ArrayType *low_ends = make_array(order->type, lows + first_low, end - first_low, first_low);
	ArrayType *high_ends =
		make_array(order->type, highs + first_high, end - first_high, first_high);

	if (low_ends == NULL || high_ends == NULL)
		return;
	params[DPP_SHARD_LOWS] = low_ends;
	params[DPP_SHARD_HIGHS] = high_ends;
}

/* The other server fails on a character that its encoding lacks, but not on its bytes. */
static void
encode_strings(const DppOrder *order, Datum *keys, int count, ArrayType **params)
{
	bool is_ascii = true;

	for (int i = 0; i < count && is_ascii; i++)
		is_ascii = pg_is_ascii(TextDatumGetCString(keys[i]));
	for (int i = 0; i < count && !is_ascii && order->type == BPCHAROID; i++)
		keys[i] = DirectFunctionCall1(rtrim1, keys[i]);
	if (is_ascii)
		params[DPP_SHARD_KEYS] = make_array(TEXTOID, keys, count, 1);
	else
		params[DPP_SHARD_BYTES] = make_array(BYTEAOID, keys, count, 1);
}

/* Can each of these keys, which ascend, be sent as it is? */
static bool
are_printable(const DppOrder *order, const Datum *keys, int count)
{
	int64 first;
	int64 last;

	if (!order->is_integer || count == 0)
		return true;
	printable_range(order, &first, &last);
	return DatumGetInt64(keys[0]) >= first && DatumGetInt64(keys[count - 1]) <= last;
}

/* A server before 14 cannot read an infinite numeric. */
static bool
has_infinite_numeric(const DppSet *set)
{
	for (int i = 0; i < 2 * set->count && set->order->type == NUMERICOID; i++)
	{
		DppBound end = i % 2 == 0 ? set->intervals[i / 2].low : set->intervals[i / 2].high;

		if (DPP_IS_FINITE(end) && numeric_is_inf(DatumGetNumeric(end.value)))
			return true;
	}
	return false;
}

/* The consumer's encode().  The condition drops NULLs, so a set with NULL is not sent. */
void
dpp_shard_encode(const DppSet *set, ArrayType *params[DPP_REMOTE_PARAMS])
{
	Datum *keys;
	int count = dpp_set_points(set, MAX_KEYS, &keys);

	if (set->has_null || has_infinite_numeric(set))
		return;

	/* The other server may sort strings differently, so they have no intervals. */
	if (type_is_collatable(set->order->type))
	{
		if (count >= 0)
			encode_strings(set->order, keys, count, params);
	}
	else if (count >= 0 && are_printable(set->order, keys, count))
		params[DPP_SHARD_KEYS] = make_array(set->order->type, keys, count, 1);
	else
		encode_intervals(set, params);
}
