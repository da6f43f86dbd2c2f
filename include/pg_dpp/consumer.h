/*
 * consumer.h
 *	  The ways to avoid work with a conjunct.
 *
 * A consumer knows where a table's values lie: the partition bounds do, and so
 * does a BRIN index.  It states that as "facts", a region that covers every row
 * which the query can see in a piece of the table, until the query ends.  The
 * piece is skipped if its facts do not meet the conjuncts' region.  So a consumer
 * never learns which producer a filter came from.
 *
 * Each consumer is one file in src/consumers, and one row of CONSUMERS in
 * consumers.c.  A field that it leaves zero grants nothing.
 */
#ifndef DPP_CONSUMER_H
#define DPP_CONSUMER_H

#include "access/skey.h"

#include "pg_dpp/preimage.h"
#include "pg_dpp/table.h"

/*
 * A table that the query names, with its partitions or inheritance children, at
 * run time.  Conjuncts and facts alike are stated in the columns of its root.
 */
typedef struct DppHierarchy
{
	DppScope *scope;
	Relation root;		 /* only for its OID and its columns; see executor/root.c */
	TupleDesc root_desc; /* a copy, as any look-up in the catalogs may free the relcache's */
	Index varno;
	Bitmapset *columns; /* that the conjuncts read */
	List *links;		/* each partitioned member's OID, then its parent's */
	List *levels;		/* see bounds.c */
	List *index_orders; /* see indexes.c */
	List *index_terms;	/* likewise */
	HTAB *column_maps;	/* see names.c */
	Cost member_cost;	/* during member_facts(): of that member's scans, done and to come */
} DppHierarchy;

/* What a consumer knows about one member. */
typedef struct DppFacts
{
	DppRegion *region;
	Oid index; /* that EXPLAIN names, if any */
	bool is_learned;
} DppFacts;

/* A reader of the facts about one member's block ranges.  A consumer's state starts with this. */
typedef struct DppRanges
{
	const struct DppRangeMethods *methods;
	Oid index; /* that EXPLAIN names, if any */
	bool is_learned;
} DppRanges;

typedef struct DppRangeMethods
{
	/* The first block after the range that holds the given one. */
	BlockNumber (*end)(const DppRanges *ranges, BlockNumber block);

	/* Reads the facts of the range that holds a block.  They last until the next call. */
	DppRegion *(*read)(DppRanges *ranges, BlockNumber block);

	/* Could the range that was read last hold a row in the region?  May leak memory. */
	bool (*meets)(DppRanges *ranges, DppRegion *region);

	/* Do the facts that were read last hold for this block of their range? */
	bool (*covers)(DppRanges *ranges, BlockNumber block);

	/* Do the facts say how low and how high the term can be? */
	bool (*bounds_term)(const DppRanges *ranges, const DppTerm *term);

	/* Optional.  Lets go of what would hinder the session's other commands, until the next read(). */
	void (*suspend)(DppRanges *ranges);

	void (*close)(DppRanges *ranges);
} DppRangeMethods;

/* One use of a member's indexes to find the rows of a region. */
typedef struct DppSearch
{
	DppHierarchy *hierarchy;
	Relation member;
	BlockNumber nblocks; /* of the member, for find_blocks */
	double max_descents; /* into the index that are cheaper than its scan, for scan_keys */
	DppAllowance allowance;
	Oid index; /* the result: an index that was of use, for EXPLAIN */
} DppSearch;

/* What a consumer skips.  This decides where it can be used, and how its saving is estimated. */
typedef enum DppGrain
{
	DPP_SKIPS_NOTHING,
	DPP_SKIPS_PARTITIONS,  /* whole members of a hierarchy */
	DPP_SKIPS_BLOCKS,	   /* of a scan that a DppScan replaces */
	DPP_SKIPS_REMOTE_ROWS, /* of a foreign scan, before they are sent */
	DPP_FINDS_BLOCKS,	   /* all blocks of such a scan but those that hold a wanted row */
	DPP_SKIPS_ENTRIES,	   /* of an index that the server's plan scans */
} DppGrain;

typedef struct DppConsumer
{
	const char *name;
	DppGrain grain;

	/*
	 * Its facts come from the table's definition and not from its rows.  Only
	 * such a consumer is used on a table that hides rows, since what another
	 * skips would tell the user what those rows hold.  Nor is another used under
	 * SERIALIZABLE for a scan that is not sequential; see executor/prune/pieces.c.
	 */
	bool is_declared;

	/*
	 * Its facts are learned by earlier scans, so it may know nothing yet, or
	 * nothing of use.  A DppScan that may use such a consumer learns for it.
	 */
	bool is_learned;

	/*
	 * While planning: the root's columns by which it could skip in this member.
	 * It reads catalogs only, and takes no lock.
	 */
	Bitmapset *(*columns)(const DppTable *table, Relation member);

	/* Those of them for which the server's planner has done it all for "column op constant". */
	Bitmapset *(*server_columns)(const DppTable *table, Relation member);

	/*
	 * With DPP_SKIPS_PARTITIONS: a list of DppFacts, and how much a scan must cost to
	 * repay it.  NIL if nothing is known.  A declared consumer may also be asked about
	 * the root, which may have no storage; see consumers/premises.c.
	 */
	List *(*member_facts)(DppHierarchy *hierarchy, Relation member);
	Cost worth_cost;
	bool repeats_ranges; /* a DppScan finds out the same for less, and is left to do so */

	/* With DPP_SKIPS_BLOCKS: a list of DppRanges. */
	List *(*open_ranges)(DppHierarchy *hierarchy, Relation member);

	/* With DPP_SKIPS_REMOTE_ROWS; see remote.h. */
	const struct DppRemoteMethods *remote;

	/*
	 * With DPP_FINDS_BLOCKS: the numbers of all blocks that hold a row in the region,
	 * and perhaps of others.  Returns false if it cannot tell within the allowance.
	 */
	bool (*find_blocks)(DppSearch *search, DppRegion *region, Bitmapset **blocks);

	/*
	 * With DPP_SKIPS_ENTRIES: scan keys, in the order of their columns, that the entry
	 * of every row in the region passes.  Added to the scan's own, they leave its order
	 * as it is.  Returns their number.
	 */
	int (*scan_keys)(DppSearch *search, DppRegion *region, Relation index, const ScanKeyData *own,
					 int nown, ScanKey *keys);
} DppConsumer;

/* Bit n stands for dpp_consumers[n]. */
typedef int DppConsumerSet;

/* Partition bounds are searched rather than asked one by one, so they are known by name. */
#define DPP_BOUNDS_CONSUMER (1 << 0)

/* Ends with NULL. */
extern const DppConsumer *const dpp_consumers[];

extern void dpp_table_add_example(DppTable *table, Oid member);
extern DppConsumerSet dpp_consumers_of(const DppTable *table, const Bitmapset *columns);
extern DppConsumerSet dpp_consumers_outdone(const DppTable *table, const Bitmapset *columns);
extern DppConsumerSet dpp_consumers_that_skip(DppGrain grain);
extern DppConsumerSet dpp_declared_consumers(void);
extern DppConsumerSet dpp_learned_consumers(void);

/* names.c */
extern TupleDesc dpp_root_columns(DppHierarchy *hierarchy, Relation member);
extern Expr *dpp_member_expression(DppHierarchy *hierarchy, Relation member, Expr *expr);
extern DppTerm *dpp_hierarchy_column(DppHierarchy *hierarchy, Relation member, AttrNumber column);

/* premises.c */
extern DppRegion *dpp_hierarchy_premises(void *arg);

#endif /* DPP_CONSUMER_H */
