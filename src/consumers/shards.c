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
 * The shard's table may not be what the foreign table declares.  So before its first run
 * a scan asks, and drops the condition if need be; see shard_columns.c.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/string.h"
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"
#include "pg_dpp/shards.h"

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
					 " OR $%d::bytea[] IS NOT NULL AND CASE WHEN %s"
					 " THEN convert_to(%s, '%s') = ANY ($%d) ELSE true END",
					 bytes, dpp_shard_encoding_fits(), column->value, encoding, bytes);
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
count_params(const DppPortableType *portable)
{
	return 1 + (type_is_collatable(portable->type) ? DPP_SHARD_BYTES : DPP_SHARD_HIGHS);
}

/* Appends the whole condition on one column.  Returns how many parameters it reads. */
static int
append_condition(StringInfo sql, const char *name, const Var *var, int first_param)
{
	const DppPortableType *portable = dpp_portable_type(var->vartype, var->varcollid);
	RemoteColumn column = {.value = local_value(name, var), .first_param = first_param};

	appendStringInfoChar(sql, '(');
	if (type_is_collatable(portable->type))
		append_string_arms(sql, &column);
	else
		append_ordered_arms(sql, &column);
	appendStringInfoString(sql, condition_end(first_param));
	return count_params(portable);
}

/*
 * The query of a scan that can take a condition, or NULL.  A remote LIMIT counts rows before
 * any filter.  With keys the shard may choose another index, and so come to a row on which
 * "amount / quantity > 0" fails.  And each fetch locks, or computes a sort key for, rows
 * that lie further on.
 */
static const char *
remote_query(const Scan *scan, Oid relid, bool may_read_ahead)
{
	const List *private = IsA(scan, ForeignScan) ? ((const ForeignScan *) scan)->fdw_private : NIL;

	if (private == NIL || !is_shard(relid) || !IsA(linitial(private), String))
		return NULL;

	const char *query = strVal(linitial(private));
	const char *order = find_keyword(query, " ORDER BY ");

	if (strncmp(query, "SELECT ", strlen("SELECT ")) != 0 ||
		find_keyword(query, " LIMIT ") != NULL || find_keyword(query, " OFFSET ") != NULL ||
		(!may_read_ahead && (find_keyword(query, " FOR ") != NULL ||
							 (order != NULL && strpbrk(order, "(:[") != NULL))) ||
		dpp_expression_risk((Node *) ((const ForeignScan *) scan)->fdw_recheck_quals) !=
			DPP_RISK_NONE)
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
add_condition(Scan *scan, Oid relid, const Var *column, int first_param, bool may_read_ahead)
{
	ForeignScan *foreign = (ForeignScan *) scan;
	const char *query = remote_query(scan, relid, may_read_ahead);
	StringInfoData sql;

	if (query == NULL || dpp_portable_type(column->vartype, column->varcollid) == NULL)
		return;

	const char *tail = find_keyword(query, " ORDER BY ");

	if (tail == NULL)
		tail = find_keyword(query, " FOR ");
	if (tail == NULL)
		tail = query + strlen(query);
	initStringInfo(&sql);
	appendBinaryStringInfo(&sql, query, (int) (tail - query));
	appendStringInfoString(&sql, find_keyword(query, " WHERE ") != NULL ? " AND " : " WHERE ");

	int nparams =
		append_condition(&sql, quote_identifier(dpp_remote_column_name(relid, column->varattno)),
						 column, list_length(foreign->fdw_exprs) + 1);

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

/*
 * The number that an executor parameter has in a scan's remote query, or zero if it is not there.
 * The scan may be another wrapper's, whose list can hold an empty one.
 */
static int
remote_param_number(const ForeignScan *scan, int paramid)
{
	foreach_ptr(Param, param, scan->fdw_exprs)
		if (param != NULL && IsA(param, Param) && param->paramkind == PARAM_EXEC &&
			param->paramid == paramid)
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

/* Starts a scan over with a condition taken out.  Its parameters stay in the query, as NULLs. */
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
	plan->fdw_exprs = list_copy(plan->fdw_exprs);
	for (int i = 0; i < nparams; i++)
	{
		appendStringInfo(&sql, " OR $%d::text IS NULL", first_param + i);
		lfirst(list_nth_cell(plan->fdw_exprs, first_param + i - 1)) =
			makeNullConst(TEXTARRAYOID, -1, InvalidOid);
	}
	appendStringInfo(&sql, ")%s", start + 1 + strlen(condition));
	set_query(plan, sql.data);
	scan->fdwroutine->EndForeignScan(scan);
	scan->ss.ps.plan = &plan->scan.plan;
	scan->fdwroutine->BeginForeignScan(scan, 0);
}

/*
 * The consumer's confirm_condition().
 *
 * All names are taken from the query.  Since it was planned, the session may have
 * renamed the column under its cursor, or set quote_all_identifiers.
 */
static void
confirm_condition(ForeignScanState *scan, Oid type, int first_param, bool is_read_whole,
				  bool may_ask)
{
	int number = remote_param_number(castNode(ForeignScan, scan->ss.ps.plan), first_param);

	if (number == 0)
		return;

	const DppPortableType *portable = dpp_portable_type(type, InvalidOid);
	const char *query = strVal(linitial(castNode(ForeignScan, scan->ss.ps.plan)->fdw_private));
	const char *condition = find_condition(query, number);
	const char *table = text_before(find_keyword(query, " FROM ") + strlen(" FROM "), " WHERE ");
	const char *others = is_read_whole ? NULL : text_before(query + strlen("SELECT "), " FROM ");

	if (!may_ask ||
		!dpp_shard_is_as_declared(scan, table, column_of_condition(condition), portable, others))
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

		if (!column->attisdropped &&
			dpp_portable_type(column->atttypid, column->attcollation) != NULL)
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
