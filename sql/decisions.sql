-- The estimate alone chooses to reuse, to duplicate or to drop.  Nothing here is forced.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION pg_temp.decision(query text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(decision || ': ' || reason, E'\n') FROM dpp.explain(query) WHERE table_name IN ('large', 'sales')
$$;

CREATE TABLE large (id int, day date, shop int) PARTITION BY RANGE (day);
CALL range_partitions('large', months());
INSERT INTO large SELECT i, date '2024-01-01' + i / 400, i % 40 FROM generate_series(0, 146399) i;
ANALYZE large;

-- The hash table is built first, so its keys are reused.
\set query 'SELECT count(*) FROM large JOIN calendar USING (day) WHERE month = 3'
SELECT pg_temp.decision(:'query'), compare(:'query', 'partitions producers');

-- A merge join sorts its input, which can just as well be done first.
SET enable_hashjoin = off;
SET enable_nestloop = off;
\set query 'SELECT count(*) FROM sales JOIN calendar USING (day) WHERE holiday'
SELECT pg_temp.decision(:'query'), compare(:'query', 'partitions producers Merge_Join');
RESET enable_hashjoin;
RESET enable_nestloop;

-- Nearly every key is there.
\set query 'SELECT count(*) FROM large JOIN shops USING (shop)'
SELECT pg_temp.decision(:'query'), compare(:'query', 'producers');

-- With this calendar the planner scans the sales first, and probes an index for each day.
CREATE TABLE long_calendar (day date PRIMARY KEY, month int) WITH (fillfactor = 10);
INSERT INTO long_calendar SELECT date '2024-01-01' + i, i / 31 + 1 FROM generate_series(0, 99999) i;
ANALYZE long_calendar;
\set query 'SELECT count(*) FROM sales JOIN long_calendar USING (day) WHERE month = 3'

-- Finding the month's days beforehand would mean reading all of it.
SELECT pg_temp.decision(:'query'), compare(:'query', 'partitions producers Nested_Loop');

-- A nested loop with a short calendar gets a second run.
SET enable_hashjoin = off;
SET enable_mergejoin = off;
\set query 'SELECT count(*) FROM large JOIN calendar USING (day) WHERE month IN (3, 4)'
SELECT pg_temp.decision(:'query'), compare(:'query', 'partitions producers Nested_Loop');

-- One run serves every scan that needs its keys.
SELECT compare($$SELECT count(*) FROM (SELECT day FROM large UNION ALL SELECT day FROM sales) s JOIN calendar USING (day)
                 WHERE month IN (3, 4)$$, 'scanned producers');
RESET enable_hashjoin;
RESET enable_mergejoin;

-- So does a subquery that stays a subplan.
\set query 'SELECT count(*) FROM large WHERE day = ''2024-05-05'' OR day IN (SELECT day FROM calendar WHERE holiday)'
SELECT pg_temp.decision(:'query'), compare(:'query', 'partitions producers');

-- A second run that turns out far longer than estimated gives up, and passes everything.
CREATE TABLE growing WITH (autovacuum_enabled = off) AS SELECT date '2024-03-03' AS day;
ANALYZE growing;
PREPARE stale AS SELECT id FROM sales WHERE day < '2024-04-01' AND (day = '2024-01-01' OR day IN (TABLE growing));
SELECT cardinality(rows_of('EXECUTE stale')), fact(plan, 'partitions'), fact(plan, 'producers')
FROM plan_of('EXECUTE stale') plan;
INSERT INTO growing SELECT '2024-03-03' FROM generate_series(1, 150000);
INSERT INTO growing VALUES ('2024-02-02');
SELECT cardinality(rows_of('EXECUTE stale')), fact(plan, 'partitions'), fact(plan, 'producers')
FROM plan_of('EXECUTE stale') plan;

-- A loop that ends at its first match does not read its inner side beforehand.
SELECT compare($$SELECT day FROM calendar c WHERE EXISTS (SELECT FROM large l WHERE l.day >= c.day - 1000 AND shop >= 0)$$,
               'scanned producers');
SELECT compare($$SELECT 1 AS one FROM sales s WHERE EXISTS (
                     SELECT FROM (SELECT day FROM large UNION ALL SELECT day FROM sales) u WHERE u.day <= s.day) LIMIT 10$$,
               'producers');

-- A cheap statement is left as it is.
SELECT compare('SELECT a.day FROM calendar a JOIN calendar b USING (day) WHERE b.month = 3', 'producers');

-- Small hash partitions are not worth looking at, unless the keys are few enough to miss some.
CREATE TABLE small_parts (day date) PARTITION BY HASH (day);
CALL hash_partitions('small_parts', 64);
INSERT INTO small_parts SELECT date '2024-01-01' + i % 3000 FROM generate_series(1, 24000) i;
CREATE TABLE many_days AS SELECT date '2024-01-01' + i AS day, i FROM generate_series(0, 2999) i;
ANALYZE small_parts, many_days;
SELECT compare('SELECT count(*) FROM small_parts JOIN many_days USING (day) WHERE i < 1000', 'producers');
SELECT compare('SELECT count(*) FROM small_parts JOIN many_days USING (day) WHERE i < 5', 'partitions producers');

-- Without statistics, a join still prunes.
CREATE TABLE fresh (LIKE sales) PARTITION BY RANGE (day);
CALL range_partitions('fresh', months());
INSERT INTO fresh TABLE sales;
CREATE TABLE fresh_calendar AS TABLE calendar;
SELECT compare('SELECT count(*) FROM fresh JOIN fresh_calendar USING (day) WHERE month = 3');

DROP TABLE large, long_calendar, growing, small_parts, many_days, fresh, fresh_calendar;

-- Under SERIALIZABLE a filter passes no other join, and there is none beside a hash join that runs again.
RESET ALL;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SET LOCAL pg_dpp.force = on;
SET LOCAL join_collapse_limit = 1;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
SELECT bool_or(decision = 'reused') AS has_filter, bool_or(reason LIKE 'Under SERIALIZABLE%') AS is_refused
FROM unnest(ARRAY['SELECT count(*) FROM sales JOIN calendar USING (day) WHERE holiday',
                  'SELECT count(*) FROM sales JOIN shops USING (shop) JOIN calendar USING (day) WHERE holiday',
                  'SELECT (SELECT count(*) FROM sales JOIN calendar USING (day) WHERE month = m) FROM generate_series(1, 3) m'])
     WITH ORDINALITY q (query, n), dpp.explain(query) e
WHERE e.table_name = 'sales' AND e.column_name = 'day' GROUP BY n ORDER BY n;
COMMIT;
