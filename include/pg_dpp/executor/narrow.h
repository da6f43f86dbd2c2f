/*
 * narrow.h
 *	  Applying a sieve to an index, index-only or bitmap scan of the server's.
 */
#ifndef DPP_EXECUTOR_NARROW_H
#define DPP_EXECUTOR_NARROW_H

#include "pg_dpp/executor/sieve.h"

typedef struct DppNarrowing DppNarrowing;
typedef struct DppRowTester DppRowTester;

/* narrow.c */
extern Oid dpp_narrowable_index(const Plan *scan, int *nconditions);
extern DppNarrowing *dpp_narrowing_create(PlanState *scan, DppSieve *sieve);
extern void dpp_narrowing_end_run(DppNarrowing *narrowing);
extern void dpp_end_index_scan(PlanState *node);
extern void dpp_narrow(DppNarrowing *narrowing);

/* index_rows.c */
extern bool dpp_has_testable_rows(const Plan *scan);
extern DppRowTester *dpp_row_tester_create(PlanState *scan, DppSieve *sieve);
extern TupleTableSlot *dpp_next_passing_row(DppRowTester *tester);

#endif /* DPP_EXECUTOR_NARROW_H */
