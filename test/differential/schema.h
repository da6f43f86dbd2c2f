/*
 * schema.h
 *	  Random tables.
 *
 * Every table, and every subquery that stands for one, has the same columns,
 * so any template fits any of them:
 *
 *	  id		 int4, unique over the schema
 *	  a, b, c	 keys; each has one family in a schema, but any type of it
 *	  d			 a key of a's type, just above a: the end of a period
 *	  g			 int4, a small group number
 *
 * Rows are stored roughly in the order of a, and b follows a.
 */
#ifndef SCHEMA_H
#define SCHEMA_H

#include "shapes.h"

#define COLUMN_LIST "id, a, b, c, d, g"
#define GROUPS 12
#define MAX_TABLES 6

enum
{
	KEY_A,
	KEY_B,
	KEY_C,
	KEY_D,
	KEYS
};

typedef enum Layout
{
	LAYOUT_PLAIN,
	LAYOUT_PARTITIONED,
	LAYOUT_INHERITED,
	LAYOUT_VIEW,
	LAYOUT_FINE_PARTITIONS, /* a partition for each position of a */
	LAYOUT_FINE_BLOCKS		/* a BRIN summary for each few rows */
} Layout;

typedef struct Key
{
	TypeId type;
	const char *collation;		 /* a COLLATE clause, or empty */
	const Shape *partitioned_by; /* the partition key that it is part of, if any */
} Key;

typedef struct Table
{
	const char *name;
	Layout layout;
	int rows;
	int first_id;
	Key keys[KEYS];
	const char *sql; /* creates and fills it */
} Table;

typedef struct Schema
{
	Table tables[MAX_TABLES]; /* the facts, then the dimensions */
	int facts;
	int dimensions;
} Schema;

/* What the server and the command line allow */
typedef struct Features
{
	bool foreign; /* partitions behind postgres_fdw */
	bool icu;	  /* a linguistic collation */
	bool hints;	  /* dpp.optional() */
} Features;

static inline char
key_name(int key)
{
	return (char) ('a' + key);
}

/* schema.c */
extern const char *const schema_prelude;
extern const char *const loopback_prelude;
extern int random_key(void);
extern Schema star_schema(const Features *features);
extern Schema fine_schema(const Features *features);

/* rows.c */
extern const char *rows_query(const Table *table);

#endif
