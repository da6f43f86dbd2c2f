/*
 * site_table.c
 *	  What a site's table is like: its description, and its conditions.
 *
 * Both are worked out only for a site that some candidate reaches.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_index.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"

#include "pg_dpp/executor/narrow.h"
#include "pg_dpp/indexes.h"
#include "pg_dpp/planner/site.h"
#include "pg_dpp/settings.h"

/* Generated SQL can have thousands of conditions on a table.  Those after these are not used. */
#define MAX_QUALS 64

/* Planning and starting a scan that learns takes some 50 microseconds, a few percent of this. */
#define MIN_LEARNING_COST 500

/* A scan is likely to find a row on its first page if more than this share of them pass. */
#define COMMON_SHARE 0.05

/* Adds the columns of a member's index that its own conditions are on, and the next. */
static void
add_range_columns(const DppPlanner *planner, DppSite *site, const DppNode *member)
{
	int nconditions;
	Oid index = dpp_narrowable_index(member->plan, &nconditions);

	if (!OidIsValid(index))
		return;

	Relation relation =
		table_open(dpp_table_oid(planner, dpp_member_scan(member)->scanrelid), NoLock);

	site->range_columns =
		bms_join(site->range_columns,
				 dpp_index_columns(relation, index, nconditions + 1, site->table->desc));
	table_close(relation, NoLock);
}

/* Adds the partitioned tables between a member and the root, unless they have been seen. */
static void
add_levels(const DppPlanner *planner, DppSite *site, Index rti, Bitmapset **seen)
{
	for (AppendRelInfo *link = dpp_parent_link(planner, rti), *above; link != NULL; link = above)
	{
		above = dpp_parent_link(planner, link->parent_relid);
		if (above == NULL || bms_is_member((int) link->parent_relid, *seen))
			return;
		*seen = bms_add_member(*seen, (int) link->parent_relid);
		dpp_table_add_level(site->table, link->parent_reloid);
		site->links =
			lappend_oid(lappend_oid(site->links, link->parent_reloid), above->parent_reloid);
	}
}

/* The members that stand for all: the costliest, the first, the last, and a foreign one. */
static List *
example_members(const DppSite *site)
{
	List *examples = list_make1(site->example);

	examples = list_append_unique_ptr(examples, linitial(site->members));
	examples = list_append_unique_ptr(examples, llast(site->members));
	foreach_ptr(DppNode, member, site->has_foreign ? site->members : NIL)
		if (IsA(dpp_member_scan(member), ForeignScan))
			return list_append_unique_ptr(examples, member);
	return examples;
}

/*
 * Only sequential scans learn.  Any column of any table might profit, so a short
 * statement would pay for that chance every time, and so would each brief run.
 */
static void
limit_learning(const DppPlanner *planner, DppSite *site)
{
	if (site->sequential_rows > 0 && !dpp_site_has_brief_runs(site) &&
		(dpp_force || (!planner->is_short && site->cost * site->top->loops >= MIN_LEARNING_COST)))
		return;
	for (int i = 0; dpp_consumers[i] != NULL; i++)
		if (dpp_consumers[i]->is_learned)
			site->table->columns[i] = NULL;
}

/* Fills in the site's "table", and the fields after it. */
void
dpp_site_describe(DppPlanner *planner, DppSite *site)
{
	Bitmapset *seen = NULL;

	if (site->table != NULL)
		return;
	site->hidden =
		dpp_find_hidden(planner->scanned, rt_fetch(site->root, planner->stmt->rtable), site->root);
	site->table = dpp_table_describe(site->relid, site->root, dpp_hides_rows(&site->hidden));
	foreach_ptr(DppNode, member, site->members)
	{
		Scan *scan = dpp_member_scan(member);

		dpp_table_add_member(site->table, dpp_table_oid(planner, scan->scanrelid));
		add_levels(planner, site, scan->scanrelid, &seen);
		if (dpp_is_brin_bitmap_scan(&scan->plan))
			site->bitmap_rows += scan->plan.plan_rows;
	}
	if (site->sequential_rows > 0)
		site->table->restricted_columns = dpp_columns_read((Node *) dpp_site_quals(planner, site));
	foreach_ptr(DppNode, member, example_members(site))
	{
		add_range_columns(planner, site, member);
		dpp_table_add_example(site->table,
							  dpp_table_oid(planner, dpp_member_scan(member)->scanrelid));
	}
	limit_learning(planner, site);
}

/* Is a row that a described site wants likely to be among its first? */
static bool
has_common_rows(const DppSite *site)
{
	return site->rows > COMMON_SHARE * site->table->tuples;
}

/*
 * Should its scans try their first rows before they invest in a search?  The estimate for
 * "at::date = $1" is only a default, and with a single sequential scan a try costs little.
 */
bool
dpp_site_may_end_soon(const DppSite *site)
{
	return !dpp_force && site->top->may_stop_early &&
		   (has_common_rows(site) || IsA(site->top->plan, SeqScan));
}

/*
 * Is it likely to end soon again and again?  In "EXISTS (SELECT FROM t WHERE at::date <= outer.day)"
 * each run takes less time than a DppScan needs to start.
 */
bool
dpp_site_has_brief_runs(const DppSite *site)
{
	return site->top->is_rescanned && dpp_site_may_end_soon(site) && has_common_rows(site);
}

/* The consumers that can skip something at a described site by these columns. */
DppConsumerSet
dpp_site_consumers(const DppSite *site, const Bitmapset *columns)
{
	DppConsumerSet set = dpp_consumers_of(site->table, columns);

	if (site->top == site->example && dpp_member_scan(site->top)->scanrelid == site->root)
		set &= ~dpp_consumers_that_skip(DPP_SKIPS_PARTITIONS);
	if (site->sequential_rows == 0)
		set &= ~(dpp_consumers_that_skip(DPP_SKIPS_BLOCKS) |
				 dpp_consumers_that_skip(DPP_FINDS_BLOCKS));
	if (!bms_overlap(columns, site->range_columns))
		set &= ~dpp_consumers_that_skip(DPP_SKIPS_ENTRIES);
	return set;
}

/* A member's own subqueries learn of new parameters only after a node above it has started. */
static Bitmapset *
params_set_below_top(const DppSite *site)
{
	Bitmapset *params = NULL;

	for (Plan *plan = site->example->plan; plan != NULL && site->example != site->top;
		 plan = plan->lefttree)
		params = bms_join(params, dpp_init_plan_params(plan));
	return params;
}

/*
 * Is a column NOT NULL in the example, and not in another member?  The planner may then have
 * made "k = 5" of "k IS NULL OR k = 5" for the one, and the other's NULLs do not meet that.
 */
static bool
example_is_stricter(DppPlanner *planner, const DppSite *site)
{
	Relation example =
		table_open(dpp_table_oid(planner, dpp_member_scan(site->example)->scanrelid), NoLock);
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(example));
	bool is_stricter = false;

	foreach_ptr(DppNode, member, site->members)
	{
		Relation other =
			table_open(dpp_table_oid(planner, dpp_member_scan(member)->scanrelid), NoLock);

		for (int i = 0; i < desc->natts; i++)
		{
			AttrNumber column =
				dpp_column_is_not_null(desc, i) ?
					dpp_same_column(desc, (AttrNumber) (i + 1), RelationGetDescr(other)) :
					0;

			is_stricter |=
				column > 0 && !dpp_column_is_not_null(RelationGetDescr(other), column - 1);
		}
		table_close(other, NoLock);
	}
	table_close(example, NoLock);
	return is_stricter;
}

/*
 * Is an index with a predicate scanned at or below the node?  The planner may take
 * "WHERE k IS NOT NULL" as proved by a join on "k", and the scan then leaves out
 * rows that meet all of the table's own conditions.
 */
bool
dpp_scans_partial_index(const DppNode *node)
{
	const Plan *plan = node->plan;
	Oid index = InvalidOid;

	foreach_ptr(DppNode, child, node->children)
		if (dpp_scans_partial_index(child))
			return true;
	if (IsA(plan, IndexScan))
		index = ((const IndexScan *) plan)->indexid;
	else if (IsA(plan, IndexOnlyScan))
		index = ((const IndexOnlyScan *) plan)->indexid;
	else if (IsA(plan, BitmapIndexScan))
		index = ((const BitmapIndexScan *) plan)->indexid;
	else
		return false;

	/* A hypothetical index has no row. */
	HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));

	if (!HeapTupleIsValid(row))
		return true;

	bool is_partial = !heap_attisnull(row, Anum_pg_index_indpred, NULL);

	ReleaseSysCache(row);
	return is_partial;
}

/*
 * Conditions that every row of the site meets, on its root.  The members'
 * conditions are all translations of the root's, so one member serves for all.
 * Some may be left out.  Those that are left can be evaluated at the site's top.
 */
List *
dpp_site_quals(DppPlanner *planner, DppSite *site)
{
	Scan *scan = dpp_member_scan(site->example);

	if (site->quals != NIL || (DPP_FOLDS_BY_NOT_NULL && example_is_stricter(planner, site)))
		return site->quals;

	Bitmapset *unset = params_set_below_top(site);

	/* A bitmap scan rechecks its index's predicate, which may follow only from a join above. */
	bool has_predicate = IsA(scan, BitmapHeapScan) && dpp_scans_partial_index(site->example);
	List *quals = has_predicate ? list_copy(scan->plan.qual) : dpp_scan_quals(scan);

	foreach_ptr(Expr, qual, list_truncate(quals, MAX_QUALS))
	{
		Expr *translated = dpp_scan_to_root(planner, scan, qual);

		if (translated != NULL &&
			(unset == NULL || !bms_overlap(dpp_exec_params((Node *) qual), unset)))
			site->quals = lappend(site->quals, translated);
	}
	return site->quals;
}
