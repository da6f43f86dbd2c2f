/*
 * collect.h
 *	  DppCollect and DppRunFirst, the nodes that make filters.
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
} DppCollectMode;

/* One filter of a producer.  The producer's row has the varno DPP_SOURCE_VAR. */
typedef struct DppOutputSpec
{
	Expr *match; /* gives the filter's id, slot and order */
	int uses;
	Expr *key;	   /* each row adds this value, */
	Expr *formula; /* or else the values of the match's term for which this can be true */
	int ranking;
} DppOutputSpec;

/* Without this a second run waits until a sieve asks, and a spool until its join does. */
#define DPP_AT_ONCE (-1)

typedef struct DppCollectSpec
{
	DppCollectMode mode;
	List *outputs;
	int first_param; /* see dpp_filter_param() */
	bool is_partial; /* the participants of a parallel plan see different rows */
	bool keeps_rows; /* a spool that stands for a Materialize */
	int budget;		 /* of a second run, in rows; zero for none */
	int delay;		 /* buffers to be read before a second run may start, or DPP_AT_ONCE */
	Expr *limit;	 /* of a threshold; NULL for one row */
	Expr *offset;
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

extern void dpp_collect_run(PlanState *node);

#endif /* DPP_EXECUTOR_COLLECT_H */
