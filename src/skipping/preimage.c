/*
 * preimage.c
 *	  The values of a column for which a region can hold.
 *
 * To search an index on "paid" for
 *
 *	paid::date = '2024-05-14'
 *
 * we need the way back, from the day to its times.  No function is inverted for
 * that.  We take the times that the index holds, halve them again and again, and
 * put each half forwards through the function, as is done with partition bounds.
 * A half whose image misses the day is dropped.
 *
 * Values are dropped only on that proof.  So the result is a superset wherever we
 * stop, and a small allowance only makes it coarser.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "miscadmin.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/preimage.h"

/* In nanoseconds, roughly: to put an interval through a function, and to copy one. */
#define IMAGE_COST 1000
#define INTERVAL_COST 20

/* This bounds the memory of one bisection, at a few megabytes. */
#define MAX_IMAGES 8192

/* Halving ends once the undecided values are fewer than this share of those sure to pass. */
#define TOLERATED_EXCESS (1.0 / 16)

/* Dates and times are halved only within 200 years of 2000.  Functions fail near their limits. */
#define PLAUSIBLE_DAYS (200 * 365)

/* A time and its date are less than this apart, in any zone. */
#define NEARBY_DAYS 2

/* What the image of an interval says about it. */
typedef enum Verdict
{
	NONE_PASS,
	SOME_MAY_PASS,
	ALL_PASS,
} Verdict;

/* Is the term the other one, or a function of it? */
static bool
depends_on(const DppTerm *term, const DppTerm *other)
{
	while (term != NULL && term != other)
		term = term->inner;
	return term != NULL;
}

/* Does the term come from the other one by functions that can keep an order? */
static bool
follows(const DppTerm *term, const DppTerm *other)
{
	while (term != other && term->monotonic != NULL)
		term = term->inner;
	return term == other;
}

/* May the region rule out some values of the term?  In "a = 1 OR b = 2" it does not for "a". */
bool
dpp_region_bears_on(const DppRegion *region, const DppTerm *term)
{
	if (region->kind == DPP_REGION_IN)
		return follows(region->term, term) || depends_on(term, region->term);
	if (region->kind == DPP_REGION_EMPTY || region->kind == DPP_REGION_ALL)
		return region->kind == DPP_REGION_EMPTY;

	bool decisive = region->kind == DPP_REGION_AND;

	check_stack_depth();
	foreach_ptr(DppRegion, arg, region->args)
		if (dpp_region_bears_on(arg, term) == decisive)
			return decisive;
	return !decisive;
}

/* How many values of a date or timestamp type make a day; zero for other types. */
static int64
day_length(const DppOrder *order)
{
	if (order->type == TIMESTAMPOID || order->type == TIMESTAMPTZOID)
		return USECS_PER_DAY;
	return order->type == DATEOID ? 1 : 0;
}

/* A bound as an integer, moved into the part of its type that is worth halving. */
static int64
plausible_value(const DppOrder *order, DppBound bound)
{
	int64 largest = day_length(order) != 0 ? PLAUSIBLE_DAYS * day_length(order) : order->largest;

	Assert(order->is_integer);
	if (!DPP_IS_FINITE(bound))
		return bound.edge == DPP_PLUS_INFINITY ? largest : -largest;
	return Max(Min(DatumGetInt64(bound.value), largest), -largest);
}

/* How many plausible values an interval holds; at least one. */
static double
interval_width(const DppOrder *order, const DppInterval *interval)
{
	return 1 + (double) ((uint64) plausible_value(order, interval->high) -
						 (uint64) plausible_value(order, interval->low));
}

/* How many plausible values a set of an integer-like type holds. */
static double
set_width(const DppSet *set)
{
	double width = 0;

	for (int i = 0; i < set->count; i++)
		width += interval_width(set->order, &set->intervals[i]);
	return width;
}

/* Is the bound a value in the part of its type that is worth halving? */
static bool
is_plausible(const DppOrder *order, DppBound bound)
{
	return DPP_IS_FINITE(bound) && plausible_value(order, bound) == DatumGetInt64(bound.value);
}

/*
 * Which share of an extent's values lie in the set.  Returns false if that says nothing
 * about the rows: the type has no distances, or the extent ends at a mark such as "infinity".
 */
bool
dpp_share_of_extent(const DppSet *set, const DppSet *extent, double *share)
{
	if (!extent->order->is_integer || extent->count != 1 ||
		!is_plausible(extent->order, extent->intervals[0].low) ||
		!is_plausible(extent->order, extent->intervals[0].high))
		return false;
	*share = set_width(set) / set_width(extent);
	return true;
}

/* How many of the set's intervals start before the bound, or at it. */
static int
count_starts(const DppSet *set, const DppBound *bound)
{
	int first = 0;
	int end = set->count;

	while (first < end)
	{
		int middle = (first + end) / 2;

		if (dpp_bound_compare(set->order, &set->intervals[middle].low, bound) <= 0)
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

/* Does the image lie within one interval of the set?  This only ends the halving early. */
static bool
lies_within(const DppSet *image, const DppSet *set)
{
	if (image->count == 0 || !OidIsValid(set->order->opfamily))
		return true;

	int before = count_starts(set, &image->intervals[0].low);

	return before > 0 && dpp_bound_compare(set->order, &image->intervals[image->count - 1].high,
										   &set->intervals[before - 1].high) <= 0;
}

/* Puts one interval of the column forwards through the functions of the region's term. */
static Verdict
judge(DppRegion *region, DppOrder *order, DppInterval *interval, const DppPreimage *task)
{
	DppSet part = {.order = order, .count = 1, .intervals = interval};
	DppSet *image = dpp_term_image(region->term, task->term, &part, 0);

	Assert(image != NULL);
	CHECK_FOR_INTERRUPTS();
	task->allowance->left -= IMAGE_COST;
	image = dpp_set_convert(image, region->set->order);
	if (!dpp_set_overlaps(image, region->set))
		return NONE_PASS;
	return lies_within(image, region->set) ? ALL_PASS : SOME_MAY_PASS;
}

/* Stores two intervals that together are the given one. */
static void
halve(const DppOrder *order, const DppInterval *interval, DppInterval *halves)
{
	int64 low = plausible_value(order, interval->low);
	int64 high = plausible_value(order, interval->high);
	int64 middle = low + (int64) (((uint64) high - (uint64) low) / 2);

	Assert(low <= middle && middle < high);
	halves[0] = (DppInterval){interval->low, DPP_BOUND(Int64GetDatum(middle), DPP_AT)};
	halves[1] = (DppInterval){DPP_BOUND(Int64GetDatum(middle + 1), DPP_AT), interval->high};
}

/* Splits the last interval before a value, if that lies inside it.  Returns the new count. */
static int
cut_last(const DppOrder *order, DppInterval *intervals, int count, int64 value)
{
	DppInterval *last = &intervals[count - 1];

	if (value <= plausible_value(order, last->low) || value > plausible_value(order, last->high))
		return count;
	last[1] = (DppInterval){DPP_BOUND(Int64GetDatum(value), DPP_AT), last->high};
	last->high = DPP_BOUND(Int64GetDatum(value - 1), DPP_AT);
	return count + 1;
}

/*
 * Most functions from times to times move a value only a little.  So cuts around the
 * wanted days spare most of the halving, and if the guess is wrong cost two images.
 */
static int
cut_around_set(const DppSet *set, const DppOrder *order, DppInterval *intervals)
{
	if (day_length(order) == 0 || day_length(set->order) == 0 || !set->order->is_integer ||
		set->count == 0)
		return 1;

	int64 first = plausible_value(set->order, set->intervals[0].low) / day_length(set->order);
	int64 last =
		plausible_value(set->order, set->intervals[set->count - 1].high) / day_length(set->order);
	int count = cut_last(order, intervals, 1, (first - NEARBY_DAYS) * day_length(order));

	return cut_last(order, intervals, count, (last + 1 + NEARBY_DAYS) * day_length(order));
}

/*
 * The part of the domain that a function maps into the region's set.  The intervals
 * wait in a queue, so the widest are split first.  Half of the allowance is left for
 * whoever uses the result.
 */
static DppSet *
bisect(DppRegion *region, DppSet *domain, const DppPreimage *task)
{
	DppOrder *order = domain->order;
	double reserve = task->allowance->left / 2;

	if (!dpp_afford(task->allowance, (double) INTERVAL_COST * domain->count))
		return domain;

	/* The kept intervals take the places of judged ones, at the front of the queue. */
	int size = domain->count + 2;
	DppInterval *queue = palloc(sizeof(DppInterval) * size);
	int next = 0;
	int end = domain->count;
	int kept = 0;
	double undecided = set_width(domain);
	double passing = 0;

	memcpy(queue, domain->intervals, sizeof(DppInterval) * domain->count);
	if (domain->count == 1)
		end = cut_around_set(region->set, order, queue);
	while (next < Min(end, MAX_IMAGES) && undecided > passing * TOLERATED_EXCESS &&
		   task->allowance->left >= reserve + IMAGE_COST)
	{
		DppInterval interval = queue[next++];
		double width = interval_width(order, &interval);
		Verdict verdict = judge(region, order, &interval, task);

		if (verdict == SOME_MAY_PASS && width > 1)
		{
			if (end + 2 > size)
				queue = repalloc(queue, sizeof(DppInterval) * (size *= 2));
			halve(order, &interval, &queue[end]);
			end += 2;
			continue;
		}
		undecided -= width;
		if (verdict == NONE_PASS)
			continue;
		passing += width;
		queue[kept++] = interval;
	}
	task->allowance->fell_short |= next < end && undecided > passing;
	memmove(&queue[kept], &queue[next], sizeof(DppInterval) * (end - next));

	/* The functions are strict, so a NULL passes only if the set has one. */
	return dpp_set_make(order, queue, kept + end - next, domain->has_null && region->set->has_null);
}

/* The part of the domain that lies in the set, in time that depends on that part alone. */
static DppSet *
clip(const DppSet *set, DppSet *domain, const DppPreimage *task)
{
	DppSet part = *set;

	part.count = 0;
	if (domain->count > 0)
	{
		int first = Max(count_starts(set, &domain->intervals[0].low) - 1, 0);

		part.intervals += first;
		part.count = count_starts(set, &domain->intervals[domain->count - 1].high) - first;
	}

	if (!dpp_afford(task->allowance, (double) INTERVAL_COST * (part.count + domain->count)))
		return domain;

	DppSet *result = dpp_set_intersect(domain, &part);

	/* The set may be of a wider integer type. */
	result->order = domain->order;
	return result;
}

/* The preimage of "term lies in set". */
static DppSet *
preimage_of_set(DppRegion *region, DppSet *domain, const DppPreimage *task)
{
	if (region->term == task->term && dpp_order_same(region->set->order, domain->order))
		return clip(region->set, domain, task);
	if (!depends_on(task->term, region->term))
		return domain->order->is_integer && follows(region->term, task->term) ?
				   bisect(region, domain, task) :
				   domain;

	/* The keys must be sorted anew, or go forwards into an index's expression. */
	if (!dpp_afford(task->allowance, (double) IMAGE_COST * region->set->count))
		return domain;
	return clip(dpp_region_project(region, task->term, domain->order), domain, task);
}

/*
 * The values in the domain that the term can have in a row that passes the region,
 * or more.  The result may be the domain itself, and may point into the region.
 */
DppSet *
dpp_region_preimage(DppRegion *region, DppSet *domain, const DppPreimage *task)
{
	List *sets = NIL;

	Assert(OidIsValid(domain->order->opfamily));
	check_stack_depth();
	switch (region->kind)
	{
		case DPP_REGION_EMPTY:
			return dpp_set_none(domain->order, false);
		case DPP_REGION_ALL:
			return domain;
		case DPP_REGION_IN:
			return preimage_of_set(region, domain, task);
		case DPP_REGION_AND:
			foreach_ptr(DppRegion, arg, region->args)
				domain = dpp_region_preimage(arg, domain, task);
			return domain;
		case DPP_REGION_OR:
			foreach_ptr(DppRegion, arg, region->args)
			{
				sets = lappend(sets, dpp_region_preimage(arg, domain, task));
				if (llast(sets) == domain)
					return domain;
			}
			break;
	}
	return dpp_set_union(sets);
}
