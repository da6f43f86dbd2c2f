/*
 * outdated.h
 *	  Plans that start after their own session has altered one of their tables.
 */
#ifndef DPP_EXECUTOR_OUTDATED_H
#define DPP_EXECUTOR_OUTDATED_H

#include "nodes/execnodes.h"

extern void dpp_outdated_init(void);
extern void dpp_date_plan(PlannedStmt *stmt);
extern bool dpp_has_changed_table(const PlannedStmt *stmt);
extern bool dpp_has_dropped_type(const Node *expr);
extern bool dpp_names_dropped_object(Node *node, void *unused);
extern bool dpp_plan_is_outdated(const EState *estate);

#endif /* DPP_EXECUTOR_OUTDATED_H */
