/*
 * lookahead.h
 *	  Pruning while planning, as the rest of the module sees it.
 *
 * lookahead/guess.h explains how it works.
 */
#ifndef DPP_LOOKAHEAD_H
#define DPP_LOOKAHEAD_H

#include "nodes/plannodes.h"

/* What a plan leaves out of one table. */
typedef struct DppOmission
{
	int id; /* negative, unlike that of any conjunct */
	Oid relid;
	char *columns;
	char *source;
	bool reads_rows;
	int pruned;
	int total;
} DppOmission;

extern void dpp_lookahead_init(void);
extern List *dpp_plan_omissions(const PlannedStmt *stmt);
extern char *dpp_omission_condition(const DppOmission *omission);

#endif /* DPP_LOOKAHEAD_H */
