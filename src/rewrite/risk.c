/*
 * risk.c
 *	  Running expressions that the stock server might never have run.
 *
 * A bound may come from a branch that no row takes, and a function of the key
 * is applied to partition bounds that no row holds.  If that fails, nothing is
 * known, and the query goes on.  It fails later if the stock server would.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

/* Built-in functions that are safer than the catalog says, by the end of their C name. */
static const struct
{
	const char *suffix;
	DppRisk risk;
} safer_functions[] = {
	{"numeric_eq", DPP_RISK_NONE},	  {"numeric_ne", DPP_RISK_NONE},
	{"numeric_lt", DPP_RISK_NONE},	  {"numeric_le", DPP_RISK_NONE},
	{"numeric_gt", DPP_RISK_NONE},	  {"numeric_ge", DPP_RISK_NONE},
	{"_timestamp_eq", DPP_RISK_NONE}, {"enum_eq", DPP_RISK_NONE},
	{"rtrim1", DPP_RISK_NONE},		  {"pl", DPP_RISK_CAUGHT},
	{"mi", DPP_RISK_CAUGHT},		  {"mul", DPP_RISK_CAUGHT},
	{"numeric_add", DPP_RISK_CAUGHT}, {"numeric_sub", DPP_RISK_CAUGHT},
	{"round", DPP_RISK_CAUGHT},		  {"abs", DPP_RISK_CAUGHT},
};

static DppRisk
builtin_risk(HeapTuple tuple)
{
	const char *name = NameStr(((Form_pg_proc) GETSTRUCT(tuple))->proname);
	size_t length = strlen(name);

	for (int i = 0; i < lengthof(safer_functions); i++)
	{
		size_t suffix_length = strlen(safer_functions[i].suffix);

		if (length >= suffix_length &&
			strcmp(name + length - suffix_length, safer_functions[i].suffix) == 0)
			return safer_functions[i].risk;
	}
	return DPP_RISK_BUILTIN;
}

/* Built-in aggregates and window functions take any rows, but for these. */
static DppRisk
aggregate_risk(Form_pg_proc form)
{
	bool rejects_some = strstr(NameStr(form->proname), "object_agg") != NULL ||
						form->oid == F_ARRAY_AGG_ANYARRAY || form->oid == F_NTILE ||
						form->oid == F_NTH_VALUE;

	return rejects_some ? DPP_RISK_BUILTIN : DPP_RISK_NONE;
}

static bool
note_function_risk(Oid function, void *arg)
{
	DppRisk *worst = arg;
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);

	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	DppRisk risk;

	if (form->provolatile == PROVOLATILE_VOLATILE)
		risk = DPP_RISK_NEVER;
	else if (function >= FirstGenbkiObjectId || form->prolang != INTERNALlanguageId ||
			 form->proparallel != PROPARALLEL_SAFE)
		risk = DPP_RISK_USER;
	else if (form->prokind != PROKIND_FUNCTION)
		risk = aggregate_risk(form);
	else if (form->proleakproof)
		risk = DPP_RISK_NONE;
	else
		risk = builtin_risk(tuple);
	ReleaseSysCache(tuple);
	*worst = Max(*worst, risk);
	return false;
}

/* Functions on these types look up others, which may be a user's, and pin catalog entries. */
static bool
has_open_type(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, List))
		return expression_tree_walker(node, has_open_type, NULL);

	Oid type = exprType(node);

	return type >= FirstGenbkiObjectId || type == RECORDOID || type == RECORDARRAYOID;
}

static bool
is_string(Node *node, void *unused)
{
	if (node == NULL || IsA(node, List))
		return expression_tree_walker(node, is_string, NULL);

	Oid type = exprType(node);

	return type == TEXTOID || type == VARCHAROID || type == BPCHAROID || type == NAMEOID;
}

/* Comparing strings of two different collations is an error, but only once it is tried. */
static bool
lacks_collation(Node *node)
{
	return !OidIsValid(exprInputCollation(node)) && expression_tree_walker(node, is_string, NULL);
}

static bool
risk_walker(Node *node, void *arg)
{
	DppRisk *worst = arg;
	DppRisk risk = DPP_RISK_NONE;

	if (node == NULL)
		return false;

	switch (nodeTag(node))
	{
		case T_FuncExpr:
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_ScalarArrayOpExpr:
		case T_RowCompareExpr:
		case T_CoerceViaIO:
			check_functions_in_node(node, note_function_risk, &risk);
			if (dpp_is_match(node))
				risk = DPP_RISK_NEVER;
			else if (risk == DPP_RISK_NONE && lacks_collation(node))
				risk = DPP_RISK_BUILTIN;
			else if (risk == DPP_RISK_BUILTIN &&
					 (has_open_type(node, NULL) ||
					  expression_tree_walker(node, has_open_type, NULL)))
				risk = DPP_RISK_USER;
			break;
		case T_Aggref:
		case T_WindowFunc:
			check_functions_in_node(node, note_function_risk, &risk);
			break;
		case T_MinMaxExpr:
			if (has_open_type(node, NULL))
				risk = DPP_RISK_USER;
			else if (lacks_collation(node))
				risk = DPP_RISK_BUILTIN;
			break;
		case T_ArrayExpr:
			risk = ((ArrayExpr *) node)->multidims ? DPP_RISK_BUILTIN : DPP_RISK_NONE;
			break;
		case T_ArrayCoerceExpr:
		case T_SubscriptingRef:
			risk = has_open_type(node, NULL) ? DPP_RISK_USER : DPP_RISK_BUILTIN;
			break;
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
		case T_CaseExpr:
		case T_CaseWhen:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_RowExpr:
		case T_GroupingFunc:
		case T_SQLValueFunction:
			break;
		case T_FieldSelect:
		case T_CoerceToDomain:
		case T_ConvertRowtypeExpr:
			risk = DPP_RISK_USER;
			break;
		default:
			risk = DPP_RISK_NEVER;
	}
	*worst = Max(*worst, risk);
	return *worst == DPP_RISK_NEVER || expression_tree_walker(node, risk_walker, worst);
}

DppRisk
dpp_expression_risk(Node *node)
{
	DppRisk worst = DPP_RISK_NONE;

	risk_walker(node, &worst);
	return worst;
}

/* Errors that a built-in function raises because of its arguments. */
static bool
is_caused_by_data(int code)
{
	return ERRCODE_TO_CATEGORY(code) == ERRCODE_DATA_EXCEPTION ||
		   ERRCODE_TO_CATEGORY(code) == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION ||
		   code == ERRCODE_FEATURE_NOT_SUPPORTED || code == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
		   code == ERRCODE_UNDEFINED_SCHEMA || code == ERRCODE_INTERNAL_ERROR;
}

/* Errors that are about the session and not about the expression. */
static bool
must_reach_user(int code)
{
	return ERRCODE_TO_CATEGORY(code) == ERRCODE_OPERATOR_INTERVENTION ||
		   ERRCODE_TO_CATEGORY(code) == ERRCODE_TRANSACTION_ROLLBACK ||
		   ERRCODE_TO_CATEGORY(code) == ERRCODE_INSUFFICIENT_RESOURCES ||
		   code == ERRCODE_LOCK_NOT_AVAILABLE;
}

static bool
try_builtin(void (*work)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	uint32 holdoff = InterruptHoldoffCount;
	volatile bool succeeded = true;

	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		if (!is_caused_by_data(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
		InterruptHoldoffCount = holdoff;
		succeeded = false;
	}
	PG_END_TRY();
	return succeeded;
}

static bool
try_in_subtransaction(void (*work)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		work(arg);

		/* A commit would end the command of a parallel CREATE TABLE AS.  Nothing was written. */
		if (IsInParallelMode())
			RollbackAndReleaseCurrentSubTransaction();
		else
			ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (error != NULL && must_reach_user(error->sqlerrcode))
		ReThrowError(error);
	return error == NULL;
}

/* Calls "work", which runs expressions of the given risk.  Returns false if it failed. */
bool
dpp_try(DppRisk risk, void (*work)(void *arg), void *arg)
{
	if (risk == DPP_RISK_NONE)
	{
		work(arg);
		return true;
	}
	if (risk <= DPP_RISK_BUILTIN)
		return try_builtin(work, arg);
	return risk == DPP_RISK_USER && dpp_subtransaction_allowed() &&
		   try_in_subtransaction(work, arg);
}
