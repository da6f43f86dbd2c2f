/*
 * node.c
 *	  What the custom nodes have in common: a child, and parameters to meet in.
 */
#include "postgres.h"

#include "pg_dpp/executor/node.h"

bool
dpp_is_rechecking(const CustomScanState *node)
{
	return node->ss.ps.state->es_epq_active != NULL;
}

/* Starts the child of a node that returns the child's own slots. */
void
dpp_begin_child(CustomScanState *node, int eflags)
{
	PlanState *ps = &node->ss.ps;

	outerPlanState(ps) = ExecInitNode(outerPlan(ps->plan), ps->state, eflags);
	ps->resultops = ExecGetResultSlotOps(outerPlanState(ps), &ps->resultopsfixed);
	ps->resultopsset = true;
}

/* A child with changed parameters rescans itself when it is next called. */
void
dpp_rescan_child(PlanState *child)
{
	if (child->chgParam == NULL)
		ExecReScan(child);
}

void
dpp_param_set(PlanState *node, int param, const void *pointer)
{
	ParamExecData *data = &node->state->es_param_exec_vals[param];

	data->value = PointerGetDatum(pointer);
	data->isnull = pointer == NULL;
}

void *
dpp_param_get(PlanState *node, int param)
{
	return DatumGetPointer(node->state->es_param_exec_vals[param].value);
}

void
dpp_filter_publish(PlanState *node, int param, DppFilter *filter)
{
	static uint32 last_serial;

	filter->serial = ++last_serial;
	dpp_param_set(node, param, filter);
}
