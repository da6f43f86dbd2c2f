/*
 * foreign_members.c
 *	  Foreign partitions that a guess must not leave out.
 *
 * A guess that keeps a foreign partition is discarded.  One that prunes it can still make a
 * difference: its program would not run, or a subquery would run under other settings.
 * See planner/plan/foreign_scans.c.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_foreign_table.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "pg_dpp/lookahead/inspection.h"
#include "pg_dpp/planner/tree.h"

/* The OIDs of the database's foreign tables, and of those that run a program. */
static List *foreign_tables;
static List *programs;

/* The lists are current while these are equal. */
static uint64 changes = 1;
static uint64 listed_at;

static void
note_change(Datum arg, int cache, uint32 hash)
{
	changes++;
}

static void
list_foreign_tables(void)
{
	uint64 began_at = changes;
	Relation catalog = table_open(ForeignTableRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *all = NIL;
	List *with_program = NIL;

	for (HeapTuple row; (row = systable_getnext(scan)) != NULL;)
	{
		Oid table = ((Form_pg_foreign_table) GETSTRUCT(row))->ftrelid;

		all = lappend_oid(all, table);
		if (!heap_attisnull(row, Anum_pg_foreign_table_ftoptions, NULL) &&
			dpp_table_runs_program(table))
			with_program = lappend_oid(with_program, table);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	MemoryContext old = MemoryContextSwitchTo(CacheMemoryContext);

	all = list_copy(all);
	with_program = list_copy(with_program);
	MemoryContextSwitchTo(old);
	list_free(foreign_tables);
	list_free(programs);
	foreign_tables = all;
	programs = with_program;
	listed_at = began_at;
}

static bool
has_subquery(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_subquery, NULL, QTW_IGNORE_JOINALIASES);
	return IsA(node, SubLink) || expression_tree_walker(node, has_subquery, NULL);
}

/* Has one of a query's tables such a partition?  Most databases have far fewer foreign tables than partitions. */
bool
dpp_needs_foreign_member(Query *query, List *tables)
{
	if (listed_at != changes)
		list_foreign_tables();

	bool needs_any = foreign_tables != NIL && has_subquery((Node *) query, NULL) &&
					 contain_mutable_functions((Node *) query);

	foreach_oid(member, needs_any ? foreign_tables : programs)
		foreach_oid(ancestor,
					get_rel_relispartition(member) ? get_partition_ancestors(member) : NIL)
			if (list_member_oid(tables, ancestor))
				return true;
	return false;
}

void
dpp_foreign_members_init(void)
{
	CacheRegisterSyscacheCallback(FOREIGNTABLEREL, note_change, (Datum) 0);
}
