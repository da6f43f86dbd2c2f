/*
 * pieces.c
 *	  Loading the facts about one member of a hierarchy, and judging it by them.
 *
 * Apart from the bounds, facts come from the consumers' member_facts(), and take
 * time to get: the ends of a B-tree cost three descents, which is more than the
 * single descent of "WHERE id = 5".  So a consumer is asked only once the scans of
 * the member, this one included, cost as much as the consumer says it is worth.
 * Facts hold until the query ends, and are loaded once.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/pieces.h"
#include "pg_dpp/settings.h"

/* The piece's table, which stays open until the query ends. */
Relation
dpp_piece_relation(const DppSieve *sieve, const DppPiece *piece)
{
	return dpp_range_table_relation(sieve->hierarchy.scope->parent->state, piece->varno);
}

/*
 * The consumers that have not been asked about a piece, and now that so much is at stake should be.
 * A constraint can be dropped, so under SERIALIZABLE it skips only what dpp_piece_lock() can lock.
 */
DppConsumerSet
dpp_piece_due_consumers(const DppSieve *sieve, const DppPiece *piece, Cost at_stake)
{
	DppConsumerSet unasked = sieve->fact_consumers & ~piece->asked;
	DppConsumerSet due = 0;

	if (IsolationIsSerializable() && !piece->is_sequential)
		return 0;
	for (int i = 0; unasked >> i != 0; i++)
		if ((unasked & (1 << i)) && !(piece->skips_blocks && dpp_consumers[i]->repeats_ranges) &&
			(piece->cost_spent + at_stake >= dpp_consumers[i]->worth_cost || dpp_force))
			due |= 1 << i;
	return due;
}

/* Adds what these consumers know about a piece. */
void
dpp_piece_load_facts(DppSieve *sieve, DppPiece *piece, DppConsumerSet consumers)
{
	MemoryContext old = MemoryContextSwitchTo(sieve->hierarchy.scope->context);
	DppTimer timer = dpp_timer_start(DPP_STAT_EXEC_TIME);

	Assert((consumers & ~sieve->fact_consumers) == 0 && (consumers & piece->asked) == 0);
	sieve->hierarchy.member_cost = piece->cost_spent + piece->cost;
	for (int i = 0; consumers >> i != 0; i++)
		if (consumers & (1 << i))
			piece->facts =
				list_concat(piece->facts, dpp_consumers[i]->member_facts(
											  &sieve->hierarchy, dpp_piece_relation(sieve, piece)));
	dpp_timer_stop(&timer);
	piece->asked |= consumers;
	if (consumers != 0)
		piece->judged_at = 0;
	MemoryContextSwitchTo(old);
}

/* A DppRanges from each consumer that knows about a piece's blocks.  The caller closes them. */
List *
dpp_piece_open_ranges(DppSieve *sieve, const DppPiece *piece)
{
	Relation member = dpp_piece_relation(sieve, piece);
	List *readers = NIL;

	if (!RELKIND_HAS_STORAGE(member->rd_rel->relkind) ||
		member->rd_tableam != GetHeapamTableAmRoutine())
		return NIL;
	for (int i = 0; dpp_consumers[i] != NULL; i++)
		if ((sieve->spec->consumers & (1 << i)) && dpp_consumers[i]->open_ranges != NULL)
			readers =
				list_concat(readers, dpp_consumers[i]->open_ranges(&sieve->hierarchy, member));
	return readers;
}

/* The first conjunct that, together with the earlier ones, no row with these facts can pass. */
static DppConjunct *
first_to_exclude(DppSieve *sieve, const DppPiece *piece)
{
	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
	{
		/* What has not changed has let the piece through before. */
		if (conjunct->so_far_version <= piece->judged_at && conjunct != piece->excluded_by)
			continue;
		foreach_ptr(DppFacts, known, piece->facts)
		{
			if (dpp_regions_meet(known->region, conjunct->so_far))
				continue;
			if (OidIsValid(known->index))
				conjunct->counters[DPP_COUNT_INDEX] = known->index;
			conjunct->counters[DPP_COUNT_LEARNED] |= known->is_learned;
			return conjunct;
		}
	}
	return NULL;
}

/* The conjunct that rules a piece out by its loaded facts, or NULL.  The sieve must be fresh. */
DppConjunct *
dpp_piece_judge_facts(DppSieve *sieve, DppPiece *piece)
{
	if (piece->excluded_by == NULL || piece->excluded_by->so_far_version > piece->judged_at)
	{
		MemoryContext old = MemoryContextSwitchTo(sieve->scratch);

		piece->excluded_by = first_to_exclude(sieve, piece);
		MemoryContextSwitchTo(old);
		MemoryContextReset(sieve->scratch);
	}
	piece->judged_at = sieve->version;
	return piece->excluded_by;
}

/*
 * A serializable transaction takes the lock of a sequential scan that it skips,
 * or it would miss a conflict with a write of a row that it would have wanted.  An
 * index scan's lock would be finer, and is not needed: no write can get past bounds,
 * and nothing else skips it.
 */
void
dpp_piece_lock(DppSieve *sieve, DppPiece *piece)
{
	if (piece->is_sequential && !piece->is_locked && IsolationIsSerializable())
		PredicateLockRelation(dpp_piece_relation(sieve, piece),
							  sieve->hierarchy.scope->parent->state->es_snapshot);
	piece->is_locked = true;
}

/* The conjunct that rules a lone piece out by being false, or by its bounds, or NULL. */
static DppConjunct *
judge_bounds_alone(DppSieve *sieve, DppPiece *piece)
{
	MemoryContext old = MemoryContextSwitchTo(sieve->scratch);
	DppConjunct *verdict = NULL;
	int steps = 0;

	if (piece->search == NULL && (sieve->spec->consumers & DPP_BOUNDS_CONSUMER) &&
		OidIsValid(piece->parent))
	{
		piece->search = dpp_bounds_search_create(&sieve->hierarchy);
		dpp_bounds_search_add(piece->search, 0, piece->relid, piece->parent);
	}
	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
		if (verdict == NULL &&
			(conjunct->so_far->kind == DPP_REGION_EMPTY ||
			 (piece->search != NULL &&
			  !bms_is_empty(dpp_bounds_search(piece->search, conjunct->so_far, &steps)))))
			verdict = conjunct;
	MemoryContextSwitchTo(old);
	MemoryContextReset(sieve->scratch);
	return verdict;
}

/* Sets excluded_by for the table of a DppScan that has a sieve of its own, which must be fresh. */
void
dpp_piece_judge_alone(DppSieve *sieve, DppPiece *piece)
{
	piece->skips_blocks = true;
	piece->judged_at = 0;
	piece->excluded_by = NULL;
	if (!dpp_sieve_restricts_pieces(sieve))
		return;

	piece->excluded_by = judge_bounds_alone(sieve, piece);
	if (piece->excluded_by == NULL)
	{
		dpp_piece_load_facts(sieve, piece, dpp_piece_due_consumers(sieve, piece, piece->cost));
		dpp_piece_judge_facts(sieve, piece);
		piece->cost_spent += piece->cost;
	}
	if (piece->excluded_by != NULL)
		dpp_piece_lock(sieve, piece);
}
