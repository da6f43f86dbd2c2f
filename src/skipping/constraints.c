/*
 * constraints.c
 *	  Facts from validated CHECK and NOT NULL constraints.
 */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/skipping.h"

/* The term for a member's column, or NULL if no conjunct reads it. */
DppTerm *
dpp_family_column(DppFamily *family, Relation member, AttrNumber column)
{
	TupleDesc root = RelationGetDescr(family->root);

	column = dpp_same_column(RelationGetDescr(member), column, root);
	if (!bms_is_member(column, family->columns))
		return NULL;

	Form_pg_attribute attribute = TupleDescAttr(root, column - 1);

	return dpp_scope_term(family->scope,
						  (Expr *) makeVar((int) family->varno, column, attribute->atttypid,
										   attribute->atttypmod, attribute->attcollation, 0));
}

/* The planner has not seen a constraint, so nobody has filled in default arguments. */
static bool
omits_arguments(Expr *expr)
{
	foreach_node(FuncExpr, call, dpp_find_nodes((Node *) expr, T_FuncExpr))
		if (list_length(call->args) < get_func_nargs(call->funcid))
			return true;
	return false;
}

static DppTest *
check_facts(DppFamily *family, Relation member, const ConstrCheck *check)
{
	Expr *expr = dpp_translate_columns(stringToNode(check->ccbin), RelationGetDescr(member),
									   RelationGetDescr(family->root), (int) family->varno);

	if (expr == NULL || !bms_overlap(dpp_columns_read((Node *) expr), family->columns) ||
		contain_mutable_functions((Node *) expr) || omits_arguments(expr) ||
		dpp_names_vague_zone(expr))
		return dpp_test_constant(true);

	/* A row satisfies a constraint that is NULL for it. */
	fix_opfuncids((Node *) expr);
	expr = dpp_derive(expr, IS_NOT_FALSE, NIL);
	return expr != NULL ? dpp_formula_resolve(dpp_formula_compile(family->scope, expr)) :
						  dpp_test_constant(true);
}

/* Was the constraint validated before the snapshot was taken? */
static bool
is_older_than(Snapshot snapshot, Relation member, const char *name)
{
	List *rows =
		dpp_catalog_rows_older_than(snapshot, ConstraintRelationId, ConstraintRelidTypidNameIndexId,
									Anum_pg_constraint_conrelid, RelationGetRelid(member));
	bool holds = false;

	foreach_ptr(HeapTupleData, row, rows)
	{
		Form_pg_constraint form = (Form_pg_constraint) GETSTRUCT(row);

		holds |= form->convalidated && strcmp(NameStr(form->conname), name) == 0;
	}
	list_free_deep(rows);
	return holds;
}

/* The result lives in the current memory context. */
DppTest *
dpp_constraint_facts(DppFamily *family, Relation member)
{
	TupleDesc desc = RelationGetDescr(member);
	Snapshot snapshot = family->scope->parent->state->es_snapshot;
	bool is_overtaken = dpp_snapshot_is_overtaken(snapshot);
	List *facts = NIL;

	if (desc->constr == NULL)
		return dpp_test_constant(true);

	for (int i = 0; i < desc->constr->num_check; i++)
		if (desc->constr->check[i].ccvalid &&
			(!is_overtaken || is_older_than(snapshot, member, desc->constr->check[i].ccname)))
			facts = lappend(facts, check_facts(family, member, &desc->constr->check[i]));

	for (int i = 0; i < desc->natts && !is_overtaken; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		DppTerm *term = dpp_column_is_not_null(desc, i) && !attribute->attisdropped ?
							dpp_family_column(family, member, attribute->attnum) :
							NULL;
		DppOrder *order =
			term != NULL ? dpp_order_default(attribute->atttypid, attribute->attcollation) : NULL;

		if (order != NULL)
			facts = lappend(facts, dpp_test_in(term, dpp_set_all(order, false)));
	}
	return dpp_test_and(facts);
}
