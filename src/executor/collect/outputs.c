/*
 * outputs.c
 *	  The filters of a DppCollect, from its first row until they are withdrawn.
 *
 * Under a Parallel Hash each participant sees only some rows.  It leaves its
 * part in shared memory before it reports the end of them, and the join's own
 * barrier keeps every consumer from starting until all have done so.  The first
 * consumer in each process then merges the parts.  Nobody waits for anybody.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "pg_dpp/executor/collecting.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/settings.h"

typedef struct Part
{
	dsa_pointer next;
	char filter[FLEXIBLE_ARRAY_MEMBER];
} Part;

static DppBuilder *
create_builder(const DppOutput *output)
{
	return dpp_builder_create(output->keys->order, output->spec->uses,
							  (Size) dpp_filter_memory_limit * 1024);
}

/* The first consumer in each process makes the whole filter from the participants' parts. */
static void
merge_parts(DppChannel *channel)
{
	DppOutput *output = (DppOutput *) channel;
	DppCollectState *state = output->state;

	dpp_param_set(&state->css.ss.ps, output->param + 1, NULL);
	if (output->shared->is_spoiled || output->keys == NULL)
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

/* Leaves this participant's keys in shared memory. */
static void
share_part(DppOutput *output)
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
has_parts(const DppOutput *output)
{
	return output->shared != NULL && output->state->spec.mode == DPP_COLLECT_STREAM;
}

/* Withdraws the filters, which consumers take as passing everything. */
void
dpp_outputs_forget(DppCollectState *state)
{
	for (DppOutput *output = state->outputs; output < state->outputs + state->noutputs; output++)
	{
		dpp_param_set(&state->css.ss.ps, output->param, NULL);
		dpp_param_set(&state->css.ss.ps, output->param + 1,
					  has_parts(output) ? &output->channel : NULL);
	}
	MemoryContextReset(state->context);
	state->has_started = state->has_finished = false;
	state->rows = state->due = 0;
}

/* How many rows a Limit takes from its child, or zero if that is not known. */
static int64
rows_wanted(DppCollectState *state)
{
	int64 rows = state->spec.limit == NULL ? 1 : 0;

	dpp_scope_reset(state->scope);
	for (int i = 0; i < 2; i++)
	{
		Expr *expr = i == 0 ? state->spec.limit : state->spec.offset;

		if (expr == NULL)
			continue;
		if (state->counts[i] == NULL)
			state->counts[i] = dpp_scope_value(state->scope, expr);

		DppValue *value = state->counts[i];

		if (!dpp_value_get(value) || value->isnull || DatumGetInt64(value->datum) < 0 ||
			DatumGetInt64(value->datum) > PG_INT32_MAX)
			return 0;
		rows += DatumGetInt64(value->datum);
	}
	return rows;
}

static bool
has_lost_type(const DppOutputSpec *spec)
{
	return dpp_names_dropped_object((Node *) spec->match, NULL) ||
		   dpp_names_dropped_object((Node *) spec->key, NULL) ||
		   dpp_names_dropped_object((Node *) spec->formula, NULL);
}

/* Prepares for the first row of a run. */
void
dpp_outputs_start(DppCollectState *state)
{
	MemoryContext old = MemoryContextSwitchTo(state->context);

	/* A child of the context, so that it can go when the filters are made. */
	state->builders =
		AllocSetContextCreate(state->context, "pg_dpp builders", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(state->builders);
	for (DppOutput *output = state->outputs; output < state->outputs + state->noutputs; output++)
	{
		if (has_lost_type(output->spec))
		{
			output->keys = NULL;
			output->builder = NULL;
		}
		if (output->keys == NULL)
			continue;
		if (state->spec.mode != DPP_COLLECT_THRESHOLD)
			output->builder = create_builder(output);
		else
			output->threshold = dpp_threshold_create(
				&state->css.ss.ps, output->param, output->keys->order, output->spec->ranking,
				rows_wanted(state), state->spec.counts_keys,
				output->shared != NULL ? &output->shared->threshold : NULL);
	}
	state->has_started = true;
	MemoryContextSwitchTo(old);
}

/* A filter that lacks one row's key would lose rows, so it is given up then. */
static inline void
add_row(DppCollectState *state, TupleTableSlot *row)
{
	state->rows++;
	for (DppOutput *output = state->outputs; output < state->outputs + state->noutputs; output++)
		if (output->builder != NULL && (state->rows == output->spec->max_rows ||
										!dpp_keys_add(output->keys, row, output->builder)))
			output->builder = NULL;
}

/* Hands the filters to their consumers. */
static pg_noinline void
finish_filters(DppCollectState *state)
{
	for (DppOutput *output = state->outputs; output < state->outputs + state->noutputs; output++)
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

/* Returns the child's next row, with its keys noted.  After the last, the filters are there. */
TupleTableSlot *
dpp_collect_next(PlanState *node)
{
	DppCollectState *state = (DppCollectState *) node;

	if (unlikely(!state->has_started))
		dpp_outputs_start(state);

	TupleTableSlot *row = ExecProcNode(outerPlanState(node));

	if (likely(!TupIsNull(row)))
		add_row(state, row);
	else if (!state->has_finished)
		finish_filters(state);
	return row;
}

void
dpp_outputs_create(DppCollectState *state)
{
	state->scope = dpp_scope_create(&state->css.ss.ps);
	state->outputs = palloc0(sizeof(DppOutput) * list_length(state->spec.outputs));
	foreach_ptr(DppOutputSpec, spec, state->spec.outputs)
		state->outputs[state->noutputs++] =
			(DppOutput){{merge_parts},
						state,
						spec,
						dpp_filter_param(state->spec.first_param, dpp_match(spec->match).filter),
						has_lost_type(spec) ? NULL : dpp_keys_create(state->scope, spec)};
}

/* Empties the shared memory for another run, when no worker is attached. */
void
dpp_outputs_free_shared(DppCollectState *state)
{
	for (int i = 0; i < state->noutputs && state->area != NULL; i++)
	{
		DppSharedOutput *shared = state->outputs[i].shared;

		while (DsaPointerIsValid(shared->parts))
		{
			dsa_pointer part = shared->parts;

			shared->parts = ((Part *) dsa_get_address(state->area, part))->next;
			dsa_free(state->area, part);
		}
		shared->is_spoiled = shared->threshold.is_set = false;
	}
}
