/*
 * formula.c
 *	  Turning a conjunct into a region, once its values are known.
 *
 * For each atom the values of its term that make it true, and those that make
 * it false, are worked out exactly.  Its BooleanTest then picks from them.  An
 * atom with a value that is not known passes everything.
 *
 * With $1 = '{3, NULL}', "x = ANY ($1)" is true on {3} and false nowhere.  Under IS
 * TRUE it becomes "x in {3}", and under IS FALSE, which is what NOT IN asks, the
 * empty region.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/rangetypes.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/region.h"
#include "pg_dpp/settings.h"

/* Longer arrays are left to the query's own condition: sorting them could cost more. */
#define MAX_ARRAY_ELEMENTS 100000

/* So few are always sorted.  Sorting ELEMENTS_PER_BUFFER costs a tenth of the work on a buffer. */
#define FEW_ELEMENTS 64
#define ELEMENTS_PER_BUFFER 4

/* An AND or OR of "args", an atom, or DPP_REGION_ALL for anything else. */
struct DppFormula
{
	DppRegionKind kind; /* DPP_REGION_IN for an atom */
	List *args;
	DppAtom atom;
	DppTerm *term;
	DppValue *value;
	bool is_multirange;
	ParamExecData *param; /* of a filter */
	List *terms;		  /* of a row, with their orders */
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

/* Prepares a conjunct in normal form.  The formula lives in the current memory context. */
DppFormula *
dpp_formula_compile(DppScope *scope, Expr *conjunct)
{
	DppFormula *formula = palloc0(sizeof(DppFormula));
	DppAtom *atom = &formula->atom;

	/* A cached plan can outlive the switch; see settings.c. */
	if (!dpp_enabled)
	{
		formula->kind = DPP_REGION_ALL;
		return formula;
	}

	if (is_andclause(conjunct) || is_orclause(conjunct))
	{
		formula->kind = is_andclause(conjunct) ? DPP_REGION_AND : DPP_REGION_OR;
		foreach_ptr(Expr, arg, ((BoolExpr *) conjunct)->args)
			formula->args = lappend(formula->args, dpp_formula_compile(scope, arg));
		return formula;
	}

	CHECK_FOR_INTERRUPTS();
	formula->kind = dpp_atom_parse(conjunct, atom) ? DPP_REGION_IN : DPP_REGION_ALL;
	if (formula->kind == DPP_REGION_ALL)
		return formula;

	if (atom->kind == DPP_ATOM_MATCH || atom->kind == DPP_ATOM_TUPLES)
		formula->param = &scope->econtext->ecxt_param_exec_vals[dpp_filter_param(
			scope->first_param, ((Param *) atom->value)->paramid)];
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

		/* "a || b" has no order if the two differ in their collations. */
		if (list_member_ptr(formula->orders, NULL))
			formula->kind = DPP_REGION_ALL;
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

/* "term op value", for a value that is not NULL. */
static Truth
truth_of_comparison(const DppAtom *atom, const DppValue *value)
{
	DppSet *yes = dpp_set_comparison(atom->order, atom->strategy,
									 dpp_order_load(atom->order, value->datum, value->typlen));

	return atom->outcome == IS_TRUE ? (Truth){yes} : two_valued(yes);
}

/* All values but those of a long list, as NOT IN asks for, rule out next to nothing. */
static bool
is_worth_sorting(const DppAtom *atom, DppScope *scope, int count)
{
	bool wants_true = atom->outcome == IS_TRUE || atom->outcome == IS_NOT_FALSE;
	bool excludes_list = atom->kind == DPP_ATOM_ALL ?
							 atom->strategy == DPP_NOT_EQUAL && wants_true :
							 atom->strategy == BTEqualStrategyNumber && !wants_true;

	return count <= FEW_ELEMENTS || (count <= MAX_ARRAY_ELEMENTS && (!excludes_list || dpp_force) &&
									 dpp_scope_affords(scope, count / ELEMENTS_PER_BUFFER));
}

/*
 * "x op ALL (a)" is "NOT (x not-op ANY (a))".  A NULL element makes ANY false
 * nowhere, and an empty array makes it false even where x is NULL.
 */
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

	if ((!OidIsValid(order->opfamily) && atom->kind == DPP_ATOM_ALL) ||
		!is_worth_sorting(atom, value->scope, count))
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

/* One end of a range, as the bound of an interval. */
static DppBound
range_bound(DppOrder *order, const RangeBound *bound)
{
	DppEdge open = bound->lower ? DPP_JUST_ABOVE : DPP_JUST_BELOW;

	if (bound->infinite)
		return bound->lower ? DPP_NO_LOW : DPP_NO_HIGH;
	return DPP_BOUND(dpp_order_load(order, bound->val, order->typlen),
					 bound->inclusive ? DPP_AT : open);
}

/* "term <@ value", for a range or a multirange. */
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

/*
 * starts_with() and LIKE.  All that match 'ab_d%' start with "ab", but not the
 * other way round, so where it is false is known only for a pattern like 'ab%'.
 */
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

/* A boolean column by itself, and IS [NOT] NULL. */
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

/* Where an atom on a term is true and false.  Its value must be known. */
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

/* The complement of an exact set, NULL included. */
static DppSet *
everything_else(const DppSet *set)
{
	return dpp_set_complement(set, !set->has_null);
}

/* The rows for which an atom on a term has its outcome. */
static DppRegion *
resolve_term_test(const DppFormula *formula)
{
	Truth truth = truth_of_atom(formula);
	DppTerm *term = formula->term;

	Assert(term != NULL && truth.yes != NULL);
	if (formula->atom.outcome == IS_TRUE)
		return dpp_region_in(term, truth.yes);

	/* The complement of a superset would lack values that pass. */
	if (truth.no == NULL || !OidIsValid(formula->atom.order->opfamily))
		return dpp_region_constant(true);

	switch (formula->atom.outcome)
	{
		case IS_FALSE:
			return dpp_region_in(term, truth.no);
		case IS_NOT_TRUE:
			return dpp_region_in(term, everything_else(truth.yes));
		case IS_NOT_FALSE:
			return dpp_region_in(term, everything_else(truth.no));
		case IS_UNKNOWN:
			return dpp_region_in(term,
								 everything_else(dpp_set_union(list_make2(truth.yes, truth.no))));
		default:
			return dpp_region_in(term, dpp_set_union(list_make2(truth.yes, truth.no)));
	}
}

/* A filter of rows of keys becomes "a = 1 AND b = 2 OR a = 3 AND b = 4 OR ...". */
static DppRegion *
resolve_tuples(const DppFormula *formula, const DppSet *tuples)
{
	int width = list_length(formula->terms);
	Datum *values = palloc(sizeof(Datum) * width);
	List *alternatives = NIL;

	if (dpp_set_has_all_values(tuples))
		return dpp_region_constant(true);
	for (int i = 0; i < tuples->count; i++)
	{
		List *columns = NIL;

		dpp_tuple_decode(tuples->intervals[i].low.value, values, width);
		for (int j = 0; j < width; j++)
			columns = lappend(columns,
							  dpp_region_in(list_nth(formula->terms, j),
											dpp_set_comparison(list_nth(formula->orders, j),
															   BTEqualStrategyNumber, values[j])));
		alternatives = lappend(alternatives, dpp_region_and(columns));
	}
	return dpp_region_or(alternatives);
}

/* The keys of a filter.  Until its producer has finished, there is none, and every row passes. */
static DppRegion *
resolve_match(const DppFormula *formula)
{
	/* In a worker, a param that nobody filled is not NULL but zero. */
	const DppFilter *filter =
		formula->param->isnull ? NULL : (DppFilter *) DatumGetPointer(formula->param->value);

	if (filter == NULL)
		return dpp_region_constant(true);

	DppSet *set = dpp_filter_set(filter, formula->atom.order);

	if (formula->atom.kind == DPP_ATOM_TUPLES)
		return resolve_tuples(formula, set);

	DppRegion *region = dpp_region_in(formula->term, set);

	if (region->kind == DPP_REGION_IN && filter->kind != DPP_FILTER_RANGE)
		region->filter = filter;
	return region;
}

/* The region lives in the current memory context, and points into filters and values. */
DppRegion *
dpp_formula_resolve(DppFormula *formula)
{
	DppValue *value = formula->value;

	if (formula->kind == DPP_REGION_AND || formula->kind == DPP_REGION_OR)
	{
		DppRegion *decisive = dpp_region_constant(formula->kind == DPP_REGION_OR);
		List *regions = NIL;

		foreach_ptr(DppFormula, arg, formula->args)
		{
			regions = lappend(regions, dpp_formula_resolve(arg));
			if (llast(regions) == decisive)
				return decisive;
		}
		return formula->kind == DPP_REGION_AND ? dpp_region_and(regions) : dpp_region_or(regions);
	}

	if (formula->kind == DPP_REGION_ALL || (value != NULL && !dpp_value_get(value)))
		return dpp_region_constant(true);
	if (formula->param != NULL)
		return resolve_match(formula);
	if (formula->atom.kind == DPP_ATOM_GUARD && value != NULL)
		return dpp_region_constant(
			dpp_outcome_holds(formula->atom.outcome, DatumGetBool(value->datum), value->isnull));
	return resolve_term_test(formula);
}
