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
 * after the snapshot.  There it must stay, unless no query has run under it yet.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/sinval.h"
#include "tcop/pquery.h"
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
 * Has no query run under the snapshot yet?  A statement of a volatile function gets a new one.  Those
 * of a stable function share theirs, and nothing else tells the two apart.  So each query leaves a
 * mark in a field that only a dirty snapshot uses.
 */
bool
dpp_snapshot_is_unused(Snapshot snapshot)
{
	return snapshot != NULL && snapshot->speculativeToken == 0;
}

/* The server's static snapshots are left alone, since each new one is copied from them. */
void
dpp_snapshot_mark_used(Snapshot snapshot)
{
	if (snapshot != NULL && snapshot->copied && snapshot->snapshot_type == SNAPSHOT_MVCC)
		snapshot->speculativeToken = 1;
}

/* Is it the only plan of the statement that the client has sent, whose snapshot was just taken? */
static bool
is_clients_plan(const PlannedStmt *plan)
{
	return ActivePortal != NULL && ActivePortal->name[0] == '\0' &&
		   list_length(ActivePortal->stmts) == 1 && linitial(ActivePortal->stmts) == plan;
}

/*
 * Call this when a query whose snapshot was unused has been given a new plan in place of another.
 * "invalidations" is what SharedInvalidMessageCounter was at the query's start.
 *
 * A stable function may have read its snapshot without a query, as lo_get() does.  So in a
 * function it is advanced only if a catalog has changed since, and the old one might not fit the plan.
 */
void
dpp_catch_up_with_locks(QueryDesc *query, const PlannedStmt *replaced, uint64 invalidations)
{
	if (IsolationUsesXactSnapshot() || IsInParallelMode() || !is_private(query) ||
		!dpp_snapshot_is_overtaken(query->snapshot))
		return;
	if (is_clients_plan(replaced) || SharedInvalidMessageCounter != invalidations)
		advance_snapshot(query->snapshot);
}
