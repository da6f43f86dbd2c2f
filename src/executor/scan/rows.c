/*
 * rows.c
 *	  Testing a batch of rows, one conjunct after another.
 *
 * For "WHERE discount BETWEEN 1 AND 3 AND quantity < 25" the batch's discounts
 * are read into an array and tested, the rows that fail are dropped, and only
 * then are the quantities of the others read.  A test may pass a row that does
 * not qualify, since the scan's qual or a join above decides in the end.  It
 * must never drop one that does, so whatever is in doubt passes.
 *
 * Each conjunct is judged by the share of rows that it removes from a window.
 * That orders the conjuncts, and pauses those that cost more than they save.
 * Data is often clustered and thresholds tighten, so a pause ends, and doubles
 * if the conjunct is still of no use.  Pausing a required conjunct only leaves
 * it to the scan's qual.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/batch.h"

/* A conjunct is judged after so many rows: enough to tell 1% from 4%. */
#define WINDOW_ROWS 1024
#define FIRST_PAUSE_ROWS (2 * WINDOW_ROWS)
#define LONGEST_PAUSE_ROWS (128 * WINDOW_ROWS)

/* In nanoseconds for one row, roughly. */
#define INTEGER_TEST_COST 2
#define OTHER_TEST_COST 15
#define STEP_COST 10
#define INTEGER_SEARCH_STEP_COST 10
#define OTHER_SEARCH_STEP_COST 20
#define SAVING_OF_A_REMOVED_ROW 50

/* The values of a term in all rows of a batch. */
typedef struct Column
{
	const DppBatch *batch;
	DppTerm *term;
	const DppOrder *order;
	bool has_exceptions; /* if not, every row has a value, and the states are not filled in */
	Datum values[MaxHeapTuplesPerPage];
	uint8 states[MaxHeapTuplesPerPage];
} Column;

/* Only the functions in the table of monotonic ones are known to be quick. */
static bool
can_compute(DppTerm *term)
{
	for (; term->inner != NULL; term = term->inner)
		if (term->monotonic == NULL || !dpp_step_ready(term))
			return false;
	return term->column != InvalidAttrNumber;
}

/* Reads a term's column, and applies its functions from the innermost out.  They are strict. */
static void
compute(Column *column, DppTerm *term, const DppOrder *order)
{
	const DppBatch *batch = column->batch;

	if (term->inner == NULL)
	{
		column->has_exceptions = dpp_batch_column(batch, term->column, order->is_integer,
												  column->values, column->states);
		return;
	}

	compute(column, term->inner, term->input_order);
	if (!column->has_exceptions)
		memset(column->states, DPP_HAS_VALUE, batch->count);
	column->has_exceptions = true;
	for (int i = 0; i < batch->count; i++)
	{
		if (column->states[i] != DPP_HAS_VALUE)
			continue;
		if (dpp_step_apply(term, &column->values[i]))
			column->values[i] = term->order->is_integer == order->is_integer ?
									column->values[i] :
									dpp_order_load(order, column->values[i], order->typlen);
		else
			column->states[i] = DPP_HAS_NULL;
	}
}

static void
compute_column(void *arg)
{
	Column *column = arg;

	compute(column, column->term, column->order);
}

/* Tests a region of the form "this term lies in this set". */
static void
test_term(DppRegion *test, DppBatch *batch, bool *passes)
{
	Column column;

	column.batch = batch;
	column.term = test->term;
	column.order = test->set->order;

	/* A function may fail on a row that the scan's qual would have removed. */
	if (!can_compute(test->term) ||
		!dpp_try(test->term->inner != NULL ? DPP_RISK_CAUGHT : DPP_RISK_NONE, compute_column,
				 &column))
	{
		memset(passes, true, batch->count);
		return;
	}

	dpp_batch_prefetch(batch);
	dpp_values_test(test, column.values, column.has_exceptions ? column.states : NULL, batch->count,
					passes);
	dpp_batch_prefetch(batch);
	for (int i = 0; i < batch->count && column.has_exceptions; i++)
		if (column.states[i] != DPP_HAS_VALUE)
			passes[i] = column.states[i] == DPP_NOT_AT_HAND || test->set->has_null;
}

/* Sets passes[i] to whether the batch's row may lie in the region. */
static void
test_batch(DppRegion *test, DppBatch *batch, bool *passes)
{
	if (test->kind == DPP_REGION_IN)
	{
		test_term(test, batch, passes);
		return;
	}

	bool operand[MaxHeapTuplesPerPage];

	memset(passes, test->kind == DPP_REGION_ALL || test->kind == DPP_REGION_AND, batch->count);
	foreach_ptr(DppRegion, arg, test->args)
	{
		test_batch(arg, batch, operand);
		for (int i = 0; i < batch->count; i++)
			passes[i] =
				test->kind == DPP_REGION_AND ? passes[i] & operand[i] : passes[i] | operand[i];
	}
}

/* Should the conjunct be applied to so many rows?  If it is paused, they count towards the pause. */
bool
dpp_conjunct_is_due(DppConjunct *conjunct, int rows)
{
	if (conjunct->pause_left <= 0)
		return conjunct->region->kind != DPP_REGION_ALL;
	conjunct->pause_left -= rows;
	return false;
}

/* Removes the rows that cannot pass one conjunct.  May leak into the current context. */
void
dpp_conjunct_apply(DppConjunct *conjunct, DppBatch *batch)
{
	bool passes[MaxHeapTuplesPerPage] = {0};
	int tested = batch->count;
	int kept = 0;

	test_batch(conjunct->region, batch, passes);
	for (int i = 0; i < tested; i++)
	{
		batch->items[kept] = batch->items[i];
		kept += passes[i];
	}
	batch->count = kept;
}

/*
 * Roughly the nanoseconds that a region takes for each row.  Unlike the qual, we
 * test every arm of "(a = 1 AND b = 2) OR (a = 3 AND b = 4)" on every row.
 */
static double
region_cost(const DppRegion *region)
{
	double cost = 0;

	if (region->kind == DPP_REGION_IN)
		return (region->set->order->is_integer ? INTEGER_TEST_COST : OTHER_TEST_COST) +
			   (region->term->inner != NULL ? STEP_COST : 0);
	foreach_ptr(DppRegion, arg, region->args)
		cost += region_cost(arg);
	return Max(cost, INTEGER_TEST_COST);
}

/* What the binary searches in a region's long lists add to that. */
static double
search_cost(const DppRegion *region)
{
	double cost = 0;

	if (region->kind == DPP_REGION_IN && region->set->count > DPP_MAX_LISTED_INTERVALS)
		return pg_ceil_log2_32(region->set->count) *
			   (region->set->order->is_integer ? INTEGER_SEARCH_STEP_COST : OTHER_SEARCH_STEP_COST);
	foreach_ptr(DppRegion, arg, region->args)
		cost += search_cost(arg);
	return cost;
}

/* Judges a conjunct by its last window, and pauses it if it removed too little for its cost. */
static void
close_window(DppConjunct *conjunct)
{
	double cost = region_cost(conjunct->region);

	/* A row that a required conjunct removes also spares the qual some of the same comparisons. */
	double saving = SAVING_OF_A_REMOVED_ROW + (conjunct->spec->is_required ? cost / 2 : 0);

	/* The qual finds a value in a constant list by its hash.  Any other it goes through. */
	if (conjunct->spec->is_required && !conjunct->has_variable_list)
		cost += search_cost(conjunct->region);
	conjunct->yield = (double) conjunct->window_removed / conjunct->window_tested / cost;
	conjunct->window_tested = conjunct->window_removed = 0;
	if (conjunct->yield * saving >= 1)
	{
		conjunct->next_pause = 0;
		return;
	}
	conjunct->pause_left = Max(conjunct->next_pause, FIRST_PAUSE_ROWS);
	conjunct->next_pause = Min(2 * conjunct->pause_left, LONGEST_PAUSE_ROWS);
	conjunct->counters[DPP_COUNT_PAUSES] += !conjunct->spec->is_required;
}

/* Counts a test.  Returns whether the conjunct has a new yield, which calls for sorting. */
bool
dpp_conjunct_record(DppConjunct *conjunct, int tested, int kept)
{
	Assert(kept >= 0 && kept <= tested);
	conjunct->counters[DPP_COUNT_TESTED] += tested;
	conjunct->counters[DPP_COUNT_REMOVED] += tested - kept;
	conjunct->window_tested += tested;
	conjunct->window_removed += tested - kept;
	if (conjunct->window_tested < WINDOW_ROWS)
		return false;
	close_window(conjunct);
	return true;
}

static int
compare_yields(const ListCell *first, const ListCell *second)
{
	const DppConjunct *a = lfirst(first);
	const DppConjunct *b = lfirst(second);

	return a->yield != b->yield ? (a->yield < b->yield ? 1 : -1) : a->spec->id - b->spec->id;
}

/* Puts first the conjunct that removes most rows for its cost. */
void
dpp_conjuncts_sort(DppSieve *sieve)
{
	list_sort(sieve->for_rows, compare_yields);
}

/*
 * Removes rows that cannot pass the sieve, which must be fresh.  They have
 * already passed the conjuncts in "applied".  Returns how many of the removed
 * rows the scan's own qual rejects, which EXPLAIN counts as its work.
 */
int
dpp_batch_filter(DppBatch *batch, DppSieve *sieve, DppConjunctSet applied)
{
	MemoryContext old = MemoryContextSwitchTo(sieve->scratch);
	bool has_new_yields = false;
	int rejected = 0;

	foreach_ptr(DppConjunct, conjunct, sieve->for_rows)
	{
		int tested = batch->count;

		if (tested == 0)
			break;
		if ((applied & DPP_CONJUNCT_BIT(conjunct)) || !dpp_conjunct_is_due(conjunct, tested))
			continue;
		dpp_conjunct_apply(conjunct, batch);
		has_new_yields |= dpp_conjunct_record(conjunct, tested, batch->count);
		rejected += conjunct->spec->is_required ? tested - batch->count : 0;
	}
	MemoryContextSwitchTo(old);
	MemoryContextReset(sieve->scratch);
	if (has_new_yields)
		dpp_conjuncts_sort(sieve);
	return rejected;
}
