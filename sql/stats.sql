-- The view dpp.stats.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
\set counters 'SELECT filters_reused, filters_duplicated, partitions_skipped, blocks_skipped, rows_removed, pauses FROM dpp.stats'

SELECT scope = CASE WHEN current_setting('shared_preload_libraries') ~ 'pg_dpp' THEN 'server' ELSE 'connection' END
FROM dpp.stats;

-- Three holidays of 80 rows each, in three partitions of 2,480.
SELECT dpp.stats_reset();
SELECT count(*) FROM sales JOIN calendar USING (day) WHERE holiday;
:counters;

-- The counters add up.
SELECT count(*) FROM sales JOIN calendar USING (day) WHERE holiday;
:counters;

-- A reset clears them, and notes its time.
SELECT clock_timestamp() AS before \gset
SELECT dpp.stats_reset();
:counters;
SELECT filters_dropped, stats_reset BETWEEN :'before' AND clock_timestamp() FROM dpp.stats;

-- A second run, and a filter that was dropped.
SELECT count(*) FROM sales WHERE day = '2024-05-05' OR day IN (SELECT day FROM calendar WHERE holiday);
SELECT filters_reused, filters_duplicated, partitions_skipped FROM dpp.stats;
SELECT dpp.stats_reset();
SELECT count(*) FROM sales JOIN shops USING (shop);
SELECT filters_reused, filters_duplicated, filters_dropped > 0 FROM dpp.stats;

-- Pauses and blocks.
SET pg_dpp.force = on;
SELECT count(*) FROM sales JOIN shops USING (shop);
SELECT pauses > 0, blocks_skipped FROM dpp.stats;
BEGIN;
CREATE INDEX ON sales_1 USING brin (id) WITH (pages_per_range = 1);
SELECT count(*) FROM sales_1 JOIN shops ON id = shops.shop;
SELECT blocks_skipped > 0 FROM dpp.stats;
ROLLBACK;
RESET pg_dpp.force;

-- The work of parallel workers counts once.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT fact(plan_of('SELECT count(*) FROM sales JOIN calendar USING (day) WHERE holiday', 'COSTS OFF'), 'Gather');
SELECT dpp.stats_reset();
SELECT count(*) FROM sales JOIN calendar USING (day) WHERE holiday;
:counters;

-- Everybody may look, but not reset.
CREATE ROLE regress_dpp_watcher;
SET ROLE regress_dpp_watcher;
SELECT partitions_skipped FROM dpp.stats;
SELECT dpp.stats_reset();
RESET ROLE;
DROP ROLE regress_dpp_watcher;

-- What a function does with its owner's rights is not counted for a caller who is no superuser.
CREATE ROLE regress_dpp_caller;
CREATE FUNCTION holiday_sales() RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER
AS 'BEGIN RETURN count(*) FROM sales JOIN calendar USING (day) WHERE holiday; END';
SELECT partitions_skipped AS skipped, rows_removed AS removed FROM dpp.stats \gset
SET ROLE regress_dpp_caller;
SELECT holiday_sales();
RESET ROLE;
SELECT partitions_skipped - :skipped AS partitions, rows_removed - :removed AS rows FROM dpp.stats;
SELECT holiday_sales();
SELECT partitions_skipped - :skipped AS partitions FROM dpp.stats;
DROP FUNCTION holiday_sales;
DROP ROLE regress_dpp_caller;
