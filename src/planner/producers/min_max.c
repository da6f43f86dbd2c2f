/*
 * min_max.c
 *	  The producer for min() and max(): a row that improves neither cannot matter.
 *
 * In "SELECT min(at), max(at) FROM events WHERE kind = 3", each aggregate gets a
 * threshold with a limit of one row, and a row must pass one or the other.  So all
 * aggregates of the node have to be of this kind, and there can be no GROUP BY.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "utils/syscache.h"

#include "pg_dpp/planner/find.h"
#include "pg_dpp/planner/groups.h"
#include "pg_dpp/planner/producer.h"

/* The order in which an aggregate returns the first value, or InvalidOid if it is no such one. */
static Oid
sort_operator(const Aggref *call)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", call->aggfnoid);

	Oid opno = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;

	ReleaseSysCache(tuple);
	return call->aggfilter == NULL && call->aggorder == NIL && dpp_aggregate_skips_nulls(call) ?
			   opno :
			   InvalidOid;
}

static bool
is_among(const DppWanted *filter, List *filters)
{
	foreach_ptr(DppWanted, earlier, filters)
		if (earlier->ranking == filter->ranking &&
			dpp_match(earlier->match).collation == dpp_match(filter->match).collation &&
			equal(dpp_match(earlier->match).key, dpp_match(filter->match).key))
			return true;
	return false;
}

/*
 * Under enable_partitionwise_aggregate the node combines one result from each
 * partition.  The maximum of those so far is a threshold for the partitions that
 * are still to come.  Returns the partial aggregate behind a combining one's
 * argument, on the site's root, or NULL.
 */
static Aggref *
partial_aggregate(DppPlanner *planner, DppSite *site, Expr *argument)
{
	Expr *call = site != NULL && site->has_aggregates && argument != NULL ?
					 dpp_member_to_root(planner, site->example, argument) :
					 NULL;

	return call != NULL && IsA(call, Aggref) && OidIsValid(sort_operator((Aggref *) call)) ?
			   (Aggref *) call :
			   NULL;
}

/* Finds a filter and a match for each aggregate.  Returns false if one is of another kind. */
static bool
find_filters(DppPlanner *planner, DppNode *node, DppNode *input, List **filters, List **matches)
{
	foreach_node(Aggref, call, dpp_aggregates(node->plan))
	{
		Oid opno = sort_operator(call);
		Expr *key = OidIsValid(opno) ? linitial_node(TargetEntry, call->args)->expr : NULL;
		Aggref *partial = NULL;

		if (key != NULL && input->parent != node)
			key = dpp_through_targetlist(key, input->parent->plan->targetlist);
		if (DO_AGGSPLIT_COMBINE(call->aggsplit) &&
			(partial = partial_aggregate(planner, dpp_whole_site(input), key)) == NULL)
			return false;

		DppWanted *filter =
			dpp_threshold_filter(planner, input, key, opno, call->inputcollid, false);

		if (filter == NULL || !dpp_spend_effort(planner, 1 + list_length(*filters)))
			return false;
		if (is_among(filter, *filters))
			continue;

		DppMatch match = dpp_match(filter->match);

		if (partial != NULL)
			match.key = linitial_node(TargetEntry, partial->args)->expr;
		*filters = lappend(*filters, filter);
		*matches = lappend(
			*matches, dpp_make_match(match.key, match.equality, match.collation, match.filter));
	}
	return *filters != NIL;
}

static List *
find_candidates(DppPlanner *planner, DppNode *node)
{
	Agg *agg = (Agg *) node->plan;

	if (!IsA(agg, Agg) || agg->aggstrategy != AGG_PLAIN || agg->groupingSets != NIL ||
		dpp_is_member(node))
		return NIL;

	/* Below a Gather each worker watches its own rows. */
	DppNode *input = linitial(node->children);
	List *filters = NIL;
	List *matches = NIL;

	if (IsA(input->plan, Gather) && !((Gather *) input->plan)->single_copy)
		input = linitial(input->children);
	if (!find_filters(planner, node, input, &filters, &matches))
		return NIL;

	DppCandidate *candidate = dpp_candidate(
		input, input, list_length(matches) == 1 ? linitial(matches) : make_orclause(matches),
		filters);
	DppNode *first_stage = node;

	if (DO_AGGSPLIT_COMBINE(agg->aggsplit))
	{
		candidate->site = dpp_whole_site(input);
		first_stage = candidate->site->example;
	}
	candidate->source = "min or max";
	candidate->private_data = node;
	candidate->paced = node;
	candidate->may_reorder = dpp_ignores_input_order(first_stage->plan);
	candidate->work = Max(agg->plan.startup_cost - outerPlan(agg)->total_cost, 0);
	return list_make1(candidate);
}

/* Processes that feed one aggregate, or the parts of one, may share their best value. */
static List *
find_options(DppPlanner *planner, const DppCandidate *candidate, List *targets)
{
	DppNode *node = candidate->private_data;
	bool is_partial = candidate->start->parent != node ||
					  (DO_AGGSPLIT_SKIPFINAL(((Agg *) node->plan)->aggsplit) && node->is_parallel &&
					   dpp_traits(planner, node)->is_partial);

	return list_make1(dpp_threshold_option(candidate, (DppCollectSpec){.is_partial = is_partial}));
}

const DppProducer dpp_min_max_producer = {
	.name = "min_max",
	.find_at_node = find_candidates,
	.options = find_options,
	.uses = DPP_USE_PIECES | DPP_USE_ROWS,
};
