/*
 * lookahead.c
 *	  The planner's hooks: lending the server a condition while it expands a table.
 *
 * The server asks for a table's details (get_relation_info_hook) after it has
 * flattened the query, and before it chooses the table's partitions by the
 * restrictions that it then has.  So a guess's condition is added at that moment:
 *
 *	details of orders			guess; add "placed >= '2025-12-29'" to its restrictions
 *								the server chooses three partitions
 *	details of orders_20251229	take the condition back
 *								the server copies the parent's restrictions to the partition
 *
 * It thus never reaches a scan, where it would be tested on each row and lower the
 * estimates.  A partition that has partitions gets its own condition the same way:
 * that is put on its parent just in time to be copied.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg_dpp/commands.h"
#include "pg_dpp/compat.h"
#include "pg_dpp/executor/outdated.h"
#include "pg_dpp/indexes.h"
#include "pg_dpp/lookahead/planning.h"
#include "pg_dpp/planner/tree.h"
#include "pg_dpp/settings.h"

/* Marks a lent condition, also in a partition's copy.  No real restriction has this level. */
#define LENT_SECURITY_LEVEL (UINT_MAX - 1)

/* A check may spend this many times the planner's budget, as the small side may have grown. */
#define CHECK_BUDGET_FACTOR 2

/* Starting this many partitions costs less than pruning them at start-up can. */
#define MAX_PLANNED_UNPRUNED 64

static planner_hook_type previous_planner;
static DppRelationHook previous_relation_info;
static set_rel_pathlist_hook_type previous_pathlist;

/* The innermost run of the planner that may guess. */
static DppPlanning *current;

/* Is a statement being planned again, for which no guess is wanted? */
static bool is_forbidden;

/* Other queries get planned meanwhile, for functions and by extensions.  Nobody would check theirs. */
static DppPlanning *
planning_of(PlannerInfo *root)
{
	if (current == NULL)
		return NULL;
	while (root->parent_root != NULL)
		root = root->parent_root;
	return root->parse == current->query ? current : NULL;
}

/*
 * After it has asked for their details, the planner removes tables such as "b" in
 * "SELECT a.* FROM a LEFT JOIN b USING (id)", and frees their RelOptInfos.  A partition
 * of another table may then get the same address, and must not get that guess.
 */
static void
forget_removed_subjects(DppPlanning *planning)
{
	for (int i = list_length(planning->subjects) - 1; i >= 0; i--)
	{
		DppSubject *subject = list_nth(planning->subjects, i);

		if (subject->demands.root->simple_rel_array[subject->demands.varno] == subject->rel &&
			IS_SIMPLE_REL(subject->rel))
			continue;
		if (subject->look != NULL)
			dpp_look_end(subject->look);
		planning->subjects = list_delete_nth_cell(planning->subjects, i);
	}
}

/* The subject that a relation is, or is a partition of.  NULL if there is none. */
static DppSubject *
subject_of(DppPlanning *planning, const PlannerInfo *root, const RelOptInfo *rel)
{
	forget_removed_subjects(planning);
	foreach_ptr(DppSubject, subject, planning->subjects)
		if (subject->demands.root == root &&
			(subject->rel == rel ||
			 bms_is_member((int) subject->rel->relid, rel->top_parent_relids)))
			return subject;
	return NULL;
}

/* A table inside a UNION ALL is in no join tree and so has no clues, but it may have premises. */
static DppSubject *
add_subject(DppPlanning *planning, PlannerInfo *root, RelOptInfo *rel, Relation table)
{
	DppSubject *subject = palloc0(sizeof(DppSubject));

	subject->demands = (DppDemands){.root = root, .varno = rel->relid};
	subject->rel = rel;
	subject->relid = RelationGetRelid(table);
	if (rel->reloptkind == RELOPT_BASEREL && dpp_may_repay_guessing(table))
		subject->has_demands = dpp_demands_find(root, rel->relid, &subject->demands);
	planning->subjects = lappend(planning->subjects, subject);
	return subject;
}

/* Adds a condition in the root's columns to the restrictions of the root or of a lower level. */
static void
lend_condition(const DppSubject *subject, RelOptInfo *rel, Expr *condition)
{
	PlannerInfo *root = subject->demands.root;
	Relation from = table_open(subject->relid, NoLock);
	Relation to = table_open(planner_rt_fetch(rel->relid, root)->relid, NoLock);

	foreach_ptr(Expr, part,
				make_ands_implicit(dpp_translate_columns(condition, RelationGetDescr(from),
														 RelationGetDescr(to), (int) rel->relid)))
	{
		RestrictInfo *restriction = make_simple_restrictinfo(root, part);

		restriction->security_level = LENT_SECURITY_LEVEL;
		rel->baserestrictinfo = lappend(rel->baserestrictinfo, restriction);
	}
	table_close(to, NoLock);
	table_close(from, NoLock);
}

/* One that is missed loses no row, but makes the server compute the constants of the table's CHECKs. */
static void
take_back_conditions(RelOptInfo *rel)
{
	for (int i = list_length(rel->baserestrictinfo) - 1; i >= 0; i--)
		if (list_nth_node(RestrictInfo, rel->baserestrictinfo, i)->security_level ==
			LENT_SECURITY_LEVEL)
			rel->baserestrictinfo = list_delete_nth_cell(rel->baserestrictinfo, i);
}

static void
add_relation_info(DPP_RELATION_PARAMETERS)
{
	if (previous_relation_info != NULL)
		previous_relation_info(DPP_RELATION_ARGUMENTS);

	DppPlanning *planning = planning_of(root);
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);

	if (planning == NULL || rte->rtekind != RTE_RELATION)
		return;

	DppSubject *subject = subject_of(planning, root, rel);
	RelOptInfo *borrower = rel;

	planning->has_foreign_table |= rte->relkind == RELKIND_FOREIGN_TABLE;

	if (subject != NULL)
	{
		borrower = root->simple_rel_array[root->append_rel_array[rel->relid]->parent_relid];
		for (Index rti = rel->relid; rti != subject->rel->relid;)
		{
			rti = root->append_rel_array[rti]->parent_relid;
			take_back_conditions(root->simple_rel_array[rti]);
		}
		subject->planned += !rte->inh;
	}
	if (!rte->inh || rel->part_scheme == NULL)
		return;

	Relation level = table_open(rte->relid, NoLock);

	if (subject == NULL)
		subject = add_subject(planning, root, rel, level);

	Expr *condition = dpp_guess_level(planning, subject, rel, level);

	if (condition != NULL)
		lend_condition(subject, borrower, condition);
	table_close(level, NoLock);
}

/*
 * The guess has used "placed >= now()", and the partitions have their own copies of it.
 * On their parent it would only make the server prune again at start-up, which among
 * 10,000 partitions takes milliseconds even if few of them were planned.
 */
static void
spare_startup_pruning(RelOptInfo *rel)
{
	for (int i = list_length(rel->baserestrictinfo) - 1; i >= 0; i--)
	{
		RestrictInfo *restriction = list_nth(rel->baserestrictinfo, i);
		Node *clause = (Node *) restriction->clause;

		if (!restriction->pseudoconstant && contain_mutable_functions(clause) &&
			dpp_find_nodes(clause, T_Param) == NIL)
			rel->baserestrictinfo = list_delete_nth_cell(rel->baserestrictinfo, i);
	}
}

static void
add_paths(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	DppPlanning *planning = planning_of(root);
	DppSubject *subject =
		planning != NULL && rel->part_scheme != NULL ? subject_of(planning, root, rel) : NULL;

	if (planning != NULL)
	{
		planning->has_subquery_scan |= rte->rtekind == RTE_SUBQUERY && !rte->inh &&
									   bms_membership(root->all_baserels) == BMS_MULTIPLE;
		planning->has_empty_guess |=
			subject != NULL && subject->rel == rel && subject->levels != NIL && IS_DUMMY_REL(rel);
	}

	/* Other hooks are not to see a lent condition. */
	if (subject != NULL)
		take_back_conditions(rel);
	if (previous_pathlist != NULL)
		previous_pathlist(root, rel, rti, rte);
	if (subject == NULL || subject->rel != rel || subject->levels == NIL || IS_DUMMY_REL(rel))
		return;
	dpp_correct_estimates(planning, subject);

	/* A plan may then have a partition that the server would prune, but not one to write to. */
	if (subject->has_root_guess && subject->planned <= MAX_PLANNED_UNPRUNED &&
		rti != root->parse->resultRelation)
		spare_startup_pruning(rel);
}

/* Does the query name a table for which a guess might repay?  Most do not, and leave here. */
static bool
names_large_table(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, names_large_table, NULL);

	Query *query = (Query *) node;
	bool found = false;

	check_stack_depth();
	foreach_node(RangeTblEntry, rte, query->rtable)
	{
		if (rte->rtekind == RTE_SUBQUERY)
			found = names_large_table((Node *) rte->subquery, NULL);
		else if (rte->rtekind == RTE_RELATION && rte->inh &&
				 rte->relkind == RELKIND_PARTITIONED_TABLE)
		{
			Relation table = table_open(rte->relid, NoLock);

			found = dpp_may_repay_guessing(table);
			table_close(table, NoLock);
		}
		if (found)
			return true;
	}
	return (query->hasSubLinks || query->cteList != NIL) &&
		   query_tree_walker(query, names_large_table, NULL, QTW_IGNORE_RANGE_TABLE);
}

static PlannedStmt *
plan_as_usual(Query *query, const char *text, int options,
			  ParamListInfo params DPP_PLANNER_PARAMETERS)
{
	return previous_planner != NULL ?
			   previous_planner(query, text, options, params DPP_PLANNER_ARGUMENTS) :
			   standard_planner(query, text, options, params DPP_PLANNER_ARGUMENTS);
}

/*
 * Should a subject's partitions be counted as pruned?  Not if it has none, nor in the
 * copy of the query in which the planner tries an index for min() or max().
 */
static bool
is_counted(const DppSubject *subject)
{
	List *outputs = subject->demands.root->parse->targetList;
	const char *name = outputs != NIL ? linitial_node(TargetEntry, outputs)->resname : NULL;

	return subject->rel->part_rels != NULL && (name == NULL || strcmp(name, "agg_target") != 0);
}

/* Joins a list of Strings with commas. */
static char *
enumeration(List *names)
{
	StringInfoData text;

	initStringInfo(&text);
	foreach_ptr(String, name, names)
		appendStringInfo(&text, "%s%s", text.len > 0 ? ", " : "", name->sval);
	return text.data;
}

/* Puts a subject's guess into words and numbers. */
static DppOmission *
describe_guess(const DppSubject *subject, int id)
{
	DppOmission *omission = palloc(sizeof(DppOmission));
	List *columns = NIL;
	List *labels = NIL;
	bool reads_rows = false;

	for (int column = -1; (column = bms_next_member(subject->columns, column)) >= 0;)
		columns =
			lappend(columns, makeString(get_attname(subject->relid, (AttrNumber) column, false)));
	foreach_ptr(DppClue, clue, subject->useful_clues)
	{
		labels = list_append_unique(labels, makeString(clue->label));
		reads_rows |= !dpp_clue_kinds[clue->kind]->reads_no_rows;
	}
	*omission = (DppOmission){.id = id,
							  .relid = subject->relid,
							  .columns = enumeration(columns),
							  .source = enumeration(labels),
							  .reads_rows = reads_rows,
							  .pruned = subject->pruned,
							  .total = subject->pruned + subject->planned};
	return omission;
}

/* Puts the guesses, if any, into the plan.  Returns false if a premise turns out not to hold. */
static bool
finish_plan(DppPlanning *planning, PlannedStmt *stmt)
{
	DppStatement *statement = &planning->statement;
	List *omissions = NIL;

	forget_removed_subjects(planning);
	foreach_ptr(DppSubject, subject, planning->subjects)
	{
		if (subject->levels == NIL)
			continue;

		DppGuess *guess = palloc(sizeof(DppGuess));

		*guess = (DppGuess){.relid = subject->relid,
							.clues = subject->useful_clues,
							.levels = subject->levels,
							.budget = (int) (subject->budget * CHECK_BUDGET_FACTOR)};
		statement->guesses = lappend(statement->guesses, guess);
		if (is_counted(subject))
			omissions = lappend(omissions, describe_guess(subject, -1 - list_length(omissions)));
	}
	if (statement->guesses == NIL)
		return true;

	/* Reading a foreign partition can fail, and the server's plan might never reach it. */
	if (planning->has_foreign_table)
		return false;

	/*
	 * A subquery that is joined to nothing drops out of the plan, and so do its privilege
	 * checks.  A join by partitions is empty if its two sides have none in common.
	 */
	if (planning->has_subquery_scan &&
		(planning->has_empty_guess ||
		 (enable_partitionwise_join && list_length(planning->subjects) > 1)))
		return false;

	if (dpp_plan_may_not_start(stmt, planning->has_empty_guess) ||
		dpp_recheck_may_prune_wrongly(stmt))
		return false;
	if (statement->premises->needs_serial_plan && stmt->parallelModeNeeded)
		return false;
	foreach_ptr(DppSubject, subject, planning->subjects)
		if (!subject->has_root_guess && !dpp_terms_are_defined(planning, subject, NULL))
			return false;
	dpp_complete_prune_maps(stmt);
	statement->planned_at = dpp_current_bound();
	dpp_guesses_attach(stmt, statement, omissions);
	dpp_date_plan(stmt);
	dpp_make_plan_replaceable(stmt, statement->hash);

	/* Which partitions it has may tell what rows this role was allowed to read. */
	stmt->dependsOnRole = true;
	return true;
}

static PlannedStmt *
plan_with_guesses(uint32 shape, Query *query, const char *text, int options,
				  ParamListInfo params DPP_PLANNER_PARAMETERS)
{
	DppPlanning planning = {.query = query,
							.text = text,
							.statement = {.query = copyObject(query),
										  .options = options,
										  .had_params = params != NULL}};
	DppPlanning *outer = current;
	PlannedStmt *stmt;

	current = &planning;
	PG_TRY();
	{
		stmt = plan_as_usual(query, text, options, params DPP_PLANNER_ARGUMENTS);
	}
	PG_FINALLY();
	{
		current = outer;
	}
	PG_END_TRY();

	bool is_sound = finish_plan(&planning, stmt);

	dpp_shape_note(shape, stmt, planning.statement.guesses != NIL);
	foreach_ptr(DppSubject, subject, planning.subjects)
		if (subject->look != NULL)
			dpp_look_end(subject->look);
	if (is_sound)
		return stmt;

	/* The query keeps its address, by which callers know it. */
	dpp_note_check(planning.statement.hash, false);
	*query = *planning.statement.query;
	return plan_as_usual(query, text, options, params DPP_PLANNER_ARGUMENTS);
}

/*
 * A look needs a snapshot, and a subtransaction, which parallel mode may not allow.
 * And a plan whose guess fails must be one that can be dropped.  Otherwise
 * "SELECT f(id) FROM ..." would plan the statement of f() again for each row.
 *
 * Under SERIALIZABLE a look would take predicate locks, and so might another plan where the
 * server's takes none.  That fails transactions which the server lets commit.
 */
static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo params DPP_PLANNER_PARAMETERS)
{
	if (!dpp_enabled || is_forbidden || dpp_may_be_altering_table() || !enable_partition_pruning ||
		!names_large_table((Node *) query, NULL) || !ActiveSnapshotSet() || IsInParallelMode() ||
		IsolationIsSerializable() || dpp_plans_for_uncached_function() ||
		!dpp_technique_is_on("lookahead"))
		return plan_as_usual(query, text, options, params DPP_PLANNER_ARGUMENTS);

	uint32 shape = dpp_shape_of(query, params != NULL);

	if (dpp_force || !dpp_shape_is_spared(shape))
		return plan_with_guesses(shape, query, text, options, params DPP_PLANNER_ARGUMENTS);

	PlannedStmt *stmt = plan_as_usual(query, text, options, params DPP_PLANNER_ARGUMENTS);

	dpp_shape_note(shape, stmt, false);
	return stmt;
}

/* Plans a statement's query once more, through the hooks of all extensions. */
PlannedStmt *
dpp_plan_again(const DppStatement *statement, const char *text, ParamListInfo params,
			   bool may_guess)
{
	bool was_forbidden = is_forbidden;
	PlannedStmt *stmt;

	is_forbidden |= !may_guess;
	PG_TRY();
	{
		/* Folding a generic plan's parameters into it could raise errors that it does not. */
		stmt = pg_plan_query(copyObject(statement->query), text, statement->options,
							 statement->had_params ? params : NULL);
	}
	PG_FINALLY();
	{
		is_forbidden = was_forbidden;
	}
	PG_END_TRY();
	return stmt;
}

/* Call this after dpp_planner_init(), so that run-time filters are added to the pruned plan. */
void
dpp_lookahead_init(void)
{
	previous_planner = planner_hook;
	planner_hook = plan_query;
	previous_relation_info = dpp_relation_hook;
	dpp_relation_hook = add_relation_info;
	previous_pathlist = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_paths;
	dpp_guess_node_init();
	dpp_check_init();
	dpp_foreign_members_init();
}
