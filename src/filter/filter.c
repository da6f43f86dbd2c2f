/*
 * filter.c
 *	  Laying out a filter, and asking questions of it.
 *
 * A filter of the keys 3, 4, 5 and 90 has the intervals [3, 5] and [90, 90], which
 * partitions and blocks are compared with, and a bitmap from 3 to 90, in which rows
 * are looked up.  In memory the header is followed by the table, the intervals, and
 * the values that those point to.  builder.c decides what goes into them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/filter.h"

/* The intervals follow the table. */
static inline DppInterval *
filter_intervals(const DppFilter *filter)
{
	return (DppInterval *) &filter->words[filter->nwords];
}

/* The bytes of a bound's value, for a type that is passed by reference. */
static Size
value_size(const DppOrder *order, const DppBound *bound)
{
	return DPP_IS_FINITE(*bound) ? datumGetSize(bound->value, false, order->typlen) : 0;
}

/* Both ends of a single key are stored once. */
static Size
high_value_size(const DppOrder *order, const DppInterval *interval)
{
	return interval->high.value == interval->low.value && DPP_IS_FINITE(interval->low) ?
			   0 :
			   value_size(order, &interval->high);
}

/* Copies a value into the filter, and returns its offset. */
static Datum
store_value(DppFilter *filter, Size *offset, Datum value, Size size)
{
	Size start = *offset;

	memcpy((char *) filter + start, DatumGetPointer(value), size);
	*offset += MAXALIGN(size);
	return (Datum) start;
}

/* Makes a filter that holds a set, with a zeroed table for the caller to fill. */
DppFilter *
dpp_filter_make(const DppSet *set, DppFilterKind kind, uint64 nwords)
{
	const DppOrder *order = set->order;
	Size offset =
		offsetof(DppFilter, words) + nwords * sizeof(uint64) + set->count * sizeof(DppInterval);
	Size size = offset;

	for (int i = 0; i < set->count && !order->typbyval; i++)
		size += MAXALIGN(value_size(order, &set->intervals[i].low)) +
				MAXALIGN(high_value_size(order, &set->intervals[i]));

	DppFilter *filter = palloc0(size);

	Assert(offset == MAXALIGN(offset));
	SET_VARSIZE(filter, size);
	filter->kind = kind;
	filter->has_null = set->has_null;
	filter->nintervals = set->count;
	filter->nwords = nwords;

	DppInterval *stored = filter_intervals(filter);

	for (int i = 0; i < set->count; i++)
	{
		const DppInterval *interval = &set->intervals[i];

		stored[i] = *interval;
		if (order->typbyval)
			continue;

		Size low_size = value_size(order, &interval->low);
		Size high_size = high_value_size(order, interval);

		if (low_size > 0)
			stored[i].low.value = store_value(filter, &offset, interval->low.value, low_size);
		stored[i].high.value = high_size > 0 ?
								   store_value(filter, &offset, interval->high.value, high_size) :
								   stored[i].low.value;
	}
	return filter;
}

/* The filter's intervals.  The result points into the filter. */
DppSet *
dpp_filter_set(const DppFilter *filter, DppOrder *order)
{
	DppSet *set = palloc(sizeof(DppSet));
	DppInterval *stored = filter_intervals(filter);

	*set = (DppSet){order, filter->has_null, filter->nintervals, stored};
	if (order->typbyval)
		return set;

	set->intervals = palloc(sizeof(DppInterval) * set->count);
	for (int i = 0; i < set->count; i++)
	{
		set->intervals[i] = stored[i];
		set->intervals[i].low.value += PointerGetDatum(filter);
		set->intervals[i].high.value += PointerGetDatum(filter);
	}
	return set;
}

/* Looks codes up in the filter's table.  The bitmap and Bloom loops have no branch. */
void
dpp_filter_test(const DppFilter *filter, const int64 *codes, int count, bool *restrict passes)
{
	const uint64 *words = filter->words;
	uint64 nwords = filter->nwords;
	uint64 min = (uint64) filter->min;
	uint64 span = (uint64) filter->max - min;

	Assert(nwords > 0);
	if (filter->kind == DPP_FILTER_BITMAP)
	{
		/* The bit after the last key exists and is clear. */
		for (int i = 0; i < count; i++)
		{
			uint64 bit = Min((uint64) codes[i] - min, span + 1);

			passes[i] = (words[bit / 64] >> (bit % 64)) & 1;
		}
	}
	else if (filter->kind == DPP_FILTER_BLOOM)
	{
		for (int i = 0; i < count; i++)
		{
			uint64 mixed = dpp_code_mix(codes[i]);
			uint64 bits = dpp_code_bloom_bits(mixed);

			passes[i] = (words[dpp_code_word(mixed, nwords)] & bits) == bits;
		}
	}
	else
	{
		Assert(filter->kind == DPP_FILTER_SET);
		for (int i = 0; i < count; i++)
		{
			uint64 entry = dpp_code_word(dpp_code_mix(codes[i]), nwords);

			while (words[entry] != min - 1 && words[entry] != (uint64) codes[i])
				entry = (entry + 1) & (nwords - 1);
			passes[i] = words[entry] != min - 1;
		}
	}
}

/* The function that turns a value into its code, or InvalidOid if there is none. */
Oid
dpp_filter_hash_function(const DppOrder *order)
{
	Oid function = InvalidOid;

	/* On 18.3 op_hashjoinable() accepts even a range of money, for which hash_range() fails. */
	if (IsPolymorphicType(order->input_type) &&
		!OidIsValid(lookup_type_cache(order->type, TYPECACHE_HASH_PROC)->hash_proc))
		return InvalidOid;
	if (op_hashjoinable(order->equality, order->type))
		get_op_hash_functions(order->equality, &function, NULL);
	return dpp_function_is_compiled(function) ? function : InvalidOid;
}

/* The code of a value that is no integer.  The order must have a hash function. */
int64
dpp_filter_hash(DppOrder *order, Datum value)
{
	if (!OidIsValid(order->hash.fn_oid))
		fmgr_info_cxt(dpp_filter_hash_function(order), &order->hash, GetMemoryChunkContext(order));
	return DatumGetUInt32(FunctionCall1Coll(&order->hash, order->collation, value));
}

/* The name that EXPLAIN shows. */
const char *
dpp_filter_kind_name(DppFilterKind kind)
{
	static const char *const names[] = {
		[DPP_FILTER_RANGE] = "range",	[DPP_FILTER_BITMAP] = "bitmap",
		[DPP_FILTER_SET] = "exact set", [DPP_FILTER_BLOOM] = "Bloom filter",
		[DPP_FILTER_LIST] = "list",
	};

	return names[kind];
}

/*
 * A filter for each of several key columns passes every combination of their
 * values, which can be most partitions of a table with a composite partition
 * key.  So the combinations that do occur are packed into a bytea each, and
 * those are the keys of one more filter.
 */
Datum
dpp_tuple_encode(DppOrder **orders, const Datum *values, int count)
{
	Size size = VARHDRSZ;

	for (int i = 0; i < count; i++)
		size += datumEstimateSpace(values[i], false, orders[i]->typbyval, orders[i]->typlen);

	bytea *tuple = palloc(size);
	char *next = VARDATA(tuple);

	SET_VARSIZE(tuple, size);
	for (int i = 0; i < count; i++)
		datumSerialize(values[i], false, orders[i]->typbyval, orders[i]->typlen, &next);
	return PointerGetDatum(tuple);
}

/* The reverse of dpp_tuple_encode(). */
void
dpp_tuple_decode(Datum tuple, Datum *values, int count)
{
	char *next = VARDATA(DatumGetPointer(tuple));
	bool isnull;

	for (int i = 0; i < count; i++)
		values[i] = datumRestore(&next, &isnull);
}
