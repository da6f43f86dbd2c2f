/*
 * kept_plans.h
 *	  The plans that SQL functions keep outside the plan cache.
 */
#ifndef DPP_PLANNER_KEPT_PLANS_H
#define DPP_PLANNER_KEPT_PLANS_H

#include "nodes/plannodes.h"

extern void dpp_kept_plans_init(void);
extern void dpp_keep_servers_plan(const PlannedStmt *stmt);

#endif /* DPP_PLANNER_KEPT_PLANS_H */
