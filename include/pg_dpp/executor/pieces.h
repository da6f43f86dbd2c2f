/*
 * pieces.h
 *	  What is known about one member of a hierarchy, and which pieces to visit first.
 */
#ifndef DPP_EXECUTOR_PIECES_H
#define DPP_EXECUTOR_PIECES_H

#include "pg_dpp/bounds.h"
#include "pg_dpp/executor/sieve.h"

/* A member of a hierarchy. */
typedef struct DppPiece
{
	Oid relid;
	Index varno;
	Oid parent;			 /* the table of which it is a partition, if any */
	Cost cost;			 /* of scanning it once */
	Cost first_row_cost; /* of the part of that scan up to its first row */
	bool is_sequential;	 /* its scan takes a predicate lock on the whole table */
	bool is_locked;		 /* dpp_piece_lock() has dealt with it */
	bool skips_blocks;	 /* a DppScan reads it */

	Cost cost_spent;	  /* on scanning it, in all runs up to this one */
	DppConsumerSet asked; /* the consumers whose facts have been loaded, */
	List *facts;		  /* and those DppFacts */

	DppConjunct *excluded_by; /* the last verdict, */
	uint64 judged_at;		  /* and the version of the sieve that gave it */

	DppBoundsSearch *search; /* of a piece that is judged alone */
} DppPiece;

/* A piece or a run of blocks, with the values of the ranked term that it may hold. */
typedef struct DppRanked
{
	int position;
	bool has_null;
	DppInterval extent;
} DppRanked;

/* pieces.c */
extern Relation dpp_piece_relation(const DppSieve *sieve, const DppPiece *piece);
extern DppConsumerSet dpp_piece_due_consumers(const DppSieve *sieve, const DppPiece *piece,
											  Cost at_stake);
extern void dpp_piece_load_facts(DppSieve *sieve, DppPiece *piece, DppConsumerSet consumers);
extern DppConjunct *dpp_piece_judge_facts(DppSieve *sieve, DppPiece *piece);
extern List *dpp_piece_open_ranges(DppSieve *sieve, const DppPiece *piece);
extern void dpp_piece_lock(DppSieve *sieve, DppPiece *piece);
extern void dpp_piece_judge_alone(DppSieve *sieve, DppPiece *piece);

/* ranking.c */
extern DppRanked dpp_rank_facts(DppSieve *sieve, DppRegion *facts, int position);
extern DppRanked dpp_rank_by_known_facts(DppSieve *sieve, DppPiece *piece, int position);
extern DppRanked dpp_rank_piece(DppSieve *sieve, DppPiece *piece, int position, bool is_for_merge);
extern void dpp_rank_sort(DppSieve *sieve, DppRanked *ranked, int count);

#endif /* DPP_EXECUTOR_PIECES_H */
