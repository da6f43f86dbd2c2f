/*
 * blocks.c
 *	  Which blocks of a heap a scan reads, and in which order.
 *
 * Blocks come in the order of a sequential scan, from core's own handout in a
 * parallel plan.  For a threshold they come in chunks instead, the most
 * promising first.  Workers may rank chunks differently, since summaries change
 * under them, so each chunk is claimed by name.  Either way a block is left out
 * if a BRIN summary shows that no row in it can pass.
 */
#include "postgres.h"

#include "access/syncscan.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/blocks.h"
#include "pg_dpp/executor/lookup.h"
#include "pg_dpp/executor/pieces.h"

/* After this many ranges in a row were needed, an eighth as many are read unasked. */
#define TRUSTING_RUN 32

/* A BRIN index, and its verdict on the blocks from "start" to before "end". */
typedef struct Summaries
{
	DppRanges *ranges;
	BlockNumber start;
	BlockNumber end;
	uint64 version;
	DppConjunct *excluded_by;
	int needed_in_a_row;
} Summaries;

struct DppBlocks
{
	Relation relation;
	DppSieve *sieve;
	bool reorder;
	PlanState *bitmap_scan;
	MemoryContext context; /* for one run, if it reads facts or a bitmap */
	DppBlockStream stream;
	List *summaries;
	DppLookup *lookup; /* NULL if no index is to be searched */

	BlockNumber nblocks;
	BlockNumber first; /* where a synchronized scan joined the others */
	BlockNumber done;
	bool is_synchronized;
	bool has_run;
	ParallelBlockTableScanDesc parallel;
	ParallelBlockTableScanWorkerData worker;

	DppChunks *chunks; /* if the blocks do not come in sequence */
};

static BlockNumber
next_in_sequence(DppBlocks *blocks)
{
	if (blocks->parallel != NULL)
		return table_block_parallelscan_nextpage(blocks->relation, &blocks->worker,
												 blocks->parallel);
	if (blocks->done >= blocks->nblocks)
		return InvalidBlockNumber;

	BlockNumber block = (BlockNumber) (((uint64) blocks->first + blocks->done++) % blocks->nblocks);

	/* At the end this is where the scan began, so that the next one begins there too. */
	if (blocks->is_synchronized)
		ss_report_location(blocks->relation, (block + 1) % blocks->nblocks);
	return block;
}

static void
judge_range(DppBlocks *blocks, Summaries *summaries, BlockNumber block)
{
	DppSieve *sieve = blocks->sieve;
	MemoryContext old = MemoryContextSwitchTo(sieve->scratch);

	summaries->start = block;
	summaries->end = summaries->ranges->methods->end(summaries->ranges, block);
	summaries->version = sieve->version;
	summaries->excluded_by = NULL;

	summaries->ranges->methods->read(summaries->ranges, block);
	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
		if (summaries->excluded_by == NULL &&
			!summaries->ranges->methods->meets(summaries->ranges, conjunct->so_far))
			summaries->excluded_by = conjunct;
	MemoryContextSwitchTo(old);
	MemoryContextReset(sieve->scratch);

	summaries->needed_in_a_row =
		summaries->excluded_by == NULL ? summaries->needed_in_a_row + 1 : 0;
	for (int i = TRUSTING_RUN; i < summaries->needed_in_a_row && summaries->end < blocks->nblocks;
		 i += 8)
		summaries->end = summaries->ranges->methods->end(summaries->ranges, summaries->end);
}

static bool
can_skip(DppBlocks *blocks, BlockNumber block)
{
	foreach_ptr(Summaries, summaries, blocks->summaries)
	{
		if (block < summaries->start || block >= summaries->end ||
			(summaries->excluded_by == NULL && summaries->version != blocks->sieve->version))
			judge_range(blocks, summaries, block);
		if (summaries->excluded_by == NULL ||
			!summaries->ranges->methods->covers(summaries->ranges, block))
			continue;
		summaries->excluded_by->counters[DPP_COUNT_BLOCKS]++;
		summaries->excluded_by->counters[DPP_COUNT_INDEX] = summaries->ranges->index;
		return true;
	}
	return false;
}

/* Has a search of an index ruled the block out?  A scan of its own then jumps past the next ones too. */
static bool
is_not_found(DppBlocks *blocks, BlockNumber block)
{
	if (blocks->lookup == NULL)
		return false;
	if (blocks->parallel != NULL || blocks->chunks != NULL)
		return dpp_lookup_skip(blocks->lookup, block, 1) > 0;

	BlockNumber limit = Min(blocks->nblocks - block, blocks->nblocks - blocks->done + 1);
	BlockNumber skipped = dpp_lookup_skip(blocks->lookup, block, limit);

	if (skipped > 1)
		blocks->done += skipped - 1;
	return skipped > 0;
}

static BlockNumber
next_block(void *arg)
{
	DppBlocks *blocks = arg;

	for (;;)
	{
		BlockNumber block =
			blocks->chunks != NULL ? dpp_chunks_next(blocks->chunks) : next_in_sequence(blocks);

		if (block == InvalidBlockNumber ||
			!(is_not_found(blocks, block) || can_skip(blocks, block)))
			return block;
		CHECK_FOR_INTERRUPTS();
	}
}

static void
open_summaries(DppBlocks *blocks)
{
	List *all = NIL;

	for (int i = 0; dpp_consumers[i] != NULL; i++)
		if ((blocks->sieve->spec->consumers & (1 << i)) && dpp_consumers[i]->open_ranges != NULL)
			all = list_concat(
				all, dpp_consumers[i]->open_ranges(&blocks->sieve->hierarchy, blocks->relation));
	foreach_ptr(DppRanges, ranges, all)
	{
		Summaries *summaries = palloc0(sizeof(Summaries));

		summaries->ranges = ranges;
		blocks->summaries = lappend(blocks->summaries, summaries);
	}
}

/* Opens the facts, and decides on the order of the blocks. */
static void
plan_run(DppBlocks *blocks, DppChunkClaims *claims)
{
	DppSieve *sieve = blocks->sieve;
	bool is_ranked = blocks->reorder && sieve->ranking != 0;
	TIDBitmap *bitmap =
		blocks->bitmap_scan != NULL ? (TIDBitmap *) MultiExecProcNode(blocks->bitmap_scan) : NULL;

	if (blocks->context == NULL)
		blocks->context =
			AllocSetContextCreate(CurrentMemoryContext, "pg_dpp blocks", ALLOCSET_SMALL_SIZES);

	MemoryContext old = MemoryContextSwitchTo(blocks->context);

	open_summaries(blocks);
	if (is_ranked || bitmap != NULL)
		blocks->chunks = dpp_chunks_create(blocks->nblocks, bitmap, claims);
	if (bitmap != NULL)
		tbm_free(bitmap);
	foreach_ptr(Summaries, summaries, is_ranked ? blocks->summaries : NIL)
	{
		if (!summaries->ranges->methods->bounds_term(summaries->ranges, sieve->ranked_term))
			continue;
		dpp_chunks_rank(blocks->chunks, sieve, summaries->ranges);
		break;
	}
	MemoryContextSwitchTo(old);
}

DppBlocks *
dpp_blocks_create(Relation relation, DppSieve *sieve, bool reorder, PlanState *bitmap_scan)
{
	DppBlocks *blocks = palloc0(sizeof(DppBlocks));

	blocks->relation = relation;
	blocks->sieve = sieve;
	blocks->reorder = reorder;
	blocks->bitmap_scan = bitmap_scan;
	blocks->lookup = bitmap_scan == NULL ? dpp_lookup_create(relation, sieve) : NULL;
	blocks->stream =
		(DppBlockStream){.relation = relation, .next_block = next_block, .arg = blocks};
	return blocks;
}

/* Follows initscan(): a large table gets a ring of buffers, and joins other scans. */
void
dpp_blocks_start(DppBlocks *blocks, ParallelTableScanDesc parallel, DppChunkClaims *claims)
{
	Relation relation = blocks->relation;

	blocks->parallel = (ParallelBlockTableScanDesc) parallel;
	blocks->nblocks =
		parallel != NULL ? blocks->parallel->phs_nblocks : RelationGetNumberOfBlocks(relation);
	blocks->done = 0;
	if (blocks->lookup != NULL)
		dpp_lookup_start(blocks->lookup, blocks->nblocks);

	bool is_large = blocks->bitmap_scan == NULL && !RelationUsesLocalBuffers(relation) &&
					blocks->nblocks > (BlockNumber) NBuffers / 4;

	if (is_large && blocks->stream.strategy == NULL)
		blocks->stream.strategy = GetAccessStrategy(BAS_BULKREAD);
	blocks->is_synchronized = is_large && synchronize_seqscans && parallel == NULL;

	/* A cursor that is rewound gets its rows in the same order again. */
	if (blocks->is_synchronized && !blocks->has_run)
		blocks->first = ss_get_location(relation, blocks->nblocks);
	blocks->has_run = true;

	if (parallel != NULL)
		table_block_parallelscan_startblock_init(relation, &blocks->worker, blocks->parallel);
	if ((blocks->sieve->spec->consumers & dpp_consumers_that_skip(DPP_SKIPS_BLOCKS)) ||
		blocks->bitmap_scan != NULL)
		plan_run(blocks, claims);
}

/* Returns the next block, pinned, or InvalidBuffer.  The sieve must be fresh. */
Buffer
dpp_blocks_next(DppBlocks *blocks)
{
	return dpp_block_stream_next(&blocks->stream);
}

void
dpp_blocks_stop(DppBlocks *blocks)
{
	dpp_block_stream_stop(&blocks->stream);
	foreach_ptr(Summaries, summaries, blocks->summaries)
		summaries->ranges->methods->close(summaries->ranges);
	blocks->summaries = NIL;
	blocks->chunks = NULL;
	if (blocks->context != NULL)
		MemoryContextReset(blocks->context);
}
