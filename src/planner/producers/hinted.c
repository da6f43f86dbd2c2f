/*
 * hinted.c
 *	  The producer for dpp.optional(): the user says that a condition holds anyway.
 *
 *	SELECT ... FROM sales WHERE shipped = $1 AND dpp.optional(sold <= $1)
 *
 * See plan/hints.c for how the condition gets to the scan.
 */
#include "postgres.h"

#include "pg_dpp/planner/hints.h"
#include "pg_dpp/planner/producer.h"

static List *
find_candidates(DppPlanner *planner, DppSite *site)
{
	List *candidates = NIL;

	foreach_ptr(Expr, qual, planner->has_hints ? dpp_site_quals(planner, site) : NIL)
	{
		Expr *hint = dpp_hint_argument(qual);

		if (hint == NULL)
			continue;
		candidates = lappend(candidates, dpp_site_candidate(site, hint, NIL));
		((DppCandidate *) llast(candidates))->source = "dpp.optional";
	}
	return candidates;
}

const DppProducer dpp_hints_producer = {
	.name = "hints",
	.find_at_site = find_candidates,
	.uses = DPP_USE_PIECES | DPP_USE_ROWS,
	.is_final = true,
};
