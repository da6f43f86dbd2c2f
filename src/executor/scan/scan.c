/*
 * scan.c
 *	  DppScan: a scan that skips blocks and rows.
 *
 * It takes the place of a Seq Scan, and keeps that scan's qual and target list.
 * Before the qual sees a row, the row must pass the sieve:
 *
 *	Hash Join
 *	  DppScan on sales		Optional Conjunct: shop = ANY (filter 1)
 *	  Hash
 *		DppCollect			makes filter 1
 *
 * Under a threshold it may also take the place of a Bitmap Heap Scan.  It then
 * keeps the Bitmap Index Scan as its child, and reads only blocks of its bitmap.
 *
 * This file is the executor node.  The rows come from one of several sources;
 * see row_source.h.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "pg_dpp/executor/prune.h"
#include "pg_dpp/executor/row_source.h"

/* In the order in which they are asked.  The last accepts every run. */
static const DppRowSource *const row_sources[] = {
	&dpp_from_first_blocks,
	&dpp_from_pages,
	&dpp_from_table_scan,
};

StaticAssertDecl(lengthof(row_sources) <= DPP_MAX_ROW_SOURCES, "too many row sources");

/* Makes or finds the sieve.  This waits until it is needed, since many scans never run or end at once. */
static void
create_sieve(DppScanState *scan)
{
	PlanState *ps = &scan->node.css.ss.ps;

	if (scan->spec.sieve != NULL)
		scan->sieve = dpp_sieve_create(&scan->node, scan->spec.sieve);
	else
		scan->sieve =
			dpp_prune_sieve(dpp_param_get(ps, scan->spec.prune_param), scan->spec.prune_sieve);
	scan->piece = (DppPiece){.relid = RelationGetRelid(scan->relation),
							 .varno = ((Scan *) ps->plan)->scanrelid,
							 .parent = scan->spec.parent,
							 .cost = ps->plan->total_cost,
							 .is_sequential = true};
	scan->batch = palloc(sizeof(DppBatch));
	scan->batch->cold_bytes = 0;
	scan->batch->vectors = NULL;
	scan->batch->layout = dpp_layout_create(
		dpp_root_columns(&scan->sieve->hierarchy, scan->relation), scan->relation);
}

/* Brings the sieve up to date.  Returns false if no further row of the table can pass it. */
bool
dpp_scan_keeps_going(DppScanState *scan)
{
	if (unlikely(scan->sieve == NULL))
		create_sieve(scan);
	dpp_sieve_refresh(scan->sieve);
	if (scan->spec.sieve == NULL)
		return dpp_prune_wants_more(dpp_param_get(&scan->node.css.ss.ps, scan->spec.prune_param));

	if (scan->judged_at != scan->sieve->version)
	{
		scan->judged_at = scan->sieve->version;
		dpp_piece_judge_alone(scan->sieve, &scan->piece);
	}
	return scan->piece.excluded_by == NULL;
}

/* Takes one page from the scan's budget, if it has one.  Returns false if the run must end. */
bool
dpp_scan_may_read_page(DppScanState *scan)
{
	DppPageBudget *budget = scan->spec.has_budget ?
								dpp_param_get(&scan->node.css.ss.ps, scan->spec.budget_param) :
								NULL;

	if (budget == NULL || budget->pages_left-- > 0)
		return true;
	budget->is_spent = true;
	return false;
}

/* Does the row in the scan slot pass the sieve, which must be fresh? */
bool
dpp_scan_slot_passes(DppScanState *scan)
{
	DppBatch *batch = scan->batch;

	batch->slot = scan->node.css.ss.ss_ScanTupleSlot;
	batch->count = 1;
	batch->items[0] = 0;

	int rejected = dpp_batch_filter(batch, scan->sieve, 0);

	InstrCountFiltered1(scan, rejected);
	return batch->count > 0;
}

/* Counts a run for EXPLAIN.  Returns false if the sieve rules out the whole table. */
static bool
is_table_needed(DppScanState *scan)
{
	if (dpp_is_rechecking(&scan->node.css))
		return true;
	if (!scan->has_run)
		scan->first_blocks = dpp_blocks_for_first_run(scan);
	scan->has_run = true;

	bool is_needed = scan->first_blocks > 0 || dpp_scan_keeps_going(scan);

	if (scan->spec.sieve != NULL)
	{
		scan->node.tally.rows[0][DPP_COUNT_RUNS]++;
		if (!is_needed)
			scan->piece.excluded_by->counters[DPP_COUNT_PARTITIONS]++;
	}
	return is_needed;
}

/* Chooses the source of a run's rows.  Returns false if the run has no rows, or none left. */
static pg_noinline bool
start_run(DppScanState *scan)
{
	if (scan->has_ended)
		return false;

	MemoryContext old = MemoryContextSwitchTo(scan->node.css.ss.ps.state->es_query_cxt);

	scan->has_ended = !is_table_needed(scan);
	for (int i = 0; !scan->has_ended && scan->source == NULL; i++)
	{
		Assert(i < lengthof(row_sources));
		if (!row_sources[i]->start(scan, &scan->states[i]))
			continue;
		scan->source = row_sources[i];
		scan->source_state = scan->states[i];
	}
	MemoryContextSwitchTo(old);
	return !scan->has_ended;
}

/* Ends the run that is under way, if any. */
static void
stop_run(DppScanState *scan)
{
	ExecClearTuple(scan->node.css.ss.ss_ScanTupleSlot);
	if (scan->source != NULL)
		scan->source->stop(scan, scan->source_state);
	scan->source = NULL;
}

/* Lets go of all pages.  No row is asked for again before a rescan. */
void
dpp_scan_abandon(ScanState *node)
{
	stop_run((DppScanState *) node);
}

/* Stores the next row that passes the sieve in the scan slot, or returns false. */
static inline bool
fetch_row(DppScanState *scan)
{
	if (likely((scan->source != NULL || start_run(scan)) &&
			   scan->source->next(scan, scan->source_state)))
		return true;

	/* A scrollable cursor may turn round at either end. */
	if (scan->is_plain)
	{
		stop_run(scan);
		scan->has_ended = true;
	}
	dpp_tally_flush(&scan->node.tally);
	return false;
}

typedef struct QualCall
{
	PlanState *node;
	bool passes;
} QualCall;

static void
call_qual(void *arg)
{
	QualCall *call = arg;

	call->passes = ExecQual(call->node->qual, call->node->ps_ExprContext);
}

/* Applies the qual.  In a lenient scan, a row for which that raises an error passes. */
static inline bool
passes_qual(DppScanState *scan)
{
	PlanState *node = &scan->node.css.ss.ps;

	if (likely(scan->qual_risk == DPP_RISK_NONE))
		return ExecQual(node->qual, node->ps_ExprContext);

	QualCall call = {node, true};

	dpp_try(scan->qual_risk, call_qual, &call);
	return call.passes;
}

/* Does what ExecScan() does outside EvalPlanQual, with fewer calls for each row. */
static TupleTableSlot *
exec_scan(PlanState *node)
{
	DppScanState *scan = (DppScanState *) node;
	TupleTableSlot *slot = scan->node.css.ss.ss_ScanTupleSlot;

	while (fetch_row(scan))
	{
		CHECK_FOR_INTERRUPTS();
		if (node->qual == NULL && node->ps_ProjInfo == NULL)
			return slot;
		ResetExprContext(node->ps_ExprContext);
		node->ps_ExprContext->ecxt_scantuple = slot;
		if (passes_qual(scan))
			return node->ps_ProjInfo != NULL ? ExecProject(node->ps_ProjInfo) : slot;
		InstrCountFiltered1(node, 1);
	}
	ExecClearTuple(slot);
	return NULL;
}

/* fetch_row(), in the form that ExecScan() wants. */
static TupleTableSlot *
fetch_slot(ScanState *ss)
{
	return fetch_row((DppScanState *) ss) ? ss->ss_ScanTupleSlot :
											ExecClearTuple(ss->ss_ScanTupleSlot);
}

/* The qual holds every condition of the scan that was replaced, so nothing is left to recheck. */
static bool
recheck_row(ScanState *ss, TupleTableSlot *slot)
{
	return true;
}

/* Under EvalPlanQual, ExecScan() substitutes the row that is being rechecked. */
static TupleTableSlot *
exec_recheck(PlanState *node)
{
	return ExecScan((ScanState *) node, fetch_slot, recheck_row);
}

/* Replaces the scan slot, and all that was compiled for it. */
static void
change_scan_slot(ScanState *ss, const TupleTableSlotOps *ops)
{
	ss->ps.subPlan = NIL;
	ExecInitScanTupleSlot(ss->ps.state, ss, RelationGetDescr(ss->ss_currentRelation), ops);
	ExecAssignScanProjectionInfo(ss);
	ss->ps.qual = ExecInitQual(ss->ps.plan->qual, &ss->ps);
}

/* The slot that the node was given suits a heap on most versions, and is replaced otherwise. */
static void
begin_scan(CustomScanState *node, EState *estate, int eflags)
{
	DppScanState *scan = (DppScanState *) node;
	Relation relation = node->ss.ss_currentRelation;

	if (node->ss.ss_ScanTupleSlot->tts_ops != table_slot_callbacks(relation))
		change_scan_slot(&node->ss, table_slot_callbacks(relation));
	if (scan->spec.sieve != NULL && !dpp_is_rechecking(node))
		dpp_sieves_begin(&scan->node, list_make1(scan->spec.sieve));
	if (scan->spec.is_lenient)
		scan->qual_risk = dpp_expression_risk((Node *) node->ss.ps.plan->qual);

	scan->relation = relation;
	scan->snapshot = estate->es_snapshot;
	scan->is_plain = relation->rd_tableam == GetHeapamTableAmRoutine() &&
					 !(eflags & EXEC_FLAG_BACKWARD) && !dpp_is_rechecking(node) &&
					 scan->snapshot != NULL && IsMVCCSnapshot(scan->snapshot);
	outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate,
										eflags & ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK));
	node->ss.ps.ExecProcNode = dpp_is_rechecking(node) ? exec_recheck : exec_scan;
}

/* The next run starts when its first row is asked for, as its filters may come only then. */
static void
rescan_scan(CustomScanState *node)
{
	DppScanState *scan = (DppScanState *) node;

	if (scan->source != NULL || scan->has_ended)
		scan->first_blocks = dpp_blocks_for_next_run(scan);
	stop_run(scan);
	scan->has_ended = false;
	if (scan->sieve != NULL && scan->spec.sieve != NULL)
		dpp_sieve_restart(scan->sieve);
	ExecScanReScan(&node->ss);
	if (outerPlanState(node) != NULL)
		dpp_rescan_child(outerPlanState(node));
}

static void
end_scan(CustomScanState *node)
{
	DppScanState *scan = (DppScanState *) node;

	dpp_tally_report(&scan->node.tally);
	stop_run(scan);
	for (int i = 0; i < lengthof(row_sources); i++)
		if (scan->states[i] != NULL && row_sources[i]->end != NULL)
			row_sources[i]->end(scan, scan->states[i]);
	ExecEndNode(outerPlanState(node));
}

/* Shared memory holds the tally, the claims on chunks if any, and the table's own part. */
static Size
claims_size(const DppScanState *scan)
{
	bool has_chunks = scan->spec.reorder || outerPlanState(scan) != NULL;

	return scan->spec.is_partial && has_chunks ? sizeof(DppChunkClaims) : 0;
}

static Size
estimate_dsm(CustomScanState *node, ParallelContext *context)
{
	DppScanState *scan = (DppScanState *) node;
	Size size = dpp_tally_size(&scan->node.tally) + claims_size(scan);

	if (!scan->spec.is_partial)
		return size;
	return size +
		   table_parallelscan_estimate(node->ss.ss_currentRelation, node->ss.ps.state->es_snapshot);
}

/* Finds the three parts of the shared memory, in a worker and in the leader. */
static void
attach(CustomScanState *node, shm_toc *toc, void *memory)
{
	DppScanState *scan = (DppScanState *) node;
	char *next = (char *) memory + dpp_tally_size(&scan->node.tally);

	dpp_tally_attach(&scan->node.tally, memory);
	scan->claims = claims_size(scan) > 0 ? (DppChunkClaims *) next : NULL;
	scan->parallel =
		scan->spec.is_partial ? (ParallelTableScanDesc) (next + claims_size(scan)) : NULL;
}

static void
clear_claims(DppChunkClaims *claims)
{
	for (int i = 0; claims != NULL && i < lengthof(claims->bits); i++)
		pg_atomic_init_u32(&claims->bits[i], 0);
}

static void
initialize_dsm(CustomScanState *node, ParallelContext *context, void *memory)
{
	DppScanState *scan = (DppScanState *) node;

	attach(node, context->toc, memory);
	clear_claims(scan->claims);
	if (scan->parallel == NULL)
		return;

	/*
	 * This counts the blocks, and a row that goes into a later one is never come
	 * across.  So its writer must find the lock, though the scan starts much later.
	 */
	PredicateLockRelation(scan->relation, scan->snapshot);
	table_parallelscan_initialize(scan->relation, scan->parallel, scan->snapshot);
}

/* Prepares for another run of the Gather above.  The tally goes on counting. */
static void
reinitialize_dsm(CustomScanState *node, ParallelContext *context, void *memory)
{
	DppScanState *scan = (DppScanState *) node;

	clear_claims(scan->claims);
	if (scan->parallel != NULL)
		table_parallelscan_reinitialize(node->ss.ss_currentRelation, scan->parallel);
}

/* Takes the workers' counts while the shared memory is still there. */
static void
shutdown_scan(CustomScanState *node)
{
	dpp_tally_detach(&((DppScanState *) node)->node.tally);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	dpp_explain_conjuncts((DppSieveNode *) node, ancestors, es);
}

static Node *
create_scan_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "DppScan",
		.BeginCustomScan = begin_scan,
		.EndCustomScan = end_scan,
		.ReScanCustomScan = rescan_scan,
		.EstimateDSMCustomScan = estimate_dsm,
		.InitializeDSMCustomScan = initialize_dsm,
		.ReInitializeDSMCustomScan = reinitialize_dsm,
		.InitializeWorkerCustomScan = attach,
		.ShutdownCustomScan = shutdown_scan,
		.ExplainCustomScan = explain_scan,
	};
	DppScanState *scan = (DppScanState *) newNode(sizeof(DppScanState), T_CustomScanState);

	scan->node.css.methods = &methods;
	dpp_request_scan_slot(&scan->node.css, &TTSOpsBufferHeapTuple);
	scan->spec = *(DppScanSpec *) dpp_spec_unpack(&dpp_scan_spec, plan->custom_private);
	return (Node *) scan;
}

const CustomScanMethods dpp_scan_methods = {"DppScan", create_scan_state};

static const DppField scan_fields[] = {
	DPP_FIELD(DppScanSpec, sieve, DPP_SPEC, &dpp_sieve_spec),
	DPP_FIELD(DppScanSpec, prune_param, DPP_INT),
	DPP_FIELD(DppScanSpec, prune_sieve, DPP_INT),
	DPP_FIELD(DppScanSpec, parent, DPP_INT),
	DPP_FIELD(DppScanSpec, is_partial, DPP_BOOL),
	DPP_FIELD(DppScanSpec, reorder, DPP_BOOL),
	DPP_FIELD(DppScanSpec, is_lenient, DPP_BOOL),
	DPP_FIELD(DppScanSpec, is_streamed, DPP_BOOL),
	DPP_FIELD(DppScanSpec, has_budget, DPP_BOOL),
	DPP_FIELD(DppScanSpec, budget_param, DPP_INT),
	{NULL},
};

const DppSpecType dpp_scan_spec = {sizeof(DppScanSpec), scan_fields};
