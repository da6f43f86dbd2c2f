/*
 * catalog_cache.c
 *	  What a connection remembers about a table's partitions and constraints.
 *
 * A bound or a constraint says nothing about the rows of a snapshot that is older
 * than it; see snapshot.c.  On a server where others commit all the time, nearly
 * every query would thus have to read pg_inherits, with a row for each of 5,000
 * partitions, only to find once more that all are years old.  So we remember which
 * transactions wrote those rows.  A later query merely asks whether its snapshot
 * sees them.
 *
 * We also keep each CHECK constraint in the form that constraints.c works from.
 *
 * A table's entry lasts until the server invalidates its relcache entry, which
 * every change to its partitions or constraints does.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "lib/ilist.h"
#include "partitioning/partdesc.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg_dpp/catalog_cache.h"
#include "pg_dpp/compat.h"
#include "pg_dpp/indexes.h"

/* The committed transactions that wrote some catalog rows. */
typedef struct Writers
{
	bool are_known;
	TransactionId horizon; /* all precede this, */
	List *recent;		   /* except for these */
} Writers;

typedef struct Entry
{
	Oid relid;
	MemoryContext context;
	bool is_stale;
	slist_node stale_link;

	int npartitions;
	Oid *partitions;
	Writers partition_writers;

	List *checks; /* NIL until they are prepared */
	Writers check_writers;
} Entry;

static HTAB *entries;

/* An invalidation can arrive while an entry is in use, so it is only freed by the next lookup. */
static slist_head stale_entries = SLIST_STATIC_INIT(stale_entries);

/* Notes that an entry, if there is one, must not be found again. */
static void
mark_stale(Entry *entry)
{
	if (entry == NULL || entry->is_stale)
		return;
	entry->is_stale = true;
	slist_push_head(&stale_entries, &entry->stale_link);
}

/* The relcache callback.  InvalidOid stands for all tables. */
static void
table_changed(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS status;

	if (OidIsValid(relid))
	{
		Oid links = InheritsRelationId; /* its entry stands for the partitions of all tables */

		mark_stale(hash_search(entries, &relid, HASH_FIND, NULL));
		mark_stale(hash_search(entries, &links, HASH_FIND, NULL));
		return;
	}
	hash_seq_init(&status, entries);
	for (Entry *entry; (entry = hash_seq_search(&status)) != NULL;)
		mark_stale(entry);
}

/* A prepared constraint depends on the properties of the functions that it calls. */
static void
function_changed(Datum arg, int cache, uint32 hash)
{
	table_changed(arg, InvalidOid);
}

/* Finds or makes a table's entry, which may be used until the next call. */
static Entry *
look_up(Relation table)
{
	if (entries == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Entry)};

		entries = hash_create("pg_dpp catalog cache", 64, &control, HASH_ELEM | HASH_BLOBS);
		CacheRegisterRelcacheCallback(table_changed, 0);
		CacheRegisterSyscacheCallback(PROCOID, function_changed, 0);
	}
	while (!slist_is_empty(&stale_entries))
	{
		Entry *stale = slist_container(Entry, stale_link, slist_pop_head_node(&stale_entries));

		if (stale->context != NULL)
			MemoryContextDelete(stale->context);
		hash_search(entries, &stale->relid, HASH_REMOVE, NULL);
	}

	Oid relid = RelationGetRelid(table);
	bool found;
	Entry *entry = hash_search(entries, &relid, HASH_ENTER, &found);

	if (!found)
		*entry = (Entry){.relid = relid};
	if (entry->context == NULL)
		entry->context =
			AllocSetContextCreate(CacheMemoryContext, "pg_dpp table", ALLOCSET_SMALL_SIZES);
	return entry;
}

/* Were all the writers over when the snapshot was taken? */
static bool
sees_writers(Snapshot snapshot, const Writers *writers)
{
	if (!writers->are_known || TransactionIdPrecedes(snapshot->xmin, writers->horizon))
		return false;
	foreach_int(xid, writers->recent)
		if (XidInMVCCSnapshot((TransactionId) xid, snapshot))
			return false;
	return true;
}

/*
 * Notes who wrote catalog rows that the snapshot sees.  Our own transaction may
 * still roll back, and its rows are not remembered.
 */
static void
note_writers(Entry *entry, Writers *writers, List *rows, Snapshot snapshot)
{
	MemoryContext old = MemoryContextSwitchTo(entry->context);
	bool are_committed = true;

	list_free(writers->recent);
	*writers = (Writers){.horizon = snapshot->xmin};
	foreach_ptr(HeapTupleData, row, rows)
	{
		TransactionId xid = HeapTupleHeaderGetXmin(row->t_data);

		are_committed &= !TransactionIdIsCurrentTransactionId(xid);
		if (!TransactionIdPrecedes(xid, snapshot->xmin))
			writers->recent = list_append_unique_int(writers->recent, (int) xid);
	}
	writers->are_known = are_committed;
	MemoryContextSwitchTo(old);
}

/* The positions of the partitions that have none of these rows of pg_inherits. */
static Bitmapset *
partitions_without_row(PartitionDesc desc, List *rows)
{
	Oid *oids = palloc(sizeof(Oid) * list_length(rows));
	Bitmapset *missing = NULL;
	int count = 0;

	foreach_ptr(HeapTupleData, row, rows)
		oids[count++] = ((Form_pg_inherits) GETSTRUCT(row))->inhrelid;
	qsort(oids, count, sizeof(Oid), oid_cmp);
	for (int i = 0; i < desc->nparts; i++)
		if (bsearch(&desc->oids[i], oids, count, sizeof(Oid), oid_cmp) == NULL)
			missing = bms_add_member(missing, i);
	pfree(oids);
	return missing;
}

/*
 * The positions in "desc" of the partitions that may have been attached after the
 * snapshot was taken.  Mostly there are none.
 *
 * A descriptor can show a new partition before its invalidation has arrived, so
 * what is remembered counts only for the very same partitions.
 */
Bitmapset *
dpp_newer_partitions(Relation parent, PartitionDesc desc, Snapshot snapshot)
{
	if (desc->nparts == 0 || !dpp_snapshot_is_overtaken(snapshot))
		return NULL;

	Entry *entry = look_up(parent);
	Size size = sizeof(Oid) * desc->nparts;

	if (entry->npartitions == desc->nparts && memcmp(entry->partitions, desc->oids, size) == 0 &&
		sees_writers(snapshot, &entry->partition_writers))
		return NULL;

	List *rows = dpp_catalog_rows_older_than(snapshot, InheritsRelationId, InheritsParentIndexId,
											 Anum_pg_inherits_inhparent, RelationGetRelid(parent));
	Bitmapset *newer = partitions_without_row(desc, rows);

	if (newer == NULL)
	{
		entry->npartitions = 0;
		if (entry->partitions != NULL)
			pfree(entry->partitions);
		entry->partitions = NULL;
		note_writers(entry, &entry->partition_writers, rows, snapshot);
		entry->partitions = memcpy(MemoryContextAlloc(entry->context, size), desc->oids, size);
		entry->npartitions = desc->nparts;
	}
	list_free_deep(rows);
	return newer;
}

/*
 * May any table have got a partition after the snapshot was taken?  This is for levels that
 * are not to be opened.  It reads all of pg_inherits, and remembers that until any table changes.
 */
bool
dpp_any_partition_is_newer(Snapshot snapshot)
{
	static TransactionId last_unseen; /* so that an old transaction need not search each time */

	if (TransactionIdIsValid(last_unseen) && XidInMVCCSnapshot(last_unseen, snapshot))
		return true;
	last_unseen = InvalidTransactionId;

	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	Entry *entry = look_up(catalog);
	bool found = false;

	if (!sees_writers(snapshot, &entry->partition_writers))
	{
		SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
		List *recent = NIL;

		for (HeapTuple row; !found && (row = systable_getnext(scan)) != NULL;)
		{
			found = !dpp_snapshot_sees_writer(snapshot, row);
			if (found && !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)))
				last_unseen = HeapTupleHeaderGetXmin(row->t_data);
			if (!TransactionIdPrecedes(HeapTupleHeaderGetXmin(row->t_data), snapshot->xmin))
				recent = lappend(recent, heap_copytuple(row));
		}
		systable_endscan(scan);
		if (!found)
			note_writers(entry, &entry->partition_writers, recent, snapshot);
		list_free_deep(recent);
	}
	table_close(catalog, AccessShareLock);
	return found;
}

/* Is one of these rows of pg_constraint that of a validated constraint with this name? */
static bool
has_validated_row(List *rows, const char *name)
{
	foreach_ptr(HeapTupleData, row, rows)
	{
		Form_pg_constraint form = (Form_pg_constraint) GETSTRUCT(row);

		if (form->convalidated && strcmp(NameStr(form->conname), name) == 0)
			return true;
	}
	return false;
}

/*
 * The positions of a table's CHECK constraints that are not validated, or may have
 * been validated after the snapshot was taken.
 *
 * VALIDATE CONSTRAINT can run beside our query, and the relcache can show its
 * outcome before the invalidation has arrived.  So writers are remembered only if
 * there is nothing left to validate.
 */
Bitmapset *
dpp_newer_checks(Relation table, Snapshot snapshot)
{
	Entry *entry = dpp_snapshot_is_overtaken(snapshot) ? look_up(table) : NULL;
	bool must_ask = entry != NULL && !sees_writers(snapshot, &entry->check_writers);
	List *rows = NIL;
	Bitmapset *newer = NULL;

	if (must_ask)
		rows = dpp_catalog_rows_older_than(snapshot, ConstraintRelationId,
										   ConstraintRelidTypidNameIndexId,
										   Anum_pg_constraint_conrelid, RelationGetRelid(table));

	const TupleConstr *constraints = RelationGetDescr(table)->constr;

	for (int i = 0; i < constraints->num_check; i++)
		if (!constraints->check[i].ccvalid ||
			(must_ask && !has_validated_row(rows, constraints->check[i].ccname)))
			newer = bms_add_member(newer, i);
	if (must_ask && newer == NULL)
		note_writers(entry, &entry->check_writers, rows, snapshot);
	list_free_deep(rows);
	return newer;
}

/*
 * What "prepare" makes of each of a table's CHECK constraints, in their order.
 * The list belongs to the cache: the caller copies what it needs before it runs
 * any code that could come here again.  It is NIL if a constraint was added meanwhile,
 * which DETACH PARTITION CONCURRENTLY does without waiting for our lock.
 */
List *
dpp_prepared_checks(Relation table, Node *(*prepare)(const char *stored))
{
	Entry *entry = look_up(table);

	if (entry->checks != NIL)
		return entry->checks;

	int count = RelationGetDescr(table)->constr->num_check;
	List *checks = NIL;

	/* An invalidation may replace the descriptor meanwhile.  No check can go under our lock. */
	for (int i = 0; i < count; i++)
		checks = lappend(checks, prepare(RelationGetDescr(table)->constr->check[i].ccbin));
	if (RelationGetDescr(table)->constr->num_check != count)
		return NIL;
	entry = look_up(table);

	MemoryContext old = MemoryContextSwitchTo(entry->context);

	entry->checks = copyObject(checks);
	MemoryContextSwitchTo(old);
	return entry->checks;
}
