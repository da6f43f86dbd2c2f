/*
 * explain.c
 *	  Showing a node's conjuncts in EXPLAIN.
 *
 * Only expressions from the query and counts are shown, never a key.  Text
 * leaves out what is empty; the structured formats always have every key.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "pg_dpp/executor/tally.h"
#include "pg_dpp/filter.h"
#include "pg_dpp/rewrite.h"

/* A partition's index goes by the name of the index that the user made. */
static const char *
index_name(Oid index)
{
	/* The index is not locked any more, so a concurrent REINDEX may have detached it. */
	List *ancestors = OidIsValid(index) ? get_partition_ancestors(index) : NIL;

	if (ancestors != NIL)
		index = llast_oid(ancestors);

	const char *name = OidIsValid(index) ? get_rel_name(index) : NULL;

	return name != NULL ? name : "";
}

static const char *
kind_name(const uint64 *row)
{
	return row[DPP_COUNT_KIND] != 0 ? dpp_filter_kind_name(row[DPP_COUNT_KIND] - 1) : "";
}

static uint64
kilobytes(const uint64 *row)
{
	return (row[DPP_COUNT_BYTES] + 1023) / 1024;
}

static uint64
partitions_per_run(const uint64 *row, uint64 runs)
{
	return runs > 0 ? (row[DPP_COUNT_PARTITIONS] + runs / 2) / runs : 0;
}

void
dpp_explain_counters(const uint64 *row, uint64 runs, ExplainState *es)
{
	ExplainPropertyText("Filter Kind", kind_name(row), es);
	ExplainPropertyUInteger("Filter Size", "kB", kilobytes(row), es);
	ExplainPropertyUInteger("Partitions Skipped", NULL, partitions_per_run(row, runs), es);
	ExplainPropertyUInteger("Blocks Skipped", NULL, row[DPP_COUNT_BLOCKS], es);
	ExplainPropertyUInteger("Index Scans Narrowed", NULL, row[DPP_COUNT_NARROWED], es);
	ExplainPropertyText("Index Name", index_name((Oid) row[DPP_COUNT_INDEX]), es);
	ExplainPropertyUInteger("Rows Tested", NULL, row[DPP_COUNT_TESTED], es);
	ExplainPropertyUInteger("Rows Removed", NULL, row[DPP_COUNT_REMOVED], es);
	ExplainPropertyUInteger("Pauses", NULL, row[DPP_COUNT_PAUSES], es);
	ExplainPropertyBool("Skipped by Summaries", row[DPP_COUNT_LEARNED] != 0, es);
	ExplainPropertyUInteger("Rows Tested in Vectors", NULL, row[DPP_COUNT_IN_VECTORS], es);
}

static void
explain_counters_as_text(const uint64 *row, uint64 runs, ExplainState *es)
{
	if (row[DPP_COUNT_KIND] != 0)
		ExplainPropertyText(
			"Filter Kind",
			psprintf("%s  Size: " UINT64_FORMAT "kB", kind_name(row), kilobytes(row)), es);
	if (row[DPP_COUNT_PARTITIONS] != 0)
		ExplainPropertyUInteger("Partitions Skipped", NULL, partitions_per_run(row, runs), es);
	if (row[DPP_COUNT_BLOCKS] != 0)
		ExplainPropertyUInteger("Blocks Skipped", NULL, row[DPP_COUNT_BLOCKS], es);
	if (row[DPP_COUNT_NARROWED] != 0)
		ExplainPropertyUInteger("Index Scans Narrowed", NULL, row[DPP_COUNT_NARROWED], es);
	if (row[DPP_COUNT_INDEX] != 0)
		ExplainPropertyText("Index Name", index_name((Oid) row[DPP_COUNT_INDEX]), es);
	if (row[DPP_COUNT_LEARNED] != 0)
		ExplainPropertyBool("Skipped by Summaries", true, es);
	if (row[DPP_COUNT_TESTED] != 0)
		ExplainPropertyText(
			"Rows Tested",
			psprintf(UINT64_FORMAT "  Removed: " UINT64_FORMAT "  Pauses: " UINT64_FORMAT,
					 row[DPP_COUNT_TESTED], row[DPP_COUNT_REMOVED], row[DPP_COUNT_PAUSES]),
			es);
	if (row[DPP_COUNT_IN_VECTORS] != 0)
		ExplainPropertyUInteger("Rows Tested in Vectors", NULL, row[DPP_COUNT_IN_VECTORS], es);
}

void
dpp_explain_conjuncts(DppSieveNode *node, List *ancestors, ExplainState *es)
{
	DppTally *tally = &node->tally;

	if (tally->rows == NULL)
		return;

	List *context = set_deparse_context_plan(es->deparse_cxt, node->css.ss.ps.plan, ancestors);
	uint64 runs = tally->rows[0][DPP_COUNT_RUNS];

	ExplainOpenGroup("Conjuncts", "Conjuncts", false, es);
	foreach_ptr(DppConjunctSpec, conjunct, tally->conjuncts)
	{
		const uint64 *row = dpp_tally_row(tally, conjunct->id);
		bool is_optional = !conjunct->is_required;
		const char *condition = dpp_deparse(conjunct->expr, context, es->verbose);
		const char *original = conjunct->derived_from == NULL ?
								   "" :
								   dpp_deparse(conjunct->derived_from, context, es->verbose);

		if (es->format == EXPLAIN_FORMAT_TEXT)
		{
			ExplainPropertyText(
				psprintf("%s Conjunct %d", is_optional ? "Optional" : "Required", conjunct->id),
				condition, es);
			es->indent++;
			if (original[0] != '\0')
				ExplainPropertyText("Derived From", original, es);
			if (is_optional && (original[0] == '\0' || !conjunct->is_from_scan))
				ExplainPropertyText("Source", conjunct->source, es);
			if (es->analyze)
				explain_counters_as_text(row, runs, es);
			es->indent--;
			continue;
		}

		ExplainOpenGroup("Conjunct", NULL, true, es);
		ExplainPropertyInteger("Id", NULL, conjunct->id, es);
		ExplainPropertyText("Condition", condition, es);
		ExplainPropertyBool("Optional", is_optional, es);
		ExplainPropertyText("Source", conjunct->source, es);
		ExplainPropertyText("Derived From", original, es);
		if (es->analyze)
			dpp_explain_counters(row, runs, es);
		ExplainCloseGroup("Conjunct", NULL, true, es);
	}
	ExplainCloseGroup("Conjuncts", "Conjuncts", false, es);
}
