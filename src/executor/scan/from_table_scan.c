/*
 * from_table_scan.c
 *	  The row source of last resort: the table's own sequential scan.
 *
 * It serves other access methods than the heap, scrollable cursors and
 * EvalPlanQual.  It skips no block, and tests each row in its slot.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "miscadmin.h"

#include "pg_dpp/executor/row_source.h"

typedef struct TableScan
{
	TableScanDesc desc;
	BlockNumber block; /* of the last row */
} TableScan;

/* Accepts every run. */
static bool
start_table_scan(DppScanState *scan, void **state)
{
	TableScan *own = *state;

	if (own == NULL)
	{
		own = palloc(sizeof(TableScan));
		own->desc = scan->parallel != NULL ?
						table_beginscan_parallel(scan->relation, scan->parallel) :
						table_beginscan(scan->relation, scan->snapshot, 0, NULL);
		*state = own;
	}
	else
		table_rescan(own->desc, NULL);
	own->block = InvalidBlockNumber;
	return true;
}

/* Under EvalPlanQual there is no sieve, as filters made for a row's old version must not apply. */
static bool
next_row(DppScanState *scan, void *state)
{
	TableScan *own = state;
	ScanState *ss = &scan->node.css.ss;

	while (scan->sieve == NULL || dpp_scan_keeps_going(scan))
	{
		if (!table_scan_getnextslot(own->desc, ss->ps.state->es_direction, ss->ss_ScanTupleSlot))
			break;

		BlockNumber block = ItemPointerGetBlockNumberNoCheck(&ss->ss_ScanTupleSlot->tts_tid);

		if (block != own->block && !dpp_scan_may_read_page(scan))
			break;
		own->block = block;
		if (scan->sieve == NULL || dpp_scan_slot_passes(scan))
			return true;
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

/* The access method keeps its last page pinned until the next run, as it does for a Seq Scan. */
static void
stop_table_scan(DppScanState *scan, void *state)
{
}

static void
end_table_scan(DppScanState *scan, void *state)
{
	table_endscan(((TableScan *) state)->desc);
}

const DppRowSource dpp_from_table_scan = {
	.start = start_table_scan,
	.next = next_row,
	.stop = stop_table_scan,
	.end = end_table_scan,
};
