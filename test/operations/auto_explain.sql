-- auto_explain logs pg_dpp's nodes and counters.
SET auto_explain.log_min_duration = 0;
SET auto_explain.log_analyze = on;
SET auto_explain.log_verbose = on;
SET auto_explain.log_nested_statements = on;

-- What the server logs while a query runs, nested in this function.
CREATE FUNCTION pg_temp.logged(log_file text, query text, format text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    size bigint := (pg_stat_file(log_file)).size;
BEGIN
    PERFORM set_config('auto_explain.log_format', format, false);
    EXECUTE query;
    RETURN pg_read_file(log_file, size, 10000000);
END $$;

CREATE TEMP TABLE formats (format, pruned, conjunct) AS VALUES
    ('text', 'Partitions Pruned: 3 of 4', 'Optional Conjunct \d+: .*day IN filter'),
    ('json', '"Partitions Pruned": 3,', '"Condition": ".*day IN filter'),
    ('yaml', 'Partitions Pruned: 3$', 'Condition: ".*day IN filter'),
    ('xml', '<Partitions-Pruned>3<', '<Condition>.*day IN filter');

SELECT test.ok(format('%s, auto_explain: a nested statement as %s', :'order', format),
               regexp_like(log, pruned, 'n') AND regexp_like(log, conjunct, 'n'))
FROM formats, pg_temp.logged(:'log', :'join', format) log;

SELECT (pg_stat_file(:'log')).size \gset
SET auto_explain.log_format = text;
:join \g /dev/null
\set rows :ROW_COUNT
SELECT test.ok(:'order' || ', auto_explain: a top-level statement', pg_read_file(:'log', :size, 10000000) ~ 'Partitions Pruned: 3 of 4');
SELECT test.is(:'order' || ', auto_explain: the rows are stock''s', :'rows'::text, split_part(test.stock_result(:'join'), ' ', 1));

SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT test.ok(format('%s, auto_explain: a parallel statement as %s', :'order', format),
               regexp_like(log, pruned, 'n') AND regexp_like(log, conjunct, 'n') AND log ~ 'Workers.Launched\D+[1-9]')
FROM formats, pg_temp.logged(:'log', :'join', format) log;
