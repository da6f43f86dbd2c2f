/*
 * indexes.h
 *	  Which indexes, and which catalog entries, a snapshot may trust.
 */
#ifndef DPP_INDEXES_H
#define DPP_INDEXES_H

#include "access/xlogdefs.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "pg_dpp/consumer.h"

/* The indexes that a consumer can use. */
typedef struct DppIndexKind
{
	Oid method;
	int depth;			   /* how many of the first key columns are of use */
	bool with_expressions; /* or only plain columns */
} DppIndexKind;

/* indexes.c */
extern Bitmapset *dpp_index_columns_of_kind(Relation member, Oid index, const DppIndexKind *kind,
											TupleDesc root);
extern Bitmapset *dpp_indexed_columns(const DppTable *table, Relation member,
									  const DppIndexKind *kind);
extern Oid dpp_index_method(Oid index);
extern bool dpp_index_is_whole_brin(Oid index);
extern List *dpp_indexes_to_ask(DppHierarchy *hierarchy, Relation member, const DppIndexKind *kind);
extern Bitmapset *dpp_index_columns(Relation member, Oid index, int depth, TupleDesc root);
extern bool dpp_index_predates(Oid index, Snapshot snapshot);
extern Relation dpp_index_open(Oid index, Snapshot snapshot);
extern void dpp_index_close(Relation index);
extern DppTerm *dpp_index_term(DppHierarchy *hierarchy, Relation member, Relation index,
							   int number);
extern DppOrder *dpp_index_order(DppHierarchy *hierarchy, Relation index, int number);

/* snapshot.c */
extern TransactionId dpp_current_bound(void);
extern bool dpp_snapshot_follows(Snapshot snapshot, TransactionId bound);
extern bool dpp_snapshot_is_overtaken(Snapshot snapshot);
extern bool dpp_snapshot_sees_writer(Snapshot snapshot, HeapTuple catalog_row);
extern bool dpp_snapshot_sees_commits_before(Snapshot snapshot, XLogRecPtr position);
extern List *dpp_catalog_rows_older_than(Snapshot snapshot, Oid catalog_id, Oid index_id,
										 AttrNumber column, Oid relid);

#endif /* DPP_INDEXES_H */
