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
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/blocks.h"
#include "pg_dpp/executor/pieces.h"

#define MIN_CHUNK_BLOCKS 4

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
	MemoryContext context; /* for one run, if it reads summaries */
	DppBlockStream stream;
	List *summaries;

	BlockNumber nblocks;
	BlockNumber first; /* where a synchronized scan joined the others */
	BlockNumber done;
	bool is_synchronized;
	bool has_run;
	ParallelBlockTableScanDesc parallel;
	ParallelBlockTableScanWorkerData worker;

	DppRanked *chunks;
	int nchunks;
	int next_chunk;
	BlockNumber chunk_blocks;
	BlockNumber next_in_chunk;
	BlockNumber chunk_end;
	DppChunkClaims *claims;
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

static BlockNumber
next_in_chunks(DppBlocks *blocks)
{
	while (blocks->next_in_chunk == blocks->chunk_end)
	{
		if (blocks->next_chunk == blocks->nchunks)
			return InvalidBlockNumber;

		int chunk = blocks->chunks[blocks->next_chunk++].position;
		uint32 bit = (uint32) 1 << (chunk % 32);

		if (blocks->claims != NULL &&
			(pg_atomic_fetch_or_u32(&blocks->claims->bits[chunk / 32], bit) & bit))
			continue;
		blocks->next_in_chunk = chunk * blocks->chunk_blocks;
		blocks->chunk_end = blocks->next_in_chunk +
							Min(blocks->chunk_blocks, blocks->nblocks - blocks->next_in_chunk);
	}
	return blocks->next_in_chunk++;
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

static BlockNumber
next_block(void *arg)
{
	DppBlocks *blocks = arg;

	for (;;)
	{
		BlockNumber block =
			blocks->chunks != NULL ? next_in_chunks(blocks) : next_in_sequence(blocks);

		if (block == InvalidBlockNumber || !can_skip(blocks, block))
			return block;
		CHECK_FOR_INTERRUPTS();
	}
}

static DppBound
copy_bound(const DppOrder *order, DppBound bound)
{
	if (DPP_IS_FINITE(bound))
		bound.value = datumCopy(bound.value, order->typbyval, order->typlen);
	return bound;
}

/* Widens each chunk's extent by those of the ranges that it overlaps. */
static void
rank_chunks_by(DppBlocks *blocks, DppRanges *ranges)
{
	DppSieve *sieve = blocks->sieve;
	DppOrder *order = sieve->ranked_order;

	for (BlockNumber block = 0, end; block < blocks->nblocks; block = end)
	{
		MemoryContextSwitchTo(sieve->scratch);

		DppRanked range = dpp_rank_facts(sieve, ranges->methods->read(ranges, block), 0);

		MemoryContextSwitchTo(blocks->context);
		end = Min(ranges->methods->end(ranges, block), blocks->nblocks);
		for (BlockNumber i = block / blocks->chunk_blocks; i <= (end - 1) / blocks->chunk_blocks;
			 i++)
		{
			DppRanked *chunk = &blocks->chunks[i];

			chunk->has_null |= range.has_null;
			if (dpp_bound_compare(order, &range.extent.low, &chunk->extent.low) < 0)
				chunk->extent.low = copy_bound(order, range.extent.low);
			if (dpp_bound_compare(order, &range.extent.high, &chunk->extent.high) > 0)
				chunk->extent.high = copy_bound(order, range.extent.high);
		}
		MemoryContextReset(sieve->scratch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* The chunks depend on the number of blocks alone, which all participants agree on. */
static void
rank_chunks(DppBlocks *blocks)
{
	blocks->chunk_blocks = Max(MIN_CHUNK_BLOCKS, blocks->nblocks / DPP_MAX_CHUNKS + 1);
	blocks->nchunks =
		(int) (((uint64) blocks->nblocks + blocks->chunk_blocks - 1) / blocks->chunk_blocks);
	blocks->chunks = palloc(sizeof(DppRanked) * blocks->nchunks);
	blocks->next_chunk = 0;
	blocks->next_in_chunk = blocks->chunk_end = 0;
	for (int i = 0; i < blocks->nchunks; i++)
		blocks->chunks[i] = (DppRanked){i, false, {DPP_NO_HIGH, DPP_NO_LOW}};

	foreach_ptr(Summaries, summaries, blocks->summaries)
	{
		if (!summaries->ranges->methods->bounds_term(summaries->ranges, blocks->sieve->ranked_term))
			continue;
		rank_chunks_by(blocks, summaries->ranges);
		dpp_rank_sort(blocks->sieve, blocks->chunks, blocks->nchunks);
		break;
	}
}

static void
open_summaries(DppBlocks *blocks)
{
	if (blocks->context == NULL)
		blocks->context =
			AllocSetContextCreate(CurrentMemoryContext, "pg_dpp blocks", ALLOCSET_SMALL_SIZES);

	MemoryContext old = MemoryContextSwitchTo(blocks->context);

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
	if (blocks->reorder && blocks->sieve->ranking != 0)
		rank_chunks(blocks);
	MemoryContextSwitchTo(old);
}

DppBlocks *
dpp_blocks_create(Relation relation, DppSieve *sieve, bool reorder)
{
	DppBlocks *blocks = palloc0(sizeof(DppBlocks));

	blocks->relation = relation;
	blocks->sieve = sieve;
	blocks->reorder = reorder;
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
	blocks->claims = claims;
	blocks->nblocks =
		parallel != NULL ? blocks->parallel->phs_nblocks : RelationGetNumberOfBlocks(relation);
	blocks->done = 0;

	bool is_large =
		!RelationUsesLocalBuffers(relation) && blocks->nblocks > (BlockNumber) NBuffers / 4;

	if (is_large && blocks->stream.strategy == NULL)
		blocks->stream.strategy = GetAccessStrategy(BAS_BULKREAD);
	blocks->is_synchronized = is_large && synchronize_seqscans && parallel == NULL;

	/* A cursor that is rewound gets its rows in the same order again. */
	if (blocks->is_synchronized && !blocks->has_run)
		blocks->first = ss_get_location(relation, blocks->nblocks);
	blocks->has_run = true;

	if (parallel != NULL)
		table_block_parallelscan_startblock_init(relation, &blocks->worker, blocks->parallel);
	if (blocks->sieve->spec->consumers & dpp_consumers_that_skip(DPP_SKIPS_BLOCKS))
		open_summaries(blocks);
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
