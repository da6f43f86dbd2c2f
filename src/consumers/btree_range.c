/*
 * btree_range.c
 *	  Narrowing the range of a B-tree scan that the server chose.
 *
 * To group in order, the server reads the whole index on "customer" for
 *
 *	SELECT ... FROM vips JOIN (SELECT customer, sum(amount) FROM sales GROUP BY 1) s USING (customer)
 *
 * With the filter's keys as a further scan key it reads only their entries, in the
 * same order.  This file makes such keys; executor/prune/narrow.c adds them to the
 * scan.  The scan keeps its own keys and its qual, so ours need only pass a superset.
 */
#include "postgres.h"

#include "catalog/pg_am.h"

#include "pg_dpp/btree_keys.h"
#include "pg_dpp/compat.h"

/* In nanoseconds, roughly, to put a value into an array, and for the B-tree to sort it. */
#define ELEMENT_COST 60

static const DppIndexKind any_key = {
	.method = BTREE_AM_OID, .depth = INDEX_MAX_KEYS, .with_expressions = true};

/* The scan's own "=" on an index column, counted from zero, or NULL. */
static const ScanKeyData *
own_equality(const ScanKeyData *own, int nown, int number)
{
	for (int i = 0; i < nown; i++)
		if (own[i].sk_attno == number + 1 && dpp_is_equality_key(&own[i]))
			return &own[i];
	return NULL;
}

/*
 * See DppConsumer.scan_keys.
 *
 * A column gets keys only if all earlier ones have an "=", so that the scan jumps
 * to its entries.  Otherwise it could search to the end of the index for a next row,
 * where a merge join would have stopped at the first that is too great.
 *
 * A list of values is used only where all earlier columns are fixed to one value.
 * Before PostgreSQL 17 the server promises no order for a list in another place.
 * There the least and the greatest value stand for the list.
 */
static int
make_scan_keys(DppSearch *search, DppRegion *region, Relation index, const ScanKeyData *own,
			   int nown, ScanKey *keys)
{
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	bool is_prefix_fixed = true;
	int count = 0;

	/* The index's ends may raise "snapshot too old" where the scan's own range does not. */
	if (index->rd_rel->relam != BTREE_AM_OID || dpp_snapshots_can_get_too_old())
		return 0;

	/* A standby's snapshot or an imported one may be older than the index, and see a row's old key. */
	Snapshot snapshot = search->hierarchy->scope->parent->state->es_snapshot;

	if (dpp_snapshot_is_overtaken(snapshot) &&
		!dpp_index_predates(RelationGetRelid(index), snapshot))
		return 0;

	*keys = palloc(sizeof(ScanKeyData) * DPP_KEYS_PER_COLUMN * ncolumns);
	for (int i = 0; i < ncolumns; i++)
	{
		const ScanKeyData *equality = own_equality(own, nown, i);
		DppSet *set = equality == NULL ? dpp_btree_key_values(search, region, index, i).set : NULL;

		if (set != NULL)
		{
			ScanKey added = *keys + count;
			double limit = Min(search->max_descents, search->allowance.left / ELEMENT_COST);
			int nadded = dpp_btree_make_keys(index, i, set,
											 is_prefix_fixed ? (int) Max(limit, 1) : 1, added);

			count += nadded;
			if (nadded > 0 && dpp_is_equality_key(added))
			{
				equality = added;
				search->allowance.left -= (double) ELEMENT_COST * dpp_key_elements(added);
			}
		}
		if (equality == NULL)
			break;
		is_prefix_fixed &= !(equality->sk_flags & SK_SEARCHARRAY);
	}
	search->index = RelationGetRelid(index);
	return count;
}

/* The columns of the member's B-trees.  The planner checks which of those its scans read. */
static Bitmapset *
key_columns(const DppTable *table, Relation member)
{
	return dpp_indexed_columns(table, member, &any_key);
}

const DppConsumer dpp_btree_range_consumer = {
	.name = "btree_range",
	.grain = DPP_SKIPS_ENTRIES,
	.columns = key_columns,
	.scan_keys = make_scan_keys,
};
