/*
 * tree.h
 *	  A mirror of the finished plan, which knows how each node is run.
 *
 * A Plan has no pointer to its parent, and does not say whether it runs once or
 * many times, in workers, or to its end.  Each gets a DppNode that does.
 *
 * An expression "on a node's output" reads that node's columns as OUTER_VARs,
 * whichever side of its parent the node is on.
 */
#ifndef DPP_PLANNER_TREE_H
#define DPP_PLANNER_TREE_H

#include "nodes/plannodes.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

/* What holds for a node together with all that it runs: its children and its subqueries. */
typedef struct DppTraits
{
	bool may_fail;
	bool is_volatile;
	bool calls_volatile;	  /* a function, rather than being volatile by a lock or a write */
	bool may_be_slow;		  /* it runs a user's function or a subquery for its rows */
	bool may_differ;		  /* between two runs with the same parameters */
	bool is_random;			  /* it takes a sample */
	bool is_partial;		  /* each participant of a parallel plan gets some of its rows */
	bool prunes_by_params;	  /* the server prunes an Append anew for each run */
	bool reads_cte;			  /* whose cost is not in the node's */
	bool reads_foreign;		  /* it has a foreign scan */
	bool has_foreign_subplan; /* which starts with the first row that needs it */
	bool hashes_by_params;	  /* its own expressions have a hashed subquery with parameters */
	bool checks_at_start;	  /* the right to call a function, or a domain's constraints */
	bool writes;			  /* it reads a CTE that changes a table */
	bool remembers;			  /* whether one of its runs fails may depend on the runs before */
	bool spares_first_run;	  /* an empty hash table is probed, and may fail, only in later runs */
} DppTraits;

typedef struct DppNode
{
	Plan *plan;
	Plan **link; /* where the plan tree points to it */
	struct DppNode *parent;
	List *children;
	List *sites;   /* of which it is the top; see site.h */
	List *readers; /* of a CTE's plan: its CTE Scans */

	bool is_foreign; /* below a node that another extension made */
	bool is_rescanned;
	bool is_parallel;	 /* below a Gather */
	bool is_searched;	 /* WHERE CURRENT OF may look for a scan through it */
	bool is_bounded;	 /* a Limit passes its bound through it */
	bool needs_marks;	 /* a merge join marks and restores it */
	bool may_stop_early; /* its last rows may never be asked for */
	double loops;
	double share;	/* of its rows that are likely to be fetched */
	double workers; /* among which partial rows are divided */

	/* Caches; see traits.c. */
	DppTraits *own_traits;
	DppTraits *traits;
	bool is_used;	  /* of a subquery's top: the traits of a use have been found */
	bool is_compared; /* and that tests its rows one by one, and may fail */

	/* What the accepted candidates add to it, or NULL; see changes.h. */
	struct DppChanges *changes;
	int sieve; /* of a member: its position in the DppPrune, plus one */
	Oid partition_of;
} DppNode;

/* The planning of one statement. */
typedef struct DppPlanner
{
	PlannedStmt *stmt;
	const char *text; /* of the statement, or NULL */
	int text_length;
	bool is_explaining;		/* for dpp.explain(), which also wants to hear of what is dropped */
	bool has_hints;			/* see hints.h */
	bool may_rewind;		/* it is a cursor's */
	bool may_be_suspended;	/* between rows, as a cursor, a FOR loop or an SQL function may be */
	bool may_write;			/* dpp_may_write(), asked before the plan is changed */
	bool is_frail;			/* it must run just as planned; see dpp_tree_build() */
	bool repeats_hash_join; /* which may start with either side, as its last run went */
	bool is_short;			/* it is likely to be over before a join's filter could help */
	bool is_trivial;		/* and no scan in it could take long */
	List *params;			/* the caller's, also those that the plan has no use for */
	List *scanned;			/* see hidden.h */

	List *nodes;			 /* each before those below it */
	DppNode **subplans;		 /* by plan_id */
	SubPlan **init_plans;	 /* by the number of a parameter that they set */
	AppendRelInfo **parents; /* by range table index */
	List *sites;
	int effort_left; /* see dpp_spend_effort() */

	List *requests;		/* targets that are readers of a shared CTE; see producers/ctes.c */
	int last_candidate; /* the negative of the last provisional id of a filter */
	int last_id;		/* of filters and conjuncts */
	int last_filter;
	int first_param; /* see dpp_filter_param() */
	int last_node_id;
	List *decisions; /* see report.h */
} DppPlanner;

/* tree.c */
extern void dpp_tree_build(DppPlanner *planner);
extern List *dpp_child_links(Plan *plan);
extern bool dpp_could_cost(Plan *plan, Cost cost);
extern bool dpp_spend_effort(DppPlanner *planner, int steps);
extern bool dpp_reads_all_input_first(const Plan *plan);
extern bool dpp_may_abandon(const DppNode *node, const DppNode *child);
extern bool dpp_may_probe_first(const Plan *join);
extern bool dpp_join_preserves(const Plan *join, int side);
extern List *dpp_join_clauses(Plan *join);
extern Bitmapset *dpp_init_plan_params(const Plan *plan);

/* own_traits.c */
extern List *dpp_node_expressions(DppNode *node);
extern const DppTraits *dpp_own_traits(DppPlanner *planner, DppNode *node);
extern bool dpp_may_fail_by_neighbours(const DppNode *node);
extern bool dpp_frame_may_overflow(const Plan *plan);
extern List *dpp_pruning_steps(const PlannedStmt *stmt, const Plan *plan);
extern bool dpp_has_users_class(Oid index);
extern bool dpp_is_others_table(Oid table);
extern bool dpp_may_fail_by_method(const PlannedStmt *stmt, const Plan *plan);
extern bool dpp_merges_local_times(const Plan *plan);
extern bool dpp_probing_may_fail(DppPlanner *planner, const DppNode *join);

/* foreign_scans.c */
extern bool dpp_table_runs_program(Oid table);
extern bool dpp_foreign_scan_has_effects(const DppPlanner *planner, const DppNode *node);
extern bool dpp_shard_may_start_subquery(DppPlanner *planner);

/* sent_params.c */
extern bool dpp_workers_may_lose_param(DppPlanner *planner);

/* rechecks.c */
extern bool dpp_may_recheck(const PlannedStmt *stmt);
extern bool dpp_recheck_may_prune_wrongly(const PlannedStmt *stmt);

/* traits.c */
extern const DppTraits *dpp_traits(DppPlanner *planner, DppNode *node);
extern bool dpp_rows_may_be_compared(DppPlanner *planner, const DppNode *top);
extern bool dpp_may_write(DppPlanner *planner);
extern bool dpp_has_effects(DppPlanner *planner, const DppTraits *traits);
extern List *dpp_record_fields(const DppPlanner *planner, Node *expr);
extern DppTraits dpp_expression_traits(DppPlanner *planner, Node *expr);

/* work.c */
extern Cost dpp_own_cost(const DppNode *node);
extern Cost dpp_sure_work(const DppNode *node, bool builds_have_rows);

static inline bool
dpp_is_join(const Plan *plan)
{
	return IsA(plan, HashJoin) || IsA(plan, MergeJoin) || IsA(plan, NestLoop);
}

static inline bool
dpp_is_gather(const Plan *plan)
{
	return IsA(plan, Gather) || IsA(plan, GatherMerge);
}

static inline bool
dpp_is_append(const Plan *plan)
{
	return IsA(plan, Append) || IsA(plan, MergeAppend);
}

/* The sides of a join go by their varnos, OUTER_VAR and INNER_VAR. */
static inline int
dpp_other_side(int side)
{
	return side == OUTER_VAR ? INNER_VAR : OUTER_VAR;
}

static inline DppNode *
dpp_child(const DppNode *node, int side)
{
	return list_nth(node->children, side == INNER_VAR ? 1 : 0);
}

static inline int
dpp_side_of(const DppNode *child)
{
	return child->link == &child->parent->plan->righttree ? INNER_VAR : OUTER_VAR;
}

#endif /* DPP_PLANNER_TREE_H */
