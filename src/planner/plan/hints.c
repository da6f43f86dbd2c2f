/*
 * hints.c
 *	  dpp.optional(): conditions that the user marks as redundant.
 *
 * The planner reduces the function to its argument.  Before that, a call that
 * is a top-level conjunct is changed into one of dpp.optional_conjunct(), which
 * the planner carries to the right scan and takes to pass every row.  There it
 * becomes an optional conjunct, and leaves the scan's qual.  For example:
 *
 *	SELECT ... FROM sales WHERE shipped = $1 AND dpp.optional(sold <= $1)
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg_dpp/planner/hidden.h"
#include "pg_dpp/planner/hints.h"

PG_FUNCTION_INFO_V1(dpp_optional);
PG_FUNCTION_INFO_V1(dpp_optional_support);
PG_FUNCTION_INFO_V1(dpp_optional_conjunct_support);

Datum
dpp_optional(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	PG_RETURN_BOOL(PG_GETARG_BOOL(0));
}

/* Lets the planner reduce a call that was not marked to its argument. */
Datum
dpp_optional_support(PG_FUNCTION_ARGS)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);

	PG_RETURN_POINTER(IsA(request, SupportRequestSimplify) ? linitial(request->fcall->args) : NULL);
}

/* A redundant condition must not lower the estimate of the rows a second time. */
Datum
dpp_optional_conjunct_support(PG_FUNCTION_ARGS)
{
	SupportRequestSelectivity *request = (SupportRequestSelectivity *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestSelectivity))
		PG_RETURN_POINTER(NULL);
	request->selectivity = 1;
	PG_RETURN_POINTER(request);
}

/* The functions are known by their support functions, which only a superuser can attach. */
static bool
is_call_of(Node *node, const char *support_name)
{
	FuncExpr *call = (FuncExpr *) node;

	if (!IsA(call, FuncExpr) || call->funcid < FirstNormalObjectId || list_length(call->args) != 1)
		return false;

	Oid support = get_func_support(call->funcid);

	return OidIsValid(support) && strcmp(get_func_name(support), support_name) == 0 &&
		   strcmp(get_namespace_name(get_func_namespace(support)), "dpp") == 0;
}

/* Marks the calls among the top-level conjuncts of a qual.  Returns whether there are any. */
static bool
mark_conjuncts(Node *qual)
{
	bool found = false;

	if (qual == NULL)
		return false;
	if (is_andclause(qual))
	{
		foreach_ptr(Node, arg, ((BoolExpr *) qual)->args)
			found |= mark_conjuncts(arg);
		return found;
	}
	if (!is_call_of(qual, "optional_support") || contain_volatile_functions(qual))
		return false;

	FuncExpr *call = (FuncExpr *) qual;
	Oid argument_type = BOOLOID;
	Oid marker =
		GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("optional_conjunct"),
						PointerGetDatum(buildoidvector(&argument_type, 1)),
						ObjectIdGetDatum(get_func_namespace(call->funcid)));

	if (OidIsValid(marker))
		call->funcid = marker;
	return OidIsValid(marker);
}

/* Stops at a call of set_config(). */
static bool
mark_walker(Node *node, void *arg)
{
	bool *found = arg;

	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_SET_CONFIG)
		return true;
	if (IsA(node, Query))
	{
		*found |= mark_conjuncts(((Query *) node)->havingQual);
		return query_tree_walker((Query *) node, mark_walker, arg, QTW_IGNORE_JOINALIASES);
	}
	if (IsA(node, FromExpr))
		*found |= mark_conjuncts(((FromExpr *) node)->quals);
	else if (IsA(node, JoinExpr) && ((JoinExpr *) node)->jointype != JOIN_FULL)
		*found |= mark_conjuncts(((JoinExpr *) node)->quals);
	return expression_tree_walker(node, mark_walker, arg);
}

/*
 * Marks the hints in a query that is yet to be planned.  Returns false if the
 * query calls set_config().  A stable function may then change its result within
 * the statement, so that no filter is safe.
 */
bool
dpp_mark_hints(Query *query, bool *has_hints)
{
	return !mark_walker((Node *) query, has_hints);
}

/* The predicate in a hint may serve as an index condition, though it counts in no row estimate. */
void
dpp_add_hinted_index_paths(PlannerInfo *root, RelOptInfo *rel)
{
	List *predicates = NIL;
	List *originals = NIL;

	foreach_node(RestrictInfo, restriction, rel->indexlist != NIL ? rel->baserestrictinfo : NIL)
	{
		foreach_ptr(Expr, predicate, make_ands_implicit(dpp_hint_argument(restriction->clause)))
		{
			predicates = lappend(predicates, make_simple_restrictinfo(root, predicate));
			((RestrictInfo *) llast(predicates))->security_level = restriction->security_level;
		}
	}
	if (predicates == NIL)
		return;

	foreach_node(IndexOptInfo, index, rel->indexlist)
	{
		originals = lappend(originals, index->indrestrictinfo);
		index->indrestrictinfo = list_concat_copy(index->indrestrictinfo, predicates);
	}
	create_index_paths(root, rel);
	for (int i = 0; i < list_length(originals); i++)
		list_nth_node(IndexOptInfo, rel->indexlist, i)->indrestrictinfo = list_nth(originals, i);
}

/* NULL if the qual is no hint. */
Expr *
dpp_hint_argument(Expr *qual)
{
	return is_call_of((Node *) qual, "optional_conjunct_support") ?
			   linitial(((FuncExpr *) qual)->args) :
			   NULL;
}

/*
 * A hint with a subquery or an aggregate stays, as the executor expects to meet each of those.
 * So does one to which the planner has added a volatile default argument.
 */
static List *
without_hints(List *quals)
{
	List *kept = NIL;

	foreach_ptr(Expr, qual, quals)
		if (dpp_hint_argument(qual) == NULL || dpp_find_nodes((Node *) qual, T_SubPlan) != NIL ||
			dpp_find_nodes((Node *) qual, T_Aggref) != NIL ||
			dpp_exec_params((Node *) qual) != NULL || contain_volatile_functions((Node *) qual))
			kept = lappend(kept, qual);
	return kept;
}

/*
 * Might the server have moved a condition below this node, as it takes whole groups?  It drops
 * a grouping key that is constant, so there may be none left, and DISTINCT ON becomes a Limit.
 */
static bool
may_group_rows(const Plan *plan)
{
	const Const *count =
		IsA(plan, Limit) ? (const Const *) ((const Limit *) plan)->limitCount : NULL;

	if (IsA(plan, Agg))
		return ((const Agg *) plan)->aggstrategy != AGG_PLAIN ||
			   ((const Agg *) plan)->groupingSets != NIL;
	return IsA(plan, Group) || IsA(plan, Unique) || IsA(plan, WindowAgg) || IsA(plan, SetOp) ||
		   (count != NULL && IsA(count, Const) && DatumGetInt64(count->constvalue) == 1);
}

static bool
is_below_grouping(const DppNode *node)
{
	for (node = node->parent; node != NULL; node = node->parent)
		if (may_group_rows(node->plan))
			return true;
	return false;
}

/*
 * Takes the hints out of the quals of the finished plan.
 *
 * The server moves a condition on a grouping column below the grouping, as it then removes
 * whole groups.  A hint that removed only some rows would leave half a group, which
 * "HAVING count(*) < 50" lets through.  So there it stays, and so does one in HAVING itself, of
 * which a copy may have emptied the group.  All stay beside a security-barrier view, from which
 * a false one could otherwise pick rows by a column that the view masks.
 */
void
dpp_remove_hints(DppPlanner *planner)
{
	foreach_ptr(DppNode, node, dpp_has_barrier(planner->scanned) ? NIL : planner->nodes)
	{
		if (IsA(node->plan, Agg) || IsA(node->plan, Result) || is_below_grouping(node))
			continue;
		node->plan->qual = without_hints(node->plan->qual);
		if (dpp_is_join(node->plan))
			((Join *) node->plan)->joinqual = without_hints(((Join *) node->plan)->joinqual);
	}
}
