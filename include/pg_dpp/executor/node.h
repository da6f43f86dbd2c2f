/*
 * node.h
 *	  What the custom nodes have in common.
 *
 *	DppRunFirst			 runs producers to their end before its child starts
 *	  Hash Join
 *		DppPrune		 skips partitions
 *		  DppScan		 skips blocks and rows, for its DppPrune or on its own
 *		Hash
 *		  DppCollect	 makes filters from the rows that pass
 *
 * A filter travels through two executor parameters.  The first holds the filter,
 * or NULL.  The next may point to a DppChannel.
 *
 * Under EvalPlanQual a plan runs again for one row that has changed, and the
 * filters made from its old version must not apply.  So there the nodes make
 * and use none.
 */
#ifndef DPP_EXECUTOR_NODE_H
#define DPP_EXECUTOR_NODE_H

#include "nodes/extensible.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/filter.h"

/* Lets a sieve bring a filter up to date with what other processes have found. */
typedef struct DppChannel
{
	void (*poll)(struct DppChannel *channel);
} DppChannel;

extern bool dpp_is_rechecking(const CustomScanState *node);
extern void dpp_begin_child(CustomScanState *node, int eflags);
extern void dpp_rescan_child(PlanState *child);
extern void dpp_param_set(PlanState *node, int param, const void *pointer);
extern void *dpp_param_get(PlanState *node, int param);
extern void dpp_filter_publish(PlanState *node, int param, DppFilter *filter);

static inline bool
dpp_is_custom_node(const PlanState *node, const CustomScanMethods *methods)
{
	return node != NULL && IsA(node, CustomScanState) &&
		   ((CustomScan *) node->plan)->methods == methods;
}

#endif /* DPP_EXECUTOR_NODE_H */
