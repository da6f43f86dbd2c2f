-- Each source of statistics works during recovery.
SELECT test.ok(:'name' || ': it is in recovery', pg_is_in_recovery());
SELECT test.prunes(:'name' || ', bounds', :'join', 3);

SET enable_indexscan = off;
SET enable_bitmapscan = off;
SELECT test.prunes(:'name' || ', B-tree ends', 'SELECT * FROM sales JOIN wanted ON receipt = key', 3);

\set by_ticket 'SELECT * FROM sales JOIN wanted ON ticket = key'
SELECT test.ok(:'name' || ', BRIN: blocks are skipped', test.total(test.plan(:'by_ticket'), 'Blocks Skipped') > 0);
SELECT test.same(:'name' || ', BRIN', :'by_ticket');

-- A recovery conflict would end the connection if it met a function that runs in a subtransaction.
\set by_function 'SELECT * FROM sales WHERE CASE WHEN ticket >= 0 THEN day = 12 ELSE day = first_day() END'
BEGIN;
SET LOCAL track_functions = 'all';
SELECT test.same(:'name' || ', a function in an unused branch', :'by_function');
SELECT test.ok(:'name' || ': it is not called', coalesce(pg_stat_get_xact_function_calls('first_day'::regproc), 0) = 0);
COMMIT;

SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT test.ok(:'name' || ', parallel: workers run', test.total(test.plan(:'join'), 'Workers Launched') > 0);
SELECT test.prunes(:'name' || ', parallel', :'join', 3);
