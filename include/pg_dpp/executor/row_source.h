/*
 * row_source.h
 *	  Where a DppScan gets its rows.
 *
 * A "row source" is one way to read a table: a page of the heap at a time, say,
 * or a row at a time through the access method.  Each is one file in
 * src/executor/scan, and one row of the table in scan.c.
 *
 * The choice is made anew for each run of each scan, when its first row is
 * asked for, so it can depend on the filters that have arrived and on the
 * partition at hand.  The sources are asked in the order of the table, and the
 * first that accepts delivers the whole run.
 */
#ifndef DPP_EXECUTOR_ROW_SOURCE_H
#define DPP_EXECUTOR_ROW_SOURCE_H

#include "pg_dpp/executor/batch.h"
#include "pg_dpp/executor/blocks.h"
#include "pg_dpp/executor/pieces.h"
#include "pg_dpp/executor/scan.h"

#define DPP_MAX_ROW_SOURCES 4

typedef struct DppScanState
{
	DppSieveNode node;
	DppScanSpec spec;

	/* These are set before a source is asked. */
	Relation relation;
	Snapshot snapshot;
	DppSieve *sieve; /* NULL under EvalPlanQual */
	DppBatch *batch; /* likewise */

	/*
	 * The table is a heap, the snapshot is an MVCC one, and the scan runs
	 * forwards and not under EvalPlanQual.  Only the last source does without.
	 */
	bool is_plain;
	BlockNumber first_blocks; /* that this run reads plainly; see from_first_blocks.c */

	/* In shared memory, if the participants of a parallel plan share the rows. */
	ParallelTableScanDesc parallel;
	DppChunkClaims *claims;

	/* The rest belongs to scan.c. */
	DppRisk qual_risk;
	DppPiece piece;	  /* the table, if the sieve is the scan's own, */
	uint64 judged_at; /* and the version of the sieve that last judged it */
	bool has_run;
	bool has_ended;
	const struct DppRowSource *source; /* of this run, once it has started */
	void *source_state;
	void *states[DPP_MAX_ROW_SOURCES];
} DppScanState;

typedef struct DppRowSource
{
	/*
	 * Starts a run, or returns false to leave it to the next source.  The sieve is
	 * fresh unless there are first_blocks, and the memory context lasts as long as the query.
	 * *state is NULL the first time, and is kept from run to run.
	 *
	 * Participants that share the rows must all choose the same source, or
	 * some rows would come twice.
	 */
	bool (*start)(DppScanState *scan, void **state);

	/*
	 * Stores the next row in the scan slot, or returns false at the end.  It
	 * must return every visible row that passes the sieve, and may return any
	 * other visible row.  The node applies the qual and the projection.
	 *
	 * Other nodes run between two calls and may free a filter, so a source
	 * calls dpp_scan_keeps_going() before it looks at a region again.
	 */
	bool (*next)(DppScanState *scan, void *state);

	/* Ends a run, perhaps early, and releases its pins.  The slot is empty by then. */
	void (*stop)(DppScanState *scan, void *state);

	/* If not NULL, releases what was kept between runs, when the node ends. */
	void (*end)(DppScanState *scan, void *state);
} DppRowSource;

extern const DppRowSource dpp_from_first_blocks;
extern const DppRowSource dpp_from_pages;
extern const DppRowSource dpp_from_table_scan;

/* from_first_blocks.c */
extern BlockNumber dpp_blocks_for_first_run(const DppScanState *scan);
extern BlockNumber dpp_blocks_for_next_run(const DppScanState *scan);

/* scan.c */
extern bool dpp_scan_keeps_going(DppScanState *scan);
extern bool dpp_scan_may_read_page(DppScanState *scan);
extern bool dpp_scan_slot_passes(DppScanState *scan);

#endif /* DPP_EXECUTOR_ROW_SOURCE_H */
