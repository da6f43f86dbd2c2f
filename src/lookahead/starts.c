/*
 * starts.c
 *	  What can go wrong between the start of a plan and its first row.
 *
 * If the server prunes all partitions when a query starts, it initializes none of their
 * expressions.  So
 *
 *	SELECT secret(id) FROM orders WHERE tenant = current_setting('app.tenant')::int
 *
 * is no error for a tenant without a partition, even if the user may not execute secret().
 * A plan by a guess may have one plain scan instead, or none, and would raise it.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/typcache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/guess.h"
#include "pg_dpp/planner/tree.h"

/* statement_timestamp() changes between a client's Bind, at which a guess is checked, and its Execute. */
static bool
is_forbidden(Oid function, void *unused)
{
	return function == F_STATEMENT_TIMESTAMP || !dpp_may_execute(function);
}

/* Does a query or an expression call such a function, or GREATEST() of a type without an order? */
bool
dpp_calls_forbidden_function(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, dpp_calls_forbidden_function, NULL,
								 QTW_IGNORE_JOINALIASES);
	if (IsA(node, MinMaxExpr) &&
		!OidIsValid(lookup_type_cache(exprType(node), TYPECACHE_CMP_PROC)->cmp_proc))
		return true;
	return check_functions_in_node(node, is_forbidden, NULL) ||
		   expression_tree_walker(node, dpp_calls_forbidden_function, NULL);
}

/* Loading a user's function, or the constraints of a domain, can fail in other ways. */
static bool
has_users_code(Node *node, void *unused)
{
	return node != NULL && (dpp_node_risk(node) == DPP_RISK_USER ||
							expression_tree_walker(node, has_users_code, NULL));
}

/* A node compiles a domain's constraints.  The server may have pruned all that would, though the guess leaves one. */
static bool
checks_domain(const Plan *plan)
{
	foreach_node(CoerceToDomain, cast, dpp_find_nodes((Node *) plan->targetlist, T_CoerceToDomain))
		if (DomainHasConstraints(cast->resulttype, NULL))
			return true;
	return false;
}

/* It keeps rows by its key's own collation, which simplifying a CASE may have uncovered; see legality.c. */
static bool
memoizes_loose_strings(const Plan *plan)
{
	for (int i = 0; IsA(plan, Memoize) && i < ((const Memoize *) plan)->numKeys; i++)
		if (dpp_collation_is_loose(((const Memoize *) plan)->collations[i]))
			return true;
	return false;
}

static bool
node_may_not_start(const PlannedStmt *stmt, Plan *plan, bool has_empty_guess)
{
	if (plan == NULL)
		return false;
	check_stack_depth();
	if (dpp_may_fail_by_method(stmt, plan) || checks_domain(plan) || memoizes_loose_strings(plan) ||
		dpp_calls_forbidden_function((Node *) plan->targetlist, NULL) ||
		(has_empty_guess && has_users_code((Node *) plan->targetlist, NULL)))
		return true;
	foreach_ptr(void, link, dpp_child_links(plan))
		if (node_may_not_start(stmt, *(Plan **) link, has_empty_guess))
			return true;
	return false;
}

/* The work of a dpp_try(). */
static void
check_replica_identities(void *arg)
{
	const PlannedStmt *stmt = arg;
	Bitmapset *written = dpp_result_relations(stmt);

	for (int varno = -1; (varno = bms_next_member(written, varno)) >= 0;)
	{
		Relation table = table_open(rt_fetch(varno, stmt->rtable)->relid, NoLock);

		CheckCmdReplicaIdentity(table, CMD_UPDATE);
		CheckCmdReplicaIdentity(table, CMD_DELETE);
		table_close(table, NoLock);
	}
}

/*
 * Could initializing a plan fail, or has it a node that goes wrong?  Only the plan has the bodies of inlined functions, and
 * the partitions to be written, of which a published one may lack a replica identity.
 */
bool
dpp_plan_may_not_start(const PlannedStmt *stmt, bool has_empty_guess)
{
	foreach_ptr(Plan, plan, lcons(stmt->planTree, list_copy(stmt->subplans)))
		if (node_may_not_start(stmt, plan, has_empty_guess))
			return true;
	return (stmt->commandType != CMD_SELECT || stmt->hasModifyingCTE) &&
		   !dpp_try(DPP_RISK_BUILTIN, check_replica_identities, (void *) stmt);
}
