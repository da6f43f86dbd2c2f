/*
 * root.c
 *	  The root of a hierarchy, without getting in the way of the session's own commands.
 *
 * The server refuses to alter a table that a query of the same session has open.
 * Its executor opens only the partitions, unless it prunes them itself, so
 *
 *	FOR r IN SELECT DISTINCT placed::date FROM orders WHERE ... LOOP
 *		EXECUTE format('CREATE TABLE %I PARTITION OF orders ...', ...);
 *
 * works.  Where other commands may run before the query ends, a sieve therefore gets
 * a "stand-in" for the root, which has only its OID and its columns.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "tcop/pquery.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg_dpp/executor/root.h"

/* Does the query return rows to a session that can run other commands in between? */
bool
dpp_is_in_cursor(void)
{
	return ActivePortal != NULL && ActivePortal->visible && ActivePortal->name[0] != '\0';
}

/* Is it that cursor's own query, and not one that its functions run? */
bool
dpp_is_cursors_query(const EState *estate)
{
	return dpp_is_in_cursor() &&
		   MemoryContextGetParent(estate->es_query_cxt) == ActivePortal->portalContext;
}

/* Is it the statement of a client of the simple protocol, which cannot ask for only some rows? */
bool
dpp_client_takes_all(const EState *estate)
{
	return ActivePortal != NULL && !ActivePortal->visible &&
		   MemoryContextGetParent(estate->es_query_cxt) == ActivePortal->portalContext;
}

/* Only the memory that an SQL function runs its queries in gives it away. */
static bool
is_of_sql_function(const EState *estate)
{
	return strstr(MemoryContextGetParent(estate->es_query_cxt)->name, "SQL function") != NULL;
}

/* May its caller do other things between two of the query's rows? */
bool
dpp_may_be_suspended(const EState *estate)
{
	return dpp_is_cursors_query(estate) || is_of_sql_function(estate);
}

/* May a savepoint begin and be rolled back between two of the query's rows? */
bool
dpp_may_outlive_savepoint(const EState *estate)
{
	return dpp_is_cursors_query(estate) || (dpp_is_in_cursor() && is_of_sql_function(estate));
}

static bool
calls_users_function(const PlannedStmt *stmt)
{
	foreach_node(PlanInvalItem, item, stmt->invalItems)
		if (item->cacheId == PROCOID)
			return true;
	return false;
}

/*
 * Can the statement itself run other commands before it ends?  A write may fire triggers, and
 * an SQL function in a select list takes a row at a time.
 */
bool
dpp_may_call_commands(const EState *estate)
{
	const PlannedStmt *stmt = estate->es_plannedstmt;

	return stmt->commandType != CMD_SELECT || stmt->hasModifyingCTE || calls_users_function(stmt) ||
		   is_of_sql_function(estate);
}

/* Can it, or its client?  One of the extended protocol may ask for a few rows at a time. */
bool
dpp_other_commands_may_run(const EState *estate)
{
	return dpp_may_call_commands(estate) || (ActivePortal != NULL && ActivePortal->visible);
}

/* Call this when the query starts.  The stand-in lives in the current memory context. */
Relation
dpp_root_stand_in(EState *estate, Index varno)
{
	Relation table = table_open(exec_rt_fetch(varno, estate)->relid, AccessShareLock);
	Relation stand_in = palloc0(sizeof(RelationData));

	stand_in->rd_id = RelationGetRelid(table);
	stand_in->rd_rel = memcpy(palloc(CLASS_TUPLE_SIZE), table->rd_rel, CLASS_TUPLE_SIZE);
	stand_in->rd_att = CreateTupleDescCopy(RelationGetDescr(table));
	table_close(table, AccessShareLock);
	return stand_in;
}

/* The root, if the executor has it open in any case or there is no stand-in for it. */
Relation
dpp_root_open(EState *estate, Index varno, List *stand_ins)
{
	foreach_ptr(RelationData, stand_in, estate->es_relations[varno - 1] == NULL ? stand_ins : NIL)
		if (RelationGetRelid(stand_in) == exec_rt_fetch(varno, estate)->relid)
			return stand_in;
	return dpp_range_table_relation(estate, varno);
}
