/*
 * page.c
 *	  Finding a heap page's visible rows.
 *
 * This does what heap_prepare_pagescan() does, with two savings.  It does not
 * touch the rows of an all-visible page.  And if vectors have shown that only
 * the third and the tenth row can pass, it looks at no other line pointer.
 *
 * Once the rows are found a pin is enough to read them, as in core's page mode:
 * nobody moves or removes a tuple on a page that another has pinned.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "port/pg_bitutils.h"
#include "storage/predicate.h"

#include "pg_dpp/executor/batch.h"

/* How much of a row is prefetched.  Most rows are shorter, and the rest is seldom read at once. */
#define PREFETCHED_ROW_BYTES 256

/* Runs a statement for the position of each line pointer in a set, counted from zero. */
#define foreach_item(position, set) \
	for (int word = 0, position; word < lengthof((set)->words); word++) \
		for (uint64 bits = (set)->words[word]; \
			 bits != 0 && ((position) = word * 64 + pg_rightmost_one_pos64(bits), true); \
			 bits &= bits - 1)

/* Puts every row of the page into the batch.  This loop has no branch. */
static void
take_all_rows(DppBatch *batch)
{
	PageHeader header = (PageHeader) batch->page;
	const ItemIdData *items = header->pd_linp;

	/* A page of a drained queue has hundreds of dead line pointers, and no tuple. */
	int nitems = header->pd_upper < header->pd_special ? batch->line_pointers : 0;
	int count = 0;

	for (int i = 0; i < nitems; i++)
	{
		ItemIdData item = items[i];

		batch->items[count] = DPP_ITEM(i + 1, item.lp_off);
		count += item.lp_flags == LP_NORMAL;
	}
	batch->count = count;
}

/*
 * Puts the candidates into the batch.  The page may have changed since they were
 * chosen.  But a row that our snapshot sees stays at its line pointer, and one
 * that has come since is not seen.
 */
static void
take_candidates(DppBatch *batch, const DppItemSet *candidates)
{
	const ItemIdData *items = ((PageHeader) batch->page)->pd_linp;

	batch->count = 0;
	foreach_item(i, candidates) if (i < batch->line_pointers && ItemIdIsNormal(&items[i]))
		batch->items[batch->count++] = DPP_ITEM(i + 1, items[i].lp_off);
}

/* Removes the rows that the snapshot does not see, and looks for serialization conflicts. */
static void
keep_visible_rows(DppBatch *batch, Relation relation, Buffer buffer, Snapshot snapshot,
				  bool all_visible)
{
	bool is_serializable = CheckForSerializableConflictOutNeeded(relation, snapshot);
	HeapTupleData tuple = {.t_tableOid = RelationGetRelid(relation)};
	BlockNumber block = BufferGetBlockNumber(buffer);
	int kept = 0;

	for (int i = 0; i < batch->count; i++)
	{
		uint32 item = batch->items[i];

		tuple.t_data = DPP_ITEM_TUPLE(batch->page, item);
		tuple.t_len = ItemIdGetLength(PageGetItemId(batch->page, DPP_ITEM_NUMBER(item)));
		ItemPointerSet(&tuple.t_self, block, DPP_ITEM_NUMBER(item));

		bool is_visible = all_visible || HeapTupleSatisfiesVisibility(&tuple, snapshot, buffer);

		if (is_serializable)
			HeapCheckForSerializableConflictOut(is_visible, relation, &tuple, buffer, snapshot);
		if (is_visible)
			batch->items[kept++] = item;
	}
	batch->is_whole &= kept == batch->count;
	batch->count = kept;
}

/* Fills a batch with the visible rows of a pinned page: all, or else those among the candidates. */
void
dpp_page_load(DppBatch *batch, Relation relation, Buffer buffer, Snapshot snapshot,
			  const DppItemSet *candidates)
{
	Assert(candidates == NULL || !IsolationIsSerializable());
	heap_page_prune_opt(relation, buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	batch->page = BufferGetPage(buffer);
	batch->line_pointers = PageGetMaxOffsetNumber(batch->page);
	batch->is_whole = candidates == NULL && PageIsAllVisible(batch->page);
	TestForOldSnapshot(snapshot, relation, batch->page);

	if (batch->line_pointers > MaxHeapTuplesPerPage)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("too many line pointers in block %u of relation \"%s\"",
							   BufferGetBlockNumber(buffer), RelationGetRelationName(relation))));
	if (candidates != NULL)
		take_candidates(batch, candidates);
	else
		take_all_rows(batch);

	/* On a standby the page's flag may be ahead of the snapshot. */
	bool all_visible = PageIsAllVisible(batch->page) && !snapshot->takenDuringRecovery;

	if (!all_visible || IsolationIsSerializable())
		keep_visible_rows(batch, relation, buffer, snapshot, all_visible);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	dpp_count_tuples_returned(relation, batch->count);
}

/* Asks the processor for a page's header and some of its line pointers. */
void
dpp_page_prefetch_items(Page page, const DppItemSet *items)
{
	dpp_prefetch(page);
	foreach_item(i, items) dpp_prefetch(&((PageHeader) page)->pd_linp[i]);
}

/*
 * Asks the processor for some rows of a pinned page.  Without the page's lock a
 * line pointer may be changing, but a prefetch from a wrong address does no harm.
 */
void
dpp_page_prefetch_rows(Page page, const DppItemSet *items)
{
	foreach_item(i, items)
	{
		ItemIdData item = ((PageHeader) page)->pd_linp[i];
		int end = item.lp_off + Min(item.lp_len, PREFETCHED_ROW_BYTES);

		for (int offset = TYPEALIGN_DOWN(DPP_PREFETCH_STRIDE, item.lp_off); offset < end;
			 offset += DPP_PREFETCH_STRIDE)
			dpp_prefetch((char *) page + offset);
	}
}
