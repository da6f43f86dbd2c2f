/*
 * narrow.c
 *	  Adding scan keys to an index, index-only or bitmap scan of the server's.
 *
 *	DppPrune				Optional Conjunct: created_at::date = '2024-06-14'
 *	  Index Scan Backward using orders_created_at_idx
 *		Filter: created_at::date = '2024-06-14'
 *
 * By itself this scan reads the index from its end.  Before each of its runs we put
 * the keys that a consumer makes from the sieve among the node's own, and have it
 * begin its scan of the index anew.  All else stays the server's: the order, the
 * visibility checks, the predicate locks and the qual.
 *
 * Keys are paid for as searches are; see lookup.c.  In
 *
 *	... LATERAL (SELECT ... WHERE at::date <= u.day ORDER BY at DESC LIMIT 1)
 *
 * a run may be over after one entry, whatever the plan says the whole scan costs.
 * So only the first run gets an advance.  Later ones are narrowed as far as earlier
 * ones have paid for it, and otherwise run as they are; see dpp_narrowing_end_run().
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/lookup.h"
#include "pg_dpp/executor/narrow.h"
#include "pg_dpp/settings.h"

/* In nanoseconds, roughly: one of the planner's cost units in a cached index scan, a row, and a block. */
#define COST_UNIT 1000
#define ENTRY_COST 200
#define BLOCK_COST 700

/* In nanoseconds, roughly, to begin a scan of an index.  No keys are made with less. */
#define RESTART_COST 2000

/* In nanoseconds, the advance of a scan that may end soon: enough for rough keys. */
#define SMALL_ADVANCE 30000

/* A cheaper scan is over in less time than it takes to make keys for it. */
#define MIN_NARROWED_COST 40

/* For this many runs, the cost of the scan's whole range is taken to be what it last was. */
#define TRUSTED_RUNS 8

/* A list of keys may take one descent for this many units of the scan's cost. */
#define COST_PER_DESCENT 6

/* The fields that the three kinds of node have under different names. */
typedef struct ScanFields
{
	Relation index;
	IndexScanDesc *desc;
	ScanKey *keys;
	int *nkeys;
	IndexRuntimeKeyInfo *runtime_keys;
	int nruntime_keys;
} ScanFields;

/* clang-format off */
#define SCAN_FIELDS(type, node, prefix) \
	((ScanFields){((type *) (node))->prefix##_RelationDesc, &((type *) (node))->prefix##_ScanDesc, \
				  &((type *) (node))->prefix##_ScanKeys, &((type *) (node))->prefix##_NumScanKeys, \
				  ((type *) (node))->prefix##_RuntimeKeys, ((type *) (node))->prefix##_NumRuntimeKeys})
/* clang-format on */

static ScanFields
fields_of(PlanState *node)
{
	if (IsA(node, IndexScanState))
		return SCAN_FIELDS(IndexScanState, node, iss);
	if (IsA(node, IndexOnlyScanState))
		return SCAN_FIELDS(IndexOnlyScanState, node, ioss);
	Assert(IsA(node, BitmapIndexScanState));
	return SCAN_FIELDS(BitmapIndexScanState, node, biss);
}

struct DppNarrowing
{
	DppSieve *sieve;
	ScanState *scan;
	PlanState *node; /* that reads the index: the scan, or its Bitmap Index Scan */
	ScanFields fields;

	/* The node's own keys, and where each is among the merged ones while there are any. */
	ScanKey own;
	int nown;
	int *places;
	MemoryContext context; /* holds the merged keys and their values */

	double credit;
	double least_budget; /* no keys are made with less */
	double work_seen;	 /* see work_done() */
	double whole_cost;	 /* of a run without our keys, as estimated or last seen */
	int trusted_runs;
};

/*
 * The index of a scan that can be narrowed, or InvalidOid; also counts the scan's own
 * index conditions.  The participants of a parallel index scan share one position in
 * the index, so they keep their keys.  One participant makes a shared bitmap, so
 * there any keys will do.
 *
 * A scan with a condition such as "(b, c) < (3, 5)" is left alone.  Once a run had "a = 1" before
 * that, the B-tree would mark its parts as ending the scan, and later runs would end too soon.
 */
Oid
dpp_narrowable_index(const Plan *scan, int *nconditions)
{
	Oid index = InvalidOid;
	List *conditions = NIL;

	if (IsA(scan, BitmapHeapScan) && IsA(outerPlan(scan), BitmapIndexScan))
	{
		index = ((BitmapIndexScan *) outerPlan(scan))->indexid;
		conditions = ((BitmapIndexScan *) outerPlan(scan))->indexqual;
	}
	else if (IsA(scan, IndexScan) && !scan->parallel_aware)
	{
		index = ((IndexScan *) scan)->indexid;
		conditions = ((IndexScan *) scan)->indexqual;
	}
	else if (IsA(scan, IndexOnlyScan) && !scan->parallel_aware)
	{
		index = ((IndexOnlyScan *) scan)->indexid;
		conditions = ((IndexOnlyScan *) scan)->indexqual;
	}
	*nconditions = list_length(conditions);
	foreach_ptr(Expr, condition, conditions)
		if (IsA(condition, RowCompareExpr))
			return InvalidOid;
	return dpp_force || scan->total_cost >= MIN_NARROWED_COST ? index : InvalidOid;
}

/* What the reads of the scan's index and table have cost.  The server counts them anyway. */
static double
work_done(const DppNarrowing *narrowing)
{
	return (double) dpp_scan_counts(narrowing->fields.index).entries * ENTRY_COST +
		   (double) dpp_blocks_fetched(narrowing->scan->ss_currentRelation) * BLOCK_COST;
}

/*
 * Returns NULL if the scan is to be left alone.  The result lives in the current context.
 *
 * Under SERIALIZABLE a key beyond the scan's own range would lock a page that it never reads.
 */
DppNarrowing *
dpp_narrowing_create(PlanState *scan, DppSieve *sieve)
{
	int nconditions;

	if (IsolationIsSerializable() || !OidIsValid(dpp_narrowable_index(scan->plan, &nconditions)) ||
		!(sieve->spec->consumers & dpp_consumers_that_skip(DPP_SKIPS_ENTRIES)))
		return NULL;

	DppNarrowing *narrowing = palloc0(sizeof(DppNarrowing));
	PlanState *node = IsA(scan, BitmapHeapScanState) ? outerPlanState(scan) : scan;
	ScanFields fields = fields_of(node);

	/* For a bitmap scan the plan also tells how many entries there are before the qual. */
	double cost = Max(scan->plan->total_cost * COST_UNIT, node->plan->plan_rows * ENTRY_COST);

	*narrowing = (DppNarrowing){
		.sieve = sieve,
		.scan = (ScanState *) scan,
		.node = node,
		.fields = fields,
		.own = *fields.keys,
		.nown = *fields.nkeys,
		.places = palloc(sizeof(int) * *fields.nkeys),
		.context = AllocSetContextCreate(CurrentMemoryContext, "pg_dpp keys", ALLOCSET_SMALL_SIZES),
		.credit = Min(cost * DPP_SEARCH_SHARE,
					  sieve->spec->may_end_soon ? SMALL_ADVANCE : DPP_SEARCH_ADVANCE),
		.whole_cost = cost,
		.trusted_runs = TRUSTED_RUNS,
		.least_budget = RESTART_COST};
	narrowing->work_seen = work_done(narrowing);
	return narrowing;
}

/* Moves one of the node's own keys.  At a rescan the node writes new values to where it is told. */
static void
move_own_key(const ScanFields *fields, ScanKey from, ScanKey to)
{
	*to = *from;
	for (int i = 0; i < fields->nruntime_keys; i++)
		if (fields->runtime_keys[i].scan_key == from)
			fields->runtime_keys[i].scan_key = to;
}

/* Ends the node's scan of its index, which holds pins and has a fixed number of keys. */
void
dpp_end_index_scan(PlanState *node)
{
	IndexScanDesc *desc = fields_of(node).desc;

	/* An index-only scan forgets its page of the visibility map when it begins. */
	if (IsA(node, IndexOnlyScanState))
	{
		Buffer *map = &((IndexOnlyScanState *) node)->ioss_VMBuffer;

		if (BufferIsValid(*map))
			ReleaseBuffer(*map);
		*map = InvalidBuffer;
	}
	if (*desc == NULL)
		return;

	/* GiST and SP-GiST pin none of their own pages, and leak some memory with each scan that is begun. */
	Oid method = (*desc)->indexRelation->rd_rel->relam;

	if (method == GIST_AM_OID || method == SPGIST_AM_OID)
	{
		table_index_fetch_reset((*desc)->xs_heapfetch);
		return;
	}
	index_endscan(*desc);
	*desc = NULL;
}

/* The other two kinds of node begin their scan when asked for a row; a bitmap scan expects one. */
static void
begin_index_scan(DppNarrowing *narrowing)
{
	BitmapIndexScanState *node = (BitmapIndexScanState *) narrowing->node;

	if (!IsA(node, BitmapIndexScanState) || node->biss_ScanDesc != NULL)
		return;
	node->biss_ScanDesc = dpp_begin_bitmap_index_scan(node);

	/* Otherwise the node is about to compute its keys, and then does this itself. */
	if (node->ss.ps.chgParam == NULL &&
		(node->biss_NumRuntimeKeys == 0 || node->biss_RuntimeKeysReady))
		index_rescan(node->biss_ScanDesc, node->biss_ScanKeys, node->biss_NumScanKeys, NULL, 0);
}

/* Leaves the node with its own keys.  Those of an earlier run could lose rows of this one. */
static void
remove_keys(DppNarrowing *narrowing)
{
	ScanFields *fields = &narrowing->fields;

	if (*fields->keys != narrowing->own)
	{
		dpp_end_index_scan(narrowing->node);
		for (int i = 0; i < narrowing->nown; i++)
			move_own_key(fields, *fields->keys + narrowing->places[i], narrowing->own + i);
		*fields->keys = narrowing->own;
		*fields->nkeys = narrowing->nown;
	}
	MemoryContextReset(narrowing->context);
}

/* Merges keys with the node's own, in the order of their columns, as an index requires. */
static void
add_keys(DppNarrowing *narrowing, const ScanKeyData *added, int nadded)
{
	ScanFields *fields = &narrowing->fields;
	int total = narrowing->nown + nadded;
	ScanKey merged = MemoryContextAlloc(narrowing->context, sizeof(ScanKeyData) * total);

	Assert(*fields->keys == narrowing->own);
	dpp_end_index_scan(narrowing->node);
	for (int i = 0, j = 0; i + j < total;)
	{
		if (j == nadded || (i < narrowing->nown && narrowing->own[i].sk_attno <= added[j].sk_attno))
		{
			narrowing->places[i] = i + j;
			move_own_key(fields, narrowing->own + i, merged + i + j);
			i++;
		}
		else
		{
			merged[i + j] = added[j];
			j++;
		}
	}
	*fields->keys = merged;
	*fields->nkeys = total;
}

/* Asks the consumers for keys, until one has some. */
static void
find_keys(DppNarrowing *narrowing, double budget)
{
	DppSieve *sieve = narrowing->sieve;
	DppSearch search = {.hierarchy = &sieve->hierarchy,
						.member = narrowing->scan->ss_currentRelation,
						.max_descents = dpp_force ?
											budget :
											narrowing->scan->ps.plan->total_cost / COST_PER_DESCENT,
						.allowance = {budget - RESTART_COST}};
	ScanKey keys = NULL;
	int count = 0;

	dpp_sieve_refresh(sieve);

	MemoryContext old = MemoryContextSwitchTo(narrowing->context);

	for (int i = 0; dpp_consumers[i] != NULL && count == 0 && dpp_sieve_restricts_pieces(sieve);
		 i++)
		if ((sieve->spec->consumers & (1 << i)) && dpp_consumers[i]->scan_keys != NULL)
			count = dpp_consumers[i]->scan_keys(
				&search, ((DppConjunct *) llast(sieve->for_pieces))->so_far,
				narrowing->fields.index, narrowing->own, narrowing->nown, &keys);
	if (count > 0)
	{
		uint64 *counters =
			dpp_conjunct_on_index(sieve, search.member, search.index, keys[0].sk_attno)->counters;

		counters[DPP_COUNT_INDEX] = search.index;
		counters[DPP_COUNT_NARROWED]++;
		add_keys(narrowing, keys, count);
	}
	MemoryContextSwitchTo(old);

	double spent = budget - search.allowance.left;

	/* A try that gives no keys, or coarse ones, forfeits its credit, and the next waits for more. */
	if (count == 0 || search.allowance.fell_short)
	{
		spent = Max(spent, narrowing->least_budget);
		narrowing->least_budget = Min(2 * spent, DPP_SEARCH_ADVANCE);
	}
	else
		narrowing->least_budget = Min(spent, DPP_SEARCH_ADVANCE);
	narrowing->credit -= spent;
}

/*
 * Credits a run, before the scan is rescanned.  It earns by what it read, or nothing
 * if track_counts is off.  A narrowed run that was read to its end earns by the whole
 * range, which the server would have gone through.
 */
void
dpp_narrowing_end_run(DppNarrowing *narrowing)
{
	double work = work_done(narrowing);
	double cost = Max(work - narrowing->work_seen, 0);
	bool is_complete = TupIsNull(narrowing->scan->ss_ScanTupleSlot);

	if (is_complete && *narrowing->fields.keys == narrowing->own)
	{
		narrowing->whole_cost = cost;
		narrowing->trusted_runs = TRUSTED_RUNS;
	}
	else if (is_complete && narrowing->trusted_runs > 0)
	{
		cost = Max(cost, Min(narrowing->whole_cost, DPP_SEARCH_ADVANCE / DPP_SEARCH_SHARE));
		narrowing->trusted_runs--;
	}
	narrowing->credit += cost * DPP_SEARCH_SHARE;
	narrowing->work_seen = work;
}

/* Gives the scan the keys for a run.  It must be new or rescanned, and not have been read since. */
void
dpp_narrow(DppNarrowing *narrowing)
{
	MemoryContext old = MemoryContextSwitchTo(narrowing->node->state->es_query_cxt);
	double budget = dpp_force ? DPP_FORCED_SEARCH : Min(narrowing->credit, DPP_SEARCH_ADVANCE);

	Assert(narrowing->scan->ps.chgParam == NULL);
	remove_keys(narrowing);
	if (budget >= narrowing->least_budget)
		find_keys(narrowing, budget);
	begin_index_scan(narrowing);
	MemoryContextSwitchTo(old);
}
