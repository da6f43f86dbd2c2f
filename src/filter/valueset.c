/*
 * valueset.c
 *	  Operations on sets of values.
 *
 * A set is a sorted list of intervals, and perhaps NULL.  "x < 5 OR x = 9 OR x IS
 * NULL" on integers is {(-infinity, 4], [9, 9], NULL}.  No operation ever drops a
 * value, so one that cannot be exact returns too many.
 *
 * Sets are never changed once made, so results may share their inputs'
 * intervals and values.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"

#include "pg_dpp/valueset.h"

/* Most integers that are spelled out to carry a set into another order. */
#define MAX_CONVERTED_POINTS 16384

#define ST_SORT sort_intervals
#define ST_ELEMENT_TYPE DppInterval
#define ST_COMPARE(a, b, order) dpp_bound_compare(order, &(a)->low, &(b)->low)
#define ST_COMPARE_ARG_TYPE DppOrder
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

#define ST_SORT sort_gaps
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) ((*(a) < *(b)) - (*(a) > *(b)))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Between integers there is nothing, so an open end becomes the next closed one. */
static inline void
close_integer_bound(DppBound *bound)
{
	int64 value = DatumGetInt64(bound->value);

	if (bound->edge == DPP_JUST_ABOVE)
		*bound = value == PG_INT64_MAX ? DPP_NO_HIGH : DPP_BOUND(Int64GetDatum(value + 1), DPP_AT);
	else if (bound->edge == DPP_JUST_BELOW)
		*bound = value == PG_INT64_MIN ? DPP_NO_LOW : DPP_BOUND(Int64GetDatum(value - 1), DPP_AT);
}

/* Does the interval hold no value? */
static bool
is_empty(DppOrder *order, const DppInterval *interval)
{
	return interval->low.edge == DPP_PLUS_INFINITY || interval->high.edge == DPP_MINUS_INFINITY ||
		   dpp_bound_compare(order, &interval->low, &interval->high) > 0;
}

/* The first place beyond an interval's upper bound. */
static DppBound
bound_after(DppOrder *order, DppBound high)
{
	if (DPP_IS_FINITE(high))
		high.edge++;
	if (order->is_integer)
		close_integer_bound(&high);
	return high;
}

/* Sorts intervals in place, drops the empty ones and joins those that touch. */
int
dpp_intervals_normalize(DppOrder *order, DppInterval *intervals, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		if (order->is_integer)
		{
			close_integer_bound(&intervals[i].low);
			close_integer_bound(&intervals[i].high);
		}
		if (!is_empty(order, &intervals[i]))
			intervals[kept++] = intervals[i];
	}
	if (kept <= 1)
		return kept;

	sort_intervals(intervals, kept, order);

	DppInterval *last = intervals;

	for (int i = 1; i < kept; i++)
	{
		DppBound next = bound_after(order, last->high);

		if (dpp_bound_compare(order, &intervals[i].low, &next) > 0)
			*++last = intervals[i];
		else if (dpp_bound_compare(order, &intervals[i].high, &last->high) > 0)
			last->high = intervals[i].high;
	}
	return (int) (last - intervals) + 1;
}

/* The distance from the interval before.  Only for integers, and not for the first interval. */
static inline uint64
gap_before(const DppInterval *interval)
{
	return (uint64) interval[0].low.value - (uint64) interval[-1].high.value;
}

/*
 * Reduces normalized intervals to at most "target" by filling gaps.  Integers
 * keep their widest gaps, so that distant clusters stay apart; other types
 * have no distance, and keep evenly spaced ones.
 */
int
dpp_intervals_coalesce(DppOrder *order, DppInterval *intervals, int count, int target)
{
	Assert(target > 0);
	if (count <= target)
		return count;
	if (!OidIsValid(order->opfamily))
	{
		/* Equal values need not lie together in the order of their bytes. */
		intervals[0] = (DppInterval){DPP_NO_LOW, DPP_NO_HIGH};
		return 1;
	}

	uint64 widest_filled = 0;
	int stride = (count + target - 1) / target;

	if (order->is_integer)
	{
		uint64 *gaps = palloc(sizeof(uint64) * count);

		for (int i = 1; i < count; i++)
			gaps[i - 1] = gap_before(&intervals[i]);
		sort_gaps(gaps, count - 1);
		widest_filled = gaps[target - 1];
		pfree(gaps);
	}

	DppInterval *last = intervals;

	for (int i = 1; i < count; i++)
	{
		if (order->is_integer ? gap_before(&intervals[i]) > widest_filled : i % stride == 0)
			*++last = intervals[i];
		else
			last->high = intervals[i].high;
	}
	return (int) (last - intervals) + 1;
}

/* Takes over an array of intervals in any order. */
DppSet *
dpp_set_make(DppOrder *order, DppInterval *intervals, int count, bool has_null)
{
	DppSet *set = palloc(sizeof(DppSet));

	*set = (DppSet){order, has_null, dpp_intervals_normalize(order, intervals, count), intervals};
	return set;
}

/* A set of one interval, or of none if the bounds cross. */
DppSet *
dpp_set_between(DppOrder *order, DppBound low, DppBound high, bool has_null)
{
	DppInterval *interval = palloc(sizeof(DppInterval));

	*interval = (DppInterval){low, high};
	return dpp_set_make(order, interval, 1, has_null);
}

/* Every value, with or without NULL. */
DppSet *
dpp_set_all(DppOrder *order, bool has_null)
{
	return dpp_set_between(order, DPP_NO_LOW, DPP_NO_HIGH, has_null);
}

/* No value, with or without NULL. */
DppSet *
dpp_set_none(DppOrder *order, bool has_null)
{
	return dpp_set_between(order, DPP_NO_HIGH, DPP_NO_LOW, has_null);
}

/* The values x for which "x <strategy> value" is true. */
DppSet *
dpp_set_comparison(DppOrder *order, int strategy, Datum value)
{
	DppBound at = DPP_BOUND(value, DPP_AT);

	switch (strategy)
	{
		case BTLessStrategyNumber:
			return dpp_set_between(order, DPP_NO_LOW, DPP_BOUND(value, DPP_JUST_BELOW), false);
		case BTLessEqualStrategyNumber:
			return dpp_set_between(order, DPP_NO_LOW, at, false);
		case BTGreaterEqualStrategyNumber:
			return dpp_set_between(order, at, DPP_NO_HIGH, false);
		case BTGreaterStrategyNumber:
			return dpp_set_between(order, DPP_BOUND(value, DPP_JUST_ABOVE), DPP_NO_HIGH, false);
		case DPP_NOT_EQUAL:
			return dpp_set_complement(dpp_set_between(order, at, at, false), false);
		default:
			return dpp_set_between(order, at, at, false);
	}
}

/* Does the set rule out nothing, NULL aside? */
bool
dpp_set_has_all_values(const DppSet *set)
{
	return set->count == 1 && !DPP_IS_FINITE(set->intervals[0].low) &&
		   !DPP_IS_FINITE(set->intervals[0].high);
}

/* The values that are in both sets, in time linear in their sizes. */
DppSet *
dpp_set_intersect(const DppSet *a, const DppSet *b)
{
	DppOrder *order = a->order;
	DppSet *result = palloc(sizeof(DppSet));
	bool has_null = a->has_null && b->has_null;

	Assert(dpp_order_same(order, b->order));

	/* Values with different bytes may still be equal, so none can be ruled out. */
	if (dpp_set_has_all_values(a) || dpp_set_has_all_values(b) ||
		(!OidIsValid(order->opfamily) && b->count > 0))
	{
		*result = dpp_set_has_all_values(a) ? *b : *a;
		result->has_null = has_null;
		return result;
	}

	*result = (DppSet){order, has_null, 0, palloc(sizeof(DppInterval) * (a->count + b->count))};
	for (int i = 0, j = 0; i < a->count && j < b->count;)
	{
		const DppInterval *x = &a->intervals[i];
		const DppInterval *y = &b->intervals[j];
		DppInterval common;

		common.low = dpp_bound_compare(order, &x->low, &y->low) > 0 ? x->low : y->low;
		if (dpp_bound_compare(order, &x->high, &y->high) < 0)
			common.high = a->intervals[i++].high;
		else
			common.high = b->intervals[j++].high;
		if (!is_empty(order, &common))
			result->intervals[result->count++] = common;
	}
	return result;
}

/*
 * The intersection of one or more sets of the same order.  They are joined in
 * pairs: taking them one by one would copy the growing result of "x <> 1 AND
 * x <> 2 AND ..." once for each.
 */
DppSet *
dpp_set_intersect_all(List *sets)
{
	Assert(sets != NIL);
	while (list_length(sets) > 1)
	{
		List *joined = NIL;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i + 1 < list_length(sets); i += 2)
			joined = lappend(joined, dpp_set_intersect(list_nth(sets, i), list_nth(sets, i + 1)));
		sets = list_length(sets) % 2 == 1 ? lappend(joined, llast(sets)) : joined;
	}
	return linitial(sets);
}

/* The union of one or more sets of the same order. */
DppSet *
dpp_set_union(List *sets)
{
	ListCell *cell;
	int count = 0;
	bool has_null = false;

	Assert(sets != NIL);
	if (list_length(sets) == 1)
		return linitial(sets);
	foreach(cell, sets)
		count += ((DppSet *) lfirst(cell))->count;

	DppInterval *intervals = palloc(sizeof(DppInterval) * count);

	count = 0;
	foreach(cell, sets)
	{
		DppSet *set = lfirst(cell);

		memcpy(intervals + count, set->intervals, sizeof(DppInterval) * set->count);
		count += set->count;
		has_null |= set->has_null;
	}
	return dpp_set_make(((DppSet *) linitial(sets))->order, intervals, count, has_null);
}

/* The other values.  Only a set that is exact may be complemented. */
DppSet *
dpp_set_complement(const DppSet *set, bool has_null)
{
	if (!OidIsValid(set->order->opfamily))
		return dpp_set_all(set->order, has_null);

	DppInterval *gaps = palloc(sizeof(DppInterval) * (set->count + 1));

	gaps[0].low = DPP_NO_LOW;
	for (int i = 0; i < set->count; i++)
	{
		gaps[i].high = set->intervals[i].low;
		if (DPP_IS_FINITE(gaps[i].high))
			gaps[i].high.edge--;
		gaps[i + 1].low = bound_after(set->order, set->intervals[i].high);
	}
	gaps[set->count].high = DPP_NO_HIGH;
	return dpp_set_make(set->order, gaps, set->count + 1, has_null);
}

/* Does the set hold a value of the interval? */
bool
dpp_set_meets(const DppSet *set, const DppInterval *interval)
{
	int first = 0;
	int end = set->count;

	while (first < end)
	{
		int middle = (first + end) / 2;

		if (dpp_bound_compare(set->order, &set->intervals[middle].high, &interval->low) < 0)
			first = middle + 1;
		else
			end = middle;
	}
	return first < set->count &&
		   dpp_bound_compare(set->order, &set->intervals[first].low, &interval->high) <= 0;
}

/* Might the sets have a value in common?  NULL counts as one. */
bool
dpp_set_overlaps(const DppSet *a, const DppSet *b)
{
	Assert(dpp_order_same(a->order, b->order));
	if (a->has_null && b->has_null)
		return true;
	if (!OidIsValid(a->order->opfamily))
		return a->count > 0 && b->count > 0;

	const DppSet *smaller = a->count <= b->count ? a : b;

	for (int i = 0; i < smaller->count; i++)
		if (dpp_set_meets(smaller == a ? b : a, &smaller->intervals[i]))
			return true;
	return false;
}

/* How many values an interval holds, or -1 if more than "limit".  Sets *first to the first. */
static int
count_points(DppOrder *order, const DppInterval *interval, int limit, Datum *first)
{
	*first = interval->low.value;
	if (interval->low.edge != DPP_AT || interval->high.edge != DPP_AT)
		return -1;
	if (!order->is_integer)
		return limit > 0 && dpp_order_compare(order, *first, interval->high.value) == 0 ? 1 : -1;

	/* A key of a wider type may lie outside this one. */
	int64 low = Max(DatumGetInt64(interval->low.value), order->smallest);
	int64 high = Min(DatumGetInt64(interval->high.value), order->largest);

	*first = Int64GetDatum(low);
	if (low > high)
		return 0;
	return (uint64) high - (uint64) low < (uint64) limit ? (int) (high - low) + 1 : -1;
}

/* Lists the set's values, NULL aside.  Returns -1 if there are more than "limit". */
int
dpp_set_points(const DppSet *set, int limit, Datum **points)
{
	Datum first;
	int total = 0;

	for (int i = 0; i < set->count; i++)
	{
		int count = count_points(set->order, &set->intervals[i], limit - total, &first);

		if (count < 0)
			return -1;
		total += count;
	}

	Datum *next = *points = palloc(sizeof(Datum) * total);

	for (int i = 0; i < set->count; i++)
	{
		int count = count_points(set->order, &set->intervals[i], limit, &first);

		for (int j = 0; j < count; j++)
			*next++ = first + j;
	}
	return total;
}

/*
 * Restates a set in another order of the same values.  Single values carry
 * over if both orders have one equality; what lies between two of them does
 * not.
 */
DppSet *
dpp_set_convert(DppSet *set, DppOrder *order)
{
	if (dpp_order_same(set->order, order))
		return set;
	if (set->count == 0)
		return dpp_set_none(order, set->has_null);

	Datum *points;
	int count = -1;

	if (dpp_order_has_equality(order, set->order->equality, set->order->collation))
		count = dpp_set_points(set, MAX_CONVERTED_POINTS, &points);
	if (count < 0)
		return dpp_set_all(order, set->has_null);

	DppInterval *intervals = palloc(sizeof(DppInterval) * count);

	for (int i = 0; i < count; i++)
	{
		Datum value = dpp_order_load(order, points[i], order->typlen);

		intervals[i] = DPP_POINT(value);
	}
	return dpp_set_make(order, intervals, count, set->has_null);
}
