/*
 * run_first.c
 *	  DppRunFirst: making filters before the plan that needs them starts.
 *
 * Its producers are second runs, which are its custom plans, and at most one
 * spool, which is an input of the join below it.
 */
#include "postgres.h"

#include "pg_dpp/executor.h"

typedef struct RunFirstState
{
	CustomScanState css;
	bool is_running;
} RunFirstState;

static void
run_spool(PlanState *node)
{
	if (node != NULL && IsA(node, CustomScanState) &&
		((CustomScan *) node->plan)->methods == &dpp_collect_methods)
		dpp_collect_run(node);
}

static pg_noinline void
start(RunFirstState *state)
{
	PlanState *child = outerPlanState(state);

	/* Only this tells a spool that its parameters have changed. */
	if (child->chgParam != NULL)
		ExecReScan(child);

	/* The spool may read what the second runs make. */
	foreach_ptr(PlanState, second_run, state->css.custom_ps)
		dpp_collect_run(second_run);
	run_spool(outerPlanState(child));
	run_spool(innerPlanState(child));
	state->is_running = true;
}

static TupleTableSlot *
exec_run_first(PlanState *node)
{
	if (unlikely(!((RunFirstState *) node)->is_running))
		start((RunFirstState *) node);
	return ExecProcNode(outerPlanState(node));
}

static void
begin_run_first(CustomScanState *node, EState *estate, int eflags)
{
	dpp_begin_child(node, eflags);
	node->ss.ps.ExecProcNode = exec_run_first;
	if (dpp_is_rechecking(node))
		return;
	foreach_ptr(Plan, plan, ((CustomScan *) node->ss.ps.plan)->custom_plans)
		node->custom_ps = lappend(
			node->custom_ps,
			ExecInitNode(plan, estate,
						 eflags & ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)));
}

/* A second run keeps its filters unless its parameters change. */
static void
rescan_run_first(CustomScanState *node)
{
	((RunFirstState *) node)->is_running = false;
	foreach_ptr(PlanState, second_run, node->ss.ps.chgParam != NULL ? node->custom_ps : NIL)
		UpdateChangedParamSet(second_run, node->ss.ps.chgParam);
	dpp_rescan_child(outerPlanState(node));
}

static void
end_run_first(CustomScanState *node)
{
	foreach_ptr(PlanState, second_run, node->custom_ps)
		ExecEndNode(second_run);
	ExecEndNode(outerPlanState(node));
}

static Node *
create_run_first_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "DppRunFirst",
		.BeginCustomScan = begin_run_first,
		.EndCustomScan = end_run_first,
		.ReScanCustomScan = rescan_run_first,
	};
	RunFirstState *state = (RunFirstState *) newNode(sizeof(RunFirstState), T_CustomScanState);

	state->css.methods = &methods;
	return (Node *) state;
}

const CustomScanMethods dpp_run_first_methods = {"DppRunFirst", create_run_first_state};
