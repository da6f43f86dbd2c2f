/*
 * indexes.c
 *	  Finding and opening the indexes that a consumer may read.
 *
 * The consumers read indexes that the server's plan does not name.  In
 *
 *	SELECT count(*) FROM events WHERE seen::date = '2025-02-01'
 *
 * the server scans the heap, while we ask a BRIN index on "seen".  The server
 * would answer this while the index is being rebuilt or dropped, so we must too.
 * Indexes are therefore chosen from the catalogs, without a lock, and only those
 * that bear on a conjunct are opened.  dpp_index_open() is the one place that
 * does so, and it gives up where the server would wait or fail.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/indexes.h"

/* Of a hierarchy's indexed expressions, only this many different ones are used. */
#define MAX_INDEX_TERMS 128

/* The order of an index column, which all members with such a column share. */
typedef struct KnownOrder
{
	Oid opfamily;
	Oid input_type;
	Oid type;
	Oid collation;
	DppOrder *order; /* NULL if there is none that we may use */
} KnownOrder;

/* The access method of an index or a table, or InvalidOid if it has been dropped. */
Oid
dpp_index_method(Oid index)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(index));

	if (!HeapTupleIsValid(row))
		return InvalidOid;

	Oid method = ((Form_pg_class) GETSTRUCT(row))->relam;

	ReleaseSysCache(row);
	return method;
}

/* Does this row of pg_index promise an entry for every row of the table? */
static bool
is_whole(HeapTuple row)
{
	return ((Form_pg_index) GETSTRUCT(row))->indisvalid &&
		   heap_attisnull(row, Anum_pg_index_indpred, NULL);
}

/* The member's columns that the useful keys of an index read. */
static Bitmapset *
key_columns(HeapTuple row, const DppIndexKind *kind)
{
	Form_pg_index form = (Form_pg_index) GETSTRUCT(row);
	Bitmapset *columns = NULL;
	int nexpressions = 0;

	for (int i = 0; i < Min(kind->depth, form->indnkeyatts); i++)
	{
		if (form->indkey.values[i] > 0)
			columns = bms_add_member(columns, form->indkey.values[i]);
		else if (form->indkey.values[i] == InvalidAttrNumber)
			nexpressions++;
	}
	if (nexpressions == 0 || !kind->with_expressions)
		return columns;

	bool isnull;
	Datum stored = SysCacheGetAttr(INDEXRELID, row, Anum_pg_index_indexprs, &isnull);
	List *expressions = stringToNode(TextDatumGetCString(stored));

	return bms_join(columns, dpp_columns_read((Node *) list_truncate(expressions, nexpressions)));
}

/* The root's columns that an index tells about; none if it is of another kind, or gone. */
Bitmapset *
dpp_index_columns_of_kind(Relation member, Oid index, const DppIndexKind *kind, TupleDesc root)
{
	HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	Bitmapset *columns = NULL;

	if (!HeapTupleIsValid(row))
		return NULL;

	Bitmapset *own =
		is_whole(row) && dpp_index_method(index) == kind->method ? key_columns(row, kind) : NULL;

	ReleaseSysCache(row);
	for (int i = -1; (i = bms_next_member(own, i)) >= 0;)
		columns = bms_add_member(columns,
								 dpp_same_column(RelationGetDescr(member), (AttrNumber) i, root));
	return columns;
}

/* For the planner: the root's columns that a member's indexes of one kind tell about. */
Bitmapset *
dpp_indexed_columns(const DppTable *table, Relation member, const DppIndexKind *kind)
{
	Bitmapset *columns = NULL;

	foreach_oid(index, RelationGetIndexList(member))
		columns = bms_join(columns, dpp_index_columns_of_kind(member, index, kind, table->desc));
	return columns;
}

/* The answer is no for an index that the catalogs do not know, such as a hypothetical one. */
static bool
index_is_whole(Oid index)
{
	HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));

	if (!HeapTupleIsValid(row))
		return false;

	bool result = is_whole(row);

	ReleaseSysCache(row);
	return result;
}

/* Is an index that a plan names a BRIN index without a predicate? */
bool
dpp_index_is_whole_brin(Oid index)
{
	return index_is_whole(index) && dpp_index_method(index) == BRIN_AM_OID;
}

/* The OIDs of a member's indexes of one kind that tell about a column which the conjuncts read. */
List *
dpp_indexes_to_ask(DppHierarchy *hierarchy, Relation member, const DppIndexKind *kind)
{
	TupleDesc root = dpp_root_columns(hierarchy, member);
	List *indexes = NIL;

	foreach_oid(index, RelationGetIndexList(member))
		if (bms_overlap(dpp_index_columns_of_kind(member, index, kind, root), hierarchy->columns))
			indexes = lappend_oid(indexes, index);
	return indexes;
}

/* The root's columns that the first "depth" keys of any index of a member read. */
Bitmapset *
dpp_index_columns(Relation member, Oid index, int depth, TupleDesc root)
{
	DppIndexKind kind = {
		.method = dpp_index_method(index), .depth = depth, .with_expressions = true};

	return dpp_index_columns_of_kind(member, index, &kind, root);
}

/*
 * Does a locked index list the rows that it should, under the keys that the snapshot sees?
 *
 * Besides the planner's own test of indcheckxmin, the index must have been made
 * valid, and last rebuilt, before the snapshot was taken.  A build leaves out the
 * rows that no snapshot on the primary needs.  So on a standby, after
 *
 *	DELETE FROM trips WHERE id < 100;
 *	CREATE INDEX CONCURRENTLY ON trips (id);
 *
 * an older snapshot still sees rows that the index never had.
 */
bool
dpp_index_predates(Oid index, Snapshot snapshot)
{
	HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));

	if (!HeapTupleIsValid(row))
		return false;

	bool serves = dpp_snapshot_sees_writer(snapshot, row) &&
				  (!((Form_pg_index) GETSTRUCT(row))->indcheckxmin ||
				   TransactionIdPrecedes(HeapTupleHeaderGetXmin(row->t_data), TransactionXmin));

	ReleaseSysCache(row);

	/* REINDEX changes only the row in pg_class, and for some catalogs not even that. */
	row = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
	if (!HeapTupleIsValid(row))
		return false;
	serves = serves && dpp_snapshot_sees_writer(snapshot, row) &&
			 (OidIsValid(((Form_pg_class) GETSTRUCT(row))->relfilenode) ||
			  !dpp_snapshot_is_overtaken(snapshot));
	ReleaseSysCache(row);
	return serves;
}

/*
 * Opens an index of a locked table for reading.  Returns NULL, without a wait or
 * an error, if it is locked, gone or of no use to the snapshot.
 *
 * Under old_snapshot_threshold a B-tree page that has changed raises "snapshot too
 * old", and a BRIN summary may lack rows that VACUUM has removed early.  And a user
 * who sets ignore_system_indexes fears that those are corrupt.
 *
 * Under SERIALIZABLE no index is read that the plan does not name.  A writer checks for
 * predicate locks before it widens a BRIN summary, so we could skip its row's block with
 * neither of us noticing.  And a B-tree's page locks could exhaust the server's table of them.
 */
Relation
dpp_index_open(Oid index, Snapshot snapshot)
{
	if (snapshot == NULL || !IsMVCCSnapshot(snapshot) || dpp_snapshots_can_get_too_old() ||
		IsolationIsSerializable() || (IgnoreSystemIndexes && IsCatalogRelationOid(index)) ||
		ReindexIsProcessingIndex(index) || !ConditionalLockRelationOid(index, AccessShareLock))
		return NULL;

	/*
	 * DROP INDEX CONCURRENTLY waits for those who hold the table's lock before it
	 * lets the index fall behind, but not for a standby.  There, a lock that we
	 * held already is no proof that our catalog caches are current.
	 */
	if (snapshot->takenDuringRecovery)
		AcceptInvalidationMessages();
	if (!index_is_whole(index) || !dpp_index_predates(index, snapshot))
	{
		UnlockRelationOid(index, AccessShareLock);
		return NULL;
	}
	return index_open(index, NoLock);
}

/*
 * Releases the lock too, so that nobody waits for a transaction whose plan does
 * not name the index.  What was read stays true for the snapshot.
 */
void
dpp_index_close(Relation index)
{
	index_close(index, AccessShareLock);
}

/* A term is asked for at each rescan, and the scope may have too many to find it again. */
static DppTerm *
remembered_term(DppHierarchy *hierarchy, Expr *expr)
{
	foreach_ptr(DppTerm, known, hierarchy->index_terms)
		if (equal(known->expr, dpp_strip_relabel(expr)))
			return known;
	if (list_length(hierarchy->index_terms) == MAX_INDEX_TERMS)
		return NULL;

	DppTerm *term = dpp_scope_term(hierarchy->scope, expr);
	MemoryContext old = MemoryContextSwitchTo(hierarchy->scope->context);

	hierarchy->index_terms = lappend(hierarchy->index_terms, term);
	MemoryContextSwitchTo(old);
	return term;
}

/* The term for a key of an open index, counted from zero; NULL if it bears on no conjunct. */
DppTerm *
dpp_index_term(DppHierarchy *hierarchy, Relation member, Relation index, int number)
{
	const int16 *keys = index->rd_index->indkey.values;
	int position = 0;

	Assert(number < IndexRelationGetNumberOfKeyAttributes(index));
	if (keys[number] != InvalidAttrNumber)
		return dpp_hierarchy_column(hierarchy, member, keys[number]);
	if (!dpp_may_load_expressions(INDEXRELID, RelationGetRelid(index), Anum_pg_index_indexprs))
		return NULL;
	for (int i = 0; i < number; i++)
		position += keys[i] == InvalidAttrNumber;

	Expr *expr = dpp_member_expression(hierarchy, member,
									   list_nth(RelationGetIndexExpressions(index), position));

	if (expr == NULL || !bms_overlap(dpp_columns_read((Node *) expr), hierarchy->columns) ||
		dpp_depends_on_session(expr))
		return NULL;
	return remembered_term(hierarchy, expr);
}

/*
 * Index entries include those of rows that were deleted or never committed, and
 * a function in SQL could tell its author about them.  So only the type's own
 * order may see them, and only if it is written in C.  That of an array, a range
 * or a row calls whatever orders its parts.
 */
static bool
may_see_entries(const DppOrder *order)
{
	TypeCacheEntry *type =
		lookup_type_cache(order->type, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_CMP_PROC);

	/* No function is called to compare bytes. */
	if (!OidIsValid(order->opfamily))
		return true;
	if (get_typtype(order->input_type) == TYPTYPE_PSEUDO && order->input_type != ANYENUMOID)
		return false;
	return order->opfamily == type->btree_opf && order->input_type == type->btree_opintype &&
		   dpp_function_is_compiled(type->cmp_proc);
}

/*
 * The order of a B-tree's entries, or the one that a BRIN index's first operator stands
 * for.  Strategy 1 is "<" in the minmax classes and "=" in the bloom classes.  In an
 * inclusion class it is "left of", which gives no order, so the result is NULL.
 */
static DppOrder *
look_up_order(Oid method, const KnownOrder *column)
{
	if (method == BTREE_AM_OID)
		return dpp_order_in_opfamily(column->opfamily, column->input_type, column->type,
									 column->collation);

	Oid opno = get_opfamily_member(column->opfamily, column->input_type, column->input_type, 1);
	int strategy;
	DppOrder *order = OidIsValid(opno) ? dpp_order_of_operator(opno, column->input_type,
															   column->collation, &strategy) :
										 NULL;

	return order != NULL &&
				   (strategy == BTLessStrategyNumber || strategy == BTEqualStrategyNumber) ?
			   order :
			   NULL;
}

/*
 * The order of a key of an open B-tree or BRIN index, or NULL if it has none that
 * we may use.  Sets and regions point to their orders, so it is made only once and
 * lasts as long as the hierarchy.
 */
DppOrder *
dpp_index_order(DppHierarchy *hierarchy, Relation index, int number)
{
	KnownOrder column = {.opfamily = index->rd_opfamily[number],
						 .input_type = index->rd_opcintype[number],
						 .type = TupleDescAttr(RelationGetDescr(index), number)->atttypid,
						 .collation = index->rd_indcollation[number]};

	Assert(index->rd_rel->relam == BTREE_AM_OID || index->rd_rel->relam == BRIN_AM_OID);
	foreach_ptr(KnownOrder, known, hierarchy->index_orders)
		if (memcmp(known, &column, offsetof(KnownOrder, order)) == 0)
			return known->order;

	MemoryContext old = MemoryContextSwitchTo(hierarchy->scope->context);
	KnownOrder *known = palloc(sizeof(KnownOrder));

	*known = column;
	known->order = look_up_order(index->rd_rel->relam, &column);
	if (known->order != NULL && !may_see_entries(known->order))
		known->order = NULL;
	hierarchy->index_orders = lappend(hierarchy->index_orders, known);
	MemoryContextSwitchTo(old);
	return known->order;
}
