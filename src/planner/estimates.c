/*
 * estimates.c
 *	  What the planner's statistics say about a site's columns and conditions.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg_dpp/planner.h"

typedef struct ColumnStatistics
{
	AttrNumber column;
	double distinct; /* zero if not known */
	double correlation;
} ColumnStatistics;

static ColumnStatistics
read_statistics(Oid relid, AttrNumber column, bool inherited)
{
	HeapTuple tuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(relid), Int16GetDatum(column),
									  BoolGetDatum(inherited));
	ColumnStatistics statistics = {0};
	AttStatsSlot slot;

	if (!HeapTupleIsValid(tuple))
		return statistics;
	statistics.distinct = ((Form_pg_statistic) GETSTRUCT(tuple))->stadistinct;
	if (get_attstatsslot(&slot, tuple, STATISTIC_KIND_CORRELATION, InvalidOid,
						 ATTSTATSSLOT_NUMBERS))
	{
		statistics.correlation = fabs(slot.numbers[0]);
		free_attstatsslot(&slot);
	}
	ReleaseSysCache(tuple);
	return statistics;
}

/* Autovacuum never analyzes a partitioned table, so the largest member may have to stand in. */
static double
distinct_in_site(const DppSite *site, AttrNumber column, double member)
{
	double whole =
		site->largest != site->relid ? read_statistics(site->relid, column, true).distinct : 0;
	bool is_key = bms_is_member(column, site->key_columns);

	if (member < 0)
		member *= -site->tuples;
	else if (is_key)
		member *= list_length(site->members);

	/* Some members may have been pruned already. */
	if (whole > 0 && is_key)
		return member > 0 ? Min(whole, member) : whole;
	if (whole != 0)
		return whole > 0 ? whole : -whole * site->tuples;
	return member;
}

static const ColumnStatistics *
site_statistics(DppSite *site, AttrNumber column)
{
	foreach_ptr(ColumnStatistics, known, site->column_statistics)
		if (known->column == column)
			return known;

	ColumnStatistics *statistics = palloc(sizeof(ColumnStatistics));
	AttrNumber own = column;

	if (site->largest != site->relid)
		own = get_attnum(site->largest, get_attname(site->relid, column, false));
	*statistics = read_statistics(site->largest, own, false);
	statistics->column = column;
	statistics->distinct = distinct_in_site(site, column, statistics->distinct);
	site->column_statistics = lappend(site->column_statistics, statistics);
	return statistics;
}

double
dpp_column_correlation(DppSite *site, AttrNumber column)
{
	return site_statistics(site, column)->correlation;
}

/* Zero if it is not known. */
double
dpp_distinct_values(DppSite *site, Expr *expr)
{
	Var *var = (Var *) dpp_strip_relabel(expr);

	return IsA(var, Var) && site->tuples > 0 ? site_statistics(site, var->varattno)->distinct : 0;
}

/* The planner's own estimate, for conditions on a table that it saw only together with others. */
double
dpp_estimate_selectivity(Oid relid, Index varno, List *quals)
{
	if (quals == NIL)
		return 1;

	PlannerInfo *root = makeNode(PlannerInfo);
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_RELATION;
	rte->relid = relid;
	rte->relkind = get_rel_relkind(relid);
	rte->rellockmode = AccessShareLock;
	rte->inFromCl = true;

	root->parse = makeNode(Query);
	root->parse->commandType = CMD_SELECT;
	root->parse->rtable = list_make1(rte);
	dpp_add_permission_info(root->parse, rte);
	root->glob = makeNode(PlannerGlobal);
	root->query_level = 1;
	root->planner_cxt = CurrentMemoryContext;
	root->wt_param_id = -1;
	setup_simple_rel_arrays(root);
	build_simple_rel(root, 1, NULL);
	return Max(clauselist_selectivity(root, (List *) dpp_with_varno((Expr *) quals, (int) varno, 1),
									  1, JOIN_INNER, NULL),
			   1e-9);
}
