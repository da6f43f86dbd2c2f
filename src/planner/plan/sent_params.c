/*
 * sent_params.c
 *	  Parallel plans whose workers may be unable to read a parameter.
 *
 * A long string is sent to workers as a pointer, and they cannot follow one into a temporary
 * table.  The server gets by in
 *
 *	SELECT ... FROM orders WHERE note = (SELECT body FROM temporary_notes)
 *
 * as long as the lengths differ.  A filter would read the whole value.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner/tree.h"

/* A trigger's transition table may be that of one. */
static bool
reads_temporary_table(const PlannedStmt *stmt)
{
	foreach_node(RangeTblEntry, rte, stmt->rtable)
		if (rte->rtekind == RTE_NAMEDTUPLESTORE ||
			(rte->rtekind == RTE_RELATION &&
			 get_rel_persistence(rte->relid) == RELPERSISTENCE_TEMP))
			return true;
	return false;
}

/* May a parameter be such a pointer?  A function, a variable or an outer row can hand one on. */
static bool
may_be_pointer(DppPlanner *planner, const Param *param, bool has_temporary_table)
{
	if (param->paramkind == PARAM_SUBLINK || get_typlen(param->paramtype) != -1)
		return false;
	if (param->paramkind == PARAM_EXTERN)
		return true;

	const SubPlan *init_plan = planner->init_plans[param->paramid];
	DppNode *subquery = init_plan != NULL ? planner->subplans[init_plan->plan_id] : NULL;

	return subquery != NULL && (has_temporary_table || !bms_is_empty(subquery->plan->extParam) ||
								dpp_traits(planner, subquery)->may_be_slow);
}

/*
 * A worker may plan a function's query itself.  A cached plan is made again when the session
 * gets its first temporary table.
 */
bool
dpp_workers_may_lose_param(DppPlanner *planner)
{
	Oid schema;
	Oid toast_schema;

	GetTempNamespaceState(&schema, &toast_schema);
	if (!(planner->stmt->parallelModeNeeded || IsParallelWorker()) || !OidIsValid(schema) ||
		(planner->params == NIL && planner->stmt->subplans == NIL))
		return false;

	bool has_temporary_table = reads_temporary_table(planner->stmt);

	foreach_ptr(DppNode, node, planner->nodes)
		foreach_node(Param, param, dpp_find_nodes((Node *) dpp_node_expressions(node), T_Param))
			if (may_be_pointer(planner, param, has_temporary_table))
				return true;
	return false;
}
