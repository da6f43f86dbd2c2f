/*
 * skipping.h
 *	  Facts about the pieces of a table, from what the server keeps exact.
 *
 * A "family" is a table that the query names, with its partitions or
 * inheritance children.  Conjuncts and facts alike are stated in the columns of
 * its root.
 */
#ifndef DPP_SKIPPING_H
#define DPP_SKIPPING_H

#include "pg_dpp/test.h"

typedef struct DppFamily
{
	DppScope *scope;
	Relation root;
	Index varno;
	Bitmapset *columns; /* that the conjuncts read */
	List *links;		/* each partitioned member's OID, then its parent's */
	List *levels;		/* see bounds.c */
} DppFamily;

typedef struct DppBounds DppBounds;
typedef struct DppBrin DppBrin;

/* What a B-tree says about its first column. */
typedef struct DppIndexFacts
{
	Oid index;
	DppTest *facts;
} DppIndexFacts;

/* bounds.c */
extern DppBounds *dpp_bounds_load(DppFamily *family, Oid partition, Oid parent);
extern bool dpp_bounds_compatible(DppBounds *bounds, DppTest *test, uint64 version);
extern DppTest *dpp_bounds_facts(const DppBounds *bounds);

/* snapshot.c */
extern bool dpp_snapshot_is_overtaken(Snapshot snapshot);
extern List *dpp_catalog_rows_older_than(Snapshot snapshot, Oid catalog_id, Oid index_id,
										 AttrNumber column, Oid relid);

/* constraints.c */
extern DppTerm *dpp_family_column(DppFamily *family, Relation member, AttrNumber column);
extern DppTest *dpp_constraint_facts(DppFamily *family, Relation member);

/* btree.c */
extern bool dpp_index_is_usable(Relation index);
extern List *dpp_btree_facts(DppFamily *family, Relation member, Snapshot snapshot);

/* brin.c */
extern List *dpp_brin_open(DppFamily *family, Relation member);
extern void dpp_brin_close(DppBrin *brin);
extern Oid dpp_brin_index(const DppBrin *brin);
extern bool dpp_brin_bounds_term(const DppBrin *brin, const DppTerm *term);
extern BlockNumber dpp_brin_range_end(const DppBrin *brin, BlockNumber block);
extern bool dpp_brin_covers(DppBrin *brin, BlockNumber block);
extern DppTest *dpp_brin_read(DppBrin *brin, BlockNumber block);
extern bool dpp_brin_compatible(DppBrin *brin, DppTest *test);

#endif /* DPP_SKIPPING_H */
