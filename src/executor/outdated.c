/*
 * outdated.c
 *	  Noticing a plan that starts after its own session has altered one of its tables, or dropped a type.
 *
 * Locks keep other sessions from doing that, and the plan cache makes a new plan.  But the
 * server starts some plans without asking it: that of a rule's action, of a write between a
 * client's Bind and Execute or a cursor's OPEN and FETCH, and before 18 that of an SQL function.
 * After
 *
 *	ALTER TABLE orders ALTER ref TYPE int USING ...
 *
 * its own nodes notice that the column has another type.  Ours would read it by the old one,
 * match columns by names that have been swapped, or trust a CHECK that is yet to be validated.
 * So in such a plan they skip and test nothing; see dpp_sieve_create().
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "pg_dpp/commands.h"
#include "pg_dpp/compat.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/marks.h"

/* A plan's date is a dependency on this cache, which does not exist. */
#define DATE_CACHE_ID (-0x647070)

/* An outdated plan gets a last parameter of this type, since its workers are told of those. */
#define OUTDATED_MARK LANGUAGE_HANDLEROID

/* So many of a transaction's changes are remembered.  An earlier one may have been to any table. */
#define MAX_CHANGES 64

/* The changes are numbered, and a plan's date is the number of the next.  Numbers wrap around. */
static Oid changed_tables[MAX_CHANGES];
static uint32 next_change;
static uint32 changes_in_transaction;

static ExecutorStart_hook_type previous_start;

/* A relcache callback.  InvalidOid stands for all tables. */
static void
note_change(Datum unused, Oid relid)
{
	if (!dpp_may_be_altering_table())
		return;
	changed_tables[next_change++ % MAX_CHANGES] = relid;
	changes_in_transaction++;
}

/* No plan outlives its transaction unchecked. */
static void
note_end_of_transaction(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		changes_in_transaction = 0;
}

/* Call this for a plan that has got our nodes or a guess.  It may have both. */
void
dpp_date_plan(PlannedStmt *stmt)
{
	dpp_mark_plan(stmt, DATE_CACHE_ID, next_change);
}

/* Has this transaction altered one of the plan's tables since it was made? */
bool
dpp_has_changed_table(const PlannedStmt *stmt)
{
	uint32 count = 0;

	foreach_node(PlanInvalItem, item, changes_in_transaction > 0 ? stmt->invalItems : NIL)
		if (item->cacheId == DATE_CACHE_ID)
			count = Min(next_change - item->hashValue, changes_in_transaction);
	if (count > MAX_CHANGES)
		return true;
	for (uint32 i = 1; i <= count; i++)
	{
		Oid relid = changed_tables[(next_change - i) % MAX_CHANGES];

		if (!OidIsValid(relid) || list_member_oid(stmt->relationOids, relid))
			return true;
	}
	return false;
}

/* The plan may run again, and is not ours to change. */
static void
start_executor(QueryDesc *query, int eflags)
{
	ExecutorStart_hook_type next = previous_start != NULL ? previous_start : standard_ExecutorStart;

	if (dpp_has_changed_table(query->plannedstmt))
	{
		PlannedStmt *marked = makeNode(PlannedStmt);

		*marked = *query->plannedstmt;
		marked->paramExecTypes = lappend_oid(list_copy(marked->paramExecTypes), OUTDATED_MARK);
		query->plannedstmt = marked;
	}
	next(query, eflags);
}

bool
dpp_plan_is_outdated(const EState *estate)
{
	List *types = estate->es_plannedstmt->paramExecTypes;

	return types != NIL && llast_oid(types) == OUTDATED_MARK;
}

static bool
is_dropped(int cache, Oid object)
{
	return object >= FirstUnpinnedObjectId &&
		   !SearchSysCacheExists1(cache, ObjectIdGetDatum(object));
}

/* Is the type or the collation of an expression's result gone? */
bool
dpp_has_dropped_type(const Node *expr)
{
	return is_dropped(TYPEOID, exprType(expr)) || is_dropped(COLLOID, exprCollation(expr));
}

/*
 * Does an expression of a plan name a type, a collation or a function that is gone?  DROP does not
 * ask whether a query uses them.  The server has compiled its own expressions, or needs to look up
 * nothing for them, whereas we do so when they are first needed.
 */
bool
dpp_names_dropped_object(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (!IsA(node, List) && !IsA(node, CaseWhen) &&
		(dpp_has_dropped_type(node) || is_dropped(COLLOID, exprInputCollation(node))))
		return true;
	if (IsA(node, FuncExpr) && is_dropped(PROCOID, ((FuncExpr *) node)->funcid))
		return true;
	if ((IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr)) &&
		is_dropped(OPEROID, ((OpExpr *) node)->opno))
		return true;
	if (IsA(node, ScalarArrayOpExpr) && is_dropped(OPEROID, ((ScalarArrayOpExpr *) node)->opno))
		return true;
	if (IsA(node, RowCompareExpr))
	{
		const RowCompareExpr *row = (const RowCompareExpr *) node;

		for (int i = 0; i < list_length(row->opnos); i++)
			if (is_dropped(OPEROID, list_nth_oid(row->opnos, i)) ||
				is_dropped(OPFAMILYOID, list_nth_oid(row->opfamilies, i)) ||
				is_dropped(COLLOID, list_nth_oid(row->inputcollids, i)))
				return true;
	}
	return expression_tree_walker(node, dpp_names_dropped_object, NULL);
}

void
dpp_outdated_init(void)
{
	CacheRegisterRelcacheCallback(note_change, (Datum) 0);
	RegisterXactCallback(note_end_of_transaction, NULL);
	previous_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
