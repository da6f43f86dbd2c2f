/*
 * planner.c
 *	  The planner hook: the order in which candidates are found and applied.
 */
#include "postgres.h"

#include "jit/jit.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "tcop/tcopprot.h"

#include "pg_dpp/planner.h"
#include "pg_dpp/settings.h"

/* A cheaper statement is left as it is. */
#define MIN_STATEMENT_COST 100.0

static planner_hook_type previous_planner;
static set_rel_pathlist_hook_type previous_pathlist;

/* The query that dpp.explain() is planning, and where its decisions go. */
static Query *explained_query;
static List **explained_decisions;

/* Core chose by the cost of reading everything, but a row that is removed meets no expression. */
static void
reconsider_jit(DppPlanner *planner)
{
	PlannedStmt *stmt = planner->stmt;
	Cost cost = stmt->planTree->total_cost;

	foreach_ptr(DppSite, site, planner->sites)
		cost -= Max(site->saving, site->cost * site->removed_share);
	cost = Max(cost, 0);
	if (cost < jit_above_cost)
		stmt->jitFlags = PGJIT_NONE;
	if (cost < jit_optimize_above_cost)
		stmt->jitFlags &= ~PGJIT_OPT3;
	if (cost < jit_inline_above_cost)
		stmt->jitFlags &= ~PGJIT_INLINE;
}

/* Another extension's node may know its children's types, and a foreign scan's are for rechecks. */
static bool
is_hidden(const DppNode *node)
{
	for (node = node->parent; node != NULL; node = node->parent)
		if (IsA(node->plan, ForeignScan) || IsA(node->plan, CustomScan))
			return true;
	return false;
}

static void
add_filters(DppPlanner *planner)
{
	planner->first_param = list_length(planner->stmt->paramExecTypes);
	dpp_tree_build(planner);
	dpp_sites_find(planner);

	/* A CTE's plan comes after those that read it. */
	foreach_ptr(DppNode, node, planner->nodes)
	{
		CHECK_FOR_INTERRUPTS();
		if (node->nreaders > 1 && !dpp_traits(planner, node)->is_volatile)
			dpp_plan_cte(planner, node);
		if (node->children == NIL || is_hidden(node))
			continue;
		if (dpp_is_join(node->plan))
			dpp_plan_join(planner, node);
		else
			dpp_plan_threshold(planner, node);
	}
	foreach_ptr(DppSite, site, planner->sites)
		dpp_plan_conditions(planner, site);
	if (planner->has_hints)
		dpp_remove_hints(planner);
	if (planner->last_id == 0)
		return;

	foreach_ptr(DppSite, site, planner->sites)
		dpp_plan_required(planner, site);
	reconsider_jit(planner);
	dpp_apply(planner);
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo params)
{
	DppPlanner planner = {.is_explaining = query == explained_query};
	List **decisions = explained_decisions;

	if (dpp_enabled)
		dpp_mark_hints(&planner, query);
	planner.may_rewind = options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL | CURSOR_OPT_HOLD);
	planner.stmt = previous_planner != NULL ? previous_planner(query, text, options, params) :
											  standard_planner(query, text, options, params);

	planner.is_trivial = planner.stmt->planTree->total_cost < MIN_STATEMENT_COST && !dpp_force &&
						 !planner.has_hints && !planner.stmt->hasModifyingCTE;
	if (dpp_enabled && !planner.changes_settings && (!planner.is_trivial || planner.is_explaining))
		add_filters(&planner);
	if (planner.is_explaining)
		*decisions = planner.decisions;
	return planner.stmt;
}

/* Plans a query as usual, and also returns a DppDecision for each candidate and target. */
PlannedStmt *
dpp_plan_and_explain(Query *query, const char *text, List **decisions)
{
	PlannedStmt *stmt;

	*decisions = NIL;
	explained_query = query;
	explained_decisions = decisions;
	PG_TRY();
	{
		stmt = pg_plan_query(query, text, CURSOR_OPT_PARALLEL_OK, NULL);
	}
	PG_FINALLY();
	{
		explained_query = NULL;
	}
	PG_END_TRY();
	return stmt;
}

static void
add_paths(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	if (previous_pathlist != NULL)
		previous_pathlist(root, rel, rti, rte);
	if (rte->rtekind == RTE_RELATION && !rte->inh && rte->tablesample == NULL && !IS_DUMMY_REL(rel))
		dpp_add_hinted_index_paths(root, rel);
}

void
dpp_planner_init(void)
{
	previous_pathlist = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_paths;
	previous_planner = planner_hook;
	planner_hook = plan_query;
}
