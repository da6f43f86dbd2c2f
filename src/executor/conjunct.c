/*
 * conjunct.c
 *	  The fields of the specs in conjunct.h.
 */
#include "postgres.h"

#include "pg_dpp/executor/conjunct.h"

static const DppField conjunct_fields[] = {
	DPP_FIELD(DppConjunctSpec, id, DPP_INT),
	DPP_FIELD(DppConjunctSpec, uses, DPP_INT),
	DPP_FIELD(DppConjunctSpec, ranking, DPP_INT),
	DPP_FIELD(DppConjunctSpec, expr, DPP_NODE),
	DPP_FIELD(DppConjunctSpec, derived_from, DPP_NODE),
	DPP_FIELD(DppConjunctSpec, source, DPP_STRING),
	DPP_FIELD(DppConjunctSpec, is_final, DPP_BOOL),
	DPP_FIELD(DppConjunctSpec, is_from_scan, DPP_BOOL),
	DPP_FIELD(DppConjunctSpec, is_required, DPP_BOOL),
	{NULL},
};

static const DppSpecType conjunct_spec = {sizeof(DppConjunctSpec), conjunct_fields};

static const DppField remote_fields[] = {
	DPP_FIELD(DppRemoteSpec, consumer, DPP_INT),
	DPP_FIELD(DppRemoteSpec, column, DPP_INT),
	DPP_FIELD(DppRemoteSpec, type, DPP_INT),
	DPP_FIELD(DppRemoteSpec, first_param, DPP_INT),
	DPP_FIELD(DppRemoteSpec, is_read_whole, DPP_BOOL),
	DPP_FIELD(DppRemoteSpec, may_stop_early, DPP_BOOL),
	{NULL},
};

static const DppSpecType remote_spec = {sizeof(DppRemoteSpec), remote_fields};

static const DppField sieve_fields[] = {
	DPP_FIELD(DppSieveSpec, root, DPP_INT),
	DPP_FIELD(DppSieveSpec, first_param, DPP_INT),
	DPP_FIELD(DppSieveSpec, consumers, DPP_INT),
	DPP_FIELD(DppSieveSpec, may_end_soon, DPP_BOOL),
	DPP_FIELD(DppSieveSpec, hides_filters, DPP_BOOL),
	DPP_FIELD(DppSieveSpec, conjuncts, DPP_SPECS, &conjunct_spec),
	DPP_FIELD(DppSieveSpec, links, DPP_NODE),
	DPP_FIELD(DppSieveSpec, remote_columns, DPP_SPECS, &remote_spec),
	{NULL},
};

const DppSpecType dpp_sieve_spec = {sizeof(DppSieveSpec), sieve_fields};
