/*
 * report.c
 *	  Putting decisions into words, for dpp.explain().
 *
 * A reason may end in a hint, such as the CREATE INDEX that would let a filter
 * skip blocks.  sql/advice.sql follows each hint, and checks that it helps.
 */
#include "postgres.h"

#include "access/brin.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg_dpp/commands.h"
#include "pg_dpp/planner/report.h"
#include "pg_dpp/settings.h"
#include "pg_dpp/summary/store.h"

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
	[DPP_READ_BY_RECHECK] =
		"The table is read in a CTE whose stored rows are used again if another transaction changes a row that the statement writes or locks.",
	[DPP_OTHER_READERS] =
		"The table is read in a CTE, and not every reader of the CTE has a filter.",
	[DPP_SOURCE_MAY_FAIL] =
		"The other side could raise an error, so it cannot run before PostgreSQL would run it.",
	[DPP_WIDENS_PREDICATE_LOCKS] =
		"Under SERIALIZABLE the filter could take predicate locks that PostgreSQL alone does not.",
	[DPP_KEY_CALLS_USER_CODE] =
		"The other side's key calls a function that is not known to be safe to call an extra time. Hint: compute the key in a subquery with OFFSET 0.",
	[DPP_MAY_FAIL_FURTHER_ON] =
		"A join in between may stop reading the table early. With a filter it would read on, and a condition could raise an error there.",
	[DPP_HIDDEN_ROWS] =
		"Row security or a security-barrier view hides rows of the table, so only its partition bounds and constraints can be used.",
	[DPP_MERGED_MASK] =
		"The statement has the columns of a security-barrier view, or a granted virtual column, among its own expressions.",
	[DPP_READ_BY_POLICY] = "A policy reads the table with the values of rows that may be hidden.",
	[DPP_NOT_PARALLEL_SAFE] =
		"The table is read by parallel workers, and the key is not parallel safe.",
	[DPP_KEYS_COME_LATE] =
		"The keys would be known only after the scan has started, which is too late below a Gather or a grouping.",
	[DPP_SERVER_SKIPS_ALREADY] = "PostgreSQL itself skips all that this condition rules out.",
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

/* Does some consumer skip blocks by this column already? */
static bool
has_block_ranges(const DppTable *table, int column)
{
	return (dpp_consumers_of(table, bms_make_singleton(column)) &
			dpp_consumers_that_skip(DPP_SKIPS_BLOCKS)) != 0;
}

/* Could the least and greatest values of one column in a range rule this atom out? */
static bool
is_bounded_by_column(const DppAtom *atom, void *column)
{
	if (atom->term == NULL)
		return true;

	Bitmapset *columns = dpp_columns_read((Node *) atom->term);
	bool excludes_points = atom->outcome == IS_TRUE ? atom->strategy == DPP_NOT_EQUAL :
													  atom->strategy == BTEqualStrategyNumber;

	return bms_membership(columns) == BMS_SINGLETON && bms_is_member(*(int *) column, columns) &&
		   dpp_term_is_cheap(atom->term) && !excludes_points &&
		   (atom->kind == DPP_ATOM_MATCH || atom->kind == DPP_ATOM_COMPARE ||
			atom->kind == DPP_ATOM_ANY || atom->kind == DPP_ATOM_RANGE);
}

/*
 * Would a BRIN index on this column alone let the conjunct skip blocks?  Not for
 * "number = $1 OR user_id = $2": every block might hold the other column's value.
 */
static bool
would_skip_blocks(DppTable *table, Expr *conjunct, int column)
{
	Oid type = TupleDescAttr(table->desc, column - 1)->atttypid;

	return !has_block_ranges(table, column) && !bms_is_member(column, table->key_columns) &&
		   OidIsValid(GetDefaultOpClass(type, BRIN_AM_OID)) &&
		   dpp_weaken(conjunct, is_bounded_by_column, &column) != NULL &&
		   dpp_column_correlation(table, (AttrNumber) column) >= ADVISED_CORRELATION;
}

/* The command for an index with which the conjunct could skip blocks, or NULL. */
static char *
brin_advice(DppSite *site, Expr *conjunct)
{
	Bitmapset *columns = dpp_columns_read((Node *) conjunct);
	int column = -1;

	/* An index on an inheritance parent does not reach its children. */
	if (site->sequential_rows == 0 || site->table->pages < ADVISED_PAGES ||
		site->table->hides_rows ||
		(list_length(site->members) > 1 &&
		 get_rel_relkind(site->relid) != RELKIND_PARTITIONED_TABLE))
		return NULL;
	while ((column = bms_next_member(columns, column)) >= 0)
		if (would_skip_blocks(site->table, conjunct, column))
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

/* How an accepted candidate gets its keys. */
static const char *
describe_way(const DppWay *way)
{
	if (way == NULL)
		return "The conjunct follows from a condition on the table.";
	if (way->run != NULL && way->timing == DPP_WHEN_DUE)
		return "The other side runs a second time, once the query has done enough work to pay for that.";
	if (way->leader_limit > 0)
		return "The other side runs a second time, so that no workers start if few partitions are left.";
	return ways[way->collect.mode];
}

/* Why a candidate is dropped.  The server inlines no CTE that has effects, whatever it is told. */
static const char *
describe_drop(DppPlanner *planner, const DppCandidate *candidate, DppReason reason)
{
	DppNode *cte = candidate->owner;

	Assert(reasons[reason] != NULL);
	if (reason != DPP_OTHER_READERS || cte->readers == NIL ||
		dpp_traits(planner, cte)->is_volatile || IsA(cte->plan, ModifyTable) ||
		IsA(cte->plan, RecursiveUnion))
		return reasons[reason];

	const Scan *reader = (Scan *) ((DppNode *) linitial(cte->readers))->plan;

	return psprintf("%s Hint: write %s AS NOT MATERIALIZED.", reasons[reason],
					quote_identifier(rt_fetch(reader->scanrelid, planner->stmt->rtable)->ctename));
}

/* Adds the decision on one target.  "accepted" is NULL if the candidate is dropped for it. */
void
dpp_report(DppPlanner *planner, const DppChoice *choice, const DppVerdict *verdict,
		   const DppConjunctSpec *accepted, const char *source)
{
	const DppTarget *target = verdict->target;
	const DppWay *way = choice->option->ways != NIL ? linitial(choice->option->ways) : NULL;
	DppReason dropped_for = dpp_verdict_reason(verdict) != DPP_NO_OBSTACLE ?
								dpp_verdict_reason(verdict) :
								DPP_TOO_COSTLY;
	bool could_skip = accepted != NULL || dropped_for == DPP_NOTHING_TO_SKIP ||
					  (dropped_for == DPP_TOO_COSTLY && choice->cost < target->site->cost / 2);
	const char *advice = could_skip ? brin_advice(target->site, target->conjunct) : NULL;
	const char *reason = accepted != NULL ? describe_way(way) :
											describe_drop(planner, choice->candidate, dropped_for);

	if (advice != NULL && !dpp_store_is_ready())
		reason = psprintf(
			"%s Scans cannot learn where the values lie, which takes pg_dpp in shared_preload_libraries and some pg_dpp.summary_memory.",
			reason);
	if (accepted == NULL && advice == NULL && choice->candidate->needs_advice)
		return;

	DppDecision *decision = palloc(sizeof(DppDecision));

	*decision = (DppDecision){
		.id = accepted != NULL ? accepted->id : 0,
		.root = target->site->root,
		.relid = target->site->relid,
		.columns = column_names(target),
		.conjunct = accepted != NULL ? accepted->expr : NULL,
		.derived_from = choice->candidate->filters == NIL ? target->original : NULL,
		.source = source,
		.decision = accepted == NULL				? "dropped" :
					way != NULL && way->run != NULL ? "duplicated" :
													  "reused",
		.reason = advice != NULL ? psprintf("%s Hint: to skip blocks, run %s", reason, advice) :
								   pstrdup(reason),
		.saving = verdict->benefit.saving,
		.cost = choice->cost};
	planner->decisions = lappend(planner->decisions, decision);
}

/* What dpp.explain() says about a statement as a whole; NULL if its decisions say it all. */
const char *
dpp_remark(const DppPlanner *planner, bool is_eligible)
{
	if (!dpp_enabled)
		return "No filters are considered while pg_dpp.enabled is off.";
	if (dpp_may_be_altering_table())
		return "No filters are considered inside ALTER TABLE.";
	if (!is_eligible)
		return "The statement calls set_config() or statement_timestamp(), so its conditions could change their meaning while it runs. Hint: call set_config() in a statement of its own, and use now().";
	if (planner->effort_left <= 0)
		return "The statement is so large that the rest of it is left alone.";
	if (planner->decisions != NIL)
		return NULL;
	if (planner->is_trivial)
		return "The statement is estimated to cost so little that it is left alone.";
	if (dpp_has_disabled_techniques())
		return "No technique that pg_dpp.disabled_techniques leaves on gives a filter.";
	return "No join, limit or condition gives a filter that could skip more than PostgreSQL does.";
}
