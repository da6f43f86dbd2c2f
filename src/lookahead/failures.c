/*
 * failures.c
 *	  What follows when a statement's guess fails its check.
 *
 * The plan that is cached for it is dropped, so that a statement whose week has
 * moved on gets a plan for the new week.  A statement whose keys jump at nearly every
 * execution would then be planned over and over.  So each connection keeps a score
 * for each statement, and one with too many recent failures is planned without a guess.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "pg_dpp/lookahead/guess.h"
#include "pg_dpp/marks.h"

/* Only statements that have failed get a score.  One more takes the place of the oldest. */
#define SCORES 256

/* A failure weighs as much as this many checks that hold, or plans made without a guess. */
#define FAILURE_WEIGHT 4
#define SCORE_TO_GIVE_UP (3 * FAILURE_WEIGHT)

typedef struct Score
{
	int hash;
	int points;
} Score;

static Score scores[SCORES];
static uint64 scores_made;

/* Identifies a statement by its own part of the text. */
int
dpp_statement_hash(const Query *query, const char *text)
{
	int length = text != NULL ? (int) strlen(text) : 0;
	int start =
		query->stmt_location > 0 && query->stmt_location < length ? query->stmt_location : 0;

	length -= start;
	if (query->stmt_len > 0 && query->stmt_len < length)
		length = query->stmt_len;
	return length > 0 ? (int) hash_bytes((const unsigned char *) text + start, length) : 0;
}

/* NULL if the statement has none. */
static Score *
score_of(int hash)
{
	for (uint64 i = 0; i < Min(scores_made, SCORES); i++)
		if (scores[i].hash == hash)
			return &scores[i];
	return NULL;
}

/* May the statement guess?  Each refusal lowers its score, so that in time it tries again. */
bool
dpp_guessing_pays(int hash)
{
	Score *score = score_of(hash);

	if (score == NULL || score->points < SCORE_TO_GIVE_UP)
		return true;
	score->points--;
	return false;
}

/*
 * Makes the plan depend on a type that does not exist, whose hash value is the
 * statement's.  That is how the plan cache can be told to drop this plan and no other.
 */
void
dpp_make_plan_replaceable(PlannedStmt *stmt, int hash)
{
	dpp_mark_plan(stmt, TYPEOID, (uint32) hash | 1); /* zero would stand for all types */
}

/* Counts the outcome of a check.  After a failure this connection's cached plan is dropped. */
void
dpp_note_check(int hash, bool held)
{
	Score *score = score_of(hash);

	if (held)
	{
		if (score != NULL && score->points > 0)
			score->points--;
		return;
	}
	if (score == NULL)
	{
		score = &scores[scores_made++ % SCORES];
		*score = (Score){.hash = hash};
	}
	score->points += FAILURE_WEIGHT;

	/* Once it gives up, it does so for a while. */
	if (score->points >= SCORE_TO_GIVE_UP)
		score->points = 2 * SCORE_TO_GIVE_UP;
	CallSyscacheCallbacks(TYPEOID, (uint32) hash | 1);
}
