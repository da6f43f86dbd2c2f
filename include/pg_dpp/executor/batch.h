/*
 * batch.h
 *	  Testing the rows of a page where they lie.
 */
#ifndef DPP_EXECUTOR_BATCH_H
#define DPP_EXECUTOR_BATCH_H

#include "access/htup_details.h"
#include "storage/bufpage.h"

#include "pg_dpp/executor/sieve.h"

/* The visible rows of one page, or else the one row in a slot. */
typedef struct DppBatch
{
	Page page;
	const char *next_page;
	int cold_bytes; /* of the next page, from its start */
	TupleTableSlot *slot;
	struct DppLayout *layout;
	int count;
	uint32 items[MaxHeapTuplesPerPage]; /* see DPP_ITEM */
} DppBatch;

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

/* page.c */
extern void dpp_page_load(DppBatch *batch, Relation relation, Buffer buffer, Snapshot snapshot);
extern struct DppLayout *dpp_layout_create(Relation root, Relation member);
extern bool dpp_batch_column(const DppBatch *batch, AttrNumber column, bool as_integers,
							 Datum *values, uint8 *states);

/* What dpp_batch_column() found in a row. */
#define DPP_HAS_VALUE 0
#define DPP_HAS_NULL 1
#define DPP_NOT_AT_HAND 2

/* rows.c */
extern int dpp_row_test_cost(Expr *conjunct);
extern int dpp_batch_filter(DppBatch *batch, DppSieve *sieve);

#endif /* DPP_EXECUTOR_BATCH_H */
