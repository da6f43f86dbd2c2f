/*
 * read.c
 *	  Reading a table's rows within a look's budget.
 *
 * The executor cannot be stopped while it finds no rows, so this file has a scan
 * of its own, which pays for each page and each index entry before it reads it.
 * For "WHERE feed = 'orders'" it uses a B-tree on "feed" if the table is not tiny.
 *
 * Callers run it under a subtransaction.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/indexes.h"
#include "pg_dpp/lookahead/look.h"

/* Reading this many pages is as quick as finding and starting an index scan. */
#define TINY_TABLE_PAGES 8

/* Pages between a B-tree's root and its first entry, at most, in all but huge indexes. */
#define DESCENT_PAGES 3

typedef struct Reader
{
	DppLook *look;
	Relation table;
	List *quals;
	ExprState *filter;
	ExprContext *econtext;
	DppRowVisitor visit;
	void *arg;
} Reader;

/*
 * Could the current user have selected these columns of every row?  The list of
 * planned partitions tells something about them, even in a plain EXPLAIN.  So the
 * rights of a view's owner do not count, and neither does a table with a policy.
 */
bool
dpp_may_read(Relation table, Node *expressions)
{
	Oid relid = RelationGetRelid(table);
	Bitmapset *columns = dpp_columns_read(expressions);

	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED ||
		!dpp_may_use_schema(RelationGetNamespace(table)))
		return false;
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
		return true;
	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
		if (pg_attribute_aclcheck(relid, (AttrNumber) column, GetUserId(), ACL_SELECT) !=
			ACLCHECK_OK)
			return false;
	return columns != NULL;
}

/* Tests the row in the scan slot.  Returns false if no more rows are wanted. */
static bool
offer_row(Reader *reader)
{
	return !ExecQualAndReset(reader->filter, reader->econtext) ||
		   reader->visit(reader->econtext->ecxt_scantuple, reader->arg);
}

/* A table that is too large is not even started on, unless its first rows may be enough. */
static bool
read_pages(Reader *reader, BlockNumber pages, bool may_stop)
{
	TupleTableSlot *slot = reader->econtext->ecxt_scantuple;
	BlockNumber allowed = (BlockNumber) Min(pages, Max(reader->look->budget, 0));
	bool has_stopped = false;

	if (pages == 0)
		return true;
	if (allowed == 0 || (allowed < pages && !may_stop))
		return false;

	/* The snapshot sees no row in a page that was added since "pages" was counted. */
	TableScanDesc scan =
		table_beginscan_strat(reader->table, reader->look->snapshot, 0, NULL, true, false);

	reader->look->budget -= allowed;
	heap_setscanlimits(scan, 0, allowed);
	while (!has_stopped && table_scan_getnextslot(scan, ForwardScanDirection, slot))
		has_stopped = !offer_row(reader);
	if (has_stopped)
		reader->look->budget += allowed - ItemPointerGetBlockNumber(&slot->tts_tid) - 1;
	table_endscan(scan);
	return has_stopped || allowed == pages;
}

/*
 * If a qual compares the column with a value, returns it with the column on the left.  Not
 * if a scan could miss a row by it: 02:30 may come after 03:10 where clocks go forward.
 */
static OpExpr *
as_comparison(Expr *qual, AttrNumber column)
{
	OpExpr *op = (OpExpr *) qual;

	for (int side = 0; side < 2 && IsA(op, OpExpr) && list_length(op->args) == 2; side++)
	{
		Var *var = (Var *) dpp_strip_relabel(list_nth(op->args, side));
		Expr *value = list_nth(op->args, 1 - side);
		Oid opno = side == 0 ? op->opno : get_commutator(op->opno);

		if (IsA(var, Var) && var->varattno == column && column > 0 && OidIsValid(opno) &&
			!dpp_reads_row((Node *) value) && !dpp_compares_local_times((Node *) op))
			return (OpExpr *) dpp_make_comparison(opno, (Expr *) var, value, op->inputcollid);
	}
	return NULL;
}

/* How many of a B-tree's first columns the quals compare with values.  It takes no lock. */
static int
matched_columns(Oid index, List *quals)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	int matched = 0;

	if (!HeapTupleIsValid(tuple))
		return 0;

	Form_pg_index form = (Form_pg_index) GETSTRUCT(tuple);
	bool goes_on = form->indisvalid && heap_attisnull(tuple, Anum_pg_index_indpred, NULL);

	while (goes_on && matched < form->indnkeyatts)
	{
		goes_on = false;
		foreach_ptr(Expr, qual, quals)
			goes_on |= as_comparison(qual, form->indkey.values[matched]) != NULL;
		matched += goes_on;
	}
	ReleaseSysCache(tuple);
	return matched > 0 && dpp_index_method(index) == BTREE_AM_OID ? matched : 0;
}

/* Opens the B-tree that fits the quals best, if there is one that the snapshot may use now. */
static Relation
open_index(const Reader *reader)
{
	Oid best = InvalidOid;
	int most = 0;

	foreach_oid(index, RelationGetIndexList(reader->table))
	{
		int matched = matched_columns(index, reader->quals);

		if (matched <= most)
			continue;
		best = index;
		most = matched;
	}
	return OidIsValid(best) ? dpp_index_open(best, reader->look->snapshot) : NULL;
}

/* Fills in a scan key, if the index knows the comparison under its own collation. */
static bool
make_scan_key(Reader *reader, Relation index, int position, const OpExpr *op, ScanKey key)
{
	int strategy;
	Oid left;
	Oid right;
	bool isnull;

	if (op == NULL || !op_in_opfamily(op->opno, index->rd_opfamily[position]) ||
		op->inputcollid != index->rd_indcollation[position])
		return false;
	get_op_opfamily_properties(op->opno, index->rd_opfamily[position], false, &strategy, &left,
							   &right);

	/* The value must outlast the rows, so it is not made in their memory. */
	Datum value = ExecEvalExpr(ExecPrepareExpr(lsecond(op->args), reader->econtext->ecxt_estate),
							   reader->econtext, &isnull);

	ScanKeyEntryInitialize(key, isnull ? SK_ISNULL : 0, (AttrNumber) (position + 1), strategy,
						   right, op->inputcollid, op->opfuncid, value);
	return true;
}

/* The keys only narrow the search.  Each row that is found is still put to all of the quals. */
static bool
read_index(Reader *reader, Relation index)
{
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	ScanKey keys = palloc(sizeof(ScanKeyData) * ncolumns * list_length(reader->quals));
	int nkeys = 0;

	for (int i = 0; i < ncolumns && nkeys >= i; i++)
		foreach_ptr(Expr, qual, reader->quals)
			nkeys +=
				make_scan_key(reader, index, i,
							  as_comparison(qual, index->rd_index->indkey.values[i]), &keys[nkeys]);
	if (nkeys == 0 || !dpp_look_spend(reader->look, DESCENT_PAGES))
		return false;

	IndexScanDesc scan =
		index_beginscan(reader->table, index, reader->look->snapshot, NULL, nkeys, 0);
	BlockNumber block = InvalidBlockNumber;
	bool is_paid = true;

	/* The index would step over any number of dead entries without our counting them. */
	scan->ignore_killed_tuples = false;
	index_rescan(scan, keys, nkeys, NULL, 0);
	for (ItemPointer tid; (tid = index_getnext_tid(scan, ForwardScanDirection)) != NULL;)
	{
		is_paid = dpp_look_spend(reader->look,
								 ItemPointerGetBlockNumber(tid) == block ? DPP_ROW_COST : 1);
		block = ItemPointerGetBlockNumber(tid);
		if (!is_paid ||
			(index_fetch_heap(scan, reader->econtext->ecxt_scantuple) && !offer_row(reader)))
			break;
	}
	index_endscan(scan);
	return is_paid;
}

/*
 * Shows "visit" the rows of a locked table that pass the quals, until it has had
 * enough.  Returns false if the budget ended first, or the table is no plain heap.
 * "may_stop" says that it is likely to have had enough before the end.
 */
bool
dpp_read_table(DppLook *look, Relation table, List *quals, bool may_stop, DppRowVisitor visit,
			   void *arg)
{
	EState *estate = look->scope->parent->state;

	if (table->rd_tableam != GetHeapamTableAmRoutine() || !RelationIsScannable(table) ||
		RELATION_IS_OTHER_TEMP(table))
		return false;

	Reader reader = {.look = look,
					 .table = table,
					 .quals = quals,
					 .filter = ExecPrepareQual(quals, estate),
					 .econtext = CreateExprContext(estate),
					 .visit = visit,
					 .arg = arg};
	BlockNumber pages = RelationGetNumberOfBlocks(table);
	Relation index = pages > TINY_TABLE_PAGES ? open_index(&reader) : NULL;

	reader.econtext->ecxt_scantuple = table_slot_create(table, NULL);

	bool is_done =
		index != NULL ? read_index(&reader, index) : read_pages(&reader, pages, may_stop);

	ExecDropSingleTupleTableSlot(reader.econtext->ecxt_scantuple);
	FreeExprContext(reader.econtext, true);
	if (index != NULL)
		dpp_index_close(index);
	return is_done;
}
