/*
 * windows.c
 *	  Carrying a period below a window.
 *
 * A condition on anything but a PARTITION BY column cannot pass a window as it
 * is, since a row's result is computed from its neighbours.  But the window says
 * how far those neighbours can be.  With
 *
 *	sum(level) OVER (ORDER BY seen RANGE interval '2 days' PRECEDING)
 *
 * the rows with "seen >= c" read none from before "c - 2 days", and those with
 * "seen < c" read none from c on.  We call these distances the window's "reach".
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "datatype/timestamp.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "pg_dpp/planner/find.h"
#include "pg_dpp/planner/groups.h"
#include "pg_dpp/planner/legality.h"

/* A reach is in the column's own units, or in microseconds for dates and times. */
#define UNLIMITED PG_INT64_MAX

/* A day has 25 hours when the clocks go back, and some zones have skipped a whole one. */
#define CLOCK_SLACK (2 * USECS_PER_DAY)

/* Timestamps range from 4714 BC to 294276 AD.  Between these two, adding twice this much cannot overflow. */
#define FAR_PAST (-INT64CONST(4000) * 365 * USECS_PER_DAY)
#define FAR_FUTURE (INT64CONST(200000) * 365 * USECS_PER_DAY)
#define MAX_SAFE_OFFSET (INT64CONST(1000) * 365 * USECS_PER_DAY)

typedef struct Reach
{
	int64 down; /* to lower values */
	int64 up;
	bool to_nulls; /* a row with a value may read one without */
} Reach;

/* The window functions that disregard the frame, and which rows they read instead. */
static const struct
{
	Oid function;
	bool reads_earlier;
	bool reads_later;
} frameless[] = {
	{F_ROW_NUMBER, true, false},
	{F_RANK_, true, false},
	{F_DENSE_RANK_, true, false},
	{F_LAG_ANYELEMENT, true, false},
	{F_LEAD_ANYELEMENT, false, true},
	{F_LAG_ANYELEMENT_INT4, true, false},
	{F_LEAD_ANYELEMENT_INT4, false, true},
	{F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE, true, false},
	{F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE, false, true},
};

/* The most days that date_trunc() takes off. */
static const struct
{
	const char *unit;
	int days;
} truncations[] = {
	{"second", 0}, {"minute", 0}, {"hour", 0},	   {"day", 1},
	{"week", 7},   {"month", 31}, {"quarter", 92}, {"year", 366},
};

static bool
is_time(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/* The greatest distance that a constant offset or stride can mean. */
static int64
distance(Node *node)
{
	Const *offset = (Const *) node;

	if (!IsA(node, Const) || offset->constisnull)
		return UNLIMITED;
	if (offset->consttype == INT2OID || offset->consttype == INT4OID)
	{
		int64 integer = dpp_datum_integer(offset->constvalue, offset->constlen);

		return integer >= 0 ? integer : UNLIMITED;
	}
	if (offset->consttype != INTERVALOID)
		return UNLIMITED;

	const Interval *span = DatumGetIntervalP(offset->constvalue);
	int64 days = (int64) span->month * 31 + span->day;
	int64 total;

	if (span->month < 0 || span->day < 0 || span->time < 0 ||
		pg_mul_s64_overflow(days, USECS_PER_DAY, &total) ||
		pg_add_s64_overflow(total, span->time, &total) ||
		pg_add_s64_overflow(total, days > 0 ? CLOCK_SLACK : 0, &total))
		return UNLIMITED;
	return total;
}

/* How far apart two values of "column" can be that give the same value of "bucket". */
static int64
bucket_width(Expr *bucket, Expr *column)
{
	FuncExpr *call = (FuncExpr *) bucket;

	if (!IsA(call, FuncExpr) || call->args == NIL ||
		!equal(list_length(call->args) == 1 ? linitial(call->args) : lsecond(call->args), column))
		return UNLIMITED;

	Const *first = linitial(call->args);

	switch (call->funcid)
	{
		case F_DATE_TIMESTAMP:
		case F_DATE_TIMESTAMPTZ:
			return USECS_PER_DAY + CLOCK_SLACK;
		case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
		case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
			return IsA(lthird(call->args), Const) ? distance((Node *) first) : UNLIMITED;
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
			for (int i = 0; i < lengthof(truncations) && IsA(first, Const) && !first->constisnull;
				 i++)
				if (pg_strcasecmp(TextDatumGetCString(first->constvalue), truncations[i].unit) == 0)
					return truncations[i].days * USECS_PER_DAY + CLOCK_SLACK;
			return UNLIMITED;
		default:
			return UNLIMITED;
	}
}

/* Follows two columns of a node's output down to where one of them is computed. */
static const Plan *
computing_node(const Plan *plan, AttrNumber *a, AttrNumber *b)
{
	for (;;)
	{
		const Plan *child = IsA(plan, Append) ? linitial(((const Append *) plan)->appendplans) :
							IsA(plan, MergeAppend) ?
												linitial(((const MergeAppend *) plan)->mergeplans) :
												plan->lefttree;
		Var *first = (Var *) list_nth_node(TargetEntry, plan->targetlist, *a - 1)->expr;
		Var *second = (Var *) list_nth_node(TargetEntry, plan->targetlist, *b - 1)->expr;

		if (child == NULL || !IsA(first, Var) || !IsA(second, Var) || first->varno != OUTER_VAR ||
			second->varno != OUTER_VAR)
			return plan;
		*a = first->varattno;
		*b = second->varattno;
		plan = child;
	}
}

/* With PARTITION BY date_trunc('day', seen), a row reads only rows within a day of it. */
static int64
partition_width(const DppNode *node, const Var *column)
{
	const WindowAgg *window = (const WindowAgg *) node->plan;
	int64 width = UNLIMITED;

	/* The branches of a UNION ALL could each compute another bucket, and ROLLUP blanks one. */
	for (const DppNode *below = node; below->children != NIL; below = linitial(below->children))
		if ((dpp_is_append(below->plan) && dpp_whole_site(below) == NULL) ||
			(IsA(below->plan, Agg) && ((Agg *) below->plan)->groupingSets != NIL))
			return UNLIMITED;

	for (int i = 0; i < window->partNumCols; i++)
	{
		AttrNumber bucket = window->partColIdx[i];
		AttrNumber own = column->varattno;
		List *targetlist = computing_node(outerPlan(window), &bucket, &own)->targetlist;
		int64 one = bucket_width(list_nth_node(TargetEntry, targetlist, bucket - 1)->expr,
								 list_nth_node(TargetEntry, targetlist, own - 1)->expr);

		width = Min(width, one);
	}
	return width;
}

/* Does the node return its rows, or its groups, in the order of its input? */
static bool
keeps_order(const Plan *plan)
{
	if (IsA(plan, Agg))
		return ((const Agg *) plan)->aggstrategy == AGG_SORTED &&
			   ((const Agg *) plan)->groupingSets == NIL;
	return IsA(plan, Group) || IsA(plan, Unique) || IsA(plan, WindowAgg) ||
		   IsA(plan, SubqueryScan) || (IsA(plan, Result) && outerPlan(plan) != NULL);
}

/* Is it a user's order of a built-in type?  It may share the default one's "=", and go either way. */
static bool
is_rival_order(Oid operator_or_family, Oid type)
{
	return operator_or_family >= FirstNormalObjectId && type < FirstGenbkiObjectId;
}

/* find_direction() for the rows of an index scan, whose index the planner has locked. */
static bool
find_index_direction(const Plan *scan, const Var *output, bool *ascends, bool *nulls_first)
{
	bool is_index_only = IsA(scan, IndexOnlyScan);
	Var *column = (Var *) list_nth_node(TargetEntry, scan->targetlist, output->varattno - 1)->expr;
	DppOrder *order = dpp_order_default(output->vartype, InvalidOid);
	bool is_backward =
		ScanDirectionIsBackward(is_index_only ? ((const IndexOnlyScan *) scan)->indexorderdir :
												((const IndexScan *) scan)->indexorderdir);
	Oid oid = is_index_only ? ((const IndexOnlyScan *) scan)->indexid :
							  ((const IndexScan *) scan)->indexid;

	/* A hypothetical index cannot be opened. */
	if (!IsA(column, Var) || column->varattno <= 0 || order == NULL || !order->is_integer ||
		get_rel_relkind(oid) != RELKIND_INDEX)
		return false;

	Relation index = index_open(oid, NoLock);
	const int16 *keys = index->rd_index->indkey.values;
	int nkeys = IndexRelationGetNumberOfKeyAttributes(index);
	AttrNumber wanted = is_index_only ? keys[column->varattno - 1] : column->varattno;
	int key = 0;

	while (key < nkeys && keys[key] != wanted)
		key++;

	bool is_known = wanted > 0 && key < nkeys && index->rd_opfamily[key] == order->opfamily;

	for (int i = 0; i < key && is_known; i++)
		is_known = index->rd_opfamily[i] == order->opfamily ?
					   index->rd_indoption[i] == index->rd_indoption[key] :
					   !is_rival_order(index->rd_opfamily[i], index->rd_opcintype[i]);
	if (is_known)
	{
		*ascends = ((index->rd_indoption[key] & INDOPTION_DESC) != 0) == is_backward;
		*nulls_first = ((index->rd_indoption[key] & INDOPTION_NULLS_FIRST) != 0) != is_backward;
	}
	index_close(index, NoLock);
	return is_known;
}

/*
 * The direction in which a sort or a merge returns a column.  Returns false if unknown.
 *
 * Under "WHERE x = y", rows sorted by "y, x DESC" come in ascending order of x.  So each
 * earlier sort key that could be equal to the column must go the same way.
 */
static bool
find_sort_direction(const Plan *input, const Var *column, bool *ascends, bool *nulls_first)
{
	const AttrNumber *columns;
	const Oid *operators;
	const bool *nulls;
	int count;

	if (IsA(input, Sort) || IsA(input, IncrementalSort))
	{
		count = ((const Sort *) input)->numCols;
		columns = ((const Sort *) input)->sortColIdx;
		operators = ((const Sort *) input)->sortOperators;
		nulls = ((const Sort *) input)->nullsFirst;
	}
	else if (IsA(input, MergeAppend))
	{
		count = ((const MergeAppend *) input)->numCols;
		columns = ((const MergeAppend *) input)->sortColIdx;
		operators = ((const MergeAppend *) input)->sortOperators;
		nulls = ((const MergeAppend *) input)->nullsFirst;
	}
	else if (IsA(input, GatherMerge))
	{
		count = ((const GatherMerge *) input)->numCols;
		columns = ((const GatherMerge *) input)->sortColIdx;
		operators = ((const GatherMerge *) input)->sortOperators;
		nulls = ((const GatherMerge *) input)->nullsFirst;
		column = (Var *) dpp_through_targetlist((Expr *) column, input->targetlist);
	}
	else
		return false;

	for (int i = 0; i < count && IsA(column, Var); i++)
	{
		int strategy;

		if (columns[i] != column->varattno)
			continue;

		DppOrder *order =
			dpp_order_of_operator(operators[i], column->vartype, InvalidOid, &strategy);

		if (order == NULL || !order->is_integer)
			return false;
		for (int j = 0; j < i; j++)
		{
			int earlier = get_op_opfamily_strategy(operators[j], order->opfamily);
			Oid type;

			op_input_types(operators[j], &type, &type);
			if (earlier != InvalidStrategy ? earlier != strategy || nulls[j] != nulls[i] :
											 is_rival_order(operators[j], type))
				return false;
		}
		*nulls_first = nulls[i];
		*ascends = strategy == BTLessStrategyNumber;
		return true;
	}
	return false;
}

/* Finds whether the window's rows come in ascending order of a column.  Returns false if unknown. */
static bool
find_direction(const WindowAgg *window, const Var *column, bool *ascends, bool *nulls_first)
{
	const Plan *input = outerPlan(window);

	if (window->ordNumCols == 0 || window->ordColIdx[0] != column->varattno)
		return false;

	/* A RANGE with an offset knows its direction, whatever gives the order. */
	Oid in_range = Max(window->startInRangeFunc, window->endInRangeFunc);

	if (OidIsValid(in_range))
	{
		*ascends = window->inRangeAsc;
		*nulls_first = window->inRangeNullsFirst;
		return in_range < FirstGenbkiObjectId;
	}

	while (keeps_order(input) || IsA(input, Append))
	{
		/* All children of an ordered Append have its order. */
		if (IsA(input, Append))
		{
			input = linitial(((const Append *) input)->appendplans);
			continue;
		}
		column = (Var *) list_nth_node(TargetEntry, input->targetlist, column->varattno - 1)->expr;
		input =
			IsA(input, SubqueryScan) ? ((const SubqueryScan *) input)->subplan : outerPlan(input);
		if (!IsA(column, Var) || column->varattno <= 0)
			return false;
	}
	if (IsA(input, IndexScan) || IsA(input, IndexOnlyScan))
		return find_index_direction(input, column, ascends, nulls_first);
	return find_sort_direction(input, column, ascends, nulls_first);
}

/*
 * How far a frame goes back (as "down") and ahead (as "up").  Rows may be any distance apart.
 *
 * An offset of a RANGE counts whichever way it points: "'1 month -30 days' FOLLOWING"
 * goes back in February.  And a frame's end never retreats, so it also depends on
 * earlier rows: a month after 30 January 23:00 is later than one after the next hour.
 */
static Reach
frame_reach(const WindowAgg *window)
{
	int options = window->frameOptions;
	Reach reach = {0, 0};

	if ((options & FRAMEOPTION_RANGE) && (options & FRAMEOPTION_END_OFFSET))
		reach.down = reach.up = distance(window->endOffset);
	else if (options & (FRAMEOPTION_END_UNBOUNDED_FOLLOWING | FRAMEOPTION_END_OFFSET_FOLLOWING))
		reach.up = UNLIMITED;
	if ((options & FRAMEOPTION_RANGE) && (options & FRAMEOPTION_START_OFFSET))
		reach.down = Max(reach.down, distance(window->startOffset));
	else if (options & (FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_START_OFFSET_PRECEDING))
		reach.down = UNLIMITED;
	return reach;
}

/* The same for one function.  A negative offset turns lag() into lead(). */
static Reach
function_reach(const WindowAgg *window, const WindowFunc *call)
{
	if (call->winagg || call->winfnoid == F_FIRST_VALUE || call->winfnoid == F_LAST_VALUE ||
		call->winfnoid == F_NTH_VALUE)
		return frame_reach(window);
	for (int i = 0; i < lengthof(frameless); i++)
		if (frameless[i].function == call->winfnoid &&
			(list_length(call->args) < 2 || distance(lsecond(call->args)) != UNLIMITED))
			return (Reach){frameless[i].reads_earlier ? UNLIMITED : 0,
						   frameless[i].reads_later ? UNLIMITED : 0};
	return (Reach){UNLIMITED, UNLIMITED};
}

/* How far from its own value of a column a row's window functions read. */
static Reach
window_reach(const DppNode *node, const Var *column)
{
	const WindowAgg *window = (const WindowAgg *) node->plan;
	int64 width = partition_width(node, column);
	Reach reach = {0, 0};
	bool ascends;
	bool nulls_first;

	if (!find_direction(window, column, &ascends, &nulls_first))
		return (Reach){width, width};
	foreach_node(WindowFunc, call,
				 dpp_find_nodes((Node *) list_make2(window->plan.targetlist, window->plan.qual),
								T_WindowFunc))
	{
		Reach one = function_reach(window, call);

		reach = (Reach){Max(reach.down, one.down), Max(reach.up, one.up)};
	}
	reach = (Reach){Min(reach.down, width), Min(reach.up, width)};
	reach.to_nulls = (nulls_first ? reach.down : reach.up) == UNLIMITED;
	return ascends ? reach : (Reach){reach.up, reach.down, reach.to_nulls};
}

static Expr *
make_operation(char *name, Expr *left, Expr *right)
{
	return make_op(NULL, list_make2(makeString("pg_catalog"), makeString(name)), (Node *) left,
				   (Node *) right, NULL, -1);
}

/* "column >= value - reach", or the same upwards.  If that overflows, nothing is skipped. */
static Expr *
widened_bound(const DppAtom *atom, bool is_lower, int64 reach)
{
	Expr *value = atom->value;

	if (reach > 0 && is_time(exprType((Node *) atom->term)))
	{
		Interval *span = palloc0(sizeof(Interval));

		span->time = reach;
		value = make_operation(is_lower ? "-" : "+", value,
							   (Expr *) makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval),
												  IntervalPGetDatum(span), false, false));
	}
	else if (reach > 0)
		value = make_operation(is_lower ? "-" : "+", value,
							   (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
												  Int64GetDatum(reach), false, true));

	bool is_strict =
		atom->strategy == BTLessStrategyNumber || atom->strategy == BTGreaterStrategyNumber;

	return make_operation(is_lower ? (is_strict ? ">" : ">=") : (is_strict ? "<" : "<="),
						  atom->term, value);
}

/*
 * A condition for the rows near the end of time that a frame moves towards, or NULL if there is
 * none.  If they all stay, the frame overflows only where it would have; see dpp_frame_may_overflow().
 */
static Expr *
near_end_of_time(const DppNode *node, Var *column)
{
	const WindowAgg *window = (const WindowAgg *) node->plan;

	/* A date can be too late for a timestamp.  A frame reads ahead to it if the rows between are gone. */
	if (column->vartype == DATEOID && dpp_may_be_left(node))
		return NULL;
	if (!(window->frameOptions & FRAMEOPTION_RANGE) || window->ordColIdx[0] != column->varattno ||
		!is_time(column->vartype) ||
		(window->startOffset != NULL && distance(window->startOffset) > MAX_SAFE_OFFSET) ||
		(window->endOffset != NULL && distance(window->endOffset) > MAX_SAFE_OFFSET))
		return NULL;

	Timestamp limit = window->inRangeAsc ? FAR_FUTURE : FAR_PAST;
	bool is_date = column->vartype == DATEOID;

	return make_operation(window->inRangeAsc ? ">" : "<", (Expr *) column,
						  (Expr *) makeConst(column->vartype, -1, InvalidOid,
											 is_date ? sizeof(DateADT) : sizeof(limit),
											 is_date ? DateADTGetDatum(limit / USECS_PER_DAY) :
													   TimestampGetDatum(limit),
											 false, true));
}

/*
 * Restates an expression on a window's input so that it also holds for all rows
 * that the wanted ones read.  Returns the expression itself, with "inference"
 * unchanged, if it is no period on a column with a limited reach.
 */
Expr *
dpp_widen_for_window(const DppNode *window, Expr *expr, DppInference *inference)
{
	Expr *commuted = IsA(expr, OpExpr) ? dpp_rule_commute(expr) : NULL;
	DppGrouping grouping;
	DppAtom atom;

	if (!dpp_grouping(window->plan, &grouping) || dpp_is_function_of_groups(expr, &grouping) ||
		!dpp_atom_parse(commuted != NULL ? commuted : expr, &atom) ||
		atom.kind != DPP_ATOM_COMPARE || atom.outcome != IS_TRUE ||
		atom.strategy == DPP_NOT_EQUAL || !OidIsValid(atom.order->opfamily) ||
		!dpp_reads_only((Node *) atom.term, OUTER_VAR))
		return expr;

	Var *column = linitial(dpp_find_nodes((Node *) atom.term, T_Var));
	int64 width = IsA(atom.term, Var) ? 0 : bucket_width(atom.term, (Expr *) column);
	Oid type = exprType((Node *) atom.term);
	Oid value_type = exprType((Node *) atom.value);

	if (width == UNLIMITED ||
		(dpp_type_is_plain_integer(type) ? !dpp_type_is_plain_integer(value_type) :
										   !is_time(type) || value_type != type))
		return expr;

	/* In "seen::date = c", the day of a row's neighbour may be further off by a day's width. */
	Reach reach = window_reach(window, column);

	if (pg_add_s64_overflow(reach.down, width, &reach.down))
		reach.down = UNLIMITED;
	if (pg_add_s64_overflow(reach.up, width, &reach.up))
		reach.up = UNLIMITED;

	bool has_lower = atom.strategy >= BTEqualStrategyNumber && reach.down != UNLIMITED;
	bool has_upper = atom.strategy <= BTEqualStrategyNumber && reach.up != UNLIMITED;
	List *bounds = NIL;

	if (has_lower)
		bounds = lappend(bounds, widened_bound(&atom, true, reach.down));
	if (has_upper)
		bounds = lappend(bounds, widened_bound(&atom, false, reach.up));
	if (bounds == NIL)
		return expr;

	List *alternatives = list_make1(make_ands_explicit(bounds));

	if (dpp_frame_may_overflow(window->plan))
		alternatives = lappend(alternatives, near_end_of_time(window, column));
	if (llast(alternatives) == NULL)
		return expr;
	*inference = (has_lower && reach.down > 0) || (has_upper && reach.up > 0) ||
						 list_length(alternatives) > 1 ?
					 DPP_WIDER_PERIOD :
					 DPP_WHOLE_FRAMES;
	if (reach.to_nulls)
	{
		NullTest *is_null = makeNode(NullTest);

		is_null->arg = (Expr *) column;
		is_null->nulltesttype = IS_NULL;
		is_null->location = -1;
		alternatives = lappend(alternatives, is_null);
	}
	return list_length(alternatives) == 1 ? linitial(alternatives) : make_orclause(alternatives);
}
