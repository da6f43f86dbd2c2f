/*
 * shards.c
 *	  Adding a filter's parameters to the query that postgres_fdw sends.
 *
 * The condition goes into the query's own WHERE clause, where the other server
 * plans it with the parameters' values, and can use its indexes and partitions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner/apply.h"
#include "pg_dpp/shards.h"

/* Built-in types that read back exactly as they print, and compare the same on every server. */
typedef struct PortableType
{
	Oid type;
	const char *comparison; /* with which every value compares */
	const char *limit;		/* to this one */
	const char *alike;		/* the types that convert to it as they print */
} PortableType;

static const PortableType portable_types[] = {
	{INT2OID, "<=", "32767", "int2,int4,int8"},
	{INT4OID, "<=", "2147483647", "int2,int4,int8"},
	{INT8OID, "<=", "9223372036854775807", "int2,int4,int8"},
	{NUMERICOID, "<=", "NaN", "int2,int4,int8,numeric"},
	{DATEOID, "<=", "infinity", "date"},
	{TIMEOID, "<=", "24:00", "time"},
	{TIMESTAMPOID, "<=", "infinity", "timestamp"},
	{TIMESTAMPTZOID, "<=", "infinity", "timestamptz"},
	{TEXTOID, ">=", "", "text,varchar"},
	{VARCHAROID, ">=", "", "text,varchar"},
	{BPCHAROID, ">=", "", "bpchar"},
	{UUIDOID, ">=", "00000000000000000000000000000000", "uuid"},
	{BYTEAOID, ">=", "", "bytea"},
};

static const PortableType *
portable_type(const Var *var)
{
	if (!IsA(var, Var) ||
		(OidIsValid(var->varcollid) && !get_collation_isdeterministic(var->varcollid)))
		return NULL;
	for (int i = 0; i < lengthof(portable_types); i++)
		if (portable_types[i].type == getBaseType(var->vartype))
			return &portable_types[i];
	return NULL;
}

static List *
portable_columns(Expr *conjunct)
{
	List *columns = NIL;

	foreach_ptr(DppAtom, atom, dpp_atoms(conjunct))
		if (atom->term != NULL && portable_type((Var *) dpp_strip_relabel(atom->term)) != NULL)
			columns = list_append_unique(columns, dpp_strip_relabel(atom->term));
	return columns;
}

static bool
is_postgres_fdw(const Scan *scan)
{
	if (!IsA(scan, ForeignScan))
		return false;

	List *private = ((ForeignScan *) scan)->fdw_private;
	Oid handler = GetForeignDataWrapper(GetForeignServer(((ForeignScan *) scan)->fs_server)->fdwid)
					  ->fdwhandler;

	return strcmp(get_func_name(handler), "postgres_fdw_handler") == 0 && private != NIL &&
		   IsA(linitial(private), String);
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

static const char *
remote_column_name(Oid relid, AttrNumber column)
{
	foreach_node(DefElem, option, GetForeignColumnOptions(relid, column))
		if (strcmp(option->defname, "column_name") == 0)
			return quote_identifier(defGetString(option));
	return quote_identifier(get_attname(relid, column, false));
}

/* The type of a column's n-th parameter.  Strings have no intervals; see remote.c. */
static Oid
parameter_type(const Var *column, int n)
{
	return n > 0 && OidIsValid(column->varcollid) ? BYTEAARRAYOID :
													get_array_type(portable_type(column)->type);
}

/*
 * The cast does nothing if the remote column has the declared type.  If it has
 * another, the cast may not give what postgres_fdw reads from its text, and all
 * values pass.  That is written as a comparison with NULL or with a limit, so
 * that an index can still serve the whole condition.
 */
static void
append_condition(StringInfo sql, const char *name, const Var *column, int param)
{
	const PortableType *portable = portable_type(column);
	int32 typmod = column->vartypmod;
	Oid base = getBaseTypeAndTypmod(column->vartype, &typmod);
	const char *type = format_type_with_typemod(base, -1);
	const char *value = psprintf("%s::%s", name, format_type_with_typemod(base, typmod));

	appendStringInfo(sql, "($%d::%s[] IS NULL AND $%d::%s IS NULL OR %s = ANY ($%d)", param, type,
					 param + 1, format_type_with_typemod(parameter_type(column, 1), -1), value,
					 param);
	if (OidIsValid(column->varcollid))
		appendStringInfo(sql, " OR $%d IS NOT NULL AND convert_to(%s, '%s') = ANY ($%d)", param + 1,
						 value, GetDatabaseEncodingName(), param + 1);
	for (int i = 1; i <= DPP_REMOTE_INTERVALS && !OidIsValid(column->varcollid); i++)
		appendStringInfo(sql, " OR %s BETWEEN ($%d)[%d] AND ($%d::%s[])[%d]", value, param + 1, i,
						 param + 2, type, i);
	appendStringInfo(
		sql,
		" OR %s %s CASE WHEN pg_typeof(CASE WHEN false THEN %s END) <> ALL ('{%s}'::regtype[]) THEN '%s'::%s END)",
		value, portable->comparison, name, portable->alike, portable->limit, type);
}

static void
send_column(DppPlanner *planner, ForeignScan *scan, Var *column, int slot)
{
	const char *query = strVal(linitial(scan->fdw_private));
	Var *own = (Var *) dpp_root_to_scan(planner, &scan->scan, (Expr *) column);
	const char *tail = find_keyword(query, " ORDER BY ");
	StringInfoData sql;

	if (tail == NULL)
		tail = find_keyword(query, " FOR ");
	if (tail == NULL)
		tail = query + strlen(query);
	if (own == NULL)
		return;

	initStringInfo(&sql);
	appendBinaryStringInfo(&sql, query, (int) (tail - query));
	appendStringInfoString(&sql, find_keyword(query, " WHERE ") != NULL ? " AND " : " WHERE ");
	append_condition(
		&sql,
		remote_column_name(rt_fetch(scan->scan.scanrelid, planner->stmt->rtable)->relid,
						   own->varattno),
		column, list_length(scan->fdw_exprs) + 1);
	appendStringInfoString(&sql, tail);
	scan->fdw_private = lcons(makeString(sql.data), list_copy_tail(scan->fdw_private, 1));

	for (int i = 0; i < DPP_PARAMS_PER_REMOTE_COLUMN - (OidIsValid(column->varcollid) ? 1 : 0); i++)
	{
		Param *param = makeNode(Param);

		*param = (Param){param->xpr, PARAM_EXEC, slot + i, parameter_type(column, i),
						 -1,		 InvalidOid, -1};
		scan->fdw_exprs = lappend(list_copy(scan->fdw_exprs), param);
	}
}

/* A remote LIMIT counts the rows before any filter. */
static bool
takes_condition(Scan *scan)
{
	if (!is_postgres_fdw(scan))
		return false;

	const char *query = strVal(linitial(((ForeignScan *) scan)->fdw_private));

	return find_keyword(query, " LIMIT ") == NULL && find_keyword(query, " OFFSET ") == NULL;
}

/* Returns the consumer's remote_columns. */
List *
dpp_send_to_remotes(DppPlanner *planner, DppSite *site)
{
	List *columns = NIL;
	List *result = NIL;

	foreach_ptr(DppConjunctSpec, conjunct, site->has_foreign ? site->conjuncts : NIL)
		if ((conjunct->origin == DPP_FROM_JOIN || conjunct->origin == DPP_FROM_HINT) &&
			(conjunct->uses & DPP_USE_PIECES))
			columns = list_concat_unique(columns, portable_columns(conjunct->expr));

	foreach_node(Var, column, columns)
	{
		int slot = dpp_new_params(planner, list_make3_oid(parameter_type(column, 0),
														  parameter_type(column, 1),
														  parameter_type(column, 2)));

		result = lappend_int(lappend_int(result, column->varattno), slot);
		foreach_ptr(DppNode, member, site->members)
			if (takes_condition(dpp_member_scan(member)))
				send_column(planner, (ForeignScan *) dpp_member_scan(member), column, slot);
	}
	return result;
}

static Bitmapset *
remote_columns(const DppTable *table, Relation member)
{
	Bitmapset *columns = NULL;

	if (member->rd_rel->relkind != RELKIND_FOREIGN_TABLE ||
		strcmp(get_func_name(
				   GetForeignDataWrapper(
					   GetForeignServer(GetForeignServerIdByRelId(RelationGetRelid(member)))->fdwid)
					   ->fdwhandler),
			   "postgres_fdw_handler") != 0)
		return NULL;
	for (int i = 0; i < table->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(table->desc, i);

		if (!column->attisdropped &&
			portable_type(makeVar(1, column->attnum, column->atttypid, column->atttypmod,
								  column->attcollation, 0)) != NULL)
			columns = bms_add_member(columns, column->attnum);
	}
	return columns;
}

const DppConsumer dpp_shards_consumer = {
	.name = "shards",
	.grain = DPP_SKIPS_REMOTE_ROWS,
	.columns = remote_columns,
};
