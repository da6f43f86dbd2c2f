/*
 * report.c
 *	  Putting decisions into words, for dpp.explain().
 */
#include "postgres.h"

#include "access/brin.h"
#include "optimizer/cost.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner.h"

/* A BRIN index helps if the column follows the physical order, and the table is not tiny. */
#define ADVISED_CORRELATION 0.9
#define ADVISED_PAGES 256
#define ADVISED_RANGES_PER_MEMBER 16

static const char *const reasons[] = {
	[DPP_SIDE_IS_PRESERVED] = "The join keeps this table's rows even if they match nothing.",
	[DPP_NULLABLE_SIDE] =
		"The table is on the nullable side of an outer join, and removing its rows would make rows with NULLs that could pass.",
	[DPP_NOT_A_GROUPING_COLUMN] =
		"A GROUP BY, DISTINCT, window or set operation in between does not group by this column. Hint: join on a column that it groups by.",
	[DPP_NODE_NEEDS_ALL_ROWS] =
		"A LIMIT, row lock, sort or hash table in between needs all of the table's rows.",
	[DPP_VOLATILE_TARGET] =
		"A volatile function must see all of the table's rows. Hint: declare the function STABLE if it is.",
	[DPP_VOLATILE_SOURCE] =
		"The other side calls a volatile function, so it cannot run early or twice. Hint: declare the function STABLE if it is.",
	[DPP_MAY_FAIL_ABOVE] =
		"An expression above a grouping or an outer join in between could raise an error on a partly filtered input.",
	[DPP_ROWS_ARE_KEPT] =
		"The join runs repeatedly with other keys, and a node in between keeps its rows from one run to the next.",
	[DPP_OTHER_READERS] =
		"The table is read in a CTE, and not every reader of the CTE has a filter. Hint: write the CTE AS NOT MATERIALIZED.",
	[DPP_NOT_LEAKPROOF] =
		"The comparison is not leakproof, and the query has row security or a security-barrier view.",
	[DPP_CURSOR_NEEDS_SCAN] = "A cursor or a merge join needs this index or foreign scan as it is.",
	[DPP_KEY_NOT_UNDERSTOOD] =
		"The condition says nothing about the values of the column itself. Hint: compare the bare column, or add a condition on it in dpp.optional().",
	[DPP_NOTHING_TO_SKIP] =
		"No partition bound, constraint or index tells where these values are, and testing rows early would not help.",
	[DPP_PRUNING_IS_OFF] = "Partition pruning is off. Hint: set enable_partition_pruning to on.",
	[DPP_NO_WAY_TO_KEYS] =
		"The keys are not known before the scan starts, and the other side can be neither stored nor run twice.",
	[DPP_NOT_SELECTIVE] =
		"The other side is estimated to have nearly all of the column's values. Hint: if it does not, run ANALYZE on both tables.",
	[DPP_TOO_SMALL] = "The estimated saving is too small to repay setting up a filter.",
	[DPP_TOO_COSTLY] = "Getting the keys is estimated to cost more than it would save.",
};

static const char *const ways[] = {
	[DPP_COLLECT_STREAM] = "The keys are collected while the hash table is built.",
	[DPP_COLLECT_SPOOL] = "The other side runs first, and its rows are stored.",
	[DPP_COLLECT_SECOND_RUN] = "The other side runs a second time, before the scan.",
	[DPP_COLLECT_THRESHOLD] = "The best value so far bounds the rest of the scan.",
};

DppReason
dpp_why_nothing_is_skipped(const DppSite *site, Expr *conjunct)
{
	bool reads_key = bms_overlap(dpp_columns_read((Node *) conjunct), site->table->key_columns);

	return reads_key && !enable_partition_pruning ? DPP_PRUNING_IS_OFF : DPP_NOTHING_TO_SKIP;
}

/* The command for an index with which the conjunct could skip blocks, or NULL. */
char *
dpp_brin_advice(DppSite *site, Expr *conjunct)
{
	Bitmapset *columns = dpp_columns_read((Node *) conjunct);
	int column = -1;

	if (site->sequential_rows == 0 || site->table->pages < ADVISED_PAGES)
		return NULL;
	while ((column = bms_next_member(columns, column)) >= 0)
		if (!bms_is_member(column, dpp_block_columns(site)) &&
			!bms_is_member(column, site->table->key_columns) &&
			dpp_column_correlation(site->table, (AttrNumber) column) >= ADVISED_CORRELATION)
			break;
	if (column < 0)
		return NULL;

	int pages_per_range =
		(int) (site->table->pages / list_length(site->members) / ADVISED_RANGES_PER_MEMBER) + 1;

	return psprintf("CREATE INDEX ON %s USING brin (%s)%s",
					quote_qualified_identifier(get_namespace_name(get_rel_namespace(site->relid)),
											   get_rel_name(site->relid)),
					quote_identifier(get_attname(site->relid, (AttrNumber) column, false)),
					pages_per_range < BRIN_DEFAULT_PAGES_PER_RANGE ?
						psprintf(" WITH (pages_per_range = %d)", pages_per_range) :
						"");
}

static char *
column_names(const DppTarget *target)
{
	Bitmapset *columns = dpp_columns_read((Node *) target->original);
	StringInfoData names;

	initStringInfo(&names);
	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
						 get_attname(target->site->relid, (AttrNumber) column, false));
	return names.data;
}

/* "id" is that of the conjunct, or zero if the candidate is dropped for this target. */
void
dpp_report(DppPlanner *planner, const DppCandidate *candidate, const DppTarget *target, int id)
{
	if (!planner->is_explaining)
		return;

	DppDecision *decision = palloc(sizeof(DppDecision));
	const DppWay *way =
		candidate->filters != NIL ? ((DppFilterPlan *) linitial(candidate->filters))->way : NULL;
	const char *reason = "The conjunct follows from a condition on the table.";

	*decision = (DppDecision){id,
							  target->site->root,
							  target->site->relid,
							  column_names(target),
							  id != 0 ? target->conjunct : NULL,
							  candidate->filters == NIL ? target->original : NULL,
							  candidate->source,
							  "reused",
							  NULL,
							  target->saving,
							  candidate->cost};
	if (id == 0)
	{
		decision->decision = "dropped";
		reason = reasons[target->reason];
	}
	else if (way != NULL)
	{
		decision->decision = way->mode == DPP_COLLECT_SECOND_RUN ? "duplicated" : "reused";
		if (way->delay > 0)
			reason =
				"The other side runs a second time if the join gets far more rows than estimated.";
		else if (candidate->owner->leader_limit > 0)
			reason =
				"The other side runs a second time, so that no workers start if few partitions are left.";
		else
			reason = ways[way->mode];
	}

	bool could_skip =
		id != 0 || target->reason == DPP_NOTHING_TO_SKIP || target->reason == DPP_TOO_COSTLY;
	char *advice = could_skip ? dpp_brin_advice(target->site, target->conjunct) : NULL;

	decision->reason = advice != NULL ?
						   psprintf("%s Hint: to skip blocks, run %s", reason, advice) :
						   pstrdup(reason);
	planner->decisions = lappend(planner->decisions, decision);
}
