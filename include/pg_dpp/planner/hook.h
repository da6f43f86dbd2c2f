/*
 * hook.h
 *	  The planner hook, as the rest of the module sees it.
 */
#ifndef DPP_PLANNER_HOOK_H
#define DPP_PLANNER_HOOK_H

#include "nodes/params.h"
#include "nodes/plannodes.h"

/* What dpp.explain() learns from planning a query. */
typedef struct DppExplanation
{
	List *decisions;	/* a DppDecision for each candidate and target */
	const char *remark; /* on the whole query; there is one if there are no decisions */
} DppExplanation;

extern void dpp_planner_init(void);
extern PlannedStmt *dpp_plan_and_explain(Query *query, const char *text, int options,
										 ParamListInfo params, DppExplanation *explanation);

#endif /* DPP_PLANNER_HOOK_H */
