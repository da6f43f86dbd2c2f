/*
 * second_run.h
 *	  Finding a source's keys by running a part of it a second time.
 */
#ifndef DPP_PLANNER_SECOND_RUN_H
#define DPP_PLANNER_SECOND_RUN_H

#include "pg_dpp/planner/candidate.h"

/* What is to be run again: the scans of a site, or else a hash join or its Hash. */
typedef struct DppRun
{
	DppNode *node;
	DppSite *site;
	List *quals;	   /* of a site: those that are kept, on its root */
	bool is_lenient;   /* of a site: a row passes if these fail on it */
	bool uses_indexes; /* of a site: its members' index scans stay as they are */
	List *children;

	/* With all below it. */
	Bitmapset *params;
	List *hidden_sites; /* those of its sites that hide rows */
	Cost cost;
	double pages;
	double rows;
} DppRun;

/* find/second_run.c */
extern DppRun *dpp_describe_second_run(DppPlanner *planner, const DppStop *stop,
									   const Bitmapset *available);
extern DppRun *dpp_describe_witness(DppPlanner *planner, DppNode *node);
extern List *dpp_values_to_try(const DppPlanner *planner, List *quals);

/* find/page_tests.c */
extern List *dpp_page_tests(List *quals);

#endif /* DPP_PLANNER_SECOND_RUN_H */
