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
 *
 * A first run does so under a LIMIT, in a cursor or a subplan, and for a caller that asks
 * for few rows, as SELECT INTO and an SQL function do.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"

#include "pg_dpp/executor/row_source.h"
#include "pg_dpp/settings.h"

/* Reading this many takes several times as long as starting to skip. */
#define FIRST_BLOCKS 4

/* After this many, starting to skip is a small part of a run. */
#define MAX_FIRST_BLOCKS 16

/* A FOR loop of PL/pgSQL starts with this many rows. */
#define FEW_ROWS 10

typedef struct FirstBlocks
{
	TableScanDesc desc;
	bool is_past_them;
	void *pages; /* the state of dpp_from_pages */
} FirstBlocks;

static ExecutorRun_hook_type previous_run;

/* The query that was run last, if its caller asked for few rows.  It is only compared. */
static const EState *asked_for_few;

static void
run_executor(QueryDesc *query, ScanDirection direction, uint64 count DPP_RUN_PARAMETERS)
{
	ExecutorRun_hook_type next = previous_run != NULL ? previous_run : standard_ExecutorRun;

	asked_for_few = count > 0 && count <= FEW_ROWS ? query->estate : NULL;
	next(query, direction, count DPP_RUN_ARGUMENTS);
}

void
dpp_first_blocks_init(void)
{
	previous_run = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
}

/* The block of the row in the scan slot.  Without a row, one that is beyond all others. */
static BlockNumber
current_block(const DppScanState *scan)
{
	const TupleTableSlot *slot = scan->node.css.ss.ss_ScanTupleSlot;

	return TTS_EMPTY(slot) ? InvalidBlockNumber : ItemPointerGetBlockNumberNoCheck(&slot->tts_tid);
}

/* Does one process read the whole table, in its own order? */
static bool
starts_at_first_block(const DppScanState *scan)
{
	return scan->is_plain && !scan->spec.is_partial && !scan->spec.reorder &&
		   !scan->spec.has_budget && outerPlanState(scan) == NULL;
}

/* How many blocks the first run is to read plainly.  Among partitions, each would pay for that. */
BlockNumber
dpp_blocks_for_first_run(const DppScanState *scan)
{
	if (scan->spec.sieve == NULL || !starts_at_first_block(scan) || dpp_force)
		return 0;
	return scan->spec.sieve->may_end_soon ||
				   (scan->spec.is_streamed && asked_for_few == scan->node.css.ss.ps.state) ?
			   FIRST_BLOCKS :
			   0;
}

/* The same for the run after the one that is being left. */
BlockNumber
dpp_blocks_for_next_run(const DppScanState *scan)
{
	BlockNumber block = current_block(scan);

	if (block >= MAX_FIRST_BLOCKS || !starts_at_first_block(scan))
		return 0;
	return Max(scan->first_blocks, Max(block + 1, FIRST_BLOCKS));
}

/* Accepts each run that has first blocks.  The sieve need not be fresh. */
static bool
start_first_blocks(DppScanState *scan, void **state)
{
	FirstBlocks *own = *state;

	if (scan->first_blocks == 0)
		return false;
	if (own == NULL)
	{
		own = palloc0(sizeof(FirstBlocks));
		own->desc = table_beginscan_strat(scan->relation, scan->snapshot, 0, NULL, true, false);
		*state = own;
	}
	else
		pgstat_count_heap_scan(scan->relation);

	/* Given a limit beyond the table's end, some versions stop too soon. */
	heap_setscanlimits(own->desc, 0,
					   Min(scan->first_blocks, ((HeapScanDesc) own->desc)->rs_nblocks));
	own->is_past_them = false;
	return true;
}

/* The rows of the first blocks are not tested.  from_pages.c leaves those blocks out. */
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

		own->is_past_them = dpp_scan_keeps_going(scan);

		DppScanCounts use = dpp_scan_counts(scan->relation);

		/* The statistics have counted this scan already. */
		own->is_past_them = own->is_past_them && dpp_from_pages.start(scan, &own->pages);
		dpp_restore_scan_counts(scan->relation, use);
		MemoryContextSwitchTo(old);
	}
	return own->is_past_them && dpp_from_pages.next(scan, own->pages);
}

static void
stop_first_blocks(DppScanState *scan, void *state)
{
	FirstBlocks *own = state;
	DppScanCounts use = dpp_scan_counts(scan->relation);

	/* This lets go of the page, and readies a next run, which may never come. */
	table_rescan(own->desc, NULL);
	dpp_restore_scan_counts(scan->relation, use);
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
