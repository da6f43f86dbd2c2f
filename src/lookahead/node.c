/*
 * node.c
 *	  The plan node that carries guesses, and shows them in EXPLAIN.
 *
 *	Aggregate
 *	  Pruned While Planning
 *		->	Custom Scan (DppPrune)
 *			  Partitions Pruned: 1819 of 1826
 *	  ->  Hash Join
 *
 * There is one for each table that lost partitions, and the first has the DppStatement.
 * It is an InitPlan of the top node that sets no parameter.  So no row passes through
 * it, it is copied and cached with the plan, and it is never sent to a worker.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/executor/tally.h"
#include "pg_dpp/lookahead/guess.h"
#include "pg_dpp/settings.h"

typedef struct NodeSpec
{
	DppOmission *omission; /* NULL if the planner has removed all tables with a guess */
	List *statement;	   /* packed, as only the check needs it */
} NodeSpec;

static const DppSpecType source_spec;

static const DppField source_fields[] = {DPP_FIELD(DppSource, relid, DPP_INT),
										 DPP_FIELD(DppSource, with_children, DPP_BOOL),
										 DPP_FIELD(DppSource, quals, DPP_NODE),
										 DPP_FIELD(DppSource, outputs, DPP_NODE),
										 DPP_FIELD(DppSource, is_exact, DPP_BOOL),
										 DPP_FIELD(DppSource, first_by, DPP_INT),
										 DPP_FIELD(DppSource, partners, DPP_SPECS, &source_spec),
										 DPP_FIELD(DppSource, link, DPP_NODE),
										 {NULL}};
static const DppSpecType source_spec = {sizeof(DppSource), source_fields};

static const DppField clue_fields[] = {DPP_FIELD(DppClue, kind, DPP_INT),
									   DPP_FIELD(DppClue, predicate, DPP_NODE),
									   DPP_FIELD(DppClue, source, DPP_SPEC, &source_spec),
									   DPP_FIELD(DppClue, sort_key, DPP_NODE),
									   DPP_FIELD(DppClue, is_descending, DPP_BOOL),
									   DPP_FIELD(DppClue, nulls_first, DPP_BOOL),
									   DPP_FIELD(DppClue, count, DPP_INT),
									   {NULL}};
static const DppSpecType clue_spec = {sizeof(DppClue), clue_fields};

static const DppField level_fields[] = {
	DPP_FIELD(DppLevelGuess, relid, DPP_INT), DPP_FIELD(DppLevelGuess, keys, DPP_NODE), {NULL}};
static const DppSpecType level_spec = {sizeof(DppLevelGuess), level_fields};

static const DppField guess_fields[] = {DPP_FIELD(DppGuess, relid, DPP_INT),
										DPP_FIELD(DppGuess, clues, DPP_SPECS, &clue_spec),
										DPP_FIELD(DppGuess, levels, DPP_SPECS, &level_spec),
										DPP_FIELD(DppGuess, budget, DPP_INT),
										{NULL}};
static const DppSpecType guess_spec = {sizeof(DppGuess), guess_fields};

static const DppField premise_fields[] = {
	DPP_FIELD(DppPremises, values, DPP_NODE),
	DPP_FIELD(DppPremises, single_rows, DPP_SPECS, &source_spec),
	DPP_FIELD(DppPremises, whole_tables, DPP_SPECS, &source_spec),
	DPP_FIELD(DppPremises, calls_users_code, DPP_BOOL),
	DPP_FIELD(DppPremises, needs_all_rows, DPP_BOOL),
	{NULL}};
static const DppSpecType premise_spec = {sizeof(DppPremises), premise_fields};

static const DppField statement_fields[] = {
	DPP_FIELD(DppStatement, query, DPP_NODE),
	DPP_FIELD(DppStatement, options, DPP_INT),
	DPP_FIELD(DppStatement, had_params, DPP_BOOL),
	DPP_FIELD(DppStatement, hash, DPP_INT),
	DPP_FIELD(DppStatement, planned_at, DPP_INT),
	DPP_FIELD(DppStatement, premises, DPP_SPEC, &premise_spec),
	DPP_FIELD(DppStatement, guesses, DPP_SPECS, &guess_spec),
	{NULL}};
static const DppSpecType statement_spec = {sizeof(DppStatement), statement_fields};

static const DppField omission_fields[] = {
	DPP_FIELD(DppOmission, id, DPP_INT),		  DPP_FIELD(DppOmission, relid, DPP_INT),
	DPP_FIELD(DppOmission, columns, DPP_STRING),  DPP_FIELD(DppOmission, source, DPP_STRING),
	DPP_FIELD(DppOmission, reads_rows, DPP_BOOL), DPP_FIELD(DppOmission, pruned, DPP_INT),
	DPP_FIELD(DppOmission, total, DPP_INT),		  {NULL}};
static const DppSpecType omission_spec = {sizeof(DppOmission), omission_fields};

static const DppField node_fields[] = {DPP_FIELD(NodeSpec, omission, DPP_SPEC, &omission_spec),
									   DPP_FIELD(NodeSpec, statement, DPP_NODE),
									   {NULL}};
static const DppSpecType node_spec = {sizeof(NodeSpec), node_fields};

static Node *create_state(CustomScan *plan);

static const CustomScanMethods plan_methods = {.CustomName = "DppGuess",
											   .CreateCustomScanState = create_state};

/*
 * Programs find pruned partitions in EXPLAIN under the name DppPrune.  A plan's text
 * names its methods, so the plan cannot share that name, but its running copy can.
 */
static const CustomScanMethods shown_methods = {.CustomName = "DppPrune"};

static NodeSpec *
spec_of(const Plan *plan)
{
	return dpp_spec_unpack(&node_spec, ((const CustomScan *) plan)->custom_private);
}

static bool
is_guess_node(const Plan *plan)
{
	return plan != NULL && IsA(plan, CustomScan) &&
		   ((const CustomScan *) plan)->methods == &plan_methods;
}

static void
begin_node(CustomScanState *node, EState *estate, int eflags)
{
	CustomScan *shown = palloc(sizeof(CustomScan));

	*shown = *(CustomScan *) node->ss.ps.plan;
	shown->methods = &shown_methods;
	node->ss.ps.plan = &shown->scan.plan;
}

/* Running the node is counting its partitions in dpp.stats. */
static TupleTableSlot *
run_node(CustomScanState *node)
{
	const DppOmission *omission = spec_of(node->ss.ps.plan)->omission;

	if (omission == NULL)
		return NULL;
	dpp_stats_add(DPP_STAT_PARTITIONS_SKIPPED, omission->pruned);
	dpp_stats_add(DPP_STAT_FILTERS_DUPLICATED, omission->reads_rows);
	return NULL;
}

static void
do_nothing(CustomScanState *node)
{
}

/* The guess as a conjunct, with all the keys that the structured formats have for one. */
static void
explain_conjunct(const DppOmission *omission, ExplainState *es)
{
	ExplainOpenGroup("Conjuncts", "Conjuncts", false, es);
	ExplainOpenGroup("Conjunct", NULL, true, es);
	ExplainPropertyInteger("Id", NULL, omission->id, es);
	ExplainPropertyText("Condition", dpp_omission_condition(omission), es);
	ExplainPropertyBool("Optional", true, es);
	ExplainPropertyText("Source", omission->source, es);
	ExplainPropertyText("Derived From", "", es);
	if (es->analyze)
		dpp_explain_counters((DppCounters){[DPP_COUNT_PARTITIONS] = omission->pruned}, 1, es);
	ExplainCloseGroup("Conjunct", NULL, true, es);
	ExplainCloseGroup("Conjuncts", "Conjuncts", false, es);
}

/* Shows names and counts, and never a key. */
static void
explain_node(CustomScanState *node, List *ancestors, ExplainState *es)
{
	const DppOmission *omission = spec_of(node->ss.ps.plan)->omission;

	if (omission == NULL)
		return;
	ExplainPropertyText("Table", get_rel_name(omission->relid), es);
	if (es->format == EXPLAIN_FORMAT_TEXT)
	{
		ExplainPropertyText("Partitions Pruned",
							psprintf("%d of %d", omission->pruned, omission->total), es);
		ExplainPropertyText("Source", omission->source, es);
		return;
	}
	ExplainPropertyInteger("Partitions Pruned", NULL, omission->pruned, es);
	ExplainPropertyInteger("Partitions Total", NULL, omission->total, es);
	ExplainPropertyBool("While Planning", true, es);
	explain_conjunct(omission, es);
}

static const CustomExecMethods exec_methods = {.CustomName = "DppGuess",
											   .BeginCustomScan = begin_node,
											   .ExecCustomScan = run_node,
											   .EndCustomScan = do_nothing,
											   .ReScanCustomScan = do_nothing,
											   .ExplainCustomScan = explain_node};

static Node *
create_state(CustomScan *plan)
{
	CustomScanState *state = makeNode(CustomScanState);

	state->methods = &exec_methods;
	return (Node *) state;
}

void
dpp_guess_node_init(void)
{
	RegisterCustomScanMethods(&plan_methods);
}

static void
add_node(PlannedStmt *stmt, const NodeSpec *spec)
{
	CustomScan *node = makeNode(CustomScan);
	SubPlan *reference = makeNode(SubPlan);

	node->methods = &plan_methods;
	node->custom_private = dpp_spec_pack(&node_spec, spec);
	stmt->subplans = lappend(stmt->subplans, node);

	reference->subLinkType = EXISTS_SUBLINK;
	reference->plan_id = list_length(stmt->subplans);
	reference->plan_name = "Pruned While Planning";
	dpp_mark_init_plan(reference);
	stmt->planTree->initPlan = lappend(stmt->planTree->initPlan, reference);
}

/* Makes a finished plan carry a statement's guesses, and a list of DppOmissions. */
void
dpp_guesses_attach(PlannedStmt *stmt, const DppStatement *statement, List *omissions)
{
	add_node(stmt, &(NodeSpec){.omission = omissions != NIL ? linitial(omissions) : NULL,
							   .statement = dpp_spec_pack(&statement_spec, statement)});
	for (int i = 1; i < list_length(omissions); i++)
		add_node(stmt, &(NodeSpec){.omission = list_nth(omissions, i)});
}

/* Returns what a plan must check before it runs, or NULL if it rests on no guess. */
DppStatement *
dpp_guesses_of(const PlannedStmt *stmt)
{
	foreach_ptr(Plan, plan, stmt->subplans)
		if (is_guess_node(plan))
			return dpp_spec_unpack(&statement_spec, spec_of(plan)->statement);
	return NULL;
}

/* Returns a DppOmission for each table of which a plan leaves out partitions by a guess. */
List *
dpp_plan_omissions(const PlannedStmt *stmt)
{
	List *omissions = NIL;

	foreach_ptr(Plan, plan, stmt->subplans)
		if (is_guess_node(plan) && spec_of(plan)->omission != NULL)
			omissions = lappend(omissions, spec_of(plan)->omission);
	return omissions;
}

/* Stands for the guess's condition, whose constants are not shown. */
char *
dpp_omission_condition(const DppOmission *omission)
{
	return psprintf("(%s IN planned partitions)", omission->columns);
}

/* Runs the nodes of a plan that has started, since no parameter will ever ask for them. */
void
dpp_guesses_report(EState *estate)
{
	foreach_ptr(PlanState, node, estate->es_subplanstates)
		if (node != NULL && IsA(node, CustomScanState) &&
			((CustomScanState *) node)->methods == &exec_methods)
			ExecProcNode(node);
}
