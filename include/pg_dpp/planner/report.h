/*
 * report.h
 *	  The rows of dpp.explain().
 */
#ifndef DPP_PLANNER_REPORT_H
#define DPP_PLANNER_REPORT_H

#include "pg_dpp/planner/apply.h"

/* What became of one candidate at one target. */
typedef struct DppDecision
{
	int id; /* of the conjunct; zero if it was dropped */
	Index root;
	Oid relid;
	char *columns;
	Expr *conjunct;
	Expr *derived_from;
	const char *source;
	const char *decision;
	char *reason;
	Cost saving;
	Cost cost;
} DppDecision;

extern void dpp_report(DppPlanner *planner, const DppChoice *choice, const DppVerdict *verdict,
					   const DppConjunctSpec *accepted, const char *source);
extern const char *dpp_remark(const DppPlanner *planner, bool is_eligible);

/* steps.c */
extern void dpp_add_filters(DppPlanner *planner);

#endif /* DPP_PLANNER_REPORT_H */
