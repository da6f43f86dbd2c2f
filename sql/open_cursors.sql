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

DROP TABLE crates, racks, labels;
DROP DOMAIN serial_number;
