-- A shard that is not pruned gets the keys.  First with every setting at its default.
SELECT fetches_little(size || ' keys', 'SELECT * FROM sales JOIN segments USING (customer) WHERE segment = ' || size, size)
FROM unnest(ARRAY[10, 1000, 10000]) size;

CREATE TEMP TABLE most AS SELECT generate_series(0, 849) AS product;
ANALYZE most;
SELECT test.is('keys that most rows would pass are not sent', logged('SELECT * FROM sales JOIN most USING (product)', '= ANY'), '{0,0,0}');

SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;
\set ten 'SELECT * FROM sales JOIN segments USING (customer) WHERE segment = 10'

SELECT test.is('EXPLAIN VERBOSE shows the filter in each remote query', count(*), 3)
FROM jsonb_path_query(test.plan(:'ten', 'VERBOSE'), 'strict $.**."Remote SQL"') sql
WHERE sql #>> '{}' ~ 'FROM public.sales WHERE .*customer.* = ANY \(\$1';

SELECT fetches_little('a foreign table by itself',
                      'SELECT s.* FROM sales_2 s JOIN segments g ON g.customer BETWEEN s.customer AND s.customer WHERE segment = 1000 ORDER BY s.customer', 333);

-- Too many keys to list, in two clusters with a wide gap between them.
CREATE TEMP TABLE many AS
SELECT n AS customer FROM generate_series(0, 59999) n
WHERE (n < 9000 OR n >= 51000) AND n % 50 <> 0;
ANALYZE many;
\set many 'SELECT * FROM sales JOIN many USING (customer)'
SELECT test.is('above the limit intervals are sent instead of keys',
               logged(:'many', $$\$1 = NULL, \$2 = '\{[0-9,]{1,50}\}', \$3 = '\{[0-9,]{1,50}\}'$$), '{1,1,1}');
SELECT fetches_little('intervals', :'many', count(*)::int) FROM many;

CREATE TEMP TABLE products AS VALUES (7), (700);
ANALYZE products;
\set renamed 'SELECT * FROM sales JOIN products ON product = column1'
SELECT test.is('column_name is honoured', logged(:'renamed', 'WHERE .*"Product Id"::integer = ANY'), '{1,1,1}');
SELECT fetches_little('column_name', :'renamed', 120);

CREATE TEMP TABLE notes AS
VALUES ('O''Brien'), ('a "b", {c}'), ('back\slash'), ('NULL'), (''') OR true --'), (''), (NULL);
ANALYZE notes;
\set quoted 'SELECT * FROM sales JOIN notes ON note = column1'
SELECT test.is('keys with quotes are parameters', logged(:'quoted', '[Pp]arameters: .*Brien'), '{1,1,1}');
SELECT test.is('keys with quotes are not in the SQL', logged(:'quoted', 'SELECT .*Brien'), '{0,0,0}');
SELECT fetches_little('keys with quotes', :'quoted', 18);

-- The shard's own conditions and order stay as they are.
SELECT fetches_little('beside a remote condition', :'quoted' || $$ WHERE note <> ' ORDER BY ' AND store >= 10$$, 12);

SELECT $$SELECT s, (SELECT sum(product) FROM sales JOIN segments USING (customer) WHERE segment = s)
         FROM unnest(ARRAY[10, 1000, 10]) s$$ AS rescanned \gset
SET enable_async_append = on;
SELECT fetches_little('asynchronous rescans send new keys', :'rescanned', 1020);
SET enable_async_append = off;
SELECT fetches_little('synchronous rescans send new keys', :'rescanned', 1020);

SET plan_cache_mode = force_generic_plan;
PREPARE by_segment (int) AS SELECT * FROM sales JOIN segments USING (customer) WHERE segment = $1;
SELECT test.is('a generic plan sends the keys of execution ' || n, sum(scanned::numeric), size)
FROM unnest(ARRAY[10, 1000]) WITH ORDINALITY s (size, n),
     jsonb_path_query(test.plan(format('EXECUTE by_segment(%s)', size)),
                      'strict $.** ? (@."Node Type" == "Foreign Scan")."Actual Rows"') scanned
GROUP BY n, size ORDER BY n;
RESET plan_cache_mode;

-- The condition has its place in a remote query that ends in ORDER BY or FOR UPDATE.
SELECT fetches_little('FOR UPDATE', :'ten' || ' FOR UPDATE OF sales', 10);

BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_nestloop = on;
SET LOCAL enable_sort = off;
SET LOCAL pg_dpp.force = on;
ALTER SERVER shard2 OPTIONS (ADD use_remote_estimate 'on');
\set ordered 'SELECT s.* FROM sales_2 s JOIN segments g ON g.customer BETWEEN s.customer AND s.customer WHERE segment = 1000 ORDER BY s.customer'
SELECT test.ok('a remote ORDER BY follows the filter', test.plan(:'ordered', 'VERBOSE')::text ~ '= ANY [^"]* ORDER BY customer');
SELECT test.same('a remote ORDER BY', :'ordered');
ROLLBACK;

BEGIN;
SELECT test.stock_result('SELECT * FROM sales WHERE customer NOT IN (SELECT customer FROM segments WHERE segment = 10)') AS others \gset
SELECT test.plan('DELETE FROM sales s USING segments g WHERE s.customer = g.customer AND segment = 10') AS plan \gset
SELECT test.is('DELETE sends its target no keys', sum(scanned::numeric), 60000)
FROM jsonb_path_query(:'plan', 'strict $.** ? (@."Node Type" == "Foreign Scan")."Actual Rows"') scanned;
SELECT test.is('DELETE leaves the other rows', test.result('TABLE sales'), :'others');
ROLLBACK;

-- A rescan that sent new keys would get the statement's own rows, where PostgreSQL replays the old ones.
CREATE FOREIGN TABLE few (id int) SERVER shard1;
CREATE TEMP TABLE two AS SELECT unnest(ARRAY[4, 7]) AS id;
ANALYZE few, two;
BEGIN;
WITH added AS (INSERT INTO few SELECT (SELECT count(*) - 1 FROM few JOIN two USING (id) WHERE two.id <= n)
               FROM generate_series(4, 6) n RETURNING id)
SELECT test.is('a rescan does not see the rows that its statement has added', array_agg(id), '{4,4,4}') FROM added;
ROLLBACK;

-- Rescans with new keys leave nothing behind in the query's memory.
CREATE FUNCTION pg_temp.query_memory(after bigint) RETURNS bigint STABLE LANGUAGE plpgsql AS
    $$BEGIN RETURN max(used_bytes) FROM pg_backend_memory_contexts WHERE name = 'ExecutorState'; END$$;
\set repeated 'SELECT n, (SELECT count(*) FROM few JOIN two USING (id) WHERE two.id <= 4 + n % 5) AS matches FROM generate_series'
SELECT test.is('each rescan sends keys', logged(:'repeated' || '(1, 3) n', 'few WHERE .* = ANY'), '{3,0,0}');
SELECT test.ok('rescans leak no memory', max(used) - min(used) < 4000, array_agg(used)::text)
FROM (SELECT pg_temp.query_memory(matches) AS used FROM (:repeated (1, 300) n OFFSET 0) r WHERE n % 100 = 0 OFFSET 0) m;

-- A shard reads open intervals whatever its settings.
ALTER SERVER shard2 OPTIONS (ADD options '-c array_nulls=off');
CREATE TEMP TABLE limits AS SELECT 30 AS low, 59970 AS high;
ANALYZE limits;
SELECT fetches_little('array_nulls = off: ' || condition,
                      'SELECT s.* FROM limits LEFT JOIN sales_2 s ON ' || condition, joined)
FROM (VALUES ('customer < low', 10), ('customer > high', 10), ('customer < low OR customer > high', 20),
             ('customer < low OR customer BETWEEN high AND high + 14', 15)) v (condition, joined);
ALTER SERVER shard2 OPTIONS (DROP options);
