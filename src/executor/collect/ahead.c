/*
 * ahead.c
 *	  Getting keys sooner than the plan would bring them.
 *
 * A spool reads its child to the end and stores the rows for its join.  A second
 * run reads a copy, and throws the rows away.  A delayed stream is a hash join's
 * build that turns into a spool if the join looks long for its first probe row.
 *
 * The last two start inside a consumer, which polls the filter's channel.  The
 * consumer is then between two pages or partitions, in another part of the plan.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "pg_dpp/executor/collecting.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/settings.h"

/* What reading a buffer costs, in rows of a second run's budget. */
#define ROWS_PER_BUFFER 10

static void
give_up(DppCollectState *state)
{
	dpp_stats_add(DPP_STAT_GAVE_UP, 1);
	dpp_outputs_forget(state);
}

/*
 * Gives a second run's scans their budget.  Returns false if a value in their
 * conditions fails.  One that does not is stable, and will not fail for a row.
 */
static bool
prepare_scans(DppCollectState *state)
{
	state->pages = (DppPageBudget){.pages_left = state->spec.max_pages > 0 ? state->spec.max_pages :
																			 PG_INT64_MAX};
	dpp_param_set(&state->css.ss.ps, state->spec.budget_param, &state->pages);
	dpp_scope_reset(state->scope);
	for (int i = 0; i < list_length(state->spec.values); i++)
	{
		Expr *expr = list_nth(state->spec.values, i);

		if (dpp_names_dropped_object((Node *) expr, NULL))
			return false;
		if (i == list_length(state->values))
		{
			MemoryContext old = MemoryContextSwitchTo(state->scope->context);

			state->values = lappend(state->values, dpp_scope_value(state->scope, expr));
			MemoryContextSwitchTo(old);
		}
		if (!dpp_value_get(list_nth(state->values, i)))
			return false;
	}
	return true;
}

/* Reads all rows of a second run.  Returns false if that is more work than its budget allows. */
static bool
read_within_budget(DppCollectState *state)
{
	int64 buffers_before = dpp_buffers_used();

	for (;;)
	{
		TupleTableSlot *row = dpp_collect_next(&state->css.ss.ps);
		int64 work = state->rows + ROWS_PER_BUFFER * (dpp_buffers_used() - buffers_before);

		/* A scan that has spent the pages ends early, so keys may be missing. */
		if (state->pages.is_spent || TupIsNull(row))
			return !state->pages.is_spent;
		if (state->spec.max_rows > 0 && work > state->spec.max_rows)
			return false;
	}
}

/* Makes the filters, and returns no row.  What cost too much once is not tried again. */
TupleTableSlot *
dpp_exec_second_run(PlanState *node)
{
	DppCollectState *state = (DppCollectState *) node;

	if (state->has_finished || state->gave_up)
		return NULL;

	DppTimer timer = dpp_timer_start(DPP_STAT_EXEC_TIME);

	state->gave_up = !prepare_scans(state) || !read_within_budget(state);
	dpp_timer_stop(&timer);
	if (state->gave_up)
		give_up(state);
	return NULL;
}

/* Looks for one row, within a budget of a few pages.  The answer holds for the whole query. */
TupleTableSlot *
dpp_exec_witness(PlanState *node)
{
	DppCollectState *state = (DppCollectState *) node;

	if (!state->has_started && prepare_scans(state))
	{
		TupleTableSlot *row = ExecProcNode(outerPlanState(node));

		state->rows = TupIsNull(row) ? 0 : 1;
	}
	state->has_started = true;
	return NULL;
}

/* Is the node a witness, and does it find a row? */
bool
dpp_collect_finds_row(PlanState *node)
{
	DppCollectState *state = (DppCollectState *) node;

	if (state->spec.mode != DPP_COLLECT_WITNESS)
		return false;
	ExecProcNode(node);
	return state->rows > 0;
}

static void
create_store(DppCollectState *state, int kilobytes)
{
	MemoryContext old = MemoryContextSwitchTo(state->store_context);

	state->store = tuplestore_begin_heap(false, false, kilobytes);
	tuplestore_alloc_read_pointer(state->store, EXEC_FLAG_REWIND);
	MemoryContextSwitchTo(old);
	state->gave_up = false;
}

/*
 * Stores the child's rows.  If they are too many, the filters are given up, and the rest is left.
 * Under temp_file_limit they are too many when they fill work_mem, as a file could make the query fail.
 */
static void
fill_store(DppCollectState *state)
{
	PlanState *node = &state->css.ss.ps;
	bool avoids_files = temp_file_limit >= 0 &&
						(state->spec.max_rows > 0 || state->spec.mode == DPP_COLLECT_STREAM);

	create_store(state, avoids_files ? MAX_KILOBYTES : work_mem);
	for (TupleTableSlot *row = dpp_collect_next(node); !TupIsNull(row);
		 row = dpp_collect_next(node))
	{
		tuplestore_puttupleslot(state->store, row);
		state->gave_up =
			state->rows == state->spec.max_rows ||
			(avoids_files &&
			 MemoryContextMemAllocated(state->store_context, true) / 1024 > (Size) work_mem);
		if (!state->gave_up)
			continue;
		give_up(state);
		break;
	}
}

/* The same when no parent has asked for a row.  EXPLAIN still charges the time to this node. */
static void
fill_store_ahead(DppCollectState *state)
{
	DppNodeInstrumentation *instrument = state->css.ss.ps.instrument;

	if (instrument != NULL)
		InstrStartNode(instrument);
	fill_store(state);
	if (instrument != NULL)
		InstrStopNode(instrument, 0);
}

/* EvalPlanQual wants only the plan's first row, and a later one might fail.  So it reads no row ahead. */
static TupleTableSlot *
store_one_row(DppCollectState *state)
{
	TupleTableSlot *row = state->has_finished ? NULL : dpp_collect_next(&state->css.ss.ps);

	if (TupIsNull(row))
		return NULL;
	tuplestore_puttupleslot(state->store, row);
	return ExecCopySlot(state->stored_row, row);
}

/* A spool that gave up returns what it has stored, and then the child's other rows. */
TupleTableSlot *
dpp_exec_spool(PlanState *node)
{
	DppCollectState *state = (DppCollectState *) node;
	bool is_rechecking = dpp_is_rechecking(&state->css);

	CHECK_FOR_INTERRUPTS();
	if (state->store == NULL && is_rechecking)
		create_store(state, work_mem);
	else if (state->store == NULL)
		fill_store(state);
	if (!tuplestore_ateof(state->store) &&
		tuplestore_gettupleslot(state->store, true, false, state->stored_row))
		return state->stored_row;
	if (is_rechecking)
		return store_one_row(state);
	return state->gave_up ? ExecProcNode(outerPlanState(node)) : NULL;
}

/* Returns the stored rows if the build was run ahead, and else passes its child's rows on. */
TupleTableSlot *
dpp_exec_delayed_stream(PlanState *node)
{
	return ((DppCollectState *) node)->store != NULL ? dpp_exec_spool(node) :
													   dpp_collect_next(node);
}

/* A consumer has asked for a filter. */
static void
run_if_due(DppChannel *channel)
{
	DppCollectState *state = ((DppOutput *) channel)->state;

	if (state->has_started || state->store != NULL || dpp_buffers_used() < state->due)
		return;

	EState *estate = state->css.ss.ps.state;
	MemoryContext old = MemoryContextSwitchTo(estate->es_query_cxt);
	ScanDirection direction = estate->es_direction;

	/* The consumer may be in a FETCH BACKWARD. */
	estate->es_direction = ForwardScanDirection;
	if (state->spec.mode == DPP_COLLECT_SECOND_RUN)
		ExecProcNode(&state->css.ss.ps);
	else
		fill_store_ahead(state);
	estate->es_direction = direction;
	MemoryContextSwitchTo(old);
}

/* Lets the consumers start the node.  The buffers of earlier runs with the same keys count too. */
static void
wait_until_due(DppCollectState *state)
{
	if (state->due == 0)
		state->due = dpp_buffers_used() + state->spec.delay;
	for (DppOutput *output = state->outputs; output < state->outputs + state->noutputs; output++)
	{
		output->channel.poll = run_if_due;
		dpp_param_set(&state->css.ss.ps, output->param + 1, &output->channel);
	}
}

/* Might dpp_collect_run() read a stream before its join does, at once or later? */
bool
dpp_collect_may_run_ahead(const PlanState *node, bool is_due)
{
	int delay = ((const DppCollectState *) node)->spec.delay;

	return delay == DPP_AT_ONCE || (delay > 0 && (is_due || delay != DPP_NEVER_DUE));
}

/* Withdraws the filters of a stream that its join will rescan when it needs the rows, if ever. */
void
dpp_collect_withdraw(PlanState *node)
{
	dpp_outputs_forget((DppCollectState *) node);
}

/*
 * For a DppRunFirst, before its join starts a run.  Withdraws the filters if their
 * parameters have changed, and has them made now, or when they are due.  With
 * "is_due", a delayed stream does not wait.
 */
void
dpp_collect_run(PlanState *node, bool is_due)
{
	DppCollectState *state = (DppCollectState *) node;
	bool is_second_run = state->spec.mode == DPP_COLLECT_SECOND_RUN;

	if (node->chgParam != NULL)
		ExecReScan(node);
	if (state->has_started || state->store != NULL || (is_second_run && state->gave_up) ||
		dpp_is_rechecking(&state->css))
		return;
	if (state->spec.delay != DPP_AT_ONCE && !(is_due && state->spec.delay > 0))
	{
		if (is_second_run || (state->spec.delay > 0 && state->spec.delay != DPP_NEVER_DUE))
			wait_until_due(state);
	}
	else if (is_second_run)
		ExecProcNode(node);
	else
		fill_store_ahead(state);
}
