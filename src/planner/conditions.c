/*
 * conditions.c
 *	  Conjuncts from a scan's own conditions.
 *
 * A condition gives an optional conjunct if that can skip pieces that core does
 * not.  A subquery in it gives a filter, by a second run.  And once a scan is a
 * DppScan, its simple conditions are tested on the page as well.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner.h"
#include "pg_dpp/settings.h"
#include "pg_dpp/region.h"

/* An index scan finds nothing as fast as its ends can be read, unless it runs this often. */
#define MIN_INDEX_LOOPS 10

/* May the atom be tested on rows and bounds that a policy or a view hides? */
bool
dpp_atom_is_discreet(const DppAtom *atom, void *planner)
{
	if (atom->order == NULL || atom->order->equality < FirstGenbkiObjectId ||
		get_func_leakproof(get_opcode(atom->order->equality)))
		return true;
	return !dpp_has_barriers(planner);
}

static void
add_conjunct(DppPlanner *planner, DppSite *site, DppOrigin origin, int uses, Expr *conjunct,
			 Expr *qual)
{
	DppConjunctSpec *spec = palloc(sizeof(DppConjunctSpec));
	bool is_unchanged = IsA(conjunct, BooleanTest) && equal(((BooleanTest *) conjunct)->arg, qual);

	*spec = (DppConjunctSpec){++planner->last_id,
							  origin,
							  uses,
							  0,
							  conjunct,
							  is_unchanged ? NULL : qual,
							  origin == DPP_FROM_HINT ? "dpp.optional" : "scan condition"};
	site->conjuncts = lcons(spec, site->conjuncts);
}

/* Required conjuncts */

/* Other comparisons are no faster on the page than in the qual. */
static bool
is_quick_on_page(const DppAtom *atom, void *unused)
{
	if (atom->kind == DPP_ATOM_GUARD)
		return dpp_expression_risk((Node *) atom->value) <= DPP_RISK_BUILTIN;
	return IsA(dpp_strip_relabel(atom->term), Var) && atom->order->equality < FirstGenbkiObjectId &&
		   (atom->order->is_integer || atom->order->collation == C_COLLATION_OID) &&
		   dpp_expression_risk((Node *) atom->value) <= DPP_RISK_BUILTIN;
}

/* Under a deterministic collation strings are equal if their bytes are. */
static void
compare_bytes_for_equality(Expr *conjunct)
{
	DppAtom atom;

	foreach_node(BooleanTest, test, dpp_find_nodes((Node *) conjunct, T_BooleanTest))
	{
		if (!dpp_atom_parse((Expr *) test, &atom) || atom.strategy != BTEqualStrategyNumber ||
			!OidIsValid(atom.order->collation) ||
			!dpp_order_has_equality(atom.order, atom.order->equality, C_COLLATION_OID))
			continue;
		if (IsA(test->arg, OpExpr))
			((OpExpr *) test->arg)->inputcollid = C_COLLATION_OID;
		else if (IsA(test->arg, ScalarArrayOpExpr))
			((ScalarArrayOpExpr *) test->arg)->inputcollid = C_COLLATION_OID;
	}
}

/* One for each set of columns, so that the two ends of a range are tested together. */
List *
dpp_required_conjuncts(DppPlanner *planner, List *quals)
{
	List *specs = NIL;

	foreach_ptr(Expr, qual, quals)
	{
		Expr *conjunct = copyObject(dpp_derive(qual, IS_TRUE, NIL));

		compare_bytes_for_equality(conjunct);
		conjunct = dpp_weaken(conjunct, is_quick_on_page, NULL);
		foreach_ptr(DppConjunctSpec, spec, specs)
		{
			if (conjunct == NULL || !bms_equal(dpp_columns_read((Node *) spec->expr),
											   dpp_columns_read((Node *) conjunct)))
				continue;
			spec->expr = make_andclause(list_make2(spec->expr, conjunct));
			conjunct = NULL;
		}
		if (conjunct == NULL)
			continue;

		DppConjunctSpec *spec = palloc(sizeof(DppConjunctSpec));

		*spec = (DppConjunctSpec){++planner->last_id, DPP_REQUIRED, DPP_USE_ROWS,	 0,
								  conjunct,			  NULL,			"scan condition"};
		specs = lappend(specs, spec);
	}
	return specs;
}

/* Derived conjuncts */

static bool
is_key(const DppSite *site, Node *expr)
{
	return list_member(site->table->keys, dpp_strip_relabel((Expr *) expr));
}

static bool
compares_key(const DppSite *site, Node *key, Node *value)
{
	return is_key(site, key) && !dpp_reads_row(value) && dpp_find_nodes(value, T_SubPlan) == NIL;
}

/* Is this one of the forms by which core prunes partitions itself? */
static bool
core_prunes_by(const DppSite *site, Expr *qual)
{
	if (!bms_overlap(dpp_columns_read((Node *) qual), site->table->key_columns))
		return dpp_reads_row((Node *) qual);
	if (is_andclause(qual) || is_orclause(qual))
	{
		foreach_ptr(Expr, arg, ((BoolExpr *) qual)->args)
			if (!core_prunes_by(site, arg))
				return false;
		return true;
	}
	if (IsA(qual, OpExpr) && list_length(((OpExpr *) qual)->args) == 2)
		return dpp_is_btree_operator(((OpExpr *) qual)->opno) &&
			   (compares_key(site, get_leftop(qual), get_rightop(qual)) ||
				compares_key(site, get_rightop(qual), get_leftop(qual)));
	if (IsA(qual, ScalarArrayOpExpr))
	{
		List *args = ((ScalarArrayOpExpr *) qual)->args;

		return compares_key(site, linitial(args), lsecond(args)) &&
			   (IsA(lsecond(args), Const) || IsA(lsecond(args), ArrayExpr));
	}
	if (IsA(qual, NullTest))
		return is_key(site, (Node *) ((NullTest *) qual)->arg);
	return is_key(site, is_notclause(qual) ? (Node *) get_notclausearg(qual) : (Node *) qual);
}

/* The statistics with which a conjunct could skip more than the stock server does. */
static int
new_statistics(const DppSite *site, Expr *qual, Expr *conjunct)
{
	Bitmapset *columns = dpp_table_bounded_columns(site->table, conjunct);
	int statistics = dpp_site_consumers(site, columns);
	bool is_plain = IsA(conjunct, BooleanTest) && equal(((BooleanTest *) conjunct)->arg, qual);

	if (core_prunes_by(site, qual))
		statistics &= ~DPP_BOUNDS_CONSUMER;
	if (dpp_force)
		return statistics;

	/* Constraint exclusion knows comparisons of a column with a constant. */
	const DppAtom *atom = linitial(dpp_atoms(conjunct));

	if (is_plain && IsA(dpp_strip_relabel(atom->term), Var) &&
		(atom->value == NULL || IsA(atom->value, Const)))
		statistics &= ~dpp_declared_consumers() | DPP_BOUNDS_CONSUMER;
	if (bms_is_subset(columns, site->table->key_columns) || list_length(site->members) < 2 ||
		(site->sequential_rows == 0 && site->top->loops < MIN_INDEX_LOOPS))
		statistics &= ~dpp_consumers_that_skip(DPP_SKIPS_PARTITIONS) | dpp_declared_consumers();
	return statistics;
}

static bool
tells_about_pieces(const DppAtom *atom, void *site)
{
	return atom->term == NULL ||
		   dpp_site_consumers(site, dpp_columns_read((Node *) atom->term)) != 0;
}

static void
report(DppPlanner *planner, DppSite *site, DppOrigin origin, Expr *qual, Expr *conjunct, int uses)
{
	DppCandidate candidate = {origin, .source = origin == DPP_FROM_HINT ? "dpp.optional" :
																		  "scan condition"};
	DppTarget target = {site, .original = qual, .conjunct = conjunct, .uses = uses};

	if (uses == 0)
		target.reason =
			conjunct == NULL ? DPP_KEY_NOT_UNDERSTOOD : dpp_why_nothing_is_skipped(site, conjunct);
	else
		target.saving = site->cost / 2;
	dpp_report(planner, &candidate, &target, uses != 0 ? planner->last_id : 0);
}

static void
derive_conjunct(DppPlanner *planner, DppSite *site, Expr *qual)
{
	Expr *whole =
		dpp_weaken(dpp_derive(qual, IS_TRUE, site->table->keys), dpp_atom_is_discreet, planner);
	Expr *conjunct = dpp_weaken(whole, tells_about_pieces, site);
	int statistics = conjunct != NULL ? new_statistics(site, qual, conjunct) : 0;

	if (statistics != 0)
	{
		add_conjunct(planner, site, DPP_FROM_REWRITER, DPP_USE_PIECES, conjunct, qual);
		if (statistics & dpp_declared_consumers())
			site->removed_share += (1 - site->removed_share) / 2;
		report(planner, site, DPP_FROM_REWRITER, qual, conjunct, DPP_USE_PIECES);
	}
	else if (planner->is_explaining && conjunct == NULL &&
			 (!core_prunes_by(site, qual) ||
			  (whole != NULL && dpp_brin_advice(site, whole) != NULL)))
		report(planner, site, DPP_FROM_REWRITER, qual, whole, 0);
}

static void
use_hint(DppPlanner *planner, DppSite *site, Expr *hint)
{
	Expr *conjunct =
		dpp_weaken(dpp_derive(hint, IS_TRUE, site->table->keys), dpp_atom_is_discreet, planner);
	int uses = 0;

	if (conjunct != NULL && site->sequential_rows > 0)
		uses |= DPP_USE_ROWS;
	if (conjunct != NULL && (dpp_site_consumers(site, dpp_columns_read((Node *) conjunct)) != 0 ||
							 dpp_can_send(site, conjunct)))
		uses |= DPP_USE_PIECES;
	if (uses != 0)
		add_conjunct(planner, site, DPP_FROM_HINT, uses, conjunct, hint);
	report(planner, site, DPP_FROM_HINT, hint, conjunct, uses);
}

/* Core has used these, but a key of several columns needs them together with the filters. */
static void
add_fixed_key_columns(DppPlanner *planner, DppSite *site, List *quals)
{
	foreach_ptr(Expr, qual, quals)
	{
		Expr *conjunct = core_prunes_by(site, qual) ?
							 dpp_weaken(dpp_derive(qual, IS_TRUE, site->table->keys),
										dpp_atom_is_discreet, planner) :
							 NULL;

		if (conjunct != NULL &&
			bms_overlap(dpp_columns_read((Node *) conjunct), site->table->key_columns) &&
			new_statistics(site, qual, conjunct) == 0)
			add_conjunct(planner, site, DPP_FROM_REWRITER, DPP_USE_PIECES, conjunct, qual);
	}
}

/* Subqueries */

typedef struct Subqueries
{
	DppPlanner *planner;
	DppSite *site;
	List *filters;
} Subqueries;

static Expr *
subquery_column(Expr *node, void *params)
{
	Param *param = (Param *) node;

	for (int i = 0; i < list_length(params) && param->paramkind == PARAM_EXEC; i++)
		if (list_nth_int(params, i) == param->paramid)
			return (Expr *) makeVar(DPP_SOURCE_VAR, (AttrNumber) (i + 1), param->paramtype,
									param->paramtypmod, param->paramcollid, 0);
	return node;
}

/*
 * A second run has the keys before the scan starts.  If it could run only a
 * part of the subquery, a hashed one is reused: the first row makes it run.
 */
static bool
find_way(const Subqueries *subqueries, const SubPlan *subplan, DppFilterPlan *filter)
{
	DppPlanner *planner = subqueries->planner;
	DppNode *source = planner->subplans[subplan->plan_id];
	DppWay *way = dpp_best_second_run(planner, NULL, filter, NULL);
	bool is_whole = way != NULL && way->rows <= 2 * source->plan->plan_rows;

	if (is_whole || !subplan->useHashTable ||
		(subqueries->site->top->is_rescanned && source->plan->extParam != NULL))
		return way != NULL;
	filter->way = palloc(sizeof(DppWay));
	*filter->way = (DppWay){DPP_COLLECT_STREAM, linitial(filter->stops), source->plan->extParam, 0,
							source->plan->plan_rows};
	return true;
}

/* Returns what must be true for the subquery to be, or else the subquery itself. */
static Expr *
filter_for_subquery(Expr *node, void *arg)
{
	Subqueries *subqueries = arg;
	DppPlanner *planner = subqueries->planner;
	SubPlan *subplan = (SubPlan *) node;
	DppNode *source = planner->subplans[subplan->plan_id];
	List *filters = NIL;

	if (subplan->subLinkType == ANY_SUBLINK)
		filters = dpp_filters_from_clauses(
			planner,
			make_ands_implicit(dpp_replace_nodes((Expr *) subplan->testexpr, T_Param,
												 subquery_column, subplan->paramIds)),
			source, NULL);
	else if (subplan->subLinkType == EXISTS_SUBLINK)
		filters = dpp_filters_from_params(planner, source, subplan->parParam, subplan->args);

	foreach_ptr(DppFilterPlan, filter, filters)
	{
		if (dpp_is_tuple_match(filter->match) ||
			dpp_site_consumers(subqueries->site, dpp_columns_read((Node *) filter->match)) == 0 ||
			!find_way(subqueries, subplan, filter))
			continue;
		subqueries->filters = lappend(subqueries->filters, filter);
		return filter->match;
	}
	return node;
}

/* A match says nothing where it is not simply true, so the rewriter drops it under NOT. */
static bool
filter_by_subqueries(DppPlanner *planner, DppSite *site, Expr *qual)
{
	Subqueries subqueries = {planner, site};
	Expr *expr = dpp_replace_nodes(qual, T_SubPlan, filter_for_subquery, &subqueries);
	Expr *conjunct =
		subqueries.filters != NIL ? dpp_derive(expr, IS_TRUE, site->table->keys) : NULL;
	List *used = NIL;

	foreach_ptr(DppFilterPlan, filter, subqueries.filters)
		if (list_member_int(dpp_match_filters(conjunct), dpp_match(filter->match).filter))
			used = lappend(used, filter);
	if (used == NIL || site->top->is_searched || site->top->needs_marks ||
		site->top->plan->async_capable)
		return false;

	DppCandidate *candidate = dpp_candidate_create(DPP_FROM_JOIN, site->top, used, conjunct);
	BooleanTest *test = (BooleanTest *) conjunct;

	dpp_add_target(planner, candidate, site,
				   IsA(test, BooleanTest) && test->booltesttype == IS_TRUE ? test->arg : conjunct,
				   (DppRoute){0});
	return dpp_decide(planner, candidate);
}

static bool
could_skip_pieces(const DppPlanner *planner, const DppSite *site)
{
	return !planner->is_trivial && site->cost * site->top->loops >= DPP_MIN_SAVING &&
		   (site->sequential_rows > 0 || site->example != site->top);
}

void
dpp_plan_conditions(DppPlanner *planner, DppSite *site)
{
	if (!could_skip_pieces(planner, site) && !dpp_force && !planner->has_hints)
		return;

	List *quals = dpp_site_quals(planner, site);

	/* A volatile condition must see every row. */
	if (quals == NIL || dpp_site_must_stay_bare(site) ||
		dpp_traits(planner, site->example)->is_volatile)
		return;

	dpp_site_describe(planner, site);
	foreach_ptr(Expr, qual, quals)
	{
		Expr *hint = planner->has_hints ? dpp_hint_argument(qual) : NULL;

		if (hint != NULL)
			use_hint(planner, site, hint);
		else if (dpp_site_consumers(site, dpp_columns_read((Node *) qual)) == 0 &&
				 !planner->is_explaining)
			continue;
		else if (dpp_find_nodes((Node *) qual, T_SubPlan) == NIL ||
				 !filter_by_subqueries(planner, site, qual))
			derive_conjunct(planner, site, qual);
	}
	if (site->table->has_composite_key && site->conjuncts != NIL && enable_partition_pruning)
		add_fixed_key_columns(planner, site, quals);
}

/* For a statement that has a filter anyway. */
void
dpp_plan_required(DppPlanner *planner, DppSite *site)
{
	bool is_large = site->cost >= 5 * DPP_MIN_SAVING || site->conjuncts != NIL;

	if (site->sequential_rows > 0 && is_large && !dpp_traits(planner, site->example)->is_volatile)
		site->conjuncts = list_concat(
			site->conjuncts, dpp_required_conjuncts(planner, dpp_site_quals(planner, site)));
}
