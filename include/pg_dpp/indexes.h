/*
 * indexes.h
 *	  Which indexes, and which catalog entries, a snapshot may trust.
 */
#ifndef DPP_INDEXES_H
#define DPP_INDEXES_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "pg_dpp/table.h"

/* indexes.c */
extern Bitmapset *dpp_indexed_columns(const DppTable *table, Relation member, Oid method,
									  int depth);
extern bool dpp_index_is_usable(Relation index);

/* snapshot.c */
extern bool dpp_snapshot_is_overtaken(Snapshot snapshot);
extern List *dpp_catalog_rows_older_than(Snapshot snapshot, Oid catalog_id, Oid index_id,
										 AttrNumber column, Oid relid);

#endif /* DPP_INDEXES_H */
