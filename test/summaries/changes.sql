-- Nothing that was learned hides a row after the table has changed.
CREATE TABLE moving WITH (fillfactor = 30) AS SELECT i AS id, i AS a, i * 7919 % 5003 AS b FROM generate_series(1, 20000) i;
VACUUM ANALYZE moving;
\set by_a 'SELECT id FROM moving WHERE a = -1'
\set by_b 'SELECT id FROM moving WHERE b = 77'
\set both 'SELECT test.uses(:''step'' || '': summaries'', :''by_a'', ''summaries''), test.uses(:''step'' || '': vectors'', :''by_b'', ''vectors'');'
\pset fieldsep '\n'

\set step unchanged
:both

-- Some servers log the clearing of a bit with the map's page.  The neighbours are then learned again.
CREATE EXTENSION pageinspect;
\set map_lsn '(SELECT lsn FROM page_header(get_raw_page(''moving'', ''vm'', 0)))'
SELECT :map_lsn AS lsn, count(DISTINCT (ctid::text::point)[0]) - 1 AS others FROM moving \gset
UPDATE moving SET a = -1, b = 77 WHERE id = 7000;
SELECT test.is('the other pages are skipped unless the LSN has moved', test.total(test.plan(:'by_a'), 'Blocks Skipped'),
               CASE WHEN :map_lsn = :'lsn' THEN :others ELSE 0 END);
SELECT test.is('from then on only the changed page is read', test.total(test.plan(:'by_a'), 'Blocks Skipped'), :others);
\set step 'after UPDATE'
:both
UPDATE moving SET a = -1, b = 77 WHERE id = 12000;
DELETE FROM moving WHERE id % 3 = 0;
VACUUM moving;
\set step 'after UPDATE, DELETE and VACUUM'
:both
INSERT INTO moving VALUES (0, -1, 77);
\set step 'after INSERT'
:both
ALTER TABLE moving ALTER a TYPE int USING CASE WHEN id = 100 THEN -1 ELSE a END;
VACUUM moving;
\set step 'after a rewrite'
:both

-- A cursor has tested the vectors of a range, and its pages change before it reads them.
BEGIN;
SELECT count(*) AS expected FROM moving WHERE b < 500 \gset
DECLARE slow NO SCROLL CURSOR FOR SELECT id FROM moving WHERE b < 500;
MOVE 1 IN slow;
UPDATE moving SET b = 5002 - b WHERE id < 5000;
MOVE ALL IN slow;
SELECT test.is('a cursor sees the rows of its snapshot', :ROW_COUNT + 1, :expected);
ROLLBACK;

SELECT test.uses('partitions before a write', 'SELECT * FROM entries WHERE id = -1', 'partitions summaries');
INSERT INTO entries VALUES (2, -1);
SELECT test.uses('and after it', 'SELECT * FROM entries WHERE id = -1', 'partitions summaries');

-- A column that the rows lack has its value in the catalog.
VACUUM moving;
BEGIN;
ALTER TABLE moving ADD zone int DEFAULT 1;
SELECT test.uses('a column that will be rolled back', 'SELECT id FROM moving WHERE zone = 2', '');
ROLLBACK;
ALTER TABLE moving ADD zone int DEFAULT 2;
SELECT test.uses('and returns with another default', 'SELECT id FROM moving WHERE zone = 2', '');
SELECT test.uses('which is skipped by', 'SELECT id FROM moving WHERE zone = 1', 'summaries');

-- COPY FREEZE changes neither the bit nor the LSN.  A worker is not told that the file is new.
CREATE TABLE loaded (n int);
BEGIN;
TRUNCATE loaded;
COPY loaded FROM PROGRAM 'seq 1000' (FREEZE);
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_leader_participation = off;
SELECT test.uses('nothing is learned after COPY FREEZE', 'SELECT n FROM loaded WHERE n = -1', '');
COPY loaded FROM PROGRAM 'echo -1' (FREEZE);
SELECT test.same('so a second one is seen', 'SELECT n FROM loaded WHERE n = -1');
COMMIT;
SELECT test.uses('until it has committed', 'SELECT n FROM loaded WHERE n = -2', 'summaries');

CREATE UNLOGGED TABLE unlogged AS TABLE moving;
CREATE TEMP TABLE temporary AS TABLE moving;
VACUUM unlogged, temporary;
SELECT test.uses('an unlogged table', 'SELECT id FROM unlogged WHERE a = 5', '');
SELECT test.uses('a temporary table', 'SELECT id FROM temporary WHERE a = 5', '');

SELECT test.uses('before SERIALIZABLE', :'by_a', 'summaries');
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT test.uses('nothing is used under it', :'by_a', '');
COMMIT;

-- Under a cursor, the table's descriptor is rebuilt, and freed when another cursor lets go of it.
CREATE TABLE crates AS SELECT n AS id, n % 1000 AS lot, repeat('.', 150) AS note FROM generate_series(1, 30000) n;
VACUUM ANALYZE crates;
BEGIN;
DECLARE lots NO SCROLL CURSOR FOR SELECT (SELECT count(*) FROM crates WHERE lot = g) AS crates FROM generate_series(1, 2) g;
ALTER TABLE crates RENAME note TO remark;
MOVE lots;
DECLARE other CURSOR FOR TABLE crates;
ALTER TABLE crates RENAME remark TO note;
CLOSE other;
FETCH lots \gset
COMMIT;
SELECT test.is('a scan outlives the descriptor of its table', :crates, 30);

-- DROP ... CASCADE takes a column and its default from under a cursor.  The old rows still have that value.
CREATE DOMAIN grade AS int;
CREATE TABLE graded AS SELECT generate_series(1, 200000) AS id;
ALTER TABLE graded ADD grade grade DEFAULT 5;
INSERT INTO graded SELECT n, n FROM generate_series(10, 200000) n;
VACUUM ANALYZE graded;
SELECT test.uses('a column that was added with a default', 'SELECT id FROM graded WHERE grade = 6', 'summaries');
BEGIN;
DECLARE fives NO SCROLL CURSOR FOR SELECT id FROM graded WHERE grade = 5;
MOVE 2000 fives;
DROP DOMAIN grade CASCADE;
MOVE ALL fives;
SELECT test.is('a scan outlives its column', :ROW_COUNT, 198000);
COMMIT;
