/*
 * gate.c
 *	  DppGate: removing every row that a filter could have removed.
 *
 *	HashAggregate		sum(paid) / sum(items), by day
 *	  DppGate			day IN filter 1
 *		DppPrune		day IN filter 1
 *
 * Consumers remove only some of the rows that fail a conjunct: they skip one
 * partition and read the next, or pause.  The group of such a day would be left
 * with a part of its rows, on which the division could fail.  A gate never pauses,
 * and is at least as strict as any consumer, as it tests both the filter's
 * intervals and its table.  So a group gets all of its rows, or none.
 *
 * The planner sees to it that the filters are there before the first row, or not
 * at all; see DppPermit.needs_first.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"

#include "pg_dpp/executor/gate.h"
#include "pg_dpp/executor/node.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/region.h"

/* An AND or an OR, a match, or a plain condition. */
typedef struct Check
{
	List *args;
	bool is_or;
	DppValue *value;   /* the key of a match, or else the condition */
	AttrNumber column; /* if that is no more than a column */

	/* Of a match. */
	DppOrder *order;
	int param;
	uint32 serial; /* of the filter whose intervals are in "set" */
	DppSet *set;
} Check;

typedef struct GateState
{
	CustomScanState css;
	DppGateSpec spec;
	DppScope *scope;
	Check *check; /* NULL under EvalPlanQual, where nothing is filtered */
} GateState;

static Check *
compile(GateState *state, Expr *expr)
{
	Check *check = palloc0(sizeof(Check));

	if (is_andclause(expr) || is_orclause(expr))
	{
		check->is_or = is_orclause(expr);
		foreach_ptr(Expr, arg, ((BoolExpr *) expr)->args)
			check->args = lappend(check->args, compile(state, arg));
		return check;
	}
	if (dpp_names_dropped_object((Node *) expr, NULL))
		expr = (Expr *) makeBoolConst(true, false);
	if (dpp_is_match((Node *) expr))
	{
		DppMatch match = dpp_match(expr);
		int strategy;

		expr = match.key;
		check->order = dpp_order_of_operator(match.equality, exprType((Node *) expr),
											 match.collation, &strategy);
		check->param = dpp_filter_param(state->spec.first_param, match.filter);

		/* Without an order there is no filter either; see dpp_keys_create(). */
		if (check->order == NULL)
			expr = (Expr *) makeBoolConst(true, false);
		Assert(check->order == NULL || OidIsValid(check->order->opfamily));
	}
	check->value = dpp_scope_value(state->scope, expr);
	if (IsA(dpp_strip_relabel(expr), Var))
		check->column = ((Var *) dpp_strip_relabel(expr))->varattno;
	return check;
}

/* The filter of a match, with its intervals unpacked.  NULL if it was given up. */
static const DppFilter *
get_filter(GateState *state, Check *check)
{
	DppChannel *channel = dpp_param_get(&state->css.ss.ps, check->param + 1);

	if (channel != NULL)
		channel->poll(channel);

	const DppFilter *filter = dpp_param_get(&state->css.ss.ps, check->param);

	if (filter == NULL || (check->set != NULL && check->serial == filter->serial))
		return filter;

	MemoryContext old = MemoryContextSwitchTo(state->css.ss.ps.state->es_query_cxt);

	if (check->set != NULL && !check->order->typbyval)
		pfree(check->set->intervals);
	if (check->set != NULL)
		pfree(check->set);
	check->set = dpp_filter_set(filter, check->order);
	check->serial = filter->serial;
	MemoryContextSwitchTo(old);
	return filter;
}

static bool
passes_filter(const Check *check, const DppFilter *filter, Datum key)
{
	int64 code = check->order->is_integer ? DatumGetInt64(key) : 0;
	bool passes = true;

	if (filter->kind != DPP_FILTER_RANGE)
	{
		if (!check->order->is_integer)
			code = dpp_filter_hash(check->order, key);
		dpp_filter_test(filter, &code, 1, &passes);
	}
	return passes && dpp_set_meets(check->set, &DPP_POINT(key));
}

/* No value here can fail; see can_gate(). */
static bool
passes(GateState *state, Check *check, TupleTableSlot *row)
{
	Datum value;
	bool isnull;

	foreach_ptr(Check, arg, check->args)
		if (passes(state, arg, row) == check->is_or)
			return check->is_or;
	if (check->args != NIL)
		return !check->is_or;

	const DppFilter *filter = check->order != NULL ? get_filter(state, check) : NULL;

	if (check->order != NULL && filter == NULL)
		return true;
	if (check->column != InvalidAttrNumber)
		value = slot_getattr(row, check->column, &isnull);
	else if (dpp_value_get(check->value))
	{
		value = check->value->datum;
		isnull = check->value->isnull;
	}
	else
		return true;

	if (filter == NULL)
		return !isnull && DatumGetBool(value);
	return isnull ? filter->has_null :
					passes_filter(check, filter,
								  dpp_order_load(check->order, value, check->value->typlen));
}

static TupleTableSlot *
exec_gate(PlanState *node)
{
	GateState *state = (GateState *) node;

	for (;;)
	{
		TupleTableSlot *row = ExecProcNode(outerPlanState(node));

		if (TupIsNull(row) || state->check == NULL)
			return row;
		dpp_scope_reset(state->scope);
		state->scope->econtext->ecxt_innertuple = row;

		MemoryContext old = MemoryContextSwitchTo(state->scope->run_context);
		bool is_wanted = passes(state, state->check, row);

		MemoryContextSwitchTo(old);
		if (is_wanted)
			return row;
		CHECK_FOR_INTERRUPTS();
	}
}

static void
begin_gate(CustomScanState *node, EState *estate, int eflags)
{
	GateState *state = (GateState *) node;

	dpp_begin_child(node, eflags);
	node->ss.ps.ExecProcNode = exec_gate;
	if (dpp_is_rechecking(node))
		return;
	state->scope = dpp_scope_create(&node->ss.ps);
	state->check = compile(state, make_ands_explicit(state->spec.conditions));
}

static void
rescan_gate(CustomScanState *node)
{
	dpp_rescan_child(outerPlanState(node));
}

static void
end_gate(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

static void
explain_gate(CustomScanState *node, List *ancestors, ExplainState *es)
{
	Expr *condition = make_ands_explicit(((GateState *) node)->spec.conditions);
	List *context = set_deparse_context_plan(es->deparse_cxt, node->ss.ps.plan, ancestors);

	ExplainPropertyText(
		"Gate", dpp_deparse(dpp_with_varno(condition, DPP_SOURCE_VAR, OUTER_VAR), context, true),
		es);
}

static Node *
create_gate_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "DppGate",
		.BeginCustomScan = begin_gate,
		.EndCustomScan = end_gate,
		.ReScanCustomScan = rescan_gate,
		.ExplainCustomScan = explain_gate,
	};
	GateState *state = (GateState *) newNode(sizeof(GateState), T_CustomScanState);

	state->css.methods = &methods;
	state->spec = *(DppGateSpec *) dpp_spec_unpack(&dpp_gate_spec, plan->custom_private);
	return (Node *) state;
}

const CustomScanMethods dpp_gate_methods = {"DppGate", create_gate_state};

static const DppField gate_fields[] = {
	DPP_FIELD(DppGateSpec, first_param, DPP_INT),
	DPP_FIELD(DppGateSpec, conditions, DPP_NODE),
	{NULL},
};

const DppSpecType dpp_gate_spec = {sizeof(DppGateSpec), gate_fields};
