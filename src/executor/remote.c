/*
 * remote.c
 *	  Filling the parameters that carry filters into the queries of foreign scans.
 *
 * With the region "customer in {7, 9} AND day in [Mar 1, Mar 31]", the consumer is
 * given one set for "customer" and one for "day".  See pg_dpp/remote.h.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "pg_dpp/executor/prune.h"
#include "pg_dpp/executor/remote.h"
#include "pg_dpp/executor/root.h"
#include "pg_dpp/remote.h"

/* Sets all parameters to NULL, with which every remote row passes. */
void
dpp_remote_clear(PlanState *node, const DppSieveSpec *spec)
{
	foreach_ptr(DppRemoteSpec, remote, spec->remote_columns)
		for (int i = 0; i < DPP_REMOTE_PARAMS; i++)
			dpp_param_set(node, remote->first_param + i, NULL);
}

/* Has each of a sieve's remote columns confirmed in one foreign scan of a table. */
static void
confirm_columns(ForeignScanState *scan, const DppSieveSpec *spec, bool may_ask)
{
	foreach_ptr(DppRemoteSpec, remote, spec->remote_columns)
		dpp_consumers[remote->consumer]->remote->confirm_condition(
			scan, remote->type, remote->first_param, remote->is_read_whole, may_ask);
}

/*
 * Does an asynchronous child wait for an earlier one on the same server?  If the query
 * stops early, the server never gets to it, so a table that is missing there is no error.
 */
static bool
waits_for_sibling(PlanState **children, int number)
{
	for (int i = 0; i < number && IsA(children[number], ForeignScanState); i++)
		if (children[number]->async_capable && IsA(children[i], ForeignScanState) &&
			((ForeignScan *) children[i]->plan)->fs_server ==
				((ForeignScan *) children[number]->plan)->fs_server)
			return true;
	return false;
}

/* Finds the foreign scans of members at or below a node. */
static void
confirm_scans(PlanState *node, const DppSieveSpec *spec, bool may_ask)
{
	PlanState **children = NULL;
	int count = 0;

	if (IsA(node, AppendState))
	{
		children = ((AppendState *) node)->appendplans;
		count = ((AppendState *) node)->as_nplans;
	}
	else if (IsA(node, MergeAppendState))
	{
		children = ((MergeAppendState *) node)->mergeplans;
		count = ((MergeAppendState *) node)->ms_nplans;
	}
	else if (dpp_is_part_of_member(node->plan))
		confirm_scans(outerPlanState(node), spec, may_ask && !dpp_has_one_time_filter(node->plan));
	else if (IsA(node, ForeignScanState) && ((ScanState *) node)->ss_currentRelation != NULL)
		confirm_columns((ForeignScanState *) node, spec, may_ask);

	const DppRemoteSpec *remote = linitial(spec->remote_columns);
	bool may_stop_early =
		!remote->is_read_whole && (remote->may_stop_early || !dpp_client_takes_all(node->state));

	for (int i = 0; i < count; i++)
		confirm_scans(children[i], spec,
					  may_ask && !(may_stop_early && waits_for_sibling(children, i)));
}

/*
 * Before a node's first run, has its foreign scans drop the conditions that their
 * servers might reject, and all unless it "may_ask" them.  "sieves" are specs.
 *
 * The role that initialized the node chose its connections, and another may be fetching
 * from its cursor now.  After an error the abort restores the role.
 */
void
dpp_remote_confirm(PlanState *node, const List *sieves, Oid user, bool may_ask)
{
	foreach_ptr(DppSieveSpec, spec, sieves)
	{
		if (spec->remote_columns == NIL)
			continue;

		MemoryContext old = MemoryContextSwitchTo(node->state->es_query_cxt);
		Oid current;
		int security;

		GetUserIdAndSecContext(&current, &security);
		SetUserIdAndSecContext(user, security | SECURITY_LOCAL_USERID_CHANGE);
		confirm_scans(node, spec, may_ask);
		SetUserIdAndSecContext(current, security);
		MemoryContextSwitchTo(old);
	}
}

/* Does a foreign scan still have a condition for one of the sieves, which are specs? */
bool
dpp_remote_sends_keys(const ForeignScan *scan, const List *sieves)
{
	Bitmapset *params = dpp_exec_params((Node *) scan->fdw_exprs);
	bool found = false;

	foreach_ptr(DppSieveSpec, spec, sieves)
		foreach_ptr(DppRemoteSpec, remote, spec->remote_columns)
			found |= bms_is_member(remote->first_param, params);
	bms_free(params);
	return found;
}

/* Sets the parameters from the sieve's regions.  They live in the current memory context. */
void
dpp_remote_publish(DppSieve *sieve)
{
	DppHierarchy *hierarchy = &sieve->hierarchy;
	List *regions = NIL;

	if (sieve->spec->remote_columns == NIL)
		return;

	/*
	 * A threshold would make a query that depends on when it is sent.  And the shard tests the
	 * scan's own conditions by its collation and precision, which need not be ours.
	 */
	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
		if (conjunct->spec->is_final && !conjunct->spec->is_from_scan)
			regions = lappend(regions, conjunct->region);

	DppRegion *region = dpp_region_and(regions);

	foreach_ptr(DppRemoteSpec, remote, sieve->spec->remote_columns)
	{
		DppTerm *term =
			dpp_hierarchy_column(hierarchy, hierarchy->root, (AttrNumber) remote->column);
		ArrayType *params[DPP_REMOTE_PARAMS] = {0};

		if (term != NULL)
		{
			const Var *var = castNode(Var, term->expr);
			DppOrder *order = dpp_order_default(var->vartype, var->varcollid);

			dpp_consumers[remote->consumer]->remote->encode(dpp_region_project(region, term, order),
															params);
		}
		for (int i = 0; i < DPP_REMOTE_PARAMS; i++)
			dpp_param_set(hierarchy->scope->parent, remote->first_param + i, params[i]);
	}
}
