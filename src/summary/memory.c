/*
 * memory.c
 *	  Getting the shared memory for summaries and vectors.
 *
 * With
 *
 *		shared_preload_libraries = 'pg_dpp'
 *
 * it is part of the server's main segment.  A library that is loaded later
 * cannot ask for that.  From PostgreSQL 17 on it can have a named dynamic
 * segment instead, but that is taken from /dev/shm at once, where parallel
 * queries need room too.  So this happens only if the size has been set.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"
#include "pg_dpp/summary/store.h"
#include "pg_dpp/summary/vector.h"

#define MEMORY_NAME "pg_dpp summaries"

/* In kilobytes.  Less than the least gives no store. */
#define PRELOADED_DEFAULT (128 * 1024)
#define LEAST_MEMORY 128
#define MOST_MEMORY (32 * 1024 * 1024)

/* Summaries have this part to themselves, so that vectors cannot push them out. */
#define SUMMARIES_SHARE 4

typedef struct Header
{
	Size size; /* of what follows */
	int tranche;
} Header;

static int summary_memory; /* in kilobytes */

static bool is_ready;
static bool may_try_segment;
static shmem_request_hook_type previous_request;
static shmem_startup_hook_type previous_startup;

static Size
wanted_size(void)
{
	return summary_memory >= LEAST_MEMORY ? (Size) summary_memory * 1024 : 0;
}

static void
initialize_header(void *memory)
{
	*(Header *) memory = (Header){.size = wanted_size(), .tranche = LWLockNewTrancheId()};
}

/* Divides the memory between summaries and vectors.  "is_new" has it cleared too. */
static void
attach(const Header *header, char *memory, bool is_new)
{
	Size summaries = header->size / SUMMARIES_SHARE;

	LWLockRegisterTranche(header->tranche, "pg_dpp");
	dpp_store_attach(memory, summaries, header->tranche, is_new);
	dpp_zones_attach(memory + summaries, header->size - summaries, header->tranche, is_new);
	is_ready = true;
}

static void
request_memory(void)
{
	if (previous_request != NULL)
		previous_request();
	RequestAddinShmemSpace(CACHELINEALIGN(sizeof(Header)) + wanted_size());
}

/* This runs again after a crash, which thus forgets everything. */
static void
attach_main_memory(void)
{
	bool found;

	if (previous_startup != NULL)
		previous_startup();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);

	Header *header =
		ShmemInitStruct(MEMORY_NAME, CACHELINEALIGN(sizeof(Header)) + wanted_size(), &found);

	if (!found)
		initialize_header(header);
	attach(header, (char *) header + CACHELINEALIGN(sizeof(Header)), !found);
	LWLockRelease(AddinShmemInitLock);
}

/* The header has a segment of its own, as all must ask for the size that the first one chose. */
static const Header *segment_header;

/* Runs in the process that creates the segment, before any other can attach to it. */
static void
initialize_segment(void *memory)
{
	attach(segment_header, memory, true);
}

/*
 * Leaves the message of a failure in *arg.  dpp_try() would pass on a lack of room
 * in /dev/shm, and fail a query that needs none, so we raise another error in its
 * place.  With interrupts held, what we catch is neither a cancel nor a worker's.
 */
static void
attach_segment(void *arg)
{
	MemoryContext context = CurrentMemoryContext;

	HOLD_INTERRUPTS();
	PG_TRY();
	{
		segment_header =
			dpp_named_segment(MEMORY_NAME " header", sizeof(Header), initialize_header);
		attach(segment_header,
			   dpp_named_segment(MEMORY_NAME, segment_header->size, initialize_segment), false);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		*(char **) arg = CopyErrorData()->message;
		FlushErrorState();
		elog(ERROR, "could not attach to " MEMORY_NAME);
	}
	PG_END_TRY();
	RESUME_INTERRUPTS();
}

/* Is there a store?  A process that fails to attach to a dynamic one does without. */
bool
dpp_store_is_ready(void)
{
	char *failure = NULL;

	if (!may_try_segment || wanted_size() == 0)
		return is_ready;
	may_try_segment = false;
	is_ready = dpp_try(DPP_RISK_BUILTIN, attach_segment, (void *) &failure);
	if (failure != NULL)
		ereport(LOG, (errmsg("pg_dpp learns no summaries in this process: %s", failure)));
	return is_ready;
}

/* Defines the setting, and asks for the memory if the library is being preloaded. */
void
dpp_store_init(void)
{
	bool is_preloaded = process_shared_preload_libraries_in_progress;

	DefineCustomIntVariable(
		"pg_dpp.summary_memory", "Sets the shared memory for what scans learn about tables.",
		"Zero turns learning off.", &summary_memory, is_preloaded ? PRELOADED_DEFAULT : 0, 0,
		MOST_MEMORY, is_preloaded ? PGC_POSTMASTER : PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	may_try_segment = DPP_HAS_NAMED_SEGMENTS && !is_preloaded;
	if (!is_preloaded || wanted_size() == 0)
		return;
	previous_request = shmem_request_hook;
	shmem_request_hook = request_memory;
	previous_startup = shmem_startup_hook;
	shmem_startup_hook = attach_main_memory;
}
