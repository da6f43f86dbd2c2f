/*
 * filter.h
 *	  The value that travels from a producer to its consumers.
 *
 * A filter describes the keys that can still matter, in two ways.  Its
 * intervals answer "may this piece hold a key?".  Its table answers "may this
 * row's value be a key?", and is indexed by codes: the value itself for
 * integer-like types, else the join operator's hash of it.
 *
 * It is one varlena without pointers, so that it can be a parameter of a
 * parallel worker or lie in shared memory.
 */
#ifndef DPP_FILTER_H
#define DPP_FILTER_H

#include "fmgr.h"

#include "pg_dpp/valueset.h"

typedef enum DppFilterKind
{
	DPP_FILTER_RANGE,  /* no table: rows are tested against the intervals */
	DPP_FILTER_BITMAP, /* one bit for each code from min to max */
	DPP_FILTER_SET,	   /* open addressing; free entries hold min - 1 */
	DPP_FILTER_BLOOM,  /* four bits a key, all in one word */
	DPP_FILTER_LIST,   /* the codes as they came; only for dpp_builder_absorb() */
} DppFilterKind;

typedef struct DppFilter
{
	int32 vl_len_;
	uint32 serial; /* tells a filter from its predecessor at the same address */
	DppFilterKind kind;
	bool has_null;
	int nintervals;
	int64 min; /* of the codes */
	int64 max;
	uint64 nwords;
	/* Then the intervals, with offsets for values passed by reference, then those values. */
	uint64 words[FLEXIBLE_ARRAY_MEMBER];
} DppFilter;

/* What a filter's consumers will ask of it. */
typedef enum DppFilterUse
{
	DPP_USE_ROWS = 1 << 0,	 /* the table */
	DPP_USE_PIECES = 1 << 1, /* the intervals */
	DPP_USE_TUPLES = 1 << 2, /* a few keys, one by one: see dpp_tuple_encode() */
	DPP_USE_MANY_KEYS =
		1 << 3, /* the intervals, even if that means sorting many keys by a function */
} DppFilterUse;

typedef struct DppBuilder DppBuilder;

/* filter.c */
extern DppFilter *dpp_filter_make(const DppSet *set, DppFilterKind kind, uint64 nwords);
extern DppSet *dpp_filter_set(const DppFilter *filter, DppOrder *order);
extern void dpp_filter_test(const DppFilter *filter, const int64 *codes, int count, bool *passes);
extern Oid dpp_filter_hash_function(const DppOrder *order);
extern int64 dpp_filter_hash(DppOrder *order, Datum value);
extern const char *dpp_filter_kind_name(DppFilterKind kind);
extern Datum dpp_tuple_encode(DppOrder **orders, const Datum *values, int count);
extern void dpp_tuple_decode(Datum tuple, Datum *values, int count);

/* builder.c */
extern DppBuilder *dpp_builder_create(DppOrder *order, int uses, Size memory_limit);
extern void dpp_builder_add_key(DppBuilder *builder, Datum key);
extern void dpp_builder_add_set(DppBuilder *builder, const DppSet *set);
extern void dpp_builder_absorb(DppBuilder *builder, const DppFilter *part);
extern bool dpp_builder_passes_all(const DppBuilder *builder);
extern DppFilter *dpp_builder_finish(DppBuilder *builder, bool as_part);

/* Spreads a code over all 64 bits. */
static inline uint64
dpp_code_mix(int64 code)
{
	uint64 mixed = (uint64) code * UINT64CONST(0x9E3779B97F4A7C15);

	return (mixed ^ (mixed >> 32)) * UINT64CONST(0xD6E8FEB86659FD93);
}

/* Where a mixed code belongs in a table whose size is a power of two. */
static inline uint64
dpp_code_word(uint64 mixed, uint64 nwords)
{
	return (mixed >> 36) & (nwords - 1);
}

static inline uint64
dpp_code_bloom_bits(uint64 mixed)
{
	uint64 one = 1;

	return one << ((mixed >> 12) & 63) | one << ((mixed >> 18) & 63) | one << ((mixed >> 24) & 63) |
		   one << ((mixed >> 30) & 63);
}

#endif /* DPP_FILTER_H */
