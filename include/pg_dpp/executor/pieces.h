/*
 * pieces.h
 *	  Deciding which partitions to skip, and which pieces to visit first.
 */
#ifndef DPP_EXECUTOR_PIECES_H
#define DPP_EXECUTOR_PIECES_H

#include "pg_dpp/bounds.h"
#include "pg_dpp/executor/sieve.h"

/* A member of a hierarchy. */
typedef struct DppPiece
{
	Relation relation;
	Oid parent;
	Cost cost;		 /* of scanning it once */
	bool needs_lock; /* it is read sequentially, and has no predicate lock yet */
	Cost cost_spent; /* while its indexes were not asked */
	bool is_ignored; /* core has pruned it for this run */
	bool is_loaded;
	DppBounds *bounds;
	DppConsumerSet asked; /* the consumers whose facts have been loaded, */
	List *facts;		  /* and those DppFacts */
	DppConjunct *excluded_by;
} DppPiece;

/* A piece or a run of blocks, with the values of the ranked term that it may hold. */
typedef struct DppRanked
{
	int position;
	bool has_null;
	DppInterval extent;
} DppRanked;

extern void dpp_piece_load(DppSieve *sieve, DppPiece *piece);
extern bool dpp_pieces_exclude(DppSieve *sieve, DppPiece *pieces, int count);
extern DppRanked dpp_rank_facts(DppSieve *sieve, DppRegion *facts, int position);
extern DppRanked dpp_rank_piece(DppSieve *sieve, DppPiece *piece, int position);
extern void dpp_rank_sort(DppSieve *sieve, DppRanked *ranked, int count);

#endif /* DPP_EXECUTOR_PIECES_H */
