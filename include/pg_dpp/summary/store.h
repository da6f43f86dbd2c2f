/*
 * store.h
 *	  The shared memory that holds what scans have learned.
 *
 * It is a cache: any entry may be gone when it is next looked for.
 */
#ifndef DPP_SUMMARY_STORE_H
#define DPP_SUMMARY_STORE_H

/* The store has a "shelf" for each kind of entry. */
typedef enum DppShelf
{
	DPP_SHELF_SEGMENTS,
	DPP_SHELF_VERDICTS,
	DPP_NUM_SHELVES
} DppShelf;

/* The most that an entry of each shelf may take. */
#define DPP_SEGMENT_BYTES 832
#define DPP_VERDICT_BYTES 64

/* Keys are compared as bytes, so this must have no padding. */
typedef struct DppStoreKey
{
	Oid tablespace;
	Oid database;
	Oid number; /* of a file, or of a table */
	Oid type;
	int32 column;
	uint32 segment;
} DppStoreKey;

/* The start of every entry. */
typedef struct DppEntry
{
	DppStoreKey key;
	Oid table;	 /* that the entry is about */
	uint32 uses; /* how often it has saved work */
} DppEntry;

/* memory.c */
extern void dpp_store_init(void);
extern bool dpp_store_is_ready(void);

/* store.c */
extern void dpp_store_attach(char *memory, Size size, int tranche, bool is_new);
extern bool dpp_store_read(DppShelf shelf, const DppStoreKey *key, void *copy, Size size);
extern void *dpp_store_begin_edit(DppShelf shelf, const DppStoreKey *key, Oid table);
extern void dpp_store_end_edit(void);
extern void dpp_store_credit(DppShelf shelf, const DppStoreKey *key);

/* Gets a copy of an entry, with no lock held.  Returns false to have the entry removed. */
typedef bool (*DppEntryVisitor)(const DppEntry *entry, void *arg);

extern void dpp_store_walk(DppShelf which, DppEntryVisitor visit, void *arg);

#endif /* DPP_SUMMARY_STORE_H */
