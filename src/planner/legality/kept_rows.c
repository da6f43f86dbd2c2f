/*
 * kept_rows.c
 *	  The rule that filtered rows do not outlive the keys that they were filtered by.
 *
 * A Sort, a Hash or a CTE stores the rows that a filter has let through, and may return
 * them again in a later run, or to EvalPlanQual.  By then other keys may be wanted.
 */
#include "postgres.h"

#include "pg_dpp/planner/changes.h"
#include "pg_dpp/planner/legality.h"

/* The nodes on a route that keep rows, taken together. */
typedef struct Keepers
{
	bool exist;
	Bitmapset *renewed_by; /* the parameters whose change makes all of them start over */
} Keepers;

static void
add_keeper(Keepers *keepers, const Bitmapset *renewed_by)
{
	keepers->renewed_by =
		keepers->exist ? bms_intersect(keepers->renewed_by, renewed_by) : bms_copy(renewed_by);
	keepers->exist = true;
}

static Keepers
find_keepers(const DppTarget *target)
{
	Keepers keepers = {0};

	for (const DppHop *hop = target->route; hop != NULL; hop = hop->above)
	{
		const Plan *plan = hop->node->plan;

		/* A CTE's rows are stored for good, and a Memoize keeps an entry for each of its keys. */
		if (IsA(plan, CteScan))
			add_keeper(&keepers, NULL);
		else if (IsA(plan, Memoize))
			add_keeper(&keepers, bms_difference(hop->child->plan->extParam,
												((const Memoize *) plan)->keyparamids));
		else if (dpp_keeps_rows(plan))
			add_keeper(&keepers, hop->child->plan->extParam);
	}

	/* A partition may lack a parameter, with a condition that its NOT NULL has made needless. */
	foreach_ptr(DppNode, member,
				target->site != NULL && target->site->has_sorts ? target->site->members : NIL)
		add_keeper(&keepers, dpp_member_scan(member)->plan.extParam);
	return keepers;
}

/* May a way give other keys in a later run, though the keepers do not start over? */
static bool
keys_may_change(DppPlanner *planner, const DppWay *way, const Keepers *keepers)
{
	const DppNode *host = way->host;

	if (host->is_rescanned && !bms_is_subset(way->params, keepers->renewed_by))
		return true;
	if (way->collect.mode == DPP_COLLECT_SECOND_RUN || !(host->is_rescanned || planner->may_rewind))
		return false;

	/* Another filter lets more or fewer of the source's rows through, as it pauses. */
	const DppTraits *traits = dpp_traits(planner, way->stop->node);

	return traits->may_differ || dpp_changes(way->stop->node)->is_thinned ||
		   (host->is_rescanned && traits->is_partial && !host->plan->parallel_aware);
}

/*
 * May EvalPlanQual read this CTE again?  It shares the rows that the query has stored,
 * though the changed row may have a key that no filter has seen.  Most scans just return
 * the row that they had, by their row mark.  But the branches of a UNION ALL have none:
 *
 *	WITH c AS MATERIALIZED (...) UPDATE t SET ... FROM (TABLE c UNION ALL TABLE d) u WHERE u.k = t.k
 */
static bool
is_read_by_recheck(const DppPlanner *planner, const DppNode *reader)
{
	for (const DppNode *node = reader; node != NULL; node = node->parent)
	{
		const Plan *plan = node->plan;

		if (IsA(plan, LockRows))
			return true;
		if (IsA(plan, ModifyTable))
			return ((const ModifyTable *) plan)->rowMarks != NIL;
		if (!IsA(plan, CteScan) && !IsA(plan, SubqueryScan))
			continue;
		foreach_node(PlanRowMark, mark, planner->stmt->rowMarks)
			if (mark->rti == ((const Scan *) plan)->scanrelid)
				return false;
	}
	return false;
}

/*
 * A foreign scan that runs again replays its rows if they were few and its parameters are
 * the same.  Otherwise it asks its server again, and gets what was written meanwhile,
 * by the statement or between two fetches from its cursor.
 */
static bool
may_see_own_writes(DppPlanner *planner, const DppSite *site)
{
	return site != NULL && site->has_foreign && site->top->is_rescanned && dpp_may_write(planner);
}

/*
 * A Sort or a Hash that is rescanned returns the rows that it has, unless its
 * parameters have changed.  In
 *
 *	SELECT (SELECT count(*) FROM sales JOIN days USING (day) WHERE month = m) FROM months
 *
 * a Sort of "sales" would return for February what January's filter let through.
 * So a filter passes such a node only if that starts over whenever the keys can
 * change.  Nor may a later filter thin out the source of one that relies on this.
 */
DppReason
dpp_rule_kept_rows(const DppInquiry *inquiry)
{
	const DppCandidate *candidate = inquiry->candidate;
	Keepers keepers = find_keepers(inquiry->target);

	if (may_see_own_writes(inquiry->planner, inquiry->target->site))
		return DPP_ROWS_ARE_KEPT;
	foreach_ptr(DppWay, way, keepers.exist ? inquiry->ways : NIL)
	{
		if (keys_may_change(inquiry->planner, way, &keepers))
			return DPP_ROWS_ARE_KEPT;
		inquiry->permit->is_replayed |= way->host->is_rescanned || inquiry->planner->may_rewind;
	}

	if (candidate->start != candidate->owner && dpp_changes(candidate->start)->must_repeat)
		return DPP_ROWS_ARE_KEPT;
	for (const DppHop *hop = inquiry->target->route; hop != NULL; hop = hop->above)
	{
		if (dpp_changes(hop->child)->must_repeat)
			return DPP_ROWS_ARE_KEPT;
		if (candidate->filters != NIL && IsA(hop->node->plan, CteScan) &&
			is_read_by_recheck(inquiry->planner, hop->node))
			return DPP_READ_BY_RECHECK;
	}
	if (candidate->filters != NIL && is_read_by_recheck(inquiry->planner, inquiry->target->reader))
		return DPP_READ_BY_RECHECK;
	return DPP_NO_OBSTACLE;
}
