/*
 * index_rows.c
 *	  Testing the rows of an index, index-only or bitmap scan of the server's.
 *
 *	Hash Join
 *	  Unique
 *		DppPrune			Optional Conjunct: shop = ANY (filter 1)
 *		  Index Scan using sales_day_idx
 *
 * The index knows nothing of "shop", so the scan reads all its rows.  But those
 * that fail the filter need not go through the nodes between the scan and the join.
 *
 * A row is tested after the scan has returned it, in the slot where the scan keeps
 * the table's row.  One row at a time costs several times as much as in a page, so
 * the tests pause unless they remove a good part of the rows.
 */
#include "postgres.h"

#include "access/tupdesc.h"
#include "miscadmin.h"

#include "pg_dpp/executor/batch.h"
#include "pg_dpp/executor/narrow.h"
#include "pg_dpp/settings.h"

/* A scan that is expected to return fewer rows is left alone. */
#define MIN_TESTED_ROWS 1000

/* The tests go on if they remove this many rows of a window. */
#define WINDOW_ROWS 128
#define MIN_REMOVED_ROWS (WINDOW_ROWS / 2)
#define FIRST_PAUSE_ROWS (8 * WINDOW_ROWS)
#define LONGEST_PAUSE_ROWS (256 * WINDOW_ROWS)

/*
 * After this many rows in a row have failed, one is let through.  A merge join or a
 * merge under a LIMIT ends when it sees a row that is too great, and would otherwise
 * have us read on to the end in search of one that passes.
 */
#define MAX_WITHHELD_ROWS 64

struct DppRowTester
{
	DppSieve *sieve;
	ScanState *scan;
	DppBatch *batch;
	List *index_columns; /* of an index-only scan: the table's column for each, or zero */
	int tested;			 /* in this window */
	int removed;
	int pause_left;
	int next_pause;
};

/* Can the rows of this scan be tested, and are they enough to repay it? */
bool
dpp_has_testable_rows(const Plan *scan)
{
	return (IsA(scan, IndexScan) || IsA(scan, IndexOnlyScan) || IsA(scan, BitmapHeapScan)) &&
		   (dpp_force || scan->plan_rows >= MIN_TESTED_ROWS);
}

/*
 * Gives an index-only scan a slot in the table's layout.  Returns false if the index
 * cannot return a column that a conjunct reads, which would then pass for NULL.
 */
static bool
map_index_columns(DppRowTester *tester)
{
	TupleDesc root = dpp_root_columns(&tester->sieve->hierarchy, tester->scan->ss_currentRelation);
	TupleDesc member = RelationGetDescr(tester->scan->ss_currentRelation);
	Bitmapset *returned = NULL;

	foreach_node(TargetEntry, entry, ((IndexOnlyScan *) tester->scan->ps.plan)->indextlist)
	{
		AttrNumber column =
			IsA(entry->expr, Var) && !entry->resjunk ? Max(((Var *) entry->expr)->varattno, 0) : 0;

		tester->index_columns = lappend_int(tester->index_columns, column);
		if (column != InvalidAttrNumber)
			returned = bms_add_member(returned, dpp_same_column(member, column, root));
	}
	foreach_ptr(DppConjunct, conjunct, tester->sieve->for_rows)
		if (!bms_is_subset(dpp_columns_read((Node *) conjunct->spec->expr), returned))
			return false;

	tester->batch->slot = ExecInitExtraTupleSlot(tester->scan->ps.state, member, &TTSOpsVirtual);
	ExecStoreAllNullTuple(tester->batch->slot);
	return true;
}

/* Returns NULL if the scan's rows are not to be tested.  The result lives in the current context. */
DppRowTester *
dpp_row_tester_create(PlanState *scan, DppSieve *sieve)
{
	bool has_optional = false;

	/* A row that the scan returns has passed the required conjuncts. */
	foreach_ptr(DppConjunct, conjunct, sieve->for_rows)
		has_optional |= !conjunct->spec->is_required;

	/* Up to PostgreSQL 17, a bitmap scan that needs no column returns rows of NULLs. */
	if (!has_optional || !dpp_has_testable_rows(scan->plan) || scan->plan->targetlist == NIL)
		return NULL;

	DppRowTester *tester = palloc0(sizeof(DppRowTester));

	tester->sieve = sieve;
	tester->scan = (ScanState *) scan;
	tester->batch = palloc0(sizeof(DppBatch));
	tester->batch->slot = tester->scan->ss_ScanTupleSlot;
	tester->batch->layout =
		dpp_layout_create(dpp_root_columns(&sieve->hierarchy, tester->scan->ss_currentRelation),
						  tester->scan->ss_currentRelation);
	return !IsA(scan, IndexOnlyScanState) || map_index_columns(tester) ? tester : NULL;
}

/* Does the row that the scan has just returned pass the sieve? */
static bool
row_passes(DppRowTester *tester)
{
	DppBatch *batch = tester->batch;
	TupleTableSlot *row = tester->scan->ss_ScanTupleSlot;

	Assert(!TupIsNull(row));
	for (int i = 0; i < list_length(tester->index_columns); i++)
	{
		int column = list_nth_int(tester->index_columns, i);

		if (column != InvalidAttrNumber)
			batch->slot->tts_values[column - 1] =
				slot_getattr(row, i + 1, &batch->slot->tts_isnull[column - 1]);
	}
	dpp_sieve_refresh(tester->sieve);
	batch->count = 1;
	batch->items[0] = 0;
	dpp_batch_filter(batch, tester->sieve, 0);
	return batch->count > 0;
}

/* Counts a tested row.  After a window that removed too few, each pause is twice the last. */
static void
count_row(DppRowTester *tester, bool passes)
{
	tester->removed += !passes;
	if (++tester->tested < WINDOW_ROWS)
		return;
	if (tester->removed < MIN_REMOVED_ROWS)
		tester->pause_left = Max(tester->next_pause, FIRST_PAUSE_ROWS);
	tester->next_pause = Min(2 * tester->pause_left, LONGEST_PAUSE_ROWS);
	tester->tested = tester->removed = 0;
}

/* Stands in for ExecProcNode() on the scan. */
TupleTableSlot *
dpp_next_passing_row(DppRowTester *tester)
{
	for (int withheld = 0;; withheld++)
	{
		TupleTableSlot *slot = ExecProcNode(&tester->scan->ps);

		if (TupIsNull(slot) || withheld == MAX_WITHHELD_ROWS)
			return slot;
		if (tester->pause_left > 0)
		{
			tester->pause_left--;
			return slot;
		}

		bool passes = row_passes(tester);

		count_row(tester, passes);
		if (passes)
			return slot;
	}
}
