/*
 * columns.c
 *	  Checking that a query's columns still have the types that it was parsed with.
 *
 * A client can run ALTER COLUMN TYPE between the Bind and the Execute of a write.  The server's
 * old plan then fails with "attribute 2 has wrong type".  A look or a second plan would instead
 * hand the new values, or their statistics, to the old type's functions.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/guess.h"

/* "levels" are the queries that the node is inside of, the innermost first. */
static bool
check_columns(Node *node, void *levels)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, check_columns, lcons(node, list_copy(levels)),
								 QTW_IGNORE_JOINALIASES);
	if (!IsA(node, Var))
		return expression_tree_walker(node, check_columns, levels);

	const Var *var = (Var *) node;
	const RangeTblEntry *rte =
		rt_fetch(var->varno, list_nth_node(Query, levels, (int) var->varlevelsup)->rtable);

	if (var->varattno <= 0)
		return false;
	if (rte->rtekind == RTE_JOIN)
		return check_columns(list_nth(rte->joinaliasvars, var->varattno - 1),
							 list_copy_tail(levels, (int) var->varlevelsup));
	if (rte->rtekind == RTE_RELATION && get_atttype(rte->relid, var->varattno) != var->vartype)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("attribute %d of relation \"%s\" has wrong type", var->varattno,
						get_rel_name(rte->relid)),
				 errdetail("The query expects %s, and the column has changed since it was planned.",
						   format_type_be(var->vartype))));
	return false;
}

void
dpp_check_column_types(Query *query)
{
	query_tree_walker(query, check_columns, list_make1(query), QTW_IGNORE_JOINALIASES);
}
