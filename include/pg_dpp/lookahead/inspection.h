/*
 * inspection.h
 *	  What legality.c and exemptions.c share, as they search a statement for what could fail.
 */
#ifndef DPP_LOOKAHEAD_INSPECTION_H
#define DPP_LOOKAHEAD_INSPECTION_H

#include "pg_dpp/lookahead/guess.h"
#include "pg_dpp/rewrite.h"

typedef struct DppInspection
{
	DppPremises *premises;
	int visits;
	int writes;	  /* queries that change or lock rows */
	List *tables; /* the OIDs of all that it names */
	bool is_refused;
	bool starts_with_trigger;
	Query *query;	  /* the one whose range table the Vars refer to */
	bool runs_to_end; /* every plan computes that query's outputs for all of its rows */
} DppInspection;

/* foreign_members.c */
extern bool dpp_needs_foreign_member(Query *query, List *tables);

/* parameters.c */
extern Query *dpp_with_parameter_values(PlannerInfo *root, Query *query);

/* exemptions.c */
extern bool dpp_depends_on_rows(Node *node, void *unused);
extern Node *dpp_any_value_like(Node *node);
extern Node *dpp_with_constants(Node *node, void *unused);
extern Node *dpp_exempt_value(DppInspection *inspection, Node *value, DppRisk allowed);
extern Node *dpp_exempt_key_comparison(DppInspection *inspection, const OpExpr *op);
extern bool dpp_exempt_key_term(DppInspection *inspection, Node *term);
extern bool dpp_exempt_table_term(DppInspection *inspection, Node *term, Node *rest);

#endif /* DPP_LOOKAHEAD_INSPECTION_H */
