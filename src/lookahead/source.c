/*
 * source.c
 *	  The small side: describing its rows, getting them, and making a region of them.
 *
 * In "sales JOIN calendar USING (day) WHERE month = 3 AND noisy(day)", the source
 * is calendar with the qual "month = 3" and the output "day".  A condition that a
 * look cannot evaluate is left out, which only gives more rows.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/look.h"

/* Comparing two rows in memory, as a share of the time of scanning a page. */
#define PAIR_COST (1.0 / 256)

/* Taking a row in the place of the best so far, as max() does with each row of a log. */
#define REPLACEMENT_COST (2 * PAIR_COST)

/* Is it built-in code that needs nothing but the ordinary columns of rows at hand? */
bool
dpp_can_evaluate(Node *expr)
{
	if (dpp_expression_risk(expr) > DPP_RISK_BUILTIN || dpp_find_nodes(expr, T_Param) != NIL ||
		dpp_find_nodes(expr, T_Aggref) != NIL || dpp_find_nodes(expr, T_WindowFunc) != NIL ||
		dpp_find_nodes(expr, T_GroupingFunc) != NIL)
		return false;
	foreach_node(Var, var, dpp_find_nodes(expr, T_Var))
		if (var->varattno <= 0 || var->varlevelsup != 0)
			return false;

	/* An inlined function may have brought this in since legality.c has looked for it. */
	foreach_node(FuncExpr, call, dpp_find_nodes(expr, T_FuncExpr))
		if (call->funcid == F_STATEMENT_TIMESTAMP)
			return false;
	return !dpp_omits_arguments(expr, false);
}

/* Describes the rows of a table that pass some quals, without outputs.  NULL if it is no plain one. */
DppSource *
dpp_source_make(const RangeTblEntry *rte, List *quals)
{
	if (rte->rtekind != RTE_RELATION || rte->securityQuals != NIL || rte->tablesample != NULL ||
		(rte->relkind != RELKIND_RELATION && rte->relkind != RELKIND_MATVIEW) ||
		rte->relid < FirstNormalObjectId || (rte->inh && has_subclass(rte->relid)))
		return NULL;

	DppSource *source = palloc(sizeof(DppSource));

	*source = (DppSource){.relid = rte->relid, .with_children = rte->inh, .is_exact = true};
	foreach_ptr(Node, qual, quals)
	{
		if (dpp_can_evaluate(qual))
			source->quals = lappend(source->quals, copyObject(qual));
		else
			source->is_exact = false;
	}
	return source;
}

/* The same for the FROM and WHERE of a subquery of one table, whether it has been planned or not. */
DppSource *
dpp_source_of_subquery(const Query *subquery)
{
	List *from = subquery->jointree->fromlist;
	Node *quals = subquery->jointree->quals;

	if (list_length(from) != 1 || !IsA(linitial(from), RangeTblRef) || subquery->hasTargetSRFs ||
		subquery->groupingSets != NIL || subquery->rowMarks != NIL)
		return NULL;
	return dpp_source_make(rt_fetch(linitial_node(RangeTblRef, from)->rtindex, subquery->rtable),
						   quals != NULL && IsA(quals, List) ? (List *) quals :
															   make_ands_implicit((Expr *) quals));
}

/* A source whose rows have been read, and the test of whether one is another row's partner. */
typedef struct Partner
{
	DppRows *rows;
	ExprState *link;
} Partner;

/* The state of reading one source. */
typedef struct Collector
{
	DppLook *look;
	const DppSource *source;
	int max_rows;
	List *partners;
	ExprContext *econtext;
	ProjectionInfo *projection;
	SortSupportData order; /* of "first_by" */
	DppRows *rows;
	List *best; /* the rows that are first so far */
	bool is_complete;
} Collector;

/* Does the row in the scan slot join with one of the partner's?  True also if the budget ends. */
static bool
joins_with(Collector *collector, const Partner *partner)
{
	foreach_ptr(MinimalTupleData, tuple, partner->rows->tuples)
	{
		collector->econtext->ecxt_innertuple =
			ExecStoreMinimalTuple(tuple, partner->rows->slot, false);
		if (!dpp_look_spend(collector->look, PAIR_COST) ||
			ExecQualAndReset(partner->link, collector->econtext))
			return true;
	}
	return false;
}

/* Keeps an output row if no earlier one comes before it, and drops those that come after it. */
static bool
keep_if_first(Collector *collector, TupleTableSlot *output)
{
	int column = output->tts_nvalid;
	int comparison = -1;
	bool isnull;

	if (collector->best != NIL)
	{
		TupleTableSlot *best =
			ExecStoreMinimalTuple(linitial(collector->best), collector->rows->slot, false);

		comparison =
			ApplySortComparator(output->tts_values[column - 1], false,
								slot_getattr(best, column, &isnull), false, &collector->order);
	}
	if (comparison < 0)
	{
		list_free_deep(collector->best);
		collector->best = NIL;
	}
	if (comparison <= 0)
		collector->best = lappend(collector->best, ExecCopySlotMinimalTuple(output));
	return comparison <= 0;
}

/* Takes a row that has passed the source's quals. */
static bool
collect_row(TupleTableSlot *row, void *arg)
{
	Collector *collector = arg;

	ResetExprContext(collector->econtext);
	collector->econtext->ecxt_scantuple = row;
	foreach_ptr(Partner, partner, collector->partners)
		if (!joins_with(collector, partner))
			return true;

	TupleTableSlot *output = ExecProject(collector->projection);
	List **tuples = &collector->rows->tuples;
	double cost = DPP_ROW_COST;

	if (!OidIsValid(collector->source->first_by) || output->tts_isnull[output->tts_nvalid - 1])
		*tuples = lappend(*tuples, ExecCopySlotMinimalTuple(output));
	else if (!keep_if_first(collector, output))
		return true;
	else if (list_length(collector->best) == 1)
		cost = REPLACEMENT_COST;

	collector->is_complete =
		dpp_look_spend(collector->look, cost) && list_length(*tuples) <= collector->max_rows;
	return collector->is_complete;
}

/* Sets up the expressions that make the outputs, and the order in which they are compared. */
static void
prepare_outputs(Collector *collector)
{
	const DppSource *source = collector->source;
	List *outputs = NIL;

	foreach_ptr(Expr, output, source->outputs)
		outputs =
			lappend(outputs, makeTargetEntry(expression_planner(output),
											 (AttrNumber) (list_length(outputs) + 1), NULL, false));

	TupleDesc desc = ExecTypeFromTL(outputs);

	collector->rows = palloc0(sizeof(DppRows));
	collector->rows->slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	collector->projection = ExecBuildProjectionInfo(
		outputs, collector->econtext, MakeSingleTupleTableSlot(desc, &TTSOpsVirtual), NULL, NULL);
	if (!OidIsValid(source->first_by))
		return;
	collector->order.ssup_cxt = CurrentMemoryContext;
	collector->order.ssup_collation = exprCollation(llast(source->outputs));
	PrepareSortSupportFromOrderingOp(source->first_by, &collector->order);
}

/* The statement has locked the table already, so this does not wait. */
static void
collect_rows(void *arg)
{
	Collector *collector = arg;
	const DppSource *source = collector->source;
	EState *estate = collector->look->scope->parent->state;
	List *expressions = list_concat_copy(source->quals, source->outputs);

	foreach_ptr(DppSource, other, source->partners)
		expressions = lappend(expressions, other->link);

	Relation table = table_open(source->relid, AccessShareLock);

	if (dpp_may_read(table, (Node *) expressions) &&
		!(source->with_children && has_subclass(source->relid)))
	{
		/* A partner that cannot be read removes no row. */
		foreach_ptr(DppSource, other, source->partners)
		{
			Partner *partner = palloc(sizeof(Partner));

			*partner = (Partner){.rows = dpp_source_read(collector->look, other, INT_MAX),
								 .link = ExecPrepareQual(list_make1(other->link), estate)};
			if (partner->rows != NULL)
				collector->partners = lappend(collector->partners, partner);
		}
		collector->econtext = CreateExprContext(estate);
		prepare_outputs(collector);
		collector->is_complete = true;
		if (!dpp_read_table(collector->look, table, source->quals, false, collect_row, collector))
			collector->is_complete = false;
	}
	table_close(table, NoLock);
}

/* Returns NULL if the rows are too many, too costly or forbidden, or if reading them fails. */
DppRows *
dpp_source_read(DppLook *look, const DppSource *source, int max_rows)
{
	Collector collector = {.look = look, .source = source, .max_rows = max_rows};

	if (look->budget <= 0 || !dpp_try(DPP_RISK_BUILTIN, collect_rows, &collector) ||
		!collector.is_complete)
		return NULL;
	collector.rows->tuples = list_concat(collector.rows->tuples, collector.best);
	return collector.rows;
}

/* Copies a region out of the memory of the values that it was resolved from. */
static DppRegion *
copy_region(DppRegion *region)
{
	List *args = NIL;

	if (region->kind == DPP_REGION_EMPTY || region->kind == DPP_REGION_ALL)
		return region;
	foreach_ptr(DppRegion, arg, region->args)
		args = lappend(args, copy_region(arg));
	if (region->kind != DPP_REGION_IN)
		return region->kind == DPP_REGION_AND ? dpp_region_and(args) : dpp_region_or(args);

	const DppSet *set = region->set;
	DppInterval *intervals = palloc(sizeof(DppInterval) * set->count);

	for (int i = 0; i < set->count; i++)
	{
		intervals[i] = set->intervals[i];
		if (DPP_IS_FINITE(intervals[i].low) && !set->order->typbyval)
			intervals[i].low.value = dpp_order_copy(set->order, intervals[i].low.value);
		if (DPP_IS_FINITE(intervals[i].high) && !set->order->typbyval)
			intervals[i].high.value = dpp_order_copy(set->order, intervals[i].high.value);
	}
	return dpp_region_in(region->term,
						 dpp_set_make(set->order, intervals, set->count, set->has_null));
}

/* Resolves a formula.  The region outlasts the values, which the next row of a source resets. */
DppRegion *
dpp_region_of_values(DppFormula *formula)
{
	return copy_region(dpp_formula_resolve(formula));
}

/*
 * Returns the region in which a formula holds for at least one of the rows.
 *
 * Regions of one term merge into one set.  Others stay alternatives, which each
 * of the bounds is compared with in turn, so they are paid for like pages.
 */
DppRegion *
dpp_region_of_rows(DppLook *look, DppFormula *formula, const DppRows *rows)
{
	List *regions = NIL;

	foreach_ptr(MinimalTupleData, tuple, rows->tuples)
	{
		look->scope->econtext->ecxt_innertuple = ExecStoreMinimalTuple(tuple, rows->slot, false);
		dpp_scope_reset(look->scope);

		DppRegion *region = dpp_region_of_values(formula);

		if (region->kind == DPP_REGION_ALL || (region->args != NIL && !dpp_look_spend(look, 1)))
			return dpp_region_constant(true);
		regions = lappend(regions, region);
	}
	return dpp_region_or(regions);
}
