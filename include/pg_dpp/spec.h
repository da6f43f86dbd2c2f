/*
 * spec.h
 *	  What the planner tells the custom nodes.
 *
 *	DppRunFirst			 runs producers to their end before its child starts
 *	  Hash Join
 *		DppPrune		 consumers: switches off children of its Append
 *		  Append
 *			DppScan		 skips blocks and rows, for its DppPrune or on its own
 *		Hash
 *		  DppCollect	 a producer: makes filters from the rows that pass
 *
 * A filter travels through two executor parameters.  The first, its "slot",
 * holds the filter or NULL.  The next may point to a DppChannel.
 */
#ifndef DPP_SPEC_H
#define DPP_SPEC_H

#include "nodes/extensible.h"

#define DPP_PARAMS_PER_FILTER 2
/* A remote scan gets the keys, or the lower and upper ends of intervals, or strings as bytes. */
#define DPP_PARAMS_PER_REMOTE_COLUMN 3
#define DPP_REMOTE_INTERVALS 4

typedef enum DppOrigin
{
	DPP_FROM_JOIN,
	DPP_FROM_THRESHOLD,
	DPP_FROM_REWRITER,
	DPP_FROM_HINT,
	DPP_REQUIRED, /* a condition of the scan, which its qual tests in any case */
} DppOrigin;

/* Which pieces a threshold wants to see first. */
#define DPP_LOWEST_FIRST (1 << 0)
#define DPP_HIGHEST_FIRST (1 << 1)
#define DPP_NULLS_FIRST (1 << 2)

/* The statistics that are worth reading. */
#define DPP_READ_BOUNDS (1 << 0)
#define DPP_READ_CONSTRAINTS (1 << 1)
#define DPP_READ_BTREE (1 << 2)
#define DPP_READ_BRIN (1 << 3)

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

typedef struct DppConsumerSpec
{
	Index root; /* of the family, in the range table */
	int statistics;
	List *conjuncts;
	List *links;		  /* see DppFamily */
	List *remote_columns; /* for each, its number and then its first parameter */
} DppConsumerSpec;

typedef struct DppPruneSpec
{
	List *consumers;
	int slot;			  /* through which its scans find it */
	bool reorder;		  /* the order of its rows does not matter */
	bool skips_jit;		  /* its children are too small to repay compiling each one's expressions */
	List *child_ids;	  /* plan node ids of the children that may be switched off, */
	List *child_consumer; /* each one's position in "consumers", */
	List *child_parent;	  /* and the table of which it is a partition */
} DppPruneSpec;

typedef struct DppScanSpec
{
	DppConsumerSpec *consumer; /* NULL if a DppPrune has it */
	int prune_slot;
	int prune_consumer;
	Oid parent;
	bool is_partial;
	bool reorder;
	bool is_lenient; /* a row for which the qual fails passes */
} DppScanSpec;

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

/* Without this a second run waits until a consumer asks, and a spool until its join does. */
#define DPP_AT_ONCE (-1)

typedef struct DppCollectSpec
{
	DppCollectMode mode;
	List *outputs;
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
extern const CustomScanMethods dpp_run_first_methods;
extern const CustomScanMethods dpp_prune_methods;
extern const CustomScanMethods dpp_scan_methods;

/* spec.c: to and from custom_private */
extern List *dpp_prune_spec_pack(const DppPruneSpec *spec);
extern DppPruneSpec dpp_prune_spec_unpack(List *list);
extern List *dpp_scan_spec_pack(const DppScanSpec *spec);
extern DppScanSpec dpp_scan_spec_unpack(List *list);
extern List *dpp_collect_spec_pack(const DppCollectSpec *spec);
extern DppCollectSpec dpp_collect_spec_unpack(List *list);
extern List *dpp_run_first_spec_pack(const DppRunFirstSpec *spec);
extern DppRunFirstSpec dpp_run_first_spec_unpack(List *list);

#endif /* DPP_SPEC_H */
