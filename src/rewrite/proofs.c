/*
 * proofs.c
 *	  Showing from its arguments that one call of a function cannot fail.
 *
 * Most proofs bound the size of a result.  A numeric(12, 2) is less than 1e10 and
 * an integer less than 3e9, so "price * quantity" is far from the limit of a
 * numeric.  Likewise "now() - interval '7 days'" is far from the first timestamp.
 * functions.h says what a proof returns, and functions.c which one fits where.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/functions.h"

/* The two results of a proof that are no size; see functions.h. */
#define UNPROVEN INFINITY
#define PROVEN (-1)

/* Each node is visited by the proofs of this many calls above it, which keeps the work linear. */
#define MAX_PROOF_DEPTH 8

/* No query reads more rows: it would take thirty years at a row a nanosecond. */
#define MAX_ROWS 1e18

/* The clock shows a year before 2500, and times are safe from the year 100 to 3900. */
#define MAX_CLOCK_DAYS 182000
#define MAX_SAFE_DAYS 690000

/* No time zone is further from UTC than a week, so no rounding or cast moves a value further. */
#define MAX_ROUNDING 8

/* A longer string or series is legal, but nobody should have to wait for it. */
#define MAX_PADDING 10000
#define MAX_SERIES 1e6

/* LIKE recurses once for each "%" of its pattern, and jsonb's @> for each level of its own. */
#define MAX_PATTERN_BYTES 200

static double size_of(Node *node, int depth);

/* The largest size that surely fits in a type.  For int8 it allows for the rounding of doubles. */
static double
limit_of(Oid type)
{
	switch (type)
	{
		case INT2OID:
			return PG_INT16_MAX;
		case INT4OID:
			return PG_INT32_MAX;
		case INT8OID:
			return 9e18;
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case INTERVALOID:
			return MAX_SAFE_DAYS;
		default:
			return 1e300;
	}
}

/* The size of any value that an expression's type and precision allow. */
static double
size_of_type(Node *node)
{
	Oid type = exprType(node);

	if (type == BOOLOID)
		return 1;
	if (dpp_type_is_plain_integer(type))
		return type == INT8OID ? -(double) PG_INT64_MIN : limit_of(type) + 1;
	if (type != NUMERICOID || exprTypmod(node) < (int32) VARHDRSZ)
		return UNPROVEN;

	/* See make_numeric_typmod().  The scale has 11 bits and a sign. */
	int32 typmod = exprTypmod(node) - VARHDRSZ;

	return pow(10, Max((typmod >> 16) - (((typmod & 0x7ff) ^ 1024) - 1024), 0));
}

/* The size of a constant that is not NULL.  An infinite time comes out larger than any limit. */
static double
size_of_constant(const Const *constant)
{
	Datum value = constant->constvalue;

	switch (constant->consttype)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case DATEOID:
			return fabs((double) dpp_datum_integer(value, constant->constlen));
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return fabs((double) DatumGetTimestamp(value)) / USECS_PER_DAY;
		case INTERVALOID:
			return fabs((double) DatumGetIntervalP(value)->month) * 31 +
				   fabs((double) DatumGetIntervalP(value)->day) +
				   fabs((double) DatumGetIntervalP(value)->time) / USECS_PER_DAY;
		case NUMERICOID:
			return fabs(DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value)));
		case FLOAT8OID:
			return fabs(DatumGetFloat8(value));
		default:
			return UNPROVEN;
	}
}

/* Applies the proof of the function that a node calls, if there is one. */
static double
prove(Node *node, int depth)
{
	DppCall call = {.collation = exprInputCollation(node), .depth = depth + 1};
	Oid function = InvalidOid;

	if (IsA(node, Aggref))
	{
		function = ((Aggref *) node)->aggfnoid;
		foreach_node(TargetEntry, entry, ((Aggref *) node)->args)
			call.args = lappend(call.args, entry->expr);
	}
	else if (IsA(node, WindowFunc))
	{
		function = ((WindowFunc *) node)->winfnoid;
		call.args = ((WindowFunc *) node)->args;
	}
	else
		function = dpp_called_function((Expr *) node, &call.args);

	const DppFunction *entry = dpp_function_lookup(function);

	return entry != NULL && entry->proof != NULL ? entry->proof(&call) : UNPROVEN;
}

/* The largest of some alternatives, such as the branches of a CASE. */
static double
size_of_any(List *nodes, int depth)
{
	double size = 0;

	foreach_ptr(Node, node, nodes)
	{
		double next =
			size_of(IsA(node, CaseWhen) ? (Node *) ((CaseWhen *) node)->result : node, depth);

		size = Max(size, next);
	}
	return size;
}

/* A bound on the absolute value of an expression.  It is never NaN. */
static double
size_of(Node *node, int depth)
{
	double size;

	if (depth > MAX_PROOF_DEPTH)
		size = UNPROVEN;
	else if (IsA(node, Const))
		size = ((Const *) node)->constisnull ? 0 : size_of_constant((Const *) node);
	else if (IsA(node, SQLValueFunction))
		size = MAX_CLOCK_DAYS;
	else if (IsA(node, CoalesceExpr))
		size = size_of_any(((CoalesceExpr *) node)->args, depth + 1);
	else if (IsA(node, CaseExpr))
		size = size_of_any(
			lcons(((CaseExpr *) node)->defresult, list_copy(((CaseExpr *) node)->args)), depth + 1);
	else
		size = prove(node, depth);

	/* Beyond the limit a time may be infinite, which even a subtraction rejects. */
	return size >= 0 && size <= limit_of(exprType(node)) ? fmin(size, size_of_type(node)) :
														   size_of_type(node);
}

/* Do its arguments show that this call of a listed function cannot fail? */
bool
dpp_call_cannot_fail(Node *node)
{
	return prove(node, 0) <= limit_of(exprType(node));
}

static double
argument_size(const DppCall *call, int n)
{
	return size_of(list_nth(call->args, n), call->depth);
}

/* An argument if it is a constant other than NULL, else NULL. */
static const Const *
constant_argument(const DppCall *call, int n)
{
	const Const *arg = list_nth(call->args, n);

	return IsA(arg, Const) && !arg->constisnull ? arg : NULL;
}

/* Is an argument a constant integer between these two? */
static bool
argument_is_between(const DppCall *call, int n, int32 low, int32 high)
{
	const Const *arg = constant_argument(call, n);

	return arg != NULL && DatumGetInt32(arg->constvalue) >= low &&
		   DatumGetInt32(arg->constvalue) <= high;
}

/* The size of the second argument if it is a finite constant, else zero. */
static double
divisor_size(const DppCall *call)
{
	const Const *divisor = constant_argument(call, 1);
	double size = divisor != NULL ? size_of_constant(divisor) : 0;

	return isfinite(size) ? size : 0;
}

/* Casts, negation, min() and max(). */
double
dpp_proof_same(const DppCall *call)
{
	return argument_size(call, 0);
}

/* Casts that round or that change the time zone.  NaN is no integer. */
double
dpp_proof_rounded(const DppCall *call)
{
	Node *arg = linitial(call->args);
	List *unused;

	/* A numeric of any precision may be NaN, but a field of a time is not. */
	if (exprType(arg) == NUMERICOID)
	{
		const DppFunction *inner = dpp_function_lookup(dpp_called_function((Expr *) arg, &unused));

		if (inner == NULL || inner->proof != dpp_proof_field)
			return UNPROVEN;
	}
	return argument_size(call, 0) + MAX_ROUNDING;
}

/* floor() and ceil() of a numeric, which keep NaN and infinity. */
double
dpp_proof_whole(const DppCall *call)
{
	return argument_size(call, 0) + 1;
}

/* round(x, 2).  A negative scale could round up to any power of ten. */
double
dpp_proof_scaled(const DppCall *call)
{
	return argument_is_between(call, 1, 0, NUMERIC_MAX_PRECISION) ? argument_size(call, 0) + 1 :
																	UNPROVEN;
}

/* Sums and differences. */
double
dpp_proof_sum(const DppCall *call)
{
	return argument_size(call, 0) + argument_size(call, 1);
}

/* Products.  A small factor does not help: a zero interval times infinity is an error. */
double
dpp_proof_product(const DppCall *call)
{
	return fmax(argument_size(call, 0), 1) * fmax(argument_size(call, 1), 1);
}

/*
 * Division by a constant.  The least integer divided by -1 keeps its size, and
 * so exceeds the limit.  The quotient of a numeric is rounded.
 */
double
dpp_proof_quotient(const DppCall *call)
{
	return divisor_size(call) > 0 ? argument_size(call, 0) / divisor_size(call) + 1 : UNPROVEN;
}

/* The remainder after division by a constant. */
double
dpp_proof_remainder(const DppCall *call)
{
	return divisor_size(call) > 0 ? divisor_size(call) : UNPROVEN;
}

/* count() and rank(). */
double
dpp_proof_count(const DppCall *call)
{
	return MAX_ROWS;
}

/* sum(), and the sum inside avg(). */
double
dpp_proof_total(const DppCall *call)
{
	return argument_size(call, 0) * MAX_ROWS;
}

/* stddev() and variance() square the total. */
double
dpp_proof_variance(const DppCall *call)
{
	return pow(dpp_proof_total(call), 2);
}

double
dpp_proof_now(const DppCall *call)
{
	return MAX_CLOCK_DAYS;
}

/* A unit of extract() and date_trunc(). */
typedef struct Unit
{
	const char *name;
	double days;	/* how far date_trunc() goes back; zero if it does not know the unit */
	double largest; /* value of the field; infinity where an infinite time gives that */
	bool of_clock;	/* a date lacks it */
} Unit;

/* The unit that the first argument names, or NULL. */
static const Unit *
constant_unit(const DppCall *call)
{
	static const Unit units[] = {
		{"year", 366, INFINITY}, {"isoyear", 0, INFINITY}, {"epoch", 0, INFINITY},
		{"quarter", 92, 4},		 {"month", 31, 12},		   {"week", 7, 53},
		{"day", 1, 31},			 {"doy", 0, 366},		   {"dow", 0, 6},
		{"isodow", 0, 7},		 {"hour", 1, 23, true},	   {"minute", 1, 59, true},
		{"second", 1, 60, true},
	};
	const Const *arg = constant_argument(call, 0);
	const char *name = arg != NULL ? TextDatumGetCString(arg->constvalue) : "";

	for (int i = 0; i < lengthof(units); i++)
		if (pg_strcasecmp(name, units[i].name) == 0)
			return &units[i];
	return NULL;
}

/* extract() fails only for a unit that the type lacks. */
double
dpp_proof_field(const DppCall *call)
{
	const Unit *unit = constant_unit(call);

	if (unit == NULL || (unit->of_clock && exprType(lsecond(call->args)) == DATEOID))
		return UNPROVEN;

	/* Numerics add and multiply infinity without complaint, so any size beyond int8 will do. */
	return fmin(unit->largest, 1e19);
}

/*
 * date_trunc() fails if it goes back before the first timestamp.  That is a
 * midnight, so the day of a timestamp without time zone always exists.
 */
double
dpp_proof_truncated(const DppCall *call)
{
	const Unit *unit = constant_unit(call);

	if (unit == NULL || unit->days == 0)
		return UNPROVEN;

	double size = argument_size(call, 1) + unit->days + MAX_ROUNDING;
	bool always_exists = unit->days == 1 && exprType(lsecond(call->args)) == TIMESTAMPOID;

	return always_exists && size > MAX_SAFE_DAYS ? PROVEN : size;
}

/* generate_series() with a constant step that goes forwards, and with few rows. */
double
dpp_proof_series(const DppCall *call)
{
	double span = dpp_proof_sum(call);
	double step = 1;

	if (list_length(call->args) == 3)
	{
		const Const *arg = constant_argument(call, 2);

		if (arg == NULL)
			return UNPROVEN;
		step = size_of_constant(arg);

		/* '1 month -30 days' need not get anywhere. */
		const Interval *interval = arg->constbyval ? NULL : DatumGetIntervalP(arg->constvalue);

		if (interval != NULL && (interval->month < 0 || interval->day < 0 || interval->time < 0))
			return UNPROVEN;
	}
	return step > 0 && span / step <= MAX_SERIES ? span + step : UNPROVEN;
}

/* Functions that search a string, which they refuse under a nondeterministic collation. */
double
dpp_proof_deterministic(const DppCall *call)
{
	if (!OidIsValid(call->collation) || !get_collation_isdeterministic(call->collation))
		return UNPROVEN;
	return PROVEN;
}

/* LIKE fails if its pattern ends in an escape character. */
double
dpp_proof_like(const DppCall *call)
{
	const Const *arg = constant_argument(call, 1);

	if (arg == NULL)
		return UNPROVEN;

	const char *pattern = TextDatumGetCString(arg->constvalue);
	size_t length = strlen(pattern);

	if (length > MAX_PATTERN_BYTES || (length > 0 && pattern[length - 1] == '\\'))
		return UNPROVEN;
	return dpp_proof_deterministic(call);
}

/* lower() and upper().  The C library knows fewer characters of EUC_JP than the server accepts. */
double
dpp_proof_cased(const DppCall *call)
{
	bool is_known = GetDatabaseEncoding() == PG_UTF8 || pg_database_encoding_max_length() == 1;

	return is_known && OidIsValid(call->collation) ? PROVEN : UNPROVEN;
}

double
dpp_proof_ilike(const DppCall *call)
{
	return fmax(dpp_proof_like(call), dpp_proof_cased(call));
}

/* A role can be dropped while a session uses it, and then has no name. */
bool
dpp_roles_exist(void)
{
	return SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(GetUserId())) &&
		   SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(GetSessionUserId()));
}

double
dpp_proof_role(const DppCall *call)
{
	return dpp_roles_exist() ? PROVEN : UNPROVEN;
}

/* substr() rejects a negative length. */
double
dpp_proof_substring(const DppCall *call)
{
	return argument_is_between(call, 2, 0, PG_INT32_MAX) ? PROVEN : UNPROVEN;
}

/* lpad() and rpad() reject a huge length. */
double
dpp_proof_padding(const DppCall *call)
{
	return argument_is_between(call, 1, 0, MAX_PADDING) ? PROVEN : UNPROVEN;
}

/* split_part() rejects field zero. */
double
dpp_proof_part(const DppCall *call)
{
	if (constant_argument(call, 2) == NULL || argument_is_between(call, 2, 0, 0))
		return UNPROVEN;
	return dpp_proof_deterministic(call);
}

/* The last argument of ntile() and of nth_value() must be positive. */
double
dpp_proof_positive(const DppCall *call)
{
	bool is_positive = argument_is_between(call, list_length(call->args) - 1, 1, PG_INT32_MAX);

	return is_positive ? PROVEN : UNPROVEN;
}

/* jsonb's @> goes no deeper than its right side does. */
double
dpp_proof_shallow(const DppCall *call)
{
	const Const *arg = constant_argument(call, 1);

	return arg != NULL && VARSIZE(PG_DETOAST_DATUM(arg->constvalue)) <= MAX_PATTERN_BYTES ?
			   PROVEN :
			   UNPROVEN;
}

/* &&, @> and <@ of arrays fail if their elements cannot be compared. */
double
dpp_proof_elements(const DppCall *call)
{
	Oid element = get_element_type(exprType(linitial(call->args)));

	if (element == TEXTOID || element == VARCHAROID)
		return OidIsValid(call->collation) ? PROVEN : UNPROVEN;
	return dpp_type_is_plain_integer(element) || element == UUIDOID ? PROVEN : UNPROVEN;
}
