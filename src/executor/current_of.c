/*
 * current_of.c
 *	  WHERE CURRENT OF on a portal that was planned as a plain query.
 *
 *	Bind, to the portal "c":	SELECT * FROM orders WHERE placed::date = $1
 *	Execute, for one row
 *	Query:						DELETE FROM orders WHERE CURRENT OF c
 *
 * For each partition the server searches the portal's plan for its scan, and does not look
 * below a custom node.  A cursor's plan therefore has none above its scans.  But the planner
 * is not told that a client will name its portal, and drivers do so for every result that
 * they fetch in parts.
 *
 * The search takes a custom node for a scan of its ss_currentRelation.  So just before a Tid
 * Scan asks about a table, each node that may cover a scan poses as its scan of that table.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "nodes/nodeFuncs.h"
#include "tcop/pquery.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/children.h"
#include "pg_dpp/executor/collect.h"
#include "pg_dpp/executor/current_of.h"
#include "pg_dpp/executor/root.h"

/* A DppPrune or a DppRunFirst of an open portal. */
typedef struct CoveringNode
{
	dlist_node link;
	MemoryContextCallback forget;
	Portal portal;
	ScanState *node;
} CoveringNode;

typedef struct Search
{
	Oid table;
	int count; /* of its scans */
	Relation relation;
	ScanState *scan; /* NULL if it has not been initialized */
} Search;

static dlist_head covering_nodes = DLIST_STATIC_INIT(covering_nodes);
static ExecutorStart_hook_type previous_start;
static ExecProcNodeMtd server_tid_scan;

static void search_below(Search *search, PlanState *node);

static void
note_scan(Search *search, Relation relation, ScanState *scan)
{
	if (relation == NULL || RelationGetRelid(relation) != search->table)
		return;
	search->count++;
	search->relation = relation;
	search->scan = scan;
}

/* The server does not search a Merge Append, nor below a Sort. */
static void
search_children(Search *search, DppPruneState *prune)
{
	Relation *relations = prune->node.css.ss.ps.state->es_relations;
	Search running = *search;
	int count_before = search->count;

	for (int i = 0; i < prune->nchildren && !IsA(prune->replaced, MergeAppend); i++)
	{
		Plan *plan = prune->children[i].plan;

		while (IsA(plan, Result) && outerPlan(plan) != NULL)
			plan = outerPlan(plan);
		if (prune->children[i].state != NULL)
			search_below(search, prune->children[i].state);
		else if (prune->children[i].sieve >= 0 && !dpp_is_part_of_member(plan))
			note_scan(search, relations[prune->pieces[i].varno - 1], NULL);
	}

	/* Beside asynchronous scans a child runs below an Append, and has no state of its own. */
	if (prune->current == NULL || prune->current->position >= 0)
		return;
	search_below(&running, prune->current->state);
	if (running.count > count_before && running.count >= search->count)
		*search = running;
}

/* Goes where search_plan_tree() would go in the server's own plan. */
static void
search_below(Search *search, PlanState *node)
{
	if (node == NULL)
		return;
	if (dpp_is_custom_node(node, &dpp_prune_methods))
		search_children(search, (DppPruneState *) node);
	else if (IsA(node, ResultState) || IsA(node, LimitState) ||
			 dpp_is_custom_node(node, &dpp_run_first_methods))
		search_below(search, outerPlanState(node));
	else if (IsA(node, SubqueryScanState))
		search_below(search, ((SubqueryScanState *) node)->subplan);
	else if (IsA(node, AppendState))
	{
		for (int i = 0; i < ((AppendState *) node)->as_nplans; i++)
			search_below(search, ((AppendState *) node)->appendplans[i]);
	}
	else if (IsA(node, SeqScanState) || IsA(node, SampleScanState) || IsA(node, IndexScanState) ||
			 IsA(node, IndexOnlyScanState) || IsA(node, BitmapHeapScanState) ||
			 IsA(node, TidScanState) || IsA(node, TidRangeScanState) || IsA(node, CustomScanState))
		note_scan(search, ((ScanState *) node)->ss_currentRelation, (ScanState *) node);
}

/* Makes a node look like its only scan of a table.  It has no other use for these fields. */
static void
pose_as_scan(ScanState *node, Oid table)
{
	Search search = {.table = table};
	TupleTableSlot *row = ExecClearTuple(node->ss_ScanTupleSlot);

	search_below(&search, &node->ps);
	node->ss_currentRelation = search.count == 1 ? search.relation : NULL;
	if (search.count != 1 || search.scan == NULL || TupIsNull(search.scan->ss_ScanTupleSlot))
		return;
	ExecStoreAllNullTuple(row);
	row->tts_tableOid = table;
	row->tts_tid = IsA(search.scan, IndexOnlyScanState) ?
					   ((IndexOnlyScanState *) search.scan)->ioss_ScanDesc->xs_heaptid :
					   search.scan->ss_ScanTupleSlot->tts_tid;
}

static TupleTableSlot *
exec_current_of(PlanState *node)
{
	dlist_iter iter;

	dlist_foreach(iter, &covering_nodes)
	{
		CoveringNode *covering = dlist_container(CoveringNode, link, iter.cur);

		/* A failed portal has closed its tables, and may keep its memory for a while. */
		if (covering->portal->status != PORTAL_FAILED)
			pose_as_scan(covering->node,
						 RelationGetRelid(((ScanState *) node)->ss_currentRelation));
	}
	return server_tid_scan(node);
}

static bool
intercept_tid_scans(PlanState *node, void *unused)
{
	if (IsA(node, TidScanState) && ((TidScanState *) node)->tss_isCurrentOf &&
		node->ExecProcNodeReal != exec_current_of)
	{
		server_tid_scan = node->ExecProcNodeReal;
		ExecSetExecProcNode(node, exec_current_of);
	}
	return planstate_tree_walker(node, intercept_tid_scans, NULL);
}

static void
start_executor(QueryDesc *query, int eflags)
{
	if (previous_start != NULL)
		previous_start(query, eflags);
	else
		standard_ExecutorStart(query, eflags);
	if (!dlist_is_empty(&covering_nodes) &&
		(query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE))
		intercept_tid_scans(query->planstate, NULL);
}

static void
forget_node(void *covering)
{
	dlist_delete(&((CoveringNode *) covering)->link);
}

/* Call this last when such a node is initialized.  It is known until its query's memory goes. */
void
dpp_note_covering_node(CustomScanState *node)
{
	MemoryContext context = node->ss.ps.state->es_query_cxt;

	if (!dpp_is_cursors_query(node->ss.ps.state))
		return;

	CoveringNode *covering = MemoryContextAlloc(context, sizeof(CoveringNode));

	*covering = (CoveringNode){.forget = {.func = forget_node, .arg = covering},
							   .portal = ActivePortal,
							   .node = &node->ss};
	dlist_push_head(&covering_nodes, &covering->link);
	MemoryContextRegisterResetCallback(context, &covering->forget);
}

void
dpp_current_of_init(void)
{
	previous_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
