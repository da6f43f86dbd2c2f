/*
 * current_of.h
 *	  WHERE CURRENT OF on a portal that was planned as a plain query.  See current_of.c.
 */
#ifndef DPP_EXECUTOR_CURRENT_OF_H
#define DPP_EXECUTOR_CURRENT_OF_H

#include "nodes/execnodes.h"

extern void dpp_current_of_init(void);
extern void dpp_note_covering_node(CustomScanState *node);

#endif /* DPP_EXECUTOR_CURRENT_OF_H */
