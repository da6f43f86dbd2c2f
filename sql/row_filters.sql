-- Testing rows in the scan, on any column of any table.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;

CREATE TABLE items AS
SELECT i AS id, i * 7919 % 20000 AS dense, i * 7919 % 20000 * 1000003::bigint AS sparse,
       'item ' || i * 7919 % 20000 AS label, nullif(i % 100, 0) AS optional
FROM generate_series(0, 19999) i;
CREATE TABLE wanted AS SELECT * FROM items WHERE id % 5 = 1;
ANALYZE items, wanted;

-- The kind of filter follows from the keys that arrive.
SELECT compare($$SELECT i.id FROM items i JOIN wanted w USING (dense) WHERE w.id < 500$$, 'kind rows');
SELECT compare($$SELECT i.id FROM items i JOIN wanted w USING (sparse) WHERE w.id < 500$$, 'kind rows');
SELECT compare($$SELECT i.id FROM items i JOIN wanted w USING (sparse)$$, 'kind rows');
SELECT compare($$SELECT i.id FROM items i JOIN wanted w USING (label) WHERE w.id < 500$$, 'kind rows');
SET enable_nestloop = on;
SELECT compare($$SELECT i.id FROM items i JOIN wanted w ON i.dense > w.id + 19900 WHERE w.id < 10$$, 'kind rows');
SELECT compare($$SELECT i.id FROM items i JOIN wanted w ON i.id BETWEEN w.dense AND w.dense + 9 WHERE w.id < 20$$,
               'kind rows');
SET enable_nestloop = off;

-- NULLs, two columns, and a partitioned table's other columns.
SELECT compare($$SELECT id FROM items JOIN (VALUES (1), (NULL), (50)) v (optional) USING (optional)$$, 'rows');
SELECT compare($$SELECT i.id FROM items i JOIN wanted w USING (dense, label) WHERE w.id < 500$$, 'rows');
SELECT compare($$SELECT id FROM sales JOIN shops USING (shop) WHERE region = 2$$, 'partitions rows');

-- System columns and whole rows come through.
SELECT compare($$SELECT i.ctid AS place, i.tableoid AS relation, i FROM items i JOIN wanted w USING (dense)
                 WHERE w.id < 500$$, 'rows');

-- A filter that removes nothing is paused.  One that pays is not.
SELECT compare($$SELECT count(*) FROM sales JOIN shops USING (shop)$$, 'rows pauses');
SELECT compare($$SELECT id FROM sales JOIN shops USING (shop) WHERE region = 2$$, 'rows pauses');

-- The first 5,000 rows all match and no later one does, so the filter must have resumed.
CREATE TABLE phases AS SELECT i AS id, CASE WHEN i < 5000 THEN i % 2 * 2 ELSE 1 END AS k FROM generate_series(0, 49999) i;
ANALYZE phases;
SELECT compare($$SELECT id FROM phases JOIN (VALUES (0), (2)) v (k) USING (k)$$, 'rows pauses');

-- A required conjunct that has removed nothing for a long time still removes the last rows.
SELECT compare($$SELECT id FROM items JOIN (VALUES (98), (99)) v (optional) USING (optional) WHERE id < 19800$$, 'rows');
SELECT compare($$SELECT count(*) FROM phases JOIN (VALUES (0), (1), (2)) v (k) USING (k)
                 WHERE id <> 49990 AND id::text NOT LIKE '4999_'$$, 'pauses');

-- Rows that are older than a column, and columns behind dropped, NULL and long ones.
CREATE TABLE altered (gone int, id int, note text, small smallint);
INSERT INTO altered
SELECT i, i, CASE i % 3 WHEN 0 THEN NULL WHEN 1 THEN 'x' ELSE repeat('y', 130 + i % 7) END, i % 50
FROM generate_series(1, 3000) i;
ALTER TABLE altered DROP gone, ADD filled bigint DEFAULT 7, ADD empty int;
INSERT INTO altered SELECT i, 'z', i % 50, i % 50, i % 50 FROM generate_series(3001, 6000) i;
ANALYZE altered;
SELECT compare($$SELECT a.* FROM altered a JOIN (VALUES (7), (9)) v (k) ON k = small$$, 'rows');
SELECT compare($$SELECT a.* FROM altered a JOIN (VALUES (7), (9)) v (k) ON k = filled$$, 'rows');
SELECT compare($$SELECT a.* FROM altered a JOIN (VALUES (8), (9)) v (k) ON k = filled$$, 'rows');
SELECT compare($$SELECT a.* FROM altered a JOIN (VALUES (7), (9)) v (k) ON k = empty$$, 'rows');

-- Deleted rows and old versions.
UPDATE altered SET small = 7 WHERE id % 100 = 0;
DELETE FROM altered WHERE small = 9;
SELECT compare($$SELECT a.* FROM altered a JOIN (VALUES (7), (9)) v (k) ON k = small$$, 'rows');

-- Keys of 400 kB, each larger than the whole memory limit.
CREATE TABLE documents (id int, body text) PARTITION BY RANGE (body);
CALL range_partitions('documents', ARRAY['1', '4', '7', 'A']);
INSERT INTO documents SELECT i, repeat(i::text, 400000) FROM generate_series(1, 9) i;
INSERT INTO documents SELECT i, i::text FROM generate_series(10, 5000) i;
CREATE TABLE copies AS SELECT body FROM documents WHERE id IN (2, 3, 20);
ANALYZE documents, copies;
SELECT compare($$SELECT id FROM documents JOIN copies USING (body)$$, 'partitions rows size');
SET pg_dpp.filter_memory_limit = '64kB';
SELECT compare($$SELECT id FROM documents JOIN copies USING (body)$$, 'rows size');

-- Far more keys than fit.
SELECT compare($$SELECT id FROM items WHERE sparse IN (SELECT generate_series(1, 60000) * 10000030::bigint)$$, 'size');

DROP TABLE items, wanted, phases, altered, documents, copies;
