/*
 * formula.h
 *	  The arithmetic of a filter's benefit.
 *
 * These functions see numbers and nothing else, so test/weighing checks them
 * against tables.  Amounts of work are in the planner's cost units.
 */
#ifndef DPP_PLANNER_FORMULA_H
#define DPP_PLANNER_FORMULA_H

/* A filter that passes more of the rows than this is no filter. */
#define DPP_USELESS_SHARE 0.9

/* What the statistics say about a filter's keys.  Zero means unknown. */
typedef struct DppKeyFigures
{
	double rows;			/* that the source is expected to bring */
	double source_tuples;	/* of the table that the keys come from, */
	double source_distinct; /* its distinct keys, */
	double correlation;		/* and how they follow its physical order */
	double target_distinct;
	bool are_ranges;
	bool is_threshold;
} DppKeyFigures;

typedef struct DppKeyEstimate
{
	double keys;		/* how many arrive */
	double share;		/* of the target's rows that have one */
	bool is_clustered;	/* they are likely to lie together */
	bool is_restricted; /* the source has a condition, which may be on the key itself */
} DppKeyEstimate;

/* A target, and what could be skipped there. */
typedef struct DppSiteFigures
{
	double partitions;
	double cost; /* of one run of its scans */
	double rows;
	double tested_rows; /* those that could be tested in their page */
	double runs;		/* for each time that the filter is made */
	double work_above;	/* on its rows, up to the node that would discard them */
	double row_cost;	/* cpu_tuple_cost */
	bool has_bounds;	/* partition bounds or constraints bear on the key, */
	bool is_hashed;		/* some by a hash, */
	bool is_only_hashed;
	bool has_ranges; /* other facts do, which may or may not be narrow */
	bool may_learn;	 /* summaries may skip something, or may turn out not to */
	bool is_remote;	 /* a shard can use the keys */
} DppSiteFigures;

typedef struct DppSaving
{
	double cost;
	double removed_share; /* of the target's rows */
} DppSaving;

extern DppKeyEstimate dpp_estimate_keys(const DppKeyFigures *figures);
extern DppKeyEstimate dpp_either_keys(DppKeyEstimate a, DppKeyEstimate b);
extern DppSaving dpp_estimate_saving(const DppSiteFigures *site, DppKeyEstimate keys);

#endif /* DPP_PLANNER_FORMULA_H */
