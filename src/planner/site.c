/*
 * site.c
 *	  Grouping a plan's scans by family, and finding what could be skipped there.
 *
 * A site is traced and weighed once, however many partitions it has.  The
 * members' conditions are all translations of their root's, so one member
 * serves as the example for all.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/partcache.h"
#include "utils/syscache.h"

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

/* The branches of a UNION ALL have a parent too, but are no family. */
static AppendRelInfo *
parent_of(const DppPlanner *planner, Index rti)
{
	AppendRelInfo *link = planner->parents[rti];

	return link != NULL && OidIsValid(link->parent_reloid) ? link : NULL;
}

static Index
root_of(const DppPlanner *planner, Index rti)
{
	while (parent_of(planner, rti) != NULL)
		rti = parent_of(planner, rti)->parent_relid;
	return rti;
}

static Oid
relid_of(const DppPlanner *planner, Index rti)
{
	return rt_fetch(rti, planner->stmt->rtable)->relid;
}

/* The table of which a member is a partition, or InvalidOid. */
Oid
dpp_member_parent(DppPlanner *planner, const DppNode *member)
{
	AppendRelInfo *link = parent_of(planner, dpp_member_scan(member)->scanrelid);

	if (link == NULL ||
		rt_fetch(link->parent_relid, planner->stmt->rtable)->relkind != RELKIND_PARTITIONED_TABLE)
		return InvalidOid;
	return link->parent_reloid;
}

static void
add_member(DppPlanner *planner, DppNode *top, DppNode *member)
{
	Scan *scan = dpp_member_scan(member);
	Index root = root_of(planner, scan->scanrelid);
	DppSite *site = NULL;

	for (int i = list_length(top->sites) - 1; i >= 0 && site == NULL; i--)
		if (((DppSite *) list_nth(top->sites, i))->root == root)
			site = list_nth(top->sites, i);
	if (site == NULL)
	{
		site = palloc(sizeof(DppSite));
		*site = (DppSite){
			.top = top, .example = member, .root = root, .relid = relid_of(planner, root)};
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

/* Columns */

typedef struct Translation
{
	DppPlanner *planner;
	Scan *scan;
} Translation;

static AttrNumber
column_of_root(const DppPlanner *planner, Index rti, AttrNumber column)
{
	for (AppendRelInfo *link; column > 0 && (link = parent_of(planner, rti)) != NULL;
		 rti = link->parent_relid)
		column =
			column <= link->num_child_cols ? link->parent_colnos[column - 1] : InvalidAttrNumber;
	return column;
}

static Expr *
scan_var_to_root(Expr *node, void *arg)
{
	const Translation *translation = arg;
	Var *var = (Var *) node;
	Index rti = translation->scan->scanrelid;
	AttrNumber column = column_of_root(translation->planner, rti, var->varattno);

	if (var->varno != (int) rti || column <= 0)
		return NULL;
	return (Expr *) makeVar((int) root_of(translation->planner, rti), column, var->vartype,
							var->vartypmod, var->varcollid, 0);
}

static Expr *
root_var_to_scan(Expr *node, void *arg)
{
	const Translation *translation = arg;
	Var *var = (Var *) node;
	Index rti = translation->scan->scanrelid;
	AppendRelInfo *link = parent_of(translation->planner, rti);
	AttrNumber column = link != NULL ? 1 : var->varattno;

	while (column_of_root(translation->planner, rti, column) != var->varattno)
		if (link == NULL || ++column > link->num_child_cols)
			return NULL;
	return (Expr *) makeVar((int) rti, column, var->vartype, var->vartypmod, var->varcollid, 0);
}

/* Restates an expression on a scan's table.  NULL if it reads a column that the root lacks. */
Expr *
dpp_scan_to_root(DppPlanner *planner, Scan *scan, Expr *expr)
{
	Translation translation = {planner, scan};

	return dpp_replace_nodes(expr, T_Var, scan_var_to_root, &translation);
}

Expr *
dpp_root_to_scan(DppPlanner *planner, Scan *scan, Expr *expr)
{
	Translation translation = {planner, scan};

	return dpp_replace_nodes(expr, T_Var, root_var_to_scan, &translation);
}

/* Restates an expression of a scan node as one on its table. */
Expr *
dpp_scan_expression(Scan *scan, Expr *expr)
{
	if (IsA(scan, IndexOnlyScan))
		return dpp_through_targetlist(expr, ((IndexOnlyScan *) scan)->indextlist);
	if (IsA(scan, ForeignScan) && ((ForeignScan *) scan)->fdw_scan_tlist != NIL)
		return dpp_through_targetlist(expr, ((ForeignScan *) scan)->fdw_scan_tlist);
	return expr;
}

/* Restates an expression on a member's output. */
Expr *
dpp_member_to_root(DppPlanner *planner, DppNode *member, Expr *expr)
{
	Scan *scan = dpp_member_scan(member);

	for (Plan *plan = member->plan; expr != NULL; plan = plan->lefttree)
	{
		expr = dpp_through_targetlist(expr, plan->targetlist);
		if (plan == &scan->plan)
			break;
	}
	return expr != NULL ? dpp_scan_to_root(planner, scan, dpp_scan_expression(scan, expr)) : NULL;
}

/* The conditions that a scan's rows meet, as expressions on its table. */
List *
dpp_scan_quals(Scan *scan)
{
	List *quals = NIL;

	if (IsA(scan, IndexScan))
		quals = ((IndexScan *) scan)->indexqualorig;
	else if (IsA(scan, IndexOnlyScan))
		quals = ((IndexOnlyScan *) scan)->recheckqual;
	else if (IsA(scan, BitmapHeapScan))
		quals = ((BitmapHeapScan *) scan)->bitmapqualorig;
	else if (IsA(scan, ForeignScan))
		quals = ((ForeignScan *) scan)->fdw_recheck_quals;
	return (List *) dpp_scan_expression(scan, (Expr *) list_concat_copy(quals, scan->plan.qual));
}

List *
dpp_site_quals(DppPlanner *planner, DppSite *site)
{
	Scan *scan = dpp_member_scan(site->example);
	List *quals = NIL;

	foreach_ptr(Expr, qual, dpp_scan_quals(scan))
	{
		Expr *translated = dpp_scan_to_root(planner, scan, qual);

		if (translated != NULL)
			quals = lappend(quals, translated);
	}
	return quals;
}

/* Statistics */

/* A table's size as of its last ANALYZE; negative if it had none. */
double
dpp_relation_tuples(Oid relid, double *pages)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);

	double tuples = ((Form_pg_class) GETSTRUCT(tuple))->reltuples;

	*pages = ((Form_pg_class) GETSTRUCT(tuple))->relpages;
	ReleaseSysCache(tuple);
	return tuples;
}

static void
describe_partition_key(DppSite *site, Relation root, Oid relid)
{
	Relation relation = table_open(relid, NoLock);
	PartitionKey key = RelationGetPartitionKey(relation);
	int nexprs = 0;

	for (int i = 0; key != NULL && i < key->partnatts; i++)
	{
		Expr *expr = key->partattrs[i] == InvalidAttrNumber ?
						 list_nth(key->partexprs, nexprs++) :
						 (Expr *) makeVar(1, key->partattrs[i], key->parttypid[i],
										  key->parttypmod[i], key->parttypcoll[i], 0);

		expr = dpp_translate_columns(expr, RelationGetDescr(relation), RelationGetDescr(root),
									 (int) site->root);
		if (expr == NULL)
			continue;
		site->key_exprs = list_append_unique(site->key_exprs, copyObject(dpp_strip_relabel(expr)));
		site->key_columns = bms_join(site->key_columns, dpp_columns_read((Node *) expr));
		site->has_composite_key |= key->partnatts > 1;
		site->is_hashed |= key->strategy == PARTITION_STRATEGY_HASH;
	}
	table_close(relation, NoLock);
}

static void
describe_levels(DppPlanner *planner, DppSite *site, Relation root)
{
	Bitmapset *seen = NULL;

	foreach_ptr(DppNode, member, site->members)
	{
		for (AppendRelInfo *link = parent_of(planner, dpp_member_scan(member)->scanrelid);
			 link != NULL && !bms_is_member((int) link->parent_relid, seen);
			 link = parent_of(planner, link->parent_relid))
		{
			AppendRelInfo *above = parent_of(planner, link->parent_relid);

			seen = bms_add_member(seen, (int) link->parent_relid);
			describe_partition_key(site, root, link->parent_reloid);
			if (above != NULL)
				site->links = lappend_oid(lappend_oid(site->links, link->parent_reloid),
										  above->parent_reloid);
		}
	}
}

static Bitmapset *
add_root_column(DppPlanner *planner, Bitmapset *columns, Index rti, AttrNumber column)
{
	column = column_of_root(planner, rti, column);
	return column > 0 ? bms_add_member(columns, column) : columns;
}

static void
describe_member(DppPlanner *planner, DppSite *site, const DppNode *member)
{
	Index rti = dpp_member_scan(member)->scanrelid;
	Relation relation = table_open(relid_of(planner, rti), NoLock);
	const TupleConstr *constraints = RelationGetDescr(relation)->constr;
	bool has_siblings = site->top != member || rti != site->root;

	foreach_oid(oid, RelationGetIndexList(relation))
	{
		Relation index = index_open(oid, AccessShareLock);
		const int16 *columns = index->rd_index->indkey.values;

		if (index->rd_rel->relam == BTREE_AM_OID && has_siblings)
			site->btree_columns = add_root_column(planner, site->btree_columns, rti, columns[0]);
		for (int i = 0; index->rd_rel->relam == BRIN_AM_OID && i < index->rd_index->indnkeyatts;
			 i++)
			site->brin_columns = add_root_column(planner, site->brin_columns, rti, columns[i]);
		index_close(index, NoLock);
	}

	for (int i = 0; constraints != NULL && has_siblings && i < constraints->num_check; i++)
		foreach_node(Var, var, dpp_find_nodes(stringToNode(constraints->check[i].ccbin), T_Var))
			site->check_columns = add_root_column(planner, site->check_columns, rti, var->varattno);
	table_close(relation, NoLock);
}

/* Three members stand for all: the executor looks at each one's own statistics anyway. */
void
dpp_site_describe(DppPlanner *planner, DppSite *site)
{
	if (site->is_described)
		return;
	site->is_described = true;

	Relation root = table_open(site->relid, NoLock);

	describe_levels(planner, site, root);
	table_close(root, NoLock);

	describe_member(planner, site, site->example);
	if (linitial(site->members) != site->example)
		describe_member(planner, site, linitial(site->members));
	if (llast(site->members) != site->example)
		describe_member(planner, site, llast(site->members));

	site->largest = relid_of(planner, dpp_member_scan(site->example)->scanrelid);
	foreach_ptr(DppNode, member, site->members)
	{
		double pages;
		double tuples =
			dpp_relation_tuples(relid_of(planner, dpp_member_scan(member)->scanrelid), &pages);

		site->tuples += Max(tuples, 0);
		site->pages += pages;
	}
}

/* The columns whose statistics bear on a conjunct.  Those of "a + b" do only if that is a key. */
Bitmapset *
dpp_site_bounded_columns(const DppSite *site, Expr *conjunct)
{
	Bitmapset *columns = NULL;

	foreach_ptr(DppAtom, atom, dpp_atoms(conjunct))
	{
		Bitmapset *read = dpp_columns_read((Node *) atom->term);
		bool is_bounded = atom->kind == DPP_ATOM_TUPLES || bms_membership(read) != BMS_MULTIPLE;

		foreach_ptr(Expr, key, is_bounded ? NIL : site->key_exprs)
			is_bounded |= bms_equal(read, dpp_columns_read((Node *) key));
		if (is_bounded)
			columns = bms_join(columns, read);
	}
	return columns;
}

/* The kinds of statistics that can tell something about these columns, and may be used. */
int
dpp_site_statistics(const DppSite *site, const Bitmapset *columns)
{
	int statistics = 0;

	if (enable_partition_pruning && bms_overlap(columns, site->key_columns))
		statistics |= DPP_READ_BOUNDS;
	if (enable_partition_pruning && constraint_exclusion != CONSTRAINT_EXCLUSION_OFF &&
		bms_overlap(columns, site->check_columns))
		statistics |= DPP_READ_CONSTRAINTS;
	if (enable_partition_pruning && bms_overlap(columns, site->btree_columns))
		statistics |= DPP_READ_BTREE;
	if (site->sequential_rows > 0 && bms_overlap(columns, site->brin_columns))
		statistics |= DPP_READ_BRIN;
	return statistics;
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
