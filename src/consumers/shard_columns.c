/*
 * shard_columns.c
 *	  Asking a shard whether its columns are what the foreign table declares.
 *
 * The remote column need not have the type that the foreign table declares:
 * postgres_fdw only reads its text.  A shard may hold '25/03/2025' as text where
 * we see a date, and would read that by its own DateStyle, or fail to.  With an
 * enum or json it could not even parse the condition, and no form that an index can
 * serve is valid for every type.  So a condition stays only if the column's type compares
 * as the declared one does.
 *
 * The column must also be stored.  If the shard has the view
 *
 *	   SELECT ref::int AS id FROM imports JOIN checked USING (line)
 *
 * it would test a condition on "id" before the join, and fail on a bad "ref".  A policy
 * of the shard could likewise meet other rows.
 *
 * The other columns matter if the scan may be left early.  postgres_fdw converts a hundred
 * rows at a time, and under a condition these lie far beyond the row that ends
 *
 *	   SELECT note FROM sales JOIN vip USING (customer) LIMIT 1
 *
 * If "note" is an integer here and text there, one of them may not convert.  Likewise the
 * scan's own remote conditions, which cannot fail here, must read the same types there.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "executor/executor.h"
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"
#include "pg_dpp/shards.h"

/* A wider integer is not alike: its cast could fail on a row that the query never fetches. */
static const DppPortableType portable_types[] = {
	{INT2OID, "int2"},
	{INT4OID, "int2,int4"},
	{INT8OID, "int2,int4,int8"},
	{NUMERICOID, "int2,int4,int8,numeric"},
	{DATEOID, "date"},
	{TIMESTAMPOID, "timestamp"},
	{TIMESTAMPTZOID, "timestamptz"},
	{UUIDOID, "uuid"},
	{BYTEAOID, "bytea"},
	{TEXTOID, "text,varchar"},
	{VARCHAROID, "text,varchar"},
	{BPCHAROID, "bpchar"},
};

/* A column's row of portable_types, or NULL.  A shard would not know our collation's equality. */
const DppPortableType *
dpp_portable_type(Oid type, Oid collation)
{
	Oid base = getBaseType(type);

	if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
		return NULL;
	for (int i = 0; i < lengthof(portable_types); i++)
		if (portable_types[i].type == base)
			return &portable_types[i];
	return NULL;
}

/* Quoted names with commas between them, as string literals. */
static List *
as_literals(const char *columns)
{
	List *names;
	List *literals = NIL;

	if (!SplitIdentifierString(pstrdup(columns), ',', &names))
		elog(ERROR, "invalid names of remote columns: %s", columns);
	foreach_ptr(char, name, names)
		literals = lappend(literals, quote_literal_cstr(name));
	return literals;
}

/* SQL that is true if a value's type, or that under its domain, is none of those that are alike. */
static const char *
type_differs(const char *value, const DppPortableType *portable)
{
	return psprintf("pg_typeof(CASE WHEN false THEN %s END) <> ALL ('{%s}'::regtype[])", value,
					portable->alike);
}

/*
 * SQL that is true if the shard stores a column, named by a literal, in all members of a table.
 * A foreign one could pass the condition on to a view.  Where "attgenerated" does not exist,
 * the name means the outer query's empty one.
 */
static const char *
is_stored(const char *table, const char *name)
{
	return psprintf("(SELECT bool_and(relkind IN ('r', 'p', 'm')"
					" AND (SELECT (SELECT attgenerated FROM pg_attribute x"
					" WHERE x.attrelid = a.attrelid AND x.attnum = a.attnum)"
					" FROM (SELECT ''::\"char\" AS attgenerated) absent) <> 'v') IS TRUE"
					" FROM pg_class c JOIN pg_attribute a ON attrelid = c.oid WHERE c.oid = ANY"
					" (ARRAY(WITH RECURSIVE m (id) AS (SELECT %s::regclass::oid UNION"
					" SELECT inhrelid FROM pg_inherits JOIN m ON inhparent = id) TABLE m))"
					" AND attname = %s)",
					quote_literal_cstr(table), name);
}

/* SQL that is true if every string of the shard's encoding can be had in ours. */
const char *
dpp_shard_encoding_fits(void)
{
	return psprintf("getdatabaseencoding() IN ('%s'%s)", GetDatabaseEncodingName(),
					GetDatabaseEncoding() == PG_UTF8 ? ", 'LATIN1'" : "");
}

/*
 * Does the type, or its element, read back all that it prints?  A regclass needs the same
 * catalogs, the least interval and a timetz 20 hours east cannot be read, and a NULL element
 * needs array_nulls.
 */
static bool
reads_back(Oid type)
{
	static const Oid others[] = {BOOLOID, FLOAT4OID, FLOAT8OID,	 TIMEOID, JSONOID, JSONBOID,
								 INETOID, CIDROID,	 MACADDROID, OIDOID,  NAMEOID, CHAROID};
	Oid element = type_is_array(type) ? get_element_type(type) : type;

	if (element != type && !Array_nulls)
		return false;
	for (int i = 0; i < lengthof(others); i++)
		if (others[i] == element)
			return true;
	return element < FirstGenbkiObjectId && dpp_portable_type(element, InvalidOid) != NULL;
}

/* SQL that is true if a remote column is stored, and passes a test of its attribute and its type "t". */
static const char *
is_stored_as(const char *table, const char *name, const char *test)
{
	return psprintf("%s AND EXISTS (SELECT 1 FROM pg_attribute JOIN pg_type t ON t.oid = atttypid"
					" WHERE attrelid = %s::regclass AND attname = %s AND %s)",
					is_stored(table, name), quote_literal_cstr(table), name, test);
}

/*
 * SQL that is true if every value of a remote column converts to a local one.  Nothing is
 * known of a user's type: the shard's enum of the same name may have one more label.
 */
static const char *
converts(const char *table, const char *name, const FormData_pg_attribute *local)
{
	int32 typmod = local->atttypmod;
	Oid type = getBaseTypeAndTypmod(local->atttypid, &typmod);
	const DppPortableType *portable = dpp_portable_type(type, InvalidOid);
	const char *same = psprintf("%u IN (t.oid, typbasetype)", type);

	if (!reads_back(type) || DomainHasConstraints(local->atttypid, NULL))
		return "false";
	if (typmod >= 0)
		same = psprintf("%s AND %d IN (atttypmod, typtypmod)", same, typmod);
	else if (type == TEXTOID || type == VARCHAROID)
		same = "true";
	else if (portable != NULL)
		same = psprintf("ARRAY[t.oid, typbasetype]::regtype[] && '{%s}'", portable->alike);
	if (get_typbyval(type) || type == NUMERICOID || type == UUIDOID)
		return is_stored_as(table, name, same);
	return psprintf("%s AND %s", dpp_shard_encoding_fits(), is_stored_as(table, name, same));
}

/* The same for all columns that a scan retrieves.  "names" is its query's select list. */
static const char *
all_convert(const ForeignScanState *scan, const char *table, const char *names)
{
	List *retrieved = lsecond(castNode(ForeignScan, scan->ss.ps.plan)->fdw_private);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(scan->ss.ss_currentRelation));
	List *literals = as_literals(names);
	StringInfoData sql;

	initStringInfo(&sql);
	foreach_int(column, retrieved)
		if (column > 0)
			appendStringInfo(&sql, "%s AND ",
							 converts(table, list_nth(literals, foreach_current_index(column)),
									  TupleDescAttr(desc, column - 1)));
	return psprintf("(%strue)", sql.data);
}

/* The name that a column has on the other server. */
const char *
dpp_remote_column_name(Oid relid, AttrNumber column)
{
	foreach_node(DefElem, option, GetForeignColumnOptions(relid, column))
		if (strcmp(option->defname, "column_name") == 0)
			return defGetString(option);
	return get_attname(relid, column, false);
}

/* SQL that is true if the scan's own remote conditions read columns of just the declared types. */
static const char *
conditions_read_alike(const ForeignScanState *scan, const char *table)
{
	Node *conditions = (Node *) castNode(ForeignScan, scan->ss.ps.plan)->fdw_recheck_quals;
	Relation relation = scan->ss.ss_currentRelation;
	Bitmapset *columns = dpp_columns_read(conditions);
	const char *sql = dpp_reads_whole_row(conditions) ? "false" : "true";

	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
	{
		int32 typmod = TupleDescAttr(RelationGetDescr(relation), column - 1)->atttypmod;
		Oid type = getBaseTypeAndTypmod(
			TupleDescAttr(RelationGetDescr(relation), column - 1)->atttypid, &typmod);
		const char *name = dpp_remote_column_name(RelationGetRelid(relation), (AttrNumber) column);
		const char *same = type == TEXTOID || type == VARCHAROID ?
							   "ARRAY[t.oid, typbasetype]::regtype[] && '{text,varchar}'" :
							   psprintf("%u IN (t.oid, typbasetype)", type);

		/* It is by the precision that "price * price" is known not to overflow. */
		if ((type == NUMERICOID || type == NUMERICARRAYOID) && typmod >= 0)
			same = psprintf("%s AND %d IN (atttypmod, typtypmod)", same, typmod);

		/* And it is by the collation and the encoding that ILIKE or lower() is known not to fail. */
		if (type_is_collatable(type))
			same = psprintf("%s AND attcollation IN (%u, %u) AND %s", same, DEFAULT_COLLATION_OID,
							C_COLLATION_OID, dpp_shard_encoding_fits());
		sql = psprintf("%s AND %s", sql, is_stored_as(table, quote_literal_cstr(name), same));
	}
	return sql;
}

/* Runs a query with no parameters on a scan's connection, and returns whether it has a row. */
static bool
shard_has_row(const ForeignScanState *scan, char *query)
{
	const ForeignScan *model = castNode(ForeignScan, scan->ss.ps.plan);
	ForeignScan *plan = makeNode(ForeignScan);

	*plan = *model;
	plan->scan.plan = (Plan){.type = T_ForeignScan};
	plan->fdw_exprs = plan->fdw_recheck_quals = NIL;

	/* These are the query, the columns to retrieve, and the fetch size. */
	plan->fdw_private = list_make3(makeString(query), NIL, lthird(model->fdw_private));

	ForeignScanState *state =
		(ForeignScanState *) ExecInitNode(&plan->scan.plan, scan->ss.ps.state, 0);
	TupleTableSlot *row = state->fdwroutine->IterateForeignScan(state);
	bool has_row = !TupIsNull(row);

	ExecEndNode(&state->ss.ps);
	return has_row;
}

/*
 * Does the shard show us its catalogs, and let us call the functions that the questions need?
 * One before 9.5 has no row_security_active(), and answers NULL for its OID.
 */
static bool
can_be_asked(const ForeignScanState *scan)
{
	static const Oid functions[] = {F_ROW_SECURITY_ACTIVE_TEXT, F_PG_TYPEOF, F_CONVERT_TO,
									F_GETDATABASEENCODING,		F_BOOL_AND,	 F_ROUND_NUMERIC_INT4};
	char *query = "SELECT NULL WHERE has_table_privilege('pg_class', 'SELECT')"
				  " AND has_table_privilege('pg_attribute', 'SELECT')"
				  " AND has_table_privilege('pg_inherits', 'SELECT')"
				  " AND has_table_privilege('pg_type', 'SELECT')";

	for (int i = 0; i < lengthof(functions); i++)
		query = psprintf("%s AND has_function_privilege(%u::oid, 'EXECUTE')", query, functions[i]);
	return shard_has_row(scan, query);
}

/*
 * May a scan keep its condition on a column?  "others" is its select list if it may be left
 * early, and else NULL.  All names are quoted.  The question is valid wherever the scan's own
 * query is, and reads no row.  It locks the remote table, so the types stay as they are.
 */
bool
dpp_shard_is_as_declared(const ForeignScanState *scan, const char *table, const char *column,
						 const DppPortableType *portable, const char *others)
{
	const char *value = psprintf("(SELECT %s FROM ONLY %s)", column, table);

	return can_be_asked(scan) &&
		   !shard_has_row(scan,
						  psprintf("SELECT NULL WHERE %s OR NOT %s OR NOT %s OR NOT (%s)"
								   " OR row_security_active(%s::text)",
								   type_differs(value, portable),
								   is_stored(table, linitial(as_literals(column))),
								   others != NULL ? all_convert(scan, table, others) : "true",
								   conditions_read_alike(scan, table), quote_literal_cstr(table)));
}
