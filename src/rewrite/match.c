/*
 * match.c
 *	  Making and recognizing references to filters.  See match.h.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

/* Makes "key = ANY (the keys of a filter)". */
Expr *
dpp_make_match(Expr *key, Oid equality, Oid collation, int filter)
{
	Param *keys = makeNode(Param);
	ScalarArrayOpExpr *match = makeNode(ScalarArrayOpExpr);
	Oid array_type = get_array_type(getBaseType(exprType((Node *) key)));

	keys->paramkind = PARAM_SUBLINK;
	keys->paramid = filter;
	keys->paramtype = OidIsValid(array_type) ? array_type : ANYARRAYOID;
	keys->paramtypmod = -1;
	keys->paramcollid = collation;
	keys->location = -1;

	match->opno = equality;
	match->opfuncid = get_opcode(equality);
	match->useOr = true;
	match->inputcollid = collation;
	match->args = list_make2(key, keys);
	match->location = -1;
	return (Expr *) match;
}

/* Is the node a reference to a filter? */
bool
dpp_is_match(Node *node)
{
	if (!IsA(node, ScalarArrayOpExpr))
		return false;

	Param *keys = lsecond(((ScalarArrayOpExpr *) node)->args);

	return IsA(keys, Param) && keys->paramkind == PARAM_SUBLINK;
}

/* The parts of a match. */
DppMatch
dpp_match(Expr *match)
{
	const ScalarArrayOpExpr *op = (ScalarArrayOpExpr *) match;

	Assert(dpp_is_match((Node *) match));
	return (DppMatch){.key = linitial(op->args),
					  .equality = op->opno,
					  .collation = op->inputcollid,
					  .filter = lsecond_node(Param, op->args)->paramid};
}

/* Is the key a row of several keys?  That has no named type, unlike a key of a composite type. */
bool
dpp_is_tuple_match(Expr *match)
{
	return exprType((Node *) dpp_match(match).key) == RECORDOID;
}

/* The ids of the filters that an expression reads. */
List *
dpp_match_filters(Expr *expr)
{
	List *filters = NIL;

	foreach_ptr(Node, node, dpp_find_nodes((Node *) expr, T_ScalarArrayOpExpr))
		if (dpp_is_match(node))
			filters = lappend_int(filters, dpp_match((Expr *) node).filter);
	return filters;
}

/* A copy of the expression that reads filter "to" in the place of filter "from". */
Expr *
dpp_renumber_filter(Expr *expr, int from, int to)
{
	expr = copyObject(expr);
	foreach_node(Param, keys, dpp_find_nodes((Node *) expr, T_Param))
		if (keys->paramkind == PARAM_SUBLINK && keys->paramid == from)
			keys->paramid = to;
	return expr;
}
