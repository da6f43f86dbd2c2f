-- Filters in parallel plans.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;

-- Large enough to be hashed by all participants together.  Each holds other keys.
CREATE TABLE visits AS SELECT day, month, holiday, n FROM calendar, generate_series(1, 20) n ORDER BY day;
ANALYZE visits;
\set shared 'SELECT count(*), sum(amount) FROM sales JOIN visits USING (day) WHERE '

-- Parallel Hash.
SELECT compare(:'shared' || 'holiday', 'partitions scanned Parallel_Hash Parallel_Append');
SELECT compare(:'shared' || 'month = 3 AND n < 9', 'partitions scanned Parallel_Hash');

-- Builds of one row, and of none.
SELECT compare(:'shared' || 'holiday AND month = 7 AND n = 1', 'scanned Parallel_Hash');
SELECT compare(:'shared' || 'month = 13', 'scanned Parallel_Hash');

-- Several batches.
SET work_mem = '64kB';
SELECT compare($$SELECT count(*), sum(a.amount) FROM sales a JOIN sales b USING (id, day) WHERE b.id < 7000$$,
               'partitions Parallel_Hash');
RESET work_mem;

-- The leader takes no part, or no worker starts.
SET parallel_leader_participation = off;
SELECT compare(:'shared' || 'holiday', 'partitions scanned Parallel_Hash');
RESET parallel_leader_participation;
SET max_parallel_workers = 0;
SELECT compare(:'shared' || 'holiday', 'partitions scanned Parallel_Hash');
RESET max_parallel_workers;

-- An ordinary Append of parallel scans.
SET enable_parallel_append = off;
SELECT compare(:'shared' || 'holiday', 'partitions scanned Private_Append Parallel_Hash');
RESET enable_parallel_append;

-- Rows are filtered, and the counts are those of all participants.
SELECT compare($$SELECT id FROM sales JOIN shops USING (shop) WHERE region = 2$$, 'rows Gather');
SELECT sum((c -> 'Rows Tested')::int), sum((c -> 'Rows Removed')::int)
FROM having_key(plan_of($$SELECT id FROM sales JOIN shops USING (shop) WHERE region = 2$$), 'Rows Tested') c
WHERE c -> 'Optional' = 'true' AND c ->> 'Source' ~ 'shops';

-- Each participant builds a hash table of its own.
SET enable_parallel_hash = off;
SELECT compare(:'shared' || 'holiday', 'partitions scanned Private_Hash Gather');
SELECT compare(:'shared' || 'month = 13', 'scanned Private_Hash Gather');
RESET enable_parallel_hash;

-- Workers cannot read a temporary table, so the join is above the Gather.
CREATE TEMP TABLE chosen AS SELECT day, month FROM calendar WHERE holiday;
ANALYZE chosen;
SELECT compare($$SELECT id FROM sales JOIN chosen USING (day) WHERE amount % 7 = 0$$, 'partitions scanned Gather');

-- A Gather that runs again gets the new keys.
SELECT compare($$SELECT m, (SELECT count(*) FROM sales JOIN chosen USING (day) WHERE month = m AND amount % 7 = 0)
                 FROM (VALUES (7), (13), (12)) v (m)$$, 'scanned Gather');

-- A whole parallel join runs again.
SET enable_material = off;
SET enable_nestloop = on;
SELECT compare($$SELECT * FROM (SELECT count(*), sum(amount) FROM sales JOIN visits USING (day) WHERE holiday) s
                 RIGHT JOIN (VALUES (1), (2), (3)) v (x) ON true$$, 'scanned Parallel_Hash Nested_Loop');
SET enable_nestloop = off;
RESET enable_material;

-- Gather Merge, and a LIMIT that stops the workers early.
SELECT compare($$SELECT id FROM sales JOIN calendar USING (day) WHERE month IN (3, 4) ORDER BY amount, id$$,
               'partitions Gather_Merge');
SELECT compare($$SELECT month FROM sales JOIN visits USING (day) WHERE month = 3 LIMIT 3$$, 'scanned Gather');

-- An error in the middle of a build reaches the client, and the next query is unharmed.
\set VERBOSITY terse
SELECT count(*) FROM sales JOIN visits USING (day) WHERE 100 / (month - 7) > 50;
\set VERBOSITY default
SELECT compare(:'shared' || 'holiday');

-- Derived conjuncts, and keys for other join methods.
SELECT compare($$SELECT id FROM sales WHERE day + 1 = (SELECT date '2024-03-05')$$, 'scanned Gather');
SET enable_hashjoin = off;
SET enable_mergejoin = on;
SELECT compare(:'shared' || 'holiday', 'scanned Merge_Join');

DROP TABLE visits;

-- SELECT INTO runs a Parallel Hash Join outside parallel mode, where it may probe before it builds.
CREATE TABLE probed AS SELECT i % 1000 AS k FROM generate_series(1, 40000) i;
CREATE TABLE built AS SELECT i AS k, i / 100 AS g FROM generate_series(-10000, 9999) i;
ANALYZE probed, built;
RESET enable_hashjoin;
RESET enable_nestloop;
SET max_parallel_workers = 0;
SET pg_dpp.force = off;
DO $$
DECLARE
    counts bigint[];
BEGIN
    SELECT array_agg((SELECT count(*) FROM probed JOIN built USING (k) WHERE g = (SELECT n))) INTO counts
    FROM unnest(ARRAY[50, 50, 1, 2]) n;
    RAISE NOTICE '%', counts;
END $$;
DROP TABLE probed, built;
RESET max_parallel_workers;
SET pg_dpp.force = on;

-- A user's function is tried within a statement that both writes and is parallel.
CREATE FUNCTION same_day(date) RETURNS date STABLE PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE TABLE counted AS SELECT count(*) FROM sales WHERE day + 1 = same_day('2024-03-05');
SELECT count = (SELECT count(*) FROM sales WHERE day = '2024-03-04') FROM counted;
DROP TABLE counted;
DROP FUNCTION same_day;

-- Partial array_agg() checks a domain when it passes elements on, so such a build can fail.
CREATE DOMAIN label AS text;
CREATE TABLE labelled AS SELECT day, 'old'::label FROM calendar, generate_series(1, 20);
ALTER DOMAIN label ADD CHECK (VALUE <> 'old') NOT VALID;
ANALYZE labelled;
SELECT compare($$SELECT id, labels FROM (SELECT * FROM sales WHERE amount + 1 < 0 OFFSET 0) s
                 JOIN (SELECT min(day) AS day, array_agg(label) AS labels FROM labelled) l USING (day)$$, 'Hash_Join');
DROP TABLE labelled;
DROP DOMAIN label;

-- A worker opens the first partition, and those that it reads.
CREATE FUNCTION locked_here(date) RETURNS bigint STABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
BEGIN
    RETURN count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation::regclass::text LIKE 'sales\_%';
END $$;
SET parallel_leader_participation = off;
SELECT max(locked_here(day)) <= 2 AS opens_few FROM sales WHERE day + 1 = '2024-03-05';
SELECT compare($$SELECT count(*), sum(amount) FROM sales WHERE day + 1 = '2024-03-05'$$, 'partitions Parallel_Append');
RESET parallel_leader_participation;
DROP FUNCTION locked_here;

-- Loading an index's or a key's expression calls its constant parts, which a worker must not.
CREATE FUNCTION grace() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_stat_activity WHERE pid = pg_backend_pid() AND leader_pid IS NOT NULL) THEN
        RAISE 'called in a worker';
    END IF;
    RETURN 30;
END $$;
CREATE TABLE dues (day date, shop int) PARTITION BY RANGE ((day + grace()));
CALL range_partitions('dues', '{2024-01-01, 2024-07-01, 2025-07-01}'::date[]);
SET max_parallel_maintenance_workers = 0;
CREATE INDEX ON dues USING brin ((shop + grace()));
INSERT INTO dues SELECT day, shop FROM sales;
ANALYZE dues;
SET parallel_leader_participation = off;
SELECT compare('SELECT count(*) FROM dues JOIN calendar USING (day) JOIN shops USING (shop) WHERE holiday AND region = 1', 'Gather rows');
RESET parallel_leader_participation;
DROP TABLE dues;
DROP FUNCTION grace;

-- Each worker draws its own sample, so its keys say nothing about the partitions that the others need.
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL enable_parallel_hash = off;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
SELECT compare(format('SELECT count(*) FROM sales JOIN calendar %s USING (day) WHERE holiday', sample), 'Gather producers')
FROM unnest(ARRAY['', 'TABLESAMPLE bernoulli (100)']) sample;
ROLLBACK;
