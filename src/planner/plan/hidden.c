/*
 * hidden.c
 *	  Noting, while the server plans, which tables hide rows.  See hidden.h.
 *
 * The finished plan's range table has copies of the entries that the planner
 * worked with.  A copy shares its "eref" with the original, and we know it by that.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/planner/hidden.h"
#include "pg_dpp/rewrite.h"

/* A condition is checked for being a repetition of a policy only while the list is this short. */
#define MAX_COMPARED 32

/* More conditions hide rows than any list holds, so there can be no second run. */
#define UNKNOWN_QUALS PG_INT32_MAX

/* A table that the query names, or a security-barrier view. */
typedef struct Scanned
{
	PlannerInfo *root; /* of a view: that of its own query */
	const Alias *eref; /* NULL for a view */
	Index varno;
	List *policies;		/* a list of conditions for each security level */
	List *restrictions; /* a copy, as a later hook may shorten the planner's list, or free it */
	bool has_other_policies;
	bool has_masking_column;
	bool is_written_through_barrier;
	bool may_be_left_by_barrier;
	RangeTblEntry *union_view; /* of a table: the view of which it is a whole branch */
} Scanned;

/* The entry of the table or UNION ALL of which a relation is a part, or NULL. */
static RangeTblEntry *
parent_entry(const PlannerInfo *root, Index *rti)
{
	if (root->append_rel_array == NULL || root->append_rel_array[*rti] == NULL)
		return NULL;
	*rti = root->append_rel_array[*rti]->parent_relid;
	return root->simple_rte_array[*rti];
}

/*
 * The security-barrier view that a relation stands for, or NULL.  A view that is a UNION ALL
 * has been taken apart, and each branch stands for it.  One without a WHERE has become a bare
 * table, and may still hide values, as in "SELECT CASE WHEN is_public THEN salary END".
 */
static RangeTblEntry *
barrier_of(const PlannerInfo *root, Index rti)
{
	for (RangeTblEntry *rte = root->simple_rte_array[rti]; rte != NULL;
		 rte = parent_entry(root, &rti))
		if (rte->security_barrier)
			return rte;
	return NULL;
}

/*
 * In "staff JOIN ids USING (id)", where the view "ids" reads "staff" as its owner, the
 * server may scan the table once.  If it keeps the view's entry, the policies of the
 * other are mere conditions of that scan.
 */
static bool
has_other_policies(const PlannerInfo *root, const RangeTblEntry *rte)
{
	if (root->qual_security_level == 0)
		return false;
	for (int rti = 1; rti < root->simple_rel_array_size; rti++)
	{
		if (root->simple_rel_array[rti] != NULL || rti > list_length(root->parse->rtable))
			continue;

		const RangeTblEntry *removed = rt_fetch(rti, root->parse->rtable);

		if (removed->relid == rte->relid && removed->securityQuals != NIL)
			return true;
	}
	return false;
}

/*
 * An UPDATE through a view that only masks a column gets no security qual.  But the
 * view's entry stays in the range table, for the check of its privileges.  A rule of the
 * table copies both entries into its action, even into a SELECT or the source of an INSERT.
 */
static bool
writes_through_barrier(const PlannerInfo *root)
{
	bool is_of_write = root->parse->resultRelation != 0;
	bool found = false;

	for (const PlannerInfo *level = root; level != NULL; level = level->parent_root)
		is_of_write |= level->parse->querySource != QSRC_ORIGINAL;
	foreach_node(RangeTblEntry, rte, is_of_write ? root->parse->rtable : NIL)
	{
		if (rte->rtekind != RTE_RELATION || rte->relkind != RELKIND_VIEW)
			continue;

		Relation view = table_open(rte->relid, NoLock);

		found |= RelationIsSecurityView(view);
		table_close(view, NoLock);
	}
	return found;
}

/*
 * A role may be granted only a virtual column such as "CASE WHEN is_public THEN salary END".
 * The planner has put in its expression, which reads columns that the role may not.
 */
static bool
has_masking_column(const RangeTblEntry *rte)
{
	Relation table = table_open(rte->relid, NoLock);
	TupleDesc desc = RelationGetDescr(table);
	bool found = false;

	for (int i = 0; i < desc->natts && dpp_has_virtual_columns(desc) && !found; i++)
	{
		HeapTuple row = TupleDescAttr(desc, i)->attgenerated != '\0' ?
							SearchSysCacheAttNum(rte->relid, (int16) (i + 1)) :
							NULL;

		if (row == NULL)
			continue;
		found = !heap_attisnull(row, Anum_pg_attribute_attacl, NULL);
		ReleaseSysCache(row);
	}
	table_close(table, NoLock);
	return found;
}

/*
 * A security-barrier view that is written through, or is a UNION ALL, leaves the subqueries
 * of its columns and conditions to the query that uses it.  "EXISTS (SELECT FROM cases ...)
 * AS is_flagged" can even become a join there.  Nothing tells their tables from the
 * user's own, since an invoker's view or an inlined function reads them with the user's rights.
 *
 * The subqueries of an INSERT can read its target's masking columns, though that is not scanned.
 */
static bool
may_be_left_by_barrier(const PlannerInfo *root, const RelOptInfo *rel)
{
	bool found = false;

	if (rel->relid == root->parse->resultRelation)
		return false;
	for (const PlannerInfo *level = root; level != NULL && !found; level = level->parent_root)
	{
		const Query *query = level->parse;

		found = writes_through_barrier(level) ||
				(query->commandType == CMD_INSERT && level != root &&
				 has_masking_column(rt_fetch(query->resultRelation, query->rtable)));
		foreach_node(RangeTblEntry, rte, level != root ? level->parse->rtable : NIL)
			found |= rte->security_barrier && rte->inh;
	}
	return found;
}

/* Returns "scanned" with a note on one more relation, if it needs one. */
List *
dpp_note_scanned(List *scanned, PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *rte)
{
	Index rti = rel->relid;
	const RangeTblEntry *parent = parent_entry(root, &rti);
	Scanned note;

	if (rte->rtekind == RTE_SUBQUERY && rel->subroot != NULL &&
		barrier_of(root, rel->relid) != NULL)
		note = (Scanned){.root = rel->subroot};
	else if (rte->rtekind == RTE_RELATION && (parent == NULL || parent->rtekind != RTE_RELATION))
		note = (Scanned){.root = root,
						 .eref = rte->eref,
						 .varno = rel->relid,
						 .policies = rte->securityQuals,
						 .restrictions = list_copy(rel->baserestrictinfo),
						 .has_other_policies = has_other_policies(root, rte),
						 .has_masking_column = has_masking_column(rte),
						 .is_written_through_barrier = rel->relid == root->parse->resultRelation &&
													   writes_through_barrier(root),
						 .may_be_left_by_barrier = may_be_left_by_barrier(root, rel),
						 .union_view = barrier_of(root, rel->relid)};
	else
		return scanned;
	return lappend(scanned, memcpy(palloc(sizeof(Scanned)), &note, sizeof(Scanned)));
}

/*
 * May the columns of a security-barrier view, or a column that masks others, have been put
 * into the statement's own conditions?  Nothing then tells their parts from the user's.
 */
bool
dpp_has_merged_mask(List *scanned)
{
	foreach_ptr(Scanned, note, scanned)
		if (note->is_written_through_barrier || note->may_be_left_by_barrier ||
			note->has_masking_column)
			return true;
	return false;
}

/* Does the statement read or write through a security-barrier view, or have a column that masks others? */
bool
dpp_has_barrier(List *scanned)
{
	foreach_ptr(Scanned, note, scanned)
		if (note->eref == NULL || note->union_view != NULL)
			return true;
	return dpp_has_merged_mask(scanned);
}

/* Is a query the other one, or a subquery of it? */
static bool
is_within(const PlannerInfo *root, const PlannerInfo *other)
{
	while (root != NULL && root != other)
		root = root->parent_root;
	return root != NULL;
}

/* The views whose query is the given one, or has it as a subquery. */
static List *
enclosing_views(List *scanned, const PlannerInfo *root)
{
	List *views = NIL;

	foreach_ptr(Scanned, view, root->parent_root != NULL ? scanned : NIL)
		if (view->eref == NULL && is_within(root, view->root))
			views = lappend(views, view->root);
	return views;
}

/* Is the query part of a subquery of the conditions that reads a column of their row? */
static bool
is_run_for_each_row(const PlannerInfo *root, List *conditions)
{
	foreach_node(SubPlan, subplan, dpp_find_nodes((Node *) conditions, T_SubPlan))
		if (subplan->parParam != NIL &&
			is_within(root, list_nth(root->glob->subroots, subplan->plan_id - 1)))
			return true;
	return false;
}

/*
 * Is the query part of a policy, and run with the values of each row that the policy judges?  In
 *
 *	USING (EXISTS (SELECT FROM bands WHERE low >= staff.salary AND who = current_user))
 *
 * the number of bands that a filter removed would tell a hidden salary.  A write has further
 * copies of the policy among its checks.
 */
static bool
judges_rows(List *scanned, const PlannerInfo *root)
{
	List *conditions = NIL;

	for (const PlannerInfo *level = root->parent_root; level != NULL; level = level->parent_root)
		conditions = list_concat(conditions, level->parse->withCheckOptions);
	foreach_ptr(Scanned, table, root->parent_root != NULL ? scanned : NIL)
	{
		conditions = list_concat(conditions, table->policies);
		foreach_node(RestrictInfo, restriction,
					 table->has_other_policies ? table->restrictions : NIL)
			conditions = lappend(conditions, restriction->clause);
	}
	return is_run_for_each_row(root, conditions);
}

static void
add_qual(DppHidden *hidden, Expr *qual, const Scanned *table, Index varno)
{
	qual = dpp_with_varno(qual, (int) table->varno, (int) varno);
	fix_opfuncids((Node *) qual);
	if (list_length(hidden->quals) > MAX_COMPARED || !list_member(hidden->quals, qual))
		hidden->quals = lappend(hidden->quals, qual);
}

/*
 * The policies are taken as they were written.  The planner turns "tenant = $1"
 * and a user's "tenant = 7" into the latter and a test of "$1 = 7", which may lie
 * far above the scan.  Inside a view, any condition may be the one that hides a row.
 *
 * Returns false if one is left out, since it reads another table through LATERAL.
 */
static bool
add_quals(DppHidden *hidden, const Scanned *table, Index varno)
{
	bool has_all = true;

	foreach_ptr(List, level, table->policies)
		foreach_ptr(Expr, qual, level)
			add_qual(hidden, qual, table, varno);
	hidden->nhiding = list_length(hidden->quals);
	foreach_node(RestrictInfo, restriction, table->restrictions)
	{
		if (bms_is_subset(restriction->clause_relids, bms_make_singleton((int) table->varno)))
			add_qual(hidden, restriction->clause, table, varno);
		else
			has_all = false;
	}
	if (hidden->views != NIL)
		hidden->nhiding = has_all ? list_length(hidden->quals) : UNKNOWN_QUALS;
	return has_all;
}

/* What is hidden in the table of an entry of the finished plan.  Its quals get the given varno. */
DppHidden
dpp_find_hidden(List *scanned, const RangeTblEntry *rte, Index varno)
{
	foreach_ptr(Scanned, table, scanned)
	{
		if (table->eref != rte->eref)
			continue;

		DppHidden hidden = {.has_policies = table->policies != NIL || table->has_other_policies ||
											table->has_masking_column ||
											table->is_written_through_barrier,
							.gets_hidden_values = judges_rows(scanned, table->root),
							.views = enclosing_views(scanned, table->root)};

		if (table->union_view != NULL)
			hidden.views = lappend(hidden.views, table->union_view);
		if (table->may_be_left_by_barrier && hidden.views == NIL)
		{
			hidden.views = list_make1(table);
			hidden.nhiding = UNKNOWN_QUALS;
		}
		else if (table->has_other_policies || table->has_masking_column)
			hidden.nhiding = UNKNOWN_QUALS;
		else if (dpp_hides_rows(&hidden))
			add_quals(&hidden, table, varno);
		return hidden;
	}

	/* Another extension planned it.  Take it to be alone in a view of unknown conditions. */
	return (DppHidden){.views = list_make1((void *) rte), .nhiding = UNKNOWN_QUALS};
}

/* Finds all conditions on a table alone, also those that its scans no longer show. */
bool
dpp_find_all_quals(List *scanned, const RangeTblEntry *rte, Index varno, List **quals)
{
	DppHidden all = {0};

	foreach_ptr(Scanned, table, scanned)
	{
		if (table->eref != rte->eref)
			continue;

		bool has_all = add_quals(&all, table, varno);

		*quals = all.quals;
		return has_all;
	}
	return false;
}
