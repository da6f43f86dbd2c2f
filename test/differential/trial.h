/*
 * trial.h
 *	  Runs one query in three ways, and judges the outcomes.
 */
#ifndef TRIAL_H
#define TRIAL_H

#include "generator.h"
#include "server.h"

typedef enum RunId
{
	RUN_OFF,
	RUN_ON,
	RUN_FORCED,
	RUNS
} RunId;

typedef struct Run
{
	const char *name;
	const char *settings;
	const char *script;
	Outcome outcome;
	bool filtered; /* did a filter remove something? */
} Run;

typedef struct Trial
{
	Run runs[RUNS];
	int run_count;		  /* fewer than RUNS if the server fell silent */
	const char *fault;	  /* what went wrong, or NULL */
	bool stock_was_wrong; /* by the verdict of its own plainest plan */
	bool stock_varied;	  /* did its errors, notices or calls change from one run to the next? */
	bool hints_explain;	  /* did pg_dpp do what stock does with the hints taken out? */
} Trial;

extern Trial run_trial(Query query, bool stock_only);

#endif
