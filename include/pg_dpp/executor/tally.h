/*
 * tally.h
 *	  A node's counters, which EXPLAIN and dpp.stats show.
 */
#ifndef DPP_EXECUTOR_TALLY_H
#define DPP_EXECUTOR_TALLY_H

#include "port/atomics.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/executor/conjunct.h"

typedef enum DppCounter
{
	/* Every participant of a parallel plan finds the same, so the greatest counts. */
	DPP_COUNT_RUNS,
	DPP_COUNT_PARTITIONS,
	DPP_COUNT_INDEX, /* an OID */
	DPP_COUNT_KIND,	 /* a DppFilterKind plus one */
	DPP_COUNT_BYTES,
	DPP_COUNT_LEARNED, /* one if summaries have skipped anything */
	/* These are summed. */
	DPP_COUNT_BLOCKS,
	DPP_COUNT_TESTED,
	DPP_COUNT_REMOVED,
	DPP_COUNT_PAUSES,
	DPP_COUNT_IN_VECTORS, /* of the rows tested */
	DPP_COUNT_NARROWED,	  /* runs of index scans */
	DPP_NUM_COUNTERS
} DppCounter;

typedef uint64 DppCounters[DPP_NUM_COUNTERS];

/* A node's counters: the first row for the node, then one for each conjunct id. */
typedef struct DppTally
{
	List *conjuncts;  /* a DppConjunctSpec for each id */
	Bitmapset *roots; /* of the hierarchies that they filter */
	DppCounters *rows;
	pg_atomic_uint64 *shared;
	bool is_private; /* as at its start, for a function may return a cursor */
} DppTally;

/* The start of the state of DppPrune and DppScan. */
typedef struct DppSieveNode
{
	CustomScanState css;
	DppTally tally;
	List *stand_ins; /* see root.c */
} DppSieveNode;

/* tally.c */
extern void dpp_tally_init(DppTally *tally, List *sieve_specs);
extern uint64 *dpp_tally_row(DppTally *tally, int id);
extern Size dpp_tally_size(const DppTally *tally);
extern void dpp_tally_attach(DppTally *tally, void *memory);
extern void dpp_tally_flush(DppTally *tally);
extern void dpp_tally_detach(DppTally *tally);
extern void dpp_tally_report(const DppTally *tally);
extern void dpp_tally_sum(PlanState *top, Index root, int id, DppCounters sum);

/* explain.c */
extern void dpp_explain_counters(const uint64 *row, uint64 runs, ExplainState *es);
extern void dpp_explain_conjuncts(DppSieveNode *node, List *ancestors, ExplainState *es);

#endif /* DPP_EXECUTOR_TALLY_H */
