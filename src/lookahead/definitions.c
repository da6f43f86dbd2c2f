/*
 * definitions.c
 *	  Whether the definitions that a guess's plan rests on hold for its snapshot.
 *
 * A transaction under REPEATABLE READ still sees the duplicate after another's
 *
 *	DELETE FROM guests WHERE is_duplicate;
 *	CREATE UNIQUE INDEX ON guests (name);
 *
 * The planner trusts the index all the same.  The server's own plan may happen not to
 * rely on it, while the plan for a guess stops at the first match.  The same goes for bounds,
 * and for constraints, by which the planner can refute a condition that it was lent.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "optimizer/cost.h"
#include "partitioning/partdesc.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "pg_dpp/catalog_cache.h"
#include "pg_dpp/compat.h"
#include "pg_dpp/indexes.h"
#include "pg_dpp/lookahead/look.h"

/* Is it part of a hierarchy with further levels, above or below it, which need not be open? */
static bool
has_other_levels(Relation table)
{
	PartitionDesc desc = RelationGetPartitionDesc(table, false);

	return table->rd_rel->relispartition ||
		   (desc->nparts > 0 && memchr(desc->is_leaf, false, desc->nparts) != NULL);
}

static bool
has_newer_constraint(Relation table, Snapshot snapshot)
{
	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	ScanKeyData key;
	bool found = false;

	ScanKeyInit(&key, Anum_pg_constraint_conrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(table)));

	SysScanDesc scan =
		systable_beginscan(catalog, ConstraintRelidTypidNameIndexId, true, NULL, 1, &key);

	for (HeapTuple row; !found && (row = systable_getnext(scan)) != NULL;)
		found = ((Form_pg_constraint) GETSTRUCT(row))->convalidated &&
				!dpp_snapshot_sees_writer(snapshot, row);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* Before PostgreSQL 18 these have no row in pg_constraint. */
static bool
has_newer_not_null(Relation table, Snapshot snapshot)
{
	bool found = false;

	for (int i = 0; i < RelationGetNumberOfAttributes(table) && !found; i++)
	{
		if (!TupleDescAttr(RelationGetDescr(table), i)->attnotnull)
			continue;

		HeapTuple row = SearchSysCacheCopyAttNum(RelationGetRelid(table), (int16) (i + 1));

		found = row == NULL || !dpp_snapshot_sees_writer(snapshot, row);
	}
	return found;
}

static bool
has_newer_unique_index(Relation table, Snapshot snapshot)
{
	foreach_oid(index, RelationGetIndexList(table))
	{
		HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));

		if (row != NULL && ((Form_pg_index) GETSTRUCT(row))->indisunique &&
			((Form_pg_index) GETSTRUCT(row))->indisvalid &&
			!dpp_snapshot_sees_writer(snapshot, row))
			return true;
	}
	return false;
}

/*
 * Do they hold, for all the plan's tables?  They do unless something has committed since the snapshot.
 *
 * A snapshot that was taken after the planning is newer than all that the planner saw, so most
 * need not read the catalogs.  But a level that the plan has left out may get a partition at any time.
 */
bool
dpp_definitions_predate(const PlannedStmt *stmt, TransactionId planned_at, Snapshot snapshot)
{
	if (!dpp_snapshot_is_overtaken(snapshot))
		return true;

	bool is_older = !dpp_snapshot_follows(snapshot, planned_at) ||
					snapshot->curcid < GetCurrentCommandId(false);
	bool needs_all_bounds = is_older && constraint_exclusion == CONSTRAINT_EXCLUSION_ON;
	bool holds = true;

	foreach_node(RangeTblEntry, rte, stmt->rtable)
	{
		bool is_partitioned = rte->relkind == RELKIND_PARTITIONED_TABLE;

		if (!holds || rte->rtekind != RTE_RELATION || !(is_older || is_partitioned))
			continue;

		Relation table = table_open(rte->relid, AccessShareLock);

		holds = !(is_older &&
				  (has_newer_constraint(table, snapshot) || has_newer_not_null(table, snapshot) ||
				   has_newer_unique_index(table, snapshot))) &&
				(!is_partitioned ||
				 (dpp_may_load_partitions(table) && dpp_bounds_predate(table, snapshot)));
		needs_all_bounds |= holds && is_partitioned && has_other_levels(table);
		table_close(table, NoLock);
	}
	return holds && !(needs_all_bounds && dpp_any_partition_is_newer(snapshot));
}
