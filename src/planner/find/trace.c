/*
 * trace.c
 *	  Following a candidate down the plan, to every scan whose columns it reads.
 *
 * At each node the expression is restated on the child's output.  At a join it
 * may go to both sides: in "a JOIN b ON a.k = b.k", a filter on a.k is one on b.k
 * too.  Whether rows may really be removed there is for legality/ to say, so a
 * trace goes even through a LIMIT, and dpp.explain() can name the table below.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner/find.h"
#include "pg_dpp/planner/groups.h"

/* Projections can double an expression at each level. */
#define MAX_TRACED_NODES 128

/* A table that lies further below a join than this gets no filter from it. */
#define MAX_HOPS 48

/* Reaching a site takes about as long as this many hops, and checking its route as long again. */
#define TARGET_EFFORT 8

typedef struct Trace
{
	DppPlanner *planner;
	const DppCandidate *candidate;
	List *targets;
} Trace;

static void trace_output(Trace *trace, const DppHop *route, DppNode *node, Expr *expr);

/* Is there more than "*allowance" of it, or something that means another thing further down? */
static bool
cannot_move_walker(Node *node, void *allowance)
{
	if (node == NULL)
		return false;
	if (--*(int *) allowance < 0 || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		IsA(node, GroupingFunc) || IsA(node, SubPlan) ||
		(IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC))
		return true;
	return expression_tree_walker(node, cannot_move_walker, allowance);
}

/* An executor parameter might be unset, or set differently, further down. */
static bool
can_move_down(Expr *expr)
{
	int allowance = MAX_TRACED_NODES;

	return expr != NULL && !cannot_move_walker((Node *) expr, &allowance) &&
		   dpp_reads_row((Node *) expr) && !expression_returns_set((Node *) expr);
}

static Cost
work_so_far(const Trace *trace, const DppHop *route)
{
	return route != NULL ? route->work : trace->candidate->work;
}

/* Goes on at a child of "node", with an expression on that child's output. */
static void
hop(Trace *trace, const DppHop *route, DppNode *node, DppNode *child, Expr *expr,
	DppInference inference)
{
	DppHop *next = palloc(sizeof(DppHop));

	*next = (DppHop){.above = route,
					 .node = node,
					 .child = child,
					 .expr = expr,
					 .inference = inference,
					 .work = work_so_far(trace, route)};
	next->depth = route != NULL ? route->depth + 1 : 1;
	if (next->depth > MAX_HOPS)
		return;
	if (dpp_is_append(node->plan))
		next->work /= list_length(node->children);
	if (!IsA(node->plan, CteScan))
		next->work += dpp_own_cost(node);
	trace_output(trace, next, child, expr);
}

static DppTarget *
add_target(Trace *trace, const DppHop *route, Expr *expr)
{
	DppTarget *target = palloc(sizeof(DppTarget));

	*target = (DppTarget){.candidate = trace->candidate,
						  .route = route,
						  .original = expr,
						  .work = work_so_far(trace, route)};
	trace->targets = lappend(trace->targets, target);
	return target;
}

/* "expr" is on the site's root. */
static void
reach_site(Trace *trace, const DppHop *route, DppSite *site, Expr *expr)
{
	DppTarget *target = add_target(trace, route, expr);

	if (trace->candidate->site == NULL)
		dpp_spend_effort(trace->planner, TARGET_EFFORT + (route != NULL ? route->depth / 4 : 0));
	dpp_site_describe(trace->planner, site);
	target->site = site;
	target->conjunct = trace->candidate->conjunct != NULL ?
						   trace->candidate->conjunct :
						   dpp_derive(expr, IS_TRUE, site->table->keys);
	target->work *= Min(site->rows / Max(site->top->plan->plan_rows, 1), 1);
}

typedef struct Crossing
{
	Expr *expr;
	List *clauses; /* of the join */
	int side;	   /* to which the expression is to go */
} Crossing;

/* What a join's clause "column = ..." makes equal to a column, on the crossing's side. */
static Expr *
equal_expression(const Crossing *crossing, Var *var, OpExpr *clause)
{
	for (int i = 0; i < 2 && IsA(clause, OpExpr) && list_length(clause->args) == 2; i++)
	{
		Var *mine = (Var *) dpp_strip_relabel(list_nth(clause->args, i));
		Expr *theirs = dpp_strip_relabel(list_nth(clause->args, 1 - i));

		if (!IsA(mine, Var) || mine->varno != var->varno || mine->varattno != var->varattno ||
			!dpp_reads_only((Node *) theirs, crossing->side))
			continue;

		/* A filter of integers has no width, but a function of them has. */
		Oid type = getBaseType(exprType((Node *) theirs));
		bool fits = type == getBaseType(var->vartype) ||
					(dpp_type_is_plain_integer(type) && dpp_type_is_plain_integer(var->vartype) &&
					 dpp_is_match((Node *) crossing->expr) &&
					 equal(dpp_strip_relabel(dpp_match(crossing->expr).key), var));

		if (fits && dpp_respects_equality(crossing->expr, var, clause->opno, clause->inputcollid))
			return theirs;
	}
	return NULL;
}

static Expr *
equal_on_side(Expr *var, void *arg)
{
	const Crossing *crossing = arg;

	foreach_ptr(OpExpr, clause, crossing->clauses)
	{
		Expr *theirs = equal_expression(crossing, (Var *) var, clause);

		if (theirs != NULL)
			return theirs;
	}
	return NULL;
}

/*
 * The key of "a FULL JOIN b USING (k)" is COALESCE(a.k, b.k).  For a row that has
 * a part from one side, that is equal to this side's column.
 */
static Expr *
merged_key_on_side(Expr *node, void *arg)
{
	const Crossing *crossing = arg;
	List *args = ((CoalesceExpr *) node)->args;

	for (int i = 0; i < 2 && list_length(args) == 2; i++)
	{
		Var *own = list_nth(args, i);
		Var *other = list_nth(args, 1 - i);

		if (!IsA(own, Var) || !IsA(other, Var) || own->varno != crossing->side ||
			other->varno == crossing->side)
			continue;

		/* With the column in the place of the COALESCE, a match is on a bare column. */
		Crossing bare = *crossing;

		if (dpp_is_match((Node *) crossing->expr) && equal(dpp_match(crossing->expr).key, node))
		{
			DppMatch match = dpp_match(crossing->expr);

			bare.expr =
				dpp_make_match((Expr *) other, match.equality, match.collation, match.filter);
		}

		Var *twin = (Var *) equal_on_side((Expr *) other, &bare);

		if (twin != NULL && IsA(twin, Var) && twin->varattno == own->varattno)
			return (Expr *) own;
	}
	return NULL;
}

/*
 * Restates an expression that reads nothing but merged keys, or returns NULL.  By
 * "k = 3 OR a.x IS NULL" no row of "a" may go: its partner would pass without it.
 */
static Expr *
with_merged_keys_on_side(Crossing *crossing)
{
	Expr *restated =
		dpp_replace_nodes(crossing->expr, T_CoalesceExpr, merged_key_on_side, crossing);
	int before = list_length(dpp_find_nodes((Node *) crossing->expr, T_Var));

	/* Each merged key has turned from two columns into one. */
	return before == 2 * list_length(dpp_find_nodes((Node *) restated, T_Var)) ? restated : NULL;
}

/* Tries both sides of a join.  "expr" is on the join's input. */
static void
trace_join(Trace *trace, const DppHop *route, DppNode *join, Expr *expr)
{
	int first = dpp_reads_only((Node *) expr, INNER_VAR) ? INNER_VAR : OUTER_VAR;

	for (int i = 0, side = first; i < 2; i++, side = dpp_other_side(side))
	{
		Crossing crossing = {expr, dpp_join_clauses(join->plan), side};
		DppInference inference = DPP_SAME_VALUES;
		Expr *restated = expr;

		if (dpp_reads_only((Node *) expr, dpp_other_side(side)))
		{
			inference = DPP_EQUAL_COLUMN;
			restated = dpp_replace_nodes(expr, T_Var, equal_on_side, &crossing);
		}
		else if (!dpp_reads_only((Node *) expr, side))
		{
			inference = DPP_MERGED_KEY;
			restated = with_merged_keys_on_side(&crossing);
		}
		if (restated != NULL && dpp_reads_only((Node *) restated, side))
			hop(trace, route, join, dpp_child(join, side),
				dpp_with_varno(restated, side, OUTER_VAR), inference);
	}
}

/* The rows of a CTE are made once for all its readers, so one of several can only ask. */
static void
trace_cte(Trace *trace, const DppHop *route, DppNode *reader, Expr *expr)
{
	DppNode *cte = trace->planner->subplans[((CteScan *) reader->plan)->ctePlanId];

	if (list_length(cte->readers) == 1)
		hop(trace, route, reader, cte, expr, DPP_SAME_VALUES);
	else
		add_target(trace, route, expr)->reader = reader;
}

/* Goes on with an expression on a node's input, as its qual would be. */
static void
trace_input(Trace *trace, const DppHop *route, DppNode *node, Expr *expr)
{
	Plan *plan = node->plan;
	DppInference inference = DPP_SAME_VALUES;

	if (expr != NULL && (IsA(plan, SubqueryScan) || IsA(plan, CteScan)))
		expr = dpp_with_varno(expr, (int) ((Scan *) plan)->scanrelid, OUTER_VAR);
	if (expr == NULL)
		return;

	/* dpp_reads_row() takes a join's inner side for a source of keys. */
	if (!can_move_down(dpp_is_join(plan) ? dpp_with_varno(expr, INNER_VAR, OUTER_VAR) : expr))
		return;
	if (dpp_is_join(plan))
		trace_join(trace, route, node, expr);
	else if (IsA(plan, CteScan))
		trace_cte(trace, route, node, expr);
	else
	{
		if (IsA(plan, WindowAgg))
			expr = dpp_widen_for_window(node, expr, &inference);

		/* The children of an Append that are members of a site have been served. */
		foreach_ptr(DppNode, child, node->children)
			if (!dpp_is_member(child))
				hop(trace, route, node, child, expr, inference);
	}
}

/* Goes on with an expression on a node's output. */
static void
trace_output(Trace *trace, const DppHop *route, DppNode *node, Expr *expr)
{
	Plan *plan = node->plan;

	check_stack_depth();
	if (!dpp_spend_effort(trace->planner, 1))
		return;
	foreach_ptr(DppSite, site, node->sites)
	{
		Expr *translated = dpp_member_to_root(trace->planner, site->example, expr);

		if (can_move_down(translated))
			reach_site(trace, route, site, translated);
	}

	/* An Append does not project.  The children of a scan return no columns of ours. */
	if (dpp_is_append(plan))
		trace_input(trace, route, node, expr);
	else if (IsA(plan, CteScan) ||
			 (node->sites == NIL && node->children != NIL && !IsA(plan, ModifyTable) &&
			  !((DppNode *) linitial(node->children))->is_foreign))
		trace_input(trace, route, node, dpp_through_targetlist(expr, plan->targetlist));
}

/* Returns a DppTarget for each site, and each reader of a shared CTE, that the candidate reaches. */
List *
dpp_trace(DppPlanner *planner, const DppCandidate *candidate)
{
	Trace trace = {.planner = planner, .candidate = candidate};

	if (candidate->site != NULL)
		reach_site(&trace, NULL, candidate->site, candidate->expr);
	else if (candidate->is_on_input)
		trace_input(&trace, NULL, candidate->start, candidate->expr);
	else
		trace_output(&trace, NULL, candidate->start, candidate->expr);
	return trace.targets;
}
