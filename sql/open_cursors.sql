-- What happens between two fetches does to a cursor only what it does in PostgreSQL alone.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET cursor_tuple_fraction = 1;

CREATE TABLE crates AS SELECT n AS id, CASE WHEN n <= 2500 THEN 'a' ELSE n::text END AS tag, repeat('.', 100) AS note
FROM generate_series(1, 30000) n;
ANALYZE crates;

-- A domain gets a constraint that the rows of later partitions do not meet.
CREATE DOMAIN serial_number AS int CHECK (VALUE >= 0);
\set numbered 'SELECT id FROM sales JOIN calendar USING (day) WHERE holiday AND id::serial_number >= 0'
SELECT compare(:'numbered');
BEGIN;
DECLARE numbered CURSOR FOR :numbered;
FETCH numbered;
ALTER DOMAIN serial_number ADD CHECK (VALUE < 5);
MOVE ALL numbered;
\echo :ROW_COUNT
ROLLBACK;

-- A second run falls due in a backward fetch, and its index can only go forwards.
CREATE TABLE racks AS SELECT id, note FROM crates;
CREATE INDEX ON racks USING brin (id);
CREATE INDEX ON crates USING spgist (tag);
ANALYZE racks;
BEGIN;
SET LOCAL work_mem = '64kB';
SET LOCAL hash_mem_multiplier = 1;
SET LOCAL random_page_cost = 1;
SET LOCAL enable_bitmapscan = off;
\set tagged 'SELECT id FROM racks WHERE (id = -1 OR id IN (SELECT id FROM crates WHERE tag = ''a'')) AND (SELECT shop FROM shops WHERE shop = 1 FOR SHARE) = 1'
SELECT fact(plan_of('DECLARE tagged SCROLL CURSOR FOR ' || :'tagged', 'COSTS OFF'), 'producers');
DECLARE tagged SCROLL CURSOR FOR :tagged;
MOVE 5 tagged;
DO $$ BEGIN FOR i IN 1 .. 30 LOOP PERFORM count(*) FROM racks; END LOOP; END $$;
FETCH BACKWARD 2 tagged;
ROLLBACK;

-- DROP ... CASCADE takes a column from under a cursor, whose scans go on reading it.
CREATE COLLATION plain FROM "C";
CREATE TABLE labels (id int, label text COLLATE plain) PARTITION BY RANGE (id);
CALL range_partitions('labels', '{0, 1000, 2000}'::int[]);
INSERT INTO labels SELECT n, n FROM generate_series(0, 1999) n;
ANALYZE labels;
CREATE TEMP TABLE two_labels AS SELECT unnest(ARRAY[5, 1500]) AS id;
ANALYZE two_labels;
BEGIN;
SET LOCAL pg_dpp.force = on;
DECLARE labelled NO SCROLL CURSOR FOR SELECT id, label FROM labels JOIN two_labels USING (id);
FETCH labelled;
DROP COLLATION plain CASCADE;
FETCH labelled;
COMMIT;

-- It may come before the first fetch, and take the column's type along.
CREATE DOMAIN moment AS timestamp;
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TABLE moments AS
SELECT n AS id, (timestamp '2025-01-01' + n * interval '1 minute')::moment AS at, (CASE n WHEN 5 THEN 'cross' ELSE 'calm' END)::mood AS mood
FROM generate_series(1, 100000) n;
CREATE TABLE moods AS SELECT 'cross'::mood AS mood FROM generate_series(1, 2);
ANALYZE moments, moods;
BEGIN;
SET LOCAL pg_dpp.force = on;
SET LOCAL enable_nestloop = off;
SET LOCAL client_min_messages = warning;
DECLARE one_day NO SCROLL CURSOR FOR SELECT count(*) FROM moments WHERE at::date = '2025-01-03';
DECLARE latest NO SCROLL CURSOR FOR SELECT id FROM moments ORDER BY at DESC LIMIT 1;
DECLARE by_mood NO SCROLL CURSOR FOR SELECT id FROM moments JOIN moods USING (mood);
DROP TYPE moment, mood CASCADE;
FETCH one_day;
FETCH latest;
FETCH by_mood;
COMMIT;

-- A partition that starts late names a type that no column has.
CREATE TYPE flag AS ENUM ('up');
BEGIN;
SET LOCAL pg_dpp.force = on;
SET LOCAL enable_nestloop = off;
DECLARE flagged NO SCROLL CURSOR FOR
SELECT id FROM sales JOIN calendar USING (day) WHERE month < 3 AND ARRAY[CASE WHEN id > 0 THEN 'up'::flag END] IS NOT NULL;
MOVE flagged;
DROP TYPE flag;
MOVE ALL flagged;
SELECT :ROW_COUNT + 1 = count(*) AS is_whole FROM sales JOIN calendar USING (day) WHERE month < 3;
COMMIT;

-- Only a sort's column has the type.
BEGIN;
CREATE DOMAIN label AS int;
SET LOCAL pg_dpp.force = on;
CREATE TABLE trays (id int, size int) PARTITION BY RANGE (id);
CALL range_partitions('trays', '{0, 1000, 2000, 3000}'::int[]);
INSERT INTO trays SELECT n, n FROM generate_series(0, 2999) n;
CREATE TABLE boxes AS TABLE trays;
CREATE INDEX ON boxes (id, size);
ANALYZE trays, boxes;
DECLARE labelled NO SCROLL CURSOR FOR
SELECT s.id FROM generate_series(0, 2) n, LATERAL (
    SELECT id FROM (SELECT id, size::label FROM trays UNION ALL (SELECT id, size::label FROM boxes ORDER BY 1, 2 LIMIT 2900)) u
    WHERE id / 1000 = n ORDER BY id, size LIMIT 2) s;
MOVE labelled;
DROP DOMAIN label;
MOVE ALL labelled;
\echo :ROW_COUNT
ROLLBACK;

-- Only a field of a column has the type, and another session could drop that while any query runs.
-- A stable function stands in for it: a cursor would start all its scans at once for the column's sake.
BEGIN;
SET LOCAL client_min_messages = warning;
CREATE TYPE flag AS ENUM ('up');
CREATE TYPE pole AS (height int, flag flag);
CREATE TABLE masts (id int, pole pole) PARTITION BY RANGE (id);
CALL range_partitions('masts', '{0, 1000, 2000}'::int[]);
INSERT INTO masts SELECT n % 2000 FROM generate_series(1, 20000) n;
ANALYZE masts;
CREATE FUNCTION drop_flag() RETURNS bool LANGUAGE plpgsql AS 'BEGIN DROP TYPE flag CASCADE; RETURN true; END';
CREATE FUNCTION is_dropped() RETURNS bool LANGUAGE plpgsql STABLE AS 'BEGIN RETURN drop_flag(); END';
SELECT count(*), count(flag) FROM (SELECT (pole).flag FROM masts WHERE id::bigint >= 5 OFFSET 0) m WHERE (SELECT is_dropped());
ROLLBACK;

-- A value waits for a subquery, and is compiled in a later fetch.
CREATE TYPE flag AS ENUM ('up');
BEGIN;
SET LOCAL pg_dpp.force = on;
DECLARE flagged NO SCROLL CURSOR FOR
SELECT id FROM sales WHERE day + 0 <= CASE WHEN ARRAY[(SELECT 'up'::flag)] IS NOT NULL THEN date '2024-02-29' END;
MOVE flagged;
DROP TYPE flag;
MOVE ALL flagged;
SELECT :ROW_COUNT + 1 = count(*) AS is_whole FROM sales WHERE day <= '2024-02-29';
COMMIT;

-- Each fetch has its own statement_timestamp().
SELECT compare(format('SELECT count(*) FROM sales WHERE day + 0 > %s::date', clock), 'scanned')
FROM unnest(ARRAY['now()', 'statement_timestamp()']) clock;
CREATE TEMP TABLE stamps (at timestamptz);
SELECT fact(plan_of($$INSERT INTO stamps SELECT statement_timestamp() FROM sales WHERE day + 0 = '2024-02-02'$$), 'scanned');

-- NULLIF and IS DISTINCT FROM name an operator too.
CREATE FUNCTION same_truth(bool, int) RETURNS bool LANGUAGE internal STABLE STRICT AS 'booleq';
CREATE OPERATOR = (LEFTARG = bool, RIGHTARG = int, FUNCTION = same_truth);
BEGIN;
SET LOCAL pg_dpp.force = on;
SET LOCAL client_min_messages = warning;
SET LOCAL app.is_open = 't';
DECLARE unless CURSOR FOR SELECT count(*) FROM sales WHERE day = date '2024-01-01' + nullif(current_setting('app.is_open')::bool, 0)::int OR day - 1 = '2024-03-01';
DECLARE unlike CURSOR FOR SELECT count(*) FROM sales WHERE day = date '2024-01-01' + (current_setting('app.is_open')::bool IS DISTINCT FROM 0)::int OR day - 1 = '2024-03-01';
DROP FUNCTION same_truth CASCADE;
FETCH unless;
FETCH unlike;
COMMIT;

DROP TABLE crates, racks, labels, moments, moods;
DROP DOMAIN serial_number;
