/*
 * region.c
 *	  Building regions, and comparing them with facts.
 *
 * A query's conjuncts may resolve to the region
 *
 *	   day in {[Jan 5, Jan 5], [Mar 9, Mar 9]} AND shop in {[7, 7]}
 *
 * and a partition's bounds give the facts "day in {[Feb 1, Feb 29]}".  No row
 * satisfies both, so the partition is skipped.  Wherever the comparison is not
 * exact, it says that the two meet: that costs a scan, and never a row.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/region.h"

/* Values that go one by one through a function: a region's go once, but each piece has its facts. */
#define MAX_MAPPED_KEYS 16384
#define MAX_MAPPED_FACTS 32

/* Operands on further terms stay apart, so that merging takes linear time. */
#define MAX_MERGED_TERMS 16

/* The region of all rows, or of none.  There is one of each, so they compare by address. */
DppRegion *
dpp_region_constant(bool value)
{
	static DppRegion constants[] = {{DPP_REGION_EMPTY}, {DPP_REGION_ALL}};

	return &constants[value];
}

/* The rows whose term lies in the set.  The region keeps the set, and does not copy it. */
DppRegion *
dpp_region_in(DppTerm *term, DppSet *set)
{
	if (set->count == 0 && !set->has_null)
		return dpp_region_constant(false);
	if (set->has_null && dpp_set_has_all_values(set))
		return dpp_region_constant(true);

	DppRegion *region = palloc0(sizeof(DppRegion));

	region->kind = DPP_REGION_IN;
	region->term = term;
	region->set = set;
	return region;
}

/* Can one set stand for both?  One from a filter stays apart, to keep the filter's table. */
static bool
can_merge(const DppRegion *a, const DppRegion *b)
{
	return a->kind == DPP_REGION_IN && b->kind == DPP_REGION_IN && a->term == b->term &&
		   a->filter == NULL && b->filter == NULL && dpp_order_same(a->set->order, b->set->order);
}

/* The sets that the operands of one AND or OR have for one term. */
typedef struct TermSets
{
	DppRegion *first;
	List *sets;
} TermSets;

/* Joins the operands that test the same term, so that "x > 1 AND x < 5" becomes one interval. */
static List *
merge_operands(DppRegionKind kind, List *args)
{
	TermSets groups[MAX_MERGED_TERMS];
	int ngroups = 0;
	List *merged = NIL;
	List *others = NIL;

	foreach_ptr(DppRegion, arg, args)
	{
		int i = 0;

		while (i < ngroups && !can_merge(groups[i].first, arg))
			i++;
		if (i < ngroups)
			groups[i].sets = lappend(groups[i].sets, arg->set);
		else if (can_merge(arg, arg) && ngroups < MAX_MERGED_TERMS)
			groups[ngroups++] = (TermSets){.first = arg, .sets = list_make1(arg->set)};
		else
			others = lappend(others, arg);
	}
	for (const TermSets *group = groups; group < groups + ngroups; group++)
	{
		DppRegion *region = group->first;

		if (list_length(group->sets) > 1)
			region = dpp_region_in(region->term, kind == DPP_REGION_AND ?
													 dpp_set_intersect_all(group->sets) :
													 dpp_set_union(group->sets));
		merged = lappend(merged, region);
	}
	return list_concat(merged, others);
}

/* An AND or OR, flattened, and without constant operands. */
static DppRegion *
combine(DppRegionKind kind, List *operands)
{
	DppRegion *decisive = dpp_region_constant(kind == DPP_REGION_OR);
	DppRegion *neutral = dpp_region_constant(kind == DPP_REGION_AND);
	List *flat = NIL;
	List *args = NIL;

	foreach_ptr(DppRegion, operand, operands)
		flat = operand->kind == kind ? list_concat(flat, operand->args) : lappend(flat, operand);
	foreach_ptr(DppRegion, operand, merge_operands(kind, flat))
	{
		if (operand == decisive)
			return decisive;
		if (operand != neutral)
			args = lappend(args, operand);
	}
	if (list_length(args) <= 1)
		return args != NIL ? linitial(args) : neutral;

	DppRegion *region = palloc0(sizeof(DppRegion));

	region->kind = kind;
	region->args = args;
	return region;
}

/* The rows that are in all of the regions. */
DppRegion *
dpp_region_and(List *args)
{
	return combine(DPP_REGION_AND, args);
}

/* The rows that are in any of the regions. */
DppRegion *
dpp_region_or(List *args)
{
	return combine(DPP_REGION_OR, args);
}

/* Is the term "from" itself, or steps applied to it? */
static bool
is_function_of(const DppTerm *term, const DppTerm *from)
{
	while (term != NULL && term != from)
		term = term->inner;
	return term != NULL;
}

/* The values that a term can have in rows that pass the region. */
DppSet *
dpp_region_project(DppRegion *region, DppTerm *term, DppOrder *order)
{
	DppSet *result = NULL;
	List *sets = NIL;

	switch (region->kind)
	{
		case DPP_REGION_EMPTY:
			return dpp_set_none(order, false);
		case DPP_REGION_ALL:
			break;
		case DPP_REGION_IN:
			result = dpp_term_image(term, region->term, region->set, MAX_MAPPED_KEYS);
			break;
		case DPP_REGION_AND:
		case DPP_REGION_OR:
			CHECK_FOR_INTERRUPTS();
			foreach_ptr(DppRegion, arg, region->args)
				sets = lappend(sets, dpp_region_project(arg, term, order));
			result =
				region->kind == DPP_REGION_AND ? dpp_set_intersect_all(sets) : dpp_set_union(sets);
			break;
	}
	return result != NULL ? dpp_set_convert(result, order) : dpp_set_all(order, true);
}

/*
 * Like dpp_region_project(), but the region remembers the answer.  The order may
 * be that of one partition's index, and be freed with it, so the answer has a copy.
 */
static DppSet *
restate(DppRegion *region, DppTerm *term, DppOrder *order)
{
	foreach_ptr(DppRegion, known, region->restated)
		if (known->term == term && dpp_order_same(known->set->order, order))
			return known->set;

	MemoryContext old = MemoryContextSwitchTo(GetMemoryChunkContext(region));
	DppRegion *restated = palloc(sizeof(DppRegion));

	*restated = (DppRegion){DPP_REGION_IN, .term = term,
							.set = dpp_region_project(region, term, dpp_order_clone(order))};
	region->restated = lappend(region->restated, restated);
	MemoryContextSwitchTo(old);
	return restated->set;
}

/*
 * Compares two leaves.  If one term is a function of the other, the inner set goes
 * through the function.  Terms that are unrelated say nothing about each other, so
 * they meet.
 */
static bool
sets_compatible(DppRegion *fact, DppRegion *region)
{
	if (fact->term == region->term && dpp_order_same(fact->set->order, region->set->order))
		return dpp_set_overlaps(fact->set, region->set);
	if (is_function_of(fact->term, region->term) &&
		!dpp_set_overlaps(fact->set, restate(region, fact->term, fact->set->order)))
		return false;

	DppSet *image = dpp_term_image(region->term, fact->term, fact->set,
								   Max(fact->set->count, MAX_MAPPED_FACTS));

	return image == NULL ||
		   dpp_set_overlaps(region->set, dpp_set_convert(image, region->set->order));
}

/* Could a row of which the facts hold pass the region?  May leak into the current context. */
bool
dpp_regions_meet(DppRegion *facts, DppRegion *region)
{
	if (facts->kind == DPP_REGION_EMPTY || region->kind == DPP_REGION_EMPTY)
		return false;
	if (facts->kind == DPP_REGION_ALL || region->kind == DPP_REGION_ALL)
		return true;
	if (facts->kind == DPP_REGION_IN && region->kind == DPP_REGION_IN)
		return sets_compatible(facts, region);

	/* Taking alternatives apart loses nothing, so that comes first. */
	bool split_facts = facts->kind == DPP_REGION_OR || region->kind == DPP_REGION_IN;
	DppRegion *whole = split_facts ? facts : region;
	bool decisive = whole->kind == DPP_REGION_OR;

	CHECK_FOR_INTERRUPTS();
	foreach_ptr(DppRegion, part, whole->args)
		if (dpp_regions_meet(split_facts ? part : facts, split_facts ? region : part) == decisive)
			return decisive;
	return !decisive;
}
