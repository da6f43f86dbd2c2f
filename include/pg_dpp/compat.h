/*
 * compat.h
 *	  Every difference between PostgreSQL 15, 16, 17 and 18.
 *
 * Where a signature changed, the newest one is offered on all versions.
 */
#ifndef DPP_COMPAT_H
#define DPP_COMPAT_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "pg_dpp supports PostgreSQL 15, 16, 17 and 18 only"
#endif

#if SIZEOF_VOID_P < 8
#error "pg_dpp needs a 64-bit platform"
#endif

#include "access/brin_revmap.h"
#include "access/genam.h"
#include "access/xact.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "storage/bufmgr.h"
#include "utils/pg_locale.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
#if PG_VERSION_NUM >= 170000
#include "storage/read_stream.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* Join types that a version lacks get values that no plan holds. */
#if PG_VERSION_NUM < 160000
#define JOIN_RIGHT_ANTI ((JoinType) 100)
#endif
#if PG_VERSION_NUM < 180000
#define JOIN_RIGHT_SEMI ((JoinType) 101)
#endif

#if PG_VERSION_NUM < 170000
#define brinRevmapInitialize(index, pages) brinRevmapInitialize(index, pages, NULL)
#define brinGetTupleForHeapBlock(revmap, block, buffer, offset, size, mode) \
	brinGetTupleForHeapBlock(revmap, block, buffer, offset, size, mode, NULL)
#else
#define TestForOldSnapshot(snapshot, relation, page) ((void) 0)
#endif

#if PG_VERSION_NUM < 180000
#define index_beginscan(heap, index, snapshot, instrument, nkeys, norderbys) \
	index_beginscan(heap, index, snapshot, nkeys, norderbys)
#define ExecutorRun(query, direction, count) ExecutorRun(query, direction, count, true)
#define DPP_SETOP_COLUMNS dupColIdx
#define DPP_SETOP_OPERATORS dupOperators
#define DPP_SETOP_COLLATIONS dupCollations
#define dpp_collation_is_c(collation) lc_collate_is_c(collation)
#define dpp_core_prunes(append) ((append)->part_prune_info != NULL)
#else
#define DPP_SETOP_COLUMNS cmpColIdx
#define DPP_SETOP_OPERATORS cmpOperators
#define DPP_SETOP_COLLATIONS cmpCollations
#define dpp_collation_is_c(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#define dpp_core_prunes(append) ((append)->part_prune_index >= 0)
#endif

static inline bool
dpp_subtransaction_allowed(void)
{
	return PG_VERSION_NUM >= 170000 || !IsInParallelMode();
}

/*
 * A custom scan names the kind of its scan slot when its state is created.
 * Version 15 does not ask, so there dpp_finish_scan_slot(), called from
 * BeginCustomScan, replaces the slot and all that was compiled against it.
 */
static inline void
dpp_request_scan_slot(CustomScanState *node, const TupleTableSlotOps *ops)
{
#if PG_VERSION_NUM >= 160000
	node->slotOps = ops;
#endif
}

static inline void
dpp_finish_scan_slot(CustomScanState *node, const TupleTableSlotOps *ops)
{
#if PG_VERSION_NUM < 160000
	PlanState *ps = &node->ss.ps;

	ps->subPlan = NIL;
	ExecInitScanTupleSlot(ps->state, &node->ss, RelationGetDescr(node->ss.ss_currentRelation), ops);
	ps->resultops = &TTSOpsVirtual;
	ExecAssignScanProjectionInfo(&node->ss);
	ps->qual = ExecInitQual(ps->plan->qual, ps);
#endif
}

/*
 * Reads the blocks that a callback names: through a read stream where the
 * server has them, else one at a time.
 */
typedef struct DppBlockStream
{
	Relation relation;
	BufferAccessStrategy strategy;
	BlockNumber (*next_block)(void *arg);
	void *arg;
#if PG_VERSION_NUM >= 170000
	ReadStream *stream;
#endif
} DppBlockStream;

#if PG_VERSION_NUM >= 170000
static inline BlockNumber
dpp_block_stream_callback(ReadStream *stream, void *private_data, void *buffer_data)
{
	DppBlockStream *blocks = private_data;

	return blocks->next_block(blocks->arg);
}

static inline Buffer
dpp_block_stream_next(DppBlockStream *blocks)
{
	if (blocks->stream == NULL)
		blocks->stream = read_stream_begin_relation(READ_STREAM_SEQUENTIAL, blocks->strategy,
			blocks->relation, MAIN_FORKNUM, dpp_block_stream_callback, blocks, 0);
	return read_stream_next_buffer(blocks->stream, NULL);
}

static inline void
dpp_block_stream_stop(DppBlockStream *blocks)
{
	if (blocks->stream != NULL)
		read_stream_end(blocks->stream);
	blocks->stream = NULL;
}
#else
static inline Buffer
dpp_block_stream_next(DppBlockStream *blocks)
{
	BlockNumber block = blocks->next_block(blocks->arg);

	if (block == InvalidBlockNumber)
		return InvalidBuffer;
	return ReadBufferExtended(blocks->relation, MAIN_FORKNUM, block, RBM_NORMAL, blocks->strategy);
}

static inline void
dpp_block_stream_stop(DppBlockStream *blocks)
{
}
#endif

#endif /* DPP_COMPAT_H */
