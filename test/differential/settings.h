/*
 * settings.h
 *	  Random settings, as SET LOCAL statements.
 */
#ifndef SETTINGS_H
#define SETTINGS_H

/* Settings under which stock reads every row and assumes nothing about order */
extern const char *const plainest_plan;

extern const char *random_plan_settings(void);
extern const char *random_time_zone(void);

#endif
