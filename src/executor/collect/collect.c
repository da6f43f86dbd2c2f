/*
 * collect.c
 *	  DppCollect: making filters from the rows of its child.
 *
 * Under a Parallel Hash each participant sees only some rows.  It leaves its
 * part in shared memory before it reports the end of them, and the join's own
 * barrier keeps every consumer from starting until all have done so.  The first
 * consumer in each process then merges the parts.  Nobody waits for anybody.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/dsa.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "pg_dpp/executor/keys.h"
#include "pg_dpp/settings.h"

/* What reading a buffer costs, in rows of a second run's budget. */
#define ROWS_PER_BUFFER 10

typedef struct Part
{
	dsa_pointer next;
	char filter[FLEXIBLE_ARRAY_MEMBER];
} Part;

typedef struct SharedOutput
{
	slock_t mutex;
	bool is_spoiled;
	dsa_pointer parts;
	DppSharedThreshold threshold;
} SharedOutput;

typedef struct Output
{
	DppChannel channel;
	struct CollectState *state;
	const DppOutputSpec *spec;
	int param;
	DppKeySource *keys;
	DppBuilder *builder; /* NULL once a key could not be had */
	DppThreshold *threshold;
	SharedOutput *shared;
} Output;

typedef struct CollectState
{
	CustomScanState css;
	DppCollectSpec spec;
	DppScope *scope;
	int noutputs;
	Output *outputs;
	MemoryContext context; /* for one run */
	MemoryContext builders;
	dsa_area *area;
	bool has_started;
	bool has_finished;

	int64 due; /* the count of buffers at which a second run may start */
	bool gave_up;
	Tuplestorestate *store;
	TupleTableSlot *stored_row;
} CollectState;

static DppBuilder *
create_builder(const Output *output)
{
	return dpp_builder_create(output->keys->order, output->spec->uses,
							  (Size) dpp_filter_memory_limit * 1024);
}

static void
merge_parts(DppChannel *channel)
{
	Output *output = (Output *) channel;
	CollectState *state = output->state;

	dpp_param_set(&state->css.ss.ps, output->param + 1, NULL);
	if (output->shared->is_spoiled)
		return;

	MemoryContext work =
		AllocSetContextCreate(state->context, "pg_dpp merge", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(work);
	DppBuilder *builder = create_builder(output);

	for (dsa_pointer next = output->shared->parts; DsaPointerIsValid(next);)
	{
		Part *part = dsa_get_address(state->area, next);

		dpp_builder_absorb(builder, (DppFilter *) part->filter);
		next = part->next;
	}
	MemoryContextSwitchTo(state->context);
	dpp_filter_publish(&state->css.ss.ps, output->param, dpp_builder_finish(builder, false));
	MemoryContextSwitchTo(old);
	MemoryContextDelete(work);
}

static void
share_part(Output *output)
{
	dsa_area *area = output->state->area;
	DppFilter *filter = output->builder != NULL ? dpp_builder_finish(output->builder, true) : NULL;
	dsa_pointer pointer =
		filter == NULL ?
			InvalidDsaPointer :
			dsa_allocate_extended(area, offsetof(Part, filter) + VARSIZE(filter), DSA_ALLOC_NO_OOM);

	if (filter == NULL || !DsaPointerIsValid(pointer))
	{
		output->shared->is_spoiled = true;
		return;
	}

	Part *part = dsa_get_address(area, pointer);

	memcpy(part->filter, filter, VARSIZE(filter));
	SpinLockAcquire(&output->shared->mutex);
	part->next = output->shared->parts;
	output->shared->parts = pointer;
	SpinLockRelease(&output->shared->mutex);
}

static inline bool
has_parts(const Output *output)
{
	return output->shared != NULL && output->state->spec.mode == DPP_COLLECT_STREAM;
}

/* Withdraws the filters, which consumers take as passing everything. */
static void
forget_filters(CollectState *state)
{
	for (Output *output = state->outputs; output < state->outputs + state->noutputs; output++)
	{
		dpp_param_set(&state->css.ss.ps, output->param, NULL);
		dpp_param_set(&state->css.ss.ps, output->param + 1,
					  has_parts(output) ? &output->channel : NULL);
	}
	MemoryContextReset(state->context);
	state->has_started = state->has_finished = false;
}

/* How many rows a Limit takes from its child, or zero if that is not known. */
static int64
rows_wanted(CollectState *state)
{
	int64 rows = state->spec.limit == NULL ? 1 : 0;

	dpp_scope_reset(state->scope);
	for (int i = 0; i < 2; i++)
	{
		Expr *expr = i == 0 ? state->spec.limit : state->spec.offset;
		DppValue *value = expr != NULL ? dpp_scope_value(state->scope, expr) : NULL;

		if (value == NULL)
			continue;
		if (!dpp_value_get(value) || value->isnull || DatumGetInt64(value->datum) < 0 ||
			DatumGetInt64(value->datum) > PG_INT32_MAX)
			return 0;
		rows += DatumGetInt64(value->datum);
	}
	return rows;
}

static pg_noinline void
start_filters(CollectState *state)
{
	MemoryContext old = MemoryContextSwitchTo(state->context);

	/* A child of the context, so that it can go when the filters are made. */
	state->builders =
		AllocSetContextCreate(state->context, "pg_dpp builders", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(state->builders);
	for (Output *output = state->outputs; output < state->outputs + state->noutputs; output++)
	{
		if (state->spec.mode != DPP_COLLECT_THRESHOLD)
			output->builder = create_builder(output);
		else
			output->threshold = dpp_threshold_create(
				&state->css.ss.ps, output->param, output->keys->order, output->spec->ranking,
				rows_wanted(state), output->shared != NULL ? &output->shared->threshold : NULL);
	}
	state->has_started = true;
	MemoryContextSwitchTo(old);
}

static inline void
add_row(CollectState *state, TupleTableSlot *row)
{
	for (Output *output = state->outputs; output < state->outputs + state->noutputs; output++)
		if (output->builder != NULL && !dpp_keys_add(output->keys, row, output->builder))
			output->builder = NULL;
}

static pg_noinline void
finish_filters(CollectState *state)
{
	for (Output *output = state->outputs; output < state->outputs + state->noutputs; output++)
	{
		MemoryContext old =
			MemoryContextSwitchTo(has_parts(output) ? state->builders : state->context);

		if (has_parts(output))
			share_part(output);
		else if (output->builder != NULL)
			dpp_filter_publish(&state->css.ss.ps, output->param,
							   dpp_builder_finish(output->builder, false));
		output->builder = NULL;
		MemoryContextSwitchTo(old);
	}
	MemoryContextDelete(state->builders);
	state->has_finished = true;
}

static TupleTableSlot *
exec_stream(PlanState *node)
{
	CollectState *state = (CollectState *) node;

	if (unlikely(!state->has_started))
		start_filters(state);

	TupleTableSlot *row = ExecProcNode(outerPlanState(node));

	if (likely(!TupIsNull(row)))
		add_row(state, row);
	else if (!state->has_finished)
		finish_filters(state);
	return row;
}

static TupleTableSlot *
exec_threshold(PlanState *node)
{
	CollectState *state = (CollectState *) node;

	if (unlikely(!state->has_started))
		start_filters(state);

	TupleTableSlot *row = ExecProcNode(outerPlanState(node));

	for (int i = 0; i < state->noutputs && !TupIsNull(row); i++)
		if (dpp_threshold_wants_row(state->outputs[i].threshold))
			dpp_keys_offer(state->outputs[i].keys, row, state->outputs[i].threshold);
	return row;
}

static inline int64
buffers_used(void)
{
	return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read +
		   pgBufferUsage.local_blks_hit + pgBufferUsage.local_blks_read;
}

static TupleTableSlot *
exec_second_run(PlanState *node)
{
	CollectState *state = (CollectState *) node;
	int64 buffers_before = buffers_used();
	int64 rows = 0;

	/* What cost too much once will do so again. */
	if (state->has_finished || state->gave_up)
		return NULL;
	for (TupleTableSlot *row = exec_stream(node); !TupIsNull(row); row = exec_stream(node))
	{
		state->gave_up =
			state->spec.budget > 0 &&
			++rows + ROWS_PER_BUFFER * (buffers_used() - buffers_before) > state->spec.budget;
		if (!state->gave_up)
			continue;
		forget_filters(state);
		break;
	}
	return NULL;
}

static void
fill_store(CollectState *state)
{
	PlanState *node = &state->css.ss.ps;
	int64 rows = 0;

	state->store = tuplestore_begin_heap(false, false, work_mem);
	tuplestore_alloc_read_pointer(state->store, EXEC_FLAG_REWIND);
	state->gave_up = false;
	for (TupleTableSlot *row = exec_stream(node); !TupIsNull(row); row = exec_stream(node))
	{
		tuplestore_puttupleslot(state->store, row);
		state->gave_up = ++rows == state->spec.budget;
		if (!state->gave_up)
			continue;
		forget_filters(state);
		break;
	}
}

/* A spool that gave up returns what it has stored, and then the child's other rows. */
static TupleTableSlot *
exec_spool(PlanState *node)
{
	CollectState *state = (CollectState *) node;

	CHECK_FOR_INTERRUPTS();
	if (state->store == NULL)
		fill_store(state);
	if (!tuplestore_ateof(state->store) &&
		tuplestore_gettupleslot(state->store, true, false, state->stored_row))
		return state->stored_row;
	return state->gave_up ? ExecProcNode(outerPlanState(node)) : NULL;
}

static void
run_if_due(DppChannel *channel)
{
	CollectState *state = ((Output *) channel)->state;

	if (state->has_finished || buffers_used() < state->due)
		return;

	MemoryContext old = MemoryContextSwitchTo(state->css.ss.ps.state->es_query_cxt);

	ExecProcNode(&state->css.ss.ps);
	MemoryContextSwitchTo(old);
}

/* Has a spool or a second run make its filters, now or when they are asked for. */
void
dpp_collect_run(PlanState *node)
{
	CollectState *state = (CollectState *) node;

	if (node->chgParam != NULL)
		ExecReScan(node);
	if (state->spec.mode == DPP_COLLECT_SPOOL && state->spec.delay == DPP_AT_ONCE &&
		state->store == NULL)
	{
		if (node->instrument != NULL)
			InstrStartNode(node->instrument);
		fill_store(state);
		if (node->instrument != NULL)
			InstrStopNode(node->instrument, 0);
	}
	if (state->spec.mode != DPP_COLLECT_SECOND_RUN || state->has_finished || state->gave_up)
		return;
	if (state->spec.delay == DPP_AT_ONCE)
	{
		ExecProcNode(node);
		return;
	}
	state->due = buffers_used() + state->spec.delay;
	for (Output *output = state->outputs; output < state->outputs + state->noutputs; output++)
	{
		output->channel.poll = run_if_due;
		dpp_param_set(node, output->param + 1, &output->channel);
	}
}

static void
mark_position(CustomScanState *node)
{
	if (((CollectState *) node)->store != NULL)
		tuplestore_copy_read_pointer(((CollectState *) node)->store, 0, 1);
}

static void
restore_position(CustomScanState *node)
{
	if (((CollectState *) node)->store != NULL)
		tuplestore_copy_read_pointer(((CollectState *) node)->store, 1, 0);
}

static void
create_outputs(CollectState *state)
{
	state->scope = dpp_scope_create(&state->css.ss.ps);
	state->outputs = palloc0(sizeof(Output) * list_length(state->spec.outputs));
	foreach_ptr(DppOutputSpec, spec, state->spec.outputs)
		state->outputs[state->noutputs++] =
			(Output){{merge_parts},
					 state,
					 spec,
					 dpp_filter_param(state->spec.first_param, dpp_match(spec->match).filter),
					 dpp_keys_create(state->scope, spec)};
}

static void
begin_collect(CustomScanState *node, EState *estate, int eflags)
{
	static const ExecProcNodeMtd modes[] = {[DPP_COLLECT_STREAM] = exec_stream,
											[DPP_COLLECT_SPOOL] = exec_spool,
											[DPP_COLLECT_SECOND_RUN] = exec_second_run,
											[DPP_COLLECT_THRESHOLD] = exec_threshold};
	CollectState *state = (CollectState *) node;
	PlanState *ps = &node->ss.ps;

	eflags &= ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
	dpp_begin_child(node, state->spec.keeps_rows ? eflags & ~EXEC_FLAG_REWIND : eflags);
	ps->ExecProcNode = modes[state->spec.mode];
	if (state->spec.mode == DPP_COLLECT_SPOOL)
	{
		state->stored_row =
			ExecInitExtraTupleSlot(estate, ps->ps_ResultTupleDesc, &TTSOpsMinimalTuple);
		ps->resultops = &TTSOpsMinimalTuple;
		ps->resultopsfixed = state->spec.budget == 0;
	}

	state->context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp filters", ALLOCSET_SMALL_SIZES);
	if (!dpp_is_rechecking(node))
		create_outputs(state);
	forget_filters(state);
	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY) && !IsParallelWorker())
		dpp_stats_add(state->spec.mode == DPP_COLLECT_SECOND_RUN ? DPP_STAT_FILTERS_DUPLICATED :
																   DPP_STAT_FILTERS_REUSED,
					  state->noutputs);
}

static void
drop_store(CollectState *state)
{
	if (state->store == NULL)
		return;
	ExecClearTuple(state->stored_row);
	tuplestore_end(state->store);
	state->store = NULL;
}

static void
rescan_collect(CustomScanState *node)
{
	CollectState *state = (CollectState *) node;

	if (state->spec.keeps_rows && state->store != NULL && outerPlanState(node)->chgParam == NULL)
	{
		tuplestore_rescan(state->store);
		return;
	}
	drop_store(state);
	forget_filters(state);
	dpp_rescan_child(outerPlanState(node));
}

static void
end_collect(CustomScanState *node)
{
	drop_store((CollectState *) node);
	ExecEndNode(outerPlanState(node));
}

static Size
estimate_dsm(CustomScanState *node, ParallelContext *context)
{
	return sizeof(SharedOutput) * ((CollectState *) node)->noutputs;
}

/* Without a shared area there are no workers either. */
static void
attach(CustomScanState *node, shm_toc *toc, void *memory)
{
	CollectState *state = (CollectState *) node;

	state->area = node->ss.ps.state->es_query_dsa;
	for (int i = 0; i < state->noutputs; i++)
		state->outputs[i].shared = state->area != NULL ? (SharedOutput *) memory + i : NULL;
	forget_filters(state);
}

static void
initialize_dsm(CustomScanState *node, ParallelContext *context, void *memory)
{
	SharedOutput *shared = memory;

	for (int i = 0; i < ((CollectState *) node)->noutputs; i++)
	{
		shared[i] = (SharedOutput){.parts = InvalidDsaPointer};
		SpinLockInit(&shared[i].mutex);
	}
	attach(node, context->toc, memory);
}

/* The leader may come too late to run this node, and would then never rescan it. */
static void
reinitialize_dsm(CustomScanState *node, ParallelContext *context, void *memory)
{
	CollectState *state = (CollectState *) node;

	for (int i = 0; i < state->noutputs && state->area != NULL; i++)
	{
		SharedOutput *shared = state->outputs[i].shared;

		while (DsaPointerIsValid(shared->parts))
		{
			dsa_pointer part = shared->parts;

			shared->parts = ((Part *) dsa_get_address(state->area, part))->next;
			dsa_free(state->area, part);
		}
		shared->is_spoiled = shared->threshold.is_set = false;
	}
	forget_filters(state);
}

static void
explain_collect(CustomScanState *node, List *ancestors, ExplainState *es)
{
	static const char *const modes[] = {[DPP_COLLECT_STREAM] = "reused",
										[DPP_COLLECT_SPOOL] = "stored",
										[DPP_COLLECT_SECOND_RUN] = "second run",
										[DPP_COLLECT_THRESHOLD] = "threshold"};
	CollectState *state = (CollectState *) node;
	List *ids = NIL;

	foreach_ptr(DppOutputSpec, output, state->spec.outputs)
		ids = lappend(ids, psprintf("%d", dpp_match(output->match).filter));
	ExplainPropertyList("Filters", ids, es);
	ExplainPropertyText("Mode", modes[state->spec.mode], es);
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
	CollectState *state = (CollectState *) newNode(sizeof(CollectState), T_CustomScanState);

	state->css.methods = &methods;
	state->spec = *(DppCollectSpec *) dpp_spec_unpack(&dpp_collect_spec, plan->custom_private);
	return (Node *) state;
}

const CustomScanMethods dpp_collect_methods = {"DppCollect", create_collect_state};

static const DppField output_fields[] = {
	DPP_FIELD(DppOutputSpec, match, DPP_NODE),	DPP_FIELD(DppOutputSpec, uses, DPP_INT),
	DPP_FIELD(DppOutputSpec, key, DPP_NODE),	DPP_FIELD(DppOutputSpec, formula, DPP_NODE),
	DPP_FIELD(DppOutputSpec, ranking, DPP_INT), {NULL},
};

static const DppSpecType output_spec = {sizeof(DppOutputSpec), output_fields};

static const DppField collect_fields[] = {
	DPP_FIELD(DppCollectSpec, mode, DPP_INT),
	DPP_FIELD(DppCollectSpec, outputs, DPP_SPECS, &output_spec),
	DPP_FIELD(DppCollectSpec, first_param, DPP_INT),
	DPP_FIELD(DppCollectSpec, is_partial, DPP_BOOL),
	DPP_FIELD(DppCollectSpec, keeps_rows, DPP_BOOL),
	DPP_FIELD(DppCollectSpec, budget, DPP_INT),
	DPP_FIELD(DppCollectSpec, delay, DPP_INT),
	DPP_FIELD(DppCollectSpec, limit, DPP_NODE),
	DPP_FIELD(DppCollectSpec, offset, DPP_NODE),
	{NULL},
};

const DppSpecType dpp_collect_spec = {sizeof(DppCollectSpec), collect_fields};
