/*
 * page.c
 *	  Finding a heap page's visible rows, and one column of all of them.
 *
 * Once the rows are found a pin is enough to read them, as in core's page mode:
 * nobody moves or removes a tuple on a page that another has pinned.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tupmacs.h"
#include "storage/predicate.h"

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

static void
find_visible_rows(DppBatch *batch, Relation relation, Buffer buffer, Snapshot snapshot,
				  bool all_visible)
{
	Page page = batch->page;
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	bool is_serializable = CheckForSerializableConflictOutNeeded(relation, snapshot);
	HeapTupleData tuple = {.t_tableOid = RelationGetRelid(relation)};
	BlockNumber block = BufferGetBlockNumber(buffer);

	batch->count = 0;
	for (OffsetNumber number = FirstOffsetNumber; number <= last; number++)
	{
		ItemId item = PageGetItemId(page, number);

		if (!ItemIdIsNormal(item))
			continue;
		tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
		tuple.t_len = ItemIdGetLength(item);
		ItemPointerSet(&tuple.t_self, block, number);

		bool is_visible = all_visible || HeapTupleSatisfiesVisibility(&tuple, snapshot, buffer);

		if (is_serializable)
			HeapCheckForSerializableConflictOut(is_visible, relation, &tuple, buffer, snapshot);
		if (is_visible)
			batch->items[batch->count++] = DPP_ITEM(number, ItemIdGetOffset(item));
	}
}

static void
take_all_rows(DppBatch *batch)
{
	const ItemIdData *items = ((PageHeader) batch->page)->pd_linp;
	int nitems = PageGetMaxOffsetNumber(batch->page);
	int count = 0;

	for (int i = 0; i < nitems; i++)
	{
		ItemIdData item = items[i];

		batch->items[count] = DPP_ITEM(i + 1, item.lp_off);
		count += item.lp_flags == LP_NORMAL;
	}
	batch->count = count;
}

/* Does what heap_prepare_pagescan() does, without touching the rows of an all-visible page. */
void
dpp_page_load(DppBatch *batch, Relation relation, Buffer buffer, Snapshot snapshot)
{
	heap_page_prune_opt(relation, buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	batch->page = BufferGetPage(buffer);
	TestForOldSnapshot(snapshot, relation, batch->page);

	if (PageGetMaxOffsetNumber(batch->page) > MaxHeapTuplesPerPage)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("too many line pointers in block %u of relation \"%s\"",
							   BufferGetBlockNumber(buffer), RelationGetRelationName(relation))));

	/* On a standby the page's flag may be ahead of the snapshot. */
	bool all_visible = PageIsAllVisible(batch->page) && !snapshot->takenDuringRecovery;

	if (all_visible && !IsolationIsSerializable())
		take_all_rows(batch);
	else
		find_visible_rows(batch, relation, buffer, snapshot, all_visible);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	dpp_count_tuples_returned(relation, batch->count);
}

DppLayout *
dpp_layout_create(Relation root, Relation member)
{
	DppLayout *layout = palloc(offsetof(DppLayout, attributes) +
							   sizeof(Attribute) * RelationGetNumberOfAttributes(member));

	layout->root = RelationGetDescr(root);
	layout->member = RelationGetDescr(member);
	layout->numbers = palloc0(sizeof(AttrNumber) * layout->root->natts);
	layout->ndescribed = layout->last_fixed = 0;
	return layout;
}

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

static inline uintptr_t
align_attribute(const Attribute *attribute, const char *data, uintptr_t offset)
{
	if (attribute->length == -1 && VARATT_NOT_PAD_BYTE(data + offset))
		return offset;
	return TYPEALIGN(attribute->alignment, offset);
}

/* Walks to an attribute that the tuple has and that is not NULL. */
static inline const char *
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
		offset = align_attribute(attribute, data, offset);
		offset = att_addlength_pointer(offset, attribute->length, data + offset);
	}
	return data + align_attribute(&layout->attributes[position], data, offset);
}

/* "width" is that of an integer, or zero for any other type. */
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

static bool
read_slot(const DppBatch *batch, AttrNumber number, bool as_integer, Datum *value, uint8 *state)
{
	int length = batch->layout->attributes[number - 1].length;
	bool isnull;

	*value = slot_getattr(batch->slot, number, &isnull);
	*state = isnull ? DPP_HAS_NULL : DPP_HAS_VALUE;
	if (!isnull && length == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(*value)))
		*state = DPP_NOT_AT_HAND;
	else if (!isnull && as_integer)
		*value = Int64GetDatum(dpp_datum_integer(*value, length));
	return *state != DPP_HAS_VALUE;
}

/*
 * Reads a column of the hierarchy's root from all rows of the batch.  Returns
 * whether any row has no value to give; only then are the states filled in.
 */
bool
dpp_batch_column(const DppBatch *batch, AttrNumber column, bool as_integers, Datum *values,
				 uint8 *states)
{
	DppLayout *layout = batch->layout;
	AttrNumber *number = &layout->numbers[column - 1];

	if (unlikely(*number == InvalidAttrNumber))
	{
		*number = dpp_same_column(layout->root, column, layout->member);
		if (*number == InvalidAttrNumber)
			elog(ERROR, "child table lacks column %d of its parent", column);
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
