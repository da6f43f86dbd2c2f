-- A DppPrune does all that the Append would have done, but touches only the children that it needs.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET temp_buffers = 100;

CREATE TABLE visits (day int NOT NULL, guest int NOT NULL, n int NOT NULL) PARTITION BY RANGE (day);
SELECT ARRAY(SELECT generate_series(0, 200, 10)) AS bounds \gset
CALL range_partitions('visits', :'bounds'::int[]);
INSERT INTO visits SELECT i / 20, i % 50, i FROM generate_series(0, 3999) i;
CREATE INDEX ON visits (guest);
VACUUM ANALYZE visits;

CREATE FUNCTION pg_temp.locked_indexes() RETURNS bigint LANGUAGE sql
RETURN (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation::regclass::text ~ '^visits_.*_idx$');

-- A cached plan opens the indexes of the first partition and of those that it reads.
SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
PREPARE one_guest (int) AS SELECT sum(n) FROM visits WHERE guest = 7 AND day / 10 = $1;
SELECT compare('EXECUTE one_guest (15)');
EXECUTE one_guest (15);
BEGIN;
EXECUTE one_guest (15);
SELECT pg_temp.locked_indexes();
COMMIT;

-- EXPLAIN folds the others into a count, unless it is verbose or has not run the plan.
SELECT options, (SELECT count(*) FROM scans(plan)), (SELECT n -> 'Partitions Not Shown' FROM having_key(plan, 'Replaces') n)
FROM unnest('{ANALYZE, "ANALYZE, VERBOSE", COSTS}'::text[]) options, plan_of('EXECUTE one_guest (15)', options) plan;

-- The server's own pruning comes first, at start-up and at each rescan.
PREPARE from_day (int) AS SELECT n FROM visits WHERE day >= $1 AND day / 10 < 17 AND guest = 7;
SELECT compare('EXECUTE from_day (150)', 'partitions scanned');
SELECT n -> 'Subplans Removed' FROM having_key(plan_of('EXECUTE from_day (150)'), 'Replaces') n;
SELECT compare($$SELECT d, (SELECT sum(n) FROM visits WHERE day >= d AND day / 10 <= d / 10 + 1) FROM generate_series(5, 195, 19) d$$, 'scanned');

-- With no partition left it does not run the subquery, which would fail.
PREPARE none_left (int) AS SELECT n FROM visits WHERE day > $1 AND day < (SELECT generate_series(1, 2)) AND day / 2 = 6;
EXECUTE none_left (500);
EXECUTE none_left (5);

-- A child that sat out some runs hears of the parameters that changed meanwhile.
SELECT compare($$SELECT a, b, (SELECT sum(n) FROM visits WHERE day / 10 = b AND n % 50 < (SELECT max(shop) FROM shops WHERE region = a AND shop <> guest))
                 FROM generate_series(1, 3) a, LATERAL (SELECT generate_series(3, 6) OFFSET a - a) s (b)$$);
SELECT compare($$SELECT b, (SELECT array_agg(n) FROM (SELECT n FROM visits WHERE day / 10 IN (b % 4, 9) AND guest = b ORDER BY day, n OFFSET 1) s)
                 FROM generate_series(1, 12) b$$);
RESET enable_seqscan;
RESET enable_bitmapscan;

-- A function that may not be executed is an error even if every partition is pruned.
CREATE ROLE regress_dpp_guest;
GRANT SELECT ON visits TO regress_dpp_guest;
CREATE FUNCTION is_odd(n int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN n % 2 = 1; END';
REVOKE EXECUTE ON FUNCTION is_odd FROM PUBLIC;
SET ROLE regress_dpp_guest;
SELECT count(*) FROM visits WHERE day / 10 = 99 AND is_odd(n);
RESET ROLE;

-- But it is the role that opens a cursor that needs the right, not the one that fetches.
BEGIN;
DECLARE odd CURSOR FOR SELECT count(*), current_user = 'regress_dpp_guest' FROM visits WHERE day / 10 = 15 AND is_odd(n);
SET LOCAL ROLE regress_dpp_guest;
FETCH odd;
ROLLBACK;

-- It keeps a right that is revoked while the cursor is open.
BEGIN;
GRANT EXECUTE ON FUNCTION is_odd TO regress_dpp_guest;
SET LOCAL ROLE regress_dpp_guest;
DECLARE odd CURSOR FOR SELECT count(*) FROM visits WHERE day / 10 = 15 AND is_odd(n);
RESET ROLE;
REVOKE EXECUTE ON FUNCTION is_odd FROM regress_dpp_guest;
FETCH odd;
ROLLBACK;

-- So does any other query.
BEGIN;
GRANT EXECUTE ON FUNCTION is_odd TO regress_dpp_guest;
CREATE FUNCTION pg_temp.revoked() RETURNS SETOF int LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    REVOKE EXECUTE ON FUNCTION is_odd FROM regress_dpp_guest;
    RETURN NEXT 0;
END $$;
SET LOCAL ROLE regress_dpp_guest;
SELECT * FROM pg_temp.revoked() UNION ALL SELECT count(*) FROM visits WHERE day / 10 = 15 AND is_odd(n);
ROLLBACK;

-- A function of the query cannot drop an index that it has yet to read.
BEGIN;
SET LOCAL enable_seqscan = off;
CREATE FUNCTION pg_temp.drops() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    DROP INDEX visits_guest_idx;
    RETURN true;
EXCEPTION WHEN object_in_use THEN
    RETURN false;
END $$;
DROP INDEX visits_guest_idx;
CREATE INDEX ON visits_3 (guest);
CREATE INDEX visits_guest_idx ON visits_16 (guest);
SELECT count(*), bool_or(pg_temp.drops()) FROM visits WHERE day / 10 IN (2, 15) AND guest = 7;
ROLLBACK;

-- A domain's CHECK can add a partition too.
BEGIN;
CREATE FUNCTION pg_temp.extends() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE IF NOT EXISTS visits_later PARTITION OF visits FOR VALUES FROM (1000) TO (1010);
    RETURN true;
END $$;
CREATE DOMAIN extending AS int CHECK (pg_temp.extends());
SELECT guest::extending FROM visits WHERE day / 10 = 15 AND n = 3007;
ROLLBACK;

-- A worker does not compute the limit of a subquery that never runs.
BEGIN;
SET LOCAL plan_cache_mode = force_generic_plan;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL parallel_leader_participation = off;
CREATE TABLE serial (k int, v int) PARTITION BY RANGE (k);
CREATE TABLE serial_1 PARTITION OF serial FOR VALUES FROM (0) TO (10000) WITH (parallel_workers = 0);
CREATE TABLE serial_2 PARTITION OF serial DEFAULT WITH (parallel_workers = 0);
INSERT INTO serial SELECT n, n FROM generate_series(0, 19999) n;
CREATE INDEX ON serial_1 (k);
CREATE TABLE shared WITH (parallel_workers = 2) AS SELECT n AS a, (n <> 3)::int AS z FROM generate_series(1, 100000) n;
ANALYZE serial, shared;
PREPARE limited(int) AS SELECT count(*), CASE WHEN $1 > 0 THEN ARRAY(SELECT v FROM serial WHERE k / 100 = 150 LIMIT 100 / $1) END FROM shared;
EXECUTE limited(0);

-- A bound that we cannot pass on would have stopped a Gather's workers.
SET LOCAL enable_parallel_append = off;
SELECT count(*) FROM (SELECT * FROM (SELECT a FROM shared WHERE 1 / z > 0 OFFSET 0) s UNION ALL SELECT v FROM serial_1 WHERE k / 100 = 50 LIMIT (SELECT 1)) u;
ROLLBACK;

-- A NULL offset is zero, so the Limit's bound still keeps a sort from reading on.
BEGIN;
CREATE TABLE steps AS SELECT n AS a, n AS b FROM generate_series(1, 10000) n;
CREATE INDEX ON steps (a);
ANALYZE steps;
SET LOCAL plan_cache_mode = force_generic_plan;
SET LOCAL enable_sort = off;
PREPARE first_step(bigint) AS
SELECT * FROM ((SELECT a, b FROM steps WHERE 100 / (b - 20) IS NOT NULL ORDER BY a, b) UNION ALL SELECT day, n FROM visits) u
WHERE a / 100 = 0 LIMIT 1 OFFSET $1;
EXECUTE first_step(NULL);
ROLLBACK;

-- A partition whose scan has not been initialized is in use all the same.
BEGIN;
DECLARE later CURSOR FOR SELECT count(*) FROM visits WHERE day / 10 = 15;
TRUNCATE visits_16;
ROLLBACK;

-- So are its indexes, for each kind of scan.
CREATE INDEX visits_16_n ON visits_16 (n);
CREATE FUNCTION pg_temp.drop_under(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    rows refcursor;
BEGIN
    OPEN rows FOR EXECUTE query;
    DROP INDEX visits_16_n;
    MOVE ALL FROM rows;
    RAISE 'it was dropped';
EXCEPTION WHEN object_in_use THEN
    RETURN 'in use, ' || compare(query);
END $$;
SET enable_seqscan = off;
SELECT pg_temp.drop_under('SELECT day FROM visits WHERE day / 10 = 15 AND n = 3007');
SELECT pg_temp.drop_under('SELECT day FROM visits WHERE day / 10 = 15 AND (n = 3007 OR guest = 9)');
RESET enable_seqscan;

-- The partitioned table itself is not in use, so a loop or a function can give it partitions.
CREATE FUNCTION pg_temp.add_partition(day int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE visits_for_%s PARTITION OF visits FOR VALUES FROM (%1$s) TO (%s)', day, day + 1);
    RETURN day;
END $$;
\set some_days 'SELECT day FROM visits WHERE day / 10 IN (3, 15) AND n % 200 = 0'
SELECT compare(:'some_days');
BEGIN;
DECLARE days NO SCROLL CURSOR FOR :some_days;
FETCH days;
SELECT pg_temp.add_partition(500);
ALTER TABLE visits DETACH PARTITION visits_16;
FETCH ALL FROM days;
CLOSE days;
SELECT pg_temp.add_partition(1000 + day) FROM (:some_days OFFSET 0) s;
CREATE FUNCTION pg_temp.some_days() RETURNS SETOF int LANGUAGE sql STABLE AS :'some_days';
SELECT pg_temp.add_partition(2000 + day) FROM (SELECT pg_temp.some_days() AS day) s;
ROLLBACK;

-- Its columns can change their names meanwhile.
BEGIN;
DECLARE days NO SCROLL CURSOR FOR :some_days;
FETCH days;
ALTER TABLE visits RENAME day TO other;
ALTER TABLE visits RENAME guest TO day;
FETCH ALL FROM days;
ROLLBACK;

-- So can those of a partition that has been detached, and the table itself can go.
SELECT statement FROM unnest(ARRAY[
    'ALTER TABLE visits DETACH PARTITION visits_16; ALTER TABLE visits RENAME day TO other',
    'ALTER TABLE visits DETACH PARTITION visits_16; ALTER TABLE visits_16 RENAME day TO other; ALTER TABLE visits_16 RENAME n TO day',
    (SELECT string_agg(format('ALTER TABLE visits DETACH PARTITION %s; ', inhrelid::regclass), '') || 'DROP TABLE visits'
     FROM pg_inherits WHERE inhparent = 'visits'::regclass)]) change, generate_series(0, 1) fetches,
    unnest(ARRAY['BEGIN', 'DECLARE days NO SCROLL CURSOR FOR ' || :'some_days', format('MOVE %s IN days', fetches),
                 change, 'FETCH ALL FROM days', 'ROLLBACK']) statement \gexec

-- And they can get their old names back, with or without a fetch in between.
SELECT statement FROM generate_series(0, 2, 2) fetches, unnest(ARRAY[
    'BEGIN', 'DECLARE days NO SCROLL CURSOR FOR SELECT day FROM visits WHERE day / 10 IN (3, 9, 15) AND n % 200 = 0',
    'SAVEPOINT s', 'ALTER TABLE visits RENAME day TO other', 'ALTER TABLE visits RENAME guest TO day',
    format('MOVE %s IN days', fetches), 'ROLLBACK TO s', 'FETCH ALL FROM days', 'ROLLBACK']) statement \gexec

-- A scan that is initialized in a subtransaction outlives it.
BEGIN;
SET LOCAL enable_seqscan = off;
DECLARE across CURSOR FOR SELECT n + g FROM generate_series(0, 0) g, LATERAL (SELECT n FROM visits WHERE guest = 7 + g AND day / 10 IN (3, 15) OFFSET 0) v;
SAVEPOINT s;
FETCH 5 FROM across;
ROLLBACK TO s;
FETCH ALL FROM across;
COMMIT;

-- A scan that is left in the middle keeps no pages, though it is never run again.
CREATE TEMPORARY TABLE wide (at timestamp, n int, filler text) PARTITION BY RANGE (at);
DO $$ BEGIN
    FOR i IN 0..109 LOOP
        EXECUTE format('CREATE TEMPORARY TABLE wide_%s PARTITION OF wide FOR VALUES FROM (%L) TO (%L)',
                       i, date '2025-01-01' + i, date '2025-01-02' + i);
    END LOOP;
END $$;
INSERT INTO wide SELECT timestamp '2025-01-01' + i * interval '2 hours', i, repeat('x', 1800) FROM generate_series(0, 1319) i;
ANALYZE wide;
SELECT compare($$SELECT (SELECT n FROM wide WHERE at::date = date '2025-01-01' + g LIMIT 1) FROM generate_series(0, 109) g$$);
SET pg_dpp.force = off;
SELECT compare($$SELECT (SELECT n FROM wide WHERE at::date = date '2025-01-01' + g AND n >= 0 LIMIT 1) FROM generate_series(0, 109) g$$);
SET pg_dpp.force = on;
CREATE INDEX ON wide (at);
SET enable_seqscan = off;
-- From here on some servers run out of buffers by themselves.  Day g has the numbers from 12 * g on.
SELECT rows_of(query), fact(plan_of(query), 'partitions'), fact(plan_of(query), kind)
FROM (VALUES ('n = 12 * g', 'Index_Scan'), ('at = date ''2025-01-01'' + g', 'Index_Only_Scan')) v (is_right, kind),
     format($$SELECT count(*) FROM generate_series(0, 109) g
              WHERE (SELECT %s FROM wide WHERE at::date = date '2025-01-01' + g ORDER BY at LIMIT 1)$$, is_right) query;
SET enable_indexscan = off;
SELECT $$SELECT count(*) FROM generate_series(0, 109) g
         WHERE g = (SELECT n / 12 FROM wide WHERE at::date = date '2025-01-01' + g AND at > '2000-01-01' LIMIT 1)$$ AS days \gset
:days;
SELECT fact(plan, 'partitions'), fact(plan, 'Bitmap_Heap_Scan') FROM plan_of(:'days') plan;
RESET enable_indexscan;
RESET enable_seqscan;
DROP TABLE wide;

-- Participants share out children that only one may read, and those that all may.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
ALTER TABLE visits_2 SET (parallel_workers = 0);
ALTER TABLE visits_9 SET (parallel_workers = 0);
ALTER TABLE visits_12 SET (parallel_workers = 0);
\set mixed 'SELECT count(*), sum(n) FROM visits WHERE day / 10 BETWEEN 5 AND 14'
SELECT compare(:'mixed', 'partitions scanned Parallel_Append');
SELECT compare($$SELECT n FROM visits ORDER BY day DESC, n LIMIT 3$$, 'Parallel_Append');
SET parallel_leader_participation = off;
SELECT compare(:'mixed', 'partitions scanned Parallel_Append');
RESET parallel_leader_participation;
SET enable_material = off;
SELECT compare('SELECT * FROM generate_series(1, 3) g LEFT JOIN (' || :'mixed' || ') s ON g > 0', 'scanned Parallel_Append');

DROP TABLE visits;
DROP FUNCTION is_odd;
DROP ROLE regress_dpp_guest;

-- A column can also be renamed before workers start: between a client's Bind and Execute, or
-- as here while the server prunes.  They then leave that partition's columns alone.
CREATE TABLE pairs (a int, b int) PARTITION BY RANGE (a);
CALL range_partitions('pairs', ARRAY[0, 100, 200]);
INSERT INTO pairs SELECT i, -i FROM generate_series(0, 199) i;
CREATE TABLE nothing (k int) PARTITION BY LIST (k);
CALL list_partitions('nothing', ARRAY[1, 2]);
CREATE FUNCTION run_once() RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE current_setting('regress.command');
    RETURN length(set_config('regress.command', '', true));
END $$;
CREATE FUNCTION zero() RETURNS int LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE WHEN current_setting('regress.command') = '' THEN 0 ELSE run_once() END;
BEGIN;
SET LOCAL regress.command = '';
SET LOCAL plan_cache_mode = force_generic_plan;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_leader_participation = off;
SET LOCAL pg_dpp.disabled_techniques = lookahead;
PREPARE teens AS SELECT count(*) FROM pairs WHERE a / 10 = 1 AND b < 0 UNION ALL SELECT count(*) FROM nothing WHERE k = zero() ORDER BY 1;
EXECUTE teens;
SET LOCAL regress.command = 'ALTER TABLE pairs DETACH PARTITION pairs_1; ALTER TABLE pairs_1 RENAME a TO c; ALTER TABLE pairs_1 RENAME b TO a; ALTER TABLE pairs_1 RENAME c TO b';
EXECUTE teens;
SELECT relispartition FROM pg_class WHERE relname = 'pairs_1';
ROLLBACK;
-- A scan of a temporary table that is left early keeps no page pinned ahead.
CREATE TEMP TABLE bulky (id int, padding char(1900));
ALTER TABLE bulky ALTER padding SET STORAGE plain;
INSERT INTO bulky SELECT n, 'x' FROM generate_series(1, 3000) n;
ANALYZE bulky;
SET enable_nestloop = off;
SET enable_mergejoin = off;
SET effective_io_concurrency = 0;
SELECT CASE count(set_config(name, '1', false)) WHEN 0 THEN 60 ELSE 40 END AS scans -- a read stream takes one more
FROM pg_settings WHERE name = 'io_combine_limit' \gset
SELECT compare(string_agg(format('(SELECT id FROM bulky WHERE id IN (SELECT generate_series(%s, %1$s + 1)) LIMIT 1)', n * 32), ' UNION ALL '), '')
       = format('same rows (%s)', :scans)
FROM generate_series(1, :scans) n;

-- Nor of its visibility map, which a BRIN index needs once the snapshot is overtaken.
DO $$ BEGIN
    FOR n IN 1 .. 45 LOOP
        EXECUTE format('CREATE TEMP TABLE mapped_%s (LIKE bulky INCLUDING STORAGE)', n);
        EXECUTE format('INSERT INTO mapped_%s SELECT * FROM bulky WHERE id <= 600', n);
        EXECUTE format('CREATE INDEX ON mapped_%s USING brin (id) WITH (pages_per_range = 1)', n);
    END LOOP;
END $$;
\set ECHO none
SELECT format('VACUUM ANALYZE mapped_%s', n) FROM generate_series(1, 45) n \gexec
\set ECHO all
SELECT string_agg(format('(SELECT id FROM mapped_%s WHERE id IN (SELECT generate_series(200, 201)) LIMIT 1)', n), ' UNION ALL ') AS firsts
FROM generate_series(1, 45) n \gset
BEGIN;
SET LOCAL pg_dpp.force = off;
DECLARE overtaken CURSOR FOR SELECT count(*) FROM (:firsts) u;
SAVEPOINT before;
CREATE TEMP TABLE undone ();
ROLLBACK TO before;
FETCH overtaken;
ROLLBACK;

-- Nor does a sample, a range of addresses, or a table of which a later run needs no partition.
CREATE TEMP TABLE drawers (k int) PARTITION BY RANGE (k);
DO $$ BEGIN
    FOR n IN 0 .. 129 LOOP
        EXECUTE format('CREATE TEMP TABLE drawers_%s PARTITION OF drawers FOR VALUES FROM (%s) TO (%s)', n, n * 10, n * 10 + 10);
        INSERT INTO drawers SELECT generate_series(n * 10, n * 10 + 9);
    END LOOP;
END $$;
SELECT count((SELECT k FROM drawers TABLESAMPLE system (100) WHERE k / 10 = g LIMIT 1)) FROM generate_series(0, 129) g;
SET enable_seqscan = off;
SELECT count((SELECT k FROM drawers WHERE k / 10 = g AND ctid >= '(0,0)' LIMIT 1)) FROM generate_series(0, 129) g;
RESET enable_seqscan;
SELECT format('SELECT count((SELECT k FROM (%s) u LIMIT 1)) FROM generate_series(0, 119) g',
              string_agg(format('(SELECT k FROM drawers WHERE k >= %s AND k < %s AND k / 10 = g LIMIT 5)', n * 10, n * 10 + 20), ' UNION ALL '))
       AS many_branches
FROM generate_series(0, 119) n \gset
:many_branches;

-- Nor does it keep the pages of a BRIN index that only pg_dpp reads.
DO $$ BEGIN
    FOR n IN 1 .. 30 LOOP
        EXECUTE format('CREATE TEMP TABLE bulky_%s (LIKE bulky INCLUDING STORAGE); INSERT INTO bulky_%1$s SELECT * FROM bulky LIMIT 1200;
                        CREATE INDEX ON bulky_%1$s USING brin (id) WITH (pages_per_range = 1); ANALYZE bulky_%1$s', n);
    END LOOP;
END $$;
SELECT format('SELECT count(*) FROM (%s) u',
              string_agg(format('(SELECT id FROM bulky_%s WHERE id IN (SELECT generate_series(500, 501)) LIMIT 1)', n), ' UNION ALL '))
       AS left_early
FROM generate_series(1, 30) n \gset
:left_early;

DROP TABLE pairs, nothing;
DROP FUNCTION zero, run_once;
