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
#include "utils/lsyscache.h"

#include "pg_dpp/lookahead/inspection.h"
#include "pg_dpp/planner/tree.h"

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
	Relation catalog = table_open(ForeignTableRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	HeapTuple row = systable_getnext(scan);
	bool needs_any = row != NULL && has_subquery((Node *) query, NULL) &&
					 contain_mutable_functions((Node *) query);
	bool found = false;

	for (; row != NULL && !found; row = systable_getnext(scan))
	{
		Oid member = ((Form_pg_foreign_table) GETSTRUCT(row))->ftrelid;

		if (get_rel_relispartition(member) && (needs_any || dpp_table_runs_program(member)))
			foreach_oid(ancestor, get_partition_ancestors(member))
				found |= list_member_oid(tables, ancestor);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}
