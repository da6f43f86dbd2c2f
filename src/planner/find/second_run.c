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
 *	login = current_setting('app.login')  the value is tried before the run, which is
 *										  given up if that fails
 *	price / quantity > 5				  a row on which it fails passes
 *	is_valid(code)						  it is left out
 *
 * A condition that hides rows can only be dealt with in the first way, or else there is no run.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner/second_run.h"
#include "pg_dpp/settings.h"

/* Replaces each built-in value that reads no row but could fail, and adds it to a list. */
static Node *
take_out_values(Node *node, void *values)
{
	if (node == NULL)
		return NULL;

	bool is_value = (IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, CoerceViaIO) ||
					 IsA(node, SQLValueFunction)) &&
					!dpp_reads_row(node) && dpp_exec_params(node) == NULL &&
					dpp_find_nodes(node, T_CaseTestExpr) == NIL;
	DppRisk risk = is_value ? dpp_expression_risk(node) : DPP_RISK_NONE;

	if (risk != DPP_RISK_CAUGHT && risk != DPP_RISK_BUILTIN)
		return expression_tree_mutator(node, take_out_values, values);

	/* Only its type is known. */
	Param *param = makeNode(Param);

	param->paramkind = PARAM_EXTERN;
	param->paramtype = exprType(node);
	param->paramtypmod = exprTypmod(node);
	param->paramcollid = exprCollation(node);
	*(List **) values = lappend(*(List **) values, node);
	return (Node *) param;
}

/* The values in conditions that must have been tried before a run evaluates them. */
List *
dpp_values_to_try(const DppPlanner *planner, List *quals)
{
	List *values = dpp_record_fields(planner, (Node *) quals);

	if (dpp_expression_risk((Node *) quals) != DPP_RISK_NONE)
		take_out_values((Node *) quals, (void *) &values);
	return values;
}

/* The risk of a condition on each row, once its values have been tried. */
static DppRisk
row_risk(Expr *qual)
{
	DppRisk risk = dpp_expression_risk((Node *) qual);
	List *values = NIL;

	/* A partition's row is not of its root's type. */
	if (dpp_reads_whole_row((Node *) qual))
		return DPP_RISK_NEVER;
	if (risk == DPP_RISK_NONE || risk == DPP_RISK_NEVER)
		return risk;
	return dpp_expression_risk(take_out_values((Node *) qual, (void *) &values));
}

/* Are the parameters set where the run starts, or else by a subquery that is harmless to run? */
static bool
can_read_params(DppPlanner *planner, Expr *qual, const Bitmapset *available)
{
	List *params = NIL;

	foreach_node(Param, param, dpp_find_nodes((Node *) qual, T_Param))
		if (param->paramkind == PARAM_EXEC)
			params = lappend(params, param);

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
		else if (risk == DPP_RISK_CAUGHT && dpp_expression_risk((Node *) qual) == DPP_RISK_CAUGHT &&
				 dpp_exec_params((Node *) qual) == NULL)
			lenient = lappend(lenient, qual);
	}
	run->params = dpp_exec_params((Node *) run->quals);
	run->is_lenient = lenient != NIL && run->params == NULL && !dpp_hides_rows(hidden) &&
					  dpp_expression_risk((Node *) run->quals) <= DPP_RISK_CAUGHT;
	if (run->is_lenient)
		run->quals = list_concat(run->quals, lenient);
	return true;
}

/*
 * An index scan can be repeated as it is if it returns each row that it finds.
 * One with a filter could read any amount before the budget is next looked at.  And a
 * partition may have a condition that the others' indexes made needless, with a parameter of its own.
 */
static bool
is_plain_index_scan(DppPlanner *planner, const Scan *scan, const Bitmapset *params)
{
	return IsA(scan, IndexScan) && ((const IndexScan *) scan)->indexorderby == NIL &&
		   scan->plan.qual == NIL && !dpp_has_users_class(((const IndexScan *) scan)->indexid) &&
		   dpp_expression_risk((Node *) ((const IndexScan *) scan)->indexqualorig) ==
			   DPP_RISK_NONE &&
		   can_read_params(planner, (Expr *) ((const IndexScan *) scan)->indexqualorig, params);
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
		run->uses_indexes =
			run->uses_indexes && is_plain_index_scan(planner, dpp_member_scan(member), run->params);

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

/* Partitions that the server prunes at start-up may not even be locked.  A sequence ignores snapshots. */
static bool
can_repeat_site(const DppSite *site)
{
	if (get_rel_relkind(site->relid) == RELKIND_SEQUENCE || dpp_is_others_table(site->relid))
		return false;
	foreach_ptr(DppNode, member, site->members)
		if (IsA(dpp_member_scan(member), SampleScan))
			return false;
	return !site->has_foreign && !site->has_aggregates && !dpp_core_prunes_site(site);
}

/* The run of a site, with more conditions from above it, or NULL. */
static DppRun *
describe_site(DppPlanner *planner, DppSite *site, List *more_quals, const Bitmapset *available)
{
	if (!can_repeat_site(site))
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
	if (!dpp_technique_is_on("second_runs"))
		return NULL;
	if (stop->site != NULL)
		return describe_site(planner, stop->site, stop->quals, available);
	return IsA(stop->node->plan, HashJoin) ? describe_node(planner, stop->node, available) : NULL;
}

/*
 * A run that has a row only if "node" has one, or NULL.  Unlike a run for keys it
 * must not find too many rows, so the node has to be a site, perhaps under a
 * Gather, of which every condition can be kept.
 */
DppRun *
dpp_describe_witness(DppPlanner *planner, DppNode *node)
{
	DppSite *site = dpp_whole_site(dpp_is_gather(node->plan) ? linitial(node->children) : node);
	List *quals;

	if (site == NULL || !can_repeat_site(site) ||
		!dpp_find_all_quals(planner->scanned, rt_fetch(site->root, planner->stmt->rtable),
							site->root, &quals))
		return NULL;

	/* A scan with parameters may also have conditions of a join.  A Gather has one for rescans. */
	if (!bms_is_empty(node->plan->extParam) || site->has_sorts ||
		dpp_scans_partial_index(site->top))
		return NULL;
	foreach_ptr(Expr, qual, quals)
		if (!dpp_spend_effort(planner, 1) || row_risk(qual) != DPP_RISK_NONE ||
			dpp_exec_params((Node *) qual) != NULL)
			return NULL;
	dpp_site_describe(planner, site);
	if (site->hidden.views != NIL)
		return NULL;

	DppRun *run = palloc(sizeof(DppRun));

	*run = (DppRun){.node = site->top, .site = site, .quals = quals, .cost = 1, .rows = 1};
	return run;
}
