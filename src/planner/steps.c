/*
 * steps.c
 *	  Adding filters to a finished plan, step by step.
 *
 *	1. plan/		mirrors the plan, and groups its scans into sites
 *	2. producers/	offer candidates, and options for getting their keys
 *	3. find/		traces a candidate to its targets
 *	4. legality/	permits or refuses each option at each target
 *	5. weigh/		estimates the benefit of what is permitted
 *	6. apply/		accepts the best option, and in the end changes the plan
 *
 * Steps 2 to 5 only return values; see candidate.h.  Candidates are taken one
 * at a time from the top of the plan down, as an accepted one can make the next
 * illegal, or cheaper.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "pg_dpp/planner/find.h"
#include "pg_dpp/planner/hints.h"
#include "pg_dpp/planner/report.h"
#include "pg_dpp/settings.h"

/* Checks and weighs one option at each of the targets. */
static DppChoice
judge(DppPlanner *planner, const DppCandidate *candidate, const DppOption *option, List *targets)
{
	DppChoice choice = {.candidate = candidate, .option = option};

	foreach_ptr(DppTarget, target, targets)
	{
		DppVerdict *verdict = palloc0(sizeof(DppVerdict));

		choice.verdicts = lappend(choice.verdicts, verdict);
		verdict->target = target;
		verdict->permit = dpp_check_legality(planner, target, option);
		if (verdict->permit.obstacle != DPP_NO_OBSTACLE)
			continue;
		verdict->benefit = dpp_weigh(planner, target, option, &verdict->permit);
		if (verdict->benefit.drawback != DPP_NO_OBSTACLE)
			continue;
		choice.has_use = true;
		choice.saving += verdict->benefit.saving;
	}
	choice.cost = dpp_option_cost(candidate, option);
	return choice;
}

static bool
pays(const DppChoice *choice)
{
	return choice->has_use && (choice->saving > choice->cost || dpp_force);
}

/* Among options that do not pay, the better one is the one whose reasons are reported. */
static bool
is_better(const DppChoice *a, const DppChoice *b)
{
	if (pays(a) != pays(b))
		return pays(a);
	if (a->has_use != b->has_use)
		return a->has_use;
	if (a->option->rank != b->option->rank)
		return a->option->rank < b->option->rank;
	return a->has_use && a->saving - a->cost > b->saving - b->cost;
}

/* A candidate without filters needs no keys, and one that cannot get them has no ways either. */
static DppChoice
choose(DppPlanner *planner, const DppCandidate *candidate, List *targets)
{
	static const DppOption no_ways = {0};
	List *options = NIL;
	DppChoice best = {0};

	if (candidate->filters != NIL && candidate->producer->options != NULL)
		options = candidate->producer->options(planner, candidate, targets);
	foreach_ptr(DppOption, option, options)
	{
		if (pays(&best) && best.option->rank < option->rank)
			continue;

		DppChoice choice = judge(planner, candidate, option, targets);

		if (best.option == NULL || is_better(&choice, &best))
			best = choice;
	}
	return best.option != NULL ? best : judge(planner, candidate, &no_ways, targets);
}

/* What EXPLAIN gives as the source of a conjunct. */
static char *
source_name(DppPlanner *planner, const DppChoice *choice)
{
	List *filters = choice->candidate->filters;
	char *name = choice->candidate->source;

	for (int i = 0; i < list_length(filters) && choice->candidate->source == NULL; i++)
	{
		char *one =
			dpp_source_name(planner, list_nth(filters, i),
							choice->option->ways != NIL ? list_nth(choice->option->ways, i) : NULL);

		name = name == NULL ? one : psprintf("%s or %s", name, one);
	}
	return name != NULL ? name : "scan condition";
}

/* Nobody wonders why a small table got no filter from a large one, unless it is partitioned. */
static bool
is_worth_a_mention(const DppCandidate *candidate, List *targets)
{
	if (!candidate->is_obvious)
		return true;
	if (candidate->filters == NIL || dpp_is_tuple_match(candidate->expr))
		return false;
	foreach_ptr(DppTarget, target, targets)
		if (list_length(target->site->members) > 1)
			return true;
	return false;
}

static void
drop(DppPlanner *planner, const DppChoice *choice)
{
	if (!planner->is_explaining)
	{
		dpp_stats_add(DPP_STAT_FILTERS_DROPPED, choice->candidate->filters != NIL ? 1 : 0);
		return;
	}
	foreach_ptr(DppVerdict, verdict, choice->verdicts)
		dpp_report(planner, choice, verdict, NULL, source_name(planner, choice));
}

static void
take(DppPlanner *planner, const DppChoice *choice)
{
	char *source = source_name(planner, choice);
	List *conjuncts = dpp_accept(planner, choice, source);

	for (int i = 0; i < list_length(conjuncts) && planner->is_explaining &&
					!choice->candidate->producer->is_required;
		 i++)
		dpp_report(planner, choice, list_nth(choice->verdicts, i), list_nth(conjuncts, i), source);
}

/* Takes one candidate through all the steps. */
static void
consider(DppPlanner *planner, const DppCandidate *candidate)
{
	List *targets = NIL;

	CHECK_FOR_INTERRUPTS();
	if (candidate->objection != DPP_NO_OBSTACLE && !planner->is_explaining)
		return;
	foreach_ptr(DppTarget, target, dpp_trace(planner, candidate))
	{
		if (target->site != NULL)
			targets = lappend(targets, target);
		else
			planner->requests = lappend(planner->requests, target);
	}
	if (targets == NIL)
		return;

	DppChoice choice = choose(planner, candidate, targets);

	if (pays(&choice))
		take(planner, &choice);
	else if (is_worth_a_mention(candidate, targets))
		drop(planner, &choice);
}

/* Hands a producer's candidates to the other steps. */
static void
consider_all(DppPlanner *planner, const DppProducer *producer, List *candidates)
{
	foreach_ptr(DppCandidate, candidate, candidates)
	{
		candidate->producer = producer;
		consider(planner, candidate);
	}
}

/* dpp.explain() asks all producers, to say why their candidates are dropped. */
static bool
is_asked(const DppPlanner *planner, const DppProducer *producer)
{
	return planner->effort_left > 0 && dpp_technique_is_on(producer->name) &&
		   (!planner->is_short || producer->is_for_short_statements || planner->is_explaining);
}

void
dpp_add_filters(DppPlanner *planner)
{
	dpp_tree_build(planner);
	dpp_sites_find(planner);

	/* The plan of a CTE comes after those that read it, and so after their requests. */
	foreach_ptr(DppNode, node, planner->nodes)
		for (const DppProducer *const *producer = dpp_producers; *producer != NULL; producer++)
			if ((*producer)->find_at_node != NULL && !node->is_foreign &&
				is_asked(planner, *producer))
				consider_all(planner, *producer, (*producer)->find_at_node(planner, node));

	for (const DppProducer *const *producer = dpp_producers; *producer != NULL; producer++)
		foreach_ptr(DppSite, site, (*producer)->find_at_site != NULL ? planner->sites : NIL)
			if (is_asked(planner, *producer))
				consider_all(planner, *producer, (*producer)->find_at_site(planner, site));

	if (planner->has_hints)
		dpp_remove_hints(planner);
	if (!dpp_delay_merges(planner) && planner->last_id == 0)
		return;
	Assert(!planner->is_frail);
	dpp_apply(planner);
}
