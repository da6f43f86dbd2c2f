/*
 * describe.c
 *	  What the catalog says about a site: its keys, constraints, indexes and policies.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "utils/partcache.h"
#include "utils/syscache.h"

#include "pg_dpp/planner.h"

/* A table's size as of its last ANALYZE; negative if it had none. */
double
dpp_relation_tuples(Oid relid, double *pages)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);

	double tuples = ((Form_pg_class) GETSTRUCT(tuple))->reltuples;

	*pages = ((Form_pg_class) GETSTRUCT(tuple))->relpages;
	ReleaseSysCache(tuple);
	return tuples;
}

static void
describe_partition_key(DppSite *site, Relation root, Oid relid)
{
	Relation relation = table_open(relid, NoLock);
	PartitionKey key = RelationGetPartitionKey(relation);
	int nexprs = 0;

	for (int i = 0; key != NULL && i < key->partnatts; i++)
	{
		Expr *expr = key->partattrs[i] == InvalidAttrNumber ?
						 list_nth(key->partexprs, nexprs++) :
						 (Expr *) makeVar(1, key->partattrs[i], key->parttypid[i],
										  key->parttypmod[i], key->parttypcoll[i], 0);

		expr = dpp_translate_columns(expr, RelationGetDescr(relation), RelationGetDescr(root),
									 (int) site->root);
		if (expr == NULL)
			continue;
		site->key_exprs = list_append_unique(site->key_exprs, copyObject(dpp_strip_relabel(expr)));
		site->key_columns = bms_join(site->key_columns, dpp_columns_read((Node *) expr));
		site->has_composite_key |= key->partnatts > 1;
		site->is_hashed |= key->strategy == PARTITION_STRATEGY_HASH;
	}
	table_close(relation, NoLock);
}

static void
describe_levels(DppPlanner *planner, DppSite *site, Relation root)
{
	Bitmapset *seen = NULL;

	foreach_ptr(DppNode, member, site->members)
	{
		for (AppendRelInfo *link = dpp_parent_link(planner, dpp_member_scan(member)->scanrelid);
			 link != NULL && !bms_is_member((int) link->parent_relid, seen);
			 link = dpp_parent_link(planner, link->parent_relid))
		{
			AppendRelInfo *above = dpp_parent_link(planner, link->parent_relid);

			seen = bms_add_member(seen, (int) link->parent_relid);
			describe_partition_key(site, root, link->parent_reloid);
			if (above != NULL)
				site->links = lappend_oid(lappend_oid(site->links, link->parent_reloid),
										  above->parent_reloid);
		}
	}
}

static Bitmapset *
add_root_column(DppPlanner *planner, Bitmapset *columns, Index rti, AttrNumber column)
{
	column = dpp_root_column(planner, rti, column);
	return column > 0 ? bms_add_member(columns, column) : columns;
}

static void
describe_member(DppPlanner *planner, DppSite *site, const DppNode *member)
{
	Index rti = dpp_member_scan(member)->scanrelid;
	Relation relation = table_open(dpp_table_oid(planner, rti), NoLock);
	const TupleConstr *constraints = RelationGetDescr(relation)->constr;
	bool has_siblings = site->top != member || rti != site->root;

	foreach_oid(oid, RelationGetIndexList(relation))
	{
		Relation index = index_open(oid, AccessShareLock);
		const int16 *columns = index->rd_index->indkey.values;

		if (index->rd_rel->relam == BTREE_AM_OID && has_siblings)
			site->btree_columns = add_root_column(planner, site->btree_columns, rti, columns[0]);
		for (int i = 0; index->rd_rel->relam == BRIN_AM_OID && i < index->rd_index->indnkeyatts;
			 i++)
			site->brin_columns = add_root_column(planner, site->brin_columns, rti, columns[i]);
		index_close(index, NoLock);
	}

	for (int i = 0; constraints != NULL && has_siblings && i < constraints->num_check; i++)
		foreach_node(Var, var, dpp_find_nodes(stringToNode(constraints->check[i].ccbin), T_Var))
			site->check_columns = add_root_column(planner, site->check_columns, rti, var->varattno);
	table_close(relation, NoLock);
}

/* Three members stand for all: the executor looks at each one's own statistics anyway. */
void
dpp_site_describe(DppPlanner *planner, DppSite *site)
{
	if (site->is_described)
		return;
	site->is_described = true;

	Relation root = table_open(site->relid, NoLock);

	describe_levels(planner, site, root);
	table_close(root, NoLock);

	describe_member(planner, site, site->example);
	if (linitial(site->members) != site->example)
		describe_member(planner, site, linitial(site->members));
	if (llast(site->members) != site->example)
		describe_member(planner, site, llast(site->members));

	site->largest = dpp_table_oid(planner, dpp_member_scan(site->example)->scanrelid);
	foreach_ptr(DppNode, member, site->members)
	{
		double pages;
		double tuples =
			dpp_relation_tuples(dpp_table_oid(planner, dpp_member_scan(member)->scanrelid), &pages);

		site->tuples += Max(tuples, 0);
		site->pages += pages;
	}
}

/* The columns whose statistics bear on a conjunct.  Those of "a + b" do only if that is a key. */
Bitmapset *
dpp_site_bounded_columns(const DppSite *site, Expr *conjunct)
{
	Bitmapset *columns = NULL;

	foreach_ptr(DppAtom, atom, dpp_atoms(conjunct))
	{
		Bitmapset *read = dpp_columns_read((Node *) atom->term);
		bool is_bounded = atom->kind == DPP_ATOM_TUPLES || bms_membership(read) != BMS_MULTIPLE;

		foreach_ptr(Expr, key, is_bounded ? NIL : site->key_exprs)
			is_bounded |= bms_equal(read, dpp_columns_read((Node *) key));
		if (is_bounded)
			columns = bms_join(columns, read);
	}
	return columns;
}

/* The kinds of statistics that can tell something about these columns, and may be used. */
int
dpp_site_statistics(const DppSite *site, const Bitmapset *columns)
{
	int statistics = 0;

	if (enable_partition_pruning && bms_overlap(columns, site->key_columns))
		statistics |= DPP_READ_BOUNDS;
	if (enable_partition_pruning && constraint_exclusion != CONSTRAINT_EXCLUSION_OFF &&
		bms_overlap(columns, site->check_columns))
		statistics |= DPP_READ_CONSTRAINTS;
	if (enable_partition_pruning && bms_overlap(columns, site->btree_columns))
		statistics |= DPP_READ_BTREE;
	if (site->sequential_rows > 0 && bms_overlap(columns, site->brin_columns))
		statistics |= DPP_READ_BRIN;
	return statistics;
}

/* Does the statement read a table with policies, or a security-barrier view? */
bool
dpp_has_barriers(const DppPlanner *planner)
{
	foreach_node(RangeTblEntry, rte, planner->stmt->rtable)
		if (rte->security_barrier || (rte->rtekind == RTE_RELATION && dpp_has_policies(rte->relid)))
			return true;
	return false;
}

bool
dpp_has_policies(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool result = !HeapTupleIsValid(tuple) || ((Form_pg_class) GETSTRUCT(tuple))->relrowsecurity;

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return result;
}
