/*
 * kept_plans.c
 *	  Going back to the server's plan where an SQL function has kept ours for too long.
 *
 * Before PostgreSQL 18, an SQL function keeps its plans outside the plan cache, so nothing
 * invalidates them.  In
 *
 *	FOR i IN 1..2 LOOP n := count_orders(); ALTER TABLE orders ALTER ref TYPE int ...; END LOOP;
 *
 * the second call runs the old plan.  The server's nodes notice that the column has another
 * type.  Ours would read it by the old one, or trust a CHECK that ALTER TABLE has yet to
 * validate.  So the plan is copied before it gets them, and the copy runs once one of its
 * tables has changed.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lib/ilist.h"
#include "utils/inval.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/planner/kept_plans.h"

/* It is known until the function's memory goes. */
typedef struct KeptPlan
{
	dlist_node link;
	MemoryContextCallback forget;
	const PlannedStmt *ours;
	PlannedStmt *servers;
	bool is_outdated;
} KeptPlan;

static dlist_head kept_plans = DLIST_STATIC_INIT(kept_plans);

static ExecutorStart_hook_type previous_start;

static void
forget_plan(void *kept)
{
	dlist_delete(&((KeptPlan *) kept)->link);
}

/* Call this before a plan gets our nodes. */
void
dpp_keep_servers_plan(const PlannedStmt *stmt)
{
	if (!dpp_plans_for_uncached_function())
		return;

	KeptPlan *kept = palloc(sizeof(KeptPlan));

	*kept = (KeptPlan){.forget = {.func = forget_plan, .arg = kept},
					   .ours = stmt,
					   .servers = copyObjectImpl(stmt)};
	dlist_push_head(&kept_plans, &kept->link);
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &kept->forget);
}

/* InvalidOid stands for all tables. */
static void
note_change(Datum unused, Oid relid)
{
	dlist_iter iter;

	dlist_foreach(iter, &kept_plans)
	{
		KeptPlan *kept = dlist_container(KeptPlan, link, iter.cur);

		kept->is_outdated |=
			!OidIsValid(relid) || list_member_oid(kept->servers->relationOids, relid);
	}
}

static void
start_executor(QueryDesc *query, int eflags)
{
	ExecutorStart_hook_type next = previous_start != NULL ? previous_start : standard_ExecutorStart;
	dlist_iter iter;

	dlist_foreach(iter, &kept_plans)
	{
		const KeptPlan *kept = dlist_container(KeptPlan, link, iter.cur);

		if (kept->ours == query->plannedstmt && kept->is_outdated)
			query->plannedstmt = kept->servers;
	}
	next(query, eflags);
}

void
dpp_kept_plans_init(void)
{
	if (!DPP_FUNCTIONS_KEEP_PLANS)
		return;
	CacheRegisterRelcacheCallback(note_change, (Datum) 0);
	previous_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
