-- A pruned shard runs no scan.
SET pg_dpp.force = on;
SET pg_dpp.disabled_techniques = lookahead;
SET enable_mergejoin = off;
SET enable_nestloop = off;
\set south 'SELECT * FROM sales JOIN stores USING (store) WHERE region = ''south'''
\set nowhere 'SELECT * FROM sales JOIN stores USING (store) WHERE region = ''east'''

SET pg_dpp.enabled = off;
SELECT test.is('stock scans every shard', scans(:'south'), '{1,1,1}');
RESET pg_dpp.enabled;

CREATE FUNCTION pg_temp.is_async(query text) RETURNS boolean
RETURN test.plan(query, 'COSTS OFF') @? '$.** ? (@."Async Capable" == true)';

SET enable_async_append = off;
SELECT test.is('synchronous Append: the plan is one', pg_temp.is_async(:'south'), false);
SELECT test.is('synchronous Append: only one shard scans', scans(:'south'), '{0,1,0}');
SELECT test.is('synchronous Append: with no keys, none scans', scans(:'nowhere'), '{0,0,0}');
SELECT test.prunes('synchronous Append', :'south', 2);

SET enable_async_append = on;
SELECT test.is('asynchronous Append: the plan is one', pg_temp.is_async(:'south'), true);
SELECT test.is('asynchronous Append: only one shard scans', scans(:'south'), '{0,1,0}');
SELECT test.is('asynchronous Append: with no keys, none scans', scans(:'nowhere'), '{0,0,0}');
SELECT test.prunes('asynchronous Append', :'south', 2);

-- Each run of the subquery needs another shard, and shard 3 is never needed.
SELECT $$SELECT r, (SELECT sum(customer) FROM sales JOIN stores USING (store) WHERE region = r)
         FROM unnest(ARRAY['north', 'south', 'east', 'north']) r$$ AS rescanned \gset
SELECT test.is('asynchronous rescans: each scans its own shard', scans(:'rescanned'), '{2,1,0}');
SELECT test.same('asynchronous rescans', :'rescanned');

-- Each run needs another set of seven partitions, which is more sets than get an Append of their own.
CREATE TEMP TABLE subsets AS
SELECT ARRAY(SELECT s FROM generate_series(0, 6) s WHERE n >> s & 1 = 1) AS stores FROM generate_series(0, 127) n;
CREATE TABLE by_store (LIKE sales) PARTITION BY LIST (store);
DO $$ BEGIN
    FOR s IN 0..6 LOOP
        EXECUTE format('CREATE FOREIGN TABLE store_%s PARTITION OF by_store FOR VALUES IN (%1$s) SERVER shard1', s);
    END LOOP;
END $$;
SELECT test.same('asynchronous rescans over many sets of shards',
                 'SELECT stores, (SELECT sum(customer) FROM by_store WHERE store + 0 = ANY (stores)) FROM subsets');
SELECT test.same('asynchronous rescans that are abandoned',
                 'SELECT stores, EXISTS (SELECT FROM by_store WHERE store + 0 = ANY (stores) OFFSET 0) FROM subsets');
SELECT test.is('asynchronous rescans over many sets: half of the scans are sent',
               logged('SELECT (SELECT count(*) FROM by_store WHERE store + 0 = ANY (stores)) FROM subsets', 'FROM public.store_'), '{448,0,0}');

-- A run ends while a fetch is open, and the next sends other keys over the same connection.
CREATE TABLE store_7 PARTITION OF by_store FOR VALUES IN (7);
INSERT INTO store_7 (store, customer) SELECT 7, -n FROM generate_series(1, 5) n;
CREATE TEMP TABLE callers AS SELECT n, CASE WHEN n % 2 = 0 THEN -1 ELSE n END AS customer FROM generate_series(1, 40) n;
ANALYZE store_7, callers;
SELECT $$SELECT g, (SELECT customer FROM by_store JOIN callers USING (customer) WHERE n = g LIMIT 1)
         FROM generate_series(1, 40) g$$ AS abandoned \gset
SELECT test.same('asynchronous rescans with new keys that are abandoned', :'abandoned');
SELECT test.is('asynchronous rescans with new keys: the keys are sent', (logged(:'abandoned', 'FROM public.store_.*= ANY'))[1] > 0, true);
DROP TABLE by_store;

SET enable_async_append = off;
SELECT test.is('synchronous rescans: each scans its own shard', scans(:'rescanned'), '{2,1,0}');
SELECT test.same('synchronous rescans', :'rescanned');
RESET enable_async_append;

-- A foreign dimension, which lies on shard 1, is never run a second time.  As it can fail, it is
-- not run before a hash join has found a probe row either, and the shards are asked by then.
\set remote 'SELECT * FROM sales JOIN remote_stores USING (store) WHERE region = ''south'''
SELECT test.is('foreign dimension, hash join: it is queried once', logged(:'remote', 'FROM public.stores'), '{1,0,0}');
SELECT test.same('foreign dimension, hash join', :'remote');

SET enable_hashjoin = off;
SET enable_mergejoin = on;
SELECT test.is('foreign dimension, merge join: it is queried once', logged(:'remote', 'FROM public.stores'), '{1,0,0}');
SELECT test.is('foreign dimension, merge join: only one shard scans', scans(:'remote'), '{0,1,0}');
SELECT test.same('foreign dimension, merge join', :'remote');
