/*
 * accept.c
 *	  Noting what the plan needs for an accepted candidate.
 *
 * Its filters get their ids, and each becomes an output of some DppCollect to
 * come.  Each target gets a conjunct, and whatever its permit demands.  Two
 * candidates that need the same keys from the same rows share one filter.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "pg_dpp/planner/apply.h"
#include "pg_dpp/planner/isolation.h"
#include "pg_dpp/settings.h"

/* A filter is given up when collecting it has cost what it was to save, but not before this row. */
#define MIN_COLLECTED_ROWS 10000

/* An accepted filter. */
typedef struct Accepted
{
	int provisional_id;
	int id;
	DppCollector *collector;
} Accepted;

static DppChanges *
changes_to(DppNode *node)
{
	if (node->changes == NULL)
		node->changes = palloc0(sizeof(DppChanges));
	return node->changes;
}

static DppCollector *
new_collector(const DppWay *way)
{
	DppCollector *collector = palloc0(sizeof(DppCollector));

	collector->way = *way;
	return collector;
}

/* Of two filters from one collector, the one that is wanted sooner decides when it runs. */
static void
share_collector(DppWay *shared, const DppWay *way)
{
	Assert(shared->collect.mode == way->collect.mode);
	if (shared->timing == DPP_AHEAD || way->timing == DPP_AS_PLANNED)
		return;
	if (way->timing == DPP_AHEAD || shared->timing == DPP_AS_PLANNED ||
		way->collect.delay < shared->collect.delay)
		shared->collect.delay = way->collect.delay;
	shared->timing = way->timing;
}

/* The collector that is to make a filter in the given way. */
static DppCollector *
find_collector(const DppWay *way)
{
	DppChanges *host = changes_to(way->host);
	DppCollector *collector =
		way->run != NULL ? dpp_earlier_second_run(way) : dpp_changes(way->stop->node)->collector;

	if (collector != NULL)
		share_collector(&collector->way, way);
	else if (way->run != NULL)
	{
		collector = new_collector(way);
		host->second_runs = lappend(host->second_runs, collector);
	}
	else
		collector = changes_to(way->stop->node)->collector = new_collector(way);

	if (way->witness != NULL)
		find_collector(way->witness);
	host->leader_limit = Max(host->leader_limit, way->leader_limit);
	if (way->collect.mode == DPP_COLLECT_STREAM && way->timing == DPP_AHEAD)
		host->builds_first = true;
	return collector;
}

static Expr *
stop_column(Expr *node, void *columns)
{
	Var *var = (Var *) node;

	return var->varno == DPP_SOURCE_VAR ? list_nth(columns, var->varattno - 1) : node;
}

/* A second run of a site returns just the columns that its filters need. */
static Expr *
output_of_second_run(Expr *node, void *arg)
{
	DppCollector *collector = arg;
	Var *var = (Var *) node;
	int position = 0;

	collector->columns = list_append_unique(collector->columns, var);
	while (!equal(list_nth(collector->columns, position), var))
		position++;
	return (Expr *) makeVar(DPP_SOURCE_VAR, (AttrNumber) (position + 1), var->vartype,
							var->vartypmod, var->varcollid, 0);
}

/* A filter's payload, restated on the rows that its collector gets. */
static Expr *
payload_for(DppCollector *collector, const DppWanted *filter, const DppStop *stop)
{
	Expr *columns =
		stop->site != NULL ?
			dpp_replace_nodes((Expr *) stop->columns, T_Var, output_of_second_run, collector) :
			dpp_with_varno((Expr *) stop->columns, OUTER_VAR, DPP_SOURCE_VAR);

	return dpp_replace_nodes(filter->payload, T_Var, stop_column, columns);
}

static bool
makes_same_filter(const DppOutputSpec *a, const DppOutputSpec *b)
{
	return a->key != NULL && equal(a->key, b->key) && a->ranking == b->ranking &&
		   dpp_match(a->match).equality == dpp_match(b->match).equality &&
		   dpp_match(a->match).collation == dpp_match(b->match).collation;
}

/* Makes a filter an output of its collector, unless that makes the same one already. */
static Accepted *
accept_filter(DppPlanner *planner, const DppWanted *filter, const DppWay *way, int uses,
			  Cost saving)
{
	DppCollector *collector = find_collector(way);
	List **outputs = &collector->way.collect.outputs;
	Expr *payload = payload_for(collector, filter, way->stop);
	DppOutputSpec *output = palloc(sizeof(DppOutputSpec));
	Accepted *accepted = palloc(sizeof(Accepted));

	*output = (DppOutputSpec){.match = filter->match,
							  .key = filter->is_formula ? NULL : payload,
							  .formula = filter->is_formula ? payload : NULL,
							  .ranking = filter->ranking};
	foreach_ptr(DppOutputSpec, earlier, *outputs)
		if (makes_same_filter(earlier, output))
			output = earlier;
	if (!list_member_ptr(*outputs, output))
	{
		planner->last_filter = ++planner->last_id;
		output->match = dpp_renumber_filter(filter->match, dpp_match(filter->match).filter,
											planner->last_filter);
		*outputs = lappend(*outputs, output);
	}

	/* Sets can only be held as intervals. */
	output->uses |= filter->is_formula ? DPP_USE_PIECES : uses;
	if (!dpp_force)
		output->max_rows =
			(int) Min(Max(saving / dpp_key_cost(filter), Max(output->max_rows, MIN_COLLECTED_ROWS)),
					  PG_INT32_MAX);
	collector->saving += saving;
	*accepted =
		(Accepted){dpp_match(filter->match).filter, dpp_match(output->match).filter, collector};
	return accepted;
}

/* An expression with the final ids of its filters. */
static Expr *
with_final_ids(Expr *expr, List *filters)
{
	foreach_ptr(Accepted, filter, filters)
		expr = dpp_renumber_filter(expr, filter->provisional_id, filter->id);
	return expr;
}

/* A Gather between a filter's collector and its target sends it to the workers. */
static void
ship_through(const DppPlanner *planner, const DppNode *node, const Accepted *filter)
{
	Plan *plan = node->plan;

	if (!dpp_is_gather(plan))
		return;

	Bitmapset **params =
		IsA(plan, Gather) ? &((Gather *) plan)->initParam : &((GatherMerge *) plan)->initParam;

	*params = bms_add_member(*params, dpp_filter_param(planner->first_param, filter->id));
	if (filter->collector->way.run != NULL && filter->collector->way.timing == DPP_AHEAD)
		filter->collector->way.collect.delay = DPP_AT_ONCE;
}

/* Sees to it that a filter gets to a target, in time and for as long as the permit says. */
static void
deliver(const DppPlanner *planner, const DppVerdict *verdict, const Accepted *filter)
{
	DppWay *way = &filter->collector->way;

	/* A Gather may lie below the candidate's start, or between that and the filter's host. */
	for (const DppHop *hop = verdict->target->route; hop != NULL; hop = hop->above)
		ship_through(planner, hop->node, filter);
	for (const DppNode *node = verdict->target->candidate->start;
		 node != way->host && node->parent != NULL; node = node->parent)
		ship_through(planner, node->parent, filter);

	if (way->run != NULL && verdict->permit.needs_first)
		way->collect.delay = DPP_AT_ONCE;

	/* Kept rows have passed these keys, so no later filter may thin out their source. */
	if (way->run == NULL && verdict->permit.is_replayed)
		changes_to(way->stop->node)->must_repeat = true;

	/*
	 * The join alone would get to the keys' side too late in three cases, and then a
	 * DppRunFirst above it minds that side:
	 *
	 * - The keys may fall due while the target is being read.
	 * - A spool must be filled before the join asks the target for a row.
	 * - The filter is late and the join can run again.  The server rescans a side only
	 *	 when it needs it, so February's first rows would meet January's filter.
	 */
	if (way->run == NULL && dpp_is_join(way->host->plan) &&
		way->collect.mode != DPP_COLLECT_THRESHOLD &&
		(way->timing == DPP_WHEN_DUE ||
		 (way->collect.mode == DPP_COLLECT_SPOOL && way->timing == DPP_AHEAD) ||
		 (verdict->permit.is_late && (way->host->is_rescanned || planner->may_rewind))))
		changes_to(way->host)->starts_inputs = true;
}

/* Meets the other terms of a permit, and marks the nodes whose rows the filter thins out. */
static void
change_route(const DppVerdict *verdict, List *filters)
{
	const DppCandidate *candidate = verdict->target->candidate;

	foreach_ptr(DppNode, join, verdict->permit.builds_first)
		changes_to(join)->builds_first = true;
	foreach_ptr(DppHop, hop, verdict->permit.gates)
		changes_to(hop->child)->gates =
			list_append_unique(dpp_changes(hop->child)->gates, with_final_ids(hop->expr, filters));
	for (const DppHop *hop = verdict->target->route; hop != NULL; hop = hop->above)
		changes_to(hop->child)->is_thinned = true;
	if (candidate->start != candidate->owner)
		changes_to(candidate->start)->is_thinned = true;
}

/* Gives a target its conjunct. */
static DppConjunctSpec *
add_conjunct(DppPlanner *planner, const DppVerdict *verdict, List *filters, int id, char *source)
{
	const DppTarget *target = verdict->target;
	const DppCandidate *candidate = target->candidate;
	const DppBenefit *benefit = &verdict->benefit;
	DppSite *site = target->site;
	DppConjunctSpec *spec = palloc(sizeof(DppConjunctSpec));
	Expr *conjunct = target->conjunct;

	*spec = (DppConjunctSpec){.id = id,
							  .uses = benefit->uses,
							  .expr = with_final_ids(conjunct, filters),
							  .source = source,
							  .is_final = candidate->producer->is_final,
							  .is_from_scan = candidate->producer->is_from_scan,
							  .is_required = candidate->producer->is_required};
	if (list_length(filters) <= 1 && conjunct != target->original &&
		!(IsA(conjunct, BooleanTest) && equal(((BooleanTest *) conjunct)->arg, target->original)))
		spec->derived_from = with_final_ids(target->original, filters);
	foreach_ptr(DppWanted, filter, candidate->may_reorder ? candidate->filters : NIL)
		spec->ranking |= filter->ranking;
	foreach_ptr(DppConjunctSpec, earlier, filters != NIL ? site->conjuncts : NIL)
		if (equal(earlier->expr, spec->expr))
			return spec;

	/* What needs no filter is known from the start, so it gets the credit for what it skips. */
	site->conjuncts = filters == NIL && (spec->uses & DPP_USE_PIECES) ?
						  lcons(spec, site->conjuncts) :
						  lappend(site->conjuncts, spec);
	site->has_views_keys |= verdict->permit.has_views_keys;
	site->reorder |= spec->ranking != 0 && (spec->uses & DPP_USE_PIECES);
	if (benefit->replaces_bitmaps || verdict->permit.widens_reads)
		dpp_mark_wide_reads(planner->stmt);
	if (benefit->replaces_bitmaps && !site->replaces_bitmaps)
	{
		site->replaces_bitmaps = true;
		site->sequential_rows += site->bitmap_rows;
	}
	if (filters != NIL)
		site->saving = Max(site->saving, benefit->saving);
	site->removed_share += (1 - site->removed_share) * benefit->removed_share;
	return spec;
}

/* What has been learned may skip nothing, so it does not repay sorting a large build's strings. */
static int
filter_uses(const DppBenefit *benefit)
{
	return benefit->uses |
		   ((benefit->uses & DPP_USE_PIECES) && !benefit->is_only_learned ? DPP_USE_MANY_KEYS : 0);
}

/* Accepts a choice.  Returns the conjunct for each of its verdicts, or NULL where there is none. */
List *
dpp_accept(DppPlanner *planner, const DppChoice *choice, char *source)
{
	List *filters = NIL;
	List *conjuncts = NIL;
	int uses = 0;

	Assert(list_length(choice->option->ways) == list_length(choice->candidate->filters));
	foreach_ptr(DppVerdict, verdict, choice->verdicts)
		uses |= dpp_verdict_reason(verdict) == DPP_NO_OBSTACLE ? filter_uses(&verdict->benefit) : 0;
	for (int i = 0; i < list_length(choice->option->ways); i++)
		filters = lappend(filters,
						  accept_filter(planner, list_nth(choice->candidate->filters, i),
										list_nth(choice->option->ways, i), uses, choice->saving));

	int id = list_length(filters) == 1 ? ((Accepted *) linitial(filters))->id : ++planner->last_id;

	foreach_ptr(DppVerdict, verdict, choice->verdicts)
	{
		if (dpp_verdict_reason(verdict) != DPP_NO_OBSTACLE)
		{
			conjuncts = lappend(conjuncts, NULL);
			continue;
		}
		Assert((verdict->benefit.uses & ~verdict->permit.uses) == 0);
		foreach_ptr(Accepted, filter, filters)
			deliver(planner, verdict, filter);
		change_route(verdict, filters);
		conjuncts = lappend(conjuncts, add_conjunct(planner, verdict, filters, id, source));
	}
	return conjuncts;
}
