/*
 * demands.c
 *	  Finding the conditions without which a table's row cannot matter.
 *
 * This runs when the planner has flattened views, turned IN and EXISTS into
 * joins, and folded constants.  In
 *
 *	FROM a JOIN b ON p LEFT JOIN c ON q WHERE r
 *
 * a row of "a" must satisfy p and r, but not q.  A row of "c" must satisfy q with
 * rows of "a" and "b" that satisfy p.  They must satisfy r too, but only if that does
 * not read "c": without c's row the join would make one with NULLs, which r might accept.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/prep.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/clue.h"

/* Predicates are compared in pairs, so a generated statement with more is left alone. */
#define MAX_PREDICATES 200

/* Conditions that hold together, and the tables whose rows they see without added NULLs. */
typedef struct Conjunction
{
	PlannerInfo *root;
	List *quals;
	Relids tables;
	Relids nullable; /* those that further conditions may see as NULLs after all */
} Conjunction;

/* One step of the join tree, in which FROM lists and joins look alike. */
typedef struct Step
{
	JoinType type;
	List *inputs;
	List *quals;
} Step;

static Step
step_of(Node *node)
{
	if (IsA(node, FromExpr))
		return (Step){JOIN_INNER, ((FromExpr *) node)->fromlist,
					  (List *) ((FromExpr *) node)->quals};

	const JoinExpr *join = castNode(JoinExpr, node);

	return (Step){join->jointype, list_make2(join->larg, join->rarg), (List *) join->quals};
}

/* Does each row of the join come from a pair of rows that satisfy its conditions? */
static bool
needs_both_sides(JoinType type)
{
	return type == JOIN_INNER || type == JOIN_SEMI;
}

/* Does it keep left rows without a match, but no right ones?  The planner has turned RIGHT round. */
static bool
keeps_left_side(JoinType type)
{
	return type == JOIN_LEFT || type == JOIN_ANTI;
}

static void
add_quals(Conjunction *found, List *quals)
{
	foreach_ptr(Node, qual, quals)
		if (found->nullable == NULL ||
			!bms_overlap(pull_varnos(found->root, qual), found->nullable))
			found->quals = lappend(found->quals, qual);
}

/* Adds what holds for every row that a part of the join tree returns. */
static void
add_guarantees(Node *node, Conjunction *found)
{
	check_stack_depth();
	if (IsA(node, RangeTblRef))
	{
		found->tables = bms_add_member(found->tables, ((RangeTblRef *) node)->rtindex);
		return;
	}

	Step step = step_of(node);

	if (keeps_left_side(step.type))
		add_guarantees(linitial(step.inputs), found);
	if (!needs_both_sides(step.type))
		return;
	add_quals(found, step.quals);
	foreach_ptr(Node, input, step.inputs)
		add_guarantees(input, found);
}

/* Adds what a part of the join tree demands of one table's rows.  False if the table is elsewhere. */
static bool
add_demands(Node *node, Index varno, Conjunction *found)
{
	check_stack_depth();
	if (IsA(node, RangeTblRef))
		return ((RangeTblRef *) node)->rtindex == varno;

	Step step = step_of(node);

	foreach_ptr(Node, input, step.inputs)
	{
		if (!add_demands(input, varno, found))
			continue;
		if (keeps_left_side(step.type) && input == linitial(step.inputs))
			return true;

		Relids below = bms_copy(found->tables);

		/* A FULL JOIN demands nothing. */
		if (needs_both_sides(step.type) || keeps_left_side(step.type))
		{
			add_quals(found, step.quals);
			foreach_ptr(Node, other, step.inputs)
				if (other != input)
					add_guarantees(other, found);
		}
		if (!needs_both_sides(step.type))
			found->nullable = below;
		return true;
	}
	return false;
}

/*
 * Adds a predicate, unless it reads a table that an outer join may have replaced by NULLs.
 * It is a copy: a lower level may use it after the planner has merged the two sides of a
 * self-join, which renumbers the query's own columns.
 */
static void
add_predicate(DppDemands *demands, Expr *expr, Relids tables)
{
	DppPredicate *predicate = palloc(sizeof(DppPredicate));

	*predicate = (DppPredicate){.expr = copyObject(expr),
								.tables = pull_varnos(demands->root, (Node *) expr)};
	if (bms_is_subset(predicate->tables, tables) &&
		dpp_find_nodes((Node *) expr, T_PlaceHolderVar) == NIL)
		demands->predicates = lappend(demands->predicates, predicate);
}

/* Returns the expression if it is a built-in B-tree equality, which is transitive. */
static OpExpr *
as_equality(Expr *expr)
{
	OpExpr *op = (OpExpr *) expr;

	return IsA(op, OpExpr) && list_length(op->args) == 2 && op->opno < FirstGenbkiObjectId &&
				   get_commutator(op->opno) == op->opno &&
				   op_mergejoinable(op->opno, exprType(linitial(op->args))) ?
			   op :
			   NULL;
}

/* Everything that a chain of equalities with one operator and collation makes equal. */
static List *
equal_expressions(List *equalities, const OpExpr *start)
{
	List *members = list_copy(start->args);

	/* The loop also visits the members that it adds. */
	foreach_ptr(Expr, member, members)
		foreach_node(OpExpr, other, equalities)
			if (other->opno == start->opno && other->inputcollid == start->inputcollid &&
				list_member(other->args, member))
				members = list_concat_unique(members, other->args);
	return members;
}

/* From "orders.day = payments.day AND payments.day = calendar.day", relates orders to calendar. */
static void
add_implied_equalities(DppDemands *demands, Relids tables)
{
	Relids own = bms_make_singleton((int) demands->varno);
	List *equalities = NIL;
	List *done = NIL;

	foreach_ptr(DppPredicate, predicate, demands->predicates)
		if (!bms_is_subset(predicate->tables, own) && as_equality(predicate->expr) != NULL)
			equalities = lappend(equalities, predicate->expr);

	foreach_node(OpExpr, equality, equalities)
	{
		foreach_ptr(Expr, side, equality->args)
		{
			if (!bms_equal(pull_varnos(demands->root, (Node *) side), own) ||
				list_member(done, side))
				continue;
			done = lappend(done, side);
			foreach_ptr(Expr, other, equal_expressions(equalities, equality))
				if (!list_member(equality->args, other))
					add_predicate(
						demands,
						dpp_make_comparison(equality->opno, side, other, equality->inputcollid),
						tables);
		}
	}
}

/* Fills in what the query demands of a table.  Returns false if that is too much to go through. */
bool
dpp_demands_find(PlannerInfo *root, Index varno, DppDemands *demands)
{
	Conjunction found = {.root = root, .tables = bms_make_singleton((int) varno)};

	*demands = (DppDemands){.root = root, .varno = varno};
	add_demands((Node *) root->parse->jointree, varno, &found);
	foreach_ptr(List, policy, planner_rt_fetch(varno, root)->securityQuals)
		found.quals = list_concat(found.quals, policy);
	if (list_length(found.quals) > MAX_PREDICATES)
		return false;

	foreach_ptr(Expr, qual, found.quals)
		add_predicate(demands, qual, found.tables);
	if (bms_membership(found.tables) == BMS_MULTIPLE)
		add_implied_equalities(demands, found.tables);
	return true;
}

/* The predicates that read both of two tables and no other.  The two may be the same. */
List *
dpp_demands_on(const DppDemands *demands, Index first, Index second)
{
	Relids tables = bms_add_member(bms_make_singleton((int) first), (int) second);
	List *found = NIL;

	foreach_ptr(DppPredicate, predicate, demands->predicates)
		if (bms_equal(predicate->tables, tables))
			found = lappend(found, predicate->expr);
	return found;
}

/* A table that the predicates read.  planner_rt_fetch() would not find one that was merged away. */
RangeTblEntry *
dpp_demands_table(const DppDemands *demands, Index varno)
{
	return rt_fetch(varno, demands->root->parse->rtable);
}

/* Restates an expression so that it means something without the query's range table. */
Expr *
dpp_in_root_columns(const DppDemands *demands, Expr *expr)
{
	return dpp_with_varno(expr, (int) demands->varno, DPP_ROOT_VAR);
}

/* For min() or max() of all rows, the operator that sorts its result first; else InvalidOid. */
Oid
dpp_extreme_operator(const Aggref *aggregate)
{
	if (aggregate->aggfnoid >= FirstGenbkiObjectId || list_length(aggregate->args) != 1 ||
		aggregate->aggfilter != NULL || aggregate->agglevelsup != 0 ||
		aggregate->inputcollid !=
			exprCollation((Node *) linitial_node(TargetEntry, aggregate->args)->expr))
		return InvalidOid;

	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate->aggfnoid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate->aggfnoid);

	Oid sort_operator = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;

	ReleaseSysCache(tuple);
	return sort_operator;
}
