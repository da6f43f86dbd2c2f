/*
 * valueset.h
 *	  Orders on a data type, and sets of values as sorted intervals.
 *
 * A set says which values a filter passes, or which values a piece of a table
 * may hold.  Either use tolerates a superset, so every operation that cannot
 * be exact errs towards more values.
 */
#ifndef DPP_VALUESET_H
#define DPP_VALUESET_H

#include "access/stratnum.h"
#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/sortsupport.h"

/* The B-tree strategies, and the one that they lack. */
#define DPP_NOT_EQUAL (BTMaxStrategyNumber + 1)

typedef struct DppOrder
{
	Oid opfamily;	/* B-tree family; invalid if values are merely sorted by their bytes */
	Oid input_type; /* the type under which the family knows these values */
	Oid type;
	Oid collation;
	Oid equality;
	int16 typlen;
	bool typbyval;
	bool is_integer;  /* values are held as int64, and compare as such */
	bool image_equal; /* no function can tell equal values apart */
	int64 smallest;	  /* if is_integer, the limits of the type */
	int64 largest;
	SortSupportData sort;
	FmgrInfo hash; /* see dpp_filter_hash() */
} DppOrder;

/* Where a bound lies, relative to its value. */
typedef enum DppEdge
{
	DPP_MINUS_INFINITY = -2,
	DPP_JUST_BELOW = -1,
	DPP_AT = 0,
	DPP_JUST_ABOVE = 1,
	DPP_PLUS_INFINITY = 2,
} DppEdge;

typedef struct DppBound
{
	Datum value;
	DppEdge edge;
} DppBound;

/* Both bounds belong to the interval; an open end is one "just above" or "just below". */
typedef struct DppInterval
{
	DppBound low;
	DppBound high;
} DppInterval;

typedef struct DppSet
{
	DppOrder *order;
	bool has_null;
	int count;
	DppInterval *intervals; /* ascending and apart */
} DppSet;

#define DPP_BOUND(value, edge) ((DppBound){(value), (edge)})
#define DPP_NO_LOW DPP_BOUND(0, DPP_MINUS_INFINITY)
#define DPP_NO_HIGH DPP_BOUND(0, DPP_PLUS_INFINITY)
#define DPP_POINT(value) ((DppInterval){DPP_BOUND(value, DPP_AT), DPP_BOUND(value, DPP_AT)})
#define DPP_IS_FINITE(bound) \
	((bound).edge != DPP_MINUS_INFINITY && (bound).edge != DPP_PLUS_INFINITY)

/* order.c */
extern bool dpp_opfamily_contradicts_itself(Oid opfamily, Oid collation);
extern DppOrder *dpp_order_in_opfamily(Oid opfamily, Oid input_type, Oid type, Oid collation);
extern DppOrder *dpp_order_default(Oid type, Oid collation);
extern DppOrder *dpp_order_of_operator(Oid opno, Oid type, Oid collation, int *strategy);
extern DppOrder *dpp_order_clone(const DppOrder *order);
extern bool dpp_builtin_type_is_sound(Oid type);
extern bool dpp_function_is_compiled(Oid function);
extern bool dpp_order_same(const DppOrder *a, const DppOrder *b);
extern bool dpp_order_has_equality(const DppOrder *order, Oid equality, Oid collation);
extern bool dpp_type_is_plain_integer(Oid type);
extern int dpp_order_compare_bytes(const DppOrder *order, Datum a, Datum b);
extern Datum dpp_order_load(const DppOrder *order, Datum value, int typlen);
extern Datum dpp_order_copy(const DppOrder *order, Datum value);

/* valueset.c */
extern DppSet *dpp_set_make(DppOrder *order, DppInterval *intervals, int count, bool has_null);
extern DppSet *dpp_set_between(DppOrder *order, DppBound low, DppBound high, bool has_null);
extern DppSet *dpp_set_all(DppOrder *order, bool has_null);
extern DppSet *dpp_set_none(DppOrder *order, bool has_null);
extern DppSet *dpp_set_comparison(DppOrder *order, int strategy, Datum value);
extern DppSet *dpp_set_intersect(const DppSet *a, const DppSet *b);
extern DppSet *dpp_set_intersect_all(List *sets);
extern DppSet *dpp_set_union(List *sets);
extern DppSet *dpp_set_complement(const DppSet *set, bool has_null);
extern DppSet *dpp_set_convert(DppSet *set, DppOrder *order);
extern bool dpp_set_has_all_values(const DppSet *set);
extern bool dpp_set_overlaps(const DppSet *a, const DppSet *b);
extern bool dpp_set_meets(const DppSet *set, const DppInterval *interval);
extern int dpp_set_points(const DppSet *set, int limit, Datum **points);
extern int dpp_intervals_normalize(DppOrder *order, DppInterval *intervals, int count);
extern int dpp_intervals_coalesce(DppOrder *order, DppInterval *intervals, int count, int target);

static inline int64
dpp_datum_integer(Datum value, int typlen)
{
	if (typlen == sizeof(int32))
		return DatumGetInt32(value);
	return typlen == sizeof(int16) ? DatumGetInt16(value) : DatumGetInt64(value);
}

static inline int
dpp_order_compare(DppOrder *order, Datum a, Datum b)
{
	if (order->is_integer)
		return (DatumGetInt64(a) > DatumGetInt64(b)) - (DatumGetInt64(a) < DatumGetInt64(b));
	if (!OidIsValid(order->opfamily))
		return dpp_order_compare_bytes(order, a, b);
	return order->sort.comparator(a, b, &order->sort);
}

static inline int
dpp_bound_compare(DppOrder *order, const DppBound *a, const DppBound *b)
{
	int result = 0;

	if (DPP_IS_FINITE(*a) && DPP_IS_FINITE(*b))
		result = dpp_order_compare(order, a->value, b->value);
	return result != 0 ? result : (int) a->edge - (int) b->edge;
}

#endif /* DPP_VALUESET_H */
