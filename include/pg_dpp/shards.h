/*
 * shards.h
 *	  What the files of the consumer for postgres_fdw agree on.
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

/* A built-in type that reads back exactly as it prints, and compares the same on every server. */
typedef struct DppPortableType
{
	Oid type;
	const char *alike; /* the remote types that convert to it as they print, and cannot fail to */
} DppPortableType;

/* shard_columns.c */
extern const DppPortableType *dpp_portable_type(Oid type, Oid collation);
extern const char *dpp_shard_encoding_fits(void);
extern const char *dpp_remote_column_name(Oid relid, AttrNumber column);
extern bool dpp_shard_is_as_declared(const ForeignScanState *scan, const char *table,
									 const char *column, const DppPortableType *portable,
									 const char *others);

/* shard_keys.c */
extern void dpp_shard_encode(const DppSet *set, ArrayType *params[DPP_REMOTE_PARAMS]);

#endif /* DPP_SHARDS_H */
