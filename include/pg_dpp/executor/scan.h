/*
 * scan.h
 *	  DppScan, the node that skips blocks and rows.
 */
#ifndef DPP_EXECUTOR_SCAN_H
#define DPP_EXECUTOR_SCAN_H

#include "nodes/extensible.h"

#include "pg_dpp/executor/conjunct.h"

typedef struct DppScanSpec
{
	DppSieveSpec *sieve; /* NULL if a DppPrune has it, */
	int prune_param;	 /* which this executor parameter points to, */
	int prune_sieve;	 /* at this position among its sieves */
	Oid parent;			 /* the table of which this one is a partition, if any */
	bool is_partial;	 /* the participants of a parallel plan share the rows */
	bool reorder;		 /* the order of its rows does not matter */
	bool is_lenient;	 /* a row for which the qual fails passes */
	bool is_streamed;	 /* the query can return a row before the scan has ended */
	bool has_budget;
	int budget_param; /* if so, the executor parameter that points to a DppPageBudget */
} DppScanSpec;

/*
 * How much more the scans that share it may read.  A scan that finds nothing
 * left ends as if it had no more rows, and sets is_spent.  Whoever set the
 * budget must then disregard all that the scan has returned.
 */
typedef struct DppPageBudget
{
	int64 pages_left;
	bool is_spent;
} DppPageBudget;

extern const CustomScanMethods dpp_scan_methods;
extern const DppSpecType dpp_scan_spec;

extern void dpp_first_blocks_init(void);
extern void dpp_scan_abandon(ScanState *node);

#endif /* DPP_EXECUTOR_SCAN_H */
