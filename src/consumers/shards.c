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
 * we see a date, and would read that by its own DateStyle, or fail to.  So the
 * condition first asks for the column's type, and passes every row unless that
 * type compares as the declared one does.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/shards.h"

/* A built-in type that reads back exactly as it prints, and compares the same on every server. */
typedef struct PortableType
{
	Oid type;
	const char *alike; /* the remote types that convert to it as they print */
	const char
		*sample; /* text that is valid in each type that has a cast to it; NULL for strings */
	bool needs_no_cast; /* its keys are valid in all those types, and in some without a cast */
} PortableType;

static const PortableType portable_types[] = {
	{INT2OID, "int2,int4,int8", "0"},
	{INT4OID, "int2,int4,int8", "0"},
	{INT8OID, "int2,int4,int8", "0"},
	{NUMERICOID, "int2,int4,int8,numeric", "0"},
	{DATEOID, "date", "20000101", .needs_no_cast = true},
	{TIMESTAMPOID, "timestamp", "20000101"},
	{TIMESTAMPTZOID, "timestamptz", "20000101"},
	{UUIDOID, "uuid", "00000000000000000000000000000000"},
	{BYTEAOID, "bytea", "0"},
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

/* The pieces of SQL from which a column's condition is made. */
typedef struct RemoteColumn
{
	const char *name;
	const char *value;	 /* as the declared type; the cast does nothing if it has that already */
	const char *differs; /* true if its type is none of those that are alike */
	int first_param;	 /* the number of its first parameter in the remote query */
} RemoteColumn;

/*
 * The alternatives for a string.  Every type can be cast to one, and every string
 * is at least ''.  Unlike a bare "differs", that comparison leaves the whole
 * condition fit for an index, as its right side is NULL when the types agree.
 */
static void
append_string_arms(StringInfo sql, const RemoteColumn *column)
{
	int bytes = column->first_param + DPP_SHARD_BYTES;

	appendStringInfo(sql, "%s >= CASE WHEN %s THEN '' END", column->value, column->differs);
	appendStringInfo(sql, " OR %s = ANY ($%d)", column->value,
					 column->first_param + DPP_SHARD_KEYS);
	appendStringInfo(sql, " OR $%d::bytea[] IS NOT NULL AND convert_to(%s, '%s') = ANY ($%d)",
					 bytes, column->value, GetDatabaseEncodingName(), bytes);
}

/*
 * The alternatives for another type, whose cast could fail.  The first two pass
 * every row of a column that differs, before any cast is reached: each value lies
 * on one side of the sample.  They too are fit for an index.
 */
static void
append_ordered_arms(StringInfo sql, const RemoteColumn *column, const char *sample)
{
	const char *value = column->value;
	const char *pivot = psprintf("CASE WHEN false THEN %s WHEN %s THEN '%s' END", column->name,
								 column->differs, sample);
	int lows = column->first_param + DPP_SHARD_LOWS;
	int highs = column->first_param + DPP_SHARD_HIGHS;

	appendStringInfo(sql, "%s >= %s OR %s < %s", column->name, pivot, column->name, pivot);
	appendStringInfo(sql, " OR %s = ANY ($%d)", value, column->first_param + DPP_SHARD_KEYS);

	/* A parameter gets its type from its first use. */
	appendStringInfo(sql, " OR false AND %s = ANY ($%d) AND %s = ANY ($%d)", value, lows, value,
					 highs);
	for (int i = 1; i <= DPP_SHARD_INTERVALS; i++)
		appendStringInfo(sql, " OR %s BETWEEN ($%d)[%d] AND ($%d)[%d]", value, lows, i, highs, i);
	appendStringInfo(sql, " OR %s >= ($%d)[%d] OR %s <= ($%d)[%d]", value, lows,
					 DPP_SHARD_INTERVALS + 1, value, highs, DPP_SHARD_INTERVALS + 1);
}

/* Appends the whole condition on one column.  Returns how many parameters it reads. */
static int
append_condition(StringInfo sql, const char *name, const Var *var, int first_param)
{
	const PortableType *portable = portable_type(var->vartype, var->varcollid);
	int32 typmod = var->vartypmod;
	Oid base = getBaseTypeAndTypmod(var->vartype, &typmod);
	RemoteColumn column = {
		.name = name,
		.value = portable->needs_no_cast ?
					 name :
					 psprintf("%s::%s", name, format_type_with_typemod(base, typmod)),
		.differs = psprintf("pg_typeof(CASE WHEN false THEN %s END) <> ALL ('{%s}'::regtype[])",
							name, portable->alike),
		.first_param = first_param};

	appendStringInfoChar(sql, '(');
	if (portable->sample == NULL)
		append_string_arms(sql, &column);
	else
		append_ordered_arms(sql, &column, portable->sample);
	appendStringInfo(sql, " OR $%d IS NULL AND $%d IS NULL)", first_param, first_param + 1);
	return 1 + (portable->sample == NULL ? DPP_SHARD_BYTES : DPP_SHARD_HIGHS);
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
	foreign->fdw_private = lcons(makeString(sql.data), list_copy_tail(foreign->fdw_private, 1));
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
	.encode = dpp_shard_encode,
};

const DppConsumer dpp_shards_consumer = {
	.name = "shards",
	.grain = DPP_SKIPS_REMOTE_ROWS,
	.columns = portable_columns,
	.remote = &remote_methods,
};
