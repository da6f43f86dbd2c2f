/*
 * late_locks.c
 *	  Taking a new snapshot after planning again, where the server would have had one.
 *
 * The server locks a statement's tables first and then takes its snapshot.  A second
 * plan locks more partitions after the snapshot was taken, and may wait for
 *
 *	BEGIN; TRUNCATE trips_250; INSERT INTO trips_250 ...; COMMIT;
 *
 * Under the old snapshot that partition has neither its old rows nor its new ones.
 *
 * Under REPEATABLE READ, in a stable function and for EXECUTE, the server too locks
 * after the snapshot, and the snapshot must stay.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "tcop/pquery.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/indexes.h"
#include "pg_dpp/lookahead/look.h"

/* Is the snapshot on the stack once and registered once, so that no other query runs under it? */
static bool
is_private(const QueryDesc *query)
{
	Snapshot snapshot = query->snapshot;

	return snapshot->copied && snapshot->active_count == 1 && snapshot->regd_count == 1 &&
		   query->crosscheck_snapshot == InvalidSnapshot &&
		   (ActivePortal == NULL || ActivePortal->portalSnapshot != snapshot);
}

/*
 * Is it the only plan of the statement that the client has sent, whose snapshot was just taken?
 * The action of a view's rule runs before an UPDATE, which must not see more than it did.
 */
static bool
is_clients_plan(const PlannedStmt *plan)
{
	return ActivePortal != NULL && ActivePortal->name[0] == '\0' &&
		   list_length(ActivePortal->stmts) == 1 && linitial(ActivePortal->stmts) == plan;
}

static SysScanDesc
scan_by_oid(Relation catalog, Oid index, AttrNumber column, Oid relid, Snapshot snapshot)
{
	ScanKeyData key;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	return systable_beginscan(catalog, index, true, snapshot, 1, &key);
}

/* Does the snapshot see the table with the file that it has now, and as a partition if it is one? */
static bool
sees_same_table(Relation table, Snapshot snapshot)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan =
		scan_by_oid(catalog, ClassOidIndexId, Anum_pg_class_oid, RelationGetRelid(table), snapshot);
	HeapTuple row = systable_getnext(scan);
	Form_pg_class old = row != NULL ? (Form_pg_class) GETSTRUCT(row) : NULL;
	bool is_same = old != NULL && old->relfilenode == table->rd_rel->relfilenode &&
				   old->relispartition == table->rd_rel->relispartition;

	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return is_same;
}

/* Does the snapshot see a row of pg_inherits for the table that has been deleted since? */
static bool
sees_broken_link(Oid index, AttrNumber column, Oid relid, Snapshot snapshot)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	SysScanDesc scan = scan_by_oid(catalog, index, column, relid, snapshot);
	bool found = false;

	for (HeapTuple row; !found && (row = systable_getnext(scan)) != NULL;)
		found = !systable_recheck_tuple(scan, row);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* Has a transaction that the snapshot misses given a table a new file, attached it, or taken a partition from it? */
static bool
was_reshaped(Oid relid, Snapshot snapshot)
{
	Relation table = table_open(relid, AccessShareLock);
	bool has_changed =
		!sees_same_table(table, snapshot) ||
		sees_broken_link(InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid, relid, snapshot) ||
		sees_broken_link(InheritsParentIndexId, Anum_pg_inherits_inhparent, relid, snapshot);

	table_close(table, NoLock);
	return has_changed;
}

/* Was one of the tables that only the new plan has reshaped since the snapshot? */
static bool
has_reshaped_table(const QueryDesc *query, const PlannedStmt *replaced)
{
	foreach_node(RangeTblEntry, rte, query->plannedstmt->rtable)
		if (rte->rtekind == RTE_RELATION && !list_member_oid(replaced->relationOids, rte->relid) &&
			was_reshaped(rte->relid, query->snapshot))
			return true;
	return false;
}

static TransactionId *
copy_xids(Snapshot owner, const TransactionId *xids, Size count)
{
	Size size = sizeof(TransactionId) * count;

	return memcpy(MemoryContextAlloc(GetMemoryChunkContext(owner), size), xids, size);
}

/*
 * Makes a snapshot see all that has committed by now.  It is changed in place, as its
 * owner may keep its address, or may have pushed it in an outer subtransaction.  It
 * keeps its command, and its xmin, which is still true and orders the registered ones.
 */
static void
advance_snapshot(Snapshot snapshot)
{
	Snapshot now = GetTransactionSnapshot();

	snapshot->xmax = now->xmax;
	snapshot->xcnt = now->xcnt;
	snapshot->xip = copy_xids(snapshot, now->xip, now->xcnt);
	snapshot->subxcnt = now->subxcnt;
	snapshot->subxip = copy_xids(snapshot, now->subxip, now->subxcnt);
	snapshot->suboverflowed = now->suboverflowed;
	snapshot->takenDuringRecovery = now->takenDuringRecovery;
}

/*
 * Call this when a query has been given a new plan in place of another.
 *
 * For a statement in a function there is no telling whether the snapshot is its own,
 * or that of a stable function which a PL/pgSQL expression has called.  So there it
 * is advanced only if it would otherwise show a table in a state that it never had.
 */
void
dpp_catch_up_with_locks(QueryDesc *query, const PlannedStmt *replaced)
{
	if (IsolationUsesXactSnapshot() || IsInParallelMode() || !is_private(query) ||
		!dpp_snapshot_is_overtaken(query->snapshot))
		return;
	if (is_clients_plan(replaced) || has_reshaped_table(query, replaced))
		advance_snapshot(query->snapshot);
}
