/*
 * collecting.h
 *	  The state of a DppCollect, for the files in src/executor/collect.
 */
#ifndef DPP_EXECUTOR_COLLECTING_H
#define DPP_EXECUTOR_COLLECTING_H

#include "storage/spin.h"
#include "utils/dsa.h"
#include "utils/tuplestore.h"

#include "pg_dpp/executor/keys.h"
#include "pg_dpp/executor/scan.h"

/* What the participants of a parallel plan share about one filter. */
typedef struct DppSharedOutput
{
	slock_t mutex;
	bool is_spoiled;   /* one of them has no part */
	dsa_pointer parts; /* a list; see outputs.c */
	DppSharedThreshold threshold;
} DppSharedOutput;

/* One filter in the making. */
typedef struct DppOutput
{
	DppChannel channel;
	struct DppCollectState *state;
	const DppOutputSpec *spec;
	int param;
	DppKeySource *keys;
	DppBuilder *builder; /* NULL once the filter is given up */
	DppThreshold *threshold;
	DppSharedOutput *shared;
} DppOutput;

typedef struct DppCollectState
{
	CustomScanState css;
	DppCollectSpec spec;
	DppScope *scope;
	int noutputs; /* none under EvalPlanQual */
	DppOutput *outputs;
	DppValue *counts[2]; /* of a threshold: its LIMIT and OFFSET, once they were needed */
	List *values;		 /* of a second run: a DppValue for each of the spec's, likewise */
	dsa_area *area;
	bool gave_up;

	/* For one run. */
	MemoryContext context;
	MemoryContext builders;
	bool has_started;
	bool has_finished;
	int64 rows;
	int64 due; /* the count of buffers at which it may start ahead of time; zero if not set */
	MemoryContext store_context;
	Tuplestorestate *store;
	TupleTableSlot *stored_row;

	/* Of a second run. */
	DppPageBudget pages;
} DppCollectState;

/* outputs.c */
extern void dpp_outputs_create(DppCollectState *state);
extern void dpp_outputs_forget(DppCollectState *state);
extern void dpp_outputs_start(DppCollectState *state);
extern void dpp_outputs_free_shared(DppCollectState *state);
extern TupleTableSlot *dpp_collect_next(PlanState *node);

/* ahead.c */
extern TupleTableSlot *dpp_exec_second_run(PlanState *node);
extern TupleTableSlot *dpp_exec_witness(PlanState *node);
extern TupleTableSlot *dpp_exec_spool(PlanState *node);
extern TupleTableSlot *dpp_exec_delayed_stream(PlanState *node);

#endif /* DPP_EXECUTOR_COLLECTING_H */
