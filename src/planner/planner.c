/*
 * planner.c
 *	  The planner hook.
 *
 * The server plans the statement as it always does, while we note which tables
 * hide rows.  Filters are then added to the finished plan; see steps.c.
 */
#include "postgres.h"

#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "tcop/tcopprot.h"

#include "pg_dpp/commands.h"
#include "pg_dpp/planner/hidden.h"
#include "pg_dpp/planner/hints.h"
#include "pg_dpp/planner/hook.h"
#include "pg_dpp/planner/isolation.h"
#include "pg_dpp/planner/report.h"
#include "pg_dpp/settings.h"

/* Planning filters would be a noticeable part of a cheaper statement. */
#define MIN_STATEMENT_COST 100.0

static planner_hook_type previous_planner;
static set_rel_pathlist_hook_type previous_pathlist;

/* The statement that the server is planning, if it may get filters. */
static DppPlanner *current;

/* The query that dpp.explain() is planning, and where its decisions go. */
static Query *explained_query;
static DppExplanation *explanation_wanted;

/* Calls the server's planner.  That may run a function, and so plan another statement. */
static void
plan_as_usual(DppPlanner *planner, bool takes_notes, Query *query, const char *text, int options,
			  ParamListInfo params DPP_PLANNER_PARAMETERS)
{
	DppPlanner *outer = current;

	current = takes_notes ? planner : NULL;
	PG_TRY();
	{
		planner->stmt = previous_planner != NULL ?
							previous_planner(query, text, options, params DPP_PLANNER_ARGUMENTS) :
							standard_planner(query, text, options, params DPP_PLANNER_ARGUMENTS);
	}
	PG_FINALLY();
	{
		current = outer;
	}
	PG_END_TRY();
}

/*
 * A LIMIT makes nearly anything look cheap.  The planner expects
 *
 *	SELECT EXISTS (SELECT FROM orders WHERE created_at::date = $1)
 *
 * to find a row at once, yet it reads every partition before the right one.  So
 * a statement is trivial only if no part of it could cost much.
 */
static void
judge_size(DppPlanner *planner)
{
	PlannedStmt *stmt = planner->stmt;

	planner->is_short = stmt->planTree->total_cost < MIN_STATEMENT_COST && !dpp_force &&
						!planner->has_hints && !stmt->hasModifyingCTE;
	planner->is_trivial = planner->is_short && !dpp_could_cost(stmt->planTree, MIN_STATEMENT_COST);
	foreach_ptr(Plan, subplan, stmt->subplans)
		planner->is_trivial = planner->is_trivial && !dpp_could_cost(subplan, MIN_STATEMENT_COST);
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo params DPP_PLANNER_PARAMETERS)
{
	DppPlanner planner = {
		.text = text,
		.is_explaining = query == explained_query,
		.may_rewind = options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL | CURSOR_OPT_HOLD)};
	DppExplanation *explanation = explanation_wanted;
	bool is_eligible =
		dpp_enabled && !dpp_may_be_altering_table() && dpp_mark_hints(&planner, query);

	planner.may_be_suspended =
		planner.may_rewind || (options & CURSOR_OPT_NO_SCROLL) || dpp_plans_for_uncached_function();
	plan_as_usual(&planner, is_eligible, query, text, options, params DPP_PLANNER_ARGUMENTS);
	if (is_eligible)
		judge_size(&planner);
	if (is_eligible && (!planner.is_trivial || planner.is_explaining))
	{
		DppTimer timer = dpp_timer_start(DPP_STAT_PLAN_TIME);

		dpp_add_filters(&planner);
		dpp_timer_stop(&timer);
	}
	if (planner.is_explaining)
		*explanation = (DppExplanation){.decisions = planner.decisions,
										.remark = dpp_remark(&planner, is_eligible)};
	return planner.stmt;
}

/* Plans a query as usual, and also says what became of each candidate. */
PlannedStmt *
dpp_plan_and_explain(Query *query, const char *text, int options, ParamListInfo params,
					 DppExplanation *explanation)
{
	PlannedStmt *stmt;

	*explanation = (DppExplanation){0};
	explained_query = query;
	explanation_wanted = explanation;
	PG_TRY();
	{
		stmt = pg_plan_query(query, text, options, params);
	}
	PG_FINALLY();
	{
		explained_query = NULL;
	}
	PG_END_TRY();
	return stmt;
}

/* The server calls this for each table and subquery, when it has found the ways to scan it. */
static void
add_paths(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	if (previous_pathlist != NULL)
		previous_pathlist(root, rel, rti, rte);
	if (current == NULL)
		return;
	current->scanned = dpp_note_scanned(current->scanned, root, rel, rte);
	if (current->has_hints && rte->rtekind == RTE_RELATION && !rte->inh &&
		rte->tablesample == NULL && !IS_DUMMY_REL(rel))
		dpp_add_hinted_index_paths(root, rel);
}

void
dpp_planner_init(void)
{
	previous_pathlist = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_paths;
	previous_planner = planner_hook;
	planner_hook = plan_query;
	dpp_isolation_init();
}
