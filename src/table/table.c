/*
 * table.c
 *	  Describing a table from the catalogs.  See table.h.
 *
 * The description only guides the planner.  Whatever is skipped is skipped by
 * facts that are read at run time, so one that is wrong here costs speed only.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"
#include "pg_dpp/table.h"

/* Describes the root, which the caller has locked. */
DppTable *
dpp_table_describe(Oid relid, Index varno, bool hides_rows)
{
	DppTable *table = palloc(sizeof(DppTable));
	Relation root = table_open(relid, NoLock);

	*table = (DppTable){.relid = relid,
						.varno = varno,
						.desc = CreateTupleDescCopy(RelationGetDescr(root)),
						.hides_rows = hides_rows,
						.largest = relid,
						.largest_pages = -1};
	table_close(root, NoLock);
	dpp_table_add_level(table, relid);
	return table;
}

/* Adds the partition key of a locked member, if it has one. */
void
dpp_table_add_level(DppTable *table, Oid partitioned)
{
	Relation relation = table_open(partitioned, NoLock);
	PartitionKey key = RelationGetPartitionKey(relation);
	int nexprs = 0;

	for (int i = 0; key != NULL && i < key->partnatts; i++)
	{
		Expr *expr = key->partattrs[i] == InvalidAttrNumber ?
						 list_nth(key->partexprs, nexprs++) :
						 (Expr *) makeVar(1, key->partattrs[i], key->parttypid[i],
										  key->parttypmod[i], key->parttypcoll[i], 0);

		expr = dpp_translate_columns(expr, RelationGetDescr(relation), table->desc,
									 (int) table->varno);
		if (expr == NULL)
			continue;
		table->keys = list_append_unique(table->keys, copyObject(dpp_strip_relabel(expr)));
		table->key_columns = bms_join(table->key_columns, dpp_columns_read((Node *) expr));
		table->has_composite_key |= key->partnatts > 1;
		table->is_hashed |= key->strategy == PARTITION_STRATEGY_HASH;
	}
	table_close(relation, NoLock);
}

/* A table's size as of its last ANALYZE; negative if it had none. */
static double
relation_tuples(Oid relid, double *pages)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);

	double tuples = ((Form_pg_class) GETSTRUCT(tuple))->reltuples;

	*pages = ((Form_pg_class) GETSTRUCT(tuple))->relpages;
	ReleaseSysCache(tuple);
	return tuples;
}

/* Adds the size of a member that will be scanned. */
void
dpp_table_add_member(DppTable *table, Oid member)
{
	double pages;
	double tuples = relation_tuples(member, &pages);

	table->members++;
	table->tuples += Max(tuples, 0);
	table->pages += pages;
	if (pages <= table->largest_pages)
		return;
	table->largest = member;
	table->largest_pages = pages;
}

/* The root's number for a member's column, or InvalidAttrNumber if the root lacks it. */
AttrNumber
dpp_table_column(const DppTable *table, Relation member, AttrNumber column)
{
	return dpp_same_column(RelationGetDescr(member), column, table->desc);
}

/* The ordinary columns that an expression reads, and DPP_TABLEOID_COLUMN if it reads that. */
Bitmapset *
dpp_columns_for_facts(Node *expr)
{
	Bitmapset *columns = dpp_columns_read(expr);

	foreach_node(Var, var, dpp_find_nodes(expr, T_Var))
		if (var->varno != DPP_SOURCE_VAR && var->varattno == TableOidAttributeNumber)
			columns = bms_add_member(columns, DPP_TABLEOID_COLUMN);
	return columns;
}

/* The columns whose facts bear on a conjunct.  Those of "a + b" do only if that is a key. */
Bitmapset *
dpp_table_bounded_columns(const DppTable *table, Expr *conjunct)
{
	Bitmapset *columns = NULL;

	foreach_ptr(DppAtom, atom, dpp_atoms(conjunct))
	{
		Bitmapset *read = dpp_columns_for_facts((Node *) atom->term);
		bool is_bounded = atom->kind == DPP_ATOM_TUPLES || bms_membership(read) != BMS_MULTIPLE;

		foreach_ptr(Expr, key, is_bounded ? NIL : table->keys)
			is_bounded |= bms_equal(read, dpp_columns_read((Node *) key));
		if (is_bounded)
			columns = bms_join(columns, read);
	}
	return columns;
}
