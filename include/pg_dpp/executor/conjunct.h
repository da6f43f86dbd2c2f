/*
 * conjunct.h
 *	  What the planner tells a node about the conjuncts on one table.
 */
#ifndef DPP_EXECUTOR_CONJUNCT_H
#define DPP_EXECUTOR_CONJUNCT_H

#include "nodes/primnodes.h"

#include "pg_dpp/executor/spec.h"

/* Which pieces a threshold wants to see first. */
#define DPP_LOWEST_FIRST (1 << 0)
#define DPP_HIGHEST_FIRST (1 << 1)
#define DPP_NULLS_FIRST (1 << 2)

typedef struct DppConjunctSpec
{
	int id;
	int uses; /* DppFilterUse */
	int ranking;
	Expr *expr;			/* in normal form */
	Expr *derived_from; /* or NULL */
	char *source;

	/* As its DppProducer says. */
	bool is_final;
	bool is_from_scan;
	bool is_required;
} DppConjunctSpec;

/* A column whose values a consumer sends to other servers. */
typedef struct DppRemoteSpec
{
	int consumer; /* its row of dpp_consumers */
	int column;	  /* of the root */
	Oid type;	  /* of that column */
	int first_param;
	bool is_read_whole;	 /* the scans are sure to be read to their end */
	bool may_stop_early; /* and here not even if the caller takes all rows */
} DppRemoteSpec;

typedef struct DppSieveSpec
{
	Index root;		   /* of the hierarchy, in the range table */
	int first_param;   /* see dpp_filter_param() */
	int consumers;	   /* a DppConsumerSet */
	bool may_end_soon; /* a run should try its first rows before it searches */
	List *conjuncts;
	List *links;		  /* see DppHierarchy */
	List *remote_columns; /* DppRemoteSpecs */
	bool hides_filters;	  /* as their size could tell of the keys inside a security-barrier view */
} DppSieveSpec;

extern const DppSpecType dpp_sieve_spec;

#endif /* DPP_EXECUTOR_CONJUNCT_H */
