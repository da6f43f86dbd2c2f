/*
 * describe.c
 *	  The description of a site's table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "utils/syscache.h"

#include "pg_dpp/planner.h"

void
dpp_site_describe(DppPlanner *planner, DppSite *site)
{
	if (site->table != NULL)
		return;

	DppTable *table = site->table = dpp_table_describe(site->relid, site->root, false);
	List *examples = list_make1(site->example);
	Bitmapset *seen = NULL;

	foreach_ptr(DppNode, member, site->members)
	{
		Index rti = dpp_member_scan(member)->scanrelid;

		dpp_table_add_member(table, dpp_table_oid(planner, rti));
		if (IsA(dpp_member_scan(member), ForeignScan) && list_length(examples) == 1)
			examples = lappend(examples, member);
		for (AppendRelInfo *link = dpp_parent_link(planner, rti), *above;
			 link != NULL && !bms_is_member((int) link->parent_relid, seen); link = above)
		{
			above = dpp_parent_link(planner, link->parent_relid);
			seen = bms_add_member(seen, (int) link->parent_relid);
			if (above == NULL)
				break;
			dpp_table_add_level(table, link->parent_reloid);
			site->links =
				lappend_oid(lappend_oid(site->links, link->parent_reloid), above->parent_reloid);
		}
	}
	examples = list_append_unique_ptr(examples, linitial(site->members));
	foreach_ptr(DppNode, member, list_append_unique_ptr(examples, llast(site->members)))
		dpp_table_add_example(table, dpp_table_oid(planner, dpp_member_scan(member)->scanrelid));
}

/* The consumers that can skip something at this site by these columns. */
DppConsumerSet
dpp_site_consumers(const DppSite *site, const Bitmapset *columns)
{
	DppConsumerSet set = dpp_consumers_of(site->table, columns);

	if (site->top == site->example && dpp_member_scan(site->top)->scanrelid == site->root)
		set &= ~dpp_consumers_that_skip(DPP_SKIPS_PARTITIONS);
	if (site->sequential_rows == 0)
		set &= ~dpp_consumers_that_skip(DPP_SKIPS_BLOCKS);
	return set & ~dpp_consumers_that_skip(DPP_SKIPS_REMOTE_ROWS);
}

Bitmapset *
dpp_block_columns(const DppSite *site)
{
	Bitmapset *columns = NULL;

	for (int i = 0; dpp_consumers[i] != NULL; i++)
		if (dpp_consumers[i]->grain == DPP_SKIPS_BLOCKS)
			columns = bms_add_members(columns, site->table->columns[i]);
	return columns;
}

/* Does the statement read a table with policies, or a security-barrier view? */
bool
dpp_has_barriers(const DppPlanner *planner)
{
	foreach_node(RangeTblEntry, rte, planner->stmt->rtable)
		if (rte->security_barrier || (rte->rtekind == RTE_RELATION && dpp_has_policies(rte->relid)))
			return true;
	return false;
}

bool
dpp_has_policies(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool result = !HeapTupleIsValid(tuple) || ((Form_pg_class) GETSTRUCT(tuple))->relrowsecurity;

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return result;
}
