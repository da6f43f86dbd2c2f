/*
 * second_run.c
 *	  Making a plan that finds a source's keys a second time.
 *
 * It scans the same range table entries, so it has the first run's snapshot,
 * privileges and policies.  It must not fail or have effects, since it reads
 * rows that the first run may never reach.  A scan's conditions that could fail
 * are run leniently or left out, which only adds keys.  Anything else that
 * could fail, or that shares state with the original, is not copied.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "pg_dpp/planner.h"

typedef struct Copier
{
	DppPlanner *planner;
	const Bitmapset *available; /* parameters that are set where the copy runs */
	bool only_estimates;
	bool failed;
	Bitmapset *params;
	Cost cost;
	double rows;		/* of the node that was copied last */
	double selectivity; /* of the site's conditions, once estimated */
} Copier;

/* A join's condition does, and a policy does not. */
static bool
reads_outer_row(const Copier *copier, const Bitmapset *params)
{
	Bitmapset *unset = bms_difference(params, copier->available);

	foreach_ptr(DppNode, node, copier->planner->nodes)
		unset = bms_del_members(unset, dpp_init_plan_params(node->plan));
	return !bms_is_empty(unset);
}

/* A parameter may start a subquery, and that cannot happen while errors are being trapped. */
static List *
safe_quals(Copier *copier, const DppSite *site, List *quals)
{
	List *kept = NIL;
	bool is_lenient = false;

	foreach_ptr(Node, qual, quals)
		is_lenient |= dpp_exec_params(qual) == NULL && dpp_expression_risk(qual) != DPP_RISK_NONE;

	foreach_ptr(Node, qual, quals)
	{
		Bitmapset *params = dpp_exec_params(qual);
		DppRisk risk = dpp_expression_risk(qual);

		if (params == NULL ?
				risk <= DPP_RISK_BUILTIN :
				risk == DPP_RISK_NONE && !is_lenient && bms_is_subset(params, copier->available))
		{
			kept = lappend(kept, qual);
			copier->params = bms_add_members(copier->params, params);
		}
		else if (dpp_has_policies(site->relid) &&
				 (risk > DPP_RISK_BUILTIN || !reads_outer_row(copier, params)))
			copier->failed = true; /* the counters would tell about hidden rows */
	}
	return kept;
}

static void
renumber(Copier *copier, Plan *plan)
{
	plan->plan_node_id = ++copier->planner->last_node_id;
	plan->parallel_aware = plan->async_capable = false;
	plan->initPlan = NIL;
	plan->extParam = bms_copy(copier->params);
	plan->allParam = bms_copy(copier->params);
	plan->plan_rows = clamp_row_est(copier->rows);
}

static bool
can_keep_index(const Scan *scan, List *quals, List *kept)
{
	return IsA(scan, IndexScan) && ((IndexScan *) scan)->indexorderby == NIL &&
		   list_length(kept) == list_length(quals) &&
		   dpp_expression_risk((Node *) quals) == DPP_RISK_NONE;
}

static Plan *
make_sequential(Copier *copier, Scan *scan, List *quals)
{
	DppSieveSpec sieve = {scan->scanrelid,
						  .conjuncts = dpp_required_conjuncts(copier->planner, quals)};
	DppScanSpec spec = {&sieve, .is_lenient = true};
	Plan *plan = &dpp_make_scan(scan, &spec)->scan.plan;

	plan->qual = copyObject(quals);
	plan->startup_cost = 0;
	return plan;
}

/* "targetlist" is on the scan's table. */
static Plan *
copy_scan(Copier *copier, const DppSite *site, DppNode *member, List *targetlist)
{
	Scan *scan = dpp_member_scan(member);
	Oid relid = rt_fetch(scan->scanrelid, copier->planner->stmt->rtable)->relid;
	List *quals = dpp_scan_quals(scan);
	List *kept = safe_quals(copier, site, quals);
	bool keeps_index = can_keep_index(scan, quals, kept);
	double workers = scan->plan.parallel_aware ? member->workers : 1;
	Cost cost = scan->plan.total_cost * workers;

	copier->failed |= IsA(scan, ForeignScan);
	copier->rows = scan->plan.plan_rows * workers;
	if (!keeps_index && !(IsA(scan, SeqScan) && list_length(kept) == list_length(quals)))
	{
		double pages;
		double tuples = dpp_relation_tuples(relid, &pages);

		tuples = Max(tuples, copier->rows);
		cost = pages * seq_page_cost +
			   tuples * (cpu_tuple_cost + list_length(kept) * cpu_operator_cost);
		if (list_length(kept) < list_length(quals) && !copier->failed)
		{
			if (copier->selectivity == 0)
				copier->selectivity = dpp_estimate_selectivity(relid, scan->scanrelid, kept);
			copier->rows = tuples * copier->selectivity;
		}
	}
	copier->cost += cost;
	if (copier->only_estimates)
		return NULL;

	Plan *plan = keeps_index ? (Plan *) copyObject(scan) : make_sequential(copier, scan, kept);

	plan->targetlist = copyObject(targetlist);
	plan->total_cost = cost;
	renumber(copier, plan);
	return plan;
}

static List *
make_targetlist(List *exprs)
{
	List *targetlist = NIL;

	foreach_ptr(Expr, expr, exprs)
		targetlist =
			lappend(targetlist,
					makeTargetEntry(expr, (AttrNumber) (list_length(targetlist) + 1), NULL, false));
	return targetlist;
}

static Plan *
make_append(Copier *copier, const DppSite *site, List *children, Cost cost)
{
	Append *append = makeNode(Append);

	foreach_node(TargetEntry, entry, ((Plan *) linitial(children))->targetlist)
		append->plan.targetlist =
			lappend(append->plan.targetlist,
					makeTargetEntry((Expr *) makeVarFromTargetEntry(OUTER_VAR, entry), entry->resno,
									NULL, false));
	append->appendplans = children;
	append->first_partial_plan = list_length(children);
	append->apprelids = bms_make_singleton((int) site->root);
	append->plan.parallel_safe = site->top->plan->parallel_safe;
	append->plan.total_cost = cost;
	dpp_forget_core_pruning(append);
	renumber(copier, &append->plan);
	return &append->plan;
}

/* The copy returns the given expressions on the site's root. */
static Plan *
copy_site(Copier *copier, const DppSite *site, List *exprs)
{
	Plan *top = site->top->plan;
	Cost cost_before = copier->cost;
	List *children = NIL;
	double rows = 0;

	/* Partitions that core prunes at start-up may not even be locked. */
	copier->failed |= (IsA(top, Append) && dpp_core_prunes((Append *) top)) ||
					  (IsA(top, MergeAppend) && dpp_core_prunes((MergeAppend *) top));
	copier->selectivity = 0;
	foreach_ptr(DppNode, member, copier->failed ? NIL : site->members)
	{
		List *own =
			copier->only_estimates ?
				NIL :
				(List *) dpp_root_to_scan(copier->planner, dpp_member_scan(member), (Expr *) exprs);

		children = lappend(children, copy_scan(copier, site, member, make_targetlist(own)));
		rows += copier->rows;
	}
	copier->rows = rows;
	if (copier->only_estimates || children == NIL)
		return NULL;
	return list_length(children) == 1 ?
			   linitial(children) :
			   make_append(copier, site, children, copier->cost - cost_before);
}

/* All of a site's output.  What is no plain column becomes NULL, and must not be needed. */
static Plan *
copy_whole_site(Copier *copier, DppNode *node)
{
	DppSite *site = linitial(node->sites);
	List *exprs = NIL;

	foreach_node(TargetEntry, entry, node->plan->targetlist)
	{
		Var *output = makeVarFromTargetEntry(OUTER_VAR, entry);
		Expr *expr = dpp_member_to_root(copier->planner, site->example, (Expr *) output);

		copier->failed |= expr == NULL || (!IsA(expr, Var) && !IsA(expr, Const));
		exprs = lappend(exprs, expr);
	}
	return copy_site(copier, site, exprs);
}

static Plan *
copy_node(Copier *copier, DppNode *node)
{
	Plan *plan = node->plan;
	bool is_inner_join = IsA(plan, HashJoin) && (((Join *) plan)->jointype == JOIN_INNER ||
												 ((Join *) plan)->jointype == JOIN_SEMI);

	if (dpp_whole_site(node) != NULL)
		return copy_whole_site(copier, node);

	copier->failed |=
		(!is_inner_join && !IsA(plan, Hash)) || dpp_own_risk(plan) != DPP_RISK_NONE ||
		dpp_exec_params((Node *) list_make3(plan->targetlist, plan->qual,
											is_inner_join ? dpp_join_clauses(plan) : NIL)) != NULL;
	if (copier->failed)
		return NULL;

	Cost cost_before = copier->cost;
	double workers = dpp_traits(copier->planner, node)->is_partial ? node->workers : 1;
	Plan *children[2] = {NULL, NULL};
	Cost own_cost = plan->total_cost;

	for (int i = 0; i < list_length(node->children); i++)
	{
		children[i] = copy_node(copier, list_nth(node->children, i));
		own_cost -= ((DppNode *) list_nth(node->children, i))->plan->total_cost;
	}
	copier->cost += Max(own_cost, 0) * workers;
	copier->rows = plan->plan_rows * workers;
	if (copier->only_estimates)
		return NULL;

	Size size = is_inner_join ? sizeof(HashJoin) : sizeof(Hash);
	Plan *copy = memcpy(palloc(size), plan, size);

	copy->lefttree = children[0];
	copy->righttree = children[1];
	copy->total_cost = copier->cost - cost_before;

	/* With a condition left out below, the inner side may no longer be unique. */
	if (is_inner_join)
		((Join *) copy)->inner_unique = false;
	renumber(copier, copy);
	return copy;
}

/* Returns NULL if the stop cannot be run again. */
DppWay *
dpp_second_run_way(DppPlanner *planner, DppStop *stop, const Bitmapset *available)
{
	Copier copier = {planner, available, true};

	if (stop->site != NULL)
		copy_site(&copier, stop->site, NIL);
	else if (IsA(stop->node->plan, HashJoin))
		copy_node(&copier, stop->node);
	else
		return NULL;
	if (copier.failed)
		return NULL;

	DppWay *way = palloc(sizeof(DppWay));

	*way = (DppWay){DPP_COLLECT_SECOND_RUN, stop, copier.params, copier.cost, copier.rows};
	return way;
}

/* Must be called before the plan is changed. */
Plan *
dpp_second_run_plan(DppPlanner *planner, DppWay *way)
{
	Copier copier = {planner, way->params, false, .params = bms_copy(way->params)};

	if (way->stop->site != NULL)
		return copy_site(&copier, way->stop->site, way->columns);
	return copy_node(&copier, way->stop->node);
}
