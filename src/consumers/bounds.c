/*
 * bounds.c
 *	  Facts from partition bounds.
 *
 * A "level" is one partitioned table of a hierarchy.  The bounds of a range or
 * list partition become facts.  A hash partition has none; instead a region's
 * values are routed to the partitions that would hold them.
 *
 * Partitions are found by OID among those of the moment, since one may have
 * been attached or detached after planning.  One that is gone has no facts,
 * nor has one whose bounds are newer than the rows that the query sees.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "pg_dpp/bounds.h"
#include "pg_dpp/catalog_cache.h"
#include "pg_dpp/compat.h"

/* Most combinations of key values that are hashed. */
#define MAX_ROUTED_KEYS 16384

typedef struct Level
{
	Oid relid;
	DppBounds *bounds; /* its own, as a partition */
	int ncolumns;	   /* zero if its key cannot be used */
	DppTerm **terms;
	DppOrder **orders;
	int nparts;
	Oid *oids;
	int next; /* partitions are mostly asked for in order */
	PartitionKey key;
	PartitionBoundInfo info;
	int *first_datum; /* for each partition, a chain through next_datum */
	int *next_datum;

	/* For hash partitions: those that the last region reaches. */
	DppRegion *routed_region;
	uint64 routed_version;
	bool *reached;
} Level;

struct DppBounds
{
	Level *level;
	int index;
	DppRegion *facts;
};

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

	if (!OidIsValid(equality))
		return NULL;
	return dpp_order_of_operator(equality, key->parttypid[column], key->partcollation[column],
								 &strategy);
}

static bool
describe_key(DppHierarchy *hierarchy, Relation relation, Level *level)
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

		expr = dpp_translate_columns(expr, RelationGetDescr(relation),
									 RelationGetDescr(hierarchy->root), (int) hierarchy->varno);
		level->orders[i] = key_order(key, i);
		if (expr == NULL || level->orders[i] == NULL || dpp_names_vague_zone(expr))
			return false;
		level->terms[i] = dpp_scope_term(hierarchy->scope, expr);
	}

	/* The relcache entry may be rebuilt once it is closed. */
	level->key = palloc(sizeof(PartitionKeyData));
	*level->key = (PartitionKeyData){.strategy = key->strategy, .partnatts = key->partnatts};
	level->key->partsupfunc = palloc(sizeof(FmgrInfo) * key->partnatts);
	level->key->partcollation = palloc(sizeof(Oid) * key->partnatts);
	for (int i = 0; i < key->partnatts; i++)
	{
		fmgr_info_copy(&level->key->partsupfunc[i], &key->partsupfunc[i], CurrentMemoryContext);
		level->key->partcollation[i] = key->partcollation[i];
	}
	return true;
}

/* Chains each partition's entries of the bounds; those of no partition go to the default. */
static void
index_datums(Level *level)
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

/* Rows were deleted to make way for a newer partition, from it or from the default one. */
static void
forget_partitions(Level *level, const Bitmapset *newer)
{
	for (int i = -1; (i = bms_next_member(newer, i)) >= 0;)
		level->oids[i] = InvalidOid;
	if (newer != NULL && partition_bound_has_default(level->info))
		level->oids[level->info->default_index] = InvalidOid;
}

static Level *
load_level(DppHierarchy *hierarchy, Oid relid)
{
	foreach_ptr(Level, known, hierarchy->levels)
		if (known->relid == relid)
			return known;

	Level *level = palloc0(sizeof(Level));
	Relation relation = table_open(relid, AccessShareLock);

	level->relid = relid;
	hierarchy->levels = lcons(level, hierarchy->levels);
	if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE &&
		describe_key(hierarchy, relation, level))
	{
		PartitionDesc desc = RelationGetPartitionDesc(relation, false);
		Snapshot snapshot = hierarchy->scope->parent->state->es_snapshot;

		level->ncolumns = level->key->partnatts;
		level->nparts = desc->nparts;
		level->oids = palloc(sizeof(Oid) * desc->nparts);
		level->reached = palloc(sizeof(bool) * desc->nparts);
		if (desc->nparts > 0)
		{
			memcpy(level->oids, desc->oids, sizeof(Oid) * desc->nparts);
			level->info = partition_bounds_copy(desc->boundinfo, RelationGetPartitionKey(relation));
			index_datums(level);
			forget_partitions(level, dpp_newer_partitions(relation, desc, snapshot));
		}
	}
	table_close(relation, NoLock);

	for (int i = 0; i < list_length(hierarchy->links); i += 2)
		if (list_nth_oid(hierarchy->links, i) == relid)
			level->bounds =
				dpp_bounds_load(hierarchy, relid, list_nth_oid(hierarchy->links, i + 1));
	return level;
}

/* List partitions */

static DppRegion *
list_facts(const Level *level, int partition)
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

/* Range partitions */

/* One column of the n-th bound.  There are imaginary bounds before the first and after the last. */
static DppBound
range_datum(const Level *level, int n, int column, DppEdge edge)
{
	PartitionBoundInfo info = level->info;
	DppOrder *order = level->orders[column];

	if (n < 0 || (n < info->ndatums && info->kind[n][column] == PARTITION_RANGE_DATUM_MINVALUE))
		return DPP_NO_LOW;
	if (n >= info->ndatums || info->kind[n][column] == PARTITION_RANGE_DATUM_MAXVALUE)
		return DPP_NO_HIGH;
	return DPP_BOUND(dpp_order_load(order, info->datums[n][column], order->typlen), edge);
}

static DppRegion *
column_between(const Level *level, int column, DppBound low, DppBound high)
{
	return dpp_region_in(level->terms[column],
						 dpp_set_between(level->orders[column], low, high, false));
}

/* The rows from one bound up to another, judged by the columns from "column" on. */
static DppRegion *
rows_between(const Level *level, int column, int lower, int upper)
{
	if (column == level->ncolumns - 1)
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

static DppRegion *
range_facts(const Level *level, int partition)
{
	List *alternatives = NIL;

	if (level->info->ndatums == 0)
		return dpp_region_constant(true);
	if (partition != level->info->default_index)
		return rows_between(level, 0, level->first_datum[partition] - 1,
							level->first_datum[partition]);

	for (int i = level->first_datum[partition]; i >= 0; i = level->next_datum[i])
		alternatives = lappend(alternatives, rows_between(level, 0, i - 1, i));
	for (int i = 0; i < level->ncolumns; i++)
		alternatives = lappend(
			alternatives, dpp_region_in(level->terms[i], dpp_set_none(level->orders[i], true)));
	return dpp_region_or(alternatives);
}

/* Hash partitions */

/* Marks the partitions of all combinations of the columns' values.  False if there are too many. */
static bool
route_values(const Level *level, DppRegion *region, bool *reached)
{
	Datum *points[PARTITION_MAX_KEYS];
	int npoints[PARTITION_MAX_KEYS];
	int nchoices[PARTITION_MAX_KEYS];
	Datum values[PARTITION_MAX_KEYS];
	bool nulls[PARTITION_MAX_KEYS];
	int total = 1;
	int missing = level->nparts;

	for (int i = 0; i < level->ncolumns && total > 0; i++)
	{
		DppSet *set = dpp_region_project(region, level->terms[i], level->orders[i]);

		npoints[i] = dpp_set_points(set, MAX_ROUTED_KEYS / total, &points[i]);
		if (npoints[i] < 0)
			return false;
		nchoices[i] = npoints[i] + set->has_null;
		total *= nchoices[i];
	}

	for (int combination = 0; combination < total && missing > 0; combination++)
	{
		for (int i = 0, rest = combination; i < level->ncolumns; rest /= nchoices[i++])
		{
			nulls[i] = rest % nchoices[i] == npoints[i];
			values[i] = nulls[i] ? 0 : points[i][rest % nchoices[i]];
		}

		uint64 hash = compute_partition_hash_value(level->ncolumns, level->key->partsupfunc,
												   level->key->partcollation, values, nulls);
		int partition = level->info->indexes[hash % level->info->nindexes];

		if (partition >= 0 && !reached[partition])
		{
			reached[partition] = true;
			missing--;
		}
	}
	return true;
}

/* Like route_values(), but keeps apart the alternatives that a key of several columns has. */
static bool
route(const Level *level, DppRegion *region, bool *reached)
{
	if (level->ncolumns > 1 && region->kind == DPP_REGION_OR)
	{
		foreach_ptr(DppRegion, alternative, region->args)
			if (!route(level, alternative, reached))
				return false;
		return true;
	}
	if (level->ncolumns > 1 && region->kind == DPP_REGION_AND &&
		((DppRegion *) llast(region->args))->kind == DPP_REGION_OR)
	{
		bool *by_last = palloc0(sizeof(bool) * level->nparts);

		/* Earlier conjuncts have been asked on their own. */
		if (route(level, llast(region->args), by_last))
		{
			for (int i = 0; i < level->nparts; i++)
				reached[i] |= by_last[i];
			return true;
		}
	}
	return route_values(level, region, reached);
}

static bool
hash_reaches(Level *level, int partition, DppRegion *region, uint64 version)
{
	if (level->routed_region != region || level->routed_version != version)
	{
		memset(level->reached, false, sizeof(bool) * level->nparts);
		if (!route(level, region, level->reached))
			memset(level->reached, true, sizeof(bool) * level->nparts);
		level->routed_region = region;
		level->routed_version = version;
	}
	return level->reached[partition];
}

/* The result lives in the current memory context, which must be the hierarchy's. */
DppBounds *
dpp_bounds_load(DppHierarchy *hierarchy, Oid partition, Oid parent)
{
	Level *level = load_level(hierarchy, parent);

	for (int i = 0; i < level->nparts; i++)
	{
		int index = (level->next + i) % level->nparts;

		if (level->oids[index] != partition)
			continue;

		DppBounds *bounds = palloc(sizeof(DppBounds));

		*bounds = (DppBounds){level, index, dpp_region_constant(true)};
		if (level->key->strategy == PARTITION_STRATEGY_LIST)
			bounds->facts = list_facts(level, index);
		else if (level->key->strategy == PARTITION_STRATEGY_RANGE)
			bounds->facts = range_facts(level, index);
		level->next = index + 1;
		return bounds;
	}
	return NULL;
}

/* A region that takes the address of an earlier one must come with another version. */
bool
dpp_bounds_compatible(DppBounds *bounds, DppRegion *region, uint64 version)
{
	for (; bounds != NULL; bounds = bounds->level->bounds)
		if (bounds->level->key->strategy == PARTITION_STRATEGY_HASH ?
				!hash_reaches(bounds->level, bounds->index, region, version) :
				!dpp_regions_meet(bounds->facts, region))
			return false;
	return true;
}

DppRegion *
dpp_bounds_facts(const DppBounds *bounds)
{
	List *facts = NIL;

	for (; bounds != NULL; bounds = bounds->level->bounds)
		facts = lappend(facts, bounds->facts);
	return dpp_region_and(facts);
}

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
