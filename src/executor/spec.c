/*
 * spec.c
 *	  Packing a spec into a list of named fields, and back.  See spec.h.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/executor/spec.h"

/* Returns NULL for a field that is zero, false or empty. */
static Node *
pack_field(const DppField *field, const void *address)
{
	if (field->kind == DPP_BOOL)
		return *(const bool *) address ? (Node *) makeBoolean(true) : NULL;
	if (field->kind == DPP_INT)
		return *(const int *) address != 0 ? (Node *) makeInteger(*(const int *) address) : NULL;

	void *pointer = *(void *const *) address;
	List *packed = NIL;

	if (pointer == NULL || field->kind == DPP_NODE)
		return pointer;
	if (field->kind == DPP_STRING)
		return (Node *) makeString(pointer);

	/* A spec whose fields are all zero is NIL, so even a single one goes into a list. */
	foreach_ptr(void, spec, field->kind == DPP_SPECS ? pointer : list_make1(pointer))
		packed = lappend(packed, dpp_spec_pack(field->inner, spec));
	return (Node *) packed;
}

/* The reverse of pack_field(). */
static void
unpack_field(const DppField *field, Node *value, void *address)
{
	switch (field->kind)
	{
		case DPP_BOOL:
			*(bool *) address = boolVal(value);
			break;
		case DPP_INT:
			*(int *) address = intVal(value);
			break;
		case DPP_STRING:
			*(char **) address = strVal(value);
			break;
		case DPP_NODE:
			*(Node **) address = value;
			break;
		case DPP_SPEC:
			*(void **) address = dpp_spec_unpack(field->inner, linitial(castNode(List, value)));
			break;
		case DPP_SPECS:
			foreach_ptr(List, packed, castNode(List, value))
				*(List **) address =
					lappend(*(List **) address, dpp_spec_unpack(field->inner, packed));
			break;
	}
}

/* Returns a list for a CustomScan's custom_private. */
List *
dpp_spec_pack(const DppSpecType *type, const void *spec)
{
	List *packed = NIL;

	for (const DppField *field = type->fields; field->name != NULL; field++)
	{
		Node *value = pack_field(field, (const char *) spec + field->offset);

		if (value != NULL)
			packed = lappend(packed, makeDefElem(pstrdup(field->name), value, -1));
	}
	return packed;
}

/* The spec shares its expressions with the plan, and must not change them. */
void *
dpp_spec_unpack(const DppSpecType *type, List *packed)
{
	char *spec = palloc0(type->size);
	const DppField *field = type->fields;

	foreach_node(DefElem, element, packed)
	{
		while (strcmp(field->name, element->defname) != 0)
		{
			field++;
			Assert(field->name != NULL);
		}
		unpack_field(field, element->arg, spec + field->offset);
	}
	return spec;
}
