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
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg_dpp/executor/root.h"

/* Of subtransactions, since a root was first opened. */
static uint64 rollbacks;
static bool counts_rollbacks;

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

/*
 * Can the session run other commands before this one ends?  A write may fire triggers.  A
 * client of the extended protocol may ask for a few rows at a time, and so may an SQL
 * function in a select list.  Only the memory that it runs its queries in gives that away.
 */
bool
dpp_other_commands_may_run(const EState *estate)
{
	const PlannedStmt *stmt = estate->es_plannedstmt;

	return stmt->commandType != CMD_SELECT || stmt->hasModifyingCTE ||
		   (ActivePortal != NULL && ActivePortal->visible) || dpp_calls_users_function(stmt) ||
		   strstr(MemoryContextGetParent(estate->es_query_cxt)->name, "SQL function") != NULL;
}

static void
count_rollback(SubXactEvent event, SubTransactionId own, SubTransactionId parent, void *unused)
{
	rollbacks += event == SUBXACT_EVENT_ABORT_SUB;
}

/*
 * When a renaming is rolled back, the server only marks an open table's descriptor as
 * outdated.  It would keep the wrong names until somebody opens the table again.
 */
static void
refresh_open_tables(const EState *estate)
{
	for (Index i = 0; i < estate->es_range_table_size; i++)
	{
		Relation table = estate->es_relations[i];

		if (table != NULL && !table->rd_isvalid)
			table_close(table_open(RelationGetRelid(table), NoLock), NoLock);
	}
}

/* A stand-in lives in the current memory context. */
DppRoot
dpp_root_open(EState *estate, Index varno)
{
	const RangeTblEntry *entry = exec_rt_fetch(varno, estate);

	if (!dpp_other_commands_may_run(estate))
		return (DppRoot){.relation = dpp_range_table_relation(estate, varno)};

	DppRoot root = {
		.estate = estate, .checked_in = GetCurrentCommandId(false), .rollbacks = rollbacks};

	if (!counts_rollbacks)
		RegisterSubXactCallback(count_rollback, NULL);
	counts_rollbacks = true;
	refresh_open_tables(estate);
	if (entry->relkind != RELKIND_PARTITIONED_TABLE || estate->es_relations[varno - 1] != NULL)
	{
		root.relation = dpp_range_table_relation(estate, varno);
		return root;
	}

	Relation table = table_open(entry->relid, AccessShareLock);
	Relation stand_in = palloc0(sizeof(RelationData));

	stand_in->rd_id = entry->relid;
	stand_in->rd_rel = memcpy(palloc(CLASS_TUPLE_SIZE), table->rd_rel, CLASS_TUPLE_SIZE);
	stand_in->rd_att = CreateTupleDescCopy(RelationGetDescr(table));
	table_close(table, AccessShareLock);
	root.relation = stand_in;
	root.is_stand_in = true;
	return root;
}

/*
 * A member's columns are matched with the root's by name, and a column can be renamed
 * under a cursor.  As in the relcache, the old descriptor stays for those who have it.
 */
void
dpp_root_follow_renames(DppRoot *root)
{
	if (root->estate == NULL ||
		(root->checked_in == GetCurrentCommandId(false) && root->rollbacks == rollbacks))
		return;
	if (root->rollbacks != rollbacks)
		refresh_open_tables(root->estate);
	root->checked_in = GetCurrentCommandId(false);
	root->rollbacks = rollbacks;
	if (!root->is_stand_in)
		return;

	Relation stand_in = root->relation;
	Relation table = try_table_open(RelationGetRelid(stand_in), AccessShareLock);
	TupleDesc old = RelationGetDescr(stand_in);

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
