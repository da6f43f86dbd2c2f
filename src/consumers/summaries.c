/*
 * summaries.c
 *	  Facts from the summaries that earlier scans have learned.
 *
 * They need no index, so they serve any column that follows the order in which
 * the rows were written.  In a table that is partitioned by "logged",
 *
 *		SELECT ... FROM job_log WHERE entry_id = 1070000
 *
 * skips each partition whose summaries together do not reach that id, and in the
 * one that is left, each range of blocks.
 *
 * A summary covers every row of the blocks that the visibility map vouches for
 * (see summary/map.c), and says nothing about the others.  So a partition has
 * facts only if all of its blocks are vouched for.  If not, its scan starts, and
 * reads just those that are not.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/consumer.h"
#include "pg_dpp/settings.h"
#include "pg_dpp/summary/summary.h"

/* The most pages by which the server extends a table at a time. */
#define MAX_SPARE_PAGES 64

/* One column's summaries in one member.  Each column is a witness of its own. */
typedef struct SummaryRanges
{
	DppRanges ranges;
	DppSummaries summaries;
	DppTerm *term;
	Buffer map;

	/* The range that was read last. */
	MemoryContext context;
	DppBlockMask covered;
	DppRegion *facts;
} SummaryRanges;

/* Returns a SummaryRanges, without its methods, for each column that the conjuncts read. */
static List *
open_columns(DppHierarchy *hierarchy, Relation member)
{
	List *result = NIL;

	if (!dpp_may_use_learned(member, hierarchy->scope->parent->state->es_snapshot) ||
		!dpp_store_is_ready())
		return NIL;

	TupleDesc root = dpp_root_columns(hierarchy, member);

	for (int number = 0; (number = bms_next_member(hierarchy->columns, number)) >= 0;)
	{
		SummaryRanges *column = palloc0(sizeof(SummaryRanges));
		AttrNumber own = dpp_same_column(root, (AttrNumber) number, RelationGetDescr(member));

		if (dpp_summaries_open(&column->summaries, RelationGetRelid(hierarchy->root),
							   (AttrNumber) number, member, own))
			column->term = dpp_hierarchy_column(hierarchy, member, own);
		if (column->term != NULL)
			result = lappend(result, column);
		else
			pfree(column);
	}
	return result;
}

/* A range's summary, with the blocks that it holds for now.  The map is read only if there is one. */
static DppSummary
current_summary(SummaryRanges *column, uint32 range)
{
	DppSummaries *summaries = &column->summaries;

	if (!dpp_summaries_have_any(summaries, range))
		return DPP_EMPTY_SUMMARY(InvalidXLogRecPtr);
	return dpp_summaries_get(summaries, range,
							 dpp_stamp_read(summaries->relation, range, &column->map));
}

static BlockNumber
range_end(const DppRanges *ranges, BlockNumber block)
{
	return (BlockNumber) Min(((uint64) DPP_RANGE_OF(block) + 1) * DPP_RANGE_BLOCKS,
							 InvalidBlockNumber);
}

/* A range with no summary has no facts, which meet every region. */
static DppRegion *
read_range(DppRanges *ranges, BlockNumber block)
{
	SummaryRanges *column = (SummaryRanges *) ranges;
	DppSummary summary = current_summary(column, DPP_RANGE_OF(block));

	column->covered = summary.stamp.visible;
	column->facts = dpp_region_constant(true);
	if (column->covered == 0)
		return column->facts;
	MemoryContextReset(column->context);

	MemoryContext old = MemoryContextSwitchTo(column->context);

	column->facts = dpp_region_in(column->term, dpp_summary_set(&column->summaries, &summary));
	MemoryContextSwitchTo(old);
	return column->facts;
}

static bool
range_meets(DppRanges *ranges, DppRegion *region)
{
	SummaryRanges *column = (SummaryRanges *) ranges;

	if (column->covered == 0 || dpp_regions_meet(column->facts, region))
		return true;
	dpp_summaries_credit(&column->summaries);
	return false;
}

/* A block that has changed may hold any value, and is read whatever the facts say. */
static bool
covers_block(DppRanges *ranges, BlockNumber block)
{
	return (((SummaryRanges *) ranges)->covered & DPP_BLOCK_BIT(block)) != 0;
}

static bool
bounds_term(const DppRanges *ranges, const DppTerm *term)
{
	while (term->inner != NULL)
		term = term->inner;
	return term == ((const SummaryRanges *) ranges)->term;
}

static void
close_column(DppRanges *ranges)
{
	SummaryRanges *column = (SummaryRanges *) ranges;

	if (BufferIsValid(column->map))
		ReleaseBuffer(column->map);
}

/* Returns a DppRanges for each column that the conjuncts read. */
static List *
open_ranges(DppHierarchy *hierarchy, Relation member)
{
	static const DppRangeMethods methods = {
		.end = range_end,
		.read = read_range,
		.meets = range_meets,
		.covers = covers_block,
		.bounds_term = bounds_term,
		.close = close_column,
	};
	List *columns = open_columns(hierarchy, member);

	foreach_ptr(SummaryRanges, column, columns)
	{
		column->ranges = (DppRanges){.methods = &methods, .is_learned = true};
		column->context =
			AllocSetContextCreate(CurrentMemoryContext, "pg_dpp range", ALLOCSET_SMALL_SIZES);
	}
	return columns;
}

/*
 * Are these blocks of a range among the table's last, and without any row?  COPY
 * leaves such pages behind, and VACUUM never marks them all-visible.  A row that
 * comes after this look is not in the query's snapshot.
 */
static bool
are_spare_pages(Relation member, uint32 range, DppBlockMask blocks, BlockNumber nblocks)
{
	bool is_empty = true;

	for (; blocks != 0 && is_empty; blocks &= blocks - 1)
	{
		BlockNumber block = range * DPP_RANGE_BLOCKS + pg_rightmost_one_pos32(blocks);

		if (nblocks - block > MAX_SPARE_PAGES)
			return false;

		Buffer buffer = ReadBuffer(member, block);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		is_empty = PageGetMaxOffsetNumber(BufferGetPage(buffer)) == 0;
		UnlockReleaseBuffer(buffer);
	}
	return is_empty;
}

/*
 * Merges the summaries of all ranges, or returns false if some row has none.
 * The table's length is taken after the snapshot, so a block that is added later
 * holds no row that the query sees.
 */
static bool
summarize_member(SummaryRanges *column, DppSummary *whole)
{
	/* This spares opening the files of a partition that nothing is known about. */
	if (!dpp_summaries_have_any(&column->summaries, 0))
		return false;

	uint64 nblocks = RelationGetNumberOfBlocks(column->summaries.relation);

	*whole = DPP_EMPTY_SUMMARY(InvalidXLogRecPtr);
	for (uint64 block = 0; block < nblocks; block += DPP_RANGE_BLOCKS)
	{
		DppSummary summary = current_summary(column, DPP_RANGE_OF(block));
		DppBlockMask needed =
			nblocks - block < DPP_RANGE_BLOCKS ? DPP_BLOCK_BIT(nblocks) - 1 : ~(DppBlockMask) 0;

		if (!are_spare_pages(column->summaries.relation, DPP_RANGE_OF(block),
							 needed & ~summary.stamp.visible, nblocks))
			return false;
		dpp_summary_merge(whole, &summary);
		dpp_summaries_credit(&column->summaries);
	}
	return true;
}

/* Returns a DppFacts for each column that the conjuncts read and summaries cover entirely. */
static List *
member_facts(DppHierarchy *hierarchy, Relation member)
{
	List *columns = open_columns(hierarchy, member);
	List *result = NIL;

	foreach_ptr(SummaryRanges, column, columns)
	{
		DppSummary whole;

		if (summarize_member(column, &whole))
		{
			DppFacts *facts = palloc(sizeof(DppFacts));

			*facts = (DppFacts){
				.region = dpp_region_in(column->term, dpp_summary_set(&column->summaries, &whole)),
				.is_learned = true};
			result = lappend(result, facts);
		}
		close_column(&column->ranges);
	}
	list_free_deep(columns);
	return result;
}

/* Any column that has ordinals could be learned about, in a table that is large enough. */
static Bitmapset *
learnable_columns(const DppTable *table, Relation member)
{
	Bitmapset *columns = NULL;

	if ((member->rd_rel->relpages < DPP_MIN_SUMMARIZED_BLOCKS && !dpp_force) ||
		dpp_why_map_proves_nothing(member) != NULL || !dpp_store_is_ready())
		return NULL;
	for (int i = 0; i < table->desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(table->desc, i);

		if (!attribute->attisdropped && dpp_ordinal_type(attribute->atttypid) != NULL)
			columns = bms_add_member(columns, i + 1);
	}
	return columns;
}

const DppConsumer dpp_partition_summaries_consumer = {
	.name = "summaries",
	.grain = DPP_SKIPS_PARTITIONS,
	.is_learned = true,
	.columns = learnable_columns,
	.member_facts = member_facts,
	.worth_cost = DPP_MIN_SUMMARIZED_BLOCKS, /* no less than reading so many pages */
};

const DppConsumer dpp_block_summaries_consumer = {
	.name = "summaries",
	.grain = DPP_SKIPS_BLOCKS,
	.is_learned = true,
	.columns = learnable_columns,
	.open_ranges = open_ranges,
};
