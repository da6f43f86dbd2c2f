/*
 * node.c
 *	  What the custom nodes have in common: a child, and parameters to meet in.
 *
 * A DppCollect in a hash join's build side and a DppPrune in its probe side have no
 * pointer to each other.  The planner gives both the number of an executor parameter,
 * in which the one leaves its filter and the other looks for it.
 */
#include "postgres.h"

#include "pg_dpp/executor/node.h"

/* Is this the copy of the plan that EvalPlanQual runs for one changed row? */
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

/* Leaves a pointer in an executor parameter, for another node of the plan to find. */
void
dpp_param_set(PlanState *node, int param, const void *pointer)
{
	ParamExecData *data = &node->state->es_param_exec_vals[param];

	data->value = PointerGetDatum(pointer);
	data->isnull = pointer == NULL;
}

/* The pointer in an executor parameter.  One that nobody has set is zero, and so NULL. */
void *
dpp_param_get(PlanState *node, int param)
{
	return DatumGetPointer(node->state->es_param_exec_vals[param].value);
}

/* Hands a filter to its consumers.  The serial tells it from an earlier one at its address. */
void
dpp_filter_publish(PlanState *node, int param, DppFilter *filter)
{
	static uint32 last_serial;

	filter->serial = ++last_serial;
	dpp_param_set(node, param, filter);
}
