/*
 * zones.c
 *	  The shared memory for vectors.
 *
 * Vectors differ in size, so they are appended to one "zone" until it is full,
 * and a zone is only ever emptied as a whole.  Its neighbours in a zone were made
 * by the same scan as a vector, and tend to be wanted by the same queries.  A
 * summary refers to its vector by the zone's generation, which emptying raises.
 *
 * A zone is emptied only if nobody has read it for a while.  Otherwise a table of
 * twice the memory's size would push out each vector just before its next use,
 * and every scan would pay for making vectors that none profits from.  As it is,
 * the first half of such a table keeps its vectors, and the second gets none.
 */
#include "postgres.h"

#include <time.h>

#include "port/atomics.h"
#include "storage/lwlock.h"

#include "pg_dpp/summary/vector.h"

/* Offsets must fit a DppVectorRef.  Little is wasted at the end, as most vectors take 1 to 8 kB. */
#define ZONE_BYTES ((Size) 32 * BLCKSZ > 256 * 1024 ? 256 * 1024 : (Size) 32 * BLCKSZ)

/* At worst all vectors are made anew once in this time, which is a small share of one core. */
#define IDLE_SECONDS 60

StaticAssertDecl(DPP_MAX_VECTOR_SIZE <= ZONE_BYTES, "a vector must fit a zone");

typedef struct Zone
{
	LWLock lock; /* held to read a vector, and exclusively to empty the zone */
	pg_atomic_uint32 generation;
	pg_atomic_uint32 used_at; /* see clock_seconds(); zero if never */
} Zone;

typedef struct Zones
{
	LWLock lock; /* of writers; readers never take it */
	uint32 open; /* the zone that is being filled, */
	Size filled; /* and how far */
	pg_atomic_uint32 full_until;
	Zone zones[FLEXIBLE_ARRAY_MEMBER];
} Zones;

static Zones *shared;
static uint32 nzones;
static char *contents;

static inline uint32
clock_seconds(void)
{
	return (uint32) time(NULL);
}

/* Is "moment" less than the idle time away, in either direction?  The clock may be set back. */
static inline bool
is_recent(uint32 moment, uint32 now)
{
	return now - moment < IDLE_SECONDS || moment - now <= IDLE_SECONDS;
}

/* Divides the memory into zones.  The first process to do so also clears them. */
void
dpp_zones_attach(char *memory, Size size, int tranche, bool is_new)
{
	shared = (Zones *) memory;
	nzones = (size - sizeof(Zones) - MAXIMUM_ALIGNOF) / (ZONE_BYTES + sizeof(Zone));
	contents = (char *) MAXALIGN(&shared->zones[nzones]);
	if (!is_new)
		return;
	LWLockInitialize(&shared->lock, tranche);
	shared->open = 0;
	shared->filled = ZONE_BYTES;
	pg_atomic_init_u32(&shared->full_until, 0);
	for (Zone *zone = shared->zones; zone < shared->zones + nzones; zone++)
	{
		LWLockInitialize(&zone->lock, tranche);
		pg_atomic_init_u32(&zone->generation, 0);
		pg_atomic_init_u32(&zone->used_at, 0);
	}
}

/* Is it worth making a vector?  This is false while the last search for room is known to hold. */
bool
dpp_zones_have_room(void)
{
	uint32 wait = pg_atomic_read_u32(&shared->full_until) - clock_seconds();

	return nzones > 0 && (wait == 0 || wait > IDLE_SECONDS);
}

/* Empties the next zone that is idle, and makes it the open one. */
static bool
open_next_zone(void)
{
	uint32 now = clock_seconds();
	uint32 longest_rest = 0;

	for (uint32 i = 1; i <= nzones; i++)
	{
		Zone *zone = &shared->zones[(shared->open + i) % nzones];
		uint32 used_at = pg_atomic_read_u32(&zone->used_at);

		if (is_recent(used_at, now))
		{
			longest_rest = Max(longest_rest, now - used_at < IDLE_SECONDS ? now - used_at : 0);
			continue;
		}
		LWLockAcquire(&zone->lock, LW_EXCLUSIVE);
		if (pg_atomic_add_fetch_u32(&zone->generation, 1) == 0)
			pg_atomic_write_u32(&zone->generation, 1);
		LWLockRelease(&zone->lock);
		shared->open = zone - shared->zones;
		shared->filled = 0;
		return true;
	}
	pg_atomic_write_u32(&shared->full_until, now + IDLE_SECONDS - longest_rest);
	return false;
}

/* Stores a vector if there is room.  Nobody can find it until the caller publishes the result. */
DppVectorRef
dpp_zones_put(const DppVector *vector)
{
	Size size = DPP_VECTOR_SIZE(vector->count, vector->width);
	DppVectorRef ref = {0};

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	if (shared->filled + size <= ZONE_BYTES || open_next_zone())
	{
		Zone *zone = &shared->zones[shared->open];

		ref = (DppVectorRef){.zone = shared->open,
							 .generation = pg_atomic_read_u32(&zone->generation),
							 .offset = shared->filled / MAXIMUM_ALIGNOF,
							 .size = size / MAXIMUM_ALIGNOF};
		memcpy(contents + shared->open * ZONE_BYTES + shared->filled, vector, size);
		shared->filled += size;
		pg_atomic_write_u32(&zone->used_at, clock_seconds());
	}
	LWLockRelease(&shared->lock);
	return ref;
}

/* Is the vector still there?  Without the zone's lock the answer is only a hint. */
bool
dpp_zones_hold(DppVectorRef ref)
{
	return ref.generation != 0 &&
		   pg_atomic_read_u32(&shared->zones[ref.zone].generation) == ref.generation;
}

/* Copies a vector if it is still there.  The copy has room for DPP_MAX_VECTOR_SIZE bytes. */
bool
dpp_zones_get(DppVectorRef ref, DppVector *copy)
{
	Zone *zone = &shared->zones[ref.zone];
	Size size = (Size) ref.size * MAXIMUM_ALIGNOF;
	uint32 now = clock_seconds();

	Assert(ref.generation != 0 && ref.zone < nzones);
	LWLockAcquire(&zone->lock, LW_SHARED);

	bool is_there = dpp_zones_hold(ref);

	if (is_there)
		memcpy(copy, contents + ref.zone * ZONE_BYTES + (Size) ref.offset * MAXIMUM_ALIGNOF, size);
	LWLockRelease(&zone->lock);

	memset((char *) copy + size, 0, DPP_VECTOR_PADDING);
	if (is_there && pg_atomic_read_u32(&zone->used_at) != now)
		pg_atomic_write_u32(&zone->used_at, now);
	return is_there;
}
