/*
 * foreign_scans.c
 *	  What a foreign scan does besides returning rows.
 *
 * Like the server's planner, we take a foreign scan to have no effects, and to be free to skip.
 * These are the exceptions that a plan shows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "pg_dpp/planner/tree.h"

/* For "(SELECT * FROM jobs FOR UPDATE)" postgres_fdw leaves out the LockRows, and has its server lock. */
static bool
replaces_lock_rows(const DppPlanner *planner, const DppNode *node)
{
	Bitmapset *locked = NULL;

	foreach_node(PlanRowMark, mark, planner->stmt->rowMarks)
		if (mark->strength != LCS_NONE &&
			bms_is_member((int) mark->rti, ((ForeignScan *) node->plan)->fs_relids))
			locked = bms_add_member(locked, (int) mark->rti);
	for (; node != NULL && locked != NULL; node = node->parent)
		foreach_node(PlanRowMark, mark,
					 IsA(node->plan, LockRows) ? ((LockRows *) node->plan)->rowMarks : NIL)
			locked = bms_del_member(locked, (int) mark->rti);
	return !bms_is_empty(locked);
}

/* file_fdw starts a program with the query, and it may fail if its output is not read to the end. */
bool
dpp_table_runs_program(Oid table)
{
	foreach_node(DefElem, option, GetForeignTable(table)->options)
		if (strcmp(option->defname, "program") == 0)
			return true;
	return false;
}

/* Is it a foreign scan of which it can be seen whether and how far it is read? */
bool
dpp_foreign_scan_has_effects(const DppPlanner *planner, const DppNode *node)
{
	if (!IsA(node->plan, ForeignScan))
		return false;

	Index varno = ((Scan *) node->plan)->scanrelid;

	return replaces_lock_rows(planner, node) ||
		   (varno != 0 && dpp_table_runs_program(rt_fetch(varno, planner->stmt->rtable)->relid));
}

static bool
sends_init_plan(const DppPlanner *planner, const Plan *plan)
{
	Bitmapset *params = IsA(plan, ForeignScan) ?
							dpp_exec_params((Node *) ((const ForeignScan *) plan)->fdw_exprs) :
							NULL;

	for (int param = -1; (param = bms_next_member(params, param)) >= 0;)
		if (planner->init_plans[param] != NULL)
			return true;
	return false;
}

/* Might the node belong to a subquery whose result depends on search_path, or on how values print? */
static bool
may_read_settings_in_subquery(DppPlanner *planner, DppNode *node)
{
	const DppNode *top = node;

	while (top->parent != NULL)
		top = top->parent;
	if (top == linitial(planner->nodes))
		return false;

	Node *exprs = (Node *) dpp_node_expressions(node);

	foreach_node(FuncExpr, call, dpp_find_nodes(exprs, T_FuncExpr))
		if (call->funcresulttype == CSTRINGOID)
			return true;
	return dpp_own_traits(planner, node)->may_fail || contain_mutable_functions(exprs) ||
		   dpp_find_nodes(exprs, T_CoerceViaIO) != NIL;
}

/*
 * postgres_fdw computes its parameters with pg_catalog as the search path, and ISO dates.  So in
 *
 *	SELECT ... FROM sales WHERE tenant = (SELECT current_tenant())
 *
 * the function may fail if a shard is the first partition to be read, and work if a local one is.
 * Does it matter in this plan which scan starts an InitPlan?
 */
bool
dpp_shard_may_start_subquery(DppPlanner *planner)
{
	bool is_sent = false;

	foreach_ptr(DppNode, node, planner->stmt->subplans != NIL ? planner->nodes : NIL)
		is_sent = is_sent || sends_init_plan(planner, node->plan);
	foreach_ptr(DppNode, node, is_sent ? planner->nodes : NIL)
		if (may_read_settings_in_subquery(planner, node))
			return true;
	return false;
}
