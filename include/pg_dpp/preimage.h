/*
 * preimage.h
 *	  The values of a column for which a region can hold.
 */
#ifndef DPP_PREIMAGE_H
#define DPP_PREIMAGE_H

#include "pg_dpp/region.h"

/* What a search may still spend. */
typedef struct DppAllowance
{
	double left;	 /* in nanoseconds, roughly */
	bool fell_short; /* some work was left undone for want of more */
} DppAllowance;

typedef struct DppPreimage
{
	DppTerm *term;
	DppAllowance *allowance;
} DppPreimage;

/* Takes the cost from the allowance, or returns false if that does not cover it. */
static inline bool
dpp_afford(DppAllowance *allowance, double cost)
{
	if (cost > allowance->left)
	{
		allowance->fell_short = true;
		return false;
	}
	allowance->left -= cost;
	return true;
}

extern bool dpp_region_bears_on(const DppRegion *region, const DppTerm *term);
extern DppSet *dpp_region_preimage(DppRegion *region, DppSet *domain, const DppPreimage *task);
extern bool dpp_share_of_extent(const DppSet *set, const DppSet *extent, double *share);

#endif /* DPP_PREIMAGE_H */
