/*
 * conjunct.h
 *	  What the planner tells a node about the conjuncts on one table.
 */
#ifndef DPP_EXECUTOR_CONJUNCT_H
#define DPP_EXECUTOR_CONJUNCT_H

#include "nodes/primnodes.h"

#include "pg_dpp/executor/spec.h"

/* How a conjunct is treated.  Only those from a join or a hint have values sent to a shard. */
typedef enum DppOrigin
{
	DPP_FROM_JOIN,		/* or from any other node above the scan, such as an Aggregate */
	DPP_FROM_THRESHOLD, /* its filter tightens, so the sieve keeps looking for a newer one */
	DPP_FROM_REWRITER,	/* it follows from the scan's own conditions */
	DPP_FROM_HINT,		/* dpp.optional() */
	DPP_REQUIRED,		/* a condition of the scan, which its qual tests in any case */
} DppOrigin;

/* Which pieces a threshold wants to see first. */
#define DPP_LOWEST_FIRST (1 << 0)
#define DPP_HIGHEST_FIRST (1 << 1)
#define DPP_NULLS_FIRST (1 << 2)

typedef struct DppConjunctSpec
{
	int id;
	DppOrigin origin;
	int uses; /* DppFilterUse */
	int ranking;
	Expr *expr;			/* in normal form */
	Expr *derived_from; /* or NULL */
	char *source;
} DppConjunctSpec;

/* A column whose values a consumer sends to other servers. */
typedef struct DppRemoteSpec
{
	int consumer; /* its row of dpp_consumers */
	int column;	  /* of the root */
	int first_param;
} DppRemoteSpec;

typedef struct DppSieveSpec
{
	Index root;		   /* of the hierarchy, in the range table */
	int first_param;   /* see dpp_filter_param() */
	int consumers;	   /* a DppConsumerSet */
	bool may_end_soon; /* a run is likely to be left at one of its first rows */
	List *conjuncts;
	List *links;		  /* see DppHierarchy */
	List *remote_columns; /* DppRemoteSpecs */
} DppSieveSpec;

extern const DppSpecType dpp_sieve_spec;

#endif /* DPP_EXECUTOR_CONJUNCT_H */
