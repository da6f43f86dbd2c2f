/*
 * groups.h
 *	  What is known about the nodes that group rows, and about aggregates.
 */
#ifndef DPP_PLANNER_GROUPS_H
#define DPP_PLANNER_GROUPS_H

#include "nodes/plannodes.h"

/* The input columns by which a node puts rows together. */
typedef struct DppGrouping
{
	int count;
	const AttrNumber *columns;
	const Oid *equalities;
	const Oid *collations;
} DppGrouping;

extern bool dpp_grouping(const Plan *plan, DppGrouping *grouping);
extern bool dpp_is_function_of_groups(Expr *expr, const DppGrouping *grouping);
extern bool dpp_respects_equality(Expr *expr, const Var *column, Oid equality, Oid collation);
extern List *dpp_aggregates(const Plan *plan);
extern bool dpp_aggregate_skips_nulls(const Aggref *call);
extern bool dpp_ignores_input_order(const Plan *plan);

#endif /* DPP_PLANNER_GROUPS_H */
