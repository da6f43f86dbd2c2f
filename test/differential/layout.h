/*
 * layout.h
 *	  How a table is split into the leaves that store its rows.
 */
#ifndef LAYOUT_H
#define LAYOUT_H

#include "schema.h"
#include "text.h"

#define MAX_LEAVES 128

typedef struct Leaf
{
	const char *name;
	const char *parent; /* for a partition: its parent and its bound */
	const char *bound;
	const char *condition; /* for the others: which rows it gets */
} Leaf;

typedef struct Storage
{
	const char *sql; /* creates it all, empty, and with a place for every row */
	Leaf leaves[MAX_LEAVES];
	int leaf_count;
} Storage;

/* layout.c */
extern const Storage *lay_out(Table *table);

/* indexes.c */
extern void create_index(Text *sql, Table *table, const Storage *storage, int key, bool brin);

#endif
