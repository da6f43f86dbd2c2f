/*
 * settings.h
 *	  Random settings, as SET LOCAL statements.
 */
#ifndef SETTINGS_H
#define SETTINGS_H

#include <stdbool.h>

/* Settings under which stock reads every row and assumes nothing about order */
extern const char *const plainest_plan;

extern const char *random_plan_settings(bool wants_workers, bool wants_lookahead);
extern const char *random_context(bool as_reader);

#endif
