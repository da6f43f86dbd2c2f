/*
 * btree_keys.h
 *	  Turning a region into the scan keys of a B-tree.
 */
#ifndef DPP_BTREE_KEYS_H
#define DPP_BTREE_KEYS_H

#include "access/skey.h"

#include "pg_dpp/indexes.h"

/* In nanoseconds, roughly, to go from a B-tree's root to a leaf. */
#define DPP_DESCENT_COST 1500

/* One index column takes at most a lower and an upper bound. */
#define DPP_KEYS_PER_COLUMN 2

/* The values that one column of an index can have in the rows that are wanted. */
typedef struct DppKeyValues
{
	DppSet *set;  /* NULL if nothing is known */
	double share; /* a guess at the part of the entries that have one of them */
} DppKeyValues;

/* btree.c */
extern DppSet *dpp_btree_ends(Relation member, Relation index, DppOrder *order, Snapshot snapshot);

/* btree_keys.c */
extern DppKeyValues dpp_btree_key_values(DppSearch *search, DppRegion *region, Relation index,
										 int number);
extern int dpp_btree_make_keys(Relation index, int number, const DppSet *set, int max_points,
							   ScanKey keys);
extern bool dpp_is_equality_key(const ScanKeyData *key);
extern int dpp_key_elements(const ScanKeyData *key);

#endif /* DPP_BTREE_KEYS_H */
