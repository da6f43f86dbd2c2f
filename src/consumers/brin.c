/*
 * brin.c
 *	  Facts from the summaries of a BRIN index.
 *
 * A summary is read when the scan reaches its range, so the work grows with
 * the ranges and only logarithmically with the keys.  It covers every row that
 * the query can see, as a writer widens it before it commits; but see
 * covers_block().  A range with no summary, or with one that is still being
 * made, has no facts.
 */
#include "postgres.h"

#include "access/brin_internal.h"
#include "access/brin_tuple.h"
#include "access/skey.h"
#include "access/tupmacs.h"
#include "access/visibilitymap.h"
#include "catalog/pg_am.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/consumer.h"
#include "pg_dpp/indexes.h"

/* A Bloom summary is asked once for each key, and would let through one of many keys anyway. */
#define MAX_BLOOM_KEYS 64

/* The stored form of a minmax-multi summary, which brin_minmax_multi.c keeps to itself. */
typedef struct StoredRanges
{
	int32 vl_len_;
	Oid type;
	int nranges; /* pairs of values, which come first */
	int nvalues;
	int max_values;
	char data[FLEXIBLE_ARRAY_MEMBER];
} StoredRanges;

typedef struct Column
{
	int number;
	DppTerm *term;
	DppOrder *order;
	DppSet *(*read)(DppOrder *order, const BrinValues *summary); /* NULL for Bloom */
} Column;

typedef struct DppBrin
{
	DppRanges ranges;
	Relation index;
	BrinDesc *desc;
	BrinRevmap *revmap;
	BlockNumber pages_per_range;
	Buffer buffer;
	List *columns;
	Relation heap;
	Snapshot snapshot;
	bool is_overtaken;
	Buffer visibility_map;

	/* The range that was read last. */
	MemoryContext context;
	BrinMemTuple *summary;
	bool is_summarized;
	DppRegion *facts;
} DppBrin;

static DppSet *
read_minmax(DppOrder *order, const BrinValues *summary)
{
	return dpp_set_between(
		order, DPP_BOUND(dpp_order_load(order, summary->bv_values[0], order->typlen), DPP_AT),
		DPP_BOUND(dpp_order_load(order, summary->bv_values[1], order->typlen), DPP_AT),
		summary->bv_hasnulls);
}

/* Values are stored without padding. */
static DppBound
next_stored_value(DppOrder *order, const char **next)
{
	Size size = order->typlen;

	if (order->typlen < 0)
	{
		varattrib_4b header;

		memcpy(&header, *next, VARATT_IS_1B(*next) ? 1 : VARHDRSZ);
		size = VARSIZE_ANY(&header);
	}

	char *value = memcpy(palloc(size), *next, size);

	*next += size;
	return DPP_BOUND(
		dpp_order_load(order, fetch_att(value, order->typbyval, order->typlen), order->typlen),
		DPP_AT);
}

static DppSet *
read_minmax_multi(DppOrder *order, const BrinValues *summary)
{
	const StoredRanges *stored = (StoredRanges *) PG_DETOAST_DATUM(summary->bv_values[0]);
	const char *next = stored->data;
	int count = stored->nranges + stored->nvalues;
	DppInterval *intervals = palloc(sizeof(DppInterval) * count);

	for (int i = 0; i < count; i++)
	{
		intervals[i].low = next_stored_value(order, &next);
		intervals[i].high =
			i < stored->nranges ? next_stored_value(order, &next) : intervals[i].low;
	}
	return dpp_set_make(order, intervals, count, summary->bv_hasnulls);
}

/* Operator classes, by their first support function.  Strategy 1 is "<", or for Bloom "=". */
static const struct
{
	Oid opcinfo;
	DppSet *(*read)(DppOrder *order, const BrinValues *summary);
} summary_kinds[] = {
	{F_BRIN_MINMAX_OPCINFO, read_minmax},
	{F_BRIN_MINMAX_MULTI_OPCINFO, read_minmax_multi},
	{F_BRIN_BLOOM_OPCINFO, NULL},
};

static Column *
describe_column(DppHierarchy *hierarchy, Relation member, Relation index, int number)
{
	DppTerm *term = dpp_hierarchy_column(hierarchy, member, index->rd_index->indkey.values[number]);
	Oid input_type = index->rd_opcintype[number];
	Oid opno = get_opfamily_member(index->rd_opfamily[number], input_type, input_type, 1);

	for (int i = 0; i < lengthof(summary_kinds) && term != NULL && OidIsValid(opno); i++)
	{
		if (summary_kinds[i].opcinfo != index_getprocid(index, number + 1, BRIN_PROCNUM_OPCINFO))
			continue;

		Column *column = palloc(sizeof(Column));
		int strategy;
		DppOrder *order =
			dpp_order_of_operator(opno, input_type, index->rd_indcollation[number], &strategy);

		*column = (Column){number, term, order, summary_kinds[i].read};
		if (order != NULL &&
			strategy == (column->read != NULL ? BTLessStrategyNumber : BTEqualStrategyNumber))
			return column;
	}
	return NULL;
}

static void
close_index(DppRanges *ranges)
{
	DppBrin *brin = (DppBrin *) ranges;

	if (BufferIsValid(brin->buffer))
		ReleaseBuffer(brin->buffer);
	if (BufferIsValid(brin->visibility_map))
		ReleaseBuffer(brin->visibility_map);
	brinRevmapTerminate(brin->revmap);
	brin_free_desc(brin->desc);
	index_close(brin->index, NoLock);
}

/* Do the summaries say how low and how high the term can be? */
static bool
bounds_term(const DppRanges *ranges, const DppTerm *term)
{
	const DppBrin *brin = (const DppBrin *) ranges;

	while (term->inner != NULL)
		term = term->inner;
	foreach_ptr(Column, column, brin->columns)
		if (column->term == term && column->read != NULL)
			return true;
	return false;
}

/* The first block after the range that holds the given one. */
static BlockNumber
range_end(const DppRanges *ranges, BlockNumber block)
{
	const DppBrin *brin = (const DppBrin *) ranges;

	uint64 end = ((uint64) block / brin->pages_per_range + 1) * brin->pages_per_range;

	return (BlockNumber) Min(end, InvalidBlockNumber);
}

/*
 * Summarizing and REINDEX leave out a row version that a committed HOT update
 * has replaced, though an older snapshot still sees it.  So once there may be
 * such an update, a summary holds only for blocks that look the same to all.
 */
static bool
covers_block(DppRanges *ranges, BlockNumber block)
{
	DppBrin *brin = (DppBrin *) ranges;

	return !brin->is_overtaken || VM_ALL_VISIBLE(brin->heap, block, &brin->visibility_map);
}

/* Reads the summary that covers a block.  The facts last until the next is read. */
static DppRegion *
read_range(DppRanges *ranges, BlockNumber block)
{
	DppBrin *brin = (DppBrin *) ranges;

	MemoryContextReset(brin->context);

	MemoryContext old = MemoryContextSwitchTo(brin->context);
	OffsetNumber offset;
	Size size;
	List *facts = NIL;
	BrinTuple *tuple = brinGetTupleForHeapBlock(brin->revmap, block, &brin->buffer, &offset, &size,
												BUFFER_LOCK_SHARE);

	if (tuple != NULL)
	{
		tuple = brin_copy_tuple(tuple, size, NULL, NULL);
		LockBuffer(brin->buffer, BUFFER_LOCK_UNLOCK);
		brin_deform_tuple(brin->desc, tuple, brin->summary);
	}
	brin->is_summarized = tuple != NULL && !BrinTupleIsPlaceholder(tuple);
	if (DPP_BRIN_ALLOWS_HOT && !brin->is_overtaken)
		brin->is_overtaken = dpp_snapshot_is_overtaken(brin->snapshot);

	foreach_ptr(Column, column, brin->is_summarized ? brin->columns : NIL)
	{
		const BrinValues *summary = &brin->summary->bt_columns[column->number];
		DppSet *set;

		if (summary->bv_allnulls)
			set = dpp_set_none(column->order, true);
		else if (column->read != NULL)
			set = column->read(column->order, summary);
		else
			set = dpp_set_all(column->order, summary->bv_hasnulls);
		facts = lappend(facts, dpp_region_in(column->term, set));
	}
	brin->facts = dpp_region_and(facts);
	MemoryContextSwitchTo(old);
	return brin->facts;
}

static bool
bloom_may_hold(DppBrin *brin, const Column *column, DppRegion *region)
{
	BrinValues *summary = &brin->summary->bt_columns[column->number];
	AttrNumber number = column->number + 1;
	Oid collation = brin->index->rd_indcollation[column->number];
	DppSet *wanted = dpp_region_project(region, column->term, column->order);
	Datum *keys;
	int count = dpp_set_points(wanted, MAX_BLOOM_KEYS, &keys);

	if (count < 0 || summary->bv_allnulls || (wanted->has_null && summary->bv_hasnulls))
		return true;
	for (int i = 0; i < count; i++)
	{
		ScanKeyData data = {.sk_attno = number,
							.sk_strategy = 1,
							.sk_collation = collation,
							.sk_argument = keys[i]};
		ScanKey key = &data;

		if (DatumGetBool(
				FunctionCall4Coll(index_getprocinfo(brin->index, number, BRIN_PROCNUM_CONSISTENT),
								  collation, PointerGetDatum(brin->desc), PointerGetDatum(summary),
								  PointerGetDatum((void *) &key), Int32GetDatum(1))))
			return true;
	}
	return false;
}

/* Could the range that was read last hold a row that passes?  May leak memory. */
static bool
range_meets(DppRanges *ranges, DppRegion *region)
{
	DppBrin *brin = (DppBrin *) ranges;

	if (!brin->is_summarized)
		return true;
	if (!dpp_regions_meet(brin->facts, region))
		return false;
	foreach_ptr(Column, column, brin->columns)
		if (column->read == NULL && !bloom_may_hold(brin, column, region))
			return false;
	return true;
}

static const DppRangeMethods range_methods = {
	.end = range_end,
	.read = read_range,
	.meets = range_meets,
	.covers = covers_block,
	.bounds_term = bounds_term,
	.close = close_index,
};

/* Returns a DppBrin for each BRIN index on a column that the conjuncts read. */
static List *
open_indexes(DppHierarchy *hierarchy, Relation member)
{
	List *result = NIL;

	foreach_oid(oid, RelationGetIndexList(member))
	{
		Relation index = index_open(oid, AccessShareLock);
		bool is_usable = index->rd_rel->relam == BRIN_AM_OID && dpp_index_is_usable(index);
		List *columns = NIL;

		for (int i = 0; is_usable && i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		{
			Column *column = describe_column(hierarchy, member, index, i);

			if (column != NULL)
				columns = lappend(columns, column);
		}
		if (columns == NIL)
		{
			index_close(index, NoLock);
			continue;
		}

		DppBrin *brin = palloc0(sizeof(DppBrin));

		brin->ranges = (DppRanges){&range_methods, oid};
		brin->index = index;
		brin->heap = member;
		brin->snapshot = hierarchy->scope->parent->state->es_snapshot;
		brin->columns = columns;
		brin->desc = brin_build_desc(index);
		brin->revmap = brinRevmapInitialize(index, &brin->pages_per_range);
		brin->summary = brin_new_memtuple(brin->desc);
		brin->context =
			AllocSetContextCreate(CurrentMemoryContext, "pg_dpp summary", ALLOCSET_SMALL_SIZES);
		result = lappend(result, brin);
	}
	return result;
}

static Bitmapset *
summarized_columns(const DppTable *table, Relation member)
{
	return dpp_indexed_columns(table, member, BRIN_AM_OID, INDEX_MAX_KEYS);
}

const DppConsumer dpp_brin_consumer = {
	.name = "brin",
	.grain = DPP_SKIPS_BLOCKS,
	.columns = summarized_columns,
	.open_ranges = open_indexes,
};
