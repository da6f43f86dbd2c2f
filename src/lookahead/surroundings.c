/*
 * surroundings.c
 *	  What runs around a statement, and who takes its rows.
 *
 * A guess is checked once, when the executor starts, and its plan may come to the rows in
 * another order.  Both are safe only if the statement then runs straight to its end.  In
 *
 *	SELECT 1 / x INTO v FROM ...
 *
 * the caller takes one row, and with a cursor, a rule or a trigger other commands run in between.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "tcop/pquery.h"
#include "utils/portal.h"
#include "utils/rel.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/guess.h"

/* Each of these is a cursor's option. */
#define CURSOR_OPTIONS (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL | CURSOR_OPT_HOLD)

/* The commands that a rule adds share a snapshot, so none of them may take a new one. */
static bool
shares_snapshot(const Query *query)
{
	if (query->querySource != QSRC_ORIGINAL)
		return true;
	if (query->resultRelation == 0)
		return false;

	bool has_rules = false;

	/* A view that is written through stays in the range table.  Its definition is a rule too. */
	foreach_node(RangeTblEntry, rte, query->rtable)
	{
		bool is_view = rte->relkind == RELKIND_VIEW;

		if (rte->rtekind != RTE_RELATION ||
			!(is_view || foreach_current_index(rte) + 1 == query->resultRelation))
			continue;

		Relation target = table_open(rte->relid, NoLock);

		has_rules |= target->rd_rules != NULL && target->rd_rules->numLocks > (is_view ? 1 : 0);
		table_close(target, NoLock);
	}
	return has_rules;
}

/*
 * Is it a write that a client binds to a named portal?  It starts only at its Execute, and the
 * client can alter anything before that.  The server runs its old plan then, and we would have none.
 */
static bool
may_wait_for_execute(const Query *query)
{
	if (ActivePortal != NULL || (query->commandType == CMD_SELECT && !query->hasModifyingCTE))
		return false;
	for (const ErrorContextCallback *context = error_context_stack; context != NULL;
		 context = context->previous)
		if (context->callback == ParamsErrorCallback)
			return ((const ParamsErrorCbData *) context->arg)->portalName[0] != '\0';
	return false;
}

/*
 * May the statement be planned by a guess, whatever its expressions are?
 *
 * Not for a cursor: UPDATE ... WHERE CURRENT OF fails unless the cursor's plan has
 * every partition that the UPDATE has, and a cursor need not be read to its end.
 */
bool
dpp_surroundings_allow_guess(const Query *query, int options)
{
	return (options & CURSOR_OPTIONS) == 0 && !shares_snapshot(query) &&
		   !may_wait_for_execute(query);
}

/*
 * A BEFORE STATEMENT trigger runs after the check and before any row is read.  It may
 * set the very value that "tenant = (SELECT current_setting('app.tenant')::int)" reads.
 * So may a row's trigger, before a subquery of RETURNING or the reader of a CTE starts.
 */
bool
dpp_starts_with_trigger(const Query *query, bool is_in_cte)
{
	if (query->resultRelation == 0)
		return false;

	Relation target = table_open(rt_fetch(query->resultRelation, query->rtable)->relid, NoLock);
	const TriggerDesc *triggers = target->trigdesc;
	bool found = triggers != NULL &&
				 (triggers->trig_insert_before_statement ||
				  triggers->trig_update_before_statement || triggers->trig_delete_before_statement);

	if (triggers != NULL && !found &&
		(triggers->trig_insert_before_row || triggers->trig_insert_instead_row ||
		 triggers->trig_update_before_row || triggers->trig_update_instead_row ||
		 triggers->trig_delete_before_row || triggers->trig_delete_instead_row))
		found = is_in_cte || checkExprHasSubLink((Node *) list_make5(
								 query->targetList, query->returningList, query->withCheckOptions,
								 query->onConflict, query->mergeActionList));
	table_close(target, NoLock);
	return found;
}

/* A client of the extended protocol may take only the first rows.  Knowing that now saves a plan. */
bool
dpp_is_binding_unnamed_portal(void)
{
	Portal portal = GetPortalByName("");

	return portal != NULL && portal->status == PORTAL_NEW;
}

/*
 * Is the plan being started for a portal whose owner says how many rows to fetch?  The
 * portals of the simple protocol and of EXECUTE run to their end, and are not visible.
 */
static bool
starts_fetched_portal(const QueryDesc *query)
{
	Portal portal = ActivePortal;

	return portal != NULL && portal->status == PORTAL_DEFINED && portal->visible &&
		   list_member_ptr(portal->stmts, query->plannedstmt);
}

/*
 * Might the caller take only the first rows?  Then "SELECT 1 / x INTO v FROM ..." would
 * fail under a plan that comes to a zero sooner than the server's own.
 */
bool
dpp_caller_may_stop_early(const QueryDesc *query)
{
	return query->dest->mydest == DestSPI || query->dest->mydest == DestSQLFunction ||
		   starts_fetched_portal(query);
}

/*
 * Is the plan that of a cursor, though the planner was not told?  A client can name a
 * portal, and SPI can let one scroll.  But no row of an aggregate can be the one that
 * WHERE CURRENT OF means.  That is a cursor only if it may read a setting, which the
 * client can change before it fetches.
 */
bool
dpp_runs_as_cursor(const QueryDesc *query, const DppStatement *statement, int eflags)
{
	if ((eflags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_REWIND)) != 0)
		return true;
	return starts_fetched_portal(query) && ActivePortal->name[0] != '\0' &&
		   strncmp(ActivePortal->name, "<unnamed", strlen("<unnamed")) != 0 &&
		   (!statement->query->hasAggs || contain_mutable_functions((Node *) statement->query));
}
