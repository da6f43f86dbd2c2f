/*
 * bounds.h
 *	  Facts from partition bounds.
 */
#ifndef DPP_BOUNDS_H
#define DPP_BOUNDS_H

#include "pg_dpp/consumer.h"

typedef struct DppBounds DppBounds;

extern DppBounds *dpp_bounds_load(DppHierarchy *hierarchy, Oid partition, Oid parent);
extern bool dpp_bounds_compatible(DppBounds *bounds, DppRegion *region, uint64 version);
extern DppRegion *dpp_bounds_facts(const DppBounds *bounds);

#endif /* DPP_BOUNDS_H */
