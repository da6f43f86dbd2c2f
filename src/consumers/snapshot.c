/*
 * snapshot.c
 *	  Whether statistics may be newer than the rows that a query sees.
 *
 * The server validates a constraint, or makes a summary, for the rows of that
 * moment.  A query with an older snapshot may see others.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "utils/fmgroids.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/indexes.h"

/* Of more running transactions than this, one is taken to have committed. */
#define MAX_WATCHED_TRANSACTIONS 8

/* May a transaction that the snapshot does not see have committed by now? */
static bool
misses_commits(Snapshot snapshot)
{
	const TransactionId *running = snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
	int count = snapshot->takenDuringRecovery ? snapshot->subxcnt : (int) snapshot->xcnt;
	FullTransactionId latest =
		*(volatile FullTransactionId *) &TransamVariables->latestCompletedXid;

	if (count > MAX_WATCHED_TRANSACTIONS ||
		!TransactionIdPrecedes(XidFromFullTransactionId(latest), snapshot->xmax))
		return true;
	for (int i = 0; i < count; i++)
		if (TransactionIdDidCommit(running[i]))
			return true;
	return false;
}

/* May a transaction or a command that the snapshot does not see have finished by now? */
bool
dpp_snapshot_is_overtaken(Snapshot snapshot)
{
	return snapshot->curcid < GetCurrentCommandId(false) || misses_commits(snapshot);
}

/*
 * The rows of a catalog that have held since before the snapshot was taken, and
 * have "relid" in the column by which the index starts.
 */
List *
dpp_catalog_rows_older_than(Snapshot snapshot, Oid catalog_id, Oid index_id, AttrNumber column,
							Oid relid)
{
	Relation catalog = table_open(catalog_id, AccessShareLock);
	ScanKeyData key;
	List *rows = NIL;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));

	SysScanDesc scan = systable_beginscan(catalog, index_id, true, snapshot, 1, &key);

	/*
	 * A snapshot that serves several commands, of a transaction or of a rule,
	 * shows their changes however late they were made.  Those may rest on
	 * commits that it does not show.
	 */
	bool doubts_own = misses_commits(snapshot);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		if (systable_recheck_tuple(scan, tuple) &&
			!(doubts_own &&
			  TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data))))
			rows = lappend(rows, heap_copytuple(tuple));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}
