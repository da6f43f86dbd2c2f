/*
 * risk.c
 *	  What could happen if an expression ran where the stock server would not run it.
 *
 * An expression is as risky as the worst of its parts.  "day + 1" may overflow,
 * which can be caught on the spot; "name ~ $1" needs a subtransaction; "f(day)"
 * runs a user's code.  The classes are in rewrite.h, and functions.c lists the
 * functions of the two mildest.  A kind of node that is not named here is never
 * run.
 */
#include "postgres.h"

#include "common/string.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/functions.h"
#include "pg_dpp/valueset.h"

/* Is its type, or that of a list's member, one whose functions a user may have written? */
static bool
has_open_type(Node *node, void *unused)
{
	if (node == NULL || IsA(node, SortGroupClause))
		return false;
	if (IsA(node, List) || IsA(node, TargetEntry))
		return expression_tree_walker(node, has_open_type, NULL);

	Oid type = exprType(node);

	return type >= FirstGenbkiObjectId || type == RECORDOID || type == RECORDARRAYOID ||
		   !dpp_builtin_type_is_sound(type);
}

/* Does a call take or return such a type? */
static bool
handles_open_type(Node *node)
{
	if (IsA(node, WindowFunc))
		return has_open_type(node, NULL) ||
			   has_open_type((Node *) ((WindowFunc *) node)->args, NULL);
	return has_open_type(node, NULL) || expression_tree_walker(node, has_open_type, NULL);
}

/* Is it a string, or a list that holds one? */
static bool
is_string(Node *node, void *unused)
{
	if (node == NULL || IsA(node, SortGroupClause) || nodeTag(node) == T_WindowFuncRunCondition)
		return false;
	if (IsA(node, List) || IsA(node, TargetEntry))
		return expression_tree_walker(node, is_string, NULL);

	Oid type = exprType(node);

	return type == TEXTOID || type == VARCHAROID || type == BPCHAROID || type == NAMEOID;
}

/* Comparing strings of two different collations is an error, but only once it is tried. */
static bool
lacks_collation(Node *node)
{
	if (IsA(node, RowCompareExpr))
	{
		RowCompareExpr *row = (RowCompareExpr *) node;

		for (int i = 0; i < list_length(row->largs); i++)
			if (!OidIsValid(list_nth_oid(row->inputcollids, i)) &&
				is_string(list_nth(row->largs, i), NULL))
				return true;
		return false;
	}
	return !OidIsValid(exprInputCollation(node)) && expression_tree_walker(node, is_string, NULL);
}

/* If a collation's locale is gone, the server says so while it holds the collation's catalog row. */
static bool
may_load_collation(Node *node)
{
	Oid collation = exprInputCollation(node);

	return OidIsValid(collation) && collation != DEFAULT_COLLATION_OID &&
		   collation != C_COLLATION_OID;
}

/* An aggregate is marked immutable whatever its functions are. */
static bool
is_volatile_aggregate(Oid function, void *unused)
{
	HeapTuple tuple = function >= FirstNormalObjectId ?
						  SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function)) :
						  NULL;
	bool found = false;

	if (!HeapTupleIsValid(tuple))
		return false;

	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(tuple);
	Oid parts[] = {form->aggtransfn,	form->aggfinalfn,  form->aggcombinefn,	 form->aggserialfn,
				   form->aggdeserialfn, form->aggmtransfn, form->aggminvtransfn, form->aggmfinalfn};

	ReleaseSysCache(tuple);
	for (int i = 0; i < lengthof(parts); i++)
		found |= OidIsValid(parts[i]) && func_volatile(parts[i]) == PROVOLATILE_VOLATILE;
	return found;
}

/* Does the expression have an aggregate with a volatile function?  The server's own check misses it. */
bool
dpp_has_volatile_aggregate(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	return ((IsA(node, Aggref) || IsA(node, WindowFunc)) &&
			check_functions_in_node(node, is_volatile_aggregate, NULL)) ||
		   expression_tree_walker(node, dpp_has_volatile_aggregate, NULL);
}

/* The server calls these parallel safe, but they go by the client's encoding, which a worker lacks. */
static bool
differs_in_workers(Oid function)
{
	return function == F_PG_CLIENT_ENCODING ||
		   (function < FirstGenbkiObjectId && get_func_rettype(function) == BYTEAOID &&
			pg_str_endswith(get_func_name(function), "send"));
}

/* The risk of a function that functions.c does not list. */
static DppRisk
unlisted_risk(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);

	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	bool is_builtin = function < FirstGenbkiObjectId;
	DppRisk risk = DPP_RISK_USER;

	/* txid_current() is stable, yet assigns an ID.  That is why it is unsafe in parallel. */
	if (form->provolatile == PROVOLATILE_VOLATILE || differs_in_workers(function) ||
		(is_builtin && form->proparallel == PROPARALLEL_UNSAFE))
		risk = DPP_RISK_NEVER;
	else if (is_builtin && form->prolang == INTERNALlanguageId &&
			 form->proparallel == PROPARALLEL_SAFE)
		risk = DPP_RISK_BUILTIN;
	ReleaseSysCache(tuple);
	return risk;
}

/* The functions of one node, and the worst of their risks so far. */
typedef struct Calls
{
	Node *node;
	DppRisk risk;
} Calls;

/* Notes the risk of one of a node's functions; a callback of check_functions_in_node(). */
static bool
note_function(Oid function, void *arg)
{
	Calls *calls = arg;
	const DppFunction *entry = dpp_function_lookup(function);
	DppRisk risk = entry != NULL ? entry->risk : unlisted_risk(function);

	if (entry != NULL && risk != DPP_RISK_NONE && dpp_call_cannot_fail(calls->node))
		risk = DPP_RISK_NONE;
	if (risk == DPP_RISK_CAUGHT &&
		(may_load_collation(calls->node) ||
		 (entry->takes_typmod && !exprIsLengthCoercion(calls->node, NULL))))
		risk = DPP_RISK_BUILTIN;
	if ((entry == NULL || entry->is_generic) && handles_open_type(calls->node))
		risk = Max(risk, DPP_RISK_USER);
	calls->risk = Max(calls->risk, risk);
	return false;
}

/* The risk of the functions that a node calls itself, apart from that of its arguments. */
static DppRisk
call_risk(Node *node)
{
	Calls calls = {.node = node};

	check_functions_in_node(node, note_function, &calls);
	return calls.risk == DPP_RISK_NONE && lacks_collation(node) ? DPP_RISK_CAUGHT : calls.risk;
}

/* A cast through text, such as current_setting('app.tenants')::int[]. */
static DppRisk
conversion_risk(CoerceViaIO *cast)
{
	Calls calls = {.node = (Node *) cast};
	Oid element = get_element_type(cast->resulttype);
	Oid function;
	Oid parameter;
	bool is_varlena;

	getTypeOutputInfo(exprType((Node *) cast->arg), &function, &is_varlena);
	note_function(function, &calls);

	/* array_in() holds nothing while it calls the input function of the elements. */
	getTypeInputInfo(OidIsValid(element) ? element : cast->resulttype, &function, &parameter);
	note_function(function, &calls);
	return OidIsValid(element) ? Max(calls.risk, DPP_RISK_CAUGHT) : calls.risk;
}

/* The risk of an aggregate's functions, and of those that prepare its input. */
static DppRisk
aggregate_risk(Aggref *aggregate)
{
	DppRisk risk = call_risk((Node *) aggregate);
	const DppFunction *entry = dpp_function_lookup(aggregate->aggfnoid);

	/* Between processes, array_agg() sends and receives each element, and so checks a domain. */
	if (aggregate->aggfnoid == F_ARRAY_AGG_ANYNONARRAY &&
		DO_AGGSPLIT_SERIALIZE(aggregate->aggsplit))
		return DPP_RISK_USER;

	/*
	 * The final step of a sum sees only partial sums, of unknown precision.  It
	 * overflows only if the step below it, which sees the column, might as well.
	 */
	if (DO_AGGSPLIT_COMBINE(aggregate->aggsplit) && entry != NULL && entry->proof != NULL)
		return DPP_RISK_NONE;

	/* DISTINCT and ORDER BY call the comparisons of the arguments' types, or those that USING names. */
	if ((aggregate->aggdistinct != NIL || aggregate->aggorder != NIL) &&
		has_open_type((Node *) aggregate->args, NULL))
		return Max(risk, DPP_RISK_USER);
	foreach_node(SortGroupClause, key, aggregate->aggorder)
		if (OidIsValid(key->sortop) && dpp_comparison_may_fail(key->sortop))
			return Max(risk, DPP_RISK_USER);

	/* Each key sorts under its own collation, which a UNION ALL of two may have left it without. */
	foreach_node(TargetEntry, arg, aggregate->args)
		if (arg->ressortgroupref != 0 && !OidIsValid(exprCollation((Node *) arg->expr)) &&
			type_is_collatable(exprType((Node *) arg->expr)))
			return Max(risk, DPP_RISK_BUILTIN);

	/* The keys are sorted as one row, which has a limit to its columns. */
	return list_length(aggregate->args) > MaxTupleAttributeNumber ? Max(risk, DPP_RISK_BUILTIN) :
																	risk;
}

/* CURRENT_USER and its like.  Looking up the current schema may create the temporary one. */
static DppRisk
keyword_risk(const SQLValueFunction *keyword)
{
	if (keyword->op == SVFOP_CURRENT_SCHEMA)
		return DPP_RISK_NEVER;
	return keyword->type == NAMEOID && !dpp_roles_exist() ? DPP_RISK_CAUGHT : DPP_RISK_NONE;
}

/* An operator's row of pg_amop in a family, or in its first one if that is InvalidOid.  Zeros if it has none. */
static FormData_pg_amop
find_membership(Oid opno, Oid method, Oid family)
{
	CatCList *members = SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(opno));
	FormData_pg_amop found = {0};

	for (int i = 0; i < members->n_members && !OidIsValid(found.oid); i++)
	{
		Form_pg_amop member = (Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);

		if (member->amopmethod == method && (!OidIsValid(family) || member->amopfamily == family))
			found = *member;
	}
	ReleaseSysCacheList(members);
	return found;
}

/*
 * A sort or a hash table calls the functions of the operator's first family.  A user may
 * have made that family, or have put the operator into a built-in one.
 */
static bool
has_users_functions(Oid opno, Oid method)
{
	return find_membership(opno, method, InvalidOid).oid >= FirstNormalObjectId;
}

/* The same for a B-tree family that the plan or the catalogs name. */
bool
dpp_is_users_member(Oid opno, Oid family)
{
	return find_membership(opno, BTREE_AM_OID, family).oid >= FirstNormalObjectId;
}

/* The family whose functions a sort by this operator calls. */
Oid
dpp_sorting_family(Oid opno)
{
	return find_membership(opno, BTREE_AM_OID, InvalidOid).amopfamily;
}

/* The server hashes a long list, by the family of the operator or of its negator. */
static DppRisk
list_risk(ScalarArrayOpExpr *list)
{
	DppRisk risk = call_risk((Node *) list);
	Oid equality = list->useOr ? list->opno : get_negator(list->opno);

	return Max(list->opno, equality) >= FirstGenbkiObjectId ||
				   has_users_functions(equality, HASH_AM_OID) ?
			   Max(risk, DPP_RISK_USER) :
			   risk;
}

/* (a, b) > (x, y) calls the comparison function of a family, and not the operator's own. */
static DppRisk
row_comparison_risk(RowCompareExpr *row)
{
	DppRisk risk = call_risk((Node *) row);

	foreach_oid(family, row->opfamilies)
		if (dpp_is_users_member(list_nth_oid(row->opnos, foreach_current_index(family)), family))
			return Max(risk, DPP_RISK_USER);
	return risk;
}

/* The risk of a node, apart from that of its arguments. */
DppRisk
dpp_node_risk(Node *node)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_WindowFunc:
			return call_risk(node);
		case T_RowCompareExpr:
			return row_comparison_risk((RowCompareExpr *) node);
		case T_ScalarArrayOpExpr:
			return dpp_is_match(node) ? DPP_RISK_NEVER : list_risk((ScalarArrayOpExpr *) node);
		case T_CoerceViaIO:
			return conversion_risk((CoerceViaIO *) node);
		case T_Aggref:
			return aggregate_risk((Aggref *) node);
		case T_MinMaxExpr:
			if (has_open_type(node, NULL) ||
				!OidIsValid(lookup_type_cache(exprType(node), TYPECACHE_CMP_PROC)->cmp_proc))
				return DPP_RISK_USER;
			return lacks_collation(node) || type_is_array(exprType(node)) ? DPP_RISK_BUILTIN :
																			DPP_RISK_NONE;
		case T_ArrayExpr:
			/* The rows of a two-dimensional array must have one length. */
			return ((ArrayExpr *) node)->multidims ? DPP_RISK_CAUGHT : DPP_RISK_NONE;
		case T_SubscriptingRef:
			/* Fetching from an array gives NULL for a subscript that is out of range. */
			if (((SubscriptingRef *) node)->refassgnexpr == NULL &&
				type_is_array(((SubscriptingRef *) node)->refcontainertype))
				return DPP_RISK_NONE;
			return ((SubscriptingRef *) node)->refcontainertype == JSONBOID ? DPP_RISK_BUILTIN :
																			  DPP_RISK_USER;
		case T_SQLValueFunction:
			return keyword_risk((SQLValueFunction *) node);
		case T_List:
		case T_TargetEntry:
		case T_RangeTblFunction:
		case T_SortGroupClause:
		case T_WindowFuncRunCondition:
		case T_Var:
		case T_Const:
		case T_Param:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_RelabelType:
		case T_ArrayCoerceExpr:
		case T_CaseExpr:
		case T_CaseWhen:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_GroupingFunc:
			return DPP_RISK_NONE;
		case T_RowExpr:
			return list_length(((RowExpr *) node)->args) > MaxTupleAttributeNumber ?
					   DPP_RISK_BUILTIN :
					   DPP_RISK_NONE;
		case T_FieldSelect:
			return DPP_RISK_BUILTIN;
		case T_CoerceToDomain:
		case T_ConvertRowtypeExpr:
			return DPP_RISK_USER;
		default:
			return DPP_RISK_NEVER;
	}
}

static bool
risk_walker(Node *node, void *arg)
{
	DppRisk *worst = arg;

	if (node == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();

	DppRisk risk = dpp_node_risk(node);

	*worst = Max(*worst, risk);
	return *worst == DPP_RISK_NEVER || expression_tree_walker(node, risk_walker, worst);
}

/* The risk of an expression, or of a list of them.  It takes time linear in their size. */
DppRisk
dpp_expression_risk(Node *node)
{
	DppRisk worst = DPP_RISK_NONE;

	risk_walker(node, &worst);
	return worst;
}

/* After a SET LOCAL has ended, a custom setting is '' in the leader, and missing in its workers. */
static bool
may_read_emptied_setting(Oid function)
{
	return function == F_CURRENT_SETTING_TEXT_BOOL || function == F_PG_SETTINGS_GET_FLAGS ||
		   (function >= FirstGenbkiObjectId && func_volatile(function) != PROVOLATILE_IMMUTABLE);
}

static bool
is_for_leader(Oid function, void *unused)
{
	return differs_in_workers(function) || may_read_emptied_setting(function);
}

static bool
calls_for_leader(Node *node, void *unused)
{
	return node != NULL && (check_functions_in_node(node, is_for_leader, NULL) ||
							expression_tree_walker(node, calls_for_leader, NULL));
}

/* The server exports this check only for a whole Query, so the expression is put into one. */
bool
dpp_is_parallel_safe(Node *expr)
{
	Query *query = makeNode(Query);

	query->havingQual = expr;
	return max_parallel_hazard(query) == PROPARALLEL_SAFE && !calls_for_leader(expr, NULL);
}

static bool
is_denied(Oid function, void *unused)
{
	return !dpp_may_execute(function);
}

/* Does an expression call a function that the user may not execute?  It may be a cast that we added. */
bool
dpp_lacks_right(Node *node, void *unused)
{
	return node != NULL && (check_functions_in_node(node, is_denied, NULL) ||
							expression_tree_walker(node, dpp_lacks_right, NULL));
}

/* Do the operators for this input type go through parts on which they can fail, as of rows and arrays? */
bool
dpp_type_compares_by_parts(Oid type)
{
	return type == RECORDOID || type == ANYARRAYOID || type == ANYRANGEOID ||
		   type == ANYMULTIRANGEOID || type == OIDVECTOROID || type == TSQUERYOID;
}

/* Can an operator by which a plan sorts, groups or hashes fail?  A user's may do anything. */
bool
dpp_comparison_may_fail(Oid opno)
{
	Oid left;
	Oid right;

	op_input_types(opno, &left, &right);
	return opno >= FirstGenbkiObjectId || dpp_type_compares_by_parts(left) ||
		   has_users_functions(opno, BTREE_AM_OID) || has_users_functions(opno, HASH_AM_OID);
}
