/*
 * order.c
 *	  What it means for two values to be equal, or for one to come first.
 *
 * One column can be ordered in several ways: by a join's operator, by the
 * partition key's operator class, by an index's, and under each one's
 * collation.  Every set of values therefore names its order, and sets of
 * different orders meet only through dpp_set_convert().
 *
 * For example, 'B' lies between 'a' and 'c' in English, and not under "C".  Testing
 * that key against the English bounds of a partition by its bytes would lose it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/nbtree.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_language.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"
#include "pg_dpp/valueset.h"

/* Room for the comparisons of integers and times that one connection commonly uses. */
#define KNOWN_OPERATORS 32

/* Types whose default order is that of the signed integer that stores them. */
static const Oid integer_types[] = {INT2OID, INT4OID,	   INT8OID,		  DATEOID,
									TIMEOID, TIMESTAMPOID, TIMESTAMPTZOID};

/* Other types whose equal values are identical, under a deterministic collation. */
static const Oid image_equal_types[] = {BOOLOID, CHAROID,  OIDOID,	TEXTOID,
										NAMEOID, BYTEAOID, UUIDOID, ANYENUMOID};

/* Is the type in the array? */
static bool
is_among(Oid type, const Oid *types, int count)
{
	for (int i = 0; i < count; i++)
		if (types[i] == type)
			return true;
	return false;
}

/* Are strings equal under this collation only if their bytes are? */
static bool
is_deterministic(Oid collation)
{
	return !OidIsValid(collation) || collation == C_COLLATION_OID ||
		   collation == DEFAULT_COLLATION_OID || get_collation_isdeterministic(collation);
}

/* The three integer types share one order, as their values are all held as int64. */
bool
dpp_type_is_plain_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Is it an immutable function in C?  Only a superuser can install one. */
bool
dpp_function_is_compiled(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		return false;

	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	bool result = form->provolatile == PROVOLATILE_IMMUTABLE &&
				  (form->prolang == INTERNALlanguageId || form->prolang == ClanguageId);

	ReleaseSysCache(tuple);
	return result;
}

/*
 * Are a built-in type's values compared and hashed without fail?  A user can give json or point
 * an operator class.  And a cast can make an oidvector that its own functions reject.
 * Comparing two long tsqueries can exhaust the stack.
 */
bool
dpp_builtin_type_is_sound(Oid type)
{
	TypeCacheEntry *entry =
		lookup_type_cache(type, TYPECACHE_CMP_PROC | TYPECACHE_HASH_PROC |
									TYPECACHE_HASH_EXTENDED_PROC | TYPECACHE_EQ_OPR);

	return entry->eq_opr < FirstNormalObjectId && type != OIDVECTOROID && type != TSQUERYOID &&
		   Max(entry->cmp_proc, Max(entry->hash_proc, entry->hash_extended_proc)) <
			   FirstNormalObjectId &&
		   Max(entry->btree_opf, entry->hash_opf) < FirstNormalObjectId &&
		   (!OidIsValid(entry->typelem) || entry->typlen != -1 ||
			dpp_builtin_type_is_sound(entry->typelem));
}

/*
 * Is an extension's comparison one that is known to be an order?  That of cube is not:
 * (1),(5) < (1,0),(9,0) < (1,1),(2,1) < (1),(5).  A type may also borrow a built-in one.
 */
static bool
is_known_order(Oid comparison)
{
	static const char *const symbols[] = {"citext_cmp", "ltree_cmp"};
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(comparison));
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		return false;

	char *symbol =
		TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
	bool is_known = ((Form_pg_proc) GETSTRUCT(tuple))->prolang == INTERNALlanguageId;

	ReleaseSysCache(tuple);
	for (int i = 0; i < lengthof(symbols); i++)
		is_known |= strcmp(symbol, symbols[i]) == 0;
	return is_known;
}

/*
 * An array, a row or a range is compared and hashed by the functions of its
 * parts.  Are all of those compiled?  Orders run unguarded, on bounds and on rows
 * that are not the query's, so they must never reach a function that a user wrote.
 *
 * Equal values must also hash alike.  A name is hashed by its bytes under any
 * collation, so a filter of 'Key' would lose the 'KEY' that a merge join finds.  So may
 * an extension's string be, such as citext.  And a range is hashed by its subtype's default class.
 */
static bool
has_trusted_parts(Oid type, Oid collation)
{
	if (type == NAMEOID || type == NAMEARRAYOID)
		return is_deterministic(collation);
	if (type < FirstGenbkiObjectId)
		return dpp_builtin_type_is_sound(type);
	check_stack_depth();

	/* Any look-up may drop the entry's descriptor, so that is fetched last. */
	bool is_array = type_is_array(type);
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_TUPDESC | TYPECACHE_RANGE_INFO);
	List *parts = NIL;
	List *field_collations = NIL;

	if (entry->typtype == TYPTYPE_BASE && !is_array)
		return is_deterministic(collation) &&
			   is_known_order(lookup_type_cache(type, TYPECACHE_CMP_PROC)->cmp_proc);
	if (entry->typtype == TYPTYPE_MULTIRANGE)
		parts = list_make1_oid(get_multirange_range(type));
	else if (entry->typtype == TYPTYPE_RANGE)
	{
		Oid subtype = getBaseType(entry->rngelemtype->type_id);

		if (entry->rng_cmp_proc_finfo.fn_oid !=
			lookup_type_cache(subtype, TYPECACHE_CMP_PROC)->cmp_proc)
			return false;
		parts = list_make1_oid(subtype);
		collation = entry->rng_collation;
	}
	else if (is_array)
		parts = list_make1_oid(get_element_type(type));
	for (int i = 0; entry->tupDesc != NULL && i < entry->tupDesc->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(entry->tupDesc, i);

		if (field->attisdropped)
			continue;
		parts = lappend_oid(parts, field->atttypid);
		field_collations = lappend_oid(field_collations, field->attcollation);
	}

	foreach_oid(part, parts)
	{
		if (field_collations != NIL)
			collation = list_nth_oid(field_collations, foreach_current_index(part));
		entry = lookup_type_cache(getBaseType(part), TYPECACHE_CMP_PROC | TYPECACHE_HASH_PROC |
														 TYPECACHE_HASH_EXTENDED_PROC);
		if (!dpp_function_is_compiled(entry->cmp_proc) ||
			!has_trusted_parts(entry->type_id, collation) ||
			(OidIsValid(entry->hash_proc) && !dpp_function_is_compiled(entry->hash_proc)) ||
			(OidIsValid(entry->hash_extended_proc) &&
			 !dpp_function_is_compiled(entry->hash_extended_proc)))
			return false;
	}
	return true;
}

/* An order with only the properties of the type filled in. */
static DppOrder *
new_order(Oid type, Oid collation)
{
	DppOrder *order = palloc0(sizeof(DppOrder));
	TypeCacheEntry *entry = lookup_type_cache(getBaseType(type), 0);

	order->type = order->input_type = entry->type_id;
	order->typlen = entry->typlen;
	order->typbyval = entry->typbyval;
	if (OidIsValid(entry->typcollation) && OidIsValid(collation))
		order->collation = dpp_collation_is_c(collation) ? C_COLLATION_OID : collation;
	return order;
}

/* Sets up the function that compares two values, in the current memory context. */
static void
prepare_comparator(DppOrder *order, Oid less)
{
	order->sort =
		(SortSupportData){.ssup_cxt = CurrentMemoryContext, .ssup_collation = order->collation};
	PrepareSortSupportFromOrderingOp(less, &order->sort);
}

/* An order that serves only to remove duplicates, for types that can be hashed but not sorted. */
static DppOrder *
order_by_bytes(Oid type, Oid collation, Oid equality)
{
	DppOrder *order = new_order(type, collation);

	order->equality = equality;
	return order;
}

/*
 * A pattern family sorts by bytes, while its "=" follows the collation, and may take 'KEY'
 * for 'key'.  That of citext does the opposite, so no extension's family is trusted to agree.
 */
bool
dpp_opfamily_contradicts_itself(Oid opfamily, Oid collation)
{
	return (opfamily == TEXT_PATTERN_BTREE_FAM_OID || opfamily == BPCHAR_PATTERN_BTREE_FAM_OID ||
			opfamily >= FirstNormalObjectId) &&
		   !is_deterministic(collation);
}

/* Returns NULL if the operator family cannot order the type, or needs a user's function for it. */
DppOrder *
dpp_order_in_opfamily(Oid opfamily, Oid input_type, Oid type, Oid collation)
{
	/* A B-tree stores a name as a cstring, which has neither its length nor its collation. */
	if (type == CSTRINGOID || dpp_opfamily_contradicts_itself(opfamily, collation))
		return NULL;
	if (opfamily == TEXT_PATTERN_BTREE_FAM_OID)
	{
		opfamily = TEXT_BTREE_FAM_OID;
		collation = C_COLLATION_OID;
	}

	DppOrder *order = new_order(type, collation);
	TypeCacheEntry *entry = lookup_type_cache(order->type, TYPECACHE_BTREE_OPFAMILY);
	Oid less = get_opfamily_member(opfamily, input_type, input_type, BTLessStrategyNumber);

	if (!OidIsValid(less) || (OidIsValid(entry->typcollation) && !OidIsValid(collation)))
		return NULL;

	/* An operator may be in several families, and sorting by it calls the functions of the first. */
	if (dpp_sorting_family(less) != opfamily || !has_trusted_parts(order->type, collation) ||
		(dpp_is_users_member(less, opfamily) &&
		 !dpp_function_is_compiled(
			 get_opfamily_proc(opfamily, input_type, input_type, BTORDER_PROC))))
		return NULL;

	order->opfamily = opfamily;
	order->input_type = input_type;
	order->equality = get_opfamily_member(opfamily, input_type, input_type, BTEqualStrategyNumber);
	if (opfamily == entry->btree_opf && input_type == entry->btree_opintype)
	{
		order->is_integer = is_among(input_type, integer_types, lengthof(integer_types));
		order->image_equal = order->is_integer || (is_among(input_type, image_equal_types,
															lengthof(image_equal_types)) &&
												   is_deterministic(order->collation));
	}

	if (order->is_integer)
	{
		order->largest = PG_INT64_MAX >> (64 - BITS_PER_BYTE * order->typlen);
		order->smallest = -order->largest - 1;
	}
	else
	{
		prepare_comparator(order, less);
		/* The operator may also be the ">" of a family that sorts the other way. */
		if (order->sort.ssup_reverse)
			return NULL;
	}
	return order;
}

/* Returns NULL if the type has no default order, or if comparing its values could fail. */
DppOrder *
dpp_order_default(Oid type, Oid collation)
{
	Oid base = getBaseType(type);
	TypeCacheEntry *entry = lookup_type_cache(base, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_CMP_PROC);

	if (!OidIsValid(entry->cmp_proc) || base == RECORDOID || base == RECORDARRAYOID)
		return NULL;
	return dpp_order_in_opfamily(entry->btree_opf, entry->btree_opintype, base, collation);
}

/* dpp_order_of_operator() without its cache. */
static DppOrder *
look_up_operator(Oid opno, Oid type, Oid collation, int *strategy)
{
	Oid left;
	Oid right;

	op_input_types(opno, &left, &right);
	if (!op_strict(opno) ||
		(left != right && !(dpp_type_is_plain_integer(left) && dpp_type_is_plain_integer(right))))
		return NULL;

	DppOrder *order = dpp_order_default(type, collation);

	if (order != NULL && (order->input_type == left || (dpp_type_is_plain_integer(left) &&
														dpp_type_is_plain_integer(order->type))))
	{
		*strategy = get_op_opfamily_strategy(opno, order->opfamily);
		if (*strategy != InvalidStrategy)
			return order;

		*strategy = DPP_NOT_EQUAL;
		if (get_op_opfamily_strategy(get_negator(opno), order->opfamily) == BTEqualStrategyNumber)
			return order;
	}

	/* Strings of no known collation can be hashed no more than compared. */
	if (!OidIsValid(collation) && type_is_collatable(type))
		return NULL;

	*strategy = BTEqualStrategyNumber;
	if (left == right && !IsPolymorphicType(left) && left != RECORDOID && left != NAMEOID &&
		left != OIDVECTOROID && (opno < FirstGenbkiObjectId || is_deterministic(collation)) &&
		op_hashjoinable(opno, type))
		return order_by_bytes(type, collation, opno);
	return NULL;
}

/*
 * Returns the order in which an operator compares values of the given type,
 * and the comparison that it makes, or NULL if it is no comparison that a set
 * can stand for.  An equality outside the type's default order counts if it
 * can be hashed.
 */
DppOrder *
dpp_order_of_operator(Oid opno, Oid type, Oid collation, int *strategy)
{
	/* Built-in operators on integer types are asked for all the time, and never change. */
	static struct
	{
		Oid opno;
		int strategy;
		DppOrder order;
	} known[KNOWN_OPERATORS];
	static int nknown;

	for (int i = 0; i < nknown; i++)
	{
		if (known[i].opno != opno || known[i].order.type != type)
			continue;
		*strategy = known[i].strategy;
		return &known[i].order;
	}

	DppOrder *order = look_up_operator(opno, type, collation, strategy);

	if (order != NULL && order->is_integer && order->type == type && opno < FirstGenbkiObjectId &&
		nknown < KNOWN_OPERATORS)
	{
		known[nknown].opno = opno;
		known[nknown].strategy = *strategy;
		known[nknown++].order = *order;
	}
	return order;
}

/* The same order, in the current memory context and independent of the original's. */
DppOrder *
dpp_order_clone(const DppOrder *order)
{
	if (!OidIsValid(order->opfamily))
		return order_by_bytes(order->type, order->collation, order->equality);

	DppOrder *copy = palloc(sizeof(DppOrder));

	*copy = *order;
	copy->hash.fn_oid = InvalidOid;
	if (!order->is_integer)
		prepare_comparator(copy, get_opfamily_member(order->opfamily, order->input_type,
													 order->input_type, BTLessStrategyNumber));
	return copy;
}

/* Do they put all values in the same sequence? */
bool
dpp_order_same(const DppOrder *a, const DppOrder *b)
{
	if (a == b)
		return true;
	if (a->opfamily != b->opfamily || a->collation != b->collation)
		return false;
	return a->equality == b->equality || a->opfamily == INTEGER_BTREE_FAM_OID;
}

/* Do the order and the given equality agree on which values are equal? */
bool
dpp_order_has_equality(const DppOrder *order, Oid equality, Oid collation)
{
	if (order->equality != equality)
		return false;
	return order->collation == collation ||
		   (is_deterministic(order->collation) && is_deterministic(collation));
}

/* Compares for an order without an operator family.  Equal values may well differ here. */
int
dpp_order_compare_bytes(const DppOrder *order, Datum a, Datum b)
{
	if (order->typbyval)
		return (a > b) - (a < b);

	Size a_size = datumGetSize(a, false, order->typlen);
	Size b_size = datumGetSize(b, false, order->typlen);

	if (a_size != b_size)
		return a_size < b_size ? -1 : 1;
	return memcmp(DatumGetPointer(a), DatumGetPointer(b), a_size);
}

/*
 * Brings a datum into the form in which sets hold it.  Its length is given
 * because an integer may be of another width than the order's type.
 */
Datum
dpp_order_load(const DppOrder *order, Datum value, int typlen)
{
	Assert(!order->is_integer || typlen == sizeof(int16) || typlen == sizeof(int32) ||
		   typlen == sizeof(int64));
	if (order->is_integer)
		return Int64GetDatum(dpp_datum_integer(value, typlen));
	if (order->typlen == -1)
		return PointerGetDatum(PG_DETOAST_DATUM(value));
	return value;
}

/* Like dpp_order_load(), but the result does not depend on the input's memory. */
Datum
dpp_order_copy(const DppOrder *order, Datum value)
{
	Datum loaded = dpp_order_load(order, value, order->typlen);

	return loaded == value ? datumCopy(value, order->typbyval, order->typlen) : loaded;
}
