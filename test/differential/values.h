/*
 * values.h
 *	  Key types and their values.
 *
 * Values drawn from a whole type would never meet.  So each family of types
 * has a short ladder of them, and data, partition bounds and constants all
 * name a position on it.  A higher position has a higher value, and a position
 * means the same value in every type of the family, so cross-type joins match.
 */
#ifndef VALUES_H
#define VALUES_H

#include <stdbool.h>

#define POSITIONS 48

typedef enum Family
{
	FAMILY_NUMBER,
	FAMILY_TIME,
	FAMILY_STRING,
	FAMILY_UUID,
	FAMILY_BOOL
} Family;

/* Within a family, each type casts implicitly to those after it. */
typedef enum TypeId
{
	INT2,
	INT4,
	INT8,
	NUMERIC,
	FLOAT4,
	FLOAT8,
	DATE,
	TIMESTAMP,
	TIMESTAMPTZ,
	BPCHAR,
	VARCHAR,
	TEXT,
	UUID,
	BOOL,
	TYPE_COUNT
} TypeId;

/* Sets of types */
#define ONLY(type) (1U << (type))
#define INTEGERS (ONLY(INT2) | ONLY(INT4) | ONLY(INT8))
#define FRACTIONS (ONLY(NUMERIC) | ONLY(FLOAT4) | ONLY(FLOAT8))
#define NUMBERS (INTEGERS | FRACTIONS)
#define STAMPS (ONLY(TIMESTAMP) | ONLY(TIMESTAMPTZ))
#define TIMES (ONLY(DATE) | STAMPS)
#define STRINGS (ONLY(BPCHAR) | ONLY(VARCHAR) | ONLY(TEXT))
#define HAVE_RANGES (ONLY(INT4) | ONLY(INT8) | ONLY(NUMERIC) | TIMES)
#define HAVE_MIN_MAX (NUMBERS | TIMES | STRINGS)

typedef struct Type
{
	const char *name;
	Family family;
	const char *limits;	   /* template for its extreme and special values */
	const char *canonical; /* shape under which equal values print alike */
	const char *range;	   /* its range type, if any */
	const char *multi_ops; /* BRIN operator classes, if any */
	const char *bloom_ops;
} Type;

extern const Type types[TYPE_COUNT];

extern void choose_ladders(void);
extern const char *ladder_zone(void);
extern bool ladder_has_long_values(void);
extern bool ladder_counts_days(TypeId type);
extern bool ladder_has_one_uuid_version(void);
extern int ladder_stride(TypeId type);
extern int clamp_position(int position);

extern TypeId random_type(Family family);
extern TypeId wider_type(TypeId one, TypeId other);

extern const char *exact_value(TypeId type, int position);
extern const char *nearby_value(TypeId type, int position);
extern const char *limit_value(TypeId type);
extern const char *literal(TypeId type, const char *value);

#endif
