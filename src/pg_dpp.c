/*
 * pg_dpp.c
 *	  The module's entry point and settings.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "pg_dpp/executor/prune.h"
#include "pg_dpp/executor/scan.h"
#include "pg_dpp/planner.h"
#include "pg_dpp/settings.h"

PG_MODULE_MAGIC;

bool dpp_enabled = true;
bool dpp_force = false;
int dpp_filter_memory_limit = 32 * 1024;

extern PGDLLEXPORT void _PG_init(void);

/* Prepared statements follow these settings, unlike the planner's own. */
static void
assign_enabled(bool value, void *extra)
{
	if (value != dpp_enabled)
		ResetPlanCache();
}

static void
assign_force(bool value, void *extra)
{
	if (value != dpp_force)
		ResetPlanCache();
}

void
_PG_init(void)
{
	DefineCustomBoolVariable("pg_dpp.enabled", "Enables run-time filters.", NULL, &dpp_enabled,
							 true, PGC_USERSET, GUC_EXPLAIN, NULL, assign_enabled, NULL);
	DefineCustomBoolVariable("pg_dpp.force",
							 "Places every legal filter, whatever its estimated benefit.", NULL,
							 &dpp_force, false, PGC_USERSET, GUC_EXPLAIN, NULL, assign_force, NULL);
	DefineCustomIntVariable("pg_dpp.filter_memory_limit",
							"Sets the most memory that one filter may use.",
							"A filter that would need more passes more rows instead.",
							&dpp_filter_memory_limit, 32 * 1024, 64, MaxAllocSize / 1024,
							PGC_USERSET, GUC_UNIT_KB | GUC_EXPLAIN, NULL, NULL, NULL);
	MarkGUCPrefixReserved("pg_dpp");

	RegisterCustomScanMethods(&dpp_collect_methods);
	RegisterCustomScanMethods(&dpp_run_first_methods);
	RegisterCustomScanMethods(&dpp_prune_methods);
	RegisterCustomScanMethods(&dpp_scan_methods);
	dpp_stats_init();
	dpp_planner_init();
}
