/*
 * shapes.c
 *	  Sparing the statements that the server prunes well by itself.
 *
 *	SELECT ... FROM orders WHERE account = 7 AND placed >= '2025-02-15' AND placed < '2025-02-16'
 *
 * To find that this needs no guess, we copy the query and prune once more, which adds
 * a tenth to so short a statement.  Applications send it all day with other constants.
 * So each connection remembers the shapes of statement whose plans were small without a
 * guess, and plans those as the server does until one turns out large.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/lookahead/planning.h"

/* A shape takes the place of another whose hash has the same remainder. */
#define SHAPES 512

/* A shape is spared after this many small plans in a row. */
#define FIRST_PATIENCE 8

/* If it has ever needed more, it may well do so again. */
#define LATER_PATIENCE 1000

typedef struct Shape
{
	uint32 hash;
	int patience; /* small plans to go until it is spared */
} Shape;

static Shape shapes[SHAPES];

static bool
hash_walker(Node *node, void *arg)
{
	uint32 *hash = arg;

	if (node == NULL)
		return false;
	*hash = hash_combine(*hash, IsA(node, Var)	  ? (uint32) ((Var *) node)->varattno :
								IsA(node, OpExpr) ? ((OpExpr *) node)->opno :
													(uint32) nodeTag(node));
	if (!IsA(node, Query))
		return expression_tree_walker(node, hash_walker, hash);

	Query *query = (Query *) node;

	check_stack_depth();
	*hash = hash_combine(*hash, list_length(query->targetList));
	foreach_node(RangeTblEntry, rte, query->rtable)
	{
		*hash = hash_combine(*hash, rte->relid);
		hash_walker((Node *) rte->subquery, hash);
	}
	hash_walker((Node *) query->cteList, hash);
	hash_walker(query->limitCount, hash);
	return hash_walker((Node *) query->jointree, hash);
}

/* Sums up a query's tables and conditions, without its constants.  A generic plan counts apart. */
uint32
dpp_shape_of(Query *query, bool has_params)
{
	uint32 hash = has_params;

	hash_walker((Node *) query, &hash);
	return murmurhash32(hash);
}

/* Is a statement of this shape to be planned without looking ahead? */
bool
dpp_shape_is_spared(uint32 hash)
{
	return shapes[hash % SHAPES].hash == hash && shapes[hash % SHAPES].patience == 0;
}

/* Notes how a statement of this shape was planned. */
void
dpp_shape_note(uint32 hash, const PlannedStmt *stmt, bool has_guess)
{
	Shape *shape = &shapes[hash % SHAPES];

	if (shape->hash != hash)
		*shape = (Shape){.hash = hash, .patience = FIRST_PATIENCE};
	if (has_guess || list_length(stmt->rtable) >= DPP_MIN_PARTITIONS)
		shape->patience = LATER_PATIENCE;
	else if (shape->patience > 0)
		shape->patience--;
}
