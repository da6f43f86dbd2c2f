/*
 * stats.c
 *	  The counters behind dpp.stats.
 *
 * They lie in shared memory if the server preloads the module, and otherwise in
 * the connection's own.  A node adds to them once, when it ends.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg_dpp/settings.h"

typedef struct Stats
{
	pg_atomic_uint64 counters[DPP_NUM_STATS];
	pg_atomic_uint64 reset_at;
} Stats;

static Stats local_stats;
static Stats *stats = &local_stats;

static shmem_request_hook_type previous_request;
static shmem_startup_hook_type previous_startup;

static void
initialize_stats(void)
{
	for (int i = 0; i < DPP_NUM_STATS; i++)
		pg_atomic_init_u64(&stats->counters[i], 0);
	pg_atomic_init_u64(&stats->reset_at, GetCurrentTimestamp());
}

static void
request_memory(void)
{
	if (previous_request != NULL)
		previous_request();
	RequestAddinShmemSpace(sizeof(Stats));
}

static void
attach_memory(void)
{
	bool found;

	if (previous_startup != NULL)
		previous_startup();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	stats = ShmemInitStruct("pg_dpp", sizeof(Stats), &found);
	if (!found)
		initialize_stats();
	LWLockRelease(AddinShmemInitLock);
}

void
dpp_stats_init(void)
{
	initialize_stats();
	if (!process_shared_preload_libraries_in_progress)
		return;
	previous_request = shmem_request_hook;
	shmem_request_hook = request_memory;
	previous_startup = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

void
dpp_stats_add(DppStat stat, uint64 count)
{
	if (count > 0)
		pg_atomic_fetch_add_u64(&stats->counters[stat], (int64) count);
}

PG_FUNCTION_INFO_V1(dpp_stats);

Datum
dpp_stats(PG_FUNCTION_ARGS)
{
	Datum values[DPP_NUM_STATS + 2];
	bool nulls[DPP_NUM_STATS + 2] = {0};
	TupleDesc desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE ||
		desc->natts != lengthof(values))
		elog(ERROR, "return type does not match the library");
	for (int i = 0; i < DPP_NUM_STATS; i++)
		values[i] = Int64GetDatum((int64) pg_atomic_read_u64(&stats->counters[i]));
	values[DPP_NUM_STATS] = TimestampTzGetDatum((TimestampTz) pg_atomic_read_u64(&stats->reset_at));
	values[DPP_NUM_STATS + 1] =
		CStringGetTextDatum(stats == &local_stats ? "connection" : "server");
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(desc, values, nulls)));
}

PG_FUNCTION_INFO_V1(dpp_stats_reset);

Datum
dpp_stats_reset(PG_FUNCTION_ARGS)
{
	for (int i = 0; i < DPP_NUM_STATS; i++)
		pg_atomic_write_u64(&stats->counters[i], 0);
	pg_atomic_write_u64(&stats->reset_at, GetCurrentTimestamp());
	PG_RETURN_VOID();
}
