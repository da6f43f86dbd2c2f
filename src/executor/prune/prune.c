/*
 * prune.c
 *	  DppPrune: switching off the children of an Append, or a single scan.
 *
 * A child is switched off by replacing its ExecProcNode with one that returns
 * no row.  That works the same under Append, MergeAppend and Parallel Append,
 * leaves core's own pruning alone, and costs the other children nothing.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/execAsync.h"
#include "executor/execPartition.h"
#include "foreign/fdwapi.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/pieces.h"
#include "pg_dpp/executor/prune.h"
#include "pg_dpp/shards.h"

/* Tests that keep changing to no effect are looked at ever more rarely, down to this. */
#define MAX_IGNORED_CHANGES 64

typedef struct Child
{
	PlanState *node;
	int position;			   /* in the Append */
	ExecProcNodeMtd unstarted; /* what ExecProcNode is until it is first called */
	FdwRoutine *routine;	   /* its own, while an asynchronous child is switched off */
	FdwRoutine *silenced;
} Child;

/* The children that belong to one sieve. */
typedef struct ChildGroup
{
	struct PruneState *state;
	DppSieve *sieve;
	int count;
	Child *children;
	DppPiece *pieces;
	int from;		/* core's pruning leaves this run no child before this one, */
	int to;			/* and none from this one on */
	uint64 version; /* of the regions at the start of the last run */
	int ignore;		/* this many more changes */
	int futile_changes;
} ChildGroup;

typedef struct PruneState
{
	DppSieveNode node;
	DppPruneSpec spec;
	int ngroups;
	ChildGroup *groups;
	bool is_running;
	bool is_settled;
} PruneState;

static TupleTableSlot *
return_no_row(PlanState *node)
{
	return NULL;
}

static void
request_no_row(AsyncRequest *request)
{
	ExecAsyncRequestDone(request, NULL);
}

bool
dpp_is_switched_off(const PlanState *node)
{
	return node->ExecProcNode == return_no_row;
}

DppSieve *
dpp_prune_sieve(PlanState *prune, int position)
{
	return ((PruneState *) prune)->groups[position].sieve;
}

static PlanState **
child_states(PruneState *state, int *count)
{
	PlanState **below = &outerPlanState(state);

	*count = 1;
	if (IsA(*below, AppendState))
	{
		*count = ((AppendState *) *below)->as_nplans;
		return ((AppendState *) *below)->appendplans;
	}
	if (IsA(*below, MergeAppendState))
	{
		*count = ((MergeAppendState *) *below)->ms_nplans;
		return ((MergeAppendState *) *below)->mergeplans;
	}
	return below;
}

/* Core's own pruning by parameters, if it has any. */
static PartitionPruneState *
core_pruning(PruneState *state)
{
	PlanState *below = outerPlanState(state);
	PartitionPruneState *pruning = NULL;

	if (IsA(below, AppendState))
		pruning = ((AppendState *) below)->as_prune_state;
	else if (IsA(below, MergeAppendState))
		pruning = ((MergeAppendState *) below)->ms_prune_state;
	return pruning != NULL && pruning->do_exec_prune ? pruning : NULL;
}

/* A child is a scan, perhaps under a Sort or a Result. */
static ScanState *
scan_of(PlanState *node)
{
	while (IsA(node, SortState) || IsA(node, ResultState))
		node = outerPlanState(node);
	return (ScanState *) node;
}

static bool
is_sequential(const ScanState *scan)
{
	return IsA(scan, SeqScanState) || IsA(scan, CustomScanState);
}

/*
 * An Append rescans all its children, and a sequential scan that has once begun
 * then asks the kernel for its table's size.  A closed one begins anew if it runs.
 */
static void
close_scan(ScanState *scan)
{
	if (!IsA(scan, SeqScanState) || scan->ps.plan->parallel_aware ||
		scan->ss_currentScanDesc == NULL)
		return;
	ExecClearTuple(scan->ss_ScanTupleSlot);
	table_endscan(scan->ss_currentScanDesc);
	scan->ss_currentScanDesc = NULL;
}

static void
switch_off(ChildGroup *group, int i)
{
	Child *child = &group->children[i];
	bool has_started = child->node->ExecProcNode != child->unstarted;

	if (child->node->async_capable)
	{
		ForeignScanState *scan = castNode(ForeignScanState, child->node);

		/* Its request may be under way, and nothing tells. */
		if (group->state->is_running)
			return;
		child->routine = scan->fdwroutine;
		if (child->silenced == NULL)
			child->silenced =
				MemoryContextAlloc(child->node->state->es_query_cxt, sizeof(FdwRoutine));
		*child->silenced = *child->routine;
		child->silenced->ForeignAsyncRequest = request_no_row;
		scan->fdwroutine = child->silenced;
	}
	if (!group->state->is_running)
		close_scan(scan_of(child->node));
	child->node->ExecProcNode = return_no_row;
	if (!has_started)
	{
		group->pieces[i].excluded_by->counters[DPP_COUNT_PARTITIONS]++;
		group->state->node.tally.rows[0][DPP_COUNT_PARTITIONS]++;
	}
}

static void
switch_on(Child *child)
{
	ExecSetExecProcNode(child->node, child->node->ExecProcNodeReal);
	child->unstarted = child->node->ExecProcNode;
	if (child->routine != NULL)
		((ForeignScanState *) child->node)->fdwroutine = child->routine;
	child->routine = NULL;
}

static void
switch_off_excluded(ChildGroup *group)
{
	for (int i = group->from; i < group->to; i++)
		if (group->pieces[i].excluded_by != NULL && !dpp_is_switched_off(group->children[i].node))
			switch_off(group, i);
}

static void
tests_changed(void *arg)
{
	ChildGroup *group = arg;

	if (!group->state->is_running || group->ignore-- > 0)
		return;
	if (dpp_pieces_exclude(group->sieve, group->pieces + group->from, group->to - group->from))
	{
		switch_off_excluded(group);
		group->ignore = group->futile_changes = 0;
	}
	else
		group->ignore = group->futile_changes++ / 4;
	group->ignore = Min(group->ignore, MAX_IGNORED_CHANGES);
}

/* Core's pruning at start-up has left out some children, but kept their order. */
static void
create_groups(PruneState *state)
{
	DppPruneSpec *spec = &state->spec;
	int nchildren;
	PlanState **children = child_states(state, &nchildren);

	state->ngroups = list_length(spec->sieves);
	state->groups = palloc0(sizeof(ChildGroup) * state->ngroups);
	foreach_int(position, spec->child_sieve)
		state->groups[position].count++;
	for (int i = 0; i < state->ngroups; i++)
	{
		ChildGroup *group = &state->groups[i];

		*group = (ChildGroup){state, dpp_sieve_create(&state->node, list_nth(spec->sieves, i)), 0,
							  palloc0(sizeof(Child) * group->count),
							  palloc0(sizeof(DppPiece) * group->count)};
		group->sieve->on_change = tests_changed;
		group->sieve->on_change_arg = group;
	}

	for (int i = 0, next = 0; i < nchildren; i++)
	{
		int listed = next;

		while (listed < list_length(spec->child_ids) &&
			   list_nth_int(spec->child_ids, listed) != children[i]->plan->plan_node_id)
			listed++;
		if (listed == list_length(spec->child_ids))
			continue;

		ChildGroup *group = &state->groups[list_nth_int(spec->child_sieve, listed)];

		group->children[group->count] = (Child){children[i], i};
		group->pieces[group->count++] = (DppPiece){
			scan_of(children[i])->ss_currentRelation, list_nth_oid(spec->child_parent, listed),
			children[i]->plan->total_cost, is_sequential(scan_of(children[i]))};
		next = listed + 1;
	}
}

/* Lets the Append visit the most promising partitions first. */
static void
reorder_children(PruneState *state)
{
	AppendState *append = (AppendState *) outerPlanState(state);
	ChildGroup *group = &state->groups[0];
	DppSieve *sieve = group->sieve;

	if (state->ngroups != 1 || sieve->ranking == 0 || group->count != append->as_nplans ||
		append->as_nasyncplans > 0 || core_pruning(state) != NULL)
		return;

	MemoryContext old = MemoryContextSwitchTo(sieve->scratch);
	DppRanked *ranked = palloc(sizeof(DppRanked) * group->count);

	for (int i = 0; i < group->count; i++)
		ranked[i] = dpp_rank_piece(sieve, &group->pieces[i], i);
	dpp_rank_sort(sieve, ranked, group->count);
	for (int i = 0; i < group->count; i++)
		append->appendplans[i] = group->children[ranked[i].position].node;
	MemoryContextSwitchTo(old);
}

/* How many of a group's children lie before a position in the Append. */
static int
children_before(const ChildGroup *group, int position)
{
	int low = 0;

	for (int high = group->count; low < high;)
	{
		int middle = (low + high) / 2;

		if (group->children[middle].position < position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
start_group(ChildGroup *group)
{
	DppSieve *sieve = group->sieve;
	uint64 old_version = sieve->version;

	dpp_sieve_refresh(sieve);

	/* If the regions are those of the whole last run, so is the verdict. */
	PartitionPruneState *pruning = core_pruning(group->state);
	bool is_same =
		sieve->version == old_version && sieve->version == group->version && pruning == NULL;

	/* A run that core narrows to a few children must not cost a look at each of the others. */
	Bitmapset *matching = pruning != NULL ? ExecFindMatchingSubPlans(pruning, false, NULL) : NULL;
	int next = bms_next_member(matching, -1);

	group->from = children_before(group, next);
	group->to =
		pruning != NULL ? children_before(group, bms_prev_member(matching, -1) + 1) : group->count;
	for (int i = group->from; i < group->to; i++)
	{
		DppPiece *piece = &group->pieces[i];

		while (next >= 0 && next < group->children[i].position)
			next = bms_next_member(matching, next);
		piece->is_ignored = pruning != NULL && next != group->children[i].position;
		if (!is_same)
			piece->excluded_by = NULL;
		if (piece->is_ignored)
			continue;
		switch_on(&group->children[i]);

		PlanState *scan = &scan_of(group->children[i].node)->ps;

		/* Without a changed parameter, postgres_fdw would rewind its cursor for the old keys. */
		if (!is_same && sieve->spec->remote_columns != NIL && group->version != 0 &&
			IsA(scan, ForeignScanState))
			scan->chgParam = bms_add_member(scan->chgParam, group->state->spec.param);
	}
	bms_free(matching);
	if (!is_same)
		dpp_pieces_exclude(sieve, group->pieces + group->from, group->to - group->from);
	switch_off_excluded(group);
	group->version = sieve->version;
	group->ignore = group->futile_changes = 0;
}

static pg_noinline void
refresh(PruneState *state)
{
	MemoryContext old = MemoryContextSwitchTo(state->node.css.ss.ps.state->es_query_cxt);
	bool is_first = state->node.tally.rows[0][DPP_COUNT_RUNS] == 0;

	if (state->groups == NULL)
		create_groups(state);

	state->is_settled = true;
	for (int i = 0; i < state->ngroups; i++)
	{
		if (state->is_running)
			dpp_sieve_refresh(state->groups[i].sieve);
		else
			start_group(&state->groups[i]);
		state->is_settled &= state->groups[i].sieve->is_settled;
	}

	if (is_first && state->spec.reorder)
		reorder_children(state);
	state->node.tally.rows[0][DPP_COUNT_RUNS] += !state->is_running;
	state->is_running = true;
	MemoryContextSwitchTo(old);
}

/* What the children cost that pass the filters known so far.  The node must not have started. */
Cost
dpp_prune_cost_left(PlanState *prune)
{
	PruneState *state = (PruneState *) prune;
	MemoryContext old = MemoryContextSwitchTo(prune->state->es_query_cxt);
	Cost cost = 0;

	Assert(!state->is_running);
	if (state->groups == NULL)
		create_groups(state);
	for (ChildGroup *group = state->groups; group < state->groups + state->ngroups; group++)
	{
		dpp_sieve_refresh(group->sieve);
		dpp_pieces_exclude(group->sieve, group->pieces, group->count);
		for (int i = 0; i < group->count; i++)
			cost += group->pieces[i].excluded_by == NULL ? group->pieces[i].cost : 0;
	}
	MemoryContextSwitchTo(old);
	return cost;
}

static TupleTableSlot *
exec_prune(PlanState *node)
{
	PruneState *state = (PruneState *) node;

	if (unlikely(!state->is_settled))
		refresh(state);

	TupleTableSlot *slot = ExecProcNode(outerPlanState(node));

	if (unlikely(TupIsNull(slot)))
		dpp_tally_flush(&state->node.tally);
	return slot;
}

/* A recheck starts with a copy of the query's parameters, and so with its keys for remote scans. */
static TupleTableSlot *
exec_recheck(PlanState *node)
{
	foreach_ptr(DppSieveSpec, sieve, ((PruneState *) node)->spec.sieves)
		dpp_remote_clear(node, sieve);
	return ExecProcNode(outerPlanState(node));
}

static void
begin_prune(CustomScanState *node, EState *estate, int eflags)
{
	PruneState *state = (PruneState *) node;

	int jit_flags = estate->es_jit_flags;

	if (state->spec.skips_jit)
		estate->es_jit_flags = 0;
	dpp_begin_child(node, eflags);
	estate->es_jit_flags = jit_flags;
	node->ss.ps.ExecProcNode = dpp_is_rechecking(node) ? exec_recheck : exec_prune;
	if (dpp_is_rechecking(node))
		return;

	dpp_tally_init(&state->node.tally, state->spec.sieves);
	dpp_param_set(&node->ss.ps, state->spec.param, state);
	foreach_ptr(DppSieveSpec, sieve, state->spec.sieves)
		dpp_remote_clear(&node->ss.ps, sieve);

	/* Like core's pruning, a worker fills its cold caches before it takes on a share of the work. */
	if (!IsParallelWorker())
		return;
	create_groups(state);
	for (ChildGroup *group = state->groups; group < state->groups + state->ngroups; group++)
		for (int i = 0; i < group->count; i++)
			dpp_piece_load(group->sieve, &group->pieces[i]);
}

static void
rescan_prune(CustomScanState *node)
{
	PruneState *state = (PruneState *) node;

	state->is_running = state->is_settled = false;
	for (int i = 0; i < state->ngroups; i++)
		dpp_sieve_restart(state->groups[i].sieve);
	dpp_rescan_child(outerPlanState(node));
}

static void
end_prune(CustomScanState *node)
{
	dpp_tally_report(&((PruneState *) node)->node.tally);
	ExecEndNode(outerPlanState(node));
}

static Size
estimate_dsm(CustomScanState *node, ParallelContext *context)
{
	return dpp_tally_size(&((PruneState *) node)->node.tally);
}

static void
initialize_dsm(CustomScanState *node, ParallelContext *context, void *memory)
{
	dpp_tally_attach(&((PruneState *) node)->node.tally, memory);
}

static void
initialize_worker(CustomScanState *node, shm_toc *toc, void *memory)
{
	dpp_tally_attach(&((PruneState *) node)->node.tally, memory);
}

static void
shutdown_prune(CustomScanState *node)
{
	dpp_tally_detach(&((PruneState *) node)->node.tally);
}

static void
explain_prune(CustomScanState *node, List *ancestors, ExplainState *es)
{
	PruneState *state = (PruneState *) node;
	const uint64 *counters = state->node.tally.rows[0];
	uint64 runs = Max(counters[DPP_COUNT_RUNS], 1);
	uint64 pruned = (counters[DPP_COUNT_PARTITIONS] + runs / 2) / runs;
	int total;

	child_states(state, &total);
	if (es->analyze && es->format == EXPLAIN_FORMAT_TEXT)
		ExplainPropertyText("Partitions Pruned", psprintf(UINT64_FORMAT " of %d", pruned, total),
							es);
	else if (es->analyze)
	{
		ExplainPropertyUInteger("Partitions Pruned", NULL, pruned, es);
		ExplainPropertyInteger("Partitions Total", NULL, total, es);
	}
	dpp_explain_conjuncts(&state->node, ancestors, es);
}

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
		.InitializeWorkerCustomScan = initialize_worker,
		.ShutdownCustomScan = shutdown_prune,
		.ExplainCustomScan = explain_prune,
	};
	PruneState *state = (PruneState *) newNode(sizeof(PruneState), T_CustomScanState);

	state->node.css.methods = &methods;
	state->spec = *(DppPruneSpec *) dpp_spec_unpack(&dpp_prune_spec, plan->custom_private);
	return (Node *) state;
}

const CustomScanMethods dpp_prune_methods = {"DppPrune", create_prune_state};

static const DppField prune_fields[] = {
	DPP_FIELD(DppPruneSpec, sieves, DPP_SPECS, &dpp_sieve_spec),
	DPP_FIELD(DppPruneSpec, param, DPP_INT),
	DPP_FIELD(DppPruneSpec, reorder, DPP_BOOL),
	DPP_FIELD(DppPruneSpec, skips_jit, DPP_BOOL),
	DPP_FIELD(DppPruneSpec, child_ids, DPP_NODE),
	DPP_FIELD(DppPruneSpec, child_sieve, DPP_NODE),
	DPP_FIELD(DppPruneSpec, child_parent, DPP_NODE),
	{NULL},
};

const DppSpecType dpp_prune_spec = {sizeof(DppPruneSpec), prune_fields};
