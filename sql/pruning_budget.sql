-- Pruning at each rescan finds partitions by search, and pauses where it removes nothing.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on

-- Ids follow the days.  Every day has every guest.
CREATE TABLE stays (day int NOT NULL, id int NOT NULL, guest int NOT NULL) PARTITION BY RANGE (day);
SELECT ARRAY(SELECT generate_series(0, 30)) AS bounds \gset
CALL range_partitions('stays', :'bounds'::int[]);
INSERT INTO stays SELECT i / 900, i, i % 900 FROM generate_series(0, 26999) i;
CREATE INDEX ON stays (id);
CREATE INDEX ON stays (guest);
VACUUM ANALYZE stays;
SET enable_seqscan = off;
SET enable_bitmapscan = off;

-- How many times as many buffers as PostgreSQL alone a statement reads, once the caches are warm.
CREATE FUNCTION pg_temp.buffer_ratio(statement text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    counts numeric[];
    plan jsonb;
BEGIN
    FOR round IN 1 .. 3 LOOP
        PERFORM set_config('pg_dpp.enabled', (round <> 2)::text, true);
        plan := plan_of(statement, 'ANALYZE, BUFFERS, TIMING OFF') #> '{0, Plan}';
        counts[round] := (plan -> 'Shared Hit Blocks')::numeric + (plan -> 'Shared Read Blocks')::numeric;
    END LOOP;
    RETURN counts[3] / counts[2];
END $$;

-- The ends of the index on guest rule out nothing, and few are read.
\set by_guest 'SELECT g, (SELECT sum(id) FROM stays WHERE guest = g) FROM generate_series(1, 50) g'
SELECT compare(:'by_guest'), pg_temp.buffer_ratio(:'by_guest') < 1.02;

-- Those on id do, and soon pay for all the others.
\set by_id 'SELECT g, (SELECT sum(guest) FROM stays WHERE id = g * 26) FROM generate_series(1, 1000) g'
SELECT compare(:'by_id', 'index'), pg_temp.buffer_ratio(:'by_id') < 0.2;

-- A conjunct that never changes keeps its verdict beside one that does.
SELECT compare($$SELECT g, (SELECT sum(id) FROM stays WHERE guest = g AND day / 2 = 4) FROM generate_series(1, 500) g$$);

-- A search that has paused, after many runs in which all days passed, resumes when they no longer do.
\set phases 'SELECT g, (SELECT sum(id) FROM stays WHERE guest = 1 AND day / 2 >= CASE WHEN g > 300 THEN 14 ELSE 0 END) FROM generate_series(1, 600) g'
SELECT compare(:'phases', ''), pg_temp.buffer_ratio(:'phases') < 0.6;
RESET enable_seqscan;
RESET enable_bitmapscan;

-- The search, in lists with several values, NULL and a default, and in ranges with gaps below them.
SET pg_dpp.force = on;
CREATE TABLE nested (a int, b int) PARTITION BY LIST (a);
CREATE TABLE nested_1 PARTITION OF nested FOR VALUES IN (1, 7, NULL);
CREATE TABLE nested_2 PARTITION OF nested FOR VALUES IN (2, 3);
CREATE TABLE nested_more PARTITION OF nested FOR VALUES IN (4, 6, 9) PARTITION BY RANGE (b);
CREATE TABLE nested_3 PARTITION OF nested_more FOR VALUES FROM (MINVALUE) TO (2);
CREATE TABLE nested_4 PARTITION OF nested_more FOR VALUES FROM (4) TO (6);
CREATE TABLE nested_5 PARTITION OF nested_more DEFAULT;
CREATE TABLE nested_default PARTITION OF nested DEFAULT;
INSERT INTO nested SELECT nullif(a, 0), nullif(b, 9) FROM generate_series(0, 10) a, generate_series(0, 9) b;
ANALYZE nested;
SELECT compare(format('SELECT x, y, (SELECT count(*) FROM nested WHERE %s) FROM generate_series(0, 10) x, generate_series(0, 9) y', condition))
FROM unnest(ARRAY['a + 1 = x AND b + 1 = y', 'a % 3 = x', 'a + y = x', 'a + 1 > x OR b - 1 < y - 7',
                  'a IS NOT DISTINCT FROM nullif(x, 0) AND b IS NOT DISTINCT FROM nullif(y, 9)']) condition;

-- What a bound's day is depends on the time zone of the moment.
CREATE TABLE moments (at timestamptz) PARTITION BY RANGE (at);
SET timezone = 'UTC';
CALL range_partitions('moments', '{2024-01-01, 2024-01-02, 2024-01-03, 2024-01-04, 2024-01-05, 2024-01-06}'::timestamptz[]);
INSERT INTO moments SELECT generate_series(timestamptz '2024-01-01', '2024-01-05 23:00', '1 hour');
BEGIN;
DECLARE days CURSOR FOR SELECT (SELECT count(*) FROM moments WHERE at::date = date '2024-01-03' + g * 0) FROM generate_series(1, 2) g;
FETCH days;
SET LOCAL timezone = 'Asia/Tokyo';
FETCH days;
COMMIT;

-- A constraint's value that a user's function gives is never computed, but the rest of it counts.
CREATE FUNCTION lowest() RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$BEGIN RAISE NOTICE 'called'; RETURN 0; END$$;
CREATE TABLE checked (k int);
CREATE TABLE checked_1 () INHERITS (checked);
CREATE TABLE checked_2 (CHECK (k >= 10)) INHERITS (checked);
INSERT INTO checked_1 VALUES (5);
INSERT INTO checked_2 VALUES (15);
ALTER TABLE checked_1 ADD CHECK (k >= lowest() AND k < 10);
SET plan_cache_mode = force_generic_plan;
PREPARE by_key (int) AS SELECT count(*) FROM checked WHERE k = $1;
-- The server's own constraint exclusion calls it while planning.
EXECUTE by_key (5);
EXECUTE by_key (15);
SELECT fact(plan_of('EXECUTE by_key (15)'), 'scanned');

DROP TABLE stays, nested, moments, checked_1, checked_2, checked;
DROP FUNCTION lowest;
