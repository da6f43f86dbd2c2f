/*
 * chunks.c
 *	  Handing out a table's blocks in another order than their own.
 *
 * For
 *
 *		SELECT ... FROM readings ORDER BY ts DESC LIMIT 20
 *
 * the blocks with the highest "ts" should come first, as the threshold that
 * their rows give rules out nearly all the others.  So the table is cut into
 * "chunks" of equal length, which are sorted by the facts about their blocks.
 *
 * If the scan stands for a bitmap scan, only the blocks of the bitmap are ranked
 * and handed out.  Whatever the facts say, it then reads no block that the
 * bitmap scan would not have read.
 *
 * The participants of a parallel scan may rank the chunks differently, and even
 * get different bitmaps, since summaries change under them.  But they agree on
 * the number of blocks, and so on where the chunks lie, and each claims a chunk
 * by its number.  Every participant's bitmap holds every row that the scan must
 * return, so it does not matter whose is applied to a chunk.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/blocks.h"
#include "pg_dpp/executor/pieces.h"

/* Shorter chunks would break up the reads of a small table for little gain. */
#define MIN_CHUNK_BLOCKS 4

/* The blocks from "start" to before "end". */
typedef struct Stretch
{
	BlockNumber start;
	BlockNumber end;
} Stretch;

struct DppChunks
{
	BlockNumber chunk_blocks;
	DppChunkClaims *claims; /* or NULL */

	/* The blocks to hand out, in ascending order.  No stretch crosses the end of a chunk. */
	Stretch *stretches;
	int nstretches;
	int capacity;

	/* The chunks that have any.  A chunk's position is that of its first stretch. */
	DppRanked *order;
	int nchunks;

	int next_chunk;
	int stretch;	/* that is being handed out, */
	Stretch unread; /* and what is left of it */
};

static inline BlockNumber
chunk_of(const DppChunks *chunks, int stretch)
{
	return chunks->stretches[stretch].start / chunks->chunk_blocks;
}

/* Does the stretch exist, and lie in the same chunk as the one before it? */
static inline bool
continues_chunk(const DppChunks *chunks, int stretch)
{
	return stretch > 0 && stretch < chunks->nstretches &&
		   chunk_of(chunks, stretch) == chunk_of(chunks, stretch - 1);
}

/* Adds blocks of one chunk that come after all earlier ones. */
static void
add_blocks(DppChunks *chunks, BlockNumber start, BlockNumber end)
{
	if (chunks->nstretches > 0 && chunks->stretches[chunks->nstretches - 1].end == start &&
		start % chunks->chunk_blocks != 0)
	{
		chunks->stretches[chunks->nstretches - 1].end = end;
		return;
	}
	if (chunks->nstretches == chunks->capacity)
	{
		chunks->capacity *= 2;
		chunks->stretches = repalloc_huge(chunks->stretches, sizeof(Stretch) * chunks->capacity);
	}
	chunks->stretches[chunks->nstretches++] = (Stretch){start, end};
}

/* A block past the table's end as the scan found it has no row that the snapshot can see. */
static void
add_bitmap(DppChunks *chunks, TIDBitmap *bitmap, BlockNumber nblocks)
{
	TBMPrivateIterator *iterator = tbm_begin_private_iterate(bitmap);
	BlockNumber block;

	while ((block = dpp_bitmap_next_block(iterator)) < nblocks)
	{
		add_blocks(chunks, block, block + 1);
		CHECK_FOR_INTERRUPTS();
	}
	tbm_end_private_iterate(iterator);
}

/*
 * Cuts a table into chunks, whose length is a multiple of "unit".  They are at
 * first in their own order.  The bitmap and the claims may be NULL.
 */
DppChunks *
dpp_chunks_create(BlockNumber nblocks, BlockNumber unit, TIDBitmap *bitmap, DppChunkClaims *claims)
{
	DppChunks *chunks = palloc(sizeof(DppChunks));
	BlockNumber length =
		(Max(MIN_CHUNK_BLOCKS, nblocks / DPP_MAX_CHUNKS + 1) + unit - 1) / unit * unit;

	*chunks = (DppChunks){.chunk_blocks = length, .claims = claims, .capacity = 16, .stretch = -1};
	chunks->stretches = palloc(sizeof(Stretch) * chunks->capacity);
	if (bitmap != NULL)
		add_bitmap(chunks, bitmap, nblocks);
	else
		for (uint64 start = 0; start < nblocks; start += length)
			add_blocks(chunks, (BlockNumber) start, (BlockNumber) Min(start + length, nblocks));

	chunks->order = palloc(sizeof(DppRanked) * Min(chunks->nstretches, DPP_MAX_CHUNKS));
	for (int i = 0; i < chunks->nstretches; i++)
		if (!continues_chunk(chunks, i))
			chunks->order[chunks->nchunks++] = (DppRanked){i, false, {DPP_NO_HIGH, DPP_NO_LOW}};
	Assert(chunks->nchunks <= DPP_MAX_CHUNKS);
	return chunks;
}

static DppBound
copy_bound(const DppOrder *order, DppBound bound)
{
	if (DPP_IS_FINITE(bound))
		bound.value = datumCopy(bound.value, order->typbyval, order->typlen);
	return bound;
}

/* Widens a chunk's extent by that of a range which overlaps it. */
static void
widen(DppOrder *order, DppRanked *chunk, const DppRanked *range)
{
	chunk->has_null |= range->has_null;
	if (dpp_bound_compare(order, &range->extent.low, &chunk->extent.low) < 0)
		chunk->extent.low = copy_bound(order, range->extent.low);
	if (dpp_bound_compare(order, &range->extent.high, &chunk->extent.high) > 0)
		chunk->extent.high = copy_bound(order, range->extent.high);
}

/* What the facts say about the ranked term in a block's range.  It lasts until the next call. */
static DppRanked
rank_range(DppSieve *sieve, DppRanges *ranges, BlockNumber block)
{
	MemoryContextReset(sieve->scratch);

	MemoryContext old = MemoryContextSwitchTo(sieve->scratch);
	DppRanked range = dpp_rank_facts(sieve, ranges->methods->read(ranges, block), 0);

	MemoryContextSwitchTo(old);
	CHECK_FOR_INTERRUPTS();
	return range;
}

/* Puts the most promising chunks first.  Each range that has a block to hand out is read once. */
void
dpp_chunks_rank(DppChunks *chunks, DppSieve *sieve, DppRanges *ranges)
{
	DppRanked range = {0};
	BlockNumber range_end = 0;
	int chunk = -1;

	Assert(chunks->next_chunk == 0);
	for (int i = 0; i < chunks->nstretches; i++)
	{
		chunk += !continues_chunk(chunks, i);
		for (BlockNumber block = chunks->stretches[i].start; block < chunks->stretches[i].end;
			 block = range_end)
		{
			if (block >= range_end)
			{
				range = rank_range(sieve, ranges, block);
				range_end = ranges->methods->end(ranges, block);
			}
			widen(sieve->ranked_order, &chunks->order[chunk], &range);
		}
	}
	MemoryContextReset(sieve->scratch);
	dpp_rank_sort(sieve, chunks->order, chunks->nchunks);
}

/* Returns false if another participant has taken the chunk. */
static bool
claim(DppChunks *chunks, BlockNumber chunk)
{
	uint32 bit = (uint32) 1 << (chunk % 32);

	return chunks->claims == NULL ||
		   !(pg_atomic_fetch_or_u32(&chunks->claims->bits[chunk / 32], bit) & bit);
}

/* Moves to the next stretch of this chunk, or else to the next chunk that is free. */
static bool
next_stretch(DppChunks *chunks)
{
	if (continues_chunk(chunks, chunks->stretch + 1))
	{
		chunks->stretch++;
		return true;
	}
	while (chunks->next_chunk < chunks->nchunks)
	{
		int first = chunks->order[chunks->next_chunk++].position;

		if (!claim(chunks, chunk_of(chunks, first)))
			continue;
		chunks->stretch = first;
		return true;
	}
	return false;
}

/* The next block, or InvalidBlockNumber. */
BlockNumber
dpp_chunks_next(DppChunks *chunks)
{
	if (chunks->unread.start == chunks->unread.end)
	{
		if (!next_stretch(chunks))
			return InvalidBlockNumber;
		chunks->unread = chunks->stretches[chunks->stretch];
	}
	return chunks->unread.start++;
}
