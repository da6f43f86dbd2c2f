/*
 * keys.c
 *	  Getting what one row adds to a filter: a key, a row of keys, or a set.
 *
 * For "s.day = d.day + 1" a row adds the value of "d.day + 1".  For "s.at BETWEEN
 * d.first AND d.last" it adds the values of "s.at" that the formula allows.  The
 * join may never compute these for the row, so an error only means "unknown".
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg_dpp/executor/keys.h"

typedef struct DppKey
{
	AttrNumber column; /* of the row, if the key is no more than that */
	DppValue *value;
	int16 typlen;
} DppKey;

/*
 * The source lives in the current memory context.  Returns NULL if the keys have lost their
 * order since the plan was cached, as when a composite type has got a field of type json.
 */
DppKeySource *
dpp_keys_create(DppScope *scope, const DppOutputSpec *spec)
{
	DppKeySource *source = palloc0(sizeof(DppKeySource));
	DppAtom atom;

	if (!dpp_atom_parse(spec->match, &atom))
		return NULL;
	source->scope = scope;
	source->order = atom.kind == DPP_ATOM_TUPLES ? dpp_tuple_order() : atom.order;
	if (spec->formula != NULL)
	{
		source->formula = dpp_formula_compile(scope, spec->formula);
		source->term = dpp_scope_term(scope, atom.term);
		return source;
	}

	List *exprs =
		atom.kind == DPP_ATOM_TUPLES ? ((RowExpr *) spec->key)->args : list_make1(spec->key);

	source->keys = palloc0(sizeof(DppKey) * list_length(exprs));
	source->orders = palloc(sizeof(DppOrder *) * list_length(exprs));
	foreach_ptr(Node, expr, exprs)
	{
		Var *var = (Var *) dpp_strip_relabel((Expr *) expr);
		DppKey *key = &source->keys[source->nkeys];

		key->typlen = get_typlen(exprType(expr));
		if (IsA(var, Var))
			key->column = var->varattno;
		else
			key->value = dpp_scope_value(scope, (Expr *) expr);
		source->orders[source->nkeys++] =
			atom.kind == DPP_ATOM_TUPLES ? dpp_order_default(exprType(expr), exprCollation(expr)) :
										   atom.order;
		if (source->orders[source->nkeys - 1] == NULL)
			return NULL;
	}
	if (source->nkeys == 1 && source->order->is_integer)
		source->integer_column = source->keys[0].column;
	return source;
}

/* Switches to memory that lasts until the next row. */
static MemoryContext
begin_row(DppKeySource *source, TupleTableSlot *row)
{
	dpp_scope_reset(source->scope);
	source->scope->econtext->ecxt_innertuple = row;
	return MemoryContextSwitchTo(source->scope->run_context);
}

/* Returns false if the key is not known. */
static bool
get_key(DppKeySource *source, int n, TupleTableSlot *row, Datum *value, bool *isnull)
{
	DppKey *key = &source->keys[n];

	if (key->value == NULL)
		*value = slot_getattr(row, key->column, isnull);
	else if (dpp_value_get(key->value))
	{
		*value = key->value->datum;
		*isnull = key->value->isnull;
	}
	else
		return false;
	if (!*isnull)
		*value = dpp_order_load(source->orders[n], *value, key->typlen);
	return true;
}

/* A row with a NULL key joins with nothing, so it adds nothing. */
static bool
add_keys(DppKeySource *source, TupleTableSlot *row, DppBuilder *builder)
{
	Datum values[PARTITION_MAX_KEYS] = {0};
	bool isnull = false;

	for (int i = 0; i < source->nkeys && !isnull; i++)
		if (!get_key(source, i, row, &values[i], &isnull))
			return false;
	if (!isnull)
		dpp_builder_add_key(builder, source->nkeys > 1 ?
										 dpp_tuple_encode(source->orders, values, source->nkeys) :
										 values[0]);
	return true;
}

static inline Datum
integer_key(DppKeySource *source, TupleTableSlot *row, bool *isnull)
{
	return Int64GetDatum(dpp_datum_integer(slot_getattr(row, source->integer_column, isnull),
										   source->keys[0].typlen));
}

/* Returns false if there is no telling what the row would join with, or no use in asking. */
bool
dpp_keys_add(DppKeySource *source, TupleTableSlot *row, DppBuilder *builder)
{
	bool isnull;
	bool is_known;

	if (source->integer_column != InvalidAttrNumber)
	{
		Datum key = integer_key(source, row, &isnull);

		if (!isnull)
			dpp_builder_add_key(builder, key);
		return true;
	}

	MemoryContext old = begin_row(source, row);

	if (source->formula != NULL)
		dpp_builder_add_set(builder, dpp_region_project(dpp_formula_resolve(source->formula),
														source->term, source->order));
	is_known = source->formula != NULL || add_keys(source, row, builder);
	MemoryContextSwitchTo(old);
	return is_known && !dpp_builder_passes_all(builder);
}

/* Shows a row's key to a threshold.  One that is not known just does not tighten it. */
void
dpp_keys_offer(DppKeySource *source, TupleTableSlot *row, DppThreshold *threshold)
{
	Datum key;
	bool isnull;

	if (source->integer_column != InvalidAttrNumber)
	{
		key = integer_key(source, row, &isnull);
		dpp_threshold_add(threshold, key, isnull);
		return;
	}

	MemoryContext old = begin_row(source, row);

	if (get_key(source, 0, row, &key, &isnull))
		dpp_threshold_add(threshold, key, isnull);
	MemoryContextSwitchTo(old);
}
