/*
 * indexes.c
 *	  Finding the indexes that a consumer may read.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_index.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/indexes.h"

/* The root's columns that are among the first "depth" of a member's indexes of one method. */
Bitmapset *
dpp_indexed_columns(const DppTable *table, Relation member, Oid method, int depth)
{
	Bitmapset *columns = NULL;

	foreach_oid(oid, RelationGetIndexList(member))
	{
		Relation index = index_open(oid, AccessShareLock);
		int count = index->rd_rel->relam == method ? Min(depth, index->rd_index->indnkeyatts) : 0;

		for (int i = 0; i < count; i++)
			columns = bms_add_member(
				columns, dpp_table_column(table, member, index->rd_index->indkey.values[i]));
		index_close(index, NoLock);
	}
	return columns;
}

/* Does the index have an entry for every row that this transaction can see? */
bool
dpp_index_is_usable(Relation index)
{
	if (!index->rd_index->indisvalid ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return false;
	return !index->rd_index->indcheckxmin ||
		   TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
								 TransactionXmin);
}
