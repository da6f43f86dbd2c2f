/*
 * ordinal.h
 *	  Standing for the values of several types by integers.
 *
 * A value's "ordinal" is an int64 that never falls as the value rises.  Values
 * that are close may share one.  An integer, a date or a timestamp is its own.
 */
#ifndef DPP_SUMMARY_ORDINAL_H
#define DPP_SUMMARY_ORDINAL_H

#include "pg_dpp/valueset.h"

typedef struct DppOrdinalType
{
	Oid type;

	/* Both are NULL if a value is its own ordinal.  A value must not be compressed or external. */
	int64 (*of)(Datum value);

	/* A bound at or beyond all values with this ordinal, above them or below. */
	DppBound (*bound)(int64 ordinal, bool is_high);
} DppOrdinalType;

extern const DppOrdinalType *dpp_ordinal_type(Oid type);
extern DppOrder *dpp_ordinal_order(const DppOrdinalType *type);
extern const DppOrdinalType *dpp_precise_ordinals(const DppOrder *order);
extern DppBound dpp_ordinal_bound(const DppOrdinalType *type, int64 ordinal, bool is_high);

#endif /* DPP_SUMMARY_ORDINAL_H */
