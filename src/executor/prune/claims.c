/*
 * claims.c
 *	  Sharing out the children of a DppPrune that stands for a Parallel Append.
 *
 * As in the server's node, the costly children come first, and those before
 * first_partial_plan must be run by exactly one participant.  Any number may join
 * in the others, which divide their own rows.  Workers spread out from the front,
 * and the leader, which must also gather, takes cheap children from the back.
 *
 * All that the participants share is a flag for each child: that nobody need start
 * it any more.  Each goes on until every child is either flagged or ruled out by its
 * own sieve, so no child is left unread while somebody wants it.
 */
#include "postgres.h"

#include "access/parallel.h"

#include "pg_dpp/executor/children.h"

/* In shared memory. */
typedef struct DppClaims
{
	pg_atomic_uint32 next; /* where the next worker starts to look; only a hint */
	pg_atomic_uint32 is_taken[FLEXIBLE_ARRAY_MEMBER]; /* by a child's number in the plan */
} DppClaims;

/* The shared memory that the node needs for this, which is none if it shares nothing. */
Size
dpp_claims_size(const DppPruneState *state)
{
	if (!IsA(state->replaced, Append) || !state->replaced->parallel_aware)
		return 0;
	return offsetof(DppClaims, is_taken) +
		   sizeof(pg_atomic_uint32) * list_length(state->spec.child_sieve);
}

/* Prepares for a run.  The leader does this while there are no workers. */
void
dpp_claims_clear(DppPruneState *state)
{
	if (state->claims == NULL)
		return;
	pg_atomic_init_u32(&state->claims->next, 0);
	for (int i = 0; i < list_length(state->spec.child_sieve); i++)
		pg_atomic_init_u32(&state->claims->is_taken[i], 0);
}

/* Has another participant seen to the child? */
bool
dpp_claims_is_taken(const DppPruneState *state, const DppChild *child)
{
	return state->claims != NULL &&
		   pg_atomic_read_u32(&state->claims->is_taken[child->number]) != 0;
}

/* The position of a wanted child that nobody has finished, or a negative number. */
int
dpp_claims_suggest(DppPruneState *state)
{
	DppSelection *selection = &state->selection;

	while (!bms_is_empty(selection->wanted))
	{
		int position = bms_prev_member(selection->wanted, -1);
		int next = (int) pg_atomic_read_u32(&state->claims->next);

		if (IsParallelWorker())
			position = bms_next_member(selection->wanted, next <= position ? next - 1 : -1);
		if (!dpp_claims_is_taken(state, &state->children[position]))
			return position;
		selection->wanted = bms_del_member(selection->wanted, position);
	}
	return -1;
}

/* May this participant start the child?  If not, it wants it no longer. */
bool
dpp_claims_take(DppPruneState *state, const DppChild *child)
{
	pg_atomic_uint32 *is_taken = &state->claims->is_taken[child->number];
	bool is_partial = child->number >= ((Append *) state->replaced)->first_partial_plan;

	if (IsParallelWorker())
		pg_atomic_write_u32(&state->claims->next, child->position + 1);
	if ((is_partial ? pg_atomic_read_u32(is_taken) : pg_atomic_exchange_u32(is_taken, 1)) == 0)
		return true;
	state->selection.wanted = bms_del_member(state->selection.wanted, child->position);
	return false;
}

/*
 * This participant has had the last row of a child.  If its sieve cut the child
 * short or ruled it out, that is as if it had read all the rest and removed every row.
 */
void
dpp_claims_finish(DppPruneState *state, const DppChild *child)
{
	pg_atomic_write_u32(&state->claims->is_taken[child->number], 1);
	state->selection.wanted = bms_del_member(state->selection.wanted, child->position);
}
