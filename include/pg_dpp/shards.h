/*
 * shards.h
 *	  What the two files of the consumer for postgres_fdw agree on.
 */
#ifndef DPP_SHARDS_H
#define DPP_SHARDS_H

#include "pg_dpp/remote.h"

/* A column's parameters.  Either its keys are set, or the others, or none. */
#define DPP_SHARD_KEYS 0
#define DPP_SHARD_LOWS 1  /* the lower ends of intervals */
#define DPP_SHARD_HIGHS 2 /* their upper ends */
#define DPP_SHARD_BYTES 1 /* for strings, which have no intervals: the keys' bytes */

/* The closed intervals, from subscript 1 on.  Subscript 0 is for the ends of the two open ones. */
#define DPP_SHARD_INTERVALS 4

/* shard_keys.c */
extern void dpp_shard_encode(const DppSet *set, ArrayType *params[DPP_REMOTE_PARAMS]);

#endif /* DPP_SHARDS_H */
