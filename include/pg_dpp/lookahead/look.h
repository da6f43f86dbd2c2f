/*
 * look.h
 *	  Finding out which keys a query needs, under one snapshot and within a budget.
 *
 * The planner and the check do this with the same code.  See guess.h.
 */
#ifndef DPP_LOOKAHEAD_LOOK_H
#define DPP_LOOKAHEAD_LOOK_H

#include "partitioning/partdefs.h"
#include "utils/relcache.h"

#include "pg_dpp/lookahead/guess.h"
#include "pg_dpp/region.h"

/* Handling one row takes about this share of the time of scanning a page. */
#define DPP_ROW_COST (1.0 / 16)

typedef struct DppLook
{
	Oid root;
	Snapshot snapshot;
	DppScope *scope;
	double budget;			 /* in pages */
	const PlannedStmt *plan; /* that is being checked, or NULL while planning */
	List *findings;			 /* see look.c */
} DppLook;

/* The rows of a source. */
typedef struct DppRows
{
	TupleTableSlot *slot;
	List *tuples; /* minimal ones */
} DppRows;

/* The column of a level's partition key by which it is pruned: the first. */
typedef struct DppKey
{
	Relation level;
	Expr *expr;
	DppOrder *order;
} DppKey;

/* Returns false if it wants no more rows. */
typedef bool (*DppRowVisitor)(TupleTableSlot *row, void *arg);

/* look.c */
extern DppLook *dpp_look_begin(Oid root, Snapshot snapshot, ParamListInfo params);
extern void dpp_look_end(DppLook *look);
extern bool dpp_look_spend(DppLook *look, double pages);
extern DppRegion *dpp_look_at_clues(DppLook *look, List *clues, const DppKey *key, List **useful);
extern DppFormula *dpp_look_compile(DppLook *look, Expr *predicate, const DppKey *key);

/* read.c */
extern bool dpp_may_read(Relation table, Node *expressions);
extern bool dpp_read_table(DppLook *look, Relation table, List *quals, bool may_stop,
						   DppRowVisitor visit, void *arg);

/* source.c */
extern bool dpp_can_evaluate(Node *expr);
extern DppSource *dpp_source_make(const RangeTblEntry *rte, List *quals);
extern DppSource *dpp_source_of_subquery(const Query *subquery);
extern DppRows *dpp_source_read(DppLook *look, const DppSource *source, int max_rows);
extern DppRegion *dpp_region_of_values(DppFormula *formula);
extern DppRegion *dpp_region_of_rows(DppLook *look, DppFormula *formula, const DppRows *rows);

/* keys.c */
extern bool dpp_key_describe(Relation root, Relation level, DppKey *key);
extern DppSet *dpp_keys_needed(DppLook *look, const DppKey *key, DppRegion *region);
extern bool dpp_may_load_partitions(Relation level);
extern bool dpp_bounds_predate(Relation level, Snapshot snapshot);
extern bool dpp_term_is_defined(DppLook *look, const DppKey *key, const DppSet *keys, Expr *expr);

/* condition.c */
extern DppSet *dpp_keys_of_type(const DppKey *key, DppSet *keys);
extern DppSet *dpp_keys_simplify(const DppKey *key, const DppSet *keys);
extern Expr *dpp_keys_condition(const DppKey *key, const DppSet *keys);
extern Bitmapset *dpp_partitions_for(const DppKey *key, PartitionDesc desc, const DppSet *keys);
extern List *dpp_keys_pack(const DppSet *keys);
extern DppSet *dpp_keys_unpack(DppOrder *order, List *packed);

/* premises.c */
extern bool dpp_premises_hold(DppLook *look, const DppPremises *premises);

#endif /* DPP_LOOKAHEAD_LOOK_H */
