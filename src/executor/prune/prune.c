/*
 * prune.c
 *	  DppPrune: an Append or Merge Append that runs only the children it needs.
 *
 *	Hash Join
 *	  DppPrune					in place of the Append
 *		Scan on sales_march		initialized and run, as the filter has days of March
 *		Scan on sales_april		neither
 *	  Hash
 *		DppCollect				makes the filter
 *
 * The node owns the children, and does all that the server's node would have done,
 * including the server's own pruning at start-up and at each rescan.  The Append
 * remains in the plan as the node's outer plan, since it lists the children and
 * EXPLAIN needs it to name their columns, but it gets no PlanState.  A DppPrune can
 * also stand above a single scan, which is then its only child.
 *
 * A "member" is a child that scans one table of a hierarchy with a sieve.  Other
 * children, such as a subquery in a UNION ALL, always run.
 *
 * This file has the node's methods.  The work is in the others:
 *
 *	children.c				initializing and ending a child
 *	runs.c					starting and rescanning it
 *	append.c, merge.c		returning rows, as an Append or as a Merge Append
 *	claims.c, async.c		the same for a Parallel Append, and for asynchronous scans
 *	pruner.c, pieces.c		which members can be skipped
 *	order.c, ranking.c		which members go first
 *	show.c					EXPLAIN
 */
#include "postgres.h"

#include "access/parallel.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/children.h"
#include "pg_dpp/executor/current_of.h"
#include "pg_dpp/executor/remote.h"

/* One of the node's sieves, for a DppScan below it that has started. */
DppSieve *
dpp_prune_sieve(PlanState *prune, int position)
{
	return ((DppPruner *) list_nth(((DppPruneState *) prune)->pruners, position))->sieve;
}

/* Asked by the DppScan that is running: could any of its table's remaining rows matter? */
bool
dpp_prune_wants_more(PlanState *prune)
{
	DppChild *child = ((DppPruneState *) prune)->current;

	return child->pruner == NULL ||
		   dpp_pruner_keeps(child->pruner, child->position, &child->seen_version);
}

/* What the members cost that pass the filters known so far.  The node must not have started. */
Cost
dpp_prune_cost_left(PlanState *prune)
{
	DppPruneState *state = (DppPruneState *) prune;
	Cost cost = 0;

	Assert(!state->is_running);
	dpp_children_prepare(state);
	foreach_ptr(DppPruner, pruner, state->pruners)
	{
		Bitmapset *left = dpp_pruner_left(pruner);

		for (int i = -1; (i = bms_next_member(left, i)) >= 0;)
			cost += state->pieces[i].cost;
	}
	return cost;
}

/* Lets all rows come from other servers, until a sieve has keys for them. */
static void
clear_remote_keys(DppPruneState *state)
{
	foreach_ptr(DppSieveSpec, sieve, state->spec.sieves)
		dpp_remote_clear(&state->node.css.ss.ps, sieve);
}

/*
 * Under EvalPlanQual no filter applies, and the server's own node runs.  A recheck
 * starts with a copy of the query's parameters, and so with its keys for shards.
 */
static TupleTableSlot *
exec_recheck(PlanState *node)
{
	clear_remote_keys((DppPruneState *) node);
	return ExecProcNode(outerPlanState(node));
}

/* The node's BeginCustomScan. */
static void
begin_prune(CustomScanState *node, EState *estate, int eflags)
{
	DppPruneState *state = (DppPruneState *) node;
	PlanState *ps = &node->ss.ps;

	Assert(!(eflags & EXEC_FLAG_MARK));
	if (dpp_is_rechecking(node))
	{
		dpp_begin_child(node, eflags);
		dpp_remote_confirm(outerPlanState(node), state->spec.sieves, GetUserId(), false);
		ps->ExecProcNode = exec_recheck;
		return;
	}

	state->replaced = outerPlan(ps->plan);
	state->eflags = eflags;
	dpp_sieves_begin(&state->node, state->spec.sieves);
	dpp_param_set(ps, state->spec.param, state);
	clear_remote_keys(state);

	/* The role that fetches may lack a right that this one has. */
	foreach_ptr(Expr, term, state->spec.row_limit)
		state->limit_terms =
			lappend(state->limit_terms, ExecInitExprWithParams(term, estate->es_param_list_info));
	dpp_children_begin(state);
	if (IsA(state->replaced, MergeAppend))
		dpp_merge_begin(state);
	ps->ExecProcNode = state->merge != NULL ? dpp_exec_merge : dpp_exec_append;

	/* Rows come in the children's own slots, whose kind is not known until they are initialized. */
	ps->resultopsset = true;
	ps->resultopsfixed = false;
	if (state->nchildren == 1 && state->children[0].state != NULL)
		ps->resultops = ExecGetResultSlotOps(state->children[0].state, &ps->resultopsfixed);

	/* As for the server's pruning, a worker fills its cold caches before others wait for it. */
	if (IsParallelWorker())
		dpp_children_prepare(state);
	dpp_note_covering_node(node);
}

/* The node's ReScanCustomScan. */
static void
rescan_prune(CustomScanState *node)
{
	if (dpp_is_rechecking(node))
		dpp_rescan_child(outerPlanState(node));
	else
		dpp_children_rescan((DppPruneState *) node);
}

/* The node's EndCustomScan. */
static void
end_prune(CustomScanState *node)
{
	dpp_tally_report(&((DppPruneState *) node)->node.tally);
	dpp_children_end((DppPruneState *) node);
	ExecEndNode(outerPlanState(node));
}

/* Shared memory holds the tally, the claims and the order of the children. */
static Size
estimate_dsm(CustomScanState *node, ParallelContext *context)
{
	DppPruneState *state = (DppPruneState *) node;

	return dpp_tally_size(&state->node.tally) + dpp_claims_size(state) + dpp_order_size(state);
}

/* Finds the node's parts of shared memory, in the leader and in workers alike. */
static void
attach(CustomScanState *node, shm_toc *toc, void *memory)
{
	DppPruneState *state = (DppPruneState *) node;
	char *claims = (char *) memory + dpp_tally_size(&state->node.tally);
	int *turns = (int *) (claims + dpp_claims_size(state));

	dpp_tally_attach(&state->node.tally, memory);
	state->claims = dpp_claims_size(state) > 0 ? (void *) claims : NULL;
	state->toc = IsParallelWorker() ? toc : NULL;
	if (IsParallelWorker())
		dpp_order_adopt(state, turns);
	else
		dpp_order_publish(state, turns);
}

/* Prepares shared memory for the first run. */
static void
initialize_dsm(CustomScanState *node, ParallelContext *context, void *memory)
{
	attach(node, context->toc, memory);
	dpp_claims_clear((DppPruneState *) node);
}

/* Prepares shared memory for another run of a Gather that is rescanned. */
static void
reinitialize_dsm(CustomScanState *node, ParallelContext *context, void *memory)
{
	dpp_claims_clear((DppPruneState *) node);
}

/* Shared memory is about to go. */
static void
shutdown_prune(CustomScanState *node)
{
	DppPruneState *state = (DppPruneState *) node;

	dpp_tally_detach(&state->node.tally);
	state->claims = NULL;
}

/* The node's CreateCustomScanState. */
static Node *
create_prune_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "DppPrune",
		.BeginCustomScan = begin_prune,
		.EndCustomScan = end_prune,
		.ReScanCustomScan = rescan_prune,
		.EstimateDSMCustomScan = estimate_dsm,
		.InitializeDSMCustomScan = initialize_dsm,
		.ReInitializeDSMCustomScan = reinitialize_dsm,
		.InitializeWorkerCustomScan = attach,
		.ShutdownCustomScan = shutdown_prune,
		.ExplainCustomScan = dpp_explain_prune,
	};
	DppPruneState *state = (DppPruneState *) newNode(sizeof(DppPruneState), T_CustomScanState);

	state->node.css.methods = &methods;
	state->spec = *(DppPruneSpec *) dpp_spec_unpack(&dpp_prune_spec, plan->custom_private);
	return (Node *) state;
}

const CustomScanMethods dpp_prune_methods = {"DppPrune", create_prune_state};

static const DppField prune_fields[] = {
	DPP_FIELD(DppPruneSpec, sieves, DPP_SPECS, &dpp_sieve_spec),
	DPP_FIELD(DppPruneSpec, param, DPP_INT),
	DPP_FIELD(DppPruneSpec, reorder, DPP_BOOL),
	DPP_FIELD(DppPruneSpec, may_write, DPP_BOOL),
	DPP_FIELD(DppPruneSpec, skips_jit, DPP_BOOL),
	DPP_FIELD(DppPruneSpec, names_droppable, DPP_BOOL),
	DPP_FIELD(DppPruneSpec, is_read_whole, DPP_BOOL),
	DPP_FIELD(DppPruneSpec, may_stop_early, DPP_BOOL),
	DPP_FIELD(DppPruneSpec, async_turn, DPP_INT),
	DPP_FIELD(DppPruneSpec, sort_key, DPP_NODE),
	DPP_FIELD(DppPruneSpec, row_limit, DPP_NODE),
	DPP_FIELD(DppPruneSpec, child_sieve, DPP_NODE),
	DPP_FIELD(DppPruneSpec, child_parent, DPP_NODE),
	DPP_FIELD(DppPruneSpec, child_waits, DPP_NODE),
	{NULL},
};

const DppSpecType dpp_prune_spec = {sizeof(DppPruneSpec), prune_fields};
