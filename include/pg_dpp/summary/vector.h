/*
 * vector.h
 *	  One integer column of a range of blocks, packed into a few bits a row.
 *
 * A "vector" has a code for each line pointer of the range's pages, in their
 * order.  Two codes are special, and the others count from the least value.  So
 *
 *		1005, NULL, 1000, no row, 1002		have the codes		7, 1, 2, 0, 4
 *
 * of three bits each.  This header and kernels.c need nothing of the server.
 */
#ifndef DPP_SUMMARY_VECTOR_H
#define DPP_SUMMARY_VECTOR_H

#include "access/htup_details.h"

#include "pg_dpp/summary/map.h"

#define DPP_MAX_RANGE_ITEMS (DPP_RANGE_BLOCKS * MaxHeapTuplesPerPage)
#define DPP_MAX_CODE_BITS 31

#define DPP_CODE_NO_ROW 0
#define DPP_CODE_NULL 1
#define DPP_CODE_LEAST 2

/* A kernel may read this many bytes past the last code, and write this many positions too many. */
#define DPP_VECTOR_PADDING 64

typedef struct DppVector
{
	int64 least;
	DppStamp stamp;				   /* its blocks are those that the vector has */
	uint16 count;				   /* of codes */
	uint16 rows;				   /* the line pointers that have a row */
	uint8 width;				   /* of a code, in bits */
	uint16 ends[DPP_RANGE_BLOCKS]; /* for each block, the position after its last code */
	uint8 codes[FLEXIBLE_ARRAY_MEMBER];
} DppVector;

#define DPP_VECTOR_SIZE(count, width) \
	MAXALIGN(offsetof(DppVector, codes) + ((Size) (count) * (width) + 7) / 8)
#define DPP_MAX_VECTOR_SIZE \
	(DPP_VECTOR_SIZE(DPP_MAX_RANGE_ITEMS, DPP_MAX_CODE_BITS) + DPP_VECTOR_PADDING)

/* Codes are packed from the lowest bit of the first byte up. */
static inline uint32
dpp_vector_code(const DppVector *vector, uint32 position)
{
	uint32 bit = position * vector->width;
	const uint8 *bytes = vector->codes + bit / 8;
	uint64 word = 0;

#ifdef WORDS_BIGENDIAN
	for (int i = 0; i < sizeof(word); i++)
		word |= (uint64) bytes[i] << (8 * i);
#else
	memcpy(&word, bytes, sizeof(word));
#endif
	return (word >> (bit % 8)) & ((UINT64CONST(1) << vector->width) - 1);
}

/*
 * The codes that a kernel is to find: those from "low" to "high", and if there
 * is a bitmap, only those whose bit is set.  The bit of "low" is "first_bit".
 */
typedef struct DppCodeSet
{
	uint32 low;
	uint32 high;
	const uint64 *bitmap;
	uint32 first_bit;
} DppCodeSet;

/* Writes the positions of the codes that are in the set, and returns their number. */
typedef int (*DppSelectFunction)(const DppVector *vector, const DppCodeSet *set, uint16 *positions);

typedef struct DppKernel
{
	const char *name;
	bool (*is_supported)(void);
	DppSelectFunction select;
} DppKernel;

/* Where a vector lies in shared memory, until its zone is used again. */
typedef struct DppVectorRef
{
	uint32 zone;
	uint32 generation; /* of the zone; zero if there is no vector */
	uint16 offset;	   /* in units of MAXIMUM_ALIGNOF */
	uint16 size;	   /* likewise */
} DppVectorRef;

/* kernels.c; the fastest comes first, and the portable one last */
extern const DppKernel dpp_kernels[];
extern const int dpp_num_kernels;
extern int dpp_vector_select(const DppVector *vector, const DppCodeSet *set, uint16 *positions);
extern bool dpp_vector_pack(DppVector *vector, const int64 *values, const uint8 *kinds, int64 least,
							int64 greatest);

/* zones.c */
extern void dpp_zones_attach(char *memory, Size size, int tranche, bool is_new);
extern bool dpp_zones_have_room(void);
extern DppVectorRef dpp_zones_put(const DppVector *vector);
extern bool dpp_zones_hold(DppVectorRef ref);
extern bool dpp_zones_get(DppVectorRef ref, DppVector *copy);

#endif /* DPP_SUMMARY_VECTOR_H */
