/*
 * batch.h
 *	  Testing the rows of a page where they lie.
 */
#ifndef DPP_EXECUTOR_BATCH_H
#define DPP_EXECUTOR_BATCH_H

#include "access/htup_details.h"
#include "storage/bufpage.h"

#include "pg_dpp/executor/sieve.h"
#include "pg_dpp/summary/vector.h"

/* Rows that are tested together.  They lie on one page, in one slot, or in vectors. */
typedef struct DppBatch
{
	Page page;
	int line_pointers; /* that the page had when it was loaded */
	bool is_whole;	   /* the page was all-visible, and the batch got every row on it */
	const char *next_page;
	int cold_bytes; /* of the next page, from its start */
	struct DppLayout *layout;

	TupleTableSlot *slot;

	const DppVector **vectors; /* for each column of the root that is read, from the first */

	int count;
	uint32 items[MaxHeapTuplesPerPage]; /* see DPP_ITEM; or else positions in the vectors */
} DppBatch;

/* Some line pointers of a page, the first in the lowest bit. */
typedef struct DppItemSet
{
	uint64 words[(MaxHeapTuplesPerPage + 63) / 64];
} DppItemSet;

/* Some conjuncts of a sieve.  Two may share a bit, so a set must only ever spare a test. */
typedef uint64 DppConjunctSet;

#define DPP_CONJUNCT_BIT(conjunct) ((DppConjunctSet) 1 << ((conjunct)->spec->id & 63))

#define DPP_ITEM(number, offset) ((uint32) (number) << 16 | (offset))
#define DPP_ITEM_NUMBER(item) ((OffsetNumber) ((item) >> 16))
#define DPP_ITEM_TUPLE(page, item) ((HeapTupleHeader) ((char *) (page) + (uint16) (item)))

/*
 * Most of a scan's time is spent waiting for memory.  A processor has only so
 * many loads under way, so the next page is asked for in several portions,
 * between the steps of the work on this one.
 */
#define DPP_PREFETCH_STRIDE 64
#define DPP_PREFETCH_PORTION (24 * DPP_PREFETCH_STRIDE)

static inline void
dpp_batch_prefetch(DppBatch *batch)
{
	int end = Max(batch->cold_bytes - DPP_PREFETCH_PORTION, 0);

	for (int offset = batch->cold_bytes; offset > end; offset -= DPP_PREFETCH_STRIDE)
		dpp_prefetch(batch->next_page + offset - DPP_PREFETCH_STRIDE);
	batch->cold_bytes = end;
}

/* The least and the greatest value of an interval of integers, whose bounds are never open. */
static inline void
dpp_interval_integers(const DppInterval *interval, int64 *low, int64 *high)
{
	Assert(interval->low.edge != DPP_JUST_ABOVE && interval->high.edge != DPP_JUST_BELOW);
	*low = DPP_IS_FINITE(interval->low) ? DatumGetInt64(interval->low.value) : PG_INT64_MIN;
	*high = DPP_IS_FINITE(interval->high) ? DatumGetInt64(interval->high.value) : PG_INT64_MAX;
}

/* page.c */
extern void dpp_page_load(DppBatch *batch, Relation relation, Buffer buffer, Snapshot snapshot,
						  const DppItemSet *candidates);
extern void dpp_page_prefetch_items(Page page, const DppItemSet *items);
extern void dpp_page_prefetch_rows(Page page, const DppItemSet *items);

/* columns.c */
extern struct DppLayout *dpp_layout_create(TupleDesc root, Relation member);
extern AttrNumber dpp_layout_column(const struct DppLayout *layout, AttrNumber column);
extern bool dpp_batch_column(const DppBatch *batch, AttrNumber column, bool as_integers,
							 Datum *values, uint8 *states);

/* What dpp_batch_column() found in a row. */
#define DPP_HAS_VALUE 0
#define DPP_HAS_NULL 1
#define DPP_NOT_AT_HAND 2

/* Up to so many intervals are tried one after another, which beats a search by function calls. */
#define DPP_MAX_LISTED_INTERVALS 16

/* values.c */
extern void dpp_values_test(const DppRegion *region, Datum *values, const uint8 *states, int count,
							bool *passes);

/* rows.c */
extern bool dpp_conjunct_is_due(DppConjunct *conjunct, int rows);
extern void dpp_conjunct_apply(DppConjunct *conjunct, DppBatch *batch);
extern bool dpp_conjunct_record(DppConjunct *conjunct, int tested, int kept);
extern void dpp_conjuncts_sort(DppSieve *sieve);
extern int dpp_batch_filter(DppBatch *batch, DppSieve *sieve, DppConjunctSet applied);

#endif /* DPP_EXECUTOR_BATCH_H */
