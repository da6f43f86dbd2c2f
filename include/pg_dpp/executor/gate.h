/*
 * gate.h
 *	  DppGate, the node that lets only whole groups through.  See gate.c.
 */
#ifndef DPP_EXECUTOR_GATE_H
#define DPP_EXECUTOR_GATE_H

#include "nodes/extensible.h"

#include "pg_dpp/executor/spec.h"

typedef struct DppGateSpec
{
	int first_param;  /* see dpp_filter_param() */
	List *conditions; /* AND/OR trees of matches and plain conditions, on DPP_SOURCE_VAR */
} DppGateSpec;

extern const CustomScanMethods dpp_gate_methods;
extern const DppSpecType dpp_gate_spec;

#endif /* DPP_EXECUTOR_GATE_H */
