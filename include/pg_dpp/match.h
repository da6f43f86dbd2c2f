/*
 * match.h
 *	  How an expression refers to a filter.
 *
 * A "match" asks whether a key may be among a filter's keys.  It is written as
 *
 *	key = ANY ($n)
 *
 * where the parameter is an array of the keys' type.  That is what it means, so
 * the server's tree walkers and the rewriter's rules work on it.  But a filter is
 * no array, and the server never evaluates a match.  The parameter is therefore a
 * PARAM_SUBLINK, which no finished plan has, and its number is the filter's id.
 */
#ifndef DPP_MATCH_H
#define DPP_MATCH_H

#include "nodes/primnodes.h"

typedef struct DppMatch
{
	Expr *key;
	Oid equality;
	Oid collation;
	int filter; /* its id; negative until the planner has accepted it */
} DppMatch;

#define DPP_PARAMS_PER_FILTER 2

/* The executor parameter that holds a filter, given the first of a statement's. */
static inline int
dpp_filter_param(int first_param, int filter)
{
	Assert(filter > 0);
	return first_param + (filter - 1) * DPP_PARAMS_PER_FILTER;
}

extern Expr *dpp_make_match(Expr *key, Oid equality, Oid collation, int filter);
extern bool dpp_is_match(Node *node);
extern DppMatch dpp_match(Expr *match);
extern bool dpp_is_tuple_match(Expr *match);
extern List *dpp_match_filters(Expr *expr);
extern Expr *dpp_renumber_filter(Expr *expr, int from, int to);

#endif /* DPP_MATCH_H */
