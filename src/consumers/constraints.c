/*
 * constraints.c
 *	  Facts from validated CHECK and NOT NULL constraints.
 *
 * A table that is split by inheritance has no partition bounds, but its children
 * say the same with constraints:
 *
 *	CREATE TABLE logs_march (CHECK (day >= '2025-03-01' AND day < '2025-04-01'))
 *		INHERITS (logs);
 *
 * A constraint goes through the same rewriter as a query's condition, and what
 * comes out is a region that covers every row of the child.  The constraint may
 * be on an expression, such as "id % 16 = 5".
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg_dpp/catalog_cache.h"
#include "pg_dpp/compat.h"
#include "pg_dpp/consumer.h"
#include "pg_dpp/indexes.h"

/*
 * Does a part of the expression that reads no column call a user's code?  To make
 * use of CHECK (day > first_day()) we would have to call first_day(), which a
 * query never does.  It would run with the rights of whoever reads the table.
 * A user's function of a column is never called: only its spelling is compared.
 */
static bool
has_user_value(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (!IsA(node, List) && !IsA(node, CaseWhen) && !dpp_reads_row(node))
		return dpp_expression_risk(node) > DPP_RISK_BUILTIN;
	return expression_tree_walker(node, has_user_value, unused);
}

/* The rewriter makes values of its own, as when it lifts a CASE out of a function's argument. */
static bool
has_harmless_values(const DppAtom *atom, void *unused)
{
	return !has_user_value((Node *) atom->value, NULL) &&
		   !has_user_value((Node *) atom->term, NULL);
}

/*
 * Turns a stored constraint into a conjunct on its own table's columns, or NULL.
 * A row satisfies a constraint that is NULL for it, hence IS NOT FALSE.
 */
static Node *
prepare_check(const char *stored)
{
	List *usable = NIL;

	foreach_ptr(Expr, part, make_ands_implicit(stringToNode(stored)))
	{
		fix_opfuncids((Node *) part);
		if (!contain_mutable_functions((Node *) part) &&
			!dpp_omits_arguments((Node *) part, false) && !has_user_value((Node *) part, NULL) &&
			!dpp_depends_on_session(part))
			usable = lappend(usable, part);
	}
	if (usable == NIL)
		return NULL;
	return (Node *) dpp_weaken(dpp_derive(make_ands_explicit(usable), IS_NOT_FALSE, NIL),
							   has_harmless_values, NULL);
}

/* A region for each CHECK constraint that holds for the snapshot and bears on the conjuncts. */
static List *
check_facts(DppHierarchy *hierarchy, Relation member, Snapshot snapshot)
{
	int count = RelationGetDescr(member)->constr->num_check;
	Bitmapset *newer = dpp_newer_checks(member, snapshot);
	List *prepared = dpp_prepared_checks(member, prepare_check);
	List *checks = NIL;
	List *facts = NIL;

	/* They are sorted by name, so one that was added in between has moved the others. */
	if (list_length(prepared) != count || RelationGetDescr(member)->constr->num_check != count)
		return NIL;
	for (int i = 0; i < count; i++)
		if (list_nth(prepared, i) != NULL && !bms_is_member(i, newer))
			checks = lappend(checks, dpp_member_expression(hierarchy, member,
														   copyObject(list_nth(prepared, i))));

	/* What "UTC" means may have changed since the check was prepared. */
	foreach_ptr(Expr, check, checks)
		if (check != NULL && bms_overlap(dpp_columns_read((Node *) check), hierarchy->columns) &&
			!dpp_depends_on_session(check))
			facts =
				lappend(facts, dpp_formula_resolve(dpp_formula_compile(hierarchy->scope, check)));
	return facts;
}

/* A region for each NOT NULL column that the conjuncts read. */
static List *
not_null_facts(DppHierarchy *hierarchy, Relation member)
{
	List *facts = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(member); i++)
	{
		TupleDesc desc = RelationGetDescr(member);
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		DppTerm *term = dpp_column_is_not_null(desc, i) && !attribute->attisdropped ?
							dpp_hierarchy_column(hierarchy, member, attribute->attnum) :
							NULL;
		DppOrder *order = term != NULL ? dpp_order_default(exprType((Node *) term->expr),
														   exprCollation((Node *) term->expr)) :
										 NULL;

		if (order != NULL)
			facts = lappend(facts, dpp_region_in(term, dpp_set_all(order, false)));
	}
	return facts;
}

/*
 * The consumer's member_facts().  We do not date NOT NULL constraints, so they
 * count only while nothing can be newer than the snapshot.
 */
static List *
constraint_facts(DppHierarchy *hierarchy, Relation member)
{
	Snapshot snapshot = hierarchy->scope->parent->state->es_snapshot;
	List *facts = NIL;

	/*
	 * When RENAME CONSTRAINT is rolled back under a cursor, the server only marks the open
	 * member as outdated.  Its constraints, which are sorted by name, would be remembered
	 * in the wrong order.  Opening it again brings it up to date.
	 */
	if (!member->rd_isvalid)
		table_close(table_open(RelationGetRelid(member), NoLock), NoLock);
	if (RelationGetDescr(member)->constr == NULL)
		return NIL;
	if (RelationGetDescr(member)->constr->num_check > 0)
		facts = check_facts(hierarchy, member, snapshot);

	/* Its look-ups can bring a newer constraint to light, so we ask again afterwards. */
	List *not_null = dpp_snapshot_is_overtaken(snapshot) ? NIL : not_null_facts(hierarchy, member);

	if (not_null != NIL && !dpp_snapshot_is_overtaken(snapshot))
		facts = list_concat(facts, not_null);

	DppFacts *result = palloc(sizeof(DppFacts));

	*result = (DppFacts){.region = dpp_region_and(facts)};
	return list_make1(result);
}

/* The consumer's columns(): those that a CHECK constraint reads. */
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

/*
 * The consumer's server_columns().  Constraint exclusion compares a column's own
 * limits with a constant.  It makes nothing of CHECK (id % 16 = 5) for "id = 37".
 */
static Bitmapset *
bare_columns(const DppTable *table, Relation member)
{
	Bitmapset *columns = constrained_columns(table, member);

	foreach_ptr(Expr, check,
				columns != NULL ? copyObject(dpp_prepared_checks(member, prepare_check)) : NIL)
		foreach_ptr(DppAtom, atom, check != NULL ? dpp_atoms(check) : NIL)
			if (atom->term != NULL && !IsA(dpp_strip_relabel(atom->term), Var))
				foreach_node(Var, var, dpp_find_nodes((Node *) atom->term, T_Var))
					columns =
						bms_del_member(columns, dpp_table_column(table, member, var->varattno));
	return columns;
}

const DppConsumer dpp_constraints_consumer = {
	.name = "constraints",
	.grain = DPP_SKIPS_PARTITIONS,
	.is_declared = true,
	.columns = constrained_columns,
	.server_columns = bare_columns,
	.member_facts = constraint_facts,
};
