/*
 * btree_lookup.c
 *	  Finding the blocks that hold a filter's keys, through a B-tree.
 *
 * The server scans all of "orders" for each of
 *
 *	... FROM orders WHERE created_at::date = '2025-11-14'
 *	... FROM orders WHERE number = $1 OR user_id IN (SELECT ...)
 *	... FROM orders WHERE ($1 IS NULL OR tenant_id = $1)
 *
 * although the columns have indexes.  Once the values are known we search those,
 * and note the blocks that their entries point to.  A DppScan then reads only these
 * blocks, and tests their rows as ever; see executor/scan/lookup.c.
 *
 * No row is lost: every row that the query can see had its entry before the query
 * began, and a HOT update leaves a row in the block that its entry points to.
 *
 * All work is taken from an allowance.  A search that uses it up, or that turns out to
 * need most of the blocks, ends without a result.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"

#include "pg_dpp/btree_keys.h"
#include "pg_dpp/compat.h"

/* In nanoseconds, roughly: to open an index, to read an entry, and to clear one block's bit. */
#define OPEN_COST 3000
#define ENTRY_COST 25
#define BIT_COST 0.02

/* A search is of no use if it wants more than this share of the entries, or of the blocks. */
#define MAX_USEFUL_SHARE 0.5

/* Each value of a column multiplies the descents for those before it. */
#define MAX_POINTS 64

static const DppIndexKind leading_key = {
	.method = BTREE_AM_OID, .depth = 1, .with_expressions = true};

/* How one index would be searched: the same later keys for each part of the leading set. */
typedef struct Probes
{
	Relation index;
	DppSet *leading;
	Datum *points; /* its values, if they are searched one by one */
	int nprobes;   /* those values, or else its intervals; and then NULL */
	double share;
	int descents; /* for one probe */
	int nlater;
	ScanKeyData later[FLEXIBLE_ARRAY_MEMBER];
} Probes;

/* The blocks found so far. */
typedef struct Found
{
	Bitmapset *blocks;
	BlockNumber count;
} Found;

/*
 * Adds keys for the columns after the first, as far as the entries that pass lie
 * side by side.  After a range, one step of the scan could pass over any number of
 * entries, which no allowance would notice.
 */
static void
add_later_keys(DppSearch *search, DppRegion *region, Probes *probes)
{
	for (int i = 1; i < IndexRelationGetNumberOfKeyAttributes(probes->index); i++)
	{
		DppKeyValues values = dpp_btree_key_values(search, region, probes->index, i);
		ScanKey keys = &probes->later[probes->nlater];
		int count = values.set == NULL ? 0 :
										 dpp_btree_make_keys(probes->index, i, values.set,
															 MAX_POINTS / probes->descents, keys);

		if (count == 0)
			return;
		probes->nlater += count;
		probes->share *= values.share;
		probes->descents *= dpp_key_elements(keys);
		if (!dpp_is_equality_key(keys))
			return;
	}
}

/* Returns NULL if the region says too little about the index's first columns. */
static Probes *
plan_probes(DppSearch *search, DppRegion *region, Relation index)
{
	DppKeyValues values = dpp_btree_key_values(search, region, index, 0);
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);

	if (values.set == NULL)
		return NULL;

	Probes *probes =
		palloc(offsetof(Probes, later) + sizeof(ScanKeyData) * DPP_KEYS_PER_COLUMN * ncolumns);
	Datum *points;
	int npoints =
		ncolumns > 1 ? dpp_set_points(values.set, Max(values.set->count, MAX_POINTS), &points) : -1;

	*probes = (Probes){.index = index, .leading = values.set, .share = values.share, .descents = 1};
	if (npoints >= 0)
		add_later_keys(search, region, probes);
	probes->points = probes->nlater > 0 ? points : NULL;
	probes->nprobes = (probes->nlater > 0 ? npoints : values.set->count) + values.set->has_null;
	return probes->share <= MAX_USEFUL_SHARE ? probes : NULL;
}

/* Fills in the keys of one probe, and returns their number. */
static int
probe_keys(const Probes *probes, int probe, ScanKey keys)
{
	DppSet *leading = probes->leading;
	DppInterval interval;
	DppSet part = {.order = leading->order, .intervals = &interval};

	if (leading->has_null && probe == probes->nprobes - 1)
		part.has_null = true;
	else
	{
		part.count = 1;
		interval =
			probes->points != NULL ? DPP_POINT(probes->points[probe]) : leading->intervals[probe];
	}

	int count = dpp_btree_make_keys(probes->index, 0, &part, 1, keys);

	memcpy(keys + count, probes->later, sizeof(ScanKeyData) * probes->nlater);
	return count + probes->nlater;
}

/* Notes the blocks of a scan's entries.  Returns false if that takes too long, or too many. */
static bool
note_blocks(DppSearch *search, IndexScanDesc scan, Found *found)
{
	BlockNumber last = InvalidBlockNumber;

	for (ItemPointer row; (row = index_getnext_tid(scan, ForwardScanDirection)) != NULL;)
	{
		BlockNumber block = ItemPointerGetBlockNumber(row);

		if (!dpp_afford(&search->allowance, ENTRY_COST))
			return false;

		/* A block that was added after the scan began holds no row that it can see. */
		if (block == last || block >= search->nblocks || bms_is_member((int) block, found->blocks))
			continue;
		last = block;
		found->blocks = bms_add_member(found->blocks, (int) block);
		if (++found->count > search->nblocks * MAX_USEFUL_SHARE)
			return false;
	}
	return true;
}

/* Searches one index.  Returns false if it gave up. */
static bool
run_probes(DppSearch *search, const Probes *probes, Found *found)
{
	Snapshot snapshot = search->hierarchy->scope->parent->state->es_snapshot;
	double cost = (double) probes->descents * DPP_DESCENT_COST;
	DppScanCounts use = dpp_scan_counts(probes->index);
	IndexScanDesc scan = NULL;
	bool is_complete =
		dpp_afford(&search->allowance, cost * probes->nprobes + BIT_COST * search->nblocks);

	for (int i = 0; is_complete && i < probes->nprobes; i++)
	{
		ScanKeyData keys[INDEX_MAX_KEYS * DPP_KEYS_PER_COLUMN];
		int count = probe_keys(probes, i, keys);

		CHECK_FOR_INTERRUPTS();
		if (scan == NULL || scan->numberOfKeys != count)
		{
			if (scan != NULL)
				index_endscan(scan);
			scan = index_beginscan(search->member, probes->index, snapshot, NULL, count, 0);

			/* The allowance must see the entries of dead rows too. */
			scan->ignore_killed_tuples = false;
		}
		index_rescan(scan, keys, count, NULL, 0);
		is_complete = note_blocks(search, scan, found);

		/* The descents that are not made are given back. */
		if (!is_complete)
			search->allowance.left += cost * (probes->nprobes - 1 - i);
	}
	if (scan != NULL)
		index_endscan(scan);

	/* Only a search that spares the scan some work is a reason to keep the index. */
	if (!is_complete)
		dpp_restore_scan_counts(probes->index, use);
	return is_complete;
}

/* The search that is likely to find the fewest entries comes first. */
static int
compare_shares(const ListCell *first, const ListCell *second)
{
	const Probes *a = lfirst(first);
	const Probes *b = lfirst(second);

	return (a->share > b->share) - (a->share < b->share);
}

/* Adds the blocks of a region by one of the indexes.  A guess may be wrong, so each gets a turn. */
static bool
search_one_index(DppSearch *search, DppRegion *region, List *indexes, Found *found)
{
	List *choices = NIL;

	foreach_ptr(RelationData, index, indexes)
	{
		Probes *probes = plan_probes(search, region, index);

		if (probes != NULL)
			choices = lappend(choices, probes);
	}
	list_sort(choices, compare_shares);

	foreach_ptr(Probes, probes, choices)
	{
		Found attempt = {bms_copy(found->blocks), found->count};
		double reserve = probes == llast(choices) ? 0 : search->allowance.left / 2;

		search->allowance.left -= reserve;

		bool is_complete = run_probes(search, probes, &attempt);

		search->allowance.left += reserve;
		if (!is_complete)
			continue;
		*found = attempt;
		search->index = RelationGetRelid(probes->index);
		return true;
	}
	return false;
}

/*
 * Adds the blocks that may hold a row in the region.  Returns false if it gave up;
 * "found" is then as it was.  Where no one index serves, as for "a = 1 OR b = 2",
 * every alternative needs its own.
 */
static bool
search_region(DppSearch *search, DppRegion *region, List *indexes, Found *found)
{
	check_stack_depth();
	if (search_one_index(search, region, indexes, found))
		return true;
	if (region->kind == DPP_REGION_AND)
	{
		foreach_ptr(DppRegion, arg, region->args)
			if (arg->kind == DPP_REGION_OR && search_region(search, arg, indexes, found))
				return true;
		return false;
	}
	if (region->kind != DPP_REGION_OR)
		return false;

	Found all = *found;

	foreach_ptr(DppRegion, arg, region->args)
		if (!search_region(search, arg, indexes, &all))
			return false;
	*found = all;
	return true;
}

/* See DppConsumer.find_blocks. */
static bool
find_blocks(DppSearch *search, DppRegion *region, Bitmapset **blocks)
{
	Snapshot snapshot = search->hierarchy->scope->parent->state->es_snapshot;
	List *indexes = NIL;
	Found found = {0};

	Assert(search->nblocks <= PG_INT32_MAX);
	foreach_oid(oid, dpp_indexes_to_ask(search->hierarchy, search->member, &leading_key))
	{
		Relation index =
			dpp_afford(&search->allowance, OPEN_COST) ? dpp_index_open(oid, snapshot) : NULL;

		if (index != NULL)
			indexes = lappend(indexes, index);
	}

	bool is_complete = search_region(search, region, indexes, &found);

	foreach_ptr(RelationData, index, indexes)
		dpp_index_close(index);
	*blocks = found.blocks;
	return is_complete;
}

/* The columns that the member's B-trees start with, and the later ones where the first is restricted. */
static Bitmapset *
searchable_columns(const DppTable *table, Relation member)
{
	Bitmapset *columns = NULL;

	foreach_oid(index, RelationGetIndexList(member))
	{
		Bitmapset *first = dpp_index_columns_of_kind(member, index, &leading_key, table->desc);

		if (bms_overlap(first, table->restricted_columns))
			first = dpp_index_columns(member, index, INDEX_MAX_KEYS, table->desc);
		columns = bms_join(columns, first);
	}
	return columns;
}

const DppConsumer dpp_btree_lookup_consumer = {
	.name = "btree_lookup",
	.grain = DPP_FINDS_BLOCKS,
	.columns = searchable_columns,
	.find_blocks = find_blocks,
};
