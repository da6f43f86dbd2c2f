/*
 * bounds.c
 *	  Facts from partition bounds.
 *
 * A "level" is one partitioned table of a hierarchy.  The bounds of a range or
 * list partition become facts: FOR VALUES FROM (10) TO (20) says that the key
 * lies in [10, 19].  A hash partition has none; see bounds_hash.c.  To find the
 * partitions that a region misses, see bounds_search.c.
 *
 * Partitions are found by OID among those of the moment, since one may have
 * been attached or detached after planning.  One that is gone has no facts,
 * nor has one whose bounds are newer than the rows that the query sees.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/table.h"
#include "catalog/pg_partitioned_table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "pg_dpp/bounds.h"
#include "pg_dpp/catalog_cache.h"
#include "pg_dpp/compat.h"

/* Sorting a level's OIDs costs about as much as this many passes over them. */
#define PASSES_PER_SORT 32

typedef struct DppNumberedOid
{
	Oid oid; /* first, so that oid_cmp() can compare these */
	int number;
} DppNumberedOid;

/*
 * We hash values that no row may ever have had.  So the function must not be a user's.
 * That of an array, a range or a row fails if the parts have none, as in money[].
 */
static bool
can_hash(PartitionKey key, int column)
{
	if (!dpp_function_is_compiled(key->partsupfunc[column].fn_oid))
		return false;
	if (get_typtype(key->partopcintype[column]) != TYPTYPE_PSEUDO)
		return true;

	TypeCacheEntry *type =
		lookup_type_cache(getBaseType(key->parttypid[column]), TYPECACHE_HASH_EXTENDED_PROC);

	return OidIsValid(type->hash_extended_proc);
}

/* The order of one key column.  For a hash key, any with the same equality will do. */
static DppOrder *
key_order(PartitionKey key, int column)
{
	Oid opfamily = key->partopfamily[column];
	Oid input_type = key->partopcintype[column];
	int strategy;

	if (key->strategy != PARTITION_STRATEGY_HASH)
		return dpp_order_in_opfamily(opfamily, input_type, key->parttypid[column],
									 key->partcollation[column]);

	Oid equality = get_opfamily_member(opfamily, input_type, input_type, HTEqualStrategyNumber);

	if (!OidIsValid(equality) || !can_hash(key, column))
		return NULL;
	return dpp_order_of_operator(equality, key->parttypid[column], key->partcollation[column],
								 &strategy);
}

/* States the key in the root's columns.  Returns false if that cannot be done. */
static bool
describe_key(DppHierarchy *hierarchy, Relation relation, DppLevel *level)
{
	PartitionKey key = RelationGetPartitionKey(relation);
	int nexprs = 0;

	level->terms = palloc(sizeof(DppTerm *) * key->partnatts);
	level->orders = palloc(sizeof(DppOrder *) * key->partnatts);
	for (int i = 0; i < key->partnatts; i++)
	{
		Expr *expr = key->partattrs[i] == InvalidAttrNumber ?
						 list_nth(key->partexprs, nexprs++) :
						 (Expr *) makeVar(1, key->partattrs[i], key->parttypid[i],
										  key->parttypmod[i], key->parttypcoll[i], 0);

		expr = dpp_member_expression(hierarchy, relation, expr);
		level->orders[i] = key_order(key, i);
		if (expr == NULL || level->orders[i] == NULL || dpp_depends_on_session(expr))
			return false;
		level->terms[i] = dpp_scope_term(hierarchy->scope, expr);
	}
	return true;
}

/* Copies what we read of a partition key. */
static PartitionKey
copy_key(PartitionKey key)
{
	PartitionKey copy = palloc(sizeof(PartitionKeyData));

	*copy = (PartitionKeyData){.strategy = key->strategy, .partnatts = key->partnatts};
	copy->partsupfunc = palloc(sizeof(FmgrInfo) * key->partnatts);
	copy->partcollation = palloc(sizeof(Oid) * key->partnatts);
	for (int i = 0; i < key->partnatts; i++)
	{
		fmgr_info_copy(&copy->partsupfunc[i], &key->partsupfunc[i], CurrentMemoryContext);
		copy->partcollation[i] = key->partcollation[i];
	}
	return copy;
}

/*
 * The relcache keeps a table's descriptor for as long as the table is open, even
 * through invalidations.  The executor mostly holds the root open, and then only
 * the bounds of lower levels are copied.
 */
static void
read_partitions(DppHierarchy *hierarchy, Relation relation, DppLevel *level)
{
	PartitionDesc desc = RelationGetPartitionDesc(relation, false);

	if (desc->nparts == 0)
		return;
	level->key = copy_key(RelationGetPartitionKey(relation));
	level->nparts = desc->nparts;
	level->oids = desc->oids;
	level->info = desc->boundinfo;
	if (relation != hierarchy->root)
	{
		Size size = sizeof(Oid) * desc->nparts;

		level->oids = memcpy(palloc(size), desc->oids, size);
		level->info = partition_bounds_copy(desc->boundinfo, RelationGetPartitionKey(relation));
	}

	/* Rows were deleted to make way for a newer partition, from it or from the default one. */
	level->doubted =
		dpp_newer_partitions(relation, desc, hierarchy->scope->parent->state->es_snapshot);
	if (level->doubted != NULL && partition_bound_has_default(level->info))
		level->doubted = bms_add_member(level->doubted, level->info->default_index);
}

/* Links a level to the one of which it is a partition. */
static void
find_level_above(DppHierarchy *hierarchy, DppLevel *level)
{
	for (int i = 0; i < list_length(hierarchy->links); i += 2)
	{
		if (list_nth_oid(hierarchy->links, i) != level->relid)
			continue;

		DppLevel *above = dpp_level_load(hierarchy, list_nth_oid(hierarchy->links, i + 1));

		level->partition_above = dpp_level_find(above, level->relid);
		level->above = level->partition_above >= 0 ? above : NULL;
		return;
	}
}

/* The level of a partitioned table in the hierarchy.  It is read once for each execution. */
DppLevel *
dpp_level_load(DppHierarchy *hierarchy, Oid relid)
{
	/* A level's partitions are mostly asked for together, and the newest level is first. */
	foreach_ptr(DppLevel, known, hierarchy->levels)
		if (known->relid == relid)
			return known;

	MemoryContext old = MemoryContextSwitchTo(hierarchy->scope->context);
	DppLevel *level = palloc(sizeof(DppLevel));

	/* Under a cursor, the session may have detached its partitions and dropped it. */
	Relation relation = try_table_open(relid, AccessShareLock);

	*level = (DppLevel){.relid = relid, .context = CurrentMemoryContext, .last_found = -1};
	if (relation != NULL)
	{
		if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE &&
			dpp_may_load_expressions(PARTRELID, relid, Anum_pg_partitioned_table_partexprs) &&
			describe_key(hierarchy, relation, level))
			read_partitions(hierarchy, relation, level);
		table_close(relation, NoLock);
	}

	find_level_above(hierarchy, level);
	hierarchy->levels = lcons(level, hierarchy->levels);
	MemoryContextSwitchTo(old);
	return level;
}

/* Looks a partition up by binary search.  Returns -1 if it is not there. */
static int
find_by_oid(DppLevel *level, Oid partition)
{
	if (level->by_oid == NULL)
	{
		level->by_oid = MemoryContextAlloc(level->context, sizeof(DppNumberedOid) * level->nparts);
		for (int i = 0; i < level->nparts; i++)
			level->by_oid[i] = (DppNumberedOid){level->oids[i], i};
		qsort(level->by_oid, level->nparts, sizeof(DppNumberedOid), oid_cmp);
	}

	const DppNumberedOid *found =
		bsearch(&partition, level->by_oid, level->nparts, sizeof(DppNumberedOid), oid_cmp);

	return found != NULL ? found->number : -1;
}

/* An Append lists partitions in the order of their bounds, in its reverse, or by their cost. */
static int
find_partition(DppLevel *level, Oid partition)
{
	for (int i = level->last_found - 1; i <= level->last_found + 1; i++)
		if (i >= 0 && i < level->nparts && level->oids[i] == partition)
			return i;
	if (++level->misses > PASSES_PER_SORT)
		return find_by_oid(level, partition);
	for (int i = 0; i < level->nparts; i++)
		if (level->oids[i] == partition)
			return i;
	return -1;
}

/* The number of a partition, or -1 if its bounds say nothing about the query's rows. */
int
dpp_level_find(DppLevel *level, Oid partition)
{
	level->last_found = find_partition(level, partition);
	return level->last_found >= 0 && !bms_is_member(level->last_found, level->doubted) ?
			   level->last_found :
			   -1;
}

/* Chains each partition's entries of the bounds; those of no partition go to the default. */
static void
index_datums(DppLevel *level)
{
	PartitionBoundInfo info = level->info;

	level->first_datum = palloc(sizeof(int) * level->nparts);
	level->next_datum = palloc(sizeof(int) * info->nindexes);
	memset(level->first_datum, -1, sizeof(int) * level->nparts);
	for (int i = info->nindexes - 1; i >= 0; i--)
	{
		int partition = info->indexes[i] >= 0 ? info->indexes[i] : info->default_index;

		if (partition < 0)
			continue;
		level->next_datum[i] = level->first_datum[partition];
		level->first_datum[partition] = i;
	}
}

/* A list partition holds its own values, and the default one all that are not listed. */
static DppRegion *
list_facts(const DppLevel *level, int partition)
{
	PartitionBoundInfo info = level->info;
	DppOrder *order = level->orders[0];
	bool is_default = partition == info->default_index;
	int count = 0;

	for (int i = level->first_datum[partition]; i >= 0; i = level->next_datum[i])
		count++;

	DppInterval *points = palloc(sizeof(DppInterval) * (is_default ? info->ndatums : count));

	count = 0;
	for (int i = is_default ? 0 : level->first_datum[partition]; i >= 0 && i < info->ndatums;
		 i = is_default ? i + 1 : level->next_datum[i])
	{
		Datum value = dpp_order_load(order, info->datums[i][0], order->typlen);

		points[count++] = DPP_POINT(value);
	}

	DppSet *listed = dpp_set_make(order, points, count, partition == info->null_index);

	return dpp_region_in(level->terms[0],
						 is_default ? dpp_set_complement(listed, info->null_index < 0) : listed);
}

/* One column of the n-th bound.  There are imaginary bounds before the first and after the last. */
static DppBound
range_datum(const DppLevel *level, int n, int column, DppEdge edge)
{
	PartitionBoundInfo info = level->info;
	DppOrder *order = level->orders[column];

	if (n < 0 || (n < info->ndatums && info->kind[n][column] == PARTITION_RANGE_DATUM_MINVALUE))
		return DPP_NO_LOW;
	if (n >= info->ndatums || info->kind[n][column] == PARTITION_RANGE_DATUM_MAXVALUE)
		return DPP_NO_HIGH;
	return DPP_BOUND(dpp_order_load(order, info->datums[n][column], order->typlen), edge);
}

/* The rows whose key has a value between two bounds in one column. */
static DppRegion *
column_between(const DppLevel *level, int column, DppBound low, DppBound high)
{
	return dpp_region_in(level->terms[column],
						 dpp_set_between(level->orders[column], low, high, false));
}

/*
 * The rows from one bound up to another, judged by the columns from "column" on.
 * From (1, 5) to (3, 2) these are: a = 2, or a = 1 and b >= 5, or a = 3 and b < 2.
 */
static DppRegion *
rows_between(const DppLevel *level, int column, int lower, int upper)
{
	if (column == level->key->partnatts - 1)
		return column_between(level, column, range_datum(level, lower, column, DPP_AT),
							  range_datum(level, upper, column, DPP_JUST_BELOW));

	DppBound low = range_datum(level, lower, column, DPP_AT);
	DppBound high = range_datum(level, upper, column, DPP_AT);
	bool same = dpp_bound_compare(level->orders[column], &low, &high) == 0;
	List *boxes =
		list_make1(column_between(level, column, range_datum(level, lower, column, DPP_JUST_ABOVE),
								  range_datum(level, upper, column, DPP_JUST_BELOW)));

	if (DPP_IS_FINITE(low))
		boxes = lappend(
			boxes, dpp_region_and(list_make2(column_between(level, column, low, low),
											 rows_between(level, column + 1, lower,
														  same ? upper : level->info->ndatums))));
	if (DPP_IS_FINITE(high) && !same)
		boxes =
			lappend(boxes, dpp_region_and(list_make2(column_between(level, column, high, high),
													 rows_between(level, column + 1, -1, upper))));
	return dpp_region_or(boxes);
}

/* The default partition holds the gaps between the others, and every key with a NULL in it. */
static DppRegion *
range_facts(const DppLevel *level, int partition)
{
	List *alternatives = NIL;

	if (level->info->ndatums == 0)
		return dpp_region_constant(true);
	if (partition != level->info->default_index)
		return rows_between(level, 0, level->first_datum[partition] - 1,
							level->first_datum[partition]);

	for (int i = level->first_datum[partition]; i >= 0; i = level->next_datum[i])
		alternatives = lappend(alternatives, rows_between(level, 0, i - 1, i));
	for (int i = 0; i < level->key->partnatts; i++)
		alternatives = lappend(
			alternatives, dpp_region_in(level->terms[i], dpp_set_none(level->orders[i], true)));
	return dpp_region_or(alternatives);
}

/*
 * The values that the first key column has from one entry of the bounds to
 * another.  An entry is a position in PartitionBoundInfo's "indexes": one listed
 * value, or the range between two neighbouring bounds.
 */
DppSet *
dpp_level_span(const DppLevel *level, int first, int last)
{
	DppOrder *order = level->orders[0];

	Assert(first <= last && last < level->info->nindexes);

	/* FROM (1, 5) TO (3, 2) includes rows whose first column is 3. */
	if (level->key->strategy == PARTITION_STRATEGY_RANGE)
		return dpp_set_between(
			order, range_datum(level, first - 1, 0, DPP_AT),
			range_datum(level, last, 0, level->key->partnatts > 1 ? DPP_AT : DPP_JUST_BELOW),
			false);

	Datum low = dpp_order_load(order, level->info->datums[first][0], order->typlen);
	Datum high = dpp_order_load(order, level->info->datums[last][0], order->typlen);

	return dpp_set_between(order, DPP_BOUND(low, DPP_AT), DPP_BOUND(high, DPP_AT), false);
}

/* What a partition's own bounds say.  The result lasts as long as the level. */
DppRegion *
dpp_level_facts(DppLevel *level, int partition)
{
	Assert(partition >= 0 && partition < level->nparts);
	if (level->key->strategy == PARTITION_STRATEGY_HASH)
		return dpp_region_constant(true);

	MemoryContext old = MemoryContextSwitchTo(level->context);

	if (level->facts == NULL)
	{
		index_datums(level);
		level->facts = palloc0(sizeof(DppRegion *) * level->nparts);
	}
	if (level->facts[partition] == NULL)
		level->facts[partition] = level->key->strategy == PARTITION_STRATEGY_LIST ?
									  list_facts(level, partition) :
									  range_facts(level, partition);
	MemoryContextSwitchTo(old);
	return level->facts[partition];
}

/* What the bounds of a partition and of all above it say, in the current memory context. */
DppRegion *
dpp_bounds_facts(DppHierarchy *hierarchy, Oid partition, Oid parent)
{
	DppLevel *level = dpp_level_load(hierarchy, parent);
	List *facts = NIL;

	for (int number = dpp_level_find(level, partition); level != NULL && number >= 0;
		 number = level->partition_above, level = level->above)
		facts = lappend(facts, dpp_level_facts(level, number));
	return list_length(facts) == 1 ? linitial(facts) : dpp_region_and(facts);
}

/* The consumer's columns(): those of the keys of all levels. */
static Bitmapset *
key_columns(const DppTable *table, Relation member)
{
	return bms_copy(table->key_columns);
}

const DppConsumer dpp_bounds_consumer = {
	.name = "bounds",
	.grain = DPP_SKIPS_PARTITIONS,
	.is_declared = true,
	.columns = key_columns,
};
