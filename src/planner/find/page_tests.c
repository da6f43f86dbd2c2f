/*
 * page_tests.c
 *	  The parts of a scan's conditions that are quick to test in the page.
 *
 * A DppScan tests "quantity < 25" on all rows of a page at once, far faster than
 * its qual would, one row at a time.  The qual still tests the rows that pass.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "nodes/makefuncs.h"

#include "pg_dpp/planner/second_run.h"
#include "pg_dpp/summary/ordinal.h"

/* A condition of more comparisons than this is left to the qual. */
#define MAX_ATOMS 64

/* Other comparisons are no faster in the page than in the qual. */
static bool
is_quick_in_page(const DppAtom *atom, void *unused)
{
	if (dpp_expression_risk((Node *) atom->value) > DPP_RISK_BUILTIN)
		return false;
	return atom->kind == DPP_ATOM_GUARD ||
		   (IsA(dpp_strip_relabel(atom->term), Var) &&
			atom->order->equality < FirstGenbkiObjectId &&
			(atom->order->is_integer || atom->order->collation == C_COLLATION_OID ||
			 dpp_precise_ordinals(atom->order) != NULL));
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

/*
 * Returns conjuncts in normal form that the quals imply: one for each set of
 * columns, so that the two ends of a range are tested together.
 */
List *
dpp_page_tests(List *quals)
{
	List *conjuncts = NIL;

	foreach_ptr(Expr, qual, quals)
	{
		if (IsA(qual, BoolExpr) && list_length(((BoolExpr *) qual)->args) > MAX_ATOMS)
			continue;

		Expr *conjunct = copyObject(dpp_derive(qual, IS_TRUE, NIL));
		ListCell *cell;

		compare_bytes_for_equality(conjunct);
		conjunct = dpp_weaken(conjunct, is_quick_in_page, NULL);
		foreach(cell, conjunct != NULL ? conjuncts : NIL)
		{
			if (!bms_equal(dpp_columns_read(lfirst(cell)), dpp_columns_read((Node *) conjunct)))
				continue;
			lfirst(cell) = make_and_qual(lfirst(cell), (Node *) conjunct);
			conjunct = NULL;
			break;
		}
		if (conjunct != NULL)
			conjuncts = lappend(conjuncts, conjunct);
	}
	return conjuncts;
}
