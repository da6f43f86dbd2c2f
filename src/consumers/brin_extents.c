/*
 * brin_extents.c
 *	  Facts about a whole partition, from all its BRIN summaries together.
 *
 * Builds are partitioned by when they started, and have a BRIN index on when they
 * finished.  For
 *
 *	SELECT * FROM builds WHERE project = 7 ORDER BY finished DESC LIMIT 20
 *
 * the server scans an index on "project", so there is no DppScan to skip blocks.
 * But the lowest and highest value in all of a partition's summaries show which
 * partition to read first, and that the others need not be read at all.
 *
 * That holds only if every block has a summary that covers it.  Blocks that are
 * added after we have counted them hold no row that the query can see.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/consumer.h"
#include "pg_dpp/settings.h"

/* Reading this many summaries for each unit of a scan's cost adds about a tenth to it. */
#define RANGES_PER_COST 0.3

/* The same index, a range at a time. */
extern const DppConsumer dpp_brin_consumer;

/* What the ranges so far hold of one term. */
typedef struct Extent
{
	DppTerm *term;
	DppOrder *order;
	DppInterval values;
	bool has_null;
} Extent;

/* An empty extent for each term that some facts tell about. */
static List *
extents_for(DppRegion *facts)
{
	List *extents = NIL;

	foreach_ptr(DppRegion, part, facts->kind == DPP_REGION_AND ? facts->args : list_make1(facts))
	{
		if (part->kind != DPP_REGION_IN || !OidIsValid(part->set->order->opfamily))
			continue;

		Extent *extent = palloc(sizeof(Extent));

		*extent = (Extent){
			.term = part->term, .order = part->set->order, .values = {DPP_NO_HIGH, DPP_NO_LOW}};
		extents = lappend(extents, extent);
	}
	return extents;
}

/* Moves one end of an extent to a bound, whose value is copied. */
static void
move_end(const DppOrder *order, DppBound *end, DppBound bound)
{
	if (DPP_IS_FINITE(*end) && !order->typbyval)
		pfree(DatumGetPointer(end->value));
	*end = bound;
	if (DPP_IS_FINITE(bound))
		end->value = datumCopy(bound.value, order->typbyval, order->typlen);
}

/* Widens an extent by what one range's facts allow. */
static void
widen(Extent *extent, DppRegion *facts, MemoryContext scratch)
{
	MemoryContext old = MemoryContextSwitchTo(scratch);
	DppSet *set = dpp_region_project(facts, extent->term, extent->order);

	MemoryContextSwitchTo(old);
	extent->has_null |= set->has_null;
	if (set->count == 0)
		return;
	if (dpp_bound_compare(extent->order, &set->intervals[0].low, &extent->values.low) < 0)
		move_end(extent->order, &extent->values.low, set->intervals[0].low);
	if (dpp_bound_compare(extent->order, &set->intervals[set->count - 1].high,
						  &extent->values.high) > 0)
		move_end(extent->order, &extent->values.high, set->intervals[set->count - 1].high);
}

/* Widens the extents by every range.  Returns false if a block is not covered. */
static bool
read_all_ranges(DppRanges *ranges, BlockNumber nblocks, List *extents, MemoryContext scratch)
{
	for (BlockNumber block = 0; block < nblocks;)
	{
		DppRegion *facts = ranges->methods->read(ranges, block);

		CHECK_FOR_INTERRUPTS();
		foreach_ptr(Extent, extent, extents)
			widen(extent, facts, scratch);
		MemoryContextReset(scratch);
		for (BlockNumber end = Min(ranges->methods->end(ranges, block), nblocks); block < end;
			 block++)
			if (!ranges->methods->covers(ranges, block))
				return false;
	}
	return true;
}

/* Adds the facts from one index.  The last range is the likeliest to have no summary yet. */
static List *
add_facts(List *result, DppRanges *ranges, BlockNumber nblocks, MemoryContext scratch)
{
	List *extents = extents_for(ranges->methods->read(ranges, nblocks - 1));

	if (extents == NIL || !read_all_ranges(ranges, nblocks, extents, scratch))
		return result;
	foreach_ptr(Extent, extent, extents)
	{
		DppFacts *facts = palloc(sizeof(DppFacts));
		DppSet *set = dpp_set_between(extent->order, extent->values.low, extent->values.high,
									  extent->has_null);

		*facts = (DppFacts){.region = dpp_region_in(extent->term, set), .index = ranges->index};
		result = lappend(result, facts);
	}
	return result;
}

/* The consumer's member_facts().  The readers are freed, while their terms and orders last. */
static List *
extent_facts(DppHierarchy *hierarchy, Relation member)
{
	if (member->rd_tableam != GetHeapamTableAmRoutine())
		return NIL;

	MemoryContext work =
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp extents", ALLOCSET_SMALL_SIZES);
	MemoryContext scratch = AllocSetContextCreate(work, "pg_dpp scratch", ALLOCSET_SMALL_SIZES);
	MemoryContext old = MemoryContextSwitchTo(work);
	List *readers = dpp_brin_consumer.open_ranges(hierarchy, member);
	BlockNumber nblocks = readers != NIL ? RelationGetNumberOfBlocks(member) : 0;
	List *result = NIL;

	MemoryContextSwitchTo(old);
	foreach_ptr(DppRanges, ranges, readers)
	{
		double nranges = (double) nblocks / ranges->methods->end(ranges, 0);

		if (nblocks > 0 && (nranges <= RANGES_PER_COST * hierarchy->member_cost || dpp_force))
			result = add_facts(result, ranges, nblocks, scratch);
		ranges->methods->close(ranges);
	}
	MemoryContextDelete(work);
	return result;
}

/* The consumer's columns(). */
static Bitmapset *
summarized_columns(const DppTable *table, Relation member)
{
	return dpp_brin_consumer.columns(table, member);
}

const DppConsumer dpp_brin_extents_consumer = {
	.name = "brin",
	.grain = DPP_SKIPS_PARTITIONS,
	.columns = summarized_columns,
	.member_facts = extent_facts,
	.worth_cost = 40, /* several times that of opening the index */
	.repeats_ranges = true,
};
