/*
 * consumers.c
 *	  The table of consumers.  See consumer.h for what one is.
 *
 * To add one, define a DppConsumer in a file of its own, as tableoid.c does, and name
 * it in the list below.  The planner and the nodes find it there.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "utils/rel.h"

#include "pg_dpp/consumer.h"
#include "pg_dpp/settings.h"

/* One row for each consumer, those whose facts are cheapest first. */
#define CONSUMERS(ROW) \
	ROW(dpp_bounds_consumer) \
	ROW(dpp_tableoid_consumer) \
	ROW(dpp_constraints_consumer) \
	ROW(dpp_btree_ends_consumer) \
	ROW(dpp_brin_extents_consumer) \
	ROW(dpp_brin_consumer) \
	ROW(dpp_partition_summaries_consumer) \
	ROW(dpp_block_summaries_consumer) \
	ROW(dpp_btree_lookup_consumer) \
	ROW(dpp_btree_range_consumer) \
	ROW(dpp_shards_consumer)

#define DECLARE(consumer) extern const DppConsumer consumer;
#define ADDRESS(consumer) &(consumer),

CONSUMERS(DECLARE)
const DppConsumer *const dpp_consumers[] = {CONSUMERS(ADDRESS) NULL};

StaticAssertDecl(lengthof(dpp_consumers) <= DPP_MAX_CONSUMERS, "too many consumers");

/*
 * Asks each consumer what it knows about a locked member, or about the root.
 * Partitions mostly have the same indexes and constraints, so a few examples
 * stand for all.  Call this after all levels have been added.
 */
void
dpp_table_add_example(DppTable *table, Oid member)
{
	Relation relation = table_open(member, NoLock);

	for (int i = 0; dpp_consumers[i] != NULL; i++)
	{
		const DppConsumer *consumer = dpp_consumers[i];

		if (consumer->columns != NULL)
			table->columns[i] = bms_del_member(
				bms_join(table->columns[i], consumer->columns(table, relation)), InvalidAttrNumber);
		if (consumer->server_columns != NULL)
			table->server_columns[i] =
				bms_join(table->server_columns[i], consumer->server_columns(table, relation));
	}
	table_close(relation, NoLock);
}

/* The consumers that know something about one of these columns, and may be used on the table. */
DppConsumerSet
dpp_consumers_of(const DppTable *table, const Bitmapset *columns)
{
	DppConsumerSet set = 0;

	for (int i = 0; dpp_consumers[i] != NULL; i++)
		if (bms_overlap(columns, table->columns[i]) && dpp_technique_is_on(dpp_consumers[i]->name))
			set |= 1 << i;
	if (!enable_partition_pruning)
		set &= ~dpp_consumers_that_skip(DPP_SKIPS_PARTITIONS);
	if (table->hides_rows)
		set &= dpp_declared_consumers();
	return set & ~dpp_consumers_that_skip(DPP_SKIPS_NOTHING);
}

/* The consumers that add nothing to what the server makes of "column op constant". */
DppConsumerSet
dpp_consumers_outdone(const DppTable *table, const Bitmapset *columns)
{
	DppConsumerSet set = 0;

	for (int i = 0; dpp_consumers[i] != NULL; i++)
		if (bms_overlap(columns, table->server_columns[i]))
			set |= 1 << i;
	return set;
}

/* The consumers of one grain. */
DppConsumerSet
dpp_consumers_that_skip(DppGrain grain)
{
	DppConsumerSet set = 0;

	for (int i = 0; dpp_consumers[i] != NULL; i++)
		if (dpp_consumers[i]->grain == grain)
			set |= 1 << i;
	return set;
}

/* The consumers whose facts come from the definition of a table. */
DppConsumerSet
dpp_declared_consumers(void)
{
	DppConsumerSet set = 0;

	for (int i = 0; dpp_consumers[i] != NULL; i++)
		if (dpp_consumers[i]->is_declared)
			set |= 1 << i;
	return set;
}

DppConsumerSet
dpp_learned_consumers(void)
{
	DppConsumerSet set = 0;

	for (int i = 0; dpp_consumers[i] != NULL; i++)
		if (dpp_consumers[i]->is_learned)
			set |= 1 << i;
	return set;
}
