/*
 * merges.c
 *	  Whether a Merge Append may delay its children.
 *
 * A merge that starts a child only when it is due returns the same rows in the same
 * order, but for ties.  It evaluates nothing that the server's node would not.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/planner/legality.h"

/*
 * The first sort key of the merge at a site's top, on the root, if its children may
 * wait for their turn.  Otherwise NULL.
 *
 * The server asks every child for a row, so with "WHERE nextval('n') > 0" a child
 * that we never start would leave the sequence at another value.  And children are
 * ranked once for all runs, so the key must not be such as "id * $1".
 *
 * How many children start tells where the first row lies, which a view or a policy may hide.
 * And a child that starts late would move the parameter that a recheck prunes by; see plan/rechecks.c.
 */
Expr *
dpp_key_for_delayed_merge(DppPlanner *planner, DppSite *site)
{
	MergeAppend *merge = (MergeAppend *) site->top->plan;

	if (!IsA(merge, MergeAppend) || merge->numCols == 0 || dpp_whole_site(site->top) == NULL ||
		planner->is_frail || dpp_start_is_visible(planner, site->top) ||
		dpp_traits(planner, site->top)->remembers || !dpp_may_shuffle_site(planner, site))
		return NULL;

	TargetEntry *column = list_nth(merge->plan.targetlist, merge->sortColIdx[0] - 1);
	Expr *key = dpp_member_to_root(planner, site->example,
								   (Expr *) makeVarFromTargetEntry(OUTER_VAR, column));

	if (key == NULL || dpp_expression_risk((Node *) key) > DPP_RISK_CAUGHT ||
		dpp_exec_params((Node *) key) != NULL || contain_mutable_functions((Node *) key))
		return NULL;
	dpp_site_describe(planner, site);
	return site->hidden.views == NIL && !site->hidden.gets_hidden_values ? key : NULL;
}
