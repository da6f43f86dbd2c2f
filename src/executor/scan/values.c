/*
 * values.c
 *	  Testing an array of values against a set, in the quickest way that fits.
 *
 * Searching the set's intervals with the type's comparison function always works,
 * but can take longer than the qual that the test is to spare.  For
 *
 *		WHERE status = 'open'
 *
 * the server compares bytes, while a search would call strcoll() twice.  So the
 * common kinds of set have loops of their own.  A loop may pass a value that is
 * not in the set, but never fails one that is.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"

#include "pg_dpp/executor/batch.h"
#include "pg_dpp/summary/ordinal.h"

/* The values to test.  "states" is NULL if every row has one; the others' results are ignored. */
typedef struct Values
{
	Datum *values;
	const uint8 *states;
	int count;
} Values;

static inline bool
has_value(const Values *in, int i)
{
	return in->states == NULL || in->states[i] == DPP_HAS_VALUE;
}

/* Looks the values up in a filter's table: integers as they are, and others by their hashes. */
static void
test_filter(const DppFilter *filter, DppOrder *order, Values in, bool *passes)
{
	for (int i = 0; i < in.count && !order->is_integer; i++)
		if (has_value(&in, i))
			in.values[i] = dpp_filter_hash(order, in.values[i]);
	dpp_filter_test(filter, (const int64 *) in.values, in.count, passes);
}

/* Also passes the integers from low to high.  This loop has no branch. */
static void
pass_between(int64 low, int64 high, Values in, bool *restrict passes)
{
	Assert(low <= high);
	for (int i = 0; i < in.count; i++)
		passes[i] |= in.values[i] - (uint64) low <= (uint64) high - (uint64) low;
}

static void
test_integers(const DppSet *set, Values in, bool *passes)
{
	memset(passes, false, in.count);
	for (int i = 0; i < set->count; i++)
	{
		int64 low;
		int64 high;

		dpp_interval_integers(&set->intervals[i], &low, &high);
		pass_between(low, high, in, passes);
	}
}

/*
 * A value between two bounds has an ordinal between theirs.  One that shares an
 * ordinal with a bound passes, even if the bound is open: "price > 5" passes 5.
 */
static void
test_ordinals(const DppSet *set, const DppOrdinalType *type, Values in, bool *passes)
{
	for (int i = 0; i < in.count; i++)
		in.values[i] = has_value(&in, i) ? Int64GetDatum(type->of(in.values[i])) : 0;
	memset(passes, false, in.count);
	for (int i = 0; i < set->count; i++)
	{
		const DppInterval *interval = &set->intervals[i];

		pass_between(DPP_IS_FINITE(interval->low) ? type->of(interval->low.value) : PG_INT64_MIN,
					 DPP_IS_FINITE(interval->high) ? type->of(interval->high.value) : PG_INT64_MAX,
					 in, passes);
	}
}

/* Neither may be compressed or external. */
static inline bool
have_same_bytes(Datum first, Datum second)
{
	const char *a = DatumGetPointer(first);
	const char *b = DatumGetPointer(second);

	return VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
		   memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) == 0;
}

/* Is the set a few strings, each of which equals only a string of the same bytes? */
static bool
is_few_strings(const DppSet *set)
{
	if (!set->order->image_equal || set->order->typlen != -1 ||
		set->count > DPP_MAX_LISTED_INTERVALS)
		return false;
	for (const DppInterval *one = set->intervals; one < set->intervals + set->count; one++)
		if (one->low.edge != DPP_AT || one->high.edge != DPP_AT ||
			!have_same_bytes(one->low.value, one->high.value))
			return false;
	return true;
}

/* A string's length and last two bytes.  Codes such as "C17" and "C23" tend to differ there. */
static inline uint64
string_tail(Datum value)
{
	const uint8 *bytes = (const uint8 *) VARDATA_ANY(DatumGetPointer(value));
	uint64 size = VARSIZE_ANY_EXHDR(DatumGetPointer(value));

	return size == 0 ? 0 : size << 16 | bytes[size - 1] << 8 | bytes[size - 1 - (size > 1)];
}

static void
test_strings(const DppSet *set, Values in, bool *passes)
{
	uint64 tails[DPP_MAX_LISTED_INTERVALS];
	int nkeys = set->count;

	for (int j = 0; j < nkeys; j++)
		tails[j] = string_tail(set->intervals[j].low.value);
	memset(passes, false, in.count);
	for (int i = 0; i < in.count; i++)
	{
		if (!has_value(&in, i))
			continue;

		uint64 tail = string_tail(in.values[i]);

		for (int j = 0; j < nkeys; j++)
			if (tail == tails[j] && have_same_bytes(in.values[i], set->intervals[j].low.value))
				passes[i] = true;
	}
}

/*
 * Can the set be searched, in about the time that the qual takes?  For "<>" or a
 * long IN list the server compares or hashes bytes, and never asks a collation.
 */
static bool
is_worth_searching(const DppSet *set)
{
	const DppOrder *order = set->order;

	return OidIsValid(order->opfamily) && (set->count == 1 || !OidIsValid(order->collation) ||
										   order->collation == C_COLLATION_OID);
}

/* Sets passes[i] to whether values[i] may lie in a region's set.  This overwrites the values. */
void
dpp_values_test(const DppRegion *region, Datum *values, const uint8 *states, int count,
				bool *passes)
{
	const DppSet *set = region->set;
	DppOrder *order = set->order;
	bool is_short = set->count <= DPP_MAX_LISTED_INTERVALS;
	const DppOrdinalType *ordinals = is_short ? dpp_precise_ordinals(order) : NULL;
	Values in = {values, states, count};

	Assert(region->kind == DPP_REGION_IN);
	if (region->filter != NULL)
		test_filter(region->filter, order, in, passes);
	else if (order->is_integer && is_short)
		test_integers(set, in, passes);
	else if (ordinals != NULL)
		test_ordinals(set, ordinals, in, passes);
	else if (is_few_strings(set))
		test_strings(set, in, passes);
	else if (!is_worth_searching(set))
		memset(passes, set->count > 0, count);
	else
		for (int i = 0; i < count; i++)
			passes[i] = has_value(&in, i) && dpp_set_meets(set, &DPP_POINT(values[i]));
}
