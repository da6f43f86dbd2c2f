/*
 * rewrite.h
 *	  Deriving conjuncts from predicates.
 *
 * An expression that reads no column of the filtered table is a "value".  One
 * that does is a "term".  An "atom" tests one term against values, or tests a
 * value alone.  A conjunct in normal form is an AND/OR tree of atoms, each
 * under a BooleanTest, so that it is never NULL and contains no NOT.
 *
 * In a join's condition, the other side's columns are values too.  They are
 * told apart by their varno, DPP_SOURCE_VAR.
 */
#ifndef DPP_REWRITE_H
#define DPP_REWRITE_H

#include "access/tupdesc.h"
#include "nodes/primnodes.h"

#include "pg_dpp/match.h"
#include "pg_dpp/valueset.h"

#define DPP_SOURCE_VAR INNER_VAR

/*
 * What may happen if an expression runs where the stock server would not run
 * it, from harmless to forbidden.  Everything but NONE can fail.
 */
typedef enum DppRisk
{
	DPP_RISK_NONE,	  /* it cannot fail */
	DPP_RISK_CAUGHT,  /* its error may be caught on the spot, so it may run for each row */
	DPP_RISK_BUILTIN, /* any other built-in code, which needs a subtransaction */
	DPP_RISK_USER,	  /* it may run code that a user wrote */
	DPP_RISK_NEVER,	  /* it has side effects, or is no plain expression */
} DppRisk;

typedef enum DppAtomKind
{
	DPP_ATOM_GUARD,	  /* value */
	DPP_ATOM_COMPARE, /* term op value */
	DPP_ATOM_ANY,	  /* term op ANY (value) */
	DPP_ATOM_ALL,	  /* term op ALL (value) */
	DPP_ATOM_NULL,	  /* term IS NULL */
	DPP_ATOM_TRUTH,	  /* term */
	DPP_ATOM_RANGE,	  /* term <@ value */
	DPP_ATOM_PREFIX,  /* starts_with(term, value) */
	DPP_ATOM_LIKE,	  /* term LIKE value */
	DPP_ATOM_MATCH,	  /* term passes a filter */
	DPP_ATOM_TUPLES,  /* a row of terms passes a filter */
} DppAtomKind;

typedef struct DppAtom
{
	DppAtomKind kind;
	BoolTestType outcome;
	Expr *term;
	Expr *value;
	DppOrder *order;
	int strategy;
} DppAtom;

typedef struct DppRule
{
	const char *name;
	NodeTag applies_to; /* T_Invalid for any node */
	Expr *(*apply)(Expr *expr);
} DppRule;

/* risk.c */
extern DppRisk dpp_expression_risk(Node *node);
extern bool dpp_lacks_right(Node *node, void *unused);
extern bool dpp_is_users_member(Oid opno, Oid family);
extern Oid dpp_sorting_family(Oid opno);
extern bool dpp_type_compares_by_parts(Oid type);
extern bool dpp_comparison_may_fail(Oid opno);
extern DppRisk dpp_node_risk(Node *node);
extern bool dpp_has_volatile_aggregate(Node *node, void *unused);
extern bool dpp_is_parallel_safe(Node *expr);

/* session.c */
extern bool dpp_is_zone_name(const char *name);
extern bool dpp_depends_on_session(Expr *expr);
extern bool dpp_depends_on_settings(Expr *expr);
extern bool dpp_may_load_expressions(int cache, Oid relid, AttrNumber column);

/* try.c */
extern bool dpp_try(DppRisk risk, void (*work)(void *arg), void *arg);

/* undo.c */
struct PlanState;
extern void dpp_undo_init(void);
extern void dpp_note_if_async(struct PlanState *node);
extern Size dpp_deferred_event_bytes(void);
extern bool dpp_can_undo(DppRisk risk);

/* expression.c */
extern bool dpp_reads_row(Node *node);
extern bool dpp_omits_arguments(Node *node, bool only_of_users);
extern List *dpp_find_nodes(Node *node, NodeTag tag);
extern Bitmapset *dpp_columns_read(Node *node);
extern bool dpp_reads_whole_row(Node *node);
extern Bitmapset *dpp_exec_params(Node *node);
extern Oid dpp_called_function(Expr *expr, List **args);
extern Expr *dpp_strip_relabel(Expr *expr);
extern Expr *dpp_replace_nodes(Expr *expr, NodeTag tag, Expr *(*replace)(Expr *node, void *arg),
							   void *arg);
extern AttrNumber dpp_same_column(TupleDesc from, AttrNumber column, TupleDesc to);
extern Expr *dpp_translate_columns(Expr *expr, TupleDesc from, TupleDesc to, int varno);
extern Expr *dpp_through_targetlist(Expr *expr, List *targetlist);
extern Expr *dpp_with_varno(Expr *expr, int from, int to);
extern bool dpp_reads_only(Node *expr, int varno);
extern Expr *dpp_make_test(Expr *arg, BoolTestType outcome);
extern Expr *dpp_make_comparison(Oid opno, Expr *left, Expr *right, Oid collation);
extern char *dpp_deparse(Expr *expr, List *context, bool qualify);

/* atom.c */
extern bool dpp_atom_parse(Expr *expr, DppAtom *atom);
extern List *dpp_atoms(Expr *conjunct);

/* rules.c, conditionals.c, comparisons.c */
extern const DppRule dpp_rules[];
extern bool dpp_outcome_holds(BoolTestType outcome, bool value, bool isnull);
extern bool dpp_compares_local_times(const Node *node);
extern bool dpp_equates_local_date(const Node *node);
extern Expr *dpp_rule_simplify_logic(Expr *expr);
extern Expr *dpp_rule_coalesce(Expr *expr);
extern Expr *dpp_rule_nullif(Expr *expr);
extern Expr *dpp_rule_simple_case(Expr *expr);
extern Expr *dpp_rule_greatest(Expr *expr);
extern Expr *dpp_rule_compare_greatest(Expr *expr);
extern Expr *dpp_rule_distinct(Expr *expr);
extern Expr *dpp_rule_orafce(Expr *expr);
extern Expr *dpp_rule_lift_case(Expr *expr);
extern Expr *dpp_rule_row_comparison(Expr *expr);
extern Expr *dpp_rule_commute(Expr *expr);
extern Expr *dpp_rule_common_type(Expr *expr);
extern Expr *dpp_rule_widened_integer(Expr *expr);
extern Expr *dpp_rule_spell_out_list(Expr *expr);

/* rewriter.c */
extern Expr *dpp_derive(Expr *predicate, BoolTestType outcome, List *opaque);
extern Expr *dpp_weaken(Expr *conjunct, bool (*keep)(const DppAtom *atom, void *arg), void *arg);

#endif /* DPP_REWRITE_H */
