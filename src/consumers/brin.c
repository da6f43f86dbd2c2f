/*
 * brin.c
 *	  Facts from the summaries of a BRIN index.
 *
 * Readings arrive in order of time, and have a BRIN index on it.  Then in
 *
 *	SELECT ... FROM readings JOIN alarms USING (ts)
 *
 * a DppScan reads only the block ranges whose summaries meet an alarm's time.
 * The index may also be on an expression, such as lower(valid).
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
#include "pg_dpp/indexes.h"

/* A Bloom summary is asked once for each key, and would let through one of many keys anyway. */
#define MAX_BLOOM_KEYS 64

/* The support function by which a Bloom summary hashes; brin_bloom.c keeps it to itself. */
#define BLOOM_PROCNUM_HASH 11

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

/* A key of the index.  Its term and its order last as long as the hierarchy. */
typedef struct Column
{
	int number; /* from zero */
	DppTerm *term;
	DppOrder *order;
	DppSet *(*read)(DppOrder *order, const BrinValues *summary); /* NULL for Bloom */
} Column;

/* One open index. */
typedef struct DppBrin
{
	DppRanges ranges;
	Relation index; /* NULL while it is suspended */
	bool is_lost;	/* it could not be opened again */
	BrinDesc *desc;
	BrinRevmap *revmap;
	BlockNumber pages_per_range;
	Buffer buffer;
	List *columns;
	Relation heap;
	Snapshot snapshot;
	Buffer visibility_map;

	/* The range that was read last. */
	MemoryContext context;
	BrinMemTuple *summary;
	bool is_summarized;
	bool is_doubtful; /* see may_lack_rows() */
	DppRegion *facts;
	XLogRecPtr written; /* the LSN of the summary's page, or invalid if that tells nothing */

	/* The newest LSN that is known to be older than the snapshot, and the last that was not. */
	XLogRecPtr trusted;
	XLogRecPtr doubted;
} DppBrin;

static const DppIndexKind any_key = {
	.method = BRIN_AM_OID, .depth = INDEX_MAX_KEYS, .with_expressions = true};

/*
 * A summary may hold a pointer into the table's TOAST data.  We never follow it,
 * as VACUUM removes that data with its row and leaves the summary alone.
 */
static bool
is_toast_pointer(const DppOrder *order, const void *value)
{
	return order->typlen == -1 && VARATT_IS_EXTERNAL(value);
}

/* The values of a minmax summary. */
static DppSet *
read_minmax(DppOrder *order, const BrinValues *summary)
{
	if (is_toast_pointer(order, DatumGetPointer(summary->bv_values[0])) ||
		is_toast_pointer(order, DatumGetPointer(summary->bv_values[1])))
		return dpp_set_all(order, summary->bv_hasnulls);
	return dpp_set_between(
		order, DPP_BOUND(dpp_order_load(order, summary->bv_values[0], order->typlen), DPP_AT),
		DPP_BOUND(dpp_order_load(order, summary->bv_values[1], order->typlen), DPP_AT),
		summary->bv_hasnulls);
}

/*
 * Reads a value of a minmax-multi summary and moves past it; they are stored without
 * padding.  Returns false for a TOAST pointer.
 */
static bool
next_stored_value(DppOrder *order, const char **next, DppBound *bound)
{
	Size size = order->typlen;

	if (is_toast_pointer(order, *next))
		return false;
	if (order->typlen < 0)
	{
		varattrib_4b header;

		Assert(order->typlen == -1);
		memcpy(&header, *next, VARATT_IS_1B(*next) ? 1 : VARHDRSZ);
		size = VARSIZE_ANY(&header);
	}

	char *value = memcpy(palloc(size), *next, size);

	*next += size;
	*bound = DPP_BOUND(
		dpp_order_load(order, fetch_att(value, order->typbyval, order->typlen), order->typlen),
		DPP_AT);
	return true;
}

/* The values of a minmax-multi summary. */
static DppSet *
read_minmax_multi(DppOrder *order, const BrinValues *summary)
{
	const StoredRanges *stored = (StoredRanges *) PG_DETOAST_DATUM(summary->bv_values[0]);
	const char *next = stored->data;
	int count = stored->nranges + stored->nvalues;
	DppInterval *intervals = palloc(sizeof(DppInterval) * count);

	for (int i = 0; i < count; i++)
	{
		if (!next_stored_value(order, &next, &intervals[i].low))
			return dpp_set_all(order, summary->bv_hasnulls);
		intervals[i].high = intervals[i].low;
		if (i < stored->nranges && !next_stored_value(order, &next, &intervals[i].high))
			return dpp_set_all(order, summary->bv_hasnulls);
	}
	Assert(next == (const char *) stored + VARSIZE(stored));
	return dpp_set_make(order, intervals, count, summary->bv_hasnulls);
}

/* The operator classes that we can read, by their support functions. */
static const struct
{
	Oid opcinfo;
	Oid consistent;
	DppSet *(*read)(DppOrder *order, const BrinValues *summary);
} summary_kinds[] = {
	{F_BRIN_MINMAX_OPCINFO, F_BRIN_MINMAX_CONSISTENT, read_minmax},
	{F_BRIN_MINMAX_MULTI_OPCINFO, F_BRIN_MINMAX_MULTI_CONSISTENT, read_minmax_multi},
	{F_BRIN_BLOOM_OPCINFO, F_BRIN_BLOOM_CONSISTENT, NULL},
};

/* Do the summaries mean what we take them to?  Strategy 1 must be "<", or for Bloom "=". */
static bool
follows_order(Relation index, const Column *column)
{
	Oid type = index->rd_opcintype[column->number];
	Oid first = get_opfamily_member(index->rd_opfamily[column->number], type, type, 1);

	if (column->read != NULL)
		return get_op_opfamily_strategy(first, column->order->opfamily) == BTLessStrategyNumber;
	return first == column->order->equality &&
		   dpp_function_is_compiled(
			   index_getprocid(index, (AttrNumber) (column->number + 1), BLOOM_PROCNUM_HASH));
}

/* Returns NULL if the key bears on no conjunct, or if we cannot read its summaries. */
static Column *
describe_column(DppHierarchy *hierarchy, Relation member, Relation index, int number)
{
	AttrNumber key = (AttrNumber) (number + 1);
	DppTerm *term = dpp_index_term(hierarchy, member, index, number);

	for (int i = 0; i < lengthof(summary_kinds) && term != NULL; i++)
	{
		if (summary_kinds[i].opcinfo != index_getprocid(index, key, BRIN_PROCNUM_OPCINFO) ||
			summary_kinds[i].consistent != index_getprocid(index, key, BRIN_PROCNUM_CONSISTENT))
			continue;

		Column *column = palloc(sizeof(Column));

		*column = (Column){.number = number,
						   .term = term,
						   .order = dpp_index_order(hierarchy, index, number),
						   .read = summary_kinds[i].read};
		return column->order != NULL && follows_order(index, column) ? column : NULL;
	}
	return NULL;
}

/* Prepares to read the summaries of an open index. */
static void
attach_index(DppBrin *brin, Relation index)
{
	MemoryContext old = MemoryContextSwitchTo(GetMemoryChunkContext(brin));

	brin->index = index;
	brin->desc = brin_build_desc(index);
	brin->revmap = brinRevmapInitialize(index, &brin->pages_per_range);

	/* So that the tuple, which has a context of its own, goes with the descriptor. */
	MemoryContextSwitchTo(brin->desc->bd_context);
	brin->summary = brin_new_memtuple(brin->desc);
	MemoryContextSwitchTo(old);
}

/* The server lets a session drop an index while its cursor scans the heap, so we must too. */
static void
detach_index(DppRanges *ranges)
{
	DppBrin *brin = (DppBrin *) ranges;

	if (BufferIsValid(brin->visibility_map))
		ReleaseBuffer(brin->visibility_map);
	brin->visibility_map = InvalidBuffer;
	if (brin->index == NULL)
		return;
	if (BufferIsValid(brin->buffer))
		ReleaseBuffer(brin->buffer);
	brinRevmapTerminate(brin->revmap);
	brin_free_desc(brin->desc);
	dpp_index_close(brin->index);
	brin->buffer = InvalidBuffer;
	brin->index = NULL;
}

/* Opens the index again after detach_index().  Returns false if it is gone, or was rebuilt. */
static bool
resume(DppBrin *brin)
{
	if (brin->index != NULL || brin->is_lost)
		return !brin->is_lost;

	Relation index = dpp_index_open(brin->ranges.index, brin->snapshot);

	brin->is_lost = index == NULL;
	if (index != NULL)
		attach_index(brin, index);
	return !brin->is_lost;
}

/* Do the summaries say how low and how high the term can be? */
static bool
bounds_term(const DppRanges *ranges, const DppTerm *term)
{
	const DppBrin *brin = (const DppBrin *) ranges;

	for (; term != NULL; term = term->inner)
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
 * Can the summary that was read last lack a row that the snapshot sees?
 *
 * Summarizing leaves out a row version that a committed HOT update has replaced,
 * and from PostgreSQL 16 on such an update may change a summarized column.  After
 *
 *	UPDATE readings SET ts = now() WHERE id = 7;
 *	SELECT brin_summarize_new_values('readings_ts_idx');
 *
 * an older snapshot sees a time that no summary holds.  On a standby the same goes
 * for a deleted row, in any version.  Either takes a commit that the snapshot does
 * not see, and after it a write to the summary's page.  (REINDEX does so too, but
 * dpp_index_open() refuses an index that is newer than the snapshot.)
 */
static bool
may_lack_rows(DppBrin *brin)
{
	if (!DPP_BRIN_ALLOWS_HOT && !brin->snapshot->takenDuringRecovery)
		return false;
	if (XLogRecPtrIsInvalid(brin->written))
		return !dpp_snapshot_sees_commits_before(brin->snapshot, InvalidXLogRecPtr);

	/* One page holds hundreds of summaries, so the answers are worth keeping. */
	if (brin->written > brin->trusted && brin->written != brin->doubted)
	{
		if (dpp_snapshot_sees_commits_before(brin->snapshot, brin->written))
			brin->trusted = brin->written;
		else
			brin->doubted = brin->written;
	}
	return brin->written > brin->trusted;
}

/* A summary that may lack rows still holds for the blocks that look the same to all snapshots. */
static bool
covers_block(DppRanges *ranges, BlockNumber block)
{
	DppBrin *brin = (DppBrin *) ranges;

	return !brin->is_doubtful || VM_ALL_VISIBLE(brin->heap, block, &brin->visibility_map);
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
	BrinTuple *tuple = NULL;

	if (resume(brin))
		tuple = brinGetTupleForHeapBlock(brin->revmap, block, &brin->buffer, &offset, &size,
										 BUFFER_LOCK_SHARE);
	if (tuple != NULL)
	{
		tuple = brin_copy_tuple(tuple, size, NULL, NULL);
		brin->written =
			RelationNeedsWAL(brin->index) ? BufferGetLSNAtomic(brin->buffer) : InvalidXLogRecPtr;
		LockBuffer(brin->buffer, BUFFER_LOCK_UNLOCK);
		brin_deform_tuple(brin->desc, tuple, brin->summary);
	}
	brin->is_summarized = tuple != NULL && !BrinTupleIsPlaceholder(tuple);
	brin->is_doubtful = brin->is_summarized && may_lack_rows(brin);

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

/* Could the Bloom summary that was read last hold one of the region's keys? */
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
	.suspend = detach_index,
	.close = detach_index,
};

/* Returns a DppBrin for each BRIN index on a column that the conjuncts read. */
static List *
open_indexes(DppHierarchy *hierarchy, Relation member)
{
	Snapshot snapshot = hierarchy->scope->parent->state->es_snapshot;
	List *result = NIL;

	foreach_oid(oid, dpp_indexes_to_ask(hierarchy, member, &any_key))
	{
		Relation index = dpp_index_open(oid, snapshot);
		List *columns = NIL;

		if (index == NULL)
			continue;
		for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		{
			Column *column = describe_column(hierarchy, member, index, i);

			if (column != NULL)
				columns = lappend(columns, column);
		}
		if (columns == NIL)
		{
			dpp_index_close(index);
			continue;
		}

		DppBrin *brin = palloc0(sizeof(DppBrin));

		brin->ranges = (DppRanges){&range_methods, oid};
		brin->heap = member;
		brin->snapshot = snapshot;
		brin->columns = columns;
		attach_index(brin, index);
		brin->context =
			AllocSetContextCreate(CurrentMemoryContext, "pg_dpp summary", ALLOCSET_SMALL_SIZES);
		result = lappend(result, brin);
	}
	return result;
}

/* The columns that the member's BRIN indexes tell about. */
static Bitmapset *
summarized_columns(const DppTable *table, Relation member)
{
	return dpp_indexed_columns(table, member, &any_key);
}

const DppConsumer dpp_brin_consumer = {
	.name = "brin",
	.grain = DPP_SKIPS_BLOCKS,
	.columns = summarized_columns,
	.open_ranges = open_indexes,
};
