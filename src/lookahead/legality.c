/*
 * legality.c
 *	  Whether a statement may be planned by a guess.  This file decides that, with
 *	  exemptions.c, starts.c and surroundings.c.
 *
 * A guess that holds loses no row.  But it gives another plan, and another plan
 * evaluates expressions on other rows.  In
 *
 *	SELECT ... FROM orders JOIN imports USING (id) WHERE ref::int > 0 AND day >= (SELECT ...)
 *
 * the server may find no order and never read "imports", while a plan for one small
 * partition reads "imports" first, and fails on a bad "ref".  So nothing in the
 * statement may have effects, and nothing may fail on a row, except for
 *
 *	- the outputs of a statement that computes them for all of its rows anyway, and
 *	- what is covered by a "premise", which is verified separately: see exemptions.c.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/clue.h"
#include "pg_dpp/lookahead/inspection.h"

/* A statement with more nodes than this is left alone. */
#define MAX_VISITS 5000

static void inspect_query(DppInspection *inspection, Query *query, bool runs_to_end);

/* Is it a constant integer from zero to a limit? */
static bool
is_natural_number(Node *expr, int64 limit)
{
	const Const *number = (Const *) dpp_with_constants(expr, NULL);

	return IsA(number, Const) && !number->constisnull &&
		   (number->consttype == INT8OID || number->consttype == INT4OID) &&
		   (uint64) dpp_datum_integer(number->constvalue, number->constlen) <= (uint64) limit;
}

/* Is it plain from the query's form that it has at most one row? */
static bool
has_one_row_at_most(const Query *query)
{
	Node *limit = query->limitCount != NULL ? strip_implicit_coercions(query->limitCount) : NULL;

	if (limit != NULL && IsA(limit, Const) && query->limitOption != LIMIT_OPTION_WITH_TIES &&
		is_natural_number(limit, 1))
		return true;
	if (query->setOperations != NULL || query->hasTargetSRFs || query->groupingSets != NIL)
		return false;
	return query->jointree->fromlist == NIL || (query->hasAggs && query->groupClause == NIL);
}

/* Does the subquery give one value or one row, though its form allows more? */
static bool
may_have_too_many(const SubLink *sublink)
{
	SubLinkType type = sublink->subLinkType;

	return type != EXISTS_SUBLINK && type != ANY_SUBLINK && type != ALL_SUBLINK &&
		   type != ARRAY_SUBLINK && !has_one_row_at_most(castNode(Query, sublink->subselect));
}

/* ARRAY() of arrays fails if they differ in length, or if one is empty. */
static bool
collects_arrays(const SubLink *sublink)
{
	List *outputs = castNode(Query, sublink->subselect)->targetList;

	return sublink->subLinkType == ARRAY_SUBLINK &&
		   type_is_array(getBaseType(exprType((Node *) linitial_node(TargetEntry, outputs)->expr)));
}

/* A subquery that is used as a value fails if it has two rows. */
static void
inspect_sublink(DppInspection *inspection, const SubLink *sublink)
{
	Query *subquery = castNode(Query, sublink->subselect);

	inspect_query(inspection, subquery, false);
	inspection->is_refused |= collects_arrays(sublink);
	if (may_have_too_many(sublink))
	{
		DppSource *source = dpp_source_of_subquery(subquery);

		inspection->is_refused |= source == NULL;
		inspection->premises->single_rows = lappend(inspection->premises->single_rows, source);
	}
}

/* Sorting or grouping may call a user's operator, also for the parts of a row, an array or a range. */
static bool
comparing_may_fail(const SortGroupClause *key)
{
	return (OidIsValid(key->sortop) && dpp_comparison_may_fail(key->sortop)) ||
		   dpp_comparison_may_fail(key->eqop);
}

/*
 * By this condition a merge join can find its input out of order, and an index scan can
 * stop too soon; see planner/legality/legality.c.
 */
static bool
joins_local_times(Node *node)
{
	if (!dpp_compares_local_times(node) && !dpp_equates_local_date(node))
		return false;

	List *sides = IsA(node, RowCompareExpr) ? list_make2(((RowCompareExpr *) node)->largs,
														 ((RowCompareExpr *) node)->rargs) :
				  IsA(node, OpExpr)			? ((OpExpr *) node)->args :
											  ((ScalarArrayOpExpr *) node)->args;

	return dpp_depends_on_rows(linitial(sides), NULL) && dpp_depends_on_rows(lsecond(sides), NULL);
}

/* Can strings be equal under it that differ in their bytes? */
bool
dpp_collation_is_loose(Oid collation)
{
	return OidIsValid(collation) && !get_collation_isdeterministic(collation);
}

/*
 * A Memoize or a unique index goes by a column's collation, though the join may compare by another.
 * So with a case-insensitive one, "a.name COLLATE "C" = b.name" has other rows in another plan.
 */
static bool
joins_loose_strings(Node *node)
{
	List *sides = IsA(node, OpExpr) ? ((OpExpr *) node)->args : NIL;

	return list_length(sides) == 2 &&
		   (dpp_collation_is_loose(exprInputCollation(node)) ||
			dpp_collation_is_loose(exprCollation(linitial(sides))) ||
			dpp_collation_is_loose(exprCollation(lsecond(sides)))) &&
		   dpp_depends_on_rows(linitial(sides), NULL) && dpp_depends_on_rows(lsecond(sides), NULL);
}

/* Copies an expression without the parts that premises cover, and without its subqueries. */
static Node *
without_premises(Node *node, void *arg)
{
	DppInspection *inspection = arg;

	inspection->is_refused |= ++inspection->visits > MAX_VISITS;
	if (node != NULL && IsA(node, SortGroupClause))
		inspection->is_refused |= comparing_may_fail((SortGroupClause *) node);

	/* The whole row of a join may have more columns than a row can. */
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varattno == InvalidAttrNumber)
		inspection->is_refused |= ((Var *) node)->vartype == RECORDOID;
	if (node == NULL || inspection->is_refused || IsA(node, Var) || IsA(node, Const) ||
		IsA(node, SortGroupClause))
		return node;
	if (IsA(node, List) || IsA(node, TargetEntry) || IsA(node, CaseWhen))
		return expression_tree_mutator(node, without_premises, inspection);
	if (IsA(node, CollateExpr))
		return without_premises((Node *) ((CollateExpr *) node)->arg, inspection);
	if (IsA(node, SubLink))
	{
		Node *comparison = ((SubLink *) node)->testexpr;

		inspect_sublink(inspection, (SubLink *) node);
		return comparison != NULL ? without_premises(comparison, inspection) :
									dpp_any_value_like(node);
	}

	/* A node of an unknown kind, such as FOR PORTION OF, may be no expression, or hold such parts. */
	if (dpp_node_risk(node) == DPP_RISK_NEVER)
		return node;
	if (!dpp_depends_on_rows(node, NULL))
		return dpp_exempt_value(inspection, node, DPP_RISK_BUILTIN);

	inspection->is_refused |= joins_local_times(node) || joins_loose_strings(node);

	Node *rest = IsA(node, OpExpr) ? dpp_exempt_key_comparison(inspection, (OpExpr *) node) : NULL;

	if (rest != NULL)
		return rest;
	if (dpp_exempt_key_term(inspection, node))
		return dpp_any_value_like(node);
	rest = expression_tree_mutator(node, without_premises, inspection);
	return dpp_exempt_table_term(inspection, node, rest) ? dpp_any_value_like(node) : rest;
}

/* Refuses the statement if the expression could fail although all premises hold. */
static void
inspect_expression(DppInspection *inspection, Node *expr)
{
	Node *rest = without_premises(expr, inspection);

	if (!inspection->is_refused && dpp_expression_risk(rest) != DPP_RISK_NONE)
		inspection->is_refused = true;
}

/* Might one plan compute an aggregate of the query for rows that another plan joins away first? */
static bool
may_aggregate_early(const Query *query)
{
	if (!DPP_AGGREGATES_BEFORE_JOINS || query->groupClause == NIL)
		return false;

	List *from = query->jointree->fromlist;

	if (from == NIL)
		return false;
	return query->hasSubLinks || list_length(from) > 1 || !IsA(linitial(from), RangeTblRef) ||
		   rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable)->rtekind !=
			   RTE_RELATION;
}

/* Strings have none where two were mixed, as by a UNION ALL, and then cannot be compared. */
static bool
lacks_collation(const Expr *key)
{
	return !OidIsValid(exprCollation((Node *) key)) && type_is_collatable(exprType((Node *) key));
}

/* Could the planner take the aggregate for min() or max(), whoever wrote it? */
static bool
has_sort_operator(Oid aggregate)
{
	HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);

	bool has_one = OidIsValid(((Form_pg_aggregate) GETSTRUCT(row))->aggsortop);

	ReleaseSysCache(row);
	return has_one;
}

static int
count_tables(const Query *query)
{
	int count = 0;

	foreach_node(RangeTblEntry, rte, query->rtable)
		count += rte->rtekind == RTE_RELATION && rte->inFromCl && rte->relkind != RELKIND_VIEW;
	return count;
}

/*
 * A plan may sort by an aggregate's keys before it joins.  And for max(total / items) of one
 * table it may test "total / items IS NOT NULL" before the "items <> 0" that was to guard it.
 */
static void
inspect_aggregate_input(DppInspection *inspection, const Aggref *call)
{
	foreach_node(SortGroupClause, key, list_concat_copy(call->aggorder, call->aggdistinct))
		inspection->is_refused |= comparing_may_fail(key);
	foreach_node(TargetEntry, argument, call->args)
		inspection->is_refused |= argument->ressortgroupref != 0 && lacks_collation(argument->expr);
	if (inspection->query->groupClause == NIL && count_tables(inspection->query) < 2 &&
		has_sort_operator(call->aggfnoid))
		inspect_expression(inspection, (Node *) call->args);
}

static Expr *
any_value(Expr *node, void *unused)
{
	return (Expr *) dpp_any_value_like((Node *) node);
}

/*
 * Can no plan compute this sort key before its joins?  It is not enough that it has an aggregate
 * or a window function: the planner drops the one in "CASE WHEN false THEN count(*) ELSE 100 / x END".
 */
static bool
is_late_key(Expr *key)
{
	return IsA(key, WindowFunc) ||
		   (contain_aggs_of_level((Node *) key, 0) &&
			!contain_vars_of_level((Node *) dpp_replace_nodes(key, T_Aggref, any_value, NULL), 0));
}

/* The whole row of a join may have more columns than a row can, and is formed below an outer join. */
static bool
is_row_of_join(const Query *query, const Node *node)
{
	const Var *var = (const Var *) node;

	return IsA(node, Var) && var->varattno == InvalidAttrNumber && var->vartype == RECORDOID &&
		   (var->varlevelsup > 0 || rt_fetch(var->varno, query->rtable)->rtekind == RTE_JOIN);
}

/*
 * An output may fail, but a subquery in it could be given another plan like any other.
 * And a key to sort or group by is no mere output: a plan may sort before it joins.  Nor is
 * a subquery that reads no outer column, which a Gather runs before there is any row.  Any
 * subquery may become such a one, when the planner simplifies "$1 IS NULL OR id = o.id".
 * And on which rows "1 / a IN (SELECT ...)" is computed depends on whether a plan hashes them.
 */
static bool
inspect_outputs(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	((DppInspection *) arg)->is_refused |= is_row_of_join(((DppInspection *) arg)->query, node);
	if (IsA(node, Aggref))
		inspect_aggregate_input(arg, (Aggref *) node);
	if (IsA(node, SubLink))
		((DppInspection *) arg)->is_refused |=
			dpp_expression_risk(((SubLink *) node)->testexpr) != DPP_RISK_NONE;
	if (IsA(node, Query))
		inspect_query(arg, (Query *) node, false);
	else if (IsA(node, SubLink) && !contain_vars_of_level(((SubLink *) node)->subselect, 1))
		inspect_sublink(arg, (SubLink *) node);
	else if (IsA(node, TargetEntry) && ((TargetEntry *) node)->ressortgroupref != 0 &&
			 !is_late_key(((TargetEntry *) node)->expr))
		inspect_expression(arg, node);
	else if (IsA(node, Aggref) && may_aggregate_early(((DppInspection *) arg)->query))
		inspect_expression(arg, node);
	else
	{
		((DppInspection *) arg)->premises->needs_serial_plan |=
			IsA(node, SubLink) &&
			(may_have_too_many((SubLink *) node) || collects_arrays((SubLink *) node));
		expression_tree_walker(node, inspect_outputs, arg);
	}
	return false;
}

/* Can reading this entry of the range table neither fail nor be planned behind our back? */
static bool
is_plain_entry(const RangeTblEntry *rte)
{
	if (rte->rtekind == RTE_FUNCTION)
		return dpp_unnested_arrays(rte) != NIL;
	if (rte->rtekind != RTE_RELATION)
		return rte->rtekind != RTE_TABLEFUNC;

	/* TimescaleDB marks a table that it will expand itself by giving it a CTE's name. */
	if (rte->relkind == RELKIND_FOREIGN_TABLE || rte->tablesample != NULL || rte->ctename != NULL)
		return false;

	/*
	 * A materialized view without data, or another session's temporary table, fails only in a plan
	 * that reads it.  And the planner puts in the expression of a virtual column, which we have not seen.
	 */
	Relation table = table_open(rte->relid, NoLock);
	bool is_plain = RelationIsScannable(table) && !RELATION_IS_OTHER_TEMP(table) &&
					!dpp_has_virtual_columns(RelationGetDescr(table));

	table_close(table, NoLock);
	return is_plain;
}

/* Is this part of the current query evaluated only for its result's rows, and for all of them? */
static bool
is_output(const DppInspection *inspection, const void *node)
{
	const Query *query = inspection->query;

	return inspection->runs_to_end && (node == query->targetList || node == query->returningList ||
									   node == query->withCheckOptions ||
									   node == query->onConflict || node == query->mergeActionList);
}

/* Is a query inside the current one read to its end?  A write is, and so is the source of an INSERT. */
static bool
is_read_to_end(const DppInspection *inspection, const Query *inner)
{
	const Query *outer = inspection->query;

	foreach_node(RangeTblEntry, rte, outer->commandType == CMD_INSERT ? outer->rtable : NIL)
		if (rte->subquery == inner)
			return true;
	return inner->commandType != CMD_SELECT;
}

static Node *
call_of(Oid function, Oid type, Node *arg)
{
	return (Node *) makeFuncExpr(function, type, list_make1(arg), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

/*
 * A subquery's LIMIT or OFFSET fails if it is negative, but only once a plan reaches it.
 * So does a square root, which can stand for "LIMIT $1" among the premises.
 */
static void
inspect_count(DppInspection *inspection, Node *count)
{
	DppPremises *premises = inspection->premises;

	if (count == NULL || is_natural_number(count, PG_INT64_MAX))
		return;
	inspection->is_refused |= dpp_depends_on_rows(count, NULL);
	premises->values = lappend(
		premises->values, call_of(F_DSQRT, FLOAT8OID, call_of(F_FLOAT8_INT8, FLOAT8OID, count)));
}

/*
 * A frame's offset fails in the same way, and a large one or an interval can overflow.
 * For EXCLUDE TIES, see planner/plan/own_traits.c.
 */
static bool
frame_may_fail(const WindowClause *window)
{
	return (window->frameOptions & FRAMEOPTION_EXCLUDE_TIES) != 0 ||
		   (window->startOffset != NULL && !is_natural_number(window->startOffset, PG_INT32_MAX)) ||
		   (window->endOffset != NULL && !is_natural_number(window->endOffset, PG_INT32_MAX));
}

/* Goes through one part of a query.  Returns true to stop. */
static bool
inspect_part(Node *node, void *arg)
{
	DppInspection *inspection = arg;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		inspect_query(inspection, (Query *) node, is_read_to_end(inspection, (Query *) node));
	else if (IsA(node, RangeTblEntry))
	{
		inspection->is_refused |= !is_plain_entry((RangeTblEntry *) node);
		inspection->tables = lappend_oid(inspection->tables, ((RangeTblEntry *) node)->relid);
		inspection->premises->hides_rows |= ((RangeTblEntry *) node)->security_barrier;
	}
	else if (is_output(inspection, node))
		inspect_outputs(node, inspection);
	else if (IsA(node, SortGroupClause))
		inspection->is_refused |= comparing_may_fail((SortGroupClause *) node);
	else if (IsA(node, WindowClause))
	{
		inspection->is_refused |= !inspection->runs_to_end && frame_may_fail((WindowClause *) node);
		expression_tree_walker(node, inspect_part, inspection);
	}
	else if (IsA(node, SetOperationStmt))
		inspect_part((Node *) list_make3(((SetOperationStmt *) node)->groupClauses,
										 ((SetOperationStmt *) node)->larg,
										 ((SetOperationStmt *) node)->rarg),
					 inspection);
	else if (IsA(node, List) || IsA(node, FromExpr) || IsA(node, JoinExpr) ||
			 IsA(node, RangeTblRef) || IsA(node, CommonTableExpr) || IsA(node, RangeTblFunction))
		expression_tree_walker(node, inspect_part, inspection);
	else
		inspect_expression(inspection, node);
	return inspection->is_refused;
}

/*
 * With ORDER BY sum(total), every plan makes all groups before it returns one.  But costly
 * outputs wait until after the sort, and what a subquery costs depends on its plan.  A window
 * may have sorted the groups already.
 */
static bool
sorts_by_aggregate(const Query *query)
{
	Node *key = query->sortClause != NIL ?
					get_sortgroupclause_expr(linitial(query->sortClause), query->targetList) :
					NULL;

	return key != NULL && IsA(key, Aggref) && ((Aggref *) key)->agglevelsup == 0 &&
		   !query->hasWindowFuncs && !checkExprHasSubLink((Node *) query->targetList);
}

/*
 * With a LIMIT, one plan computes the outputs of all rows before it sorts, and another
 * only those of the first.  FOR UPDATE in a subquery locks the rows that the plan
 * happens to fetch, and a recursive query may end only because nothing asks for more.
 * Whether "WITH d AS (DELETE ...) INSERT" meets a duplicate key depends on the plan's pace.
 */
static void
inspect_query(DppInspection *inspection, Query *query, bool runs_to_end)
{
	Query *outer = inspection->query;
	bool outer_runs_to_end = inspection->runs_to_end;

	check_stack_depth();
	inspection->is_refused |= query->hasRecursive || (outer != NULL && query->rowMarks != NIL) ||
							  ++inspection->visits > MAX_VISITS;
	if (query->commandType != CMD_SELECT || query->rowMarks != NIL)
		inspection->is_refused |= ++inspection->writes > 1;
	if (inspection->is_refused)
		return;
	foreach_node(TargetEntry, output, query->targetList)
		inspection->is_refused |= output->ressortgroupref != 0 && lacks_collation(output->expr);
	inspection->starts_with_trigger |= dpp_starts_with_trigger(query, outer != NULL);
	inspection->query = query;
	inspection->runs_to_end = runs_to_end && !query->hasDistinctOn &&
							  (query->limitCount == NULL || sorts_by_aggregate(query));
	query_tree_walker(query, inspect_part, inspection,
					  QTW_EXAMINE_RTES_BEFORE | QTW_EXAMINE_SORTGROUP);
	if (outer != NULL)
	{
		inspect_count(inspection, query->limitCount);
		inspect_count(inspection, query->limitOffset);
	}
	inspection->query = outer;
	inspection->runs_to_end = outer_runs_to_end;
}

/* Can computing a result row fail, in an output or in a window's frame? */
static bool
outputs_may_fail(const Query *query)
{
	foreach_node(WindowClause, window, query->windowClause)
		if (frame_may_fail(window))
			return true;
	return dpp_expression_risk((Node *) query->targetList) != DPP_RISK_NONE;
}

static bool
is_legal(Query *query, DppPremises *premises)
{
	DppInspection inspection = {.premises = premises};

	inspect_query(&inspection, query, true);
	if (inspection.starts_with_trigger && contain_mutable_functions((Node *) query))
		return false;

	/* Mostly only the check can tell who asks for the rows.  Under a LIMIT that makes no difference. */
	premises->needs_all_rows = query->commandType == CMD_SELECT && query->limitCount == NULL &&
							   !has_one_row_at_most(query) && !sorts_by_aggregate(query) &&
							   outputs_may_fail(query);
	if (premises->needs_all_rows && dpp_is_binding_unnamed_portal())
		return false;
	return !inspection.is_refused && !contain_volatile_functions((Node *) query) &&
		   !dpp_omits_arguments((Node *) query, true) &&
		   !dpp_calls_forbidden_function((Node *) query, NULL) &&
		   !dpp_needs_foreign_member(query, inspection.tables);
}

typedef struct Judgement
{
	PlannerInfo *root;
	Query *query;
	DppPremises *premises;
	bool is_legal;
} Judgement;

/* The work of a dpp_try(). */
static void
judge(void *arg)
{
	Judgement *judgement = arg;

	judgement->is_legal =
		is_legal(dpp_with_parameter_values(judgement->root, judgement->query), judgement->premises);
}

/*
 * May a query, which the planner has not touched, be planned by a guess?  If so,
 * fills in what else must be verified.
 *
 * We look at parts that the planner drops unread, such as the rest of "true OR ...".  They
 * may name a type or a collation that is gone, so the looking itself can fail.
 */
bool
dpp_guess_is_legal(PlannerInfo *root, Query *query, int options, DppPremises *premises)
{
	Judgement judgement = {.root = root, .query = query, .premises = premises};

	return dpp_surroundings_allow_guess(query, options) &&
		   dpp_try(DPP_RISK_BUILTIN, judge, &judgement) && judgement.is_legal;
}
