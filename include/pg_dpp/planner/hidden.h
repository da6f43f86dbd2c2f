/*
 * hidden.h
 *	  Which tables have rows that the user must not learn about.
 *
 * A finished plan does not tell.  A policy may have become a one-time filter far
 * from the scan, or have vanished into the predicate of a partial index, and a
 * security-barrier view may have left no node at all.  So each table is noted
 * while the server plans it, when its security quals are still apart.
 */
#ifndef DPP_PLANNER_HIDDEN_H
#define DPP_PLANNER_HIDDEN_H

#include "nodes/pathnodes.h"

typedef struct DppHidden
{
	/* Row security applies to it, an UPDATE goes through a security-barrier view, or a column masks others. */
	bool has_policies;

	/* It is read by a policy's subquery, for each row of another table and with that row's values. */
	bool gets_hidden_values;

	/* The security-barrier views that it is read inside of, each as a pointer that identifies it. */
	List *views;

	/*
	 * If it hides rows: all conditions on the table alone, policies first.  A row
	 * that fails one of the first "nhiding" is hidden.
	 */
	List *quals;
	int nhiding;
} DppHidden;

static inline bool
dpp_hides_rows(const DppHidden *hidden)
{
	return hidden->has_policies || hidden->views != NIL;
}

extern List *dpp_note_scanned(List *scanned, PlannerInfo *root, RelOptInfo *rel,
							  RangeTblEntry *rte);
extern bool dpp_has_merged_mask(List *scanned);
extern bool dpp_has_barrier(List *scanned);
extern bool dpp_find_all_quals(List *scanned, const RangeTblEntry *rte, Index varno, List **quals);
extern DppHidden dpp_find_hidden(List *scanned, const RangeTblEntry *rte, Index varno);

#endif /* DPP_PLANNER_HIDDEN_H */
