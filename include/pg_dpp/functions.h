/*
 * functions.h
 *	  The built-in functions whose ways of failing are known.
 *
 * Only src/rewrite needs this.  Others ask dpp_expression_risk().
 */
#ifndef DPP_FUNCTIONS_H
#define DPP_FUNCTIONS_H

#include "pg_dpp/rewrite.h"

/* A call of a function, as a proof sees it. */
typedef struct DppCall
{
	List *args;
	Oid collation;
	int depth; /* how many proofs are waiting for this one */
} DppCall;

/*
 * A "proof" looks at the arguments of one call.  It returns a bound on the size
 * of the result, if exceeding its type is then the only way in which the call
 * can fail, and otherwise infinity.  Times are measured in days from the year
 * 2000.  It returns -1 for a call that cannot fail, and whose size it cannot tell.
 */
typedef double DppProof(const DppCall *call);

typedef struct DppFunction
{
	Oid function;
	DppRisk risk;	   /* whatever its arguments are */
	DppProof *proof;   /* may show that one call has no risk */
	bool is_generic;   /* it calls the functions of its arguments' types */
	bool takes_typmod; /* which it trusts, so "risk" holds only where a cast supplies that */
} DppFunction;

/* functions.c */
extern const DppFunction *dpp_function_lookup(Oid function);

/* proofs.c */
extern bool dpp_call_cannot_fail(Node *node);
extern bool dpp_roles_exist(void);
extern DppProof dpp_proof_same, dpp_proof_rounded, dpp_proof_scaled, dpp_proof_sum,
	dpp_proof_product, dpp_proof_quotient, dpp_proof_remainder, dpp_proof_count, dpp_proof_total,
	dpp_proof_variance, dpp_proof_now, dpp_proof_field, dpp_proof_truncated, dpp_proof_series,
	dpp_proof_deterministic, dpp_proof_like, dpp_proof_substring, dpp_proof_padding, dpp_proof_part,
	dpp_proof_positive, dpp_proof_whole, dpp_proof_shallow, dpp_proof_elements, dpp_proof_cased,
	dpp_proof_ilike, dpp_proof_role;

#endif /* DPP_FUNCTIONS_H */
