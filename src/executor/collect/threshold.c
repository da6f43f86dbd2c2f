/*
 * threshold.c
 *	  The K-th best key so far, as a filter that tightens.
 *
 * Once K rows are at least as good as some key, no worse row can be among the
 * best K.  Equal rows pass, so ties and further sort keys need no thought.  Any
 * K rows will do, so one worker's threshold holds for all of them.  For example,
 * with "ORDER BY at DESC LIMIT 3" and the keys 5, 9, 7 and 8, the filter passes
 * "at >= 5" after the third row, and may pass "at >= 7" after the fourth.
 *
 * Below a grouping, K rows are not enough: they must have K distinct keys.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/keys.h"
#include "pg_dpp/settings.h"

/* Consumers rework their regions for each new filter, so one waits for ever more rows, up to this. */
#define LONGEST_GAP 4096
/* Keeping the best keys repeats the sort's work, so only a small part of the rows go through that. */
#define SHORTEST_GAP_PER_KEY 12

/* A distinct key is looked for among the best, one by one, with this many comparisons a row. */
#define SEARCH_PER_ROW 2
#define SEARCH_CREDIT 16384

/* After so many rows for each group that is wanted, only one row in SAMPLE_STEP is looked at. */
#define ROWS_PER_GROUP 256
#define SAMPLE_STEP 13

struct DppThreshold
{
	DppChannel channel;
	MemoryContext context;
	PlanState *node;
	DppOrder *order;
	int param;
	int ranking;
	int64 count;
	int64 nulls;
	binaryheap *best; /* the worst of them on top; NULL once they take too much memory */
	Size bytes;
	int last_found;
	int64 searched; /* comparisons in is_kept() that later rows have yet to pay for */
	int64 seen;
	int64 gap;
	int64 waited;
	DppFilter *filter;
	bool counts_keys;
	bool has_improved;
	bool has_value;
	Datum value; /* of the filter, if passed by value */
	DppSharedThreshold *shared;
};

/* Positive if "a" is worse. */
static int
compare_keys(Datum a, Datum b, void *arg)
{
	DppThreshold *threshold = arg;

	return (threshold->ranking & DPP_LOWEST_FIRST) ? dpp_order_compare(threshold->order, a, b) :
													 dpp_order_compare(threshold->order, b, a);
}

/* Replaces the filter.  Consumers notice by its serial number. */
static void
publish_set(DppThreshold *threshold, const DppSet *set)
{
	MemoryContext old = MemoryContextSwitchTo(threshold->context);

	if (threshold->filter != NULL)
		pfree(threshold->filter);
	threshold->filter = dpp_filter_make(set, DPP_FILTER_RANGE, 0);
	dpp_filter_publish(threshold->node, threshold->param, threshold->filter);
	MemoryContextSwitchTo(old);
}

/* Makes the filter pass the keys that are no worse than "value". */
static void
publish(DppThreshold *threshold, Datum value)
{
	DppBound bound = DPP_BOUND(value, DPP_AT);
	DppInterval passing = (threshold->ranking & DPP_LOWEST_FIRST) ?
							  (DppInterval){DPP_NO_LOW, bound} :
							  (DppInterval){bound, DPP_NO_HIGH};

	threshold->value = value;
	threshold->has_value = threshold->order->typbyval;
	publish_set(threshold,
				&(DppSet){threshold->order, threshold->ranking & DPP_NULLS_FIRST, 1, &passing});
}

static inline bool
is_tighter(DppThreshold *threshold, Datum value)
{
	return threshold->nulls < threshold->count &&
		   (!threshold->has_value || compare_keys(value, threshold->value, threshold) < 0);
}

/* Takes up another worker's threshold, if that is tighter. */
static void
poll_shared(DppChannel *channel)
{
	DppThreshold *threshold = (DppThreshold *) channel;
	volatile DppSharedThreshold *shared = threshold->shared;

	if (!shared->is_set)
		return;
	pg_read_barrier();

	Datum value = shared->value;

	if (is_tighter(threshold, value))
		publish(threshold, value);
}

/* Workers may overwrite a tighter value, which is only slower. */
static void
share(DppThreshold *threshold)
{
	volatile DppSharedThreshold *shared = threshold->shared;

	shared->value = threshold->value;
	pg_write_barrier();
	shared->is_set = true;
}

/* The threshold lives in the current memory context. */
DppThreshold *
dpp_threshold_create(PlanState *node, int param, DppOrder *order, int ranking, int64 count,
					 bool counts_keys, DppSharedThreshold *shared)
{
	DppThreshold *threshold = palloc(sizeof(DppThreshold));

	*threshold = (DppThreshold){
		.channel = {poll_shared},
		.context = CurrentMemoryContext,
		.node = node,
		.order = order,
		.param = param,
		.ranking = ranking,
		.count = count,
		.counts_keys = counts_keys,
	};
	if (count > 0 && count <= (int64) dpp_filter_memory_limit * 1024 / (int64) (2 * sizeof(Datum)))
		threshold->best = binaryheap_allocate((int) count, compare_keys, threshold);
	if (shared != NULL && order->typbyval)
	{
		threshold->shared = shared;
		dpp_param_set(node, param + 1, &threshold->channel);
	}
	return threshold;
}

/* Rows of one group mostly come together, so the key that was found last is tried first. */
static bool
is_kept(DppThreshold *threshold, Datum key)
{
	const binaryheap *best = threshold->best;

	for (int i = 0; i < best->bh_size; i++)
	{
		int position = (threshold->last_found + i) % best->bh_size;

		if (dpp_order_compare(threshold->order, key, best->bh_nodes[position]) != 0)
			continue;
		threshold->last_found = position;
		threshold->searched += i;
		return true;
	}
	threshold->searched += best->bh_size;
	return false;
}

/* Adds a key to the best ones, in the place of the worst if they are enough. */
static void
keep_key(DppThreshold *threshold, Datum key)
{
	binaryheap *best = threshold->best;

	if (!threshold->order->typbyval)
	{
		MemoryContext old = MemoryContextSwitchTo(threshold->context);

		key = datumCopy(key, false, threshold->order->typlen);
		threshold->bytes += GetMemoryChunkSpace(DatumGetPointer(key));
		MemoryContextSwitchTo(old);
	}
	if (best->bh_size < threshold->count)
	{
		binaryheap_add_unordered(best, key);
		if (best->bh_size == threshold->count)
			binaryheap_build(best);
		return;
	}

	Datum worst = binaryheap_first(best);

	binaryheap_replace_first(best, key);
	if (!threshold->order->typbyval)
	{
		threshold->bytes -= GetMemoryChunkSpace(DatumGetPointer(worst));
		pfree(DatumGetPointer(worst));
	}
}

/* Counts a row.  While the next filter is far off, the rows that come last before it are enough. */
bool
dpp_threshold_wants_row(DppThreshold *threshold)
{
	/*
	 * A group may have a single row, so at first each is looked at, as far as the budget
	 * allows.  If rows keep coming, the groups are large or the threshold stops nothing.
	 * Missing a key only leaves it looser.
	 */
	if (threshold->counts_keys)
	{
		threshold->waited++;
		if (++threshold->seen / ROWS_PER_GROUP > threshold->count &&
			threshold->seen % SAMPLE_STEP != 0)
			return false;
		threshold->searched = Max(threshold->searched - SEARCH_PER_ROW, 0);
		return threshold->best != NULL && threshold->searched < SEARCH_CREDIT;
	}
	return threshold->best != NULL && threshold->nulls < threshold->count &&
		   threshold->gap - ++threshold->waited <= 2 * threshold->count;
}

/* For a row that it wants.  The key is in the form of dpp_order_load(). */
void
dpp_threshold_add(DppThreshold *threshold, Datum key, bool isnull)
{
	binaryheap *best = threshold->best;

	if (isnull)
	{
		if ((threshold->ranking & DPP_NULLS_FIRST) && !threshold->counts_keys &&
			++threshold->nulls == threshold->count)
			publish_set(threshold, &(DppSet){threshold->order, true});
		return;
	}

	if ((best->bh_size < threshold->count ||
		 compare_keys(key, binaryheap_first(best), threshold) < 0) &&
		!(threshold->counts_keys && is_kept(threshold, key)))
	{
		keep_key(threshold, key);
		threshold->has_improved = true;
	}
	if (threshold->bytes > (Size) dpp_filter_memory_limit * 1024 / 2)
		threshold->best = NULL;
	if (best->bh_size < threshold->count || threshold->waited < threshold->gap)
		return;

	bool has_improved = threshold->has_improved;

	threshold->has_improved = false;
	threshold->waited = 0;
	threshold->gap = Max(Min(threshold->gap + threshold->gap / 4 + 1, LONGEST_GAP),
						 SHORTEST_GAP_PER_KEY * threshold->count);
	if (!has_improved || !is_tighter(threshold, binaryheap_first(best)))
		return;
	publish(threshold, binaryheap_first(best));
	if (threshold->shared != NULL)
		share(threshold);
}
