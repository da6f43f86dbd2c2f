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

/* The role that policies apply to */
#define READER "differential_reader"

/* A condition that is false in a parallel worker */
#define IN_LEADER "pg_backend_pid() = current_setting('differential.leader')::int4"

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
	const char *domain;			 /* the domain over that type that it is declared as, if any */
	const char *collation;		 /* a COLLATE clause, or empty */
	const Shape *partitioned_by; /* the partition key that it is part of, if any */
	const Shape *declared_as;	 /* an expression of it in an index or a CHECK, if any */
} Key;

typedef struct Table
{
	const char *name;
	Layout layout;
	int rows;
	int first_id;
	bool is_sparse; /* are all its pages nearly empty? */
	int filler;		/* the length of a column that only spreads the rows over more pages */
	Key keys[KEYS];
	int top_key;			  /* the key that its first level of partitions begins with */
	const char *barrier_view; /* a view that hides some of its rows, if it has one */
	const char *sql;		  /* creates and fills it */
	const char *vacuum;		  /* vacuums it */
} Table;

typedef struct Schema
{
	Table tables[MAX_TABLES]; /* the facts, then the dimensions */
	int facts;
	int dimensions;
	bool hides_rows; /* do some tables have policies or barrier views? */
} Schema;

/* What the server and the command line allow */
typedef struct Features
{
	bool foreign;	/* partitions behind postgres_fdw */
	bool probe_all; /* probes in every query */
	bool hints;		/* dpp.optional() */
} Features;

static inline char
key_name(int key)
{
	return (char) ('a' + key);
}

/* prelude.c */
extern const char *const role_prelude;
extern const char *const schema_prelude;
extern const char *const loopback_prelude;

/* schema.c */
extern int random_key(void);
extern const char *declared_type(const Key *key);
extern Shape declare_shape(Key *key);
extern bool can_replace_c(const Table *table);
extern Schema star_schema(const Features *features);
extern Schema fine_schema(const Features *features);
extern Schema vacuumed_schema(const Features *features);

/* rows.c */
extern const char *rows_query(const Table *table);

#endif
