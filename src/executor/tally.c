/*
 * tally.c
 *	  A node's counters, and how those of workers reach the leader.
 *
 * Every participant of a parallel plan prunes the same 11 of 12 partitions, so of
 * such counts the greatest is shown.  Each tests its own rows, so those add up.
 *
 * The leader takes the counts when the node shuts down, which is before it waits for
 * the workers.  So a worker hands them in as soon as its rows end.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "nodes/nodeFuncs.h"

#include "pg_dpp/executor/prune.h"
#include "pg_dpp/executor/scan.h"
#include "pg_dpp/executor/tally.h"
#include "pg_dpp/settings.h"

/* The number of counters in all rows. */
static inline int
tally_length(const DppTally *tally)
{
	return (list_length(tally->conjuncts) + 1) * DPP_NUM_COUNTERS;
}

/* Do the participants add up this counter, or does the greatest count? */
static inline bool
is_summed(int position)
{
	return position % DPP_NUM_COUNTERS >= DPP_COUNT_BLOCKS;
}

/* The row for a conjunct's id, or zero if the node has no such conjunct. */
static int
find_row(const DppTally *tally, int id)
{
	for (int i = 0; i < list_length(tally->conjuncts); i++)
		if (((DppConjunctSpec *) list_nth(tally->conjuncts, i))->id == id)
			return i + 1;
	return 0;
}

/* Makes a row for each conjunct.  One that filters several hierarchies has just one. */
void
dpp_tally_init(DppTally *tally, List *sieve_specs)
{
	foreach_ptr(DppSieveSpec, sieve, sieve_specs)
	{
		tally->roots = bms_add_member(tally->roots, (int) sieve->root);
		foreach_ptr(DppConjunctSpec, conjunct, sieve->conjuncts)
			if (find_row(tally, conjunct->id) == 0)
				tally->conjuncts = lappend(tally->conjuncts, conjunct);
	}
	tally->is_private = dpp_counts_are_private();
	if (sieve_specs != NIL)
		tally->rows = palloc0(sizeof(uint64) * tally_length(tally));
}

/* A conjunct's counters, indexed by DppCounter. */
uint64 *
dpp_tally_row(DppTally *tally, int id)
{
	Assert(find_row(tally, id) > 0);
	return tally->rows[find_row(tally, id)];
}

/* The shared memory that the tally needs. */
Size
dpp_tally_size(const DppTally *tally)
{
	return tally->rows != NULL ? sizeof(pg_atomic_uint64) * tally_length(tally) : 0;
}

/* Starts to use shared memory, which the leader clears before there are workers. */
void
dpp_tally_attach(DppTally *tally, void *memory)
{
	if (tally->rows == NULL)
		return;
	tally->shared = memory;
	for (int i = 0; i < tally_length(tally) && !IsParallelWorker(); i++)
		pg_atomic_init_u64(&tally->shared[i], 0);
}

/* In a worker: hands in what it has counted since the last time. */
void
dpp_tally_flush(DppTally *tally)
{
	if (tally->shared == NULL || !IsParallelWorker())
		return;
	for (int i = 0; i < tally_length(tally); i++)
	{
		uint64 *local = &tally->rows[i / DPP_NUM_COUNTERS][i % DPP_NUM_COUNTERS];
		uint64 seen = 0;

		if (*local != 0 && is_summed(i))
		{
			pg_atomic_fetch_add_u64(&tally->shared[i], (int64) *local);
			*local = 0;
		}
		while (seen < *local && !pg_atomic_compare_exchange_u64(&tally->shared[i], &seen, *local))
			continue;
	}
}

/* Stops using shared memory.  The leader adds the workers' counts to its own. */
void
dpp_tally_detach(DppTally *tally)
{
	dpp_tally_flush(tally);
	for (int i = 0; tally->shared != NULL && !IsParallelWorker() && i < tally_length(tally); i++)
	{
		uint64 *local = &tally->rows[i / DPP_NUM_COUNTERS][i % DPP_NUM_COUNTERS];
		uint64 theirs = pg_atomic_read_u64(&tally->shared[i]);

		*local = is_summed(i) ? *local + theirs : Max(*local, theirs);
	}
	tally->shared = NULL;
}

/* Adds a finished node's work to dpp.stats. */
void
dpp_tally_report(const DppTally *tally)
{
	for (int i = 0; i < list_length(tally->conjuncts) && !IsParallelWorker() && !tally->is_private;
		 i++)
	{
		const uint64 *row = tally->rows[i + 1];

		dpp_stats_add(DPP_STAT_PARTITIONS_SKIPPED, row[DPP_COUNT_PARTITIONS]);
		dpp_stats_add(DPP_STAT_BLOCKS_SKIPPED, row[DPP_COUNT_BLOCKS]);
		if (((DppConjunctSpec *) list_nth(tally->conjuncts, i))->is_required)
			continue;
		dpp_stats_add(DPP_STAT_ROWS_REMOVED, row[DPP_COUNT_REMOVED]);
		dpp_stats_add(DPP_STAT_PAUSES, row[DPP_COUNT_PAUSES]);
	}
}

/* A plan walker that lists the nodes with a tally. */
static bool
find_consumer_nodes(PlanState *node, void *arg)
{
	List **found = arg;

	if (dpp_is_custom_node(node, &dpp_prune_methods) || dpp_is_custom_node(node, &dpp_scan_methods))
		if (((DppSieveNode *) node)->tally.rows != NULL)
			*found = list_append_unique_ptr(*found, node);
	return planstate_tree_walker(node, find_consumer_nodes, arg);
}

/* Sums one conjunct's counters over the scans of one hierarchy. */
void
dpp_tally_sum(PlanState *top, Index root, int id, DppCounters sum)
{
	List *nodes = NIL;

	memset(sum, 0, sizeof(DppCounters));
	find_consumer_nodes(top, (void *) &nodes);
	foreach_ptr(DppSieveNode, node, nodes)
	{
		if (find_row(&node->tally, id) == 0 || !bms_is_member((int) root, node->tally.roots))
			continue;
		for (int i = 0; i < DPP_NUM_COUNTERS; i++)
			sum[i] += dpp_tally_row(&node->tally, id)[i];
	}
}
