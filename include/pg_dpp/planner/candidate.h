/*
 * candidate.h
 *	  The values that pass from one step of planning to the next.
 *
 * In "sales JOIN days USING (day) WHERE holiday", the join offers a "candidate":
 * it will discard every row of its probe side that fails "day IN filter 1".  That
 * is traced down, "hop" by hop, to the scans of sales, its "target".  There are
 * several "ways" to get the filter's keys, such as from the hash table's input or
 * from a second run of "days".  An "option" picks a way for each filter of the
 * candidate, and the best legal option is accepted.
 */
#ifndef DPP_PLANNER_CANDIDATE_H
#define DPP_PLANNER_CANDIDATE_H

#include "pg_dpp/executor/collect.h"
#include "pg_dpp/planner/site.h"

/* Why a candidate is dropped.  See report.c for the words. */
typedef enum DppReason
{
	DPP_NO_OBSTACLE,

	/* It is not legal. */
	DPP_SIDE_IS_PRESERVED,
	DPP_NULLABLE_SIDE,
	DPP_NOT_A_GROUPING_COLUMN,
	DPP_NODE_NEEDS_ALL_ROWS,
	DPP_VOLATILE_TARGET,
	DPP_VOLATILE_SOURCE,
	DPP_SOURCE_MAY_FAIL,
	DPP_WIDENS_PREDICATE_LOCKS,
	DPP_KEY_CALLS_USER_CODE,
	DPP_MAY_FAIL_ABOVE,
	DPP_MAY_FAIL_FURTHER_ON,
	DPP_ROWS_ARE_KEPT,
	DPP_READ_BY_RECHECK,
	DPP_OTHER_READERS,
	DPP_HIDDEN_ROWS,
	DPP_MERGED_MASK,
	DPP_READ_BY_POLICY,
	DPP_NOT_PARALLEL_SAFE,
	DPP_KEYS_COME_LATE,
	DPP_CURSOR_NEEDS_SCAN,

	/* It is of no use. */
	DPP_KEY_NOT_UNDERSTOOD,
	DPP_NOTHING_TO_SKIP,
	DPP_SERVER_SKIPS_ALREADY,
	DPP_PRUNING_IS_OFF,
	DPP_NO_WAY_TO_KEYS,
	DPP_NOT_SELECTIVE,
	DPP_TOO_SMALL,
	DPP_TOO_COSTLY,
} DppReason;

/* A place in a join's source side that sees every key, and perhaps more. */
typedef struct DppStop
{
	DppNode *node;
	DppSite *site;			/* if set, the expressions are on its root */
	List *columns;			/* from which the keys are computed */
	List *quals;			/* of the nodes above, that each row with a key has passed */
	struct DppStop *origin; /* the site below, from which the first column comes */
} DppStop;

/* A filter that a candidate needs. */
typedef struct DppWanted
{
	Expr *match;
	Expr *payload;	 /* a key or formula; its n-th DPP_SOURCE_VAR stands for a stop's n-th column */
	bool is_formula; /* see DppOutputSpec */
	int ranking;
	List *stops; /* the first is the source itself */
} DppWanted;

/* When the keys are collected. */
typedef enum DppTiming
{
	DPP_AS_PLANNED, /* when the server runs their source, which may be after the target began */
	DPP_AHEAD,		/* before the target starts */
	DPP_WHEN_DUE,	/* once the query has done enough work to pay for getting them sooner */
} DppTiming;

/* How one filter's keys are had. */
typedef struct DppWay
{
	DppCollectSpec collect; /* its mode, and what that mode needs */
	DppTiming timing;
	DppStop *stop;
	DppNode *host;			/* the filter is made and used at or below this node */
	Bitmapset *params;		/* on which the keys depend */
	struct DppRun *run;		/* of a second run; see second_run.h */
	struct DppWay *witness; /* a second run of the probe side; the build is due if it finds a row */
	Cost cost;				/* of the work that the plan would not do anyway */
	double rows;
	int leader_limit; /* see DppRunFirstSpec */
} DppWay;

typedef struct DppOption
{
	List *ways;		 /* one for each filter of the candidate */
	int rank;		 /* one that pays is preferred to all of a higher rank */
	bool is_reserve; /* weigh it as if all of the target's rows reached the owner */
} DppOption;

typedef struct DppCandidate
{
	const struct DppProducer *producer;
	char *source; /* for EXPLAIN; NULL to name the columns that the keys come from */

	/* The claim: a row of "start" for which "expr" is not true makes no difference to "owner". */
	DppNode *owner;
	DppNode *start;
	Expr *expr;		   /* on the output of "start", or else: */
	DppSite *site;	   /* on this site's root */
	bool is_on_input;  /* on the input of "start", as its qual is */
	Expr *conjunct;	   /* with "site": the part of "expr" to use, in normal form; NULL for all */
	List *filters;	   /* a DppWanted for each filter that "expr" reads */
	bool passes_nulls; /* a filter may pass a NULL key */

	/* What else depends on those rows.  See legality.c. */
	List *discarding;	  /* the expressions that the owner evaluates on them */
	DppNode *paced;		  /* a node of which more or less is read without them */
	List *partial_groups; /* nodes above "start" that then see groups with rows missing */
	List *running_ahead;  /* nodes above "start" that then work on other, unwanted rows */
	List *requests;		  /* of a shared CTE: the DppTargets that "expr" combines */

	void *private_data; /* for the producer's "options" */

	/* For weighing and reporting. */
	DppReason objection;	  /* the producer's own reason to drop it */
	Cost work;				  /* that the owner does on all rows of "start" */
	DppConsumerSet redundant; /* consumers that would skip only what the server does */
	bool may_reorder;		  /* the owner takes the rows in any order */
	bool is_obvious;		  /* dropping it needs no mention, */
	bool needs_advice;		  /* or only together with advice */
} DppCandidate;

/* How an expression on a node's output became one on its child's. */
typedef enum DppInference
{
	DPP_SAME_VALUES,  /* it reads the same values */
	DPP_EQUAL_COLUMN, /* it reads a column of the join's other side that is equal to them */
	DPP_MERGED_KEY,	  /* it reads one argument of a full join's COALESCE(a.key, b.key) */
	DPP_WHOLE_FRAMES, /* it keeps all rows that the window functions of a kept row read */
	DPP_WIDER_PERIOD, /* it keeps those that the wanted rows read, but not all that these do */
} DppInference;

/* One step down a plan.  A "route" is a hop together with those above it. */
typedef struct DppHop
{
	const struct DppHop *above;
	DppNode *node;
	DppNode *child;
	Expr *expr; /* on the child's output */
	DppInference inference;
	int depth; /* the number of hops in the route */
	Cost work; /* done from here up on the rows of the child */
} DppHop;

/* Where a trace ended: at a site, or else at a reader of a shared CTE. */
typedef struct DppTarget
{
	const DppCandidate *candidate;
	const DppHop *route; /* NULL if it ended where it began */
	DppSite *site;
	DppNode *reader;
	Expr *original; /* on the site's root, or on the output of the CTE's plan */
	Expr *conjunct; /* what follows from that in normal form; NULL if nothing does */
	Cost work;
} DppTarget;

#endif /* DPP_PLANNER_CANDIDATE_H */
