/*
 * planner.h
 *	  Adding filters to a finished plan.
 *
 * The plan is first mirrored by a tree of DppNodes, and its scans are grouped
 * into "sites", one for each hierarchy under an Append.  Every producer then
 * offers "candidates".  A candidate is traced down to the sites that it may
 * filter, its "targets", and is weighed for each "way" to get its keys.  Only
 * when all are decided is the plan itself changed.
 *
 * On its way down, an expression reads the output of the node at hand through
 * OUTER_VARs.  At a site it reads the columns of the hierarchy's root.
 */
#ifndef DPP_PLANNER_H
#define DPP_PLANNER_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/consumer.h"
#include "pg_dpp/executor/collect.h"
#include "pg_dpp/executor/scan.h"

/* Less than this, about a tenth of a millisecond, does not repay setting a filter up. */
#define DPP_MIN_SAVING 20.0

/* Why a candidate is dropped.  See report.c for the words. */
typedef enum DppReason
{
	DPP_NO_OBSTACLE,
	DPP_SIDE_IS_PRESERVED,
	DPP_NULLABLE_SIDE,
	DPP_NOT_A_GROUPING_COLUMN,
	DPP_NODE_NEEDS_ALL_ROWS,
	DPP_VOLATILE_TARGET,
	DPP_VOLATILE_SOURCE,
	DPP_MAY_FAIL_ABOVE,
	DPP_ROWS_ARE_KEPT,
	DPP_OTHER_READERS,
	DPP_NOT_LEAKPROOF,
	DPP_CURSOR_NEEDS_SCAN,
	DPP_KEY_NOT_UNDERSTOOD,
	DPP_NOTHING_TO_SKIP,
	DPP_PRUNING_IS_OFF,
	DPP_NO_WAY_TO_KEYS,
	DPP_NOT_SELECTIVE,
	DPP_TOO_SMALL,
	DPP_TOO_COSTLY,
} DppReason;

/* What holds for a node together with all below it. */
typedef struct DppTraits
{
	DppRisk risk;
	bool is_volatile;
	bool may_differ; /* between two runs with the same parameters */
	bool is_partial;
	bool reads_table;
	bool reads_cte; /* whose cost is not in the node's */
} DppTraits;

typedef struct DppNode
{
	Plan *plan;
	Plan **link; /* where the plan tree points to it */
	struct DppNode *parent;
	List *children;
	DppTraits *traits;

	bool is_rescanned;
	bool is_parallel;	 /* below a Gather */
	bool is_searched;	 /* WHERE CURRENT OF may look for a scan through it */
	bool is_bounded;	 /* a Limit passes its bound through it */
	bool needs_marks;	 /* a merge join marks and restores it */
	bool may_stop_early; /* its last rows may never be asked for */
	bool is_thinned;	 /* a filter from above removes some of its rows */
	bool must_repeat;	 /* its keys filter rows that are kept from one run to the next */
	double loops;
	double share;			/* of its rows that are likely to be fetched */
	double workers;			/* among which partial rows are divided */
	int nreaders;			/* of a CTE's plan */
	struct DppNode *reader; /* if it has one */
	List *sites;			/* of which it is the top */

	/* What is to be added. */
	DppCollectSpec *collect; /* above it */
	Cost collect_saving;
	List *second_runs; /* each a DppWay */
	bool has_spool;
	bool builds_first;
	int leader_limit; /* of a Gather; see DppRunFirstSpec */
	int sieve;		  /* of a member: its position in the DppPrune, plus one */
	Oid partition_of;
} DppNode;

typedef struct DppSite
{
	DppNode *top;  /* an Append, or else the only member */
	List *members; /* each a scan, perhaps under a Sort or a Result */
	DppNode *example;
	Index root;
	Oid relid;
	Cost cost;
	double rows;
	double sequential_rows; /* those of "rows" that DppScans would return */
	bool replaces_bitmaps;	/* see dpp_site_replace_bitmaps() */
	bool has_foreign;
	bool has_sorts;

	/* Filled in by dpp_site_describe(). */
	DppTable *table;
	List *links;

	List *conjuncts;
	bool reorder;
	Cost saving;
	double removed_share; /* of its rows, by all conjuncts together */
} DppSite;

/* A place in a join's source side that sees every key, and perhaps more. */
typedef struct DppStop
{
	DppNode *node;
	DppSite *site; /* if set, "columns" are of its root */
	List *columns;
	struct DppStop *origin; /* the site below, from which the first column comes */
} DppStop;

/* How the keys of a filter are had. */
typedef struct DppWay
{
	DppCollectMode mode;
	DppStop *stop;
	Bitmapset *params; /* on which the keys depend */
	Cost cost;
	double rows;
	int delay;	   /* see DppCollectSpec */
	List *outputs; /* of a second run that was accepted */
	List *columns;
	Cost saving;
	Plan *plan;
} DppWay;

typedef struct DppFilterPlan
{
	Expr *match;
	Expr *payload; /* a key or formula; its n-th DPP_SOURCE_VAR stands for a stop's n-th column */
	bool is_formula;
	int ranking;
	List *stops; /* the first is the source itself */
	DppWay *way;
	DppNode *owner; /* once it is accepted */
	DppOutputSpec *output;
} DppFilterPlan;

/* What a candidate has passed on its way down. */
typedef struct DppRoute
{
	DppReason obstacle;
	Cost work;			   /* done on each row that the filter would remove */
	bool may_fail;		   /* something above could fail on a row that stock never makes */
	bool is_kept;		   /* a node above keeps its rows from one run to the next, */
	Bitmapset *renewed_by; /* unless one of these parameters changes */
	bool crosses_gather;
	bool needs_whole_groups; /* something above could fail on a part of a group */
} DppRoute;

typedef struct DppTarget
{
	DppSite *site;
	DppRoute route;
	Expr *original;
	Expr *conjunct;
	DppReason reason;
	int uses;
	Cost saving;
	double removed_share;
} DppTarget;

typedef struct DppCandidate
{
	DppOrigin origin;
	DppNode *owner; /* filters are made at or below it, and used below it */
	Expr *expr;
	List *filters;
	bool rejects_nulls;
	bool key_may_fail;
	bool may_reorder;
	bool is_obvious; /* dropping it needs no mention */
	char *source;
	List *targets;
	Cost cost;
} DppCandidate;

/* A candidate that came to a CTE with several readers. */
typedef struct DppCteRequest
{
	DppNode *reader;
	DppCandidate *candidate;
	Expr *expr;
	DppRoute route;
} DppCteRequest;

/* A row of dpp.explain(). */
typedef struct DppDecision
{
	int id; /* zero if dropped */
	Index root;
	Oid relid;
	char *columns;
	Expr *conjunct;
	Expr *derived_from;
	const char *source;
	const char *decision;
	char *reason;
	Cost saving;
	Cost cost;
} DppDecision;

typedef struct DppPlanner
{
	PlannedStmt *stmt;
	bool is_explaining;
	bool has_hints;
	bool changes_settings; /* it calls set_config(), and is left alone */
	bool is_trivial;	   /* the statement is over before filters could help it */
	bool may_rewind;	   /* it is a cursor's */
	List *nodes;		   /* each before those below it */
	DppNode **subplans;
	AppendRelInfo **parents; /* by range table index */
	List *sites;
	List *cte_requests;
	int last_candidate;
	int last_id;
	int last_filter;
	int first_param;
	int last_node_id;
	List *decisions;
} DppPlanner;

/* planner.c */
extern void dpp_planner_init(void);
extern PlannedStmt *dpp_plan_and_explain(Query *query, const char *text, List **decisions);

/* hints.c */
extern void dpp_mark_hints(DppPlanner *planner, Query *query);
extern void dpp_add_hinted_index_paths(PlannerInfo *root, RelOptInfo *rel);
extern Expr *dpp_hint_argument(Expr *qual);
extern void dpp_remove_hints(DppPlanner *planner);

/* tree.c */
extern void dpp_tree_build(DppPlanner *planner);
extern const DppTraits *dpp_traits(DppPlanner *planner, DppNode *node);
extern DppRisk dpp_own_risk(Plan *plan);
extern List *dpp_join_clauses(Plan *plan);
extern Bitmapset *dpp_init_plan_params(const Plan *plan);
extern DppNode *dpp_node_above(const DppNode *node);
extern bool dpp_is_join(const Plan *plan);
extern bool dpp_is_gather(const Plan *plan);

/* site.c */
extern Scan *dpp_member_scan(const DppNode *member);
extern bool dpp_is_worth_replacing(const DppSite *site, const Plan *scan);
extern void dpp_site_replace_bitmaps(DppSite *site);
extern void dpp_sites_find(DppPlanner *planner);
extern DppSite *dpp_whole_site(const DppNode *node);
extern bool dpp_site_must_stay_bare(const DppSite *site);

/* hierarchy.c */
extern AppendRelInfo *dpp_parent_link(const DppPlanner *planner, Index rti);
extern Index dpp_hierarchy_root(const DppPlanner *planner, Index rti);
extern Oid dpp_table_oid(const DppPlanner *planner, Index rti);
extern Oid dpp_member_parent(DppPlanner *planner, const DppNode *member);
extern AttrNumber dpp_root_column(const DppPlanner *planner, Index rti, AttrNumber column);
extern Expr *dpp_scan_to_root(DppPlanner *planner, Scan *scan, Expr *expr);
extern Expr *dpp_root_to_scan(DppPlanner *planner, Scan *scan, Expr *expr);
extern Expr *dpp_scan_expression(Scan *scan, Expr *expr);
extern Expr *dpp_member_to_root(DppPlanner *planner, DppNode *member, Expr *expr);
extern List *dpp_scan_quals(Scan *scan);
extern List *dpp_site_quals(DppPlanner *planner, DppSite *site);

/* describe.c */
extern void dpp_site_describe(DppPlanner *planner, DppSite *site);
extern DppConsumerSet dpp_site_consumers(const DppSite *site, const Bitmapset *columns);
extern Bitmapset *dpp_block_columns(const DppSite *site);
extern bool dpp_has_barriers(const DppPlanner *planner);
extern bool dpp_has_policies(Oid relid);

/* trace.c */
extern void dpp_trace(DppPlanner *planner, DppCandidate *candidate, DppNode *node, Expr *expr,
					  DppRoute route);
extern void dpp_add_target(DppPlanner *planner, DppCandidate *candidate, DppSite *site, Expr *expr,
						   DppRoute route);
extern bool dpp_route_may_fail(DppPlanner *planner, const DppCandidate *candidate,
							   const DppNode *node, const DppRoute *route);
extern bool dpp_join_preserves(JoinType type, int varno);

/* source.c */
extern List *dpp_stops(DppPlanner *planner, DppNode *node, List *columns);
extern List *dpp_filters_from_clauses(DppPlanner *planner, List *clauses, DppNode *node,
									  DppSite *site);
extern List *dpp_filters_from_params(DppPlanner *planner, DppNode *inner, List *params,
									 List *values);
extern char *dpp_source_name(DppPlanner *planner, const DppFilterPlan *filter);

/* second_run.c */
extern DppWay *dpp_second_run_way(DppPlanner *planner, DppStop *stop, const Bitmapset *available);
extern Plan *dpp_second_run_plan(DppPlanner *planner, DppWay *way);

/* benefit.c */
extern double dpp_pass_share(DppPlanner *planner, const DppFilterPlan *filter,
							 const DppTarget *target);
extern Cost dpp_greatest_saving(const DppCandidate *candidate);
extern Cost dpp_weigh(DppPlanner *planner, DppCandidate *candidate);

/* decide.c */
extern DppCandidate *dpp_candidate_create(DppOrigin origin, DppNode *owner, List *filters,
										  Expr *expr);
extern bool dpp_pays(DppPlanner *planner, DppCandidate *candidate);
extern bool dpp_decide(DppPlanner *planner, DppCandidate *candidate);
extern void dpp_drop(DppPlanner *planner, DppCandidate *candidate, DppReason reason);
extern DppWay *dpp_best_second_run(DppPlanner *planner, DppCandidate *candidate,
								   DppFilterPlan *filter, const Bitmapset *available);
extern int dpp_new_params(DppPlanner *planner, List *types);

/* joins.c, ctes.c, thresholds.c, conditions.c */
extern void dpp_plan_join(DppPlanner *planner, DppNode *join);
extern void dpp_plan_cte(DppPlanner *planner, DppNode *cte);
extern void dpp_plan_threshold(DppPlanner *planner, DppNode *node);
extern void dpp_plan_conditions(DppPlanner *planner, DppSite *site);
extern void dpp_plan_required(DppPlanner *planner, DppSite *site);
extern bool dpp_atom_is_discreet(const DppAtom *atom, void *planner);
extern List *dpp_required_conjuncts(DppPlanner *planner, List *quals);

/* workers.c */
extern bool dpp_decide_before_workers(DppPlanner *planner, DppCandidate *candidate, DppNode *build);

/* apply.c */
extern void dpp_apply(DppPlanner *planner);

/* apply/wrap.c */
extern CustomScan *dpp_wrap(DppPlanner *planner, Plan **link, const CustomScanMethods *methods,
							List *private);

/* apply/consumer_nodes.c */
extern void dpp_add_consumer_nodes(DppPlanner *planner, DppNode *node);
extern CustomScan *dpp_make_scan(const Scan *original, const DppScanSpec *spec);

/* remote_sql.c */
extern List *dpp_send_to_remotes(DppPlanner *planner, DppSite *site);
extern bool dpp_can_send(DppSite *site, Expr *conjunct);

/* report.c */
extern DppReason dpp_why_nothing_is_skipped(const DppSite *site, Expr *conjunct);
extern char *dpp_brin_advice(DppSite *site, Expr *conjunct);
extern void dpp_report(DppPlanner *planner, const DppCandidate *candidate, const DppTarget *target,
					   int id);

#endif /* DPP_PLANNER_H */
