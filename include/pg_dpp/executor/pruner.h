/*
 * pruner.h
 *	  Deciding, within a budget, which members of a hierarchy a run can skip.
 */
#ifndef DPP_EXECUTOR_PRUNER_H
#define DPP_EXECUTOR_PRUNER_H

#include "pg_dpp/executor/pieces.h"

/* The children of a DppPrune in one run, by their positions.  All its pruners share this. */
typedef struct DppSelection
{
	Bitmapset *wanted; /* not ruled out so far */
	Bitmapset *started;
	uint64 *counters; /* the node's own */
} DppSelection;

typedef struct DppPruner
{
	DppSieve *sieve;
	DppSelection *selection;
	DppPiece *pieces;	/* of all the node's children, */
	Bitmapset *members; /* and which of them are this hierarchy's */

	/* The sieve may yet get stricter in this run, so ask dpp_pruner_keeps() for each row. */
	bool is_watching;

	/* The rest belongs to pruner.c. */
	DppBoundsSearch *search;
	List *verdicts;
	bool has_begun; /* this run */
	bool is_narrowed;
	uint64 narrowed_at;
	uint64 paid_at;
	Cost mean_cost;
	Cost search_funds;
	Cost facts_funds;
} DppPruner;

extern DppPruner *dpp_pruner_create(DppSieve *sieve, DppSelection *selection, DppPiece *pieces,
									Bitmapset *members);
extern void dpp_pruner_restart(DppPruner *pruner);
extern bool dpp_pruner_admits(DppPruner *pruner, int position);
extern bool dpp_pruner_keeps(DppPruner *pruner, int position, uint64 *seen_version);
extern void dpp_pruner_note_scan(DppPruner *pruner, int position);
extern Bitmapset *dpp_pruner_left(DppPruner *pruner);

#endif /* DPP_EXECUTOR_PRUNER_H */
