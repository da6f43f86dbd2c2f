/*
 * pruner.c
 *	  Deciding, within a budget, which members of a hierarchy a run can skip.
 *
 * A "pruner" is asked about each member as its DppPrune reaches it, and has two
 * steps.  First it "narrows" the run: one search in the bounds rules out all the
 * partitions that it can.  Then it judges the member at hand by its other facts.
 * Each conjunct's verdict is kept, and is used again until the conjunct changes.
 *
 * Both steps can cost more than they save.  In
 *
 *	SELECT (SELECT at FROM events WHERE user_id = u.id ORDER BY at DESC LIMIT 1)
 *	FROM users u
 *
 * every daily partition has nearly all users, so the ends of its index on user_id
 * rule out nothing, and take longer to read than the query's own look-up.  So each
 * step has funds, in the planner's units of cost.  It earns a small share of every
 * scan that runs to its end, and all that it saves.  It pays for what it does, and
 * pauses while it has nothing left.  A step that is of no use thus takes that small
 * share of the time, and one that starts to be of use soon has all it needs.
 *
 * To pause is always safe, as a member that is not ruled out is simply read.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/pruner.h"
#include "pg_dpp/settings.h"

/* Each step may spend this share of the scans' cost with nothing to show for it. */
#define EARNED_SHARE 0.02

/* Enough for a few tries.  The limit lets a step pause soon after it has ceased to be of use. */
#define FIRST_FUNDS 20.0
#define MAX_FUNDS 2000.0

/* Prices.  A unit of cost is about three microseconds of a sequential scan. */
#define RESOLVE_PRICE 0.3	  /* bringing the regions up to date */
#define COMPARISON_PRICE 0.03 /* of one region with one span of the bounds, or one fact */
#define MIN_LOAD_PRICE 1.0	  /* asking one consumer about one member */
#define LOAD_PRICE_SHARE 0.25 /* or else this share of the consumer's worth_cost */

/* What the bounds made of one conjunct, together with the earlier ones. */
typedef struct Verdict
{
	DppConjunct *conjunct;
	bool is_searched; /* it reads a partition key */
	bool is_steady;	  /* neither it nor an earlier one that is searched ever changes */
	uint64 version;	  /* of the sieve when it was given; zero if never */
	Bitmapset *excluded;
} Verdict;

/* Prepares the search in the bounds of the members. */
static void
create_search(DppPruner *pruner)
{
	pruner->search = dpp_bounds_search_create(&pruner->sieve->hierarchy);
	if (!(pruner->sieve->spec->consumers & DPP_BOUNDS_CONSUMER) || pruner->sieve->for_pieces == NIL)
		return;
	for (int i = -1; (i = bms_next_member(pruner->members, i)) >= 0;)
		if (OidIsValid(pruner->pieces[i].parent))
			dpp_bounds_search_add(pruner->search, i, pruner->pieces[i].relid,
								  pruner->pieces[i].parent);
}

/* The pruner lives in the current memory context, which must be the sieve's. */
DppPruner *
dpp_pruner_create(DppSieve *sieve, DppSelection *selection, DppPiece *pieces, Bitmapset *members)
{
	DppPruner *pruner = palloc(sizeof(DppPruner));
	bool is_steady = true;

	*pruner = (DppPruner){.sieve = sieve,
						  .selection = selection,
						  .pieces = pieces,
						  .members = members,
						  .search_funds = FIRST_FUNDS,
						  .facts_funds = FIRST_FUNDS};
	for (int i = -1; (i = bms_next_member(members, i)) >= 0;)
		pruner->mean_cost += pieces[i].cost;
	pruner->mean_cost /= Max(bms_num_members(members), 1);

	create_search(pruner);
	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
	{
		Verdict *verdict = palloc0(sizeof(Verdict));

		verdict->conjunct = conjunct;
		verdict->is_searched = dpp_bounds_search_heeds(pruner->search, conjunct->spec->expr);
		verdict->is_steady = !conjunct->changes && (is_steady || !verdict->is_searched);
		is_steady &= verdict->is_steady || !verdict->is_searched;
		pruner->verdicts = lappend(pruner->verdicts, verdict);
	}
	return pruner;
}

/* Prepares for another run.  This is part of the node's rescan, and takes constant time. */
void
dpp_pruner_restart(DppPruner *pruner)
{
	dpp_sieve_restart(pruner->sieve);
	pruner->has_begun = pruner->is_narrowed = pruner->is_watching = false;
	pruner->narrowed_at = 0;
}

/* A step may spend in advance what the scan that it could save will earn it. */
static inline bool
affords(Cost funds, const DppPiece *piece, Cost price)
{
	return funds + EARNED_SHARE * piece->cost >= price || dpp_force;
}

/* Adds to the funds of a step. */
static inline void
earn(Cost *funds, Cost amount)
{
	*funds = Min(*funds + amount, MAX_FUNDS);
}

/* A member has been scanned to its end. */
void
dpp_pruner_note_scan(DppPruner *pruner, int position)
{
	DppPiece *piece = &pruner->pieces[position];

	piece->cost_spent += piece->cost;
	earn(&pruner->search_funds, EARNED_SHARE * piece->cost);
	earn(&pruner->facts_funds, EARNED_SHARE * piece->cost);
}

/* Counts members that were skipped before they started. */
static void
count_skipped(DppPruner *pruner, DppConjunct *conjunct, int count)
{
	conjunct->counters[DPP_COUNT_PARTITIONS] += count;
	pruner->selection->counters[DPP_COUNT_PARTITIONS] += count;
}

/* Takes the members that a verdict excludes out of the run. */
static void
apply_verdict(DppPruner *pruner, const Verdict *verdict)
{
	DppSelection *selection = pruner->selection;

	if (!bms_overlap(selection->wanted, verdict->excluded))
		return;

	Bitmapset *removed = bms_intersect(selection->wanted, verdict->excluded);

	for (int i = -1; IsolationIsSerializable() && (i = bms_next_member(removed, i)) >= 0;)
		dpp_piece_lock(pruner->sieve, &pruner->pieces[i]);
	selection->wanted = bms_del_members(selection->wanted, removed);
	removed = bms_del_members(removed, selection->started);

	int count = bms_num_members(removed);

	count_skipped(pruner, verdict->conjunct, count);
	if (!verdict->is_steady)
		earn(&pruner->search_funds, count * pruner->mean_cost);
	bms_free(removed);
}

/* Gives a verdict anew.  "searched" has the regions of the searched conjuncts up to its own. */
static void
give_verdict(DppPruner *pruner, Verdict *verdict, List *searched)
{
	DppRegionKind kind = verdict->conjunct->region->kind;
	Bitmapset *excluded = NULL;
	int steps = 0;

	if (kind == DPP_REGION_EMPTY)
		excluded = pruner->members;
	else if (kind != DPP_REGION_ALL && verdict->is_searched)
		excluded = dpp_bounds_search(pruner->search, dpp_region_and(list_copy(searched)), &steps);

	MemoryContext old = MemoryContextSwitchTo(pruner->sieve->hierarchy.scope->context);

	bms_free(verdict->excluded);
	verdict->excluded = bms_copy(excluded);
	MemoryContextSwitchTo(old);

	/* The first search is what the planner has put the node here for. */
	if (verdict->version != 0)
		pruner->search_funds -= steps * COMPARISON_PRICE;
	verdict->version = pruner->sieve->version;
}

/*
 * Brings the verdicts up to date with the sieve, which must be fresh.  Conjuncts
 * are searched together with the earlier ones, since each column of a composite
 * key may come from another.
 */
static void
update_verdicts(DppPruner *pruner)
{
	MemoryContext old = MemoryContextSwitchTo(pruner->sieve->scratch);
	List *searched = NIL;
	uint64 searched_version = 0;

	foreach_ptr(Verdict, verdict, pruner->verdicts)
	{
		DppConjunct *conjunct = verdict->conjunct;

		if (verdict->is_searched)
		{
			searched = lappend(searched, conjunct->region);
			searched_version = Max(searched_version, conjunct->version);
		}
		if (verdict->version < (verdict->is_searched ? searched_version : conjunct->version))
			give_verdict(pruner, verdict, searched);
	}
	MemoryContextSwitchTo(old);
	MemoryContextReset(pruner->sieve->scratch);
}

/* Refreshes the sieve, and pays out of the given funds if that took work. */
static void
refresh(DppPruner *pruner, Cost *funds)
{
	dpp_sieve_refresh(pruner->sieve);
	if (pruner->paid_at != pruner->sieve->version)
		*funds -= RESOLVE_PRICE;
	pruner->paid_at = pruner->sieve->version;
}

/*
 * Takes out of the run all members that the bounds rule out.  During a pause the
 * verdicts may be those of an earlier run, and only the steady ones still hold.
 */
static void
narrow(DppPruner *pruner, const DppPiece *piece)
{
	DppSieve *sieve = pruner->sieve;

	if (pruner->verdicts != NIL && affords(pruner->search_funds, piece, RESOLVE_PRICE))
	{
		refresh(pruner, &pruner->search_funds);
		if (pruner->narrowed_at != sieve->version)
		{
			update_verdicts(pruner);
			foreach_ptr(Verdict, verdict, pruner->verdicts)
				apply_verdict(pruner, verdict);
		}
		pruner->narrowed_at = sieve->version;
		pruner->is_narrowed = sieve->is_settled;
		pruner->is_watching = !sieve->is_settled;
	}
	else if (!pruner->has_begun)
	{
		foreach_ptr(Verdict, verdict, pruner->verdicts)
			if (verdict->is_steady)
				apply_verdict(pruner, verdict);
	}
	pruner->has_begun = true;
}

/* What it costs to ask these consumers about one member. */
static Cost
load_price(DppConsumerSet consumers)
{
	Cost price = 0;

	for (int i = 0; consumers >> i != 0; i++)
		if (consumers & (1 << i))
			price += Max(LOAD_PRICE_SHARE * dpp_consumers[i]->worth_cost, MIN_LOAD_PRICE);
	return price;
}

/* The conjunct that rules a member out by facts other than its bounds, or NULL. */
static DppConjunct *
judge_by_facts(DppPruner *pruner, DppPiece *piece)
{
	DppSieve *sieve = pruner->sieve;

	if (piece->excluded_by != NULL && !piece->excluded_by->so_far_changes)
		return piece->excluded_by;

	DppConsumerSet due = dpp_piece_due_consumers(sieve, piece, piece->cost);
	Cost price = load_price(due);

	if (due != 0 && !affords(pruner->facts_funds, piece, price))
	{
		due = 0;
		price = 0;
	}
	price += COMPARISON_PRICE * list_length(piece->facts);
	if ((due == 0 && piece->facts == NIL) || !affords(pruner->facts_funds, piece, price))
		return NULL;

	refresh(pruner, &pruner->facts_funds);
	if (!dpp_sieve_restricts_pieces(sieve))
		return NULL;
	if (due != 0)
		dpp_piece_load_facts(sieve, piece, due);
	if (piece->judged_at != sieve->version)
		pruner->facts_funds -= price;
	return dpp_piece_judge_facts(sieve, piece);
}

/*
 * Must a member be read?  If not, it is taken out of the run, and often others
 * with it.  The current memory context must last as long as the query.
 */
bool
dpp_pruner_admits(DppPruner *pruner, int position)
{
	DppSelection *selection = pruner->selection;
	DppPiece *piece = &pruner->pieces[position];

	Assert(bms_is_member(position, pruner->members));
	if (!pruner->is_narrowed)
	{
		DppTimer timer = dpp_timer_start(DPP_STAT_EXEC_TIME);

		narrow(pruner, piece);
		dpp_timer_stop(&timer);
	}
	if (!bms_is_member(position, selection->wanted))
		return false;

	DppConjunct *conjunct = pruner->verdicts != NIL ? judge_by_facts(pruner, piece) : NULL;

	if (conjunct == NULL)
		return true;
	dpp_piece_lock(pruner->sieve, piece);
	selection->wanted = bms_del_member(selection->wanted, position);
	if (!bms_is_member(position, selection->started))
	{
		count_skipped(pruner, conjunct, 1);
		earn(&pruner->facts_funds, piece->cost + MIN_LOAD_PRICE * (piece->cost_spent == 0));
	}
	return false;
}

/*
 * Must the rest of a member that has started be read?  A filter can arrive late,
 * as when a hash join reads one row before it builds.  *seen_version is the version
 * of the sieve when this was last asked about the member.
 */
bool
dpp_pruner_keeps(DppPruner *pruner, int position, uint64 *seen_version)
{
	DppSieve *sieve = pruner->sieve;

	dpp_sieve_refresh(sieve);
	if (likely(*seen_version == sieve->version))
		return true;
	*seen_version = sieve->version;

	MemoryContext old = MemoryContextSwitchTo(sieve->hierarchy.scope->context);
	bool is_kept = dpp_pruner_admits(pruner, position);

	MemoryContextSwitchTo(old);
	pruner->is_watching &= !sieve->is_settled;
	return is_kept;
}

/* The members that the bounds let through now, as a new set.  The run is left as it is. */
Bitmapset *
dpp_pruner_left(DppPruner *pruner)
{
	Bitmapset *left = bms_copy(pruner->members);

	dpp_sieve_refresh(pruner->sieve);
	update_verdicts(pruner);
	foreach_ptr(Verdict, verdict, pruner->verdicts)
		left = bms_del_members(left, verdict->excluded);
	return left;
}
