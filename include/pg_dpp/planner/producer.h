/*
 * producer.h
 *	  The sources of candidates.
 *
 * A producer looks at a node or a site, and says which rows cannot matter there:
 * those that find no partner in a join, or those behind the first ten in an order.
 * It changes nothing and permits nothing.  Its candidates are traced, checked,
 * weighed and applied by steps.c, the same way for all.
 *
 * Each producer is one file in src/planner/producers, and one row of
 * PRODUCERS in producers.c.  A field that it leaves zero grants nothing.
 */
#ifndef DPP_PLANNER_PRODUCER_H
#define DPP_PLANNER_PRODUCER_H

#include "pg_dpp/planner/candidate.h"

typedef struct DppProducer
{
	const char *name; /* for pg_dpp.disabled_techniques */

	/* One of these returns a list of DppCandidates. */
	List *(*find_at_node)(DppPlanner *planner, DppNode *node);
	List *(*find_at_site)(DppPlanner *planner, DppSite *site);

	/* For a candidate that has filters: a list of DppOptions. */
	List *(*options)(DppPlanner *planner, const DppCandidate *candidate, List *targets);

	/* What its conjuncts may be used for: DppFilterUse flags. */
	int uses;

	/*
	 * Its filters never change once they are there.  One that tightens may pass
	 * only nodes that hand on each row at once, is never sent to a shard, and is
	 * looked at again and again during a scan.  A producer without filters says true.
	 */
	bool is_final;

	/*
	 * Its conjuncts follow from the scan's own conditions.  A shard has those already,
	 * and the scan's plan was chosen for them.
	 */
	bool is_from_scan;

	/* They even are such conditions, so a row that fails one counts as removed by the qual. */
	bool is_required;

	/* Each filter that is no formula stands for a whole equality, which the plan tests unguarded. */
	bool has_whole_keys;

	/* It costs so little that it is tried even if a LIMIT makes the statement look cheap. */
	bool is_for_short_statements;
} DppProducer;

/* In the order in which they are asked.  Ends with NULL. */
extern const DppProducer *const dpp_producers[];

extern DppCandidate *dpp_candidate(DppNode *owner, DppNode *start, Expr *expr, List *filters);
extern DppCandidate *dpp_site_candidate(DppSite *site, Expr *expr, List *filters);

#endif /* DPP_PLANNER_PRODUCER_H */
