/*
 * remote_sql.c
 *	  Adding a filter's parameters to the query that postgres_fdw sends.
 *
 * The condition goes into the query's own WHERE clause, where the other server
 * plans it with the parameters' values, and can use its indexes and partitions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner.h"

/* Built-in types that read back exactly as they print, and compare the same on every server. */
static const Oid portable_types[] = {
	INT2OID,		INT4OID, INT8OID,	 NUMERICOID, DATEOID, TIMEOID,	TIMESTAMPOID,
	TIMESTAMPTZOID, TEXTOID, VARCHAROID, BPCHAROID,	 UUIDOID, BYTEAOID, BOOLOID};

static bool
is_portable(const Var *var)
{
	if (!IsA(var, Var) ||
		(OidIsValid(var->varcollid) && !get_collation_isdeterministic(var->varcollid)))
		return false;
	for (int i = 0; i < lengthof(portable_types); i++)
		if (portable_types[i] == var->vartype)
			return true;
	return false;
}

static List *
portable_columns(Expr *conjunct)
{
	List *columns = NIL;

	foreach_ptr(DppAtom, atom, dpp_atoms(conjunct))
		if (atom->term != NULL && is_portable((Var *) dpp_strip_relabel(atom->term)))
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

bool
dpp_can_send(DppSite *site, Expr *conjunct)
{
	foreach_ptr(DppNode, member, site->has_foreign ? site->members : NIL)
		if (is_postgres_fdw(dpp_member_scan(member)))
			return portable_columns(conjunct) != NIL;
	return false;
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

/* The cast does nothing if the remote column has the declared type, and spares an error if not. */
static void
append_condition(StringInfo sql, const char *name, Oid type_oid, int param)
{
	const char *type = format_type_extended(type_oid, -1, FORMAT_TYPE_TYPEMOD_GIVEN);

	appendStringInfo(sql, "($%d::%s[] IS NULL OR %s::%s = ANY ($%d))", param, type, name, type,
					 param);
	appendStringInfo(sql, " AND ($%d::%s[] IS NULL OR $%d::%s[] IS NULL", param + 1, type,
					 param + 2, type);
	for (int i = 1; i <= DPP_REMOTE_INTERVALS; i++)
		appendStringInfo(sql, " OR %s::%s BETWEEN ($%d)[%d] AND ($%d)[%d]", name, type, param + 1,
						 i, param + 2, i);
	appendStringInfoChar(sql, ')');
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
		column->vartype, list_length(scan->fdw_exprs) + 1);
	appendStringInfoString(&sql, tail);
	scan->fdw_private = lcons(makeString(sql.data), list_copy_tail(scan->fdw_private, 1));

	for (int i = 0; i < DPP_PARAMS_PER_REMOTE_COLUMN; i++)
	{
		Param *param = makeNode(Param);

		*param = (Param){param->xpr, PARAM_EXEC, slot + i, get_array_type(column->vartype),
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
		Oid type = get_array_type(column->vartype);
		int slot = dpp_new_params(planner, list_make3_oid(type, type, type));

		result = lappend_int(lappend_int(result, column->varattno), slot);
		foreach_ptr(DppNode, member, site->members)
			if (takes_condition(dpp_member_scan(member)))
				send_column(planner, (ForeignScan *) dpp_member_scan(member), column, slot);
	}
	return result;
}
