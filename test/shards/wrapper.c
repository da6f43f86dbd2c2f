/*
 * wrapper.c
 *	  A foreign-data wrapper without rows, whose private lists look unlike postgres_fdw's.
 */
#include "postgres.h"

#include "fmgr.h"
#include "foreign/fdwapi.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(empty_handler);

static void
estimate_size(PlannerInfo *root, RelOptInfo *rel, Oid table)
{
	rel->rows = 1;
}

static void
add_paths(PlannerInfo *root, RelOptInfo *rel, Oid table)
{
	ForeignPath *path = makeNode(ForeignPath);

	path->path.pathtype = T_ForeignScan;
	path->path.parent = rel;
	path->path.pathtarget = rel->reltarget;
	path->path.rows = rel->rows;
	add_path(rel, &path->path);
}

/* Both lists start with an empty one, which is a null pointer. */
static ForeignScan *
make_plan(PlannerInfo *root, RelOptInfo *rel, Oid table, ForeignPath *path, List *outputs,
		  List *clauses, Plan *outer)
{
	return make_foreignscan(outputs, NIL, rel->relid, list_make1(NIL), list_make1(NIL), NIL, NIL,
							outer);
}

static void
begin_scan(ForeignScanState *scan, int eflags)
{
}

static TupleTableSlot *
next_row(ForeignScanState *scan)
{
	return ExecClearTuple(scan->ss.ss_ScanTupleSlot);
}

static void
do_nothing(ForeignScanState *scan)
{
}

Datum
empty_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	routine->GetForeignRelSize = estimate_size;
	routine->GetForeignPaths = add_paths;
	routine->GetForeignPlan = make_plan;
	routine->BeginForeignScan = begin_scan;
	routine->IterateForeignScan = next_row;
	routine->ReScanForeignScan = routine->EndForeignScan = do_nothing;
	PG_RETURN_POINTER(routine);
}
