/*
 * btree_keys.c
 *	  Turning a region into the scan keys of a B-tree.
 *
 * With an index on (tenant, created_at), the region
 *
 *	tenant in {3, 8} AND created_at::date in {2025-11-14}
 *
 * gives a set of values for each of the two columns, and those give the keys
 *
 *	tenant = ANY ('{3,8}'), created_at >= '2025-11-13 23:20', created_at <= '2025-11-15 00:40'
 *
 * Each step may let more entries through than the one before, and never fewer.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "pg_dpp/btree_keys.h"
#include "pg_dpp/compat.h"
#include "pg_dpp/preimage.h"

/* In nanoseconds, roughly, to find an index's two ends.  The server goes through both leaf pages. */
#define ENDS_COST 20000

/* Where the column's extent is not known, we guess as the planner does without statistics. */
static double
guess_share(const DppSet *set)
{
	double share = set->has_null ? DEFAULT_UNK_SEL : 0;

	for (int i = 0; i < set->count && share < 1; i++)
		share += DPP_IS_FINITE(set->intervals[i].low) && DPP_IS_FINITE(set->intervals[i].high) ?
					 DEFAULT_EQ_SEL :
					 DEFAULT_INEQ_SEL;
	return Min(share, dpp_set_has_all_values(set) ? 1 : DEFAULT_INEQ_SEL);
}

/*
 * What a region says about a key of an open B-tree, counted from zero.
 *
 * The values of a leading integer-like column are sought between the index's two
 * ends.  That leaves out other partitions' keys, shortens the way back through a
 * function, and tells how much of the index is wanted before any of it is read.
 * If the ends would take over half of the allowance, all values of the type stand in.
 */
DppKeyValues
dpp_btree_key_values(DppSearch *search, DppRegion *region, Relation index, int number)
{
	DppHierarchy *hierarchy = search->hierarchy;
	DppTerm *term = dpp_index_term(hierarchy, search->member, index, number);
	DppKeyValues unknown = {.share = 1};

	/* An operator class may store another type than the column's. */
	if (term == NULL || !dpp_region_bears_on(region, term) ||
		TupleDescAttr(RelationGetDescr(index), number)->atttypid != exprType((Node *) term->expr))
		return unknown;

	DppOrder *order = dpp_index_order(hierarchy, index, number);

	if (order == NULL)
		return unknown;

	DppPreimage task = {.term = term, .allowance = &search->allowance};
	DppSet *domain = dpp_set_all(order, true);

	if (number == 0 && order->is_integer && search->allowance.left >= 2 * ENDS_COST)
	{
		search->allowance.left -= ENDS_COST;
		domain = dpp_btree_ends(search->member, index, order,
								hierarchy->scope->parent->state->es_snapshot);
	}

	DppKeyValues values = {.set = dpp_region_preimage(region, domain, &task)};

	if (values.set == domain)
		return unknown;
	if (!dpp_share_of_extent(values.set, domain, &values.share))
		values.share = guess_share(values.set);
	return values;
}

/* Makes a key that compares an index column with a value, by the index's own operator. */
static void
make_key(Relation index, int number, int flags, StrategyNumber strategy, Datum value, ScanKey key)
{
	Oid type = index->rd_opcintype[number];
	Oid opno = get_opfamily_member(index->rd_opfamily[number], type, type, (int16) strategy);

	/* dpp_index_order() admits only a type's default family, and its pattern family. */
	if (!OidIsValid(opno))
		elog(ERROR, "missing operator %d(%u,%u) in opfamily %u", strategy, type, type,
			 index->rd_opfamily[number]);
	ScanKeyEntryInitialize(key, flags, (AttrNumber) (number + 1), strategy, type,
						   index->rd_indcollation[number], get_opcode(opno), value);
}

/*
 * Makes the key for one end of an interval, and returns 1, or 0 if it needs none.
 * An integer may come from a wider type; moving it into this one only lets more through.
 */
static int
make_bound_key(Relation index, int number, const DppOrder *order, DppBound bound,
			   StrategyNumber closed, StrategyNumber open, ScanKey key)
{
	if (!DPP_IS_FINITE(bound))
		return 0;
	Assert(!order->is_integer || bound.edge == DPP_AT);

	Datum value =
		order->is_integer ?
			Int64GetDatum(Max(Min(DatumGetInt64(bound.value), order->largest), order->smallest)) :
			datumCopy(bound.value, order->typbyval, order->typlen);

	make_key(index, number, 0, bound.edge == DPP_AT ? closed : open, value, key);
	return 1;
}

/* Makes the key for a list of values.  For none it is "= NULL", which no entry passes. */
static void
make_points_key(Relation index, int number, const DppOrder *order, Datum *points, int count,
				ScanKey key)
{
	int flags = count == 0 ? SK_ISNULL : 0;
	Datum value = (Datum) 0;

	if (count == 1)
		value = datumCopy(points[0], order->typbyval, order->typlen);
	else if (count > 1)
	{
		int16 typlen;
		bool typbyval;
		char typalign;

		get_typlenbyvalalign(order->type, &typlen, &typbyval, &typalign);
		value = PointerGetDatum(
			construct_array(points, count, order->type, typlen, typbyval, typalign));
		flags = SK_SEARCHARRAY;
	}
	make_key(index, number, flags, BTEqualStrategyNumber, value, key);
}

/*
 * Makes up to DPP_KEYS_PER_COLUMN keys that all values of the set pass, and returns
 * their number.  Up to "max_points" values are listed; of more, the keys give only
 * the least and the greatest.  The keys have copies of the values, since a filter
 * may be freed while a scan runs.
 */
int
dpp_btree_make_keys(Relation index, int number, const DppSet *set, int max_points, ScanKey keys)
{
	Datum *points;

	Assert(max_points >= 1);
	if (set->has_null)
	{
		/* Keys are ANDed, and no comparison passes a NULL. */
		if (set->count > 0)
			return 0;
		ScanKeyEntryInitialize(keys, SK_ISNULL | SK_SEARCHNULL, (AttrNumber) (number + 1),
							   InvalidStrategy, InvalidOid, InvalidOid, InvalidOid, (Datum) 0);
		return 1;
	}

	/* One interval of integers is read faster as a range than value by value. */
	int count = dpp_set_points(set, set->count > 1 ? max_points : 1, &points);

	if (count >= 0)
	{
		make_points_key(index, number, set->order, points, count, keys);
		return 1;
	}

	count = make_bound_key(index, number, set->order, set->intervals[0].low,
						   BTGreaterEqualStrategyNumber, BTGreaterStrategyNumber, keys);
	return count + make_bound_key(index, number, set->order, set->intervals[set->count - 1].high,
								  BTLessEqualStrategyNumber, BTLessStrategyNumber, keys + count);
}

/* Is it "column = value" or "column = ANY (values)"? */
bool
dpp_is_equality_key(const ScanKeyData *key)
{
	return key->sk_strategy == BTEqualStrategyNumber && !(key->sk_flags & SK_ROW_HEADER);
}

/* How many values a key from dpp_btree_make_keys() has.  Each takes a descent of its own. */
int
dpp_key_elements(const ScanKeyData *key)
{
	return (key->sk_flags & SK_SEARCHARRAY) ? ARR_DIMS(DatumGetArrayTypeP(key->sk_argument))[0] : 1;
}
