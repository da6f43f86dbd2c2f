/*
 * ranking.c
 *	  Deciding which pieces to visit first.
 *
 * For ORDER BY placed DESC LIMIT 5, the piece whose facts allow the highest "placed"
 * goes first.  Under a threshold that is only a matter of speed, and a guess will
 * do.  A merge relies on the rank to delay a child, and takes only what is certain.
 */
#include "postgres.h"

#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/pieces.h"

/* A guess looks at this many block ranges, spread evenly from a piece's first to its last. */
#define SAMPLED_RANGES 4

typedef struct RankOrder
{
	DppOrder *order;
	int ranking;
} RankOrder;

/* How low and how high some facts let the ranked term be.  The result may point into them. */
DppRanked
dpp_rank_facts(DppSieve *sieve, DppRegion *facts, int position)
{
	DppSet *set = dpp_region_project(facts, sieve->ranked_term, sieve->ranked_order);
	DppRanked ranked = {position, set->has_null, {DPP_NO_HIGH, DPP_NO_LOW}};

	if (set->count > 0)
		ranked.extent = (DppInterval){set->intervals[0].low, set->intervals[set->count - 1].high};
	return ranked;
}

/* Do the facts limit how soon the piece's rows can come in the sieve's order? */
static bool
is_limited(const DppSieve *sieve, const DppRanked *ranked)
{
	return !((sieve->ranking & DPP_NULLS_FIRST) && ranked->has_null) &&
		   !((sieve->ranking & DPP_LOWEST_FIRST) &&
			 ranked->extent.low.edge == DPP_MINUS_INFINITY) &&
		   !((sieve->ranking & DPP_HIGHEST_FIRST) && ranked->extent.high.edge == DPP_PLUS_INFINITY);
}

/* A copy of a bound that outlasts the facts from which it came. */
static DppBound
copy_bound(const DppOrder *order, DppBound bound)
{
	if (DPP_IS_FINITE(bound))
		bound.value = datumCopy(bound.value, order->typbyval, order->typlen);
	return bound;
}

/* Replaces a rank by the extent of a few block ranges, if any of them has one. */
static void
guess_by_ranges(DppSieve *sieve, DppRanges *ranges, BlockNumber nblocks, DppRanked *ranked)
{
	DppOrder *order = sieve->ranked_order;
	DppRanked guess = {ranked->position, false, {DPP_NO_HIGH, DPP_NO_LOW}};

	for (int i = 0; i < SAMPLED_RANGES; i++)
	{
		BlockNumber block = (BlockNumber) ((uint64) (nblocks - 1) * i / (SAMPLED_RANGES - 1));
		DppRanked range = dpp_rank_facts(sieve, ranges->methods->read(ranges, block), 0);

		/* This leaves out a range that has no summary yet. */
		if (!DPP_IS_FINITE(range.extent.low) || !DPP_IS_FINITE(range.extent.high))
			continue;
		guess.has_null |= range.has_null;
		if (dpp_bound_compare(order, &range.extent.low, &guess.extent.low) < 0)
			guess.extent.low = copy_bound(order, range.extent.low);
		if (dpp_bound_compare(order, &range.extent.high, &guess.extent.high) > 0)
			guess.extent.high = copy_bound(order, range.extent.high);
		*ranked = guess;
	}
}

/* Guesses a piece's rank from what the consumers that skip blocks know. */
static void
guess_by_blocks(DppSieve *sieve, DppPiece *piece, DppRanked *ranked)
{
	List *readers = dpp_piece_open_ranges(sieve, piece);
	BlockNumber nblocks =
		readers != NIL ? RelationGetNumberOfBlocks(dpp_piece_relation(sieve, piece)) : 0;

	foreach_ptr(DppRanges, ranges, readers)
	{
		if (nblocks > 0 && !is_limited(sieve, ranked) &&
			ranges->methods->bounds_term(ranges, sieve->ranked_term))
			guess_by_ranges(sieve, ranges, nblocks, ranked);
		ranges->methods->close(ranges);
	}
}

/* Ranks a piece by its bounds and the facts that have been loaded. */
DppRanked
dpp_rank_by_known_facts(DppSieve *sieve, DppPiece *piece, int position)
{
	List *facts = NIL;

	if ((sieve->spec->consumers & DPP_BOUNDS_CONSUMER) && OidIsValid(piece->parent))
		facts = list_make1(dpp_bounds_facts(&sieve->hierarchy, piece->relid, piece->parent));
	foreach_ptr(DppFacts, known, piece->facts)
		facts = lappend(facts, known->region);
	return dpp_rank_facts(sieve, list_length(facts) == 1 ? linitial(facts) : dpp_region_and(facts),
						  position);
}

/*
 * Ranks a piece, in the current memory context.  Facts that take longer to get are
 * only for a piece that its bounds leave open, such as a default partition.  All
 * that a merge can save is the search for the piece's first row.
 */
DppRanked
dpp_rank_piece(DppSieve *sieve, DppPiece *piece, int position, bool is_for_merge)
{
	DppRanked ranked = dpp_rank_by_known_facts(sieve, piece, position);
	Cost at_stake = is_for_merge ? piece->first_row_cost : piece->cost;
	DppConsumerSet due =
		is_limited(sieve, &ranked) ? 0 : dpp_piece_due_consumers(sieve, piece, at_stake);

	if (due != 0)
	{
		dpp_piece_load_facts(sieve, piece, due);
		ranked = dpp_rank_by_known_facts(sieve, piece, position);
	}
	if (!is_for_merge && !is_limited(sieve, &ranked))
		guess_by_blocks(sieve, piece, &ranked);
	return ranked;
}

/* The comparator for dpp_rank_sort().  Pieces that rank the same keep their order. */
static int
compare_ranked(const void *first, const void *second, void *arg)
{
	const DppRanked *a = first;
	const DppRanked *b = second;
	const RankOrder *by = arg;
	int result = (by->ranking & DPP_NULLS_FIRST) ? b->has_null - a->has_null : 0;

	if (result == 0)
		result = (by->ranking & DPP_LOWEST_FIRST) ?
					 dpp_bound_compare(by->order, &a->extent.low, &b->extent.low) :
					 dpp_bound_compare(by->order, &b->extent.high, &a->extent.high);
	return result != 0 ? result : a->position - b->position;
}

/* Puts the most promising first.  For both a minimum and a maximum, the two ends take turns. */
void
dpp_rank_sort(DppSieve *sieve, DppRanked *ranked, int count)
{
	RankOrder by = {sieve->ranked_order, sieve->ranking};

	qsort_arg(ranked, count, sizeof(DppRanked), compare_ranked, &by);
	if (!(by.ranking & DPP_LOWEST_FIRST) || !(by.ranking & DPP_HIGHEST_FIRST))
		return;

	DppRanked *sorted =
		memcpy(palloc(sizeof(DppRanked) * count), ranked, sizeof(DppRanked) * count);

	for (int i = 0; i < count; i++)
		ranked[i] = sorted[i % 2 == 0 ? i / 2 : count - 1 - i / 2];
}
