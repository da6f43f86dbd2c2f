/*
 * consumer_nodes.c
 *	  Making the DppPrune and DppScan nodes that use a site's conjuncts.
 *
 * A lone sequential scan becomes a DppScan with a sieve of its own.  Otherwise a
 * DppPrune takes the place of the site's top and holds the sieve, which the
 * DppScans below it share:
 *
 *	Append						DppPrune
 *	  Seq Scan on sales_jan		  DppScan on sales_jan
 *	  Index Scan on sales_feb	  Index Scan on sales_feb
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "jit/jit.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"

#include "pg_dpp/executor/prune.h"
#include "pg_dpp/planner/apply.h"
#include "pg_dpp/settings.h"

/* Each partition's expressions are compiled separately, so each must earn this much of the limit. */
#define JIT_SHARE_PER_CHILD 0.1

/* A DppScan with the table, output and qual of another scan. */
CustomScan *
dpp_make_scan(const Scan *original, const DppScanSpec *spec)
{
	CustomScan *node = makeNode(CustomScan);

	node->scan = *original;
	node->scan.plan.type = T_CustomScan;
	node->scan.plan.lefttree = NULL;
	node->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	node->custom_relids = bms_make_singleton((int) original->scanrelid);
	node->methods = &dpp_scan_methods;
	node->custom_private = dpp_spec_pack(&dpp_scan_spec, spec);
	return node;
}

/*
 * The consumers to ask about a conjunct.  For a condition on the partition key alone,
 * a partition's rows say little more than its bounds, and take longer to ask.
 */
static DppConsumerSet
consumers_for(const DppSite *site, const DppConjunctSpec *conjunct)
{
	Bitmapset *columns = dpp_columns_for_facts((Node *) conjunct->expr);
	DppConsumerSet consumers = dpp_site_consumers(site, columns);

	if (conjunct->is_from_scan && !dpp_force && !site->table->is_hashed &&
		bms_is_subset(columns, site->table->key_columns))
		consumers &= dpp_declared_consumers() | ~dpp_consumers_that_skip(DPP_SKIPS_PARTITIONS);
	if (conjunct->is_from_scan && dpp_site_has_brief_runs(site))
		consumers &= ~dpp_consumers_that_skip(DPP_FINDS_BLOCKS);
	return consumers;
}

/* Makes a site's sieve, and says whether DppScans would be of use to it. */
static DppSieveSpec *
make_sieve(DppPlanner *planner, DppSite *site, bool *needs_scans)
{
	DppSieveSpec *spec = palloc(sizeof(DppSieveSpec));

	*spec = (DppSieveSpec){.root = site->root,
						   .first_param = planner->first_param,
						   .may_end_soon = dpp_site_may_end_soon(site),
						   .hides_filters = dpp_has_barrier(planner->scanned),
						   .conjuncts = site->conjuncts,
						   .links = site->links,
						   .remote_columns = dpp_send_to_remotes(planner, site)};
	*needs_scans = false;
	foreach_ptr(DppConjunctSpec, conjunct, site->conjuncts)
	{
		if (conjunct->uses & (DPP_USE_PIECES | DPP_USE_TUPLES))
			spec->consumers |= consumers_for(site, conjunct);

		/* A DppScan notices in mid-partition that a subquery's result has become known. */
		*needs_scans |=
			(conjunct->uses & DPP_USE_ROWS) ||
			(dpp_exec_params((Node *) conjunct->expr) != NULL && !dpp_site_has_brief_runs(site));
	}
	*needs_scans |= spec->consumers & (dpp_consumers_that_skip(DPP_SKIPS_BLOCKS) |
									   dpp_consumers_that_skip(DPP_FINDS_BLOCKS));
	if (site->sort_key != NULL)
		spec->consumers |= dpp_site_consumers(site, dpp_columns_read((Node *) site->sort_key)) &
						   dpp_consumers_that_skip(DPP_SKIPS_PARTITIONS);
	return spec;
}

/* Puts a DppScan in the place of a member's scan. */
static void
replace_scan(DppNode *member, DppScanSpec *spec)
{
	while (member->plan != &dpp_member_scan(member)->plan)
		member = linitial(member->children);
	spec->is_partial = member->plan->parallel_aware;
	spec->is_streamed = true;
	for (const DppNode *above = member->parent; above != NULL; above = above->parent)
		spec->is_streamed &= !dpp_reads_all_input_first(above->plan);

	CustomScan *scan = dpp_make_scan((Scan *) member->plan, spec);

	scan->scan.plan.qual = dpp_scan_quals((Scan *) member->plan);

	/* A bitmap scan's index scan stays as the child.  Each participant makes its own bitmap. */
	if (IsA(member->plan, BitmapHeapScan))
	{
		outerPlan(scan) = outerPlan(member->plan);
		castNode(BitmapIndexScan, outerPlan(scan))->isshared = false;
		scan->flags = 0;
	}

	/* Only such a node gets shared memory, which it needs for its counters. */
	scan->scan.plan.parallel_aware |= spec->sieve != NULL && member->is_parallel;
	*member->link = &scan->scan.plan;
}

/* What a node is expected to cost in all its runs, with its filters. */
static Cost
cost_left(const DppNode *node)
{
	Cost cost = node->plan->total_cost;

	foreach_ptr(DppSite, site, node->sites)
		cost -= site->cost * site->removed_share;
	return Max(cost, 0) * node->loops;
}

/* The scan of a child that is a member, or NULL.  It is none if a producer now stands above it. */
static Scan *
scan_of_child(const DppNode *child)
{
	Plan *plan = *child->link;

	if (child->sieve == 0)
		return NULL;
	while (dpp_is_part_of_member(plan))
		plan = outerPlan(plan);
	return ((Scan *) plan)->scanrelid != 0 ? (Scan *) plan : NULL;
}

/* All that a member compiles when it is initialized. */
static Node *
expressions_of(const DppNode *child, Scan *scan)
{
	List *exprs = dpp_scan_quals(scan);

	if (IsA(scan, IndexScan))
		exprs = lappend(exprs, ((IndexScan *) scan)->indexorderbyorig);
	else if (IsA(scan, IndexOnlyScan))
		exprs = lappend(exprs, ((IndexOnlyScan *) scan)->indexorderby);
	else if (IsA(scan, TidRangeScan))
		exprs = lappend(exprs, ((TidRangeScan *) scan)->tidrangequals);
	for (Plan *plan = *child->link; plan != NULL; plan = outerPlan(plan))
	{
		exprs = lappend(lappend(exprs, plan->targetlist), plan->qual);
		if (IsA(plan, Result))
			exprs = lappend(exprs, ((Result *) plan)->resconstantqual);
	}
	return (Node *) exprs;
}

/* The types and collations, other than the built-in ones, that a member's expressions have. */
typedef struct Named
{
	Index varno;
	List *of_columns; /* which the lock on its table keeps */
	List *others;
} Named;

static List *
with_object(List *objects, Oid object)
{
	return object >= FirstUnpinnedObjectId ? list_append_unique_oid(objects, object) : objects;
}

/* Only these nodes bring in a type.  A member that calls a function of such a type never waits. */
static bool
find_named(Node *node, void *arg)
{
	Named *named = arg;

	if (node == NULL)
		return false;
	if (IsA(node, Var) &&
		(((Var *) node)->varno == (int) named->varno || ((Var *) node)->varno == INDEX_VAR))
		named->of_columns =
			with_object(with_object(named->of_columns, exprType(node)), exprCollation(node));
	else if (IsA(node, Const) || IsA(node, Param) || IsA(node, RelabelType) || IsA(node, RowExpr) ||
			 IsA(node, ArrayExpr) || IsA(node, ArrayCoerceExpr) || IsA(node, FieldSelect))
		named->others =
			with_object(with_object(named->others, exprType(node)), exprCollation(node));
	return expression_tree_walker(node, find_named, arg);
}

/* Does a member name a type or a collation that no column of it has, and that could thus be dropped? */
static bool
names_droppable(const DppNode *child, Scan *scan)
{
	Named named = {.varno = scan->scanrelid};

	find_named(expressions_of(child, scan), &named);
	foreach_oid(object, named.others)
		if (!list_member_oid(named.of_columns, object) &&
			!list_member_oid(named.of_columns, get_element_type(object)))
			return true;
	return false;
}

/*
 * Does a member's initialization concern more than itself?  A subquery shares its state
 * with the rest of the plan, and a foreign data wrapper may do anything at that point.
 * executor/current_of.c must find a Tid Scan when the query starts.
 */
static bool
has_ties(const DppPlanner *planner, const DppNode *child, Scan *scan)
{
	if (IsA(scan, ForeignScan) || IsA(scan, SampleScan) || IsA(scan, TidScan))
		return true;
	if (planner->stmt->subplans == NIL)
		return false;
	for (Plan *plan = *child->link; plan != NULL; plan = outerPlan(plan))
		if (plan->initPlan != NIL)
			return true;
	return contain_subplans(expressions_of(child, scan));
}

/* A scan that participants share must be there when the leader sets up their memory. */
static DppWaiting
waiting_of(const DppPlanner *planner, const DppNode *child, Scan *scan)
{
	if (scan == NULL || has_ties(planner, child, scan))
		return DPP_NEVER_WAITS;
	if (!scan->plan.parallel_aware)
		return DPP_WAITS;

	bool is_sequential =
		IsA(scan, SeqScan) ||
		(IsA(scan, CustomScan) && ((CustomScan *) scan)->methods == &dpp_scan_methods &&
		 outerPlan(scan) == NULL);

	return is_sequential && *child->link == &scan->plan ? DPP_WAITS_IN_WORKER : DPP_NEVER_WAITS;
}

/*
 * Lists the children of the node that a DppPrune will stand for.  Returns the
 * members' tables, so that EXPLAIN gives them the same aliases whether or not they
 * were initialized.
 */
static Bitmapset *
describe_children(const DppPlanner *planner, DppNode *node, DppPruneSpec *prune, bool may_wait)
{
	Bitmapset *relids = NULL;

	foreach_ptr(DppNode, child, node->sieve != 0 ? list_make1(node) : node->children)
	{
		Scan *scan = scan_of_child(child);

		prune->child_sieve = lappend_int(prune->child_sieve, scan != NULL ? child->sieve - 1 : -1);
		prune->child_parent = lappend_oid(prune->child_parent, child->partition_of);
		prune->child_waits = lappend_int(
			prune->child_waits, may_wait ? waiting_of(planner, child, scan) : DPP_NEVER_WAITS);
		if (scan == NULL)
			continue;
		relids = bms_add_member(relids, (int) scan->scanrelid);
		prune->names_droppable = prune->names_droppable || names_droppable(child, scan);
	}
	return relids;
}

/*
 * Might a shard be spared by waiting for a connection that another Append holds?  Pruning that
 * one would free the connection, and so would initializing the other late.
 */
static bool
may_be_spared_by_rival(const DppPlanner *planner, const DppNode *node)
{
	foreach_ptr(DppNode, other, planner->nodes)
		if (other != node && dpp_is_async_append(other->plan) &&
			(dpp_may_be_left(node) || dpp_may_be_left(other)))
			return true;
	return false;
}

/*
 * If the shards' rows came later than the server has them, might something fail where those would have
 * been enough?  It takes them after each synchronous child, and at a rescan has some at once.
 * "first" is the number of synchronous children that come before them in any case.
 */
static bool
may_fail_before_shards(DppPlanner *planner, const DppNode *node, int first)
{
	int count = 0;
	bool may_fail = false;

	foreach_ptr(DppNode, child, node->children)
		if ((node->is_rescanned || !child->plan->async_capable) && ++count > first)
			may_fail |= dpp_may_be_left(node) && !child->plan->async_capable &&
						dpp_traits(planner, child)->may_fail;
	foreach_ptr(DppSite, site, count > first ? node->sites : NIL)
		may_fail |= !dpp_may_shuffle_site(planner, site);
	return may_fail;
}

/*
 * The server asks the shards first, and reads its first synchronous child before it takes their
 * rows.  If that child cannot run beside them, or its rows may be all that is wanted, they go
 * last.  Either way some shard would be asked at another moment, and in a statement that writes it
 * would get other rows.
 *
 * An asynchronous child may be initialized twice, and an InitPlan of its must not run twice.
 * It is also initialized late, which "may_wait" may forbid.  Of one that is no member, such as a
 * join that runs on its server, neither is known to be safe.
 */
static DppAsyncTurn
choose_async_turn(DppPlanner *planner, const DppNode *node, List *waits, bool may_wait)
{
	DppAsyncTurn turn = DPP_ASYNC_FIRST;

	if (!dpp_is_async_append(node->plan))
		return turn;
	if (may_be_spared_by_rival(planner, node) ||
		(node->is_rescanned && may_fail_before_shards(planner, node, 0)))
		return DPP_ASYNC_AS_PLANNED;
	foreach_ptr(DppNode, child, node->children)
	{
		bool is_async = child->plan->async_capable;

		if ((is_async && (!may_wait || child->sieve == 0 || child->plan->initPlan != NIL)) ||
			(planner->may_write && !is_async))
			return DPP_ASYNC_AS_PLANNED;
		if (!is_async && (node->may_stop_early ||
						  list_nth_int(waits, foreach_current_index(child)) != DPP_WAITS))
			turn = DPP_ASYNC_LAST;
	}
	return turn == DPP_ASYNC_LAST && may_fail_before_shards(planner, node, 1) ?
			   DPP_ASYNC_AS_PLANNED :
			   turn;
}

/* Puts a DppPrune in the place of an Append or a Merge Append, or above a single scan. */
static void
add_prune(DppPlanner *planner, DppNode *node, DppPruneSpec *prune, bool may_wait)
{
	Bitmapset *relids = describe_children(planner, node, prune, may_wait);
	const DppSite *site = linitial(node->sites);
	bool is_limit_known;
	bool has_only_members =
		list_length(node->sites) == 1 && !list_member_int(prune->child_sieve, -1);

	prune->reorder = IsA(node->plan, Append) && has_only_members && site->reorder;
	prune->sort_key = has_only_members ? site->sort_key : NULL;
	prune->row_limit = dpp_is_append(node->plan) ? dpp_row_limit(node, &is_limit_known) : NIL;
	prune->async_turn = choose_async_turn(planner, node, prune->child_waits, may_wait);
	prune->may_write = planner->may_write;
	prune->is_read_whole = dpp_is_read_whole(node);
	prune->may_stop_early = dpp_may_be_left(node);
	prune->skips_jit =
		cost_left(node) / list_length(prune->child_sieve) < JIT_SHARE_PER_CHILD * jit_above_cost;

	if (IsA(node->plan, Append))
		relids = bms_add_members(relids, ((Append *) node->plan)->apprelids);
	else if (IsA(node->plan, MergeAppend))
		relids = bms_add_members(relids, ((MergeAppend *) node->plan)->apprelids);
	foreach_ptr(DppSieveSpec, sieve, prune->sieves)
		relids = bms_add_member(relids, (int) sieve->root);

	CustomScan *wrapper =
		dpp_wrap(planner, node->link, &dpp_prune_methods, dpp_spec_pack(&dpp_prune_spec, prune));

	/* Only such a node gets shared memory, which it needs for its counters. */
	wrapper->scan.plan.parallel_aware = node->is_parallel;
	wrapper->custom_relids = relids;
}

/* Gives each site of which the node is the top a sieve, and the nodes that use it. */
void
dpp_add_consumer_nodes(DppPlanner *planner, DppNode *node)
{
	DppPruneSpec prune = {.param = -1};
	bool may_wait = true;

	/* A scan that waits would find a right revoked, or a domain constrained, since the start. */
	foreach_ptr(DppSite, site, node->sites)
		may_wait &= !dpp_site_traits(planner, site).checks_at_start;

	foreach_ptr(DppSite, site, node->sites)
	{
		if (site->conjuncts == NIL && site->sort_key == NULL)
			continue;

		bool needs_scans;
		DppSieveSpec *sieve = make_sieve(planner, site, &needs_scans);
		DppScanSpec scan = {.prune_sieve = list_length(prune.sieves), .reorder = site->reorder};

		if (IsA(node->plan, SeqScan) || (needs_scans && dpp_is_worth_replacing(site, node->plan)))
		{
			scan.sieve = sieve;
			scan.parent = dpp_member_parent(planner, node);
			replace_scan(node, &scan);
			return;
		}

		if (prune.param < 0)
			prune.param = dpp_new_params(planner, list_make1_oid(INTERNALOID));
		scan.prune_param = prune.param;
		prune.sieves = lappend(prune.sieves, sieve);
		foreach_ptr(DppNode, member, site->members)
		{
			member->sieve = list_length(prune.sieves);
			member->partition_of = dpp_member_parent(planner, member);
			if (needs_scans && dpp_is_worth_replacing(site, &dpp_member_scan(member)->plan))
				replace_scan(member, &scan);
		}
	}
	if (prune.sieves != NIL)
		add_prune(planner, node, &prune, may_wait);
}
