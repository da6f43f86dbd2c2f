/*
 * keys.c
 *	  Which keys of a level a region needs, judged by the level's bounds alone.
 *
 * The bounds cut the key's values into "pieces": one for each range partition or
 * listed value, and one for each gap between them.  A piece is needed if it meets
 * the region.  That also answers "placed::date = '2022-06-15'", which gives no
 * values of "placed" itself.  Runs of pieces are tried together, and halved only
 * if they meet the region, so finding one day among 10,000 takes some 30 tries.
 *
 * No partition is opened: the bounds are in its parent's descriptor.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_partitioned_table.h"
#include "utils/syscache.h"
#include "access/transam.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"

#include "pg_dpp/catalog_cache.h"
#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/look.h"

/* One search through a level's pieces. */
typedef struct Search
{
	const DppKey *key;
	DppTerm *term;
	DppRegion *region;
	DppSet *allowed; /* by the region's conditions on the bare key */
	PartitionBoundInfo bounds;
	bool is_list;
	bool is_composite;
	bool needs_gaps;
	bool reaches_default; /* of a range level */
	List *found;		  /* of DppSets */
} Search;

/*
 * Describes the first column of a locked level's key.  Returns false if sets
 * cannot stand for it:
 *
 * - Its operator class is not its type's default, so the bounds are in another order.
 * - Its bounds are compared or hashed by a function that is not built in.
 * - It has a zone such as 'IST', which may mean another one in this session than in
 *	 the one that stored a row.
 * - It is hashed together with other columns, so it does not tell the partition.
 */
bool
dpp_key_describe(Relation root, Relation level, DppKey *key)
{
	PartitionKey info = RelationGetPartitionKey(level);
	Expr *expr = info->partattrs[0] == InvalidAttrNumber ?
					 linitial(info->partexprs) :
					 (Expr *) makeVar(DPP_ROOT_VAR, info->partattrs[0], info->parttypid[0],
									  info->parttypmod[0], info->parttypcoll[0], 0);
	bool is_hashed = info->strategy == PARTITION_STRATEGY_HASH;

	*key = (DppKey){.level = level,
					.expr = dpp_translate_columns(copyObject(expr), RelationGetDescr(level),
												  RelationGetDescr(root), DPP_ROOT_VAR),
					.order = dpp_order_default(info->parttypid[0], info->partcollation[0])};
	if (key->expr == NULL || key->order == NULL || dpp_depends_on_session(key->expr) ||
		(info->partattrs[0] == InvalidAttrNumber &&
		 !dpp_may_load_expressions(PARTRELID, RelationGetRelid(level),
								   Anum_pg_partitioned_table_partexprs)) ||
		info->partsupfunc[0].fn_oid >= FirstGenbkiObjectId)
		return false;
	key->expr = dpp_strip_relabel(key->expr);
	if (!is_hashed)
		return info->partopfamily[0] == key->order->opfamily &&
			   info->partopcintype[0] == key->order->input_type;
	return info->partnatts == 1 && op_in_opfamily(key->order->equality, info->partopfamily[0]);
}

/* The first column of the n-th bound.  There are imaginary bounds before the first and after the last. */
static DppBound
bound_at(const Search *search, int n, DppEdge edge)
{
	PartitionBoundInfo bounds = search->bounds;
	DppOrder *order = search->key->order;

	if (n < 0 || n >= bounds->ndatums)
		return n < 0 ? DPP_NO_LOW : DPP_NO_HIGH;
	if (!search->is_list && bounds->kind[n][0] != PARTITION_RANGE_DATUM_VALUE)
		return bounds->kind[n][0] == PARTITION_RANGE_DATUM_MINVALUE ? DPP_NO_LOW : DPP_NO_HIGH;
	return DPP_BOUND(order->typbyval ? dpp_order_load(order, bounds->datums[n][0], order->typlen) :
									   dpp_order_copy(order, bounds->datums[n][0]),
					 edge);
}

/*
 * The values of a run of pieces.  Range piece n ends at bound n.  In a list, the
 * odd pieces are its values, and the even ones lie between them.
 */
static DppSet *
values_of(const Search *search, int first, int last)
{
	DppOrder *order = search->key->order;

	if (search->is_list)
		return dpp_set_between(order,
							   first % 2 == 1 ? bound_at(search, first / 2, DPP_AT) :
												bound_at(search, first / 2 - 1, DPP_JUST_ABOVE),
							   bound_at(search, last / 2, last % 2 == 1 ? DPP_AT : DPP_JUST_BELOW),
							   false);

	/* FROM (2024, 7) TO (2025, 7) holds rows whose first column is 2025. */
	return dpp_set_between(order, bound_at(search, first - 1, DPP_AT),
						   bound_at(search, last, search->is_composite ? DPP_AT : DPP_JUST_BELOW),
						   false);
}

static bool
meets_region(const Search *search, DppSet *values)
{
	return dpp_set_overlaps(values, search->allowed) &&
		   dpp_regions_meet(dpp_region_in(search->term, values), search->region);
}

/*
 * Notes the needed pieces of a run.  A range piece is taken whole, so that a guess
 * outlasts changes within it.  Other pieces would bring in their neighbours.
 */
static void
search_run(Search *search, int first, int last)
{
	DppSet *values = values_of(search, first, last);

	CHECK_FOR_INTERRUPTS();
	if (!meets_region(search, values))
		return;
	if (first < last)
	{
		search_run(search, first, (first + last) / 2);
		search_run(search, (first + last) / 2 + 1, last);
		return;
	}

	bool is_gap = search->is_list ? first % 2 == 0 : search->bounds->indexes[first] < 0;

	if (is_gap && !search->needs_gaps)
		return;

	/* A row whose second column is NULL lies in the default partition, whatever its first is. */
	search->reaches_default |= !search->is_list && (is_gap || search->is_composite) &&
							   partition_bound_has_default(search->bounds);
	if (search->is_list || search->is_composite)
		values = dpp_set_intersect(values, search->allowed);
	search->found = lappend(search->found, values);
}

/*
 * Returns a set that has the key of each row of the level that lies in the region.
 *
 * Where there is no default partition, no row lies in a gap.  But that is used for
 * the root only: the condition for a lower level may be left on its parent, whose
 * other partitions have other gaps.
 *
 * A set that needs the default partition of a range level is given NULL, which leads
 * there too.  Without that some servers would lose the partition: they wrongly prune
 * it for "key IS NOT NULL AND (key = 1 OR key = 999)" if 999 is beyond the last bound.
 */
DppSet *
dpp_keys_needed(DppLook *look, const DppKey *key, DppRegion *region)
{
	PartitionKey info = RelationGetPartitionKey(key->level);
	DppTerm *term = dpp_scope_term(look->scope, key->expr);
	DppSet *allowed = dpp_region_project(region, term, key->order);

	if (info->strategy == PARTITION_STRATEGY_HASH)
		return allowed;

	/* The directory keeps the descriptor alive, even if a partition is attached meanwhile. */
	PartitionDirectory directory = CreatePartitionDirectory(CurrentMemoryContext, false);
	PartitionBoundInfo bounds = PartitionDirectoryLookup(directory, key->level)->boundinfo;
	Search search = {.key = key,
					 .term = term,
					 .region = region,
					 .allowed = allowed,
					 .bounds = bounds,
					 .is_list = info->strategy == PARTITION_STRATEGY_LIST,
					 .is_composite = info->partnatts > 1};

	if (bounds != NULL)
	{
		search.needs_gaps =
			partition_bound_has_default(bounds) || RelationGetRelid(key->level) != look->root;
		search_run(&search, 0, search.is_list ? 2 * bounds->ndatums : bounds->ndatums);

		bool has_null = search.reaches_default ||
						((search.needs_gaps || partition_bound_accepts_nulls(bounds)) &&
						 meets_region(&search, dpp_set_none(key->order, true)));

		search.found = lappend(search.found, dpp_set_none(key->order, has_null));
	}
	DestroyPartitionDirectory(directory);
	return bounds != NULL ? dpp_set_union(search.found) : allowed;
}

/*
 * May we ask for the partitions of a table that the server may not have planned, as in a CTE that
 * nothing reads?  Loading the key "k + shift(1)" calls shift(), which can fail.  So can
 * sorting the bounds by a user's operator class.
 */
bool
dpp_may_load_partitions(Relation level)
{
	if (level->rd_partdesc != NULL)
		return true;

	HeapTuple row = SearchSysCache1(PARTRELID, ObjectIdGetDatum(RelationGetRelid(level)));

	if (!HeapTupleIsValid(row))
		return false;

	bool is_plain = heap_attisnull(row, Anum_pg_partitioned_table_partexprs, NULL);
	bool isnull;
	const oidvector *classes = (const oidvector *) DatumGetPointer(
		SysCacheGetAttr(PARTRELID, row, Anum_pg_partitioned_table_partclass, &isnull));

	for (int i = 0; i < classes->dim1; i++)
		is_plain &= classes->values[i] < FirstNormalObjectId &&
					!dpp_type_compares_by_parts(get_opclass_input_type(classes->values[i]));
	ReleaseSysCache(row);
	return is_plain;
}

/*
 * Do a level's bounds hold for the rows that a snapshot sees?  Not if rows have since
 * been deleted from the default partition to make way for a new one: the snapshot
 * finds them in the first, while their keys lead to the second.
 */
bool
dpp_bounds_predate(Relation level, Snapshot snapshot)
{
	PartitionDirectory directory = CreatePartitionDirectory(CurrentMemoryContext, false);
	Bitmapset *newer =
		dpp_newer_partitions(level, PartitionDirectoryLookup(directory, level), snapshot);

	DestroyPartitionDirectory(directory);
	return bms_is_empty(newer);
}

/* Does the term give a result for this value of the key? */
static bool
has_result(DppTerm *term, DppTerm *key, DppOrder *order, DppBound value)
{
	if (!DPP_IS_FINITE(value))
		return false;

	DppSet *image = dpp_term_image(term, key, dpp_set_between(order, value, value, false), 1);

	return image != NULL && !image->has_null && image->count == 1 &&
		   DPP_IS_FINITE(image->intervals[0].low) && DPP_IS_FINITE(image->intervals[0].high);
}

/*
 * Is it certain that a function of the key fails for none of these keys?
 *
 * "day + 1" can overflow, and date_trunc() can be given a bad unit.  But a chain
 * of functions that keep the order of integers, dates or times fails only for all
 * values or for those beyond some limit.  So trying the two ends is enough.
 */
bool
dpp_term_is_defined(DppLook *look, const DppKey *key, const DppSet *keys, Expr *expr)
{
	DppTerm *column = dpp_scope_term(look->scope, key->expr);
	DppTerm *term = dpp_scope_term(look->scope, expr);

	for (DppTerm *step = term; step != column; step = step->inner)
		if (step->inner == NULL || step->addend != NULL || !step->input_order->is_integer ||
			!dpp_step_ready(step) || dpp_step_shape(step).slope == DPP_UNORDERED)
			return false;
	return keys->count == 0 ||
		   (has_result(term, column, key->order, keys->intervals[0].low) &&
			has_result(term, column, key->order, keys->intervals[keys->count - 1].high));
}
