/*
 * summary.h
 *	  What scans have learned about a column.
 *
 * A "summary" says where a column's values lie in one range of blocks, and may
 * refer to a vector of all of them.  It holds for the blocks of its stamp, as
 * long as the visibility map agrees; see map.c.  The summaries of neighbouring
 * ranges are stored together, as a "segment".
 */
#ifndef DPP_SUMMARY_SUMMARY_H
#define DPP_SUMMARY_SUMMARY_H

#include "pg_dpp/summary/ordinal.h"
#include "pg_dpp/summary/store.h"
#include "pg_dpp/summary/vector.h"

#define DPP_SEGMENT_RANGES 16

/* A smaller table is read in less time than it takes to look up what is known about it. */
#define DPP_MIN_SUMMARIZED_BLOCKS 16

typedef enum DppSummaryFlag
{
	DPP_SUMMARY_HAS_NULL = 1 << 0,
	DPP_SUMMARY_HAS_DEFAULT = 1 << 1, /* a row is older than the column */
	DPP_SUMMARY_HAS_UNKNOWN = 1 << 2, /* a value was compressed or external, or its row older */
	DPP_SUMMARY_WAS_TESTED = 1 << 3,  /* a scan has tested these rows, so another one may */
	DPP_SUMMARY_NO_VECTOR = 1 << 4,	  /* the values do not fit one */
} DppSummaryFlag;

typedef struct DppSummary
{
	DppStamp stamp;
	int64 least; /* ordinals; the wrong way round if there is no value */
	int64 greatest;
	DppVectorRef vector;
	uint8 flags;
} DppSummary;

#define DPP_EMPTY_SUMMARY(map_lsn) \
	((DppSummary){.stamp.lsn = (map_lsn), .least = PG_INT64_MAX, .greatest = PG_INT64_MIN})

typedef struct DppSegment
{
	DppEntry entry;
	DppStoreKey verdict_key; /* of the hierarchy through which it was last written */
	DppSummary summaries[DPP_SEGMENT_RANGES];
} DppSegment;

/* Whether summaries of a column tell ranges apart, over all members of a hierarchy. */
typedef struct DppVerdict
{
	DppEntry entry;
	int64 least; /* of all ranges so far */
	int64 greatest;
	bool has_values;
	int32 wide_in_a_row; /* the last so many span most of that */
} DppVerdict;

/* A process's access to the summaries of one column of one table. */
typedef struct DppSummaries
{
	Relation relation;
	AttrNumber column;
	const DppOrdinalType *type;
	DppStoreKey verdict_key;
	bool has_copy;
	bool is_credited;
	DppSegment copy; /* of the segment that was read last; its key is always set */
} DppSummaries;

extern bool dpp_summaries_open(DppSummaries *summaries, Oid root, AttrNumber root_column,
							   Relation member, AttrNumber column);
extern DppSummary dpp_summaries_get(DppSummaries *summaries, uint32 range, DppStamp now);
extern bool dpp_summaries_have_any(DppSummaries *summaries, uint32 range);
extern void dpp_summaries_put(DppSummaries *summaries, uint32 range, const DppSummary *summary);
extern void dpp_summaries_credit(DppSummaries *summaries);
extern void dpp_summary_merge(DppSummary *into, const DppSummary *other);
extern DppSet *dpp_summary_set(const DppSummaries *summaries, const DppSummary *summary);

extern bool dpp_verdict_is_useless(const DppStoreKey *key);
extern bool dpp_summaries_judge(DppSummaries *summaries, const DppSummary *summary);

#endif /* DPP_SUMMARY_SUMMARY_H */
