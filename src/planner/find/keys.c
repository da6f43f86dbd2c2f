/*
 * keys.c
 *	  Finding the filters that a join's conditions give.
 *
 * In the conditions that come here, the side to be filtered is OUTER_VAR, and the
 * source is DPP_SOURCE_VAR.  There are three kinds of filter:
 *
 *	s.day = d.day					  each source row adds a key
 *	s.day = d.day AND s.shop = d.shop  also a pair, for a partition key of two columns
 *	s.at BETWEEN d.first AND d.last	  each adds the set for which a "formula" holds
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "pg_dpp/planner/find.h"

/* A join's conditions after these give no filter. */
#define MAX_CLAUSES 32

typedef struct Source
{
	DppPlanner *planner;
	DppNode *node;
	DppSite *site; /* if the clauses read its root rather than the node's output */
	List *columns;
} Source;

/* Numbers the source's columns in the order in which a payload reads them. */
static Expr *
number_source_column(Expr *node, void *arg)
{
	Source *source = arg;
	Var *var = (Var *) node;
	int position = 0;

	if (var->varno != DPP_SOURCE_VAR)
		return node;

	Expr *column = dpp_with_varno(node, DPP_SOURCE_VAR,
								  source->site != NULL ? (int) source->site->root : OUTER_VAR);

	source->columns = list_append_unique(source->columns, column);
	while (!equal(list_nth(source->columns, position), column))
		position++;
	return (Expr *) makeVar(DPP_SOURCE_VAR, (AttrNumber) (position + 1), var->vartype,
							var->vartypmod, var->varcollid, 0);
}

/* Until it is accepted, a filter goes by a negative id. */
Expr *
dpp_provisional_match(DppPlanner *planner, Expr *key, Oid equality, Oid collation)
{
	return dpp_make_match(key, equality, collation, -++planner->last_candidate);
}

/* A filter on "key", to which each source row adds "payload". */
static DppWanted *
make_filter(Source *source, Expr *key, Oid equality, Oid collation, Expr *payload)
{
	DppWanted *filter = palloc0(sizeof(DppWanted));

	source->columns = NIL;
	filter->match = dpp_provisional_match(source->planner, key, equality, collation);
	filter->payload = dpp_replace_nodes(payload, T_Var, number_source_column, source);
	filter->stops = source->site != NULL ?
						list_make1(dpp_make_stop(source->node, source->site, source->columns)) :
						dpp_stops(source->planner, source->node, source->columns);
	return filter;
}

static bool
reads_source(Expr *expr)
{
	foreach_node(Var, var, dpp_find_nodes((Node *) expr, T_Var))
		if (var->varno == DPP_SOURCE_VAR)
			return true;
	return false;
}

/*
 * Does the term read nothing but the target's row?  A parameter may be one that the
 * source sets itself, as a loop over "h" does for "d.day = s.day + h.delay".
 */
static bool
is_on_target(Expr *term)
{
	return !reads_source(term) && dpp_exec_params((Node *) term) == NULL;
}

/*
 * Can a producer evaluate the atom's value for each source row?  It may run when
 * a parameter is not set, or keep its filter when one has changed.
 */
static bool
can_collect(const DppAtom *atom, void *unused)
{
	return dpp_exec_params((Node *) atom->value) == NULL && is_on_target(atom->term) &&
		   dpp_expression_risk((Node *) atom->value) < DPP_RISK_USER;
}

/* A hash table is built anew, and its filters with it, when one of these changes. */
static const Bitmapset *
params_of_build(const Source *source)
{
	const DppNode *parent = source->node->parent;

	return source->site == NULL && parent != NULL && IsA(parent->plan, Hash) ?
			   parent->plan->extParam :
			   NULL;
}

/* Is the clause "target = source"? */
static bool
parse_equality(const Source *source, Expr *clause, DppAtom *atom)
{
	if (!IsA(clause, OpExpr) || !dpp_reads_row((Node *) clause))
		return false;

	Expr *commuted = dpp_rule_commute(clause);
	Expr *widened = dpp_rule_common_type(commuted != NULL ? commuted : clause);

	clause = widened != NULL ? widened : commuted != NULL ? commuted : clause;
	return dpp_atom_parse(clause, atom) && atom->kind == DPP_ATOM_COMPARE &&
		   atom->strategy == BTEqualStrategyNumber && reads_source(atom->value) &&
		   is_on_target(atom->term) &&
		   bms_is_subset(dpp_exec_params((Node *) atom->value), params_of_build(source));
}

static Expr *
make_row(List *columns)
{
	RowExpr *row = makeNode(RowExpr);

	row->args = columns;
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = -1;
	return (Expr *) row;
}

/* A row's key is read in its own order, and "a || b" may have no collation for one. */
static Expr *
collated_key(const DppAtom *atom)
{
	if (!OidIsValid(atom->order->collation))
		return atom->value;
	return (Expr *) makeRelabelType(atom->value, exprType((Node *) atom->value), -1,
									atom->order->collation, COERCE_IMPLICIT_CAST);
}

/* One filter for each term that the remaining clauses compare with the source's row. */
static List *
formula_filters(Source *source, List *clauses, List *terms)
{
	List *conjuncts = NIL;
	List *filters = NIL;

	foreach_ptr(Expr, clause, clauses)
	{
		Expr *conjunct = dpp_weaken(dpp_derive(clause, IS_TRUE, NIL), can_collect, NULL);

		if (conjunct != NULL)
			conjuncts = lappend(conjuncts, conjunct);
	}

	Expr *formula = make_ands_explicit(conjuncts);

	foreach_ptr(DppAtom, atom, dpp_atoms(formula))
	{
		if (atom->term == NULL || !reads_source(atom->value) || atom->strategy == DPP_NOT_EQUAL ||
			list_member(terms, atom->term))
			continue;
		terms = lappend(terms, atom->term);
		filters = lappend(filters, make_filter(source, atom->term, atom->order->equality,
											   atom->order->collation, formula));
		((DppWanted *) llast(filters))->is_formula = true;
	}
	return filters;
}

/* The filters from clauses whose source is the output of "node", or else the root of "site". */
List *
dpp_filters_from_clauses(DppPlanner *planner, List *clauses, DppNode *node, DppSite *site)
{
	Source source = {planner, node, site};
	List *filters = NIL;
	List *others = NIL;
	List *terms = NIL;
	List *row_terms = NIL;
	List *row_keys = NIL;
	DppAtom atom;

	foreach_ptr(Expr, clause, list_truncate(clauses, MAX_CLAUSES))
	{
		if (!parse_equality(&source, clause, &atom))
		{
			others = lappend(others, clause);
			continue;
		}
		terms = lappend(terms, atom.term);
		filters = lappend(filters, make_filter(&source, atom.term, atom.order->equality,
											   atom.order->collation, atom.value));
		if (atom.order->image_equal && list_length(row_terms) < PARTITION_MAX_KEYS)
		{
			row_terms = lappend(row_terms, atom.term);
			row_keys = lappend(row_keys, collated_key(&atom));
		}
	}
	if (list_length(row_terms) > 1)
		filters = lappend(filters, make_filter(&source, make_row(row_terms), RECORD_EQ_OP,
											   InvalidOid, make_row(row_keys)));
	return list_concat(filters, formula_filters(&source, others, terms));
}

typedef struct Binding
{
	List *params;
	List *values;
	bool is_used;
} Binding;

/* Puts the target's column in the place of the parameter that carries it. */
static Expr *
bind_param(Expr *node, void *arg)
{
	Binding *binding = arg;
	Param *param = (Param *) node;

	for (int i = 0; i < list_length(binding->params) && param->paramkind == PARAM_EXEC; i++)
	{
		if (list_nth_int(binding->params, i) != param->paramid)
			continue;
		binding->is_used = true;
		return list_nth(binding->values, i);
	}
	return node;
}

/*
 * The filters from a plan that runs once for each target row, with "params" set
 * to "values", and must return a row for the target row to count.  The inner
 * side of a nested loop is such a plan: its index condition "d.day = $1" is the
 * join's condition in disguise.
 */
List *
dpp_filters_from_params(DppPlanner *planner, DppNode *inner, List *params, List *values)
{
	List *filters = NIL;

	foreach_ptr(DppSite, site, dpp_essential_sites(inner))
	{
		List *clauses = NIL;

		foreach_ptr(Expr, qual, dpp_site_quals(planner, site))
		{
			Binding binding = {params, values};
			Expr *clause = dpp_replace_nodes(dpp_with_varno(qual, (int) site->root, DPP_SOURCE_VAR),
											 T_Param, bind_param, &binding);

			if (binding.is_used)
				clauses = lappend(clauses, clause);
		}
		filters = list_concat(filters, dpp_filters_from_clauses(planner, clauses, site->top, site));
	}
	return filters;
}
