/*
 * remote.h
 *	  The methods of a consumer that lets another server skip rows.
 *
 * Such a consumer adds a condition with parameters to the query of a foreign scan
 * while planning.  At run time the sieve works out which values of the column can
 * still matter, and the consumer puts them into those parameters.
 */
#ifndef DPP_REMOTE_H
#define DPP_REMOTE_H

#include "nodes/execnodes.h"
#include "utils/array.h"

#include "pg_dpp/consumer.h"

/* Each column gets this many consecutive executor parameters, of type text[]. */
#define DPP_REMOTE_PARAMS 3

typedef struct DppRemoteMethods
{
	/*
	 * Adds a condition on a column of the table "relid" to a scan of that table, if
	 * the scan can take one.  Every row must pass it while the parameters are NULL.
	 * Unless "may_read_ahead", it could be noticed that the scan comes to a row sooner.
	 */
	void (*add_condition)(Scan *scan, Oid relid, const Var *column, int first_param,
						  bool may_read_ahead);

	/*
	 * Called before a scan's first run, whether or not it was given that condition.
	 * Takes the condition out again if the other server might reject it, or may not be asked.
	 * Unless "is_read_whole", the scan's last rows may never be asked for.
	 */
	void (*confirm_condition)(ForeignScanState *scan, Oid type, int first_param, bool is_read_whole,
							  bool may_ask);

	/* Sets some of the parameters, which start as NULL, so that all values of the set pass. */
	void (*encode)(const DppSet *set, ArrayType *params[DPP_REMOTE_PARAMS]);
} DppRemoteMethods;

#endif /* DPP_REMOTE_H */
