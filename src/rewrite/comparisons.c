/*
 * comparisons.c
 *	  Rules that bring a comparison into the form "term op value", in one type.
 *
 * With a date column and a timestamp parameter, "$1 < day" becomes "day > $1" and
 * then "day::timestamp > $1".  The cast is a step that keeps order, so the bounds
 * of a partition can go through it, and are then compared within one type.
 */
#include "postgres.h"

#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

/*
 * Operators on these pairs of types compare as if the narrow operand were cast
 * first.  Where that cast fails, nothing is derived from the value.
 */
static const struct
{
	Oid narrow;
	Oid wide;
} widenings[] = {
	{DATEOID, TIMESTAMPOID}, {DATEOID, TIMESTAMPTZOID}, {TIMESTAMPOID, TIMESTAMPTZOID},
	{FLOAT4OID, FLOAT8OID},	 {NAMEOID, TEXTOID},
};

/* "value op term" is "term commutator value". */
Expr *
dpp_rule_commute(Expr *expr)
{
	OpExpr *op = (OpExpr *) expr;

	if (list_length(op->args) != 2 || op->opresulttype != BOOLOID ||
		dpp_reads_row(linitial(op->args)) || !OidIsValid(get_opcode(get_commutator(op->opno))))
		return NULL;

	return dpp_make_comparison(get_commutator(op->opno), lsecond(op->args), linitial(op->args),
							   op->inputcollid);
}

/* The operator that makes the same comparison within the wider type, which is returned too. */
static Oid
widened_operator(Oid opno, Oid *wide)
{
	Oid left;
	Oid right;

	op_input_types(opno, &left, &right);
	for (int i = 0; i < lengthof(widenings) && left != right; i++)
	{
		*wide = widenings[i].wide;
		if ((left != widenings[i].narrow || right != *wide) &&
			(right != widenings[i].narrow || left != *wide))
			continue;

		Oid family = lookup_type_cache(*wide, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
		int strategy = get_op_opfamily_strategy(opno, family);

		if (strategy != InvalidStrategy)
			return get_opfamily_member(family, *wide, *wide, strategy);
		if (get_op_opfamily_strategy(get_negator(opno), family) == BTEqualStrategyNumber)
			return get_negator(get_opfamily_member(family, *wide, *wide, BTEqualStrategyNumber));
	}
	return InvalidOid;
}

/* An explicit cast, or NULL if there is none. */
static Expr *
cast_to(Node *arg, Oid type)
{
	return (Expr *) coerce_to_target_type(NULL, arg, exprType(arg), type, -1, COERCION_EXPLICIT,
										  COERCE_EXPLICIT_CAST, -1);
}

/* Casts both sides of a comparison, or of "= ANY", to the wider of their types. */
Expr *
dpp_rule_common_type(Expr *expr)
{
	bool is_list = IsA(expr, ScalarArrayOpExpr);
	List *args = is_list ? ((ScalarArrayOpExpr *) expr)->args : ((OpExpr *) expr)->args;
	Oid wide = InvalidOid;
	Oid opno = widened_operator(
		is_list ? ((ScalarArrayOpExpr *) expr)->opno : ((OpExpr *) expr)->opno, &wide);

	if (!OidIsValid(opno))
		return NULL;

	Expr *left = cast_to(linitial(args), wide);
	Expr *right = cast_to(lsecond(args), is_list ? get_array_type(wide) : wide);

	if (left == NULL || right == NULL)
		return NULL;
	if (!is_list)
		return dpp_make_comparison(opno, left, right, ((OpExpr *) expr)->inputcollid);

	ScalarArrayOpExpr *result = makeNode(ScalarArrayOpExpr);

	result->opno = opno;
	result->opfuncid = get_opcode(opno);
	result->useOr = ((ScalarArrayOpExpr *) expr)->useOr;
	result->inputcollid = ((ScalarArrayOpExpr *) expr)->inputcollid;
	result->args = list_make2(left, right);
	result->location = -1;
	return (Expr *) result;
}

/* Integers of any two widths compare directly, and so does a filter of integers. */
Expr *
dpp_rule_widened_integer(Expr *expr)
{
	bool is_match = dpp_is_match((Node *) expr);

	if (!is_match && !IsA(expr, OpExpr))
		return NULL;

	List *args = is_match ? ((ScalarArrayOpExpr *) expr)->args : ((OpExpr *) expr)->args;
	FuncExpr *cast = linitial(args);

	if (!IsA(cast, FuncExpr) ||
		(cast->funcid != F_INT8_INT4 && cast->funcid != F_INT8_INT2 && cast->funcid != F_INT4_INT2))
		return NULL;

	Expr *narrow = linitial(cast->args);

	if (is_match)
	{
		ScalarArrayOpExpr *match = (ScalarArrayOpExpr *) copyObject(expr);

		linitial(match->args) = narrow;
		return op_in_opfamily(match->opno, INTEGER_BTREE_FAM_OID) ? (Expr *) match : NULL;
	}

	int strategy = get_op_opfamily_strategy(((OpExpr *) expr)->opno, INTEGER_BTREE_FAM_OID);
	Oid opno = strategy == InvalidStrategy ?
				   InvalidOid :
				   get_opfamily_member(INTEGER_BTREE_FAM_OID, exprType((Node *) narrow),
									   exprType(lsecond(args)), strategy);

	return OidIsValid(opno) ? dpp_make_comparison(opno, narrow, lsecond(args), InvalidOid) : NULL;
}

/* x = ANY (ARRAY[a, b]) is x = a OR x = b, which helps if the list holds columns. */
Expr *
dpp_rule_spell_out_list(Expr *expr)
{
	ScalarArrayOpExpr *op = (ScalarArrayOpExpr *) expr;
	ArrayExpr *list = lsecond(op->args);
	List *arms = NIL;

	if (!IsA(list, ArrayExpr) || list->multidims || !dpp_reads_row((Node *) list))
		return NULL;
	foreach_ptr(Expr, element, list->elements)
		arms = lappend(arms,
					   dpp_make_comparison(op->opno, linitial(op->args), element, op->inputcollid));
	return op->useOr ? make_orclause(arms) : make_andclause(arms);
}

static bool
takes_timestamptz_and(Oid opno, Oid type)
{
	Oid left;
	Oid right;

	op_input_types(opno, &left, &right);
	return (left == type && right == TIMESTAMPTZOID) || (left == TIMESTAMPTZOID && right == type);
}

/* Does it compare a timestamp with a timestamptz?  Where the clocks go forward, their orders disagree. */
bool
dpp_compares_local_times(const Node *node)
{
	if (IsA(node, OpExpr))
		return takes_timestamptz_and(((const OpExpr *) node)->opno, TIMESTAMPOID);
	if (IsA(node, ScalarArrayOpExpr))
		return takes_timestamptz_and(((const ScalarArrayOpExpr *) node)->opno, TIMESTAMPOID);
	foreach_oid(opno, IsA(node, RowCompareExpr) ? ((const RowCompareExpr *) node)->opnos : NIL)
		if (takes_timestamptz_and(opno, TIMESTAMPOID))
			return true;
	return false;
}

/*
 * Does it equate a date with a timestamptz?  Where a zone has skipped a day, two dates
 * are one moment, and rows that are sorted by the date and a second key are not in order.
 */
bool
dpp_equates_local_date(const Node *node)
{
	return IsA(node, OpExpr) && takes_timestamptz_and(((const OpExpr *) node)->opno, DATEOID) &&
		   get_mergejoin_opfamilies(((const OpExpr *) node)->opno) != NIL;
}
