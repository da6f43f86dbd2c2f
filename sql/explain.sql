-- What EXPLAIN shows, in each format.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET enable_mergejoin = off;
SET enable_nestloop = off;

CREATE TABLE facts (k int, v int) PARTITION BY LIST (k);
CALL list_partitions('facts', ARRAY[1, 2, 3]);
INSERT INTO facts SELECT i % 3 + 1, i % 100 FROM generate_series(1, 30000) i;
CREATE TABLE dimension (k int, v int, name text);
INSERT INTO dimension VALUES (2, 7, 'a'), (2, 9, 'a'), (3, 1, 'b'), (1, 5, 'c');
ANALYZE facts, dimension;
\set join 'SELECT f.v FROM facts f JOIN dimension d ON d.v = f.v AND d.k = f.k WHERE name = ''a'''

-- Leaves out what differs between runs and between server versions.
CREATE FUNCTION pg_temp.explain(options text, query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE format('EXPLAIN (COSTS OFF, SUMMARY OFF, BUFFERS OFF, %s) %s', options, query) LOOP
        CONTINUE WHEN line ~ '^ *(Buckets|Disabled|Sort Method):';
        RETURN NEXT regexp_replace(regexp_replace(line, '(rows=\d+)\.00', '\1'), '(Size|Tested|Removed|Pauses): \d+', '\1: N', 'g');
    END LOOP;
END $$;

SELECT pg_temp.explain('FORMAT TEXT', :'join');
SELECT pg_temp.explain('ANALYZE, TIMING OFF', :'join');
SELECT line FROM pg_temp.explain('VERBOSE', 'SELECT v FROM facts WHERE coalesce(k, 0) = 2') line
WHERE line ~ 'Optional|Derived';
SELECT line FROM pg_temp.explain('FORMAT TEXT', 'SELECT v FROM facts WHERE dpp.optional(k = 2)') line
WHERE line ~ 'Optional|Source';
SELECT pg_temp.explain('ANALYZE, TIMING OFF', 'SELECT k FROM facts ORDER BY k DESC LIMIT 2');

-- The structured formats have every key, empty or not.  These are the lines that pg_dpp adds.
CREATE FUNCTION pg_temp.our_lines(format text, query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT regexp_replace(btrim(line), '((Size|Tested|Pauses)\D+)\d+', '\1N')
    FROM pg_temp.explain('ANALYZE, TIMING OFF, FORMAT ' || format, query) document,
         string_to_table(document, E'\n') line
    WHERE line ~ ('^[ "</-]*(Custom.Plan.Provider|Partitions.\w+|Conjuncts?|Id|Condition|Optional|Source|Derived.From|'
                  'Filter.(Kind|Size)|Blocks.Skipped|Index.Name|Rows.(Tested|Removed)|Pauses|Filters|Mode|Gave.Up)[":>]')
$$;
\set join 'SELECT f.v FROM facts f JOIN dimension d USING (k) WHERE name = ''a'''
SELECT pg_temp.our_lines('JSON', :'join');
SELECT pg_temp.our_lines('YAML', :'join');
SELECT pg_temp.our_lines('XML', :'join');

-- Without ANALYZE there are no counters.
SELECT jsonb_pretty(c) FROM having_key(plan_of(:'join', 'COSTS OFF'), 'Optional') c;

-- No key is printed.
SET pg_dpp.force = on;
INSERT INTO dimension VALUES (1, 987654, 'a');
SELECT fact(plan, 'rows'), plan::text ~ '987654' AS shows_key
FROM plan_of($$SELECT f.k FROM facts f JOIN dimension USING (v) WHERE name = 'a'$$, 'ANALYZE, VERBOSE, TIMING OFF') plan;

-- A conjunct is shown once, however many partitions it serves.
RESET pg_dpp.force;
SELECT count(*) FROM pg_temp.explain('ANALYZE, TIMING OFF', 'SELECT id FROM sales JOIN calendar USING (day) WHERE holiday') line
WHERE line ~ 'Optional Conjunct';

DROP TABLE facts, dimension;
