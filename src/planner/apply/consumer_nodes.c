/*
 * consumer_nodes.c
 *	  Making the DppPrune and DppScan nodes that use a site's conjuncts.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "jit/jit.h"

#include "pg_dpp/executor/prune.h"
#include "pg_dpp/planner.h"

/* Each partition's expressions are compiled separately, so each must earn this much of the limit. */
#define JIT_SHARE_PER_CHILD 0.1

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

static DppSieveSpec *
make_sieve(DppPlanner *planner, DppSite *site, bool *needs_scans)
{
	DppSieveSpec *spec = palloc(sizeof(DppSieveSpec));

	*spec =
		(DppSieveSpec){site->root,		planner->first_param, 0,
					   site->conjuncts, site->links,		  dpp_send_to_remotes(planner, site)};
	*needs_scans = false;
	foreach_ptr(DppConjunctSpec, conjunct, site->conjuncts)
	{
		if (conjunct->uses & (DPP_USE_PIECES | DPP_USE_TUPLES))
			spec->consumers |= dpp_site_consumers(site, dpp_columns_read((Node *) conjunct->expr));

		/* A DppScan notices in mid-partition that a subquery's result has become known. */
		*needs_scans |=
			(conjunct->uses & DPP_USE_ROWS) || dpp_exec_params((Node *) conjunct->expr) != NULL;
	}
	*needs_scans |= spec->consumers & dpp_consumers_that_skip(DPP_SKIPS_BLOCKS);
	return spec;
}

static void
replace_scan(DppNode *member, DppScanSpec *spec)
{
	while (member->plan != &dpp_member_scan(member)->plan)
		member = linitial(member->children);
	spec->is_partial = member->plan->parallel_aware;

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

/*
 * Workers that share each partition need no Parallel Append, and can then all
 * begin with the most promising one.
 */
static bool
can_reorder_children(DppNode *node)
{
	Append *append = (Append *) node->plan;

	if (!IsA(append, Append) || list_length(node->sites) != 1 ||
		!((DppSite *) linitial(node->sites))->reorder)
		return false;
	if (append->plan.parallel_aware && append->first_partial_plan == 0)
		append->plan.parallel_aware = false;
	return !append->plan.parallel_aware;
}

static Cost
cost_left(const DppNode *node)
{
	Cost cost = node->plan->total_cost;

	foreach_ptr(DppSite, site, node->sites)
		cost -= site->cost * site->removed_share;
	return Max(cost, 0) * node->loops;
}

void
dpp_add_consumer_nodes(DppPlanner *planner, DppNode *node)
{
	DppPruneSpec prune = {.param = -1};

	foreach_ptr(DppSite, site, node->sites)
	{
		if (site->conjuncts == NIL)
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
	if (prune.sieves == NIL)
		return;

	foreach_ptr(DppNode, child, node->sieve != 0 ? list_make1(node) : node->children)
	{
		if (child->sieve == 0)
			continue;
		prune.child_ids = lappend_int(prune.child_ids, child->plan->plan_node_id);
		prune.child_sieve = lappend_int(prune.child_sieve, child->sieve - 1);
		prune.child_parent = lappend_oid(prune.child_parent, child->partition_of);
	}
	prune.reorder = can_reorder_children(node);
	prune.skips_jit =
		cost_left(node) / list_length(prune.child_ids) < JIT_SHARE_PER_CHILD * jit_above_cost;

	CustomScan *wrapper =
		dpp_wrap(planner, node->link, &dpp_prune_methods, dpp_spec_pack(&dpp_prune_spec, &prune));

	wrapper->scan.plan.parallel_aware = node->is_parallel;
	foreach_ptr(DppSieveSpec, sieve, prune.sieves)
		wrapper->custom_relids = bms_add_member(wrapper->custom_relids, (int) sieve->root);
}
