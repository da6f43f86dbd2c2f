/*
 * statistics.c
 *	  What the planner's statistics say about a table's columns and conditions.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"
#include "pg_dpp/table.h"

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
distinct_in_table(const DppTable *table, AttrNumber column, double member)
{
	double whole =
		table->largest != table->relid ? read_statistics(table->relid, column, true).distinct : 0;
	bool is_key = bms_is_member(column, table->key_columns);

	if (member < 0)
		member *= -table->tuples;
	else if (is_key)
		member *= table->members;

	/* Some members may have been pruned already. */
	if (whole > 0 && is_key)
		return member > 0 ? Min(whole, member) : whole;
	if (whole != 0)
		return whole > 0 ? whole : -whole * table->tuples;
	return member;
}

static const ColumnStatistics *
table_statistics(DppTable *table, AttrNumber column)
{
	foreach_ptr(ColumnStatistics, known, table->statistics)
		if (known->column == column)
			return known;

	ColumnStatistics *statistics = palloc(sizeof(ColumnStatistics));
	AttrNumber own = column;

	if (column == TableOidAttributeNumber)
	{
		*statistics =
			(ColumnStatistics){.column = column, .distinct = table->members, .correlation = 1};
		return statistics;
	}
	if (table->largest != table->relid)
		own = get_attnum(table->largest, get_attname(table->relid, column, false));
	*statistics = read_statistics(table->largest, own, false);
	statistics->column = column;
	statistics->distinct = distinct_in_table(table, column, statistics->distinct);
	table->statistics = lappend(table->statistics, statistics);
	return statistics;
}

double
dpp_column_correlation(DppTable *table, AttrNumber column)
{
	return table_statistics(table, column)->correlation;
}

/* Zero if it is not known. */
double
dpp_distinct_values(DppTable *table, Expr *expr)
{
	Var *var = (Var *) dpp_strip_relabel(expr);

	return IsA(var, Var) && table->tuples > 0 ? table_statistics(table, var->varattno)->distinct :
												0;
}

/* Conditions on a table as relation 1, and the share of its rows that pass them. */
typedef struct Estimate
{
	Oid relid;
	List *quals;
	Selectivity share;
} Estimate;

/* Asks the server's planner; the work of a dpp_try(). */
static void
estimate_share(void *arg)
{
	Estimate *estimate = arg;
	PlannerInfo *root = makeNode(PlannerInfo);
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_RELATION;
	rte->relid = estimate->relid;
	rte->relkind = get_rel_relkind(estimate->relid);
	rte->rellockmode = AccessShareLock;
	rte->inFromCl = true;

	/* Otherwise PostgreSQL 15 would lock its partitioned indexes, which the query does not. */
	rte->inh = rte->relkind == RELKIND_PARTITIONED_TABLE;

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
	estimate->share = clauselist_selectivity(root, estimate->quals, 1, JOIN_INNER, NULL);
	if (root->glob->partition_directory != NULL)
		DestroyPartitionDirectory(root->glob->partition_directory);
}

/*
 * The planner's own estimate, for conditions on a table that it saw only together with
 * others.  It computes their values, and "z <> 0 AND x > 1 / z" on a CTE whose "z" is a
 * constant zero then fails.  So can an estimator itself, as when it subtracts the bounds of
 * huge ranges.  The conditions must call only built-in functions.
 */
double
dpp_estimate_selectivity(Oid relid, Index varno, List *quals)
{
	Estimate estimate = {relid, (List *) dpp_with_varno((Expr *) quals, (int) varno, 1), 1};

	Assert(dpp_expression_risk((Node *) quals) <= DPP_RISK_BUILTIN);
	if (quals != NIL)
		dpp_try(DPP_RISK_BUILTIN, estimate_share, &estimate);
	return Max(estimate.share, 1e-9);
}
