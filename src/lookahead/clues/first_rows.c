/*
 * first_rows.c
 *	  The clue in ORDER BY the key with a LIMIT, and in min() or max() of the key.
 *
 *	SELECT ... FROM orders WHERE tenant = 7 ORDER BY placed DESC LIMIT 20
 *
 * Read partitions, starting with the latest, until 20 rows have passed the
 * conditions.  The earliest of those 20 is a threshold: an earlier row has 20 rows
 * before it, and cannot be in the result.  That is true for any 20 rows, so the
 * order of reading decides only how good the threshold is.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/clue.h"

/* No budget would cover more rows. */
#define MAX_COUNT 100000

/* Locking and opening a partition, in pages. */
#define OPEN_COST 1.0

/*
 * Does each row of the table that passes its own conditions give a row of the
 * query?  It does if all other tables come in by LEFT JOIN, and no condition above
 * those joins reads them.  Collects these conditions.
 */
static bool
keeps_every_row(const DppDemands *demands, List **quals)
{
	Node *node = (Node *) demands->root->parse->jointree;

	while (!IsA(node, RangeTblRef))
	{
		if (IsA(node, JoinExpr) && ((JoinExpr *) node)->jointype == JOIN_LEFT)
			node = ((JoinExpr *) node)->larg;
		else if (IsA(node, FromExpr) && list_length(((FromExpr *) node)->fromlist) == 1)
		{
			*quals = list_concat(*quals, (List *) ((FromExpr *) node)->quals);
			node = linitial(((FromExpr *) node)->fromlist);
		}
		else
			return false;
	}
	foreach_node(Var, var, dpp_find_nodes((Node *) *quals, T_Var))
		if (var->varno != demands->varno)
			return false;
	return ((RangeTblRef *) node)->rtindex == demands->varno && dpp_can_evaluate((Node *) *quals);
}

/* The value of a LIMIT or an OFFSET, or -1 if it is not known or is too large. */
static int64
constant_count(const Node *clause)
{
	const Const *count = (Const *) clause;

	if (count == NULL || !IsA(count, Const) || count->constisnull)
		return -1;
	return DatumGetInt64(count->constvalue) <= MAX_COUNT ? DatumGetInt64(count->constvalue) : -1;
}

/* Fills in the clue's order from ORDER BY, and returns the operator. */
static Oid
order_of_limit(const Query *query, DppClue *clue)
{
	int64 limit = constant_count(query->limitCount);
	int64 offset = query->limitOffset != NULL ? constant_count(query->limitOffset) : 0;

	if (query->sortClause == NIL || limit <= 0 || offset < 0)
		return InvalidOid;

	SortGroupClause *order = linitial(query->sortClause);

	clue->sort_key = (Expr *) get_sortgroupclause_expr(order, query->targetList);
	clue->nulls_first = order->nulls_first;
	clue->count = (int) (limit + offset);
	return order->sortop;
}

/* The same for a query whose only aggregate is min() or max(), which needs just the first row. */
static Oid
order_of_extreme(const Query *query, DppClue *clue)
{
	List *aggregates = list_union(NIL, dpp_find_nodes((Node *) query->targetList, T_Aggref));

	if (list_length(aggregates) != 1 || query->hasSubLinks)
		return InvalidOid;

	Oid sort_operator = dpp_extreme_operator(linitial(aggregates));

	if (OidIsValid(sort_operator))
		clue->sort_key = linitial_node(TargetEntry, linitial_node(Aggref, aggregates)->args)->expr;
	clue->count = 1;
	return sort_operator;
}

/*
 * Nothing but the table's own conditions may remove or merge rows before the LIMIT.
 * FOR UPDATE does: it leaves out a row that another transaction has just deleted.
 */
static List *
find_first_rows(const DppDemands *demands)
{
	const Query *query = demands->root->parse;
	DppClue *clue = palloc0(sizeof(DppClue));
	List *quals = NIL;
	int strategy;

	if (query->commandType != CMD_SELECT || query->groupClause != NIL ||
		query->groupingSets != NIL || demands->root->hasHavingQual || query->havingQual != NULL ||
		query->distinctClause != NIL || query->hasWindowFuncs || query->hasTargetSRFs ||
		query->rowMarks != NIL)
		return NIL;

	const RangeTblEntry *rte = planner_rt_fetch(demands->varno, demands->root);
	Oid sort_operator =
		query->hasAggs ? order_of_extreme(query, clue) : order_of_limit(query, clue);

	if (!OidIsValid(sort_operator) || rte->securityQuals != NIL ||
		!dpp_reads_only((Node *) clue->sort_key, (int) demands->varno) ||
		!dpp_can_evaluate((Node *) clue->sort_key) || !keeps_every_row(demands, &quals))
		return NIL;

	DppOrder *order = dpp_order_of_operator(sort_operator, exprType((Node *) clue->sort_key),
											exprCollation((Node *) clue->sort_key), &strategy);

	if (order == NULL || (strategy != BTLessStrategyNumber && strategy != BTGreaterStrategyNumber))
		return NIL;
	clue->label = query->hasAggs ? "min or max" : "ORDER BY with LIMIT";
	clue->is_descending = strategy == BTGreaterStrategyNumber;
	clue->sort_key = dpp_in_root_columns(demands, clue->sort_key);
	clue->predicate = dpp_in_root_columns(demands, make_ands_explicit(quals));
	return list_make1(clue);
}

/* The state of the search for enough rows. */
typedef struct Search
{
	DppLook *look;
	const DppClue *clue;
	DppOrder *order;
	Relation root;
	ExprState *sort_key; /* for the partition that is being read */
	int missing;
	Datum threshold;
} Search;

/* Counts a row, unless its key is NULL, and moves the threshold out to it. */
static bool
count_row(TupleTableSlot *row, void *arg)
{
	Search *search = arg;
	ExprContext *econtext = search->look->scope->econtext;
	bool isnull;

	ResetExprContext(econtext);
	econtext->ecxt_scantuple = row;

	Datum key = ExecEvalExprSwitchContext(search->sort_key, econtext, &isnull);

	if (isnull)
		return true;
	key = dpp_order_copy(search->order, key);
	if (search->missing-- == search->clue->count ||
		(dpp_order_compare(search->order, key, search->threshold) < 0) ==
			search->clue->is_descending)
		search->threshold = key;
	return search->missing > 0;
}

/* Counts the rows of a partition that holds some.  A foreign one just adds none. */
static void
search_leaf(Search *search, Relation leaf)
{
	Expr *both = (Expr *) list_make2(search->clue->predicate, search->clue->sort_key);
	List *translated = (List *) dpp_translate_columns(both, RelationGetDescr(search->root),
													  RelationGetDescr(leaf), DPP_ROOT_VAR);

	search->sort_key = ExecPrepareExpr(lsecond(translated), search->look->scope->parent->state);
	dpp_read_table(search->look, leaf, make_ands_implicit(linitial(translated)), true, count_row,
				   search);
}

/* A plan's relationOids also has the tables that its constants name. */
static bool
is_planned(const PlannedStmt *plan, Oid partition)
{
	foreach_node(RangeTblEntry, rte, plan->rtable)
		if (rte->rtekind == RTE_RELATION && rte->relid == partition)
			return true;
	return false;
}

/*
 * Opens a partition whose rows may be counted, or returns NULL.  The check counts
 * only those of the plan: one that was attached since would supply rows that the
 * plan does not read.  The planner's look never waits for a lock.
 */
static Relation
open_partition(DppLook *look, Oid partition)
{
	if (look->plan != NULL && !is_planned(look->plan, partition))
		return NULL;
	if (!dpp_look_spend(look, OPEN_COST) || !ConditionalLockRelationOid(partition, AccessShareLock))
		return NULL;
	return try_table_open(partition, NoLock);
}

/* Goes through the partitions that the table's own conditions leave, the best first. */
static void
search_member(Search *search, Relation member)
{
	check_stack_depth();
	if (member->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
	{
		search_leaf(search, member);
		return;
	}

	DppKey key;
	DppFormula *formula = dpp_key_describe(search->root, member, &key) ?
							  dpp_look_compile(search->look, search->clue->predicate, &key) :
							  NULL;
	DppSet *keys =
		formula != NULL ? dpp_keys_needed(search->look, &key, dpp_region_of_values(formula)) : NULL;
	PartitionDirectory directory = CreatePartitionDirectory(CurrentMemoryContext, true);
	PartitionDesc desc = PartitionDirectoryLookup(directory, member);
	Bitmapset *left = dpp_partitions_for(&key, desc, keys);
	int (*step)(const Bitmapset *, int) =
		search->clue->is_descending ? bms_prev_member : bms_next_member;

	for (int i = -1; search->missing > 0 && search->look->budget > 0 && (i = step(left, i)) >= 0;)
	{
		Relation partition = open_partition(search->look, desc->oids[i]);

		if (partition == NULL)
			continue;
		search_member(search, partition);
		table_close(partition, NoLock);
	}
	DestroyPartitionDirectory(directory);
}

/* As in a query, the rights on the table that is named count for all of its partitions. */
static void
search_hierarchy(void *arg)
{
	Search *search = arg;

	search->root = table_open(search->look->root, NoLock);
	if (dpp_may_read(search->root,
					 (Node *) list_make2(search->clue->predicate, search->clue->sort_key)))
		search_member(search, search->root);
	table_close(search->root, NoLock);
}

/* Rows that tie with the threshold stay in, for a second sort key or WITH TIES to choose from. */
static DppRegion *
resolve_first_rows(DppLook *look, const DppClue *clue, const DppKey *key)
{
	Node *sort_key = (Node *) clue->sort_key;
	Search search = {.look = look,
					 .clue = clue,
					 .order = dpp_order_default(exprType(sort_key), exprCollation(sort_key)),
					 .missing = clue->count};

	if (RelationGetPartitionKey(key->level)->strategy == PARTITION_STRATEGY_HASH ||
		clue->count * DPP_ROW_COST > look->budget ||
		!dpp_try(DPP_RISK_BUILTIN, search_hierarchy, &search) || search.missing > 0)
		return dpp_region_constant(true);

	DppSet *keys = dpp_set_comparison(search.order,
									  clue->is_descending ? BTGreaterEqualStrategyNumber :
															BTLessEqualStrategyNumber,
									  search.threshold);

	keys->has_null = clue->nulls_first;
	return dpp_region_in(dpp_scope_term(look->scope, clue->sort_key), keys);
}

const DppClueKind dpp_first_rows_clue = {
	.find = find_first_rows,
	.resolve = resolve_first_rows,
};
