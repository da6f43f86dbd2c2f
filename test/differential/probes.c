/*
 * probes.c
 *	  Expressions that show where, how often and on which rows they are evaluated.
 *
 * A probe leaves a value as it is, so it fits wherever the value does:
 *
 *	  f.a = d.a		becomes		f.a = watched(d.a)
 *
 * watched() reports each value in a notice.  A notice that stock does not give
 * thus shows a hidden row that reached a user's code, or a row on which another
 * function might have failed.  counted() is volatile, and must run exactly as
 * often as in stock.  in_leader() fails in a parallel worker, and fragile() on
 * one value.  prelude.c defines them.
 *
 * The templates of this file have these slots:
 *
 *	  @k		the expression			@t		the alias of its relation
 *	  @v		a value of its type		@g		a group number
 *	  @F		a condition that fails whenever it is evaluated
 */
#include <string.h>

#include "generator.h"
#include "server.h"

static const Form probes[] = {
	{10, ALWAYS, "watched(@k)"},
	{2, ALWAYS, "(CASE WHEN watched(@t.id) < 0 THEN NULL ELSE @k END)"},
	{4, ALWAYS, "counted(@k)"},
	{1, ALWAYS, "in_leader(@k)"},
	{2, ALWAYS, "(CASE WHEN " IN_LEADER " THEN @k ELSE @v END)"},
	{2, ALWAYS, "fragile(@k, @v)"},
	{2, ALWAYS, "(CASE WHEN {1 / (@t.g - @g)|(@t.g - @g)::nonzero} > 99 THEN NULL ELSE @k END)"},
	{2, ALWAYS, "(CASE WHEN @t.id < 0 THEN CASE WHEN @F THEN @v END ELSE @k END)"},
};

/* Offered by servers that have pg_input_is_valid() */
#define SOFT_INPUT 1U

/* None is folded while planning, and each is abandoned in another state. */
static const Form failures[] = {
	{1, ALWAYS, "1 / (length(current_user) * 0) = 1"},
	{1, ALWAYS, "current_setting('no.such_setting') = ''"},
	{2, ALWAYS, "to_regtype('varchar(0)') IS NULL"},
	{1, ALWAYS, "{fragile(1, 1)|0::nonzero} = 1"},
	{1, ALWAYS, "(SELECT true UNION ALL SELECT true)"},
	{2, SOFT_INPUT, "pg_input_is_valid('0', 'nonzero')"},
};

/* A condition for a branch that no row takes. */
const char *
failing_condition(void)
{
	return choose(PICK_FORM(failures, server_version() >= 16 ? SOFT_INPUT : 0));
}

/* Returns an expression of this type on the relation's rows, at times inside a probe. */
const char *
probed(Generator *generator, const Relation *relation, TypeId type, const char *sql)
{
	if (!chance(generator->percent_probes))
		return sql;

	const char *probe = PICK_FORM(probes, 0);
	Slots slots = {.fixed = {['k'] = sql, ['t'] = relation->alias}};

	slots.fixed['v'] = literal(type, exact_value(type, random_below(POSITIONS)));
	slots.fixed['g'] = format("%d", random_below(GROUPS));
	slots.fixed['F'] = failing_condition();
	if (strstr(probe, "leader") != NULL)
		generator->wants_workers = true;
	return expand(probe, &slots);
}
