/*
 * remote.h
 *	  Handing a sieve's regions to foreign scans.
 */
#ifndef DPP_EXECUTOR_REMOTE_H
#define DPP_EXECUTOR_REMOTE_H

#include "pg_dpp/executor/sieve.h"

extern void dpp_remote_clear(PlanState *node, const DppSieveSpec *spec);
extern void dpp_remote_confirm(PlanState *node, const List *sieves, Oid user, bool may_ask);
extern bool dpp_remote_sends_keys(const ForeignScan *scan, const List *sieves);
extern void dpp_remote_publish(DppSieve *sieve);

#endif /* DPP_EXECUTOR_REMOTE_H */
