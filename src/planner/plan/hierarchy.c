/*
 * hierarchy.c
 *	  Restating expressions between a scan's table and the root of its hierarchy.
 *
 * A partition may have its columns in another order than its parent, or have
 * dropped ones in between.  The planner's AppendRelInfos say which is which.  A
 * function here returns NULL for an expression that it cannot restate.
 *
 * For example, "day" may be column 2 of "sales" and column 3 of "sales_2025_03".
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"

#include "pg_dpp/executor/prune.h"
#include "pg_dpp/planner/site.h"

/* The scan of a node that could be a member of a site, or else NULL. */
Scan *
dpp_member_scan(const DppNode *member)
{
	Plan *plan = member->plan;

	while (dpp_is_part_of_member(plan))
		plan = outerPlan(plan);
	switch (nodeTag(plan))
	{
		case T_ForeignScan:
			if (((ForeignScan *) plan)->operation != CMD_SELECT || ((Scan *) plan)->scanrelid == 0)
				return NULL;
			return (Scan *) plan;
		case T_SeqScan:
		case T_SampleScan:
		case T_TidScan:
		case T_TidRangeScan:
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapHeapScan:
			return (Scan *) plan;
		default:
			return NULL;
	}
}

/* The link from a table to its parent, or NULL.  The branches of a UNION ALL do not count. */
AppendRelInfo *
dpp_parent_link(const DppPlanner *planner, Index rti)
{
	AppendRelInfo *link = planner->parents[rti];

	return link != NULL && OidIsValid(link->parent_reloid) ? link : NULL;
}

/* The table that the query names, of which this one may be a partition or a child. */
Index
dpp_hierarchy_root(const DppPlanner *planner, Index rti)
{
	while (dpp_parent_link(planner, rti) != NULL)
		rti = dpp_parent_link(planner, rti)->parent_relid;
	return rti;
}

Oid
dpp_table_oid(const DppPlanner *planner, Index rti)
{
	return rt_fetch(rti, planner->stmt->rtable)->relid;
}

/* The table of which a member is a partition, or InvalidOid. */
Oid
dpp_member_parent(DppPlanner *planner, const DppNode *member)
{
	AppendRelInfo *link = dpp_parent_link(planner, dpp_member_scan(member)->scanrelid);

	if (link == NULL ||
		rt_fetch(link->parent_relid, planner->stmt->rtable)->relkind != RELKIND_PARTITIONED_TABLE)
		return InvalidOid;
	return link->parent_reloid;
}

typedef struct Translation
{
	DppPlanner *planner;
	Scan *scan;
} Translation;

/* The root's number for a column of a member, or InvalidAttrNumber. */
static AttrNumber
root_column(const DppPlanner *planner, Index rti, AttrNumber column)
{
	for (AppendRelInfo *link; column > 0 && (link = dpp_parent_link(planner, rti)) != NULL;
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
	AttrNumber column = root_column(translation->planner, rti, var->varattno);

	/* Of the system columns only tableoid is of use: the same ctid occurs in every member. */
	if (var->varno != (int) rti || (column <= 0 && column != TableOidAttributeNumber))
		return NULL;
	return (Expr *) makeVar((int) dpp_hierarchy_root(translation->planner, rti), column,
							var->vartype, var->vartypmod, var->varcollid, 0);
}

static Expr *
root_var_to_scan(Expr *node, void *arg)
{
	const Translation *translation = arg;
	Var *var = (Var *) node;
	Index rti = translation->scan->scanrelid;
	AppendRelInfo *link = dpp_parent_link(translation->planner, rti);
	AttrNumber column = link != NULL && var->varattno > 0 ? 1 : var->varattno;

	while (root_column(translation->planner, rti, column) != var->varattno)
		if (link == NULL || ++column > link->num_child_cols)
			return NULL;
	return (Expr *) makeVar((int) rti, column, var->vartype, var->vartypmod, var->varcollid, 0);
}

/* Restates an expression on a scan's table as one on the root. */
Expr *
dpp_scan_to_root(DppPlanner *planner, Scan *scan, Expr *expr)
{
	Translation translation = {planner, scan};

	return dpp_replace_nodes(expr, T_Var, scan_var_to_root, &translation);
}

/* Restates an expression on the root as one on a scan's table. */
Expr *
dpp_root_to_scan(DppPlanner *planner, Scan *scan, Expr *expr)
{
	Translation translation = {planner, scan};

	return dpp_replace_nodes(expr, T_Var, root_var_to_scan, &translation);
}

/* Restates an expression of a scan node as one on its table. */
static Expr *
scan_expression(Scan *scan, Expr *expr)
{
	if (IsA(scan, IndexOnlyScan))
		return dpp_through_targetlist(expr, ((IndexOnlyScan *) scan)->indextlist);
	if (IsA(scan, ForeignScan) && ((ForeignScan *) scan)->fdw_scan_tlist != NIL)
		return dpp_through_targetlist(expr, ((ForeignScan *) scan)->fdw_scan_tlist);
	return expr;
}

/* Restates an expression on a member's output as one on the root. */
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
	return expr != NULL ? dpp_scan_to_root(planner, scan, scan_expression(scan, expr)) : NULL;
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
	return (List *) scan_expression(scan, (Expr *) list_concat_copy(quals, scan->plan.qual));
}
