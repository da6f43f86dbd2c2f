/*
 * remote_scans.c
 *	  Letting foreign scans take a site's conjuncts to their servers.
 *
 * For "sales JOIN segments USING (customer)", each foreign partition of sales gets
 * a condition on "customer".  All of them read the same executor parameters, which
 * the site's sieve fills.  See pg_dpp/remote.h.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parsetree.h"

#include "pg_dpp/planner/apply.h"
#include "pg_dpp/planner/legality.h"
#include "pg_dpp/remote.h"

/* The columns that the site's lasting conjuncts test by themselves, as Vars on its root. */
static List *
tested_columns(const DppSite *site)
{
	Bitmapset *seen = NULL;
	List *columns = NIL;

	foreach_ptr(DppConjunctSpec, conjunct, site->conjuncts)
	{
		if (!conjunct->is_final || conjunct->is_from_scan || !(conjunct->uses & DPP_USE_PIECES))
			continue;
		foreach_ptr(DppAtom, atom, dpp_atoms(conjunct->expr))
		{
			Var *var = atom->term != NULL ? (Var *) dpp_strip_relabel(atom->term) : NULL;

			if (var == NULL || !IsA(var, Var) || var->varattno <= 0 ||
				bms_is_member(var->varattno, seen))
				continue;
			seen = bms_add_member(seen, var->varattno);
			columns = lappend(columns, var);
		}
	}
	return columns;
}

/*
 * A remote FOR UPDATE leaves out a row that its own transaction has changed before the row was
 * fetched, as by a cascading delete.  With keys it is fetched sooner, and would be processed.
 */
static bool
may_notice_stale_rows(DppPlanner *planner)
{
	return planner->stmt->commandType != CMD_SELECT || planner->stmt->hasModifyingCTE ||
		   dpp_traits(planner, linitial(planner->nodes))->calls_volatile;
}

/* Has one consumer add a condition on one column to each of the site's scans. */
static DppRemoteSpec *
send_column(DppPlanner *planner, DppSite *site, int consumer, Var *column)
{
	DppRemoteSpec *spec = palloc(sizeof(DppRemoteSpec));
	List *types = NIL;

	for (int i = 0; i < DPP_REMOTE_PARAMS; i++)
		types = lappend_oid(types, TEXTARRAYOID);
	*spec = (DppRemoteSpec){.consumer = consumer,
							.column = column->varattno,
							.type = column->vartype,
							.first_param = dpp_new_params(planner, types),
							.is_read_whole = dpp_is_read_whole(site->top),
							.may_stop_early = dpp_may_be_left(site->top)};

	foreach_ptr(DppNode, member, site->members)
	{
		Scan *scan = dpp_member_scan(member);
		Expr *own =
			IsA(scan, ForeignScan) ? dpp_root_to_scan(planner, scan, (Expr *) column) : NULL;

		if (own != NULL && IsA(own, Var))
			dpp_consumers[consumer]->remote->add_condition(
				scan, rt_fetch(scan->scanrelid, planner->stmt->rtable)->relid, (Var *) own,
				spec->first_param, spec->is_read_whole && !may_notice_stale_rows(planner));
	}
	return spec;
}

/* Changes the site's foreign scans, and returns the remote_columns of its sieve. */
List *
dpp_send_to_remotes(DppPlanner *planner, DppSite *site)
{
	List *specs = NIL;

	foreach_node(Var, column,
				 site->has_foreign && dpp_may_shuffle_site(planner, site) ? tested_columns(site) :
																			NIL)
	{
		DppConsumerSet consumers = dpp_site_consumers(site, bms_make_singleton(column->varattno));

		for (int i = 0; dpp_consumers[i] != NULL; i++)
			if ((consumers & (1 << i)) && dpp_consumers[i]->remote != NULL)
				specs = lappend(specs, send_column(planner, site, i, column));
	}
	return specs;
}
