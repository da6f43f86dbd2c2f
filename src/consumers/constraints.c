/*
 * constraints.c
 *	  Facts from validated CHECK and NOT NULL constraints.
 */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/consumer.h"
#include "pg_dpp/indexes.h"

/* The planner has not seen a constraint, so nobody has filled in default arguments. */
static bool
omits_arguments(Expr *expr)
{
	foreach_node(FuncExpr, call, dpp_find_nodes((Node *) expr, T_FuncExpr))
		if (list_length(call->args) < get_func_nargs(call->funcid))
			return true;
	return false;
}

static DppRegion *
check_facts(DppHierarchy *hierarchy, Relation member, const ConstrCheck *check)
{
	Expr *expr = dpp_translate_columns(stringToNode(check->ccbin), RelationGetDescr(member),
									   RelationGetDescr(hierarchy->root), (int) hierarchy->varno);

	if (expr == NULL || !bms_overlap(dpp_columns_read((Node *) expr), hierarchy->columns) ||
		contain_mutable_functions((Node *) expr) || omits_arguments(expr) ||
		dpp_names_vague_zone(expr))
		return dpp_region_constant(true);

	/* A row satisfies a constraint that is NULL for it. */
	fix_opfuncids((Node *) expr);
	expr = dpp_derive(expr, IS_NOT_FALSE, NIL);
	return expr != NULL ? dpp_formula_resolve(dpp_formula_compile(hierarchy->scope, expr)) :
						  dpp_region_constant(true);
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
static List *
constraint_facts(DppHierarchy *hierarchy, Relation member)
{
	TupleDesc desc = RelationGetDescr(member);
	Snapshot snapshot = hierarchy->scope->parent->state->es_snapshot;
	bool is_overtaken = dpp_snapshot_is_overtaken(snapshot);
	List *facts = NIL;

	if (desc->constr == NULL)
		return NIL;

	for (int i = 0; i < desc->constr->num_check; i++)
		if (desc->constr->check[i].ccvalid &&
			(!is_overtaken || is_older_than(snapshot, member, desc->constr->check[i].ccname)))
			facts = lappend(facts, check_facts(hierarchy, member, &desc->constr->check[i]));

	for (int i = 0; i < desc->natts && !is_overtaken; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		DppTerm *term = dpp_column_is_not_null(desc, i) && !attribute->attisdropped ?
							dpp_hierarchy_column(hierarchy, member, attribute->attnum) :
							NULL;
		DppOrder *order =
			term != NULL ? dpp_order_default(attribute->atttypid, attribute->attcollation) : NULL;

		if (order != NULL)
			facts = lappend(facts, dpp_region_in(term, dpp_set_all(order, false)));
	}

	DppFacts *result = palloc(sizeof(DppFacts));

	*result = (DppFacts){.region = dpp_region_and(facts)};
	return list_make1(result);
}

static Bitmapset *
constrained_columns(const DppTable *table, Relation member)
{
	const TupleConstr *constraints = RelationGetDescr(member)->constr;
	Bitmapset *columns = NULL;

	if (constraints == NULL || constraint_exclusion == CONSTRAINT_EXCLUSION_OFF)
		return NULL;
	for (int i = 0; i < constraints->num_check; i++)
		foreach_node(Var, var, dpp_find_nodes(stringToNode(constraints->check[i].ccbin), T_Var))
			columns = bms_add_member(columns, dpp_table_column(table, member, var->varattno));
	return columns;
}

const DppConsumer dpp_constraints_consumer = {
	.name = "constraints",
	.grain = DPP_SKIPS_PARTITIONS,
	.is_declared = true,
	.columns = constrained_columns,
	.member_facts = constraint_facts,
};
