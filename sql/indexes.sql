-- Which indexes give facts, and what reading them may and may not do.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_bitmapscan = off;
SET enable_indexscan = off;
SET enable_nestloop = off;
SET enable_mergejoin = off;

CREATE TABLE items (id int, code text, valid int4range, amount numeric) PARTITION BY RANGE (id);
CALL range_partitions('items', ARRAY[0, 2000, 4000, 6000]);
ALTER TABLE items ALTER amount SET STORAGE EXTERNAL;
INSERT INTO items
SELECT i, 'code ' || 10000 + i, int4range(i, i + 9), CASE WHEN i % 1000 = 0 THEN (i || '.' || repeat('7', 6000))::numeric ELSE i END
FROM generate_series(0, 5999) i;
CREATE TABLE some_items AS SELECT * FROM items WHERE id IN (7, 3000, 3001, 5555);
VACUUM ANALYZE items, some_items;

-- The keys, sorted for one partition's index in another collation, serve the next one's too.
DO $$ BEGIN
    CREATE COLLATION other (provider = icu, locale = 'und');
EXCEPTION WHEN feature_not_supported THEN
    CREATE COLLATION other (provider = libc, locale = 'C.utf8');
END $$;
CREATE INDEX ON items USING brin (code COLLATE other) WITH (pages_per_range = 1);
SELECT compare('SELECT i.id FROM items i JOIN some_items USING (code)', 'blocks');

-- A summary with a TOAST pointer tells nothing, also once the pointer leads nowhere.
CREATE INDEX ON items USING brin (amount numeric_minmax_multi_ops) WITH (pages_per_range = 1);
SELECT compare('SELECT i.id FROM items i JOIN some_items USING (amount)', 'blocks');
DELETE FROM items WHERE id % 1000 = 0;
VACUUM items;
SELECT compare('SELECT i.id FROM items i JOIN some_items USING (amount)', 'blocks');

-- A BRIN index on an expression tells about that expression, and about functions of it.
CREATE INDEX ON items USING brin ((id % 7), lower(valid)) WITH (pages_per_range = 1);
SELECT compare('SELECT i.id FROM items i JOIN some_items s ON lower(i.valid) = s.id', 'blocks');
SELECT compare('SELECT i.id FROM items i JOIN some_items s ON lower(i.valid) / 10 = s.id / 10', 'blocks');
SELECT compare('SELECT i.id FROM items i JOIN some_items s ON upper(i.valid) = s.id', 'blocks');
SELECT compare('SELECT max(lower(valid)) FROM items', 'blocks');
DROP TABLE items, some_items;
DROP COLLATION other;

-- Reading a B-tree's ends does not make it look used.
CREATE TABLE tickets (id int, number int) PARTITION BY RANGE (id);
CALL range_partitions('tickets', ARRAY[0, 1000, 2000, 3000]);
INSERT INTO tickets SELECT i, i FROM generate_series(0, 2999) i;
CREATE INDEX by_number ON tickets (number);
CREATE TABLE numbers AS SELECT generate_series(1000, 1999) AS number;
VACUUM ANALYZE tickets, numbers;
BEGIN;
SELECT compare('SELECT id FROM tickets JOIN numbers USING (number)');
SELECT pg_stat_get_xact_numscans('tickets_1_number_idx'::regclass), pg_stat_get_xact_tuples_returned('tickets_1_number_idx'::regclass);
COMMIT;

-- A partial index lacks rows.
DROP INDEX by_number;
CREATE INDEX by_number ON tickets (number) WHERE id % 2 = 0;
SELECT compare('SELECT id FROM tickets JOIN numbers USING (number)');

-- A comparison function in SQL never gets to see index entries.
DROP INDEX by_number;
CREATE FUNCTION telling_cmp(a int, b int) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
    IF current_setting('test.watching', true) = 'on' THEN
        RAISE NOTICE 'saw % and %', a, b;
    END IF;
    RETURN btint4cmp(a, b);
END $$;
CREATE OPERATOR <<< (function = int4lt, leftarg = int, rightarg = int);
CREATE OPERATOR CLASS telling_ops FOR TYPE int USING btree AS
    OPERATOR 1 <<<, OPERATOR 3 =, FUNCTION 1 telling_cmp(int, int);
CREATE INDEX by_number ON tickets (number telling_ops);
SET test.watching = on;
SELECT compare('SELECT id FROM tickets JOIN numbers USING (number)');

DROP TABLE tickets, numbers;
DROP OPERATOR FAMILY telling_ops USING btree;
DROP OPERATOR <<< (int, int);
DROP FUNCTION telling_cmp;

-- Estimating a second run locks no partitioned index that PostgreSQL leaves alone.
CREATE TABLE kiosks (shop int, region int) PARTITION BY RANGE (shop);
CALL range_partitions('kiosks', ARRAY[0, 20, 40]);
INSERT INTO kiosks TABLE shops;
CREATE INDEX kiosks_region ON kiosks (region);
ANALYZE kiosks;
CREATE FUNCTION pg_temp.is_open(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN true; END';
CREATE FUNCTION pg_temp.locks_index(enabled text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
    is_locked bool;
BEGIN
    PERFORM set_config('pg_dpp.enabled', enabled, true);
    EXECUTE 'SELECT count(*) FROM sales JOIN kiosks k USING (shop) WHERE region = 3 AND pg_temp.is_open(region)';
    is_locked := count(*) > 0 FROM pg_locks WHERE pid = pg_backend_pid() AND relation = 'kiosks_region'::regclass;
    RETURN is_locked;
END $$;
SELECT pg_temp.locks_index('off') AS by_stock \gset
SELECT pg_temp.locks_index('on') = :'by_stock';
DROP TABLE kiosks;
