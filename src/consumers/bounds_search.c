/*
 * bounds_search.c
 *	  Finding the partitions that a region misses, without asking each one.
 *
 * The entries of a level's bounds are sorted by the first key column.  A "span" is
 * a stretch of them, and its facts are that the key lies between its two ends.  If
 * the region misses those, the whole span is out.  If it covers them, the whole
 * span is in.  Otherwise its two halves are asked.  So for
 *
 *	WHERE placed::date >= $1
 *
 * on 365 daily partitions some twenty spans are asked.  Unlike the server's own
 * search this needs no value of the key to look for: a span's ends go forwards
 * through the cast.  Their image is kept with the span, so a rescan with another
 * value only compares.
 *
 * Only "misses" can lose a row, and that is the same judgement as for any other
 * facts.  To say "covers" wrongly would merely keep a partition.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "partitioning/partbounds.h"
#include "pgtime.h"
#include "utils/partcache.h"

#include "pg_dpp/bounds.h"
#include "pg_dpp/compat.h"

/* Values of one span that go one by one through a function that keeps no order. */
#define MAX_MAPPED_VALUES 32

/* How much of a span lies in a region.  AND takes the least of its parts, and OR the greatest. */
typedef enum Overlap
{
	OVERLAP_NONE,
	OVERLAP_SOME,
	OVERLAP_ALL,
} Overlap;

/* The values that a function of the key has in a span. */
typedef struct Image
{
	DppTerm *term;
	DppSet *values;
} Image;

/* Spans are made when they are first asked. */
typedef struct Span
{
	DppSet *values; /* of the first key column */
	List *images;
	struct Span *halves[2];
} Span;

/* A region, restated for one key column. */
typedef struct Probe
{
	DppRegionKind kind;
	List *args;
	DppSet *keys;		 /* of DPP_REGION_IN: the key must be among these, */
	DppRegion *on_image; /* and if this is not NULL, a function of the key must lie in it */
} Probe;

/* A level, with the members that lie in it or below it. */
typedef struct Branch
{
	DppLevel *level;
	int *members;		   /* for each partition, its number as a member plus one, */
	struct Branch **below; /* or else its own branch */
	Probe *probe;		   /* of the search under way */

	int nentries; /* of the bounds, those that lead to a member; -1 until they are listed */
	int *entries;
	Span *whole;
	Span *default_span;
	Span *null_span;
} Branch;

struct DppBoundsSearch
{
	DppHierarchy *hierarchy;
	List *branches;
	Bitmapset *members; /* those whose bounds are known */
	Bitmapset *columns; /* that the keys read */
	pg_tz *zone;		/* for which images are kept */

	/* The search under way. */
	DppRegion *region;
	List *probed;
	Bitmapset *reached;
	int steps;
};

static void search_branch(DppBoundsSearch *search, Branch *branch);

/* Makes a search with no members yet.  It lasts as long as the hierarchy. */
DppBoundsSearch *
dpp_bounds_search_create(DppHierarchy *hierarchy)
{
	DppBoundsSearch *search =
		MemoryContextAlloc(hierarchy->scope->context, sizeof(DppBoundsSearch));

	*search = (DppBoundsSearch){.hierarchy = hierarchy, .zone = session_timezone};
	return search;
}

/* Finds or makes a level's branch, and those above it. */
static Branch *
branch_of(DppBoundsSearch *search, DppLevel *level)
{
	foreach_ptr(Branch, known, search->branches)
		if (known->level == level)
			return known;

	Branch *branch = palloc(sizeof(Branch));

	*branch = (Branch){.level = level,
					   .members = palloc0(sizeof(int) * level->nparts),
					   .below = palloc0(sizeof(Branch *) * level->nparts),
					   .nentries = -1};
	if (level->above != NULL)
		branch_of(search, level->above)->below[level->partition_above] = branch;
	for (int i = 0; i < level->key->partnatts; i++)
		search->columns =
			bms_join(search->columns, dpp_columns_read((Node *) level->terms[i]->expr));
	search->branches = lcons(branch, search->branches);
	return branch;
}

/* Adds a partition under a number of the caller's choice.  All come before the first search. */
void
dpp_bounds_search_add(DppBoundsSearch *search, int member, Oid partition, Oid parent)
{
	DppLevel *level = dpp_level_load(search->hierarchy, parent);
	int number = dpp_level_find(level, partition);

	if (number < 0)
		return;

	MemoryContext old = MemoryContextSwitchTo(search->hierarchy->scope->context);
	Branch *branch = branch_of(search, level);

	Assert(branch->nentries < 0 && branch->members[number] == 0);
	branch->members[number] = member + 1;
	search->members = bms_add_member(search->members, member);
	MemoryContextSwitchTo(old);
}

/* Could a search make use of the conjunct? */
bool
dpp_bounds_search_heeds(const DppBoundsSearch *search, Expr *conjunct)
{
	return bms_overlap(dpp_columns_read((Node *) conjunct), search->columns);
}

/* Is "term" the key, or a function of it? */
static bool
derives_from(const DppTerm *term, const DppTerm *key)
{
	while (term != NULL && term != key)
		term = term->inner;
	return term != NULL;
}

/*
 * Restates a region for a key column.  Where the key is a function of the region's
 * term, the region's values go through it now.  Where it is the other way round,
 * or the two are sorted differently, each span's values must.
 */
static Probe *
make_probe(DppRegion *region, DppTerm *key, DppOrder *order)
{
	Probe *probe = palloc0(sizeof(Probe));

	check_stack_depth();
	probe->kind = region->kind;
	if (region->kind == DPP_REGION_IN)
	{
		probe->keys = dpp_region_project(region, key, order);
		if (derives_from(region->term, key) &&
			(region->term != key || !dpp_order_same(region->set->order, order)))
			probe->on_image = region;
	}
	else
	{
		foreach_ptr(DppRegion, arg, region->args)
			probe->args = lappend(probe->args, make_probe(arg, key, order));
	}
	return probe;
}

/* The levels at one depth mostly have the same key, and then share a probe. */
static Probe *
probe_for(DppBoundsSearch *search, Branch *branch)
{
	DppLevel *level = branch->level;

	foreach_ptr(Branch, other, search->probed)
		if (other->level->terms[0] == level->terms[0] &&
			dpp_order_same(other->level->orders[0], level->orders[0]))
			return other->probe;
	search->probed = lappend(search->probed, branch);
	return make_probe(search->region, level->terms[0], level->orders[0]);
}

/* Does a function of the key give the same results at every rescan?  "key + $1" does not. */
static bool
is_steady(const DppTerm *term)
{
	for (; term->inner != NULL; term = term->inner)
	{
		for (int i = 0; i < term->nargs; i++)
			if (term->args[i] != NULL && term->args[i]->changes)
				return false;
		if (term->addend != NULL && !is_steady(term->addend))
			return false;
	}
	return true;
}

/* The values that the term of an IN region has in a span, in the order of that region's set. */
static DppSet *
image_of(DppBoundsSearch *search, DppTerm *key, Span *span, const DppRegion *region)
{
	/* A cursor's session can change its time zone between two rescans. */
	bool is_kept = session_timezone == search->zone && is_steady(region->term);
	DppOrder *order = region->set->order;

	foreach_ptr(Image, known, is_kept ? span->images : NIL)
		if (known->term == region->term && dpp_order_same(known->values->order, order))
			return known->values;

	MemoryContext old =
		MemoryContextSwitchTo(is_kept ? search->hierarchy->scope->context : CurrentMemoryContext);
	DppSet *values = dpp_term_image(region->term, key, span->values,
									Max(span->values->count, MAX_MAPPED_VALUES));
	Image *image = palloc(sizeof(Image));

	*image = (Image){region->term,
					 values != NULL ? dpp_set_convert(values, order) : dpp_set_all(order, true)};
	if (is_kept)
		span->images = lappend(span->images, image);
	MemoryContextSwitchTo(old);
	return image->values;
}

/* How many of some values lie in a set.  ALL means that one interval of the set holds them. */
static Overlap
overlap_of_sets(const DppSet *values, const DppSet *set)
{
	if (!dpp_set_overlaps(values, set))
		return OVERLAP_NONE;
	if (values->count == 0 || set->count == 0 || !OidIsValid(set->order->opfamily))
		return OVERLAP_SOME;

	const DppBound *low = &values->intervals[0].low;
	const DppBound *high = &values->intervals[values->count - 1].high;
	int first = 0;

	for (int last = set->count - 1; first < last;)
	{
		int middle = (first + last) / 2;

		if (dpp_bound_compare(set->order, &set->intervals[middle].high, high) < 0)
			first = middle + 1;
		else
			last = middle;
	}
	return dpp_bound_compare(set->order, &set->intervals[first].low, low) <= 0 &&
				   dpp_bound_compare(set->order, &set->intervals[first].high, high) >= 0 ?
			   OVERLAP_ALL :
			   OVERLAP_SOME;
}

/* How much of a span lies in the region for which the probe stands. */
static Overlap
overlap_of_span(DppBoundsSearch *search, DppTerm *key, Span *span, const Probe *probe)
{
	search->steps++;
	if (probe->kind == DPP_REGION_IN)
	{
		Overlap by_keys = overlap_of_sets(span->values, probe->keys);

		if (by_keys == OVERLAP_NONE || probe->on_image == NULL)
			return by_keys;

		Overlap by_image =
			overlap_of_sets(image_of(search, key, span, probe->on_image), probe->on_image->set);

		return Min(by_keys, by_image);
	}

	/* The two constants are an AND and an OR of nothing. */
	bool is_and = probe->kind == DPP_REGION_AND || probe->kind == DPP_REGION_ALL;
	Overlap result = is_and ? OVERLAP_ALL : OVERLAP_NONE;

	foreach_ptr(Probe, arg, probe->args)
	{
		Overlap part = overlap_of_span(search, key, span, arg);

		result = is_and ? Min(result, part) : Max(result, part);
		if (result == (is_and ? OVERLAP_NONE : OVERLAP_ALL))
			break;
	}
	return result;
}

/* Is the partition a member, or is there one below it? */
static bool
leads_to_member(const Branch *branch, int partition)
{
	return partition >= 0 && (branch->members[partition] > 0 || branch->below[partition] != NULL);
}

/* Keeps a partition that its level's first key column has let through. */
static void
reach(DppBoundsSearch *search, Branch *branch, int partition)
{
	DppLevel *level = branch->level;

	if (level->key->partnatts > 1 && level->key->strategy == PARTITION_STRATEGY_RANGE)
	{
		search->steps += level->key->partnatts;
		if (!dpp_regions_meet(dpp_level_facts(level, partition), search->region))
			return;
	}
	if (branch->members[partition] > 0)
		search->reached = bms_add_member(search->reached, branch->members[partition] - 1);
	else if (branch->below[partition] != NULL && branch->below[partition]->probe == NULL)
		search_branch(search, branch->below[partition]);
}

/* Makes a span, in the current memory context. */
static Span *
make_span(DppSet *values)
{
	Span *span = palloc(sizeof(Span));

	*span = (Span){.values = values};
	return span;
}

/* Searches the branch's entries from "first" to "last", whose span is kept in *span. */
static void
search_span(DppBoundsSearch *search, Branch *branch, Span **span, int first, int last)
{
	DppLevel *level = branch->level;

	CHECK_FOR_INTERRUPTS();
	if (*span == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(search->hierarchy->scope->context);

		*span = make_span(dpp_level_span(level, branch->entries[first], branch->entries[last]));
		MemoryContextSwitchTo(old);
	}

	Overlap overlap = overlap_of_span(search, level->terms[0], *span, branch->probe);

	if (overlap == OVERLAP_SOME && first < last)
	{
		int middle = (first + last) / 2;

		search_span(search, branch, &(*span)->halves[0], first, middle);
		search_span(search, branch, &(*span)->halves[1], middle + 1, last);
	}
	else if (overlap != OVERLAP_NONE)
	{
		for (int i = first; i <= last; i++)
			reach(search, branch, level->info->indexes[branch->entries[i]]);
	}
}

/* Lists the entries to search.  The default partition and NULL have none, but a span each. */
static void
list_entries(DppBoundsSearch *search, Branch *branch)
{
	MemoryContext old = MemoryContextSwitchTo(search->hierarchy->scope->context);
	DppLevel *level = branch->level;
	PartitionBoundInfo info = level->info;

	branch->entries = palloc(sizeof(int) * info->nindexes);
	branch->nentries = 0;
	for (int i = 0; i < info->nindexes; i++)
		if (leads_to_member(branch, info->indexes[i]))
			branch->entries[branch->nentries++] = i;
	if (leads_to_member(branch, info->default_index))
		branch->default_span = make_span(dpp_region_project(
			dpp_level_facts(level, info->default_index), level->terms[0], level->orders[0]));
	if (leads_to_member(branch, info->null_index))
		branch->null_span = make_span(dpp_set_none(level->orders[0], true));
	MemoryContextSwitchTo(old);
}

/* Searches a level of range or list partitions. */
static void
search_sorted(DppBoundsSearch *search, Branch *branch)
{
	DppLevel *level = branch->level;

	if (branch->nentries < 0)
		list_entries(search, branch);
	if (branch->nentries > 0)
		search_span(search, branch, &branch->whole, 0, branch->nentries - 1);
	if (branch->default_span != NULL &&
		overlap_of_span(search, level->terms[0], branch->default_span, branch->probe) !=
			OVERLAP_NONE)
		reach(search, branch, level->info->default_index);
	if (branch->null_span != NULL &&
		overlap_of_span(search, level->terms[0], branch->null_span, branch->probe) != OVERLAP_NONE)
		reach(search, branch, level->info->null_index);
}

/* Searches a level of hash partitions. */
static void
search_hashed(DppBoundsSearch *search, Branch *branch)
{
	DppLevel *level = branch->level;
	bool *reached = palloc0(sizeof(bool) * level->nparts);
	bool is_routed = dpp_level_route(level, search->region, reached);

	for (int i = 0; i < level->nparts; i++)
	{
		search->steps += reached[i];
		if (reached[i] || !is_routed)
			reach(search, branch, i);
	}
}

/*
 * Searches one level, and those below it that the region reaches.  A list partition
 * is reached once for each of its values, so having a probe marks a branch as done.
 */
static void
search_branch(DppBoundsSearch *search, Branch *branch)
{
	static Probe no_probe = {DPP_REGION_ALL};
	bool is_hashed = branch->level->key->strategy == PARTITION_STRATEGY_HASH;

	check_stack_depth();
	branch->probe = is_hashed ? &no_probe : probe_for(search, branch);
	if (is_hashed)
		search_hashed(search, branch);
	else
		search_sorted(search, branch);
}

/*
 * Returns the members that can hold no row in the region, and adds the number of
 * comparisons to *steps.  Leaks into the current memory context.
 */
Bitmapset *
dpp_bounds_search(DppBoundsSearch *search, DppRegion *region, int *steps)
{
	search->region = region;
	search->probed = NIL;
	search->reached = NULL;
	search->steps = 0;
	foreach_ptr(Branch, branch, search->branches)
		branch->probe = NULL;
	foreach_ptr(Branch, branch, search->branches)
		if (branch->level->above == NULL)
			search_branch(search, branch);
	*steps += search->steps;
	return bms_difference(search->members, search->reached);
}
