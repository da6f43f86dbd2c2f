/*
 * keys.h
 *	  Turning rows into the keys of a filter.
 */
#ifndef DPP_EXECUTOR_KEYS_H
#define DPP_EXECUTOR_KEYS_H

#include "pg_dpp/executor/collect.h"
#include "pg_dpp/region.h"

typedef struct DppThreshold DppThreshold;

typedef struct DppSharedThreshold
{
	bool is_set;
	Datum value;
} DppSharedThreshold;

/* How a producer gets one filter's keys from its rows. */
typedef struct DppKeySource
{
	DppScope *scope;
	DppOrder *order;
	int nkeys;
	struct DppKey *keys;
	DppOrder **orders;
	AttrNumber integer_column; /* the commonest case */
	DppFormula *formula;
	DppTerm *term;
} DppKeySource;

/* keys.c */
extern DppKeySource *dpp_keys_create(DppScope *scope, const DppOutputSpec *spec);
extern bool dpp_keys_add(DppKeySource *source, TupleTableSlot *row, DppBuilder *builder);
extern void dpp_keys_offer(DppKeySource *source, TupleTableSlot *row, DppThreshold *threshold);

/* threshold.c */
extern DppThreshold *dpp_threshold_create(PlanState *node, int param, DppOrder *order, int ranking,
										  int64 count, bool counts_keys,
										  DppSharedThreshold *shared);
extern bool dpp_threshold_wants_row(DppThreshold *threshold);
extern void dpp_threshold_add(DppThreshold *threshold, Datum key, bool isnull);

#endif /* DPP_EXECUTOR_KEYS_H */
