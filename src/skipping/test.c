/*
 * test.c
 *	  Building tests, and comparing them with facts.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/test.h"

/* Values that go one by one through a function: a test's go once, but each piece has its facts. */
#define MAX_MAPPED_KEYS 16384
#define MAX_MAPPED_FACTS 32

DppTest *
dpp_test_constant(bool value)
{
	static DppTest constants[] = {{DPP_TEST_FALSE}, {DPP_TEST_TRUE}};

	return &constants[value];
}

DppTest *
dpp_test_in(DppTerm *term, DppSet *set)
{
	if (set->count == 0 && !set->has_null)
		return dpp_test_constant(false);
	if (set->has_null && dpp_set_has_all_values(set))
		return dpp_test_constant(true);

	DppTest *test = palloc0(sizeof(DppTest));

	test->kind = DPP_TEST_IN;
	test->term = term;
	test->set = set;
	return test;
}

static bool
can_merge(const DppTest *a, const DppTest *b)
{
	return a->kind == DPP_TEST_IN && b->kind == DPP_TEST_IN && a->term == b->term &&
		   a->filter == NULL && b->filter == NULL && dpp_order_same(a->set->order, b->set->order);
}

/* Joins the sets of operands that test the same term. */
static List *
merge_operands(DppTestKind kind, List *args)
{
	List *merged = NIL;

	while (args != NIL)
	{
		DppTest *first = linitial(args);
		DppSet *set = first->set;
		List *sets = list_make1(set);
		List *rest = NIL;

		if (first->kind != DPP_TEST_IN)
		{
			merged = lappend(merged, first);
			args = list_delete_first(args);
			continue;
		}
		for (int i = 1; i < list_length(args); i++)
		{
			DppTest *other = list_nth(args, i);

			if (!can_merge(first, other))
				rest = lappend(rest, other);
			else if (kind == DPP_TEST_AND)
				set = dpp_set_intersect(set, other->set);
			else
				sets = lappend(sets, other->set);
		}
		if (list_length(rest) < list_length(args) - 1)
			first = dpp_test_in(first->term, kind == DPP_TEST_AND ? set : dpp_set_union(sets));
		merged = lappend(merged, first);
		args = rest;
	}
	return merged;
}

static DppTest *
combine(DppTestKind kind, List *operands)
{
	DppTest *decisive = dpp_test_constant(kind == DPP_TEST_OR);
	DppTest *neutral = dpp_test_constant(kind == DPP_TEST_AND);
	List *flat = NIL;
	List *args = NIL;

	foreach_ptr(DppTest, operand, operands)
		flat = operand->kind == kind ? list_concat(flat, operand->args) : lappend(flat, operand);
	foreach_ptr(DppTest, operand, merge_operands(kind, flat))
	{
		if (operand == decisive)
			return decisive;
		if (operand != neutral)
			args = lappend(args, operand);
	}
	if (list_length(args) <= 1)
		return args != NIL ? linitial(args) : neutral;

	DppTest *test = palloc0(sizeof(DppTest));

	test->kind = kind;
	test->args = args;
	return test;
}

DppTest *
dpp_test_and(List *args)
{
	return combine(DPP_TEST_AND, args);
}

DppTest *
dpp_test_or(List *args)
{
	return combine(DPP_TEST_OR, args);
}

static bool
is_function_of(const DppTerm *term, const DppTerm *from)
{
	while (term != NULL && term != from)
		term = term->inner;
	return term != NULL;
}

/* The values that a term can have in rows that pass the test. */
DppSet *
dpp_test_project(DppTest *test, DppTerm *term, DppOrder *order)
{
	DppSet *result = NULL;
	List *sets = NIL;

	switch (test->kind)
	{
		case DPP_TEST_FALSE:
			return dpp_set_none(order, false);
		case DPP_TEST_TRUE:
			break;
		case DPP_TEST_IN:
			result = dpp_term_image(term, test->term, test->set, MAX_MAPPED_KEYS);
			break;
		case DPP_TEST_AND:
			foreach_ptr(DppTest, arg, test->args)
			{
				DppSet *set = dpp_test_project(arg, term, order);

				result = result != NULL ? dpp_set_intersect(result, set) : set;
			}
			break;
		case DPP_TEST_OR:
			foreach_ptr(DppTest, arg, test->args)
				sets = lappend(sets, dpp_test_project(arg, term, order));
			result = dpp_set_union(sets);
			break;
	}
	return result != NULL ? dpp_set_convert(result, order) : dpp_set_all(order, true);
}

static DppSet *
restate(DppTest *test, DppTerm *term, DppOrder *order)
{
	foreach_ptr(DppTest, known, test->restated)
		if (known->term == term && dpp_order_same(known->set->order, order))
			return known->set;

	MemoryContext old = MemoryContextSwitchTo(GetMemoryChunkContext(test));
	DppTest *restated = palloc(sizeof(DppTest));

	*restated = (DppTest){DPP_TEST_IN, .term = term, .set = dpp_test_project(test, term, order)};
	test->restated = lappend(test->restated, restated);
	MemoryContextSwitchTo(old);
	return restated->set;
}

static bool
sets_compatible(DppTest *fact, DppTest *test)
{
	if (fact->term == test->term && dpp_order_same(fact->set->order, test->set->order))
		return dpp_set_overlaps(fact->set, test->set);
	if (is_function_of(fact->term, test->term) &&
		!dpp_set_overlaps(fact->set, restate(test, fact->term, fact->set->order)))
		return false;
	DppSet *image =
		dpp_term_image(test->term, fact->term, fact->set, Max(fact->set->count, MAX_MAPPED_FACTS));

	return image == NULL || dpp_set_overlaps(test->set, dpp_set_convert(image, test->set->order));
}

/* Could a row of which the facts hold pass the test?  May leak into the current context. */
bool
dpp_test_compatible(DppTest *facts, DppTest *test)
{
	if (facts->kind == DPP_TEST_FALSE || test->kind == DPP_TEST_FALSE)
		return false;
	if (facts->kind == DPP_TEST_TRUE || test->kind == DPP_TEST_TRUE)
		return true;
	if (facts->kind == DPP_TEST_IN && test->kind == DPP_TEST_IN)
		return sets_compatible(facts, test);

	/* Taking alternatives apart loses nothing, so that comes first. */
	bool split_facts = facts->kind == DPP_TEST_OR || test->kind == DPP_TEST_IN;
	DppTest *whole = split_facts ? facts : test;
	bool decisive = whole->kind == DPP_TEST_OR;

	CHECK_FOR_INTERRUPTS();
	foreach_ptr(DppTest, part, whole->args)
		if (dpp_test_compatible(split_facts ? part : facts, split_facts ? test : part) == decisive)
			return decisive;
	return !decisive;
}
