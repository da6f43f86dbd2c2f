/*
 * site.c
 *	  Grouping a plan's scans into sites.  See site.h.
 *
 * The children of an Append that scan the same hierarchy form one site.  Under a
 * UNION ALL of two partitioned tables, one Append is thus the top of two.  Any
 * other scan is a site by itself.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/executor/narrow.h"
#include "pg_dpp/indexes.h"
#include "pg_dpp/planner/site.h"
#include "pg_dpp/settings.h"

/* A cheaper sequential scan, of a few pages, is left as it is. */
#define MIN_REPLACED_SCAN_COST 10.0

/* postgres_fdw's estimates are mostly guesses, and too low for what a row costs to fetch. */
#define FOREIGN_COST_FACTOR 10

/* Is this a bitmap scan of a heap by one BRIN index?  A DppScan can read the same blocks in another order. */
bool
dpp_is_brin_bitmap_scan(const Plan *scan)
{
	if (!IsA(scan, BitmapHeapScan) || !IsA(outerPlan(scan), BitmapIndexScan))
		return false;

	Oid index = ((BitmapIndexScan *) outerPlan(scan))->indexid;

	return dpp_index_is_whole_brin(index) &&
		   dpp_index_method(IndexGetRelation(index, true)) == HEAP_TABLE_AM_OID;
}

/* Should a DppScan take the place of this scan of a member, if the site has use for one? */
bool
dpp_is_worth_replacing(const DppSite *site, const Plan *scan)
{
	return (IsA(scan, SeqScan) || (site->replaces_bitmaps && dpp_is_brin_bitmap_scan(scan))) &&
		   (dpp_force || scan->total_cost >= MIN_REPLACED_SCAN_COST);
}

/* Adds a member to its site at "top", which is made if this is the first. */
static void
add_member(DppPlanner *planner, DppNode *top, DppNode *member)
{
	Scan *scan = dpp_member_scan(member);
	Index root = dpp_hierarchy_root(planner, scan->scanrelid);
	DppSite *site = NULL;

	for (int i = list_length(top->sites) - 1; i >= 0 && site == NULL; i--)
		if (((DppSite *) list_nth(top->sites, i))->root == root)
			site = list_nth(top->sites, i);
	if (site == NULL)
	{
		site = palloc(sizeof(DppSite));
		*site = (DppSite){
			.top = top, .example = member, .root = root, .relid = dpp_table_oid(planner, root)};
		top->sites = lappend(top->sites, site);
		planner->sites = lappend(planner->sites, site);
	}

	site->members = lappend(site->members, member);
	site->has_aggregates |= IsA(member->plan, Agg);
	site->has_sorts |=
		(IsA(member->plan, Agg) ? outerPlan(member->plan) : member->plan) != &scan->plan;
	site->has_foreign |= IsA(scan, ForeignScan);
	site->cost += member->plan->total_cost * (IsA(scan, ForeignScan) ? FOREIGN_COST_FACTOR : 1);
	site->rows += scan->plan.plan_rows;
	if (dpp_is_worth_replacing(site, &scan->plan))
		site->sequential_rows += scan->plan.plan_rows;
	if (dpp_has_testable_rows(member->plan))
		site->index_rows += scan->plan.plan_rows;
	if (member->plan->total_cost > site->example->plan->total_cost)
		site->example = member;
}

/*
 * The expressions whose sum a Limit above the node tells the Sorts below it to keep,
 * or NIL; see ExecSetTupleBound().  The server does not pass that through a custom
 * node, so a DppPrune works it out again, which it can if they are the same all
 * through the query.
 */
List *
dpp_row_limit(const DppNode *node, bool *is_known)
{
	*is_known = true;
	if (!node->is_bounded)
		return NIL;
	for (node = node->parent; !IsA(node->plan, Limit); node = node->parent)
		if (node->plan->qual != NIL)
			return NIL;

	Limit *limit = (Limit *) node->plan;

	if (limit->limitCount == NULL || limit->limitOption == LIMIT_OPTION_WITH_TIES)
		return NIL;

	List *terms = list_make1(limit->limitCount);

	if (limit->limitOffset != NULL)
		terms = lappend(terms, limit->limitOffset);
	*is_known = dpp_exec_params((Node *) terms) == NULL &&
				dpp_expression_risk((Node *) terms) <= DPP_RISK_CAUGHT &&
				!contain_mutable_functions((Node *) terms);
	return *is_known ? terms : NIL;
}

/* Does a Limit's bound reach a sort or a Gather at or below the node, which then reads fewer rows? */
static bool
has_bounded_node(const DppNode *node)
{
	foreach_ptr(DppNode, child, node->children)
		if (child->is_bounded && has_bounded_node(child))
			return true;
	return IsA(node->plan, Sort) || IsA(node->plan, IncrementalSort) || dpp_is_gather(node->plan);
}

/* A DppPrune would hide an Append's scans from WHERE CURRENT OF, and may hide Sorts from their Limit. */
static bool
can_prune_children(const DppNode *node)
{
	bool is_limit_known;

	if (!dpp_is_append(node->plan) || (node->is_searched && IsA(node->plan, Append)))
		return false;
	dpp_row_limit(node, &is_limit_known);
	return is_limit_known || !has_bounded_node(node);
}

static void
find_sites_below(DppPlanner *planner, DppNode *node)
{
	bool is_top = can_prune_children(node);

	check_stack_depth();
	if (dpp_member_scan(node) == (Scan *) node->plan)
		add_member(planner, node, node);

	/* What lies below a foreign scan is for rechecks, and other extensions know their own. */
	if (IsA(node->plan, ForeignScan) || IsA(node->plan, CustomScan))
		return;
	foreach_ptr(DppNode, child, node->children)
	{
		if (is_top && dpp_member_scan(child) != NULL)
			add_member(planner, node, child);
		else
			find_sites_below(planner, child);
	}
}

/* Fills in planner->sites, and the "sites" of their tops. */
void
dpp_sites_find(DppPlanner *planner)
{
	planner->parents = palloc0(sizeof(AppendRelInfo *) * (list_length(planner->stmt->rtable) + 1));
	foreach_node(AppendRelInfo, link, planner->stmt->appendRelations)
		planner->parents[link->child_relid] = link;
	foreach_ptr(DppNode, node, planner->nodes)
		if (node->parent == NULL)
			find_sites_below(planner, node);
}

/* Is the node a member of a site whose top is an Append? */
bool
dpp_is_member(const DppNode *node)
{
	return node->parent != NULL && dpp_is_append(node->parent->plan) &&
		   node->parent->sites != NIL && dpp_member_scan(node) != NULL;
}

/* The site that returns all of a node's rows, if there is one. */
DppSite *
dpp_whole_site(const DppNode *node)
{
	DppSite *site = list_length(node->sites) == 1 ? linitial(node->sites) : NULL;

	if (site == NULL ||
		(site->example != node && list_length(site->members) != list_length(node->children)))
		return NULL;
	return site;
}

/* Does the server itself prune the site's partitions at run time? */
bool
dpp_core_prunes_site(const DppSite *site)
{
	Plan *top = site->top->plan;

	return (IsA(top, Append) && dpp_core_prunes((Append *) top)) ||
		   (IsA(top, MergeAppend) && dpp_core_prunes((MergeAppend *) top));
}
