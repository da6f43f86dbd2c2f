/*
 * executor.h
 *	  The state that the custom nodes share.  See spec.h for the nodes.
 *
 * Under EvalPlanQual a plan runs again for one row that has changed, and the
 * filters made from its old version must not apply.  So there the nodes make
 * and use none.
 */
#ifndef DPP_EXECUTOR_H
#define DPP_EXECUTOR_H

#include "access/htup_details.h"
#include "access/relscan.h"
#include "port/atomics.h"
#include "storage/bufpage.h"
#include "storage/spin.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/skipping.h"
#include "pg_dpp/spec.h"

/* Lets a consumer bring a slot up to date with what other processes have found. */
typedef struct DppChannel
{
	void (*poll)(struct DppChannel *channel);
} DppChannel;

typedef enum DppCounter
{
	/* Every participant of a parallel plan finds the same, so the greatest counts. */
	DPP_COUNT_RUNS,
	DPP_COUNT_PARTITIONS,
	DPP_COUNT_INDEX, /* an OID */
	DPP_COUNT_KIND,	 /* a DppFilterKind plus one */
	DPP_COUNT_BYTES,
	/* These are summed. */
	DPP_COUNT_BLOCKS,
	DPP_COUNT_TESTED,
	DPP_COUNT_REMOVED,
	DPP_COUNT_PAUSES,
	DPP_NUM_COUNTERS
} DppCounter;

typedef uint64 DppCounters[DPP_NUM_COUNTERS];

/* A node's counters: the first row for the node, then one for each conjunct id. */
typedef struct DppTally
{
	List *conjuncts;  /* a DppConjunctSpec for each id */
	Bitmapset *roots; /* of the families that they filter */
	DppCounters *rows;
	pg_atomic_uint64 *shared;
} DppTally;

/* The start of the state of DppPrune and DppScan. */
typedef struct DppConsumerNode
{
	CustomScanState css;
	DppTally tally;
} DppConsumerNode;

typedef struct DppConjunct
{
	const DppConjunctSpec *spec;
	DppFormula *formula;
	bool changes;
	DppTest *test;
	DppTest *so_far; /* this and the earlier conjuncts for pieces */
	uint64 *counters;

	/* See rows.c. */
	int cost;
	double yield;
	int window_tested;
	int window_removed;
	int pause_left;
	int next_pause;
} DppConjunct;

typedef struct DppConsumer
{
	const DppConsumerSpec *spec;
	DppFamily family;
	List *conjuncts;
	List *for_pieces;
	List *for_rows; /* the most useful first */
	List *inputs;	/* see consumer.c */
	bool has_params;
	bool is_stale;
	bool is_settled; /* its tests get no stricter until it is restarted */
	uint64 version;	 /* of its tests */
	MemoryContext scratch;

	/* The term by which a threshold wants pieces ordered, if any. */
	int ranking;
	DppTerm *ranked_term;
	DppOrder *ranked_order;

	void (*on_change)(void *arg);
	void *on_change_arg;
} DppConsumer;

/* A member of a family. */
typedef struct DppPiece
{
	Relation relation;
	Oid parent;
	Cost cost;		 /* of scanning it once */
	bool needs_lock; /* it is read sequentially, and has no predicate lock yet */
	Cost cost_spent; /* while its indexes were not asked */
	bool is_ignored; /* core has pruned it for this run */
	bool is_loaded;
	DppBounds *bounds;
	DppTest *constraints;
	bool has_indexes;
	List *indexes;
	DppConjunct *excluded_by;
} DppPiece;

/* A piece or a run of blocks, with the values of the ranked term that it may hold. */
typedef struct DppRanked
{
	int position;
	bool has_null;
	DppInterval extent;
} DppRanked;

/* The visible rows of one page, or else the one row in a slot. */
typedef struct DppBatch
{
	Page page;
	const char *next_page;
	int cold_bytes; /* of the next page, from its start */
	TupleTableSlot *slot;
	struct DppLayout *layout;
	int count;
	uint32 items[MaxHeapTuplesPerPage]; /* see DPP_ITEM */
} DppBatch;

#define DPP_ITEM(number, offset) ((uint32) (number) << 16 | (offset))
#define DPP_ITEM_NUMBER(item) ((OffsetNumber) ((item) >> 16))
#define DPP_ITEM_TUPLE(page, item) ((HeapTupleHeader) ((char *) (page) + (uint16) (item)))

/*
 * Most of a scan's time is spent waiting for memory.  A processor has only so
 * many loads under way, so the next page is asked for in several portions,
 * between the steps of the work on this one.
 */
#define DPP_PREFETCH_STRIDE 64
#define DPP_PREFETCH_PORTION (24 * DPP_PREFETCH_STRIDE)

static inline void
dpp_batch_prefetch(DppBatch *batch)
{
	int end = Max(batch->cold_bytes - DPP_PREFETCH_PORTION, 0);

	for (int offset = batch->cold_bytes; offset > end; offset -= DPP_PREFETCH_STRIDE)
		dpp_prefetch(batch->next_page + offset - DPP_PREFETCH_STRIDE);
	batch->cold_bytes = end;
}

/* A scan that visits its blocks out of order hands them out in at most this many chunks. */
#define DPP_MAX_CHUNKS 4096

typedef struct DppChunkClaims
{
	pg_atomic_uint32 bits[DPP_MAX_CHUNKS / 32];
} DppChunkClaims;

typedef struct DppBlocks DppBlocks;
typedef struct DppThreshold DppThreshold;

typedef struct DppSharedThreshold
{
	bool is_set;
	Datum value;
} DppSharedThreshold;

/* How a producer gets one filter's keys from its rows. */
typedef struct DppKeySource
{
	DppScope *scope;
	DppOrder *order;
	int nkeys;
	struct DppKey *keys;
	DppOrder **orders;
	AttrNumber integer_column; /* the commonest case */
	DppFormula *formula;
	DppTerm *term;
} DppKeySource;

/* node.c */
extern bool dpp_is_rechecking(const CustomScanState *node);
extern void dpp_begin_child(CustomScanState *node, int eflags);
extern void dpp_rescan_child(PlanState *child);
extern void dpp_slot_set(PlanState *node, int slot, const void *pointer);
extern void *dpp_slot_get(PlanState *node, int slot);
extern void dpp_filter_publish(PlanState *node, int slot, DppFilter *filter);

/* tally.c */
extern void dpp_tally_init(DppTally *tally, List *consumer_specs);
extern uint64 *dpp_tally_row(DppTally *tally, int id);
extern Size dpp_tally_size(const DppTally *tally);
extern void dpp_tally_attach(DppTally *tally, void *memory);
extern void dpp_tally_flush(DppTally *tally);
extern void dpp_tally_detach(DppTally *tally);
extern void dpp_tally_report(const DppTally *tally);
extern void dpp_tally_sum(PlanState *top, Index root, int id, DppCounters sum);

/* explain.c */
extern void dpp_explain_conjuncts(DppConsumerNode *node, List *ancestors, ExplainState *es);

/* consumer.c */
extern DppConsumer *dpp_consumer_create(DppConsumerNode *node, const DppConsumerSpec *spec);
extern void dpp_consumer_restart(DppConsumer *consumer);
extern void dpp_consumer_refresh(DppConsumer *consumer);

/* pieces.c */
extern void dpp_piece_load(DppConsumer *consumer, DppPiece *piece);
extern bool dpp_pieces_exclude(DppConsumer *consumer, DppPiece *pieces, int count);
extern DppRanked dpp_rank_facts(DppConsumer *consumer, DppTest *facts, int position);
extern DppRanked dpp_rank_piece(DppConsumer *consumer, DppPiece *piece, int position);
extern void dpp_rank_sort(DppConsumer *consumer, DppRanked *ranked, int count);

/* remote.c */
extern void dpp_remote_clear(PlanState *node, const DppConsumerSpec *spec);
extern void dpp_remote_publish(DppConsumer *consumer);

/* blocks.c */
extern DppBlocks *dpp_blocks_create(Relation relation, DppConsumer *consumer, bool reorder);
extern void dpp_blocks_start(DppBlocks *blocks, ParallelTableScanDesc parallel,
							 DppChunkClaims *claims);
extern Buffer dpp_blocks_next(DppBlocks *blocks);
extern void dpp_blocks_stop(DppBlocks *blocks);

/* page.c */
extern void dpp_page_load(DppBatch *batch, Relation relation, Buffer buffer, Snapshot snapshot);
extern struct DppLayout *dpp_layout_create(Relation root, Relation member);
extern bool dpp_batch_column(const DppBatch *batch, AttrNumber column, bool as_integers,
							 Datum *values, uint8 *states);

/* What dpp_batch_column() found in a row. */
#define DPP_HAS_VALUE 0
#define DPP_HAS_NULL 1
#define DPP_NOT_AT_HAND 2

/* rows.c */
extern int dpp_row_test_cost(Expr *conjunct);
extern int dpp_batch_filter(DppBatch *batch, DppConsumer *consumer);

/* prune.c */
extern DppConsumer *dpp_prune_consumer(PlanState *prune, int position);
extern Cost dpp_prune_cost_left(PlanState *prune);
extern bool dpp_is_switched_off(const PlanState *node);

/* collect.c */
extern void dpp_collect_run(PlanState *node);

/* keys.c */
extern DppKeySource *dpp_keys_create(DppScope *scope, const DppOutputSpec *spec);
extern bool dpp_keys_add(DppKeySource *source, TupleTableSlot *row, DppBuilder *builder);
extern void dpp_keys_offer(DppKeySource *source, TupleTableSlot *row, DppThreshold *threshold);

/* threshold.c */
extern DppThreshold *dpp_threshold_create(PlanState *node, int slot, DppOrder *order, int ranking,
										  int64 count, DppSharedThreshold *shared);
extern bool dpp_threshold_wants_row(DppThreshold *threshold);
extern void dpp_threshold_add(DppThreshold *threshold, Datum key, bool isnull);

#endif /* DPP_EXECUTOR_H */
