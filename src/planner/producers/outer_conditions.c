/*
 * outer_conditions.c
 *	  The producer for conditions that the server leaves above a subquery, a CTE or a full join.
 *
 *	SELECT * FROM (SELECT at, lag(level) OVER (ORDER BY at) FROM gauge) g
 *	WHERE at < '2024-02-01'
 *
 * The server moves a condition down only if it can drop it above.  We keep it
 * there, so a weaker one is good enough below, and that gets further: into a
 * materialized CTE, below a window as far as its frame allows, or to both
 * sides of a FULL JOIN ... USING.
 */
#include "postgres.h"

#include "pg_dpp/planner/hints.h"
#include "pg_dpp/planner/producer.h"

/* A node's conditions after these are left where they are. */
#define MAX_QUALS 16

static List *
find_candidates(DppPlanner *planner, DppNode *node)
{
	List *candidates = NIL;
	bool is_full_join = dpp_is_join(node->plan) && ((Join *) node->plan)->jointype == JOIN_FULL;

	if (!IsA(node->plan, SubqueryScan) && !IsA(node->plan, CteScan) && !is_full_join)
		return NIL;
	foreach_ptr(Expr, qual, list_truncate(list_copy(node->plan->qual), MAX_QUALS))
	{
		Expr *hint = planner->has_hints ? dpp_hint_argument(qual) : NULL;
		DppCandidate *candidate = dpp_candidate(node, node, hint != NULL ? hint : qual, NIL);

		candidate->source = is_full_join ? "condition on a full join" : "condition on a subquery";
		candidate->is_on_input = true;
		candidate->is_obvious = true;
		candidates = lappend(candidates, candidate);
	}
	return candidates;
}

const DppProducer dpp_outer_conditions_producer = {
	.name = "outer_conditions",
	.find_at_node = find_candidates,
	.uses = DPP_USE_PIECES | DPP_USE_ROWS,
	.is_final = true,
};
