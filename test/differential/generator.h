/*
 * generator.h
 *	  Random queries.
 *
 * A query's answer must not depend on its plan.  Three rules see to that:
 * whatever keeps the first rows of an order sorts by everything that it passes
 * on; no function tells equal values apart, such as 1.0 and 1.00, and keys are
 * printed in a canonical form; and only integers are summed.
 */
#ifndef GENERATOR_H
#define GENERATOR_H

#include "random.h"
#include "schema.h"

#define MAX_CTES 4
#define DIRECTION "{|| DESC| DESC| NULLS FIRST| DESC NULLS LAST}"

/* A prepared statement gets two sets of arguments, to show that its plan holds no values. */
#define EXECUTIONS 2

/* A table, CTE or subquery with the standard columns */
typedef struct Relation
{
	const char *source;
	const char *alias;
	Key keys[KEYS];
	bool is_fact;
} Relation;

/* What the parts of one query share */
typedef struct Generator
{
	const Schema *schema;
	const Features *features;
	int focus; /* constants gather at this position, so that conditions overlap */
	int aliases;
	bool is_read[MAX_TABLES];
	bool seeks_clues; /* are its facts mostly those of clues.c? */

	int percent_probes; /* how often an expression is put inside a probe */
	bool wants_workers; /* is there a probe that tells a worker from the leader? */

	int percent_parameters; /* how values are spelled */
	int percent_late;
	int parameters;
	Text parameter_types;
	Text arguments[EXECUTIONS];

	int percent_ctes; /* how often a table is named in a CTE, as dbt does */
	Text with_list;
	Relation ctes[MAX_CTES];
	int cte_count;
} Generator;

typedef struct Query
{
	const char *sql; /* one or more statements */
	bool ordered;	 /* is the order of its rows part of the answer? */
	bool writes;
	bool as_reader; /* is it run by the role that policies apply to? */
	bool wants_workers;
	bool wants_lookahead;
	bool may_be_async; /* does it read a table with an asynchronous foreign partition? */
} Query;

static inline const char *
column_of(const Relation *relation, int key)
{
	return format("%s.%c", relation->alias, key_name(key));
}

/* constants.c */
extern const char *spell(Generator *generator, const char *type, const char *const *values);
extern const char *spell_choice(Generator *generator, const char *type, const char *template);
extern const char *comparand(Generator *generator, Shape shape, int position, bool same_type);
extern const char *comparand_array(Generator *generator, Shape shape, int position);

/* probes.c */
extern const char *failing_condition(void);
extern const char *probed(Generator *generator, const Relation *relation, TypeId type,
						  const char *sql);

/* predicates.c */
extern Shape key_shape(const Key *key, int percent_functions);
extern const char *random_predicate(Generator *generator, const Relation *relation, int depth);
extern const char *selective_predicate(Generator *generator, const Relation *relation);
extern const char *huge_predicate(Generator *generator, const Relation *relation);

/* clues.c */
extern const char *period(Generator *generator, const Relation *relation, int key);
extern const char *query_with_clue(Generator *generator, const Relation *fact, int key);

/* relations.c */
extern Relation table_relation(Generator *generator, const Table *table);
extern Relation restricted(Generator *generator, Relation relation);
extern Relation random_relation(Generator *generator, bool is_fact, int depth);

/* joins.c */
#define MAX_JOINED 4

typedef struct Join
{
	const char *from;
	const char *where;
	Relation relations[MAX_JOINED];
	int count;
	int fact; /* which relation is the main fact */
} Join;

extern const char *join_condition(Generator *generator, const Relation *one, const Relation *other,
								  bool hashable);
extern const char *subquery_condition(Generator *generator, const Relation *outer, int depth);
extern Join random_join(Generator *generator, int count, bool may_be_bare);

/* changes.c */
extern const char *change_after_planning(const Generator *generator);
extern const char *lasting_change(const Schema *schema);

/* queries.c */
extern Query join_query(const Schema *schema, const Features *features);
extern Query predicate_query(const Schema *schema, const Features *features);
extern Query mixed_query(const Schema *schema, const Features *features);

#endif
