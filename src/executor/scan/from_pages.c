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
 *
 * A block goes through these steps, and may drop out at the first two:
 *
 *	blocks.c		hands it out, unless the facts about its range rule it out
 *	narrow.c		tests its rows in vectors, if there are any
 *	the stream		reads it, and some blocks after it
 *	look_ahead()	has the processor fetch what will be needed of the page
 *	load_page()		finds its visible rows, learns from them, and tests them
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/learned.h"
#include "pg_dpp/executor/root.h"
#include "pg_dpp/executor/row_source.h"
#include "pg_dpp/settings.h"

/*
 * Pages are pinned ahead of their turn, to be prefetched.  One is enough for a
 * page that is read whole.  Of a narrowed one we must first get the line
 * pointers, and only a turn later can ask for the rows that they point to.
 */
#define MAX_AHEAD 2

typedef struct PinnedPage
{
	Buffer buffer;
	DppPageNote note;
} PinnedPage;

typedef struct Pages
{
	MemoryContext run_context;
	DppBlocks *blocks;
	BlockNumber first_blocks; /* that have been read already */
	DppLearner *learner;	  /* both NULL if the run neither learns nor uses vectors */
	DppNarrower *narrower;
	DppBlockStream stream;

	PinnedPage ahead[MAX_AHEAD];
	int nahead;
	bool pins_ahead;
	bool has_all_pinned; /* the stream has ended */
	bool was_empty;		 /* the last page had no visible row, so the next may have none either */

	Buffer buffer; /* the batch's page */
	int next;	   /* the batch's rows from here to before "count" are still to come */
	int count;
	HeapTupleData tuple;
} Pages;

/* Names the next block to the stream, and writes its note.  The sieve is fresh. */
static BlockNumber
name_block(void *arg, void *note_arg)
{
	Pages *pages = arg;
	DppPageNote *note = note_arg;
	BlockNumber block;

	note->is_narrowed = false;
	note->lesson.summaries = 0;
	do
		block = dpp_blocks_next(pages->blocks);
	while (block < pages->first_blocks || (block != InvalidBlockNumber && pages->narrower != NULL &&
										   !dpp_narrower_note(pages->narrower, block, note)));
	return block;
}

/* Pins one more page, and prefetches its line pointers.  Returns false if there is none. */
static bool
pin_page(Pages *pages)
{
	PinnedPage *pinned = &pages->ahead[pages->nahead];

	Assert(pages->nahead < MAX_AHEAD);
	if (pages->has_all_pinned)
		return false;
	pinned->buffer = dpp_block_stream_next(&pages->stream, &pinned->note);
	pages->has_all_pinned = !BufferIsValid(pinned->buffer);
	if (pages->has_all_pinned)
		return false;
	pages->nahead++;

	Page page = BufferGetPage(pinned->buffer);

	if (pinned->note.is_narrowed)
		dpp_page_prefetch_items(page, &pinned->note.candidates);
	else
		for (int offset = 0; offset < DPP_PREFETCH_PORTION / 4; offset += DPP_PREFETCH_STRIDE)
			dpp_prefetch(page + offset);
	return true;
}

/* Pins the next page, and starts to prefetch its rows. */
static void
look_ahead(Pages *pages, DppBatch *batch)
{
	const PinnedPage *next = &pages->ahead[0];

	dpp_batch_prefetch(batch);
	batch->cold_bytes = 0;
	if (!pages->pins_ahead || (pages->nahead == 0 && !pin_page(pages)))
		return;
	if (next->note.is_narrowed)
	{
		dpp_page_prefetch_rows(BufferGetPage(next->buffer), &next->note.candidates);
		pin_page(pages);
		return;
	}

	/* A page's rows lie from its end down. */
	batch->next_page = BufferGetPage(next->buffer);
	batch->cold_bytes = pages->was_empty ? 0 : BLCKSZ;
	dpp_batch_prefetch(batch);
}

/*
 * Sets up learning and vectors if the plan allows them.  It does not for a table
 * that hides rows, since the time and the counts of a later scan would tell what
 * the hidden rows hold.
 */
static void
start_learning(DppScanState *scan, Pages *pages)
{
	DppSieve *sieve = scan->sieve;

	if (!(sieve->spec->consumers & dpp_learned_consumers()) ||
		(dpp_blocks_count(pages->blocks) < DPP_MIN_SUMMARIZED_BLOCKS && !dpp_force) ||
		!dpp_may_use_learned(scan->relation, scan->snapshot) || !dpp_store_is_ready())
		return;

	MemoryContext old = MemoryContextSwitchTo(pages->run_context);

	pages->learner = dpp_learner_create(RelationGetRelid(sieve->hierarchy.root), scan->relation,
										scan->batch->layout, sieve->hierarchy.columns, false);
	pages->narrower = dpp_narrower_create(pages->learner, sieve, &scan->node.css.ss.ps);
	MemoryContextSwitchTo(old);
}

/* Makes what is kept from run to run. */
static Pages *
create_pages(DppScanState *scan)
{
	Pages *pages = palloc0(sizeof(Pages));

	pages->run_context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp scan", ALLOCSET_SMALL_SIZES);
	pages->blocks = dpp_blocks_create(scan->relation, scan->sieve, scan->spec.reorder,
									  outerPlanState(scan), pages->run_context);
	pages->stream = (DppBlockStream){.relation = scan->relation,
									 .next_block = name_block,
									 .arg = pages,
									 .note_size = sizeof(DppPageNote)};
	pages->tuple.t_tableOid = RelationGetRelid(scan->relation);

	/*
	 * A temporary table's few buffers would run out among scans that are left early.  And a
	 * standby ends the session of an idle portal that pins a page which VACUUM has cleaned.
	 */
	pages->pins_ahead =
		!RelationUsesLocalBuffers(scan->relation) &&
		!(RecoveryInProgress() && dpp_other_commands_may_run(scan->node.css.ss.ps.state));
	return pages;
}

/* Accepts every run of a plain scan. */
static bool
start_pages(DppScanState *scan, void **state)
{
	if (!scan->is_plain)
		return false;
	if (*state == NULL)
		*state = create_pages(scan);

	Pages *pages = *state;

	/* As for any sequential scan, this covers the blocks that are skipped. */
	PredicateLockRelation(scan->relation, scan->snapshot);
	if (outerPlanState(scan) == NULL)
		pgstat_count_heap_scan(scan->relation);
	pages->first_blocks = scan->first_blocks;
	dpp_blocks_start(pages->blocks, scan->parallel, scan->claims);
	start_learning(scan, pages);

	if (dpp_blocks_are_many(pages->blocks) && pages->stream.strategy == NULL)
		pages->stream.strategy = GetAccessStrategy(BAS_BULKREAD);
	pages->stream.is_sequential = pages->narrower == NULL && !dpp_blocks_have_gaps(pages->blocks);
	pages->has_all_pinned = false;
	scan->batch->slot = NULL;
	scan->batch->cold_bytes = 0;
	look_ahead(pages, scan->batch);
	return true;
}

static void
release_page(Pages *pages)
{
	if (BufferIsValid(pages->buffer))
		ReleaseBuffer(pages->buffer);
	pages->buffer = InvalidBuffer;
	pages->next = pages->count = 0;
}

/* Fills the batch with those rows of the next page that pass the sieve. */
static void
load_page(DppScanState *scan, Pages *pages)
{
	DppBatch *batch = scan->batch;
	DppPageNote note = pages->ahead[0].note;

	pages->buffer = pages->ahead[0].buffer;
	for (int i = 1; i < pages->nahead; i++)
		pages->ahead[i - 1] = pages->ahead[i];
	pages->nahead--;
	look_ahead(pages, batch);

	BlockNumber block = BufferGetBlockNumber(pages->buffer);

	dpp_page_load(batch, scan->relation, pages->buffer, scan->snapshot,
				  note.is_narrowed ? &note.candidates : NULL);
	pages->was_empty = batch->count == 0;
	dpp_batch_prefetch(batch);
	if (!note.is_narrowed && note.lesson.summaries != 0)
		dpp_learner_study(pages->learner, &note.lesson, block, batch);

	int rejected = dpp_batch_filter(batch, scan->sieve, note.is_narrowed ? note.applied : 0);

	InstrCountFiltered1(scan, rejected);
	pages->count = batch->count;
	ItemPointerSetBlockNumber(&pages->tuple.t_self, block);
}

/* Moves to the next page with a row that passes the sieve.  Returns false if there is none. */
static pg_noinline bool
next_page(DppScanState *scan, Pages *pages)
{
	MemoryContext old = MemoryContextSwitchTo(scan->node.css.ss.ps.state->es_query_cxt);

	do
	{
		CHECK_FOR_INTERRUPTS();
		release_page(pages);
		if ((pages->nahead == 0 && pages->has_all_pinned) || !dpp_scan_keeps_going(scan) ||
			(pages->nahead == 0 && !pin_page(pages)) || !dpp_scan_may_read_page(scan))
			break;
		load_page(scan, pages);
	} while (pages->count == 0);
	MemoryContextSwitchTo(old);
	return pages->count > 0;
}

/* The slot takes a pin of its own, so its row outlasts our move to the next page. */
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

/* Releases every pin, and publishes what was learned about the last range. */
static void
stop_pages(DppScanState *scan, void *state)
{
	Pages *pages = state;

	release_page(pages);
	while (pages->nahead > 0)
		ReleaseBuffer(pages->ahead[--pages->nahead].buffer);
	scan->batch->cold_bytes = 0;
	dpp_block_stream_stop(&pages->stream);
	dpp_blocks_stop(pages->blocks);
	if (pages->learner != NULL)
		dpp_learner_finish(pages->learner);
	pages->learner = NULL;
	pages->narrower = NULL;
	MemoryContextReset(pages->run_context);
}

const DppRowSource dpp_from_pages = {.start = start_pages, .next = next_row, .stop = stop_pages};
