/*
 * sieve.h
 *	  The conjuncts on one table at run time.
 *
 * A "sieve" keeps each conjunct's region up to date as filters arrive.  All the
 * consumers of one table share it.
 */
#ifndef DPP_EXECUTOR_SIEVE_H
#define DPP_EXECUTOR_SIEVE_H

#include "pg_dpp/consumer.h"
#include "pg_dpp/executor/node.h"
#include "pg_dpp/executor/tally.h"

typedef struct DppConjunct
{
	const DppConjunctSpec *spec;
	DppFormula *formula;
	bool changes;
	DppRegion *region;
	DppRegion *so_far; /* this and the earlier conjuncts for pieces */
	uint64 *counters;

	/* See rows.c. */
	int cost;
	double yield;
	int window_tested;
	int window_removed;
	int pause_left;
	int next_pause;
} DppConjunct;

typedef struct DppSieve
{
	const DppSieveSpec *spec;
	DppHierarchy hierarchy;
	List *conjuncts;
	List *for_pieces;
	List *for_rows; /* the most useful first */
	List *inputs;	/* see sieve.c */
	bool has_params;
	bool is_stale;
	bool is_settled; /* its regions get no stricter until it is restarted */
	uint64 version;	 /* of its regions */
	MemoryContext scratch;

	/* The term by which a threshold wants pieces ordered, if any. */
	int ranking;
	DppTerm *ranked_term;
	DppOrder *ranked_order;

	void (*on_change)(void *arg);
	void *on_change_arg;
} DppSieve;

/* sieve.c */
extern DppSieve *dpp_sieve_create(DppSieveNode *node, const DppSieveSpec *spec);
extern void dpp_sieve_restart(DppSieve *sieve);
extern void dpp_sieve_refresh(DppSieve *sieve);

#endif /* DPP_EXECUTOR_SIEVE_H */
