/*
 * shapes.h
 *	  Functions of a key.
 *
 * A shape is an expression with a '#' where its argument goes.  Applying one
 * shape to both sides of a comparison keeps the comparison selective, whatever
 * the shape does.
 */
#ifndef SHAPES_H
#define SHAPES_H

#include "values.h"

typedef struct Shape
{
	const char *sql;
	TypeId input;
	TypeId output;
	bool on_ladder; /* are its results near enough to the ladder to meet it? */
} Shape;

extern Shape bare_shape(TypeId type);
extern Shape random_function(TypeId input);
extern Shape random_partition_function(TypeId input);
extern Shape random_bucket(TypeId type);
extern Shape calendar_shape(TypeId type);
extern Shape compose(Shape inner, Shape outer);

#endif
