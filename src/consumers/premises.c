/*
 * premises.c
 *	  What holds for every row of a hierarchy.
 *
 * Facts are compared with a region one consumer at a time.  But the bounds of a
 * uuid say something about its time only together with a constraint,
 *
 *	   CHECK (uuid_extract_version(id) = 7)
 *
 * on the whole table.  A step that needs such a premise asks its scope for it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_partitioned_table.h"
#include "partitioning/partdesc.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg_dpp/catalog_cache.h"
#include "pg_dpp/compat.h"
#include "pg_dpp/consumer.h"
#include "pg_dpp/indexes.h"
#include "pg_dpp/settings.h"

/*
 * Do the root's constraints hold for all rows that the snapshot sees in its
 * members?  An inheritance child escapes a constraint that is NO INHERIT.  A
 * partition that was attached after the snapshot was taken may have had other
 * rows then.
 */
static bool
root_speaks_for_members(Relation root, Snapshot snapshot)
{
	/* Our own session may have detached a member under its cursor. */
	if (snapshot->curcid < GetCurrentCommandId(false))
		return false;
	if (root->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return !root->rd_rel->relhassubclass;
	if (!dpp_snapshot_is_overtaken(snapshot))
		return true;
	if (!dpp_may_load_expressions(PARTRELID, RelationGetRelid(root),
								  Anum_pg_partitioned_table_partexprs))
		return false;

	PartitionDesc desc = RelationGetPartitionDesc(root, false);

	for (int i = 0; i < desc->nparts; i++)
		if (!desc->is_leaf[i])
			return false;
	return dpp_newer_partitions(root, desc, snapshot) == NULL;
}

/* The read_premises() of a DppHierarchy's scope: what the root's definition says of its rows. */
DppRegion *
dpp_hierarchy_premises(void *arg)
{
	DppHierarchy *hierarchy = arg;
	Relation root = try_table_open(RelationGetRelid(hierarchy->root), AccessShareLock);
	List *regions = NIL;

	if (root == NULL)
		return dpp_region_constant(true);

	/* A serializable writer may drop a constraint and then add a row that we should conflict with. */
	bool holds = !IsolationIsSerializable() &&
				 root_speaks_for_members(root, hierarchy->scope->parent->state->es_snapshot);

	for (const DppConsumer *const *row = dpp_consumers; holds && *row != NULL; row++)
		if ((*row)->is_declared && (*row)->member_facts != NULL &&
			dpp_technique_is_on((*row)->name))
			foreach_ptr(DppFacts, facts, (*row)->member_facts(hierarchy, root))
				regions = lappend(regions, facts->region);
	table_close(root, AccessShareLock);
	return dpp_region_and(regions);
}
