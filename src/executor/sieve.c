/*
 * sieve.c
 *	  Keeping the regions of one hierarchy's conjuncts up to date.
 *
 * Within one run the regions only ever get stricter: a filter arrives, a
 * threshold tightens, a subquery's result becomes known.  Whatever was skipped
 * stays skipped, and whatever was read was harmless.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/batch.h"
#include "pg_dpp/executor/sieve.h"
#include "pg_dpp/shards.h"

/* A filter that a conjunct reads, and what was last seen of it. */
typedef struct Input
{
	int param;
	DppConjunct *conjunct;
	const DppFilter *filter;
	uint32 serial;
} Input;

static void
find_ranked_term(DppSieve *sieve, const DppConjunctSpec *spec)
{
	List *atoms = dpp_atoms(spec->expr);
	const DppAtom *first = linitial(atoms);

	foreach_ptr(DppAtom, atom, atoms)
		if (atom->kind != DPP_ATOM_MATCH)
			return;
	sieve->ranking = spec->ranking;
	sieve->ranked_term = dpp_scope_term(sieve->hierarchy.scope, first->term);
	sieve->ranked_order = first->order;
}

static void
add_conjunct(DppSieve *sieve, const DppConjunctSpec *spec, DppTally *tally)
{
	DppConjunct *conjunct = palloc0(sizeof(DppConjunct));

	conjunct->spec = spec;
	conjunct->formula = dpp_formula_compile(sieve->hierarchy.scope, spec->expr);
	conjunct->counters = dpp_tally_row(tally, spec->id);
	conjunct->changes = dpp_exec_params((Node *) spec->expr) != NULL;
	foreach_ptr(DppAtom, atom, dpp_atoms(spec->expr))
		conjunct->changes |= contain_mutable_functions((Node *) atom->value);
	sieve->has_params |= conjunct->changes;
	sieve->conjuncts = lappend(sieve->conjuncts, conjunct);

	foreach_int(filter, dpp_match_filters(spec->expr))
	{
		Input *input = palloc(sizeof(Input));

		*input = (Input){dpp_filter_param(sieve->spec->first_param, filter), conjunct};
		sieve->inputs = lappend(sieve->inputs, input);
		conjunct->changes = true;
	}
	if (spec->uses & DPP_USE_ROWS)
	{
		conjunct->cost = dpp_row_test_cost(spec->expr);
		sieve->for_rows = lappend(sieve->for_rows, conjunct);
	}
	if (spec->uses & (DPP_USE_PIECES | DPP_USE_TUPLES))
	{
		sieve->for_pieces = lappend(sieve->for_pieces, conjunct);
		sieve->hierarchy.columns =
			bms_join(sieve->hierarchy.columns, dpp_columns_read((Node *) spec->expr));
		if (spec->ranking != 0 && sieve->ranking == 0)
			find_ranked_term(sieve, spec);
	}
}

/* The sieve lives in the current memory context. */
DppSieve *
dpp_sieve_create(DppSieveNode *node, const DppSieveSpec *spec)
{
	PlanState *ps = &node->css.ss.ps;
	DppSieve *sieve = palloc0(sizeof(DppSieve));

	sieve->spec = spec;
	sieve->hierarchy = (DppHierarchy){.scope = dpp_scope_create(ps),
									  .root = dpp_range_table_relation(ps->state, spec->root),
									  .varno = spec->root,
									  .links = spec->links};
	sieve->hierarchy.scope->first_param = spec->first_param;
	sieve->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp scratch", ALLOCSET_SMALL_SIZES);
	sieve->is_stale = true;
	foreach_ptr(DppConjunctSpec, conjunct, spec->conjuncts)
		add_conjunct(sieve, conjunct, &node->tally);
	return sieve;
}

/* Prepares for another run, in which any filter and any parameter may differ. */
void
dpp_sieve_restart(DppSieve *sieve)
{
	sieve->is_stale |= sieve->has_params;
	sieve->is_settled = false;
}

/* Returns whether the filter is final. */
static bool
read_input(DppSieve *sieve, Input *input)
{
	PlanState *node = sieve->hierarchy.scope->parent;
	DppChannel *channel = dpp_param_get(node, input->param + 1);

	if (channel != NULL)
		channel->poll(channel);

	const DppFilter *filter = dpp_param_get(node, input->param);

	if (filter != input->filter || (filter != NULL && filter->serial != input->serial))
		sieve->is_stale = true;
	input->filter = filter;
	if (filter == NULL)
		return false;

	input->serial = filter->serial;
	input->conjunct->counters[DPP_COUNT_KIND] = filter->kind + 1;
	input->conjunct->counters[DPP_COUNT_BYTES] = VARSIZE(filter);
	return input->conjunct->spec->origin != DPP_FROM_THRESHOLD;
}

static void
resolve(DppSieve *sieve)
{
	DppScope *scope = sieve->hierarchy.scope;
	MemoryContext old = CurrentMemoryContext;
	DppRegion *so_far = dpp_region_constant(true);

	dpp_scope_reset(scope);
	foreach_ptr(DppConjunct, conjunct, sieve->conjuncts)
	{
		MemoryContextSwitchTo(conjunct->changes ? scope->run_context : scope->context);
		if (conjunct->changes || conjunct->region == NULL)
			conjunct->region = dpp_formula_resolve(conjunct->formula);
	}

	MemoryContextSwitchTo(scope->run_context);
	foreach_ptr(DppConjunct, conjunct, sieve->for_pieces)
		conjunct->so_far = so_far = dpp_region_and(list_make2(so_far, conjunct->region));
	dpp_remote_publish(sieve);
	MemoryContextSwitchTo(old);
	sieve->version++;
}

/* Must precede every use of the regions, as a producer frees its filter when it is rescanned. */
void
dpp_sieve_refresh(DppSieve *sieve)
{
	DppScope *scope = sieve->hierarchy.scope;
	bool is_final = true;

	foreach_ptr(Input, input, sieve->inputs)
		is_final &= read_input(sieve, input);

	if (sieve->is_stale || dpp_scope_has_news(scope))
	{
		resolve(sieve);
		sieve->is_stale = false;
		if (sieve->on_change != NULL)
			sieve->on_change(sieve->on_change_arg);
	}
	sieve->is_settled = is_final && scope->pending == NULL;
}
