/*
 * snapshot.c
 *	  Whether statistics may be newer than the rows that a query sees.
 *
 * The server validates a constraint, or makes a summary, for the rows of that
 * moment.  A query with an older snapshot may see others.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/skipping.h"

/* Of more running transactions than this, one is taken to have committed. */
#define MAX_WATCHED_TRANSACTIONS 8

/* May a transaction or a command that the snapshot does not see have finished by now? */
bool
dpp_snapshot_is_overtaken(Snapshot snapshot)
{
	const TransactionId *running = snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
	int count = snapshot->takenDuringRecovery ? snapshot->subxcnt : (int) snapshot->xcnt;
	FullTransactionId latest =
		*(volatile FullTransactionId *) &TransamVariables->latestCompletedXid;

	if (count > MAX_WATCHED_TRANSACTIONS || snapshot->curcid < GetCurrentCommandId(false) ||
		!TransactionIdPrecedes(XidFromFullTransactionId(latest), snapshot->xmax))
		return true;
	for (int i = 0; i < count; i++)
		if (TransactionIdDidCommit(running[i]))
			return true;
	return false;
}
