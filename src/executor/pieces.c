/*
 * pieces.c
 *	  Deciding which members of a family to skip, and which to visit first.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "pg_dpp/executor.h"
#include "pg_dpp/settings.h"

/*
 * Reading a B-tree's ends takes three descents.  It waits until the scans of
 * the piece, in this and earlier runs, cost several times that.
 */
#define BTREE_WORTH_COST 20.0

static void
load_piece(DppConsumer *consumer, DppPiece *piece)
{
	MemoryContext old = MemoryContextSwitchTo(consumer->family.scope->context);
	int statistics = consumer->spec->statistics;

	if ((statistics & DPP_READ_BOUNDS) && OidIsValid(piece->parent))
		piece->bounds =
			dpp_bounds_load(&consumer->family, RelationGetRelid(piece->relation), piece->parent);
	piece->is_loaded = true;
	MemoryContextSwitchTo(old);
}

/* Facts that take longer to get are for pieces that the bounds have let through. */
static void
load_more_facts(DppConsumer *consumer, DppPiece *piece)
{
	DppFamily *family = &consumer->family;
	MemoryContext old = MemoryContextSwitchTo(family->scope->context);
	int statistics = consumer->spec->statistics;

	if (piece->constraints == NULL)
		piece->constraints = (statistics & DPP_READ_CONSTRAINTS) ?
								 dpp_constraint_facts(family, piece->relation) :
								 dpp_test_constant(true);

	piece->cost_spent += piece->cost;
	if ((statistics & DPP_READ_BTREE) && !piece->has_indexes &&
		(piece->cost_spent >= BTREE_WORTH_COST || dpp_force))
	{
		piece->indexes =
			dpp_btree_facts(family, piece->relation, family->scope->parent->state->es_snapshot);
		piece->has_indexes = true;
	}
	MemoryContextSwitchTo(old);
}

/* Loads the facts that are sure to be needed. */
void
dpp_piece_load(DppConsumer *consumer, DppPiece *piece)
{
	load_piece(consumer, piece);
	if (!(consumer->spec->statistics & DPP_READ_BOUNDS))
		load_more_facts(consumer, piece);
}

static DppConjunct *
exclude_by_more_facts(DppConsumer *consumer, DppPiece *piece)
{
	load_more_facts(consumer, piece);
	foreach_ptr(DppConjunct, conjunct, consumer->for_pieces)
	{
		if (!dpp_test_compatible(piece->constraints, conjunct->so_far))
			return conjunct;
		foreach_ptr(DppIndexFacts, index, piece->indexes)
		{
			if (dpp_test_compatible(index->facts, conjunct->so_far))
				continue;
			conjunct->counters[DPP_COUNT_INDEX] = index->index;
			return conjunct;
		}
	}
	return NULL;
}

/* Sets excluded_by where no row can pass.  Returns whether there are more such pieces now. */
bool
dpp_pieces_exclude(DppConsumer *consumer, DppPiece *pieces, int count)
{
	MemoryContext old = MemoryContextSwitchTo(consumer->scratch);
	bool has_more_facts = consumer->spec->statistics & (DPP_READ_CONSTRAINTS | DPP_READ_BTREE);
	bool found = false;

	/* Hash partitions are routed once for each test, so the conjunct is the outer loop. */
	foreach_ptr(DppConjunct, conjunct, consumer->for_pieces)
	{
		for (DppPiece *piece = pieces; piece < pieces + count; piece++)
		{
			if (piece->is_ignored || piece->excluded_by != NULL ||
				conjunct->test->kind == DPP_TEST_TRUE)
				continue;
			if (!piece->is_loaded)
				load_piece(consumer, piece);
			if (conjunct->so_far->kind == DPP_TEST_FALSE ||
				!dpp_bounds_compatible(piece->bounds, conjunct->so_far, consumer->version))
			{
				piece->excluded_by = conjunct;
				found = true;
			}
			MemoryContextReset(consumer->scratch);
		}
	}

	has_more_facts &= consumer->for_pieces != NIL &&
					  ((DppConjunct *) llast(consumer->for_pieces))->so_far->kind != DPP_TEST_TRUE;
	for (DppPiece *piece = pieces; piece < pieces + count; piece++)
	{
		if (!piece->is_ignored && piece->excluded_by == NULL && has_more_facts)
		{
			piece->excluded_by = exclude_by_more_facts(consumer, piece);
			found |= piece->excluded_by != NULL;
			MemoryContextReset(consumer->scratch);
		}

		/*
		 * A serializable transaction takes the lock of a sequential scan that it
		 * skips.  An index scan's would be finer: no write can get past bounds
		 * or constraints, and reading a B-tree's ends has locked those.
		 */
		if (piece->excluded_by != NULL && piece->needs_lock)
		{
			PredicateLockRelation(piece->relation,
								  consumer->family.scope->parent->state->es_snapshot);
			piece->needs_lock = false;
		}
	}
	MemoryContextSwitchTo(old);
	return found;
}

/* The result may point into the facts. */
DppRanked
dpp_rank_facts(DppConsumer *consumer, DppTest *facts, int position)
{
	DppSet *set = dpp_test_project(facts, consumer->ranked_term, consumer->ranked_order);
	DppRanked ranked = {position, set->has_null, {DPP_NO_HIGH, DPP_NO_LOW}};

	if (set->count > 0)
		ranked.extent = (DppInterval){set->intervals[0].low, set->intervals[set->count - 1].high};
	return ranked;
}

DppRanked
dpp_rank_piece(DppConsumer *consumer, DppPiece *piece, int position)
{
	if (!piece->is_loaded)
		load_piece(consumer, piece);
	load_more_facts(consumer, piece);

	List *facts = list_make2(dpp_bounds_facts(piece->bounds), piece->constraints);

	foreach_ptr(DppIndexFacts, index, piece->indexes)
		facts = lappend(facts, index->facts);
	return dpp_rank_facts(consumer, dpp_test_and(facts), position);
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
dpp_rank_sort(DppConsumer *consumer, DppRanked *ranked, int count)
{
	RankOrder by = {consumer->ranked_order, consumer->ranking};

	qsort_arg(ranked, count, sizeof(DppRanked), compare_ranked, &by);
	if (!(by.ranking & DPP_LOWEST_FIRST) || !(by.ranking & DPP_HIGHEST_FIRST))
		return;

	DppRanked *sorted =
		memcpy(palloc(sizeof(DppRanked) * count), ranked, sizeof(DppRanked) * count);

	for (int i = 0; i < count; i++)
		ranked[i] = sorted[i % 2 == 0 ? i / 2 : count - 1 - i / 2];
}
