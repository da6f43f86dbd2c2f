/*
 * prune_maps.c
 *	  Keeping the server's run-time pruning quick in a plan that lacks most partitions.
 *
 * For "tenant = $1" the plan has a map from the table's partitions to their scans,
 * with an OID for each partition that was planned.  At every execution the server
 * compares those OIDs with the table's, and for each that is missing it searches the
 * rest of the map.  If a guess has left 50 of 5,000 partitions, that is twelve million
 * steps.  With all OIDs in place it is one memcmp().
 *
 * The OIDs serve only that comparison.  A partition that was not planned still leads
 * to no scan, and the others keep theirs.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "partitioning/partdesc.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/planning.h"
#include "pg_dpp/planner/tree.h"

/* Fills in one level's map, unless a partition has come or gone since the map was made. */
static void
complete_map(const PlannedStmt *stmt, PartitionedRelPruneInfo *map)
{
	Relation level = table_open(rt_fetch(map->rtindex, stmt->rtable)->relid, NoLock);
	PartitionDesc desc = RelationGetPartitionDesc(level, true);
	bool is_current = desc->nparts == map->nparts;

	for (int i = 0; is_current && i < map->nparts; i++)
		is_current = !OidIsValid(map->relid_map[i]) || map->relid_map[i] == desc->oids[i];
	for (int i = 0; is_current && i < map->nparts; i++)
		map->relid_map[i] = desc->oids[i];
	table_close(level, NoLock);
}

/* Does so for each level by which a node, or one below it, prunes. */
static void
complete_maps_in(const PlannedStmt *stmt, Plan *plan)
{
	List *hierarchies = NIL;

	if (plan == NULL)
		return;
	check_stack_depth();
	if (IsA(plan, Append) && dpp_core_prunes((Append *) plan))
		hierarchies = dpp_core_pruning_of(stmt, (Append *) plan)->prune_infos;
	else if (IsA(plan, MergeAppend) && dpp_core_prunes((MergeAppend *) plan))
		hierarchies = dpp_core_pruning_of(stmt, (MergeAppend *) plan)->prune_infos;

	foreach_ptr(List, levels, hierarchies)
		foreach_node(PartitionedRelPruneInfo, map, levels)
			complete_map(stmt, map);
	foreach_ptr(void, link, dpp_child_links(plan))
		complete_maps_in(stmt, *(Plan **) link);
}

/* Completes the maps of a finished plan, whose partitioned tables are still locked. */
void
dpp_complete_prune_maps(PlannedStmt *stmt)
{
	complete_maps_in(stmt, stmt->planTree);
	foreach_ptr(Plan, subplan, stmt->subplans)
		complete_maps_in(stmt, subplan);
}
