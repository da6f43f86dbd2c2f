/*
 * spec.c
 *	  Packing the nodes' specifications into lists that can be copied and sent.
 *
 * Each packed list starts with a list of its integers.
 */
#include "postgres.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/spec.h"

#define INTEGER(list, n) list_nth_int(linitial(list), n)

static List *
pack_conjunct(const DppConjunctSpec *spec)
{
	return list_make4(list_make4_int(spec->id, spec->origin, spec->uses, spec->ranking), spec->expr,
					  spec->derived_from, makeString(spec->source));
}

static DppConjunctSpec *
unpack_conjunct(List *list)
{
	DppConjunctSpec *spec = palloc(sizeof(DppConjunctSpec));

	*spec = (DppConjunctSpec){INTEGER(list, 0),		INTEGER(list, 1), INTEGER(list, 2),
							  INTEGER(list, 3),		lsecond(list),	  lthird(list),
							  strVal(lfourth(list))};
	return spec;
}

static List *
pack_consumer(const DppConsumerSpec *spec)
{
	List *conjuncts = NIL;

	if (spec == NULL)
		return NIL;
	foreach_ptr(DppConjunctSpec, conjunct, spec->conjuncts)
		conjuncts = lappend(conjuncts, pack_conjunct(conjunct));
	return list_make4(list_make2_int((int) spec->root, spec->statistics), conjuncts, spec->links,
					  spec->remote_columns);
}

static DppConsumerSpec *
unpack_consumer(List *list)
{
	if (list == NIL)
		return NULL;

	DppConsumerSpec *spec = palloc(sizeof(DppConsumerSpec));

	*spec = (DppConsumerSpec){INTEGER(list, 0), INTEGER(list, 1), NIL, lthird(list), lfourth(list)};
	foreach_ptr(List, conjunct, (List *) lsecond(list))
		spec->conjuncts = lappend(spec->conjuncts, unpack_conjunct(conjunct));
	return spec;
}

List *
dpp_prune_spec_pack(const DppPruneSpec *spec)
{
	List *consumers = NIL;

	foreach_ptr(DppConsumerSpec, consumer, spec->consumers)
		consumers = lappend(consumers, pack_consumer(consumer));
	return list_make5(list_make3_int(spec->slot, spec->reorder, spec->skips_jit), consumers,
					  spec->child_ids, spec->child_consumer, spec->child_parent);
}

DppPruneSpec
dpp_prune_spec_unpack(List *list)
{
	DppPruneSpec spec = {NIL,		   INTEGER(list, 0), INTEGER(list, 1), INTEGER(list, 2),
						 lthird(list), lfourth(list),	 list_nth(list, 4)};

	foreach_ptr(List, consumer, (List *) lsecond(list))
		spec.consumers = lappend(spec.consumers, unpack_consumer(consumer));
	return spec;
}

List *
dpp_scan_spec_pack(const DppScanSpec *spec)
{
	List *integers = list_make5_int(spec->prune_slot, spec->prune_consumer, (int) spec->parent,
									spec->is_partial, spec->reorder);

	return list_make2(lappend_int(integers, spec->is_lenient), pack_consumer(spec->consumer));
}

DppScanSpec
dpp_scan_spec_unpack(List *list)
{
	return (DppScanSpec){unpack_consumer(lsecond(list)),
						 INTEGER(list, 0),
						 INTEGER(list, 1),
						 (Oid) INTEGER(list, 2),
						 INTEGER(list, 3),
						 INTEGER(list, 4),
						 INTEGER(list, 5)};
}

List *
dpp_collect_spec_pack(const DppCollectSpec *spec)
{
	List *outputs = NIL;

	foreach_ptr(DppOutputSpec, output, spec->outputs)
		outputs = lappend(outputs, list_make4(list_make2_int(output->uses, output->ranking),
											  output->match, output->key, output->formula));
	return list_make4(
		list_make5_int(spec->mode, spec->is_partial, spec->keeps_rows, spec->budget, spec->delay),
		outputs, spec->limit, spec->offset);
}

DppCollectSpec
dpp_collect_spec_unpack(List *list)
{
	DppCollectSpec spec = {
		INTEGER(list, 0), NIL,			INTEGER(list, 1), INTEGER(list, 2), INTEGER(list, 3),
		INTEGER(list, 4), lthird(list), lfourth(list)};

	foreach_ptr(List, packed, (List *) lsecond(list))
	{
		DppOutputSpec *output = palloc(sizeof(DppOutputSpec));

		*output = (DppOutputSpec){lsecond(packed), INTEGER(packed, 0), lthird(packed),
								  lfourth(packed), INTEGER(packed, 1)};
		spec.outputs = lappend(spec.outputs, output);
	}
	return spec;
}

List *
dpp_run_first_spec_pack(const DppRunFirstSpec *spec)
{
	return list_make1(list_make1_int(spec->leader_limit));
}

DppRunFirstSpec
dpp_run_first_spec_unpack(List *list)
{
	return (DppRunFirstSpec){INTEGER(list, 0)};
}
