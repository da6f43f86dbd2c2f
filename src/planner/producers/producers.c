/*
 * producers.c
 *	  The table of producers.  See producer.h for what one is.
 */
#include "postgres.h"

#include "pg_dpp/planner/producer.h"

/* One row for each producer.  "page_tests" looks at what the others have placed, so it is last. */
#define PRODUCERS(ROW) \
	ROW(dpp_ctes_producer) \
	ROW(dpp_joins_producer) \
	ROW(dpp_top_k_producer) \
	ROW(dpp_min_max_producer) \
	ROW(dpp_outer_conditions_producer) \
	ROW(dpp_filtered_aggregates_producer) \
	ROW(dpp_subqueries_producer) \
	ROW(dpp_hints_producer) \
	ROW(dpp_conditions_producer) \
	ROW(dpp_page_tests_producer)

#define DECLARE(producer) extern const DppProducer producer;
#define ADDRESS(producer) &(producer),

PRODUCERS(DECLARE)
const DppProducer *const dpp_producers[] = {PRODUCERS(ADDRESS) NULL};

/* A candidate on the output of "start", which makes no claim yet about anything else. */
DppCandidate *
dpp_candidate(DppNode *owner, DppNode *start, Expr *expr, List *filters)
{
	DppCandidate *candidate = palloc(sizeof(DppCandidate));

	*candidate = (DppCandidate){.owner = owner, .start = start, .expr = expr, .filters = filters};
	foreach_ptr(DppWanted, filter, filters)
		candidate->passes_nulls |= filter->is_formula || filter->ranking != 0;
	return candidate;
}

/* A candidate that follows from the conditions of a site's own scans, and is on its root. */
DppCandidate *
dpp_site_candidate(DppSite *site, Expr *expr, List *filters)
{
	DppCandidate *candidate = dpp_candidate(site->top, site->top, expr, filters);

	candidate->site = site;
	return candidate;
}
