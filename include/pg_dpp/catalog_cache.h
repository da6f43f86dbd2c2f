/*
 * catalog_cache.h
 *	  What a connection remembers about a table's partitions and constraints.
 */
#ifndef DPP_CATALOG_CACHE_H
#define DPP_CATALOG_CACHE_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "partitioning/partdefs.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

extern Bitmapset *dpp_newer_partitions(Relation parent, PartitionDesc desc, Snapshot snapshot);
extern bool dpp_any_partition_is_newer(Snapshot snapshot);
extern Bitmapset *dpp_newer_checks(Relation table, Snapshot snapshot);
extern List *dpp_prepared_checks(Relation table, Node *(*prepare)(const char *stored));

#endif /* DPP_CATALOG_CACHE_H */
