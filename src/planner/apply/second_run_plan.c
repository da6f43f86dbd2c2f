/*
 * second_run_plan.c
 *	  Making the plan of a second run, as find/second_run.c has described it.
 *
 * The new nodes share no state with the originals: they have their own ids, are
 * not parallel aware, and carry no InitPlans.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/planner/apply.h"
#include "pg_dpp/planner/second_run.h"

typedef struct Builder
{
	DppPlanner *planner;
	DppCollectSpec *collect;
	Bitmapset *params;
} Builder;

/* Makes a copied or new node one of the run. */
static Plan *
adopt(Builder *builder, Plan *plan, Cost cost, double rows)
{
	plan->plan_node_id = ++builder->planner->last_node_id;
	plan->parallel_aware = plan->async_capable = false;
	plan->initPlan = NIL;
	plan->extParam = bms_copy(builder->params);
	plan->allParam = bms_copy(builder->params);
	plan->startup_cost = Min(plan->startup_cost, cost);
	plan->total_cost = cost;
	plan->plan_rows = clamp_row_est(rows);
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

/* A DppScan of one member.  It counts its pages against the run's budget. */
static Plan *
make_sequential(Builder *builder, const DppRun *run, Scan *scan)
{
	DppPlanner *planner = builder->planner;
	List *quals = (List *) dpp_root_to_scan(planner, scan, (Expr *) run->quals);
	DppSieveSpec sieve = {.root = scan->scanrelid};
	DppScanSpec spec = {.sieve = &sieve,
						.is_lenient = run->is_lenient,
						.has_budget = true,
						.budget_param = builder->collect->budget_param};

	/* Without its quals the scan would show hidden rows. */
	if (quals == NIL && run->quals != NIL)
		elog(ERROR, "could not translate the conditions of a second run");
	foreach_ptr(Expr, expr, run->site->table->hides_rows ? NIL : dpp_page_tests(quals))
	{
		DppConjunctSpec *conjunct = palloc(sizeof(DppConjunctSpec));

		*conjunct = (DppConjunctSpec){.id = ++planner->last_id,
									  .uses = DPP_USE_ROWS,
									  .expr = expr,
									  .source = "scan condition",
									  .is_final = true,
									  .is_from_scan = true,
									  .is_required = true};
		sieve.conjuncts = lappend(sieve.conjuncts, conjunct);
	}

	Plan *plan = &dpp_make_scan(scan, &spec)->scan.plan;

	plan->lefttree = NULL;
	plan->qual = quals;
	plan->startup_cost = 0;
	return plan;
}

static Plan *
make_append(const DppSite *site, List *children)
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
	dpp_forget_core_pruning(append);
	return &append->plan;
}

/* The scans of a site, which return the given expressions on its root. */
static Plan *
make_site(Builder *builder, const DppRun *run, List *columns)
{
	const DppSite *site = run->site;
	int count = list_length(site->members);
	List *children = NIL;

	builder->collect->values =
		list_concat(builder->collect->values, dpp_values_to_try(builder->planner, run->quals));
	foreach_ptr(DppNode, member, site->members)
	{
		Scan *scan = dpp_member_scan(member);
		Plan *plan =
			run->uses_indexes ? (Plan *) copyObject(scan) : make_sequential(builder, run, scan);

		/* A partial index may have spared the other members a condition. */
		if (run->uses_indexes)
			builder->collect->values = list_concat_unique(
				builder->collect->values,
				dpp_values_to_try(builder->planner, ((IndexScan *) scan)->indexqualorig));
		plan->targetlist =
			make_targetlist((List *) dpp_root_to_scan(builder->planner, scan, (Expr *) columns));
		children = lappend(children, adopt(builder, plan, run->cost / count, run->rows / count));
	}
	return count == 1 ? linitial(children) :
						adopt(builder, make_append(site, children), run->cost, run->rows);
}

/* A copy that returns the same columns as the original. */
static Plan *
make_node(Builder *builder, const DppRun *run)
{
	Plan *original = run->node->plan;
	List *columns = NIL;

	foreach_node(TargetEntry, entry, run->site != NULL ? original->targetlist : NIL)
		columns =
			lappend(columns, dpp_member_to_root(builder->planner, run->site->example,
												(Expr *) makeVarFromTargetEntry(OUTER_VAR, entry)));
	if (run->site != NULL)
		return make_site(builder, run, columns);

	Size size = IsA(original, HashJoin) ? sizeof(HashJoin) : sizeof(Hash);
	Plan *copy = memcpy(palloc(size), original, size);

	Assert(IsA(original, HashJoin) || IsA(original, Hash));
	copy->lefttree = make_node(builder, linitial(run->children));
	if (IsA(copy, HashJoin))
	{
		copy->righttree = make_node(builder, lsecond(run->children));

		/* With a condition left out below, the inner side may no longer be unique. */
		((Join *) copy)->inner_unique = false;
	}
	return adopt(builder, copy, run->cost, run->rows);
}

/* Returns the plan below a second run's DppCollect, and completes the spec of that. */
Plan *
dpp_second_run_plan(DppPlanner *planner, DppCollector *collector)
{
	DppWay *way = &collector->way;
	Builder builder = {planner, &way->collect, way->params};

	way->collect.budget_param = dpp_new_params(planner, list_make1_oid(INTERNALOID));
	return way->stop->site != NULL ? make_site(&builder, way->run, collector->columns) :
									 make_node(&builder, way->run);
}
