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
	DppSieveSpec *sieve; /* NULL if a DppPrune has it */
	int prune_param;
	int prune_sieve;
	Oid parent;
	bool is_partial;
	bool reorder;
	bool is_lenient; /* a row for which the qual fails passes */
} DppScanSpec;

extern const CustomScanMethods dpp_scan_methods;
extern const DppSpecType dpp_scan_spec;

#endif /* DPP_EXECUTOR_SCAN_H */
