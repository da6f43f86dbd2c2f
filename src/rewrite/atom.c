/*
 * atom.c
 *	  Recognizing the conditions that a set of values can stand for.
 *
 * "(day >= $1) IS TRUE" is an atom: its term is "day", its value "$1", and once the
 * value is known, the rows that pass are those whose term lies in one set.  So are
 * "code LIKE $1" and "day <@ $1".  "day > shipped" is none, as both sides read the
 * row, and the rewriter leaves it out of the conjunct.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

/* Functions of a term and a value, whether called by name or through an operator. */
static const struct
{
	Oid function;
	DppAtomKind kind;
	int term_position;
} atom_functions[] = {
	{F_ELEM_CONTAINED_BY_RANGE, DPP_ATOM_RANGE, 0},
	{F_RANGE_CONTAINS_ELEM, DPP_ATOM_RANGE, 1},
	{F_ELEM_CONTAINED_BY_MULTIRANGE, DPP_ATOM_RANGE, 0},
	{F_MULTIRANGE_CONTAINS_ELEM, DPP_ATOM_RANGE, 1},
	{F_STARTS_WITH, DPP_ATOM_PREFIX, 0},
	{F_TEXTLIKE, DPP_ATOM_LIKE, 0},
};

/* Fills in an atom for "term op value", if the operator belongs to an order of the term's type. */
static bool
parse_comparison(Oid opno, Oid collation, List *args, DppAtom *atom)
{
	if (list_length(args) != 2 || !dpp_function_is_compiled(get_opcode(opno)))
		return false;
	atom->term = linitial(args);
	atom->value = lsecond(args);
	atom->order =
		dpp_order_of_operator(opno, exprType((Node *) atom->term), collation, &atom->strategy);
	if (atom->order == NULL || atom->order->input_type != RECORDOID || atom->kind == DPP_ATOM_MATCH)
		return atom->order != NULL;

	/* Comparing rows of different types can fail. */
	Oid type = getBaseType(exprType((Node *) atom->value));

	return (atom->kind == DPP_ATOM_COMPARE ? type : get_element_type(type)) == atom->order->type;
}

/* The order in which a range holds values of this type; NULL unless that is the type's own. */
static DppOrder *
order_of_range(Oid range_type, Oid type)
{
	range_type = getBaseType(range_type);
	if (type_is_multirange(range_type))
		range_type = get_multirange_range(range_type);

	TypeCacheEntry *range = lookup_type_cache(range_type, TYPECACHE_RANGE_INFO);
	DppOrder *order = dpp_order_default(type, range->rng_collation);

	if (order == NULL || range->rng_cmp_proc_finfo.fn_oid !=
							 lookup_type_cache(order->type, TYPECACHE_CMP_PROC)->cmp_proc)
		return NULL;
	return dpp_function_is_compiled(range->rng_cmp_proc_finfo.fn_oid) ? order : NULL;
}

/*
 * Fills in an atom for one of atom_functions.  Under a deterministic collation a
 * prefix is matched by its bytes, whatever order the collation has, so its set is
 * in the order of "C".
 */
static bool
parse_function(Oid function, Oid collation, List *args, DppAtom *atom)
{
	for (int i = 0; i < lengthof(atom_functions); i++)
	{
		if (atom_functions[i].function != function)
			continue;
		atom->kind = atom_functions[i].kind;
		atom->term = list_nth(args, atom_functions[i].term_position);
		atom->value = list_nth(args, 1 - atom_functions[i].term_position);
		if (atom->kind == DPP_ATOM_RANGE)
			atom->order =
				order_of_range(exprType((Node *) atom->value), exprType((Node *) atom->term));
		else if (OidIsValid(collation) && get_collation_isdeterministic(collation))
			atom->order = dpp_order_default(TEXTOID, C_COLLATION_OID);
		return atom->order != NULL;
	}
	return false;
}

/* Fills in an atom for a reference to a filter; see match.h. */
static bool
parse_match(ScalarArrayOpExpr *match, DppAtom *atom)
{
	/* A filter passes more than the keys, so failing it is all that means something. */
	if (atom->outcome != IS_TRUE)
		return false;
	if (!dpp_is_tuple_match((Expr *) match))
	{
		atom->kind = DPP_ATOM_MATCH;
		return parse_comparison(match->opno, match->inputcollid, match->args, atom);
	}
	atom->kind = DPP_ATOM_TUPLES;
	atom->term = linitial(match->args);
	atom->value = lsecond(match->args);
	return IsA(atom->term, RowExpr);
}

/* Fills in an atom for a condition that reads the row, or returns false. */
static bool
parse_term_test(Expr *expr, DppAtom *atom)
{
	if (IsA(expr, OpExpr))
	{
		OpExpr *op = (OpExpr *) expr;

		atom->kind = DPP_ATOM_COMPARE;
		return parse_comparison(op->opno, op->inputcollid, op->args, atom) ||
			   parse_function(get_opcode(op->opno), op->inputcollid, op->args, atom);
	}
	if (IsA(expr, FuncExpr))
	{
		FuncExpr *call = (FuncExpr *) expr;

		return parse_function(call->funcid, call->inputcollid, call->args, atom);
	}
	if (IsA(expr, ScalarArrayOpExpr))
	{
		ScalarArrayOpExpr *op = (ScalarArrayOpExpr *) expr;

		atom->kind = op->useOr ? DPP_ATOM_ANY : DPP_ATOM_ALL;
		return parse_comparison(op->opno, op->inputcollid, op->args, atom);
	}
	if (IsA(expr, NullTest) && !((NullTest *) expr)->argisrow)
	{
		Node *arg = (Node *) ((NullTest *) expr)->arg;

		atom->kind = DPP_ATOM_NULL;
		atom->strategy =
			((NullTest *) expr)->nulltesttype == IS_NULL ? BTEqualStrategyNumber : DPP_NOT_EQUAL;
		atom->term = (Expr *) arg;
		atom->order = dpp_order_default(exprType(arg), exprCollation(arg));
		return atom->order != NULL;
	}
	atom->kind = DPP_ATOM_TRUTH;
	atom->term = expr;
	atom->order = dpp_order_default(BOOLOID, InvalidOid);
	return IsA(expr, Var);
}

/*
 * May the atom's value be computed ahead of the rows?  A user's function may be
 * only in "key = f()", where the server's own partition pruning calls it too.
 * If it reads a join's other side, dpp_value_get() refuses it all the same.
 */
static bool
can_evaluate(const DppAtom *atom)
{
	Node *value = (Node *) atom->value;

	if (value == NULL)
		return true;
	if (dpp_reads_row(value))
		return false;

	DppRisk risk = dpp_expression_risk(value);

	if (risk != DPP_RISK_USER)
		return risk < DPP_RISK_USER;
	return atom->term != NULL && IsA(dpp_strip_relabel(atom->term), Var);
}

/* Takes apart a leaf of a conjunct in normal form.  Returns false if it is no atom. */
bool
dpp_atom_parse(Expr *expr, DppAtom *atom)
{
	*atom = (DppAtom){.outcome = IS_TRUE};
	if (IsA(expr, BooleanTest))
	{
		atom->outcome = ((BooleanTest *) expr)->booltesttype;
		expr = ((BooleanTest *) expr)->arg;
	}

	if (!dpp_reads_row((Node *) expr))
	{
		atom->kind = DPP_ATOM_GUARD;
		atom->value = expr;
		return can_evaluate(atom);
	}

	bool parsed = dpp_is_match((Node *) expr) ? parse_match((ScalarArrayOpExpr *) expr, atom) :
												parse_term_test(expr, atom);

	return parsed && can_evaluate(atom) && dpp_reads_row((Node *) atom->term) &&
		   dpp_expression_risk((Node *) atom->term) < DPP_RISK_NEVER;
}

/* The atoms of a conjunct in normal form. */
List *
dpp_atoms(Expr *conjunct)
{
	List *atoms = NIL;

	if (IsA(conjunct, BoolExpr))
	{
		foreach_ptr(Expr, arg, ((BoolExpr *) conjunct)->args)
			atoms = list_concat(atoms, dpp_atoms(arg));
		return atoms;
	}

	DppAtom *atom = palloc(sizeof(DppAtom));

	return dpp_atom_parse(conjunct, atom) ? list_make1(atom) : NIL;
}
