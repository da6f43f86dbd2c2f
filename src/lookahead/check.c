/*
 * check.c
 *	  Checking a plan's guesses when the executor starts, and planning again.
 *
 *	PREPARE q AS SELECT ... FROM trips JOIN days USING (day) WHERE kind = 'fest';
 *	EXECUTE q;		-- planned for two days
 *	UPDATE days SET kind = 'fest';
 *	EXECUTE q;		-- the same plan would lose rows
 *
 * Even a plain statement runs under a later snapshot than it was planned with.  So
 * the clues are asked again under the snapshot that counts, before anything runs.
 * That happens whatever the settings are by now.  The plan that fails is not
 * changed, as it may be cached: the QueryDesc is given a new one.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "storage/sinval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/lookahead/clue.h"
#include "pg_dpp/settings.h"

static ExecutorStart_hook_type previous_start;

/*
 * Are the keys that a level needs now among those that it was planned for?  Keys are
 * compared and not partitions, since the server may have left out more of those.
 */
static bool
level_holds(DppLook *look, const DppGuess *guess, Relation root, const DppLevelGuess *planned)
{
	Relation level = try_table_open(planned->relid, AccessShareLock);
	List *useful = NIL;
	DppKey key;

	if (level == NULL)
		return false;

	bool holds = dpp_key_describe(root, level, &key) && dpp_bounds_predate(level, look->snapshot);

	if (holds)
	{
		DppRegion *region = dpp_look_at_clues(look, guess->clues, &key, &useful);
		DppSet *keys = dpp_keys_unpack(key.order, planned->keys);

		holds = !dpp_set_overlaps(dpp_keys_of_type(&key, dpp_keys_needed(look, &key, region)),
								  dpp_set_complement(keys, !keys->has_null));
	}
	table_close(level, NoLock);
	return holds;
}

/* The first guess's look also pays for the statement's premises, as it did in the planner. */
static bool
guess_holds(const QueryDesc *query, const DppGuess *guess, const DppPremises *premises)
{
	DppLook *look = dpp_look_begin(guess->relid, query->snapshot, query->params);
	Relation root = table_open(guess->relid, AccessShareLock);

	look->plan = query->plannedstmt;
	look->budget = guess->budget;

	bool holds = premises == NULL || dpp_premises_hold(look, premises);

	foreach_ptr(DppLevelGuess, level, guess->levels)
		holds = holds && level_holds(look, guess, root, level);
	table_close(root, NoLock);
	dpp_look_end(look);
	return holds;
}

static bool
guesses_hold(const QueryDesc *query, const DppStatement *statement)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp check", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);

	/* The server would call no function of a statement that it is going to refuse. */
	bool holds =
		!IsInParallelMode() && !IsolationIsSerializable() &&
		(!statement->premises->calls_users_code || dpp_is_permitted(query->plannedstmt)) &&
		dpp_definitions_predate(query->plannedstmt, statement->planned_at, query->snapshot);

	foreach_ptr(DppGuess, guess, statement->guesses)
		holds = holds &&
				guess_holds(query, guess,
							guess == linitial(statement->guesses) ? statement->premises : NULL);
	MemoryContextSwitchTo(old);
	MemoryContextDelete(context);
	return holds;
}

/*
 * Gives the query a plan whose guesses hold.  The keys have mostly just moved, so the
 * second plan may guess too.  If that fails as well, the third does not.
 *
 * After an ALTER TABLE the same keys may lie in other partitions; see executor/outdated.c.
 */
static void
ensure_sound_plan(QueryDesc *query, DppStatement *statement, int eflags)
{
	bool may_catch_up = dpp_snapshot_is_unused(query->snapshot); /* the check may run queries */
	uint64 invalidations = SharedInvalidMessageCounter;
	bool is_outdated = dpp_has_changed_table(query->plannedstmt);
	bool may_guess = !is_outdated && !dpp_runs_as_cursor(query, statement, eflags) &&
					 !dpp_lacks_parameter((Node *) statement->query, query->params) &&
					 !(statement->premises->needs_all_rows && dpp_caller_may_stop_early(query));
	bool holds = may_guess && guesses_hold(query, statement);

	if (is_outdated)
		dpp_check_column_types(statement->query);
	dpp_note_check(statement->hash, holds);
	while (!holds)
	{
		PlannedStmt *replaced = query->plannedstmt;

		if ((eflags & EXEC_FLAG_BACKWARD) != 0)
			statement->options |= CURSOR_OPT_SCROLL;
		query->plannedstmt = dpp_plan_again(statement, query->sourceText, query->params, may_guess);
		dpp_stats_add(DPP_STAT_REPLANS, 1);
		if (may_catch_up)
			dpp_catch_up_with_locks(query, replaced, invalidations);
		statement = dpp_guesses_of(query->plannedstmt);
		holds = statement == NULL || guesses_hold(query, statement);
		Assert(may_guess || statement == NULL);
		may_guess = false;
	}
}

/* A plain EXPLAIN runs nothing, so it shows the plan as it is. */
static void
start_executor(QueryDesc *query, int eflags)
{
	DppStatement *statement =
		(eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0 ? dpp_guesses_of(query->plannedstmt) : NULL;

	if (statement != NULL)
	{
		DppTimer timer = dpp_timer_start(DPP_STAT_EXEC_TIME);

		ensure_sound_plan(query, statement, eflags);
		dpp_timer_stop(&timer);
	}
	dpp_snapshot_mark_used(query->snapshot);
	if (previous_start != NULL)
		previous_start(query, eflags);
	else
		standard_ExecutorStart(query, eflags);
	if (statement != NULL)
		dpp_guesses_report(query->estate);
}

void
dpp_check_init(void)
{
	previous_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
