/*
 * own_traits.c
 *	  What one plan node can do by itself, whatever its children do.
 *
 * A node is harmless only if it is of a kind listed here, and so is all that it
 * evaluates.  Much of that is in no expression.  In
 *
 *	SELECT ... FROM orders ORDER BY details LIMIT $1
 *
 * the Sort fails if a field of the record "details" has no order, and the Limit if $1 is
 * negative.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg_dpp/planner/groups.h"
#include "pg_dpp/planner/site.h"

/* Strings have no collation where a UNION ALL has mixed two, and then cannot be compared. */
static bool
operators_may_fail(int count, const Oid *operators, const Oid *collations)
{
	for (int i = 0; i < count; i++)
	{
		Oid left;
		Oid right;

		op_input_types(operators[i], &left, &right);
		if (dpp_comparison_may_fail(operators[i]) ||
			(!OidIsValid(collations[i]) && type_is_collatable(left)))
			return true;
	}
	return false;
}

/* Hashing is the work of the join's operators. */
static bool
hashing_may_fail(const HashJoin *join)
{
	for (int i = 0; i < list_length(join->hashoperators); i++)
	{
		Oid opno = list_nth_oid(join->hashoperators, i);
		Oid collation = list_nth_oid(join->hashcollations, i);

		if (operators_may_fail(1, &opno, &collation))
			return true;
	}
	return false;
}

/* A user can add a function to a built-in family. */
static bool
has_users_function(Oid family)
{
	CatCList *members = SearchSysCacheList1(AMPROCNUM, ObjectIdGetDatum(family));
	bool found = false;

	for (int i = 0; i < members->n_members; i++)
		found |= ((Form_pg_amproc) GETSTRUCT(&members->members[i]->tuple))->amproc >=
				 FirstNormalObjectId;
	ReleaseSysCacheList(members);
	return found;
}

/*
 * An index scan calls the functions of its operator classes, which a user may have written.  From
 * 18 on it may skip through a leading column, and comparing rows or arrays there looks up others.
 */
bool
dpp_has_users_class(Oid index)
{
	HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	bool found = false;
	bool isnull;

	/* A hypothetical index has no row, and is never scanned. */
	if (row == NULL)
		return false;

	const oidvector *classes = (oidvector *) DatumGetPointer(
		SysCacheGetAttr(INDEXRELID, row, Anum_pg_index_indclass, &isnull));

	for (int i = 0; i < classes->dim1; i++)
		found |= classes->values[i] >= FirstNormalObjectId ||
				 has_users_function(get_opclass_family(classes->values[i])) ||
				 (i < classes->dim1 - 1 &&
				  dpp_type_compares_by_parts(get_opclass_input_type(classes->values[i])));
	ReleaseSysCache(row);
	return found;
}

/* So does a merge join. */
static bool
merges_by_users_family(const Plan *plan)
{
	const MergeJoin *join = (const MergeJoin *) plan;

	for (int i = 0; IsA(plan, MergeJoin) && i < list_length(join->mergeclauses); i++)
		if (dpp_is_users_member(list_nth_node(OpExpr, join->mergeclauses, i)->opno,
								join->mergeFamilies[i]))
			return true;
	return false;
}

/* Does a merge join compare local times with a timestamptz?  It may find them out of order. */
bool
dpp_merges_local_times(const Plan *plan)
{
	List *clauses = IsA(plan, MergeJoin) ? ((const MergeJoin *) plan)->mergeclauses : NIL;

	foreach_ptr(Node, clause, clauses)
		if (dpp_compares_local_times(clause) ||
			(list_length(clauses) > 1 && dpp_equates_local_date(clause)))
			return true;
	return false;
}

static bool
is_any_function(Oid function, void *unused)
{
	return true;
}

/* VALUES compiles a row only when it reads it.  That checks the right to call a function, and a row's type. */
static bool
may_not_compile(Node *node, void *unused)
{
	return node != NULL &&
		   (IsA(node, RowExpr) || check_functions_in_node(node, is_any_function, NULL) ||
			expression_tree_walker(node, may_not_compile, NULL));
}

/* A LIMIT, an OFFSET or a frame's offset fails if it is negative. */
static bool
may_be_negative(Node *count)
{
	Const *constant = (Const *) count;

	return count != NULL && (!IsA(count, Const) || constant->constisnull ||
							 (constant->consttype != INT8OID && constant->consttype != INT4OID) ||
							 dpp_datum_integer(constant->constvalue, constant->constlen) < 0);
}

/* A frame's end overflows if its offset is near the largest bigint. */
static bool
may_be_bad_offset(Node *offset)
{
	Const *constant = (Const *) offset;

	return may_be_negative(offset) ||
		   (offset != NULL &&
			dpp_datum_integer(constant->constvalue, constant->constlen) > PG_INT32_MAX);
}

/*
 * Adds what a node evaluates besides its target list and qual to "exprs".
 * Returns whether it can fail in some other way, as any unlisted node can.
 */
static bool
inspect_node(const DppNode *node, List **exprs)
{
	Plan *plan = node->plan;
	DppGrouping grouping;

	switch (nodeTag(plan))
	{
		case T_SeqScan:
		case T_BitmapIndexScan: /* its heap scan has the same conditions */
		case T_BitmapAnd:
		case T_BitmapOr:
		case T_SubqueryScan:
		case T_CteScan:
		case T_NamedTuplestoreScan:
		case T_Append:
		case T_Material:
		case T_Gather:
			return false;
		case T_IndexScan:
			*exprs = lappend(*exprs, list_make2(((IndexScan *) plan)->indexqualorig,
												((IndexScan *) plan)->indexorderbyorig));
			return false;
		case T_IndexOnlyScan:
			*exprs = lappend(*exprs, list_make2(((IndexOnlyScan *) plan)->recheckqual,
												((IndexOnlyScan *) plan)->indexorderby));
			return false;
		case T_BitmapHeapScan:
			*exprs = lappend(*exprs, ((BitmapHeapScan *) plan)->bitmapqualorig);
			return false;
		case T_TidScan:
			*exprs = lappend(*exprs, ((TidScan *) plan)->tidquals);
			return false;
		case T_TidRangeScan:
			*exprs = lappend(*exprs, ((TidRangeScan *) plan)->tidrangequals);
			return false;
		case T_FunctionScan:
			*exprs = lappend(*exprs, ((FunctionScan *) plan)->functions);

			/* The rows of "unnest(...) AS u (a int)" may turn out to have other columns. */
			foreach_node(RangeTblFunction, function, ((FunctionScan *) plan)->functions)
				if (function->funccolnames != NIL)
					return true;
			return false;
		case T_ValuesScan:
			*exprs = lappend(*exprs, ((ValuesScan *) plan)->values_lists);
			return may_not_compile((Node *) ((ValuesScan *) plan)->values_lists, NULL);
		case T_Result:
			*exprs = lappend(*exprs, ((Result *) plan)->resconstantqual);
			return false;
		case T_HashJoin:
		case T_MergeJoin:
		case T_NestLoop:
			*exprs = lappend(*exprs, dpp_join_clauses(plan));
			return dpp_merges_local_times(plan);
		case T_Hash:
			*exprs = lappend(*exprs, ((Hash *) plan)->hashkeys);
			return hashing_may_fail(castNode(HashJoin, node->parent->plan));
		case T_Memoize:
			*exprs = lappend(*exprs, ((Memoize *) plan)->param_exprs);
			return operators_may_fail(((Memoize *) plan)->numKeys,
									  ((Memoize *) plan)->hashOperators,
									  ((Memoize *) plan)->collations);
		case T_Sort:
		case T_IncrementalSort:
			return operators_may_fail(((Sort *) plan)->numCols, ((Sort *) plan)->sortOperators,
									  ((Sort *) plan)->collations);
		case T_MergeAppend:
			return operators_may_fail(((MergeAppend *) plan)->numCols,
									  ((MergeAppend *) plan)->sortOperators,
									  ((MergeAppend *) plan)->collations);
		case T_GatherMerge:
			return operators_may_fail(((GatherMerge *) plan)->numCols,
									  ((GatherMerge *) plan)->sortOperators,
									  ((GatherMerge *) plan)->collations);
		case T_Limit:
			*exprs = lappend(
				*exprs, list_make2(((Limit *) plan)->limitCount, ((Limit *) plan)->limitOffset));
			return may_be_negative(((Limit *) plan)->limitCount) ||
				   may_be_negative(((Limit *) plan)->limitOffset) ||
				   operators_may_fail(((Limit *) plan)->uniqNumCols,
									  ((Limit *) plan)->uniqOperators,
									  ((Limit *) plan)->uniqCollations);
		case T_WindowAgg:
			*exprs = lappend(*exprs, list_make3(((WindowAgg *) plan)->startOffset,
												((WindowAgg *) plan)->endOffset,
												((WindowAgg *) plan)->runCondition));

			/* With EXCLUDE TIES, first_value() may go back to a row that the server has let go. */
			if ((((WindowAgg *) plan)->frameOptions & FRAMEOPTION_EXCLUDE_TIES) ||
				Max(((WindowAgg *) plan)->startInRangeFunc, ((WindowAgg *) plan)->endInRangeFunc) >=
					FirstGenbkiObjectId ||
				may_be_bad_offset(((WindowAgg *) plan)->startOffset) ||
				may_be_bad_offset(((WindowAgg *) plan)->endOffset) ||
				operators_may_fail(((WindowAgg *) plan)->ordNumCols,
								   ((WindowAgg *) plan)->ordOperators,
								   ((WindowAgg *) plan)->ordCollations))
				return true;
			pg_fallthrough;
		case T_Agg:
		case T_Group:
		case T_Unique:
		case T_SetOp:
			return !dpp_grouping(plan, &grouping) ||
				   operators_may_fail(grouping.count, grouping.equalities, grouping.collations);

			/* These can fail in any case.  Their expressions may be volatile too. */
		case T_SampleScan:
			*exprs = lappend(*exprs, ((SampleScan *) plan)->tablesample);
			return true;
		case T_TableFuncScan:
			*exprs = lappend(*exprs, ((TableFuncScan *) plan)->tablefunc);
			return true;
		case T_ForeignScan:
			*exprs = lappend(*exprs, ((ForeignScan *) plan)->fdw_exprs);
			return true;
		case T_CustomScan:
			*exprs = lappend(*exprs, ((CustomScan *) plan)->custom_exprs);
			return true;
		default:
			return true;
	}
}

/* Can the node fail on a row because others are missing, other than by its expressions or its offsets? */
bool
dpp_may_fail_by_neighbours(const DppNode *node)
{
	DppNode judged = *node;
	WindowAgg window;
	List *exprs = NIL;

	if (IsA(node->plan, WindowAgg))
	{
		window = *(const WindowAgg *) node->plan;
		window.startOffset = window.endOffset = NULL;
		judged.plan = &window.plan;
	}
	return inspect_node(&judged, &exprs);
}

/* Can a frame's bound lie after the current row, and overflow?  "'-1 year 360 days' PRECEDING" can. */
static bool
may_overflow_ahead(Node *offset, bool follows)
{
	if (follows || offset == NULL || exprType(offset) != INTERVALOID)
		return follows && may_be_bad_offset(offset);
	if (!IsA(offset, Const) || ((Const *) offset)->constisnull)
		return true;

	const Interval *span = DatumGetIntervalP(((Const *) offset)->constvalue);

	return span->month < 0 || span->day < 0 || span->time < 0;
}

/*
 * Can a window fail by its offsets because rows are missing?  "at + '1 day'" is computed for a frame's
 * bound only until that has passed the last row, so an earlier row can spare a later one the overflow.
 */
bool
dpp_frame_may_overflow(const Plan *plan)
{
	const WindowAgg *window = (const WindowAgg *) plan;

	return IsA(plan, WindowAgg) &&
		   (may_overflow_ahead(window->startOffset,
							   window->frameOptions & FRAMEOPTION_START_OFFSET_FOLLOWING) ||
			may_overflow_ahead(window->endOffset,
							   window->frameOptions & FRAMEOPTION_END_OFFSET_FOLLOWING));
}

/* Might the node pick other rows, or compute other values, when its rows come in another order? */
static bool
depends_on_order(const Plan *plan)
{
	return IsA(plan, Limit) || IsA(plan, SampleScan) || IsA(plan, ForeignScan) ||
		   IsA(plan, CustomScan) || IsA(plan, Unique) || IsA(plan, WindowAgg) ||
		   (IsA(plan, Agg) && !dpp_ignores_input_order(plan));
}

/*
 * A CTE that writes runs to its end whoever reads it.  But how far it has come decides
 * whether another write meets a duplicate key, and what a foreign scan gets.
 */
static bool
is_watched_write(const DppPlanner *planner, const DppNode *write)
{
	foreach_ptr(DppNode, other, IsA(write->plan, ModifyTable) ? planner->nodes : NIL)
		if (other != write && (IsA(other->plan, ModifyTable) ||
							   (IsA(other->plan, ForeignScan) && planner->stmt->hasModifyingCTE)))
			return true;
	return false;
}

/* A sequence's row is changed in place, whatever the snapshot. */
static bool
reads_sequence(const DppPlanner *planner, const Plan *plan)
{
	return (IsA(plan, SeqScan) || IsA(plan, TidScan) || IsA(plan, TidRangeScan)) &&
		   rt_fetch(((const Scan *) plan)->scanrelid, planner->stmt->rtable)->relkind ==
			   RELKIND_SEQUENCE;
}

/* Another session's temporary table can be opened, and fails when it is read. */
bool
dpp_is_others_table(Oid table)
{
	return get_rel_persistence(table) == RELPERSISTENCE_TEMP &&
		   !isTempNamespace(get_rel_namespace(table));
}

static bool
reads_others_table(const DppPlanner *planner, const DppNode *node)
{
	Scan *scan =
		node->children == NIL || IsA(node->plan, BitmapHeapScan) ? dpp_member_scan(node) : NULL;

	return scan != NULL &&
		   dpp_is_others_table(rt_fetch(scan->scanrelid, planner->stmt->rtable)->relid);
}

/* A Gather sends its workers all of the statement's parameters, and reading a record's field can fail. */
static bool
sends_record_field(const DppPlanner *planner, const Plan *plan)
{
	return dpp_is_gather(plan) && dpp_record_fields(planner, (Node *) planner->params) != NIL;
}

/* The comparisons by which the server prunes an Append at its first row. */
List *
dpp_pruning_steps(const PlannedStmt *stmt, const Plan *plan)
{
	const Append *append = (const Append *) plan;
	const MergeAppend *merge = (const MergeAppend *) plan;
	List *hierarchies = NIL;
	List *steps = NIL;

	if (IsA(plan, Append) && dpp_core_prunes(append))
		hierarchies = dpp_core_pruning_of(stmt, append)->prune_infos;
	else if (IsA(plan, MergeAppend) && dpp_core_prunes(merge))
		hierarchies = dpp_core_pruning_of(stmt, merge)->prune_infos;
	foreach_ptr(List, levels, hierarchies)
		foreach_node(PartitionedRelPruneInfo, level, levels)
			foreach_ptr(Node, step, level->exec_pruning_steps)
				if (IsA(step, PartitionPruneStepOp))
					steps = lappend(steps, step);
	return steps;
}

/* Does a built-in comparison or hash function call those of its argument's parts? */
static bool
takes_parts(Oid function)
{
	Oid *types;
	int count;

	get_func_signature(function, &types, &count);
	return count > 0 && dpp_type_compares_by_parts(types[0]);
}

/*
 * Can the node fail in a way that the query does not show, and that another plan for it might avoid?
 * It may call a user's operator class, or have a row of more columns than a sort or a hash table can store.
 */
bool
dpp_may_fail_by_method(const PlannedStmt *stmt, const Plan *plan)
{
	if (list_length(plan->targetlist) > MaxTupleAttributeNumber)
		return true;
	if (IsA(plan, IndexScan))
		return dpp_has_users_class(((const IndexScan *) plan)->indexid);
	if (IsA(plan, IndexOnlyScan))
		return dpp_has_users_class(((const IndexOnlyScan *) plan)->indexid);
	if (IsA(plan, BitmapIndexScan))
		return dpp_has_users_class(((const BitmapIndexScan *) plan)->indexid);
	foreach_node(PartitionPruneStepOp, step, dpp_pruning_steps(stmt, plan))
		foreach_oid(function, step->cmpfns)
			if (function >= FirstNormalObjectId || takes_parts(function))
				return true;
	return merges_by_users_family(plan);
}

/* The expressions that a node computes itself. */
List *
dpp_node_expressions(DppNode *node)
{
	List *exprs = list_make2(node->plan->targetlist, node->plan->qual);

	inspect_node(node, &exprs);
	return exprs;
}

/* The traits of a node without its children. */
const DppTraits *
dpp_own_traits(DppPlanner *planner, DppNode *node)
{
	if (node->own_traits != NULL)
		return node->own_traits;

	Plan *plan = node->plan;
	List *exprs = list_make2(plan->targetlist, plan->qual);
	List *pruning = dpp_pruning_steps(planner->stmt, plan);
	bool may_fail = inspect_node(node, &exprs) || reads_others_table(planner, node) ||
					sends_record_field(planner, plan);

	/* An Append's children may have lost the condition that it prunes by, to a partial index. */
	foreach_node(PartitionPruneStepOp, step, pruning)
		exprs = lappend(exprs, step->exprs);

	DppTraits *traits = node->own_traits = palloc0(sizeof(DppTraits));

	*traits = dpp_expression_traits(planner, (Node *) exprs);
	traits->may_fail |= may_fail || dpp_may_fail_by_method(planner->stmt, plan);

	/* Locking a row is an effect too. */
	traits->is_volatile |= IsA(plan, LockRows) || dpp_foreign_scan_has_effects(planner, node) ||
						   reads_sequence(planner, plan) || is_watched_write(planner, node);
	traits->may_be_slow |= IsA(plan, RecursiveUnion) || IsA(plan, ProjectSet);
	traits->may_differ |= traits->is_volatile || depends_on_order(plan);
	traits->is_random |= IsA(plan, SampleScan);
	traits->prunes_by_params |= pruning != NIL;
	traits->is_partial = plan->parallel_aware;

	/*
	 * The planner copies "v NOT IN (SELECT ... WHERE a = o.a)" to each partition, or from a join
	 * to a scan.  Each copy has its own hash table, but one flag says when all are outdated.  So
	 * a copy that no row reaches in one run keeps its old table for the next.
	 */
	traits->remembers |= traits->hashes_by_params && node->is_rescanned;
	traits->reads_cte |= IsA(plan, CteScan);
	traits->reads_foreign |= IsA(plan, ForeignScan);
	traits->writes |= IsA(plan, ModifyTable);
	return traits;
}

/* Can a hash join fail on a probe row?  It computes the keys itself, unless it only peeks. */
bool
dpp_probing_may_fail(DppPlanner *planner, const DppNode *join)
{
	const HashJoin *plan = castNode(HashJoin, join->plan);

	return dpp_traits(planner, dpp_child(join, OUTER_VAR))->may_fail ||
		   dpp_expression_traits(planner, (Node *) plan->hashkeys).may_fail ||
		   hashing_may_fail(plan);
}
