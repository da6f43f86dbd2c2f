/*
 * consumer.c
 *	  Keeping the tests of one family's conjuncts up to date.
 *
 * Within one run the tests only ever get stricter: a filter arrives, a
 * threshold tightens, a subquery's result becomes known.  Whatever was skipped
 * stays skipped, and whatever was read was harmless.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "pg_dpp/executor.h"

/* A filter that a conjunct reads, and what was last seen of it. */
typedef struct Input
{
	int slot;
	DppConjunct *conjunct;
	const DppFilter *filter;
	uint32 serial;
} Input;

static void
find_ranked_term(DppConsumer *consumer, const DppConjunctSpec *spec)
{
	List *atoms = dpp_atoms(spec->expr);
	const DppAtom *first = linitial(atoms);

	foreach_ptr(DppAtom, atom, atoms)
		if (atom->kind != DPP_ATOM_MATCH)
			return;
	consumer->ranking = spec->ranking;
	consumer->ranked_term = dpp_scope_term(consumer->family.scope, first->term);
	consumer->ranked_order = first->order;
}

static void
add_conjunct(DppConsumer *consumer, const DppConjunctSpec *spec, DppTally *tally)
{
	DppConjunct *conjunct = palloc0(sizeof(DppConjunct));

	conjunct->spec = spec;
	conjunct->formula = dpp_formula_compile(consumer->family.scope, spec->expr);
	conjunct->counters = dpp_tally_row(tally, spec->id);
	conjunct->changes = dpp_exec_params((Node *) spec->expr) != NULL;
	foreach_ptr(DppAtom, atom, dpp_atoms(spec->expr))
		conjunct->changes |= contain_mutable_functions((Node *) atom->value);
	consumer->has_params |= conjunct->changes;
	consumer->conjuncts = lappend(consumer->conjuncts, conjunct);

	foreach_ptr(Param, param, dpp_match_filters(spec->expr))
	{
		Input *input = palloc(sizeof(Input));

		*input = (Input){param->paramid, conjunct};
		consumer->inputs = lappend(consumer->inputs, input);
		conjunct->changes = true;
	}
	if (spec->uses & DPP_USE_ROWS)
	{
		conjunct->cost = dpp_row_test_cost(spec->expr);
		consumer->for_rows = lappend(consumer->for_rows, conjunct);
	}
	if (spec->uses & (DPP_USE_PIECES | DPP_USE_TUPLES))
	{
		consumer->for_pieces = lappend(consumer->for_pieces, conjunct);
		consumer->family.columns =
			bms_join(consumer->family.columns, dpp_columns_read((Node *) spec->expr));
		if (spec->ranking != 0 && consumer->ranking == 0)
			find_ranked_term(consumer, spec);
	}
}

/* The consumer lives in the current memory context. */
DppConsumer *
dpp_consumer_create(DppConsumerNode *node, const DppConsumerSpec *spec)
{
	PlanState *ps = &node->css.ss.ps;
	DppConsumer *consumer = palloc0(sizeof(DppConsumer));

	consumer->spec = spec;
	consumer->family = (DppFamily){.scope = dpp_scope_create(ps),
								   .root = dpp_range_table_relation(ps->state, spec->root),
								   .varno = spec->root,
								   .links = spec->links};
	consumer->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp scratch", ALLOCSET_SMALL_SIZES);
	consumer->is_stale = true;
	foreach_ptr(DppConjunctSpec, conjunct, spec->conjuncts)
		add_conjunct(consumer, conjunct, &node->tally);
	return consumer;
}

/* Prepares for another run, in which any filter and any parameter may differ. */
void
dpp_consumer_restart(DppConsumer *consumer)
{
	consumer->is_stale |= consumer->has_params;
	consumer->is_settled = false;
}

/* Returns whether the filter is final. */
static bool
read_input(DppConsumer *consumer, Input *input)
{
	PlanState *node = consumer->family.scope->parent;
	DppChannel *channel = dpp_slot_get(node, input->slot + 1);

	if (channel != NULL)
		channel->poll(channel);

	const DppFilter *filter = dpp_slot_get(node, input->slot);

	if (filter != input->filter || (filter != NULL && filter->serial != input->serial))
		consumer->is_stale = true;
	input->filter = filter;
	if (filter == NULL)
		return false;

	input->serial = filter->serial;
	input->conjunct->counters[DPP_COUNT_KIND] = filter->kind + 1;
	input->conjunct->counters[DPP_COUNT_BYTES] = VARSIZE(filter);
	return input->conjunct->spec->origin != DPP_FROM_THRESHOLD;
}

static void
resolve(DppConsumer *consumer)
{
	DppScope *scope = consumer->family.scope;
	MemoryContext old = CurrentMemoryContext;
	DppTest *so_far = dpp_test_constant(true);

	dpp_scope_reset(scope);
	foreach_ptr(DppConjunct, conjunct, consumer->conjuncts)
	{
		MemoryContextSwitchTo(conjunct->changes ? scope->run_context : scope->context);
		if (conjunct->changes || conjunct->test == NULL)
			conjunct->test = dpp_formula_resolve(conjunct->formula);
	}

	MemoryContextSwitchTo(scope->run_context);
	foreach_ptr(DppConjunct, conjunct, consumer->for_pieces)
		conjunct->so_far = so_far = dpp_test_and(list_make2(so_far, conjunct->test));
	dpp_remote_publish(consumer);
	MemoryContextSwitchTo(old);
	consumer->version++;
}

/* Must precede every use of the tests, as a producer frees its filter when it is rescanned. */
void
dpp_consumer_refresh(DppConsumer *consumer)
{
	DppScope *scope = consumer->family.scope;
	bool is_final = true;

	foreach_ptr(Input, input, consumer->inputs)
		is_final &= read_input(consumer, input);

	if (consumer->is_stale || dpp_scope_has_news(scope))
	{
		resolve(consumer);
		consumer->is_stale = false;
		if (consumer->on_change != NULL)
			consumer->on_change(consumer->on_change_arg);
	}
	consumer->is_settled = is_final && scope->pending == NULL;
}
