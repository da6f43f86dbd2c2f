/*
 * hints.h
 *	  dpp.optional(): conditions that the user marks as redundant.  See hints.c.
 */
#ifndef DPP_PLANNER_HINTS_H
#define DPP_PLANNER_HINTS_H

#include "nodes/pathnodes.h"

#include "pg_dpp/planner/tree.h"

extern bool dpp_mark_hints(DppPlanner *planner, Query *query);
extern void dpp_add_hinted_index_paths(PlannerInfo *root, RelOptInfo *rel);
extern Expr *dpp_hint_argument(Expr *qual);
extern void dpp_remove_hints(DppPlanner *planner);

#endif /* DPP_PLANNER_HINTS_H */
