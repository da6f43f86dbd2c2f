-- A filter drives a B-tree: a DppScan reads only the blocks that the index points to.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET timezone = 'America/New_York';
SET enable_nestloop = off;
SET enable_mergejoin = off;

-- "id" and "placed" follow the physical order; "buyer" and "code" do not.
CREATE TABLE orders (id int, placed timestamptz, tenant int2, buyer int, code varchar(20), note text DEFAULT repeat('.', 60))
WITH (autovacuum_enabled = off, fillfactor = 90);
INSERT INTO orders
SELECT i, timestamptz '2024-01-01' + i * interval '15 minutes', i % 20,
       CASE WHEN i % 9000 <> 0 THEN i * 7919 % 15013 END, 'c' || i * 7919 % 30011
FROM generate_series(0, 29999) i;
INSERT INTO orders (id, placed) VALUES (-1, 'infinity'), (-2, '-infinity'), (-3, NULL), (-4, '9000-01-01');
CREATE INDEX by_id ON orders (id DESC);
CREATE INDEX by_time ON orders (placed);
CREATE INDEX by_buyer ON orders (buyer);
CREATE INDEX by_code ON orders (code text_pattern_ops);
CREATE INDEX by_upper_code ON orders (upper(code));
CREATE TABLE picks AS SELECT i AS n, i * 101 AS key, 'c' || i * 101 AS code FROM generate_series(0, 299) i;
VACUUM ANALYZE orders, picks;

CREATE FUNCTION pg_temp.try(condition text) RETURNS text LANGUAGE sql
RETURN compare('SELECT id, note FROM orders WHERE ' || condition, 'blocks index');
CREATE FUNCTION pg_temp.probe(condition text) RETURNS text LANGUAGE sql
RETURN compare('SELECT id, note FROM orders o JOIN picks p ON ' || condition, 'blocks index');

-- A join's keys: a few are looked up, and many are not.
SELECT pg_temp.probe('o.id = key AND n < 9');
SELECT pg_temp.probe('o.buyer = key::bigint * 50000000 AND n < 9');
SELECT pg_temp.probe('o.code = p.code AND n < 9');
SELECT pg_temp.probe('upper(o.code) = upper(p.code) AND n < 9');
SELECT pg_temp.probe('o.id / 10 = key AND n < 3');
SELECT pg_temp.probe('o.buyer / 50 = n');

-- The way back through functions, also where the clock is set back and at the ends of time.
SELECT pg_temp.try($$placed::date = '2024-05-14'$$);
SELECT pg_temp.try($$placed::date = '2024-11-03'$$);
SELECT pg_temp.try($$date_trunc('hour', placed) IN ('2024-02-01 10:00', '2024-09-01 10:00')$$);
SELECT pg_temp.try($$to_char(placed, 'YYYY-MM-DD') = '2024-03-10'$$);
SELECT pg_temp.try($$placed::date > '2024-11-05'$$);
SELECT pg_temp.try($$placed::date < '2024-01-03' OR placed IS NULL$$);
SELECT pg_temp.try($$placed::date > '2024-01-20'$$);
SELECT pg_temp.try('100 - id BETWEEN -2000 AND -1990');

-- Each alternative may have an index of its own, but must have one.
SELECT pg_temp.try($$code = 'c7919' OR buyer IN (SELECT key FROM picks WHERE n < 3)$$);
SELECT pg_temp.try($$note = 'x' OR buyer IN (SELECT key FROM picks WHERE n < 3)$$);

-- Optional parameters, and an index of two columns of which neither is narrow by itself.
DROP INDEX by_time;
CREATE INDEX by_tenant ON orders (tenant, placed);
SET plan_cache_mode = force_generic_plan;
PREPARE search(int, timestamptz, int) AS SELECT id, note FROM orders
WHERE ($1 IS NULL OR tenant = $1) AND ($2 IS NULL OR placed >= $2) AND ($3 IS NULL OR buyer = $3);
SELECT compare($$EXECUTE search(3, '2024-11-01', NULL)$$, 'blocks index');
SELECT compare('EXECUTE search(NULL, NULL, 7919)', 'blocks index');
SELECT compare('EXECUTE search(3, NULL, NULL)', 'blocks index');
SELECT compare('EXECUTE search(100000, NULL, NULL)', 'blocks');
RESET plan_cache_mode;
DROP INDEX by_tenant;
CREATE INDEX by_time ON orders (placed);

-- Each run decides anew: here narrow and wide ones take turns.
SELECT compare($$SELECT n, (SELECT count(note) FROM orders WHERE placed::date BETWEEN date '2024-02-01' + n AND date '2024-02-01' + n + n % 2 * 250)
                 FROM picks WHERE n < 6$$, 'blocks index');

-- A filter that comes after the scan has begun serves its rest, and no row comes twice.
SELECT compare('SELECT id, note FROM orders JOIN picks ON id = key / (n + 1) WHERE n < 9', 'blocks index');

-- Rows that were updated in place, moved or deleted.
UPDATE orders SET note = 'new' WHERE id = 101;
UPDATE orders SET id = 202 WHERE id = 20000;
DELETE FROM orders WHERE id = 303;
SELECT pg_temp.probe('o.id = key AND n < 9');

-- Each participant of a parallel scan searches for itself.
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT compare($$SELECT id, note FROM orders WHERE placed::date = '2024-05-14'$$, 'index Gather');
SELECT compare('SELECT id, note FROM orders JOIN picks ON buyer = key WHERE n < 9', 'index Gather');
COMMIT;

-- Never where bitmap scans are unwanted, nor on a table that hides rows.
SET enable_bitmapscan = off;
SELECT pg_temp.try($$placed::date = '2024-05-14'$$);
RESET enable_bitmapscan;
BEGIN;
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON orders USING (note <> 'x');
SET LOCAL ROLE pg_read_all_data;
SELECT compare($$SELECT id, note FROM orders WHERE placed::date = '2024-05-14'$$, 'blocks index');
ROLLBACK;

DROP TABLE orders, picks;
