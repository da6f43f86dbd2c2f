/*
 * own_conditions.c
 *	  The clues in a table's conditions that need no other table.
 *
 * The server's planner prunes by none of these:
 *
 *	WHERE placed::date = '2022-06-15'
 *	WHERE placed >= now() - interval '7 days'
 *	WHERE tenant = (SELECT current_setting('app.tenant')::int)
 *	JOIN (VALUES (7, 'a'), (9, 'b')) v (tenant, name) USING (tenant)
 *	JOIN unnest($1::int[], $2::text[]) v (tenant, name) USING (tenant)
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/clue.h"

/* Is it built-in code that reads no row? */
static bool
is_value(Node *expr)
{
	return dpp_can_evaluate(expr) && dpp_find_nodes(expr, T_Var) == NIL;
}

/* Replaces a parameter by its subquery's expression, if the subquery is nothing but that. */
static Expr *
unwrap_subquery(Expr *param, void *root)
{
	const PlannerInfo *planner = dpp_planner_of_param(root, (Param *) param);
	const Query *query = planner != NULL ? planner->parse : NULL;

	if (query == NULL || list_length(query->rtable) != 1 ||
		linitial_node(RangeTblEntry, query->rtable)->rtekind != RTE_RESULT ||
		query->jointree->quals != NULL || planner->hasHavingQual || query->hasTargetSRFs ||
		query->limitCount != NULL || query->limitOffset != NULL)
		return param;

	Expr *value = linitial_node(TargetEntry, query->targetList)->expr;

	return is_value((Node *) value) ? copyObject(value) : param;
}

/* If each column of a function in FROM is unnest() of an array, returns the arrays.  Else NIL. */
List *
dpp_unnested_arrays(const RangeTblEntry *rte)
{
	List *arrays = NIL;

	foreach_node(RangeTblFunction, function, rte->functions)
	{
		const FuncExpr *call = (FuncExpr *) function->funcexpr;

		if (!IsA(call, FuncExpr) || call->funcid != F_UNNEST_ANYARRAY ||
			type_is_rowtype(call->funcresulttype))
			return NIL;
		arrays = lappend(arrays, linitial(call->args));
	}
	return arrays;
}

/* An array of all that a column of VALUES or unnest() holds, apart from NULLs.  NULL for others. */
static Node *
array_of_column(const DppDemands *demands, const Var *column)
{
	const RangeTblEntry *rte = dpp_demands_table(demands, column->varno);
	List *arrays = dpp_unnested_arrays(rte);

	if (column->varattno <= 0 || type_is_rowtype(column->vartype) ||
		!OidIsValid(get_array_type(column->vartype)))
		return NULL;
	if (column->varattno <= list_length(arrays))
		return list_nth(arrays, column->varattno - 1);
	if (rte->values_lists == NIL)
		return NULL;

	ArrayExpr *array = makeNode(ArrayExpr);

	array->array_typeid = get_array_type(column->vartype);
	array->array_collid = column->varcollid;
	array->element_typeid = column->vartype;
	array->location = -1;
	foreach_node(List, row, rte->values_lists)
		array->elements = lappend(array->elements, list_nth(row, column->varattno - 1));
	return (Node *) array;
}

/* Turns "key = v.column" into "key = ANY (all its values)".  Returns NULL for other shapes. */
static DppClue *
clue_of_list(const DppDemands *demands, const OpExpr *op, int own_side)
{
	Node *own = list_nth(op->args, own_side);
	Var *column = (Var *) dpp_strip_relabel(list_nth(op->args, 1 - own_side));
	Oid opno = own_side == 0 ? op->opno : get_commutator(op->opno);

	if (!IsA(column, Var) || !dpp_reads_only(own, (int) demands->varno) || contain_subplans(own) ||
		!OidIsValid(opno) || !dpp_is_btree_operator(opno) || !op_strict(opno))
		return NULL;

	Node *array = array_of_column(demands, column);

	if (array == NULL || !is_value(array))
		return NULL;

	ScalarArrayOpExpr *any = makeNode(ScalarArrayOpExpr);
	DppClue *clue = palloc(sizeof(DppClue));

	any->opno = opno;
	any->opfuncid = get_opcode(opno);
	any->useOr = true;
	any->inputcollid = op->inputcollid;
	any->args = list_make2(own, eval_const_expressions(NULL, array));
	any->location = -1;
	*clue = (DppClue){.label = "a list of values",
					  .predicate = dpp_in_root_columns(demands, (Expr *) any),
					  .source_varno = column->varno};
	return clue;
}

/* The clues of the joins with lists of values. */
static List *
find_lists(const DppDemands *demands)
{
	List *clues = NIL;

	foreach_ptr(DppPredicate, predicate, demands->predicates)
	{
		const OpExpr *op = (OpExpr *) predicate->expr;

		if (!IsA(op, OpExpr) || list_length(op->args) != 2 ||
			bms_num_members(predicate->tables) != 2 ||
			!bms_is_member((int) demands->varno, predicate->tables))
			continue;
		for (int side = 0; side < 2; side++)
		{
			DppClue *clue = clue_of_list(demands, op, side);

			if (clue != NULL)
				clues = lappend(clues, clue);
		}
	}
	return clues;
}

/* One clue has all the conditions, so that the two ends of a range make one interval. */
static List *
find_conditions(const DppDemands *demands)
{
	List *quals = NIL;

	foreach_ptr(Expr, qual, dpp_demands_on(demands, demands->varno, demands->varno))
		if (!contain_subplans((Node *) qual))
			quals =
				lappend(quals, dpp_replace_nodes(qual, T_Param, unwrap_subquery, demands->root));
	if (quals == NIL)
		return find_lists(demands);

	DppClue *clue = palloc(sizeof(DppClue));

	*clue = (DppClue){.label = "scan condition",
					  .predicate = dpp_in_root_columns(demands, make_ands_explicit(quals))};
	return lcons(clue, find_lists(demands));
}

/* Evaluates the stable expressions.  dpp_guess_is_legal() has allowed each of them. */
static DppRegion *
resolve_conditions(DppLook *look, const DppClue *clue, const DppKey *key)
{
	DppFormula *formula = dpp_look_compile(look, clue->predicate, key);

	return formula != NULL ? dpp_region_of_values(formula) : dpp_region_constant(true);
}

const DppClueKind dpp_condition_clue = {
	.reads_no_rows = true,
	.find = find_conditions,
	.resolve = resolve_conditions,
};
