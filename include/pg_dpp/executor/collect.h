/*
 * collect.h
 *	  DppCollect and DppRunFirst, the nodes that make filters.
 *
 * A DppCollect makes filters from the rows of its child.  A DppRunFirst sits above
 * a join, and has those of them start that the join would start too late, or never.
 */
#ifndef DPP_EXECUTOR_COLLECT_H
#define DPP_EXECUTOR_COLLECT_H

#include "pg_dpp/executor/conjunct.h"
#include "pg_dpp/executor/node.h"

typedef enum DppCollectMode
{
	DPP_COLLECT_STREAM,		/* passes rows on, and has its filters at their end */
	DPP_COLLECT_SPOOL,		/* stores all rows, and returns them afterwards */
	DPP_COLLECT_SECOND_RUN, /* returns no rows */
	DPP_COLLECT_THRESHOLD,	/* passes rows on, and tightens its filters as it goes */
	DPP_COLLECT_WITNESS,	/* a second run that makes no filter, and only looks for one row */
} DppCollectMode;

/* One filter of a DppCollect.  The row that comes in has the varno DPP_SOURCE_VAR. */
typedef struct DppOutputSpec
{
	Expr *match; /* gives the filter's id and order */
	int uses;
	Expr *key;	   /* each row adds this value, */
	Expr *formula; /* or else the values of the match's key for which this can be true */
	int ranking;
	int max_rows; /* after which the filter is given up; zero for no limit */
} DppOutputSpec;

/* Without this a second run waits until a consumer asks, and a spool until its join does. */
#define DPP_AT_ONCE (-1)

/* For a build that only a witness can start ahead of time. */
#define DPP_NEVER_DUE PG_INT32_MAX

typedef struct DppCollectSpec
{
	DppCollectMode mode;
	List *outputs;
	int first_param; /* see dpp_filter_param() */
	bool is_partial; /* the participants of a parallel plan see different rows */
	bool keeps_rows; /* a spool that stands for a Materialize */

	/*
	 * The buffers that the query must have read before a consumer may start a
	 * second run, or have a stream store its rows ahead of time.  Or DPP_AT_ONCE.
	 */
	int delay;

	/* When a spool or a second run gives up; zero for never. */
	int max_rows;
	int max_pages;
	int budget_param; /* through which the scans of a second run find their DppPageBudget */

	List *values; /* in the conditions of a second run; it starts only if none of them fails */

	/* Of a threshold. */
	Expr *limit; /* NULL for one row */
	Expr *offset;
	bool counts_keys; /* the limit is on distinct keys rather than on rows */
} DppCollectSpec;

typedef struct DppRunFirstSpec
{
	/*
	 * If not zero, the child is a Gather.  It gets no workers if the partitions
	 * that are left at the bottom of its outer side cost no more than this.
	 */
	int leader_limit;
} DppRunFirstSpec;

extern const CustomScanMethods dpp_collect_methods;
extern const DppSpecType dpp_collect_spec;
extern const CustomScanMethods dpp_run_first_methods;
extern const DppSpecType dpp_run_first_spec;

extern bool dpp_collect_finds_row(PlanState *node);
extern bool dpp_collect_may_run_ahead(const PlanState *node, bool is_due);
extern void dpp_collect_withdraw(PlanState *node);
extern void dpp_collect_run(PlanState *node, bool is_due);

#endif /* DPP_EXECUTOR_COLLECT_H */
