/*
 * bounds.h
 *	  Facts from partition bounds, and searching in them.
 */
#ifndef DPP_BOUNDS_H
#define DPP_BOUNDS_H

#include "partitioning/partdefs.h"

#include "pg_dpp/consumer.h"

/* One partitioned table of a hierarchy.  Its partitions are numbered as in its PartitionDesc. */
typedef struct DppLevel
{
	Oid relid;
	struct DppLevel *above; /* NULL for the root, and where its own bounds are unknown */
	int partition_above;

	/* The partition key, in the columns of the root. */
	PartitionKey key;
	DppTerm **terms;
	DppOrder **orders;

	int nparts; /* zero if the key cannot be used */
	Oid *oids;
	PartitionBoundInfo info;
	Bitmapset *doubted; /* partitions whose bounds may not hold for the query's snapshot */

	/* The rest belongs to bounds.c. */
	MemoryContext context;
	int last_found;
	int misses;
	struct DppNumberedOid *by_oid;
	int *first_datum; /* for each partition, a chain through next_datum */
	int *next_datum;
	DppRegion **facts;
} DppLevel;

/* Finds, among some members of a hierarchy, those whose bounds a region misses. */
typedef struct DppBoundsSearch DppBoundsSearch;

/* bounds.c */
extern DppLevel *dpp_level_load(DppHierarchy *hierarchy, Oid relid);
extern int dpp_level_find(DppLevel *level, Oid partition);
extern DppSet *dpp_level_span(const DppLevel *level, int first, int last);
extern DppRegion *dpp_level_facts(DppLevel *level, int partition);
extern DppRegion *dpp_bounds_facts(DppHierarchy *hierarchy, Oid partition, Oid parent);

/* bounds_hash.c */
extern bool dpp_level_route(const DppLevel *level, DppRegion *region, bool *reached);

/* bounds_search.c */
extern DppBoundsSearch *dpp_bounds_search_create(DppHierarchy *hierarchy);
extern void dpp_bounds_search_add(DppBoundsSearch *search, int member, Oid partition, Oid parent);
extern bool dpp_bounds_search_heeds(const DppBoundsSearch *search, Expr *conjunct);
extern Bitmapset *dpp_bounds_search(DppBoundsSearch *search, DppRegion *region, int *steps);

#endif /* DPP_BOUNDS_H */
