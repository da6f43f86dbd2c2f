/*
 * collect.c
 *	  DppCollect: making filters from the rows of its child.
 *
 *	Hash Join
 *	  DppPrune			reads filter 1
 *	  Hash
 *		DppCollect		makes filter 1, when its child has returned the last row
 *		  Seq Scan
 *
 * This file has the node's callbacks.  See outputs.c for the filters, and ahead.c
 * for the modes that read the child before the parent asks.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/collecting.h"
#include "pg_dpp/settings.h"

/* Passes the child's rows on, and shows each threshold those that it wants to see. */
static TupleTableSlot *
exec_threshold(PlanState *node)
{
	DppCollectState *state = (DppCollectState *) node;

	if (unlikely(!state->has_started))
		dpp_outputs_start(state);

	TupleTableSlot *row = ExecProcNode(outerPlanState(node));

	for (int i = 0; i < state->noutputs && !TupIsNull(row); i++)
		if (state->outputs[i].keys != NULL && dpp_threshold_wants_row(state->outputs[i].threshold))
			dpp_keys_offer(state->outputs[i].keys, row, state->outputs[i].threshold);
	return row;
}

static const struct
{
	const char *name; /* for EXPLAIN */
	ExecProcNodeMtd exec;
	DppStat counted_as;
} modes[] = {
	[DPP_COLLECT_STREAM] = {"reused", dpp_collect_next, DPP_STAT_FILTERS_REUSED},
	[DPP_COLLECT_SPOOL] = {"stored", dpp_exec_spool, DPP_STAT_FILTERS_REUSED},
	[DPP_COLLECT_SECOND_RUN] = {"second run", dpp_exec_second_run, DPP_STAT_FILTERS_DUPLICATED},
	[DPP_COLLECT_THRESHOLD] = {"threshold", exec_threshold, DPP_STAT_FILTERS_REUSED},
	[DPP_COLLECT_WITNESS] = {"first row", dpp_exec_witness, DPP_STAT_FILTERS_DUPLICATED},
};

/* A merge join marks a row of its inner side, and comes back to it.  Only a spool is asked to. */
static void
mark_position(CustomScanState *node)
{
	if (((DppCollectState *) node)->store != NULL)
		tuplestore_copy_read_pointer(((DppCollectState *) node)->store, 0, 1);
}

static void
restore_position(CustomScanState *node)
{
	if (((DppCollectState *) node)->store != NULL)
		tuplestore_copy_read_pointer(((DppCollectState *) node)->store, 1, 0);
}

static void
begin_collect(CustomScanState *node, EState *estate, int eflags)
{
	DppCollectState *state = (DppCollectState *) node;
	PlanState *ps = &node->ss.ps;
	bool is_delayed = state->spec.mode == DPP_COLLECT_STREAM && state->spec.delay > 0;

	eflags &= ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
	dpp_begin_child(node, state->spec.keeps_rows ? eflags & ~EXEC_FLAG_REWIND : eflags);
	ps->ExecProcNode = is_delayed ? dpp_exec_delayed_stream : modes[state->spec.mode].exec;

	/* Stored rows come in a slot of another kind than the child's. */
	if (state->spec.mode == DPP_COLLECT_SPOOL || is_delayed)
	{
		state->stored_row =
			ExecInitExtraTupleSlot(estate, ps->ps_ResultTupleDesc, &TTSOpsMinimalTuple);
		state->store_context = AllocSetContextCreate(CurrentMemoryContext, "pg_dpp stored rows",
													 ALLOCSET_DEFAULT_SIZES);
		ps->resultops = &TTSOpsMinimalTuple;
		ps->resultopsfixed = state->spec.max_rows == 0 && !is_delayed;
	}

	state->context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp filters", ALLOCSET_SMALL_SIZES);
	if (!dpp_is_rechecking(node))
		dpp_outputs_create(state);
	dpp_outputs_forget(state);
	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY) && !IsParallelWorker())
		dpp_stats_add(modes[state->spec.mode].counted_as, state->noutputs);
}

static void
drop_store(DppCollectState *state)
{
	if (state->store == NULL)
		return;
	ExecClearTuple(state->stored_row);
	tuplestore_end(state->store);
	MemoryContextReset(state->store_context);
	state->store = NULL;
}

/* Like a Materialize, a spool in its place starts over only if its parameters have changed. */
static void
rescan_collect(CustomScanState *node)
{
	DppCollectState *state = (DppCollectState *) node;

	if (state->spec.keeps_rows && state->store != NULL && outerPlanState(node)->chgParam == NULL)
	{
		tuplestore_rescan(state->store);
		return;
	}

	/* Nor does it rescan a child that has not started, which could compute an index's keys. */
	bool has_run = !state->spec.keeps_rows || state->store != NULL;

	drop_store(state);
	dpp_outputs_forget(state);
	if (has_run)
		dpp_rescan_child(outerPlanState(node));
}

static void
end_collect(CustomScanState *node)
{
	drop_store((DppCollectState *) node);
	ExecEndNode(outerPlanState(node));
}

static Size
estimate_dsm(CustomScanState *node, ParallelContext *context)
{
	return sizeof(DppSharedOutput) * ((DppCollectState *) node)->noutputs;
}

/* Without a shared area there are no workers either. */
static void
attach(CustomScanState *node, shm_toc *toc, void *memory)
{
	DppCollectState *state = (DppCollectState *) node;

	state->area = node->ss.ps.state->es_query_dsa;
	for (int i = 0; i < state->noutputs; i++)
		state->outputs[i].shared = state->area != NULL ? (DppSharedOutput *) memory + i : NULL;
	dpp_outputs_forget(state);
}

static void
initialize_dsm(CustomScanState *node, ParallelContext *context, void *memory)
{
	DppSharedOutput *shared = memory;

	for (int i = 0; i < ((DppCollectState *) node)->noutputs; i++)
	{
		shared[i] = (DppSharedOutput){.parts = InvalidDsaPointer};
		SpinLockInit(&shared[i].mutex);
	}
	attach(node, context->toc, memory);
}

/* The leader may come too late to run this node, and would then never rescan it. */
static void
reinitialize_dsm(CustomScanState *node, ParallelContext *context, void *memory)
{
	DppCollectState *state = (DppCollectState *) node;

	dpp_outputs_free_shared(state);
	dpp_outputs_forget(state);
}

static void
explain_collect(CustomScanState *node, List *ancestors, ExplainState *es)
{
	DppCollectState *state = (DppCollectState *) node;
	List *ids = NIL;

	foreach_ptr(DppOutputSpec, output, state->spec.outputs)
		ids = lappend(ids, psprintf("%d", dpp_match(output->match).filter));
	ExplainPropertyList("Filters", ids, es);
	ExplainPropertyText("Mode", modes[state->spec.mode].name, es);
	if (es->analyze && (state->gave_up || es->format != EXPLAIN_FORMAT_TEXT))
		ExplainPropertyBool("Gave Up", state->gave_up, es);
}

static Node *
create_collect_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "DppCollect",
		.BeginCustomScan = begin_collect,
		.EndCustomScan = end_collect,
		.ReScanCustomScan = rescan_collect,
		.MarkPosCustomScan = mark_position,
		.RestrPosCustomScan = restore_position,
		.EstimateDSMCustomScan = estimate_dsm,
		.InitializeDSMCustomScan = initialize_dsm,
		.ReInitializeDSMCustomScan = reinitialize_dsm,
		.InitializeWorkerCustomScan = attach,
		.ExplainCustomScan = explain_collect,
	};
	DppCollectState *state =
		(DppCollectState *) newNode(sizeof(DppCollectState), T_CustomScanState);

	state->css.methods = &methods;
	state->spec = *(DppCollectSpec *) dpp_spec_unpack(&dpp_collect_spec, plan->custom_private);
	return (Node *) state;
}

const CustomScanMethods dpp_collect_methods = {"DppCollect", create_collect_state};

static const DppField output_fields[] = {
	DPP_FIELD(DppOutputSpec, match, DPP_NODE),
	DPP_FIELD(DppOutputSpec, uses, DPP_INT),
	DPP_FIELD(DppOutputSpec, key, DPP_NODE),
	DPP_FIELD(DppOutputSpec, formula, DPP_NODE),
	DPP_FIELD(DppOutputSpec, ranking, DPP_INT),
	DPP_FIELD(DppOutputSpec, max_rows, DPP_INT),
	{NULL},
};

static const DppSpecType output_spec = {sizeof(DppOutputSpec), output_fields};

static const DppField collect_fields[] = {
	DPP_FIELD(DppCollectSpec, mode, DPP_INT),
	DPP_FIELD(DppCollectSpec, outputs, DPP_SPECS, &output_spec),
	DPP_FIELD(DppCollectSpec, first_param, DPP_INT),
	DPP_FIELD(DppCollectSpec, is_partial, DPP_BOOL),
	DPP_FIELD(DppCollectSpec, keeps_rows, DPP_BOOL),
	DPP_FIELD(DppCollectSpec, max_rows, DPP_INT),
	DPP_FIELD(DppCollectSpec, max_pages, DPP_INT),
	DPP_FIELD(DppCollectSpec, budget_param, DPP_INT),
	DPP_FIELD(DppCollectSpec, values, DPP_NODE),
	DPP_FIELD(DppCollectSpec, counts_keys, DPP_BOOL),
	DPP_FIELD(DppCollectSpec, delay, DPP_INT),
	DPP_FIELD(DppCollectSpec, limit, DPP_NODE),
	DPP_FIELD(DppCollectSpec, offset, DPP_NODE),
	{NULL},
};

const DppSpecType dpp_collect_spec = {sizeof(DppCollectSpec), collect_fields};
