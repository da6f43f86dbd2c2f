-- A shard is asked when the server would ask it, wherever that makes a difference.
SET pg_dpp.force = on;
SET pg_dpp.disabled_techniques = lookahead;
SET cursor_tuple_fraction = 1;

-- A cursor's first fetch is in a subtransaction that is rolled back.
CREATE FUNCTION pg_temp.rows_after_rollback(query text, before int DEFAULT 0, within int DEFAULT 1) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    found_rows refcursor;
    count int;
BEGIN
    OPEN found_rows FOR EXECUTE query;
    MOVE FORWARD before FROM found_rows;
    BEGIN
        MOVE FORWARD within FROM found_rows;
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
CREATE FUNCTION pg_temp.lazy() RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT customer FROM sales JOIN stores USING (store) WHERE region <> ''west''';
SELECT test.is('so does an SQL function in a cursor', pg_temp.rows_after_rollback('SELECT pg_temp.lazy()', 1, 20000), 19999);
RESET enable_async_append;

BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT test.is('no keys are sent under SERIALIZABLE', logged(:'south', '= ANY'), '{0,0,0}');
COMMIT;

-- A subquery runs under the session's DateStyle only if a local partition is the first to need it.
CREATE TABLE dated (id int, parts int) PARTITION BY RANGE (id);
CREATE TABLE dated_1 PARTITION OF dated FOR VALUES FROM (-10) TO (0);
CREATE FOREIGN TABLE dated_2 PARTITION OF dated FOR VALUES FROM (0) TO (10000) SERVER shard1 OPTIONS (table_name 'threads', async_capable 'off');
ALTER FOREIGN TABLE dated_2 ALTER parts OPTIONS (column_name 'topic');
INSERT INTO dated VALUES (-1, 0);
SET DateStyle = German;
SELECT test.same('a subquery that a shard gets', $$SELECT * FROM dated WHERE parts = (SELECT left(date '2024-01-07'::text, 2)::int) AND id + 1 > 0$$);
SET extra_float_digits = 0;
SELECT test.same('or one that prints a float', $$SELECT * FROM dated WHERE parts = (SELECT length(textin(float8out(0.1::float8 + 0.2 + count(*)))) FROM dated_1 WHERE id = 0) AND id + 1 > 0$$);
RESET extra_float_digits;
RESET pg_dpp.disabled_techniques;
SELECT test.is('no guess leaves out a shard that may start it', test.plan($$SELECT * FROM dated WHERE id / 2 = -2 AND id::bigint < 0
    AND parts::text = (SELECT current_setting('DateStyle'))$$, 'COSTS OFF')::text ~ 'Pruned While Planning', false);
SET pg_dpp.disabled_techniques = lookahead;
RESET DateStyle;
DROP TABLE dated;

-- A local partition does not overtake a synchronous shard to run beside an asynchronous one.
CREATE TABLE mixed (id int, parts int) PARTITION BY RANGE (id);
CREATE FOREIGN TABLE mixed_1 PARTITION OF mixed FOR VALUES FROM (1) TO (10000) SERVER shard1 OPTIONS (table_name 'oddities', async_capable 'off');
ALTER FOREIGN TABLE mixed_1 ALTER parts OPTIONS (column_name 'id');
CREATE TABLE mixed_2 PARTITION OF mixed FOR VALUES FROM (10000) TO (20000);
CREATE FOREIGN TABLE mixed_3 PARTITION OF mixed FOR VALUES FROM (20000) TO (30000) SERVER shard1 OPTIONS (table_name 'later_jobs');
INSERT INTO mixed VALUES (10000, 0);
SELECT test.same('children keep their order beside an asynchronous one', 'SELECT * FROM mixed WHERE id / parts = 1 AND id + 1 < 25000 LIMIT 1');

-- A locking scan does not fetch a row that a cascade has deleted, and with keys it would have by then.
CREATE FOREIGN TABLE threads (id int, topic int) SERVER shard1 OPTIONS (fetch_size '100');
CREATE TABLE closed_topics AS SELECT 1 AS topic;
CREATE TABLE deleted (id int);
ANALYZE threads, closed_topics;
CREATE FUNCTION pg_temp.note_deletion() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO deleted VALUES (OLD.id); RETURN OLD; END';
CREATE TRIGGER note_deletion BEFORE DELETE ON threads FOR EACH ROW EXECUTE FUNCTION pg_temp.note_deletion();
BEGIN;
DELETE FROM threads USING closed_topics WHERE threads.topic = closed_topics.topic;
SELECT test.is('a trigger sees no row that a cascade has deleted', array_agg(id), '{1}') FROM deleted;
ROLLBACK;
DROP TRIGGER note_deletion ON threads;
BEGIN;
DELETE FROM threads t USING closed_topics c WHERE t.topic = c.topic AND c.topic / (t.id - 501) = 0;
SELECT test.is('nor does a condition', count(*), 1497) FROM threads;
ROLLBACK;

-- A subquery's FOR UPDATE can be all on the shard, and must still lock every row.
BEGIN;
SELECT test.plan('SELECT count(*) FROM (SELECT * FROM threads FOR UPDATE) t JOIN closed_topics USING (topic)') AS plan \gset
SELECT test.is('a remote FOR UPDATE locks the rows that do not join', scanned::numeric, 1500)
FROM jsonb_path_query(:'plan', 'strict $.** ? (@."Node Type" == "Foreign Scan")."Actual Rows"') scanned;
ROLLBACK;
DROP FOREIGN TABLE threads;
DROP TABLE closed_topics, deleted;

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

-- A merge asks every shard for a row before it returns one, and a subquery starts with the first row that needs it.
CREATE TABLE queue_3 PARTITION OF queue DEFAULT;
CREATE INDEX ON queue_3 (id);
INSERT INTO queue SELECT generate_series(1000, 20000) UNION ALL VALUES (11);
ANALYZE queue;
BEGIN;
WITH added AS (INSERT INTO queue SELECT id + 20 FROM queue ORDER BY id LIMIT 5 RETURNING id - 20 AS id)
SELECT test.is('a merge does not read the rows that its statement adds', array_agg(id ORDER BY id), '{1,2,11,1000,1001}') FROM added;
ROLLBACK;
BEGIN;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
CREATE TEMP TABLE counted AS
SELECT id, pg_temp.enqueue(id + 1) FROM numbers JOIN stores ON store = id
WHERE store IN (20, 21) AND (id NOT IN (3, 21) OR id IN (SELECT id FROM queue_2));
SELECT test.is('a filter does not put off a subquery on a shard beside a function that writes', array_agg(id), '{20}') FROM counted;
ROLLBACK;

-- The body of a FOR loop may write too.
CREATE FUNCTION pg_temp.last_count() RETURNS bigint LANGUAGE plpgsql SET enable_nestloop = off SET enable_mergejoin = off AS $$
DECLARE
    n bigint;
BEGIN
    FOR n IN SELECT (SELECT count(*) FROM queue_2 JOIN stores ON store = id WHERE store + 0 = g) FROM generate_series(10, 29) g LOOP
        PERFORM pg_temp.enqueue(29);
    END LOOP;
    RETURN n;
END $$;
BEGIN;
SELECT test.is('a rescan in a FOR loop does not see what its body adds', pg_temp.last_count(), 0);
ROLLBACK;

-- A sorted grouping reads one row ahead, and under a filter that would be the next shard's first.
CREATE TABLE relay (id int) PARTITION BY RANGE (id);
CREATE TABLE relay_1 PARTITION OF relay FOR VALUES FROM (-20000) TO (0);
CREATE FOREIGN TABLE relay_2 PARTITION OF relay FOR VALUES FROM (0) TO (100) SERVER shard1 OPTIONS (table_name 'later_jobs', async_capable 'off');
CREATE INDEX ON relay_1 (id);
INSERT INTO relay SELECT generate_series(-20000, -1);
CREATE TEMP TABLE relayed_ids AS SELECT unnest('{-19995, 5}'::int[]) AS id;
ANALYZE relay, relayed_ids;
BEGIN;
SET LOCAL enable_hashagg = off;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
WITH added AS (INSERT INTO relay SELECT 5 FROM (SELECT id, count(*) FROM relay GROUP BY id) g JOIN relayed_ids USING (id) RETURNING id)
SELECT test.is('a grouping does not open a shard before the statement has written to it', count(*), 2) FROM added;
ROLLBACK;

-- Under a LIMIT, local rows come before any asynchronous shard is asked.
CREATE TABLE spread (id int) PARTITION BY LIST (id);
CREATE FOREIGN TABLE spread_1 PARTITION OF spread FOR VALUES IN (1) SERVER shard1 OPTIONS (table_name 'later_jobs');
CREATE FOREIGN TABLE spread_2 PARTITION OF spread FOR VALUES IN (2) SERVER shard1 OPTIONS (table_name 'missing');
CREATE TABLE spread_3 PARTITION OF spread FOR VALUES IN (3);
INSERT INTO spread VALUES (3);
CREATE TABLE reached (part int, id int) PARTITION BY LIST (part);
CREATE FOREIGN TABLE reached_1 PARTITION OF reached FOR VALUES IN (1) SERVER shard1 OPTIONS (table_name 'oddities');
CREATE FOREIGN TABLE reached_2 PARTITION OF reached FOR VALUES IN (2) SERVER shard1 OPTIONS (table_name 'missing');
CREATE FOREIGN TABLE few_rows (id int) SERVER shard1;
SET enable_nestloop = off;
SET enable_mergejoin = off;
SELECT test.same('a shard that the server does not reach under a LIMIT', 'SELECT id FROM spread JOIN stores ON store = id LIMIT 1');
SELECT test.same('a second shard of one server that is not reached under a LIMIT', 'SELECT id FROM reached JOIN stores ON store = id LIMIT 1');
CREATE FUNCTION pg_temp.first_reached() RETURNS int LANGUAGE sql AS 'SELECT id FROM reached JOIN stores ON store = id';
SELECT test.ok('nor by a caller that takes one row', pg_temp.first_reached() > 0);
SELECT test.is('a shard that gets no keys replays its rows',
               logged('SELECT (SELECT count(*) FROM (SELECT id FROM few_rows JOIN stores ON store = id WHERE store / 10 = g) j) FROM generate_series(0, 2) g',
                      'SELECT id FROM public.few_rows WHERE'), '{1,0,0}');
SELECT test.same('a shard below a one-time filter that is false',
                 $$SELECT count(*) FROM (SELECT 'on' AS kind, id FROM reached_1 UNION ALL SELECT 'off', id FROM reached_2) u
                   JOIN stores ON store = id WHERE kind = current_setting('enable_sort')$$);
CREATE SERVER unmapped FOREIGN DATA WRAPPER postgres_fdw;
CREATE FOREIGN TABLE reached_3 PARTITION OF reached FOR VALUES IN (3) SERVER unmapped;
CREATE FUNCTION pg_temp.explains_in_loop(query text) RETURNS boolean LANGUAGE plpgsql SET enable_async_append = off AS $$
DECLARE
    line text;
    has_filter boolean := false;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN ' || query LOOP
        has_filter := has_filter OR line LIKE '%DppPrune%';
    END LOOP;
    RETURN has_filter;
END $$;
SELECT test.is('a plain EXPLAIN in a loop connects to no shard', pg_temp.explains_in_loop('SELECT id FROM reached JOIN stores ON store = id'), true);
RESET enable_nestloop;
RESET enable_mergejoin;

-- In a statement that writes, they are still asked before the first local row.
DROP FOREIGN TABLE spread_2;
BEGIN;
WITH added AS (INSERT INTO spread SELECT 1 FROM spread WHERE id / 2 IN (0, 1) LIMIT 100 RETURNING id)
SELECT test.is('an asynchronous shard does not see what its statement makes of local rows', count(*), 1) FROM added;
ROLLBACK;

-- And a foreign branch that is no member replays its rows, whichever partitions a run needs.
CREATE TABLE relay_split (id int) PARTITION BY RANGE (id);
CREATE TABLE relay_split_1 PARTITION OF relay_split FOR VALUES FROM (0) TO (10);
CREATE TABLE relay_split_2 PARTITION OF relay_split FOR VALUES FROM (10) TO (20);
INSERT INTO relay_split SELECT generate_series(0, 19);
CREATE FOREIGN TABLE far_jobs (id int) SERVER shard1 OPTIONS (table_name 'later_jobs');
BEGIN;
WITH added AS (INSERT INTO far_jobs SELECT (SELECT count(*) FROM (SELECT id, false AS is_far FROM relay_split UNION ALL SELECT id, true FROM far_jobs) u
                                            WHERE is_far OR id / 10 = g)
               FROM generate_series(0, 1) g RETURNING id)
SELECT test.is('a foreign branch does not see its statement''s writes', array_agg(id), '{10,10}') FROM added;
ROLLBACK;
DROP TABLE relay, spread, reached, relay_split;

-- A cursor keeps the server's own pruning of shards, and a shard's functions are checked though none is read.
CREATE FUNCTION pg_temp.fetched_under_savepoint(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    found_rows refcursor;
    count int;
BEGIN
    OPEN found_rows FOR EXECUTE query;
    BEGIN
        FETCH found_rows INTO count;
    EXCEPTION WHEN undefined_table THEN
    END;
    RETURN count;
END $$;
CREATE FOREIGN TABLE sales_missing PARTITION OF sales FOR VALUES FROM (40) TO (50) SERVER shard1;
SELECT test.is('a cursor reads no shard that the server prunes', pg_temp.fetched_under_savepoint(
    $$SELECT count(*) FROM sales JOIN stores USING (store) WHERE region = 'south' AND sales.store < (SELECT 20)$$), 20000);
DROP FOREIGN TABLE sales_missing;

CREATE FUNCTION is_private(int) RETURNS boolean STABLE LANGUAGE plpgsql AS 'BEGIN RETURN true; END';
REVOKE EXECUTE ON FUNCTION is_private FROM PUBLIC;
CREATE ROLE outsider;
CREATE VIEW no_sales AS SELECT customer FROM sales JOIN (SELECT -1 - store AS store FROM stores) s USING (store) WHERE is_private(customer);
GRANT SELECT ON no_sales TO outsider;
CREATE FUNCTION pg_temp.is_refused() RETURNS boolean LANGUAGE plpgsql SET role = outsider SET enable_nestloop = off SET enable_mergejoin = off AS $$
BEGIN
    PERFORM FROM no_sales;
    RETURN false;
EXCEPTION WHEN insufficient_privilege THEN
    RETURN true;
END $$;
SELECT test.is('a function on asynchronous shards needs its right, though all are pruned', pg_temp.is_refused(), true);

-- A first child that cannot run beside the shards still comes before them.
CREATE FUNCTION inverse(n int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1 / n; END';
SELECT test.same('a subquery keeps its turn before an asynchronous shard',
                 'SELECT * FROM ((SELECT 1 AS store, 1 AS n FROM stores LIMIT 1) UNION ALL SELECT store, store - 1 FROM sales) u
                  WHERE store / 10 = 0 AND inverse(n) = 1 LIMIT 1');

-- The server checks a right when the statement starts.
CREATE FUNCTION pg_temp.take_right() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'REVOKE EXECUTE ON FUNCTION is_private FROM outsider; SELECT 1';
CREATE VIEW south_sales AS SELECT count(*) FROM sales JOIN stores USING (store) WHERE region = 'south' AND is_private(customer);
GRANT SELECT ON south_sales TO outsider;
GRANT EXECUTE ON FUNCTION is_private TO outsider;
SET ROLE outsider;
SELECT pg_temp.take_right(), (TABLE south_sales) AS sales \gset
RESET ROLE;
SELECT test.is('an asynchronous shard does not miss a right that is revoked later', :sales, 20000);

-- With keys the shard might use an index, and send the row without parts first.
CREATE FOREIGN TABLE shuffled_jobs (id int, owner int, parts int) SERVER shard1 OPTIONS (table_name 'jobs');
CREATE TABLE wanted_jobs AS SELECT n AS id, CASE n WHEN 5003 THEN 3 ELSE n END AS owner FROM unnest(ARRAY[4, 5003]) n;
ANALYZE shuffled_jobs, wanted_jobs;
SELECT test.is('no keys go to a shard whose order decides if a later condition fails',
               test.plan(query, 'VERBOSE')::text ~ 'ANY \(\$1', sends_keys)
FROM (VALUES ('SELECT EXISTS (SELECT FROM shuffled_jobs j JOIN wanted_jobs w USING (owner) WHERE w.id / parts > 0)', false),
             ('SELECT count(*) FROM shuffled_jobs j JOIN wanted_jobs w USING (owner) WHERE w.id / (parts + 1) > 0', true)) q (query, sends_keys);

-- A shard does not take the place of a pruned one on its server.  The caller is gone before its turn.
CREATE TABLE relay (id int) PARTITION BY RANGE (id);
CREATE FOREIGN TABLE relay_1 PARTITION OF relay FOR VALUES FROM (0) TO (10) SERVER shard1 OPTIONS (table_name 'queue_1', async_capable 'on');
CREATE FOREIGN TABLE relay_2 PARTITION OF relay FOR VALUES FROM (10) TO (20) SERVER shard1 OPTIONS (table_name 'missing', async_capable 'on');
CREATE TABLE relay_3 PARTITION OF relay FOR VALUES FROM (20) TO (20000);
INSERT INTO relay SELECT generate_series(20, 19999);
CREATE TABLE runners AS SELECT generate_series(19, 20) AS id;
ANALYZE relay_3, runners;
CREATE FUNCTION pg_temp.first_runner() RETURNS int LANGUAGE plpgsql SET enable_nestloop = off SET enable_mergejoin = off AS
    'DECLARE first int; BEGIN SELECT id INTO first FROM relay JOIN runners USING (id); RETURN first; END';
SELECT test.is('a shard behind a pruned one is not asked for a first row', pg_temp.first_runner(), 20);

-- Nor does one start while another table's scan holds its connection.
CREATE TABLE legs (id int) PARTITION BY RANGE (id);
CREATE FOREIGN TABLE legs_1 PARTITION OF legs FOR VALUES FROM (0) TO (20) SERVER shard2 OPTIONS (table_name 'sales', async_capable 'on');
ALTER FOREIGN TABLE legs_1 ALTER id OPTIONS (column_name 'store');
CREATE FOREIGN TABLE legs_2 PARTITION OF legs FOR VALUES FROM (20) TO (30) SERVER shard1 OPTIONS (table_name 'missing', async_capable 'on');
INSERT INTO runners SELECT generate_series(0, 18);
CREATE TABLE early (id int, copy int) PARTITION BY RANGE (id);
CREATE FOREIGN TABLE early_1 PARTITION OF early FOR VALUES FROM (0) TO (20) SERVER shard1 OPTIONS (table_name 'queue_1', async_capable 'on');
ALTER FOREIGN TABLE early_1 ALTER copy OPTIONS (column_name 'id');
CREATE TABLE early_2 PARTITION OF early FOR VALUES FROM (20) TO (20000);
INSERT INTO early SELECT id, id FROM relay_3;
CREATE TABLE detours (id int) PARTITION BY RANGE (id);
CREATE TABLE detours_1 PARTITION OF detours FOR VALUES FROM (0) TO (10);
CREATE FOREIGN TABLE detours_2 PARTITION OF detours FOR VALUES FROM (10) TO (20) SERVER shard1 OPTIONS (table_name 'missing', async_capable 'on');
INSERT INTO detours VALUES (1);
CREATE TABLE stages (id int, parts int) PARTITION BY RANGE (id);
CREATE FOREIGN TABLE stages_0 PARTITION OF stages FOR VALUES FROM (-9) TO (0) SERVER shard1 OPTIONS (table_name 'later_jobs', async_capable 'off');
CREATE FOREIGN TABLE stages_1 PARTITION OF stages FOR VALUES FROM (0) TO (20) SERVER shard1 OPTIONS (table_name 'queue_1', async_capable 'on');
ALTER FOREIGN TABLE stages_1 ALTER parts OPTIONS (column_name 'id');
CREATE TABLE stages_2 PARTITION OF stages FOR VALUES FROM (20) TO (20000);
INSERT INTO stages SELECT id, 0 FROM relay_3;
INSERT INTO runners VALUES (-1);
ANALYZE legs_1, runners, early, stages_2;
BEGIN;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
SELECT test.same('a shard whose connection is busy is not asked for a first row',
                 'SELECT (SELECT 1 FROM legs JOIN runners USING (id) LIMIT 1) FROM relay LIMIT 1');
SELECT test.same('nor because the other table was pruned',
                 'SELECT sum(id + (SELECT 1 FROM detours LIMIT 1)) FROM early JOIN runners USING (id) WHERE id + 0 >= 20');

-- A shard's rows come after the first synchronous child, here with its connection, and end the search.
SELECT test.same('a second synchronous child does not overtake a shard',
                 'SELECT EXISTS (SELECT FROM stages s JOIN runners r USING (id) WHERE r.id / parts > 0)');

-- A request that the first run left open is not sent again for a shard that the second has pruned.
SELECT count((SELECT 1 FROM early WHERE id >= low AND (copy >= 20 OR copy > 100 / z) AND id::bigint >= 0 LIMIT 1))
FROM (VALUES (0, 1), (20, 0)) v (low, z) WHERE (SELECT count(*) FROM early) > 0 \gset
SELECT test.is('a rescan asks no pruned shard', :count, 2);

-- At a rescan the server has the rows of a small shard at once, before those of a local partition.
SET LOCAL enable_material = off;
SELECT test.is('shards keep their turn at a rescan if a condition can fail', count(*), 2)
FROM (VALUES (19), (20)) v (x)
WHERE EXISTS (SELECT FROM early WHERE id::bigint >= 0 AND 1000 / (copy - x) < 0);

-- A join that runs on its server is no member, and is initialized as the server would.
SET LOCAL enable_hashjoin = off;
\set joined 'SELECT * FROM (SELECT id, copy FROM early UNION ALL SELECT id, a.copy FROM early_1 a JOIN early_1 b USING (id)) u WHERE id::bigint > 100'
SELECT test.is('an Append with a remote join is left whole', test.plan(:'joined') @? '$.** ? (@."Relation Name" == "early_1" && @."Async Capable" == true)', true);
COMMIT;
DROP TABLE relay, runners, legs, early, detours, stages;

-- A function of the statement drops a column, which scans that were begun before go on reading.
CREATE COLLATION doomed FROM "C";
CREATE TABLE noted_sales (store int, note text COLLATE doomed) PARTITION BY RANGE (store);
CREATE FOREIGN TABLE noted_1 PARTITION OF noted_sales FOR VALUES FROM (0) TO (10) SERVER shard1 OPTIONS (table_name 'sales', async_capable 'on');
CREATE FOREIGN TABLE noted_2 PARTITION OF noted_sales FOR VALUES FROM (10) TO (20) SERVER shard2 OPTIONS (table_name 'sales', async_capable 'on');
ANALYZE noted_sales;
CREATE FUNCTION pg_temp.drop_notes() RETURNS bigint LANGUAGE plpgsql SET client_min_messages = warning AS
    'BEGIN DROP COLLATION doomed CASCADE; RETURN 0; END';
SELECT 'SELECT sum(n) AS notes FROM (SELECT pg_temp.drop_notes() UNION ALL SELECT count(note) FROM ' AS dropping \gset
BEGIN;
:dropping noted_sales JOIN stores USING (store) WHERE region = 'south') u (n) \gset
ROLLBACK;
SELECT test.is('asynchronous shards outlive a column', :notes, 19999);
BEGIN;
:dropping noted_2 JOIN stores USING (store) WHERE region = 'south' AND note IS NOT NULL) u (n) \gset
ROLLBACK;
SELECT test.is('so does a remote condition', :notes, 19999);
DROP TABLE noted_sales;
BEGIN;
WITH added AS (INSERT INTO numbers SELECT customer FROM sales JOIN stores USING (store)
               WHERE region = 'south' AND sales.store < length(current_database()) * 0 + 20 RETURNING id)
SELECT test.is('a write opens no shard that the server has pruned at its start', count(*), 20000) FROM added;
ROLLBACK;
DROP FOREIGN TABLE shuffled_jobs;
DROP TABLE wanted_jobs;
DROP VIEW no_sales, south_sales;
DROP TABLE mixed, queue, numbers;
