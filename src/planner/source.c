/*
 * source.c
 *	  Finding the filters that a join's conditions give, and where their keys are.
 *
 * More keys are always safe.  So they need not come from the source side as a
 * whole: any "stop" further down that sees every one of them will do.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "pg_dpp/planner.h"

/* Nodes whose every row has the values of some row of their child. */
static bool
returns_input_values(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Agg:
			return ((Agg *) plan)->numCols > 0 && ((Agg *) plan)->groupingSets == NIL;
		case T_Result:
			return plan->lefttree != NULL;
		case T_Hash:
		case T_Sort:
		case T_IncrementalSort:
		case T_Material:
		case T_Memoize:
		case T_Limit:
		case T_Unique:
		case T_Group:
		case T_WindowAgg:
		case T_Gather:
		case T_GatherMerge:
		case T_SubqueryScan:
			return true;
		default:
			return false;
	}
}

/* Is every row of the join made from a row of this side? */
static bool
is_essential_side(const Plan *join, int side)
{
	return !dpp_join_preserves(((Join *) join)->jointype,
							   side == OUTER_VAR ? INNER_VAR : OUTER_VAR);
}

static bool
are_plain_values(List *columns)
{
	return columns != NIL && dpp_expression_risk((Node *) columns) < DPP_RISK_NEVER &&
		   dpp_exec_params((Node *) columns) == NULL &&
		   dpp_find_nodes((Node *) columns, T_Aggref) == NIL &&
		   dpp_find_nodes((Node *) columns, T_WindowFunc) == NIL &&
		   dpp_find_nodes((Node *) columns, T_GroupingFunc) == NIL;
}

/* Does the operator equate a column with a narrower integer? */
static bool
equals_narrower_integer(Oid opno, const Var *wide, const Var *narrow)
{
	return (wide->vartype == INT8OID || wide->vartype == INT4OID) &&
		   (narrow->vartype == INT4OID || narrow->vartype == INT2OID) &&
		   wide->vartype != narrow->vartype &&
		   get_op_opfamily_strategy(opno, INTEGER_BTREE_FAM_OID) == BTEqualStrategyNumber;
}

/* A column of the join's other side that has the very same value once it is cast, or NULL. */
static Var *
identical_column(Plan *join, Var *column)
{
	foreach_ptr(OpExpr, clause, IsA(column, Var) ? dpp_join_clauses(join) : NIL)
	{
		for (int i = 0; i < 2 && IsA(clause, OpExpr) && list_length(clause->args) == 2; i++)
		{
			Var *mine = (Var *) dpp_strip_relabel(list_nth(clause->args, i));
			Var *theirs = (Var *) dpp_strip_relabel(list_nth(clause->args, 1 - i));
			int strategy;

			if (!IsA(mine, Var) || !IsA(theirs, Var) || mine->varno != column->varno ||
				mine->varattno != column->varattno || theirs->varno == mine->varno)
				continue;
			if (equals_narrower_integer(clause->opno, mine, theirs))
				return theirs;
			if (theirs->vartype != mine->vartype)
				continue;

			DppOrder *order =
				dpp_order_of_operator(clause->opno, mine->vartype, clause->inputcollid, &strategy);

			if (order != NULL && order->image_equal && strategy == BTEqualStrategyNumber)
				return theirs;
		}
	}
	return NULL;
}

static List *
stops_in_side(DppPlanner *planner, DppNode *join, int side, List *columns)
{
	if (!dpp_reads_only((Node *) columns, side) || !is_essential_side(join->plan, side))
		return NIL;
	return dpp_stops(planner, list_nth(join->children, side == INNER_VAR),
					 (List *) dpp_with_varno((Expr *) columns, side, OUTER_VAR));
}

static List *
stops_below(DppPlanner *planner, DppNode *node, List *columns)
{
	Plan *plan = node->plan;

	if (!dpp_is_join(plan) && !returns_input_values(plan))
		return NIL;
	columns = (List *) dpp_through_targetlist((Expr *) columns, plan->targetlist);
	if (!are_plain_values(columns) ||
		list_length(dpp_find_nodes((Node *) columns, T_Var)) > INDEX_MAX_KEYS)
		return NIL;
	if (IsA(plan, SubqueryScan))
		columns =
			(List *) dpp_with_varno((Expr *) columns, (int) ((Scan *) plan)->scanrelid, OUTER_VAR);
	if (!dpp_is_join(plan))
		return dpp_stops(planner, linitial(node->children), columns);

	List *stops = list_concat(stops_in_side(planner, node, OUTER_VAR, columns),
							  stops_in_side(planner, node, INNER_VAR, columns));
	Var *twin = list_length(columns) == 1 && is_essential_side(plan, OUTER_VAR) &&
						is_essential_side(plan, INNER_VAR) ?
					identical_column(plan, linitial(columns)) :
					NULL;
	Node *cast = twin == NULL ? NULL :
								coerce_to_target_type(NULL, (Node *) twin, twin->vartype,
													  exprType(linitial(columns)), -1,
													  COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);

	return cast != NULL ?
			   list_concat(stops, stops_in_side(planner, node, twin->varno, list_make1(cast))) :
			   stops;
}

static DppStop *
make_stop(DppNode *node, DppSite *site, List *columns)
{
	DppStop *stop = palloc(sizeof(DppStop));

	*stop = (DppStop){node, site, columns, site != NULL ? stop : NULL};
	return stop;
}

/* The node itself, then the stops below it.  "columns" are on its output. */
List *
dpp_stops(DppPlanner *planner, DppNode *node, List *columns)
{
	DppSite *site = dpp_whole_site(node);
	DppStop *stop = make_stop(node, NULL, columns);
	List *below = NIL;

	check_stack_depth();
	if (site == NULL)
		below = stops_below(planner, node, columns);
	else
	{
		columns = (List *) dpp_member_to_root(planner, site->example, (Expr *) columns);
		if (are_plain_values(columns))
			below = list_make1(make_stop(node, site, columns));
	}
	if (below != NIL)
		stop->origin = ((DppStop *) linitial(below))->origin;
	return lcons(stop, below);
}

/* The sites without whose rows a node returns none. */
static List *
essential_sites(DppNode *node)
{
	List *sites = NIL;

	check_stack_depth();
	if (dpp_whole_site(node) != NULL)
		return list_make1(dpp_whole_site(node));
	if (returns_input_values(node->plan))
		return essential_sites(linitial(node->children));
	for (int i = 0; i < 2 && dpp_is_join(node->plan); i++)
		if (is_essential_side(node->plan, i == 0 ? OUTER_VAR : INNER_VAR))
			sites = list_concat(sites, essential_sites(list_nth(node->children, i)));
	return sites;
}

/* Filters */

typedef struct Source
{
	DppPlanner *planner;
	DppNode *node;
	DppSite *site; /* if the clauses read its root rather than the node's output */
	List *columns;
} Source;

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
static DppFilterPlan *
make_filter(Source *source, Expr *key, Oid equality, Oid collation, Expr *payload)
{
	DppFilterPlan *filter = palloc0(sizeof(DppFilterPlan));

	source->columns = NIL;
	filter->match = dpp_make_match(key, equality, collation, -++source->planner->last_candidate);
	filter->payload = dpp_replace_nodes(payload, T_Var, number_source_column, source);
	filter->stops = source->site != NULL ?
						list_make1(make_stop(source->node, source->site, source->columns)) :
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

/* A producer may run when a parameter is not set, or keep its filter when one has changed. */
static bool
has_no_params(const DppAtom *atom, void *unused)
{
	return dpp_exec_params((Node *) atom->value) == NULL && !reads_source(atom->term);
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
		   !reads_source(atom->term) &&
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

/* One filter for each term that the remaining clauses compare with the source's row. */
static List *
formula_filters(Source *source, List *clauses, List *terms)
{
	List *conjuncts = NIL;
	List *filters = NIL;

	foreach_ptr(Expr, clause, clauses)
	{
		Expr *conjunct = dpp_weaken(dpp_derive(clause, IS_TRUE, NIL), has_no_params, NULL);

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
		((DppFilterPlan *) llast(filters))->is_formula = true;
	}
	return filters;
}

/* In the clauses the target is OUTER_VAR, and the source DPP_SOURCE_VAR. */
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

	foreach_ptr(Expr, clause, clauses)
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
			row_keys = lappend(row_keys, atom.value);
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
 * For a plan that runs once for each target row, with "params" set to "values",
 * and that must return a row for the target row to count.
 */
List *
dpp_filters_from_params(DppPlanner *planner, DppNode *inner, List *params, List *values)
{
	List *filters = NIL;

	foreach_ptr(DppSite, site, essential_sites(inner))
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

/* Where a filter's keys come from, in the query's own names. */
char *
dpp_source_name(DppPlanner *planner, const DppFilterPlan *filter)
{
	const DppStop *stop = filter->way != NULL ? filter->way->stop : linitial(filter->stops);
	const DppNode *node = ((DppStop *) llast(filter->stops))->node;
	StringInfoData name;

	if (stop->origin == NULL)
	{
		Plan *plan = node->plan;
		bool is_scan = IsA(plan, CteScan) || IsA(plan, FunctionScan) || IsA(plan, ValuesScan) ||
					   IsA(plan, SubqueryScan);

		return is_scan ?
				   rt_fetch(((Scan *) plan)->scanrelid, planner->stmt->rtable)->eref->aliasname :
				   "a subquery";
	}

	Oid relid = stop->origin->site->relid;
	Bitmapset *columns = dpp_columns_read((Node *) stop->origin->columns);

	initStringInfo(&name);
	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
		appendStringInfo(&name, "%s%s.%s", name.len > 0 ? ", " : "", get_rel_name(relid),
						 get_attname(relid, (AttrNumber) column, false));
	return name.len > 0 ? name.data : get_rel_name(relid);
}
