/*
 * condition.c
 *	  A set of keys as a condition by which the server prunes, and as part of a plan.
 *
 * The days 13 to 19 and 25 become
 *
 *	(day >= 13 AND day <= 19) OR day = 25
 *
 * and for hash partitions, which only equality can prune, eight comparisons.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "partitioning/partprune.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/look.h"

/* The server goes through the alternatives of a condition one by one, for each level. */
#define MAX_ALTERNATIVES 256

static bool
is_hashed(const DppKey *key)
{
	return RelationGetPartitionKey(key->level)->strategy == PARTITION_STRATEGY_HASH;
}

/* Leaves out what does not fit the key's type, as the values of a wider join key need not. */
DppSet *
dpp_keys_of_type(const DppKey *key, DppSet *keys)
{
	DppOrder *order = key->order;

	if (!order->is_integer)
		return keys;
	return dpp_set_intersect(
		keys, dpp_set_between(order, DPP_BOUND(Int64GetDatum(order->smallest), DPP_AT),
							  DPP_BOUND(Int64GetDatum(order->largest), DPP_AT), true));
}

/* Returns a superset that a short condition can state, or NULL if there is none. */
DppSet *
dpp_keys_simplify(const DppKey *key, const DppSet *keys)
{
	DppOrder *order = key->order;
	DppInterval *intervals = palloc(sizeof(DppInterval) * keys->count);
	int count = keys->count;
	Datum *points;

	memcpy(intervals, keys->intervals, sizeof(DppInterval) * count);
	if (!is_hashed(key))
		count = dpp_intervals_coalesce(order, intervals, count, MAX_ALTERNATIVES);

	DppSet *result = dpp_keys_of_type(key, dpp_set_make(order, intervals, count, keys->has_null));

	if (dpp_set_has_all_values(result))
		return NULL;
	return !is_hashed(key) || dpp_set_points(result, MAX_ALTERNATIVES, &points) >= 0 ? result :
																					   NULL;
}

static Expr *
make_value(const DppOrder *order, Datum value)
{
	return (Expr *) makeConst(order->type, -1, order->collation, order->typlen,
							  dpp_order_copy(order, value), false, order->typbyval);
}

/* Compares the key with a value.  The server heeds that only under the key's own collation. */
static Expr *
compare_key(const DppKey *key, int strategy, Datum value)
{
	const DppOrder *order = key->order;

	return dpp_make_comparison(get_opfamily_member(order->opfamily, order->input_type,
												   order->input_type, (int16) strategy),
							   key->expr, make_value(order, value),
							   RelationGetPartitionKey(key->level)->partcollation[0]);
}

static Expr *
test_for_null(const DppKey *key, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = key->expr;
	test->nulltesttype = type;
	test->location = -1;
	return (Expr *) test;
}

static Expr *
interval_condition(const DppKey *key, const DppInterval *interval)
{
	const DppBound *low = &interval->low;
	const DppBound *high = &interval->high;
	List *ends = NIL;

	if (dpp_bound_compare(key->order, low, high) == 0)
		return compare_key(key, BTEqualStrategyNumber, low->value);
	if (DPP_IS_FINITE(*low))
		ends = lappend(ends, compare_key(key,
										 low->edge == DPP_JUST_ABOVE ? BTGreaterStrategyNumber :
																	   BTGreaterEqualStrategyNumber,
										 low->value));
	if (DPP_IS_FINITE(*high))
		ends = lappend(ends, compare_key(key,
										 high->edge == DPP_JUST_BELOW ? BTLessStrategyNumber :
																		BTLessEqualStrategyNumber,
										 high->value));
	Assert(ends != NIL);
	return make_ands_explicit(ends);
}

/* Returns a condition that is true for each key of a simplified set. */
Expr *
dpp_keys_condition(const DppKey *key, const DppSet *keys)
{
	List *alternatives = keys->has_null ? list_make1(test_for_null(key, IS_NULL)) : NIL;
	Datum *points;
	int npoints = is_hashed(key) ? dpp_set_points(keys, MAX_ALTERNATIVES, &points) : 0;

	Assert(npoints >= 0);
	for (int i = 0; i < npoints; i++)
		alternatives = lappend(alternatives, compare_key(key, BTEqualStrategyNumber, points[i]));
	for (int i = 0; i < keys->count && !is_hashed(key); i++)
		alternatives = lappend(alternatives, interval_condition(key, &keys->intervals[i]));

	/* Given a plain FALSE for a lower level, the server would still open all of its partitions. */
	if (alternatives == NIL)
		return make_andclause(
			list_make2(test_for_null(key, IS_NULL), test_for_null(key, IS_NOT_NULL)));
	return list_length(alternatives) == 1 ? linitial(alternatives) : make_orclause(alternatives);
}

static List *
pack_bound(const DppOrder *order, DppBound bound)
{
	return list_make2(makeInteger(bound.edge),
					  DPP_IS_FINITE(bound) ? make_value(order, bound.value) : NULL);
}

static DppBound
unpack_bound(const DppOrder *order, List *packed)
{
	const Const *value = lsecond(packed);

	return DPP_BOUND(value != NULL ? dpp_order_load(order, value->constvalue, order->typlen) : 0,
					 intVal(linitial(packed)));
}

/* Turns a simplified set into nodes: whether it has NULL, and then the ends of its intervals. */
List *
dpp_keys_pack(const DppSet *keys)
{
	List *packed = list_make1(makeBoolean(keys->has_null));

	for (int i = 0; i < keys->count; i++)
	{
		packed = lappend(packed, pack_bound(keys->order, keys->intervals[i].low));
		packed = lappend(packed, pack_bound(keys->order, keys->intervals[i].high));
	}
	return packed;
}

/* The reverse.  The set points into the nodes. */
DppSet *
dpp_keys_unpack(DppOrder *order, List *packed)
{
	int count = list_length(packed) / 2;
	DppInterval *intervals = palloc(sizeof(DppInterval) * count);

	for (int i = 0; i < count; i++)
		intervals[i] = (DppInterval){.low = unpack_bound(order, list_nth(packed, 2 * i + 1)),
									 .high = unpack_bound(order, list_nth(packed, 2 * i + 2))};
	return dpp_set_make(order, intervals, count, boolVal(linitial(packed)));
}

/*
 * The positions of the partitions that could hold these keys, or of all if "keys"
 * is NULL.  A default partition is left out, as it has no place in the key's order.
 */
Bitmapset *
dpp_partitions_for(const DppKey *key, PartitionDesc desc, const DppSet *keys)
{
	if (desc->nparts == 0)
		return NULL;

	PartitionKey info = RelationGetPartitionKey(key->level);
	DppSet *simple = keys != NULL ? dpp_keys_simplify(key, keys) : NULL;
	Bitmapset *found = NULL;

	if (simple == NULL)
		found = bms_add_range(NULL, 0, desc->nparts - 1);
	else
	{
		/* The server's pruning reads no more of a relation than this. */
		PartitionSchemeData scheme = {.strategy = info->strategy,
									  .partnatts = info->partnatts,
									  .partopfamily = info->partopfamily,
									  .partopcintype = info->partopcintype,
									  .partcollation = info->partcollation,
									  .partsupfunc = info->partsupfunc};
		List *columns[PARTITION_MAX_KEYS];
		RelOptInfo rel = {.type = T_RelOptInfo,
						  .part_scheme = &scheme,
						  .nparts = desc->nparts,
						  .boundinfo = desc->boundinfo,
						  .partexprs = columns,
						  .baserestrictinfo = list_make1(dpp_keys_condition(key, simple))};

		for (int i = 0; i < info->partnatts; i++)
			columns[i] = list_make1(i == 0 ? key->expr : NULL);
		found = prune_append_rel_partitions(&rel);
	}
	return partition_bound_has_default(desc->boundinfo) ?
			   bms_del_member(found, desc->boundinfo->default_index) :
			   found;
}
