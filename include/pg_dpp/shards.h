/*
 * shards.h
 *	  Sending filters to the servers behind postgres_fdw.
 */
#ifndef DPP_SHARDS_H
#define DPP_SHARDS_H

#include "pg_dpp/executor/sieve.h"

/* A remote scan gets the keys, or the lower and upper ends of intervals, or strings as bytes. */
#define DPP_PARAMS_PER_REMOTE_COLUMN 3
#define DPP_REMOTE_INTERVALS 4

extern void dpp_remote_clear(PlanState *node, const DppSieveSpec *spec);
extern void dpp_remote_publish(DppSieve *sieve);

#endif /* DPP_SHARDS_H */
