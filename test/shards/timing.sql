-- A shard is asked when the server would ask it, wherever that makes a difference.
SET pg_dpp.force = on;
SET pg_dpp.disabled_techniques = lookahead;
SET cursor_tuple_fraction = 1;

-- A cursor's first fetch is in a subtransaction that is rolled back.
CREATE FUNCTION pg_temp.rows_after_rollback(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    found_rows refcursor;
    count int;
BEGIN
    OPEN found_rows FOR EXECUTE query;
    BEGIN
        MOVE found_rows;
        RAISE 'undone';
    EXCEPTION WHEN raise_exception THEN
    END;
    MOVE ALL FROM found_rows;
    GET DIAGNOSTICS count = ROW_COUNT;
    RETURN count;
END $$;
\set south 'SELECT customer FROM sales JOIN stores USING (store) WHERE region = ''south'''
SELECT test.is('a cursor on asynchronous shards outlives a savepoint', pg_temp.rows_after_rollback(:'south'), 19999);
SET enable_async_append = off;
SELECT test.is('a cursor on synchronous shards outlives a savepoint', pg_temp.rows_after_rollback(:'south'), 19999);
RESET enable_async_append;

-- A local partition does not overtake a synchronous shard to run beside an asynchronous one.
CREATE TABLE mixed (id int, parts int) PARTITION BY RANGE (id);
CREATE FOREIGN TABLE mixed_1 PARTITION OF mixed FOR VALUES FROM (1) TO (10000) SERVER shard1 OPTIONS (table_name 'oddities', async_capable 'off');
ALTER FOREIGN TABLE mixed_1 ALTER parts OPTIONS (column_name 'id');
CREATE TABLE mixed_2 PARTITION OF mixed FOR VALUES FROM (10000) TO (20000);
CREATE FOREIGN TABLE mixed_3 PARTITION OF mixed FOR VALUES FROM (20000) TO (30000) SERVER shard1 OPTIONS (table_name 'later_jobs');
INSERT INTO mixed VALUES (10000, 0);
SELECT test.same('children keep their order beside an asynchronous one', 'SELECT * FROM mixed WHERE id / parts = 1 AND id + 1 < 25000 LIMIT 1');

-- A scan that starts after the statement's first writes sees them.
CREATE TABLE queue (id int) PARTITION BY RANGE (id);
CREATE FOREIGN TABLE queue_1 PARTITION OF queue FOR VALUES FROM (0) TO (10) SERVER shard1 OPTIONS (async_capable 'off');
CREATE FOREIGN TABLE queue_2 PARTITION OF queue FOR VALUES FROM (10) TO (100) SERVER shard1 OPTIONS (async_capable 'off');
CREATE TABLE numbers AS SELECT generate_series(1, 5000) AS id;
INSERT INTO queue VALUES (1), (2);
ANALYZE queue, numbers;
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_material = off;
INSERT INTO queue SELECT id + 10 FROM queue LEFT JOIN numbers USING (id) WHERE id < 15;
SELECT test.is('a write that reads its own shards stores none ahead', array_agg(id ORDER BY id), '{1,2,11,12,21,22}') FROM queue;
ROLLBACK;

-- A scan that runs again replays its rows, though a function has added some.
CREATE FUNCTION pg_temp.enqueue(id int) RETURNS int LANGUAGE sql AS 'INSERT INTO queue VALUES (id) RETURNING 0';
BEGIN;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
CREATE TEMP TABLE counted AS
SELECT (SELECT count(*) FROM queue_1 q JOIN stores ON store = q.id WHERE store = g OR store IS NULL) AS n, pg_temp.enqueue(g + 1)
FROM generate_series(1, 3) g;
SELECT test.is('a rescan beside a function that writes sends no new keys', array_agg(n), '{1,1,0}') FROM counted;
ROLLBACK;
DROP TABLE mixed, queue, numbers;
