/*
 * region.h
 *	  Conjuncts at run time, when their values are known.
 *
 * A "formula" is a conjunct that is ready to run.  Resolving it evaluates its
 * values and gives a "region": an AND/OR tree of "this term lies in this set".
 * What is known about a piece of a table, its "facts", is such a tree too, and
 * the piece can be skipped if no row can satisfy both.
 */
#ifndef DPP_REGION_H
#define DPP_REGION_H

#include "executor/instrument.h"
#include "nodes/execnodes.h"

#include "pg_dpp/filter.h"
#include "pg_dpp/rewrite.h"

#define DPP_MAX_STEP_ARGS 3

/* Holds each term and value once, so that they compare by address and are evaluated once. */
typedef struct DppScope
{
	MemoryContext context;
	MemoryContext run_context; /* values that change, and what was resolved from them */
	PlanState *parent;
	ExprContext *econtext;
	int first_param; /* see dpp_filter_param() */
	List *columns;	 /* the terms that are columns */
	List *terms;	 /* the others */
	List *values;
	Bitmapset *pending; /* parameters that were needed before their subquery had run */

	/* See dpp_scope_affords(). */
	bool is_rescanned;
	int64 paid_until;

	/* Optional: a region that holds every row which the query can see in the table. */
	struct DppRegion *(*read_premises)(void *arg);
	void *premises_arg;
} DppScope;

typedef struct DppValue
{
	DppScope *scope;
	Expr *expr;
	ExprState *state;
	DppRisk risk;
	Oid user; /* whose right to call its functions was checked */
	Bitmapset *params;
	int16 typlen;
	bool typbyval;
	bool changes;
	bool evaluated;
	bool known;
	bool isnull;
	Datum datum;
} DppValue;

/*
 * A term is a column, a "step" that applies a strict built-in function to an
 * inner term, or an expression of which nothing is known but its spelling.  A
 * step's function has at most DPP_RISK_CAUGHT.
 */
typedef struct DppTerm
{
	DppScope *scope;
	Expr *expr;
	AttrNumber column;
	struct DppTerm *inner;
	struct DppTerm *addend; /* of a sum of two terms, whose first is "inner" */

	const struct DppMonotonic *monotonic; /* NULL if only single values can be mapped */
	FmgrInfo function;
	Oid collation;
	bool reads_as_integer; /* the function's text is cast to an integer */
	int position;		   /* of the inner term among the arguments */
	int nargs;
	DppValue *args[DPP_MAX_STEP_ARGS];
	DppOrder *input_order;
	DppOrder *order;

	/* For a step that reads a time out of a key: its image of a set, or NULL.  See time_keys.c. */
	DppSet *(*decode)(struct DppTerm *step, const DppSet *set);
	DppSet *versions; /* of a uuid, once they have been asked for */
} DppTerm;

typedef enum DppSlope
{
	DPP_UNORDERED,
	DPP_RISING,
	DPP_FALLING,
} DppSlope;

/* How a step behaves, given its other arguments.  Lengths of time are in microseconds. */
typedef struct DppShape
{
	DppSlope slope;
	int64 margin;	  /* results are in order only for inputs this far apart */
	int64 period;	  /* if not zero: the result starts over, at most once in this time */
	bool local_time;  /* it follows the clock, which is sometimes set back */
	DppValue *zone;	  /* the clock's zone, if not the session's */
	bool rounds;	  /* results are in order only to so many digits */
	bool four_digits; /* it is in order only in the years 1 to 9999 */
} DppShape;

typedef enum DppRegionKind
{
	DPP_REGION_EMPTY,
	DPP_REGION_ALL,
	DPP_REGION_AND,
	DPP_REGION_OR,
	DPP_REGION_IN,
} DppRegionKind;

typedef struct DppRegion
{
	DppRegionKind kind;
	List *args;
	DppTerm *term;
	DppSet *set;
	const DppFilter *filter; /* where the set came from, if it has a table for rows */
	List *restated;			 /* the set for other terms and orders, as each piece asks the same */
} DppRegion;

typedef struct DppFormula DppFormula;

/* scope.c */
extern DppScope *dpp_scope_create(PlanState *parent);
extern void dpp_scope_reset(DppScope *scope);
extern bool dpp_scope_affords(DppScope *scope, int buffers);
extern bool dpp_scope_has_news(const DppScope *scope);
extern DppValue *dpp_scope_value(DppScope *scope, Expr *expr);
extern DppTerm *dpp_scope_term(DppScope *scope, Expr *expr);
extern bool dpp_lacks_parameter(Node *node, ParamListInfo params);
extern bool dpp_value_get(DppValue *value);
extern bool dpp_term_is_cheap(Expr *term);

/* monotonic.c */
extern const struct DppMonotonic *dpp_monotonic_lookup(Oid function);
extern DppShape dpp_step_shape(const DppTerm *step);

/* image.c */
extern bool dpp_step_ready(DppTerm *step);
extern bool dpp_step_apply(DppTerm *step, Datum *value);
extern DppSet *dpp_term_image(DppTerm *term, DppTerm *from, DppSet *set, int max_points);

/* time_keys.c */
extern bool dpp_recognize_date_key(DppTerm *term);
extern DppSet *dpp_uuid_times(DppTerm *step, const DppSet *set);

/* region.c */
extern DppRegion *dpp_region_constant(bool value);
extern DppRegion *dpp_region_in(DppTerm *term, DppSet *set);
extern DppRegion *dpp_region_and(List *args);
extern DppRegion *dpp_region_or(List *args);
extern DppSet *dpp_region_project(DppRegion *region, DppTerm *term, DppOrder *order);
extern bool dpp_regions_meet(DppRegion *facts, DppRegion *region);

/* formula.c */
extern DppFormula *dpp_formula_compile(DppScope *scope, Expr *conjunct);
extern DppRegion *dpp_formula_resolve(DppFormula *formula);
extern DppOrder *dpp_tuple_order(void);

/* Our measure of the work that this process has done. */
static inline int64
dpp_buffers_used(void)
{
	return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read +
		   pgBufferUsage.local_blks_hit + pgBufferUsage.local_blks_read;
}

#endif /* DPP_REGION_H */
