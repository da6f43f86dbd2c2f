/*
 * names.c
 *	  Matching a member's columns with the root's, whatever the session has renamed.
 *
 * The tables of a hierarchy agree on the names of their columns, and not on the numbers.
 * But a member is looked at only when its turn comes, and under a cursor the session may
 * by then have run
 *
 *	ALTER TABLE orders DETACH PARTITION orders_2019;
 *	ALTER TABLE orders_2019 RENAME placed TO ordered;
 *
 * The plan's AppendRelInfos still say which column is which.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/hsearch.h"
#include "utils/syscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/consumer.h"

/* How the planner matched the columns of one table below the root. */
typedef struct ColumnMap
{
	Oid relid;
	Index varno;
	int count;
	AttrNumber *in_root; /* for each of its columns; zero if the root has no such column */
} ColumnMap;

/* Returns a ColumnMap for each table below the root.  The plan lists parents before children. */
static HTAB *
read_column_maps(const DppHierarchy *hierarchy)
{
	EState *estate = hierarchy->scope->parent->state;
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(ColumnMap), .hcxt = hierarchy->scope->context};
	HTAB *maps = hash_create("pg_dpp columns", 1, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	foreach_node(AppendRelInfo, link, estate->es_plannedstmt->appendRelations)
	{
		const ColumnMap *parent = hash_search(maps, &link->parent_reloid, HASH_FIND, NULL);

		if (link->parent_relid == hierarchy->varno)
			parent = NULL;
		else if (parent == NULL || parent->varno != link->parent_relid)
			continue;

		Oid relid = exec_rt_fetch(link->child_relid, estate)->relid;
		ColumnMap *map = hash_search(maps, &relid, HASH_ENTER, NULL);

		map->varno = link->child_relid;
		map->count = link->num_child_cols;
		map->in_root = MemoryContextAlloc(control.hcxt, sizeof(AttrNumber) * map->count);
		for (int i = 0; i < map->count; i++)
		{
			map->in_root[i] = link->parent_colnos[i];
			if (parent != NULL && map->in_root[i] != 0)
				map->in_root[i] = parent->in_root[map->in_root[i] - 1];
		}
	}
	return maps;
}

/* Has our transaction altered a column of the table, in the given command or a later one? */
static bool
was_altered_since(Relation table, CommandId command)
{
	bool was_altered = false;

	for (int column = 1; column <= RelationGetNumberOfAttributes(table) && !was_altered; column++)
	{
		HeapTuple row = SearchSysCache2(ATTNUM, ObjectIdGetDatum(RelationGetRelid(table)),
										Int16GetDatum((int16) column));

		if (!HeapTupleIsValid(row))
			return true;
		was_altered = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)) &&
					  HeapTupleHeaderGetCmin(row->t_data) >= command;
		ReleaseSysCache(row);
	}
	return was_altered;
}

/*
 * A worker's plan has no AppendRelInfos, and a client may run commands between its Bind
 * and its Execute.  If those may have renamed a column, no name is to match.
 */
static TupleDesc
root_columns_in_worker(const DppHierarchy *hierarchy, Relation member, CommandId command)
{
	Relation root = hierarchy->root;

	if (RelationGetRelid(member) == RelationGetRelid(root) ||
		!(was_altered_since(root, command) || was_altered_since(member, command)))
		return hierarchy->root_desc;

	TupleDesc nameless = CreateTupleDescCopy(hierarchy->root_desc);

	for (int i = 0; i < nameless->natts; i++)
		TupleDescAttr(nameless, i)->attname = (NameData){0};
	return nameless;
}

/*
 * The root's columns, under the names that they now have in a member or a level.  So
 * dpp_same_column() works between the two.  The result is in the current memory context
 * or a longer-lived one.  Fetch the member's descriptor after this call, which may free it.
 */
TupleDesc
dpp_root_columns(DppHierarchy *hierarchy, Relation member)
{
	TupleDesc root = hierarchy->root_desc;
	TupleDesc named = root;
	CommandId command = hierarchy->scope->parent->state->es_snapshot->curcid;

	/* Our locks keep other sessions from renaming anything. */
	if (GetCurrentCommandId(false) == command)
		return root;
	if (IsParallelWorker())
		return root_columns_in_worker(hierarchy, member, command);
	if (hierarchy->column_maps == NULL)
		hierarchy->column_maps = read_column_maps(hierarchy);

	const ColumnMap *map =
		hash_search(hierarchy->column_maps, &RelationGetRelid(member), HASH_FIND, NULL);
	bool is_root = RelationGetRelid(member) == RelationGetRelid(hierarchy->root);

	for (int i = 0; i < (is_root ? root->natts : map != NULL ? map->count : 0); i++)
	{
		const NameData *name = &TupleDescAttr(RelationGetDescr(member), i)->attname;
		int in_root = is_root ? i : map->in_root[i] - 1;

		if (in_root < 0 ||
			strcmp(NameStr(*name), NameStr(TupleDescAttr(root, in_root)->attname)) == 0)
			continue;
		if (named == root)
			named = CreateTupleDescCopy(root);
		TupleDescAttr(named, in_root)->attname = *name;
	}
	return named;
}

/* Restates an expression on a member's columns for the root.  NULL if that lacks one of them. */
Expr *
dpp_member_expression(DppHierarchy *hierarchy, Relation member, Expr *expr)
{
	TupleDesc root = dpp_root_columns(hierarchy, member);

	return dpp_translate_columns(expr, RelationGetDescr(member), root, (int) hierarchy->varno);
}

/* The term for a member's column, or NULL if no conjunct reads it. */
DppTerm *
dpp_hierarchy_column(DppHierarchy *hierarchy, Relation member, AttrNumber column)
{
	TupleDesc root = dpp_root_columns(hierarchy, member);

	column = dpp_same_column(RelationGetDescr(member), column, root);
	if (!bms_is_member(column, hierarchy->columns))
		return NULL;

	Form_pg_attribute attribute = TupleDescAttr(root, column - 1);

	return dpp_scope_term(hierarchy->scope,
						  (Expr *) makeVar((int) hierarchy->varno, column, attribute->atttypid,
										   attribute->atttypmod, attribute->attcollation, 0));
}
