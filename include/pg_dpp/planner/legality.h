/*
 * legality.h
 *	  Whether a filter may be placed.
 */
#ifndef DPP_PLANNER_LEGALITY_H
#define DPP_PLANNER_LEGALITY_H

#include "pg_dpp/planner/producer.h"

/* The answer for one target.  If there is no obstacle, the rest says on which terms. */
typedef struct DppPermit
{
	DppReason obstacle;
	int uses;			 /* DppFilterUse flags */
	bool is_late;		 /* the target may have returned rows before the filters come */
	bool needs_first;	 /* the filters must be there before the target starts */
	bool is_replayed;	 /* rows that passed may be returned again in a later run */
	bool widens_reads;	 /* the plan must not run under SERIALIZABLE */
	bool has_views_keys; /* a security-barrier view hides them, so no other conjunct may follow */
	List *gates;		 /* the DppHops whose child needs a DppGate above it */
	List *builds_first;	 /* the hash joins that must not look for a probe row first */
} DppPermit;

extern DppPermit dpp_check_legality(DppPlanner *planner, const DppTarget *target,
									const DppOption *option);

/* unread_rows.c */
extern bool dpp_is_read_whole(const DppNode *node);
extern bool dpp_may_be_left(const DppNode *node);

/* ties.c */
extern bool dpp_may_shuffle_site(DppPlanner *planner, const DppSite *site);

/* merges.c */
extern Expr *dpp_key_for_delayed_merge(DppPlanner *planner, DppSite *site);

/* The rules; for legality.c alone. */
typedef struct DppInquiry
{
	DppPlanner *planner;
	const DppCandidate *candidate;
	const DppTarget *target;
	List *ways;
	DppPermit *permit;
} DppInquiry;

/* routes.c */
extern bool dpp_keeps_rows(const Plan *plan);
extern bool dpp_keeps_order(const DppTarget *target);
extern DppNode *dpp_find_reordering(const DppTarget *target);
extern DppNode *dpp_other_input(const DppNode *node, const DppNode *child);
extern bool dpp_may_invent_rows(const DppCandidate *candidate, const DppHop *route);
extern DppReason dpp_rule_route(const DppInquiry *inquiry);

/* timing.c */
extern bool dpp_start_is_visible(DppPlanner *planner, DppNode *node);
extern DppTraits dpp_start_traits(DppPlanner *planner, const DppCandidate *candidate);
extern bool dpp_may_only_peek(const DppNode *node, const DppNode *child);
extern bool dpp_filters_peek(const DppInquiry *inquiry);
extern DppReason dpp_rule_order(const DppInquiry *inquiry);
extern DppReason dpp_rule_predicate_locks(const DppInquiry *inquiry);
extern DppReason dpp_rule_first_side(const DppInquiry *inquiry);

/* unread_rows.c */
extern bool dpp_exhausts_input(const Plan *plan);
extern bool dpp_is_read_to_end(const DppNode *node, bool by_top);
extern bool dpp_reads_ahead(const DppNode *node);
extern DppReason dpp_rule_unread_rows(const DppInquiry *inquiry);

/* ties.c */
extern bool dpp_settles_order(const Plan *plan);
extern DppReason dpp_rule_first_match(const DppInquiry *inquiry);

/* kept_rows.c */
extern DppReason dpp_rule_kept_rows(const DppInquiry *inquiry);

#endif /* DPP_PLANNER_LEGALITY_H */
