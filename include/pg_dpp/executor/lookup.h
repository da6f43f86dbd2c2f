/*
 * lookup.h
 *	  When a DppScan asks an index which blocks it needs.
 */
#ifndef DPP_EXECUTOR_LOOKUP_H
#define DPP_EXECUTOR_LOOKUP_H

#include "pg_dpp/executor/sieve.h"

/* The share of the server's own work on a scan that searches may add, even if all of them fail. */
#define DPP_SEARCH_SHARE (1.0 / 8)

/* In nanoseconds, what a scan may spend before its first row: less than it took to plan it. */
#define DPP_SEARCH_ADVANCE 200000

/* What a search gets with pg_dpp.force, so that tables of a few pages are searched too. */
#define DPP_FORCED_SEARCH 1000000

typedef struct DppLookup DppLookup;

extern DppLookup *dpp_lookup_create(Relation relation, DppSieve *sieve);
extern void dpp_lookup_start(DppLookup *lookup, BlockNumber nblocks);
extern BlockNumber dpp_lookup_skip(DppLookup *lookup, BlockNumber block, BlockNumber limit);
extern DppConjunct *dpp_conjunct_on_index(DppSieve *sieve, Relation member, Oid index,
										  AttrNumber key);

#endif /* DPP_EXECUTOR_LOOKUP_H */
