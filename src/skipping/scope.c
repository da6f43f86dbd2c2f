/*
 * scope.c
 *	  The terms and values of one consumer or producer.
 *
 * In "date_trunc('day', at) >= now() - $1", the right side is a value: it is
 * evaluated when first needed, and again after a rescan.  The left side is a term.
 * It is taken apart into a step, date_trunc('day', ...), around the column "at",
 * so that what is known about the column says something about the term.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/region.h"
#include "pg_dpp/settings.h"

/*
 * An expression is compared with this many earlier ones, so that the work stays
 * linear.  A value that is missed is evaluated twice.  A term that is missed has
 * nothing in common with its twin, which can only prevent skipping.
 */
#define MAX_SHARED 128

/* In buffers.  With many deferred trigger events, rolling back a call takes as long as reading these. */
#define SUBTRANSACTION_PRICE 2048

/* So much may be spent at rescans before any buffer has paid for it. */
#define RESCAN_ADVANCE (2 * SUBTRANSACTION_PRICE)

/*
 * The scope lives in the current memory context.  It resets the node's
 * per-tuple memory, so it may be used only between the node's rows.
 */
DppScope *
dpp_scope_create(PlanState *parent)
{
	DppScope *scope = palloc0(sizeof(DppScope));

	scope->context = CurrentMemoryContext;
	scope->run_context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp values", ALLOCSET_SMALL_SIZES);
	scope->parent = parent;
	scope->econtext = parent->ps_ExprContext;
	scope->paid_until = dpp_buffers_used() - RESCAN_ADVANCE;
	return scope;
}

/* Forgets the values that depend on executor parameters, on settings, or on the source's row. */
void
dpp_scope_reset(DppScope *scope)
{
	foreach_ptr(DppValue, value, scope->values)
		value->evaluated &= !value->changes;
	scope->pending = NULL;
	MemoryContextReset(scope->run_context);
}

/*
 * May the scope do costly work again?  A subquery that runs for each of many rows may read
 * less in a run than it takes to sort its array.  So after the first run such work is paid
 * for by buffers that the query has read.  A run that goes without it reads more of them.
 */
bool
dpp_scope_affords(DppScope *scope, int buffers)
{
	if (!scope->is_rescanned || dpp_force)
		return true;
	if (scope->paid_until + buffers > dpp_buffers_used())
		return false;
	scope->paid_until += buffers;
	return true;
}

/* Does the parameter wait for an InitPlan that has not run? */
static inline bool
is_pending(const DppScope *scope, int param)
{
	return scope->econtext->ecxt_param_exec_vals[param].execPlan != NULL;
}

/* Has a value that was missing become known? */
bool
dpp_scope_has_news(const DppScope *scope)
{
	for (int param = -1;
		 scope->pending != NULL && (param = bms_next_member(scope->pending, param)) >= 0;)
		if (!is_pending(scope, param))
			return true;
	return false;
}

/* A constant is known at once.  Nothing is gained by sharing it, and nothing resets it. */
static DppValue *
constant_value(DppScope *scope, const Const *constant)
{
	MemoryContext old = MemoryContextSwitchTo(scope->context);
	DppValue *value = palloc(sizeof(DppValue));
	Const *copy = (Const *) copyObjectImpl(constant);

	if (copy->constlen == -1 && !copy->constisnull)
		copy->constvalue = PointerGetDatum(PG_DETOAST_DATUM(copy->constvalue));
	*value = (DppValue){.scope = scope,
						.expr = (Expr *) copy,
						.typlen = (int16) copy->constlen,
						.typbyval = copy->constbyval,
						.evaluated = true,
						.known = true,
						.isnull = copy->constisnull,
						.datum = copy->constvalue};
	MemoryContextSwitchTo(old);
	return value;
}

/* The scope's entry for an expression that does not read the row.  It is not evaluated yet. */
DppValue *
dpp_scope_value(DppScope *scope, Expr *expr)
{
	if (IsA(expr, Const))
		return constant_value(scope, (Const *) expr);
	for (int i = 0; i < Min(list_length(scope->values), MAX_SHARED); i++)
		if (equal(((DppValue *) list_nth(scope->values, i))->expr, expr))
			return list_nth(scope->values, i);

	MemoryContext old = MemoryContextSwitchTo(scope->context);
	DppValue *value = palloc0(sizeof(DppValue));

	value->scope = scope;
	value->expr = copyObject(expr);
	value->risk =
		dpp_lacks_right((Node *) expr, NULL) ? DPP_RISK_NEVER : dpp_expression_risk((Node *) expr);
	value->user = GetUserId();
	value->params = dpp_exec_params((Node *) expr);
	value->changes = value->params != NULL || contain_mutable_functions((Node *) expr);

	/* A value that reads the source's row is needed for each row, so it gets no subtransaction. */
	if (dpp_find_nodes((Node *) expr, T_Var) != NIL)
	{
		value->changes = true;
		if (value->risk > DPP_RISK_CAUGHT)
			value->risk = DPP_RISK_NEVER;
	}
	get_typlenbyval(exprType((Node *) expr), &value->typlen, &value->typbyval);
	scope->values = lappend(scope->values, value);
	MemoryContextSwitchTo(old);
	return value;
}

/*
 * Compiling checks the right to call each function, and another role may be fetching from the
 * cursor by now.  So a listed function, whose errors may not be caught, is checked for the
 * role that was found to have the right.  A value runs too seldom to repay JIT.
 */
static void
compile(DppValue *value)
{
	EState *estate = value->scope->parent->state;
	int jit_flags = estate->es_jit_flags;
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	if (user != value->user && value->risk <= DPP_RISK_CAUGHT)
		SetUserIdAndSecContext(value->user, security | SECURITY_LOCAL_USERID_CHANGE);
	estate->es_jit_flags = 0;
	PG_TRY();
	{
		value->state = ExecInitExpr(value->expr, value->scope->parent);
	}
	PG_FINALLY();
	{
		estate->es_jit_flags = jit_flags;
		SetUserIdAndSecContext(user, security);
	}
	PG_END_TRY();
}

/* Computes a value and copies it into the scope's memory; the work of a dpp_try(). */
static void
evaluate(void *arg)
{
	DppValue *value = arg;
	DppScope *scope = value->scope;
	MemoryContext old = MemoryContextSwitchTo(scope->context);

	if (value->state == NULL)
		compile(value);

	Datum datum = ExecEvalExprSwitchContext(value->state, scope->econtext, &value->isnull);

	if (value->changes)
		MemoryContextSwitchTo(scope->run_context);
	if (value->isnull || value->typbyval)
		value->datum = datum;
	else if (value->typlen == -1)
		value->datum = PointerGetDatum(PG_DETOAST_DATUM_COPY(datum));
	else
		value->datum = datumCopy(datum, false, value->typlen);
	MemoryContextSwitchTo(old);
}

static bool
lacks_parameter(Node *node, void *arg)
{
	ParamListInfo params = arg;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, lacks_parameter, params, 0);
	if (!IsA(node, Param) || ((Param *) node)->paramkind != PARAM_EXTERN)
		return expression_tree_walker(node, lacks_parameter, params);

	Param *param = (Param *) node;
	ParamExternData workspace;

	if (param->paramid > params->numParams)
		return true;
	if (params->paramFetch == NULL)
		return params->params[param->paramid - 1].ptype != param->paramtype;
	return params->paramFetch(params, param->paramid, true, &workspace)->ptype != param->paramtype;
}

/*
 * Does an expression or a query read a parameter that its caller cannot supply?  In PL/pgSQL,
 * "r.day" fails once it is read if the record has lost that field since planning, or
 * has another type for it.  Workers and cursors get a copy of such a parameter.
 */
bool
dpp_lacks_parameter(Node *node, ParamListInfo params)
{
	return params != NULL && lacks_parameter(node, params);
}

/* A rollback goes through all deferred trigger events, of which only a writer can have any. */
static bool
affords_trying(const DppValue *value)
{
	return value->risk <= DPP_RISK_CAUGHT || !TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		   dpp_scope_affords(value->scope, SUBTRANSACTION_PRICE);
}

/*
 * Evaluates a value if need be, and returns whether it is known.  A subquery
 * cannot be undone if it fails, so it is left for the query's own conditions
 * to run.
 */
bool
dpp_value_get(DppValue *value)
{
	DppScope *scope = value->scope;

	if (value->evaluated)
		return value->known;
	value->evaluated = true;
	value->known = false;

	for (int param = -1; (param = bms_next_member(value->params, param)) >= 0;)
	{
		if (!is_pending(scope, param))
			continue;

		MemoryContext old = MemoryContextSwitchTo(scope->run_context);

		scope->pending = bms_add_member(scope->pending, param);
		MemoryContextSwitchTo(old);
		return false;
	}

	if (dpp_lacks_parameter((Node *) value->expr, scope->econtext->ecxt_param_list_info) ||
		(value->state == NULL && dpp_names_dropped_object((Node *) value->expr, NULL)) ||
		!affords_trying(value))
		return false;
	value->known = dpp_try(value->risk, evaluate, value);
	ResetExprContext(scope->econtext);

	/* A function that was cut short may have left its private state half made. */
	if (!value->known && value->state != NULL && value->risk > DPP_RISK_CAUGHT)
		value->risk = DPP_RISK_NEVER;
	return value->known;
}

/*
 * May this call be applied to bounds, and to rows that the query has not yet
 * accepted?  Only if its errors can be caught on the spot, and if its result
 * depends on nothing but its arguments and, for the monotonic ones, the time zone.
 * Other stable functions look at the catalog, or at how the value is stored.
 */
static bool
can_be_step(Expr *call, Oid function, const List *args)
{
	return OidIsValid(function) && list_length(args) <= DPP_MAX_STEP_ARGS &&
		   dpp_node_risk((Node *) call) <= DPP_RISK_CAUGHT &&
		   dpp_expression_risk((Node *) call) <= DPP_RISK_BUILTIN && func_strict(function) &&
		   (dpp_monotonic_lookup(function) != NULL ||
			func_volatile(function) == PROVOLATILE_IMMUTABLE);
}

/* Sorts a step's arguments into values and terms.  Returns the inner term, or NULL if none fits. */
static Node *
split_arguments(DppTerm *term, Oid function, List *args)
{
	Node *inner = NULL;

	term->nargs = list_length(args);
	for (int i = 0; i < term->nargs; i++)
	{
		if (!dpp_reads_row(list_nth(args, i)))
			term->args[i] = dpp_scope_value(term->scope, list_nth(args, i));
		else if (inner == NULL)
			inner = list_nth(args, term->position = i);
		else if (function == F_INT4PL || function == F_INT8PL || function == F_NUMERIC_ADD)
			term->addend = dpp_scope_term(term->scope, list_nth(args, i));
		else
			return NULL;
	}
	return inner;
}

/* Fills in the term's step, if it is one.  "to_char(at, 'YYYYMMDD')::int" counts as one step. */
static void
recognize_step(DppTerm *term)
{
	Expr *call = term->expr;
	List *args = NIL;

	term->reads_as_integer =
		IsA(call, CoerceViaIO) && dpp_type_is_plain_integer(exprType((Node *) call));
	if (term->reads_as_integer)
		call = ((CoerceViaIO *) call)->arg;

	Oid function = dpp_called_function(call, &args);
	bool is_to_char =
		function == F_TO_CHAR_TIMESTAMP_TEXT || function == F_TO_CHAR_TIMESTAMPTZ_TEXT;

	if ((term->reads_as_integer && !is_to_char) || !can_be_step(call, function, args))
		return;

	Node *inner = split_arguments(term, function, args);

	if (inner == NULL)
		return;

	/* Formatted times are in order only when they are compared by their bytes. */
	term->input_order = dpp_order_default(exprType(inner), exprCollation(inner));
	term->order =
		dpp_order_default(exprType((Node *) term->expr),
						  is_to_char ? C_COLLATION_OID : exprCollation((Node *) term->expr));
	if (term->input_order == NULL || term->order == NULL)
		return;

	term->inner = dpp_scope_term(term->scope, (Expr *) inner);
	term->monotonic = term->addend == NULL ? dpp_monotonic_lookup(function) : NULL;
	term->decode = function == F_UUID_EXTRACT_TIMESTAMP ? dpp_uuid_times : NULL;
	term->collation = exprInputCollation((Node *) call);
	fmgr_info(function, &term->function);
	fmgr_info_set_expr((Node *) call, &term->function);
}

/* The scope's entry for an expression that reads the row.  Equal ones get the same entry. */
DppTerm *
dpp_scope_term(DppScope *scope, Expr *expr)
{
	expr = dpp_strip_relabel(expr);

	AttrNumber column = IsA(expr, Var) ? Max(((Var *) expr)->varattno, 0) : InvalidAttrNumber;

	List **terms = column != InvalidAttrNumber ? &scope->columns : &scope->terms;

	foreach_ptr(DppTerm, known, *terms)
		if (column != InvalidAttrNumber ? known->column == column : equal(known->expr, expr))
			return known;

	MemoryContext old = MemoryContextSwitchTo(scope->context);
	DppTerm *term = palloc0(sizeof(DppTerm));

	term->expr = copyObject(expr);
	term->column = column;
	term->scope = scope;
	if (!dpp_recognize_date_key(term))
		recognize_step(term);
	if (column != InvalidAttrNumber || list_length(*terms) < MAX_SHARED)
		*terms = lappend(*terms, term);
	MemoryContextSwitchTo(old);
	return term;
}

/* Is it a column, or functions of one that are quick enough to call for each row? */
bool
dpp_term_is_cheap(Expr *term)
{
	List *args = NIL;

	term = dpp_strip_relabel(term);
	if (IsA(term, Var))
		return true;
	if (dpp_monotonic_lookup(dpp_called_function(term, &args)) == NULL)
		return false;

	int count = 0;

	foreach_ptr(Expr, arg, args)
		if (dpp_reads_row((Node *) arg) && (++count > 1 || !dpp_term_is_cheap(arg)))
			return false;
	return true;
}
