/*
 * prune.h
 *	  DppPrune, the node that skips partitions.
 */
#ifndef DPP_EXECUTOR_PRUNE_H
#define DPP_EXECUTOR_PRUNE_H

#include "pg_dpp/executor/sieve.h"

typedef struct DppPruneSpec
{
	List *sieves;
	int param;			/* through which its scans find it */
	bool reorder;		/* the order of its rows does not matter */
	bool skips_jit;		/* its children are too small to repay compiling each one's expressions */
	List *child_ids;	/* plan node ids of the children that may be switched off, */
	List *child_sieve;	/* each one's position in "sieves", */
	List *child_parent; /* and the table of which it is a partition */
} DppPruneSpec;

extern const CustomScanMethods dpp_prune_methods;
extern const DppSpecType dpp_prune_spec;

extern DppSieve *dpp_prune_sieve(PlanState *prune, int position);
extern Cost dpp_prune_cost_left(PlanState *prune);
extern bool dpp_is_switched_off(const PlanState *node);

#endif /* DPP_EXECUTOR_PRUNE_H */
