/*
 * summary_functions.c
 *	  dpp.summarize(), dpp.forget(), and the function behind dpp.summaries.
 *
 *		SELECT dpp.summarize('job_log', '{entry_id}');
 *
 * reads the table as a first query would, and publishes the same summaries.
 * All three are for a table's owner, since even the number of times that a
 * summary was of use says something about the rows.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "pg_dpp/executor/learned.h"

/* Is the current user the table's owner?  Returns false if there is no such table. */
static bool
owns_table(Oid relid)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(row))
		return false;

	Oid owner = ((Form_pg_class) GETSTRUCT(row))->relowner;

	ReleaseSysCache(row);
	return has_privs_of_role(GetUserId(), owner);
}

/* Checks the user's right to a table, and then locks it and all below it, which it returns. */
static List *
lock_hierarchy(Oid relid)
{
	const char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", relid)));
	if (!owns_table(relid))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)), name);
	LockRelationOid(relid, AccessShareLock);
	return find_all_inheritors(relid, AccessShareLock, NULL);
}

static bool
can_summarize(Form_pg_attribute attribute)
{
	return !attribute->attisdropped && !dpp_column_is_virtual(attribute) &&
		   dpp_ordinal_type(attribute->atttypid) != NULL;
}

/* The number of a column that the user has named. */
static AttrNumber
named_column(Relation root, const char *name)
{
	AttrNumber number = get_attnum(RelationGetRelid(root), name);

	if (number <= 0)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
						errmsg("column \"%s\" of relation \"%s\" does not exist", name,
							   RelationGetRelationName(root))));
	if (!can_summarize(TupleDescAttr(RelationGetDescr(root), number - 1)))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot summarize column \"%s\"", name),
				 errdetail("Summaries are for stored numbers, dates, times, UUIDs and strings.")));
	return number;
}

/* The numbers of the named columns, or with no names, of all that can be summarized. */
static Bitmapset *
chosen_columns(Relation root, ArrayType *names)
{
	Bitmapset *columns = NULL;
	Datum *elements;
	int count = 0;

	for (int i = 0; names == NULL && i < RelationGetNumberOfAttributes(root); i++)
		if (can_summarize(TupleDescAttr(RelationGetDescr(root), i)))
			columns = bms_add_member(columns, i + 1);
	if (names != NULL)
		deconstruct_array(names, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL, &count);
	for (int i = 0; i < count; i++)
		columns = bms_add_member(columns, named_column(root, TextDatumGetCString(elements[i])));
	return columns;
}

/* Reads the pages of a member that some column's summaries lack.  Returns its all-visible ones. */
static int64
study_member(Relation root, Relation member, Bitmapset *columns)
{
	DppBatch batch = {.layout =
						  dpp_layout_create(CreateTupleDescCopy(RelationGetDescr(root)), member)};
	DppLearner *learner =
		dpp_learner_create(RelationGetRelid(root), member, batch.layout, columns, true);
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
	BlockNumber nblocks = RelationGetNumberOfBlocks(member);
	int64 visible = 0;

	for (BlockNumber block = 0; block < nblocks; block++)
	{
		CHECK_FOR_INTERRUPTS();
		if (block % DPP_RANGE_BLOCKS == 0)
			visible += pg_popcount32(dpp_learner_visit(learner, DPP_RANGE_OF(block)).visible);

		DppLesson lesson = dpp_learner_lesson(learner, block);

		if (lesson.summaries == 0)
			continue;

		Buffer buffer = ReadBufferExtended(member, MAIN_FORKNUM, block, RBM_NORMAL, strategy);

		dpp_page_load(&batch, member, buffer, GetActiveSnapshot(), NULL);
		dpp_learner_study(learner, &lesson, block, &batch);
		ReleaseBuffer(buffer);
	}
	dpp_learner_finish(learner);
	return visible;
}

/* Summarizes one member, in as many passes as its columns need.  Returns the blocks covered. */
static int64
summarize_member(Relation root, Relation member, const Bitmapset *columns)
{
	const char *obstacle = dpp_why_map_proves_nothing(member);
	Bitmapset *pass = NULL;
	int64 blocks = 0;

	if (obstacle == NULL && !dpp_may_learn(member))
		obstacle = "It was created or changed in this transaction.";
	if (obstacle != NULL)
	{
		ereport(NOTICE, (errmsg("skipping \"%s\", which cannot be summarized",
								RelationGetRelationName(member)),
						 errdetail_internal("%s", obstacle)));
		return 0;
	}
	for (int number = bms_next_member(columns, -1); number >= 0;)
	{
		pass = bms_add_member(pass, number);
		number = bms_next_member(columns, number);
		if (number >= 0 && bms_num_members(pass) < DPP_MAX_LEARNED_COLUMNS)
			continue;
		blocks = study_member(root, member, pass);
		pass = NULL;
	}
	return blocks;
}

PG_FUNCTION_INFO_V1(dpp_summarize);

/* dpp.summarize(regclass, text[]) */
Datum
dpp_summarize(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	if (!dpp_store_is_ready())
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("pg_dpp has no memory for summaries"),
						errhint("Add pg_dpp to \"shared_preload_libraries\", and do not set "
								"\"pg_dpp.summary_memory\" to zero.")));

	List *members = lock_hierarchy(PG_GETARG_OID(0));
	Relation root = table_open(PG_GETARG_OID(0), NoLock);
	Bitmapset *columns = chosen_columns(root, PG_ARGISNULL(1) ? NULL : PG_GETARG_ARRAYTYPE_P(1));
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp summarize", ALLOCSET_DEFAULT_SIZES);
	int64 blocks = 0;

	foreach_oid(relid, members)
	{
		Relation member = table_open(relid, NoLock);
		MemoryContext old = MemoryContextSwitchTo(context);

		if (member->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
			blocks += summarize_member(root, member, columns);
		MemoryContextSwitchTo(old);
		MemoryContextReset(context);
		table_close(member, NoLock);
	}
	MemoryContextDelete(context);
	table_close(root, NoLock);
	PG_RETURN_INT64(blocks);
}

/* Some tables of this database, in ascending order. */
typedef struct Tables
{
	Oid *relids;
	int count;
} Tables;

static bool
is_about_other_table(const DppEntry *entry, void *arg)
{
	const Tables *tables = arg;

	return entry->key.database != MyDatabaseId ||
		   bsearch(&entry->table, tables->relids, tables->count, sizeof(Oid), oid_cmp) == NULL;
}

PG_FUNCTION_INFO_V1(dpp_forget);

/* dpp.forget(regclass).  Vectors can then no longer be found, and their zones fall idle. */
Datum
dpp_forget(PG_FUNCTION_ARGS)
{
	List *members = lock_hierarchy(PG_GETARG_OID(0));
	Tables tables = {.relids = palloc(sizeof(Oid) * list_length(members))};

	list_sort(members, list_oid_cmp);
	foreach_oid(relid, members)
		tables.relids[tables.count++] = relid;
	for (DppShelf shelf = 0; shelf < DPP_NUM_SHELVES && dpp_store_is_ready(); shelf++)
		dpp_store_walk(shelf, is_about_other_table, &tables);
	PG_RETURN_VOID();
}

/* Adds a row for a segment, if the user may know of it. */
static bool
list_segment(const DppEntry *entry, void *arg)
{
	ReturnSetInfo *result = arg;
	const DppSegment *segment = (const DppSegment *) entry;
	int64 blocks = 0;
	int64 vector_bytes = 0;

	if (entry->key.database != MyDatabaseId ||
		!(owns_table(entry->table) || has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS)))
		return true;
	for (int i = 0; i < DPP_SEGMENT_RANGES; i++)
	{
		const DppSummary *summary = &segment->summaries[i];

		blocks += pg_popcount32(summary->stamp.visible);
		if (dpp_zones_hold(summary->vector))
			vector_bytes += (int64) summary->vector.size * MAXIMUM_ALIGNOF;
	}

	Datum values[] = {
		ObjectIdGetDatum(entry->table),
		ObjectIdGetDatum(entry->key.number),
		Int16GetDatum((int16) entry->key.column),
		Int64GetDatum(blocks),
		Int64GetDatum(DPP_SEGMENT_BYTES),
		Int64GetDatum(vector_bytes),
		Int64GetDatum(entry->uses),
		BoolGetDatum(dpp_verdict_is_useless(&segment->verdict_key)),
	};
	bool nulls[lengthof(values)] = {0};

	if (result->setDesc->natts != lengthof(values))
		elog(ERROR, "return type does not match the library");
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	return true;
}

PG_FUNCTION_INFO_V1(dpp_summary_segments);

/* dpp.summary_segments(), which shows no value of any row. */
Datum
dpp_summary_segments(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	if (dpp_store_is_ready())
		dpp_store_walk(DPP_SHELF_SEGMENTS, list_segment, fcinfo->resultinfo);
	return (Datum) 0;
}
