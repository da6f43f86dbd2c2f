/*
 * constants.c
 *	  The values that keys are compared with, and when they become known.
 */
#include "generator.h"

/*
 * Spells a value as a constant, as a parameter, or as an expression that only
 * the executor can evaluate.  There is one value for each execution; only a
 * parameter uses more than the first.
 */
const char *
spell(Generator *generator, const char *type, const char *const *values)
{
	if (chance(generator->percent_parameters))
	{
		append_item(&generator->parameter_types, ", ", type);
		for (int i = 0; i < EXECUTIONS; i++)
			append_item(&generator->arguments[i], ", ", values[i]);
		return format("$%d", ++generator->parameters);
	}
	if (chance(generator->percent_probes / 4))
		return substitute(choose("(SELECT {watched|counted}(#))"), values[0]);
	if (chance(generator->percent_late))
		return substitute(choose("{(SELECT #)|(SELECT #)|stable(#)}"), values[0]);
	return values[0];
}

const char *
spell_choice(Generator *generator, const char *type, const char *template)
{
	const char *values[EXECUTIONS];

	for (int i = 0; i < EXECUTIONS; i++)
		values[i] = format("(%s)::%s", choose(template), type);
	return spell(generator, type, values);
}

static const char *
random_literal(TypeId type, int position)
{
	position = clamp_position(position);
	if (chance(4))
		return literal(type, NULL);
	if (chance(4))
		return literal(type, limit_value(type));
	return literal(type, chance(25) ? nearby_value(type, position) : exact_value(type, position));
}

/* A value that the shape's result may be compared with, in the given type. */
static const char *
random_result(Shape shape, TypeId type, int position)
{
	if (shape.on_ladder && (type != shape.output || chance(40)))
		return random_literal(type, position);
	if (chance(3))
		return literal(type, limit_value(type));

	/* A limit would mostly make the function fail before the query starts. */
	position = clamp_position(position);

	const char *value =
		chance(25) ? nearby_value(shape.input, position) : exact_value(shape.input, position);
	const char *result = substitute(shape.sql, literal(shape.input, value));

	if (type == shape.output)
		return result;
	return format(type == NUMERIC && chance(50) ? "(%s::%s + 0.5)" : "%s::%s", result,
				  types[type].name);
}

static TypeId
comparable_type(Shape shape)
{
	if (chance(75))
		return shape.output;

	TypeId type = random_type(types[shape.output].family);

	/* Off the ladder the value comes from a cast, which must not overflow. */
	return shape.on_ladder ? type : wider_type(type, shape.output);
}

/* Later executions look at another part of the ladder. */
static int
shifted(int position, int execution)
{
	return execution == 0 ? position : (position + execution * POSITIONS / 3) % POSITIONS;
}

/* A value near what the shape gives at this position. */
const char *
comparand(Generator *generator, Shape shape, int position, bool same_type)
{
	TypeId type = same_type ? shape.output : comparable_type(shape);
	const char *values[EXECUTIONS];

	for (int i = 0; i < EXECUTIONS; i++)
		values[i] = random_result(shape, type, shifted(position, i));
	return spell(generator, types[type].name, values);
}

/* An array of such values, which may be empty or NULL. */
const char *
comparand_array(Generator *generator, Shape shape, int position)
{
	TypeId type = comparable_type(shape);
	const char *array_type = format("%s[]", types[type].name);
	const char *values[EXECUTIONS];

	for (int i = 0; i < EXECUTIONS; i++)
	{
		Text elements = {0};

		for (int left = chance(5) ? 12 : random_below(5); left > 0; left--)
			append_item(&elements, ", ",
						random_result(shape, type, shifted(position, i) + random_between(-8, 8)));
		values[i] = chance(4) ? format("NULL::%s", array_type) :
								format("ARRAY[%s]::%s", text_string(&elements), array_type);
	}

	/* Without the cast, ANY would take a scalar subquery for a set of rows. */
	return format("%s::%s", spell(generator, array_type, values), array_type);
}
