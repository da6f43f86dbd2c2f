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
 * a "stand-in" for a partitioned root, which has only its OID and its columns.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "tcop/pquery.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg_dpp/executor/root.h"

/* Does the query return rows to a session that can run other commands in between? */
bool
dpp_is_in_cursor(void)
{
	return ActivePortal != NULL && ActivePortal->visible && ActivePortal->name[0] != '\0';
}

bool
dpp_calls_users_function(const PlannedStmt *stmt)
{
	foreach_node(PlanInvalItem, item, stmt->invalItems)
		if (item->cacheId == PROCOID)
			return true;
	return false;
}

/* Can the session run other commands before this one ends?  A write may fire triggers. */
bool
dpp_other_commands_may_run(const PlannedStmt *stmt)
{
	return stmt->commandType != CMD_SELECT || stmt->hasModifyingCTE || dpp_is_in_cursor() ||
		   dpp_calls_users_function(stmt);
}

/* A stand-in lives in the current memory context. */
DppRoot
dpp_root_open(EState *estate, Index varno)
{
	const RangeTblEntry *entry = exec_rt_fetch(varno, estate);

	if (entry->relkind != RELKIND_PARTITIONED_TABLE || estate->es_relations[varno - 1] != NULL ||
		!dpp_other_commands_may_run(estate->es_plannedstmt))
		return (DppRoot){.relation = dpp_range_table_relation(estate, varno)};

	Relation table = table_open(entry->relid, AccessShareLock);
	Relation stand_in = palloc0(sizeof(RelationData));

	stand_in->rd_id = entry->relid;
	stand_in->rd_rel = memcpy(palloc(CLASS_TUPLE_SIZE), table->rd_rel, CLASS_TUPLE_SIZE);
	stand_in->rd_att = CreateTupleDescCopy(RelationGetDescr(table));
	table_close(table, AccessShareLock);
	return (DppRoot){stand_in, true, GetCurrentCommandId(false)};
}

/*
 * A member's columns are matched with the root's by name, and a column can be renamed
 * under a cursor.  As in the relcache, the old descriptor stays for those who have it.
 */
void
dpp_root_follow_renames(DppRoot *root)
{
	if (!root->is_stand_in || root->checked_in == GetCurrentCommandId(false))
		return;

	Relation stand_in = root->relation;
	Relation table = try_table_open(RelationGetRelid(stand_in), AccessShareLock);
	TupleDesc old = RelationGetDescr(stand_in);

	root->checked_in = GetCurrentCommandId(false);
	if (table == NULL)
		return;
	for (int i = 0; i < old->natts; i++)
	{
		const NameData *name = &TupleDescAttr(RelationGetDescr(table), i)->attname;

		if (strcmp(NameStr(*name), NameStr(TupleDescAttr(old, i)->attname)) == 0)
			continue;

		MemoryContext context = MemoryContextSwitchTo(GetMemoryChunkContext(stand_in));

		if (stand_in->rd_att == old)
			stand_in->rd_att = CreateTupleDescCopy(old);
		TupleDescAttr(stand_in->rd_att, i)->attname = *name;
		MemoryContextSwitchTo(context);
	}
	table_close(table, AccessShareLock);
}
