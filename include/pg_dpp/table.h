/*
 * table.h
 *	  What the planner knows about a table, with or without a plan.
 *
 * A description starts from the table that the query names, its "root", and that
 * opens no partition.  A caller that knows which members will be scanned adds
 * them.  All column numbers are the root's.
 */
#ifndef DPP_TABLE_H
#define DPP_TABLE_H

#include "access/htup_details.h"
#include "nodes/bitmapset.h"
#include "nodes/primnodes.h"
#include "utils/relcache.h"

/* There is a bit for each in a DppConsumerSet. */
#define DPP_MAX_CONSUMERS 16

/* In a set of columns by which a consumer could skip, this stands for tableoid. */
#define DPP_TABLEOID_COLUMN (MaxHeapAttributeNumber + 1)

typedef struct DppTable
{
	Oid relid;
	Index varno; /* of the Vars in "keys" */
	TupleDesc desc;

	/* Some of its rows are none of the user's business; see docs/security.md. */
	bool hides_rows;

	/* The partition keys, of all levels that have been added. */
	List *keys;
	Bitmapset *key_columns; /* also those inside key expressions */
	bool has_composite_key;
	bool is_hashed;

	/* The columns that its scans have conditions on, if the caller knows; set before any example. */
	Bitmapset *restricted_columns;

	/* For each row of dpp_consumers, the columns by which it could skip. */
	Bitmapset *columns[DPP_MAX_CONSUMERS];

	/* And those by which the server's planner does the same for "column op constant". */
	Bitmapset *server_columns[DPP_MAX_CONSUMERS];

	/* The members that have been added, as of their last ANALYZE. */
	int members;
	double tuples;
	double pages;
	Oid largest;
	double largest_pages;
	List *statistics; /* a cache; see statistics.c */
} DppTable;

/* table.c */
extern DppTable *dpp_table_describe(Oid relid, Index varno, bool hides_rows);
extern void dpp_table_add_level(DppTable *table, Oid partitioned);
extern void dpp_table_add_member(DppTable *table, Oid member);
extern AttrNumber dpp_table_column(const DppTable *table, Relation member, AttrNumber column);
extern Bitmapset *dpp_columns_for_facts(Node *expr);
extern Bitmapset *dpp_table_bounded_columns(const DppTable *table, Expr *conjunct);

/* statistics.c */
extern double dpp_column_correlation(DppTable *table, AttrNumber column);
extern double dpp_distinct_values(DppTable *table, Expr *expr);
extern double dpp_estimate_selectivity(Oid relid, Index varno, List *quals);

#endif /* DPP_TABLE_H */
