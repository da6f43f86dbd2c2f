/*
 * from_first_blocks.c
 *	  The row source for a run that is likely to end at one of its first rows.
 *
 * In a subquery that runs for each of many rows, such as
 *
 *		(SELECT id FROM orders WHERE shop = s.shop AND placed::date >= $1 LIMIT 1)
 *
 * a run may take less time than from_pages.c needs to open its indexes, pin pages
 * ahead and test a whole page.  Estimates do not tell, but the last run does.  If
 * that was left within the table's first blocks, the next reads those as the server
 * would, and turns to from_pages.c only for the rest.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"

#include "pg_dpp/executor/row_source.h"

/* Reading this many takes several times as long as starting to skip. */
#define FIRST_BLOCKS 4

typedef struct FirstBlocks
{
	TableScanDesc desc;
	bool is_past_them;
	void *pages; /* the state of dpp_from_pages */
} FirstBlocks;

/* Is there a row in the scan slot, and is it from the first blocks? */
static bool
is_in_first_blocks(const DppScanState *scan)
{
	const TupleTableSlot *slot = scan->node.css.ss.ss_ScanTupleSlot;

	return !TTS_EMPTY(slot) && ItemPointerGetBlockNumberNoCheck(&slot->tts_tid) < FIRST_BLOCKS;
}

/* Is a run of a whole table, in its own order, being left in the first blocks? */
bool
dpp_scan_run_is_brief(const DppScanState *scan)
{
	return is_in_first_blocks(scan) && scan->is_plain && scan->parallel == NULL &&
		   !scan->spec.reorder && !scan->spec.has_budget && outerPlanState(scan) == NULL;
}

/* Accepts each run after a brief one.  The sieve need not be fresh. */
static bool
start_first_blocks(DppScanState *scan, void **state)
{
	FirstBlocks *own = *state;

	if (!scan->was_brief)
		return false;
	if (own == NULL)
	{
		own = palloc0(sizeof(FirstBlocks));
		own->desc = table_beginscan_strat(scan->relation, scan->snapshot, 0, NULL, true, false);
		*state = own;
	}
	heap_setscanlimits(own->desc, 0, FIRST_BLOCKS);
	own->is_past_them = false;
	return true;
}

/* The rows of the first blocks are not tested, and are left out when they come again. */
static bool
next_row(DppScanState *scan, void *state)
{
	FirstBlocks *own = state;
	ScanState *ss = &scan->node.css.ss;

	if (!own->is_past_them)
	{
		if (table_scan_getnextslot(own->desc, ForwardScanDirection, ss->ss_ScanTupleSlot))
			return true;

		MemoryContext old = MemoryContextSwitchTo(ss->ps.state->es_query_cxt);

		own->is_past_them = dpp_scan_keeps_going(scan) && dpp_from_pages.start(scan, &own->pages);
		MemoryContextSwitchTo(old);
	}
	while (own->is_past_them && dpp_from_pages.next(scan, own->pages))
		if (!is_in_first_blocks(scan))
			return true;
	return false;
}

static void
stop_first_blocks(DppScanState *scan, void *state)
{
	FirstBlocks *own = state;

	/* This lets go of the page, and readies the next run. */
	table_rescan(own->desc, NULL);
	if (own->is_past_them)
		dpp_from_pages.stop(scan, own->pages);
}

static void
end_first_blocks(DppScanState *scan, void *state)
{
	table_endscan(((FirstBlocks *) state)->desc);
}

const DppRowSource dpp_from_first_blocks = {
	.start = start_first_blocks,
	.next = next_row,
	.stop = stop_first_blocks,
	.end = end_first_blocks,
};
