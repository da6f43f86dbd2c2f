/*
 * map.c
 *	  Telling from the visibility map that heap pages have not changed.
 *
 * A scan that learns about a page also notes a "stamp": the page's all-visible
 * bit, and the LSN of the map page that holds the bit.  The rule is:
 *
 *		If the bit is set at two moments, and the LSN is the same at both,
 *		then the page has the same rows at both, and in between.
 *
 * So after
 *
 *		UPDATE parcels SET batch = -1 WHERE id = 70000;
 *
 * the bit of that row's page is clear, and the page is read again.  After a
 * VACUUM the bit is set, but the LSN has moved, and nothing that was learned
 * under this map page (some 256 MB of the heap) is believed any more.  Writers
 * do nothing for us, and nothing is ever invalidated.  Some servers, such as
 * 18.6, move the LSN when they clear a bit too.  That only makes us learn sooner.
 *
 * Why the rule holds
 * ------------------
 *
 * This was read in heapam.c, vacuumlazy.c, visibilitymap.c and the heap's redo
 * routines of PostgreSQL 15 and 18.  Read them again for each new version.
 *
 * 1. heap_insert(), heap_multi_insert(), heap_update() and heap_delete() clear
 *	  the bit of each page that they change, if the page's own PD_ALL_VISIBLE is
 *	  set, before they unlock the page.  We learn only from pages that have
 *	  that flag.  Their redo routines clear the bit before they touch the page.
 *	  Row locks, hint bits, freezing and pruning change no value of a live row,
 *	  and leave it at its line pointer.
 *
 * 2. Only visibilitymap_set() sets a bit.  If it changes the map page, it gives
 *	  the page the LSN of a new WAL record, under the page's exclusive lock.  On
 *	  a standby that is the LSN of the record that is replayed, also when the
 *	  record holds an image of the map page.  We read the bits and the LSN under
 *	  the share lock, so we never see one without the other.
 *
 * 3. An LSN does not come back.  A map page that is truncated away or zeroed
 *	  starts again with no bit set, and a file number that is used again gets
 *	  later LSNs.  A crash, which could undo WAL, also resets shared memory.
 *
 * By 2 and 3, bits are only ever cleared while the LSN stays the same.  So a bit
 * that is set at both moments was set all along, and by 1 the rows are the same.
 *
 * A learner takes a stamp before it reads a range and another afterwards, and
 * keeps the pages for which the two agree.  A reader takes its stamp after its
 * snapshot.  A writer that clears the bit later than that has not committed in
 * time for the snapshot, or is a later command of the reader's own transaction.
 * So the stamp serves until the query ends.  A learner takes every row on the
 * page, not those of its snapshot, so the reader's snapshot may be of any age.
 *
 * Where it does not hold
 * ----------------------
 *
 * - Without WAL no LSN moves: unlogged and temporary tables, and under
 *	 wal_level = minimal a file that is new in this transaction.
 * - COPY FREEZE adds rows to an all-visible page and leaves its bit alone.  It
 *	 requires a file that is new in the transaction; see dpp_may_learn().
 * - Catalogs are updated in place.
 * - Another access method need not keep the map in this way.
 * - An insert looks for serialization conflicts before it clears the bit, and
 *	 counts on a reader to wait for the page's lock and then find the new row.
 *	 A reader that skipped the page would miss the conflict, even with a
 *	 predicate lock on the whole table.
 * - Under old_snapshot_threshold a scan must see each page, to notice that rows
 *	 of its snapshot have been removed.
 *
 * A value can also change its meaning while the page stays as it is.  So the
 * column's type is part of the key of what is learned, and the value of a column
 * that a row lacks is never stored, but taken from the catalog each time.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "catalog/catalog.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/summary/map.h"

/* The layout of a map page, which visibilitymap.c keeps to itself. */
#define MAP_BYTES (BLCKSZ - MAXALIGN(SizeOfPageHeaderData))
#define BLOCKS_PER_BYTE (BITS_PER_BYTE / BITS_PER_HEAPBLOCK)
#define BYTES_PER_RANGE (DPP_RANGE_BLOCKS / BLOCKS_PER_BYTE)
#define RANGES_PER_MAP_PAGE (MAP_BYTES / BYTES_PER_RANGE)

StaticAssertDecl(MAP_BYTES % BYTES_PER_RANGE == 0, "a range must lie on one map page");
StaticAssertDecl(BITS_PER_HEAPBLOCK == 2 && VISIBILITYMAP_ALL_VISIBLE == 1,
				 "the visibility map has changed");

/* Returns NULL if the rule holds for the table, and else the reason as a sentence. */
const char *
dpp_why_map_proves_nothing(Relation relation)
{
	if (DPP_READS_SET_MAP_BITS)
		return "Nothing is learned on this version of PostgreSQL.";
	if (relation->rd_tableam != GetHeapamTableAmRoutine())
		return "It is not stored as a heap.";
	if (!RelationNeedsWAL(relation))
		return "Its changes are not written to the write-ahead log.";
	if (IsCatalogRelation(relation))
		return "It is a system catalog.";
	return NULL;
}

/* May a scan with this snapshot leave out pages and rows because of what was learned? */
bool
dpp_may_use_learned(Relation relation, Snapshot snapshot)
{
	return !IsolationIsSerializable() && snapshot != NULL && IsMVCCSnapshot(snapshot) &&
		   !dpp_snapshots_can_get_too_old() && dpp_why_map_proves_nothing(relation) == NULL;
}

/*
 * Is the table's file safe from COPY FREEZE?  Otherwise the second count in
 *
 *		TRUNCATE t; COPY t ... (FREEZE); SELECT count(*) FROM t WHERE n = -1;
 *		COPY t ... (FREEZE); SELECT count(*) FROM t WHERE n = -1;
 *
 * would miss rows.  A parallel worker's relcache does not say that the file is
 * new, so we ask whether this transaction has written the table's pg_class row.
 */
bool
dpp_may_learn(Relation relation)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(RelationGetRelid(relation)));

	if (!HeapTupleIsValid(row))
		return false;

	bool is_own = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));

	ReleaseSysCache(row);
	return !is_own;
}

/* The all-visible bits among the map's bytes for one range. */
static DppBlockMask
visible_blocks(const uint8 *bytes)
{
	DppBlockMask mask = 0;

	for (int i = 0; i < BYTES_PER_RANGE; i++)
	{
		uint32 bits = bytes[i] & 0x55;

		bits = (bits | bits >> 1) & 0x33;
		mask |= ((bits | bits >> 2) & 0x0F) << (i * BLOCKS_PER_BYTE);
	}
	return mask;
}

/* Takes a range's stamp.  *map keeps the map page pinned between calls; the caller releases it. */
DppStamp
dpp_stamp_read(Relation relation, uint32 range, Buffer *map)
{
	DppStamp stamp = {InvalidXLogRecPtr, 0};

	/* This pins the page, and unlike visibilitymap_pin() never extends the map. */
	(void) visibilitymap_get_status(relation, range * DPP_RANGE_BLOCKS, map);
	if (!BufferIsValid(*map))
		return stamp;
	Assert(BufferGetBlockNumber(*map) == range / RANGES_PER_MAP_PAGE);

	Page page = BufferGetPage(*map);

	LockBuffer(*map, BUFFER_LOCK_SHARE);
	stamp.lsn = BufferGetLSNAtomic(*map);

	/* Bits with no LSN were set without WAL, and do not tell one file's pages from another's. */
	if (stamp.lsn != InvalidXLogRecPtr)
		stamp.visible = visible_blocks((const uint8 *) PageGetContents(page) +
									   range % RANGES_PER_MAP_PAGE * BYTES_PER_RANGE);
	LockBuffer(*map, BUFFER_LOCK_UNLOCK);
	return stamp;
}
