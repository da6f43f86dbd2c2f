/*
 * settings.h
 *	  The module's settings, and its cumulative statistics.
 */
#ifndef DPP_SETTINGS_H
#define DPP_SETTINGS_H

extern bool dpp_enabled;
extern bool dpp_force;
extern int dpp_filter_memory_limit; /* in kilobytes */

/* In the order of the columns of dpp.stats. */
typedef enum DppStat
{
	DPP_STAT_FILTERS_REUSED,
	DPP_STAT_FILTERS_DUPLICATED,
	DPP_STAT_FILTERS_DROPPED,
	DPP_STAT_PARTITIONS_SKIPPED,
	DPP_STAT_BLOCKS_SKIPPED,
	DPP_STAT_ROWS_REMOVED,
	DPP_STAT_PAUSES,
	DPP_NUM_STATS
} DppStat;

/* settings.c */
extern void dpp_settings_init(void);
extern bool dpp_technique_is_on(const char *technique);

/* stats.c */
extern void dpp_stats_init(void);
extern void dpp_stats_add(DppStat stat, uint64 count);

#endif /* DPP_SETTINGS_H */
