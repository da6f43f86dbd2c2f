/*
 * statements.c
 *	  The table behind dpp.statements.
 *
 * It has the key of pg_stat_statements, so that the two can be joined:
 *
 *	   SELECT query, partitions_skipped
 *	   FROM dpp.statements JOIN pg_stat_statements USING (userid, dbid, toplevel, queryid)
 *
 * Like dpp.stats it lies in shared memory if the server preloads the module, and
 * otherwise in the connection's own.  Adding or removing an entry takes the lock
 * exclusively; counting takes it shared, and the entry's spinlock.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/acl.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/monitor.h"

/* As many as pg_stat_statements keeps by default.  A full table drops those unused for longest. */
#define MAX_STATEMENTS 5000
#define EVICTED_STATEMENTS (MAX_STATEMENTS / 20)
#define INITIAL_LOCAL_STATEMENTS 16

#define TABLE_NAME "pg_dpp statements"
#define KEY_COLUMNS 4
#define NS_PER_MILLISECOND 1e6

/* The key is hashed by its bytes, so it must be zeroed before it is filled. */
typedef struct Key
{
	uint64 query_id;
	Oid user;
	Oid database;
	bool is_top_level;
} Key;

typedef struct Entry
{
	Key key;
	slock_t mutex;
	TimestampTz last_used;
	DppTotals totals;
} Entry;

static HTAB *table;
static LWLock *lock; /* NULL if the table is the connection's own */

/* Asks for the lock, and returns how much shared memory the table needs. */
Size
dpp_statements_request(void)
{
	RequestNamedLWLockTranche(TABLE_NAME, 1);
	return hash_estimate_size(MAX_STATEMENTS, sizeof(Entry));
}

/* Creates the shared table, or finds it. */
void
dpp_statements_attach(void)
{
	HASHCTL layout = {.keysize = sizeof(Key), .entrysize = sizeof(Entry)};

	lock = &GetNamedLWLockTranche(TABLE_NAME)->lock;
	table =
		ShmemInitHash(TABLE_NAME, MAX_STATEMENTS, MAX_STATEMENTS, &layout, HASH_ELEM | HASH_BLOBS);
}

/* Locks the shared table, or else makes sure that there is a local one. */
static void
open_table(LWLockMode mode)
{
	HASHCTL layout = {.keysize = sizeof(Key), .entrysize = sizeof(Entry)};

	if (lock != NULL)
		LWLockAcquire(lock, mode);
	else if (table == NULL)
		table = hash_create(TABLE_NAME, INITIAL_LOCAL_STATEMENTS, &layout, HASH_ELEM | HASH_BLOBS);
}

static void
close_table(void)
{
	if (lock != NULL)
		LWLockRelease(lock);
}

/* All entries.  They stay valid while the table is open. */
static List *
list_entries(void)
{
	HASH_SEQ_STATUS scan;
	List *entries = NIL;

	hash_seq_init(&scan, table);
	for (Entry *entry; (entry = hash_seq_search(&scan)) != NULL;)
		entries = lappend(entries, entry);
	return entries;
}

static int
compare_last_uses(const ListCell *first, const ListCell *second)
{
	const Entry *a = lfirst(first);
	const Entry *b = lfirst(second);

	return (a->last_used > b->last_used) - (a->last_used < b->last_used);
}

/* Removes the entries that have been unused for longest.  The table must be open exclusively. */
static void
evict(int count)
{
	List *entries = list_entries();

	list_sort(entries, compare_last_uses);
	for (int i = 0; i < Min(count, list_length(entries)); i++)
		hash_search(table, list_nth(entries, i), HASH_REMOVE, NULL);
	list_free(entries);
}

/* Finds or adds an entry.  The table must be open exclusively. */
static Entry *
enter(const Key *key)
{
	bool found;

	if (hash_get_num_entries(table) >= MAX_STATEMENTS)
		evict(EVICTED_STATEMENTS);

	Entry *entry = hash_search(table, key, HASH_ENTER, &found);

	if (!found)
	{
		SpinLockInit(&entry->mutex);
		entry->totals = (DppTotals){{0}};
	}
	return entry;
}

/* Credits a statement with all that this process has counted since its totals were "before". */
void
dpp_statements_add(uint64 query_id, bool is_top_level, const DppTotals *before)
{
	TimestampTz now = GetCurrentStatementStartTimestamp();
	Key key;

	Assert(query_id != 0);
	if (memcmp(before, &dpp_totals, sizeof(DppTotals)) == 0)
		return;
	memset(&key, 0, sizeof(Key));
	key.query_id = query_id;
	key.user = GetUserId();
	key.database = MyDatabaseId;
	key.is_top_level = is_top_level;

	open_table(LW_SHARED);

	Entry *entry = hash_search(table, &key, HASH_FIND, NULL);

	if (entry == NULL)
	{
		close_table();
		open_table(LW_EXCLUSIVE);
		entry = enter(&key);
	}
	SpinLockAcquire(&entry->mutex);
	entry->last_used = now;
	for (int i = 0; i < DPP_NUM_STATS; i++)
		entry->totals.counters[i] += dpp_totals.counters[i] - before->counters[i];
	SpinLockRelease(&entry->mutex);
	close_table();
}

/* Removes all entries. */
void
dpp_statements_reset(void)
{
	open_table(LW_EXCLUSIVE);
	evict(MAX_STATEMENTS);
	close_table();
}

/* Adds an entry's row.  Another user's query id could be matched with a guess at its text. */
static void
add_row(ReturnSetInfo *result, Entry *entry, bool sees_all)
{
	Datum values[KEY_COLUMNS + DPP_NUM_STATS] = {
		ObjectIdGetDatum(entry->key.user), ObjectIdGetDatum(entry->key.database),
		BoolGetDatum(entry->key.is_top_level), Int64GetDatum((int64) entry->key.query_id)};
	bool nulls[KEY_COLUMNS + DPP_NUM_STATS] = {[KEY_COLUMNS - 1] =
												   !sees_all && entry->key.user != GetUserId()};

	SpinLockAcquire(&entry->mutex);

	DppTotals totals = entry->totals;

	SpinLockRelease(&entry->mutex);
	for (int i = 0; i < DPP_NUM_STATS; i++)
		values[KEY_COLUMNS + i] =
			i >= DPP_STAT_PLAN_TIME ?
				Float8GetDatum((double) totals.counters[i] / NS_PER_MILLISECOND) :
				Int64GetDatum((int64) totals.counters[i]);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(dpp_statements);

/* The rows of dpp.statements. */
Datum
dpp_statements(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	bool sees_all = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);

	InitMaterializedSRF(fcinfo, 0);
	if (result->setDesc->natts != KEY_COLUMNS + DPP_NUM_STATS)
		elog(ERROR, "return type does not match the library");
	open_table(LW_SHARED);
	foreach_ptr(Entry, entry, list_entries())
		add_row(result, entry, sees_all);
	close_table();
	return (Datum) 0;
}
