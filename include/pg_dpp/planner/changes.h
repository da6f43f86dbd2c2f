/*
 * changes.h
 *	  What the accepted candidates will add to a node.
 *
 * Only accept.c writes these.  The plan itself changes when all is decided.
 */
#ifndef DPP_PLANNER_CHANGES_H
#define DPP_PLANNER_CHANGES_H

#include "pg_dpp/planner/candidate.h"

/* A DppCollect to come: above a node of the plan, or above a second run. */
typedef struct DppCollector
{
	DppWay way;	   /* its spec has the outputs */
	List *columns; /* that a second run of a site returns, on the root */
	Cost saving;
	Plan *plan; /* of a second run, once it is made */
} DppCollector;

typedef struct DppChanges
{
	DppCollector *collector; /* of its rows */
	List *gates;			 /* conditions on its output; see executor/gate.c */
	List *second_runs;		 /* DppCollectors that a DppRunFirst above it starts */
	bool starts_inputs;		 /* that DppRunFirst also minds a DppCollect on one of its inputs */
	int leader_limit;		 /* of a Gather; see DppRunFirstSpec */
	bool builds_first;		 /* of a hash join */

	/* For the legality of later candidates; see dpp_rule_kept_rows(). */
	bool is_thinned;  /* a filter from above removes some of its rows */
	bool must_repeat; /* its keys filter rows that are kept from one run to the next */
} DppChanges;

/* For reading. */
static inline const DppChanges *
dpp_changes(const DppNode *node)
{
	static const DppChanges none = {0};

	return node->changes != NULL ? node->changes : &none;
}

/* find/ways.c */
extern DppCollector *dpp_earlier_second_run(const DppWay *way);

#endif /* DPP_PLANNER_CHANGES_H */
