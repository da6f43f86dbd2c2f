/*
 * time_keys.c
 *	  Keys that hold a time: an integer such as 20251130, and a version 7 uuid.
 *
 * Tables are partitioned by such keys, and queried by the time inside them:
 *
 *	   WHERE to_date(date_key::text, 'YYYYMMDD') >= '2025-12-01'
 *	   WHERE uuid_extract_timestamp(id) >= now() - interval '1 day'
 *
 * The bounds of a partition need not be valid keys, and neither function keeps
 * order over all of its inputs.  So each has its own way to work out an image.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/uuid.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/region.h"

/* Integers with eight digits.  In any other, the fields of YYYYMMDD lie elsewhere. */
#define FIRST_DATE_KEY 10000000
#define LAST_DATE_KEY 99999999
#define KEYS_PER_YEAR 10000
#define KEYS_PER_MONTH 100

/* RFC 9562 puts the version in the high half of one byte, and the variant atop another. */
#define TIME_ORDERED_VERSION 7
#define VERSION_BYTE 6
#define VARIANT_BYTE 8
#define STANDARD_VARIANT 0x80

/*
 * A date that divides the keys before this one from those after it.  Months and
 * days that do not exist count as the nearest that do.  That is also how
 * to_date() reads a zero, and it rejects the others.
 */
static DateADT
nearest_date(int64 key)
{
	int year = (int) (key / KEYS_PER_YEAR);
	int month = (int) (key % KEYS_PER_YEAR / KEYS_PER_MONTH);
	int day = (int) (key % KEYS_PER_MONTH);

	Assert(key >= FIRST_DATE_KEY && key <= LAST_DATE_KEY);
	if (month > MONTHS_PER_YEAR)
		return date2j(year, MONTHS_PER_YEAR, 31) - POSTGRES_EPOCH_JDATE;
	month = Max(month, 1);
	day = Min(Max(day, 1), day_tab[isleap(year)][month - 1]);
	return date2j(year, month, day) - POSTGRES_EPOCH_JDATE;
}

/* The dates of the keys in an interval. */
static DppInterval
dates_between(const DppInterval *keys)
{
	int64 low = DatumGetInt64(keys->low.value);
	int64 high = DatumGetInt64(keys->high.value);

	if (!DPP_IS_FINITE(keys->low) || !DPP_IS_FINITE(keys->high) || low < FIRST_DATE_KEY ||
		high > LAST_DATE_KEY)
		return (DppInterval){DPP_NO_LOW, DPP_NO_HIGH};

	/*
	 * to_date() reads 20250031 as January 31, and the later key 20250101 as
	 * January 1.  So an interval with keys of month zero may hold all of January.
	 */
	int64 january = high - high % KEYS_PER_YEAR + KEYS_PER_MONTH;

	if (low < january)
		high = Max(high, january + 31);
	if (low % KEYS_PER_YEAR < KEYS_PER_MONTH)
		low -= low % KEYS_PER_YEAR;
	return (DppInterval){DPP_BOUND(Int64GetDatum(nearest_date(low)), DPP_AT),
						 DPP_BOUND(Int64GetDatum(nearest_date(high)), DPP_AT)};
}

/* The decode() of a date key. */
static DppSet *
dates_of_keys(DppTerm *step, const DppSet *set)
{
	DppInterval *dates = palloc(sizeof(DppInterval) * set->count);

	for (int i = 0; i < set->count; i++)
		dates[i] = dates_between(&set->intervals[i]);
	return dpp_set_make(step->order, dates, set->count, set->has_null);
}

/* The string that an expression parses as YYYYMMDD if it has eight digits, or NULL. */
static Expr *
parsed_string(Expr *expr)
{
	List *args = NIL;

	/* The input function reads eight digits in that way under every DateStyle. */
	if (IsA(expr, CoerceViaIO) && exprType((Node *) expr) == DATEOID)
		return ((CoerceViaIO *) expr)->arg;
	if (dpp_called_function(expr, &args) != F_TO_DATE)
		return NULL;

	const Const *format = lsecond(args);
	const char *name =
		IsA(format, Const) && !format->constisnull ? TextDatumGetCString(format->constvalue) : "";

	return strcmp(name, "YYYYMMDD") == 0 || strcmp(name, "yyyymmdd") == 0 ? linitial(args) : NULL;
}

/*
 * Makes the term a step if it is "to_date(key::text, 'YYYYMMDD')" or
 * "key::text::date" on an integer.  Such a step has no function to call.
 */
bool
dpp_recognize_date_key(DppTerm *term)
{
	Expr *string = parsed_string(term->expr);
	const CoerceViaIO *cast = string != NULL ? (CoerceViaIO *) dpp_strip_relabel(string) : NULL;

	if (cast == NULL || !IsA(cast, CoerceViaIO) ||
		(cast->resulttype != TEXTOID && cast->resulttype != VARCHAROID) ||
		!dpp_type_is_plain_integer(exprType((Node *) cast->arg)))
		return false;

	term->inner = dpp_scope_term(term->scope, cast->arg);
	term->input_order = dpp_order_default(exprType((Node *) cast->arg), InvalidOid);
	term->order = dpp_order_default(DATEOID, InvalidOid);
	term->decode = dates_of_keys;
	return true;
}

/* The versions that the table's constraints allow in the uuid which a step reads. */
static DppSet *
allowed_versions(DppTerm *step)
{
	DppScope *scope = step->scope;
	MemoryContext old = MemoryContextSwitchTo(scope->context);
	FuncExpr *version = makeFuncExpr(F_UUID_EXTRACT_VERSION, INT2OID, list_make1(step->inner->expr),
									 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	DppOrder *order = dpp_order_default(INT2OID, InvalidOid);

	/* Reading the constraints may bring us back here. */
	step->versions = dpp_set_all(order, true);

	DppSet *versions = dpp_region_project(scope->read_premises(scope->premises_arg),
										  dpp_scope_term(scope, (Expr *) version), order);

	MemoryContextSwitchTo(old);
	return versions;
}

/* The time of the version 7 uuids that begin as this bound does. */
static DppBound
time_of_bound(DppTerm *step, DppBound bound, DppBound open)
{
	if (!DPP_IS_FINITE(bound))
		return open;

	pg_uuid_t uuid = *DatumGetUUIDP(bound.value);
	Datum time = UUIDPGetDatum(&uuid);

	uuid.data[VERSION_BYTE] = TIME_ORDERED_VERSION << 4;
	uuid.data[VARIANT_BYTE] = STANDARD_VARIANT;

	/* The function cannot fail.  Before PostgreSQL 18 it returns NULL for this version. */
	return dpp_step_apply(step, &time) ? DPP_BOUND(time, DPP_AT) : open;
}

/*
 * The decode() of uuid_extract_timestamp().  A version 7 uuid starts with its
 * time.  One of version 1 has a time too, but starts with the lowest bits of it,
 * and so could lie in any partition.  Hence this returns NULL unless the table has
 * CHECK (uuid_extract_version(id) = 7).
 */
DppSet *
dpp_uuid_times(DppTerm *step, const DppSet *set)
{
	Datum *versions;

	if (step->scope->read_premises == NULL)
		return NULL;
	if (step->versions == NULL)
		step->versions = allowed_versions(step);
	if (dpp_set_points(step->versions, 1, &versions) != 1 ||
		DatumGetInt64(versions[0]) != TIME_ORDERED_VERSION)
		return NULL;

	DppInterval *times = palloc(sizeof(DppInterval) * set->count);

	for (int i = 0; i < set->count; i++)
		times[i] = (DppInterval){time_of_bound(step, set->intervals[i].low, DPP_NO_LOW),
								 time_of_bound(step, set->intervals[i].high, DPP_NO_HIGH)};

	/* A uuid of another variant has neither version nor time, and passes the constraint. */
	return dpp_set_make(step->order, times, set->count, true);
}
