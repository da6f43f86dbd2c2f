/*
 * pg_dpp.c
 *	  The module's entry point.
 */
#include "postgres.h"

#include "fmgr.h"

#include "pg_dpp/commands.h"
#include "pg_dpp/executor/collect.h"
#include "pg_dpp/executor/current_of.h"
#include "pg_dpp/executor/gate.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/executor/prune.h"
#include "pg_dpp/executor/scan.h"
#include "pg_dpp/monitor.h"
#include "pg_dpp/planner/hook.h"
#include "pg_dpp/lookahead.h"
#include "pg_dpp/rewrite.h"
#include "pg_dpp/settings.h"
#include "pg_dpp/summary/store.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

/* Defines the settings, and installs the nodes and hooks. */
void
_PG_init(void)
{
	dpp_store_init();
	dpp_settings_init();
	RegisterCustomScanMethods(&dpp_collect_methods);
	RegisterCustomScanMethods(&dpp_run_first_methods);
	RegisterCustomScanMethods(&dpp_gate_methods);
	RegisterCustomScanMethods(&dpp_prune_methods);
	RegisterCustomScanMethods(&dpp_scan_methods);
	dpp_stats_init();
	dpp_commands_init();
	dpp_undo_init();
	dpp_outdated_init();
	dpp_current_of_init();
	dpp_first_blocks_init();
	dpp_planner_init();
	dpp_lookahead_init();
	dpp_tracking_init();
}
