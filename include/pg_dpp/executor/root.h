/*
 * root.h
 *	  The root of a hierarchy, or a stand-in for it.  See root.c.
 */
#ifndef DPP_EXECUTOR_ROOT_H
#define DPP_EXECUTOR_ROOT_H

#include "nodes/execnodes.h"

#include "pg_dpp/compat.h"

extern bool dpp_is_in_cursor(void);
extern bool dpp_is_cursors_query(const EState *estate);
extern bool dpp_may_be_suspended(const EState *estate);
extern bool dpp_may_outlive_savepoint(const EState *estate);
extern bool dpp_client_takes_all(const EState *estate);
extern bool dpp_may_call_commands(const EState *estate);
extern bool dpp_other_commands_may_run(const EState *estate);
extern Relation dpp_root_stand_in(EState *estate, Index varno);
extern Relation dpp_root_open(EState *estate, Index varno, List *stand_ins);

#endif /* DPP_EXECUTOR_ROOT_H */
