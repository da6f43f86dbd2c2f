/*
 * btree.c
 *	  Facts from the two ends of a B-tree.
 *
 * The first and last entries are taken whether or not their rows are visible.
 * That costs no heap access, however many dead rows there are, and covers the
 * uncommitted rows that a serializable transaction must come across.  Every row
 * that the query can see had its entries before the query began, so the facts
 * hold until it ends.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/itup.h"
#include "access/relscan.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/consumer.h"
#include "pg_dpp/indexes.h"

static bool
find_entry(IndexScanDesc scan, int search, ScanDirection direction)
{
	ScanKeyData key;

	ScanKeyEntryInitialize(&key, SK_ISNULL | search, 1, InvalidStrategy, InvalidOid, InvalidOid,
						   InvalidOid, (Datum) 0);
	index_rescan(scan, &key, 1, NULL, 0);
	return index_getnext_tid(scan, direction) != NULL;
}

/* An entry may be vacuumed away between two looks, and the end is then left open. */
static DppBound
find_end(IndexScanDesc scan, DppOrder *order, ScanDirection direction, DppBound open)
{
	bool isnull;

	if (!find_entry(scan, SK_SEARCHNOTNULL, direction))
		return open;
	return DPP_BOUND(
		dpp_order_copy(order, index_getattr(scan->xs_itup, 1, scan->xs_itupdesc, &isnull)), DPP_AT);
}

static DppSet *
read_ends(Relation member, Relation index, DppOrder *order, Snapshot snapshot)
{
	IndexScanDesc scan = index_beginscan(member, index, snapshot, NULL, 1, 0);
	ScanDirection upwards =
		(index->rd_indoption[0] & INDOPTION_DESC) ? BackwardScanDirection : ForwardScanDirection;

	scan->xs_want_itup = true;
	scan->ignore_killed_tuples = false;

	DppBound low = find_end(scan, order, upwards, DPP_NO_HIGH);
	DppBound high = find_end(scan, order, -upwards, DPP_NO_HIGH);
	bool has_null = (dpp_snapshot_is_overtaken(snapshot) ||
					 !dpp_column_is_not_null(RelationGetDescr(member),
											 index->rd_index->indkey.values[0] - 1)) &&
					find_entry(scan, SK_SEARCHNULL, ForwardScanDirection);

	index_endscan(scan);
	return dpp_set_between(order, low, high, has_null);
}

/* Returns a DppFacts for each column that the conjuncts read and a B-tree starts with. */
static List *
ends_facts(DppHierarchy *hierarchy, Relation member)
{
	Snapshot snapshot = hierarchy->scope->parent->state->es_snapshot;
	List *result = NIL;
	List *terms = NIL;

	foreach_oid(oid, RelationGetIndexList(member))
	{
		Relation index = index_open(oid, AccessShareLock);
		AttrNumber column = index->rd_index->indkey.values[0];
		DppTerm *term = index->rd_rel->relam == BTREE_AM_OID && dpp_index_is_usable(index) ?
							dpp_hierarchy_column(hierarchy, member, column) :
							NULL;
		Oid type = TupleDescAttr(RelationGetDescr(index), 0)->atttypid;
		DppOrder *order = NULL;

		/* An operator class may store another type than the column's. */
		if (term != NULL && !list_member_ptr(terms, term) && type == ((Var *) term->expr)->vartype)
			order = dpp_order_in_opfamily(index->rd_opfamily[0], index->rd_opcintype[0], type,
										  index->rd_indcollation[0]);
		if (order != NULL)
		{
			DppFacts *entry = palloc(sizeof(DppFacts));

			*entry =
				(DppFacts){dpp_region_in(term, read_ends(member, index, order, snapshot)), oid};
			result = lappend(result, entry);
			terms = lappend(terms, term);
		}
		index_close(index, NoLock);
	}
	return result;
}

static Bitmapset *
leading_columns(const DppTable *table, Relation member)
{
	return dpp_indexed_columns(table, member, BTREE_AM_OID, 1);
}

const DppConsumer dpp_btree_ends_consumer = {
	.name = "btree_ends",
	.grain = DPP_SKIPS_PARTITIONS,
	.columns = leading_columns,
	.member_facts = ends_facts,
	.worth_cost = 20, /* several times that of the three descents */
};
