/*
 * root.h
 *	  The root of a hierarchy, or a stand-in for it.  See root.c.
 */
#ifndef DPP_EXECUTOR_ROOT_H
#define DPP_EXECUTOR_ROOT_H

#include "nodes/execnodes.h"

#include "pg_dpp/compat.h"

typedef struct DppRoot
{
	Relation relation;
	bool is_stand_in;
	EState *estate; /* NULL if no other command can run, and rename a column */

	/* When the names were last known to be right. */
	CommandId checked_in;
	uint64 rollbacks;
} DppRoot;

extern bool dpp_is_in_cursor(void);
extern bool dpp_calls_users_function(const PlannedStmt *stmt);
extern bool dpp_other_commands_may_run(const EState *estate);
extern DppRoot dpp_root_open(EState *estate, Index varno);
extern void dpp_root_follow_renames(DppRoot *root);

#endif /* DPP_EXECUTOR_ROOT_H */
