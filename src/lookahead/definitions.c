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

#include "access/table.h"
#include "catalog/pg_index.h"
#include "partitioning/partdesc.h"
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
has_newer_check(Relation table, Snapshot snapshot)
{
	if (RelationGetDescr(table)->constr == NULL || RelationGetDescr(table)->constr->num_check == 0)
		return false;

	Bitmapset *doubted = dpp_newer_checks(table, snapshot);

	for (int i = -1; (i = bms_next_member(doubted, i)) >= 0;)
		if (RelationGetDescr(table)->constr->check[i].ccvalid)
			return true;
	return false;
}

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

/* Do they hold, for all the plan's tables?  They do unless something has committed since the snapshot. */
bool
dpp_definitions_predate(const PlannedStmt *stmt, Snapshot snapshot)
{
	bool holds = true;
	bool has_levels = false;

	foreach_node(RangeTblEntry, rte, dpp_snapshot_is_overtaken(snapshot) ? stmt->rtable : NIL)
	{
		if (rte->rtekind != RTE_RELATION || !holds)
			continue;

		Relation table = table_open(rte->relid, AccessShareLock);

		holds = !has_newer_unique_index(table, snapshot);
		if (holds && rte->relkind == RELKIND_PARTITIONED_TABLE)
		{
			holds = dpp_bounds_predate(table, snapshot) && !has_newer_check(table, snapshot) &&
					!has_newer_not_null(table, snapshot);
			has_levels |= has_other_levels(table);
		}
		table_close(table, NoLock);
	}
	return holds && !(has_levels && dpp_any_partition_is_newer(snapshot));
}
