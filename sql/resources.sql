-- Optional work does not use up what the query itself needs, and calls nothing that the user may not.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;

-- Reading ahead in a temporary table leaves buffers for its index.
CREATE TEMP TABLE minutes AS SELECT timestamp '2025-01-01' + n * interval '1 minute' AS at, repeat('.', 500) AS note FROM generate_series(1, 30000) n;
CREATE INDEX ON minutes USING brin (at) WITH (pages_per_range = 4);
ANALYZE minutes;
SET effective_io_concurrency = 200;
SELECT compare($$SELECT count(*) FROM minutes WHERE at::date >= '2025-01-10'$$, 'blocks');

-- A value that fails for each row leaves nothing behind.
CREATE TABLE slots (id int) PARTITION BY RANGE (id);
CALL range_partitions('slots', '{0, 10, 20}'::int[]);
INSERT INTO slots VALUES (1), (2);
CREATE TABLE refs AS SELECT repeat('x', 1500) AS ref FROM generate_series(1, 5000);
ANALYZE slots, refs;
BEGIN;
DECLARE filled CURSOR FOR SELECT id FROM refs JOIN slots ON CASE WHEN id < 10 THEN id < 5 ELSE id = ref::int END;
MOVE 2 filled;
SELECT max(total_bytes) < 1000000 FROM pg_backend_memory_contexts WHERE name = 'ExprContext';
COMMIT;

-- Stored rows go to no file that temp_file_limit could refuse.
CREATE TABLE parcels (id int, weight int, note text) PARTITION BY RANGE (id);
CALL range_partitions('parcels', '{0, 20000, 40000, 60000}'::int[]);
INSERT INTO parcels SELECT n, n, repeat('.', 230) FROM generate_series(0, 59999) n;
CREATE TABLE letters AS SELECT 54000 + n AS id, repeat('.', 900) AS note FROM generate_series(1, 5500) n;
CREATE TABLE no_letters (LIKE letters);
CREATE INDEX ON parcels (id);
CREATE INDEX ON letters (id);
CREATE INDEX ON no_letters (id);
ANALYZE parcels, letters, no_letters;
BEGIN;
SET LOCAL temp_file_limit = '1MB';
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL pg_dpp.force = off;
SELECT max(l.note) IS NULL, sum(weight) FROM letters l JOIN parcels USING (id) WHERE greatest(weight, 0) > 58000;
SET LOCAL pg_dpp.force = on;
SET LOCAL enable_mergejoin = on;
SET LOCAL enable_hashjoin = off;
SELECT max(l.note) IS NULL, sum(weight) FROM (TABLE letters UNION ALL TABLE no_letters) l JOIN parcels USING (id);
COMMIT;

-- A join's row may have more columns than can be stored.
SELECT string_agg(format('a%s int', n), ',') AS columns, string_agg(format('l.a%s, r.a%1$s', n), ',') AS all_columns FROM generate_series(1, 900) n \gset
CREATE TEMP TABLE wide (id int, :columns);
INSERT INTO wide VALUES (1), (2);
ANALYZE wide;
SELECT coalesce(:all_columns, weight) FROM wide l FULL JOIN wide r USING (id) LEFT JOIN parcels p ON p.id <= coalesce(l.id, r.id) ORDER BY 1;

-- The condition does without the cast that would make its two sides one type.
BEGIN;
CREATE ROLE regress_dpp_reader;
GRANT SELECT ON minutes TO regress_dpp_reader;
REVOKE EXECUTE ON FUNCTION pg_catalog.timestamp(date) FROM PUBLIC;
SET ROLE regress_dpp_reader;
SELECT count(*) FROM minutes WHERE at >= current_date;
SELECT count(*) FROM minutes WHERE at >= date '2025-01-21';
ROLLBACK;

DROP TABLE slots, refs, parcels, letters, no_letters;

-- A scan of a GiST index that is left in the middle leaks no memory.
CREATE TABLE signs (id int, span int4range) PARTITION BY RANGE (id);
CALL range_partitions('signs', '{0, 500, 1000, 1500, 2000}'::int[]);
INSERT INTO signs SELECT n, int4range(n % 10, n % 10 + 1) FROM generate_series(0, 1999) n;
CREATE INDEX ON signs USING gist (span) INCLUDE (id);
VACUUM ANALYZE signs;
BEGIN;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
DECLARE spans NO SCROLL CURSOR FOR
SELECT (SELECT id FROM signs WHERE id / 500 = n % 4 AND span @> 7 LIMIT 1) FROM generate_series(1, 20000) n;
MOVE 100 spans;
SELECT sum(total_bytes) AS before FROM pg_backend_memory_contexts WHERE name = 'ExecutorState' \gset
MOVE 19000 spans;
SELECT sum(total_bytes) - :before < 1000000 FROM pg_backend_memory_contexts WHERE name = 'ExecutorState';
COMMIT;
DROP TABLE signs;

-- Nor does a threshold that starts anew for each row.
CREATE TABLE marks AS SELECT n AS id, n % 37 AS mark FROM generate_series(1, 50) n;
ANALYZE marks;
\set best 'SELECT (SELECT mark FROM marks WHERE id + 0 <> n ORDER BY mark DESC LIMIT 1) FROM generate_series(1, 5000) n'
SELECT compare(:'best', 'producers');
BEGIN;
DECLARE best NO SCROLL CURSOR FOR :best;
MOVE 100 best;
SELECT sum(used_bytes) AS before FROM pg_backend_memory_contexts WHERE name = 'ExecutorState' \gset
MOVE 4800 best;
SELECT sum(used_bytes) - :before < 100000 FROM pg_backend_memory_contexts WHERE name = 'ExecutorState';
COMMIT;
DROP TABLE marks;

-- A scan of an SP-GiST index that is left in the middle keeps no page of its table pinned, and leaks no memory.
-- There are more partitions than buffers.  Only a new session can set their number.
\connect
LOAD 'pg_dpp';
SET pg_dpp.force = on;
SET temp_buffers = 100;
BEGIN;
CREATE TEMP TABLE lots (id int, outline polygon) PARTITION BY RANGE (id);
DO $$ BEGIN
    FOR i IN 0 .. 109 LOOP
        EXECUTE format('CREATE TEMP TABLE lots_%s PARTITION OF lots FOR VALUES FROM (%s) TO (%s)', i, i * 10, i * 10 + 10);
    END LOOP;
END $$;
INSERT INTO lots SELECT n, '(0,0),(0,1),(1,0)' FROM generate_series(0, 1099) n;
CREATE INDEX ON lots USING spgist (outline);
ANALYZE lots;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
DECLARE outlines NO SCROLL CURSOR FOR
SELECT (SELECT id FROM lots WHERE id / 10 = n % 110 AND outline && '(0,0),(0,2),(2,0)' LIMIT 1) FROM generate_series(1, 5000) n;
MOVE 200 outlines;
SELECT sum(used_bytes) AS before FROM pg_backend_memory_contexts WHERE name = 'ExecutorState' \gset
MOVE 4700 outlines;
SELECT sum(used_bytes) - :before < 100000 FROM pg_backend_memory_contexts WHERE name = 'ExecutorState';
ROLLBACK;

-- Nor do rescans take memory for each of very many terms or values.
BEGIN;
CREATE TABLE slots AS SELECT generate_series(1, 20) AS id;
CREATE INDEX ON slots ((id % 7), id);
ANALYZE slots;
SET LOCAL pg_dpp.force = on;
SELECT string_agg(format('id + %s = n', i), ' OR ') AS terms,
       string_agg(format($$to_date('%s-01-01', 'YYYY-MM-DD')$$, 2000 + i), ', ') AS days
FROM generate_series(1, 140) i \gset
DECLARE many NO SCROLL CURSOR FOR
SELECT (SELECT count(*) FROM slots WHERE :terms),
       (SELECT count(*) FROM slots, LATERAL (SELECT FROM calendar WHERE month = id AND holiday = (n > 0) AND day IN (:days) LIMIT 1) c)
FROM generate_series(1, 300) n;
MOVE 20 many;
SELECT sum(used_bytes) AS before FROM pg_backend_memory_contexts WHERE name = 'ExecutorState' \gset
MOVE 270 many;
SELECT sum(used_bytes) - :before < 100000 FROM pg_backend_memory_contexts WHERE name = 'ExecutorState';
ROLLBACK;

-- Planning takes no more memory for many constants of a user's type than for as many of a built-in one.
BEGIN;
CREATE TYPE stage AS ENUM ('new', 'done');
CREATE TABLE tasks (shop int, id int, stage stage, code text) PARTITION BY HASH (shop);
CALL hash_partitions('tasks', 4);
INSERT INTO tasks SELECT n % 40, n, 'new', 'new' FROM generate_series(1, 400) n;
ANALYZE tasks;
SELECT format($$SELECT (SELECT used_bytes FROM pg_backend_memory_contexts WHERE name = 'MessageContext') AS bytes, count(*)
                FROM tasks JOIN shops USING (shop) WHERE region = 2 AND (%s)$$,
              string_agg(format($$id = %s AND stage = %L$$, n, (ARRAY['new', 'done'])[1 + n % 2]), ' OR ')) AS by_stage
FROM generate_series(1, 500) n \gset
SELECT replace(:'by_stage', 'stage', 'code') AS by_code \gset
SELECT fact(plan_of(:'by_stage'), 'partitions');
:by_stage \gset stage_
:by_code \gset code_
SELECT :stage_bytes < 1.5 * :code_bytes;
ROLLBACK;
