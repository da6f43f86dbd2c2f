/*
 * btree.c
 *	  Facts from the two ends of a B-tree.
 *
 * Orders are partitioned by month, and their ids grow with time.  Then in
 *
 *	SELECT ... FROM orders JOIN refunds ON refunds.order_id = orders.id
 *
 * the first and the last entry of each partition's index on "id" show which
 * partitions can hold the refunded orders.
 *
 * The entries are taken whether or not their rows are visible.  That costs no
 * heap access, however many dead rows there are.  Every row that the query can
 * see had its entries before the query began, so the facts hold until it ends.
 */
#include "postgres.h"

#include "access/itup.h"
#include "access/relscan.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"

#include "pg_dpp/btree_keys.h"
#include "pg_dpp/compat.h"

static const DppIndexKind leading_column = {.method = BTREE_AM_OID, .depth = 1};

/* Starts a scan that returns all entries, also those of dead rows. */
static IndexScanDesc
begin_scan(Relation member, Relation index, Snapshot snapshot, int nkeys)
{
	IndexScanDesc scan = index_beginscan(member, index, snapshot, NULL, nkeys, 0);

	scan->xs_want_itup = true;
	scan->ignore_killed_tuples = false;
	return scan;
}

/*
 * The first value in the given direction.  Without one the result is above all
 * values: as a lower end that makes the set empty, and as an upper end, after the
 * last entry was vacuumed away between the two looks, it leaves the set open.
 *
 * NULLs lie at one end.  A key that passes over them is put to each entry of the page,
 * which doubles the cost.  So it takes a second scan, once a NULL has been seen.
 */
static DppBound
find_end(IndexScanDesc scan, ScanKey key, DppOrder *order, ScanDirection direction, bool *has_null)
{
	bool isnull;

	index_rescan(scan, key, scan->numberOfKeys, NULL, 0);
	if (index_getnext_tid(scan, direction) == NULL)
		return DPP_NO_HIGH;

	Datum value = index_getattr(scan->xs_itup, 1, scan->xs_itupdesc, &isnull);

	if (!isnull)
		return DPP_BOUND(dpp_order_copy(order, value), DPP_AT);
	Assert(key == NULL);
	*has_null = true;

	IndexScanDesc values =
		begin_scan(scan->heapRelation, scan->indexRelation, scan->xs_snapshot, 1);
	ScanKeyData not_null;

	ScanKeyEntryInitialize(&not_null, SK_ISNULL | SK_SEARCHNOTNULL, 1, InvalidStrategy, InvalidOid,
						   InvalidOid, InvalidOid, (Datum) 0);

	DppBound end = find_end(values, &not_null, order, direction, has_null);

	index_endscan(values);
	return end;
}

/* The values that the index's leading column may have. */
DppSet *
dpp_btree_ends(Relation member, Relation index, DppOrder *order, Snapshot snapshot)
{
	DppScanCounts use = dpp_scan_counts(index);
	IndexScanDesc scan = begin_scan(member, index, snapshot, 0);
	ScanDirection upwards =
		(index->rd_indoption[0] & INDOPTION_DESC) ? BackwardScanDirection : ForwardScanDirection;
	bool has_null = false;
	DppBound low = find_end(scan, NULL, order, upwards, &has_null);
	DppBound high = find_end(scan, NULL, order, -upwards, &has_null);

	index_endscan(scan);

	/* Administrators drop the indexes that no query scans, and this was no scan. */
	dpp_restore_scan_counts(index, use);
	return dpp_set_between(order, low, high, has_null);
}

/* Returns a DppFacts for each column that the conjuncts read and a B-tree starts with. */
static List *
ends_facts(DppHierarchy *hierarchy, Relation member)
{
	Snapshot snapshot = hierarchy->scope->parent->state->es_snapshot;
	List *result = NIL;
	List *terms = NIL;

	foreach_oid(oid, dpp_indexes_to_ask(hierarchy, member, &leading_column))
	{
		Relation index = dpp_index_open(oid, snapshot);

		if (index == NULL)
			continue;

		DppTerm *term = dpp_index_term(hierarchy, member, index, 0);
		DppOrder *order = dpp_index_order(hierarchy, index, 0);

		/* An operator class may store another type than the column's. */
		if (term != NULL && order != NULL && !list_member_ptr(terms, term) &&
			TupleDescAttr(RelationGetDescr(index), 0)->atttypid == ((Var *) term->expr)->vartype)
		{
			DppFacts *entry = palloc(sizeof(DppFacts));

			*entry = (DppFacts){
				.region = dpp_region_in(term, dpp_btree_ends(member, index, order, snapshot)),
				.index = oid};
			result = lappend(result, entry);
			terms = lappend(terms, term);
		}
		dpp_index_close(index);
	}
	return result;
}

/* The columns that the member's B-trees start with. */
static Bitmapset *
leading_columns(const DppTable *table, Relation member)
{
	return dpp_indexed_columns(table, member, &leading_column);
}

const DppConsumer dpp_btree_ends_consumer = {
	.name = "btree_ends",
	.grain = DPP_SKIPS_PARTITIONS,
	.columns = leading_columns,
	.member_facts = ends_facts,
	.worth_cost = 20, /* several times that of the descents */
};
