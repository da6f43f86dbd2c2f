/*
 * premises.c
 *	  Verifying that a statement cannot fail where its form leaves that open.
 *
 *	WHERE placed >= (SELECT done_until FROM loads WHERE feed = 'orders')
 *	  AND tenant = current_setting('app.tenant')::int
 *
 * The subquery fails if it has two rows, and the cast if the setting is no number.
 * Whether the server's own plan would get as far as that is not known, so in either
 * case the statement gets that plan.  See legality.c.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/look.h"

typedef struct Trial
{
	DppLook *look;
	List *values;
} Trial;

static void
evaluate_values(void *arg)
{
	const Trial *trial = arg;
	ExprContext *econtext = trial->look->scope->econtext;
	bool isnull;

	foreach_ptr(Expr, value, trial->values)
		ExecEvalExprSwitchContext(ExecPrepareExpr(value, econtext->ecxt_estate), econtext, &isnull);
}

/*
 * The values are left to the check, as they may need parameters that the planner lacks.
 * Subqueries are tried while planning too, so that no plan is made only to be dropped.
 */
bool
dpp_premises_hold(DppLook *look, const DppPremises *premises)
{
	Trial trial = {.look = look, .values = premises->values};

	if ((premises->single_rows != NIL || premises->whole_tables != NIL) && premises->hides_rows)
		return false;
	if (premises->calls_users_code && !dpp_can_undo(DPP_RISK_USER))
		return false;
	foreach_ptr(DppSource, source, premises->single_rows)
		if (dpp_source_read(look, source, 1) == NULL)
			return false;
	foreach_ptr(DppSource, source, premises->whole_tables)
		if (dpp_source_read(look, source, INT_MAX) == NULL)
			return false;
	return look->plan == NULL || trial.values == NIL ||
		   dpp_try(premises->calls_users_code ? DPP_RISK_USER : DPP_RISK_BUILTIN, evaluate_values,
				   &trial);
}
