/*
 * conditions.c
 *	  The producer for a scan's own conditions.
 *
 * The server prunes partitions by "key = value" and the like.  It does not by
 *
 *	WHERE created_at::date = $1
 *	WHERE $1 IS NULL OR day >= $1
 *
 * nor does it look at index ends or summaries.  Such a condition is a candidate
 * for whichever consumers could skip more by it than the server does.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner/hints.h"
#include "pg_dpp/planner/weigh.h"
#include "pg_dpp/settings.h"

/* An index scan finds nothing as fast as its ends can be read, unless it runs this often. */
#define MIN_INDEX_LOOPS 10

static bool
is_key(const DppSite *site, Node *expr)
{
	return list_member(site->table->keys, dpp_strip_relabel((Expr *) expr));
}

static bool
compares_key(const DppSite *site, Node *key, Node *value)
{
	return is_key(site, key) && !dpp_reads_row(value) && dpp_find_nodes(value, T_SubPlan) == NIL;
}

/* Is this one of the forms by which the server prunes partitions itself? */
static bool
has_prunable_form(const DppSite *site, Expr *qual)
{
	if (!bms_overlap(dpp_columns_read((Node *) qual), site->table->key_columns))
		return dpp_reads_row((Node *) qual);
	if (is_andclause(qual) || is_orclause(qual))
	{
		foreach_ptr(Expr, arg, ((BoolExpr *) qual)->args)
			if (!has_prunable_form(site, arg))
				return false;
		return true;
	}
	if (IsA(qual, OpExpr) && list_length(((OpExpr *) qual)->args) == 2)
		return dpp_is_btree_operator(((OpExpr *) qual)->opno) &&
			   (compares_key(site, get_leftop(qual), get_rightop(qual)) ||
				compares_key(site, get_rightop(qual), get_leftop(qual)));
	if (IsA(qual, ScalarArrayOpExpr))
	{
		List *args = ((ScalarArrayOpExpr *) qual)->args;

		return compares_key(site, linitial(args), lsecond(args)) &&
			   (IsA(lsecond(args), Const) || IsA(lsecond(args), ArrayExpr));
	}
	if (IsA(qual, NullTest))
		return is_key(site, (Node *) ((NullTest *) qual)->arg);
	return is_key(site, is_notclause(qual) ? (Node *) get_notclausearg(qual) : (Node *) qual);
}

/*
 * By anything but constants the server prunes at run time, in an Append right above
 * the scans.  There is none where each partition is aggregated by itself.
 */
static bool
server_prunes_by(const DppSite *site, Expr *qual)
{
	return has_prunable_form(site, qual) &&
		   (dpp_core_prunes_site(site) || (dpp_find_nodes((Node *) qual, T_Param) == NIL &&
										   !contain_mutable_functions((Node *) qual)));
}

/* The consumers that would skip nothing by a condition that the server does not. */
static DppConsumerSet
redundant_consumers(const DppSite *site, Expr *qual, Expr *conjunct)
{
	DppConsumerSet declared = dpp_declared_consumers();
	DppConsumerSet redundant = dpp_consumers_that_skip(DPP_SKIPS_REMOTE_ROWS);

	if (server_prunes_by(site, qual))
		redundant |= DPP_BOUNDS_CONSUMER;
	if (dpp_force)
		return redundant;

	const DppAtom *atom = linitial(dpp_atoms(conjunct));
	bool is_plain = IsA(conjunct, BooleanTest) && equal(((BooleanTest *) conjunct)->arg, qual) &&
					atom->term != NULL && IsA(dpp_strip_relabel(atom->term), Var);

	/* Constraint exclusion knows comparisons of a column with a constant. */
	if (is_plain && (atom->value == NULL || IsA(atom->value, Const)))
		redundant |= dpp_consumers_outdone(site->table, dpp_columns_for_facts((Node *) atom->term));

	/* The server uses an index for such a comparison, or knew the value and chose not to. */
	if (is_plain)
		redundant |= dpp_consumers_that_skip(DPP_SKIPS_ENTRIES);
	if (is_plain && dpp_find_nodes((Node *) atom->value, T_Param) == NIL)
		redundant |= dpp_consumers_that_skip(DPP_FINDS_BLOCKS);

	if (dpp_site_has_brief_runs(site))
		redundant |= dpp_consumers_that_skip(DPP_FINDS_BLOCKS);

	/* What the rows of a partition hold says little more about its key than the bounds do. */
	if (bms_is_subset(dpp_columns_read((Node *) conjunct), site->table->key_columns) ||
		list_length(site->members) < 2 ||
		(site->sequential_rows == 0 && site->top->loops < MIN_INDEX_LOOPS))
		redundant |= dpp_consumers_that_skip(DPP_SKIPS_PARTITIONS) & ~declared;
	return redundant;
}

static bool
tells_about_pieces(const DppAtom *atom, void *site)
{
	return atom->term == NULL ||
		   dpp_site_consumers(site, dpp_columns_for_facts((Node *) atom->term)) != 0;
}

/* The candidate from one condition, with only the part of it that some consumer knows about. */
static DppCandidate *
candidate_from(DppSite *site, Expr *qual)
{
	DppCandidate *candidate = dpp_site_candidate(site, qual, NIL);
	Expr *whole = dpp_derive(qual, IS_TRUE, site->table->keys);
	Expr *conjunct = dpp_weaken(whole, tells_about_pieces, site);

	candidate->conjunct = conjunct != NULL ? conjunct : whole;
	if (conjunct != NULL)
		candidate->redundant = redundant_consumers(site, qual, conjunct);

	/* dpp.explain() mentions a condition that looks as if it should prune, or could with an index. */
	candidate->is_obvious = conjunct != NULL || dpp_find_nodes((Node *) qual, T_SubPlan) != NIL;
	candidate->needs_advice = has_prunable_form(site, qual);
	return candidate;
}

/* Could the candidate be of use? */
static bool
has_consumer(const DppCandidate *candidate)
{
	const DppSite *site = candidate->site;

	return candidate->conjunct != NULL &&
		   (dpp_site_consumers(site, dpp_table_bounded_columns(site->table, candidate->conjunct)) &
			~candidate->redundant) != 0;
}

static List *
find_candidates(DppPlanner *planner, DppSite *site)
{
	List *candidates = NIL;
	bool has_conjuncts = site->conjuncts != NIL;

	foreach_ptr(Expr, qual,
				dpp_is_worth_pruning(planner, site) ? dpp_site_quals(planner, site) : NIL)
	{
		dpp_site_describe(planner, site);
		if ((planner->has_hints && dpp_hint_argument(qual) != NULL) ||
			(dpp_site_consumers(site, dpp_columns_for_facts((Node *) qual)) == 0 &&
			 !planner->is_explaining))
			continue;
		candidates = lappend(candidates, candidate_from(site, qual));
		has_conjuncts |= has_consumer(llast(candidates));
	}

	/* The server has used "a = 1", but a key (a, b) needs it together with what is known of b. */
	foreach_ptr(DppCandidate, candidate,
				has_conjuncts && candidates != NIL && site->table->has_composite_key ? candidates :
																					   NIL)
		candidate->redundant &= ~DPP_BOUNDS_CONSUMER;
	return candidates;
}

const DppProducer dpp_conditions_producer = {
	.name = "conditions",
	.find_at_site = find_candidates,
	.uses = DPP_USE_PIECES,
	.is_final = true,
	.is_from_scan = true,
	.is_for_short_statements = true,
};
