/*
 * exemptions.c
 *	  Expressions that could fail, and the premises under which they cannot.
 *
 * legality.c allows a guess only if nothing in the statement can fail on a row.  Taken
 * strictly, that would rule out
 *
 *	WHERE placed >= now() - interval '7 days' AND day + 1 = shipped
 *
 * But the first subtraction reads no row, and can be tried once.  And "day + 1" cannot
 * overflow within the bounds of the planned partitions.  Each dpp_exempt_ function knows
 * one such form, and notes its premise.  premises.c and levels.c verify them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_partitioned_table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/clue.h"
#include "pg_dpp/lookahead/inspection.h"
#include "pg_dpp/lookahead/look.h"

/* If an expression is a column of a partitioned table, returns it in that table's terms. */
static Var *
as_column(const Query *query, Expr *expr, Oid *table)
{
	Var *var = (Var *) dpp_strip_relabel(expr);

	if (!IsA(var, Var) || var->varlevelsup != 0 || var->varattno <= 0)
		return NULL;

	const RangeTblEntry *rte = rt_fetch(var->varno, query->rtable);

	if (rte->rtekind == RTE_JOIN)
		return as_column(query, list_nth(rte->joinaliasvars, var->varattno - 1), table);
	if (rte->rtekind == RTE_SUBQUERY && rte->subquery->setOperations == NULL)
		return as_column(rte->subquery,
						 get_tle_by_resno(rte->subquery->targetList, var->varattno)->expr, table);
	if (rte->rtekind != RTE_RELATION || rte->relkind != RELKIND_PARTITIONED_TABLE || !rte->inh)
		return NULL;
	*table = rte->relid;
	return makeVar(DPP_ROOT_VAR, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
}

/* Is a table partitioned by the column of this name?  It need not be locked, and may be gone. */
static bool
is_partitioned_by(Oid table, const char *name)
{
	HeapTuple tuple = SearchSysCache1(PARTRELID, ObjectIdGetDatum(table));
	bool found = false;

	if (!HeapTupleIsValid(tuple))
		return false;

	Form_pg_partitioned_table form = (Form_pg_partitioned_table) GETSTRUCT(tuple);
	AttrNumber column = get_attnum(table, name);

	for (int i = 0; i < form->partnatts && column != InvalidAttrNumber; i++)
		found |= form->partattrs.values[i] == column;
	ReleaseSysCache(tuple);
	return found;
}

/* Is the expression a bare key of a table, or of the level below it?  One partition stands for that. */
static bool
is_bare_key(const Query *query, Expr *expr)
{
	Oid table;
	Var *column = as_column(query, expr, &table);

	if (column == NULL)
		return false;

	char *name = get_attname(table, column->varattno, false);
	Relation root = table_open(table, NoLock);
	PartitionDesc desc =
		dpp_may_load_partitions(root) ? RelationGetPartitionDesc(root, true) : NULL;
	Oid example = desc != NULL && desc->nparts > 0 ? desc->oids[desc->nparts / 2] : InvalidOid;

	table_close(root, NoLock);
	return is_partitioned_by(table, name) || is_partitioned_by(example, name);
}

/* Does the expression need more than constants and the statement's parameters? */
bool
dpp_depends_on_rows(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) || IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		IsA(node, GroupingFunc) || IsA(node, CaseTestExpr) || IsA(node, CurrentOfExpr) ||
		IsA(node, CoerceToDomain) || (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcretset) ||
		(IsA(node, OpExpr) && ((OpExpr *) node)->opretset))
		return true;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN;
	return expression_tree_walker(node, dpp_depends_on_rows, NULL);
}

/*
 * A stand-in for a part of an expression that has been dealt with.  It must stand for
 * any value: with a NULL, "level + $1" would be found unable to overflow.
 */
Node *
dpp_any_value_like(Node *node)
{
	Param *any = makeNode(Param);

	any->paramtype = exprType(node);
	any->paramtypmod = exprTypmod(node);
	any->paramcollid = exprCollation(node);
	return (Node *) any;
}

/* Proofs for "total / 100" and "LIKE upper('a%')" need the constants that the planner will make. */
Node *
dpp_with_constants(Node *node, void *unused)
{
	if (node == NULL || (!IsA(node, FuncExpr) && !IsA(node, OpExpr) && !IsA(node, List)))
		return node;
	if (IsA(node, List) || dpp_depends_on_rows(node, NULL))
		return expression_tree_mutator(node, dpp_with_constants, NULL);
	return dpp_expression_risk(node) == DPP_RISK_NONE ? eval_const_expressions(NULL, node) : node;
}

/* Has it a part that the planner may leave to the executor although it is immutable, as XMLPARSE? */
static bool
resists_folding(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) || IsA(node, RowCompareExpr) || IsA(node, FieldSelect) ||
		(IsA(node, NullTest) && ((NullTest *) node)->argisrow) ||
		((IsA(node, FuncExpr) || IsA(node, OpExpr)) && exprType(node) == RECORDOID))
		return true;
	if (!IsA(node, NamedArgExpr) && !IsA(node, CollateExpr) &&
		dpp_node_risk(node) == DPP_RISK_NEVER)
		return true;
	return expression_tree_walker(node, resists_folding, NULL);
}

/* Adds the arms of each AND and OR in a value.  The planner may reorder them, so none guards another. */
static bool
add_arms(Node *node, void *arg)
{
	DppPremises *premises = arg;

	if (node != NULL && IsA(node, BoolExpr))
		premises->values = list_concat(premises->values, ((BoolExpr *) node)->args);
	return node != NULL && expression_tree_walker(node, add_arms, premises);
}

/*
 * An expression that reads no row fails for all rows or for none, so the check tries
 * it once.  One that the planner evaluates for any plan needs no try.
 */
Node *
dpp_exempt_value(DppInspection *inspection, Node *value, DppRisk allowed)
{
	DppRisk risk = dpp_expression_risk(value);

	if (risk == DPP_RISK_NONE)
		return dpp_with_constants(value, NULL);
	if (!contain_mutable_functions(value) && !resists_folding(value, NULL))
		return dpp_any_value_like(value);
	inspection->is_refused |= risk > allowed;
	inspection->premises->calls_users_code |= risk == DPP_RISK_USER;
	inspection->premises->values = lappend(inspection->premises->values, value);
	add_arms(value, inspection->premises);
	return dpp_any_value_like(value);
}

/*
 * In "key >= clock()" the value may be a user's stable function, since the server too
 * calls it while it plans and when it starts to prune.  Returns NULL for other shapes.
 */
Node *
dpp_exempt_key_comparison(DppInspection *inspection, const OpExpr *op)
{
	for (int side = 0; side < 2 && list_length(op->args) == 2; side++)
	{
		Node *value = list_nth(op->args, 1 - side);

		if (IsA(value, Const) || dpp_depends_on_rows(value, NULL) ||
			!is_bare_key(inspection->query, list_nth(op->args, side)) ||
			!dpp_is_btree_operator(op->opno))
			continue;

		OpExpr *rest = copyObject((OpExpr *) op);

		lfirst(list_nth_cell(rest->args, 1 - side)) =
			dpp_exempt_value(inspection, value, DPP_RISK_USER);
		return (Node *) rest;
	}
	return NULL;
}

static Expr *
replace_column(Expr *node, void *column)
{
	return column;
}

/* The one argument of a call that reads rows, or NULL if it has no such or several. */
static Node *
only_input(Node *node)
{
	List *args = IsA(node, FuncExpr) ? ((FuncExpr *) node)->args :
				 IsA(node, OpExpr)	 ? ((OpExpr *) node)->args :
									   NIL;
	Node *input = NULL;

	foreach_ptr(Node, arg, args)
	{
		if (!dpp_depends_on_rows(arg, NULL))
			continue;
		if (input != NULL)
			return NULL;
		input = arg;
	}
	return input;
}

/* Built-in functions of a partition key, such as "day + 1", become a premise on its bounds. */
bool
dpp_exempt_key_term(DppInspection *inspection, Node *term)
{
	DppPremises *premises = inspection->premises;
	Node *inner = term;
	Oid table;

	if (exprType(term) == BOOLOID)
		return false;
	while (inner != NULL && !IsA(inner, Var))
		inner = only_input(inner);

	Var *column = inner != NULL ? as_column(inspection->query, (Expr *) inner, &table) : NULL;

	if (column == NULL || dpp_expression_risk(dpp_with_constants(term, NULL)) == DPP_RISK_NONE ||
		!dpp_can_evaluate(term) ||
		!is_partitioned_by(table, get_attname(table, column->varattno, false)))
		return false;

	/* The other arguments must be constant, as the premise is verified only while planning. */
	for (Node *call = term; !IsA(call, Var); call = only_input(call))
		foreach_ptr(Node, arg,
					IsA(call, FuncExpr) ? ((FuncExpr *) call)->args : ((OpExpr *) call)->args)
			if (arg != only_input(call) && contain_mutable_functions(arg))
				return false;
	premises->terms =
		lappend(premises->terms, dpp_replace_nodes((Expr *) term, T_Var, replace_column, column));
	premises->term_tables = lappend_oid(premises->term_tables, table);
	return true;
}

/* If an expression is always NULL or a value of one column, returns the column and finds its table. */
static Var *
origin_of(const Query *query, Node *expr, const RangeTblEntry **table)
{
	if (IsA(expr, Aggref) && OidIsValid(dpp_extreme_operator((Aggref *) expr)))
		return origin_of(query, (Node *) linitial_node(TargetEntry, ((Aggref *) expr)->args)->expr,
						 table);
	if (IsA(expr, SubLink) && ((SubLink *) expr)->subLinkType == EXPR_SUBLINK)
	{
		const Query *subquery = castNode(Query, ((SubLink *) expr)->subselect);

		return origin_of(subquery, (Node *) linitial_node(TargetEntry, subquery->targetList)->expr,
						 table);
	}
	if (!IsA(expr, Var) || ((Var *) expr)->varlevelsup != 0)
		return NULL;
	*table = rt_fetch(((Var *) expr)->varno, query->rtable);
	return (Var *) expr;
}

static Expr *
replace_input(Expr *node, void *column)
{
	return dpp_depends_on_rows((Node *) node, NULL) ? column : node;
}

/*
 * Arithmetic on a small table's column, as in "placed >= (SELECT max(done_until) FROM loads)
 * - interval '1 day'", becomes the premise that it fails on none of that table's rows.  Its
 * function must be strict, so that the NULL of an outer join or an empty table is safe too.
 * "rest" is the term with its arguments inspected, which may have let a proof clear it.
 */
bool
dpp_exempt_table_term(DppInspection *inspection, Node *term, Node *rest)
{
	const RangeTblEntry *table;
	List *args;
	Oid function = dpp_called_function((Expr *) term, &args);
	Node *input = only_input(term);

	if (input == NULL || exprType(term) == BOOLOID || dpp_node_risk(rest) != DPP_RISK_CAUGHT ||
		!OidIsValid(function) || !func_strict(function))
		return false;

	Var *column = origin_of(inspection->query, input, &table);
	DppSource *source = column != NULL ? dpp_source_make(table, NIL) : NULL;

	if (source == NULL)
		return false;
	source->outputs = list_make1(
		copyObject(dpp_replace_nodes((Expr *) term, nodeTag(input), replace_input, column)));
	if (!dpp_can_evaluate((Node *) source->outputs))
		return false;
	inspection->premises->whole_tables = lappend(inspection->premises->whole_tables, source);
	return true;
}
