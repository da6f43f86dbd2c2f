/*
 * conditionals.c
 *	  Rules that spell every conditional as a searched CASE, and move it up.
 *
 * For example, "coalesce(day, $1) = $2" goes through
 *
 *	   (CASE WHEN day IS NOT NULL THEN day ELSE $1 END) = $2
 *	   CASE WHEN day IS NOT NULL THEN day = $2 ELSE $1 = $2 END
 *
 * and rules.c turns that into ANDs and ORs.  A rule returns an expression with
 * the same value, or NULL if it does not apply.  Several repeat an argument, which
 * is sound as dpp_derive() takes no predicate with a volatile function.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

/* CASE WHEN condition THEN chosen ELSE otherwise END, of the type of "model". */
static Expr *
make_case(Expr *model, Expr *condition, Expr *chosen, Expr *otherwise)
{
	CaseWhen *when = makeNode(CaseWhen);
	CaseExpr *result = makeNode(CaseExpr);

	when->expr = condition;
	when->result = chosen;
	when->location = result->location = -1;
	result->casetype = exprType((Node *) model);
	result->casecollid = exprCollation((Node *) model);
	result->args = list_make1(when);
	result->defresult = otherwise;
	return (Expr *) result;
}

/* "arg IS [NOT] NULL", of the value itself even if that is a row. */
static Expr *
make_null_test(Expr *arg, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = arg;
	test->nulltesttype = type;
	test->location = -1;
	return (Expr *) test;
}

/* A NULL of the type of "model". */
static Expr *
make_null(Expr *model)
{
	return (Expr *) makeNullConst(exprType((Node *) model), -1, exprCollation((Node *) model));
}

/* The first argument that is not NULL, as nested CASEs. */
static Expr *
first_not_null(Expr *model, List *args)
{
	Expr *result = llast(args);

	for (int i = list_length(args) - 2; i >= 0; i--)
		result = make_case(model, make_null_test(list_nth(args, i), IS_NOT_NULL), list_nth(args, i),
						   result);
	return result;
}

/* COALESCE(a, b) is CASE WHEN a IS NOT NULL THEN a ELSE b END. */
Expr *
dpp_rule_coalesce(Expr *expr)
{
	return first_not_null(expr, ((CoalesceExpr *) expr)->args);
}

/* NULLIF(a, b) is CASE WHEN a = b THEN NULL ELSE a END. */
Expr *
dpp_rule_nullif(Expr *expr)
{
	NullIfExpr *op = (NullIfExpr *) expr;
	Expr *value = linitial(op->args);

	return make_case(expr, dpp_make_comparison(op->opno, value, lsecond(op->args), op->inputcollid),
					 make_null(expr), value);
}

/* A WHEN of a simple CASE is "placeholder = value", perhaps with casts of the placeholder. */
static Expr *
fill_placeholder(Expr *expr, Expr *value)
{
	if (IsA(expr, CaseTestExpr))
		return value;

	Expr *copy = copyObject(expr);
	Expr **first;

	if (IsA(copy, OpExpr))
		first = (Expr **) &linitial(((OpExpr *) copy)->args);
	else if (IsA(copy, FuncExpr) && ((FuncExpr *) copy)->args != NIL)
		first = (Expr **) &linitial(((FuncExpr *) copy)->args);
	else if (IsA(copy, RelabelType))
		first = &((RelabelType *) copy)->arg;
	else
		return NULL;

	*first = fill_placeholder(*first, value);
	return *first != NULL ? copy : NULL;
}

/* Also splits a CASE with several branches, so that other rules see only one. */
Expr *
dpp_rule_simple_case(Expr *expr)
{
	CaseExpr *node = (CaseExpr *) expr;
	Expr *result = node->defresult;

	if (node->arg == NULL && list_length(node->args) == 1)
		return NULL;
	for (int i = list_length(node->args) - 1; i >= 0; i--)
	{
		CaseWhen *when = list_nth(node->args, i);
		Expr *condition = node->arg != NULL ? fill_placeholder(when->expr, node->arg) : when->expr;

		if (condition == NULL)
			return NULL;
		result = make_case(expr, condition, when->result, result);
	}
	return result;
}

/* Does more than one argument read the row? */
static bool
has_several_terms(const MinMaxExpr *node)
{
	int count = 0;

	foreach_ptr(Node, arg, node->args)
		count += dpp_reads_row(arg);
	return count > 1;
}

/* The greatest or least of some arguments, as a list of at most one. */
static List *
best_of(const MinMaxExpr *model, List *args)
{
	if (list_length(args) <= 1)
		return args;

	MinMaxExpr *node = makeNode(MinMaxExpr);

	*node = *model;
	node->args = args;
	return list_make1(node);
}

/* GREATEST and LEAST ignore NULLs, and return the first of equal values. */
Expr *
dpp_rule_greatest(Expr *expr)
{
	MinMaxExpr *node = (MinMaxExpr *) expr;
	TypeCacheEntry *type = lookup_type_cache(node->minmaxtype, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	Oid beats = node->op == IS_GREATEST ? type->gt_opr : type->lt_opr;

	if (!OidIsValid(beats) || has_several_terms(node) || !dpp_reads_row((Node *) node))
		return NULL;

	/* Each step copies the best so far, so the values on either side of the term count as one. */
	int term = 0;

	while (!dpp_reads_row(list_nth(node->args, term)))
		term++;

	List *args = best_of(node, list_truncate(list_copy(node->args), term));

	args = list_concat(lappend(args, list_nth(node->args, term)),
					   best_of(node, list_copy_tail(node->args, term + 1)));

	Expr *best = linitial(args);

	for (int i = 1; i < list_length(args); i++)
	{
		Expr *next = list_nth(args, i);
		Expr *wins =
			make_orclause(list_make2(make_null_test(best, IS_NULL),
									 dpp_make_comparison(beats, next, best, node->inputcollid)));

		best = make_case(expr, wins, next, best);
	}
	return best;
}

/* Where neither is NULL, GREATEST(a, b) < x is a < x AND b < x, and the others likewise. */
Expr *
dpp_rule_compare_greatest(Expr *expr)
{
	OpExpr *op = (OpExpr *) expr;
	MinMaxExpr *node = linitial(op->args);

	if (list_length(op->args) != 2 || !IsA(node, MinMaxExpr) || list_length(node->args) < 2 ||
		node->inputcollid != op->inputcollid || dpp_reads_row(lsecond(op->args)))
		return NULL;

	Oid family = lookup_type_cache(node->minmaxtype, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	int strategy = get_op_opfamily_strategy(op->opno, family);
	Expr *value = lsecond(op->args);
	Oid left;
	Oid right;

	op_input_types(op->opno, &left, &right);

	Oid at_most = get_opfamily_member(family, left, right, BTLessEqualStrategyNumber);
	Oid at_least = get_opfamily_member(family, left, right, BTGreaterEqualStrategyNumber);

	/* A local time can be later than another, and yet the earlier instant. */
	if (strategy == InvalidStrategy || !OidIsValid(at_most) || !OidIsValid(at_least) ||
		op_volatile(op->opno) != PROVOLATILE_IMMUTABLE)
		return NULL;
	if (strategy == BTEqualStrategyNumber)
		return make_andclause(
			list_make2(dpp_make_comparison(at_most, (Expr *) node, value, op->inputcollid),
					   dpp_make_comparison(at_least, (Expr *) node, value, op->inputcollid)));

	Expr *first = linitial(node->args);
	Expr *rest = linitial(best_of(node, list_copy_tail(node->args, 1)));
	List *tests = list_make2(dpp_make_comparison(op->opno, first, value, op->inputcollid),
							 dpp_make_comparison(op->opno, rest, value, op->inputcollid));
	bool needs_all = (node->op == IS_GREATEST) == (strategy < BTEqualStrategyNumber);

	return make_case(expr, make_null_test(first, IS_NULL), lsecond(tests),
					 make_case(expr, make_null_test(rest, IS_NULL), linitial(tests),
							   needs_all ? make_andclause(tests) : make_orclause(tests)));
}

/* CASE WHEN right IS NULL THEN left IS NOT NULL ELSE left IS NULL OR NOT left = right END. */
static Expr *
make_distinct(Oid equality, Expr *left, Expr *right, Oid collation)
{
	Expr *differs = make_notclause(dpp_make_comparison(equality, left, right, collation));

	return make_case(differs, make_null_test(right, IS_NULL), make_null_test(left, IS_NOT_NULL),
					 make_orclause(list_make2(make_null_test(left, IS_NULL), differs)));
}

/* Spells out IS DISTINCT FROM. */
Expr *
dpp_rule_distinct(Expr *expr)
{
	DistinctExpr *op = (DistinctExpr *) expr;

	return make_distinct(op->opno, linitial(op->args), lsecond(op->args), op->inputcollid);
}

/* decode(value, search, result, ... [, default]), in which NULL equals NULL. */
static Expr *
expand_decode(FuncExpr *call)
{
	int nargs = list_length(call->args);
	Expr *value = linitial(call->args);
	Expr *result = nargs % 2 == 0 ? llast(call->args) : make_null((Expr *) call);
	Oid equality = lookup_type_cache(exprType((Node *) value), TYPECACHE_EQ_OPR)->eq_opr;

	if (!OidIsValid(equality))
		return NULL;
	for (int i = nargs - (nargs % 2 == 0 ? 3 : 2); i > 0; i -= 2)
		result =
			make_case((Expr *) call,
					  make_distinct(equality, value, list_nth(call->args, i), call->inputcollid),
					  result, list_nth(call->args, i + 1));
	return result;
}

/* The C symbol behind a function of the orafce library, or NULL. */
static char *
orafce_symbol(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	char *symbol = NULL;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		return NULL;

	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);

	if (form->prolang == ClanguageId && !form->proisstrict &&
		strcmp(TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_probin, &isnull)),
			   "$libdir/orafce") == 0)
		symbol = TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
	ReleaseSysCache(tuple);
	return symbol;
}

/* Spells out orafce's nvl(), nvl2() and decode(), which are known by their C symbols. */
Expr *
dpp_rule_orafce(Expr *expr)
{
	FuncExpr *call = (FuncExpr *) expr;
	char *symbol = call->funcid >= FirstNormalObjectId ? orafce_symbol(call->funcid) : NULL;
	int nargs = list_length(call->args);

	if (symbol == NULL)
		return NULL;
	if (strcmp(symbol, "ora_nvl") == 0 && nargs == 2)
		return first_not_null(expr, call->args);
	if (strcmp(symbol, "ora_nvl2") == 0 && nargs == 3)
		return make_case(expr, make_null_test(linitial(call->args), IS_NOT_NULL),
						 lsecond(call->args), lthird(call->args));
	if (strcmp(symbol, "ora_decode") == 0 && nargs >= 3)
		return expand_decode(call);
	return NULL;
}

/* Where a node keeps its n-th argument, or NULL if it has none or does not always evaluate it. */
static Expr **
argument(Expr *expr, int n)
{
	List *args;

	switch (nodeTag(expr))
	{
		case T_RelabelType:
			return n == 0 ? &((RelabelType *) expr)->arg : NULL;
		case T_CoerceViaIO:
			return n == 0 ? &((CoerceViaIO *) expr)->arg : NULL;
		case T_NullTest:
			return n == 0 ? &((NullTest *) expr)->arg : NULL;
		case T_FuncExpr:
			args = ((FuncExpr *) expr)->args;
			break;
		case T_OpExpr:
			args = ((OpExpr *) expr)->args;
			break;
		case T_ScalarArrayOpExpr:
			args = ((ScalarArrayOpExpr *) expr)->args;
			break;
		default:
			return NULL;
	}
	return n < list_length(args) ? (Expr **) &lfirst(list_nth_cell(args, n)) : NULL;
}

/* A mutator that changes nothing. */
static Node *
keep_node(Node *node, void *unused)
{
	return node;
}

/* A mutator that copies a node's lists, but not their members. */
static Node *
copy_lists(Node *node, void *unused)
{
	return node != NULL && IsA(node, List) ? expression_tree_mutator(node, keep_node, NULL) : node;
}

/* A shallow copy of the node, with another n-th argument. */
static Expr *
with_argument(Expr *expr, int n, Expr *value)
{
	Expr *copy = (Expr *) expression_tree_mutator((Node *) expr, copy_lists, NULL);
	Expr **place = argument(copy, n);

	if (place != NULL)
		*place = value;
	return copy;
}

/* A user's function is not given an argument that no row may give it. */
static bool
calls_user_function(Expr *expr)
{
	if (IsA(expr, FuncExpr))
		return ((FuncExpr *) expr)->funcid >= FirstGenbkiObjectId;

	Oid opno = InvalidOid;

	if (IsA(expr, OpExpr))
		opno = ((OpExpr *) expr)->opno;
	else if (IsA(expr, ScalarArrayOpExpr))
		opno = ((ScalarArrayOpExpr *) expr)->opno;
	return opno >= FirstGenbkiObjectId && !dpp_is_btree_operator(opno);
}

/* f(CASE WHEN c THEN a ELSE b END) is CASE WHEN c THEN f(a) ELSE f(b) END. */
Expr *
dpp_rule_lift_case(Expr *expr)
{
	Expr **place;

	for (int n = 0; (place = argument(expr, n)) != NULL; n++)
	{
		CaseExpr *inner = (CaseExpr *) *place;

		if (!IsA(inner, CaseExpr) || inner->arg != NULL || list_length(inner->args) != 1 ||
			!dpp_reads_row((Node *) inner) || calls_user_function(expr))
			continue;

		CaseWhen *when = linitial(inner->args);

		return make_case(expr, when->expr, with_argument(expr, n, when->result),
						 with_argument(expr, n, inner->defresult));
	}
	return NULL;
}

/* (a, b) > (x, y) is CASE WHEN a = x THEN b > y ELSE a > x END. */
Expr *
dpp_rule_row_comparison(Expr *expr)
{
	RowCompareExpr *row = (RowCompareExpr *) expr;
	Expr *result = NULL;

	for (int i = list_length(row->opnos) - 1; i >= 0; i--)
	{
		Oid opno = list_nth_oid(row->opnos, i);
		Oid collation = list_nth_oid(row->inputcollids, i);
		Expr *left = list_nth(row->largs, i);
		Expr *right = list_nth(row->rargs, i);
		Expr *decides = dpp_make_comparison(opno, left, right, collation);
		Oid left_type;
		Oid right_type;

		op_input_types(opno, &left_type, &right_type);

		Oid equality = get_opfamily_member(list_nth_oid(row->opfamilies, i), left_type, right_type,
										   BTEqualStrategyNumber);

		if (!OidIsValid(equality) ||
			dpp_opfamily_contradicts_itself(list_nth_oid(row->opfamilies, i), collation))
			return NULL;
		result = result == NULL ?
					 decides :
					 make_case(expr, dpp_make_comparison(equality, left, right, collation), result,
							   decides);
	}
	return result;
}
