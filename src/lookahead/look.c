/*
 * look.c
 *	  Asking the clues, each only once, and keeping to the budget.
 *
 * A clue is asked only when a level's key has a column that it reads.  So a join
 * on "tenant" costs nothing for a table that is partitioned by day alone, and is
 * read once for a table whose every day is partitioned by tenant.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/lookahead/clue.h"

const DppClueKind *const dpp_clue_kinds[] = {&dpp_condition_clue, &dpp_subquery_clue,
											 &dpp_join_clue, &dpp_first_rows_clue, NULL};

/* What a clue has said about a key. */
typedef struct Finding
{
	const DppClue *clue;
	Expr *key;
	DppRegion *region;
} Finding;

/* Starts a look, without any budget yet, in the current memory context. */
DppLook *
dpp_look_begin(Oid root, Snapshot snapshot, ParamListInfo params)
{
	DppLook *look = palloc(sizeof(DppLook));

	/* A scope wants a plan node, but only for its executor state. */
	PlanState *node = (PlanState *) makeNode(ResultState);

	node->state = CreateExecutorState();
	node->state->es_snapshot = snapshot;
	node->state->es_param_list_info = params;
	node->ps_ExprContext = CreateExprContext(node->state);
	*look = (DppLook){.root = root, .snapshot = snapshot, .scope = dpp_scope_create(node)};
	return look;
}

/* Frees the memory in which the look evaluated expressions. */
void
dpp_look_end(DppLook *look)
{
	FreeExecutorState(look->scope->parent->state);
}

/* Pays for some work before it is done.  Returns false if the budget does not cover it. */
bool
dpp_look_spend(DppLook *look, double pages)
{
	CHECK_FOR_INTERRUPTS();
	look->budget -= pages;
	return look->budget >= 0;
}

/* Returns the clues of all kinds. */
List *
dpp_clues_find(const DppDemands *demands)
{
	List *clues = NIL;

	for (int kind = 0; dpp_clue_kinds[kind] != NULL; kind++)
	{
		foreach_ptr(DppClue, clue, dpp_clue_kinds[kind]->find(demands))
		{
			clue->kind = kind;
			clues = lappend(clues, clue);
		}
	}
	return clues;
}

/* Could the clue say anything about the key? */
bool
dpp_clue_bears_on(const DppClue *clue, const DppKey *key)
{
	Expr *about = clue->sort_key != NULL ? clue->sort_key : clue->predicate;

	return bms_overlap(dpp_columns_read((Node *) about), dpp_columns_read((Node *) key->expr));
}

/* Returns what one clue says about a key. */
static DppRegion *
ask(DppLook *look, const DppClue *clue, const DppKey *key)
{
	const DppClueKind *kind = dpp_clue_kinds[clue->kind];

	Assert(!IsolationIsSerializable());
	if (!dpp_clue_bears_on(clue, key) || dpp_names_dropped_object((Node *) clue->predicate, NULL) ||
		dpp_names_dropped_object((Node *) clue->sort_key, NULL))
		return dpp_region_constant(true);
	foreach_ptr(Finding, known, look->findings)
		if (known->clue == clue && equal(known->key, key->expr))
			return known->region;

	Finding *finding = palloc(sizeof(Finding));

	*finding = (Finding){.clue = clue, .key = key->expr, .region = kind->resolve(look, clue, key)};
	look->findings = lappend(look->findings, finding);
	return finding->region;
}

/* Returns what the clues together say about a key, and adds those that said anything to "useful". */
DppRegion *
dpp_look_at_clues(DppLook *look, List *clues, const DppKey *key, List **useful)
{
	List *regions = NIL;

	foreach_ptr(DppClue, clue, clues)
	{
		DppRegion *region = ask(look, clue, key);

		if (region->kind == DPP_REGION_ALL)
			continue;
		regions = lappend(regions, region);
		*useful = list_append_unique_ptr(*useful, clue);
	}
	return dpp_region_and(regions);
}

/*
 * Can a look use this atom for a key with these columns?  No parameter has a value
 * yet.  And a term is put to the bounds after the source's rows are gone, so in
 * "day + delay = due" it must not read the source's "delay".
 */
static bool
is_usable(const DppAtom *atom, void *columns)
{
	if (dpp_find_nodes((Node *) list_make2(atom->term, atom->value), T_Param) != NIL)
		return false;
	return atom->term == NULL || (dpp_reads_only((Node *) atom->term, DPP_ROOT_VAR) &&
								  bms_overlap(dpp_columns_read((Node *) atom->term), columns));
}

/* Prepares what a predicate says about a key.  Returns NULL if that is nothing. */
DppFormula *
dpp_look_compile(DppLook *look, Expr *predicate, const DppKey *key)
{
	Bitmapset *columns = dpp_columns_read((Node *) key->expr);
	List *relevant = NIL;

	foreach_ptr(Expr, qual, make_ands_implicit(predicate))
		if (bms_overlap(dpp_columns_read((Node *) qual), columns))
			relevant = lappend(relevant, qual);
	if (relevant == NIL)
		return NULL;

	Expr *conjunct =
		dpp_weaken(dpp_derive(make_ands_explicit(relevant), IS_TRUE, list_make1(key->expr)),
				   is_usable, columns);

	return conjunct != NULL ? dpp_formula_compile(look->scope, conjunct) : NULL;
}
