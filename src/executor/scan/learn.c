/*
 * learn.c
 *	  Making summaries and vectors from the pages that a scan reads anyway.
 *
 * The first time that
 *
 *		SELECT ... FROM job_log WHERE entry_id = 1070000
 *
 * runs, it reads every page, and notes the least and the greatest "entry_id" in
 * each range.  The work has two halves, since the scan names blocks ahead of
 * reading them.  When it "visits" a range it takes the stamp, and decides what
 * is missing.  When it "studies" a page it adds the page's values to a draft.
 * A draft is published when the scan leaves the range, after a second stamp has
 * shown which pages stayed as they were; see map.c.
 *
 * Learning is optional work, so it is kept small:
 *
 * - A page that a summary covers is not studied again.
 * - Of a column whose ranges all overlap only a sample is summarized, enough to
 *	 notice if that changes.
 * - A vector takes several times the work of a summary.  It is made only when
 *	 the same unchanged rows are tested a second time, and there is room.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "pg_dpp/executor/learned.h"

/*
 * Of a useless column, a scan summarizes each table's first range and one in so
 * many of the others.  Each scan takes other ones, so a part of the table whose
 * values do lie in order is found in the end.
 */
#define SAMPLE_INTERVAL 64

/* The values of one range, by the position of their line pointers. */
typedef struct VectorDraft
{
	int64 values[DPP_MAX_RANGE_ITEMS];
	uint8 kinds[DPP_MAX_RANGE_ITEMS]; /* see dpp_vector_pack() */
} VectorDraft;

typedef struct Column
{
	AttrNumber number; /* in the root */
	DppSummaries summaries;
	bool wants_summaries;
	bool is_useless;

	/* Of the range that was visited last. */
	DppBlockMask to_summarize;

	/* Of the range that is being studied. */
	DppSummary draft;
	VectorDraft *vector_draft;
} Column;

struct DppLearner
{
	MemoryContext context;
	Oid root;
	Relation member;
	struct DppLayout *layout;
	bool may_learn;
	bool learns_all; /* also of a column that is useless */
	uint32 sample;	 /* the remainder of the ranges that are sampled */
	Buffer map;
	int ncolumns;
	Column *columns[DPP_MAX_LEARNED_COLUMNS];
	Bitmapset *refused; /* columns that cannot be learned about */

	uint32 visited_range;
	DppStamp visited;
	DppColumnSet to_vectorize;

	/* The drafts are of this range.  "vector" has the stamp and the layout of their vectors. */
	bool is_studying;
	uint32 studied_range;
	DppStamp before;
	DppColumnSet vectorizing;
	DppVector *vector;
};

/* Returns a column's position among the learner's, which adds it if need be, or else -1. */
static int
find_column(DppLearner *learner, AttrNumber number)
{
	for (int i = 0; i < learner->ncolumns; i++)
		if (learner->columns[i]->number == number)
			return i;
	if (number <= 0 || learner->ncolumns == DPP_MAX_LEARNED_COLUMNS ||
		bms_is_member(number, learner->refused))
		return -1;

	MemoryContext old = MemoryContextSwitchTo(learner->context);
	Column *column = palloc0(sizeof(Column));
	bool is_open = dpp_summaries_open(&column->summaries, learner->root, number, learner->member,
									  dpp_layout_column(learner->layout, number));

	column->number = number;
	if (is_open)
		learner->columns[learner->ncolumns++] = column;
	else
		learner->refused = bms_add_member(learner->refused, number);
	MemoryContextSwitchTo(old);
	return is_open ? learner->ncolumns - 1 : -1;
}

/*
 * Starts to learn summaries of the root's given columns in a member, for which
 * the rule of map.c must hold.  The learner lives in the current memory context.
 */
DppLearner *
dpp_learner_create(Oid root, Relation member, struct DppLayout *layout, Bitmapset *columns,
				   bool learns_all)
{
	DppLearner *learner = palloc(sizeof(DppLearner));

	*learner = (DppLearner){.context = CurrentMemoryContext,
							.root = root,
							.member = member,
							.layout = layout,
							.may_learn = dpp_may_learn(member),
							.learns_all = learns_all,
							.sample = pg_prng_uint32(&pg_global_prng_state) % SAMPLE_INTERVAL};
	for (int number = -1; (number = bms_next_member(columns, number)) >= 0;)
	{
		int position = learner->may_learn ? find_column(learner, (AttrNumber) number) : -1;

		if (position < 0)
			continue;

		Column *column = learner->columns[position];

		column->wants_summaries = true;
		column->is_useless = dpp_verdict_is_useless(&column->summaries.verdict_key);
	}
	return learner;
}

/* Takes a range's stamp, and finds out which summaries lack which of its blocks. */
DppStamp
dpp_learner_visit(DppLearner *learner, uint32 range)
{
	DppStamp stamp = dpp_stamp_read(learner->member, range, &learner->map);
	bool is_sample =
		learner->learns_all || range == 0 || range % SAMPLE_INTERVAL == learner->sample;

	learner->visited_range = range;
	learner->visited = stamp;
	learner->to_vectorize = 0;
	for (int i = 0; i < learner->ncolumns; i++)
	{
		Column *column = learner->columns[i];
		bool is_wanted =
			column->wants_summaries && stamp.visible != 0 && (!column->is_useless || is_sample);

		column->to_summarize =
			is_wanted ?
				stamp.visible & ~dpp_summaries_get(&column->summaries, range, stamp).stamp.visible :
				0;
	}
	return stamp;
}

/* Only values that are their own ordinals can be had back from a vector. */
bool
dpp_learner_can_have_vector(DppLearner *learner, AttrNumber column)
{
	int position = find_column(learner, column);

	return position >= 0 && learner->columns[position]->summaries.type->of == NULL;
}

/*
 * Looks for a column's vector of the range that was visited last.  If there is
 * none and one is wanted, it is made now or by the next scan that wants it.
 */
bool
dpp_learner_find_vector(DppLearner *learner, AttrNumber column, bool is_wanted, DppVectorRef *ref)
{
	int position = find_column(learner, column);

	if (position < 0)
		return false;

	DppSummaries *summaries = &learner->columns[position]->summaries;
	DppSummary known = dpp_summaries_get(summaries, learner->visited_range, learner->visited);

	Assert(dpp_learner_can_have_vector(learner, column) && learner->visited.visible != 0);
	*ref = known.vector;
	if (dpp_zones_hold(known.vector))
	{
		dpp_summaries_credit(summaries);
		return true;
	}
	if (!is_wanted || !learner->may_learn || (known.flags & DPP_SUMMARY_NO_VECTOR) ||
		!dpp_zones_have_room())
		return false;

	if (known.flags & DPP_SUMMARY_WAS_TESTED)
		learner->to_vectorize |= 1 << position;
	else
	{
		DppSummary mark = DPP_EMPTY_SUMMARY(learner->visited.lsn);

		mark.flags = DPP_SUMMARY_WAS_TESTED;
		dpp_summaries_put(summaries, learner->visited_range, &mark);
	}
	return false;
}

/* The blocks of the range that was visited last from which something is to be learned. */
DppBlockMask
dpp_learner_studied_blocks(const DppLearner *learner)
{
	DppBlockMask blocks = learner->to_vectorize != 0 ? learner->visited.visible : 0;

	for (int i = 0; i < learner->ncolumns; i++)
		blocks |= learner->columns[i]->to_summarize;
	return blocks;
}

/* What is to be learned from a block of the range that was visited last. */
DppLesson
dpp_learner_lesson(const DppLearner *learner, BlockNumber block)
{
	DppLesson lesson = {.stamp = learner->visited};

	Assert(DPP_RANGE_OF(block) == learner->visited_range);
	if (!(learner->visited.visible & DPP_BLOCK_BIT(block)))
		return lesson;
	lesson.summaries = lesson.vectors = learner->to_vectorize;
	for (int i = 0; i < learner->ncolumns; i++)
		if (learner->columns[i]->to_summarize & DPP_BLOCK_BIT(block))
			lesson.summaries |= 1 << i;
	return lesson;
}

/* Packs and stores a column's vector, and has the draft of its summary refer to it. */
static void
publish_vector(DppLearner *learner, Column *column)
{
	DppSummary *draft = &column->draft;

	if ((draft->flags & (DPP_SUMMARY_HAS_DEFAULT | DPP_SUMMARY_HAS_UNKNOWN)) ||
		!dpp_vector_pack(learner->vector, column->vector_draft->values, column->vector_draft->kinds,
						 draft->least, draft->greatest))
		draft->flags |= DPP_SUMMARY_NO_VECTOR;
	else
		draft->vector = dpp_zones_put(learner->vector);
}

/* Publishes the drafts, for the pages that did not change while they were read. */
static void
publish(DppLearner *learner)
{
	DppBlockMask unchanged = dpp_stamp_unchanged(
		learner->before, dpp_stamp_read(learner->member, learner->studied_range, &learner->map));

	/* A vector with gaps would never be completed, as it would count as being there. */
	if (learner->vectorizing != 0 && learner->vector->stamp.visible != unchanged)
		learner->vectorizing = 0;

	for (int i = 0; i < learner->ncolumns; i++)
	{
		Column *column = learner->columns[i];

		/* The values of a page that did change stay in the draft, which they only widen. */
		column->draft.stamp.visible &= unchanged;
		if (column->draft.stamp.visible == 0)
			continue;
		if (learner->vectorizing & (1 << i))
			publish_vector(learner, column);
		dpp_summaries_put(&column->summaries, learner->studied_range, &column->draft);
		column->is_useless = dpp_summaries_judge(&column->summaries, &column->draft);
	}
	learner->is_studying = false;
}

/* Starts the drafts of a range. */
static void
begin_drafts(DppLearner *learner, const DppLesson *lesson, uint32 range)
{
	learner->is_studying = true;
	learner->studied_range = range;
	learner->before = lesson->stamp;
	learner->vectorizing = lesson->vectors;
	for (int i = 0; i < learner->ncolumns; i++)
	{
		Column *column = learner->columns[i];

		column->draft = DPP_EMPTY_SUMMARY(lesson->stamp.lsn);
		if ((lesson->vectors & (1 << i)) && column->vector_draft == NULL)
			column->vector_draft = MemoryContextAlloc(learner->context, sizeof(VectorDraft));
	}
	if (lesson->vectors == 0)
		return;
	if (learner->vector == NULL)
		learner->vector = MemoryContextAlloc(learner->context, DPP_MAX_VECTOR_SIZE);
	*learner->vector = (DppVector){.stamp.lsn = lesson->stamp.lsn};
}

/* Gives a page its positions in the vectors, and returns the first.  Pages must come in order. */
static int
add_to_layout(DppVector *vector, BlockNumber block, const DppBatch *batch)
{
	int first = vector->count;

	Assert(vector->stamp.visible < DPP_BLOCK_BIT(block));
	vector->stamp.visible |= DPP_BLOCK_BIT(block);
	vector->count += batch->line_pointers;
	vector->rows += batch->count;
	for (int i = (int) (block % DPP_RANGE_BLOCKS); i < DPP_RANGE_BLOCKS; i++)
		vector->ends[i] = vector->count;
	return first;
}

/* The flag for a row that has no value to give.  A value of fixed length is never toasted. */
static DppSummaryFlag
flag_for(const Column *column, uint8 state)
{
	if (state == DPP_HAS_NULL)
		return DPP_SUMMARY_HAS_NULL;
	return dpp_ordinal_order(column->summaries.type)->typlen > 0 ? DPP_SUMMARY_HAS_DEFAULT :
																   DPP_SUMMARY_HAS_UNKNOWN;
}

/* Widens a column's draft by some values.  "states" is NULL if every row has one. */
static void
widen_draft(Column *column, const Datum *values, const uint8 *states, int count)
{
	int64 (*ordinal_of)(Datum value) = column->summaries.type->of;
	int64 least = column->draft.least;
	int64 greatest = column->draft.greatest;
	bool is_plain = states == NULL && ordinal_of == NULL;

	for (int i = 0; is_plain && i < count; i++)
	{
		least = Min(least, DatumGetInt64(values[i]));
		greatest = Max(greatest, DatumGetInt64(values[i]));
	}
	for (int i = 0; !is_plain && i < count; i++)
	{
		if (states != NULL && states[i] != DPP_HAS_VALUE)
		{
			column->draft.flags |= flag_for(column, states[i]);
			continue;
		}

		int64 ordinal = ordinal_of != NULL ? ordinal_of(values[i]) : DatumGetInt64(values[i]);

		least = Min(least, ordinal);
		greatest = Max(greatest, ordinal);
	}
	column->draft.least = least;
	column->draft.greatest = greatest;
}

/* Notes a page's values in the draft of a vector, from the given position on. */
static void
fill_vector_draft(VectorDraft *draft, int first, const DppBatch *batch, const Datum *values,
				  const uint8 *states)
{
	if (states == NULL && batch->count == batch->line_pointers)
	{
		memcpy(draft->values + first, values, sizeof(int64) * batch->count);
		memset(draft->kinds + first, DPP_CODE_LEAST, batch->count);
		return;
	}
	memset(draft->kinds + first, DPP_CODE_NO_ROW, batch->line_pointers);
	for (int i = 0; i < batch->count; i++)
	{
		int position = first + DPP_ITEM_NUMBER(batch->items[i]) - 1;

		draft->values[position] = DatumGetInt64(values[i]);
		draft->kinds[position] =
			states == NULL || states[i] == DPP_HAS_VALUE ? DPP_CODE_LEAST : DPP_CODE_NULL;
	}
}

/* Does the lesson belong to the visit that the drafts were begun for, and come later in it? */
static bool
continues_drafts(const DppLearner *learner, const DppLesson *lesson, BlockNumber block)
{
	return DPP_RANGE_OF(block) == learner->studied_range &&
		   lesson->stamp.lsn == learner->before.lsn && lesson->vectors == learner->vectorizing &&
		   (lesson->vectors == 0 || learner->vector->stamp.visible < DPP_BLOCK_BIT(block));
}

/* Learns from a page that has just been loaded, before any of its rows is removed from the batch. */
void
dpp_learner_study(DppLearner *learner, const DppLesson *lesson, BlockNumber block,
				  const DppBatch *batch)
{
	Assert(learner->may_learn && (lesson->stamp.visible & DPP_BLOCK_BIT(block)));
	if (!batch->is_whole)
		return;
	if (learner->is_studying && !continues_drafts(learner, lesson, block))
		publish(learner);
	if (!learner->is_studying)
		begin_drafts(learner, lesson, DPP_RANGE_OF(block));

	int first = lesson->vectors != 0 ? add_to_layout(learner->vector, block, batch) : 0;

	for (int i = 0; i < learner->ncolumns; i++)
	{
		if (!(lesson->summaries & (1 << i)))
			continue;

		Column *column = learner->columns[i];
		Datum values[MaxHeapTuplesPerPage];
		uint8 states[MaxHeapTuplesPerPage];
		bool has_states = dpp_batch_column(batch, column->number,
										   column->summaries.type->of == NULL, values, states);

		Assert(column->draft.stamp.lsn == learner->before.lsn);
		widen_draft(column, values, has_states ? states : NULL, batch->count);
		column->draft.stamp.visible |= DPP_BLOCK_BIT(block);
		if (lesson->vectors & (1 << i))
			fill_vector_draft(column->vector_draft, first, batch, values,
							  has_states ? states : NULL);
	}
}

/* Publishes what is left, and releases the map.  A scan that fails never gets here, nor need it. */
void
dpp_learner_finish(DppLearner *learner)
{
	if (learner->is_studying)
		publish(learner);
	if (BufferIsValid(learner->map))
		ReleaseBuffer(learner->map);
	learner->map = InvalidBuffer;
}
