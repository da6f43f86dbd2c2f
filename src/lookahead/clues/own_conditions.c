/*
 * own_conditions.c
 *	  The clue in a table's own conditions.
 *
 * The server's planner prunes by neither of these:
 *
 *	WHERE placed::date = '2022-06-15'
 *	WHERE placed >= now() - interval '7 days'
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/clue.h"

/* One clue has all the conditions, so that the two ends of a range make one interval. */
static List *
find_conditions(const DppDemands *demands)
{
	List *quals = NIL;

	foreach_ptr(Expr, qual, dpp_demands_on(demands, demands->varno, demands->varno))
		if (!contain_subplans((Node *) qual))
			quals = lappend(quals, qual);
	if (quals == NIL)
		return NIL;

	DppClue *clue = palloc(sizeof(DppClue));

	*clue = (DppClue){.label = "scan condition",
					  .predicate = dpp_in_root_columns(demands, make_ands_explicit(quals))};
	return list_make1(clue);
}

/* Evaluates the stable expressions.  dpp_guess_is_legal() has allowed each of them. */
static DppRegion *
resolve_conditions(DppLook *look, const DppClue *clue, const DppKey *key)
{
	DppFormula *formula = dpp_look_compile(look, clue->predicate, key);

	return formula != NULL ? dpp_region_of_values(formula) : dpp_region_constant(true);
}

const DppClueKind dpp_condition_clue = {
	.reads_no_rows = true,
	.find = find_conditions,
	.resolve = resolve_conditions,
};
