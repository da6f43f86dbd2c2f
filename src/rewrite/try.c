/*
 * try.c
 *	  Running code that the stock server might never have run.
 *
 * In
 *
 *	   SELECT ... WHERE CASE WHEN fare >= 0 THEN day = 12 ELSE day = 100 / $1 END
 *
 * pg_dpp computes 100 / $1 to learn which partitions it needs.  If $1 is zero
 * and no fare is negative, the stock server answers the query, and so must we.
 * So a failure only means that nothing is known.  The query fails later if the
 * stock server would.
 *
 * This is the only file that catches errors.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "pg_dpp/compat.h"
#include "pg_dpp/rewrite.h"

/* Tells the errors that the work raised from those that merely surfaced while it ran. */
typedef struct Witness
{
	ErrorContextCallback callback;
	uint32 holdoff; /* InterruptHoldoffCount when the work began */
	volatile int code;
} Witness;

/*
 * Any CHECK_FOR_INTERRUPTS(), even one in fetching a TOASTed argument, can make
 * the leader rethrow a worker's error, which may have any SQLSTATE.  If that
 * were swallowed, the leader would wait for the worker for ever.  The server
 * throws such an error with interrupts held, and without calling the context
 * callbacks that were added after the workers were set up.  So we never note it.
 */
static void
note_error(void *arg)
{
	Witness *witness = arg;

	witness->code = InterruptHoldoffCount == witness->holdoff ? geterrcode() : 0;
}

/* Calls the work under a witness.  The caller's PG_END_TRY() takes the callback off the stack. */
static inline void
call_witnessed(Witness *witness, void (*work)(void *arg), void *arg)
{
	witness->callback = (ErrorContextCallback){
		.previous = error_context_stack, .callback = note_error, .arg = witness};
	error_context_stack = &witness->callback;
	work(arg);
}

/* Copies the current error into a context of its own, as FreeErrorData() leaves some strings behind. */
static ErrorData *
copy_error(void)
{
	MemoryContext old = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "pg_dpp error", ALLOCSET_SMALL_SIZES));
	ErrorData *error = CopyErrorData();

	MemoryContextSwitchTo(old);
	return error;
}

/*
 * Is the current error how a function of class DPP_RISK_CAUGHT rejects its arguments?  A
 * setting that may not be read has the same code as a TOAST file that may not be.  to_char()
 * may find no conversion for the month names of lc_time, and an abbreviation may have lost its zone.
 */
static bool
is_caused_by_arguments(int code)
{
	if (code == ERRCODE_INSUFFICIENT_PRIVILEGE)
	{
		ErrorData *error = copy_error();
		int cause = error->saved_errno;

		MemoryContextDelete(error->assoc_context);
		return cause != EPERM && cause != EACCES && cause != EROFS;
	}
	return ERRCODE_TO_CATEGORY(code) == ERRCODE_DATA_EXCEPTION || code == ERRCODE_SYNTAX_ERROR ||
		   code == ERRCODE_UNDEFINED_OBJECT || code == ERRCODE_DATATYPE_MISMATCH ||
		   code == ERRCODE_INDETERMINATE_COLLATION || code == ERRCODE_FEATURE_NOT_SUPPORTED ||
		   code == ERRCODE_PROGRAM_LIMIT_EXCEEDED || code == ERRCODE_UNDEFINED_FUNCTION ||
		   code == ERRCODE_CONFIG_FILE_ERROR;
}

/*
 * Is the error about the session or the server, such as a cancel or a recovery conflict?  A
 * RAISE can have any code, and is the function's own unless it may be passing on a cancel.
 */
static bool
must_reach_user(const ErrorData *error)
{
	int code = error->sqlerrcode;

	if (ERRCODE_TO_CATEGORY(code) == ERRCODE_OPERATOR_INTERVENTION)
		return true;
	if (error->funcname != NULL && strcmp(error->funcname, "exec_stmt_raise") == 0)
		return false;
	return ERRCODE_TO_CATEGORY(code) == ERRCODE_TRANSACTION_ROLLBACK ||
		   ERRCODE_TO_CATEGORY(code) == ERRCODE_INSUFFICIENT_RESOURCES ||
		   code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_IO_ERROR ||
		   code == ERRCODE_DATA_CORRUPTED || code == ERRCODE_INDEX_CORRUPTED;
}

/* Nothing is cleaned up after the error, as the functions of this class hold nothing. */
static bool
try_on_the_spot(void (*work)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner PG_USED_FOR_ASSERTS_ONLY = CurrentResourceOwner;
	Witness witness = {.holdoff = InterruptHoldoffCount};
	volatile bool succeeded = true;

	errno = 0;
	PG_TRY();
	{
		call_witnessed(&witness, work, arg);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		if (geterrcode() != witness.code || !is_caused_by_arguments(witness.code))
			PG_RE_THROW();
		FlushErrorState();
		InterruptHoldoffCount = witness.holdoff;
		succeeded = false;
	}
	PG_END_TRY();
	Assert(CurrentResourceOwner == owner);
	return succeeded;
}

/* What a rollback does not leave as it was. */
typedef struct Saved
{
	ProgressCommandType
		command; /* the progress report of a COPY that runs the query, which it ends */
	Oid target;
	int flags; /* the use of a temporary table, which would rule out PREPARE TRANSACTION */
} Saved;

static void
roll_back(Saved saved)
{
	volatile PgBackendStatus *status = MyBEEntry;

	RollbackAndReleaseCurrentSubTransaction();
	MyXactFlags &= saved.flags | ~XACT_FLAGS_ACCESSEDTEMPNAMESPACE;
	PGSTAT_BEGIN_WRITE_ACTIVITY(status);
	status->st_progress_command = saved.command;
	status->st_progress_command_target = saved.target;
	PGSTAT_END_WRITE_ACTIVITY(status);
}

/*
 * The subtransaction is rolled back even if the work succeeds.  That releases
 * its locks and pins, and restores the current user and every setting.
 * Results survive, in the caller's memory.  A
 * commit would also start a new command, which is an error in a parallel plan.
 */
static bool
try_in_subtransaction(void (*work)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	Witness witness = {.holdoff = InterruptHoldoffCount};
	bool has_workers = ParallelContextActive();
	Saved saved = {MyBEEntry->st_progress_command, MyBEEntry->st_progress_command_target,
				   MyXactFlags};
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		call_witnessed(&witness, work, arg);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = copy_error();
		FlushErrorState();
	}
	PG_END_TRY();
	roll_back(saved);
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	if (error == NULL)
		return true;

	if (must_reach_user(error) || (has_workers && error->sqlerrcode != witness.code))
		ReThrowError(error);
	InterruptHoldoffCount = witness.holdoff;
	MemoryContextDelete(error->assoc_context);
	return false;
}

/*
 * The queries of a user's function try no further one.  A recursive function would
 * double its calls at each level, and in a branch that no row takes it would never end.
 */
static bool
try_users_code(void (*work)(void *arg), void *arg)
{
	static bool is_trying;
	volatile bool succeeded = false;

	if (is_trying)
		return false;
	is_trying = true;
	PG_TRY();
	{
		succeeded = try_in_subtransaction(work, arg);
	}
	PG_FINALLY();
	{
		is_trying = false;
	}
	PG_END_TRY();
	return succeeded;
}

/*
 * Calls "work", which runs expressions of at most the given risk.  Returns
 * false if it failed, or if it cannot be run safely here.
 */
bool
dpp_try(DppRisk risk, void (*work)(void *arg), void *arg)
{
	Assert(CritSectionCount == 0);

	/* With exit_on_error, or while the process ends, any error is FATAL. */
	if (unlikely(ExitOnAnyError || proc_exit_inprogress) && risk != DPP_RISK_NONE)
		return false;
	switch (risk)
	{
		case DPP_RISK_NONE:
			work(arg);
			return true;
		case DPP_RISK_CAUGHT:
			return try_on_the_spot(work, arg);
		case DPP_RISK_BUILTIN:
			return dpp_can_undo(risk) && try_in_subtransaction(work, arg);
		case DPP_RISK_USER:
			return dpp_can_undo(risk) && try_users_code(work, arg);
		case DPP_RISK_NEVER:
			break;
	}
	return false;
}
