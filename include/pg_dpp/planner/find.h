/*
 * find.h
 *	  Finding a candidate's filters, the sources of their keys, and its targets.
 *
 * Nothing here decides what is legal.  A trace goes wherever an expression can
 * be restated, and notes how.
 */
#ifndef DPP_PLANNER_FIND_H
#define DPP_PLANNER_FIND_H

#include "pg_dpp/planner/candidate.h"

/* keys.c */
extern Expr *dpp_provisional_match(DppPlanner *planner, Expr *key, Oid equality, Oid collation);
extern List *dpp_filters_from_clauses(DppPlanner *planner, List *clauses, DppNode *node,
									  DppSite *site);
extern List *dpp_filters_from_params(DppPlanner *planner, DppNode *inner, List *params,
									 List *values);

/* stops.c */
extern DppStop *dpp_make_stop(DppNode *node, DppSite *site, List *columns);
extern List *dpp_stops(DppPlanner *planner, DppNode *node, List *columns);
extern List *dpp_essential_sites(DppNode *node);
extern char *dpp_source_name(DppPlanner *planner, const DppWanted *filter, const DppWay *way);

/* ways.c */
extern DppWay *dpp_way_through(const DppWanted *filter, DppCollectMode mode, DppTiming timing,
							   DppNode *host);
extern DppOption *dpp_option(DppWay *way, int rank);
extern DppOption *dpp_option_of(List *ways);
extern bool dpp_can_afford(Cost cost, Cost sure_work);
extern int dpp_buffers_to_pay(Cost cost, const DppNode *host);
extern List *dpp_second_run_ways(DppPlanner *planner, const DppWanted *filter, DppNode *host,
								 const DppNode *target, Cost limit);
extern DppWay *dpp_witness_way(DppPlanner *planner, DppNode *join);
extern DppWay *dpp_cheapest_second_run(DppPlanner *planner, const DppWanted *filter, DppNode *host);

/* thresholds.c */
extern DppWanted *dpp_threshold_filter(DppPlanner *planner, DppNode *input, Expr *key, Oid opno,
									   Oid collation, bool nulls_first);
extern DppOption *dpp_threshold_option(const DppCandidate *candidate, DppCollectSpec collect);

/* trace.c */
extern List *dpp_trace(DppPlanner *planner, const DppCandidate *candidate);

/* windows.c */
extern Expr *dpp_widen_for_window(const DppNode *window, Expr *expr, DppInference *inference);

#endif /* DPP_PLANNER_FIND_H */
