-- Interrupts one kind of plan in one way, again and again, in one session.
SET test.how = '';
SELECT set_config('test.leader', pg_backend_pid()::text, false) \g /dev/null
SET enable_mergejoin = off;

\if :{?second_run}
    -- The keys' table is the parameterized side of a nested loop.
    SET enable_hashjoin = off;
    SET enable_material = off;
    SET enable_memoize = off;
    \set query 'SELECT * FROM coded_facts JOIN coded_keys USING (key)'
    \set shape '@.Mode == "second run"'
\else
    SET enable_nestloop = off;
    \set query 'SELECT * FROM facts JOIN (SELECT * FROM keys WHERE trip_at(key)) k USING (key)'
    \set shape '@.Mode == "reused"'
\endif

\if :{?parallel_build}
    SET max_parallel_workers_per_gather = 2;
    SET parallel_setup_cost = 0;
    SET parallel_tuple_cost = 0;
    SET min_parallel_table_scan_size = 0;
    SET parallel_leader_participation = off;
    \set shape '@."Node Type" == "Hash" && @."Parallel Aware" == true && @.Plans[0].Mode == "reused"'
\endif

SELECT test.ok(:'name' || ': the plan is the intended one', plan @? format('$.** ? (%s)', :'shape')::jsonpath, plan::text)
FROM test.plan(:'query') plan;

SELECT format('SET LOCAL test.how = %L; SET LOCAL lock_timeout = %L; SET LOCAL statement_timeout = %L; %s',
              :'how', CASE :'how' WHEN 'error' THEN '50ms' ELSE '60s' END,
              CASE :'how' WHEN 'timeout' THEN '50ms' ELSE '60s' END, :'query') AS interrupted \gset

\if :{?second_run}
    BEGIN;
    CALL lock_long_keys();
    PREPARE TRANSACTION 'long keys';
\endif

-- The first rounds fill the caches, and make the segments that a session keeps.
\set ON_ERROR_STOP off
SELECT :'interrupted' FROM generate_series(1, 2) \gexec
SELECT segments(), (pg_stat_file(:'log')).size AS log_size \gset
SELECT backend_memory() AS before \gset
SELECT backend_memory() AS before \gset
SELECT :'interrupted' FROM generate_series(1, 6) \gexec
SELECT backend_memory() AS after \gset
\set ON_ERROR_STOP on

\if :{?second_run}
    ROLLBACK PREPARED 'long keys';
\endif

SELECT test.is(:'name' || ': the error is the usual one each time',
               regexp_count(pg_read_file(:'log', :log_size, 1000000),
                            format('\[%s\] ERROR:  %s', pg_backend_pid(), :'message'), 1, 'n'), 6);
SELECT test.ok(:'name' || ': no memory is left behind', filter_memory() = 0 AND :after - :before < 1024,
               format('%s bytes in filters, %s more in all', filter_memory(), :after - :before));
SELECT test.ok(:'name' || ': no shared segment is left behind', segments() <@ :'segments');
SELECT test.prunes(:'name' || ', afterwards', :'query', 3);
