/*
 * second_run.c
 *	  What of a source can be run a second time, and at what cost.
 *
 * A second run scans the same range table entries as the first, so it has that
 * one's snapshot and privileges.  It reads rows that the first may never reach,
 * so it must not fail or have effects.  Only scans, and inner hash joins of
 * scans, are repeated.  A condition that could fail is dealt with in one of three
 * ways, each of which can only add keys:
 *
 *	login = current_setting('app.login')  the value is "hoisted": computed once, before
 *										  the run, which is given up if that fails
 *	price / quantity > 5				  a row on which it fails passes
 *	is_valid(code)						  it is left out
 *
 * A condition that hides rows can only be hoisted from, or else there is no run.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"

#include "pg_dpp/planner/second_run.h"

typedef struct Hoisting
{
	Expr *(*replace)(Expr *value, void *arg);
	void *arg;
} Hoisting;

static Node *
hoist_mutator(Node *node, void *arg)
{
	const Hoisting *hoisting = arg;

	if (node == NULL)
		return NULL;
	if ((IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, CoerceViaIO) ||
		 IsA(node, SQLValueFunction)) &&
		!dpp_reads_row(node) && dpp_exec_params(node) == NULL &&
		dpp_find_nodes(node, T_CaseTestExpr) == NIL)
	{
		DppRisk risk = dpp_expression_risk(node);

		if (risk == DPP_RISK_CAUGHT || risk == DPP_RISK_BUILTIN)
			return (Node *) hoisting->replace((Expr *) node, hoisting->arg);
	}
	return expression_tree_mutator(node, hoist_mutator, arg);
}

/* Copies a condition, with each built-in value that reads no row but could fail replaced. */
Expr *
dpp_hoist_values(Expr *qual, Expr *(*replace)(Expr *value, void *arg), void *arg)
{
	Hoisting hoisting = {replace, arg};

	return (Expr *) hoist_mutator((Node *) qual, &hoisting);
}

/* Stands for a hoisted value, of which only the type is known. */
static Expr *
unknown_value(Expr *value, void *unused)
{
	Param *param = makeNode(Param);

	param->paramkind = PARAM_EXTERN;
	param->paramtype = exprType((Node *) value);
	param->paramtypmod = exprTypmod((Node *) value);
	param->paramcollid = exprCollation((Node *) value);
	return (Expr *) param;
}

/* The risk of a condition on each row, once its values are hoisted. */
static DppRisk
row_risk(Expr *qual)
{
	DppRisk risk = dpp_expression_risk((Node *) qual);

	if (risk == DPP_RISK_NONE || risk == DPP_RISK_NEVER)
		return risk;
	return dpp_expression_risk((Node *) dpp_hoist_values(qual, unknown_value, NULL));
}

/* Are the parameters set where the run starts, or else by a subquery that is harmless to run? */
static bool
can_read_params(DppPlanner *planner, Expr *qual, const Bitmapset *available)
{
	List *params = dpp_find_nodes((Node *) qual, T_Param);
	DppTraits traits = dpp_expression_traits(planner, (Node *) params);

	return bms_is_subset(dpp_exec_params((Node *) params), available) && !traits.may_fail &&
		   !traits.is_volatile;
}

/*
 * Picks the conditions that the run of a site keeps.  Returns false if it cannot
 * keep one that hides rows.  No error is caught while a parameter might start its
 * subquery, nor on a row that might be hidden.
 */
static bool
keep_quals(DppPlanner *planner, DppRun *run, List *quals, const Bitmapset *available)
{
	const DppHidden *hidden = &run->site->hidden;
	List *lenient = NIL;

	for (int i = 0; i < Max(list_length(quals), hidden->nhiding); i++)
	{
		Expr *qual = i < list_length(quals) ? list_nth(quals, i) : NULL;
		DppRisk risk =
			qual != NULL && dpp_spend_effort(planner, 1) ? row_risk(qual) : DPP_RISK_NEVER;

		if (risk == DPP_RISK_NONE && can_read_params(planner, qual, available))
			run->quals = lappend(run->quals, qual);
		else if (i < hidden->nhiding)
			return false;
		else if (risk == DPP_RISK_CAUGHT && dpp_exec_params((Node *) qual) == NULL)
			lenient = lappend(lenient, qual);
	}
	run->params = dpp_exec_params((Node *) run->quals);
	if (run->params == NULL && !dpp_hides_rows(hidden))
		run->quals = list_concat(run->quals, lenient);
	return true;
}

/*
 * An index scan can be repeated as it is if it returns each row that it finds.
 * One with a filter could read any amount before the budget is next looked at.
 */
static bool
is_plain_index_scan(const Scan *scan)
{
	return IsA(scan, IndexScan) && ((const IndexScan *) scan)->indexorderby == NIL &&
		   scan->plan.qual == NIL &&
		   dpp_expression_risk((Node *) ((const IndexScan *) scan)->indexqualorig) == DPP_RISK_NONE;
}

/* Adds the cost of reading one member, and returns how many rows it has before any condition. */
static double
add_member_cost(DppPlanner *planner, DppRun *run, const DppNode *member)
{
	Scan *scan = dpp_member_scan(member);
	Relation relation = table_open(dpp_table_oid(planner, scan->scanrelid), NoLock);
	BlockNumber pages;
	double tuples;
	double all_visible;

	/* The size of the file, since the table may have grown since it was analyzed. */
	estimate_rel_size(relation, NULL, &pages, &tuples, &all_visible);
	table_close(relation, NoLock);
	run->pages += pages;
	run->cost += pages * seq_page_cost +
				 tuples * (cpu_tuple_cost + list_length(run->quals) * cpu_operator_cost);
	return tuples;
}

/* Fills in the cost and the rows of a site's run.  "is_same" if it has just the site's conditions. */
static void
estimate_site(DppPlanner *planner, DppRun *run, bool is_same)
{
	DppSite *site = run->site;
	double tuples = 0;

	run->uses_indexes = is_same && !dpp_hides_rows(&site->hidden);
	foreach_ptr(DppNode, member, site->members)
		run->uses_indexes = run->uses_indexes && is_plain_index_scan(dpp_member_scan(member));

	foreach_ptr(DppNode, member, site->members)
	{
		Plan *scan = &dpp_member_scan(member)->plan;
		double workers = scan->parallel_aware ? member->workers : 1;

		run->rows += scan->plan_rows * workers;
		if (run->uses_indexes)
			run->cost += scan->total_cost * workers;
		else
			tuples += add_member_cost(planner, run, member);
	}

	/* The statistics of a table that hides rows hold their values. */
	if (!is_same)
		run->rows = dpp_hides_rows(&site->hidden) ?
						tuples :
						tuples * dpp_estimate_selectivity(site->relid, site->root, run->quals);
}

/* The run of a site, with more conditions from above it, or NULL. */
static DppRun *
describe_site(DppPlanner *planner, DppSite *site, List *more_quals, const Bitmapset *available)
{
	/* Partitions that the server prunes at start-up may not even be locked. */
	if (site->has_foreign || dpp_core_prunes_site(site))
		return NULL;
	foreach_ptr(DppNode, member, site->members)
		if (IsA(dpp_member_scan(member), SampleScan))
			return NULL;
	dpp_site_describe(planner, site);

	DppRun *run = palloc(sizeof(DppRun));
	bool is_hidden = dpp_hides_rows(&site->hidden);
	List *quals = is_hidden ? site->hidden.quals : dpp_site_quals(planner, site);

	*run = (DppRun){
		.node = site->top, .site = site, .hidden_sites = is_hidden ? list_make1(site) : NIL};
	if (!keep_quals(planner, run, list_concat_copy(quals, more_quals), available))
		return NULL;
	estimate_site(planner, run,
				  more_quals == NIL &&
					  list_length(run->quals) ==
						  list_length(dpp_scan_quals(dpp_member_scan(site->example))));
	return run;
}

/* Below a join a site must return all its columns, so they have to be plain ones. */
static bool
returns_plain_columns(DppPlanner *planner, const DppSite *site)
{
	foreach_node(TargetEntry, entry, site->top->plan->targetlist)
	{
		Expr *expr = dpp_member_to_root(planner, site->example,
										(Expr *) makeVarFromTargetEntry(OUTER_VAR, entry));

		if (expr == NULL || (!IsA(expr, Var) && !IsA(expr, Const)))
			return false;
	}
	return true;
}

/* More rows on either side of such a join give only more rows. */
static bool
can_repeat_node(DppPlanner *planner, DppNode *node)
{
	Plan *plan = node->plan;
	bool is_join = IsA(plan, HashJoin) && (((Join *) plan)->jointype == JOIN_INNER ||
										   ((Join *) plan)->jointype == JOIN_SEMI);

	return (is_join || IsA(plan, Hash)) && !dpp_own_traits(planner, node)->may_fail &&
		   dpp_exec_params((Node *) list_make3(plan->targetlist, plan->qual,
											   is_join ? dpp_join_clauses(plan) : NIL)) == NULL;
}

/* The run of a node with all below it, or NULL. */
static DppRun *
describe_node(DppPlanner *planner, DppNode *node, const Bitmapset *available)
{
	DppSite *site = dpp_whole_site(node);

	if (site != NULL)
	{
		DppRun *run = returns_plain_columns(planner, site) ?
						  describe_site(planner, site, NIL, available) :
						  NULL;

		/* A Hash takes any number of rows before the budget is next looked at. */
		if (run != NULL && run->uses_indexes)
			run->cost = Max(run->cost, site->table->pages * seq_page_cost);
		return run;
	}
	if (!dpp_spend_effort(planner, 1) || !can_repeat_node(planner, node))
		return NULL;

	DppRun *run = palloc(sizeof(DppRun));
	double workers = dpp_traits(planner, node)->is_partial ? node->workers : 1;

	*run = (DppRun){.node = node,
					.cost = dpp_own_cost(node) * workers,
					.rows = node->plan->plan_rows * workers};
	foreach_ptr(DppNode, child, node->children)
	{
		DppRun *part = describe_node(planner, child, available);

		if (part == NULL)
			return NULL;
		run->children = lappend(run->children, part);
		run->params = bms_add_members(run->params, part->params);
		run->hidden_sites = list_concat(run->hidden_sites, part->hidden_sites);
		run->cost += part->cost;
		run->pages += part->pages;
	}
	return run;
}

/*
 * Returns NULL if the stop cannot be run again.  "available" are the executor
 * parameters that can be read where the run would start.
 */
DppRun *
dpp_describe_second_run(DppPlanner *planner, const DppStop *stop, const Bitmapset *available)
{
	if (stop->site != NULL)
		return describe_site(planner, stop->site, stop->quals, available);
	return IsA(stop->node->plan, HashJoin) ? describe_node(planner, stop->node, available) : NULL;
}
