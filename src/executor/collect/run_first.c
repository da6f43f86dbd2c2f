/*
 * run_first.c
 *	  DppRunFirst: making filters before the plan that needs them starts.
 *
 *	DppRunFirst
 *	  Merge Join
 *		Sort
 *		  DppPrune		needs its filter before the join asks the other side
 *		DppCollect		a spool: it is made to read its rows now
 *	  DppCollect		a second run, which nothing else would start
 *
 * Above a Gather it may then find that too little is left for workers; see
 * planner/weigh/workers.c.
 */
#include "postgres.h"

#include "pg_dpp/executor/collect.h"
#include "pg_dpp/executor/current_of.h"
#include "pg_dpp/executor/prune.h"

typedef struct RunFirstState
{
	CustomScanState css;
	DppRunFirstSpec spec;
	bool is_running;
	bool spared_workers;
} RunFirstState;

/*
 * Minds the DppCollect on one input of a join, if there is one.  Rescanning a Hash can compute
 * the keys of an index, which may fail.  So that is left to the join, unless we are to read it.
 */
static void
run_input(PlanState *input, bool is_due)
{
	PlanState *collect = input != NULL && IsA(input, HashState) ? outerPlanState(input) : input;

	if (!dpp_is_custom_node(collect, &dpp_collect_methods))
		return;
	if (collect != input && input->chgParam != NULL)
	{
		if (!dpp_collect_may_run_ahead(collect, is_due))
		{
			dpp_collect_withdraw(collect);
			return;
		}
		ExecReScan(input);
	}
	dpp_collect_run(collect, is_due);
}

static bool
needs_no_workers(const RunFirstState *state)
{
	PlanState *node = outerPlanState(state);

	if (state->spec.leader_limit == 0 || !node->state->es_use_parallel_mode)
		return false;
	while (node != NULL && !dpp_is_custom_node(node, &dpp_prune_methods))
		node = outerPlanState(node);
	return node != NULL && dpp_prune_cost_left(node) <= state->spec.leader_limit;
}

/* A Gather asks for workers only in its first call. */
static TupleTableSlot *
start_without_workers(PlanState *gather)
{
	gather->state->es_use_parallel_mode = false;

	TupleTableSlot *row = ExecProcNode(gather);

	gather->state->es_use_parallel_mode = true;
	return row;
}

/* Returns the child's first row. */
static pg_noinline TupleTableSlot *
start(RunFirstState *state)
{
	PlanState *child = outerPlanState(state);

	/* Only this tells the inputs that their parameters have changed. */
	if (child->chgParam != NULL)
		ExecReScan(child);

	/* The spool may read what the second runs make. */
	bool has_probe_row = false;

	foreach_ptr(PlanState, second_run, state->css.custom_ps)
	{
		dpp_collect_run(second_run, false);
		has_probe_row |= dpp_collect_finds_row(second_run);
	}
	run_input(outerPlanState(child), false);
	run_input(innerPlanState(child), has_probe_row);
	state->is_running = true;
	state->spared_workers = needs_no_workers(state);
	return state->spared_workers ? start_without_workers(child) : ExecProcNode(child);
}

static TupleTableSlot *
exec_run_first(PlanState *node)
{
	if (unlikely(!((RunFirstState *) node)->is_running))
		return start((RunFirstState *) node);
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
	dpp_note_covering_node(node);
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

static void
explain_run_first(CustomScanState *node, List *ancestors, ExplainState *es)
{
	RunFirstState *state = (RunFirstState *) node;

	if (es->analyze && (state->spared_workers || es->format != EXPLAIN_FORMAT_TEXT))
		ExplainPropertyBool("Workers Spared", state->spared_workers, es);
}

static Node *
create_run_first_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "DppRunFirst",
		.BeginCustomScan = begin_run_first,
		.EndCustomScan = end_run_first,
		.ReScanCustomScan = rescan_run_first,
		.ExplainCustomScan = explain_run_first,
	};
	RunFirstState *state = (RunFirstState *) newNode(sizeof(RunFirstState), T_CustomScanState);

	state->css.methods = &methods;
	state->spec = *(DppRunFirstSpec *) dpp_spec_unpack(&dpp_run_first_spec, plan->custom_private);
	return (Node *) state;
}

const CustomScanMethods dpp_run_first_methods = {"DppRunFirst", create_run_first_state};

static const DppField run_first_fields[] = {
	DPP_FIELD(DppRunFirstSpec, leader_limit, DPP_INT),
	{NULL},
};

const DppSpecType dpp_run_first_spec = {sizeof(DppRunFirstSpec), run_first_fields};
