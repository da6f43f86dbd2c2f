-- The server's counters take in parallel workers, and only a privileged user resets them.
SELECT stats_reset AS before FROM dpp.stats \gset
SELECT dpp.stats_reset();
SELECT test.ok('dpp.stats_reset clears the counters and notes the time', partitions_skipped = 0 AND stats_reset > :'before')
FROM dpp.stats;

SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SELECT test.plan(:'join' || ' AND calendar.day % 2 = 0') AS plan \gset
SELECT test.ok('dpp.stats counts the rows that workers removed',
               test.total(:'plan', 'Workers Launched') > 0 AND rows_removed > 0 AND rows_removed = in_plan,
               format('%s in dpp.stats, %s in the plan', rows_removed, in_plan))
FROM dpp.stats, test.total(jsonb_path_query_array(:'plan', 'strict $.** ? (@.Optional == true)'), 'Rows Removed') in_plan;

-- Each set of columns makes another query id, and each statement is planned with filters in mind.
SET compute_query_id = on;
SET max_parallel_workers_per_gather = 0;
DO $$ BEGIN
    FOR i IN 1 .. 5200 LOOP
        EXECUTE 'SELECT ' || (SELECT string_agg(CASE WHEN i >> bit & 1 = 1 THEN '1' ELSE 'true' END, ', ') FROM generate_series(0, 12) bit);
    END LOOP;
END $$;
SELECT test.ok('a full dpp.statements drops some of its rows', count(*) BETWEEN 4700 AND 5000, count(*)::text) FROM dpp.statements;
RESET compute_query_id;

CREATE ROLE visitor;
SELECT test.ok('anyone may read dpp.stats', has_table_privilege('visitor', 'dpp.stats', 'SELECT'));
SELECT test.ok('not anyone may reset it', NOT has_function_privilege('visitor', 'dpp.stats_reset()', 'EXECUTE'));
