/*
 * columns.c
 *	  Reading one column of all the rows in a batch.
 *
 * Deforming a row into a slot costs more than testing it.  So for
 *
 *		SELECT ... FROM sales WHERE quantity < 25
 *
 * only "quantity" is picked from each row of a page, into an array.  While no
 * earlier attribute is NULL or of variable length, that is one load at a known
 * offset.  Otherwise we walk along the attributes, as heap_deform_tuple() does.
 *
 * A value that would take more work is "not at hand", and its row passes every
 * test: one that is compressed or external, or that a row older than the column
 * lacks.
 */
#include "postgres.h"

#include "access/tupmacs.h"

#include "pg_dpp/executor/batch.h"

typedef struct Attribute
{
	int32 offset; /* if no earlier attribute is NULL; -1 if that is not enough to tell */
	int16 length;
	uint8 alignment;
	bool by_value;
} Attribute;

typedef struct DppLayout
{
	TupleDesc root;
	TupleDesc member;
	AttrNumber *numbers; /* of the member, for each column of the root; filled on demand */
	int ndescribed;
	int last_fixed; /* the last described attribute that has an offset */
	Attribute attributes[FLEXIBLE_ARRAY_MEMBER];
} DppLayout;

/*
 * Prepares to read the root's columns from the rows of a member, where they may lie elsewhere.
 * "root" must last as long as the layout.
 */
DppLayout *
dpp_layout_create(TupleDesc root, Relation member)
{
	DppLayout *layout = palloc(offsetof(DppLayout, attributes) +
							   sizeof(Attribute) * RelationGetNumberOfAttributes(member));

	/* The relcache frees its own when it rebuilds a table, which VALIDATE CONSTRAINT is enough for. */
	layout->root = root;
	layout->member = CreateTupleDescCopy(RelationGetDescr(member));
	layout->numbers = palloc0(sizeof(AttrNumber) * layout->root->natts);
	layout->ndescribed = layout->last_fixed = 0;
	return layout;
}

/* The member's number for a column of the root, or InvalidAttrNumber. */
AttrNumber
dpp_layout_column(const DppLayout *layout, AttrNumber column)
{
	return dpp_same_column(layout->root, column, layout->member);
}

/* Describes the first so many attributes.  A wide table's later ones are seldom needed. */
static void
describe_attributes(DppLayout *layout, int count)
{
	for (int i = layout->ndescribed; i < count; i++)
	{
		Form_pg_attribute form = TupleDescAttr(layout->member, i);
		Attribute *attribute = &layout->attributes[i];

		*attribute = (Attribute){i == 0 ? 0 : -1, form->attlen,
								 att_align_nominal(1, form->attalign), form->attbyval};

		/* A short varlena is not aligned. */
		if (i > 0 && attribute[-1].offset >= 0 && attribute[-1].length > 0)
		{
			int32 end = attribute[-1].offset + attribute[-1].length;
			int32 aligned = (int32) TYPEALIGN(attribute->alignment, end);

			if (attribute->length > 0 || aligned == end)
			{
				attribute->offset = aligned;
				layout->last_fixed = i;
			}
		}
		layout->ndescribed = i + 1;
	}
}

/* Does what att_align_pointer() does. */
static inline uintptr_t
align_attribute(const Attribute *attribute, const char *data, uintptr_t offset)
{
	if (attribute->length == -1 && VARATT_NOT_PAD_BYTE(data + offset))
		return offset;
	return TYPEALIGN(attribute->alignment, offset);
}

/* Walks to an attribute that the tuple has and that is not NULL. */
static pg_attribute_always_inline const char *
find_attribute(const DppLayout *layout, HeapTupleHeader tuple, int position)
{
	const char *data = (const char *) tuple + tuple->t_hoff;
	bool has_nulls = tuple->t_infomask & HEAP_HASNULL;
	int i = has_nulls ? 0 : Min(layout->last_fixed, position);
	uintptr_t offset = layout->attributes[i].offset;

	for (; i < position; i++)
	{
		const Attribute *attribute = &layout->attributes[i];

		if (has_nulls && att_isnull(i, tuple->t_bits))
			continue;

		/* Most values that are walked past are short strings and numbers. */
		if (attribute->length == -1 && VARATT_IS_SHORT(data + offset) &&
			!VARATT_IS_EXTERNAL(data + offset))
		{
			offset += VARSIZE_SHORT(data + offset);
			continue;
		}
		offset = align_attribute(attribute, data, offset);
		offset = att_addlength_pointer(offset, attribute->length, data + offset);
	}
	return data + align_attribute(&layout->attributes[position], data, offset);
}

/* Reads from a page.  "width" is that of an integer, or zero for any other type. */
static pg_attribute_always_inline bool
read_column(const DppBatch *batch, int position, int width, Datum *restrict values,
			uint8 *restrict states)
{
	const DppLayout *layout = batch->layout;
	const Attribute attribute = layout->attributes[position];
	const char *page = batch->page;
	int count = batch->count;
	bool has_exceptions = false;

	for (int i = 0; i < count; i++)
	{
		HeapTupleHeader tuple = DPP_ITEM_TUPLE(page, batch->items[i]);
		bool has_nulls = tuple->t_infomask & HEAP_HASNULL;
		uint8 state = DPP_HAS_VALUE;
		const char *pointer;

		/* A column that was added later has its value in the catalog. */
		if (unlikely(HeapTupleHeaderGetNatts(tuple) <= position))
			state = DPP_NOT_AT_HAND;
		else if (likely(!has_nulls && attribute.offset >= 0))
			pointer = (const char *) tuple + tuple->t_hoff + attribute.offset;
		else if (has_nulls && att_isnull(position, tuple->t_bits))
			state = DPP_HAS_NULL;
		else
			pointer = find_attribute(layout, tuple, position);

		if (width == 0 && state == DPP_HAS_VALUE && attribute.length == -1 &&
			(VARATT_IS_EXTERNAL(pointer) || VARATT_IS_COMPRESSED(pointer)))
			state = DPP_NOT_AT_HAND;

		if (unlikely(state != DPP_HAS_VALUE))
		{
			if (!has_exceptions)
				memset(states, DPP_HAS_VALUE, count);
			has_exceptions = true;
			states[i] = state;
			values[i] = 0;
		}
		else if (width == 0)
			values[i] = fetch_att(pointer, attribute.by_value, attribute.length);
		else
			values[i] = Int64GetDatum(dpp_datum_integer(fetch_att(pointer, true, width), width));
	}
	return has_exceptions;
}

/* Reads from the one row in a slot. */
static bool
read_slot(const DppBatch *batch, AttrNumber number, bool as_integer, Datum *value, uint8 *state)
{
	int length = batch->layout->attributes[number - 1].length;
	bool isnull;

	*value = slot_getattr(batch->slot, number, &isnull);
	*state = isnull ? DPP_HAS_NULL : DPP_HAS_VALUE;
	if (!isnull && length == -1 &&
		(VARATT_IS_EXTERNAL(DatumGetPointer(*value)) ||
		 VARATT_IS_COMPRESSED(DatumGetPointer(*value))))
		*state = DPP_NOT_AT_HAND;
	else if (!isnull && as_integer)
		*value = Int64GetDatum(dpp_datum_integer(*value, length));
	return *state != DPP_HAS_VALUE;
}

/* Reads from a vector.  Every position in the batch has a row. */
static bool
read_vector(const DppBatch *batch, const DppVector *vector, Datum *restrict values,
			uint8 *restrict states)
{
	uint64 base = (uint64) vector->least - DPP_CODE_LEAST;
	int count = batch->count;
	bool has_null = false;

	for (int i = 0; i < count; i++)
	{
		uint32 code = dpp_vector_code(vector, batch->items[i]);

		Assert(code != DPP_CODE_NO_ROW);
		values[i] = base + code;
		has_null |= code == DPP_CODE_NULL;
	}
	for (int i = 0; has_null && i < count; i++)
		states[i] = values[i] == base + DPP_CODE_NULL ? DPP_HAS_NULL : DPP_HAS_VALUE;
	return has_null;
}

/*
 * Reads a column of the hierarchy's root from all rows of the batch.  Returns
 * whether any row has no value to give; only then are the states filled in.
 */
bool
dpp_batch_column(const DppBatch *batch, AttrNumber column, bool as_integers, Datum *values,
				 uint8 *states)
{
	if (batch->vectors != NULL)
		return read_vector(batch, batch->vectors[column - 1], values, states);

	DppLayout *layout = batch->layout;
	AttrNumber *number = &layout->numbers[column - 1];

	if (unlikely(*number == InvalidAttrNumber))
	{
		*number = dpp_layout_column(layout, column);
		if (*number == InvalidAttrNumber)
		{
			/* A worker may not know which it is; see names.c. */
			memset(values, 0, sizeof(Datum) * batch->count);
			memset(states, DPP_NOT_AT_HAND, batch->count);
			return true;
		}
		describe_attributes(layout, *number);
	}
	if (batch->slot != NULL)
		return read_slot(batch, *number, as_integers, values, states);

	switch (as_integers ? layout->attributes[*number - 1].length : 0)
	{
		case sizeof(int32):
			return read_column(batch, *number - 1, sizeof(int32), values, states);
		case sizeof(int64):
			return read_column(batch, *number - 1, sizeof(int64), values, states);
		case sizeof(int16):
			return read_column(batch, *number - 1, sizeof(int16), values, states);
		default:
			return read_column(batch, *number - 1, 0, values, states);
	}
}
