/*
 * compat.h
 *	  Every difference between PostgreSQL 15, 16, 17, 18 and 19.
 *
 * Where a signature changed, that of 18 is offered on all versions.
 */
#ifndef DPP_COMPAT_H
#define DPP_COMPAT_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 200000
#error "pg_dpp supports PostgreSQL 15 to 19 only"
#endif

#if SIZEOF_VOID_P < 8
#error "pg_dpp needs a 64-bit platform"
#endif

#include "access/brin_revmap.h"
#include "access/genam.h"
#include "access/xact.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "commands/explain.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/tidbitmap.h"
#include "parser/parse_relation.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/guc_tables.h"
#include "utils/pg_locale.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#include "storage/read_stream.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* Before 19 the executor's headers include the first four.  The others declare what is redefined below. */
#if PG_VERSION_NUM >= 190000
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "storage/spin.h"
#include "utils/tuplestore.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "tcop/tcopprot.h"
#endif

#if PG_VERSION_NUM < 170000
/* NOLINTBEGIN(bugprone-macro-parentheses): these declare "var". */
#define dpp_foreach(type, var, list, item) \
	for (type var = 0, *var##__once = (type *) 1; var##__once; var##__once = 0) \
		for (ForEachState var##__state = {(list), 0}; \
			 var##__state.l != NIL && var##__state.i < var##__state.l->length && \
			 (var = item(&var##__state.l->elements[var##__state.i]), true); \
			 var##__state.i++)
#define foreach_ptr(type, var, list) \
	for (type *var = 0, *var##__once = (type *) 1; var##__once; var##__once = 0) \
		for (ForEachState var##__state = {(list), 0}; \
			 var##__state.l != NIL && var##__state.i < var##__state.l->length && \
			 (var = lfirst(&var##__state.l->elements[var##__state.i]), true); \
			 var##__state.i++)
/* NOLINTEND(bugprone-macro-parentheses) */
#define foreach_node(type, var, list) foreach_ptr(type, var, list)
#define foreach_int(var, list) dpp_foreach(int, var, list, lfirst_int)
#define foreach_oid(var, list) dpp_foreach(Oid, var, list, lfirst_oid)
#endif

/* Join types that a version lacks get values that no plan holds. */
#if PG_VERSION_NUM < 160000
#define JOIN_RIGHT_ANTI ((JoinType) 100)
#endif
#if PG_VERSION_NUM < 180000
#define JOIN_RIGHT_SEMI ((JoinType) 101)
#endif

/* Nor does any expression call a function that a version lacks. */
#if PG_VERSION_NUM < 160000
#define F_DATE_ADD_TIMESTAMPTZ_INTERVAL_TEXT InvalidOid
#define F_DATE_SUBTRACT_TIMESTAMPTZ_INTERVAL_TEXT InvalidOid
#define F_PG_INPUT_IS_VALID InvalidOid
#define F_PG_INPUT_ERROR_INFO InvalidOid
#endif
#if PG_VERSION_NUM < 170000
#define F_UUID_EXTRACT_VERSION InvalidOid
#define F_UUID_EXTRACT_TIMESTAMP InvalidOid
#endif

/* Without this flag, start-up pruning runs on the NULLs that stand for missing parameters. */
#if PG_VERSION_NUM < 160000
#define EXEC_FLAG_EXPLAIN_GENERIC 0
#endif

/* Is a difference of timestamps that overflows an error?  Otherwise it wraps around. */
#define DPP_TIME_DIFFERENCE_IS_CHECKED (PG_VERSION_NUM >= 160000)

/* Memory for the "extra" of a setting.  NULL if there is none. */
#if PG_VERSION_NUM < 160000
#define dpp_guc_malloc(size) malloc(size)
#else
#define dpp_guc_malloc(size) guc_malloc(LOG, size)
#endif

/* The server's record of a setting that exists. */
static inline const struct config_generic *
dpp_find_setting(const char *name)
{
#if PG_VERSION_NUM >= 160000
	return find_option(name, false, false, ERROR);
#else
	struct config_generic **setting = get_guc_variables();

	while (strcmp((*setting)->name, name) != 0)
		setting++;
	return *setting;
#endif
}

/* The parameters of the ExecutorRun hook after its count. */
#if PG_VERSION_NUM < 180000
#define DPP_RUN_PARAMETERS , bool execute_once
#define DPP_RUN_ARGUMENTS , execute_once
#else
#define DPP_RUN_PARAMETERS
#define DPP_RUN_ARGUMENTS
#endif

/* Whether an update of a column that only BRIN indexes cover can be HOT. */
#define DPP_BRIN_ALLOWS_HOT (PG_VERSION_NUM >= 160000)

#if PG_VERSION_NUM < 170000
#define T_WindowFuncRunCondition T_Invalid
#define TransamVariables ShmemVariableCache
#define brinRevmapInitialize(index, pages) brinRevmapInitialize(index, pages, NULL)
#define brinGetTupleForHeapBlock(revmap, block, buffer, offset, size, mode) \
	brinGetTupleForHeapBlock(revmap, block, buffer, offset, size, mode, NULL)
#else
#define TestForOldSnapshot(snapshot, relation, page) ((void) 0)
#endif

#if PG_VERSION_NUM < 180000
#define index_beginscan(heap, index, snapshot, instrument, nkeys, norderbys) \
	index_beginscan(heap, index, snapshot, nkeys, norderbys)
#define ExecFindMatchingSubPlans(state, initial, rtis) ExecFindMatchingSubPlans(state, initial)
#define ExecutorRun(query, direction, count) ExecutorRun(query, direction, count, true)
#define dpp_range_table_relation(estate, rti) ExecGetRangeTableRelation(estate, rti)
#define dpp_is_btree_operator(opno) (get_op_btree_interpretation(opno) != NIL)
#define DPP_SETOP_COLUMNS dupColIdx
#define DPP_SETOP_OPERATORS dupOperators
#define DPP_SETOP_COLLATIONS dupCollations
#define dpp_collation_is_c(collation) lc_collate_is_c(collation)
#define dpp_core_prunes(append) ((append)->part_prune_info != NULL)
#define dpp_core_pruning_of(stmt, append) ((append)->part_prune_info)
#define dpp_init_core_pruning(state, nplans, append, left) \
	ExecInitPartitionPruning(state, nplans, (append)->part_prune_info, left)
#define dpp_forget_core_pruning(append) ((append)->part_prune_info = NULL)
#define dpp_column_is_not_null(desc, i) (TupleDescAttr(desc, i)->attnotnull)
#else
#define dpp_range_table_relation(estate, rti) ExecGetRangeTableRelation(estate, rti, false)
#define dpp_is_btree_operator(opno) (get_op_index_interpretation(opno) != NIL)
#define DPP_SETOP_COLUMNS cmpColIdx
#define DPP_SETOP_OPERATORS cmpOperators
#define DPP_SETOP_COLLATIONS cmpCollations
#define dpp_collation_is_c(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#define dpp_core_prunes(append) ((append)->part_prune_index >= 0)
#define dpp_core_pruning_of(stmt, append) \
	list_nth_node(PartitionPruneInfo, (stmt)->partPruneInfos, (append)->part_prune_index)
#define dpp_init_core_pruning(state, nplans, append, left) \
	ExecInitPartitionExecPruning(state, nplans, (append)->part_prune_index, (append)->apprelids, \
								 left)
#define dpp_forget_core_pruning(append) ((append)->part_prune_index = -1)
#define dpp_column_is_not_null(desc, i) \
	(TupleDescCompactAttr(desc, i)->attnullability == ATTNULLABLE_VALID)
#endif

#if PG_VERSION_NUM < 160000
#define dpp_implied_equalities(root, both, outer, inner) \
	generate_join_implied_equalities(root, both, outer, inner)
#define dpp_is_permitted(stmt) ExecCheckRTPerms((stmt)->rtable, false)
#else
#define dpp_implied_equalities(root, both, outer, inner) \
	generate_join_implied_equalities(root, both, outer, inner, NULL)
#define dpp_is_permitted(stmt) ExecCheckPermissions((stmt)->rtable, (stmt)->permInfos, false)
#endif

#if PG_VERSION_NUM < 180000
#define dpp_has_virtual_columns(desc) false
#define dpp_without_group_vars(query, expr) (expr)
#else
#define dpp_without_group_vars(query, expr) \
	((Expr *) flatten_group_exprs(NULL, query, (Node *) (expr)))
#define dpp_has_virtual_columns(desc) \
	((desc)->constr != NULL && (desc)->constr->has_generated_virtual)
#endif

/* The places in the range table of the tables that a plan writes to. */
static inline Bitmapset *
dpp_result_relations(const PlannedStmt *stmt)
{
#if PG_VERSION_NUM >= 190000
	return stmt->resultRelationRelids;
#else
	Bitmapset *varnos = NULL;

	foreach_int(varno, stmt->resultRelations)
		varnos = bms_add_member(varnos, varno);
	return varnos;
#endif
}

/* A condition on one table.  The arms of an OR get the security level too. */
#if PG_VERSION_NUM >= 160000
#define dpp_make_restriction(root, clause, level) \
	make_restrictinfo(root, clause, true, false, false, false, level, NULL, NULL, NULL)
#else
#define dpp_make_restriction(root, clause, level) \
	make_restrictinfo(root, clause, true, false, false, level, NULL, NULL, NULL)
#endif

/*
 * Our scans give 19 no flags.  So they never set bits in the visibility map,
 * and their slots assume nothing about NOT NULL constraints.
 */
#if PG_VERSION_NUM >= 190000
#define index_beginscan(heap, index, snapshot, instrument, nkeys, norderbys) \
	index_beginscan(heap, index, snapshot, instrument, nkeys, norderbys, SO_NONE)
#define table_beginscan(relation, snapshot, nkeys, keys) \
	table_beginscan(relation, snapshot, nkeys, keys, SO_NONE)
#define table_beginscan_parallel(relation, shared) \
	table_beginscan_parallel(relation, shared, SO_NONE)
#define table_block_parallelscan_startblock_init(relation, worker, shared) \
	table_block_parallelscan_startblock_init(relation, worker, shared, InvalidBlockNumber, \
											 InvalidBlockNumber)
#define ExecInitScanTupleSlot(estate, node, desc, ops) \
	ExecInitScanTupleSlot(estate, node, desc, ops, 0)
#define pg_plan_query(query, text, options, params) \
	pg_plan_query(query, text, options, params, NULL)
#define ShmemInitHash(name, initial, most, layout, flags) ShmemInitHash(name, most, layout, flags)
#define LWLockNewTrancheId() LWLockNewTrancheId("pg_dpp")
#define LWLockRegisterTranche(tranche, name) ((void) 0)

/* Pruning pins the page's part of the visibility map, even where it sets no bit. */
static inline void
dpp_page_prune(Relation relation, Buffer buffer)
{
	Buffer map = InvalidBuffer;

	heap_page_prune_opt(relation, buffer, &map, false);
	if (BufferIsValid(map))
		ReleaseBuffer(map);
}
#define heap_page_prune_opt(relation, buffer) dpp_page_prune(relation, buffer)
#endif

#if PG_VERSION_NUM >= 190000
#define DppNodeInstrumentation NodeInstrumentation
#else
#define DppNodeInstrumentation Instrumentation
#endif

/* The compiler flags of 19 take no comment for it. */
#if PG_VERSION_NUM < 190000 && defined(__GNUC__)
#define pg_fallthrough __attribute__((fallthrough))
#elif PG_VERSION_NUM < 190000
#define pg_fallthrough ((void) 0)
#endif

/* Can a plain read set bits in the visibility map?  What summaries rely on is not proved there. */
#define DPP_READS_SET_MAP_BITS (PG_VERSION_NUM >= 190000)

#if PG_VERSION_NUM < 190000
#define DomainHasConstraints(type, has_volatile) DomainHasConstraints(type)
#endif

/* Are a partition's conditions simplified by its own NOT NULL constraints? */
#define DPP_FOLDS_BY_NOT_NULL (PG_VERSION_NUM >= 190000)

/* Can an aggregate be computed below a join, and so for rows that the join then drops? */
#define DPP_AGGREGATES_BEFORE_JOINS (PG_VERSION_NUM >= 190000)

/* Does EvalPlanQual prune an Append with the main plan's state, and so by its parameters? */
#define DPP_RECHECKS_SHARE_PRUNING (PG_VERSION_NUM >= 180000)

/*
 * Is the statement that is about to be planned one of an SQL function that keeps its
 * plans outside the plan cache?  Only the memory that it plans in gives that away.
 */
static inline bool
dpp_plans_for_uncached_function(void)
{
	return PG_VERSION_NUM < 180000 && strcmp(CurrentMemoryContext->name, "SQL function") == 0;
}

/* EXPLAIN on 19 puts "InitPlan" or "SubPlan" before a subplan's name, by this mark. */
#if PG_VERSION_NUM >= 190000
#define dpp_mark_init_plan(subplan) ((subplan)->isInitPlan = true)
#else
#define dpp_mark_init_plan(subplan) ((void) 0)
#endif

/* What a planner hook takes after "params", and must pass on */
#if PG_VERSION_NUM >= 190000
#define DPP_PLANNER_PARAMETERS , ExplainState *explain
#define DPP_PLANNER_ARGUMENTS , explain
#else
#define DPP_PLANNER_PARAMETERS
#define DPP_PLANNER_ARGUMENTS
#endif

/*
 * The hook that runs when a table's RelOptInfo has its details, and before it
 * gets its parent's restrictions.  On 19 it runs for subqueries and the like too.
 */
#if PG_VERSION_NUM >= 190000
#define dpp_relation_hook build_simple_rel_hook
#define DppRelationHook build_simple_rel_hook_type
#define DPP_RELATION_PARAMETERS PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry
#define DPP_RELATION_ARGUMENTS root, rel, entry
#else
#define dpp_relation_hook get_relation_info_hook
#define DppRelationHook get_relation_info_hook_type
#define DPP_RELATION_PARAMETERS PlannerInfo *root, Oid relid, bool inhparent, RelOptInfo *rel
#define DPP_RELATION_ARGUMENTS root, relid, inhparent, rel
#endif

/* Into the second-level cache. */
#ifdef __GNUC__
#define dpp_prefetch(address) __builtin_prefetch(address, 0, 2)
#else
#define dpp_prefetch(address) ((void) 0)
#endif

static inline bool
dpp_may_execute(Oid function)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#else
	return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

static inline bool
dpp_may_use_schema(Oid schema)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_USAGE) == ACLCHECK_OK;
#else
	return pg_namespace_aclcheck(schema, GetUserId(), ACL_USAGE) == ACLCHECK_OK;
#endif
}

static inline bool
dpp_subtransaction_allowed(void)
{
	return PG_VERSION_NUM >= 170000 || !IsInParallelMode();
}

/* Version 15 does not let a custom scan name the kind of its scan slot. */
static inline void
dpp_request_scan_slot(CustomScanState *node, const TupleTableSlotOps *ops)
{
#if PG_VERSION_NUM >= 160000
	node->slotOps = ops;
#endif
}

static inline void
dpp_count_tuples_returned(Relation relation, int count)
{
	if (!pgstat_should_count_relation(relation))
		return;
#if PG_VERSION_NUM >= 160000
	relation->pgstat_info->counts.tuples_returned += count;
#else
	relation->pgstat_info->t_counts.t_tuples_returned += count;
#endif
}

/* Begins the scan of a Bitmap Index Scan's index, as its initialization does. */
static inline IndexScanDesc
dpp_begin_bitmap_index_scan(BitmapIndexScanState *node)
{
	return index_beginscan_bitmap(node->biss_RelationDesc, node->ss.ps.state->es_snapshot,
#if PG_VERSION_NUM >= 190000
								  node->biss_Instrument,
#elif PG_VERSION_NUM >= 180000
								  &node->biss_Instrument,
#endif
								  node->biss_NumScanKeys);
}

/* The pending counts that make an index or a table look scanned in the statistics views. */
typedef struct DppScanCounts
{
	PgStat_Counter scans;
	PgStat_Counter entries;
} DppScanCounts;

#if PG_VERSION_NUM >= 160000
#define DPP_PENDING_COUNT(relation, name) ((relation)->pgstat_info->counts.name)
#else
#define DPP_PENDING_COUNT(relation, name) ((relation)->pgstat_info->t_counts.t_##name)
#endif

static inline DppScanCounts
dpp_scan_counts(Relation relation)
{
	if (!pgstat_should_count_relation(relation))
		return (DppScanCounts){0};
	return (DppScanCounts){DPP_PENDING_COUNT(relation, numscans),
						   DPP_PENDING_COUNT(relation, tuples_returned)};
}

/* How many of a relation's blocks this process has asked for since it last reported that. */
static inline PgStat_Counter
dpp_blocks_fetched(Relation relation)
{
	return pgstat_should_count_relation(relation) ? DPP_PENDING_COUNT(relation, blocks_fetched) : 0;
}

static inline void
dpp_restore_scan_counts(Relation relation, DppScanCounts counts)
{
	if (!pgstat_should_count_relation(relation))
		return;
	DPP_PENDING_COUNT(relation, numscans) = counts.scans;
	DPP_PENDING_COUNT(relation, tuples_returned) = counts.entries;
}

static inline void
dpp_add_permission_info(Query *query, RangeTblEntry *rte)
{
#if PG_VERSION_NUM >= 160000
	addRTEPermissionInfo(&query->rteperminfos, rte);
#endif
}

#if PG_VERSION_NUM < 180000
#define TBMPrivateIterator TBMIterator
#define tbm_begin_private_iterate(bitmap) tbm_begin_iterate(bitmap)
#define tbm_end_private_iterate(iterator) tbm_end_iterate(iterator)
#endif

/* The next block of a bitmap, or InvalidBlockNumber. */
static inline BlockNumber
dpp_bitmap_next_block(TBMPrivateIterator *iterator)
{
#if PG_VERSION_NUM >= 180000
	TBMIterateResult result;

	return tbm_private_iterate(iterator, &result) ? result.blockno : InvalidBlockNumber;
#else
	TBMIterateResult *result = tbm_iterate(iterator);

	return result != NULL ? result->blockno : InvalidBlockNumber;
#endif
}

#if PG_VERSION_NUM >= 160000
#define dpp_file_tablespace(relation) ((relation)->rd_locator.spcOid)
#define dpp_file_number(relation) ((relation)->rd_locator.relNumber)
#else
#define dpp_file_tablespace(relation) ((relation)->rd_node.spcNode)
#define dpp_file_number(relation) ((relation)->rd_node.relNode)
#endif

/* A virtual generated column is NULL on the page, whatever its value. */
#define dpp_column_is_virtual(attribute) ((attribute)->attgenerated == 'v')

#if PG_VERSION_NUM >= 170000
#define dpp_snapshots_can_get_too_old() false
#else
#define dpp_snapshots_can_get_too_old() OldSnapshotThresholdActive()
#endif

/* Whether a library that was not preloaded can have shared memory under a name. */
#define DPP_HAS_NAMED_SEGMENTS (PG_VERSION_NUM >= 170000)

#if PG_VERSION_NUM >= 190000
/* Calls the function that "initialize" points to. */
static inline void
dpp_initialize_segment(void *memory, void *initialize)
{
	(*(void (**)(void *)) initialize)(memory);
}
#endif

static inline void *
dpp_named_segment(const char *name, Size size, void (*initialize)(void *memory))
{
#if PG_VERSION_NUM >= 190000
	bool found;

	return GetNamedDSMSegment(name, size, dpp_initialize_segment, &found, &initialize);
#elif DPP_HAS_NAMED_SEGMENTS
	bool found;

	return GetNamedDSMSegment(name, size, initialize, &found);
#else
	elog(ERROR, "named segments need PostgreSQL 17");
#endif
}

/*
 * Reads the blocks that a callback names, ahead of their use.  The callback also
 * writes a note on each block, which comes back with its buffer.  This is a read
 * stream where the server has them.
 */
typedef struct DppBlockStream
{
	Relation relation;
	BufferAccessStrategy strategy;
	bool is_sequential; /* no block is left out, so the kernel reads ahead by itself */
	BlockNumber (*next_block)(void *arg, void *note);
	void *arg;
	Size note_size;
#if PG_VERSION_NUM >= 170000
	ReadStream *stream;
#else
#define DPP_READ_AHEAD 16
	BlockNumber blocks[DPP_READ_AHEAD]; /* a ring of those that were named and not yet read */
	char *notes;
	uint32 named;
	uint32 read;
	int hits_left; /* until the table is taken to be cached, and nothing is read ahead */
#endif
} DppBlockStream;

#if PG_VERSION_NUM >= 170000
static inline BlockNumber
dpp_block_stream_callback(ReadStream *stream, void *private_data, void *buffer_data)
{
	DppBlockStream *blocks = private_data;

	return blocks->next_block(blocks->arg, buffer_data);
}

static inline Buffer
dpp_block_stream_next(DppBlockStream *blocks, void *note)
{
	void *buffer_data;

	/* A stream may pin all local buffers, and leave the callback none for the pages of an index. */
	if (RelationUsesLocalBuffers(blocks->relation))
	{
		BlockNumber block = blocks->next_block(blocks->arg, note);

		return block != InvalidBlockNumber ? ReadBuffer(blocks->relation, block) : InvalidBuffer;
	}
	if (blocks->stream == NULL)
		blocks->stream = read_stream_begin_relation(
			blocks->is_sequential ? READ_STREAM_SEQUENTIAL : READ_STREAM_DEFAULT, blocks->strategy,
			blocks->relation, MAIN_FORKNUM, dpp_block_stream_callback, blocks, blocks->note_size);

	Buffer buffer = read_stream_next_buffer(blocks->stream, &buffer_data);

	if (BufferIsValid(buffer))
		memcpy(note, buffer_data, blocks->note_size);
	return buffer;
}

static inline void
dpp_block_stream_stop(DppBlockStream *blocks)
{
	if (blocks->stream != NULL)
		read_stream_end(blocks->stream);
	blocks->stream = NULL;
}
#else
/* Names the next block.  If it follows a gap, the kernel cannot have guessed it. */
static inline bool
dpp_block_stream_name(DppBlockStream *blocks)
{
	int place = blocks->named % DPP_READ_AHEAD;
	BlockNumber previous = blocks->blocks[(blocks->named - 1) % DPP_READ_AHEAD];
	BlockNumber block = blocks->next_block(blocks->arg, blocks->notes + place * blocks->note_size);

	if (block == InvalidBlockNumber)
		return false;
	if (blocks->named > blocks->read && block != previous + 1)
		PrefetchBuffer(blocks->relation, MAIN_FORKNUM, block);
	blocks->blocks[place] = block;
	blocks->named++;
	return true;
}

static inline Buffer
dpp_block_stream_next(DppBlockStream *blocks, void *note)
{
	uint32 distance = blocks->hits_left > 0 && !blocks->is_sequential ? DPP_READ_AHEAD : 1;
	int64 misses = pgBufferUsage.shared_blks_read;

	if (blocks->notes == NULL)
		blocks->notes = palloc(DPP_READ_AHEAD * blocks->note_size);
	while (blocks->named - blocks->read < distance && dpp_block_stream_name(blocks))
		continue;
	if (blocks->named == blocks->read)
		return InvalidBuffer;

	int place = blocks->read++ % DPP_READ_AHEAD;
	Buffer buffer = ReadBufferExtended(blocks->relation, MAIN_FORKNUM, blocks->blocks[place],
									   RBM_NORMAL, blocks->strategy);

	memcpy(note, blocks->notes + place * blocks->note_size, blocks->note_size);
	blocks->hits_left =
		pgBufferUsage.shared_blks_read > misses ? DPP_READ_AHEAD : Max(blocks->hits_left - 1, 0);
	return buffer;
}

static inline void
dpp_block_stream_stop(DppBlockStream *blocks)
{
	blocks->named = blocks->read = 0;
}
#endif

#endif /* DPP_COMPAT_H */
