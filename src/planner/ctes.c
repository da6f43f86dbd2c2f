/*
 * ctes.c
 *	  Filtering a CTE that has several readers.
 *
 * Its rows are made once, when the first reader asks, so a row must stay if any
 * reader needs it.  Each reader's keys then come from a second run that depends
 * on nothing, and that the CTE's plan starts itself.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "pg_dpp/planner.h"

/* A request's own filter may have been accepted for other targets, so it is copied. */
static DppFilterPlan *
copy_filter(DppPlanner *planner, DppCteRequest *request)
{
	DppFilterPlan *filter = palloc(sizeof(DppFilterPlan));
	int id = -++planner->last_candidate;

	*filter = *(DppFilterPlan *) linitial(request->candidate->filters);
	request->expr = dpp_renumber_filter(request->expr, dpp_match(filter->match).filter, id);
	filter->match = dpp_renumber_filter(filter->match, dpp_match(filter->match).filter, id);
	return !dpp_is_tuple_match(filter->match) &&
				   dpp_best_second_run(planner, NULL, filter, NULL) != NULL ?
			   filter :
			   NULL;
}

/* The reader's most selective request, and its filter. */
static DppCteRequest *
best_request(DppPlanner *planner, const DppNode *reader, DppFilterPlan **best_filter)
{
	DppCteRequest *best = NULL;

	foreach_ptr(DppCteRequest, request, planner->cte_requests)
	{
		DppFilterPlan *filter = request->reader == reader ? copy_filter(planner, request) : NULL;

		if (filter == NULL || (best != NULL && dpp_pass_share(planner, filter, NULL) >=
												   dpp_pass_share(planner, *best_filter, NULL)))
			continue;
		best = request;
		*best_filter = filter;
	}
	return best;
}

static bool
reads_cte(const DppPlanner *planner, const DppNode *node, const DppNode *cte)
{
	return IsA(node->plan, CteScan) &&
		   planner->subplans[((CteScan *) node->plan)->ctePlanId] == cte;
}

/* Says which tables a request would have reached. */
static void
report_requests(DppPlanner *planner, DppNode *cte)
{
	foreach_ptr(DppCteRequest, request, planner->is_explaining ? planner->cte_requests : NIL)
	{
		if (!reads_cte(planner, request->reader, cte))
			continue;

		DppCandidate *candidate =
			dpp_candidate_create(DPP_FROM_JOIN, cte, request->candidate->filters, request->expr);

		dpp_trace(planner, candidate, cte, request->expr, (DppRoute){DPP_OTHER_READERS});
		dpp_drop(planner, candidate, DPP_OTHER_READERS);
	}
}

/* Call this once all joins that read the CTE have been planned. */
void
dpp_plan_cte(DppPlanner *planner, DppNode *cte)
{
	List *filters = NIL;
	List *alternatives = NIL;
	DppRoute route = {0};

	foreach_ptr(DppNode, reader, planner->nodes)
	{
		if (!reads_cte(planner, reader, cte))
			continue;

		DppFilterPlan *filter = NULL;
		DppCteRequest *request = best_request(planner, reader, &filter);

		if (request == NULL)
		{
			report_requests(planner, cte);
			return;
		}
		filters = lappend(filters, filter);
		alternatives = lappend(alternatives, request->expr);
		route.may_fail |= dpp_route_may_fail(planner, request->candidate, reader, &request->route);
	}

	DppCandidate *candidate =
		dpp_candidate_create(DPP_FROM_JOIN, cte, filters, make_orclause(alternatives));

	dpp_trace(planner, candidate, cte, candidate->expr, route);
	dpp_decide(planner, candidate);
}
