/*
 * bounds_hash.c
 *	  Which hash partitions a region reaches.
 *
 * The bounds of a hash partition say nothing about ranges of values.  But if a
 * region leaves only a few values for the key, as in "id IN (3, 17)", each can be
 * routed to its partition just as an INSERT would.
 */
#include "postgres.h"

#include "partitioning/partbounds.h"
#include "utils/partcache.h"

#include "pg_dpp/bounds.h"
#include "pg_dpp/compat.h"

/* Most combinations of key values that are hashed. */
#define MAX_ROUTED_KEYS 16384

/* Marks the partitions of all combinations of the columns' values.  False if there are too many. */
static bool
route_values(const DppLevel *level, DppRegion *region, bool *reached)
{
	Datum *points[PARTITION_MAX_KEYS];
	int npoints[PARTITION_MAX_KEYS];
	int nchoices[PARTITION_MAX_KEYS];
	Datum values[PARTITION_MAX_KEYS];
	bool nulls[PARTITION_MAX_KEYS];
	int total = 1;
	int missing = level->nparts;

	for (int i = 0; i < level->key->partnatts && total > 0; i++)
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
		for (int i = 0, rest = combination; i < level->key->partnatts; rest /= nchoices[i++])
		{
			nulls[i] = rest % nchoices[i] == npoints[i];
			values[i] = nulls[i] ? 0 : points[i][rest % nchoices[i]];
		}

		uint64 hash = compute_partition_hash_value(level->key->partnatts, level->key->partsupfunc,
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

/*
 * Marks the partitions that could hold a row in the region, or returns false if
 * that may be any.  For a key of several columns the alternatives are kept apart,
 * so that (1, 2) OR (3, 4) does not reach the partition of (1, 4).
 */
bool
dpp_level_route(const DppLevel *level, DppRegion *region, bool *reached)
{
	if (level->key->partnatts > 1 && region->kind == DPP_REGION_OR)
	{
		foreach_ptr(DppRegion, alternative, region->args)
			if (!dpp_level_route(level, alternative, reached))
				return false;
		return true;
	}
	if (level->key->partnatts > 1 && region->kind == DPP_REGION_AND &&
		((DppRegion *) llast(region->args))->kind == DPP_REGION_OR)
	{
		bool *by_last = palloc0(sizeof(bool) * level->nparts);

		/* Earlier conjuncts have been asked on their own. */
		if (dpp_level_route(level, llast(region->args), by_last))
		{
			for (int i = 0; i < level->nparts; i++)
				reached[i] |= by_last[i];
			return true;
		}
	}
	return route_values(level, region, reached);
}
