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
#include "pg_dpp/executor/outdated.h"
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

/* What a query holds that matters for its hints. */
typedef struct Search
{
	List *calls;
	bool has_full_join;
	bool has_outer_join;
	bool locks_rows;
	bool is_fetched; /* a write runs to its end at once */
	List *params;
} Search;

/* Finds the calls among the top-level conjuncts of a qual. */
static void
search_conjuncts(Search *search, Node *qual)
{
	if (is_andclause(qual))
	{
		foreach_ptr(Node, arg, ((BoolExpr *) qual)->args)
			search_conjuncts(search, arg);
	}
	else if (qual != NULL && is_call_of(qual, "optional_support") &&
			 !contain_volatile_functions(qual))
		search->calls = lappend(search->calls, qual);
}

/* Might the node bring in a type or a collation that no table of a prepared statement keeps from being dropped? */
static bool
names_type(const Node *node)
{
	return IsA(node, Const) || IsA(node, Param) || IsA(node, CollateExpr) ||
		   IsA(node, RelabelType) || IsA(node, CoerceViaIO) || IsA(node, CoerceToDomain) ||
		   IsA(node, ArrayExpr) || IsA(node, RowExpr);
}

/* Stops at a call of set_config() or statement_timestamp(), and at what has been dropped. */
static bool
search_walker(Node *node, void *arg)
{
	Search *search = arg;

	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) &&
		(((FuncExpr *) node)->funcid == F_SET_CONFIG ||
		 (search->is_fetched && ((FuncExpr *) node)->funcid == F_STATEMENT_TIMESTAMP)))
		return true;
	if (names_type(node) && dpp_has_dropped_type(node))
		return true;
	if (IsA(node, Query))
	{
		search->locks_rows |= ((Query *) node)->rowMarks != NIL;
		search_conjuncts(search, ((Query *) node)->havingQual);
		return query_tree_walker((Query *) node, search_walker, arg, QTW_IGNORE_JOINALIASES);
	}
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN)
		search->params = lappend(search->params, node);
	else if (IsA(node, FromExpr))
		search_conjuncts(search, ((FromExpr *) node)->quals);
	else if (IsA(node, JoinExpr))
	{
		search->has_full_join |= ((JoinExpr *) node)->jointype == JOIN_FULL;
		search->has_outer_join |= ((JoinExpr *) node)->jointype != JOIN_INNER;
		search_conjuncts(search, ((JoinExpr *) node)->quals);
	}
	return expression_tree_walker(node, search_walker, arg);
}

/*
 * Makes a call one of the marker, which the planner does not reduce.  False if there is none.
 * The marker counts as able to fail.  That is what gets a gate for a hint which a filter takes
 * below a grouping, where the hint itself will not be left to discard half a group.
 */
static bool
mark_call(FuncExpr *call)
{
	Oid argument_type = BOOLOID;
	Oid marker =
		GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("optional_conjunct"),
						PointerGetDatum(buildoidvector(&argument_type, 1)),
						ObjectIdGetDatum(get_func_namespace(call->funcid)));

	if (OidIsValid(marker))
		call->funcid = marker;
	return OidIsValid(marker);
}

/*
 * Marks the hints in a query that is yet to be planned, and notes its parameters.  Returns false
 * if it calls set_config().  A stable function may then change its result within
 * the statement, so that no filter is safe.  statement_timestamp() does so with each fetch.
 * And we would look up a dropped type or collation where the server need not.
 *
 * A marked hint does not turn an outer join into an inner one.  The server may need that to
 * plan a full join at all, or to lock a row, so there hints stay ordinary conditions.
 */
bool
dpp_mark_hints(DppPlanner *planner, Query *query)
{
	Search search = {.is_fetched = query->commandType == CMD_SELECT};

	if (search_walker((Node *) query, &search))
		return false;
	planner->params = search.params;
	if (search.has_full_join || (search.has_outer_join && search.locks_rows))
		return true;
	foreach_node(FuncExpr, call, search.calls)
		planner->has_hints |= mark_call(call);
	return true;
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
			predicates = lappend(
				predicates, dpp_make_restriction(root, predicate, restriction->security_level));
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
