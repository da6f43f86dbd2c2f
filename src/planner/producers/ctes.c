/*
 * ctes.c
 *	  The producer for a CTE with several readers: a row that none needs cannot matter.
 *
 *	WITH sales AS (SELECT * FROM fct_sales)
 *	SELECT ... FROM sales JOIN dates USING (day) WHERE month = 11
 *	UNION ALL
 *	SELECT ... FROM sales WHERE day = '2024-12-24'
 *
 * A candidate that was traced to a reader has left a "request".  The CTE gets the
 * OR of its readers' requests, here "day IN filter 1 OR day = '2024-12-24'".  Its
 * rows are made once, when the first reader asks, and the others' joins may not
 * have begun by then.  So each filter comes from a second run that depends on
 * nothing, and that the CTE's plan starts itself.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "pg_dpp/planner/find.h"
#include "pg_dpp/planner/weigh.h"

/* What one reader needs. */
typedef struct Need
{
	List *requests;
	List *exprs; /* all of which hold for its rows */
	DppWanted *filter;
	DppWay *way;
} Need;

/* A request's own filter may have been accepted for other targets, so the CTE gets a copy. */
static void
add_filter(DppPlanner *planner, Need *need, DppTarget *request)
{
	DppWanted *filter =
		memcpy(palloc(sizeof(DppWanted)), linitial(request->candidate->filters), sizeof(DppWanted));
	DppMatch match = dpp_match(filter->match);

	filter->match = dpp_provisional_match(planner, match.key, match.equality, match.collation);
	need->filter = filter;
	need->requests = lappend(need->requests, request);
	need->exprs = lappend(need->exprs, dpp_renumber_filter(request->original, match.filter,
														   dpp_match(filter->match).filter));
}

/* All of a reader's plain conditions, and its most selective filter. */
static Need
find_need(DppPlanner *planner, DppNode *cte, const DppNode *reader)
{
	Need need = {0};
	DppTarget *best = NULL;
	double best_share = 0;

	foreach_ptr(DppTarget, request, planner->requests)
	{
		List *filters = request->candidate->filters;

		if (request->reader != reader || list_length(filters) > 1 ||
			dpp_check_legality(planner, request, NULL).obstacle != DPP_NO_OBSTACLE)
			continue;
		if (filters == NIL)
		{
			need.requests = lappend(need.requests, request);
			need.exprs = lappend(need.exprs, request->original);
			continue;
		}

		const DppWanted *filter = linitial(filters);
		DppWay *way = dpp_is_tuple_match(filter->match) ?
						  NULL :
						  dpp_cheapest_second_run(planner, filter, cte);

		/* A second run that costs as much as the CTE would spoil what the conditions gain. */
		if (way == NULL || (need.exprs != NIL && way->timing != DPP_AHEAD &&
							way->cost > cte->plan->total_cost / 2))
			continue;

		double share = dpp_pass_share(planner, filter, way, NULL);

		if (best == NULL || share < best_share)
		{
			best = request;
			best_share = share;
			need.way = way;
		}
	}
	if (best != NULL)
		add_filter(planner, &need, best);
	return need;
}

/* For dpp.explain(): candidates that name the tables which the requests would have reached. */
static List *
refused_requests(DppPlanner *planner, DppNode *cte)
{
	List *candidates = NIL;

	foreach_ptr(DppTarget, request, planner->is_explaining ? planner->requests : NIL)
	{
		if (!list_member_ptr(cte->readers, request->reader) || request->candidate->is_obvious)
			continue;
		candidates = lappend(
			candidates, dpp_candidate(cte, cte, request->original, request->candidate->filters));
		((DppCandidate *) llast(candidates))->objection = DPP_OTHER_READERS;
	}
	return candidates;
}

static List *
find_candidates(DppPlanner *planner, DppNode *cte)
{
	List *filters = NIL;
	List *alternatives = NIL;
	List *requests = NIL;
	List *ways = NIL;

	if (list_length(cte->readers) < 2)
		return NIL;
	foreach_ptr(DppNode, reader, cte->readers)
	{
		Need need = dpp_spend_effort(planner, 1 + list_length(planner->requests) / 16) ?
						find_need(planner, cte, reader) :
						(Need){0};

		if (need.exprs == NIL)
			return refused_requests(planner, cte);
		alternatives = lappend(alternatives, make_ands_explicit(need.exprs));
		requests = list_concat(requests, need.requests);
		if (need.filter == NULL)
			continue;
		filters = lappend(filters, need.filter);
		ways = lappend(ways, need.way);
	}

	DppCandidate *candidate = dpp_candidate(cte, cte, make_orclause(alternatives), filters);

	candidate->source = filters == NIL ? "readers of a CTE" : NULL;
	candidate->requests = requests;
	candidate->private_data = ways;
	return list_make1(candidate);
}

static List *
find_options(DppPlanner *planner, const DppCandidate *candidate, List *targets)
{
	return list_make1(dpp_option_of(candidate->private_data));
}

const DppProducer dpp_ctes_producer = {
	.name = "ctes",
	.find_at_node = find_candidates,
	.options = find_options,
	.uses = DPP_USE_PIECES | DPP_USE_ROWS,
	.is_final = true,
};
