/*
 * remote.c
 *	  Filling the parameters that carry filters into the queries of foreign scans.
 *
 * With the region "customer in {7, 9} AND day in [Mar 1, Mar 31]", the consumer is
 * given one set for "customer" and one for "day".  See pg_dpp/remote.h.
 */
#include "postgres.h"

#include "pg_dpp/executor/remote.h"
#include "pg_dpp/remote.h"

/* Sets all parameters to NULL, with which every remote row passes. */
void
dpp_remote_clear(PlanState *node, const DppSieveSpec *spec)
{
	foreach_ptr(DppRemoteSpec, remote, spec->remote_columns)
		for (int i = 0; i < DPP_REMOTE_PARAMS; i++)
			dpp_param_set(node, remote->first_param + i, NULL);
}

/* Sets the parameters from the sieve's regions.  They live in the current memory context. */
void
dpp_remote_publish(DppSieve *sieve)
{
	DppHierarchy *hierarchy = &sieve->hierarchy;
	List *regions = NIL;

	if (sieve->spec->remote_columns == NIL)
		return;

	/* A threshold would make a query that depends on when it is sent. */
	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
		if (conjunct->spec->origin != DPP_FROM_THRESHOLD)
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
