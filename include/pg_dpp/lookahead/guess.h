/*
 * guess.h
 *	  Planning only the partitions that a query needs.
 *
 * The server opens, locks and plans each partition that constant conditions on
 * the bare key do not rule out.  For
 *
 *	SELECT ... FROM payments JOIN calendar USING (day) WHERE week = '2024-20'
 *
 * that is all of them.  So just before the server expands "payments", we read
 * "calendar" and lend the server the condition that a user could have written:
 *
 *	payments.day >= '2024-05-13' AND payments.day <= '2024-05-19'
 *
 * A "clue" is something in the query that tells which keys can matter, such as
 * that join.  A "look" evaluates clues under one snapshot and within a budget.
 * A "level" is one partitioned table of a hierarchy.  A "guess" is a set of keys
 * for some levels of one hierarchy, together with the clues that it came from.
 *
 * The plan may run under another snapshot, so the guess travels in it.  When the
 * executor starts, a second look checks that the keys are still within the set,
 * and if they are not, the untouched query is planned again.
 */
#ifndef DPP_LOOKAHEAD_GUESS_H
#define DPP_LOOKAHEAD_GUESS_H

#include "executor/execdesc.h"
#include "nodes/parsenodes.h"
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

#include "pg_dpp/executor/spec.h"
#include "pg_dpp/lookahead.h"

/* Clues are stated in the columns of the hierarchy's root, and so are keys. */
#define DPP_ROOT_VAR 1

/* Rows of a small table.  They are a superset of those that the query uses. */
typedef struct DppSource
{
	Oid relid;
	bool with_children; /* it had none, but may have got one before the planner came to it */
	List *quals;
	List *outputs;
	bool is_exact; /* "quals" has all of the query's conditions on these rows */
	Oid first_by;  /* if valid, only rows whose last output is first by this operator, or NULL */

	/* Other sources, in each of which a row must find a partner. */
	List *partners;
	Expr *link; /* of a partner: compares its outputs with the row that needs it */
} DppSource;

typedef struct DppClue
{
	int kind; /* its position in dpp_clue_kinds */
	char *label;

	/* It reads the root's columns, and the source's outputs as DPP_SOURCE_VAR. */
	Expr *predicate;
	DppSource *source;
	Index source_varno; /* in the query, if the source is a table of its joins */

	/* Only the first "count" rows in this order are wanted. */
	Expr *sort_key;
	bool is_descending;
	bool nulls_first;
	int count;
} DppClue;

/* The keys for which one level was planned; see dpp_keys_pack(). */
typedef struct DppLevelGuess
{
	Oid relid;
	List *keys;
} DppLevelGuess;

typedef struct DppGuess
{
	Oid relid;
	List *clues;
	List *levels;
	int budget; /* in pages */
} DppGuess;

/* What must hold for no plan of a statement to raise an error that another plan would not. */
typedef struct DppPremises
{
	List *values;		/* expressions that read no row, and must not fail */
	List *single_rows;	/* sources that must not have two rows */
	List *whole_tables; /* sources whose outputs must not fail on any row */
	bool calls_users_code;
	bool hides_rows;
	bool needs_all_rows;	/* to be fetched, as its outputs can fail */
	bool needs_serial_plan; /* as a Gather could run a subquery of its outputs too soon */

	/* Functions of a table's partition key that must not fail within its planned bounds. */
	List *terms;
	List *term_tables; /* an OID for each */
} DppPremises;

/* All that a plan needs to check its guesses, and to do without them. */
typedef struct DppStatement
{
	Query *query;
	int options;
	bool had_params;
	int hash;				  /* of its text */
	TransactionId planned_at; /* see dpp_current_bound() */
	DppPremises *premises;
	List *guesses;
} DppStatement;

/* legality.c */
extern bool dpp_collation_is_loose(Oid collation);
extern bool dpp_guess_is_legal(PlannerInfo *root, Query *query, int options, DppPremises *premises);

/* surroundings.c */
extern bool dpp_surroundings_allow_guess(const Query *query, int options);
extern bool dpp_starts_with_trigger(const Query *query, bool is_in_cte);
extern bool dpp_is_binding_unnamed_portal(void);
extern bool dpp_caller_may_stop_early(const QueryDesc *query);
extern bool dpp_runs_as_cursor(const QueryDesc *query, const DppStatement *statement, int eflags);

/* foreign_members.c */
extern void dpp_foreign_members_init(void);

/* columns.c */
extern void dpp_check_column_types(Query *query);

/* starts.c */
extern bool dpp_calls_forbidden_function(Node *node, void *unused);
extern bool dpp_plan_may_not_start(const PlannedStmt *stmt, bool has_empty_guess);

/* node.c */
extern void dpp_guess_node_init(void);
extern void dpp_guesses_attach(PlannedStmt *stmt, const DppStatement *statement, List *omissions);
extern DppStatement *dpp_guesses_of(const PlannedStmt *stmt);
extern void dpp_guesses_report(EState *estate);

/* check.c */
extern void dpp_check_init(void);

/* definitions.c */
extern bool dpp_definitions_predate(const PlannedStmt *stmt, TransactionId planned_at,
									Snapshot snapshot);

/* late_locks.c */
extern bool dpp_snapshot_is_unused(Snapshot snapshot);
extern void dpp_snapshot_mark_used(Snapshot snapshot);
extern void dpp_catch_up_with_locks(QueryDesc *query, const PlannedStmt *replaced,
									uint64 invalidations);

/* failures.c */
extern int dpp_statement_hash(const Query *query, const char *text);
extern bool dpp_guessing_pays(int hash);
extern void dpp_note_check(int hash, bool held);
extern void dpp_make_plan_replaceable(PlannedStmt *stmt, int hash);

/* lookahead.c */
extern PlannedStmt *dpp_plan_again(const DppStatement *statement, const char *text,
								   ParamListInfo params, bool may_guess);

#endif /* DPP_LOOKAHEAD_GUESS_H */
