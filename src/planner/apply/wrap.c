/*
 * wrap.c
 *	  Putting a custom node above a node of a finished plan.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "pg_dpp/planner/apply.h"

/* Puts a node that returns its child's rows in the child's place. */
CustomScan *
dpp_wrap(DppPlanner *planner, Plan **link, const CustomScanMethods *methods, List *private)
{
	Plan *child = *link;
	CustomScan *node = makeNode(CustomScan);
	Plan *plan = &node->scan.plan;

	*plan = *child;
	plan->type = T_CustomScan;
	plan->plan_node_id = ++planner->last_node_id;
	plan->targetlist = plan->qual = NIL;
	plan->lefttree = child;
	plan->righttree = NULL;
	plan->parallel_aware = plan->async_capable = false;
	plan->extParam = bms_copy(child->extParam);
	plan->allParam = bms_copy(child->allParam);

	/* The new node may read their results before its child has been rescanned. */
	child->extParam = bms_union(child->extParam, dpp_init_plan_params(child));
	child->initPlan = NIL;

	/* An INSERT checks that a dropped column gets a constant. */
	foreach_node(TargetEntry, entry, child->targetlist)
	{
		TargetEntry *input = flatCopyTargetEntry(entry);
		TargetEntry *output = flatCopyTargetEntry(entry);

		input->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, entry);
		input->resjunk = false;
		if (!IsA(entry->expr, Const))
			output->expr = (Expr *) makeVarFromTargetEntry(INDEX_VAR, entry);
		node->custom_scan_tlist = lappend(node->custom_scan_tlist, input);
		plan->targetlist = lappend(plan->targetlist, output);
	}

	node->flags = ExecSupportsBackwardScan(child) ? CUSTOMPATH_SUPPORT_BACKWARD_SCAN : 0;
	node->methods = methods;
	node->custom_private = private;
	*link = plan;
	return node;
}

/* Adds executor parameters of the given types, and returns the number of the first. */
int
dpp_new_params(DppPlanner *planner, List *types)
{
	int first = list_length(planner->stmt->paramExecTypes);

	planner->stmt->paramExecTypes = list_concat(planner->stmt->paramExecTypes, types);
	return first;
}
