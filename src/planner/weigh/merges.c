/*
 * merges.c
 *	  Which Merge Appends should start their children only when they are due.
 *
 * In "ORDER BY id DESC LIMIT 20" over an index of each partition, the server asks
 * every partition for its first row.  That needs no filter to be avoided: a child
 * can wait until its facts allow a key as good as the best row at hand.
 */
#include "postgres.h"

#include "pg_dpp/planner/weigh.h"
#include "pg_dpp/settings.h"

/* Gives a "sort_key" to each site whose merge may be abandoned early.  Returns whether there is one. */
bool
dpp_delay_merges(DppPlanner *planner)
{
	bool found = false;

	foreach_ptr(DppSite, site, dpp_technique_is_on("delayed_merges") ? planner->sites : NIL)
	{
		if (!IsA(site->top->plan, MergeAppend) || !(site->top->may_stop_early || dpp_force) ||
			!dpp_is_worth_pruning(planner, site))
			continue;

		Expr *key = dpp_key_for_delayed_merge(planner, site);

		if (key == NULL)
			continue;
		if (dpp_site_consumers(site, dpp_columns_read((Node *) key)) &
			dpp_consumers_that_skip(DPP_SKIPS_PARTITIONS))
			site->sort_key = key;
		found |= site->sort_key != NULL;
	}
	return found;
}
