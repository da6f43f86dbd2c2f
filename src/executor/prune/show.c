/*
 * show.c
 *	  What EXPLAIN shows of a DppPrune.
 *
 *	Custom Scan (DppPrune)
 *	  Replaces: Append
 *	  Partitions Pruned: 364 of 365
 *	  Partitions Not Shown: 364
 *	  ->  Seq Scan on events_1114
 *
 * Once a plan has run, the partitions that it never read are folded into a count,
 * unless VERBOSE is given.  EXPLAIN lists the nodes in custom_ps after it has called
 * us, so this is where that list is put in order.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "pg_dpp/executor/children.h"

/* The name by which EXPLAIN would have shown the node that this one stands for. */
static const char *
replaced_name(const Plan *replaced)
{
	if (IsA(replaced, MergeAppend))
		return "Merge Append";
	if (IsA(replaced, Append))
		return replaced->parallel_aware ? "Parallel Append" : "Append";
	return "";
}

/* Shows a merge's sort keys, with their direction and the place of NULLs. */
static void
show_sort_keys(MergeAppend *merge, List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, &merge->plan, ancestors);
	List *keys = NIL;

	for (int i = 0; i < merge->numCols; i++)
	{
		TargetEntry *column = list_nth(merge->plan.targetlist, merge->sortColIdx[i] - 1);
		bool is_descending = false;
		const char *nulls = merge->nullsFirst[i] ? " NULLS FIRST" : " NULLS LAST";

		get_equality_op_for_ordering_op(merge->sortOperators[i], &is_descending);
		keys = lappend(
			keys, psprintf("%s%s%s", deparse_expression((Node *) column->expr, context, true, true),
						   is_descending ? " DESC" : "",
						   merge->nullsFirst[i] != is_descending ? nulls : ""));
	}
	ExplainPropertyList("Sort Key", keys, es);
}

/* May a child have run, here or in a worker?  Only instrumentation tells what workers did. */
static bool
may_have_run(const DppPruneState *state, const DppChild *child)
{
	if (child->state == NULL || child->last_run != 0)
		return child->last_run != 0;
	if (child->state->instrument != NULL)
		return child->state->instrument->nloops > 0;
	return state->node.css.ss.ps.state->es_plannedstmt->parallelModeNeeded;
}

/* Does one of the Appends for asynchronous children show this one? */
static bool
is_shown_by_append(const DppPruneState *state, const DppChild *child)
{
	foreach_ptr(DppChild, append, state->async_appends)
		if (list_member_ptr(((Append *) append->plan)->appendplans, child->plan))
			return true;
	return false;
}

/* Lists the children to show, in the order of their turns, and returns how many are left out. */
static int
list_children(DppPruneState *state, bool shows_all)
{
	List *shown = NIL;
	int hidden = 0;

	foreach_ptr(DppChild, append, state->async_appends)
		shown = lappend(shown, append->state);
	for (int i = 0; i < state->nchildren; i++)
	{
		DppChild *child = &state->children[state->ranked != NULL ? state->ranked[i].position : i];

		if (is_shown_by_append(state, child))
			continue;
		if (shows_all && child->state == NULL)
			dpp_child_init(state, child);
		if (shows_all || may_have_run(state, child) || (child->sieve < 0 && child->state != NULL))
			shown = lappend(shown, child->state);
		else
			hidden++;
	}
	state->node.css.custom_ps = shown;
	return hidden;
}

/* Shows a count.  The text format leaves out a zero. */
static void
show_count(const char *key, int count, ExplainState *es)
{
	if (count > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyInteger(key, NULL, count, es);
}

/* Shows how many children the conjuncts ruled out in the average run. */
static void
show_pruned(const DppPruneState *state, ExplainState *es)
{
	const uint64 *counters = state->node.tally.rows[0];
	uint64 runs = Max(counters[DPP_COUNT_RUNS], 1);
	uint64 pruned = (counters[DPP_COUNT_PARTITIONS] + runs / 2) / runs;

	if (es->format == EXPLAIN_FORMAT_TEXT)
		ExplainPropertyText("Partitions Pruned",
							psprintf(UINT64_FORMAT " of %d", pruned, state->nchildren), es);
	else
	{
		ExplainPropertyUInteger("Partitions Pruned", NULL, pruned, es);
		ExplainPropertyInteger("Partitions Total", NULL, state->nchildren, es);
	}
}

/* The node's ExplainCustomScan. */
void
dpp_explain_prune(CustomScanState *node, List *ancestors, ExplainState *es)
{
	DppPruneState *state = (DppPruneState *) node;
	const char *replaced = replaced_name(state->replaced);
	bool shows_all = es->verbose || (state->eflags & EXEC_FLAG_EXPLAIN_ONLY);

	if (replaced[0] != '\0' || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyText("Replaces", replaced, es);
	if (IsA(state->replaced, MergeAppend))
		show_sort_keys((MergeAppend *) state->replaced,
					   lcons(node->ss.ps.plan, list_copy(ancestors)), es);
	show_count("Subplans Removed",
			   state->whole != NULL ? 0 : list_length(state->spec.child_sieve) - state->nchildren,
			   es);
	if (es->analyze)
		show_pruned(state, es);
	show_count("Partitions Not Shown", list_children(state, shows_all || replaced[0] == '\0'), es);
	dpp_explain_conjuncts(&state->node, ancestors, es);
}
