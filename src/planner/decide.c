/*
 * decide.c
 *	  Accepting or dropping a candidate, and noting what the plan then needs.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "pg_dpp/planner.h"
#include "pg_dpp/settings.h"

DppCandidate *
dpp_candidate_create(DppOrigin origin, DppNode *owner, List *filters, Expr *expr)
{
	DppCandidate *candidate = palloc0(sizeof(DppCandidate));

	candidate->origin = origin;
	candidate->owner = owner;
	candidate->filters = filters;
	candidate->expr = expr;
	candidate->rejects_nulls = origin == DPP_FROM_JOIN;
	foreach_ptr(DppFilterPlan, filter, filters)
	{
		candidate->rejects_nulls &= !filter->is_formula;
		candidate->key_may_fail |=
			dpp_expression_risk(linitial(((ScalarArrayOpExpr *) filter->match)->args)) >
			DPP_RISK_NONE;
	}
	return candidate;
}

/* Adds executor parameters of the given types, and returns the number of the first. */
int
dpp_new_params(DppPlanner *planner, List *types)
{
	int first = list_length(planner->stmt->paramExecTypes);

	planner->stmt->paramExecTypes = list_concat(planner->stmt->paramExecTypes, types);
	return first;
}

/* A second run with the same rows that is over before "owner" starts, and where it hangs. */
static DppWay *
earlier_second_run(DppNode **owner, const DppWay *way)
{
	for (DppNode *node = *owner; node != NULL; node = node->parent)
	{
		foreach_ptr(DppWay, earlier, node->second_runs)
		{
			if (earlier->stop->node != way->stop->node || earlier->stop->site != way->stop->site ||
				!bms_equal(earlier->params, way->params))
				continue;
			*owner = node;
			return earlier;
		}

		/* Nodes in between might keep rows from a run with other parameters. */
		if (way->params != NULL)
			break;
	}
	return NULL;
}

static bool
has_open_target(const DppCandidate *candidate)
{
	foreach_ptr(DppTarget, target, candidate->targets)
		if (target->reason == DPP_NO_OBSTACLE)
			return true;
	return false;
}

/*
 * The second run that is best for a candidate with this filter alone, or, if no
 * candidate is given, the cheapest.  It may still cost more than it saves.
 */
DppWay *
dpp_best_second_run(DppPlanner *planner, DppCandidate *candidate, DppFilterPlan *filter,
					const Bitmapset *available)
{
	Cost limit = candidate != NULL && !dpp_force && !planner->is_explaining ?
					 dpp_greatest_saving(candidate) :
					 -1;
	DppWay *best = NULL;
	double best_score = 0;

	foreach_ptr(DppStop, stop,
				dpp_exec_params((Node *) filter->payload) == NULL ? filter->stops : NIL)
	{
		if (limit >= 0 && stop->node->plan->total_cost > limit)
			continue;
		/* It may read rows that a policy or a view hides, and must show them to no user's function. */
		if (dpp_expression_risk((Node *) list_make2(filter->payload, stop->columns)) >
				DPP_RISK_BUILTIN &&
			dpp_has_barriers(planner))
			continue;
		filter->way = dpp_second_run_way(planner, stop, available);
		if (filter->way == NULL)
			continue;

		DppNode *owner = candidate != NULL ? candidate->owner : NULL;

		const DppWay *earlier = earlier_second_run(&owner, filter->way);

		if (earlier != NULL && earlier->delay <= 0)
			filter->way->cost = 0;

		double score = candidate != NULL ? dpp_weigh(planner, candidate) :
										   -(filter->way->cost + 1) * (filter->way->rows + 1);

		if (best == NULL || score > best_score)
		{
			best = filter->way;
			best_score = score;
		}
	}
	return filter->way = best;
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
	DppWay *run = arg;
	Var *var = (Var *) node;
	int position = 0;

	run->columns = list_append_unique(run->columns, var);
	while (!equal(list_nth(run->columns, position), var))
		position++;
	return (Expr *) makeVar(DPP_SOURCE_VAR, (AttrNumber) (position + 1), var->vartype,
							var->vartypmod, var->varcollid, 0);
}

/* The outputs of the producer that is to make a filter.  Sets where the filter is known. */
static List **
producer_outputs(DppCandidate *candidate, DppFilterPlan *filter, Cost saving, List **columns)
{
	DppWay *way = filter->way;
	DppNode *node = way->stop->node;

	filter->owner = candidate->owner;
	*columns = (List *) dpp_with_varno((Expr *) way->stop->columns, OUTER_VAR, DPP_SOURCE_VAR);
	if (way->mode != DPP_COLLECT_SECOND_RUN)
	{
		if (node->collect == NULL)
			node->collect = palloc0(sizeof(DppCollectSpec));
		node->collect->mode = way->mode;
		node->collect_saving += saving;
		node->collect->delay = way->delay;
		candidate->owner->has_spool |= way->mode == DPP_COLLECT_SPOOL && way->delay == DPP_AT_ONCE;
		return &node->collect->outputs;
	}

	DppWay *run = earlier_second_run(&filter->owner, way);

	if (run == NULL)
	{
		run = way;
		filter->owner->second_runs = lappend(filter->owner->second_runs, run);
	}
	if (run->stop->site != NULL)
		*columns = (List *) dpp_replace_nodes((Expr *) way->stop->columns, T_Var,
											  output_of_second_run, run);
	run->saving += saving;
	run->delay = Min(run->delay, way->delay);
	filter->way = run;
	return &run->outputs;
}

static bool
makes_same_filter(const DppOutputSpec *a, const DppOutputSpec *b)
{
	ScalarArrayOpExpr *first = (ScalarArrayOpExpr *) a->match;
	ScalarArrayOpExpr *second = (ScalarArrayOpExpr *) b->match;

	return a->key != NULL && equal(a->key, b->key) && a->ranking == b->ranking &&
		   first->opno == second->opno && first->inputcollid == second->inputcollid;
}

static void
accept_filter(DppPlanner *planner, DppCandidate *candidate, DppFilterPlan *filter, int uses,
			  Cost saving)
{
	List *columns;
	List **outputs = producer_outputs(candidate, filter, saving, &columns);
	Expr *payload = dpp_replace_nodes(filter->payload, T_Var, stop_column, columns);
	DppOutputSpec *output = palloc(sizeof(DppOutputSpec));
	int provisional_id = dpp_match(filter->match).filter;

	*output = (DppOutputSpec){copyObject(filter->match), 0, filter->is_formula ? NULL : payload,
							  filter->is_formula ? payload : NULL, filter->ranking};
	foreach_ptr(DppOutputSpec, earlier, *outputs)
		if (makes_same_filter(earlier, output))
			output = earlier;

	if (!list_member_ptr(*outputs, output))
	{
		output->match = dpp_renumber_filter(output->match, provisional_id, ++planner->last_id);
		planner->last_filter = planner->last_id;
		*outputs = lappend(*outputs, output);
	}

	/* Sets can only be held as intervals. */
	output->uses |= filter->is_formula ? DPP_USE_PIECES : uses;
	filter->output = output;
	foreach_ptr(DppTarget, target, candidate->targets)
	{
		target->conjunct =
			dpp_renumber_filter(target->conjunct, provisional_id, dpp_match(output->match).filter);
		target->original =
			dpp_renumber_filter(target->original, provisional_id, dpp_match(output->match).filter);
	}
}

/* A Gather between producer and consumer sends the filter to its workers. */
static void
ship_filter(const DppPlanner *planner, const DppFilterPlan *filter, const DppSite *site)
{
	int param = dpp_filter_param(planner->first_param, dpp_match(filter->output->match).filter);

	for (DppNode *node = site->top; node != NULL; node = dpp_node_above(node))
	{
		Plan *plan = node->plan;

		if (dpp_is_gather(plan))
		{
			Bitmapset **params = IsA(plan, Gather) ? &((Gather *) plan)->initParam :
													 &((GatherMerge *) plan)->initParam;

			*params = bms_add_member(*params, param);
			filter->way->delay = DPP_AT_ONCE;
		}
		if (node == filter->owner)
			break;
	}
}

static void
add_conjunct(DppPlanner *planner, DppCandidate *candidate, DppTarget *target, int id)
{
	DppSite *site = target->site;
	DppConjunctSpec *spec = palloc0(sizeof(DppConjunctSpec));
	BooleanTest *test = (BooleanTest *) target->conjunct;
	bool is_unchanged = IsA(test, BooleanTest) && equal(test->arg, target->original);
	bool is_replayed =
		target->route.is_kept && (candidate->owner->is_rescanned || planner->may_rewind);

	*spec = (DppConjunctSpec){id,	candidate->origin, target->uses, 0, target->conjunct,
							  NULL, candidate->source};
	if (!is_unchanged && list_length(candidate->filters) == 1)
		spec->derived_from = target->original;
	foreach_ptr(DppFilterPlan, filter, candidate->filters)
	{
		ship_filter(planner, filter, site);
		filter->way->stop->node->must_repeat |=
			is_replayed && filter->way->mode != DPP_COLLECT_SECOND_RUN;
		spec->ranking |= candidate->may_reorder ? filter->ranking : 0;
	}
	for (DppNode *node = site->top; node != NULL; node = dpp_node_above(node))
	{
		if (node == candidate->owner)
			break;
		node->is_thinned = true;
	}
	foreach_ptr(DppConjunctSpec, earlier, site->conjuncts)
		if (equal(earlier->expr, spec->expr))
			return;
	site->conjuncts = lappend(site->conjuncts, spec);
	site->reorder |= spec->ranking != 0 && (spec->uses & DPP_USE_PIECES);
	site->saving = Max(site->saving, target->saving);
	site->removed_share += (1 - site->removed_share) * target->removed_share;
}

static void
name_source(DppPlanner *planner, DppCandidate *candidate)
{
	foreach_ptr(DppFilterPlan, filter, candidate->source == NULL ? candidate->filters : NIL)
		candidate->source = candidate->source == NULL ? dpp_source_name(planner, filter) :
														psprintf("%s or %s", candidate->source,
																 dpp_source_name(planner, filter));
}

/* Drops the candidate for every target that has no reason of its own. */
void
dpp_drop(DppPlanner *planner, DppCandidate *candidate, DppReason reason)
{
	if (candidate->targets == NIL || candidate->is_obvious)
		return;
	if (!planner->is_explaining)
	{
		dpp_stats_add(DPP_STAT_FILTERS_DROPPED, 1);
		return;
	}
	name_source(planner, candidate);
	foreach_ptr(DppTarget, target, candidate->targets)
	{
		if (target->route.obstacle != DPP_NO_OBSTACLE)
			target->reason = target->route.obstacle;
		else if (target->reason == DPP_NO_OBSTACLE)
			target->reason = reason;
		dpp_report(planner, candidate, target, 0);
	}
}

/* Would the candidate be accepted, with its filters' present ways? */
bool
dpp_pays(DppPlanner *planner, DppCandidate *candidate)
{
	Cost gain = dpp_weigh(planner, candidate);

	return has_open_target(candidate) && (gain > 0 || dpp_force);
}

/* Returns whether the candidate was accepted. */
bool
dpp_decide(DppPlanner *planner, DppCandidate *candidate)
{
	int uses = 0;
	Cost saving = 0;

	if (!dpp_pays(planner, candidate))
	{
		dpp_drop(planner, candidate, DPP_TOO_COSTLY);
		return false;
	}

	foreach_ptr(DppTarget, target, candidate->targets)
	{
		uses |= target->reason == DPP_NO_OBSTACLE ? target->uses : 0;
		saving += target->reason == DPP_NO_OBSTACLE ? target->saving : 0;
	}
	name_source(planner, candidate);
	foreach_ptr(DppFilterPlan, filter, candidate->filters)
		accept_filter(planner, candidate, filter, uses, saving);

	const DppFilterPlan *first = linitial(candidate->filters);
	int id = list_length(candidate->filters) == 1 ? dpp_match(first->output->match).filter :
													++planner->last_id;

	foreach_ptr(DppTarget, target, candidate->targets)
	{
		if (target->reason == DPP_NO_OBSTACLE)
			add_conjunct(planner, candidate, target, id);
		dpp_report(planner, candidate, target, target->reason == DPP_NO_OBSTACLE ? id : 0);
	}
	return true;
}
