/*
 * site.h
 *	  A table's scans in a plan.
 *
 * A "site" is the scans of one table that the query names, with its partitions:
 *
 *	Append						 the site's top
 *	  Seq Scan on sales_jan		 a member
 *	  Sort						 a member
 *		Seq Scan on sales_feb
 *
 * A filter is traced and weighed once for the site, however many members it
 * has.  An expression "on the root" reads the columns of the table that the
 * query names, here "sales".
 */
#ifndef DPP_PLANNER_SITE_H
#define DPP_PLANNER_SITE_H

#include "pg_dpp/consumer.h"
#include "pg_dpp/planner/hidden.h"
#include "pg_dpp/planner/tree.h"

typedef struct DppSite
{
	DppNode *top;	  /* an Append, or else the only member */
	List *members;	  /* each a scan, perhaps under a Sort; see dpp_is_part_of_member() */
	DppNode *example; /* the costliest member */
	Index root;		  /* in the range table */
	Oid relid;
	Cost cost;
	double rows;
	double sequential_rows; /* those of "rows" that DppScans would return */
	double index_rows;		/* those from index and bitmap scans that a DppPrune could test */
	bool has_foreign;
	bool has_sorts;
	bool has_aggregates; /* its members return partial aggregates rather than rows */
	List *quals;		 /* a cache; see dpp_site_quals() */

	/* Filled in by dpp_site_describe(). */
	DppTable *table;
	DppHidden hidden;
	List *links;			  /* see DppHierarchy */
	double bitmap_rows;		  /* those of "rows" that come from BRIN bitmap scans */
	Bitmapset *range_columns; /* by which its index scans could be narrowed */

	/* What the accepted candidates add to it. */
	List *conjuncts;	   /* DppConjunctSpecs */
	bool has_views_keys;   /* see DppPermit */
	bool reorder;		   /* its most promising pieces are to be read first, */
	bool replaces_bitmaps; /* also where a bitmap scan was planned */
	Expr *sort_key;		   /* of a merge at its top whose children are to wait for their turn */
	Cost saving;
	double removed_share; /* of its rows, by all conjuncts together */
} DppSite;

/* site.c */
extern void dpp_sites_find(DppPlanner *planner);
extern bool dpp_is_member(const DppNode *node);
extern DppSite *dpp_whole_site(const DppNode *node);
extern List *dpp_row_limit(const DppNode *node, bool *is_known);
extern bool dpp_core_prunes_site(const DppSite *site);
extern bool dpp_is_brin_bitmap_scan(const Plan *scan);
extern bool dpp_is_worth_replacing(const DppSite *site, const Plan *scan);

/* site_table.c */
extern void dpp_site_describe(DppPlanner *planner, DppSite *site);
extern bool dpp_scans_partial_index(const DppNode *node);
extern List *dpp_site_quals(DppPlanner *planner, DppSite *site);
extern bool dpp_site_may_end_soon(const DppSite *site);
extern bool dpp_site_has_brief_runs(const DppSite *site);
extern DppConsumerSet dpp_site_consumers(const DppSite *site, const Bitmapset *columns);

/* hierarchy.c */
extern Scan *dpp_member_scan(const DppNode *member);
extern AppendRelInfo *dpp_parent_link(const DppPlanner *planner, Index rti);
extern Index dpp_hierarchy_root(const DppPlanner *planner, Index rti);
extern Oid dpp_table_oid(const DppPlanner *planner, Index rti);
extern Oid dpp_member_parent(DppPlanner *planner, const DppNode *member);
extern Expr *dpp_scan_to_root(DppPlanner *planner, Scan *scan, Expr *expr);
extern Expr *dpp_root_to_scan(DppPlanner *planner, Scan *scan, Expr *expr);
extern Expr *dpp_member_to_root(DppPlanner *planner, DppNode *member, Expr *expr);
extern List *dpp_scan_quals(Scan *scan);

/* traits.c */
extern DppTraits dpp_site_traits(DppPlanner *planner, const DppSite *site);

#endif /* DPP_PLANNER_SITE_H */
