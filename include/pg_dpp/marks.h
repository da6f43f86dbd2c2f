/*
 * marks.h
 *	  Leaving a mark on a finished plan.
 *
 * A PlannedStmt has no field for an extension on every version.  But it keeps its dependencies
 * when it is copied or cached, so a mark is a dependency on an object that need not exist.
 */
#ifndef DPP_MARKS_H
#define DPP_MARKS_H

#include "nodes/plannodes.h"

static inline void
dpp_mark_plan(PlannedStmt *stmt, int cache, uint32 hash)
{
	PlanInvalItem *mark = makeNode(PlanInvalItem);

	mark->cacheId = cache;
	mark->hashValue = hash;
	stmt->invalItems = lappend(stmt->invalItems, mark);
}

#endif /* DPP_MARKS_H */
