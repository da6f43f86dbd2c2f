/*
 * snapshot.c
 *	  Whether facts may be newer than the rows that a query sees.
 *
 * The server validates a constraint, builds an index or makes a summary for the
 * rows of that moment.  A query with an older snapshot may see others: after
 *
 *	DELETE FROM trips WHERE fare < 0;
 *	ALTER TABLE trips ADD CHECK (fare >= 0);
 *
 * it still sees negative fares.  A snapshot is "overtaken" once something that it
 * does not see has committed.  Until then all facts hold for it, and that is cheap
 * to ask.  Afterwards only those hold that are known to be older than it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "common/controldata_utils.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/indexes.h"

/* Of more running transactions than this, one is taken to have committed. */
#define MAX_WATCHED_TRANSACTIONS 8

/* Every transaction that had ended when the WAL reached "position" precedes "bound". */
typedef struct Moment
{
	XLogRecPtr position;
	TransactionId bound;
} Moment;

/* The moments that this process remembers.  They are facts about the past, and never go stale. */
static Moment last_useful;
static Moment last_looked;

/* The xmax of a snapshot that would be taken now. */
TransactionId
dpp_current_bound(void)
{
	FullTransactionId latest =
		*(volatile FullTransactionId *) &TransamVariables->latestCompletedXid;

	FullTransactionIdAdvance(&latest);
	return XidFromFullTransactionId(latest);
}

/* May one of the transactions that were running at the snapshot have committed by now? */
static bool
running_may_have_committed(Snapshot snapshot)
{
	const TransactionId *running = snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
	int count = snapshot->takenDuringRecovery ? snapshot->subxcnt : (int) snapshot->xcnt;

	if (count > MAX_WATCHED_TRANSACTIONS)
		return true;
	for (int i = 0; i < count; i++)
		if (TransactionIdDidCommit(running[i]))
			return true;
	return false;
}

/* May a transaction that the snapshot does not see have committed by now? */
static bool
misses_commits(Snapshot snapshot)
{
	return TransactionIdFollows(dpp_current_bound(), snapshot->xmax) ||
		   running_may_have_committed(snapshot);
}

/* May a transaction or a command that the snapshot does not see have finished by now? */
bool
dpp_snapshot_is_overtaken(Snapshot snapshot)
{
	return snapshot->curcid < GetCurrentCommandId(false) || misses_commits(snapshot);
}

/*
 * May rows of a catalog look older than they are?  VACUUM FULL freezes them without regard to
 * a standby's snapshots, and unlike a plain VACUUM it causes no conflict there.
 */
static bool
is_frozen_too_soon(Snapshot snapshot, Oid catalog_id)
{
	if (!snapshot->takenDuringRecovery)
		return false;

	Relation catalog = table_open(catalog_id, AccessShareLock);
	bool result = TransactionIdFollows(catalog->rd_rel->relfrozenxid, snapshot->xmin);

	table_close(catalog, AccessShareLock);
	return result;
}

/*
 * Does the snapshot see all that the writer of a current catalog row saw?  Our own
 * transaction may have written it in a later command, which sees later commits.
 */
bool
dpp_snapshot_sees_writer(Snapshot snapshot, HeapTuple catalog_row)
{
	TransactionId writer = HeapTupleHeaderGetXmin(catalog_row->t_data);

	if (TransactionIdIsCurrentTransactionId(writer))
		return !dpp_snapshot_is_overtaken(snapshot);
	return !XidInMVCCSnapshot(writer, snapshot) &&
		   (writer != FrozenTransactionId ||
			!is_frozen_too_soon(snapshot, catalog_row->t_tableOid));
}

/* The present moment.  The bound is read last, so that it can only be too high. */
static Moment
present_moment(void)
{
	XLogRecPtr position = RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetXLogInsertRecPtr();

	pg_read_barrier();
	return (Moment){position, dpp_current_bound()};
}

/*
 * The start of the last checkpoint, which notes the next transaction ID after it
 * has chosen its redo point.  A read that meets a write fails the checksum.
 */
static Moment
checkpoint_moment(void)
{
	bool is_intact;
	ControlFileData *control = get_controlfile(DataDir, &is_intact);
	Moment moment = {control->checkPointCopy.redo,
					 XidFromFullTransactionId(control->checkPointCopy.nextXid)};

	pfree(control);
	return is_intact ? moment : (Moment){InvalidXLogRecPtr};
}

/*
 * Does the snapshot see all that had committed when dpp_current_bound() gave this?  If its
 * xmax is beyond the bound, it saw the end of a transaction that had not ended at
 * that moment, so it was taken later.  If the two are equal, it can miss only those
 * that it saw running.
 */
bool
dpp_snapshot_follows(Snapshot snapshot, TransactionId bound)
{
	return TransactionIdFollows(snapshot->xmax, bound) ||
		   (snapshot->xmax == bound && !running_may_have_committed(snapshot));
}

/* Does the moment lie between the position and the snapshot? */
static bool
lies_between(Moment moment, XLogRecPtr position, Snapshot snapshot)
{
	if (moment.position < position || !dpp_snapshot_follows(snapshot, moment.bound))
		return false;
	if (moment.position > last_useful.position)
		last_useful = moment;
	return true;
}

/*
 * Does the snapshot see every transaction that had ended when the WAL reached the
 * position, such as a page's LSN?  May say no where the answer is yes.
 *
 * A snapshot does not record where the WAL stood.  So we look for a moment between
 * the two: one at which an earlier query asked, the present, or the last checkpoint,
 * which serves a new connection and a parallel worker.
 */
bool
dpp_snapshot_sees_commits_before(Snapshot snapshot, XLogRecPtr position)
{
	if (XLogRecPtrIsInvalid(position))
		return !misses_commits(snapshot);
	if (lies_between(last_useful, position, snapshot) ||
		lies_between(last_looked, position, snapshot))
		return true;

	last_looked = present_moment();
	return lies_between(last_looked, position, snapshot) ||
		   (position <= GetRedoRecPtr() && lies_between(checkpoint_moment(), position, snapshot));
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
	return is_frozen_too_soon(snapshot, catalog_id) ? NIL : rows;
}
