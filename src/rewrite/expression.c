/*
 * expression.c
 *	  Searching, changing and printing expression trees.
 *
 * These are the tree walks that the layers above share.  For example, a conjunct
 * on a table is restated for a partition whose columns lie in another order with
 * dpp_translate_columns().  Each takes linear time, and none changes its input.
 */
#include "postgres.h"

#include "access/transam.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

static bool
reads_row_walker(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varno != DPP_SOURCE_VAR;

	/* count(*) names no column, but only the node that has the rows can compute it. */
	if (IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, GroupingFunc))
		return true;
	return expression_tree_walker(node, reads_row_walker, NULL);
}

/* Does the expression read a column of the filtered table?  If not, it is a value. */
bool
dpp_reads_row(Node *node)
{
	return reads_row_walker(node, NULL);
}

/* The state of dpp_find_nodes(). */
typedef struct Search
{
	NodeTag tag;
	List *found;
} Search;

static bool
search_walker(Node *node, void *arg)
{
	Search *search = arg;

	if (node == NULL)
		return false;
	if (nodeTag(node) == search->tag)
		search->found = lappend(search->found, node);
	return expression_tree_walker(node, search_walker, search);
}

/* All nodes of one type in an expression, outer ones first. */
List *
dpp_find_nodes(Node *node, NodeTag tag)
{
	Search search = {tag, NIL};

	search_walker(node, &search);
	return search.found;
}

/* The numbers of the filtered table's ordinary columns. */
Bitmapset *
dpp_columns_read(Node *node)
{
	Bitmapset *columns = NULL;

	foreach_node(Var, var, dpp_find_nodes(node, T_Var))
		if (var->varno != DPP_SOURCE_VAR && var->varattno > 0)
			columns = bms_add_member(columns, var->varattno);
	return columns;
}

/* Does the expression read a row as a whole, as "s IS NULL" does?  Only its own scan can. */
bool
dpp_reads_whole_row(Node *node)
{
	foreach_node(Var, var, dpp_find_nodes(node, T_Var))
		if (var->varattno == InvalidAttrNumber)
			return true;
	return false;
}

/* The executor parameters that an expression reads. */
Bitmapset *
dpp_exec_params(Node *node)
{
	List *found = dpp_find_nodes(node, T_Param);
	Bitmapset *params = NULL;

	foreach_node(Param, param, found)
		if (param->paramkind == PARAM_EXEC)
			params = bms_add_member(params, param->paramid);
	list_free(found);
	return params;
}

/* The function that an expression calls, and its arguments; InvalidOid if it calls none. */
Oid
dpp_called_function(Expr *expr, List **args)
{
	if (IsA(expr, FuncExpr))
	{
		*args = ((FuncExpr *) expr)->args;
		return ((FuncExpr *) expr)->funcid;
	}
	if (!IsA(expr, OpExpr))
		return InvalidOid;
	*args = ((OpExpr *) expr)->args;
	set_opfuncid((OpExpr *) expr);
	return ((OpExpr *) expr)->opfuncid;
}

/* Looks through casts that leave the value as it is, such as from varchar to text. */
Expr *
dpp_strip_relabel(Expr *expr)
{
	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	return expr;
}

/* The state of dpp_replace_nodes(). */
typedef struct Replacement
{
	NodeTag tag;
	Expr *(*replace)(Expr *node, void *arg);
	void *arg;
	bool failed;
} Replacement;

static Node *
replace_mutator(Node *node, void *arg)
{
	Replacement *replacement = arg;

	if (node == NULL)
		return NULL;
	if (nodeTag(node) != replacement->tag)
		return expression_tree_mutator(node, replace_mutator, replacement);

	Node *result = (Node *) replacement->replace((Expr *) node, replacement->arg);

	replacement->failed |= result == NULL;
	return result != NULL ? result : node;
}

/* Copies an expression with all nodes of one type replaced.  NULL if "replace" returns NULL. */
Expr *
dpp_replace_nodes(Expr *expr, NodeTag tag, Expr *(*replace)(Expr *node, void *arg), void *arg)
{
	Replacement replacement = {tag, replace, arg, false};
	Node *result = replace_mutator((Node *) expr, &replacement);

	return replacement.failed ? NULL : (Expr *) result;
}

/* The members of a table's hierarchy agree on the names of columns, not on their numbers. */
AttrNumber
dpp_same_column(TupleDesc from, AttrNumber column, TupleDesc to)
{
	if (column <= 0)
		return InvalidAttrNumber;
	Assert(column <= from->natts);

	const char *name = NameStr(TupleDescAttr(from, column - 1)->attname);

	for (int i = 0; i < to->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(to, (column - 1 + i) % to->natts);

		if (!attribute->attisdropped && strcmp(NameStr(attribute->attname), name) == 0)
			return attribute->attnum;
	}
	return InvalidAttrNumber;
}

/* The state of dpp_translate_columns(). */
typedef struct Translation
{
	TupleDesc from;
	TupleDesc to;
	int varno;
} Translation;

/* The same column of the other table, or NULL. */
static Expr *
translate_column(Expr *node, void *arg)
{
	Translation *translation = arg;
	Var *var = (Var *) node;
	AttrNumber column = dpp_same_column(translation->from, var->varattno, translation->to);

	if (column == InvalidAttrNumber)
		return NULL;
	return (Expr *) makeVar(translation->varno, column, var->vartype, var->vartypmod,
							var->varcollid, 0);
}

/* Restates an expression for another member of a hierarchy.  NULL if that lacks a column. */
Expr *
dpp_translate_columns(Expr *expr, TupleDesc from, TupleDesc to, int varno)
{
	Translation translation = {from, to, varno};

	return dpp_replace_nodes(expr, T_Var, translate_column, &translation);
}

/* "arg IS TRUE", or another BooleanTest. */
Expr *
dpp_make_test(Expr *arg, BoolTestType outcome)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = arg;
	test->booltesttype = outcome;
	test->location = -1;
	return (Expr *) test;
}

/* "left op right", ready to be executed. */
Expr *
dpp_make_comparison(Oid opno, Expr *left, Expr *right, Oid collation)
{
	Expr *result = make_opclause(opno, BOOLOID, false, left, right, InvalidOid, collation);

	set_opfuncid((OpExpr *) result);
	return result;
}

/* Prints a conjunct in normal form. */
char *
dpp_deparse(Expr *expr, List *context, bool qualify)
{
	if (IsA(expr, BooleanTest) && ((BooleanTest *) expr)->booltesttype == IS_TRUE)
		expr = ((BooleanTest *) expr)->arg;

	if (dpp_is_match((Node *) expr))
		return psprintf("(%s IN filter %d)",
						deparse_expression((Node *) dpp_match(expr).key, context, qualify, false),
						dpp_match(expr).filter);
	if (!is_andclause(expr) && !is_orclause(expr))
		return deparse_expression((Node *) expr, context, qualify, false);

	StringInfoData text;

	initStringInfo(&text);
	foreach_ptr(Expr, arg, ((BoolExpr *) expr)->args)
	{
		appendStringInfoString(&text, text.len == 0 ? "(" : is_andclause(expr) ? " AND " : " OR ");
		appendStringInfoString(&text, dpp_deparse(arg, context, qualify));
	}
	appendStringInfoChar(&text, ')');
	return text.data;
}

/* The expression behind an output column; NULL for a whole row or a system column. */
static Expr *
output_column(Expr *node, void *targetlist)
{
	Var *var = (Var *) node;

	if (var->varattno <= 0 || var->varattno > list_length(targetlist))
		return NULL;
	return ((TargetEntry *) list_nth(targetlist, var->varattno - 1))->expr;
}

/* Restates an expression on a node's output as one on its input. */
Expr *
dpp_through_targetlist(Expr *expr, List *targetlist)
{
	return dpp_replace_nodes(expr, T_Var, output_column, targetlist);
}

/* A copy of a Var, with varnos[1] in the place of varnos[0]. */
static Expr *
change_varno(Expr *node, void *arg)
{
	const int *varnos = arg;
	Var *var = (Var *) node;

	return (Expr *) makeVar(var->varno == varnos[0] ? varnos[1] : var->varno, var->varattno,
							var->vartype, var->vartypmod, var->varcollid, 0);
}

/* A copy of the expression in which the Vars of one varno have another. */
Expr *
dpp_with_varno(Expr *expr, int from, int to)
{
	int varnos[] = {from, to};

	return dpp_replace_nodes(expr, T_Var, change_varno, varnos);
}

/* Does the expression have Vars, and all with this varno? */
bool
dpp_reads_only(Node *expr, int varno)
{
	List *vars = dpp_find_nodes(expr, T_Var);

	foreach_node(Var, var, vars)
		if (var->varno != varno)
			return false;
	return vars != NIL;
}

static bool
omits_arguments(Node *node, void *only_of_users)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, omits_arguments, only_of_users,
								 QTW_IGNORE_JOINALIASES);

	const FuncExpr *call = (const FuncExpr *) node;

	if (IsA(node, FuncExpr) && (call->funcid >= FirstGenbkiObjectId || !*(bool *) only_of_users) &&
		list_length(call->args) < get_func_nargs(call->funcid))
		return true;
	return expression_tree_walker(node, omits_arguments, only_of_users);
}

/*
 * Does a call in an expression or a query leave out default arguments?  Only the planner adds
 * them.  Until then make_interval(1) would read stray memory, and nobody sees a volatile one.
 */
bool
dpp_omits_arguments(Node *node, bool only_of_users)
{
	return omits_arguments(node, &only_of_users);
}
