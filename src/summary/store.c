/*
 * store.c
 *	  Shelves of entries of one size, in shared memory.
 *
 * A shelf is organized like a processor's cache.  A key's hash picks a bucket of
 * a few places, and a new entry takes the place of the least useful one there.
 * Each bucket has its own lock, and nothing else is shared, so two backends
 * seldom meet.  Readers take a copy, and a writer finishes under the lock with
 * nothing that can fail.  So a scan that is cancelled leaves neither a pin nor
 * half an entry behind.
 *
 * An entry's "worth" rises when it saves work, and falls when its bucket has to
 * make room.  A scan of a huge table, whose new entries are worth nothing yet,
 * thus mostly displaces its own.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lwlock.h"

#include "pg_dpp/summary/store.h"

#define BUCKET_PLACES 8

/* An entry that is no longer used survives this many arrivals in its bucket, at most. */
#define MAX_WORTH 64
#define WORTH_OF_A_USE 16

/* A verdict is about a column, and a segment about 4 MB of one. */
#define VERDICTS_SHARE 32

typedef struct Bucket
{
	LWLock lock;
	uint32 tags[BUCKET_PLACES]; /* from the keys' hashes; zero for a free place */
	uint8 worth[BUCKET_PLACES];
} Bucket;

/* This process's view of a shelf.  The entries' memory is not touched until they are used. */
typedef struct Shelf
{
	Size entry_size;
	Size nbuckets;
	Bucket *buckets;
	char *entries;
} Shelf;

static Shelf shelves[DPP_NUM_SHELVES];
static Bucket *edited_bucket;

/* A shelf has all its buckets first, and then their entries. */
static void
attach_shelf(Shelf *shelf, Size entry_size, char *memory, Size size)
{
	shelf->entry_size = entry_size;
	shelf->nbuckets = size / (MAXALIGN(sizeof(Bucket)) + BUCKET_PLACES * entry_size);
	shelf->buckets = (Bucket *) memory;
	shelf->entries = memory + MAXALIGN(sizeof(Bucket)) * shelf->nbuckets;
	Assert(shelf->nbuckets > 0);
}

/* Divides the memory among the shelves.  The first process to do so also clears them. */
void
dpp_store_attach(char *memory, Size size, int tranche, bool is_new)
{
	Size verdicts = MAXALIGN_DOWN(size / VERDICTS_SHARE);

	attach_shelf(&shelves[DPP_SHELF_VERDICTS], DPP_VERDICT_BYTES, memory, verdicts);
	attach_shelf(&shelves[DPP_SHELF_SEGMENTS], DPP_SEGMENT_BYTES, memory + verdicts,
				 size - verdicts);
	for (Shelf *shelf = shelves; is_new && shelf < shelves + DPP_NUM_SHELVES; shelf++)
	{
		memset(shelf->buckets, 0, sizeof(Bucket) * shelf->nbuckets);
		for (Size i = 0; i < shelf->nbuckets; i++)
			LWLockInitialize(&shelf->buckets[i].lock, tranche);
	}
}

/* Where a key belongs, and with the bucket locked, where its entry is. */
typedef struct Search
{
	const Shelf *shelf;
	Bucket *bucket;
	uint32 tag;
	int place; /* negative if there is no entry */
} Search;

static inline DppEntry *
entry_at(const Shelf *shelf, const Bucket *bucket, int place)
{
	return (DppEntry *) (shelf->entries +
						 ((bucket - shelf->buckets) * BUCKET_PLACES + place) * shelf->entry_size);
}

/* Locks the key's bucket, and looks for the key. */
static Search
search(DppShelf which, const DppStoreKey *key, LWLockMode mode)
{
	const Shelf *shelf = &shelves[which];
	uint32 hash = hash_bytes((const unsigned char *) key, sizeof(DppStoreKey));
	Search found = {shelf, &shelf->buckets[hash % shelf->nbuckets], hash | 1, BUCKET_PLACES - 1};

	LWLockAcquire(&found.bucket->lock, mode);
	while (found.place >= 0 &&
		   (found.bucket->tags[found.place] != found.tag ||
			memcmp(&entry_at(shelf, found.bucket, found.place)->key, key, sizeof(*key)) != 0))
		found.place--;
	return found;
}

/* Copies an entry, if there is one. */
bool
dpp_store_read(DppShelf shelf, const DppStoreKey *key, void *copy, Size size)
{
	Search found = search(shelf, key, LW_SHARED);

	Assert(size <= found.shelf->entry_size);
	if (found.place >= 0)
		memcpy(copy, entry_at(found.shelf, found.bucket, found.place), size);
	LWLockRelease(&found.bucket->lock);
	return found.place >= 0;
}

/* A free place, or else that of the entry that is worth least. */
static int
make_room(Bucket *bucket)
{
	int least = 0;

	for (int i = 0; i < BUCKET_PLACES; i++)
		if (bucket->tags[i] == 0)
			return i;
	for (int i = 0; i < BUCKET_PLACES; i++)
		least = bucket->worth[i] < bucket->worth[least] ? i : least;
	for (int i = 0; i < BUCKET_PLACES; i++)
		bucket->worth[i] -= bucket->worth[i] > 0;
	return least;
}

/*
 * Returns the key's entry, locked.  A new one is zero after its DppEntry.  The
 * caller must do nothing that can fail or wait before dpp_store_end_edit().
 */
void *
dpp_store_begin_edit(DppShelf shelf, const DppStoreKey *key, Oid table)
{
	Search found = search(shelf, key, LW_EXCLUSIVE);
	int place = found.place >= 0 ? found.place : make_room(found.bucket);
	DppEntry *entry = entry_at(found.shelf, found.bucket, place);

	if (found.place < 0)
	{
		memset(entry, 0, found.shelf->entry_size);
		entry->key = *key;
		found.bucket->tags[place] = found.tag;
		found.bucket->worth[place] = 1;
	}
	entry->table = table;
	edited_bucket = found.bucket;
	return entry;
}

void
dpp_store_end_edit(void)
{
	LWLockRelease(&edited_bucket->lock);
}

/*
 * Notes that an entry has saved work.  Readers must not wait for each other, so
 * this takes only the share lock.  Two of them may then count as one.
 */
void
dpp_store_credit(DppShelf shelf, const DppStoreKey *key)
{
	Search found = search(shelf, key, LW_SHARED);

	if (found.place >= 0)
	{
		volatile DppEntry *entry = entry_at(found.shelf, found.bucket, found.place);
		volatile uint8 *worth = &found.bucket->worth[found.place];
		uint32 uses = entry->uses;
		int raised = *worth + WORTH_OF_A_USE;

		entry->uses = uses + (uses < PG_UINT32_MAX);
		*worth = Min(raised, MAX_WORTH);
	}
	LWLockRelease(&found.bucket->lock);
}

static void
remove_entry(DppShelf shelf, const DppStoreKey *key)
{
	Search found = search(shelf, key, LW_EXCLUSIVE);

	if (found.place >= 0)
		found.bucket->tags[found.place] = 0;
	LWLockRelease(&found.bucket->lock);
}

/* Shows each entry of a shelf to a visitor. */
void
dpp_store_walk(DppShelf which, DppEntryVisitor visit, void *arg)
{
	const Shelf *shelf = &shelves[which];
	char *copies = palloc(BUCKET_PLACES * shelf->entry_size);

	for (Bucket *bucket = shelf->buckets; bucket < shelf->buckets + shelf->nbuckets; bucket++)
	{
		int count = 0;

		CHECK_FOR_INTERRUPTS();
		LWLockAcquire(&bucket->lock, LW_SHARED);
		for (int i = 0; i < BUCKET_PLACES; i++)
			if (bucket->tags[i] != 0)
				memcpy(copies + count++ * shelf->entry_size, entry_at(shelf, bucket, i),
					   shelf->entry_size);
		LWLockRelease(&bucket->lock);

		for (int i = 0; i < count; i++)
		{
			const DppEntry *entry = (const DppEntry *) (copies + i * shelf->entry_size);

			if (!visit(entry, arg))
				remove_entry(which, &entry->key);
		}
	}
	pfree(copies);
}
