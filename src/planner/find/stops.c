/*
 * stops.c
 *	  Where in a join's source side the keys can be had.
 *
 * More keys are always safe.  So they need not come from the source side as a
 * whole: any "stop" further down that sees every one of them will do.  In
 *
 *	sales JOIN (SELECT day FROM days WHERE holiday ORDER BY day LIMIT 3) d USING (day)
 *
 * the Limit cannot be run a second time, but the scan of "days" can.
 */
#include "postgres.h"

#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner/find.h"

/* Nodes whose every row has the values of some row of their child. */
static bool
returns_input_values(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Agg:
			return ((Agg *) plan)->numCols > 0 && ((Agg *) plan)->groupingSets == NIL;
		case T_Result:
			return plan->lefttree != NULL;
		case T_Hash:
		case T_Sort:
		case T_IncrementalSort:
		case T_Material:
		case T_Memoize:
		case T_Limit:
		case T_Unique:
		case T_Group:
		case T_WindowAgg:
		case T_Gather:
		case T_GatherMerge:
		case T_SubqueryScan:
			return true;
		default:
			return false;
	}
}

/* Is every row of the join made from a row of this side? */
static bool
is_essential_side(const Plan *join, int side)
{
	return !dpp_join_preserves(join, dpp_other_side(side));
}

/* Can these be computed from one input row, wherever that is? */
static bool
are_plain_values(List *columns)
{
	return columns != NIL && dpp_expression_risk((Node *) columns) < DPP_RISK_NEVER &&
		   dpp_exec_params((Node *) columns) == NULL && !dpp_reads_whole_row((Node *) columns) &&
		   dpp_find_nodes((Node *) columns, T_Aggref) == NIL &&
		   dpp_find_nodes((Node *) columns, T_WindowFunc) == NIL &&
		   dpp_find_nodes((Node *) columns, T_GroupingFunc) == NIL;
}

/* Does the operator equate a column with a narrower integer? */
static bool
equals_narrower_integer(Oid opno, const Var *wide, const Var *narrow)
{
	return (wide->vartype == INT8OID || wide->vartype == INT4OID) &&
		   (narrow->vartype == INT4OID || narrow->vartype == INT2OID) &&
		   wide->vartype != narrow->vartype &&
		   get_op_opfamily_strategy(opno, INTEGER_BTREE_FAM_OID) == BTEqualStrategyNumber;
}

/* A column of the join's other side that has the very same value once it is cast, or NULL. */
static Var *
identical_column(Plan *join, Var *column)
{
	foreach_ptr(OpExpr, clause, IsA(column, Var) ? dpp_join_clauses(join) : NIL)
	{
		for (int i = 0; i < 2 && IsA(clause, OpExpr) && list_length(clause->args) == 2; i++)
		{
			Var *mine = (Var *) dpp_strip_relabel(list_nth(clause->args, i));
			Var *theirs = (Var *) dpp_strip_relabel(list_nth(clause->args, 1 - i));
			int strategy;

			if (!IsA(mine, Var) || !IsA(theirs, Var) || mine->varno != column->varno ||
				mine->varattno != column->varattno || theirs->varno == mine->varno)
				continue;
			if (equals_narrower_integer(clause->opno, mine, theirs))
				return theirs;
			if (theirs->vartype != mine->vartype)
				continue;

			DppOrder *order =
				dpp_order_of_operator(clause->opno, mine->vartype, clause->inputcollid, &strategy);

			if (order != NULL && order->image_equal && strategy == BTEqualStrategyNumber)
				return theirs;
		}
	}
	return NULL;
}

static List *find_stops(DppPlanner *planner, DppNode *node, List *columns, List *quals);

/* The stops in one side of a join.  "columns" are on the join's input. */
static List *
stops_in_side(DppPlanner *planner, DppNode *join, int side, List *columns)
{
	if (!dpp_reads_only((Node *) columns, side) || !is_essential_side(join->plan, side))
		return NIL;
	return find_stops(planner, dpp_child(join, side),
					  (List *) dpp_with_varno((Expr *) columns, side, OUTER_VAR), NIL);
}

/* In "a JOIN b ON a.k = b.k" every value of a.k that comes out is also one of b.k. */
static List *
stops_in_join(DppPlanner *planner, DppNode *join, List *columns)
{
	List *stops = list_concat(stops_in_side(planner, join, OUTER_VAR, columns),
							  stops_in_side(planner, join, INNER_VAR, columns));

	if (list_length(columns) != 1 || !is_essential_side(join->plan, OUTER_VAR) ||
		!is_essential_side(join->plan, INNER_VAR))
		return stops;

	Var *twin = identical_column(join->plan, linitial(columns));
	Node *cast = twin == NULL ? NULL :
								coerce_to_target_type(NULL, (Node *) twin, twin->vartype,
													  exprType(linitial(columns)), -1,
													  COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);

	return cast == NULL ?
			   stops :
			   list_concat(stops, stops_in_side(planner, join, twin->varno, list_make1(cast)));
}

/*
 * The stops in the plan of a subquery or a CTE.  The scan's own conditions go
 * along, so that "FROM dates_cte WHERE month = 11" gives the keys of one month.
 */
static List *
stops_in_subquery(DppPlanner *planner, DppNode *node, List *columns)
{
	int varno = (int) ((Scan *) node->plan)->scanrelid;
	DppNode *plan = IsA(node->plan, CteScan) ?
						planner->subplans[((CteScan *) node->plan)->ctePlanId] :
						linitial(node->children);

	return find_stops(planner, plan, (List *) dpp_with_varno((Expr *) columns, varno, OUTER_VAR),
					  (List *) dpp_with_varno((Expr *) node->plan->qual, varno, OUTER_VAR));
}

/* The stops below a node that is no site.  "columns" are on its output. */
static List *
stops_below(DppPlanner *planner, DppNode *node, List *columns)
{
	Plan *plan = node->plan;

	if (!dpp_is_join(plan) && !returns_input_values(plan) && !IsA(plan, CteScan))
		return NIL;
	columns = (List *) dpp_through_targetlist((Expr *) columns, plan->targetlist);
	if (!are_plain_values(columns) ||
		list_length(dpp_find_nodes((Node *) columns, T_Var)) > INDEX_MAX_KEYS)
		return NIL;
	if (IsA(plan, SubqueryScan) || IsA(plan, CteScan))
		return stops_in_subquery(planner, node, columns);
	if (dpp_is_join(plan))
		return stops_in_join(planner, node, columns);
	return find_stops(planner, linitial(node->children), columns, NIL);
}

/* The stop at a site that is all of a node, as a list.  The expressions are on the node's output. */
static List *
stop_at_site(DppPlanner *planner, DppSite *site, List *columns, List *quals)
{
	DppStop *stop = dpp_make_stop(
		site->top, site, (List *) dpp_member_to_root(planner, site->example, (Expr *) columns));

	foreach_ptr(Expr, qual, quals)
	{
		Expr *translated = dpp_member_to_root(planner, site->example, qual);

		if (translated != NULL && dpp_spend_effort(planner, 1))
			stop->quals = lappend(stop->quals, translated);
	}
	return are_plain_values(stop->columns) ? list_make1(stop) : NIL;
}

static List *
find_stops(DppPlanner *planner, DppNode *node, List *columns, List *quals)
{
	DppStop *stop = dpp_make_stop(node, NULL, columns);
	List *below = NIL;

	check_stack_depth();
	if (dpp_whole_site(node) != NULL)
		below = stop_at_site(planner, dpp_whole_site(node), columns, quals);
	else if (dpp_spend_effort(planner, 1))
		below = stops_below(planner, node, columns);
	if (below != NIL)
		stop->origin = ((DppStop *) linitial(below))->origin;
	return lcons(stop, below);
}

DppStop *
dpp_make_stop(DppNode *node, DppSite *site, List *columns)
{
	DppStop *stop = palloc(sizeof(DppStop));

	*stop = (DppStop){
		.node = node, .site = site, .columns = columns, .origin = site != NULL ? stop : NULL};
	return stop;
}

/* The node itself, then the stops below it.  "columns" are on its output. */
List *
dpp_stops(DppPlanner *planner, DppNode *node, List *columns)
{
	return find_stops(planner, node, columns, NIL);
}

/* The sites without whose rows a node returns none. */
List *
dpp_essential_sites(DppNode *node)
{
	List *sites = NIL;

	check_stack_depth();
	if (dpp_whole_site(node) != NULL)
		return list_make1(dpp_whole_site(node));
	if (returns_input_values(node->plan))
		return dpp_essential_sites(linitial(node->children));
	for (int i = 0; i < 2 && dpp_is_join(node->plan); i++)
		if (is_essential_side(node->plan, i == 0 ? OUTER_VAR : INNER_VAR))
			sites = list_concat(sites, dpp_essential_sites(list_nth(node->children, i)));
	return sites;
}

/* Where a filter's keys come from, in the query's own names. */
char *
dpp_source_name(DppPlanner *planner, const DppWanted *filter, const DppWay *way)
{
	const DppStop *stop = way != NULL ? way->stop : linitial(filter->stops);
	const DppNode *node = ((DppStop *) llast(filter->stops))->node;
	StringInfoData name;

	if (stop->origin == NULL)
	{
		Plan *plan = node->plan;
		bool is_scan = IsA(plan, CteScan) || IsA(plan, FunctionScan) || IsA(plan, ValuesScan) ||
					   IsA(plan, SubqueryScan);

		return is_scan ?
				   rt_fetch(((Scan *) plan)->scanrelid, planner->stmt->rtable)->eref->aliasname :
				   "a subquery";
	}

	Oid relid = stop->origin->site->relid;
	Bitmapset *columns = dpp_columns_read((Node *) stop->origin->columns);

	initStringInfo(&name);
	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
		appendStringInfo(&name, "%s%s.%s", name.len > 0 ? ", " : "", get_rel_name(relid),
						 get_attname(relid, (AttrNumber) column, false));
	return name.len > 0 ? name.data : get_rel_name(relid);
}
