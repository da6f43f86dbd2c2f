/*
 * blocks.c
 *	  Which blocks of a heap a scan reads, and in which order.
 *
 * Blocks come in the order of a sequential scan.  For a threshold, or in place of
 * a bitmap scan, they come in chunks instead; see chunks.c.  Either way a block
 * is left out if some consumer's facts about its range show that no row in it
 * can pass.  For
 *
 *		SELECT ... FROM readings JOIN alarms ON reading_id = id
 *
 * a BRIN index may say that blocks 64 to 95 hold the ids 8,900 to 13,400, and if
 * the filter has no key in between, they are not read.  Facts are read when the
 * scan reaches their range, and judged again when the sieve has become stricter.
 */
#include "postgres.h"

#include "access/syncscan.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/blocks.h"
#include "pg_dpp/executor/lookup.h"
#include "pg_dpp/executor/root.h"
#include "pg_dpp/summary/map.h"

/* After this many ranges in a row were needed, an eighth as many are read unasked. */
#define TRUSTING_RUN 32
#define TRUSTED_SHARE 8

/* One consumer's ranges, and the verdict on the blocks from "start" to before "end". */
typedef struct Witness
{
	DppRanges *ranges;
	BlockNumber start;
	BlockNumber end;
	uint64 version;			  /* of the sieve */
	DppConjunct *excluded_by; /* NULL if they are needed */
	int needed_in_a_row;
} Witness;

struct DppBlocks
{
	Relation relation;
	DppSieve *sieve;
	bool reorder;
	PlanState *bitmap_scan;
	MemoryContext run_context;

	/*
	 * Blocks are handed out in stretches of this length, or its multiples.  A scan
	 * that learns needs whole ranges, since one process makes a range's vector.
	 * This follows from the plan, so all participants agree on it.
	 */
	BlockNumber unit;

	BlockNumber nblocks;
	List *witnesses;
	bool must_suspend; /* the witnesses, whenever the scan may return a row */
	DppLookup *lookup; /* NULL if no index is to be searched */
	DppChunks *chunks; /* if the blocks do not come in sequence */

	/* In sequence. */
	BlockNumber first; /* where a synchronized scan joined the others; the start of a unit */
	BlockNumber done;  /* how many have been handed out, if the scan is not shared */
	bool is_synchronized;
	bool has_run;

	/* In sequence, in a parallel scan. */
	ParallelBlockTableScanDesc parallel;
	ParallelBlockTableScanWorkerData worker;
	BlockNumber next; /* what is left of this participant's unit */
	BlockNumber end;
};

/* Takes a participant's next unit.  Core's shared counter of blocks counts units instead. */
static bool
take_unit(DppBlocks *blocks)
{
	uint64 nunits = ((uint64) blocks->nblocks + blocks->unit - 1) / blocks->unit;
	uint64 taken = pg_atomic_fetch_add_u64(&blocks->parallel->phs_nallocated, 1);

	if (taken >= nunits)
		return false;
	blocks->next = (BlockNumber) ((blocks->first / blocks->unit + taken) % nunits * blocks->unit);
	blocks->end = blocks->next + Min(blocks->unit, blocks->nblocks - blocks->next);
	return true;
}

/* The next block of a sequential scan, which may have begun in the middle of the table. */
static BlockNumber
next_in_sequence(DppBlocks *blocks)
{
	BlockNumber block;

	if (blocks->parallel != NULL && blocks->unit == 1)
		return table_block_parallelscan_nextpage(blocks->relation, &blocks->worker,
												 blocks->parallel);
	if (blocks->parallel == NULL && blocks->done < blocks->nblocks)
		block = (BlockNumber) (((uint64) blocks->first + blocks->done++) % blocks->nblocks);
	else if (blocks->parallel != NULL && (blocks->next < blocks->end || take_unit(blocks)))
		block = blocks->next++;
	else
		return InvalidBlockNumber;

	/* At the end this is where the scan began, so that the next one begins there too. */
	if (blocks->is_synchronized)
		ss_report_location(blocks->relation, (block + 1) % blocks->nblocks);
	return block;
}

/* Has a search of an index ruled the block out?  A scan of its own then jumps past the next ones. */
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

/* Reads the facts of a block's range, and finds the first conjunct that they rule out. */
static void
judge_range(DppBlocks *blocks, Witness *witness, BlockNumber block)
{
	DppSieve *sieve = blocks->sieve;
	DppRanges *ranges = witness->ranges;
	MemoryContext old = MemoryContextSwitchTo(sieve->scratch);

	witness->start = block;
	witness->end = ranges->methods->end(ranges, block);
	witness->version = sieve->version;
	witness->excluded_by = NULL;

	ranges->methods->read(ranges, block);
	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
		if (witness->excluded_by == NULL && !ranges->methods->meets(ranges, conjunct->so_far))
			witness->excluded_by = conjunct;
	MemoryContextSwitchTo(old);
	MemoryContextReset(sieve->scratch);

	/* Facts that keep saying "needed" are asked less and less often. */
	witness->needed_in_a_row = witness->excluded_by == NULL ? witness->needed_in_a_row + 1 : 0;
	for (int i = TRUSTING_RUN; i < witness->needed_in_a_row && witness->end < blocks->nblocks;
		 i += TRUSTED_SHARE)
		witness->end = ranges->methods->end(ranges, witness->end);
}

/* A sieve only gets stricter within a run, so a range that was ruled out stays so. */
static bool
can_skip(DppBlocks *blocks, BlockNumber block)
{
	foreach_ptr(Witness, witness, blocks->witnesses)
	{
		DppRanges *ranges = witness->ranges;

		if (block < witness->start || block >= witness->end ||
			(witness->excluded_by == NULL && witness->version != blocks->sieve->version))
			judge_range(blocks, witness, block);
		if (witness->excluded_by == NULL || !ranges->methods->covers(ranges, block))
			continue;

		uint64 *counters = witness->excluded_by->counters;

		counters[DPP_COUNT_BLOCKS]++;
		counters[DPP_COUNT_LEARNED] |= ranges->is_learned;
		if (OidIsValid(ranges->index))
			counters[DPP_COUNT_INDEX] = ranges->index;
		return true;
	}
	return false;
}

/*
 * Has the consumers let go of their indexes.  The session may drop one under its cursor, and
 * a standby would cancel the query to replay a REINDEX.
 */
static void
suspend_witnesses(DppBlocks *blocks)
{
	foreach_ptr(Witness, witness, blocks->must_suspend ? blocks->witnesses : NIL)
		if (witness->ranges->methods->suspend != NULL)
			witness->ranges->methods->suspend(witness->ranges);
}

/* Asks the consumers that the plan allows for their ranges. */
static void
call_witnesses(DppBlocks *blocks)
{
	DppSieve *sieve = blocks->sieve;
	List *all = NIL;

	for (int i = 0; dpp_consumers[i] != NULL; i++)
		if ((sieve->spec->consumers & (1 << i)) && dpp_consumers[i]->open_ranges != NULL)
			all = list_concat(all,
							  dpp_consumers[i]->open_ranges(&sieve->hierarchy, blocks->relation));
	foreach_ptr(DppRanges, ranges, all)
	{
		Witness *witness = palloc(sizeof(Witness));

		*witness = (Witness){.ranges = ranges};
		blocks->witnesses = lappend(blocks->witnesses, witness);
	}
}

/*
 * Has the blocks come in chunks, if a bitmap or a threshold calls for that.  The
 * participants of a parallel scan must all decide alike, so it does not depend
 * on which facts there are, nor on whether this one's sieve can rank them.
 */
static void
choose_order(DppBlocks *blocks, TIDBitmap *bitmap, DppChunkClaims *claims)
{
	DppSieve *sieve = blocks->sieve;
	bool may_rank =
		blocks->reorder && (sieve->planned_consumers & dpp_consumers_that_skip(DPP_SKIPS_BLOCKS));
	bool is_ranked = may_rank && sieve->ranking != 0;

	if (is_ranked || (may_rank && blocks->parallel != NULL) || bitmap != NULL)
		blocks->chunks = dpp_chunks_create(blocks->nblocks, blocks->unit, bitmap, claims);
	foreach_ptr(Witness, witness, is_ranked ? blocks->witnesses : NIL)
	{
		if (!witness->ranges->methods->bounds_term(witness->ranges, sieve->ranked_term))
			continue;
		dpp_chunks_rank(blocks->chunks, sieve, witness->ranges);
		break;
	}
}

/* Follows initscan(): a scan of a large table starts where other scans of it are. */
static void
start_sequence(DppBlocks *blocks)
{
	blocks->done = blocks->next = blocks->end = 0;
	if (blocks->parallel != NULL)
	{
		table_block_parallelscan_startblock_init(blocks->relation, &blocks->worker,
												 blocks->parallel);
		blocks->is_synchronized = blocks->parallel->base.phs_syncscan;
		blocks->first = blocks->parallel->phs_startblock / blocks->unit * blocks->unit;
		return;
	}

	/* A cursor that is rewound gets its rows in the same order again. */
	blocks->is_synchronized = dpp_blocks_are_many(blocks) && synchronize_seqscans;
	if (blocks->is_synchronized && !blocks->has_run)
		blocks->first =
			ss_get_location(blocks->relation, blocks->nblocks) / blocks->unit * blocks->unit;
	blocks->has_run = true;
}

/* "bitmap_scan" may be NULL.  The caller resets the run context after dpp_blocks_stop(). */
DppBlocks *
dpp_blocks_create(Relation relation, DppSieve *sieve, bool reorder, PlanState *bitmap_scan,
				  MemoryContext run_context)
{
	DppBlocks *blocks = palloc(sizeof(DppBlocks));
	bool learns = sieve->planned_consumers & dpp_learned_consumers();

	*blocks = (DppBlocks){
		.relation = relation,
		.sieve = sieve,
		.reorder = reorder,
		.bitmap_scan = bitmap_scan,
		.run_context = run_context,
		.must_suspend = RelationUsesLocalBuffers(relation) || RecoveryInProgress() ||
						dpp_other_commands_may_run(sieve->hierarchy.scope->parent->state),
		.unit = learns ? DPP_RANGE_BLOCKS : 1,
		.lookup = bitmap_scan == NULL ? dpp_lookup_create(relation, sieve) : NULL};
	return blocks;
}

/* Starts a run.  Blocks that are added after this hold no row that the snapshot sees. */
void
dpp_blocks_start(DppBlocks *blocks, ParallelTableScanDesc parallel, DppChunkClaims *claims)
{
	TIDBitmap *bitmap =
		blocks->bitmap_scan != NULL ? (TIDBitmap *) MultiExecProcNode(blocks->bitmap_scan) : NULL;

	blocks->parallel = (ParallelBlockTableScanDesc) parallel;
	blocks->nblocks = parallel != NULL ? blocks->parallel->phs_nblocks :
										 RelationGetNumberOfBlocks(blocks->relation);
	start_sequence(blocks);
	if (blocks->lookup != NULL)
		dpp_lookup_start(blocks->lookup, blocks->nblocks);

	MemoryContext old = MemoryContextSwitchTo(blocks->run_context);

	call_witnesses(blocks);
	choose_order(blocks, bitmap, claims);
	suspend_witnesses(blocks);
	MemoryContextSwitchTo(old);
	if (bitmap != NULL)
		tbm_free(bitmap);
}

BlockNumber
dpp_blocks_count(const DppBlocks *blocks)
{
	return blocks->nblocks;
}

/* Would core's scan use a ring of buffers, to spare the cache?  A bitmap scan never does. */
bool
dpp_blocks_are_many(const DppBlocks *blocks)
{
	return blocks->bitmap_scan == NULL && !RelationUsesLocalBuffers(blocks->relation) &&
		   blocks->nblocks > (BlockNumber) NBuffers / 4;
}

/* Might the blocks not follow one another? */
bool
dpp_blocks_have_gaps(const DppBlocks *blocks)
{
	return blocks->witnesses != NIL || blocks->chunks != NULL || blocks->lookup != NULL;
}

/* The next block that may hold a row for the sieve, which must be fresh, or InvalidBlockNumber. */
BlockNumber
dpp_blocks_next(DppBlocks *blocks)
{
	BlockNumber block;

	do
	{
		CHECK_FOR_INTERRUPTS();
		block = blocks->chunks != NULL ? dpp_chunks_next(blocks->chunks) : next_in_sequence(blocks);
	} while (block != InvalidBlockNumber &&
			 (is_not_found(blocks, block) || can_skip(blocks, block)));
	suspend_witnesses(blocks);
	return block;
}

void
dpp_blocks_stop(DppBlocks *blocks)
{
	foreach_ptr(Witness, witness, blocks->witnesses)
		witness->ranges->methods->close(witness->ranges);
	blocks->witnesses = NIL;
	blocks->chunks = NULL;
}
