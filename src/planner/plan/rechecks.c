/*
 * rechecks.c
 *	  Plans whose EvalPlanQual recheck depends on how far the main plan has come.
 *
 * From PostgreSQL 18 on, a recheck prunes an Append by the parameters that the main plan
 * has at that moment.  In
 *
 *	UPDATE jobs SET ... FROM places WHERE places.slot = jobs.slot AND ...
 *
 * that is right while each row of the loop over "jobs" goes straight to the update.  Below
 * a Sort the parameter is the last row's, so the recheck may look in the wrong partition of
 * "places" and drop the row.  We neither bring about such a plan nor change its last row.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "pg_dpp/planner/tree.h"

/* May EvalPlanQual run the plan again, for a row that another transaction has changed? */
bool
dpp_may_recheck(const PlannedStmt *stmt)
{
	return (stmt->commandType != CMD_SELECT && stmt->commandType != CMD_INSERT) ||
		   stmt->hasModifyingCTE || stmt->rowMarks != NIL;
}

/* Does the node hand on each row before it asks for the next?  Our spools have a rule of their own. */
static bool
keeps_pace(const Plan *plan)
{
	return IsA(plan, ModifyTable) || IsA(plan, LockRows) || IsA(plan, Limit) || IsA(plan, Result) ||
		   IsA(plan, NestLoop) || IsA(plan, Append) || IsA(plan, SubqueryScan) ||
		   IsA(plan, CustomScan);
}

/* "fixed" are the parameters that have one value for the whole statement. */
static bool
prunes_ahead(const PlannedStmt *stmt, Plan *plan, const Bitmapset *fixed, bool is_ahead)
{
	if (plan == NULL)
		return false;
	check_stack_depth();
	foreach_node(PartitionPruneStepOp, step, is_ahead ? dpp_pruning_steps(stmt, plan) : NIL)
		if (!bms_is_subset(dpp_exec_params((Node *) step->exprs), fixed))
			return true;
	foreach_ptr(void, link, dpp_child_links(plan))
		if (prunes_ahead(stmt, *(Plan **) link, fixed, is_ahead || !keeps_pace(plan)))
			return true;
	return false;
}

/* Might a recheck prune by another row's parameter? */
bool
dpp_recheck_may_prune_wrongly(const PlannedStmt *stmt)
{
	if (!DPP_RECHECKS_SHARE_PRUNING || !dpp_may_recheck(stmt))
		return false;

	Bitmapset *fixed = dpp_init_plan_params(stmt->planTree);

	foreach_ptr(Plan, subplan, stmt->subplans)
		if (prunes_ahead(stmt, subplan, fixed, true))
			return true;
	return prunes_ahead(stmt, stmt->planTree, fixed, false);
}
