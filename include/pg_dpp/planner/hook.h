/*
 * hook.h
 *	  The planner hook, as the rest of the module sees it.
 */
#ifndef DPP_PLANNER_HOOK_H
#define DPP_PLANNER_HOOK_H

#include "nodes/plannodes.h"

extern void dpp_planner_init(void);
extern PlannedStmt *dpp_plan_and_explain(Query *query, const char *text, List **decisions);

#endif /* DPP_PLANNER_HOOK_H */
