/*
 * sieve.c
 *	  Keeping the regions of one hierarchy's conjuncts up to date.
 *
 * Within one run the regions only ever get stricter: a filter arrives, a
 * threshold tightens, a subquery's result becomes known.  Whatever was skipped
 * stays skipped, and whatever was read was harmless.
 *
 * From one run to the next a conjunct may change in any way, but most do not.  In
 *
 *	NOT EXISTS (SELECT FROM events WHERE user_id = u.id AND at::date >= '2025-12-18')
 *
 * only the first does.  So each conjunct notes the version of the sieve in which it
 * last changed, and a consumer can keep what it has worked out from the others.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/batch.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/executor/sieve.h"
#include "pg_dpp/executor/remote.h"
#include "pg_dpp/settings.h"

/* A filter that a conjunct reads, and what was last seen of it. */
typedef struct Input
{
	int param;
	DppConjunct *conjunct;
	const DppFilter *filter;
	uint32 serial;
} Input;

/* Makes pieces rank by the values that they may hold of a term on the root's columns. */
void
dpp_sieve_rank_by(DppSieve *sieve, Expr *term, DppOrder *order, int ranking)
{
	sieve->ranking = ranking;
	sieve->ranked_term = dpp_scope_term(sieve->hierarchy.scope, term);
	sieve->ranked_order = order;
	sieve->hierarchy.columns = bms_join(sieve->hierarchy.columns, dpp_columns_read((Node *) term));
}

/* A threshold's conjunct says by what to rank, unless the rewriter has made it more complex. */
static void
find_ranked_term(DppSieve *sieve, const DppConjunctSpec *spec)
{
	List *atoms = dpp_atoms(spec->expr);
	const DppAtom *first = atoms != NIL ? linitial(atoms) : NULL;

	foreach_ptr(DppAtom, atom, atoms)
		if (atom->kind != DPP_ATOM_MATCH)
			return;
	if (first != NULL)
		dpp_sieve_rank_by(sieve, first->term, first->order, spec->ranking);
}

/*
 * Finds out what a conjunct's values depend on.  A rescan announces the parameters
 * that have changed, but only those that the planner knew the node to read.  And
 * nothing announces the change of a setting that a stable function reads.
 */
static void
find_dependencies(DppSieve *sieve, DppConjunct *conjunct)
{
	Expr *expr = conjunct->spec->expr;

	conjunct->params = dpp_exec_params((Node *) expr);
	conjunct->changes_unannounced =
		!bms_is_subset(conjunct->params, sieve->hierarchy.scope->parent->plan->allParam);
	foreach_ptr(DppAtom, atom, dpp_atoms(expr))
	{
		conjunct->changes_unannounced |= contain_mutable_functions((Node *) atom->value);
		conjunct->has_variable_list |=
			(atom->kind == DPP_ATOM_ANY || atom->kind == DPP_ATOM_ALL) && !IsA(atom->value, Const);
	}
	conjunct->changes = conjunct->params != NULL || conjunct->changes_unannounced;

	foreach_int(filter, dpp_match_filters(expr))
	{
		Input *input = palloc(sizeof(Input));

		*input = (Input){.param = dpp_filter_param(sieve->spec->first_param, filter),
						 .conjunct = conjunct};
		sieve->inputs = lappend(sieve->inputs, input);
		conjunct->changes = true;
	}
}

/* Compiles a conjunct, and lists it for the uses that the planner has allowed. */
static void
add_conjunct(DppSieve *sieve, const DppConjunctSpec *spec, DppTally *tally)
{
	DppConjunct *conjunct = palloc0(sizeof(DppConjunct));

	conjunct->spec = spec;
	conjunct->formula = dpp_formula_compile(sieve->hierarchy.scope, spec->expr);
	conjunct->counters = dpp_tally_row(tally, spec->id);
	conjunct->is_stale = true;
	find_dependencies(sieve, conjunct);
	sieve->conjuncts = lappend(sieve->conjuncts, conjunct);

	if (spec->uses & DPP_USE_ROWS)
		sieve->for_rows = lappend(sieve->for_rows, conjunct);
	if (spec->uses & (DPP_USE_PIECES | DPP_USE_TUPLES))
	{
		conjunct->so_far_changes =
			conjunct->changes || (sieve->for_pieces != NIL &&
								  ((DppConjunct *) llast(sieve->for_pieces))->so_far_changes);
		sieve->for_pieces = lappend(sieve->for_pieces, conjunct);
		sieve->hierarchy.columns =
			bms_join(sieve->hierarchy.columns, dpp_columns_read((Node *) spec->expr));
		if (spec->ranking != 0 && sieve->ranking == 0)
			find_ranked_term(sieve, spec);
	}
}

/* The part of a node's initialization that cannot wait until its sieves are needed. */
void
dpp_sieves_begin(DppSieveNode *node, List *specs)
{
	EState *estate = node->css.ss.ps.state;

	dpp_tally_init(&node->tally, specs);
	foreach_ptr(DppSieveSpec, spec, dpp_other_commands_may_run(estate) ? specs : NIL)
		node->stand_ins = lappend(node->stand_ins, dpp_root_stand_in(estate, spec->root));
}

static bool
is_outdated(const DppSieveSpec *spec, const EState *estate)
{
	foreach_ptr(DppConjunctSpec, conjunct, spec->conjuncts)
		if (dpp_names_dropped_object((Node *) conjunct->expr, NULL))
			return true;
	return dpp_plan_is_outdated(estate);
}

/* A copy of a spec by which nothing is skipped or tested. */
static const DppSieveSpec *
idle_spec(const DppSieveSpec *spec)
{
	DppSieveSpec *idle = palloc(sizeof(DppSieveSpec));

	*idle = *spec;
	idle->consumers = 0;
	idle->conjuncts = NIL;
	foreach_ptr(DppConjunctSpec, conjunct, spec->conjuncts)
	{
		DppConjunctSpec *unused = palloc(sizeof(DppConjunctSpec));

		*unused = *conjunct;
		unused->uses = 0;
		unused->expr = (Expr *) makeBoolConst(true, false);
		idle->conjuncts = lappend(idle->conjuncts, unused);
	}
	return idle;
}

/* The sieve lives in the current memory context. */
DppSieve *
dpp_sieve_create(DppSieveNode *node, const DppSieveSpec *spec)
{
	PlanState *ps = &node->css.ss.ps;
	DppSieve *sieve = palloc0(sizeof(DppSieve));

	sieve->planned_consumers = spec->consumers;
	if (is_outdated(spec, ps->state))
		spec = idle_spec(spec);
	sieve->spec = spec;
	sieve->zone = session_timezone;
	sieve->hierarchy = (DppHierarchy){.scope = dpp_scope_create(ps),
									  .root = dpp_root_open(ps->state, spec->root, node->stand_ins),
									  .varno = spec->root,
									  .links = spec->links};
	sieve->hierarchy.root_desc = CreateTupleDescCopy(RelationGetDescr(sieve->hierarchy.root));
	sieve->hierarchy.scope->first_param = spec->first_param;
	sieve->hierarchy.scope->read_premises = dpp_hierarchy_premises;
	sieve->hierarchy.scope->premises_arg = &sieve->hierarchy;
	sieve->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp scratch", ALLOCSET_SMALL_SIZES);
	sieve->is_stale = true;
	for (int i = 0; dpp_consumers[i] != NULL; i++)
		if (dpp_consumers[i]->member_facts != NULL)
			sieve->fact_consumers |= spec->consumers & (1 << i);
	foreach_ptr(DppConjunctSpec, conjunct, spec->conjuncts)
		add_conjunct(sieve, conjunct, &node->tally);
	return sieve;
}

/* Prepares for another run.  Call this in the node's rescan, while its chgParam is still set. */
void
dpp_sieve_restart(DppSieve *sieve)
{
	const Bitmapset *changed = sieve->hierarchy.scope->parent->chgParam;

	/* A cursor's session may have changed its time zone, and with it the meaning of "at::date". */
	foreach_ptr(DppConjunct, conjunct, sieve->conjuncts)
		if (conjunct->changes_unannounced || bms_overlap(conjunct->params, changed) ||
			sieve->zone != session_timezone)
			sieve->is_stale = conjunct->is_stale = true;
	sieve->zone = session_timezone;
	sieve->is_settled = false;
	sieve->hierarchy.scope->is_rescanned = true;
}

/* Notes whether a filter has come, gone or been replaced.  Returns whether it is final. */
static bool
read_input(DppSieve *sieve, Input *input)
{
	PlanState *node = sieve->hierarchy.scope->parent;
	DppChannel *channel = dpp_param_get(node, input->param + 1);

	if (channel != NULL)
		channel->poll(channel);

	const DppFilter *filter = dpp_param_get(node, input->param);

	if (filter != input->filter || (filter != NULL && filter->serial != input->serial))
		sieve->is_stale = input->conjunct->is_stale = true;
	input->filter = filter;
	if (filter == NULL)
		return false;

	input->serial = filter->serial;
	if (!sieve->spec->hides_filters)
	{
		input->conjunct->counters[DPP_COUNT_KIND] = filter->kind + 1;
		input->conjunct->counters[DPP_COUNT_BYTES] = VARSIZE(filter);
	}
	return input->conjunct->spec->is_final;
}

/*
 * Makes the next version of the regions.  All that can change share one memory
 * context, so they are all made anew, even those that come out the same.
 */
static void
resolve(DppSieve *sieve)
{
	DppScope *scope = sieve->hierarchy.scope;
	MemoryContext old = CurrentMemoryContext;
	DppRegion *so_far = dpp_region_constant(true);
	uint64 so_far_version = 0;

	sieve->version++;
	sieve->is_stale = false;
	dpp_scope_reset(scope);
	foreach_ptr(DppConjunct, conjunct, sieve->conjuncts)
	{
		MemoryContextSwitchTo(conjunct->changes ? scope->run_context : scope->context);
		if (conjunct->changes || conjunct->region == NULL)
			conjunct->region = dpp_formula_resolve(conjunct->formula);
		if (conjunct->is_stale)
			conjunct->version = sieve->version;
		conjunct->is_stale = false;
	}

	MemoryContextSwitchTo(scope->run_context);
	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
	{
		so_far = so_far->kind == DPP_REGION_ALL ?
					 conjunct->region :
					 dpp_region_and(list_make2(so_far, conjunct->region));
		conjunct->so_far = so_far;
		conjunct->so_far_version = so_far_version = Max(so_far_version, conjunct->version);
	}
	dpp_remote_publish(sieve);
	MemoryContextSwitchTo(old);
}

/* Must precede every use of the regions, as a producer frees its filter when it is rescanned. */
void
dpp_sieve_refresh(DppSieve *sieve)
{
	DppScope *scope = sieve->hierarchy.scope;
	bool is_final = true;

	foreach_ptr(Input, input, sieve->inputs)
		is_final &= read_input(sieve, input);

	/* A subquery that had not run yet has done so. */
	foreach_ptr(DppConjunct, conjunct, dpp_scope_has_news(scope) ? sieve->conjuncts : NIL)
		if (conjunct->params != NULL)
			sieve->is_stale = conjunct->is_stale = true;
	if (sieve->is_stale)
	{
		DppTimer timer = dpp_timer_start(DPP_STAT_EXEC_TIME);

		resolve(sieve);
		dpp_timer_stop(&timer);
	}
	sieve->is_settled = is_final && scope->pending == NULL;
}
