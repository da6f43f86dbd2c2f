/*
 * summary.c
 *	  Reading and publishing the summaries of a column.  See summary.h.
 *
 * A segment's key is the table's file, and the column's number and type.
 * TRUNCATE, CLUSTER and every other rewrite give the table a new file, so they
 * need no invalidation: the old segments are never found again, and in time make
 * room for others.  The type is part of the key since
 *
 *		ALTER TABLE t ALTER code TYPE text
 *
 * can change it and leave the file alone.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"
#include "pg_dpp/summary/summary.h"

/* A range is "wide" if it spans more than this share of the column's values. */
#define WIDE_SHARE 0.75

/* After so many wide ranges in a row, summaries of the column are thought to be useless. */
#define USELESS_RUN 8

StaticAssertDecl(sizeof(DppSegment) <= DPP_SEGMENT_BYTES, "a segment must fit its shelf");
StaticAssertDecl(sizeof(DppVerdict) <= DPP_VERDICT_BYTES, "a verdict must fit its shelf");

/*
 * Prepares to access a column of a hierarchy in one member, for which the rule of
 * map.c must hold.  "column" is the member's number for it.  Returns false if it
 * cannot have summaries.
 */
bool
dpp_summaries_open(DppSummaries *summaries, Oid root, AttrNumber root_column, Relation member,
				   AttrNumber column)
{
	Assert(dpp_why_map_proves_nothing(member) == NULL);
	if (column == InvalidAttrNumber)
		return false;

	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(member), column - 1);
	const DppOrdinalType *type =
		dpp_column_is_virtual(attribute) ? NULL : dpp_ordinal_type(attribute->atttypid);

	if (type == NULL)
		return false;
	summaries->relation = member;
	summaries->column = column;
	summaries->type = type;
	summaries->verdict_key = (DppStoreKey){
		.database = MyDatabaseId, .number = root, .type = type->type, .column = root_column};
	summaries->has_copy = false;
	summaries->copy.entry.key = (DppStoreKey){.tablespace = dpp_file_tablespace(member),
											  .database = MyDatabaseId,
											  .number = dpp_file_number(member),
											  .type = type->type,
											  .column = column};
	return true;
}

/* The range's summary, of whatever age.  It is zero if there is none. */
static const DppSummary *
stored_summary(DppSummaries *summaries, uint32 range)
{
	DppSegment *copy = &summaries->copy;

	if (!summaries->has_copy || copy->entry.key.segment != range / DPP_SEGMENT_RANGES)
	{
		DppStoreKey key = copy->entry.key;

		key.segment = range / DPP_SEGMENT_RANGES;
		if (!dpp_store_read(DPP_SHELF_SEGMENTS, &key, copy, sizeof(DppSegment)))
			*copy = (DppSegment){.entry.key = key};
		summaries->has_copy = true;
		summaries->is_credited = false;
	}
	return &copy->summaries[range % DPP_SEGMENT_RANGES];
}

/* Could the range have a summary?  If not, the caller need not read the visibility map. */
bool
dpp_summaries_have_any(DppSummaries *summaries, uint32 range)
{
	return stored_summary(summaries, range)->stamp.visible != 0;
}

/*
 * What is known about a range, given a stamp that was taken after the caller's
 * snapshot.  The result's own stamp names the blocks for which it holds.
 */
DppSummary
dpp_summaries_get(DppSummaries *summaries, uint32 range, DppStamp now)
{
	DppSummary summary = *stored_summary(summaries, range);

	if (summary.stamp.lsn != now.lsn || now.lsn == InvalidXLogRecPtr)
		return DPP_EMPTY_SUMMARY(now.lsn);
	summary.stamp.visible = dpp_stamp_unchanged(summary.stamp, now);
	return summary;
}

/* Widens a summary to cover the values of another.  Its stamp and its vector stay. */
void
dpp_summary_merge(DppSummary *into, const DppSummary *other)
{
	into->least = Min(into->least, other->least);
	into->greatest = Max(into->greatest, other->greatest);
	into->flags |= other->flags;
}

/*
 * Publishes what was learned about some blocks of a range.  Under the same LSN
 * that adds to what others have learned about other blocks.
 */
void
dpp_summaries_put(DppSummaries *summaries, uint32 range, const DppSummary *summary)
{
	DppStoreKey key = summaries->copy.entry.key;

	Assert(summary->stamp.lsn != InvalidXLogRecPtr);
	key.segment = range / DPP_SEGMENT_RANGES;

	DppSegment *segment =
		dpp_store_begin_edit(DPP_SHELF_SEGMENTS, &key, RelationGetRelid(summaries->relation));
	DppSummary *stored = &segment->summaries[range % DPP_SEGMENT_RANGES];

	segment->verdict_key = summaries->verdict_key;
	if (stored->stamp.lsn != summary->stamp.lsn)
		*stored = DPP_EMPTY_SUMMARY(summary->stamp.lsn);
	dpp_summary_merge(stored, summary);
	stored->stamp.visible |= summary->stamp.visible;
	if (summary->vector.generation != 0)
		stored->vector = summary->vector;
	dpp_store_end_edit();
}

/* Notes that the segment which was read last has saved work.  Once for each reading is enough. */
void
dpp_summaries_credit(DppSummaries *summaries)
{
	Assert(summaries->has_copy);
	if (!summaries->is_credited)
		dpp_store_credit(DPP_SHELF_SEGMENTS, &summaries->copy.entry.key);
	summaries->is_credited = true;
}

/* What the column is in the rows that were written before it was added. */
static DppSet *
default_set(const DppSummaries *summaries, DppOrder *order)
{
	TupleDesc desc = RelationGetDescr(summaries->relation);
	bool isnull;
	Datum value = getmissingattr(desc, summaries->column, &isnull);

	/* DROP DOMAIN ... CASCADE takes a column from under a cursor, whose scan still has the value. */
	if (TupleDescAttr(desc, summaries->column - 1)->attisdropped)
		return dpp_set_all(order, true);
	if (isnull)
		return dpp_set_none(order, true);

	DppBound bound = DPP_BOUND(dpp_order_copy(order, value), DPP_AT);

	return dpp_set_between(order, bound, bound, false);
}

/* A set that holds every value which a summary stands for. */
DppSet *
dpp_summary_set(const DppSummaries *summaries, const DppSummary *summary)
{
	const DppOrdinalType *type = summaries->type;
	DppOrder *order = dpp_ordinal_order(type);
	bool has_null = summary->flags & DPP_SUMMARY_HAS_NULL;

	if (summary->flags & DPP_SUMMARY_HAS_UNKNOWN)
		return dpp_set_all(order, true);

	DppSet *set = summary->least > summary->greatest ?
					  dpp_set_none(order, has_null) :
					  dpp_set_between(order, dpp_ordinal_bound(type, summary->least, false),
									  dpp_ordinal_bound(type, summary->greatest, true), has_null);

	if (summary->flags & DPP_SUMMARY_HAS_DEFAULT)
		return dpp_set_union(list_make2(set, default_set(summaries, order)));
	return set;
}

/* Have the column's ranges been found to overlap, so that more summaries would be of no use? */
bool
dpp_verdict_is_useless(const DppStoreKey *key)
{
	DppVerdict verdict;

	return dpp_store_read(DPP_SHELF_VERDICTS, key, &verdict, sizeof(verdict)) &&
		   verdict.wide_in_a_row >= USELESS_RUN;
}

/*
 * Adds a new summary to the verdict on its column, and returns whether that now
 * is "useless".  The verdict is on the whole hierarchy, because a column whose
 * values are shuffled within each partition may still tell partitions apart.
 */
bool
dpp_summaries_judge(DppSummaries *summaries, const DppSummary *summary)
{
	DppVerdict *verdict = dpp_store_begin_edit(DPP_SHELF_VERDICTS, &summaries->verdict_key,
											   summaries->verdict_key.number);
	bool is_wide = summary->flags & DPP_SUMMARY_HAS_UNKNOWN;

	if (!is_wide && summary->least <= summary->greatest)
	{
		verdict->least = verdict->has_values ? Min(verdict->least, summary->least) : summary->least;
		verdict->greatest =
			verdict->has_values ? Max(verdict->greatest, summary->greatest) : summary->greatest;
		verdict->has_values = true;

		uint64 span = (uint64) summary->greatest - (uint64) summary->least;
		uint64 whole = (uint64) verdict->greatest - (uint64) verdict->least;

		is_wide = span > 0 && (double) span > WIDE_SHARE * (double) whole;
	}
	verdict->wide_in_a_row = is_wide ? Min(verdict->wide_in_a_row + 1, USELESS_RUN) : 0;

	bool result = verdict->wide_in_a_row >= USELESS_RUN;

	dpp_store_end_edit();
	return result;
}
