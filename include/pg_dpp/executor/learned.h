/*
 * learned.h
 *	  A scan's use of vectors, and its learning of summaries and vectors.
 *
 * A scan names its blocks some way ahead of reading them.  When it names one, it
 * decides what is to be learned from the page, and which of its rows can pass.
 * Those decisions travel to the reading of the page in a "note".
 */
#ifndef DPP_EXECUTOR_LEARNED_H
#define DPP_EXECUTOR_LEARNED_H

#include "pg_dpp/executor/batch.h"
#include "pg_dpp/summary/summary.h"

/* Some of a learner's columns, by their positions. */
typedef uint16 DppColumnSet;

#define DPP_MAX_LEARNED_COLUMNS 16

/* What is to be learned from a page. */
typedef struct DppLesson
{
	DppStamp stamp; /* of its range, from before the page is read */
	DppColumnSet summaries;
	DppColumnSet vectors; /* these are among the summaries */
} DppLesson;

typedef struct DppPageNote
{
	bool is_narrowed;
	DppLesson lesson;		/* if it is not */
	DppItemSet candidates;	/* if it is: only these rows can pass, */
	DppConjunctSet applied; /* and they have passed these conjuncts */
} DppPageNote;

typedef struct DppLearner DppLearner;
typedef struct DppNarrower DppNarrower;

/* learn.c */
extern DppLearner *dpp_learner_create(Oid root, Relation member, struct DppLayout *layout,
									  Bitmapset *columns, bool learns_all);
extern DppStamp dpp_learner_visit(DppLearner *learner, uint32 range);
extern bool dpp_learner_can_have_vector(DppLearner *learner, AttrNumber column);
extern bool dpp_learner_find_vector(DppLearner *learner, AttrNumber column, bool is_wanted,
									DppVectorRef *ref);
extern DppBlockMask dpp_learner_studied_blocks(const DppLearner *learner);
extern DppLesson dpp_learner_lesson(const DppLearner *learner, BlockNumber block);
extern void dpp_learner_study(DppLearner *learner, const DppLesson *lesson, BlockNumber block,
							  const DppBatch *batch);
extern void dpp_learner_finish(DppLearner *learner);

/* narrow.c */
extern DppNarrower *dpp_narrower_create(DppLearner *learner, DppSieve *sieve, PlanState *node);
extern bool dpp_narrower_note(DppNarrower *narrower, BlockNumber block, DppPageNote *note);

#endif /* DPP_EXECUTOR_LEARNED_H */
