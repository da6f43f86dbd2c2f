/*
 * estimates.c
 *	  Keeping the planner from counting a guess's selectivity twice.
 *
 *	FROM payments JOIN calendar USING (day) WHERE week = '2024-20'
 *
 * The planner expects one payment in 260 to match that week's seven days.  But the
 * guess has left only those days' partitions, so all of their rows match.  Left to
 * itself it would expect 10 rows and not 2,600, and choose nested loops above them.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/planning.h"

/* How many times more partitions the server would have planned without the guess. */
static double
reduction(const DppSubject *subject)
{
	return (double) (subject->pruned + subject->planned) / Max(subject->planned, 1);
}

/* Does the expression read a column by which the subject was pruned? */
static bool
reads_key(const DppSubject *subject, Node *expr)
{
	foreach_node(Var, var, dpp_find_nodes(expr, T_Var))
		if (var->varno == subject->rel->relid && var->varattno > 0 &&
			bms_is_member(var->varattno, subject->columns))
			return true;
	return false;
}

/* For a bare column each partition has statistics of its own, which allow for its bounds. */
static bool
compares_bare_column(Node *clause)
{
	return is_opclause(clause) && list_length(((OpExpr *) clause)->args) == 2 &&
		   (IsA(dpp_strip_relabel((Expr *) get_leftop(clause)), Var) ||
			IsA(dpp_strip_relabel((Expr *) get_rightop(clause)), Var));
}

static void
scale_paths(List *paths, double factor)
{
	foreach_ptr(Path, path, paths)
		if (path->param_info == NULL)
			path->rows = clamp_row_est(path->rows * factor);
}

/* "placed::date = ..." is taken to pass one row in 200, also in the partition for that date. */
static void
correct_own_conditions(const DppSubject *subject)
{
	RelOptInfo *rel = subject->rel;
	List *wrapped = NIL;

	foreach_node(RestrictInfo, restriction, rel->baserestrictinfo)
		if (reads_key(subject, (Node *) restriction->clause) &&
			!compares_bare_column((Node *) restriction->clause))
			wrapped = lappend(wrapped, restriction);
	if (wrapped == NIL)
		return;

	Selectivity share = clauselist_selectivity(subject->demands.root, wrapped, 0, JOIN_INNER, NULL);
	double factor = share * reduction(subject) > 1 ? 1 / share : reduction(subject);

	rel->rows = clamp_row_est(rel->rows * factor);
	scale_paths(rel->pathlist, factor);
	scale_paths(rel->partial_pathlist, factor);
}

/*
 * Raises the selectivity that the planner keeps for one join clause, for the inner join
 * and for the outer or semi-join that it may belong to.  The guess makes a row likelier
 * to have a match, and not to have several: hence the limit of one for each row.
 */
static void
correct_clause(const DppSubject *subject, RelOptInfo *other, RestrictInfo *clause)
{
	PlannerInfo *root = subject->demands.root;
	SpecialJoinInfo inner = {.type = T_SpecialJoinInfo,
							 .jointype = JOIN_INNER,
							 .min_lefthand = subject->rel->relids,
							 .syn_lefthand = subject->rel->relids,
							 .min_righthand = other->relids,
							 .syn_righthand = other->relids};

	foreach_node(SpecialJoinInfo, join, lappend(list_copy(root->join_info_list), &inner))
	{
		if (!bms_overlap(clause->clause_relids, join->min_lefthand) ||
			!bms_overlap(clause->clause_relids, join->min_righthand))
			continue;

		bool is_semi = join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI;
		Selectivity *kept = join == &inner ? &clause->norm_selec : &clause->outer_selec;

		/* The share of the other side's rows that have a match has not changed. */
		if (is_semi && !bms_is_member((int) subject->rel->relid, join->min_lefthand))
			continue;
		*kept = -1;

		/* eqjoinsel() looks up a semi-join's inner side, which does not exist yet if it is a join. */
		SpecialJoinInfo simple = *join;

		if (is_semi)
			simple.min_righthand = other->relids;

		Selectivity share = clause_selectivity(root, (Node *) clause, 0, join->jointype, &simple);

		*kept = Max(share, Min(share * reduction(subject), is_semi ? 1 : 1 / Max(other->rows, 1)));
	}
}

/* Corrects the equalities on the key between the subject and another table. */
static void
correct_join(const DppSubject *subject, RelOptInfo *other)
{
	PlannerInfo *root = subject->demands.root;
	RelOptInfo *rel = subject->rel;

	if (other == NULL || other == rel || other->reloptkind != RELOPT_BASEREL)
		return;

	/* These are made once and kept, so the join will find the same ones. */
	Relids both = bms_union(rel->relids, other->relids);
	List *clauses = list_concat(dpp_implied_equalities(root, both, rel->relids, other),
								dpp_implied_equalities(root, both, other->relids, rel));

	foreach_node(RestrictInfo, clause, list_concat(clauses, rel->joininfo))
		if (clause->mergeopfamilies != NIL && bms_equal(clause->clause_relids, both) &&
			reads_key(subject, (Node *) clause->clause))
			correct_clause(subject, other, clause);

	/* A foreign key would override the clause's selectivity with one for the whole table. */
	for (int i = list_length(root->fkey_list) - 1; i >= 0; i--)
	{
		const ForeignKeyOptInfo *key = list_nth(root->fkey_list, i);

		if (key->con_relid == rel->relid && key->ref_relid == other->relid && key->nkeys == 1 &&
			bms_is_member(key->conkey[0], subject->columns))
			root->fkey_list = list_delete_nth_cell(root->fkey_list, i);
	}
}

/* Call this when a subject has its size and its paths, and no join has been estimated yet. */
void
dpp_correct_estimates(const DppPlanning *planning, const DppSubject *subject)
{
	PlannerInfo *root = subject->demands.root;

	correct_own_conditions(subject);
	foreach_ptr(DppClue, clue, subject->useful_clues)
		if (clue->source_varno != 0)
			correct_join(subject, root->simple_rel_array[clue->source_varno]);

	/* Two tables that are pruned to the same days match each other more often too. */
	foreach_ptr(DppSubject, other, planning->subjects)
		if (other->demands.root == root && other->levels != NIL)
			correct_join(subject, root->simple_rel_array[other->rel->relid]);
}
