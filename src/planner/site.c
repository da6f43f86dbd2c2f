/*
 * site.c
 *	  Grouping a plan's scans by hierarchy.
 *
 * A site is traced and weighed once, however many partitions it has.  The
 * members' conditions are all translations of their root's, so one member
 * serves as the example for all.
 */
#include "postgres.h"

#include "catalog/pg_am.h"

#include "pg_dpp/planner.h"
#include "pg_dpp/settings.h"

/* A cheaper sequential scan, of a few pages, is left as it is. */
#define MIN_REPLACED_SCAN_COST 10.0

/* postgres_fdw's estimates are mostly guesses, and too low for what a row costs to fetch. */
#define FOREIGN_COST_FACTOR 10

static Plan *
below_sort_and_result(Plan *plan)
{
	while ((IsA(plan, Sort) || IsA(plan, Result)) && plan->lefttree != NULL)
		plan = plan->lefttree;
	return plan;
}

/* NULL if the node is no member of a site. */
Scan *
dpp_member_scan(const DppNode *member)
{
	Plan *plan = below_sort_and_result(member->plan);

	switch (nodeTag(plan))
	{
		case T_ForeignScan:
			if (((ForeignScan *) plan)->operation != CMD_SELECT || ((Scan *) plan)->scanrelid == 0)
				return NULL;
			return (Scan *) plan;
		case T_SeqScan:
		case T_SampleScan:
		case T_TidRangeScan:
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapHeapScan:
			return (Scan *) plan;
		default:
			return NULL;
	}
}

/* Would a DppScan skip every block that this scan skips? */
static bool
is_plain_brin_scan(const Plan *scan)
{
	if (!IsA(scan, BitmapHeapScan) || !IsA(outerPlan(scan), BitmapIndexScan))
		return false;

	Relation index = index_open(((BitmapIndexScan *) outerPlan(scan))->indexid, AccessShareLock);
	bool is_plain = index->rd_rel->relam == BRIN_AM_OID && RelationGetIndexPredicate(index) == NIL;
	DppAtom atom;

	index_close(index, NoLock);
	foreach_ptr(Expr, qual, ((BitmapHeapScan *) scan)->bitmapqualorig)
		is_plain = is_plain && dpp_atom_parse(qual, &atom) && atom.kind == DPP_ATOM_COMPARE &&
				   IsA(atom.term, Var) && atom.order->is_integer &&
				   dpp_expression_risk((Node *) atom.value) <= DPP_RISK_BUILTIN;
	return is_plain;
}

bool
dpp_is_worth_replacing(const DppSite *site, const Plan *scan)
{
	return (IsA(scan, SeqScan) || (site->replaces_bitmaps && is_plain_brin_scan(scan))) &&
		   (dpp_force || scan->total_cost >= MIN_REPLACED_SCAN_COST);
}

/* A bitmap scan reads its blocks in their order.  For a threshold a DppScan does better. */
void
dpp_site_replace_bitmaps(DppSite *site)
{
	site->replaces_bitmaps = true;
	site->sequential_rows = 0;
	foreach_ptr(DppNode, member, site->members)
		if (dpp_is_worth_replacing(site, &dpp_member_scan(member)->plan))
			site->sequential_rows += dpp_member_scan(member)->plan.plan_rows;
}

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
	site->has_sorts |= member->plan != &scan->plan;
	site->has_foreign |= IsA(scan, ForeignScan);
	site->cost += member->plan->total_cost * (IsA(scan, ForeignScan) ? FOREIGN_COST_FACTOR : 1);
	site->rows += scan->plan.plan_rows;
	if (dpp_is_worth_replacing(site, &scan->plan))
		site->sequential_rows += scan->plan.plan_rows;
	if (member->plan->total_cost > site->example->plan->total_cost)
		site->example = member;
}

/* A DppPrune would hide scans from WHERE CURRENT OF, and Sorts from their Limit. */
static bool
can_prune_children(const DppNode *node)
{
	if ((!IsA(node->plan, Append) && !IsA(node->plan, MergeAppend)) || node->is_searched)
		return false;
	foreach_ptr(DppNode, child, node->is_bounded ? node->children : NIL)
		if (IsA(child->plan, Sort) || IsA(child->plan, IncrementalSort))
			return false;
	return true;
}

static void
find_sites_below(DppPlanner *planner, DppNode *node)
{
	bool is_top = can_prune_children(node);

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

/* A node above this scan would be in the way of its parent. */
bool
dpp_site_must_stay_bare(const DppSite *site)
{
	DppNode *top = site->top;

	return site->example == top && !IsA(top->plan, SeqScan) &&
		   (top->is_searched || top->needs_marks || top->plan->async_capable);
}
