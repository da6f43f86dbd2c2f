/*
 * rewriter.c
 *	  Applying the rules until none fits, and keeping what consumers can use.
 *
 * The rules (see rules.c) turn a predicate such as
 *
 *	   coalesce(day, $1) = $2 AND note ~ 'x'
 *
 * into an AND/OR tree that is true for the same rows:
 *
 *	   (day IS NOT NULL AND day = $2 OR day IS NULL AND $1 = $2) AND note ~ 'x'
 *
 * That tree has no NOT, so replacing any part of it by TRUE gives a conjunct that
 * the predicate implies.  This is how parts that are no atoms, here the regular
 * expression, are left out.
 *
 * Rules are tried bottom-up, and only on nodes that read the row.  A value stays
 * whole, so it is as lazy as it was written.  A predicate that exceeds one of the
 * limits below gives no conjunct, so the work on each is bounded by a constant.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

/* The most nodes of a predicate.  Longer ones are generated lists, which rarely prune. */
#define MAX_INPUT_NODES 2000
/* Rules repeat branches, so a result can be exponentially larger.  It may have this many nodes. */
#define MAX_RESULT_NODES 10000
/* This many nodes are looked at on the way. */
#define MAX_VISITS 50000
/* Nor is a deeper tree entered: the stock server's stack must still suffice. */
#define MAX_DEPTH 100
/* Each branch of a CASE becomes two levels, so the work on a longer one would end at that depth. */
#define MAX_CASE_BRANCHES (MAX_DEPTH / 2 - 5)

/* A node to which no rule applies.  Rules reuse such nodes, and they are not entered again. */
typedef struct Finished
{
	Node *node;
	int size; /* its nodes, counting a shared one each time that it occurs */
	char status;
} Finished;

#define SH_PREFIX finished
#define SH_ELEMENT_TYPE Finished
#define SH_KEY_TYPE Node *
#define SH_KEY node
#define SH_HASH_KEY(table, key) murmurhash32((uint32) ((uintptr_t) (key) / MAXIMUM_ALIGNOF))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* Room for the nodes of an everyday predicate. */
#define INITIAL_FINISHED 16

typedef struct Rewriter
{
	List *opaque; /* expressions to leave as they are */
	finished_hash *finished;
	int size; /* of the arguments that the current node has got so far */
	int visits;
	int depth;
	bool gave_up;
} Rewriter;

/* Counts down the nodes of a tree, and stops at zero. */
static bool
count_walker(Node *node, void *arg)
{
	int *left = arg;

	return node != NULL && (--*left < 0 || expression_tree_walker(node, count_walker, left));
}

/* The number of nodes in a tree, or one more than the limit if it has more. */
static int
count_nodes(Node *node, int limit)
{
	int left = limit;

	count_walker(node, &left);
	return limit - left;
}

/* Unlike eval_const_expressions(), this pins no catalog entry while a function runs. */
static void
evaluate_constant(void *arg)
{
	Node **node = arg;

	*node = (Node *) evaluate_expr((Expr *) *node, exprType(*node), exprTypmod(*node),
								   exprCollation(*node));
}

/*
 * Replaces a value by a constant if it is one and does not fail.  The server would compute it
 * for each row, so it must not follow a setting, as to_tsvector() and other unlisted functions may.
 */
static Node *
fold_constants(Node *node)
{
	DppRisk risk = dpp_expression_risk(node);

	if (risk <= DPP_RISK_CAUGHT && dpp_find_nodes(node, T_Param) == NIL &&
		!dpp_depends_on_settings((Expr *) node) && dpp_find_nodes(node, T_Var) == NIL &&
		!contain_mutable_functions(node) && !dpp_lacks_right(node, NULL))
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
		case T_CaseExpr:
			return list_length(((const CaseExpr *) node)->args) <= MAX_CASE_BRANCHES;
		default:
			return false;
	}
}

/* The result of the first rule that fits, or NULL. */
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

static Node *rewrite(Node *node, void *arg);

/* Finishes a node whose arguments are not rewritten.  Sets the size of the result. */
static Node *
finish_whole(Rewriter *rewriter, Node *node, int *size)
{
	*size = count_nodes(node, MAX_RESULT_NODES);
	rewriter->visits += *size;
	if (*size > MAX_RESULT_NODES || IsA(node, Const) || dpp_reads_row(node))
		return node;
	node = fold_constants(node);
	*size = IsA(node, Const) ? 1 : *size;
	return node;
}

/* Rewrites a node's arguments and then the node, until no rule fits.  Sets the result's size. */
static Node *
normalize(Rewriter *rewriter, Node *node, int *size)
{
	for (;;)
	{
		const Finished *known = finished_lookup(rewriter->finished, node);

		if (known != NULL)
		{
			*size = known->size;
			return node;
		}
		if (!can_enter(node) || !dpp_reads_row(node) || list_member(rewriter->opaque, node))
			return finish_whole(rewriter, node, size);

		/* A simple CASE goes first, as its branches mean nothing without it. */
		bool is_simple_case = IsA(node, CaseExpr) && ((CaseExpr *) node)->arg != NULL;

		rewriter->size = 1;
		if (!is_simple_case)
			node = expression_tree_mutator(node, rewrite, rewriter);
		*size = rewriter->size;
		if (rewriter->gave_up || ++rewriter->visits > MAX_VISITS)
			return node;

		Node *result = apply_one_rule(node);

		if (result == NULL)
			return is_simple_case || !dpp_reads_row(node) ? finish_whole(rewriter, node, size) :
															node;
		node = result;
	}
}

/* The mutator.  It adds the size of its result to that of the node above, and checks the limits. */
static Node *
rewrite(Node *node, void *arg)
{
	Rewriter *rewriter = arg;
	int size_so_far = rewriter->size;
	int size = 1;
	bool found;

	if (node == NULL || rewriter->gave_up)
		return node;
	if (IsA(node, List) || IsA(node, CaseWhen))
		return expression_tree_mutator(node, rewrite, rewriter);

	if (!IsA(node, Var) && !IsA(node, Const) && !IsA(node, Param))
	{
		CHECK_FOR_INTERRUPTS();
		rewriter->gave_up = ++rewriter->depth > MAX_DEPTH;
		node = normalize(rewriter, node, &size);
		rewriter->depth--;
		finished_insert(rewriter->finished, node, &found)->size = size;
	}
	rewriter->size = size_so_far + size;
	rewriter->gave_up |= rewriter->size > MAX_RESULT_NODES || ++rewriter->visits > MAX_VISITS;
	return node;
}

/* Replaces by TRUE each leaf that is no atom, or that "keep" refuses. */
static Expr *
weaken(Expr *expr, bool (*keep)(const DppAtom *atom, void *arg), void *arg)
{
	DppAtom atom;

	CHECK_FOR_INTERRUPTS();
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
	if (conjunct == NULL || !dpp_reads_row((Node *) conjunct))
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
	/* Two calls of a volatile function are not one value. */
	if (count_nodes((Node *) predicate, MAX_INPUT_NODES) > MAX_INPUT_NODES ||
		contain_volatile_functions((Node *) predicate))
		return NULL;

	Rewriter rewriter = {.opaque = opaque,
						 .finished = finished_create(CurrentMemoryContext, INITIAL_FINISHED, NULL)};
	Node *normal = rewrite((Node *) dpp_make_test(predicate, outcome), &rewriter);

	Assert(rewriter.depth == 0);
	finished_destroy(rewriter.finished);
	return rewriter.gave_up ? NULL : dpp_weaken((Expr *) normal, NULL, NULL);
}
