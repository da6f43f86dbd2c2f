/*
 * timing.c
 *	  The rules on when a side of a join starts.
 *
 * The server runs no more of a plan than it needs, and a query may rely on that
 * without knowing.  A filter must not make anything that can fail run where it
 * would not have.
 *
 * For example, a hash join with no probe row builds nothing.  So in
 *
 *	SELECT ... FROM orders JOIN imports ON id = ref::int
 *
 * a bad "ref" is no error while "orders" is empty, and the build may not come first.
 */
#include "postgres.h"

#include "pg_dpp/planner/changes.h"
#include "pg_dpp/planner/isolation.h"
#include "pg_dpp/planner/legality.h"

static bool
probes_first(const DppNode *join)
{
	return dpp_may_probe_first(join->plan) && !dpp_changes(join)->builds_first;
}

/* May this hash join read one row of this child, find its build empty, and read no more? */
bool
dpp_may_only_peek(const DppNode *node, const DppNode *child)
{
	return probes_first(node) && dpp_side_of(child) == OUTER_VAR &&
		   !dpp_join_preserves(node->plan, OUTER_VAR);
}

/*
 * May a hash join's own filter be there while it looks for its first probe row?  It
 * may then find none and never build, or look further and find the build empty.  A
 * shared CTE always fetches its own keys.
 */
bool
dpp_filters_peek(const DppInquiry *inquiry)
{
	const DppCandidate *candidate = inquiry->candidate;

	if (candidate->start == candidate->owner ||
		!dpp_may_only_peek(candidate->owner, candidate->start))
		return false;
	foreach_ptr(DppWay, way, inquiry->ways)
		if (way->timing == DPP_WHEN_DUE || way->run != NULL)
			return true;
	return inquiry->target->reader != NULL;
}

/* The node of which a way runs more, or sooner, than the server would.  NULL if there is none. */
static DppNode *
node_run_sooner(const DppWay *way)
{
	DppNode *source = way->stop->node;

	switch (way->collect.mode)
	{
		case DPP_COLLECT_STREAM:
			/* Once the probe side is known to have a row, the server is sure to build. */
			if (way->timing == DPP_AS_PLANNED || !probes_first(way->host) || way->witness != NULL)
				return NULL;
			return way->timing == DPP_AHEAD ? source->parent : source;
		case DPP_COLLECT_SPOOL:
			/* A nested loop and a merge join start with their outer side anyway. */
			if (way->timing != DPP_AS_PLANNED &&
				(IsA(way->host->plan, HashJoin) || dpp_side_of(source) == INNER_VAR))
				return source;
			return dpp_is_read_whole(source) ? NULL : source;
		case DPP_COLLECT_SECOND_RUN: /* it has nothing that can fail; see find/second_run.c */
		case DPP_COLLECT_WITNESS:
		case DPP_COLLECT_THRESHOLD: /* it only watches */
			return NULL;
	}
	return source;
}

/* Is the filter complete before the target returns its first row? */
static bool
comes_first(const DppWay *way)
{
	return way->timing == DPP_AHEAD || (way->collect.mode == DPP_COLLECT_STREAM &&
										IsA(way->host->plan, HashJoin) && !probes_first(way->host));
}

/* Can it be seen at which moment a node starts? */
bool
dpp_start_is_visible(DppPlanner *planner, DppNode *node)
{
	const DppTraits *traits = dpp_traits(planner, node);

	return dpp_has_effects(planner, traits) || (traits->reads_foreign && dpp_may_write(planner));
}

/*
 * A hash join reads one probe row before it builds, and builds nothing if there
 * is none.  So in
 *
 *	SELECT ... FROM orders JOIN imports ON id = ref::int
 *
 * a bad "ref" is no error while "orders" has no row to offer.  A source may run
 * sooner or further than the server would run it only if nothing in it can fail.
 * Otherwise its filter comes late, and the target takes it up on its way.
 */
DppReason
dpp_rule_order(const DppInquiry *inquiry)
{
	foreach_ptr(DppWay, way, inquiry->ways)
	{
		DppNode *sooner = node_run_sooner(way);

		if ((sooner != NULL || way->witness != NULL || way->collect.mode == DPP_COLLECT_SPOOL) &&
			dpp_start_is_visible(inquiry->planner, way->stop->node))
			return DPP_VOLATILE_SOURCE;
		if (sooner != NULL && dpp_traits(inquiry->planner, sooner)->may_fail)
			return DPP_SOURCE_MAY_FAIL;
		if (comes_first(way))
			continue;
		inquiry->permit->is_late = true;

		/* A gate relies on the filter.  Workers that miss it are only slower, and a witness is a fair bet. */
		if (inquiry->permit->needs_first && (way->witness == NULL || inquiry->permit->gates != NIL))
			return DPP_KEYS_COME_LATE;

		/*
		 * Until its source runs again, a late filter is that of the last run.  At a
		 * join a DppRunFirst withdraws it.  Nothing does for a hashed subquery.
		 */
		if (way->collect.mode == DPP_COLLECT_STREAM && !dpp_is_join(way->host->plan) &&
			way->host->is_rescanned && way->params != NULL)
			return DPP_ROWS_ARE_KEPT;
	}
	return DPP_NO_OBSTACLE;
}

/* Would the server, once it has started the target, read it to its end? */
static bool
reads_all_of_target(const DppInquiry *inquiry)
{
	const DppTarget *target = inquiry->target;
	const DppNode *node = target->site != NULL ? target->site->top : target->reader;

	for (; node->parent != NULL; node = node->parent)
	{
		/* A join's look for its first probe row goes as in the server, if the filter comes later. */
		bool peeks =
			node == inquiry->candidate->start && node->parent == inquiry->candidate->owner ?
				dpp_filters_peek(inquiry) :
				dpp_may_only_peek(node->parent, node);

		if (dpp_exhausts_input(node->parent->plan))
			return true;
		if (peeks || dpp_may_abandon(node->parent, node))
			return false;
	}
	return !node->may_stop_early && !inquiry->planner->may_be_suspended;
}

/*
 * Under SERIALIZABLE a scan has an effect: its predicate lock.  A side that the server might
 * never start, or a second run that reads more than the first, would conflict with writes
 * that the server lets commit.  So would a partition that is skipped, and locked for that,
 * or read on to, where the server stops before it.  Fewer rows on one side of a join can
 * make it read more of the other, or start with the other in its next run.
 */
DppReason
dpp_rule_predicate_locks(const DppInquiry *inquiry)
{
	DppPermit *permit = inquiry->permit;

	permit->widens_reads |= permit->builds_first != NIL || !reads_all_of_target(inquiry) ||
							dpp_may_invent_rows(inquiry->candidate, inquiry->target->route);
	permit->widens_reads |= inquiry->planner->repeats_hash_join;
	for (const DppHop *hop = inquiry->target->route; hop != NULL; hop = hop->above)
		permit->widens_reads |= dpp_other_input(hop->node, hop->child) != NULL;
	foreach_ptr(DppWay, way, inquiry->ways)
		permit->widens_reads |=
			way->run != NULL || way->witness != NULL || node_run_sooner(way) != NULL;
	return permit->widens_reads && !dpp_may_widen_reads() ? DPP_WIDENS_PREDICATE_LOCKS :
															DPP_NO_OBSTACLE;
}

/*
 * Could a filter on this child of a hash join make a later run fail, or move its effects?
 * "moves_build" if it may change in which run the table is built.
 */
static bool
may_upset_later_run(DppPlanner *planner, const DppNode *join, DppNode *child, bool moves_build)
{
	if (!IsA(join->plan, HashJoin) || !join->is_rescanned || bms_is_empty(join->plan->extParam) ||
		!dpp_may_only_peek(join, dpp_child(join, OUTER_VAR)))
		return false;

	DppNode *build = dpp_child(join, INNER_VAR);

	if (bms_is_empty(build->plan->extParam) && (child == build || !moves_build))
		return false;

	/* A probe side without parameters has the same first row in every run, or never has one. */
	bool is_same = bms_is_empty(child->plan->extParam);

	return (child == build ? dpp_traits(planner, build)->may_fail :
							 !is_same && dpp_probing_may_fail(planner, join)) ||
		   dpp_has_effects(planner, dpp_traits(planner, build));
}

/* The traits of all from which a candidate removes rows. */
DppTraits
dpp_start_traits(DppPlanner *planner, const DppCandidate *candidate)
{
	return candidate->site != NULL ? dpp_site_traits(planner, candidate->site) :
									 *dpp_traits(planner, candidate->start);
}

/* May a filter take runs away from a subquery or a loop that must have them all? */
static bool
may_skip_remembered_run(DppPlanner *planner, const DppCandidate *candidate)
{
	return dpp_start_traits(planner, candidate).remembers ||
		   dpp_own_traits(planner, candidate->owner)->remembers ||
		   dpp_expression_traits(planner, (Node *) candidate->discarding).remembers ||
		   (candidate->paced != NULL && dpp_traits(planner, candidate->paced)->remembers);
}

/*
 * Which side a hash join starts with does not follow from the plan alone.  It builds
 * first if its last run had a probe row, and reads the whole probe side if it has kept
 * a table, even an empty one.  A filter can change both.  In
 *
 *	SELECT (SELECT count(*) FROM t JOIN empty USING (k) WHERE t.g = m AND 1 / t.d = 1) FROM months
 *
 * the server reads one row of "t" for the first month that has any.  Had an earlier
 * month built the table, it would read them all.  A filter on "months" can matter too,
 * as it changes which run was the last.
 *
 * A Parallel Hash Join always builds first, but not when its workers are spared.
 */
DppReason
dpp_rule_first_side(const DppInquiry *inquiry)
{
	DppPlanner *planner = inquiry->planner;
	const DppCandidate *candidate = inquiry->candidate;
	bool moves_build = inquiry->target->reader != NULL;

	if (may_skip_remembered_run(planner, candidate))
		return DPP_MAY_FAIL_FURTHER_ON;
	foreach_ptr(DppWay, way, inquiry->ways)
	{
		moves_build |= way->timing != DPP_AS_PLANNED;
		if (way->leader_limit == 0)
			continue;
		for (DppNode *node = inquiry->target->site->top; node != way->host; node = node->parent)
			if (node->parent->plan->parallel_aware && dpp_may_only_peek(node->parent, node) &&
				dpp_probing_may_fail(planner, node->parent))
				return DPP_MAY_FAIL_FURTHER_ON;
	}
	for (const DppHop *hop = inquiry->target->route; hop != NULL; hop = hop->above)
		if (may_upset_later_run(planner, hop->node, hop->child, true))
			return DPP_MAY_FAIL_FURTHER_ON;
	if (candidate->start != candidate->owner &&
		may_upset_later_run(planner, candidate->owner, candidate->start, moves_build))
		return DPP_MAY_FAIL_FURTHER_ON;
	return DPP_NO_OBSTACLE;
}
