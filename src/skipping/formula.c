/*
 * formula.c
 *	  Turning a conjunct into a test, once its values are known.
 *
 * For each atom the values of its term that make it true, and those that make
 * it false, are worked out exactly.  Its BooleanTest then picks from them.  An
 * atom with a value that is not known passes everything.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/rangetypes.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/test.h"

/* Longer arrays are left to the query's own condition: sorting them could cost more. */
#define MAX_ARRAY_ELEMENTS 100000

struct DppFormula
{
	DppTestKind kind; /* DPP_TEST_IN for an atom */
	List *args;
	DppAtom atom;
	DppTerm *term;
	DppValue *value;
	bool is_multirange;
	ParamExecData *slot; /* of a filter */
	List *terms;		 /* of a row, with their orders */
	List *orders;
};

/* Where an atom is true and where it is false.  Elsewhere it is NULL. */
typedef struct Truth
{
	DppSet *yes;
	DppSet *no; /* NULL if "yes" is only a superset */
} Truth;

/* The order of the byteas that dpp_tuple_encode() makes. */
DppOrder *
dpp_tuple_order(void)
{
	return dpp_order_default(BYTEAOID, InvalidOid);
}

/* The formula lives in the current memory context. */
DppFormula *
dpp_formula_compile(DppScope *scope, Expr *conjunct)
{
	DppFormula *formula = palloc0(sizeof(DppFormula));
	DppAtom *atom = &formula->atom;

	if (is_andclause(conjunct) || is_orclause(conjunct))
	{
		formula->kind = is_andclause(conjunct) ? DPP_TEST_AND : DPP_TEST_OR;
		foreach_ptr(Expr, arg, ((BoolExpr *) conjunct)->args)
			formula->args = lappend(formula->args, dpp_formula_compile(scope, arg));
		return formula;
	}

	formula->kind = dpp_atom_parse(conjunct, atom) ? DPP_TEST_IN : DPP_TEST_TRUE;
	if (formula->kind == DPP_TEST_TRUE)
		return formula;

	if (atom->kind == DPP_ATOM_MATCH || atom->kind == DPP_ATOM_TUPLES)
		formula->slot = &scope->econtext->ecxt_param_exec_vals[((Param *) atom->value)->paramid];
	else if (atom->value != NULL)
		formula->value = dpp_scope_value(scope, atom->value);
	if (atom->kind == DPP_ATOM_RANGE)
		formula->is_multirange = type_is_multirange(getBaseType(exprType((Node *) atom->value)));

	if (atom->kind == DPP_ATOM_TUPLES)
	{
		atom->order = dpp_tuple_order();
		foreach_ptr(Node, column, ((RowExpr *) atom->term)->args)
		{
			formula->terms = lappend(formula->terms, dpp_scope_term(scope, (Expr *) column));
			formula->orders = lappend(formula->orders,
									  dpp_order_default(exprType(column), exprCollation(column)));
		}
	}
	else if (atom->term != NULL)
		formula->term = dpp_scope_term(scope, atom->term);
	return formula;
}

/* For an atom that is NULL only where its term is. */
static Truth
two_valued(DppSet *yes)
{
	return (Truth){yes, dpp_set_complement(yes, false)};
}

static Truth
truth_of_comparison(const DppAtom *atom, const DppValue *value)
{
	DppSet *yes = dpp_set_comparison(atom->order, atom->strategy,
									 dpp_order_load(atom->order, value->datum, value->typlen));

	return atom->outcome == IS_TRUE ? (Truth){yes} : two_valued(yes);
}

/* "x op ALL (a)" is "NOT (x not-op ANY (a))". */
static Truth
truth_of_array(const DppAtom *atom, const DppValue *value)
{
	static const int negations[] = {[BTLessStrategyNumber] = BTGreaterEqualStrategyNumber,
									[BTLessEqualStrategyNumber] = BTGreaterStrategyNumber,
									[BTEqualStrategyNumber] = DPP_NOT_EQUAL,
									[BTGreaterEqualStrategyNumber] = BTLessStrategyNumber,
									[BTGreaterStrategyNumber] = BTLessEqualStrategyNumber,
									[DPP_NOT_EQUAL] = BTEqualStrategyNumber};
	ArrayType *array = DatumGetArrayTypeP(value->datum);
	DppOrder *order = atom->order;
	int strategy = atom->kind == DPP_ATOM_ANY ? atom->strategy : negations[atom->strategy];
	int16 typlen;
	bool typbyval;
	char typalign;
	Datum *elements;
	bool *nulls;
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	if (count > MAX_ARRAY_ELEMENTS || (!OidIsValid(order->family) && atom->kind == DPP_ATOM_ALL))
		return (Truth){dpp_set_all(order, true)};
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &typlen, &typbyval, &typalign);
	deconstruct_array(array, ARR_ELEMTYPE(array), typlen, typbyval, typalign, &elements, &nulls,
					  &count);

	List *sets = list_make1(dpp_set_none(order, false));

	for (int i = 0; i < count; i++)
		if (!nulls[i])
			sets = lappend(sets, dpp_set_comparison(order, strategy,
													dpp_order_load(order, elements[i], typlen)));

	DppSet *some = dpp_set_union(sets);
	DppSet *none = list_length(sets) <= count ? dpp_set_none(order, false) :
												dpp_set_complement(some, count == 0);

	return atom->kind == DPP_ATOM_ANY ? (Truth){some, none} : (Truth){none, some};
}

static DppBound
range_bound(DppOrder *order, const RangeBound *bound)
{
	DppEdge open = bound->lower ? DPP_JUST_ABOVE : DPP_JUST_BELOW;

	if (bound->infinite)
		return bound->lower ? DPP_NO_LOW : DPP_NO_HIGH;
	return DPP_BOUND(dpp_order_load(order, bound->val, order->typlen),
					 bound->inclusive ? DPP_AT : open);
}

static Truth
truth_of_range(const DppFormula *formula)
{
	DppOrder *order = formula->atom.order;
	RangeType *range = (RangeType *) DatumGetPointer(formula->value->datum);
	RangeType **ranges = &range;
	int32 count = 1;
	int filled = 0;

	if (formula->is_multirange)
	{
		MultirangeType *multirange = DatumGetMultirangeTypeP(formula->value->datum);

		multirange_deserialize(
			lookup_type_cache(MultirangeTypeGetOid(multirange), TYPECACHE_MULTIRANGE_INFO)->rngtype,
			multirange, &count, &ranges);
	}

	DppInterval *intervals = palloc(sizeof(DppInterval) * count);

	for (int i = 0; i < count; i++)
	{
		RangeBound lower;
		RangeBound upper;
		bool empty;

		range_deserialize(lookup_type_cache(RangeTypeGetOid(ranges[i]), TYPECACHE_RANGE_INFO),
						  ranges[i], &lower, &upper, &empty);
		if (!empty)
			intervals[filled++] =
				(DppInterval){range_bound(order, &lower), range_bound(order, &upper)};
	}
	return two_valued(dpp_set_make(order, intervals, filled, false));
}

/* In the order of bytes, the strings with a prefix end before its successor. */
static DppSet *
strings_with_prefix(DppOrder *order, const char *prefix, int length)
{
	DppBound low = DPP_BOUND(PointerGetDatum(cstring_to_text_with_len(prefix, length)), DPP_AT);

	while (length > 0 && (unsigned char) prefix[length - 1] == UCHAR_MAX)
		length--;
	if (length == 0)
		return dpp_set_between(order, low, DPP_NO_HIGH, false);

	text *successor = cstring_to_text_with_len(prefix, length);

	((unsigned char *) VARDATA(successor))[length - 1]++;
	return dpp_set_between(order, low, DPP_BOUND(PointerGetDatum(successor), DPP_JUST_BELOW),
						   false);
}

static Truth
truth_of_prefix(const DppAtom *atom, const DppValue *value)
{
	char *pattern = TextDatumGetCString(value->datum);
	const char *rest = pattern;
	int length = 0;

	if (atom->kind == DPP_ATOM_PREFIX)
		return two_valued(strings_with_prefix(atom->order, pattern, (int) strlen(pattern)));

	for (; *rest != '\0' && *rest != '%' && *rest != '_'; rest++)
	{
		if (*rest == '\\' && *++rest == '\0')
			return (Truth){dpp_set_all(atom->order, true)};
		pattern[length++] = *rest;
	}

	DppSet *yes = strings_with_prefix(atom->order, pattern, length);

	return strcmp(rest, "%") == 0 ? two_valued(yes) : (Truth){yes};
}

static Truth
truth_without_value(const DppAtom *atom)
{
	DppOrder *order = atom->order;

	if (atom->kind == DPP_ATOM_TRUTH)
		return two_valued(dpp_set_comparison(order, BTEqualStrategyNumber, BoolGetDatum(true)));
	if (atom->strategy == BTEqualStrategyNumber)
		return (Truth){dpp_set_none(order, true), dpp_set_all(order, false)};
	return (Truth){dpp_set_all(order, false), dpp_set_none(order, true)};
}

static Truth
truth_of_atom(const DppFormula *formula)
{
	const DppAtom *atom = &formula->atom;
	DppOrder *order = atom->order;

	if (formula->value == NULL)
		return truth_without_value(atom);
	if (formula->value->isnull)
		return (Truth){dpp_set_none(order, false), dpp_set_none(order, false)};

	switch (atom->kind)
	{
		case DPP_ATOM_ANY:
		case DPP_ATOM_ALL:
			return truth_of_array(atom, formula->value);
		case DPP_ATOM_RANGE:
			return truth_of_range(formula);
		case DPP_ATOM_PREFIX:
		case DPP_ATOM_LIKE:
			return truth_of_prefix(atom, formula->value);
		default:
			return truth_of_comparison(atom, formula->value);
	}
}

static DppSet *
everything_else(const DppSet *set)
{
	return dpp_set_complement(set, !set->has_null);
}

static DppTest *
resolve_term_test(const DppFormula *formula)
{
	Truth truth = truth_of_atom(formula);
	DppTerm *term = formula->term;

	if (formula->atom.outcome == IS_TRUE)
		return dpp_test_in(term, truth.yes);
	if (truth.no == NULL || !OidIsValid(formula->atom.order->family))
		return dpp_test_constant(true);

	switch (formula->atom.outcome)
	{
		case IS_FALSE:
			return dpp_test_in(term, truth.no);
		case IS_NOT_TRUE:
			return dpp_test_in(term, everything_else(truth.yes));
		case IS_NOT_FALSE:
			return dpp_test_in(term, everything_else(truth.no));
		case IS_UNKNOWN:
			return dpp_test_in(term,
							   everything_else(dpp_set_union(list_make2(truth.yes, truth.no))));
		default:
			return dpp_test_in(term, dpp_set_union(list_make2(truth.yes, truth.no)));
	}
}

static DppTest *
resolve_tuples(const DppFormula *formula, const DppSet *tuples)
{
	int width = list_length(formula->terms);
	Datum *values = palloc(sizeof(Datum) * width);
	List *alternatives = NIL;

	if (dpp_set_has_all_values(tuples))
		return dpp_test_constant(true);
	for (int i = 0; i < tuples->count; i++)
	{
		List *columns = NIL;

		dpp_tuple_decode(tuples->intervals[i].low.value, values, width);
		for (int j = 0; j < width; j++)
			columns =
				lappend(columns, dpp_test_in(list_nth(formula->terms, j),
											 dpp_set_comparison(list_nth(formula->orders, j),
																BTEqualStrategyNumber, values[j])));
		alternatives = lappend(alternatives, dpp_test_and(columns));
	}
	return dpp_test_or(alternatives);
}

static DppTest *
resolve_match(const DppFormula *formula)
{
	/* In a worker, a slot that nobody filled is not NULL but zero. */
	const DppFilter *filter =
		formula->slot->isnull ? NULL : (DppFilter *) DatumGetPointer(formula->slot->value);

	if (filter == NULL)
		return dpp_test_constant(true);

	DppSet *set = dpp_filter_set(filter, formula->atom.order);

	if (formula->atom.kind == DPP_ATOM_TUPLES)
		return resolve_tuples(formula, set);

	DppTest *test = dpp_test_in(formula->term, set);

	if (test->kind == DPP_TEST_IN && filter->kind != DPP_FILTER_RANGE)
		test->filter = filter;
	return test;
}

/* The test lives in the current memory context, and points into filters and values. */
DppTest *
dpp_formula_resolve(DppFormula *formula)
{
	DppValue *value = formula->value;

	if (formula->kind == DPP_TEST_AND || formula->kind == DPP_TEST_OR)
	{
		DppTest *decisive = dpp_test_constant(formula->kind == DPP_TEST_OR);
		List *tests = NIL;

		foreach_ptr(DppFormula, arg, formula->args)
		{
			tests = lappend(tests, dpp_formula_resolve(arg));
			if (llast(tests) == decisive)
				return decisive;
		}
		return formula->kind == DPP_TEST_AND ? dpp_test_and(tests) : dpp_test_or(tests);
	}

	if (formula->kind == DPP_TEST_TRUE || (value != NULL && !dpp_value_get(value)))
		return dpp_test_constant(true);
	if (formula->slot != NULL)
		return resolve_match(formula);
	if (formula->atom.kind == DPP_ATOM_GUARD && value != NULL)
		return dpp_test_constant(
			dpp_outcome_holds(formula->atom.outcome, DatumGetBool(value->datum), value->isnull));
	return resolve_term_test(formula);
}
