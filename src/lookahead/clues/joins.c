/*
 * joins.c
 *	  The clue in a join with a small table.
 *
 *	FROM orders JOIN campaigns ON placed >= opened AND placed < closed WHERE name = 'spring'
 *
 * An order matters only if the join's condition holds for some spring campaign.
 * IN and EXISTS are joins too by the time that this runs.  The small table may in
 * turn be narrowed by its own joins, as "days" is in
 *
 *	FROM sales JOIN days USING (day) JOIN seasons USING (season) WHERE seasons.name = ...
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/clue.h"

/* How many joins away from the partitioned table a condition is still used. */
#define MAX_DISTANCE 3

/* A table of the query that is becoming a source. */
typedef struct Side
{
	Index varno;
	Query *subquery; /* if it is one */
	DppSource *source;
} Side;

/*
 * A subquery that the planner could not flatten, such as SELECT DISTINCT day FROM
 * imports, stands for the rows of its table: each of its own comes from one of those.
 * That is not so for an aggregate without GROUP BY, which makes a row out of none.
 */
static Side
side_of(const DppDemands *demands, Index varno)
{
	const RangeTblEntry *rte = dpp_demands_table(demands, varno);
	Side side = {.varno = varno, .subquery = rte->subquery};

	if (side.subquery == NULL)
		side.source = dpp_source_make(rte, dpp_demands_on(demands, varno, varno));
	else if (side.subquery->groupClause != NIL ||
			 (!side.subquery->hasAggs && side.subquery->havingQual == NULL))
		side.source = dpp_source_of_subquery(side.subquery);
	return side;
}

/* Makes a column of the side one of its source's outputs, and returns a reference to that. */
static Expr *
refer_to_output(Expr *node, void *arg)
{
	const Side *side = arg;
	const Var *var = (Var *) node;
	List **outputs = &side->source->outputs;
	int position = 0;

	if (var->varno != side->varno)
		return node;
	if (var->varattno <= 0)
		return NULL;
	if (side->subquery != NULL)
		node = dpp_without_group_vars(
			side->subquery, get_tle_by_resno(side->subquery->targetList, var->varattno)->expr);
	if (!dpp_can_evaluate((Node *) node))
		return NULL;
	while (position < list_length(*outputs) && !equal(list_nth(*outputs, position), node))
		position++;
	if (position == list_length(*outputs))
		*outputs = lappend(*outputs, copyObject(node));
	return (Expr *) makeVar(DPP_SOURCE_VAR, (AttrNumber) (position + 1), var->vartype,
							var->vartypmod, var->varcollid, 0);
}

/* The tables that a predicate joins to the given one alone. */
static Relids
neighbours(const DppDemands *demands, Index varno)
{
	Relids found = NULL;

	foreach_ptr(DppPredicate, predicate, demands->predicates)
		if (bms_num_members(predicate->tables) == 2 &&
			bms_is_member((int) varno, predicate->tables))
			found = bms_add_members(found, predicate->tables);
	return bms_del_member(found, (int) varno);
}

/*
 * Makes a source of the table "varno", with its link to the table "from".  Tables
 * in "seen" are not used as partners: each is used once, at its first mention.
 *
 * A link to the partitioned table is weakened to what it says about the key; see
 * dpp_look_compile().  One between small tables is evaluated as it stands.  To leave
 * out a condition or a partner only lets more rows of the source count.
 */
static DppSource *
joined_source(const DppDemands *demands, Index from, Index varno, Relids *seen, int distance)
{
	Side side = side_of(demands, varno);
	List *links = NIL;

	if (side.source == NULL)
		return NULL;
	foreach_ptr(Node, qual, dpp_demands_on(demands, from, varno))
		if (from == demands->varno ? !contain_subplans(qual) : dpp_can_evaluate(qual))
			links = lappend(links, qual);
	side.source->link = dpp_replace_nodes(make_ands_explicit(links), T_Var, refer_to_output, &side);
	if (links == NIL || side.source->link == NULL)
		return NULL;

	Relids others = distance < MAX_DISTANCE && side.subquery == NULL ?
						bms_difference(neighbours(demands, varno), *seen) :
						NULL;

	*seen = bms_add_members(*seen, others);
	for (int other = -1; (other = bms_next_member(others, other)) >= 0;)
	{
		DppSource *partner = joined_source(demands, varno, other, seen, distance + 1);

		/* One without any condition is likely to have a match for every row. */
		if (partner != NULL && (partner->quals != NIL || partner->partners != NIL))
			side.source->partners = lappend(side.source->partners, partner);
	}
	return side.source;
}

/* Names the source by its first output, as in "calendar.day". */
static char *
label_of(const RangeTblEntry *rte, const DppSource *source)
{
	if (rte->subquery != NULL)
		return "a subquery";
	return psprintf("%s.%s", rte->eref->aliasname,
					get_rte_attribute_name((RangeTblEntry *) rte,
										   linitial_node(Var, source->outputs)->varattno));
}

/* Each neighbour gives a clue of its own. */
static List *
find_joins(const DppDemands *demands)
{
	Relids others = neighbours(demands, demands->varno);
	Relids seen = bms_add_member(bms_copy(others), (int) demands->varno);
	List *clues = NIL;

	for (int other = -1; (other = bms_next_member(others, other)) >= 0;)
	{
		DppSource *source = joined_source(demands, demands->varno, other, &seen, 1);

		if (source == NULL)
			continue;

		DppClue *clue = palloc(sizeof(DppClue));

		*clue = (DppClue){.label = label_of(dpp_demands_table(demands, other), source),
						  .predicate = dpp_in_root_columns(demands, source->link),
						  .source = source,
						  .source_varno = other};
		source->link = NULL;
		clues = lappend(clues, clue);
	}
	return clues;
}

/* Reads the small table, but only if the join's condition says something about the key. */
static DppRegion *
resolve_join(DppLook *look, const DppClue *clue, const DppKey *key)
{
	DppFormula *formula = dpp_look_compile(look, clue->predicate, key);
	DppRows *rows = formula != NULL ? dpp_source_read(look, clue->source, INT_MAX) : NULL;

	return rows != NULL ? dpp_region_of_rows(look, formula, rows) : dpp_region_constant(true);
}

const DppClueKind dpp_join_clue = {
	.find = find_joins,
	.resolve = resolve_join,
};
