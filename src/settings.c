/*
 * settings.c
 *	  The module's settings.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/varlena.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/settings.h"

bool dpp_enabled = true;
bool dpp_force = false;
int dpp_filter_memory_limit = 32 * 1024;

static char *disabled_techniques;
static const char *disabled_names; /* each ends in a zero byte, and an empty one follows the last */

/* Prepared statements follow these settings, unlike the planner's own. */
static void
assign_enabled(bool value, void *extra)
{
	if (value != dpp_enabled)
		ResetPlanCache();
}

static void
assign_force(bool value, void *extra)
{
	if (value != dpp_force)
		ResetPlanCache();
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

	char *next = *extra = dpp_guc_malloc(strlen(*value) + 2);

	if (next == NULL)
		return false;
	foreach_ptr(char, name, names)
		next += strlcpy(next, name, strlen(name) + 1) + 1;
	*next = '\0';
	return true;
}

static void
assign_techniques(const char *value, void *extra)
{
	if (disabled_techniques != NULL && strcmp(value, disabled_techniques) != 0)
		ResetPlanCache();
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

void
dpp_settings_init(void)
{
	DefineCustomBoolVariable("pg_dpp.enabled", "Enables run-time filters.", NULL, &dpp_enabled,
							 true, PGC_USERSET, GUC_EXPLAIN, NULL, assign_enabled, NULL);
	DefineCustomBoolVariable("pg_dpp.force",
							 "Places every legal filter, whatever its estimated benefit.", NULL,
							 &dpp_force, false, PGC_USERSET, GUC_EXPLAIN, NULL, assign_force, NULL);
	DefineCustomIntVariable("pg_dpp.filter_memory_limit",
							"Sets the most memory that one filter may use.",
							"A filter that would need more passes more rows instead.",
							&dpp_filter_memory_limit, 32 * 1024, 64, MaxAllocSize / 1024,
							PGC_USERSET, GUC_UNIT_KB | GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomStringVariable("pg_dpp.disabled_techniques",
							   "Lists the techniques that are not used.", NULL,
							   &disabled_techniques, "", PGC_USERSET, GUC_LIST_INPUT | GUC_EXPLAIN,
							   check_techniques, assign_techniques, NULL);
	MarkGUCPrefixReserved("pg_dpp");
}
