/*
 * narrow.c
 *	  Testing a range's rows in its vectors, before any of its pages is read.
 *
 * In
 *
 *		SELECT ... FROM sales JOIN part USING (partkey) WHERE brand = 'B278'
 *
 * one row in a thousand has a match.  Testing the 2,400 codes in a range's vector
 * of "partkey" leaves two or three "candidates".  Only their pages are read, and
 * of those only their rows.
 *
 * A vector speaks for a page only while the visibility map vouches for it.  Any
 * other page of the range is read and tested as usual, and so is a page that
 * something is to be learned from.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/learned.h"
#include "pg_dpp/settings.h"

/* If more of the rows pass the sieve, nearly all of each page is read in any case. */
#define MAX_USEFUL_PASS_SHARE 0.5

#define NO_RANGE PG_UINT32_MAX

struct DppNarrower
{
	MemoryContext context;
	DppLearner *learner;
	DppSieve *sieve;
	PlanState *node;
	bool uses_vectors;
	DppVector **copies; /* for each column of the root, allocated on demand */
	DppBatch batch;		/* its vectors are those copies that are of this range */

	/* The range that was visited last. */
	uint32 range;
	DppStamp stamp;
	const DppVector *layout; /* the first vector that was loaded, or NULL */
	DppBlockMask narrowed;	 /* the blocks that the positions speak for */
	DppConjunctSet applied;
	DppConjunct *last_applied;
	uint16 *positions; /* of the candidates, ascending */
	int count;
	int next; /* the first that lies in or after the block that was named last */
};

/* The narrower lives in the current memory context.  "node" gets the count of rejected rows. */
DppNarrower *
dpp_narrower_create(DppLearner *learner, DppSieve *sieve, PlanState *node)
{
	DppNarrower *narrower = palloc0(sizeof(DppNarrower));
	int ncolumns = RelationGetNumberOfAttributes(sieve->hierarchy.root);

	narrower->context = CurrentMemoryContext;
	narrower->learner = learner;
	narrower->sieve = sieve;
	narrower->node = node;
	narrower->uses_vectors = dpp_technique_is_on("vectors");
	narrower->copies = (DppVector **) palloc0(sizeof(DppVector *) * ncolumns);
	narrower->batch.vectors = (const DppVector **) palloc(sizeof(DppVector *) * ncolumns);
	narrower->range = NO_RANGE;
	return narrower;
}

/* Adds the columns that a region reads to a list.  Returns false if one cannot have a vector. */
static bool
find_columns(DppNarrower *narrower, const DppRegion *region, List **columns)
{
	if (region->kind == DPP_REGION_IN)
	{
		const DppTerm *term = region->term;

		while (term->inner != NULL)
			term = term->inner;
		*columns = list_append_unique_int(*columns, term->column);
		return dpp_learner_can_have_vector(narrower->learner, term->column);
	}
	foreach_ptr(DppRegion, arg, region->args)
		if (!find_columns(narrower, arg, columns))
			return false;
	return *columns != NIL;
}

/* Has the sieve removed enough of the rows so far for vectors to repay their making? */
static bool
sieve_is_selective(const DppSieve *sieve)
{
	uint64 tested = 0;
	uint64 removed = 0;

	foreach_ptr(DppConjunct, conjunct, sieve->for_rows)
	{
		tested = Max(tested, conjunct->counters[DPP_COUNT_TESTED]);
		removed += conjunct->counters[DPP_COUNT_REMOVED];
	}
	return (double) removed >= (1 - MAX_USEFUL_PASS_SHARE) * (double) tested;
}

/* Vectors that were made at different times may have different pages. */
static bool
have_same_layout(const DppVector *a, const DppVector *b)
{
	return a->stamp.visible == b->stamp.visible && memcmp(a->ends, b->ends, sizeof(a->ends)) == 0;
}

/* Gives the batch a column's vector of this range, if there is one that fits the others. */
static bool
load_vector(DppNarrower *narrower, AttrNumber column, bool is_wanted)
{
	DppVector **copy = &narrower->copies[column - 1];
	DppVectorRef ref;

	if (narrower->batch.vectors[column - 1] != NULL)
		return true;
	if (!dpp_learner_find_vector(narrower->learner, column, is_wanted, &ref))
		return false;
	if (*copy == NULL)
		*copy = MemoryContextAlloc(narrower->context, DPP_MAX_VECTOR_SIZE);
	if (!dpp_zones_get(ref, *copy) ||
		(narrower->layout != NULL && !have_same_layout(narrower->layout, *copy)))
		return false;

	Assert((*copy)->stamp.lsn == narrower->stamp.lsn);
	narrower->batch.vectors[column - 1] = *copy;
	if (narrower->layout == NULL)
		narrower->layout = *copy;
	return true;
}

/* Loads the vectors that a conjunct reads.  Returns false if one is missing. */
static bool
load_vectors(DppNarrower *narrower, DppConjunct *conjunct, bool is_wanted)
{
	List *columns = NIL;
	bool has_all = true;

	if (!find_columns(narrower, conjunct->region, &columns))
		return false;
	foreach_int(column, columns)
		has_all &= load_vector(narrower, (AttrNumber) column, is_wanted);
	return has_all;
}

/* Can a kernel test the region: is it one interval or a bitmap, of a bare integer column? */
static bool
suits_kernel(const DppRegion *region)
{
	if (region->kind != DPP_REGION_IN || region->term->inner != NULL ||
		!region->set->order->is_integer || region->set->has_null)
		return false;
	return region->filter != NULL ? region->filter->kind == DPP_FILTER_BITMAP :
									region->set->count == 1;
}

/* Finds the positions that pass such a region, and returns their number. */
static int
select_with_kernel(const DppRegion *region, const DppVector *vector, uint16 *positions)
{
	const DppFilter *filter = region->filter;
	uint64 last_distance = (UINT64CONST(1) << vector->width) - 1 - DPP_CODE_LEAST;
	int64 low;
	int64 high;

	if (filter != NULL)
	{
		low = filter->min;
		high = filter->max;
	}
	else
		dpp_interval_integers(&region->set->intervals[0], &low, &high);
	low = Max(low, vector->least);
	if (low > high || (uint64) low - (uint64) vector->least > last_distance)
		return 0;

	DppCodeSet codes = {.low = DPP_CODE_LEAST + ((uint64) low - (uint64) vector->least),
						.high = DPP_CODE_LEAST +
								Min((uint64) high - (uint64) vector->least, last_distance)};

	if (filter != NULL)
	{
		uint64 bit = (uint64) low - (uint64) filter->min;

		codes.bitmap = filter->words + bit / 64;
		codes.first_bit = bit % 64;
	}
	return dpp_vector_select(vector, &codes, positions);
}

/* Makes a candidate of each row on the pages that are narrowed. */
static void
select_all_rows(DppNarrower *narrower)
{
	const DppVector *layout = narrower->layout;
	const DppCodeSet rows = {.low = DPP_CODE_NULL, .high = (1U << layout->width) - 1};
	int count = dpp_vector_select(layout, &rows, narrower->positions);

	narrower->count = 0;
	for (int i = 0, block = 0; i < count; i++)
	{
		while (narrower->positions[i] >= layout->ends[block])
			block++;
		narrower->positions[narrower->count] = narrower->positions[i];
		narrower->count += (narrower->narrowed & DPP_BLOCK_BIT(block)) != 0;
	}
}

/* Tests the candidates as the rows of a page are tested, a batch at a time. */
static void
test_candidates(DppNarrower *narrower, DppConjunct *conjunct)
{
	DppBatch *batch = &narrower->batch;
	uint16 *positions = narrower->positions;
	int kept = 0;

	for (int first = 0; first < narrower->count; first += MaxHeapTuplesPerPage)
	{
		int count = batch->count = Min(narrower->count - first, MaxHeapTuplesPerPage);

		for (int i = 0; i < count; i++)
			batch->items[i] = positions[first + i];
		dpp_conjunct_apply(conjunct, batch);
		count = batch->count;
		for (int i = 0; i < count; i++)
			positions[kept++] = batch->items[i];
	}
	narrower->count = kept;
}

/* Applies a conjunct whose vectors are loaded, and returns how many rows it has tested. */
static int
apply_conjunct(DppNarrower *narrower, DppConjunct *conjunct)
{
	const DppRegion *region = conjunct->region;
	bool is_first = narrower->last_applied == NULL;

	Assert(narrower->layout != NULL);
	narrower->last_applied = conjunct;

	/* A threshold may have tightened by the time that the page is read. */
	if (conjunct->spec->is_final)
		narrower->applied |= DPP_CONJUNCT_BIT(conjunct);

	if (is_first && narrower->narrowed == narrower->layout->stamp.visible && suits_kernel(region))
	{
		narrower->count = select_with_kernel(
			region, narrower->batch.vectors[region->term->column - 1], narrower->positions);
		return narrower->layout->rows;
	}
	if (is_first)
		select_all_rows(narrower);

	int tested = narrower->count;

	test_candidates(narrower, conjunct);
	return tested;
}

/* Applies the conjuncts in their order, until no candidate is left. */
static void
apply_conjuncts(DppNarrower *narrower, List *conjuncts)
{
	bool has_new_yields = false;

	if (narrower->positions == NULL)
		narrower->positions = MemoryContextAlloc(
			narrower->context, sizeof(uint16) * (DPP_MAX_RANGE_ITEMS + DPP_VECTOR_PADDING));
	foreach_ptr(DppConjunct, conjunct, conjuncts)
	{
		int tested = apply_conjunct(narrower, conjunct);

		has_new_yields |= dpp_conjunct_record(conjunct, tested, narrower->count);
		conjunct->counters[DPP_COUNT_IN_VECTORS] += tested;
		if (conjunct->spec->is_required)
			InstrCountFiltered1(narrower->node, tested - narrower->count);
		if (narrower->count == 0)
			break;
	}
	if (has_new_yields)
		dpp_conjuncts_sort(narrower->sieve);
}

/* The conjuncts that are not paused and whose vectors are there.  This asks for those that are not. */
static List *
conjuncts_with_vectors(DppNarrower *narrower)
{
	DppSieve *sieve = narrower->sieve;
	bool is_selective = sieve_is_selective(sieve);
	List *conjuncts = NIL;

	memset((void *) narrower->batch.vectors, 0,
		   sizeof(DppVector *) * RelationGetNumberOfAttributes(sieve->hierarchy.root));
	foreach_ptr(DppConjunct, conjunct, sieve->for_rows)
		if (dpp_conjunct_is_due(conjunct, 0) &&
			load_vectors(narrower, conjunct, is_selective && conjunct->next_pause == 0))
			conjuncts = lappend(conjuncts, conjunct);
	return conjuncts;
}

/* Visits a range, and finds the candidates on those of its pages that the vectors speak for. */
static void
visit_range(DppNarrower *narrower, uint32 range)
{
	narrower->range = range;
	narrower->stamp = dpp_learner_visit(narrower->learner, range);
	narrower->layout = NULL;
	narrower->last_applied = NULL;
	narrower->narrowed = narrower->applied = 0;
	narrower->count = narrower->next = 0;
	if (narrower->stamp.visible == 0 || !narrower->uses_vectors)
		return;

	MemoryContext old = MemoryContextSwitchTo(narrower->sieve->scratch);
	List *conjuncts = conjuncts_with_vectors(narrower);

	if (conjuncts != NIL && narrower->layout != NULL)
		narrower->narrowed = dpp_stamp_unchanged(narrower->layout->stamp, narrower->stamp) &
							 ~dpp_learner_studied_blocks(narrower->learner);
	if (narrower->narrowed != 0)
		apply_conjuncts(narrower, conjuncts);
	MemoryContextSwitchTo(old);
	MemoryContextReset(narrower->sieve->scratch);
}

/* Collects the candidates of one block of the range.  Returns whether there are any. */
static bool
find_candidates(DppNarrower *narrower, int block, DppItemSet *candidates)
{
	const uint16 *positions = narrower->positions;
	int start = block > 0 ? narrower->layout->ends[block - 1] : 0;
	int end = narrower->layout->ends[block];
	int next = narrower->next;

	/* A scan that joined another in mid-range comes back for the earlier blocks. */
	if (next > 0 && positions[next - 1] >= start)
		next = 0;
	while (next < narrower->count && positions[next] < start)
		next++;
	narrower->next = next;
	if (next == narrower->count || positions[next] >= end)
		return false;

	*candidates = (DppItemSet){0};
	for (; next < narrower->count && positions[next] < end; next++)
		candidates->words[(positions[next] - start) / 64] |= UINT64CONST(1)
															 << ((positions[next] - start) % 64);
	narrower->next = next;
	return true;
}

/*
 * Writes the note on a block that the scan is about to name.  Returns false if
 * none of its rows can pass the sieve, which must be fresh.
 */
bool
dpp_narrower_note(DppNarrower *narrower, BlockNumber block, DppPageNote *note)
{
	if (DPP_RANGE_OF(block) != narrower->range)
		visit_range(narrower, DPP_RANGE_OF(block));
	note->is_narrowed = (narrower->narrowed & DPP_BLOCK_BIT(block)) != 0;
	if (!note->is_narrowed)
	{
		note->lesson = dpp_learner_lesson(narrower->learner, block);
		return true;
	}

	note->applied = narrower->applied;
	if (find_candidates(narrower, (int) (block % DPP_RANGE_BLOCKS), &note->candidates))
		return true;
	narrower->last_applied->counters[DPP_COUNT_BLOCKS]++;
	return false;
}
