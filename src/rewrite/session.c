/*
 * session.c
 *	  Built-in expressions that count as immutable, and yet depend on the session.
 *
 * The entries of an index on "at AT TIME ZONE 'IST'" mean whatever the writer's session meant
 * by IST, and those on "digest::text" follow its bytea_output.  The same goes for a partition
 * key or a CHECK, so none of these tells anything about the rows that a reader would compute.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

#define ALWAYS (-1)

static const struct
{
	Oid function;
	int zone; /* the argument that names a time zone, or ALWAYS */
} dependent_functions[] = {
	{F_TIMEZONE_TEXT_TIMESTAMP, 0},
	{F_TIMEZONE_TEXT_TIMESTAMPTZ, 0},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, 2},
	{F_DATE_ADD_TIMESTAMPTZ_INTERVAL_TEXT, 2},
	{F_DATE_SUBTRACT_TIMESTAMPTZ_INTERVAL_TEXT, 2},
	{F_AGE_TIMESTAMPTZ_TIMESTAMPTZ, ALWAYS},
	{F_QUOTE_IDENT, ALWAYS},
};

/*
 * Is it sure to name a zone?  Any other name could be an abbreviation.  From PostgreSQL 18 on
 * even "UTC" is one, in a session whose own zone is 'UTC+3'.
 */
bool
dpp_is_zone_name(const char *name)
{
	if (pg_strcasecmp(name, "UTC") != 0 && pg_strcasecmp(name, "GMT") != 0)
		return strchr(name, '/') != NULL;
	return DatumGetTimestamp(DirectFunctionCall2(timestamptz_zone, CStringGetTextDatum(name),
												 TimestampTzGetDatum(0))) == 0;
}

static bool
is_fixed_zone(const Const *zone)
{
	return IsA(zone, Const) && !zone->constisnull &&
		   dpp_is_zone_name(TextDatumGetCString(zone->constvalue));
}

/* Does no setting change how the type prints? */
static bool
prints_alike(Oid type)
{
	char category;
	bool is_preferred;

	type = getBaseType(type);
	get_type_category_preferred(type, &category, &is_preferred);
	return category == TYPCATEGORY_STRING || category == TYPCATEGORY_NETWORK ||
		   dpp_type_is_plain_integer(type) || type == NUMERICOID || type == UUIDOID ||
		   type == JSONOID || type == JSONBOID;
}

/*
 * Is it a printed value, or a program or a dictionary that can read a time or be changed?
 * XPath prints numbers by extra_float_digits.
 */
static bool
has_dependent_type(Node *node)
{
	if (IsA(node, List) || IsA(node, CaseWhen))
		return false;

	Oid type = getBaseType(exprType(node));

	if (type_is_array(type))
		type = getBaseType(get_element_type(type));
	return type == CSTRINGOID || type == JSONPATHOID || type == REGCONFIGOID ||
		   type == REGDICTIONARYOID || type == XMLOID;
}

static bool
depends_on_session(Node *node, void *trusts_zones)
{
	if (node == NULL)
		return false;
	if (IsA(node, CoerceViaIO) && !prints_alike(exprType((Node *) ((CoerceViaIO *) node)->arg)))
		return true;

	List *args = NIL;
	Oid function = dpp_called_function((Expr *) node, &args);

	if (has_dependent_type(node))
		return true;
	for (int i = 0; i < lengthof(dependent_functions) && OidIsValid(function); i++)
		if (dependent_functions[i].function == function &&
			(dependent_functions[i].zone == ALWAYS || !*(bool *) trusts_zones ||
			 !is_fixed_zone(list_nth(args, dependent_functions[i].zone))))
			return true;
	return expression_tree_walker(node, depends_on_session, trusts_zones);
}

/* Might an immutable expression have given another value in the session that wrote the row? */
bool
dpp_depends_on_session(Expr *expr)
{
	return depends_on_session((Node *) expr, &(bool){true});
}

/* Might it give another one after a SET?  That can change what "UTC" means. */
bool
dpp_depends_on_settings(Expr *expr)
{
	return depends_on_session((Node *) expr, &(bool){false});
}

/*
 * May the expressions of an index or a partition key be used, from this column of their row
 * in a catalog cache?  The relcache folds their constants when it loads them.  That hides
 * what depends on the session.  And for "day + grace()" a worker would call grace(), though
 * the query does not name it and it is not safe there.
 */
bool
dpp_may_load_expressions(int cache, Oid relid, AttrNumber column)
{
	HeapTuple row = SearchSysCache1(cache, ObjectIdGetDatum(relid));
	bool isnull;

	if (!HeapTupleIsValid(row))
		return false;

	Datum stored = SysCacheGetAttr(cache, row, column, &isnull);
	Node *exprs = isnull ? NULL : stringToNode(TextDatumGetCString(stored));

	ReleaseSysCache(row);
	return exprs == NULL || (!dpp_depends_on_session((Expr *) exprs) &&
							 (!IsInParallelMode() || dpp_is_parallel_safe(exprs)));
}
