-- Parallel plans that end before their workers do, or whose workers have nothing to build from.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET enable_nestloop = off;
SET enable_mergejoin = off;

\set join 'SELECT 1 FROM facts JOIN keys USING (key)'

-- A session keeps the segments that its first parallel query makes.
SELECT test.result(:'join') \g /dev/null
SELECT segments() \gset

SELECT unnest(ARRAY[
    test.ok(name || ': the plan is parallel and filtered',
            test.total(plan, 'Workers Launched') > 0 AND plan @? '$.** ? (@.Mode == "reused")'),
    test.same(name, query)])
FROM (VALUES ('LIMIT stops early', :'join' || ' LIMIT 1000'),
             ('an empty build', :'join' || $$ WHERE keys.key::text LIKE '%x%'$$),
             ('a build of one row', :'join' || $$ WHERE keys.key::text LIKE '%1999%'$$)) v (name, query),
     test.plan(query) plan;

SELECT test.is('early ends leave no memory behind', filter_memory(), 0);
SELECT test.ok('early ends leave no shared segment behind', segments() <@ :'segments');
