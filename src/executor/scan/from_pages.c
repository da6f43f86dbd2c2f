/*
 * from_pages.c
 *	  The row source that reads a heap a page at a time.
 *
 * The rows of a page are tested together where they lie, so only the survivors
 * reach a slot.  In
 *
 *		SELECT ... FROM sales JOIN shops USING (shop) WHERE region = 3
 *
 * a page of "sales" costs one pass over its line pointers, one over "shop" and
 * one over the filter, however few of its rows belong to that region.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/predicate.h"

#include "pg_dpp/executor/row_source.h"

typedef struct Pages
{
	DppBlocks *blocks;
	Buffer buffer;		/* the batch's page */
	Buffer next_buffer; /* pinned early, so that it can be prefetched */
	int next;			/* the batch's rows from here to before "count" are still to come */
	int count;
	HeapTupleData tuple;
} Pages;

static void
release_page(Pages *pages)
{
	if (BufferIsValid(pages->buffer))
		ReleaseBuffer(pages->buffer);
	pages->buffer = InvalidBuffer;
	pages->next = pages->count = 0;
}

/* Pins the next page.  Its line pointers are wanted first, and its rows lie from the end down. */
static void
look_ahead(Pages *pages, DppBatch *batch)
{
	dpp_batch_prefetch(batch);
	pages->next_buffer = dpp_blocks_next(pages->blocks);
	batch->cold_bytes = 0;
	if (!BufferIsValid(pages->next_buffer))
		return;
	batch->next_page = BufferGetPage(pages->next_buffer);
	batch->cold_bytes = BLCKSZ;
	for (int offset = 0; offset < DPP_PREFETCH_PORTION / 4; offset += DPP_PREFETCH_STRIDE)
		dpp_prefetch(batch->next_page + offset);
	dpp_batch_prefetch(batch);
}

static bool
start_pages(DppScanState *scan, void **state)
{
	if (!scan->is_plain)
		return false;

	Pages *pages = *state;

	if (pages == NULL)
	{
		*state = pages = palloc0(sizeof(Pages));
		pages->blocks = dpp_blocks_create(scan->relation, scan->sieve, scan->spec.reorder,
										  outerPlanState(scan));
		pages->tuple.t_tableOid = RelationGetRelid(scan->relation);
	}

	/* As for any sequential scan, this covers the blocks that are skipped. */
	PredicateLockRelation(scan->relation, scan->snapshot);
	pgstat_count_heap_scan(scan->relation);
	dpp_blocks_start(pages->blocks, scan->parallel, scan->claims);
	scan->batch->slot = NULL;
	scan->batch->cold_bytes = 0;
	look_ahead(pages, scan->batch);
	return true;
}

/* Moves to the next page with a row that passes the sieve.  Returns false if there is none. */
static pg_noinline bool
next_page(DppScanState *scan, Pages *pages)
{
	MemoryContext old = MemoryContextSwitchTo(scan->node.css.ss.ps.state->es_query_cxt);
	DppBatch *batch = scan->batch;

	do
	{
		CHECK_FOR_INTERRUPTS();
		release_page(pages);
		if (!BufferIsValid(pages->next_buffer) || !dpp_scan_keeps_going(scan) ||
			!dpp_scan_may_read_page(scan))
			break;

		pages->buffer = pages->next_buffer;
		pages->next_buffer = InvalidBuffer;
		look_ahead(pages, batch);
		dpp_page_load(batch, scan->relation, pages->buffer, scan->snapshot);
		dpp_batch_prefetch(batch);

		int rejected = dpp_batch_filter(batch, scan->sieve);

		InstrCountFiltered1(scan, rejected);
		pages->count = batch->count;
	} while (pages->count == 0);

	if (pages->count > 0)
		ItemPointerSetBlockNumber(&pages->tuple.t_self, BufferGetBlockNumber(pages->buffer));
	MemoryContextSwitchTo(old);
	return pages->count > 0;
}

static bool
next_row(DppScanState *scan, void *state)
{
	Pages *pages = state;

	if (pages->next == pages->count && !next_page(scan, pages))
		return false;

	uint32 item = scan->batch->items[pages->next++];
	Page page = scan->batch->page;

	pages->tuple.t_data = DPP_ITEM_TUPLE(page, item);
	pages->tuple.t_len = ItemIdGetLength(PageGetItemId(page, DPP_ITEM_NUMBER(item)));
	ItemPointerSetOffsetNumber(&pages->tuple.t_self, DPP_ITEM_NUMBER(item));
	ExecStoreBufferHeapTuple(&pages->tuple, scan->node.css.ss.ss_ScanTupleSlot, pages->buffer);
	return true;
}

static void
stop_pages(DppScanState *scan, void *state)
{
	Pages *pages = state;

	release_page(pages);
	if (BufferIsValid(pages->next_buffer))
		ReleaseBuffer(pages->next_buffer);
	pages->next_buffer = InvalidBuffer;
	scan->batch->cold_bytes = 0;
	dpp_blocks_stop(pages->blocks);
}

const DppRowSource dpp_from_pages = {.start = start_pages, .next = next_row, .stop = stop_pages};
