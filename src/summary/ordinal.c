/*
 * ordinal.c
 *	  The types that can be summarized, and their ordinals.  See ordinal.h.
 *
 * Comparing two numerics or two strings takes longer than all else that a scan
 * does with a row.  Their ordinals take a few instructions to get, cannot fail,
 * and fit a summary of fixed size.  The price is precision: a range of blocks
 * with the prices 1.99995 to 5.5 is summarized as "1.9998 to 5.5001".
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"
#include "utils/uuid.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/summary/ordinal.h"

#define SIGN_BIT (UINT64CONST(1) << 63)

/* The stored form of a numeric, which numeric.c keeps to itself, and pg_upgrade keeps stable. */
#define NUMERIC_KIND 0xC000
#define NUMERIC_KIND_NEGATIVE 0x4000
#define NUMERIC_KIND_SHORT 0x8000
#define NUMERIC_KIND_SPECIAL 0xC000
#define NUMERIC_MINUS_INFINITY 0xF000
#define NUMERIC_SHORT_NEGATIVE 0x2000
#define NUMERIC_SHORT_WEIGHT_SIGN 0x0040
#define NUMERIC_SHORT_WEIGHT 0x003F
#define NUMERIC_BASE 10000

/* A numeric's ordinal counts ten-thousandths, up to 10^14 either way. */
#define NUMERIC_DECIMALS 4
#define NUMERIC_LIMIT INT64CONST(1000000000000000000)

/* Strings are bounded by ASCII, which is valid in every server encoding. */
#define LAST_ASCII 0x7F

/* The first eight bytes, padded with zeros, so that ordinals compare as memcmp() does. */
static inline int64
prefix_ordinal(const void *bytes, Size length)
{
	uint64 prefix = 0;

	if (length >= sizeof(prefix))
		memcpy(&prefix, bytes, sizeof(prefix));
	else
		memcpy(&prefix, bytes, length);
	return (int64) (pg_ntoh64(prefix) ^ SIGN_BIT);
}

/* The inverse of prefix_ordinal(). */
static void
prefix_bytes(int64 ordinal, void *bytes)
{
	uint64 prefix = pg_hton64((uint64) ordinal ^ SIGN_BIT);

	memcpy(bytes, &prefix, sizeof(prefix));
}

static int64
uuid_ordinal(Datum value)
{
	return prefix_ordinal(DatumGetPointer(value), UUID_LEN);
}

static DppBound
uuid_bound(int64 ordinal, bool is_high)
{
	pg_uuid_t *uuid = memset(palloc(UUID_LEN), is_high ? 0xFF : 0, UUID_LEN);

	prefix_bytes(ordinal, uuid->data);
	return DPP_BOUND(UUIDPGetDatum(uuid), DPP_AT);
}

static int64
text_ordinal(Datum value)
{
	const char *text = DatumGetPointer(value);

	return prefix_ordinal(VARDATA_ANY(text), VARSIZE_ANY_EXHDR(text));
}

/* Strings that start with "invoice-" lie from "invoice-" to just below "invoice.". */
static DppBound
text_bound(int64 ordinal, bool is_high)
{
	unsigned char bytes[sizeof(int64)];
	Size length = 0;

	prefix_bytes(ordinal, bytes);
	while (length < sizeof(bytes) && bytes[length] != 0 && bytes[length] < LAST_ASCII)
		length++;

	bool is_inexact = is_high && (length == sizeof(bytes) || bytes[length] != 0);

	if (is_inexact && length == 0)
		return DPP_NO_HIGH;
	if (is_inexact)
		bytes[length - 1]++;
	return DPP_BOUND(PointerGetDatum(cstring_to_text_with_len((char *) bytes, (int) length)),
					 is_inexact ? DPP_JUST_BELOW : DPP_AT);
}

/* The bits of a float rise with its magnitude.  NaN sorts above all else, and -0 equals 0. */
static inline int64
double_ordinal(double value)
{
	double magnitude = fabs(value);
	int64 bits;

	memcpy(&bits, &magnitude, sizeof(bits));
	if (isnan(value))
		return PG_INT64_MAX;
	return value < 0 ? -bits : bits;
}

/* The inverse of double_ordinal(). */
static double
ordinal_double(int64 ordinal)
{
	int64 bits = ordinal < 0 ? -ordinal : ordinal;
	double magnitude;

	memcpy(&magnitude, &bits, sizeof(bits));
	if (ordinal == PG_INT64_MAX)
		return get_float8_nan();
	return ordinal < 0 ? -magnitude : magnitude;
}

static int64
float4_ordinal(Datum value)
{
	return double_ordinal(DatumGetFloat4(value));
}

static DppBound
float4_bound(int64 ordinal, bool is_high)
{
	return DPP_BOUND(Float4GetDatum((float4) ordinal_double(ordinal)), DPP_AT);
}

static int64
float8_ordinal(Datum value)
{
	return double_ordinal(DatumGetFloat8(value));
}

static DppBound
float8_bound(int64 ordinal, bool is_high)
{
	return DPP_BOUND(Float8GetDatum(ordinal_double(ordinal)), DPP_AT);
}

/* A numeric with a short header is not aligned. */
static inline uint16
numeric_word(const char *data, int position)
{
	uint16 word;

	memcpy(&word, data + position * sizeof(word), sizeof(word));
	return word;
}

/* The digits are in base 10,000, and "weight" is the power of the first. */
static int64
numeric_ordinal(Datum value)
{
	const char *data = VARDATA_ANY(DatumGetPointer(value));
	int nwords = (int) (VARSIZE_ANY_EXHDR(DatumGetPointer(value)) / sizeof(uint16));
	uint16 header = numeric_word(data, 0);

	if ((header & NUMERIC_KIND) == NUMERIC_KIND_SPECIAL)
		return header == NUMERIC_MINUS_INFINITY ? -NUMERIC_LIMIT : NUMERIC_LIMIT;

	bool is_short = (header & NUMERIC_KIND) == NUMERIC_KIND_SHORT;
	bool is_negative = is_short ? (header & NUMERIC_SHORT_NEGATIVE) != 0 :
								  (header & NUMERIC_KIND) == NUMERIC_KIND_NEGATIVE;
	int weight = is_short ? (header & NUMERIC_SHORT_WEIGHT) - (header & NUMERIC_SHORT_WEIGHT_SIGN) :
							(int16) numeric_word(data, 1);
	int64 magnitude = 0;

	for (int word = is_short ? 1 : 2; weight >= -1; weight--, word++)
	{
		if (magnitude >= NUMERIC_LIMIT / NUMERIC_BASE)
			return is_negative ? -NUMERIC_LIMIT : NUMERIC_LIMIT;
		magnitude = magnitude * NUMERIC_BASE + (word < nwords ? numeric_word(data, word) : 0);
	}
	return is_negative ? -magnitude : magnitude;
}

/* Further decimals were cut off, so a value lies less than one step from its ordinal. */
static DppBound
numeric_bound(int64 ordinal, bool is_high)
{
	if (ordinal == (is_high ? NUMERIC_LIMIT : -NUMERIC_LIMIT))
		return is_high ? DPP_NO_HIGH : DPP_NO_LOW;
	return DPP_BOUND(
		NumericGetDatum(int64_div_fast_to_numeric(ordinal + (is_high ? 1 : -1), NUMERIC_DECIMALS)),
		DPP_AT);
}

/*
 * Strings are taken in the order of their bytes.  That serves comparisons in
 * the C collation, and equality in any collation that is deterministic.
 */
static const DppOrdinalType ordinal_types[] = {
	{INT2OID},
	{INT4OID},
	{INT8OID},
	{DATEOID},
	{TIMEOID},
	{TIMESTAMPOID},
	{TIMESTAMPTZOID},
	{FLOAT4OID, float4_ordinal, float4_bound},
	{FLOAT8OID, float8_ordinal, float8_bound},
	{NUMERICOID, numeric_ordinal, numeric_bound},
	{UUIDOID, uuid_ordinal, uuid_bound},
	{TEXTOID, text_ordinal, text_bound},
	{VARCHAROID, text_ordinal, text_bound},
};

static const DppOrdinalType *
find_type(Oid type)
{
	for (int i = 0; i < lengthof(ordinal_types); i++)
		if (ordinal_types[i].type == type)
			return &ordinal_types[i];
	return NULL;
}

/* Returns NULL if the type, or the one under a domain, has no ordinals. */
const DppOrdinalType *
dpp_ordinal_type(Oid type)
{
	return find_type(type < FirstGenbkiObjectId ? type : getBaseType(type));
}

/* The order that the ordinals follow.  It is built in, so it is kept for the connection. */
DppOrder *
dpp_ordinal_order(const DppOrdinalType *type)
{
	static DppOrder *orders[lengthof(ordinal_types)];
	DppOrder **order = &orders[type - ordinal_types];

	if (*order == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(TopMemoryContext);

		*order = dpp_order_default(type->type, C_COLLATION_OID);
		MemoryContextSwitchTo(old);
	}
	Assert((*order)->is_integer == (type->of == NULL));
	return *order;
}

/* The ordinals of the order's values, if they are precise enough to test rows by, or NULL. */
const DppOrdinalType *
dpp_precise_ordinals(const DppOrder *order)
{
	if (order->type != NUMERICOID && order->type != FLOAT4OID && order->type != FLOAT8OID)
		return NULL;

	const DppOrdinalType *type = dpp_ordinal_type(order->type);

	return dpp_order_same(order, dpp_ordinal_order(type)) ? type : NULL;
}

/* A bound at or beyond all values with this ordinal.  There must be such a value. */
DppBound
dpp_ordinal_bound(const DppOrdinalType *type, int64 ordinal, bool is_high)
{
	return type->bound != NULL ? type->bound(ordinal, is_high) :
								 DPP_BOUND(Int64GetDatum(ordinal), DPP_AT);
}
