/*
 * parameters.c
 *	  A query as the planner sees it when it makes a custom plan.
 *
 *	SELECT ... FROM orders JOIN calendar USING (day) WHERE week = $1 AND total / $2 > 5
 *
 * The division could fail, which would rule out a guess.  But a custom plan runs only with
 * the values that it was made for, so with $2 = 100 it is as safe as "total / 100".
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/inspection.h"

/*
 * Can a constant be made of the parameter without reading a TOAST table?  The server never looks
 * at "v" in "true OR note = v", so that may have been truncated, and the error would be one of corruption.
 */
static bool
is_at_hand(const Param *param, ParamListInfo params)
{
	if (param->paramkind != PARAM_EXTERN || param->paramid > params->numParams)
		return false;

	ParamExternData workspace;
	const ParamExternData *given =
		params->paramFetch != NULL ? params->paramFetch(params, param->paramid, true, &workspace) :
									 &params->params[param->paramid - 1];

	return given->ptype == param->paramtype &&
		   (given->isnull || get_typlen(param->paramtype) != -1 ||
			!VARATT_IS_EXTERNAL(DatumGetPointer(given->value)));
}

static Node *
put_in_values(Node *node, void *arg)
{
	PlannerInfo *root = arg;

	if (node != NULL && IsA(node, Param) && is_at_hand((Param *) node, root->glob->boundParams))
		return eval_const_expressions(root, node);
	if (node != NULL && IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, put_in_values, root, 0);
	return expression_tree_mutator(node, put_in_values, root);
}

/* Returns the query with constants for the parameters that the planner takes as such. */
Query *
dpp_with_parameter_values(PlannerInfo *root, Query *query)
{
	return root->glob->boundParams != NULL ? (Query *) put_in_values((Node *) query, root) : query;
}
