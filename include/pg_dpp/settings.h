/*
 * settings.h
 *	  The module's settings, and its cumulative statistics.  Every layer may use these.
 */
#ifndef DPP_SETTINGS_H
#define DPP_SETTINGS_H

#include "nodes/plannodes.h"

extern bool dpp_enabled;
extern bool dpp_force;
extern int dpp_filter_memory_limit; /* in kilobytes, and within the administrator's cap */

typedef enum DppStat
{
	/* In the order of the columns of dpp.stats. */
	DPP_STAT_FILTERS_REUSED,
	DPP_STAT_FILTERS_DUPLICATED,
	DPP_STAT_FILTERS_DROPPED,
	DPP_STAT_PARTITIONS_SKIPPED,
	DPP_STAT_BLOCKS_SKIPPED,
	DPP_STAT_ROWS_REMOVED,
	DPP_STAT_PAUSES,

	/* dpp.statements has these as well.  The times are in nanoseconds. */
	DPP_STAT_GAVE_UP,
	DPP_STAT_REPLANS,
	DPP_STAT_PLAN_TIME,
	DPP_STAT_EXEC_TIME,
	DPP_NUM_STATS
} DppStat;

/* Measures some of pg_dpp's own work.  Timers may nest, and an error may leave one running. */
typedef struct DppTimer
{
	DppStat stat;
	uint64 start; /* zero if the statement is not tracked */
	uint64 total; /* at the start */
} DppTimer;

/* settings.c */
extern void dpp_settings_init(void);
extern bool dpp_technique_is_on(const char *technique);
extern bool dpp_has_disabled_techniques(void);
extern void dpp_mark_passing_plan(PlannedStmt *stmt);
extern void dpp_follow_passing_settings(const char *name);

/* monitor/stats.c */
extern bool dpp_counts_are_private(void);
extern void dpp_stats_add(DppStat stat, uint64 count);
extern DppTimer dpp_timer_start(DppStat stat);
extern void dpp_timer_stop(const DppTimer *timer);

#endif /* DPP_SETTINGS_H */
