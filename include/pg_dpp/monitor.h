/*
 * monitor.h
 *	  What the files behind dpp.stats, dpp.statements and dpp.explain() share.
 */
#ifndef DPP_MONITOR_H
#define DPP_MONITOR_H

#include "nodes/params.h"

#include "pg_dpp/settings.h"

/* All that this process has counted.  A statement's share is the difference over its run. */
typedef struct DppTotals
{
	uint64 counters[DPP_NUM_STATS];
} DppTotals;

/* A statement that dpp.explain() was given, ready for the planner. */
typedef struct DppExplained
{
	const char *text;
	List *queries;
	int cursor_options;
	ParamListInfo params;
	bool is_generic;   /* it is planned without the values of its parameters, */
	bool lacks_values; /* and NULLs stand in for them */
} DppExplained;

/* stats.c */
extern DppTotals dpp_totals;
extern bool dpp_is_timing;
extern void dpp_stats_init(void);

/* statements.c */
extern Size dpp_statements_request(void);
extern void dpp_statements_attach(void);
extern void dpp_statements_add(uint64 query_id, bool is_top_level, const DppTotals *before);
extern void dpp_statements_reset(void);

/* tracking.c */
extern void dpp_tracking_init(void);

/* explain_input.c */
extern DppExplained dpp_explained_statement(const char *sql, const Datum *values, const bool *nulls,
											int count);

#endif /* DPP_MONITOR_H */
