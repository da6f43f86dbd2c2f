/*
 * levels.c
 *	  Deciding whether to guess for one level, and making the guess.
 *
 * Looking ahead is paid for out of the planning that the server is about to do.
 * For "day = '2024-05-13'" the server plans one partition, and nothing is tried.
 * If it would plan 1,000, a look may read 250 pages.  The steps go from cheap to
 * costly, so that a short statement leaves after the first.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "partitioning/partprune.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/planning.h"
#include "pg_dpp/settings.h"

/* What a partition that has partitions counts for.  To know, it would have to be locked. */
#define ASSUMED_SUBPARTITIONS 16

/* Planning a partition takes as long as scanning two to five pages, so a useless look adds a tenth. */
#define PAGES_PER_PARTITION 0.25

/* A look's rollbacks go through this many bytes of deferred trigger events in a tenth of that time. */
#define EVENT_BYTES_PER_PARTITION 2048

/* With pg_dpp.force even a table of two partitions may use this many. */
#define FORCED_PAGES 1000

/* A guess costs a check at each execution, so it must leave at most this share of the partitions. */
#define MAX_SHARE_LEFT 0.5

/*
 * A guess for a statement's parameters can make the plan cache choose to plan each
 * execution.  Its generic plan starts a partition about this much faster than that.
 */
#define MAX_SHARE_LEFT_WITH_PARAMS 0.125

/* How many tables that hold rows are likely to be under some of a level's partitions. */
static int
likely_leaves(Relation level, int partitions)
{
	PartitionDesc desc = RelationGetPartitionDesc(level, true);
	bool has_levels = desc->nparts > 0 && (!desc->is_leaf[0] || !desc->is_leaf[desc->nparts / 2] ||
										   !desc->is_leaf[desc->nparts - 1]);

	return partitions * (has_levels ? ASSUMED_SUBPARTITIONS : 1);
}

/* Might a locked partitioned table have enough partitions, at some level, to look ahead for? */
bool
dpp_may_repay_guessing(Relation table)
{
	return dpp_force || !dpp_may_load_partitions(table) || likely_leaves(table, 1) > 1 ||
		   RelationGetPartitionDesc(table, true)->nparts >= DPP_MIN_PARTITIONS;
}

/* The partitions that the server would leave of a level, given the table's conditions and one more. */
static Bitmapset *
partitions_left(const DppSubject *subject, RelOptInfo *rel, Relation root, Relation level,
				Expr *extra)
{
	const DppDemands *demands = &subject->demands;
	List *quals = dpp_demands_on(demands, demands->varno, demands->varno);
	List *saved = rel->baserestrictinfo;

	rel->baserestrictinfo = NIL;
	foreach_ptr(Expr, qual, list_concat(quals, make_ands_implicit(extra)))
	{
		Expr *translated = dpp_translate_columns(qual, RelationGetDescr(root),
												 RelationGetDescr(level), (int) rel->relid);

		if (translated != NULL)
			rel->baserestrictinfo = lappend(rel->baserestrictinfo, translated);
	}

	Bitmapset *left = prune_append_rel_partitions(rel);

	rel->baserestrictinfo = saved;
	return left;
}

/* Is the default partition among these?  It can hold any key, also beyond those asked for. */
static bool
has_default(const RelOptInfo *rel, const Bitmapset *partitions)
{
	return partition_bound_has_default(rel->boundinfo) &&
		   bms_is_member(rel->boundinfo->default_index, partitions);
}

/*
 * Would the server leave out a default partition that the keys need?  It adds a lower
 * level's own bounds to any condition, and can then make the mistake that
 * dpp_keys_needed() describes, where without a condition it would prune nothing.
 */
static bool
loses_default(const RelOptInfo *rel, const DppSet *keys, const Bitmapset *left)
{
	return rel->part_scheme->strategy == PARTITION_STRATEGY_RANGE && keys->has_null &&
		   partition_bound_has_default(rel->boundinfo) && !has_default(rel, left);
}

/* Adds to the subject's budget for the partitions that the server would plan. */
static void
fund_look(DppSubject *subject, int leaves)
{
	double pages = dpp_force ? FORCED_PAGES : leaves * PAGES_PER_PARTITION;

	if (subject->look == NULL)
		subject->look = dpp_look_begin(subject->relid, GetActiveSnapshot(), NULL);
	subject->look->budget += pages;
	subject->budget += pages;
}

/* Asks once for each statement whether it may guess.  The first subject pays for its premises. */
static bool
may_guess(DppPlanning *planning, DppSubject *subject)
{
	DppStatement *statement = &planning->statement;

	if (!planning->is_judged)
	{
		planning->is_judged = true;
		statement->hash = dpp_statement_hash(statement->query, planning->text);
		statement->premises = palloc0(sizeof(DppPremises));
		planning->is_legal = (dpp_force || dpp_guessing_pays(statement->hash)) &&
							 dpp_guess_is_legal(subject->demands.root, statement->query,
												statement->options, statement->premises) &&
							 dpp_premises_hold(subject->look, statement->premises);
	}
	return planning->is_legal;
}

/*
 * Verifies the premises about functions of a subject's key, for the keys that its
 * root is planned for.  NULL stands for all that its partitions can hold.
 */
bool
dpp_terms_are_defined(DppPlanning *planning, DppSubject *subject, DppSet *keys)
{
	const DppPremises *premises = planning->statement.premises;
	PartitionScheme scheme = subject->rel->part_scheme;
	DppKey key;

	if (!list_member_oid(premises->term_tables, subject->relid))
		return true;
	fund_look(subject, 0);

	Relation root = table_open(subject->relid, NoLock);
	bool holds = dpp_key_describe(root, root, &key);

	/* Other partitions than those of a simple range can hold more keys than were asked for. */
	if (holds && (keys == NULL || keys->has_null || scheme->partnatts > 1 ||
				  scheme->strategy != PARTITION_STRATEGY_RANGE))
		keys =
			dpp_keys_of_type(&key, dpp_keys_needed(subject->look, &key, dpp_region_constant(true)));
	for (int i = 0; holds && i < list_length(premises->terms); i++)
		if (list_nth_oid(premises->term_tables, i) == subject->relid)
			holds = dpp_term_is_defined(subject->look, &key, keys, list_nth(premises->terms, i));
	table_close(root, NoLock);
	return holds;
}

/* The subject's clues that bear on a key, and that the statement allows if that is known yet. */
static List *
clues_for(const DppPlanning *planning, const DppSubject *subject, const DppKey *key)
{
	bool hides_rows = planning->is_judged && planning->statement.premises->hides_rows;
	List *clues = NIL;

	foreach_ptr(DppClue, clue, subject->clues)
		if (dpp_clue_bears_on(clue, key) &&
			(!hides_rows || dpp_clue_kinds[clue->kind]->reads_no_rows))
			clues = lappend(clues, clue);
	return clues;
}

/* Returns the keys that the clues leave, or NULL if they say nothing that a condition can state. */
static DppSet *
look_for_keys(DppPlanning *planning, DppSubject *subject, const DppKey *key, List **useful)
{
	DppLook *look = subject->look;
	DppTimer timer = dpp_timer_start(DPP_STAT_PLAN_TIME);
	DppRegion *region = dpp_look_at_clues(look, clues_for(planning, subject, key), key, useful);

	dpp_timer_stop(&timer);

	if (region->kind == DPP_REGION_ALL)
		return NULL;
	return dpp_keys_simplify(key, dpp_keys_needed(look, key, region));
}

/* The work of a dpp_try(): a subquery that is yet to be simplified may name what has been dropped. */
static void
find_clues(void *arg)
{
	DppSubject *subject = arg;

	subject->clues = dpp_clues_find(&subject->demands);
}

/* Is the level worth a look?  If so, finds the subject's clues and adds to its budget. */
static bool
prepare_look(DppSubject *subject, Relation level, int partitions)
{
	int leaves = likely_leaves(level, partitions);

	if (!subject->has_many_partitions &&
		(dpp_force || (leaves >= DPP_MIN_PARTITIONS &&
					   dpp_deferred_event_bytes() <= (Size) leaves * EVENT_BYTES_PER_PARTITION)))
	{
		subject->has_many_partitions = true;
		dpp_try(DPP_RISK_BUILTIN, find_clues, subject);
	}
	if (subject->clues == NIL || leaves <= 1)
		return false;
	fund_look(subject, leaves);
	return true;
}

/* A plan with a foreign partition is discarded in the end.  Knowing that now saves making it. */
static bool
leaves_foreign_partition(const DppSubject *subject, Relation level, const Bitmapset *left)
{
	PartitionDesc partitions =
		PartitionDirectoryLookup(subject->demands.root->glob->partition_directory, level);

	for (int i = -1; (i = bms_next_member(left, i)) >= 0;)
		if (get_rel_relkind(partitions->oids[i]) == RELKIND_FOREIGN_TABLE)
			return true;
	return false;
}

/* A condition is taken back when a partition is opened.  If there is none, it meets the level's CHECKs. */
static bool
strands_condition(Relation level, const Bitmapset *left)
{
	const TupleConstr *constraints = RelationGetDescr(level)->constr;

	return bms_is_empty(left) && constraints != NULL && constraints->num_check > 0 &&
		   (level->rd_rel->relispartition || constraint_exclusion == CONSTRAINT_EXCLUSION_ON);
}

/* dpp_guess_level() for a level of which the server would plan "before" partitions. */
static Expr *
guess_keys(DppPlanning *planning, DppSubject *subject, RelOptInfo *rel, Relation root,
		   const DppKey *key, int before)
{
	if (clues_for(planning, subject, key) == NIL || !may_guess(planning, subject))
		return NULL;

	List *useful = NIL;
	DppSet *keys = look_for_keys(planning, subject, key, &useful);

	if (keys == NULL)
		return NULL;

	Expr *condition = dpp_keys_condition(key, keys);
	Bitmapset *left = partitions_left(subject, rel, root, key->level, condition);
	int after = bms_num_members(left);
	double share = planning->statement.had_params && before >= DPP_MIN_PARTITIONS ?
					   MAX_SHARE_LEFT_WITH_PARAMS :
					   MAX_SHARE_LEFT;

	if (after >= before || loses_default(rel, keys, left) || strands_condition(key->level, left) ||
		(after > before * share && !dpp_force) ||
		leaves_foreign_partition(subject, key->level, left) ||
		!dpp_bounds_predate(key->level, subject->look->snapshot) ||
		(key->level == root &&
		 !dpp_terms_are_defined(planning, subject, has_default(rel, left) ? NULL : keys)))
		return NULL;

	DppLevelGuess *level = palloc(sizeof(DppLevelGuess));

	*level = (DppLevelGuess){.relid = RelationGetRelid(key->level), .keys = dpp_keys_pack(keys)};
	subject->levels = lappend(subject->levels, level);
	subject->useful_clues = list_concat_unique_ptr(subject->useful_clues, useful);
	subject->columns = bms_join(subject->columns, dpp_columns_read((Node *) key->expr));
	subject->has_root_guess |= key->level == root;
	subject->pruned += before - after;
	return condition;
}

/*
 * Guesses the keys for a level that the server is about to expand, and notes that in
 * the subject.  Returns the condition, in the root's columns, or NULL for no guess.
 */
Expr *
dpp_guess_level(DppPlanning *planning, DppSubject *subject, RelOptInfo *rel, Relation level)
{
	if (!subject->has_demands || (planning->is_judged && !planning->is_legal))
		return NULL;

	Relation root = table_open(subject->relid, NoLock);
	int before = bms_num_members(partitions_left(subject, rel, root, level, NULL));
	Expr *condition = NULL;
	DppKey key;

	if (prepare_look(subject, level, before) && dpp_key_describe(root, level, &key))
		condition = guess_keys(planning, subject, rel, root, &key, before);
	table_close(root, NoLock);
	return condition;
}
