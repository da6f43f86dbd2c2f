-- Generated predicates.  Up to a limit they prune, and beyond it they are left alone.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;

CREATE FUNCTION pg_temp.list(item text, count int, separator text) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(format(item, i), separator) FROM generate_series(1, count) i);
CREATE FUNCTION pg_temp.try(condition text) RETURNS text LANGUAGE sql
RETURN compare('SELECT id FROM sales WHERE id % 80 = 0 AND (' || condition || ')');

-- The days up to the end of February, one by one.
SELECT pg_temp.try(pg_temp.list($$day - date '2023-12-31' = %s$$, 60, ' OR '));
SELECT pg_temp.try(pg_temp.list($$day - date '2023-12-31' = %s$$, 600, ' OR '));
SELECT pg_temp.try(pg_temp.list($$day - date '2024-02-29' <> %s$$, 330, ' AND ') || ' OR day > ''2030-01-01''');

-- A CASE with many branches.
SELECT pg_temp.try('CASE ' || pg_temp.list($$WHEN day < date '2024-01-01' + 7 * %1$s THEN %1$s$$, 40, ' ') || ' END IN (3, 8)');
SELECT pg_temp.try('CASE ' || pg_temp.list($$WHEN day < date '2024-01-01' + %1$s THEN %1$s$$, 300, ' ') || ' END IN (3, 8)');

-- Each level would double the conjunct.
SELECT pg_temp.try(pg_temp.list('nullif(', 3, '') || 'day' || pg_temp.list($$, date '2024-06-01' + %s)$$, 3, '') || $$ = '2024-05-05'$$);
SELECT pg_temp.try(pg_temp.list('nullif(', 40, '') || 'day' || pg_temp.list($$, date '2024-06-01' + %s)$$, 40, '') || $$ = '2024-05-05'$$);
