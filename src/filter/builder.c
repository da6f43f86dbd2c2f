/*
 * builder.c
 *	  Collecting keys into a filter, within a limit on memory.
 *
 * Codes are merely appended to a buffer, and the kind of table is chosen at
 * the end, from the keys that arrived.  When the buffer is full it is folded
 * into a table that cannot overflow: a bitmap while the keys are dense enough,
 * then a Bloom filter.  Intervals have a buffer of their own, which sheds
 * duplicates when it is full, and after that gaps.
 *
 * So 1,000 order numbers in a row give a bitmap and one interval, and ten million
 * random ones a Bloom filter and some thousand wide intervals.  Each of these steps
 * only adds values to the filter, so none can lose a row.
 *
 * The code buffer, the folded table and the intervals get a quarter of the
 * limit each, which leaves room for the finished copy.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/filter.h"

/* Up to this many keys stay apart: enough for a remote query, and quick to sort. */
#define MAX_INTERVALS 16384
/* Without DPP_USE_MANY_KEYS, no more than these are sorted.  A collation takes a millisecond for them. */
#define MAX_CHEAP_KEYS 512
/* Each combination of key columns is tested against each partition. */
#define MAX_TUPLES 1024
/* A bitmap this small stays in the first-level cache, however few its keys. */
#define SMALL_BITMAP_BITS (1 << 18)
/* Sparser than this, a larger bitmap misses the cache more than a set would. */
#define BITMAP_BITS_PER_KEY 512
/* With more keys a Bloom filter is faster than a set, and wrong for under 1% of rows. */
#define MAX_SET_KEYS 2048
#define SET_ENTRIES_PER_KEY 8
#define BLOOM_KEYS_PER_WORD 4
#define INITIAL_CAPACITY 32
#define PREFETCH_CODES 64

struct DppBuilder
{
	MemoryContext context;
	DppOrder *order;
	int uses;
	Size share; /* a quarter of the memory limit */
	bool has_null;

	bool has_codes; /* false if the filter will have no table */
	int64 *codes;
	int ncodes;
	int code_capacity;
	int64 min;
	int64 max;

	DppFilterKind folded_kind;
	uint64 *folded;
	uint64 nfolded;
	int64 folded_min;

	bool unbounded; /* the intervals hold every value */
	bool sorts_few; /* beyond MAX_CHEAP_KEYS it gives the intervals up */
	int max_intervals;
	DppInterval *intervals;
	int nintervals;
	int interval_capacity;
	MemoryContext values; /* of intervals, if passed by reference */
	Size value_bytes;
};

/* The builder lives in the current memory context. */
DppBuilder *
dpp_builder_create(DppOrder *order, int uses, Size memory_limit)
{
	DppBuilder *builder = palloc0(sizeof(DppBuilder));

	builder->context = CurrentMemoryContext;
	builder->order = order;
	builder->uses = uses;
	builder->share = memory_limit / 4;
	builder->min = PG_INT64_MAX;
	builder->max = PG_INT64_MIN;
	builder->has_codes = order->is_integer;
	builder->max_intervals = (int) Min(builder->share / (4 * sizeof(DppInterval)),
									   (uses & DPP_USE_TUPLES) ? MAX_TUPLES : MAX_INTERVALS);
	builder->code_capacity = builder->interval_capacity = INITIAL_CAPACITY;
	builder->codes = palloc(sizeof(int64) * INITIAL_CAPACITY);
	builder->intervals = palloc(sizeof(DppInterval) * INITIAL_CAPACITY);

	if (!order->is_integer && (uses & DPP_USE_ROWS))
		builder->has_codes = OidIsValid(dpp_filter_hash_function(order));
	builder->unbounded = !order->is_integer && builder->has_codes && uses == DPP_USE_ROWS;
	builder->sorts_few = !order->is_integer && builder->has_codes && !(uses & DPP_USE_MANY_KEYS);
	if (builder->sorts_few)
		builder->max_intervals = Min(builder->max_intervals, MAX_CHEAP_KEYS);
	return builder;
}

/* Copies a bound's value into the builder's memory. */
static Datum
keep_value(DppBuilder *builder, DppBound bound)
{
	if (!DPP_IS_FINITE(bound))
		return 0;

	Size size = datumGetSize(bound.value, false, builder->order->typlen);

	/* The allocator rounds small chunks up to a power of two. */
	builder->value_bytes += 2 * size + 16;
	return PointerGetDatum(
		memcpy(MemoryContextAlloc(builder->values, size), DatumGetPointer(bound.value), size));
}

/* Makes an interval independent of the caller's memory. */
static void
keep_values(DppBuilder *builder, DppInterval *interval)
{
	bool is_point = interval->low.value == interval->high.value && DPP_IS_FINITE(interval->low);

	if (builder->values == NULL)
		builder->values =
			AllocSetContextCreate(builder->context, "pg_dpp keys", ALLOCSET_SMALL_SIZES);
	interval->low.value = keep_value(builder, interval->low);
	interval->high.value = is_point ? interval->low.value : keep_value(builder, interval->high);
}

/* Frees the values of intervals that were merged away, by copying the others. */
static void
release_unused_values(DppBuilder *builder)
{
	MemoryContext old = builder->values;

	builder->values = NULL;
	builder->value_bytes = 0;
	for (int i = 0; i < builder->nintervals; i++)
		keep_values(builder, &builder->intervals[i]);
	if (old != NULL)
		MemoryContextDelete(old);
}

/* Fills gaps until at most "target" intervals are left. */
static void
reduce_intervals(DppBuilder *builder, int target)
{
	/* What lies between two tuples' bytes means nothing. */
	if (target == 0 || builder->sorts_few || (builder->uses & DPP_USE_TUPLES))
	{
		builder->unbounded = true;
		builder->nintervals = 0;
	}
	else
		builder->nintervals =
			dpp_intervals_coalesce(builder->order, builder->intervals, builder->nintervals, target);
}

/* Brings the number of intervals, and the size of their values, back within the limits. */
static void
compact_intervals(DppBuilder *builder)
{
	CHECK_FOR_INTERRUPTS();
	builder->nintervals =
		dpp_intervals_normalize(builder->order, builder->intervals, builder->nintervals);
	if (builder->nintervals > builder->max_intervals)
		reduce_intervals(builder, builder->max_intervals / 2);
	if (builder->order->typbyval || builder->value_bytes < builder->share / 2)
		return;

	release_unused_values(builder);
	while (builder->value_bytes > builder->share / 4)
	{
		reduce_intervals(builder, builder->nintervals / 4);
		release_unused_values(builder);
	}
}

/* Buffers an interval, in any order. */
static void
add_interval(DppBuilder *builder, DppInterval interval)
{
	if (builder->unbounded)
		return;
	if (!builder->order->typbyval)
		keep_values(builder, &interval);
	builder->intervals[builder->nintervals++] = interval;

	if (builder->nintervals >= 2 * builder->max_intervals ||
		builder->value_bytes >= builder->share / 2)
		compact_intervals(builder);
	if (builder->nintervals == builder->interval_capacity)
	{
		builder->interval_capacity = Min(2 * builder->nintervals, 2 * builder->max_intervals);
		builder->intervals =
			repalloc(builder->intervals, sizeof(DppInterval) * builder->interval_capacity);
	}
}

static void
add_integer_interval(DppBuilder *builder, int64 low, int64 high)
{
	add_interval(builder, (DppInterval){DPP_BOUND(Int64GetDatum(low), DPP_AT),
										DPP_BOUND(Int64GetDatum(high), DPP_AT)});
}

/*
 * Adds the buffered integers to the intervals.  Too many to sort are spread
 * over buckets of equal width, each of which yields its least and greatest.
 */
static void
add_codes_as_intervals(DppBuilder *builder)
{
	if (!builder->order->is_integer || builder->ncodes == 0)
		return;
	if (!(builder->uses & DPP_USE_PIECES))
	{
		add_integer_interval(builder, builder->min, builder->max);
		return;
	}
	if (builder->ncodes <= builder->max_intervals)
	{
		for (int i = 0; i < builder->ncodes; i++)
			add_integer_interval(builder, builder->codes[i], builder->codes[i]);
		return;
	}

	int nbuckets = builder->max_intervals;
	int64(*buckets)[2] = palloc(sizeof(int64[2]) * nbuckets);
	int shift = 0;

	while ((((uint64) builder->max - (uint64) builder->min) >> shift) >= (uint64) nbuckets)
		shift++;
	for (int i = 0; i < nbuckets; i++)
	{
		buckets[i][0] = PG_INT64_MAX;
		buckets[i][1] = PG_INT64_MIN;
	}
	for (int i = 0; i < builder->ncodes; i++)
	{
		int64 code = builder->codes[i];
		int64 *bucket = buckets[((uint64) code - (uint64) builder->min) >> shift];

		bucket[0] = Min(bucket[0], code);
		bucket[1] = Max(bucket[1], code);
	}
	for (int i = 0; i < nbuckets; i++)
		if (buckets[i][0] <= buckets[i][1])
			add_integer_interval(builder, buckets[i][0], buckets[i][1]);
	pfree(buckets);
}

static inline uint64
code_span(const DppBuilder *builder)
{
	return (uint64) builder->max - (uint64) builder->min;
}

/* It has a spare word, so that its last bit is always clear. */
static inline uint64
bitmap_words(const DppBuilder *builder)
{
	return code_span(builder) / 64 + 2;
}

/* Can a bitmap hold every code so far, within the limit? */
static bool
bitmap_fits(const DppBuilder *builder)
{
	return builder->order->is_integer && bitmap_words(builder) <= builder->share / sizeof(uint64);
}

static inline uint64
largest_bloom_words(const DppBuilder *builder)
{
	return pg_prevpower2_64(builder->share / sizeof(uint64));
}

/* Returns false if a set held the code already. */
static inline bool
table_insert(DppFilterKind kind, uint64 *words, uint64 nwords, int64 min, int64 code)
{
	if (kind == DPP_FILTER_BITMAP)
	{
		uint64 bit = (uint64) code - (uint64) min;

		words[bit / 64] |= UINT64CONST(1) << (bit % 64);
		return true;
	}

	uint64 mixed = dpp_code_mix(code);
	uint64 entry = dpp_code_word(mixed, nwords);

	if (kind == DPP_FILTER_BLOOM)
	{
		words[entry] |= dpp_code_bloom_bits(mixed);
		return true;
	}
	for (; words[entry] != (uint64) min - 1; entry = (entry + 1) & (nwords - 1))
		if (words[entry] == (uint64) code)
			return false;
	words[entry] = (uint64) code;
	return true;
}

/* Inserts all buffered codes.  In a large Bloom filter each of them would miss the cache. */
static void
insert_codes(const DppBuilder *builder, DppFilterKind kind, uint64 *words, uint64 nwords, int64 min)
{
	const int64 *codes = builder->codes;
	int count = builder->ncodes;

	for (int i = 0; i < count; i++)
	{
		if (kind == DPP_FILTER_BLOOM && i + PREFETCH_CODES < count)
			dpp_prefetch(&words[dpp_code_word(dpp_code_mix(codes[i + PREFETCH_CODES]), nwords)]);
		table_insert(kind, words, nwords, min, codes[i]);
	}
}

static void
clear_set(uint64 *words, uint64 nwords, int64 min)
{
	for (uint64 i = 0; i < nwords; i++)
		words[i] = (uint64) min - 1;
}

/* Removes duplicates from the buffer, unless there are too many keys for that to matter. */
static void
deduplicate_codes(DppBuilder *builder)
{
	/* A set needs one value to mark its free entries. */
	if (builder->ncodes < 2 || code_span(builder) == PG_UINT64_MAX)
		return;

	uint64 nwords = pg_nextpower2_64((uint64) 2 * Min(builder->ncodes, builder->max_intervals + 1));
	uint64 *seen = palloc(sizeof(uint64) * nwords);
	int kept = 0;
	int next = 0;

	clear_set(seen, nwords, builder->min);
	for (; next < builder->ncodes && kept <= builder->max_intervals; next++)
		if (table_insert(DPP_FILTER_SET, seen, nwords, builder->min, builder->codes[next]))
			builder->codes[kept++] = builder->codes[next];
	memmove(builder->codes + kept, builder->codes + next, sizeof(int64) * (builder->ncodes - next));
	builder->ncodes -= next - kept;
	pfree(seen);
}

/* Inserts each code of a bitmap into the folded table. */
static void
copy_bitmap(DppBuilder *builder, const uint64 *words, uint64 nwords, int64 min)
{
	for (uint64 i = 0; i < nwords; i++)
		for (uint64 bits = words[i]; bits != 0; bits &= bits - 1)
			table_insert(builder->folded_kind, builder->folded, builder->nfolded,
						 builder->folded_min,
						 (int64) ((uint64) min + i * 64 + pg_rightmost_one_pos64(bits)));
}

/* Makes the folded table able to take every code from min to max. */
static void
widen_folded_table(DppBuilder *builder, bool need_bloom)
{
	if (builder->folded_kind == DPP_FILTER_BLOOM)
		return;

	uint64 *old = builder->folded;
	uint64 nold = builder->nfolded;
	int64 old_min = builder->folded_min;

	builder->folded_kind =
		!need_bloom && bitmap_fits(builder) ? DPP_FILTER_BITMAP : DPP_FILTER_BLOOM;
	builder->nfolded = builder->folded_kind == DPP_FILTER_BITMAP ? bitmap_words(builder) :
																   largest_bloom_words(builder);
	builder->folded = MemoryContextAllocZero(builder->context, sizeof(uint64) * builder->nfolded);
	builder->folded_min = builder->min;
	if (old == NULL)
		return;
	if (builder->folded_kind == DPP_FILTER_BITMAP && old_min == builder->min)
		memcpy(builder->folded, old, sizeof(uint64) * nold);
	else
		copy_bitmap(builder, old, nold, old_min);
	pfree(old);
}

/* Empties the buffer into the folded table. */
static void
fold_codes(DppBuilder *builder)
{
	add_codes_as_intervals(builder);
	widen_folded_table(builder, false);
	insert_codes(builder, builder->folded_kind, builder->folded, builder->nfolded,
				 builder->folded_min);
	builder->ncodes = 0;
}

/* The buffer is full.  It grows while it may, then sheds duplicates, and at last is folded. */
static pg_noinline void
make_room_for_codes(DppBuilder *builder)
{
	if (2 * sizeof(int64) * builder->code_capacity <= builder->share)
	{
		builder->code_capacity *= 2;
		builder->codes = repalloc(builder->codes, sizeof(int64) * builder->code_capacity);
		return;
	}
	deduplicate_codes(builder);
	if (builder->ncodes > builder->code_capacity / 2)
		fold_codes(builder);
}

static inline void
add_code(DppBuilder *builder, int64 code)
{
	builder->min = Min(builder->min, code);
	builder->max = Max(builder->max, code);
	builder->codes[builder->ncodes++] = code;
	if (unlikely(builder->ncodes == builder->code_capacity))
		make_room_for_codes(builder);
}

/* Adds one key, in the form of dpp_order_load().  May leak into the current memory context. */
void
dpp_builder_add_key(DppBuilder *builder, Datum key)
{
	if (builder->order->is_integer)
	{
		add_code(builder, DatumGetInt64(key));
		return;
	}
	if (builder->has_codes)
		add_code(builder, dpp_filter_hash(builder->order, key));
	add_interval(builder, DPP_POINT(key));
}

/* Adds whole intervals, which no table can hold. */
void
dpp_builder_add_set(DppBuilder *builder, const DppSet *set)
{
	if (builder->has_codes && builder->min > builder->max)
		builder->unbounded = false;
	builder->has_codes = false;
	builder->has_null |= set->has_null;
	for (int i = 0; i < set->count; i++)
		add_interval(builder, set->intervals[i]);
}

/* Adds a part that a builder with the same settings has made. */
void
dpp_builder_absorb(DppBuilder *builder, const DppFilter *part)
{
	DppSet *set = dpp_filter_set(part, builder->order);

	if (part->kind == DPP_FILTER_RANGE)
	{
		dpp_builder_add_set(builder, set);
		return;
	}
	for (int i = 0; i < set->count; i++)
		add_interval(builder, set->intervals[i]);
	if (part->kind == DPP_FILTER_LIST)
	{
		for (uint64 i = 0; i < part->nwords; i++)
			add_code(builder, (int64) part->words[i]);
		return;
	}

	builder->min = Min(builder->min, part->min);
	builder->max = Max(builder->max, part->max);
	widen_folded_table(builder, part->kind == DPP_FILTER_BLOOM);
	if (part->kind == DPP_FILTER_BITMAP)
		copy_bitmap(builder, part->words, part->nwords, part->min);
	else
		for (uint64 i = 0; i < part->nwords; i++)
			builder->folded[i] |= part->words[i];
}

/* Has it degraded so far that further keys change nothing? */
bool
dpp_builder_passes_all(const DppBuilder *builder)
{
	return builder->unbounded && !builder->has_codes;
}

/* A filter with the intervals, and with a table that is still empty. */
static DppFilter *
make_filter(DppBuilder *builder, DppFilterKind kind, uint64 nwords)
{
	compact_intervals(builder);

	DppSet set = {builder->order, builder->has_null, builder->nintervals, builder->intervals};
	DppFilter *filter = dpp_filter_make(
		builder->unbounded ? dpp_set_all(builder->order, builder->has_null) : &set, kind, nwords);

	filter->min = builder->min;
	filter->max = builder->max;
	return filter;
}

/* Chooses the fastest table for the buffered codes, and fills it. */
static DppFilter *
finish_buffered(DppBuilder *builder)
{
	uint64 nkeys = builder->ncodes;
	DppFilterKind kind = DPP_FILTER_BLOOM;
	uint64 nwords =
		Min(pg_nextpower2_64(nkeys / BLOOM_KEYS_PER_WORD + 8), largest_bloom_words(builder));

	if (bitmap_fits(builder) && code_span(builder) < BITMAP_BITS_PER_KEY * nkeys)
	{
		kind = DPP_FILTER_BITMAP;
		nwords = bitmap_words(builder);
	}
	else if (builder->order->is_integer && code_span(builder) != PG_UINT64_MAX &&
			 nkeys <= Min(MAX_SET_KEYS, largest_bloom_words(builder) / SET_ENTRIES_PER_KEY))
	{
		kind = DPP_FILTER_SET;
		nwords = pg_nextpower2_64(nkeys * SET_ENTRIES_PER_KEY);
	}

	DppFilter *filter = make_filter(builder, kind, nwords);

	if (kind == DPP_FILTER_SET)
		clear_set(filter->words, nwords, builder->min);
	insert_codes(builder, kind, filter->words, nwords, builder->min);
	return filter;
}

/* Adds each run of set bits as an interval.  Returns false, and adds none, if there are too many. */
static bool
add_runs_as_intervals(DppBuilder *builder, const uint64 *words, uint64 nwords)
{
	int nedges = 0;
	int64 *edges = palloc(sizeof(int64) * 2 * Min(builder->ncodes, builder->max_intervals));

	/* An edge is where a bit differs from the one before.  The last bit is clear. */
	for (uint64 i = 0; i < nwords; i++)
	{
		for (uint64 bits = words[i] ^ (words[i] << 1 | (i > 0 ? words[i - 1] >> 63 : 0)); bits != 0;
			 bits &= bits - 1)
		{
			if (nedges == 2 * builder->max_intervals)
				return false;
			edges[nedges++] = (int64) (i * 64 + pg_rightmost_one_pos64(bits));
		}
	}
	for (int i = 0; i < nedges; i += 2)
		add_integer_interval(builder, builder->min + edges[i], builder->min + (edges[i + 1] - 1));
	return true;
}

/* The commonest keys lie close together.  A bitmap then sorts them and drops their duplicates. */
static DppFilter *
finish_dense(DppBuilder *builder)
{
	MemoryContext old = MemoryContextSwitchTo(builder->context);
	uint64 nwords = bitmap_words(builder);
	uint64 *words = palloc0(sizeof(uint64) * nwords);

	insert_codes(builder, DPP_FILTER_BITMAP, words, nwords, builder->min);
	if (!(builder->uses & DPP_USE_PIECES) || !add_runs_as_intervals(builder, words, nwords))
		add_codes_as_intervals(builder);
	MemoryContextSwitchTo(old);
	if (!(builder->uses & DPP_USE_ROWS))
		return make_filter(builder, DPP_FILTER_RANGE, 0);

	DppFilter *filter = make_filter(builder, DPP_FILTER_BITMAP, nwords);

	memcpy(filter->words, words, sizeof(uint64) * nwords);
	return filter;
}

/* Returns the filter, in the current memory context.  A part is only good for absorbing. */
DppFilter *
dpp_builder_finish(DppBuilder *builder, bool as_part)
{
	DppFilter *filter;

	if (builder->folded != NULL && builder->has_codes)
	{
		fold_codes(builder);
		filter = make_filter(builder, builder->folded_kind, builder->nfolded);
		memcpy(filter->words, builder->folded, sizeof(uint64) * builder->nfolded);
		return filter;
	}
	if (as_part && builder->has_codes)
	{
		filter = make_filter(builder, DPP_FILTER_LIST, builder->ncodes);
		memcpy(filter->words, builder->codes, sizeof(int64) * builder->ncodes);
		return filter;
	}

	if (builder->has_codes && builder->ncodes > 0 && bitmap_fits(builder) &&
		code_span(builder) < Max(SMALL_BITMAP_BITS, (uint64) BITS_PER_BYTE * builder->ncodes))
		return finish_dense(builder);

	deduplicate_codes(builder);
	add_codes_as_intervals(builder);
	if (builder->has_codes && builder->ncodes == 0)
		builder->unbounded = false;
	if (!builder->has_codes || builder->ncodes == 0 || !(builder->uses & DPP_USE_ROWS))
		return make_filter(builder, DPP_FILTER_RANGE, 0);
	return finish_buffered(builder);
}
