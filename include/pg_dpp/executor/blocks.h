/*
 * blocks.h
 *	  Which blocks of a heap a scan reads, and in which order.
 */
#ifndef DPP_EXECUTOR_BLOCKS_H
#define DPP_EXECUTOR_BLOCKS_H

#include "access/relscan.h"

#include "pg_dpp/executor/sieve.h"

/* A scan that visits its blocks out of order hands them out in at most this many chunks. */
#define DPP_MAX_CHUNKS 4096

typedef struct DppChunkClaims
{
	pg_atomic_uint32 bits[DPP_MAX_CHUNKS / 32];
} DppChunkClaims;

typedef struct DppBlocks DppBlocks;
typedef struct DppChunks DppChunks;

/* chunks.c */
extern DppChunks *dpp_chunks_create(BlockNumber nblocks, BlockNumber unit, TIDBitmap *bitmap,
									DppChunkClaims *claims);
extern void dpp_chunks_rank(DppChunks *chunks, DppSieve *sieve, DppRanges *ranges);
extern BlockNumber dpp_chunks_next(DppChunks *chunks);

/* blocks.c */
extern DppBlocks *dpp_blocks_create(Relation relation, DppSieve *sieve, bool reorder,
									PlanState *bitmap_scan, MemoryContext run_context);
extern void dpp_blocks_start(DppBlocks *blocks, ParallelTableScanDesc parallel,
							 DppChunkClaims *claims);
extern BlockNumber dpp_blocks_count(const DppBlocks *blocks);
extern bool dpp_blocks_are_many(const DppBlocks *blocks);
extern bool dpp_blocks_have_gaps(const DppBlocks *blocks);
extern BlockNumber dpp_blocks_next(DppBlocks *blocks);
extern void dpp_blocks_stop(DppBlocks *blocks);

#endif /* DPP_EXECUTOR_BLOCKS_H */
