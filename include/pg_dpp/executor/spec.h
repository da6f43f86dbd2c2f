/*
 * spec.h
 *	  How the planner's instructions for a node travel in a plan.
 *
 * A "spec" is a plain struct that the planner fills in and a node reads.  A plan
 * is copied, and sent to workers as text, so in between the spec is a list of
 * DefElems in custom_private, one for each field that is not zero.  A table
 * beside each node names the fields:
 *
 *	static const DppField fields[] = {DPP_FIELD(DppScanSpec, reorder, DPP_BOOL), {NULL}};
 *	const DppSpecType dpp_scan_spec = {sizeof(DppScanSpec), fields};
 */
#ifndef DPP_EXECUTOR_SPEC_H
#define DPP_EXECUTOR_SPEC_H

#include "nodes/pg_list.h"

typedef enum DppFieldKind
{
	DPP_BOOL,
	DPP_INT, /* also an enum, an Oid or an Index */
	DPP_STRING,
	DPP_NODE,  /* also a List of nodes, integers or OIDs */
	DPP_SPEC,  /* a pointer to another spec */
	DPP_SPECS, /* a List of such pointers */
} DppFieldKind;

typedef struct DppField
{
	const char *name;
	Size offset;
	DppFieldKind kind;
	const struct DppSpecType *inner; /* of DPP_SPEC and DPP_SPECS */
} DppField;

typedef struct DppSpecType
{
	Size size;
	const DppField *fields; /* the last has no name */
} DppSpecType;

/* clang-format off */
#define DPP_FIELD(spec, field, ...) {#field, offsetof(spec, field), __VA_ARGS__}
/* clang-format on */

extern List *dpp_spec_pack(const DppSpecType *type, const void *spec);
extern void *dpp_spec_unpack(const DppSpecType *type, List *packed);

#endif /* DPP_EXECUTOR_SPEC_H */
