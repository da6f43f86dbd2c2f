-- Skipping blocks by BRIN indexes, and partitions by the ends of B-trees.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_bitmapscan = off;

-- "id" and "label" follow the physical order, "wrapped" has two runs in each block, and "device" has no order.
CREATE TABLE events (id int, label text COLLATE "C", wrapped int, device int, closed int)
WITH (autovacuum_enabled = off);
INSERT INTO events
SELECT i, 'e' || 100000 + i, i + i % 2 * 1000000, i / 100 * 7919 % 1009, CASE WHEN i < 19500 THEN i END
FROM generate_series(0, 19999) i;
VACUUM ANALYZE events;

CREATE FUNCTION pg_temp.probe(key text, keys text) RETURNS text LANGUAGE sql
RETURN compare(format('WITH k (k) AS MATERIALIZED (VALUES %s) SELECT id FROM events JOIN k ON %s = k', keys, key),
               'blocks index');
CREATE FUNCTION pg_temp.try(condition text) RETURNS text LANGUAGE sql
RETURN compare('SELECT id FROM events WHERE ' || condition, 'blocks');

-- Without statistics every block is read.
SELECT pg_temp.probe('id', '(5), (19000)');

-- Keys skip by their members, and not only by their extremes.
CREATE INDEX minmax ON events USING brin (id, label, closed) WITH (pages_per_range = 2);
SELECT pg_temp.probe('id', '(0), (10000), (19999)');
SELECT pg_temp.probe('id', '(5::bigint), (5000000000)');
SELECT pg_temp.probe('id + 7', '(50), (19000)');
SELECT pg_temp.probe('label', $$('e100005'), ('e119000')$$);
SELECT compare($$SELECT id FROM events JOIN (VALUES (100, 200), (15000, 15100)) v (low, high) ON id BETWEEN low AND high$$,
               'blocks');

CREATE INDEX multi ON events USING brin (wrapped int4_minmax_multi_ops) WITH (pages_per_range = 2);
SELECT pg_temp.probe('wrapped', '(19000), (1000101)');
CREATE INDEX bloom ON events USING brin (device int4_bloom_ops) WITH (pages_per_range = 2);
SELECT pg_temp.probe('device', '(0), (856)');

-- Static and derived conjuncts.
SELECT pg_temp.try('id < 100');
SELECT pg_temp.try('id / 100 = 50');
SELECT pg_temp.try('id IN (5, 19000, NULL)');
SELECT pg_temp.try('closed IS NULL');
SELECT pg_temp.try('closed IS NOT NULL AND id >= 19000');
SELECT pg_temp.try('closed IS NOT DISTINCT FROM (SELECT NULL::int)');
SELECT pg_temp.try('coalesce(closed, 5) = 5');
SELECT pg_temp.try($$label LIKE 'e1050%'$$);
SELECT pg_temp.try('id = 5 OR closed = 19000');
SELECT pg_temp.try('NOT (id > 100 AND id < 19900)');

-- Each run of a scan has other keys.
SELECT compare($$SELECT x, (SELECT count(*) FROM events WHERE id / 10 = x) FROM (VALUES (5), (1900), (7)) v (x)$$, 'blocks');

-- A summary grows with an update.  Ranges without one are read.
UPDATE events SET id = -1 WHERE id = 19999;
INSERT INTO events (id) SELECT generate_series(20000, 39999);
SELECT pg_temp.probe('id', '(-1), (5), (39000)');
SELECT brin_summarize_new_values('minmax') > 0;
SELECT pg_temp.probe('id', '(-1), (5), (39000)');
SELECT brin_desummarize_range('minmax', 0);
SELECT pg_temp.probe('id', '(-1), (5), (39000)');

-- Parallel scans.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT compare($$SELECT id FROM events JOIN shops ON id = shop * 1000 WHERE region = 1$$, 'blocks Gather');
RESET max_parallel_workers_per_gather;

-- A partial index says nothing about the other rows.
DROP INDEX minmax;
CREATE INDEX partial ON events USING brin (id) WITH (pages_per_range = 2) WHERE id % 2 = 0;
SELECT pg_temp.probe('id', '(5), (19000)');
DROP TABLE events;

-- Inside partitions, where an index goes by its parent's name.
BEGIN;
CREATE INDEX sales_by_day ON sales USING brin (day) WITH (pages_per_range = 1);
SELECT compare($$SELECT id FROM sales JOIN calendar USING (day) WHERE holiday$$, 'partitions blocks index');
ROLLBACK;

-- The ends of a B-tree skip whole partitions, for a column that follows the key.
CREATE TABLE orders (LIKE sales) PARTITION BY RANGE (day);
CALL range_partitions('orders', months());
INSERT INTO orders TABLE sales;
CREATE INDEX orders_by_id ON orders (id);
CREATE TABLE disputes AS SELECT generate_series(5000, 5199) AS id UNION ALL SELECT 20000;
VACUUM ANALYZE orders, disputes;
\set disputed 'SELECT amount FROM orders JOIN disputes USING (id)'
SET enable_mergejoin = off;
SET enable_nestloop = off;
SELECT compare(:'disputed', 'scanned index Hash_Join');
SET enable_hashjoin = off;
SET enable_nestloop = on;
SELECT compare(:'disputed', 'scanned index Nested_Loop');

-- The ends are read at run time, so a stray row is found.
INSERT INTO orders VALUES (5000, '2024-12-31', 0, -1);
SELECT compare(:'disputed', 'scanned');

-- A descending index, and NULLs at its start.
DROP INDEX orders_by_id;
ALTER TABLE orders ALTER id DROP NOT NULL;
INSERT INTO orders VALUES (NULL, '2024-03-01', 0, 0), (NULL, '2024-05-01', 0, 0);
CREATE INDEX descending ON orders (id DESC, shop);
RESET enable_hashjoin;
SET enable_nestloop = off;
SELECT compare(:'disputed', 'scanned index');

DROP TABLE orders, disputes;

-- A cursor still sees a row that its own transaction has updated, and left out of a new summary.
CREATE TABLE resummarized (k int) WITH (fillfactor = 50);
INSERT INTO resummarized SELECT generate_series(1, 20000);
CREATE INDEX resummarized_k ON resummarized USING brin (k) WITH (pages_per_range = 1);
CREATE TABLE first_key AS SELECT 1 AS k;
ANALYZE resummarized, first_key;
BEGIN;
DECLARE earlier NO SCROLL CURSOR FOR SELECT count(*) FROM resummarized JOIN first_key USING (k);
UPDATE resummarized SET k = 2 WHERE k + 0 = 1;
REINDEX INDEX resummarized_k;
FETCH earlier;
COMMIT;
DROP TABLE resummarized, first_key;

-- A session may drop or rebuild an index that its own cursor skips blocks by.
CREATE TABLE logged WITH (fillfactor = 10) AS SELECT generate_series(1, 3000) AS n;
CREATE INDEX logged_n ON logged USING brin (n) WITH (pages_per_range = 1);
VACUUM ANALYZE logged;
\set some_rows 'SELECT n FROM logged WHERE n / 2 IN (10, 700, 1400)'
SELECT compare(:'some_rows', 'blocks index');
BEGIN;
DECLARE dropped NO SCROLL CURSOR FOR :some_rows;
DECLARE rebuilt NO SCROLL CURSOR FOR :some_rows;
FETCH dropped;
FETCH rebuilt;
ALTER INDEX logged_n SET (pages_per_range = 7);
REINDEX INDEX logged_n;
FETCH ALL FROM rebuilt;
DROP INDEX logged_n;
FETCH ALL FROM dropped;
COMMIT;
DROP TABLE logged;
