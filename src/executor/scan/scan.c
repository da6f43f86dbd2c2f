/*
 * scan.c
 *	  DppScan: a sequential scan that skips blocks and rows.
 *
 * On a heap it takes a page at a time and tests the page's rows where they lie,
 * so only the survivors reach a slot.  Other access methods, backward scans and
 * EvalPlanQual take a row at a time through the table's own scan.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "pg_dpp/executor/batch.h"
#include "pg_dpp/executor/blocks.h"
#include "pg_dpp/executor/pieces.h"
#include "pg_dpp/executor/prune.h"
#include "pg_dpp/executor/scan.h"

typedef struct DppScanState
{
	DppSieveNode node;
	DppScanSpec spec;
	DppRisk qual_risk;
	DppSieve *sieve;
	DppPiece piece;	  /* if the sieve is its own, */
	uint64 judged_at; /* and the version of the tests that it was last put to */
	bool is_running;
	bool has_ended;

	ParallelTableScanDesc parallel;
	DppChunkClaims *claims;

	DppBlocks *blocks;
	Buffer buffer;
	Buffer next_buffer;
	DppBatch *batch;
	int next; /* the batch's rows from here to before "count" are still to come */
	int count;
	HeapTupleData tuple;
} DppScanState;

static void
create_sieve(DppScanState *state)
{
	ScanState *ss = &state->node.css.ss;

	if (state->spec.sieve != NULL)
		state->sieve = dpp_sieve_create(&state->node, state->spec.sieve);
	else
		state->sieve = dpp_prune_sieve(dpp_param_get(&ss->ps, state->spec.prune_param),
									   state->spec.prune_sieve);
	state->piece =
		(DppPiece){ss->ss_currentRelation, state->spec.parent, ss->ps.plan->total_cost, true};
	state->batch = palloc(sizeof(DppBatch));
	state->batch->slot = NULL;
	state->batch->cold_bytes = 0;
	state->batch->layout = dpp_layout_create(state->sieve->hierarchy.root, ss->ss_currentRelation);
}

/* Brings the tests up to date.  Returns false if no further row can pass. */
static bool
keeps_going(DppScanState *state)
{
	if (state->sieve == NULL)
		create_sieve(state);
	dpp_sieve_refresh(state->sieve);
	if (state->spec.sieve == NULL)
		return !dpp_is_switched_off(&state->node.css.ss.ps);

	if (state->judged_at != state->sieve->version)
	{
		state->judged_at = state->sieve->version;
		state->piece.excluded_by = NULL;
		dpp_pieces_exclude(state->sieve, &state->piece, 1);
	}
	if (!state->is_running)
	{
		state->node.tally.rows[0][DPP_COUNT_RUNS]++;
		if (state->piece.excluded_by != NULL)
			state->piece.excluded_by->counters[DPP_COUNT_PARTITIONS]++;
	}
	return state->piece.excluded_by == NULL;
}

static void
release_page(DppScanState *state)
{
	if (BufferIsValid(state->buffer))
		ReleaseBuffer(state->buffer);
	state->buffer = InvalidBuffer;
	state->next = state->count = 0;
}

static void
stop(DppScanState *state)
{
	ExecClearTuple(state->node.css.ss.ss_ScanTupleSlot);
	release_page(state);
	if (BufferIsValid(state->next_buffer))
		ReleaseBuffer(state->next_buffer);
	state->next_buffer = InvalidBuffer;
	if (state->blocks != NULL)
		dpp_blocks_stop(state->blocks);
}

/* Pins the next page.  Its line pointers are wanted first, and its rows lie from the end down. */
static void
look_ahead(DppScanState *state)
{
	DppBatch *batch = state->batch;

	dpp_batch_prefetch(batch);
	state->next_buffer = dpp_blocks_next(state->blocks);
	batch->cold_bytes = 0;
	if (!BufferIsValid(state->next_buffer))
		return;
	batch->next_page = BufferGetPage(state->next_buffer);
	batch->cold_bytes = BLCKSZ;
	for (int offset = 0; offset < DPP_PREFETCH_PORTION / 4; offset += DPP_PREFETCH_STRIDE)
		dpp_prefetch(batch->next_page + offset);
	dpp_batch_prefetch(batch);
}

static void
start_pages(DppScanState *state)
{
	ScanState *ss = &state->node.css.ss;

	/* As for any sequential scan, this covers the blocks that are skipped. */
	PredicateLockRelation(ss->ss_currentRelation, ss->ps.state->es_snapshot);
	pgstat_count_heap_scan(ss->ss_currentRelation);
	if (state->blocks == NULL)
		state->blocks =
			dpp_blocks_create(ss->ss_currentRelation, state->sieve, state->spec.reorder);
	dpp_blocks_start(state->blocks, state->parallel, state->claims);
	state->tuple.t_tableOid = RelationGetRelid(ss->ss_currentRelation);
	state->is_running = true;
	state->batch->cold_bytes = 0;
	look_ahead(state);
}

/* Moves to the next page with a row that passes the tests. */
static pg_noinline bool
next_page(DppScanState *state)
{
	ScanState *ss = &state->node.css.ss;
	MemoryContext old = MemoryContextSwitchTo(ss->ps.state->es_query_cxt);

	do
	{
		CHECK_FOR_INTERRUPTS();
		release_page(state);
		if (state->has_ended || !keeps_going(state))
			break;
		if (!state->is_running)
			start_pages(state);

		state->buffer = state->next_buffer;
		state->next_buffer = InvalidBuffer;
		if (!BufferIsValid(state->buffer))
			break;
		look_ahead(state);
		dpp_page_load(state->batch, ss->ss_currentRelation, state->buffer,
					  ss->ps.state->es_snapshot);
		dpp_batch_prefetch(state->batch);

		int rejected = dpp_batch_filter(state->batch, state->sieve);

		InstrCountFiltered1(state, rejected);
		state->count = state->batch->count;
	} while (state->count == 0);

	if (state->count > 0)
		ItemPointerSetBlockNumber(&state->tuple.t_self, BufferGetBlockNumber(state->buffer));
	else
	{
		state->has_ended = true;
		stop(state);
		dpp_tally_flush(&state->node.tally);
	}
	MemoryContextSwitchTo(old);
	return state->count > 0;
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

static inline bool
passes_qual(DppScanState *state)
{
	PlanState *node = &state->node.css.ss.ps;

	if (likely(state->qual_risk == DPP_RISK_NONE))
		return ExecQual(node->qual, node->ps_ExprContext);

	QualCall call = {node, true};

	dpp_try(state->qual_risk, call_qual, &call);
	return call.passes;
}

static TupleTableSlot *
exec_by_pages(PlanState *node)
{
	DppScanState *state = (DppScanState *) node;
	TupleTableSlot *slot = state->node.css.ss.ss_ScanTupleSlot;

	while (state->next < state->count || next_page(state))
	{
		uint32 item = state->batch->items[state->next++];
		Page page = state->batch->page;

		state->tuple.t_data = DPP_ITEM_TUPLE(page, item);
		state->tuple.t_len = ItemIdGetLength(PageGetItemId(page, DPP_ITEM_NUMBER(item)));
		ItemPointerSetOffsetNumber(&state->tuple.t_self, DPP_ITEM_NUMBER(item));
		ExecStoreBufferHeapTuple(&state->tuple, slot, state->buffer);

		CHECK_FOR_INTERRUPTS();
		if (node->qual == NULL && node->ps_ProjInfo == NULL)
			return slot;
		ResetExprContext(node->ps_ExprContext);
		node->ps_ExprContext->ecxt_scantuple = slot;
		if (passes_qual(state))
			return node->ps_ProjInfo != NULL ? ExecProject(node->ps_ProjInfo) : slot;
		InstrCountFiltered1(node, 1);
	}
	return NULL;
}

static TupleTableSlot *
next_row(ScanState *ss)
{
	DppScanState *state = (DppScanState *) ss;
	EState *estate = ss->ps.state;
	TupleTableSlot *slot = ss->ss_ScanTupleSlot;
	bool has_tests = !dpp_is_rechecking(&state->node.css);

	while (!has_tests || keeps_going(state))
	{
		if (ss->ss_currentScanDesc == NULL)
			ss->ss_currentScanDesc =
				state->parallel != NULL ?
					table_beginscan_parallel(ss->ss_currentRelation, state->parallel) :
					table_beginscan(ss->ss_currentRelation, estate->es_snapshot, 0, NULL);
		state->is_running = true;
		if (!table_scan_getnextslot(ss->ss_currentScanDesc, estate->es_direction, slot))
			break;
		if (!has_tests)
			return slot;

		state->batch->slot = slot;
		state->batch->count = 1;
		state->batch->items[0] = 0;

		int rejected = dpp_batch_filter(state->batch, state->sieve);

		InstrCountFiltered1(state, rejected);
		if (state->batch->count > 0)
			return slot;
		CHECK_FOR_INTERRUPTS();
	}
	state->is_running = true;
	dpp_tally_flush(&state->node.tally);
	return ExecClearTuple(slot);
}

static bool
recheck_row(ScanState *ss, TupleTableSlot *slot)
{
	return true;
}

static TupleTableSlot *
exec_by_rows(PlanState *node)
{
	return ExecScan((ScanState *) node, next_row, recheck_row);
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

static void
begin_scan(CustomScanState *node, EState *estate, int eflags)
{
	DppScanState *state = (DppScanState *) node;
	Relation relation = node->ss.ss_currentRelation;

	if (node->ss.ss_ScanTupleSlot->tts_ops != table_slot_callbacks(relation))
		change_scan_slot(&node->ss, table_slot_callbacks(relation));
	if (state->spec.sieve != NULL && !dpp_is_rechecking(node))
		dpp_tally_init(&state->node.tally, list_make1(state->spec.sieve));
	if (state->spec.is_lenient)
		state->qual_risk = dpp_expression_risk((Node *) node->ss.ps.plan->qual);

	bool by_pages = relation->rd_tableam == GetHeapamTableAmRoutine() &&
					!(eflags & EXEC_FLAG_BACKWARD) && !dpp_is_rechecking(node) &&
					estate->es_snapshot != NULL && IsMVCCSnapshot(estate->es_snapshot);

	node->ss.ps.ExecProcNode = by_pages ? exec_by_pages : exec_by_rows;

	/* ExecScan() would not trap the qual's errors.  Without it there are merely more keys. */
	if (!by_pages && state->qual_risk != DPP_RISK_NONE)
		node->ss.ps.qual = NULL;
}

static void
rescan_scan(CustomScanState *node)
{
	DppScanState *state = (DppScanState *) node;

	if (state->is_running)
		stop(state);
	if (state->is_running && node->ss.ss_currentScanDesc != NULL)
		table_rescan(node->ss.ss_currentScanDesc, NULL);
	state->is_running = state->has_ended = false;
	if (state->sieve != NULL && state->spec.sieve != NULL)
		dpp_sieve_restart(state->sieve);
	ExecScanReScan(&node->ss);
}

static void
end_scan(CustomScanState *node)
{
	DppScanState *state = (DppScanState *) node;

	dpp_tally_report(&state->node.tally);
	stop(state);
	if (node->ss.ss_currentScanDesc != NULL)
		table_endscan(node->ss.ss_currentScanDesc);
}

/* Shared memory holds the tally, the claims if blocks are reordered, and the table's own part. */
static Size
claims_size(const DppScanState *state)
{
	return state->spec.is_partial && state->spec.reorder ? sizeof(DppChunkClaims) : 0;
}

static Size
estimate_dsm(CustomScanState *node, ParallelContext *context)
{
	DppScanState *state = (DppScanState *) node;
	Size size = dpp_tally_size(&state->node.tally) + claims_size(state);

	if (!state->spec.is_partial)
		return size;
	return size +
		   table_parallelscan_estimate(node->ss.ss_currentRelation, node->ss.ps.state->es_snapshot);
}

static void
attach(CustomScanState *node, shm_toc *toc, void *memory)
{
	DppScanState *state = (DppScanState *) node;
	char *next = (char *) memory + dpp_tally_size(&state->node.tally);

	dpp_tally_attach(&state->node.tally, memory);
	state->claims = claims_size(state) > 0 ? (DppChunkClaims *) next : NULL;
	state->parallel =
		state->spec.is_partial ? (ParallelTableScanDesc) (next + claims_size(state)) : NULL;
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
	DppScanState *state = (DppScanState *) node;

	attach(node, context->toc, memory);
	clear_claims(state->claims);
	if (state->parallel != NULL)
		table_parallelscan_initialize(node->ss.ss_currentRelation, state->parallel,
									  node->ss.ps.state->es_snapshot);
}

static void
reinitialize_dsm(CustomScanState *node, ParallelContext *context, void *memory)
{
	DppScanState *state = (DppScanState *) node;

	clear_claims(state->claims);
	if (state->parallel != NULL)
		table_parallelscan_reinitialize(node->ss.ss_currentRelation, state->parallel);
}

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
	DppScanState *state = (DppScanState *) newNode(sizeof(DppScanState), T_CustomScanState);

	state->node.css.methods = &methods;
	dpp_request_scan_slot(&state->node.css, &TTSOpsBufferHeapTuple);
	state->spec = *(DppScanSpec *) dpp_spec_unpack(&dpp_scan_spec, plan->custom_private);
	return (Node *) state;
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
	{NULL},
};

const DppSpecType dpp_scan_spec = {sizeof(DppScanSpec), scan_fields};
