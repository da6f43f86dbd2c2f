/*
 * traits.c
 *	  What running a node can do: fail, have effects, or return other rows.
 *
 * A node's traits are its own (see own_traits.c) together with those of all that it
 * runs.  That includes subqueries whose results it merely reads.  In
 *
 *	... JOIN days d USING (day) WHERE d.kind = (SELECT nextval('s')::text)
 *
 * the scan of "days" compares with a parameter, and doing so runs the subquery.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/scansup.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner/site.h"

static void
add_traits(DppTraits *traits, const DppTraits *more)
{
	traits->may_fail |= more->may_fail;
	traits->is_volatile |= more->is_volatile;
	traits->calls_volatile |= more->calls_volatile;
	traits->may_be_slow |= more->may_be_slow;
	traits->may_differ |= more->may_differ;
	traits->is_random |= more->is_random;
	traits->prunes_by_params |= more->prunes_by_params;
	traits->is_partial |= more->is_partial;
	traits->reads_cte |= more->reads_cte;
	traits->reads_foreign |= more->reads_foreign;
	traits->has_foreign_subplan |= more->has_foreign_subplan;
	traits->checks_at_start |= more->checks_at_start;
	traits->writes |= more->writes;
	traits->remembers |= more->remembers;
	traits->spares_first_run |= more->spares_first_run;
}

/* A subquery that is used as a value fails if it has a second row. */
static bool
may_return_too_many(const SubPlan *subplan, const Plan *plan)
{
	if (subplan->subLinkType == EXISTS_SUBLINK)
		return false;
	if (subplan->subLinkType == ARRAY_SUBLINK)
		return type_is_array(subplan->firstColType);
	if (IsA(plan, Limit))
	{
		Const *count = (Const *) ((const Limit *) plan)->limitCount;

		return count == NULL || !IsA(count, Const) || count->constisnull ||
			   DatumGetInt64(count->constvalue) > 1 ||
			   ((const Limit *) plan)->limitOption == LIMIT_OPTION_WITH_TIES;
	}
	if (IsA(plan, Agg))
		return ((const Agg *) plan)->aggstrategy != AGG_PLAIN ||
			   ((const Agg *) plan)->groupingSets != NIL;
	return !IsA(plan, Result) || plan->lefttree != NULL;
}

/* Any subquery in it counts as able to fail.  To look inside would double the work at each level. */
static bool
comparison_may_fail(const DppPlanner *planner, Node *comparison)
{
	Bitmapset *params = dpp_exec_params(comparison);

	for (int param = -1; (param = bms_next_member(params, param)) >= 0;)
		if (planner->init_plans[param] != NULL)
			return true;
	return dpp_expression_risk(comparison) != DPP_RISK_NONE ||
		   dpp_record_fields(planner, comparison) != NIL;
}

static void
add_subplan_traits(DppPlanner *planner, DppTraits *traits, const SubPlan *subplan)
{
	DppNode *node = planner->subplans[subplan->plan_id];

	if (node == NULL)
		return;
	add_traits(traits, dpp_traits(planner, node));
	traits->may_fail |= may_return_too_many(subplan, node->plan);
	node->is_used = true;
	node->is_compared |= !subplan->useHashTable && comparison_may_fail(planner, subplan->testexpr);
	traits->has_foreign_subplan |= node->traits->reads_foreign;
	traits->hashes_by_params |= subplan->useHashTable && !bms_is_empty(node->plan->extParam);
}

/* Might the name at this place be followed by a dot?  Quotes or a comment could hide one. */
static bool
may_be_qualified(const char *name)
{
	while (isalnum((unsigned char) *name) || IS_HIGHBIT_SET(*name) || *name == '_' || *name == '$')
		name++;
	while (scanner_isspace(*name))
		name++;
	return *name != '\0' && strchr(".\"&/-", *name) != NULL;
}

/*
 * The parameters of an expression that may be fields of PL/pgSQL records.  Reading "r.day"
 * fails if "r" has no such field by now, and only its text tells it from a plain variable.
 * Reading "r" itself fails if it has another row type by now.
 */
List *
dpp_record_fields(const DppPlanner *planner, Node *expr)
{
	List *fields = NIL;

	foreach_node(Param, param, dpp_find_nodes(expr, T_Param))
		if (param->paramkind == PARAM_EXTERN &&
			(type_is_rowtype(param->paramtype) ||
			 (param->location >= 0 && param->location < planner->text_length &&
			  planner->text[param->location] != '$' &&
			  may_be_qualified(planner->text + param->location))))
			fields = lappend(fields, param);
	return fields;
}

/* What evaluating an expression of the plan can do. */
DppTraits
dpp_expression_traits(DppPlanner *planner, Node *expr)
{
	DppRisk risk = dpp_expression_risk(expr);
	DppTraits traits = {.may_fail =
							risk != DPP_RISK_NONE || dpp_record_fields(planner, expr) != NIL,
						.may_be_slow = risk >= DPP_RISK_USER};

	traits.is_volatile = traits.calls_volatile = traits.may_differ =
		(risk == DPP_RISK_NEVER && contain_volatile_functions(expr)) ||
		(risk >= DPP_RISK_USER && dpp_has_volatile_aggregate(expr, NULL));
	foreach_node(SubPlan, subplan, risk == DPP_RISK_NEVER ? dpp_find_nodes(expr, T_SubPlan) : NIL)
		add_subplan_traits(planner, &traits, subplan);

	Bitmapset *params = planner->stmt->subplans != NIL ? dpp_exec_params(expr) : NULL;

	for (int param = -1; (param = bms_next_member(params, param)) >= 0;)
		if (planner->init_plans[param] != NULL)
			add_subplan_traits(planner, &traits, planner->init_plans[param]);

	/* Its InitPlans are initialized elsewhere. */
	traits.checks_at_start = risk >= DPP_RISK_USER;
	return traits;
}

/*
 * A hash join builds first if its last run had a probe row.  That decides whether one side is
 * started while the other is empty.  A table of several batches is built again in each run,
 * even if its side has no parameters.
 */
static bool
starts_by_last_run(DppPlanner *planner, const DppNode *node)
{
	Plan *plan = node->plan;

	return node->is_rescanned && dpp_may_probe_first(plan) &&
		   !dpp_join_preserves(plan, OUTER_VAR) && !bms_is_empty(outerPlan(plan)->extParam) &&
		   (dpp_probing_may_fail(planner, node) ||
			(!bms_is_empty(innerPlan(plan)->extParam) &&
			 dpp_traits(planner, dpp_child(node, INNER_VAR))->may_fail));
}

/* The traits of a node with all below it. */
const DppTraits *
dpp_traits(DppPlanner *planner, DppNode *node)
{
	if (node->traits != NULL)
		return node->traits;

	DppTraits *traits = node->traits = palloc0(sizeof(DppTraits));

	check_stack_depth();
	add_traits(traits, dpp_own_traits(planner, node));
	if (IsA(node->plan, CteScan))
		add_traits(traits,
				   dpp_traits(planner, planner->subplans[((CteScan *) node->plan)->ctePlanId]));

	/* Even partitions differ: an index can spare one a condition, an output or a hash table. */
	foreach_ptr(DppNode, child, node->children)
		add_traits(traits, dpp_traits(planner, child));
	traits->is_partial &= !dpp_is_gather(node->plan);
	traits->remembers |= starts_by_last_run(planner, node);
	traits->spares_first_run |= node->is_rescanned && IsA(node->plan, HashJoin) &&
								!bms_is_empty(outerPlan(node->plan)->extParam) &&
								dpp_probing_may_fail(planner, node);

	/* A Memoize makes no second run for a key.  So it matters which key has had the run that was spared. */
	traits->remembers |= IsA(node->plan, Memoize) && traits->spares_first_run;
	return traits;
}

/*
 * Might ANY or ALL test the rows of a subquery one by one, by a comparison that can fail?
 * The search for traits meets most uses of a subquery.  One in a MERGE's action it does not.
 */
bool
dpp_rows_may_be_compared(DppPlanner *planner, const DppNode *top)
{
	foreach_ptr(DppNode, node, top->is_used ? NIL : planner->nodes)
		if (node->parent == NULL)
			dpp_traits(planner, node);
	return !top->is_used || top->is_compared;
}

/* The traits of a site's members together.  From 17 on each may have lost another condition. */
DppTraits
dpp_site_traits(DppPlanner *planner, const DppSite *site)
{
	DppTraits traits = {0};

	if (dpp_whole_site(site->top) == site)
		return *dpp_traits(planner, site->top);
	foreach_ptr(DppNode, member, site->members)
		add_traits(&traits, dpp_traits(planner, member));
	return traits;
}

/*
 * May rows be written while the statement runs, by itself or between two fetches?  Its snapshot
 * hides that, but a foreign scan gets all that was written before it asked its server.
 */
bool
dpp_may_write(DppPlanner *planner)
{
	return planner->stmt->commandType != CMD_SELECT || planner->stmt->hasModifyingCTE ||
		   planner->may_be_suspended || dpp_traits(planner, linitial(planner->nodes))->is_volatile;
}

/*
 * Can it be seen whether and when something with these traits runs?  A CTE that writes runs
 * to its end in any case, but a volatile function can see how far it has come.
 */
bool
dpp_has_effects(DppPlanner *planner, const DppTraits *traits)
{
	return traits->is_volatile ||
		   (traits->writes && dpp_traits(planner, linitial(planner->nodes))->is_volatile) ||
		   (traits->has_foreign_subplan && dpp_may_write(planner));
}
