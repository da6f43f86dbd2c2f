/*
 * subqueries.c
 *	  The producer for subqueries in a scan's conditions.
 *
 * The server turns most IN and EXISTS into joins.  It cannot under an OR, or in a
 * row security policy:
 *
 *	WHERE day = '2024-12-24' OR day IN (SELECT day FROM days WHERE holiday)
 *
 * Each such subquery is replaced by a match, which holds whenever the subquery is
 * true.  A match says nothing where it is not simply true, so the rewriter drops
 * one that is under a NOT.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/planner/find.h"
#include "pg_dpp/planner/weigh.h"

typedef struct Search
{
	DppPlanner *planner;
	DppSite *site;
	List *filters;
	List *ways;
} Search;

/* The comparison of an IN reads the subquery's columns as parameters. */
static Expr *
subquery_column(Expr *node, void *params)
{
	Param *param = (Param *) node;

	for (int i = 0; i < list_length(params) && param->paramkind == PARAM_EXEC; i++)
		if (list_nth_int(params, i) == param->paramid)
			return (Expr *) makeVar(DPP_SOURCE_VAR, (AttrNumber) (i + 1), param->paramtype,
									param->paramtypmod, param->paramcollid, 0);
	return node;
}

static List *
filters_from_subquery(DppPlanner *planner, const SubPlan *subplan)
{
	DppNode *source = planner->subplans[subplan->plan_id];

	if (subplan->subLinkType == EXISTS_SUBLINK)
		return dpp_filters_from_params(planner, source, subplan->parParam, subplan->args);
	if (subplan->subLinkType != ANY_SUBLINK)
		return NIL;

	Expr *comparison =
		dpp_replace_nodes((Expr *) subplan->testexpr, T_Param, subquery_column, subplan->paramIds);

	return dpp_filters_from_clauses(planner, make_ands_implicit(comparison), source, NULL);
}

/*
 * A second run has the keys before the scan starts.  If it could run only a part
 * of the subquery, or not at once, a hashed one is reused: the first row runs it.
 */
static DppWay *
find_way(const Search *search, const SubPlan *subplan, const DppWanted *filter)
{
	DppNode *source = search->planner->subplans[subplan->plan_id];
	DppNode *top = search->site->top;
	DppWay *way = dpp_cheapest_second_run(search->planner, filter, top);

	if (!subplan->useHashTable || (top->is_rescanned && source->plan->extParam != NULL) ||
		(way != NULL && way->timing == DPP_AHEAD && way->rows <= 2 * source->plan->plan_rows))
		return way;
	return dpp_way_through(filter, DPP_COLLECT_STREAM, DPP_AS_PLANNED, top);
}

/*
 * Returns what must be true for the subquery to be, or else the subquery itself.
 * "(day, shop) IN (SELECT ...)" offers several filters, and implies each by itself.
 * So one is enough: the first on a single key by which the site can skip.
 */
static Expr *
match_for_subquery(Expr *node, void *arg)
{
	Search *search = arg;

	if (!dpp_spend_effort(search->planner, 1))
		return node;
	foreach_ptr(DppWanted, filter, filters_from_subquery(search->planner, (SubPlan *) node))
	{
		if (dpp_is_tuple_match(filter->match) ||
			dpp_site_consumers(search->site, dpp_columns_for_facts((Node *) filter->match)) == 0)
			continue;

		DppWay *way = find_way(search, (SubPlan *) node, filter);

		if (way == NULL)
			continue;
		search->filters = lappend(search->filters, filter);
		search->ways = lappend(search->ways, way);
		return filter->match;
	}
	return node;
}

/* The candidate from one condition, with those of its filters that the rewriter keeps, or NULL. */
static DppCandidate *
candidate_from(DppPlanner *planner, DppSite *site, Expr *qual)
{
	Search search = {.planner = planner, .site = site};
	Expr *expr = dpp_replace_nodes(qual, T_SubPlan, match_for_subquery, &search);
	Expr *conjunct = search.filters != NIL ? dpp_derive(expr, IS_TRUE, site->table->keys) : NULL;
	List *kept = dpp_match_filters(conjunct);
	List *filters = NIL;
	List *ways = NIL;

	for (int i = 0; i < list_length(search.filters); i++)
	{
		if (!list_member_int(kept,
							 dpp_match(((DppWanted *) list_nth(search.filters, i))->match).filter))
			continue;
		filters = lappend(filters, list_nth(search.filters, i));
		ways = lappend(ways, list_nth(search.ways, i));
	}
	if (filters == NIL)
		return NULL;
	if (IsA(conjunct, BooleanTest) && ((BooleanTest *) conjunct)->booltesttype == IS_TRUE)
		conjunct = ((BooleanTest *) conjunct)->arg;

	DppCandidate *candidate = dpp_site_candidate(site, conjunct, filters);

	candidate->private_data = ways;
	return candidate;
}

static List *
find_candidates(DppPlanner *planner, DppSite *site)
{
	List *candidates = NIL;

	if (planner->stmt->subplans == NIL || !dpp_is_worth_pruning(planner, site))
		return NIL;
	foreach_ptr(Expr, qual, dpp_site_quals(planner, site))
	{
		if (dpp_find_nodes((Node *) qual, T_SubPlan) == NIL)
			continue;
		dpp_site_describe(planner, site);

		DppCandidate *candidate = candidate_from(planner, site, qual);

		if (candidate != NULL)
			candidates = lappend(candidates, candidate);
	}
	return candidates;
}

static List *
find_options(DppPlanner *planner, const DppCandidate *candidate, List *targets)
{
	return list_make1(dpp_option_of(candidate->private_data));
}

const DppProducer dpp_subqueries_producer = {
	.name = "subqueries",
	.find_at_site = find_candidates,
	.options = find_options,
	.uses = DPP_USE_PIECES | DPP_USE_ROWS,
	.is_final = true,
};
