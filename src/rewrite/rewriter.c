/*
 * rewriter.c
 *	  Applying the rules until none fits, and keeping what consumers can use.
 *
 * Rules are tried bottom-up, and only on nodes that read the row.  A value
 * stays whole, so it is as lazy as it was written.  The result has no NOT, so
 * replacing any part of it by TRUE gives a conjunct that the predicate implies.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

/* Rules copy branches, so a predicate can grow without end.  This many nodes are visited. */
#define MAX_VISITS 10000
/* Nor is a deeper tree entered: the stock server's stack must still suffice. */
#define MAX_DEPTH 100

typedef struct Rewriter
{
	List *opaque; /* expressions to leave as they are */
	int visits;
	int depth;
} Rewriter;

/* Unlike eval_const_expressions(), this pins no catalog entry while a function runs. */
static void
evaluate_constant(void *arg)
{
	Node **node = arg;

	*node = (Node *) evaluate_expr((Expr *) *node, exprType(*node), exprTypmod(*node),
								   exprCollation(*node));
}

/* Replaces a value by a constant if it is one, calls no user's code, and does not fail. */
static Node *
fold_constants(Node *node)
{
	DppRisk risk = dpp_expression_risk(node);

	if (risk <= DPP_RISK_BUILTIN && dpp_find_nodes(node, T_Param) == NIL &&
		dpp_find_nodes(node, T_Var) == NIL && !contain_mutable_functions(node))
		dpp_try(risk, evaluate_constant, (void *) &node);
	return node;
}

/*
 * Do the node's arguments mean the same on their own?  Those of an array's cast,
 * for one, stand for an element that only the cast supplies.
 */
static bool
can_enter(const Node *node)
{
	switch (nodeTag(node))
	{
		case T_ArrayExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CoalesceExpr:
		case T_CoerceViaIO:
		case T_DistinctExpr:
		case T_FuncExpr:
		case T_MinMaxExpr:
		case T_NullIfExpr:
		case T_NullTest:
		case T_OpExpr:
		case T_RelabelType:
		case T_RowCompareExpr:
		case T_ScalarArrayOpExpr:
			return true;
		default:
			return false;
	}
}

static Node *
apply_one_rule(Node *node)
{
	for (const DppRule *rule = dpp_rules; rule->name != NULL; rule++)
	{
		if (rule->applies_to != nodeTag(node) && rule->applies_to != T_Invalid)
			continue;

		Expr *result = rule->apply((Expr *) node);

		if (result != NULL)
			return (Node *) result;
	}
	return NULL;
}

static Node *
rewrite(Node *node, void *arg)
{
	Rewriter *rewriter = arg;

	if (node == NULL || IsA(node, Var) || IsA(node, Const) || IsA(node, Param) ||
		IsA(node, CaseTestExpr) || IsA(node, SubPlan) || IsA(node, RowExpr))
		return node;
	if (IsA(node, List) || IsA(node, CaseWhen))
		return expression_tree_mutator(node, rewrite, rewriter);
	CHECK_FOR_INTERRUPTS();
	if (rewriter->depth >= MAX_DEPTH)
		rewriter->visits = MAX_VISITS;

	while (++rewriter->visits < MAX_VISITS && !list_member(rewriter->opaque, node))
	{
		if (!dpp_reads_row(node))
			return fold_constants(node);

		/* A simple CASE goes first, as its branches mean nothing without it. */
		bool is_simple_case = IsA(node, CaseExpr) && ((CaseExpr *) node)->arg != NULL;

		rewriter->depth++;
		if (!is_simple_case && can_enter(node))
			node = expression_tree_mutator(node, rewrite, rewriter);
		rewriter->depth--;

		Node *result = rewriter->visits < MAX_VISITS ? apply_one_rule(node) : NULL;

		if (result == NULL)
			return rewriter->visits < MAX_VISITS && !dpp_reads_row(node) ? fold_constants(node) :
																		   node;
		node = result;
	}
	return node;
}

static Expr *
weaken(Expr *expr, bool (*keep)(const DppAtom *atom, void *arg), void *arg)
{
	DppAtom atom;

	if (IsA(expr, Const))
		return expr;
	if (!is_andclause(expr) && !is_orclause(expr))
		return dpp_atom_parse(expr, &atom) && (keep == NULL || keep(&atom, arg)) ?
				   expr :
				   (Expr *) makeBoolConst(true, false);

	List *args = NIL;

	foreach_ptr(Expr, operand, ((BoolExpr *) expr)->args)
	{
		/* An operand that is a value may hold NOT, so it is one atom. */
		if (IsA(operand, BoolExpr) && !dpp_reads_row((Node *) operand))
			operand = dpp_make_test(operand, IS_TRUE);
		args = lappend(args, weaken(operand, keep, arg));
	}

	Expr *result = makeBoolExpr(((BoolExpr *) expr)->boolop, args, -1);
	Expr *simpler = dpp_rule_simplify_logic(result);

	return simpler != NULL ? simpler : result;
}

/* Leaves out the atoms that "keep" refuses.  Returns NULL if no test of the row is left. */
Expr *
dpp_weaken(Expr *conjunct, bool (*keep)(const DppAtom *atom, void *arg), void *arg)
{
	if (!dpp_reads_row((Node *) conjunct))
		return NULL;

	Expr *result = weaken(conjunct, keep, arg);

	return dpp_reads_row((Node *) result) ? result : NULL;
}

/*
 * Returns a conjunct in normal form that is true for every row for which the
 * predicate has the given outcome, or NULL if there is none to be had.
 */
Expr *
dpp_derive(Expr *predicate, BoolTestType outcome, List *opaque)
{
	Rewriter rewriter = {.opaque = opaque};

	/* Two calls of a volatile function are not one value. */
	if (contain_volatile_functions((Node *) predicate))
		return NULL;

	Node *normal = rewrite((Node *) dpp_make_test(predicate, outcome), &rewriter);

	return rewriter.visits < MAX_VISITS ? dpp_weaken((Expr *) normal, NULL, NULL) : NULL;
}
