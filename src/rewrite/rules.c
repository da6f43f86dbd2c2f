/*
 * rules.c
 *	  The rewriter's table of rules, and those of three-valued logic.
 *
 * Every rule keeps the value of the expression, NULL included, so rules may
 * apply anywhere and in any order.  The logical ones move the BooleanTest at a
 * predicate's root down to its atoms:
 *
 *	   (NOT (a < 1 OR b = 2)) IS TRUE   =>   (a < 1) IS FALSE AND (b = 2) IS FALSE
 *
 * A rule returns the new expression, or NULL if it does not apply.  It never
 * changes its input, whose parts may occur elsewhere too.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

/* Comparing each operand with all others would take quadratic time, and a repeated one is harmless. */
#define MAX_COMPARED_OPERANDS 4

/* For each outcome, the values that have it. */
static const struct
{
	bool when_true;
	bool when_false;
	bool when_null;
	BoolTestType under_not;
} outcomes[] = {
	[IS_TRUE] = {true, false, false, IS_FALSE},
	[IS_NOT_TRUE] = {false, true, true, IS_NOT_FALSE},
	[IS_FALSE] = {false, true, false, IS_TRUE},
	[IS_NOT_FALSE] = {true, false, true, IS_NOT_TRUE},
	[IS_UNKNOWN] = {false, false, true, IS_UNKNOWN},
	[IS_NOT_UNKNOWN] = {true, true, false, IS_NOT_UNKNOWN},
};

/* Does a boolean with this value pass the test? */
bool
dpp_outcome_holds(BoolTestType outcome, bool value, bool isnull)
{
	if (isnull)
		return outcomes[outcome].when_null;
	return value ? outcomes[outcome].when_true : outcomes[outcome].when_false;
}

/* Is it this constant, and not NULL? */
static bool
is_constant(Expr *expr, bool value)
{
	return IsA(expr, Const) && !((Const *) expr)->constisnull &&
		   DatumGetBool(((Const *) expr)->constvalue) == value;
}

/* "b IS NULL" is "b IS UNKNOWN", which the other rules can move further down. */
static Expr *
null_test_of_boolean(Expr *expr)
{
	NullTest *test = (NullTest *) expr;

	if (exprType((Node *) test->arg) != BOOLOID)
		return NULL;
	return dpp_make_test(test->arg, test->nulltesttype == IS_NULL ? IS_UNKNOWN : IS_NOT_UNKNOWN);
}

/*
 * De Morgan's laws.  An AND is true if all operands are, and false if any is;
 * likewise it is not false if none is, and not true if any is not.  An OR is the
 * other way round.
 */
static Expr *
test_through_logic(Expr *expr)
{
	BoolTestType outcome = ((BooleanTest *) expr)->booltesttype;
	BoolExpr *arg = (BoolExpr *) ((BooleanTest *) expr)->arg;

	if (!IsA(arg, BoolExpr))
		return NULL;
	if (arg->boolop == NOT_EXPR)
		return dpp_make_test(linitial(arg->args), outcomes[outcome].under_not);
	if (outcome == IS_UNKNOWN)
		return make_andclause(list_make2(dpp_make_test((Expr *) arg, IS_NOT_TRUE),
										 dpp_make_test((Expr *) arg, IS_NOT_FALSE)));
	if (outcome == IS_NOT_UNKNOWN)
		return make_orclause(list_make2(dpp_make_test((Expr *) arg, IS_TRUE),
										dpp_make_test((Expr *) arg, IS_FALSE)));

	List *tests = NIL;

	foreach_ptr(Expr, operand, arg->args)
		tests = lappend(tests, dpp_make_test(operand, outcome));
	return (arg->boolop == AND_EXPR) == outcomes[outcome].when_true ? make_andclause(tests) :
																	  make_orclause(tests);
}

/* A test is never NULL, so a test of it is that test, its opposite, or constant. */
static Expr *
test_of_test(Expr *expr)
{
	BoolTestType outcome = ((BooleanTest *) expr)->booltesttype;
	BooleanTest *arg = (BooleanTest *) ((BooleanTest *) expr)->arg;

	if (!IsA(arg, BooleanTest))
		return NULL;
	if (outcomes[outcome].when_true == outcomes[outcome].when_false)
		return (Expr *) makeBoolConst(outcomes[outcome].when_true, false);
	if (outcomes[outcome].when_true)
		return (Expr *) arg;

	static const BoolTestType opposites[] = {
		[IS_TRUE] = IS_NOT_TRUE,   [IS_NOT_TRUE] = IS_TRUE,		  [IS_FALSE] = IS_NOT_FALSE,
		[IS_NOT_FALSE] = IS_FALSE, [IS_UNKNOWN] = IS_NOT_UNKNOWN, [IS_NOT_UNKNOWN] = IS_UNKNOWN};

	return dpp_make_test(arg->arg, opposites[arg->booltesttype]);
}

/*
 * (CASE WHEN c THEN a ELSE b END) IS TRUE is "c IS TRUE AND a IS TRUE OR c IS NOT
 * TRUE AND b IS TRUE".  The ELSE is also taken if c is NULL, so "c IS FALSE" would
 * lose rows.
 */
static Expr *
test_through_case(Expr *expr)
{
	BoolTestType outcome = ((BooleanTest *) expr)->booltesttype;
	CaseExpr *arg = (CaseExpr *) ((BooleanTest *) expr)->arg;

	if (!IsA(arg, CaseExpr) || arg->arg != NULL || list_length(arg->args) != 1)
		return NULL;

	CaseWhen *when = linitial(arg->args);

	return make_orclause(
		list_make2(make_andclause(list_make2(dpp_make_test(when->expr, IS_TRUE),
											 dpp_make_test(when->result, outcome))),
				   make_andclause(list_make2(dpp_make_test(when->expr, IS_NOT_TRUE),
											 dpp_make_test(arg->defresult, outcome)))));
}

/* A CASE whose condition is constant, or whose branches are the same, is one of its branches. */
static Expr *
unreachable_branch(Expr *expr)
{
	CaseExpr *node = (CaseExpr *) expr;
	CaseWhen *when = linitial(node->args);

	if (node->arg != NULL || list_length(node->args) != 1)
		return NULL;
	if (IsA(when->expr, Const))
		return is_constant(when->expr, true) ? when->result : node->defresult;
	return equal(when->result, node->defresult) ? when->result : NULL;
}

/* Adds an operand of an AND or OR, unless it repeats one of the first few. */
static List *
add_operand(List *args, Expr *arg)
{
	for (int i = 0; i < Min(list_length(args), MAX_COMPARED_OPERANDS); i++)
		if (equal(list_nth(args, i), arg))
			return args;
	return lappend(args, arg);
}

/* Flattens AND and OR, and removes their constant and repeated operands. */
Expr *
dpp_rule_simplify_logic(Expr *expr)
{
	BoolExpr *node = (BoolExpr *) expr;
	bool decisive = node->boolop == OR_EXPR;
	bool flattened = false;
	List *args = NIL;

	if (node->boolop == NOT_EXPR)
		return NULL;
	foreach_ptr(Expr, arg, node->args)
	{
		if (is_constant(arg, decisive))
			return arg;
		if (IsA(arg, BoolExpr) && ((BoolExpr *) arg)->boolop == node->boolop)
		{
			foreach_ptr(Expr, inner, ((BoolExpr *) arg)->args)
				args = add_operand(args, inner);
			flattened = true;
		}
		else if (!is_constant(arg, !decisive))
			args = add_operand(args, arg);
	}

	if (list_length(args) <= 1)
		return args != NIL ? linitial(args) : (Expr *) makeBoolConst(!decisive, false);
	if (!flattened && list_length(args) == list_length(node->args))
		return NULL;
	return makeBoolExpr(node->boolop, args, -1);
}

/* The first rule that fits a node is applied.  The list ends with a row without a name. */
const DppRule dpp_rules[] = {
	{"coalesce", T_CoalesceExpr, dpp_rule_coalesce},
	{"nullif", T_NullIfExpr, dpp_rule_nullif},
	{"simple case", T_CaseExpr, dpp_rule_simple_case},
	{"unreachable branch", T_CaseExpr, unreachable_branch},
	{"greatest and least", T_MinMaxExpr, dpp_rule_greatest},
	{"is distinct from", T_DistinctExpr, dpp_rule_distinct},
	{"orafce", T_FuncExpr, dpp_rule_orafce},
	{"row comparison", T_RowCompareExpr, dpp_rule_row_comparison},
	{"lift case", T_Invalid, dpp_rule_lift_case},
	{"commute", T_OpExpr, dpp_rule_commute},
	{"comparison of greatest or least", T_OpExpr, dpp_rule_compare_greatest},
	{"common type", T_OpExpr, dpp_rule_common_type},
	{"widened integer", T_Invalid, dpp_rule_widened_integer},
	{"list of columns", T_ScalarArrayOpExpr, dpp_rule_spell_out_list},
	{"common type of a list", T_ScalarArrayOpExpr, dpp_rule_common_type},
	{"null test of a boolean", T_NullTest, null_test_of_boolean},
	{"test through logic", T_BooleanTest, test_through_logic},
	{"test of a test", T_BooleanTest, test_of_test},
	{"test through case", T_BooleanTest, test_through_case},
	{"simplify logic", T_BoolExpr, dpp_rule_simplify_logic},
	{NULL},
};
