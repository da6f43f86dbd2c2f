/*
 * tableoid.c
 *	  The fact that all rows of a member have its OID as their tableoid.
 *
 * DELETE has no LIMIT, so a job picks a batch of rows and finds them again by their
 * addresses:
 *
 *	DELETE FROM queue
 *	WHERE (tableoid, ctid) IN (SELECT tableoid, ctid FROM queue ORDER BY due LIMIT 100)
 *
 * The server looks for each ctid in every partition.  A ctid alone says nothing
 * about the partition, but the tableoid does.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/rel.h"

#include "pg_dpp/consumer.h"

/* The consumer's member_facts(). */
static List *
own_oid(DppHierarchy *hierarchy, Relation member)
{
	Var *column =
		makeVar((int) hierarchy->varno, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0);
	DppOrder *order = dpp_order_default(OIDOID, InvalidOid);
	Datum oid = dpp_order_load(order, ObjectIdGetDatum(RelationGetRelid(member)), order->typlen);
	DppFacts *facts = palloc(sizeof(DppFacts));

	*facts =
		(DppFacts){.region = dpp_region_in(dpp_scope_term(hierarchy->scope, (Expr *) column),
										   dpp_set_comparison(order, BTEqualStrategyNumber, oid))};
	return list_make1(facts);
}

/* The consumer's columns(). */
static Bitmapset *
tableoid_column(const DppTable *table, Relation member)
{
	return bms_make_singleton(DPP_TABLEOID_COLUMN);
}

const DppConsumer dpp_tableoid_consumer = {
	.name = "tableoid",
	.grain = DPP_SKIPS_PARTITIONS,
	.is_declared = true,
	.columns = tableoid_column,
	.member_facts = own_oid,
};
