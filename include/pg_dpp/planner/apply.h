/*
 * apply.h
 *	  Accepting candidates, and changing the plan as they need.
 */
#ifndef DPP_PLANNER_APPLY_H
#define DPP_PLANNER_APPLY_H

#include "pg_dpp/executor/scan.h"
#include "pg_dpp/planner/changes.h"
#include "pg_dpp/planner/weigh.h"

/* The outcome of the steps for one target. */
typedef struct DppVerdict
{
	const DppTarget *target;
	DppPermit permit;
	DppBenefit benefit; /* only if it is permitted */
} DppVerdict;

/* The outcome for one option of a candidate. */
typedef struct DppChoice
{
	const DppCandidate *candidate;
	const DppOption *option;
	List *verdicts;
	bool has_use; /* at some target */
	Cost saving;
	Cost cost;
} DppChoice;

static inline DppReason
dpp_verdict_reason(const DppVerdict *verdict)
{
	return verdict->permit.obstacle != DPP_NO_OBSTACLE ? verdict->permit.obstacle :
														 verdict->benefit.drawback;
}

/* accept.c */
extern List *dpp_accept(DppPlanner *planner, const DppChoice *choice, char *source);

/* apply.c */
extern void dpp_apply(DppPlanner *planner);

/* second_run_plan.c */
extern Plan *dpp_second_run_plan(DppPlanner *planner, DppCollector *collector);

/* consumer_nodes.c */
extern void dpp_add_consumer_nodes(DppPlanner *planner, DppNode *node);
extern CustomScan *dpp_make_scan(const Scan *original, const DppScanSpec *spec);

/* wrap.c */
extern int dpp_new_params(DppPlanner *planner, List *types);
extern CustomScan *dpp_wrap(DppPlanner *planner, Plan **link, const CustomScanMethods *methods,
							List *private);

/* remote_scans.c */
extern List *dpp_send_to_remotes(DppPlanner *planner, DppSite *site);

#endif /* DPP_PLANNER_APPLY_H */
