/*
 * traits.c
 *	  What running a node can do: fail, have effects, or return other rows.
 *
 * A node is harmless only if it is of a kind listed here, and so is all that it
 * evaluates.  That includes subqueries whose results it merely reads.  In
 *
 *	... JOIN days d USING (day) WHERE d.kind = (SELECT nextval('s')::text)
 *
 * the scan of "days" compares with a parameter, and doing so runs the subquery.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "parser/scansup.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg_dpp/planner/groups.h"
#include "pg_dpp/planner/site.h"

static void
add_traits(DppTraits *traits, const DppTraits *more)
{
	traits->may_fail |= more->may_fail;
	traits->is_volatile |= more->is_volatile;
	traits->may_be_slow |= more->may_be_slow;
	traits->may_differ |= more->may_differ;
	traits->is_partial |= more->is_partial;
	traits->reads_cte |= more->reads_cte;
	traits->reads_foreign |= more->reads_foreign;
	traits->has_foreign_subplan |= more->has_foreign_subplan;
	traits->checks_at_start |= more->checks_at_start;
	traits->writes |= more->writes;
	traits->remembers |= more->remembers;
	traits->spares_first_run |= more->spares_first_run;
}

/* A subquery that is used as a value fails if it has a second row. */
static bool
may_return_too_many(const SubPlan *subplan, const Plan *plan)
{
	if (subplan->subLinkType == EXISTS_SUBLINK)
		return false;
	if (subplan->subLinkType == ARRAY_SUBLINK)
		return type_is_array(subplan->firstColType);
	if (IsA(plan, Limit))
	{
		Const *count = (Const *) ((const Limit *) plan)->limitCount;

		return count == NULL || !IsA(count, Const) || count->constisnull ||
			   DatumGetInt64(count->constvalue) > 1 ||
			   ((const Limit *) plan)->limitOption == LIMIT_OPTION_WITH_TIES;
	}
	if (IsA(plan, Agg))
		return ((const Agg *) plan)->aggstrategy != AGG_PLAIN ||
			   ((const Agg *) plan)->groupingSets != NIL;
	return !IsA(plan, Result) || plan->lefttree != NULL;
}

/* Any subquery in it counts as able to fail.  To look inside would double the work at each level. */
static bool
comparison_may_fail(const DppPlanner *planner, Node *comparison)
{
	Bitmapset *params = dpp_exec_params(comparison);

	for (int param = -1; (param = bms_next_member(params, param)) >= 0;)
		if (planner->init_plans[param] != NULL)
			return true;
	return dpp_expression_risk(comparison) != DPP_RISK_NONE ||
		   dpp_record_fields(planner, comparison) != NIL;
}

static void
add_subplan_traits(DppPlanner *planner, DppTraits *traits, const SubPlan *subplan)
{
	DppNode *node = planner->subplans[subplan->plan_id];

	if (node == NULL)
		return;
	add_traits(traits, dpp_traits(planner, node));
	traits->may_fail |= may_return_too_many(subplan, node->plan);
	node->is_used = true;
	node->is_compared |= !subplan->useHashTable && comparison_may_fail(planner, subplan->testexpr);
	traits->has_foreign_subplan |= node->traits->reads_foreign;
	traits->hashes_by_params |= subplan->useHashTable && !bms_is_empty(node->plan->extParam);
}

/* Might the name at this place be followed by a dot?  Quotes or a comment could hide one. */
static bool
may_be_qualified(const char *name)
{
	while (isalnum((unsigned char) *name) || IS_HIGHBIT_SET(*name) || *name == '_' || *name == '$')
		name++;
	while (scanner_isspace(*name))
		name++;
	return *name != '\0' && strchr(".\"&/-", *name) != NULL;
}

/*
 * The parameters of an expression that may be fields of PL/pgSQL records.  Reading "r.day"
 * fails if "r" has no such field by now, and only its text tells it from a plain variable.
 * Reading "r" itself fails if it has another row type by now.
 */
List *
dpp_record_fields(const DppPlanner *planner, Node *expr)
{
	List *fields = NIL;

	foreach_node(Param, param, dpp_find_nodes(expr, T_Param))
		if (param->paramkind == PARAM_EXTERN &&
			(type_is_rowtype(param->paramtype) ||
			 (param->location >= 0 && param->location < planner->text_length &&
			  planner->text[param->location] != '$' &&
			  may_be_qualified(planner->text + param->location))))
			fields = lappend(fields, param);
	return fields;
}

/* What evaluating an expression of the plan can do. */
DppTraits
dpp_expression_traits(DppPlanner *planner, Node *expr)
{
	DppRisk risk = dpp_expression_risk(expr);
	DppTraits traits = {.may_fail =
							risk != DPP_RISK_NONE || dpp_record_fields(planner, expr) != NIL,
						.may_be_slow = risk >= DPP_RISK_USER};

	traits.is_volatile = traits.may_differ =
		(risk == DPP_RISK_NEVER && contain_volatile_functions(expr)) ||
		(risk >= DPP_RISK_USER && dpp_has_volatile_aggregate(expr, NULL));
	foreach_node(SubPlan, subplan, risk == DPP_RISK_NEVER ? dpp_find_nodes(expr, T_SubPlan) : NIL)
		add_subplan_traits(planner, &traits, subplan);

	Bitmapset *params = planner->stmt->subplans != NIL ? dpp_exec_params(expr) : NULL;

	for (int param = -1; (param = bms_next_member(params, param)) >= 0;)
		if (planner->init_plans[param] != NULL)
			add_subplan_traits(planner, &traits, planner->init_plans[param]);

	/* Its InitPlans are initialized elsewhere. */
	traits.checks_at_start = risk >= DPP_RISK_USER;
	return traits;
}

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

/* An index scan calls the functions of its operator classes, which a user may have written. */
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
		found |= classes->values[i] >= FirstNormalObjectId;
	ReleaseSysCache(row);
	return found;
}

/* So does a merge join. */
static bool
merges_by_users_family(const Plan *plan)
{
	const MergeJoin *join = (const MergeJoin *) plan;

	for (int i = 0; IsA(plan, MergeJoin) && i < list_length(join->mergeclauses); i++)
		if (join->mergeFamilies[i] >= FirstNormalObjectId)
			return true;
	return false;
}

/* Does a merge join compare a timestamp with a timestamptz?  It may find them out of order. */
bool
dpp_merges_local_times(const Plan *plan)
{
	foreach_node(OpExpr, clause,
				 IsA(plan, MergeJoin) ? ((const MergeJoin *) plan)->mergeclauses : NIL)
		if (dpp_compares_local_times((Node *) clause))
			return true;
	return false;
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
			return dpp_has_users_class(((IndexScan *) plan)->indexid);
		case T_IndexOnlyScan:
			*exprs = lappend(*exprs, list_make2(((IndexOnlyScan *) plan)->recheckqual,
												((IndexOnlyScan *) plan)->indexorderby));
			return dpp_has_users_class(((IndexOnlyScan *) plan)->indexid);
		case T_BitmapIndexScan: /* its heap scan has the same conditions */
			return dpp_has_users_class(((BitmapIndexScan *) plan)->indexid);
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
			return false;
		case T_Result:
			*exprs = lappend(*exprs, ((Result *) plan)->resconstantqual);
			return false;
		case T_HashJoin:
		case T_MergeJoin:
		case T_NestLoop:
			*exprs = lappend(*exprs, dpp_join_clauses(plan));
			return dpp_merges_local_times(plan) || merges_by_users_family(plan);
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

/* The server prunes an Append at its first row, by the functions of the key's operator class. */
static bool
prunes_by_users_function(const PlannedStmt *stmt, const Plan *plan)
{
	const Append *append = (const Append *) plan;
	const MergeAppend *merge = (const MergeAppend *) plan;
	List *hierarchies = NIL;

	if (IsA(plan, Append) && dpp_core_prunes(append))
		hierarchies = dpp_core_pruning_of(stmt, append)->prune_infos;
	else if (IsA(plan, MergeAppend) && dpp_core_prunes(merge))
		hierarchies = dpp_core_pruning_of(stmt, merge)->prune_infos;
	foreach_ptr(List, levels, hierarchies)
		foreach_node(PartitionedRelPruneInfo, level, levels)
			foreach_ptr(PartitionPruneStepOp, step, level->exec_pruning_steps)
				foreach_oid(function, IsA(step, PartitionPruneStepOp) ? step->cmpfns : NIL)
					if (function >= FirstNormalObjectId)
						return true;
	return false;
}

/* The traits of a node without its children. */
const DppTraits *
dpp_own_traits(DppPlanner *planner, DppNode *node)
{
	if (node->own_traits != NULL)
		return node->own_traits;

	Plan *plan = node->plan;
	List *exprs = list_make2(plan->targetlist, plan->qual);
	bool may_fail = inspect_node(node, &exprs) || prunes_by_users_function(planner->stmt, plan);
	DppTraits *traits = node->own_traits = palloc0(sizeof(DppTraits));

	*traits = dpp_expression_traits(planner, (Node *) exprs);

	/* A row of so many columns cannot be stored, as a sort or a hash table would. */
	traits->may_fail |= may_fail || list_length(plan->targetlist) > MaxTupleAttributeNumber;

	/* Locking a row is an effect too. */
	traits->is_volatile |=
		IsA(plan, LockRows) || reads_sequence(planner, plan) || is_watched_write(planner, node);
	traits->may_be_slow |= IsA(plan, RecursiveUnion) || IsA(plan, ProjectSet);
	traits->may_differ |= traits->is_volatile || depends_on_order(plan);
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

/*
 * A hash join builds first if its last run had a probe row.  That decides whether one side is
 * started while the other is empty.  A table of several batches is built again in each run,
 * even if its side has no parameters.
 */
static bool
starts_by_last_run(DppPlanner *planner, const DppNode *node)
{
	Plan *plan = node->plan;

	return node->is_rescanned && dpp_may_probe_first(plan) &&
		   !dpp_join_preserves(plan, OUTER_VAR) && !bms_is_empty(outerPlan(plan)->extParam) &&
		   (dpp_probing_may_fail(planner, node) ||
			(!bms_is_empty(innerPlan(plan)->extParam) &&
			 dpp_traits(planner, dpp_child(node, INNER_VAR))->may_fail));
}

/* The traits of a node with all below it. */
const DppTraits *
dpp_traits(DppPlanner *planner, DppNode *node)
{
	if (node->traits != NULL)
		return node->traits;

	DppTraits *traits = node->traits = palloc0(sizeof(DppTraits));

	check_stack_depth();
	add_traits(traits, dpp_own_traits(planner, node));
	if (IsA(node->plan, CteScan))
		add_traits(traits,
				   dpp_traits(planner, planner->subplans[((CteScan *) node->plan)->ctePlanId]));

	/* Even partitions differ: an index can spare one a condition, an output or a hash table. */
	foreach_ptr(DppNode, child, node->children)
		add_traits(traits, dpp_traits(planner, child));
	traits->is_partial &= !dpp_is_gather(node->plan);
	traits->remembers |= starts_by_last_run(planner, node);
	traits->spares_first_run |= node->is_rescanned && IsA(node->plan, HashJoin) &&
								!bms_is_empty(outerPlan(node->plan)->extParam) &&
								dpp_probing_may_fail(planner, node);
	return traits;
}

/*
 * Might ANY or ALL test the rows of a subquery one by one, by a comparison that can fail?
 * The search for traits meets most uses of a subquery.  One in a MERGE's action it does not.
 */
bool
dpp_rows_may_be_compared(DppPlanner *planner, const DppNode *top)
{
	foreach_ptr(DppNode, node, top->is_used ? NIL : planner->nodes)
		if (node->parent == NULL)
			dpp_traits(planner, node);
	return !top->is_used || top->is_compared;
}

/* The traits of a site's members together.  From 17 on each may have lost another condition. */
DppTraits
dpp_site_traits(DppPlanner *planner, const DppSite *site)
{
	DppTraits traits = {0};

	if (dpp_whole_site(site->top) == site)
		return *dpp_traits(planner, site->top);
	foreach_ptr(DppNode, member, site->members)
		add_traits(&traits, dpp_traits(planner, member));
	return traits;
}

/*
 * May rows be written while the statement runs, by itself or between two fetches?  Its snapshot
 * hides that, but a foreign scan gets all that was written before it asked its server.
 */
bool
dpp_may_write(DppPlanner *planner)
{
	return planner->stmt->commandType != CMD_SELECT || planner->stmt->hasModifyingCTE ||
		   planner->may_be_suspended || dpp_traits(planner, linitial(planner->nodes))->is_volatile;
}

/*
 * Can it be seen whether and when something with these traits runs?  A CTE that writes runs
 * to its end in any case, but a volatile function can see how far it has come.
 */
bool
dpp_has_effects(DppPlanner *planner, const DppTraits *traits)
{
	return traits->is_volatile ||
		   (traits->writes && dpp_traits(planner, linitial(planner->nodes))->is_volatile) ||
		   (traits->has_foreign_subplan && dpp_may_write(planner));
}
