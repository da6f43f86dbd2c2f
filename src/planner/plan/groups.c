/*
 * groups.c
 *	  What is known about the nodes that group rows, and about aggregates.
 *
 * GROUP BY, DISTINCT, a window's PARTITION BY and the set operations all put
 * together the rows that are equal in some columns.  What comes out for one group
 * does not depend on the others, so a filter on those columns may pass below.
 *
 * In "SELECT day, sum(amount) FROM sales GROUP BY day", a filter on "day" removes
 * whole groups.  One on "amount" would change the sums.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/planner/groups.h"
#include "pg_dpp/rewrite.h"

/* How far a built-in aggregate's result is independent of the order of its rows. */
typedef enum Ordering
{
	ANY_ORDER,
	UNLESS_FLOAT,	  /* rounding errors differ */
	IF_EQUAL_IS_SAME, /* of 1.0 and 1.00, min() returns whichever comes last */
} Ordering;

/* The built-in aggregates of one argument that take no notice of a row where it is NULL. */
static const struct
{
	const char *name;
	Ordering ordering;
} aggregates[] = {
	{"count", ANY_ORDER},		  {"bool_and", ANY_ORDER},		 {"bool_or", ANY_ORDER},
	{"every", ANY_ORDER},		  {"bit_and", ANY_ORDER},		 {"bit_or", ANY_ORDER},
	{"sum", UNLESS_FLOAT},		  {"avg", UNLESS_FLOAT},		 {"stddev", UNLESS_FLOAT},
	{"stddev_pop", UNLESS_FLOAT}, {"stddev_samp", UNLESS_FLOAT}, {"variance", UNLESS_FLOAT},
	{"var_pop", UNLESS_FLOAT},	  {"var_samp", UNLESS_FLOAT},	 {"min", IF_EQUAL_IS_SAME},
	{"max", IF_EQUAL_IS_SAME},
};

/* From version 18 a sorted SetOp names its ordering operators instead. */
static const Oid *
set_operation_equalities(const SetOp *setop)
{
	Oid *equalities = palloc(sizeof(Oid) * setop->numCols);

	for (int i = 0; i < setop->numCols; i++)
	{
		Oid equality = get_equality_op_for_ordering_op(setop->DPP_SETOP_OPERATORS[i], NULL);

		equalities[i] = OidIsValid(equality) ? equality : setop->DPP_SETOP_OPERATORS[i];
	}
	return equalities;
}

/* Returns false if the node does not group, or groups in several ways as ROLLUP does. */
bool
dpp_grouping(const Plan *plan, DppGrouping *grouping)
{
	const Agg *agg = (const Agg *) plan;
	const Group *group = (const Group *) plan;
	const Unique *unique = (const Unique *) plan;
	const WindowAgg *window = (const WindowAgg *) plan;
	const SetOp *setop = (const SetOp *) plan;

	if (IsA(plan, Agg) && agg->groupingSets == NIL)
		*grouping =
			(DppGrouping){agg->numCols, agg->grpColIdx, agg->grpOperators, agg->grpCollations};
	else if (IsA(plan, Group))
		*grouping = (DppGrouping){group->numCols, group->grpColIdx, group->grpOperators,
								  group->grpCollations};
	else if (IsA(plan, Unique))
		*grouping = (DppGrouping){unique->numCols, unique->uniqColIdx, unique->uniqOperators,
								  unique->uniqCollations};
	else if (IsA(plan, WindowAgg))
		*grouping = (DppGrouping){window->partNumCols, window->partColIdx, window->partOperators,
								  window->partCollations};
	else if (IsA(plan, SetOp))
		*grouping = (DppGrouping){setop->numCols, setop->DPP_SETOP_COLUMNS,
								  set_operation_equalities(setop), setop->DPP_SETOP_COLLATIONS};
	else
		return false;
	return true;
}

/*
 * Does the expression treat alike all values of a column that the equality calls
 * equal?  The numbers 1.0 and 1.00 are equal, but "price::text" tells them apart.
 * For such a type we trust only matches of the bare column, by the same equality.
 */
bool
dpp_respects_equality(Expr *expr, const Var *column, Oid equality, Oid collation)
{
	int strategy;
	DppOrder *order = dpp_order_of_operator(equality, column->vartype, collation, &strategy);
	int matches = 0;

	if (order == NULL || strategy != BTEqualStrategyNumber)
		return false;
	if (order->image_equal)
		return true;
	foreach_ptr(Expr, node, dpp_find_nodes((Node *) expr, T_ScalarArrayOpExpr))
		if (dpp_is_match((Node *) node) && IsA(dpp_strip_relabel(dpp_match(node).key), Var) &&
			dpp_order_has_equality(order, dpp_match(node).equality, dpp_match(node).collation))
			matches++;
	return matches == list_length(dpp_find_nodes((Node *) expr, T_Var));
}

/* Has an expression on the node's input the same value for all rows of a group? */
bool
dpp_is_function_of_groups(Expr *expr, const DppGrouping *grouping)
{
	foreach_node(Var, var, dpp_find_nodes((Node *) expr, T_Var))
	{
		int i = 0;

		while (i < grouping->count && grouping->columns[i] != var->varattno)
			i++;
		if (i == grouping->count ||
			!dpp_respects_equality(expr, var, grouping->equalities[i], grouping->collations[i]))
			return false;
	}
	return true;
}

/* The Aggrefs that a node computes. */
List *
dpp_aggregates(const Plan *plan)
{
	return dpp_find_nodes((Node *) list_make2(plan->targetlist, plan->qual), T_Aggref);
}

/* The aggregate's row in the table above, or -1. */
static int
find_aggregate(const Aggref *call)
{
	const char *name = call->aggfnoid < FirstGenbkiObjectId ? get_func_name(call->aggfnoid) : "";

	for (int i = 0; i < lengthof(aggregates); i++)
		if (strcmp(aggregates[i].name, name) == 0)
			return i;
	return -1;
}

/* Is a row for which its only argument is NULL as good as none? */
bool
dpp_aggregate_skips_nulls(const Aggref *call)
{
	return list_length(call->args) == 1 && find_aggregate(call) >= 0;
}

static bool
equal_is_same(Oid type, Oid collation)
{
	DppOrder *order = dpp_order_default(type, collation);

	return order != NULL && order->image_equal;
}

static bool
aggregate_ignores_order(const Aggref *call)
{
	int row = find_aggregate(call);

	if (row < 0 || aggregates[row].ordering == ANY_ORDER)
		return row >= 0;

	Oid type = getBaseType(linitial_oid(call->aggargtypes));

	if (aggregates[row].ordering == UNLESS_FLOAT)
		return type != FLOAT4OID && type != FLOAT8OID;

	/* A column such as numeric(12, 2) writes each value in one way. */
	return equal_is_same(type, call->inputcollid) ||
		   (type == NUMERICOID &&
			exprTypmod((Node *) linitial_node(TargetEntry, call->args)->expr) >= 0);
}

/* Are a node's aggregates the same in whichever order its rows come?  string_agg() is not. */
bool
dpp_ignores_input_order(const Plan *plan)
{
	foreach_node(Aggref, call,
				 DO_AGGSPLIT_COMBINE(IsA(plan, Agg) ? ((const Agg *) plan)->aggsplit : 0) ?
					 NIL :
					 dpp_aggregates(plan))
		if (!aggregate_ignores_order(call))
			return false;
	return true;
}
