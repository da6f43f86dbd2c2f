-- dpp.statements has a row for each statement, and reading it changes nothing.
\pset format unaligned
\pset tuples_only on
\set march 'SELECT count(*) FROM sales JOIN calendar USING (day) WHERE month = 3'

-- The views do not load the library, and so leave the plans as they are.
SELECT partitions_skipped, scope FROM dpp.stats;
SELECT count(*) FROM dpp.statements;
SELECT dpp.is_loaded(), fact(plan_of(:'march'), 'scanned');
LOAD 'pg_dpp';
SELECT dpp.is_loaded(), fact(plan_of(:'march'), 'scanned');

-- A statement without a query id has no row.
SET compute_query_id = off;
:march;
SELECT count(*) FROM dpp.statements;

-- Executions add up, whatever their constants.  One inside a function is not at the top level.
SET compute_query_id = on;
SELECT plan_of(:'march', 'VERBOSE') #> '{0, Query Identifier}' AS id \gset
SELECT dpp.stats_reset();
:march;
SELECT count(*) FROM sales JOIN calendar USING (day) WHERE month = 4;
DO $$ BEGIN EXECUTE 'SELECT count(*) FROM sales JOIN calendar USING (day) WHERE month = 5'; END $$;
SELECT toplevel, userid = current_user::regrole, dbid = (SELECT oid FROM pg_database WHERE datname = current_database()),
       partitions_skipped, filters_reused, give_ups, replans, own_plan_time > 0, own_exec_time > 0
FROM dpp.statements WHERE queryid = :id ORDER BY 1;

-- A second run gives up when it meets far more rows than the statistics promise.
CREATE TABLE grown WITH (autovacuum_enabled = off) AS SELECT day, false AS is_wanted FROM calendar, generate_series(1, 300);
CREATE INDEX ON grown (is_wanted);
ANALYZE grown;
UPDATE grown SET is_wanted = true;
SELECT count(*) FROM sales WHERE day < '2024-01-02' OR day IN (SELECT day FROM grown WHERE is_wanted);
SELECT sum(give_ups) FROM dpp.statements WHERE toplevel;
DROP TABLE grown;

-- Another user's query ids are hidden, unless one may read all statistics.
CREATE ROLE regress_dpp_watcher;
SET ROLE regress_dpp_watcher;
:march;
SELECT userid = current_user::regrole, queryid = :id, partitions_skipped FROM dpp.statements
WHERE toplevel AND partitions_skipped > 0 ORDER BY 1;
RESET ROLE;
GRANT pg_read_all_stats TO regress_dpp_watcher;
SET ROLE regress_dpp_watcher;
SELECT count(*) FROM dpp.statements WHERE queryid = :id;
RESET ROLE;
DROP ROLE regress_dpp_watcher;

SELECT dpp.stats_reset();
SELECT count(*) FROM dpp.statements WHERE queryid = :id;
