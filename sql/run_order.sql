-- What runs, and when: nothing that can fail or has effects starts where PostgreSQL would not start it.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;

CREATE TABLE imports AS SELECT * FROM (VALUES ('2024-07-04', 1), ('n/a', 0)) v (day, valid);
ANALYZE imports;

-- A hash join with an empty probe side builds nothing, so neither a key, a condition nor a subquery fails.
\set nothing 'SELECT id FROM sales s JOIN imports i ON s.amount + 1 < 0 AND '
SELECT compare(:'nothing' || 's.day = i.day::date', 'Hash_Join');
SELECT compare(:'nothing' || 's.shop = i.valid AND 1 / i.valid = 1', 'Hash_Join');
SELECT compare(:'nothing' || 's.shop = i.valid AND i.valid < (SELECT shop FROM shops)', 'Hash_Join');
SELECT compare(:'nothing' || 's.shop = i.valid AND i.valid < (SELECT max(1 / shop) FROM shops)', 'Hash_Join');
CREATE SEQUENCE tickets;
SELECT compare(:'nothing' || $$s.shop = i.valid AND i.valid < (SELECT nextval('tickets'))$$, 'Hash_Join');
SELECT is_called FROM tickets;

-- The filter of such a build comes after the first probe row, and spares the other partitions.
SELECT compare($$SELECT id FROM sales s JOIN imports i ON s.day = i.day::date WHERE valid = 1$$, 'scanned producers');
-- It does so in every run, and is not that of the run before.
SELECT compare($$SELECT m, (SELECT count(*) FROM sales JOIN calendar USING (day) WHERE month + 0 = m AND 366 / month > 0)
                 FROM (VALUES (7), (1), (12), (1)) v (m)$$, 'producers');

-- Workers get a filter only when they start.  A look at the first probe row shows that the build is sure to run.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
\set days 'WITH RECURSIVE days (day, n) AS (SELECT date ''2024-07-04'', 2 UNION ALL SELECT day + 1, n - 1 FROM days WHERE '
SELECT compare(:'days' || 'n > 0) SELECT id FROM sales JOIN days USING (day)', 'Gather partitions producers');
SELECT compare(:'days' || '1 / n < 5) SELECT id FROM sales JOIN days USING (day) WHERE amount < 0', 'Gather partitions');

-- A key that is parallel restricted stays in the leader.
SET parallel_leader_participation = off;
SELECT set_config('regress.pid', pg_backend_pid()::text, false) IS NOT NULL;
SELECT compare($$SELECT id FROM sales s JOIN calendar c
                 ON c.day = CASE WHEN pg_backend_pid() = current_setting('regress.pid')::int THEN s.day ELSE s.day + 400 END
                 WHERE holiday$$, 'Gather');
RESET parallel_leader_participation;
RESET max_parallel_workers_per_gather;

-- A user's function in a key is called no more often than without pg_dpp.
CREATE SEQUENCE key_calls;
CREATE FUNCTION counted(day date) RETURNS date LANGUAGE plpgsql STABLE AS $$ BEGIN PERFORM nextval('key_calls'); RETURN day; END $$;
SELECT compare($$CREATE TEMP TABLE calls AS SELECT setval('key_calls', 1) AS start,
                   (SELECT count(*) FROM sales s JOIN calendar c ON s.day = counted(c.day) WHERE holiday)$$,
               'producers', $$SELECT count, currval('key_calls') FROM calls$$);

-- A merge join stops at the end of its shorter side.  With a filter the scan would go on to the bad row.
CREATE TABLE meter (k int PRIMARY KEY, divisor int) PARTITION BY RANGE (k);
CREATE TABLE meter_1 PARTITION OF meter FOR VALUES FROM (0) TO (100);
CREATE TABLE meter_2 PARTITION OF meter FOR VALUES FROM (100) TO (200);
CREATE TABLE meter_3 PARTITION OF meter FOR VALUES FROM (200) TO (300);
INSERT INTO meter SELECT i, (i <> 200)::int FROM generate_series(0, 299) i;
CREATE TABLE wanted (k int PRIMARY KEY, is_wanted boolean);
INSERT INTO wanted VALUES (99, true), (250, false);
ANALYZE meter, wanted;
RESET enable_mergejoin;
SET enable_hashjoin = off;
SET enable_sort = off;
SELECT compare($$SELECT m.k FROM meter m JOIN wanted w ON w.k = m.k AND (is_wanted OR is_wanted IS NULL)
                 WHERE 1 / divisor = 1$$, 'Merge_Join');
RESET enable_sort;
RESET enable_hashjoin;

-- Without force: a costly build waits for a probe row, and a second run for a cursor to be read on.
RESET pg_dpp.force;
SET enable_mergejoin = off;
CREATE TABLE drained AS SELECT id FROM sales;
CREATE TABLE orders_by_id AS SELECT id, amount FROM sales;
ANALYZE drained, orders_by_id;
DELETE FROM drained;
SELECT n ->> 'Actual Loops' AS builds
FROM scans(plan_of($$SELECT count(*) FROM drained JOIN orders_by_id USING (id) WHERE amount < 20$$)) n
WHERE n ->> 'Relation Name' = 'orders_by_id';
-- If the search for that row takes long, the build is fetched after all.
CREATE TABLE wide_sales (LIKE sales, remark text) PARTITION BY RANGE (day);
CALL range_partitions('wide_sales', months());
INSERT INTO wide_sales SELECT *, repeat('.', 300) FROM sales;
ANALYZE wide_sales;
CREATE TABLE long_calendar AS SELECT d::date AS day, d = '2024-12-25' AS holiday FROM generate_series(timestamp '2010-01-01', '2030-01-01', '1 day') d;
ANALYZE long_calendar;
SET join_collapse_limit = 1;
SELECT compare($$SELECT id FROM wide_sales s JOIN shops h ON h.shop = s.shop JOIN long_calendar USING (day)
                 WHERE holiday AND id::int8 + 0 > 28000$$, 'partitions');

DROP TABLE imports, meter, wanted, drained, orders_by_id, wide_sales, long_calendar;
DROP FUNCTION counted;
DROP SEQUENCE tickets, key_calls;
