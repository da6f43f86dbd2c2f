/*
 * timing.c
 *	  The rules on when things run, and on how far and how often.
 *
 * The server runs no more of a plan than it needs, and a query may rely on that
 * without knowing.  A filter must not make anything that can fail run where it
 * would not have, and must not outlive the keys that it was made from.
 *
 * For example, a hash join with no probe row builds nothing.  So in
 *
 *	SELECT ... FROM orders JOIN imports ON id = ref::int
 *
 * a bad "ref" is no error while "orders" is empty, and the build may not come first.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "pg_dpp/planner/changes.h"
#include "pg_dpp/planner/isolation.h"
#include "pg_dpp/planner/legality.h"

static bool
probes_first(const DppNode *join)
{
	return dpp_may_probe_first(join->plan) && !dpp_changes(join)->builds_first;
}

/* May this hash join read one row of this child, find its build empty, and read no more? */
static bool
may_only_peek(const DppNode *node, const DppNode *child)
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

	if (candidate->start == candidate->owner || !may_only_peek(candidate->owner, candidate->start))
		return false;
	foreach_ptr(DppWay, way, inquiry->ways)
		if (way->timing == DPP_WHEN_DUE || way->run != NULL)
			return true;
	return inquiry->target->reader != NULL;
}

/* Is the node read to its end?  "by_top" is the answer for the top of a plan. */
static bool
is_read_to_end(const DppNode *node, bool by_top)
{
	for (; node->parent != NULL; node = node->parent)
	{
		if (dpp_reads_all_input_first(node->parent->plan) || IsA(node->parent->plan, ModifyTable))
			return true;
		if (dpp_may_abandon(node->parent, node) || may_only_peek(node->parent, node))
			return false;
	}
	return by_top;
}

/* Once it is started, is the node read to its end?  Any client may stop after one row. */
bool
dpp_is_read_whole(const DppNode *node)
{
	/* These have done all their work by their first row. */
	return IsA(node->plan, Sort) ||
		   (IsA(node->plan, Agg) && ((Agg *) node->plan)->aggstrategy == AGG_PLAIN) ||
		   is_read_to_end(node, false);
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
				may_only_peek(node->parent, node);

		if (dpp_reads_all_input_first(node->parent->plan) || IsA(node->parent->plan, ModifyTable))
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
		!may_only_peek(join, dpp_child(join, OUTER_VAR)))
		return false;

	DppNode *build = dpp_child(join, INNER_VAR);

	if (bms_is_empty(build->plan->extParam) && (child == build || !moves_build))
		return false;

	/* A probe side without parameters has the same first row in every run, or never has one. */
	bool is_same = child != build && bms_is_empty(child->plan->extParam);

	return (!is_same && dpp_traits(planner, child)->may_fail) ||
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
			if (node->parent->plan->parallel_aware && may_only_peek(node->parent, node) &&
				dpp_traits(planner, node)->may_fail)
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

/* Can something fail if a node is read further, given whether it can below the hop's child? */
static bool
may_fail_further_on(DppPlanner *planner, const DppHop *hop, bool may_fail_below)
{
	DppNode *node = hop->node;

	/* By its first row such a node has read all that there is. */
	if (dpp_reads_all_input_first(node->plan))
		return !IsA(node->plan, Sort) && dpp_own_traits(planner, node)->may_fail;
	if (may_fail_below || dpp_own_traits(planner, node)->may_fail)
		return true;
	if (dpp_is_join(node->plan))
		return dpp_traits(planner, dpp_child(node, dpp_other_side(dpp_side_of(hop->child))))
			->may_fail;
	return list_length(node->children) > 1 && dpp_traits(planner, node)->may_fail;
}

/* May the owner itself stop reading the candidate's start, where a filter would let it read on? */
static bool
owner_may_stop(const DppInquiry *inquiry)
{
	const DppCandidate *candidate = inquiry->candidate;

	return dpp_filters_peek(inquiry) ||
		   (candidate->start != candidate->owner && IsA(candidate->owner->plan, MergeJoin));
}

/* May the node fetch rows from a child that come after the one which it then returns? */
bool
dpp_reads_ahead(const DppNode *node)
{
	const Plan *plan = node->plan;

	/* A worker reads on until it has a row to send.  There are none unless the client takes all. */
	if (dpp_is_gather(plan))
		return node->may_stop_early || !is_read_to_end(node, true);
	return IsA(plan, Agg) || IsA(plan, WindowAgg) || IsA(plan, SetOp) ||
		   IsA(plan, IncrementalSort) || IsA(plan, MergeAppend) || IsA(plan, MergeJoin);
}

/*
 * A merge join stops reading one side at the first row beyond the end of the
 * other.  If a filter removes that row, the scan goes on to find another, and
 * evaluates its conditions on rows that the server never reaches.  The same goes
 * for any node that may stop reading a child.  A hash join only does when it has
 * peeked at its probe side, so it can be made to build first instead.
 *
 * It also goes for a node that reads ahead, when something above it stops early.  In
 *
 *	SELECT ... FROM (SELECT k, count(*) FROM t WHERE 1 / d = 1 GROUP BY k) g JOIN w USING (k) LIMIT 1
 *
 * a sorted grouping ends its group at the next row, which is far off under a filter.
 */
DppReason
dpp_rule_unread_rows(const DppInquiry *inquiry)
{
	DppPlanner *planner = inquiry->planner;
	const DppCandidate *candidate = inquiry->candidate;
	const DppTarget *target = inquiry->target;

	/* A scan's own conditions discard the same rows before any node above it sees them. */
	bool site_reads_ahead =
		target->site != NULL && candidate->site == NULL && dpp_reads_ahead(target->site->top);

	if (target->route == NULL && !site_reads_ahead && !owner_may_stop(inquiry))
		return DPP_NO_OBSTACLE;

	bool may_fail =
		dpp_traits(planner, target->site != NULL ? target->site->top : target->reader)->may_fail;
	bool may_fail_ahead = may_fail && site_reads_ahead;

	for (const DppHop *hop = target->route; hop != NULL; hop = hop->above)
	{
		if (may_fail && hop->child->parent == hop->node)
		{
			bool only_peeks = may_only_peek(hop->node, hop->child);

			if (only_peeks ? dpp_traits(planner, dpp_child(hop->node, INNER_VAR))->may_fail :
							 dpp_may_abandon(hop->node, hop->child))
				return DPP_MAY_FAIL_FURTHER_ON;
			if (only_peeks)
				inquiry->permit->builds_first = lappend(inquiry->permit->builds_first, hop->node);
		}
		may_fail_ahead = !dpp_reads_all_input_first(hop->node->plan) &&
						 (may_fail_ahead || (may_fail && dpp_reads_ahead(hop->node)));
		may_fail = may_fail_further_on(planner, hop, may_fail);
	}
	if (may_fail_ahead && (!dpp_is_read_whole(candidate->owner) ||
						   (candidate->start != candidate->owner &&
							dpp_may_abandon(candidate->owner, candidate->start))))
		return DPP_MAY_FAIL_FURTHER_ON;
	return may_fail && owner_may_stop(inquiry) ? DPP_MAY_FAIL_FURTHER_ON : DPP_NO_OBSTACLE;
}

/* A join whose inner side is unique by its hash or merge keys alone has no second row to try. */
static bool
has_equality(const List *conditions)
{
	foreach_ptr(Expr, condition, conditions)
		if (IsA(condition, OpExpr) && get_mergejoin_opfamilies(((OpExpr *) condition)->opno) != NIL)
			return true;
	return false;
}

/* Does a join try this child's rows only until one matches, by a condition that can fail? */
static bool
may_fail_on_later_partner(DppPlanner *planner, const DppNode *node, const DppNode *child)
{
	const Join *join = (const Join *) node->plan;

	if (!dpp_is_join(node->plan) || join->joinqual == NIL)
		return false;

	bool stops = dpp_side_of(child) == OUTER_VAR ?
					 join->jointype == JOIN_RIGHT_SEMI :
					 join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI ||
						 (join->inner_unique && has_equality(join->joinqual));

	return stops && dpp_expression_traits(planner, (Node *) join->joinqual).may_fail;
}

/*
 * A semi join stops at a row's first match.  In
 *
 *	... FROM orders o WHERE EXISTS (SELECT FROM lines l WHERE l.id = o.id AND o.total / l.quantity > 5)
 *
 * a second line without a quantity is no error.  It would be if a filter removed the first
 * line and then paused, or if a smaller hash table had the two in another order.
 */
DppReason
dpp_rule_first_match(const DppInquiry *inquiry)
{
	const DppCandidate *candidate = inquiry->candidate;

	for (const DppHop *hop = inquiry->target->route; hop != NULL; hop = hop->above)
		if (may_fail_on_later_partner(inquiry->planner, hop->node, hop->child))
			return DPP_MAY_FAIL_FURTHER_ON;

	/* A loop's own filter removes only rows that match nothing, and leaves the rest in order. */
	return candidate->start != candidate->owner && !IsA(candidate->owner->plan, NestLoop) &&
				   may_fail_on_later_partner(inquiry->planner, candidate->owner, candidate->start) ?
			   DPP_MAY_FAIL_FURTHER_ON :
			   DPP_NO_OBSTACLE;
}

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
	if (target->site != NULL && target->site->has_sorts)
		add_keeper(&keepers, dpp_member_scan(target->site->example)->plan.extParam);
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
