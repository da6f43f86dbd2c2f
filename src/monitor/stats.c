/*
 * stats.c
 *	  The counters behind dpp.stats.
 *
 * They lie in shared memory if the server preloads the module, and otherwise in
 * the connection's own.  A node adds to them once, when it ends.  Each process
 * also keeps its own totals, from which tracking.c works out a statement's share.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "portability/instr_time.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg_dpp/monitor.h"

/* The columns of dpp.stats are released, so later counters are not among them. */
#define NUM_COUNTERS (DPP_STAT_PAUSES + 1)

#define NS_PER_SECOND 1e9

DppTotals dpp_totals;
bool dpp_is_timing;

typedef struct Stats
{
	pg_atomic_uint64 counters[NUM_COUNTERS];
	pg_atomic_uint64 reset_at;
} Stats;

static Stats local_stats;
static Stats *stats = &local_stats;

static shmem_request_hook_type previous_request;
static shmem_startup_hook_type previous_startup;

static void
initialize_stats(void)
{
	for (int i = 0; i < NUM_COUNTERS; i++)
		pg_atomic_init_u64(&stats->counters[i], 0);
	pg_atomic_init_u64(&stats->reset_at, GetCurrentTimestamp());
}

/* The shmem_request_hook. */
static void
request_memory(void)
{
	if (previous_request != NULL)
		previous_request();
	RequestAddinShmemSpace(sizeof(Stats) + dpp_statements_request());
}

/* The shmem_startup_hook. */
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
	dpp_statements_attach();
	LWLockRelease(AddinShmemInitLock);
}

/* Sets up the counters: in shared memory if it is not too late for that. */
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

/*
 * Is the query running as another role, as in a SECURITY DEFINER function or a REFRESH?  Its
 * caller cannot EXPLAIN it, and a count of removed rows would tell whether a guessed value exists.
 */
bool
dpp_counts_are_private(void)
{
	return GetUserId() != GetOuterUserId() && !superuser_arg(GetOuterUserId());
}

/* Counts something for dpp.stats, and for the statement that is being planned or run. */
void
dpp_stats_add(DppStat stat, uint64 count)
{
	if (count == 0 || (stat < DPP_STAT_PLAN_TIME && dpp_counts_are_private()))
		return;
	dpp_totals.counters[stat] += count;
	if (stat < NUM_COUNTERS)
		pg_atomic_fetch_add_u64(&stats->counters[stat], (int64) count);
}

/* A steady clock, in nanoseconds. */
static uint64
read_clock(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return (uint64) (INSTR_TIME_GET_DOUBLE(now) * NS_PER_SECOND);
}

/* Starts to measure a time of dpp.statements.  It costs nothing if the statement has no row there. */
DppTimer
dpp_timer_start(DppStat stat)
{
	Assert(stat == DPP_STAT_PLAN_TIME || stat == DPP_STAT_EXEC_TIME);
	return (DppTimer){.stat = stat,
					  .start = dpp_is_timing ? read_clock() : 0,
					  .total = dpp_totals.counters[stat]};
}

/* Adds the time since the start.  That replaces what timers within this one have added. */
void
dpp_timer_stop(const DppTimer *timer)
{
	if (timer->start != 0)
		dpp_totals.counters[timer->stat] = timer->total + (read_clock() - timer->start);
}

PG_FUNCTION_INFO_V1(dpp_stats);

/* The one row of dpp.stats. */
Datum
dpp_stats(PG_FUNCTION_ARGS)
{
	Datum values[NUM_COUNTERS + 2];
	bool nulls[NUM_COUNTERS + 2] = {0};
	TupleDesc desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE ||
		desc->natts != lengthof(values))
		elog(ERROR, "return type does not match the library");
	for (int i = 0; i < NUM_COUNTERS; i++)
		values[i] = Int64GetDatum((int64) pg_atomic_read_u64(&stats->counters[i]));
	values[NUM_COUNTERS] = TimestampTzGetDatum((TimestampTz) pg_atomic_read_u64(&stats->reset_at));
	values[NUM_COUNTERS + 1] = CStringGetTextDatum(stats == &local_stats ? "connection" : "server");
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(desc, values, nulls)));
}

PG_FUNCTION_INFO_V1(dpp_stats_reset);

/* Clears dpp.stats and dpp.statements. */
Datum
dpp_stats_reset(PG_FUNCTION_ARGS)
{
	for (int i = 0; i < NUM_COUNTERS; i++)
		pg_atomic_write_u64(&stats->counters[i], 0);
	pg_atomic_write_u64(&stats->reset_at, GetCurrentTimestamp());
	dpp_statements_reset();
	PG_RETURN_VOID();
}
