/*
 * lookup.c
 *	  When a DppScan asks an index which blocks it needs.
 *
 * A narrow filter is best served by an index, and a wide one by reading every page.
 * We do not have to know in advance.  The scan goes through its blocks as always,
 * and asks for each whether it may be skipped.  Once a search has succeeded the
 * answer is yes for all blocks that it did not find.  So a search can come at any
 * time, as when a filter arrives late, and no row is ever returned twice.  The
 * participants of a parallel scan each search for themselves, and need not agree.
 *
 * Searches are paid for from a credit.  Each block that the scan gets past adds a
 * share of what the server would have spent on it.  In
 *
 *	SELECT EXISTS (SELECT FROM orders WHERE created_at::date >= $1)
 *
 * the server may stop at its first row, so we must not begin by reading a tenth of
 * the index.  A scan starts with a small advance, and a search that runs out of
 * credit is tried again when there is several times as much.  Where the planner expects
 * such an early end, even the advance waits until the first blocks have not brought it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "utils/float.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/lookup.h"
#include "pg_dpp/indexes.h"
#include "pg_dpp/settings.h"

/* In nanoseconds, roughly, what the server's own scan spends on a page and on a row. */
#define PAGE_COST 500
#define ROW_COST 60
#define GUESSED_ROWS_PER_PAGE 50

/* A search of less than this cannot finish. */
#define LEAST_BUDGET 15000

/* A search is tried again with this many times the credit, so that all tries cost little more. */
#define RETRY_FACTOR 3

/* A scan that may end soon gets its advance after this many blocks.  It asks two ahead. */
#define BLOCKS_BEFORE_ADVANCE 4

struct DppLookup
{
	Relation relation;
	DppSieve *sieve;
	MemoryContext context; /* holds "blocks" */
	double earning;		   /* of one block */
	double credit;
	int blocks_before_advance; /* negative once that has been given */

	/* For one run. */
	BlockNumber nblocks;
	double blocks_ahead; /* about how many are still to be read */
	double next_budget;	 /* no search is made with less */
	uint64 settled_at;	 /* a version of the sieve for which another search is of no use */
	bool has_blocks;
	Bitmapset *blocks;
	uint64 *counters;
};

/* Returns NULL if the scan is to search no index.  The result lives in the current context. */
DppLookup *
dpp_lookup_create(Relation relation, DppSieve *sieve)
{
	/* It is a bitmap scan in all but name, so the user's wish to have none applies. */
	if (!(sieve->spec->consumers & dpp_consumers_that_skip(DPP_FINDS_BLOCKS)) ||
		sieve->for_pieces == NIL || !enable_bitmapscan)
		return NULL;

	DppLookup *lookup = palloc0(sizeof(DppLookup));
	Form_pg_class form = relation->rd_rel;
	double rows = form->relpages > 0 && form->reltuples > 0 ?
					  Min(form->reltuples / (double) form->relpages, MaxHeapTuplesPerPage) :
					  GUESSED_ROWS_PER_PAGE;

	lookup->relation = relation;
	lookup->sieve = sieve;
	lookup->context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp lookup", ALLOCSET_SMALL_SIZES);
	lookup->earning = (PAGE_COST + rows * ROW_COST) * DPP_SEARCH_SHARE;
	lookup->blocks_before_advance = sieve->spec->may_end_soon ? BLOCKS_BEFORE_ADVANCE : 0;
	return lookup;
}

/* Begins a run.  The blocks of the last one are void, but what it earned is kept. */
void
dpp_lookup_start(DppLookup *lookup, BlockNumber nblocks)
{
	lookup->credit = Min(lookup->credit, nblocks * lookup->earning);
	lookup->nblocks = nblocks;
	lookup->blocks_ahead = nblocks;
	lookup->settled_at = 0;
	lookup->has_blocks = false;
	lookup->blocks = NULL;
	MemoryContextReset(lookup->context);

	/* A search needs a bit for each block. */
	bool fits = nblocks <= PG_INT32_MAX && nblocks / BITS_PER_BYTE / 1024 < (BlockNumber) work_mem;

	lookup->next_budget = fits ? LEAST_BUDGET : get_float8_infinity();
}

/* The conjunct that EXPLAIN credits with a search: the first to read that key of the index. */
DppConjunct *
dpp_conjunct_on_index(DppSieve *sieve, Relation member, Oid index, AttrNumber key)
{
	TupleDesc root = dpp_root_columns(&sieve->hierarchy, member);

	Assert(sieve->for_pieces != NIL && key >= 1);
	if (list_length(sieve->for_pieces) == 1)
		return linitial(sieve->for_pieces);

	Bitmapset *columns = bms_del_members(dpp_index_columns(member, index, key, root),
										 dpp_index_columns(member, index, key - 1, root));

	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
		if (conjunct->region->kind != DPP_REGION_ALL &&
			bms_overlap(columns, dpp_columns_read((Node *) conjunct->spec->expr)))
			return conjunct;
	return llast(sieve->for_pieces);
}

/* Takes a search's result.  Regions only get stricter in a run, so an earlier result holds too. */
static void
take_blocks(DppLookup *lookup, Bitmapset *blocks, Oid index)
{
	DppConjunct *conjunct = dpp_conjunct_on_index(lookup->sieve, lookup->relation, index, 1);
	MemoryContext old = MemoryContextSwitchTo(lookup->context);

	lookup->blocks =
		lookup->has_blocks ? bms_int_members(lookup->blocks, blocks) : bms_copy(blocks);
	lookup->has_blocks = true;
	lookup->blocks_ahead = Min(lookup->blocks_ahead, bms_num_members(lookup->blocks));
	lookup->counters = conjunct->counters;
	lookup->counters[DPP_COUNT_INDEX] = index;
	MemoryContextSwitchTo(old);
}

/* Asks the consumers that find blocks, until one does. */
static void
search_indexes(DppLookup *lookup, double budget)
{
	DppSieve *sieve = lookup->sieve;
	DppRegion *region = ((DppConjunct *) llast(sieve->for_pieces))->so_far;
	DppSearch search = {.hierarchy = &sieve->hierarchy,
						.member = lookup->relation,
						.nblocks = lookup->nblocks,
						.allowance = {budget}};
	bool is_found = false;

	/* Without a region the filter is yet to come.  An empty one ends the scan anyway. */
	if (region->kind == DPP_REGION_ALL || region->kind == DPP_REGION_EMPTY)
	{
		lookup->settled_at = sieve->version;
		return;
	}

	MemoryContext old = MemoryContextSwitchTo(sieve->scratch);

	for (int i = 0; dpp_consumers[i] != NULL && !is_found; i++)
	{
		Bitmapset *blocks;

		is_found = (sieve->spec->consumers & (1 << i)) && dpp_consumers[i]->find_blocks != NULL &&
				   dpp_consumers[i]->find_blocks(&search, region, &blocks);
		if (is_found)
			take_blocks(lookup, blocks, search.index);
	}
	MemoryContextSwitchTo(old);
	MemoryContextReset(sieve->scratch);

	double spent = budget - search.allowance.left;

	lookup->credit = Max(lookup->credit - spent, 0);
	if (!is_found && search.allowance.fell_short)
	{
		lookup->next_budget = budget * RETRY_FACTOR;
		return;
	}

	/* A threshold keeps changing, so even a new version has to wait ever longer. */
	lookup->settled_at = sieve->version;
	lookup->next_budget = Max(lookup->next_budget, spent) * RETRY_FACTOR;
}

/*
 * Returns how many blocks the scan may skip, from the given one on, and counts them
 * as skipped.  It would go through "limit" blocks in a row.  The sieve must be fresh.
 */
BlockNumber
dpp_lookup_skip(DppLookup *lookup, BlockNumber block, BlockNumber limit)
{
	BlockNumber skipped = 0;

	Assert(limit > 0 && (uint64) block + limit <= lookup->nblocks);
	if (lookup->blocks_before_advance >= 0 && lookup->blocks_before_advance-- == 0)
		lookup->credit = Min(DPP_SEARCH_ADVANCE, lookup->nblocks * lookup->earning);
	if (lookup->settled_at != lookup->sieve->version)
	{
		double budget = dpp_force ? Max(lookup->credit, DPP_FORCED_SEARCH) :
									Min(lookup->credit, lookup->blocks_ahead * lookup->earning);

		if (budget >= lookup->next_budget)
			search_indexes(lookup, budget);
	}

	if (lookup->has_blocks && !bms_is_member((int) block, lookup->blocks))
	{
		int next = limit > 1 ? bms_next_member(lookup->blocks, (int) block) : -1;

		skipped = next < 0 ? limit : Min((BlockNumber) next - block, limit);
		lookup->counters[DPP_COUNT_BLOCKS] += skipped;
	}
	else
		lookup->blocks_ahead--;
	lookup->credit += Max(skipped, 1) * lookup->earning;
	return skipped;
}
