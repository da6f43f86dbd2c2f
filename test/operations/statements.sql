-- pg_stat_statements files a query under the id that it has without pg_dpp.
\set hinted :join ' AND dpp.optional(day > 90)'
SET pg_stat_statements.track_planning = on;
SELECT pg_stat_statements_reset() \g /dev/null
SELECT dpp.stats_reset();

:join \g /dev/null
:hinted \g /dev/null
SELECT test.is(:'order' || ', pg_stat_statements: both queries were pruned', partitions_skipped, 6) FROM dpp.stats;

SELECT test.is(:'order' || ', dpp.statements joins pg_stat_statements', array_agg(partitions_skipped), '{3,3}')
FROM dpp.statements JOIN pg_stat_statements USING (userid, dbid, toplevel, queryid) WHERE queryid IN (:plain_id, :hinted_id);

SET pg_dpp.enabled = off;
:join \g /dev/null
:hinted \g /dev/null

SELECT test.is(format('%s, pg_stat_statements: a query %s keeps its id and its counts', :'order', name),
               (SELECT ARRAY[plans, calls, rows] FROM pg_stat_statements WHERE queryid = id),
               (SELECT ARRAY[2, 2, 2 * count(*)] FROM (:join) q))
FROM (VALUES ('without a hint', :plain_id), ('with dpp.optional', :hinted_id)) v (name, id);
