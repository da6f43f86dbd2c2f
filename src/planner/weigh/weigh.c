/*
 * weigh.c
 *	  Gathering the figures for formula.c, and saying why a filter is of no use.
 *
 * This step is given only what legality/ has permitted.  It can narrow a permit,
 * as when nothing at the target could use intervals, and never widens one.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "pg_dpp/executor/narrow.h"
#include "pg_dpp/planner/changes.h"
#include "pg_dpp/planner/formula.h"
#include "pg_dpp/planner/isolation.h"
#include "pg_dpp/planner/weigh.h"
#include "pg_dpp/settings.h"

/* Sending keys and testing them on another server repays only a filter that passes less. */
#define REMOTE_SHARE 0.5

/* The share of a table that a condition without filters is taken to skip. */
#define CONDITION_SHARE 0.5

/* An index is expected to repay scattered keys only if they pass less than this. */
#define SEARCHED_SHARE 0.1

/* So few keys are sorted for an index all the same, as their share may have been misjudged. */
#define FEW_KEYS 1024

/* Testing a row of an index scan costs as much as this many operators. */
#define INDEX_ROW_TEST_COST 2

/* Collecting one row, in multiples of cpu_operator_cost. */
#define INTEGER_KEY_COST 0.5
#define OTHER_KEY_COST 4
#define FORMULA_COST 40
#define SPOOL_COST 4

/* Costs and rows below a Gather are one participant's. */
static double
participants(DppPlanner *planner, DppNode *node)
{
	return node->workers > 1 && dpp_traits(planner, node)->is_partial ? node->workers : 1;
}

/* "target" may be NULL. */
static DppKeyEstimate
estimate_keys(DppPlanner *planner, const DppWanted *filter, const DppWay *way,
			  const DppTarget *target)
{
	const DppStop *origin = way->stop->origin;
	DppKeyFigures figures = {
		.rows = way->rows, .are_ranges = filter->is_formula, .is_threshold = filter->ranking != 0};

	if (filter->is_formula || figures.is_threshold)
		return dpp_estimate_keys(&figures);
	if (way->run == NULL)
		figures.rows *= participants(planner, way->stop->node);
	if (target != NULL && dpp_is_match((Node *) target->original))
		figures.target_distinct =
			dpp_distinct_values(target->site->table, dpp_match(target->original).key);
	if (origin == NULL || list_length(origin->columns) != 1)
		return dpp_estimate_keys(&figures);

	DppSite *source = origin->site;
	Var *column = (Var *) dpp_strip_relabel(linitial(origin->columns));

	dpp_site_describe(planner, source);
	figures.source_distinct = dpp_distinct_values(source->table, (Expr *) column);
	if (figures.source_distinct <= 0)
		return dpp_estimate_keys(&figures);
	figures.source_tuples = source->table->tuples;
	figures.correlation = dpp_column_correlation(source->table, column->varattno);

	/* A join above the source's scan may repeat its rows, but adds no key. */
	if (way->stop != origin && source->top->loops <= way->stop->node->loops)
		figures.rows = Min(figures.rows, source->rows * participants(planner, source->top));
	return dpp_estimate_keys(&figures);
}

/* The share of a target's rows that a filter is expected to pass.  "target" may be NULL. */
double
dpp_pass_share(DppPlanner *planner, const DppWanted *filter, const DppWay *way,
			   const DppTarget *target)
{
	return estimate_keys(planner, filter, way, target).share;
}

/* Several filters in one conjunct are alternatives. */
static DppKeyEstimate
estimate_all_keys(DppPlanner *planner, const DppTarget *target, const DppOption *option)
{
	DppKeyEstimate all = {.is_clustered = true};

	if (option->ways == NIL)
		return (DppKeyEstimate){
			.keys = 1, .share = CONDITION_SHARE, .is_clustered = true, .is_restricted = true};
	for (int i = 0; i < list_length(option->ways); i++)
		all = dpp_either_keys(all, estimate_keys(planner, list_nth(target->candidate->filters, i),
												 list_nth(option->ways, i), target));
	return all;
}

/* Is there something in the conjunct that a DppScan can test in the page? */
static bool
can_test_rows(const DppTarget *target)
{
	foreach_ptr(DppAtom, atom, dpp_atoms(target->conjunct))
	{
		/* The user has asked for a hint to be tested. */
		if (target->candidate->filters == NIL && target->candidate->site != NULL)
			return true;
		if ((atom->kind == DPP_ATOM_MATCH || target->candidate->filters == NIL) &&
			atom->term != NULL && dpp_term_is_cheap(atom->term))
			return true;
	}
	return false;
}

/* How often the target's scan runs for each time that the filter is made. */
static double
runs_per_filter(const DppTarget *target)
{
	const DppNode *top = target->site->top;

	if (target->candidate->filters == NIL)
		return top->loops;
	return Max(top->loops / target->candidate->owner->loops, 1) * top->share;
}

/* The consumers that could skip something by the conjunct, and that the server does not outdo. */
static DppConsumerSet
find_consumers(const DppPlanner *planner, const DppTarget *target, const DppPermit *permit,
			   DppBenefit *benefit)
{
	const DppCandidate *candidate = target->candidate;
	const DppSite *site = target->site;
	Bitmapset *columns = dpp_table_bounded_columns(site->table, target->conjunct);
	DppConsumerSet consumers = dpp_site_consumers(site, columns);
	DppConsumerSet for_blocks =
		dpp_consumers_of(site->table, columns) & dpp_consumers_that_skip(DPP_SKIPS_BLOCKS);

	/*
	 * A bitmap scan reads its blocks in their order.  For a threshold a DppScan does better,
	 * unless its predicate lock on the whole table would make transactions fail.  In a recheck
	 * it would also read the blocks that the bitmap leaves out, where a condition may fail.
	 */
	if (candidate->may_reorder && site->bitmap_rows > 0 && for_blocks != 0 &&
		!site->top->is_rescanned && dpp_may_widen_reads() && !dpp_may_recheck(planner->stmt))
	{
		benefit->replaces_bitmaps = true;
		consumers |= for_blocks;
	}

	/* A remote query is sent once, with the keys that are known then. */
	if (permit->is_late || !candidate->producer->is_final)
		consumers &= ~dpp_consumers_that_skip(DPP_SKIPS_REMOTE_ROWS);
	return consumers & ~candidate->redundant;
}

/* The consumers that search an index, if it is unlikely that they will. */
static DppConsumerSet
unlikely_searches(DppKeyEstimate keys)
{
	if (dpp_force || keys.is_clustered || keys.share <= SEARCHED_SHARE)
		return 0;
	return dpp_consumers_that_skip(DPP_FINDS_BLOCKS) | dpp_consumers_that_skip(DPP_SKIPS_ENTRIES);
}

/* The rows of index scans that are worth testing: a join rejects a row as fast as we do. */
static double
tested_index_rows(const DppTarget *target)
{
	const DppSite *site = target->site;
	Cost tests = site->rows * runs_per_filter(target) * INDEX_ROW_TEST_COST * cpu_operator_cost;

	if (target->candidate->filters == NIL)
		return 0;
	return dpp_force || (target->candidate->producer->is_final &&
						 target->work * site->top->share >= tests) ?
			   site->index_rows :
			   0;
}

/* What the consumers would ask of the conjunct.  Pairs of keys serve a key of several columns. */
static int
find_uses(const DppTarget *target, DppConsumerSet consumers, double tested_rows)
{
	const DppTable *table = target->site->table;
	List *filters = target->candidate->filters;

	if (filters == NIL || !dpp_is_tuple_match(((DppWanted *) linitial(filters))->match))
		return (consumers != 0 ? DPP_USE_PIECES : 0) |
			   (tested_rows > 0 && can_test_rows(target) ? DPP_USE_ROWS : 0);

	Bitmapset *columns =
		bms_intersect(dpp_columns_read((Node *) target->conjunct), table->key_columns);

	return (consumers & DPP_BOUNDS_CONSUMER) && table->has_composite_key &&
				   bms_membership(columns) == BMS_MULTIPLE ?
			   DPP_USE_TUPLES :
			   0;
}

/* Why no consumer can use the conjunct. */
static DppReason
why_nothing_is_skipped(const DppTarget *target)
{
	const DppSite *site = target->site;
	Bitmapset *columns = dpp_columns_read((Node *) target->conjunct);

	if (dpp_site_consumers(site, columns) & target->candidate->redundant)
		return DPP_SERVER_SKIPS_ALREADY;
	if (bms_overlap(columns, site->table->key_columns) && !enable_partition_pruning)
		return DPP_PRUNING_IS_OFF;
	return site->table->hides_rows ? DPP_HIDDEN_ROWS : DPP_NOTHING_TO_SKIP;
}

static DppSiteFigures
site_figures(const DppTarget *target, const DppOption *option, DppConsumerSet consumers,
			 double tested_rows)
{
	const DppSite *site = target->site;
	const DppCandidate *candidate = target->candidate;
	DppConsumerSet remote = dpp_consumers_that_skip(DPP_SKIPS_REMOTE_ROWS);
	DppSiteFigures figures = {
		.partitions = list_length(site->members),
		.cost = site->cost,
		.rows = site->rows,
		.tested_rows = tested_rows,
		.runs = runs_per_filter(target),
		.work_above = target->work * site->top->share,
		.row_cost = cpu_tuple_cost,
		.has_bounds = consumers & dpp_declared_consumers(),
		.is_hashed = site->table->is_hashed,
		.is_only_hashed = site->table->is_hashed && list_length(site->table->keys) == 1,
		.has_ranges = consumers & ~dpp_declared_consumers() & ~remote & ~dpp_learned_consumers(),
		.may_learn = consumers & dpp_learned_consumers(),
		.is_remote = consumers & remote};

	if (option->is_reserve)
		figures.work_above =
			candidate->work * site->top->share * site->rows / candidate->start->plan->plan_rows;
	return figures;
}

/* What a permitted candidate is worth at one target. */
DppBenefit
dpp_weigh(DppPlanner *planner, const DppTarget *target, const DppOption *option,
		  const DppPermit *permit)
{
	const DppCandidate *candidate = target->candidate;
	const DppSite *site = target->site;
	DppBenefit benefit = {0};

	Assert(permit->obstacle == DPP_NO_OBSTACLE);
	if (target->conjunct == NULL ||
		(candidate->filters != NIL && dpp_match_filters(target->conjunct) == NIL))
		return (DppBenefit){.drawback = DPP_KEY_NOT_UNDERSTOOD};

	DppConsumerSet consumers = find_consumers(planner, target, permit, &benefit);
	double tested_rows =
		site->sequential_rows + tested_index_rows(target) +
		(benefit.replaces_bitmaps && !site->replaces_bitmaps ? site->bitmap_rows : 0);

	if (consumers == 0 && tested_rows == 0)
		return (DppBenefit){.drawback = why_nothing_is_skipped(target)};

	DppKeyEstimate keys = estimate_all_keys(planner, target, option);
	DppConsumerSet likely = consumers & ~unlikely_searches(keys);

	benefit.uses =
		permit->uses & find_uses(target, keys.keys <= FEW_KEYS ? consumers : likely, tested_rows);
	if (benefit.uses == 0)
		return (DppBenefit){.drawback = why_nothing_is_skipped(target)};

	DppSiteFigures figures =
		site_figures(target, option, (benefit.uses & ~DPP_USE_ROWS) ? likely : 0,
					 (benefit.uses & DPP_USE_ROWS) ? tested_rows : 0);
	DppSaving saving = dpp_estimate_saving(&figures, keys);

	benefit.is_only_learned = (consumers & ~dpp_learned_consumers()) == 0;
	benefit.saving = saving.cost;
	benefit.removed_share = saving.removed_share;

	/* A producer of the site's own conditions has judged them by the size of the site. */
	if (candidate->filters == NIL && candidate->site != NULL)
	{
		benefit.saving = CONDITION_SHARE * site->cost;
		benefit.removed_share = figures.has_bounds ? CONDITION_SHARE : 0;
	}
	else if (dpp_force)
		return benefit;
	else if (figures.is_remote && !figures.has_bounds && !figures.has_ranges &&
			 keys.share > REMOTE_SHARE)
		benefit.drawback = DPP_NOT_SELECTIVE;
	else if (benefit.saving < DPP_MIN_SAVING || planner->is_trivial ||
			 (planner->is_short && !candidate->producer->is_for_short_statements))
		benefit.drawback = keys.share >= DPP_USELESS_SHARE ? DPP_NOT_SELECTIVE : DPP_TOO_SMALL;
	return benefit;
}

/* The cost of adding one source row to a filter. */
Cost
dpp_key_cost(const DppWanted *filter)
{
	DppAtom atom;
	double cost = OTHER_KEY_COST;

	if (filter->is_formula)
		cost = FORMULA_COST;
	else if (dpp_atom_parse(filter->match, &atom) && atom.order != NULL && atom.order->is_integer)
		cost = INTEGER_KEY_COST;
	return cost * cpu_operator_cost;
}

/* What getting the keys adds to the plan. */
Cost
dpp_option_cost(const DppCandidate *candidate, const DppOption *option)
{
	Cost cost = 0;

	for (int i = 0; i < list_length(option->ways); i++)
	{
		const DppWay *way = list_nth(option->ways, i);
		const DppNode *source = way->stop->node;

		cost += way->cost + way->rows * dpp_key_cost(list_nth(candidate->filters, i));
		if (way->collect.mode == DPP_COLLECT_SPOOL && dpp_changes(source)->collector == NULL &&
			!IsA(source->plan, Material))
			cost += way->rows * SPOOL_COST * cpu_operator_cost;
	}
	return cost;
}

/* No way to get the keys is worth more than this. */
Cost
dpp_greatest_saving(List *targets)
{
	Cost total = 0;

	foreach_ptr(DppTarget, target, targets)
		total += target->work + 2 * runs_per_filter(target) * target->site->cost;
	return total;
}

/*
 * Has an index scan a condition that the server could not make an index condition of?
 * This spares the many short statements that compare only bare columns a closer look.
 */
static bool
may_be_narrowed(const Plan *scan)
{
	int nconditions;

	foreach_ptr(Expr, qual, OidIsValid(dpp_narrowable_index(scan, &nconditions)) ? scan->qual : NIL)
		if (!IsA(qual, Var) && !IsA(qual, NullTest) &&
			!(IsA(qual, OpExpr) && IsA(dpp_strip_relabel(linitial(((OpExpr *) qual)->args)), Var)))
			return true;
	return false;
}

/* Could a site's own conditions save enough there to be worth a look? */
bool
dpp_is_worth_pruning(const DppPlanner *planner, const DppSite *site)
{
	return dpp_force || (!planner->is_trivial && site->cost * site->top->loops >= DPP_MIN_SAVING &&
						 (site->sequential_rows > 0 || site->example != site->top ||
						  may_be_narrowed(site->top->plan)));
}
