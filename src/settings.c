/*
 * settings.c
 *	  The module's settings, and how cached plans follow them.
 *
 * Unlike the planner's own switches, ours apply to prepared statements at once, so
 * that an operator can contain a problem.  A lasting change drops all cached plans.
 * That would be too much for
 *
 *	   BEGIN; SET LOCAL pg_dpp.enabled = off; SELECT ...; COMMIT;
 *
 * so a plan that is made under such a "passing" setting gets a mark, and only the
 * marked plans are dropped when it ends.  An older plan is made again if EXECUTE
 * asks for it meanwhile.  The server has no hook where a driver or PL/pgSQL takes
 * one, but with pg_dpp.enabled off its conjuncts pass all rows; see skipping/formula.c.
 *
 * A function's SET clause drops no plan and marks none, or the function would plan
 * its statements again at each call.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "commands/prepare.h"
#include "utils/guc_tables.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/marks.h"
#include "pg_dpp/planner/producer.h"
#include "pg_dpp/settings.h"

#define DEFAULT_FILTER_MEMORY (32 * 1024)
#define MIN_FILTER_MEMORY 64
#define MAX_FILTER_MEMORY ((int) (MaxAllocSize / 1024))

/*
 * The mark is a dependency on a type with this hash code.  Should a real one
 * have it too, then a few more plans are made again.
 */
#define PASSING_MARK 0x64707021

bool dpp_enabled = true;
bool dpp_force = false;
int dpp_filter_memory_limit = DEFAULT_FILTER_MEMORY;

static int wanted_filter_memory = DEFAULT_FILTER_MEMORY;
static int max_filter_memory = MAX_FILTER_MEMORY;
static char *disabled_techniques;
static const char *disabled_names; /* each ends in a zero byte, and an empty one follows the last */

/* The techniques that are neither a consumer nor a producer. */
static const char *const other_techniques[] = {"delayed_merges", "lookahead", "second_runs",
											   "vectors"};

/* The settings that plans depend on, and the server's records of them. */
typedef enum Switch
{
	SWITCH_ENABLED,
	SWITCH_FORCE,
	SWITCH_TECHNIQUES,
	NUM_SWITCHES
} Switch;

static const struct config_generic *switches[NUM_SWITCHES];
static bool has_marked_plans;

/* Is this the entry of a SET LOCAL, or of a function's SET clause? */
static bool
is_temporary(const GucStack *entry)
{
	return entry != NULL && (entry->state == GUC_LOCAL || entry->state == GUC_SAVE);
}

/* Is one of the switches under a SET LOCAL? */
static bool
has_passing_switch(void)
{
	for (int i = 0; i < NUM_SWITCHES; i++)
		for (const GucStack *entry = switches[i]->stack; entry != NULL; entry = entry->prev)
			if (entry->state == GUC_LOCAL)
				return true;
	return false;
}

/* Drops the plans that a change outdates.  Both setting and restoring have their entry on top. */
static void
note_change(Switch changed)
{
	if (switches[changed] == NULL || !is_temporary(switches[changed]->stack))
		ResetPlanCache();
	else if (has_marked_plans)
		CallSyscacheCallbacks(TYPEOID, PASSING_MARK);
	has_marked_plans = false;
}

/* Marks a new plan if it was made under a passing setting. */
void
dpp_mark_passing_plan(PlannedStmt *stmt)
{
	if (!has_passing_switch())
		return;

	dpp_mark_plan(stmt, TYPEOID, PASSING_MARK);
	has_marked_plans = true;
}

/* Before an EXECUTE: drops the statement's generic plan if it predates a passing setting. */
void
dpp_follow_passing_settings(const char *name)
{
	PreparedStatement *prepared = has_passing_switch() ? FetchPreparedStatement(name, false) : NULL;
	CachedPlan *plan = prepared != NULL ? prepared->plansource->gplan : NULL;

	if (plan == NULL || plan->stmt_list == NIL)
		return;
	foreach_node(PlanInvalItem, item, linitial_node(PlannedStmt, plan->stmt_list)->invalItems)
		if (item->hashValue == PASSING_MARK)
			return;
	plan->is_valid = false;
}

static void
assign_enabled(bool value, void *extra)
{
	if (value != dpp_enabled)
		note_change(SWITCH_ENABLED);
}

static void
assign_force(bool value, void *extra)
{
	if (value != dpp_force)
		note_change(SWITCH_FORCE);
}

static void
assign_wanted_memory(int value, void *extra)
{
	dpp_filter_memory_limit = Min(value, max_filter_memory);
}

static void
assign_max_memory(int value, void *extra)
{
	dpp_filter_memory_limit = Min(wanted_filter_memory, value);
}

/* The names of all techniques, as a list of C strings. */
static List *
technique_names(void)
{
	List *names = NIL;

	for (const DppProducer *const *producer = dpp_producers; *producer != NULL; producer++)
		names = lappend(names, pstrdup((*producer)->name));
	for (const DppConsumer *const *consumer = dpp_consumers; *consumer != NULL; consumer++)
		names = lappend(names, pstrdup((*consumer)->name));
	for (int i = 0; i < lengthof(other_techniques); i++)
		names = lappend(names, pstrdup(other_techniques[i]));
	return names;
}

/* Is there such a technique?  If not, explains that, as a misspelled switch must not pass for off. */
static bool
check_technique(const char *name)
{
	StringInfoData known;

	initStringInfo(&known);
	foreach_ptr(char, technique, technique_names())
	{
		if (strcmp(technique, name) == 0)
			return true;
		appendStringInfo(&known, "%s%s", known.len > 0 ? ", " : "", technique);
	}
	GUC_check_errdetail("There is no technique \"%s\".", name);
	GUC_check_errhint("The techniques are: %s.", known.data);
	return false;
}

/* Splits the list of techniques into the form of disabled_names. */
static bool
check_techniques(char **value, void **extra, GucSource source)
{
	List *names;

	if (!SplitIdentifierString(pstrdup(*value), ',', &names))
	{
		GUC_check_errdetail("List syntax is invalid.");
		return false;
	}
	foreach_ptr(char, name, names)
		if (!check_technique(name))
			return false;

	char *next = *extra = dpp_guc_malloc(strlen(*value) + 2);

	if (next == NULL)
		return false;
	foreach_ptr(char, name, names)
		next += strlcpy(next, name, strlen(name) + 1) + 1;
	*next = '\0';
	return true;
}

/* A parallel worker frees the old value before it takes the leader's, and has no plans yet. */
static void
assign_techniques(const char *value, void *extra)
{
	if (!InitializingParallelWorker && disabled_techniques != NULL &&
		strcmp(value, disabled_techniques) != 0)
		note_change(SWITCH_TECHNIQUES);
	disabled_names = extra;
}

/* Is this technique absent from pg_dpp.disabled_techniques? */
bool
dpp_technique_is_on(const char *technique)
{
	for (const char *name = disabled_names; *name != '\0'; name += strlen(name) + 1)
		if (strcmp(name, technique) == 0)
			return false;
	return true;
}

/* Is any technique turned off? */
bool
dpp_has_disabled_techniques(void)
{
	return *disabled_names != '\0';
}

/* Defines the settings.  Other files must have defined theirs by now. */
void
dpp_settings_init(void)
{
	DefineCustomBoolVariable("pg_dpp.enabled", "Enables run-time filters.", NULL, &dpp_enabled,
							 true, PGC_USERSET, GUC_EXPLAIN, NULL, assign_enabled, NULL);
	DefineCustomBoolVariable("pg_dpp.force",
							 "Places every legal filter, whatever its estimated benefit.", NULL,
							 &dpp_force, false, PGC_USERSET, GUC_EXPLAIN, NULL, assign_force, NULL);
	DefineCustomStringVariable("pg_dpp.disabled_techniques",
							   "Lists the techniques that are not used.", NULL,
							   &disabled_techniques, "", PGC_USERSET, GUC_LIST_INPUT | GUC_EXPLAIN,
							   check_techniques, assign_techniques, NULL);
	DefineCustomIntVariable(
		"pg_dpp.filter_memory_limit", "Sets the most memory that one filter may use.",
		"A filter that would need more passes more rows instead.", &wanted_filter_memory,
		DEFAULT_FILTER_MEMORY, MIN_FILTER_MEMORY, MAX_FILTER_MEMORY, PGC_USERSET,
		GUC_UNIT_KB | GUC_EXPLAIN, NULL, assign_wanted_memory, NULL);
	DefineCustomIntVariable(
		"pg_dpp.max_filter_memory", "Caps what pg_dpp.filter_memory_limit can ask for.", NULL,
		&max_filter_memory, MAX_FILTER_MEMORY, MIN_FILTER_MEMORY, MAX_FILTER_MEMORY, PGC_SUSET,
		GUC_UNIT_KB | GUC_EXPLAIN, NULL, assign_max_memory, NULL);
	MarkGUCPrefixReserved("pg_dpp");

	switches[SWITCH_ENABLED] = dpp_find_setting("pg_dpp.enabled");
	switches[SWITCH_FORCE] = dpp_find_setting("pg_dpp.force");
	switches[SWITCH_TECHNIQUES] = dpp_find_setting("pg_dpp.disabled_techniques");
}
