/*
 * page_tests.c
 *	  The producer of required conjuncts: a scan's simple conditions, tested in the page.
 *
 * In "WHERE quantity < 25" no row is removed that the scan would have returned, so
 * this gains only the speed of a DppScan.  That is worth having in a statement
 * that has other conjuncts anyway; all others keep their plain scans.
 */
#include "postgres.h"

#include "pg_dpp/planner/second_run.h"
#include "pg_dpp/planner/weigh.h"

/* A cheaper site that has no other conjunct keeps its scans. */
#define MIN_SITE_COST (5 * DPP_MIN_SAVING)

static List *
find_candidates(DppPlanner *planner, DppSite *site)
{
	List *candidates = NIL;

	if (planner->last_id == 0 || site->sequential_rows == 0 ||
		(site->cost < MIN_SITE_COST && site->conjuncts == NIL))
		return NIL;
	if (site->conjuncts != NIL && dpp_site_has_brief_runs(site))
		return NIL;
	foreach_ptr(Expr, conjunct, dpp_page_tests(dpp_site_quals(planner, site)))
	{
		DppCandidate *candidate = dpp_site_candidate(site, conjunct, NIL);

		candidate->conjunct = conjunct;
		candidate->is_obvious = true;
		candidates = lappend(candidates, candidate);
	}
	return candidates;
}

const DppProducer dpp_page_tests_producer = {
	.name = "page_tests",
	.find_at_site = find_candidates,
	.uses = DPP_USE_ROWS,
	.is_final = true,
	.is_from_scan = true,
	.is_required = true,
	.is_for_short_statements = true,
};
