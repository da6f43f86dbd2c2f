/*
 * image.c
 *	  Which values a function of a term can have, given those of the term.
 *
 * Functions are only ever applied forwards.  To test "f(x) = 5" on a partition,
 * its bounds go through f, so no function needs an inverse.  For a partition from
 * March 1 to April 1, extract(month FROM day) has the image [3, 4].
 *
 * An image may hold too many values, but never too few.  Where a function fails
 * on a bound or is not known to keep order, the image is open on that side.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/region.h"

/* No clock was ever set back by more than a day, nor twice within a day and a half. */
#define CLOCK_MARGIN (2 * USECS_PER_DAY)
#define CLOCK_SAMPLE_GAP (36 * USECS_PER_HOUR)
#define CLOCK_SAMPLES_EACH_WAY 2

/* A numeric quotient has at least 16 significant digits. */
#define TRUSTED_DIGITS 13

/* The years 2 to 9998, which have four digits in every zone. */
#define FIRST_FOUR_DIGIT_TIME (-729754 * USECS_PER_DAY)
#define LAST_FOUR_DIGIT_TIME (2921574 * USECS_PER_DAY)

/* In the year 294247, extract(epoch ...) starts to round, and steps back. */
#define END_OF_EXACT_EPOCH (PG_INT64_MAX - 20000 * USECS_PER_DAY)

/* One end of an interval on its way through a step. */
typedef struct Mapping
{
	DppTerm *step;
	const DppShape *shape;
	int outwards; /* -1 for the lower end, 1 for the upper */
	Datum input;  /* as widened */
	Datum result;
	bool mapped;
} Mapping;

/* Are the other arguments known, and not NULL? */
bool
dpp_step_ready(DppTerm *step)
{
	for (int i = 0; i < step->nargs; i++)
		if (i != step->position && (!dpp_value_get(step->args[i]) || step->args[i]->isnull))
			return false;
	return true;
}

/* Calls a ready step's function, which may fail.  Returns false for a NULL. */
bool
dpp_step_apply(DppTerm *step, Datum *value)
{
	LOCAL_FCINFO(call, DPP_MAX_STEP_ARGS);

	Assert(OidIsValid(step->function.fn_oid) && step->addend == NULL);
	InitFunctionCallInfoData(*call, &step->function, step->nargs, step->collation, NULL, NULL);
	for (int i = 0; i < step->nargs; i++)
		call->args[i] = (NullableDatum){i == step->position ? *value : step->args[i]->datum, false};

	Datum result = FunctionCallInvoke(call);

	if (call->isnull)
		return false;
	*value = step->reads_as_integer ? Int64GetDatum(pg_strtoint64(TextDatumGetCString(result))) :
									  dpp_order_load(step->order, result, step->order->typlen);
	return true;
}

/* A bound next to "infinity" is no value of its type, and functions do not expect it. */
static bool
is_ordinary(const DppOrder *order, Datum value)
{
	int64 integer = DatumGetInt64(value);

	if (order->type == NUMERICOID)
		return !numeric_is_nan(DatumGetNumeric(value)) && !numeric_is_inf(DatumGetNumeric(value));
	if (order->type == DATEOID)
		return IS_VALID_DATE(integer);
	if (order->type == TIMESTAMPOID || order->type == TIMESTAMPTZOID)
		return IS_VALID_TIMESTAMP(integer) && integer < END_OF_EXACT_EPOCH;
	return !order->is_integer || (integer >= order->smallest && integer <= order->largest);
}

/* How far the step's clock is ahead of UTC at a given time. */
static int64
clock_offset(const DppShape *shape, TimestampTz time)
{
	Datum datum = TimestampTzGetDatum(time);
	Datum local = shape->zone != NULL ?
					  DirectFunctionCall2(timestamptz_zone, shape->zone->datum, datum) :
					  DirectFunctionCall1(timestamptz_timestamp, datum);

	return DatumGetTimestamp(local) - time;
}

/*
 * Is the clock set within three days of this time?  When it goes back from 02:00
 * to 01:00, a row from 01:50 can come before a bound at 01:10, so local times are
 * out of order there.
 */
static bool
clock_changes_near(const DppShape *shape, TimestampTz time)
{
	int64 offset = clock_offset(shape, time);

	for (int i = 1; i <= CLOCK_SAMPLES_EACH_WAY; i++)
		if (clock_offset(shape, time - i * CLOCK_SAMPLE_GAP) != offset ||
			clock_offset(shape, time + i * CLOCK_SAMPLE_GAP) != offset)
			return true;
	return false;
}

/* Moves a bound outwards by the step's margins, and applies the step; the work of a dpp_try(). */
static void
map_value(void *arg)
{
	Mapping *mapping = arg;
	const DppShape *shape = mapping->shape;
	int64 margin = shape->margin;

	if (shape->local_time && clock_changes_near(shape, DatumGetTimestampTz(mapping->input)))
		margin += CLOCK_MARGIN;
	if (shape->rounds)
		mapping->input = DirectFunctionCall2(
			numeric_add, mapping->input,
			DirectFunctionCall2(
				numeric_mul, DirectFunctionCall1(numeric_abs, mapping->input),
				NumericGetDatum(int64_div_fast_to_numeric(mapping->outwards, TRUSTED_DIGITS))));
	if (margin != 0)
		mapping->input = Int64GetDatum(DatumGetInt64(mapping->input) + mapping->outwards * margin);
	mapping->result = mapping->input;
	mapping->mapped = is_ordinary(mapping->step->input_order, mapping->input) &&
					  dpp_step_apply(mapping->step, &mapping->result);
}

/* Puts one end of an interval through a step.  The result is not "mapped" if that tells nothing. */
static Mapping
map_bound(DppTerm *step, const DppShape *shape, DppBound bound, int outwards)
{
	Mapping mapping = {step, shape, outwards, bound.value};

	if (DPP_IS_FINITE(bound) && is_ordinary(step->input_order, bound.value))
		dpp_try(DPP_RISK_CAUGHT, map_value, &mapping);
	return mapping;
}

/*
 * Is the interval short enough for a step that starts over?  From March of one
 * year to April of the next, the month takes every value, and not just 3 and 4.
 */
static bool
stays_in_order(const DppShape *shape, const Mapping *low, const Mapping *high)
{
	int64 first = DatumGetInt64(low->input);
	int64 last = DatumGetInt64(high->input);
	int64 unit = low->step->input_order->type == DATEOID ? USECS_PER_DAY : 1;

	if (shape->period == 0 && !shape->four_digits)
		return true;
	if (!low->mapped || !high->mapped)
		return false;
	if (shape->four_digits)
		return first >= FIRST_FOUR_DIGIT_TIME && last <= LAST_FOUR_DIGIT_TIME;
	return (uint64) last - (uint64) first <= (uint64) (shape->period / unit);
}

/*
 * The image under a step that keeps order.  If the results for the two ends cross,
 * the step has started over between them: November to February gives "11 or more,
 * or 2 or less".
 */
static DppSet *
map_intervals(DppTerm *step, const DppShape *shape, const DppSet *set)
{
	DppInterval *images = palloc(sizeof(DppInterval) * 2 * set->count);
	bool has_null = set->has_null;
	int count = 0;

	for (int i = 0; i < set->count; i++)
	{
		Mapping low = map_bound(step, shape, set->intervals[i].low, -1);
		Mapping high = map_bound(step, shape, set->intervals[i].high, 1);
		const Mapping *least = shape->slope == DPP_RISING ? &low : &high;
		const Mapping *greatest = shape->slope == DPP_RISING ? &high : &low;
		DppInterval image = {least->mapped ? DPP_BOUND(least->result, DPP_AT) : DPP_NO_LOW,
							 greatest->mapped ? DPP_BOUND(greatest->result, DPP_AT) : DPP_NO_HIGH};

		CHECK_FOR_INTERRUPTS();
		if (!stays_in_order(shape, &low, &high))
			return dpp_set_all(step->order, true);

		/* Some functions give NULL for "infinity". */
		has_null |= !low.mapped || !high.mapped;
		if (dpp_bound_compare(step->order, &image.low, &image.high) > 0)
		{
			images[count++] = (DppInterval){DPP_NO_LOW, image.high};
			image.high = DPP_NO_HIGH;
		}
		images[count++] = image;
	}
	return dpp_set_make(step->order, images, count, has_null);
}

/*
 * The image under any other step, value by value.  Equal values must be identical
 * for that: 1.0 and 1.00 are one point of a set, but a function may tell them
 * apart.
 */
static DppSet *
map_points(DppTerm *step, const DppSet *set, int max_points)
{
	static const DppShape no_shape = {DPP_UNORDERED};
	Datum *points;
	int count = step->input_order->image_equal ? dpp_set_points(set, max_points, &points) : -1;

	if (count < 0)
		return dpp_set_all(step->order, true);

	DppInterval *images = palloc(sizeof(DppInterval) * count);

	for (int i = 0; i < count; i++)
	{
		Mapping point = map_bound(step, &no_shape, DPP_BOUND(points[i], DPP_AT), 0);

		CHECK_FOR_INTERRUPTS();
		if (!point.mapped)
			return dpp_set_all(step->order, true);
		images[i] = DPP_POINT(point.result);
	}
	return dpp_set_make(step->order, images, count, set->has_null);
}

/* An addition of two bounds, which may overflow. */
typedef struct Sum
{
	DppTerm *term;
	DppBound a;
	DppBound b;
	DppBound result;
} Sum;

/* Adds two bounds; the work of a dpp_try(). */
static void
add_up(void *arg)
{
	Sum *sum = arg;
	Datum result = FunctionCall2(&sum->term->function, sum->a.value, sum->b.value);

	sum->result =
		DPP_BOUND(dpp_order_load(sum->term->order, result, sum->term->order->typlen), DPP_AT);
}

/* The sum of two bounds, or "open" if it is not known. */
static DppBound
add_bounds(DppTerm *term, DppBound a, DppBound b, DppBound open)
{
	Sum sum = {term, a, b, open};

	if (DPP_IS_FINITE(a) && DPP_IS_FINITE(b) && is_ordinary(term->order, a.value) &&
		is_ordinary(term->order, b.value))
		dpp_try(DPP_RISK_CAUGHT, add_up, &sum);
	return sum.result;
}

/* Such as year * 100 + month.  It lies between the sums of the least and of the greatest. */
static DppSet *
map_sum(DppTerm *term, DppSet *first, DppSet *second)
{
	if (second == NULL)
		return dpp_set_all(term->order, true);

	DppSet *a = dpp_set_convert(first, term->order);
	DppSet *b = dpp_set_convert(second, term->order);

	if (a->count == 0 || b->count == 0)
		return dpp_set_none(term->order, true);

	DppBound low = add_bounds(term, a->intervals[0].low, b->intervals[0].low, DPP_NO_LOW);
	DppBound high = add_bounds(term, a->intervals[a->count - 1].high,
							   b->intervals[b->count - 1].high, DPP_NO_HIGH);

	return dpp_set_between(term->order, low, high, a->has_null || b->has_null);
}

/*
 * The values of "term" where "from" lies in the set; NULL if it is no function
 * of "from".  Up to "max_points" values are put one by one through a function
 * that keeps no order.
 */
DppSet *
dpp_term_image(DppTerm *term, DppTerm *from, DppSet *set, int max_points)
{
	if (term == from)
		return set;

	DppSet *addend =
		term->addend != NULL ? dpp_term_image(term->addend, from, set, max_points) : NULL;

	if (term->inner == NULL || (set = dpp_term_image(term->inner, from, set, max_points)) == NULL)
		return NULL;
	if (term->addend != NULL)
		return map_sum(term, set, addend);
	if (!dpp_step_ready(term))
		return dpp_set_all(term->order, true);

	DppShape shape = dpp_step_shape(term);

	set = dpp_set_convert(set, term->input_order);

	DppSet *decoded = term->decode != NULL ? term->decode(term, set) : NULL;

	if (decoded != NULL)
		return decoded;
	return shape.slope == DPP_UNORDERED ? map_points(term, set, max_points) :
										  map_intervals(term, &shape, set);
}
