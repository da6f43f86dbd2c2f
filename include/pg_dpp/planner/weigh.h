/*
 * weigh.h
 *	  What a legal filter would save, and what it would cost.
 */
#ifndef DPP_PLANNER_WEIGH_H
#define DPP_PLANNER_WEIGH_H

#include "pg_dpp/planner/legality.h"

/* Less than this, about a tenth of a millisecond, does not repay setting a filter up. */
#define DPP_MIN_SAVING 20.0

/* What a candidate is worth at one target. */
typedef struct DppBenefit
{
	DppReason drawback; /* why it is worth nothing */
	int uses;			/* those of the permitted ones that help */
	bool replaces_bitmaps;
	bool is_only_learned; /* only learned consumers could skip pieces by it */
	Cost saving;
	double removed_share;
} DppBenefit;

extern DppBenefit dpp_weigh(DppPlanner *planner, const DppTarget *target, const DppOption *option,
							const DppPermit *permit);
extern DppOption *dpp_option_before_workers(DppPlanner *planner, const DppTarget *target,
											DppNode *build);
extern bool dpp_delay_merges(DppPlanner *planner);
extern Cost dpp_key_cost(const DppWanted *filter);
extern Cost dpp_option_cost(const DppCandidate *candidate, const DppOption *option);
extern bool dpp_is_worth_pruning(const DppPlanner *planner, const DppSite *site);
extern Cost dpp_greatest_saving(List *targets);
extern double dpp_pass_share(DppPlanner *planner, const DppWanted *filter, const DppWay *way,
							 const DppTarget *target);

#endif /* DPP_PLANNER_WEIGH_H */
