/*
 * pieces.c
 *	  Deciding which members of a hierarchy to skip, and which to visit first.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/pieces.h"
#include "pg_dpp/settings.h"

static void
load_piece(DppSieve *sieve, DppPiece *piece)
{
	MemoryContext old = MemoryContextSwitchTo(sieve->hierarchy.scope->context);

	if ((sieve->spec->consumers & DPP_BOUNDS_CONSUMER) && OidIsValid(piece->parent))
		piece->bounds =
			dpp_bounds_load(&sieve->hierarchy, RelationGetRelid(piece->relation), piece->parent);
	piece->is_loaded = true;
	MemoryContextSwitchTo(old);
}

/* Facts that take longer to get are for pieces that the bounds have let through. */
static void
load_more_facts(DppSieve *sieve, DppPiece *piece)
{
	DppHierarchy *hierarchy = &sieve->hierarchy;
	MemoryContext old = MemoryContextSwitchTo(hierarchy->scope->context);

	piece->cost_spent += piece->cost;
	for (int i = 0; dpp_consumers[i] != NULL; i++)
	{
		const DppConsumer *consumer = dpp_consumers[i];

		if (!(sieve->spec->consumers & ~piece->asked & (1 << i)) ||
			consumer->member_facts == NULL ||
			(piece->cost_spent < consumer->worth_cost && !dpp_force))
			continue;
		piece->facts =
			list_concat(piece->facts, consumer->member_facts(hierarchy, piece->relation));
		piece->asked |= 1 << i;
	}
	MemoryContextSwitchTo(old);
}

/* Loads the facts that are sure to be needed. */
void
dpp_piece_load(DppSieve *sieve, DppPiece *piece)
{
	load_piece(sieve, piece);
	if (!(sieve->spec->consumers & DPP_BOUNDS_CONSUMER))
		load_more_facts(sieve, piece);
}

static DppConjunct *
exclude_by_more_facts(DppSieve *sieve, DppPiece *piece)
{
	load_more_facts(sieve, piece);
	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
	{
		foreach_ptr(DppFacts, known, piece->facts)
		{
			if (dpp_regions_meet(known->region, conjunct->so_far))
				continue;
			if (OidIsValid(known->index))
				conjunct->counters[DPP_COUNT_INDEX] = known->index;
			return conjunct;
		}
	}
	return NULL;
}

/* Sets excluded_by where no row can pass.  Returns whether there are more such pieces now. */
bool
dpp_pieces_exclude(DppSieve *sieve, DppPiece *pieces, int count)
{
	MemoryContext old = MemoryContextSwitchTo(sieve->scratch);
	bool has_more_facts = sieve->spec->consumers & ~DPP_BOUNDS_CONSUMER &
						  dpp_consumers_that_skip(DPP_SKIPS_PARTITIONS);
	bool found = false;

	/* Hash partitions are routed once for each region, so the conjunct is the outer loop. */
	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
	{
		for (DppPiece *piece = pieces; piece < pieces + count; piece++)
		{
			if (piece->is_ignored || piece->excluded_by != NULL ||
				conjunct->region->kind == DPP_REGION_ALL)
				continue;
			if (!piece->is_loaded)
				load_piece(sieve, piece);
			if (conjunct->so_far->kind == DPP_REGION_EMPTY ||
				!dpp_bounds_compatible(piece->bounds, conjunct->so_far, sieve->version))
			{
				piece->excluded_by = conjunct;
				found = true;
			}
			MemoryContextReset(sieve->scratch);
		}
	}

	has_more_facts &= sieve->for_pieces != NIL &&
					  ((DppConjunct *) llast(sieve->for_pieces))->so_far->kind != DPP_REGION_ALL;
	for (DppPiece *piece = pieces; piece < pieces + count; piece++)
	{
		if (!piece->is_ignored && piece->excluded_by == NULL && has_more_facts)
		{
			piece->excluded_by = exclude_by_more_facts(sieve, piece);
			found |= piece->excluded_by != NULL;
			MemoryContextReset(sieve->scratch);
		}

		/*
		 * A serializable transaction takes the lock of a sequential scan that it
		 * skips.  An index scan's would be finer: no write can get past bounds
		 * or constraints, and reading a B-tree's ends has locked those.
		 */
		if (piece->excluded_by != NULL && piece->needs_lock)
		{
			PredicateLockRelation(piece->relation,
								  sieve->hierarchy.scope->parent->state->es_snapshot);
			piece->needs_lock = false;
		}
	}
	MemoryContextSwitchTo(old);
	return found;
}

/* The result may point into the facts. */
DppRanked
dpp_rank_facts(DppSieve *sieve, DppRegion *facts, int position)
{
	DppSet *set = dpp_region_project(facts, sieve->ranked_term, sieve->ranked_order);
	DppRanked ranked = {position, set->has_null, {DPP_NO_HIGH, DPP_NO_LOW}};

	if (set->count > 0)
		ranked.extent = (DppInterval){set->intervals[0].low, set->intervals[set->count - 1].high};
	return ranked;
}

DppRanked
dpp_rank_piece(DppSieve *sieve, DppPiece *piece, int position)
{
	if (!piece->is_loaded)
		load_piece(sieve, piece);
	load_more_facts(sieve, piece);

	List *facts = list_make1(dpp_bounds_facts(piece->bounds));

	foreach_ptr(DppFacts, known, piece->facts)
		facts = lappend(facts, known->region);
	return dpp_rank_facts(sieve, dpp_region_and(facts), position);
}

typedef struct RankOrder
{
	DppOrder *order;
	int ranking;
} RankOrder;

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
