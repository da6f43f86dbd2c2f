/*
 * map.h
 *	  Telling from the visibility map that heap pages have not changed.
 *
 * map.c has the proof.
 */
#ifndef DPP_SUMMARY_MAP_H
#define DPP_SUMMARY_MAP_H

#include "access/xlogdefs.h"
#include "storage/block.h"
#include "storage/buf.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/*
 * What is learned is learned for a "range" of this many blocks.  Their bits
 * fill one 64-bit word of the map, so no range lies on two of its pages.
 */
#define DPP_RANGE_BLOCKS 32

/* Some blocks of one range, the first in the lowest bit. */
typedef uint32 DppBlockMask;

#define DPP_RANGE_OF(block) ((uint32) ((block) / DPP_RANGE_BLOCKS))
#define DPP_BLOCK_BIT(block) ((DppBlockMask) 1 << ((block) % DPP_RANGE_BLOCKS))

/* The map's word on a range, at one moment. */
typedef struct DppStamp
{
	XLogRecPtr lsn;		  /* of the map's page */
	DppBlockMask visible; /* the blocks that are all-visible */
} DppStamp;

extern const char *dpp_why_map_proves_nothing(Relation relation);
extern bool dpp_may_use_learned(Relation relation, Snapshot snapshot);
extern bool dpp_may_learn(Relation relation);
extern DppStamp dpp_stamp_read(Relation relation, uint32 range, Buffer *map);

/* The blocks for which what was learned under one stamp holds under another. */
static inline DppBlockMask
dpp_stamp_unchanged(DppStamp learned, DppStamp now)
{
	return learned.lsn == now.lsn ? learned.visible & now.visible : 0;
}

#endif /* DPP_SUMMARY_MAP_H */
