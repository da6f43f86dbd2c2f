/*
 * isolation.h
 *	  Plans that must not run under SERIALIZABLE, as they read more than the server's would.
 */
#ifndef DPP_PLANNER_ISOLATION_H
#define DPP_PLANNER_ISOLATION_H

#include "nodes/plannodes.h"

extern void dpp_isolation_init(void);
extern bool dpp_may_widen_reads(void);
extern void dpp_mark_wide_reads(PlannedStmt *stmt);

#endif /* DPP_PLANNER_ISOLATION_H */
