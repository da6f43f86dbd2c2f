/*
 * shards.c
 *	  The consumer that adds a filter's keys to the query that postgres_fdw sends.
 *
 * The condition goes into the query's own WHERE clause, in essence as
 *
 *	   SELECT ... FROM sales WHERE (customer = ANY ($1) OR $1 IS NULL)
 *
 * The other server plans it with the parameters' values, and can use its indexes
 * and partitions.  shard_keys.c fills the parameters.
 *
 * The remote column need not have the type that the foreign table declares:
 * postgres_fdw only reads its text.  A shard may hold '25/03/2025' as text where
 * we see a date, and would read that by its own DateStyle, or fail to.  With an
 * enum or json it could not even parse the condition, and no form that an index can
 * serve is valid for every type.  So before its first run a scan asks the shard for
 * the column's type, and drops the condition unless that type compares as the
 * declared one does.
 *
 * The column must also be stored.  If the shard has the view
 *
 *	   SELECT ref::int AS id FROM imports JOIN checked USING (line)
 *
 * it would test a condition on "id" before the join, and fail on a bad "ref".
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "common/string.h"
#include "executor/executor.h"
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/shards.h"

/* A built-in type that reads back exactly as it prints, and compares the same on every server. */
typedef struct PortableType
{
	Oid type;
	const char *alike; /* the remote types that convert to it as they print, and cannot fail to */
} PortableType;

/* A wider integer is not alike: its cast could fail on a row that the query never fetches. */
static const PortableType portable_types[] = {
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
static const PortableType *
portable_type(Oid type, Oid collation)
{
	Oid base = getBaseType(type);

	if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
		return NULL;
	for (int i = 0; i < lengthof(portable_types); i++)
		if (portable_types[i].type == base)
			return &portable_types[i];
	return NULL;
}

/* Does this foreign table belong to postgres_fdw? */
static bool
is_shard(Oid relid)
{
	Oid wrapper = GetForeignServer(GetForeignServerIdByRelId(relid))->fdwid;
	const char *handler = get_func_name(GetForeignDataWrapper(wrapper)->fdwhandler);

	return handler != NULL && strcmp(handler, "postgres_fdw_handler") == 0;
}

/* Where a keyword starts outside all quotes and parentheses, or NULL. */
static const char *
find_keyword(const char *sql, const char *keyword)
{
	char quote = '\0';
	int depth = 0;

	/* A quote within quotes is doubled, and so is a backslash. */
	for (; *sql != '\0'; sql++)
	{
		if (quote != '\0')
			quote = *sql == quote ? '\0' : quote;
		else if (*sql == '\'' || *sql == '"')
			quote = *sql;
		else if (*sql == '(' || *sql == ')')
			depth += *sql == '(' ? 1 : -1;
		else if (depth == 0 && strncmp(sql, keyword, strlen(keyword)) == 0)
			return sql;
	}
	return NULL;
}

/* The quoted name that a column has on the other server. */
static const char *
remote_column_name(Oid relid, AttrNumber column)
{
	foreach_node(DefElem, option, GetForeignColumnOptions(relid, column))
		if (strcmp(option->defname, "column_name") == 0)
			return quote_identifier(defGetString(option));
	return quote_identifier(get_attname(relid, column, false));
}

/* SQL that is true if a value's type, or that under its domain, is none of those that are alike. */
static const char *
type_differs(const char *value, const PortableType *portable)
{
	return psprintf("pg_typeof(CASE WHEN false THEN %s END) <> ALL ('{%s}'::regtype[])", value,
					portable->alike);
}

/*
 * SQL that is true if the shard stores a column in all members of a table.  A foreign
 * one could pass the condition on to a view.  Not every version has "attgenerated".
 */
static const char *
is_stored(const char *table, const char *column)
{
	List *names;

	if (!SplitIdentifierString(pstrdup(column), '.', &names))
		elog(ERROR, "invalid name of a remote column: %s", column);
	return psprintf("(SELECT bool_and(relkind IN ('r', 'p', 'm')"
					" AND (row_to_json(a) ->> 'attgenerated') IS DISTINCT FROM 'v') IS TRUE"
					" FROM pg_class c JOIN pg_attribute a ON attrelid = c.oid WHERE c.oid = ANY"
					" (ARRAY(WITH RECURSIVE m (id) AS (SELECT %s::regclass::oid UNION"
					" SELECT inhrelid FROM pg_inherits JOIN m ON inhparent = id) TABLE m))"
					" AND attname = %s)",
					quote_literal_cstr(table), quote_literal_cstr(linitial(names)));
}

/* How a condition ends.  It passes every row while its first two parameters are NULL. */
static const char *
condition_end(int first_param)
{
	return psprintf(" OR $%d IS NULL AND $%d IS NULL)", first_param, first_param + 1);
}

/* The pieces of SQL from which a column's condition is made. */
typedef struct RemoteColumn
{
	const char *value; /* as the declared type; the cast does nothing if it has that already */
	int first_param;   /* the number of its first parameter in the remote query */
} RemoteColumn;

/* The alternatives for a string. */
static void
append_string_arms(StringInfo sql, const RemoteColumn *column)
{
	int bytes = column->first_param + DPP_SHARD_BYTES;
	const char *encoding = GetDatabaseEncodingName();

	appendStringInfo(sql, "%s = ANY ($%d)", column->value, column->first_param + DPP_SHARD_KEYS);

	/* A conversion must not fail, even on a row that the query would never fetch. */
	appendStringInfo(sql,
					 " OR $%d::bytea[] IS NOT NULL AND CASE WHEN getdatabaseencoding() IN ('%s'%s)"
					 " THEN convert_to(%s, '%s') = ANY ($%d) ELSE true END",
					 bytes, encoding, GetDatabaseEncoding() == PG_UTF8 ? ", 'LATIN1'" : "",
					 column->value, encoding, bytes);
}

/* The alternatives for another type. */
static void
append_ordered_arms(StringInfo sql, const RemoteColumn *column)
{
	const char *value = column->value;
	int lows = column->first_param + DPP_SHARD_LOWS;
	int highs = column->first_param + DPP_SHARD_HIGHS;

	appendStringInfo(sql, "%s = ANY ($%d)", value, column->first_param + DPP_SHARD_KEYS);

	/* A parameter gets its type from its first use. */
	appendStringInfo(sql, " OR false AND %s = ANY ($%d) AND %s = ANY ($%d)", value, lows, value,
					 highs);
	for (int i = 1; i <= DPP_SHARD_INTERVALS; i++)
		appendStringInfo(sql, " OR %s BETWEEN ($%d)[%d] AND ($%d)[%d]", value, lows, i, highs, i);
	appendStringInfo(sql, " OR %s >= ($%d)[0] OR %s <= ($%d)[0]", value, lows, value, highs);
}

/*
 * A remote column, rounded or padded as it will be here.  A cast to numeric(p, s) would
 * fail for a large or infinite value, even in a row that the query never fetches.
 */
static const char *
local_value(const char *name, const Var *var)
{
	int32 typmod = var->vartypmod;
	Oid base = getBaseTypeAndTypmod(var->vartype, &typmod);

	/* As in numeric_typmod_scale(), the scale is a signed number of 11 bits. */
	if (base == NUMERICOID && typmod >= VARHDRSZ)
		return psprintf("round(%s::numeric, %d)", name,
						(((typmod - VARHDRSZ) & 0x7FF) ^ 1024) - 1024);
	return psprintf("%s::%s", name, format_type_with_typemod(base, typmod));
}

/* How many parameters the condition on a column of this type reads. */
static int
count_params(const PortableType *portable)
{
	return 1 + (type_is_collatable(portable->type) ? DPP_SHARD_BYTES : DPP_SHARD_HIGHS);
}

/* Appends the whole condition on one column.  Returns how many parameters it reads. */
static int
append_condition(StringInfo sql, const char *name, const Var *var, int first_param)
{
	const PortableType *portable = portable_type(var->vartype, var->varcollid);
	RemoteColumn column = {.value = local_value(name, var), .first_param = first_param};

	appendStringInfoChar(sql, '(');
	if (type_is_collatable(portable->type))
		append_string_arms(sql, &column);
	else
		append_ordered_arms(sql, &column);
	appendStringInfoString(sql, condition_end(first_param));
	return count_params(portable);
}

/* The query of a scan that can take a condition, or NULL.  A remote LIMIT counts rows before any filter. */
static const char *
remote_query(const Scan *scan, Oid relid)
{
	const List *private = IsA(scan, ForeignScan) ? ((const ForeignScan *) scan)->fdw_private : NIL;

	if (private == NIL || !IsA(linitial(private), String) || !is_shard(relid))
		return NULL;

	const char *query = strVal(linitial(private));

	if (strncmp(query, "SELECT ", strlen("SELECT ")) != 0 ||
		find_keyword(query, " LIMIT ") != NULL || find_keyword(query, " OFFSET ") != NULL)
		return NULL;
	return query;
}

/* Gives a scan another query.  The rest of postgres_fdw's list stays as it is. */
static void
set_query(ForeignScan *scan, char *query)
{
	scan->fdw_private = lcons(makeString(query), list_copy_tail(scan->fdw_private, 1));
}

/* The consumer's add_condition().  postgres_fdw sends the values of fdw_exprs as $1, $2, ... */
static void
add_condition(Scan *scan, Oid relid, const Var *column, int first_param)
{
	ForeignScan *foreign = (ForeignScan *) scan;
	const char *query = remote_query(scan, relid);
	StringInfoData sql;

	if (query == NULL || portable_type(column->vartype, column->varcollid) == NULL)
		return;

	const char *tail = find_keyword(query, " ORDER BY ");

	if (tail == NULL)
		tail = find_keyword(query, " FOR ");
	if (tail == NULL)
		tail = query + strlen(query);
	initStringInfo(&sql);
	appendBinaryStringInfo(&sql, query, (int) (tail - query));
	appendStringInfoString(&sql, find_keyword(query, " WHERE ") != NULL ? " AND " : " WHERE ");

	int nparams = append_condition(&sql, remote_column_name(relid, column->varattno), column,
								   list_length(foreign->fdw_exprs) + 1);

	appendStringInfoString(&sql, tail);
	set_query(foreign, sql.data);
	foreign->fdw_exprs = list_copy(foreign->fdw_exprs);
	for (int i = 0; i < nparams; i++)
	{
		Param *param = makeNode(Param);

		param->paramkind = PARAM_EXEC;
		param->paramid = first_param + i;
		param->paramtype = TEXTARRAYOID;
		param->paramtypmod = param->location = -1;
		foreign->fdw_exprs = lappend(foreign->fdw_exprs, param);
	}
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

/* The number that an executor parameter has in a scan's remote query, or zero if it is not there. */
static int
remote_param_number(const ForeignScan *scan, int paramid)
{
	foreach_ptr(Param, param, scan->fdw_exprs)
		if (IsA(param, Param) && param->paramkind == PARAM_EXEC && param->paramid == paramid)
			return foreach_current_index(param) + 1;
	return 0;
}

/* The text from "start" up to a keyword, or else to its end. */
static char *
text_before(const char *start, const char *keyword)
{
	const char *end = find_keyword(start, keyword);

	return end != NULL ? pnstrdup(start, end - start) : pstrdup(start);
}

/* The condition in a query that reads the parameters from the given one on. */
static const char *
find_condition(const char *query, int first_param)
{
	const char *end = condition_end(first_param);

	for (const char *next = query; (next = find_keyword(next, " (")) != NULL;)
	{
		const char *condition = text_before(++next, " ");

		if (pg_str_endswith(condition, end))
			return condition;
	}
	elog(ERROR, "remote query lacks its condition");
}

/* The quoted name of the column in a condition, which starts with a local_value(). */
static const char *
column_of_condition(const char *condition)
{
	const char *value = condition + 1;

	if (strncmp(value, "round(", strlen("round(")) == 0)
		value += strlen("round(");
	return text_before(value, "::");
}

/* Starts a scan over with a condition taken out.  Its parameters must still occur in the query. */
static void
withdraw_condition(ForeignScanState *scan, const char *condition, int first_param, int nparams)
{
	ForeignScan *plan = makeNode(ForeignScan);

	/* The plan may be cached, and is not ours to change. */
	*plan = *castNode(ForeignScan, scan->ss.ps.plan);

	const char *query = strVal(linitial(plan->fdw_private));
	const char *start = find_keyword(query, psprintf(" %s", condition));
	StringInfoData sql;

	Assert(start != NULL);
	initStringInfo(&sql);
	appendStringInfo(&sql, "%.*s (true", (int) (start - query), query);
	for (int i = 0; i < nparams; i++)
		appendStringInfo(&sql, " OR $%d::text IS NULL", first_param + i);
	appendStringInfo(&sql, ")%s", start + 1 + strlen(condition));
	set_query(plan, sql.data);
	scan->fdwroutine->EndForeignScan(scan);
	scan->ss.ps.plan = &plan->scan.plan;
	scan->fdwroutine->BeginForeignScan(scan, 0);
}

/*
 * The consumer's confirm_condition().  The question is valid wherever the scan's own
 * query is, and reads no row.  It locks the remote table, so the type stays as it is.
 *
 * All names are taken from the query.  Since it was planned, the session may have
 * renamed the column under its cursor, or set quote_all_identifiers.
 */
static void
confirm_condition(ForeignScanState *scan, Oid type, int first_param)
{
	int number = remote_param_number(castNode(ForeignScan, scan->ss.ps.plan), first_param);

	if (number == 0)
		return;

	const PortableType *portable = portable_type(type, InvalidOid);
	const char *query = strVal(linitial(castNode(ForeignScan, scan->ss.ps.plan)->fdw_private));
	const char *condition = find_condition(query, number);
	const char *table = text_before(find_keyword(query, " FROM ") + strlen(" FROM "), " WHERE ");
	const char *name = column_of_condition(condition);
	const char *value = psprintf("(SELECT %s FROM ONLY %s)", name, table);

	if (shard_has_row(scan, psprintf("SELECT NULL WHERE %s OR NOT %s",
									 type_differs(value, portable), is_stored(table, name))))
		withdraw_condition(scan, condition, number, count_params(portable));
}

/* The consumer's columns(): those of a portable type, if the member is a shard. */
static Bitmapset *
portable_columns(const DppTable *table, Relation member)
{
	Bitmapset *columns = NULL;

	if (member->rd_rel->relkind != RELKIND_FOREIGN_TABLE || !is_shard(RelationGetRelid(member)))
		return NULL;
	for (int i = 0; i < table->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(table->desc, i);

		if (!column->attisdropped && portable_type(column->atttypid, column->attcollation) != NULL)
			columns = bms_add_member(columns, column->attnum);
	}
	return columns;
}

static const DppRemoteMethods remote_methods = {
	.add_condition = add_condition,
	.confirm_condition = confirm_condition,
	.encode = dpp_shard_encode,
};

const DppConsumer dpp_shards_consumer = {
	.name = "shards",
	.grain = DPP_SKIPS_REMOTE_ROWS,
	.columns = portable_columns,
	.remote = &remote_methods,
};
