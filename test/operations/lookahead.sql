-- A statement that is planned again at its start keeps its id, and auto_explain logs the plan that ran.
SET pg_dpp.disabled_techniques = '';
CREATE TEMP TABLE chosen AS SELECT 10 AS day;
SELECT pg_stat_statements_reset() \g /dev/null

PREPARE chosen_sales AS SELECT ticket FROM sales JOIN chosen USING (day);
EXECUTE chosen_sales \g /dev/null
INSERT INTO chosen VALUES (300);

SELECT (pg_stat_file(:'log')).size \gset
SET auto_explain.log_min_duration = 0;
SET auto_explain.log_analyze = on;
EXECUTE chosen_sales \g /dev/null
\set rows :ROW_COUNT
RESET auto_explain.log_min_duration;

SELECT test.is(:'order' || ', planned again: the rows are stock''s', :rows::bigint, count(*))
FROM sales WHERE day IN (10, 300);
SELECT test.ok(:'order' || ', planned again: auto_explain logs the second plan',
               pg_read_file(:'log', :size, 10000000) ~ 'Pruned While Planning.*Partitions Pruned: 2 of 4');
SELECT test.is(:'order' || ', planned again: pg_stat_statements counts both runs as one statement',
               array_agg(calls), ARRAY[2::bigint])
FROM pg_stat_statements WHERE query LIKE '%FROM sales JOIN chosen%';
