/*
 * shard_keys.c
 *	  Filling the parameters that carry filters into postgres_fdw's queries.
 *
 * The remote condition passes every row while they are NULL.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/string.h"
#include "datatype/timestamp.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"

#include "pg_dpp/shards.h"

/* More keys than this are sent as intervals. */
#define MAX_REMOTE_KEYS 16384

void
dpp_remote_clear(PlanState *node, const DppSieveSpec *spec)
{
	for (int i = 0; i < list_length(spec->remote_columns); i += 2)
		for (int j = 0; j < DPP_PARAMS_PER_REMOTE_COLUMN; j++)
			dpp_param_set(node, list_nth_int(spec->remote_columns, i + 1) + j, NULL);
}

/* Sets hold integers that are no value of the type, such as the day before "infinity". */
static bool
can_print(const DppOrder *order, Datum value)
{
	int64 integer = DatumGetInt64(value);

	if (!order->is_integer)
		return true;
	if (order->type == DATEOID)
		return IS_VALID_DATE(integer) || integer == order->smallest || integer == order->largest;
	if (order->type == TIMESTAMPOID || order->type == TIMESTAMPTZOID)
		return IS_VALID_TIMESTAMP(integer) || TIMESTAMP_NOT_FINITE(integer);
	return order->type != TIMEOID || (integer >= 0 && integer <= USECS_PER_DAY);
}

static ArrayType *
make_array(const DppOrder *order, Datum *values, int count)
{
	int16 typlen;
	bool typbyval;
	char typalign;

	for (int i = 0; i < count; i++)
		if (!can_print(order, values[i]))
			return NULL;
	get_typlenbyvalalign(order->type, &typlen, &typbyval, &typalign);
	return construct_array(values, count, order->type, typlen, typbyval, typalign);
}

/* Returns false for an open end that the type has no value for. */
static bool
closed_end(const DppOrder *order, DppBound bound, int64 limit, Datum *value)
{
	*value = bound.value;
	if (!order->is_integer)
		return DPP_IS_FINITE(bound);

	int64 integer = DPP_IS_FINITE(bound) ? DatumGetInt64(bound.value) : limit;

	*value = Int64GetDatum(Min(Max(integer, order->smallest), order->largest));
	return true;
}

static void
publish_intervals(PlanState *node, int param, const DppSet *set)
{
	DppOrder *order = set->order;
	Size size = sizeof(DppInterval) * set->count;
	DppInterval *intervals = memcpy(palloc(size), set->intervals, size);
	int count = dpp_intervals_coalesce(order, intervals, set->count, DPP_REMOTE_INTERVALS);
	Datum lows[DPP_REMOTE_INTERVALS];
	Datum highs[DPP_REMOTE_INTERVALS];

	for (int i = 0; i < count; i++)
		if (!closed_end(order, intervals[i].low, order->smallest, &lows[i]) ||
			!closed_end(order, intervals[i].high, order->largest, &highs[i]))
			return;

	ArrayType *low_array = make_array(order, lows, count);
	ArrayType *high_array = make_array(order, highs, count);

	if (low_array == NULL || high_array == NULL)
		return;
	dpp_param_set(node, param + 1, low_array);
	dpp_param_set(node, param + 2, high_array);
}

/* The other server fails on a character that its encoding lacks, but not on its bytes. */
static void
publish_strings(PlanState *node, int param, const DppOrder *order, Datum *keys, int count)
{
	bool is_ascii = true;

	for (int i = 0; i < count && is_ascii; i++)
		is_ascii = pg_is_ascii(TextDatumGetCString(keys[i]));
	for (int i = 0; i < count && !is_ascii && order->type == BPCHAROID; i++)
		keys[i] = DirectFunctionCall1(rtrim1, keys[i]);
	if (is_ascii)
		dpp_param_set(node, param, make_array(order, keys, count));
	else
		dpp_param_set(node, param + 1,
					  construct_array(keys, count, BYTEAOID, -1, false, TYPALIGN_INT));
}

/* The arrays live in the current memory context. */
void
dpp_remote_publish(DppSieve *sieve)
{
	DppHierarchy *hierarchy = &sieve->hierarchy;
	PlanState *node = hierarchy->scope->parent;
	List *columns = sieve->spec->remote_columns;

	dpp_remote_clear(node, sieve->spec);
	for (int i = 0; i < list_length(columns); i += 2)
	{
		DppTerm *term =
			dpp_hierarchy_column(hierarchy, hierarchy->root, (AttrNumber) list_nth_int(columns, i));
		Var *var = (Var *) term->expr;
		int param = list_nth_int(columns, i + 1);
		List *regions = NIL;

		/* A threshold would make a query that depends on when it is sent. */
		foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
			if (conjunct->spec->origin != DPP_FROM_THRESHOLD)
				regions = lappend(regions, conjunct->region);

		DppSet *set = dpp_region_project(dpp_region_and(regions), term,
										 dpp_order_default(var->vartype, var->varcollid));
		Datum *keys;
		int count = dpp_set_points(set, MAX_REMOTE_KEYS, &keys);

		/* The other server may sort text differently. */
		if (!set->has_null && count >= 0 && OidIsValid(var->varcollid))
			publish_strings(node, param, set->order, keys, count);
		else if (!set->has_null && count >= 0)
			dpp_param_set(node, param, make_array(set->order, keys, count));
		else if (!set->has_null && !OidIsValid(var->varcollid) && !dpp_set_has_all_values(set))
			publish_intervals(node, param, set);
	}
}
