-- Turning off single techniques, or everything for one transaction, and capping memory.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
\set march 'SELECT id FROM sales JOIN calendar USING (day) WHERE month = 3'
\set wrapped 'SELECT id FROM sales WHERE day + 1 = ''2024-03-05'''

-- A producer, and a consumer.  Prepared statements follow.
PREPARE march AS :march;
SELECT fact(plan_of('EXECUTE march'), 'scanned');
SET pg_dpp.disabled_techniques = lookahead, JOINS;
SELECT fact(plan_of('EXECUTE march'), 'scanned'), compare(:'wrapped');
SELECT reason FROM dpp.explain(:'march');
SET pg_dpp.disabled_techniques = 'lookahead, bounds';
SELECT compare(:'march', 'scanned rows');
SET pg_dpp.force = on;
\set either 'SELECT id FROM sales WHERE day = ''2024-01-05'' OR day IN (SELECT day FROM calendar WHERE month = 3)'
SET pg_dpp.disabled_techniques = lookahead;
SELECT fact(plan_of(:'either'), 'producers') ~ 'second run';
SET pg_dpp.disabled_techniques = lookahead, second_runs;
SELECT fact(plan_of(:'either'), 'producers') ~ 'second run', compare(:'either', '');
RESET pg_dpp.force;
\set VERBOSITY terse
SET pg_dpp.disabled_techniques = join_filters;
SET pg_dpp.disabled_techniques = 'joins,';
RESET pg_dpp.disabled_techniques;

-- The planner calls this function, so each notice stands for one plan.
CREATE FUNCTION pg_temp.planned(name text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS
$$BEGIN RAISE NOTICE 'planned %', name; RETURN true; END$$;
PREPARE one AS :march AND pg_temp.planned('one');
PREPARE other AS :march AND pg_temp.planned('other');
CREATE FUNCTION pg_temp.skipped() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before bigint := partitions_skipped FROM dpp.stats;
BEGIN
    PERFORM FROM sales JOIN calendar USING (day) WHERE month = 3 AND pg_temp.planned('in a function');
    RETURN partitions_skipped - before FROM dpp.stats;
END $$;
SELECT fact(plan_of('EXECUTE one'), 'scanned'), fact(plan_of('EXECUTE other'), 'scanned'), pg_temp.skipped();

-- SET LOCAL reaches the statements that run under it, and leaves the plans of the others.
BEGIN;
SET LOCAL pg_dpp.enabled = off;
SELECT fact(plan_of('EXECUTE one'), 'scanned'), fact(plan_of('EXECUTE one'), 'scanned'), pg_temp.skipped();
COMMIT;
SELECT fact(plan_of('EXECUTE one'), 'scanned'), fact(plan_of('EXECUTE other'), 'scanned'), pg_temp.skipped();

-- So it does if the transaction is rolled back.
BEGIN;
SET LOCAL pg_dpp.enabled = off;
SELECT fact(plan_of('EXECUTE one'), 'scanned');
ROLLBACK;
SELECT fact(plan_of('EXECUTE one'), 'scanned'), fact(plan_of('EXECUTE other'), 'scanned');

-- A function with a SET clause is planned once, and leaves the plans of the others.
CREATE FUNCTION pg_temp.contained() RETURNS bigint LANGUAGE plpgsql SET pg_dpp.enabled = off AS $$
BEGIN
    RETURN count(*) FROM sales JOIN calendar USING (day) WHERE month = 3 AND pg_temp.planned('under a SET clause');
END $$;
SELECT pg_temp.contained() FROM generate_series(1, 3);
SELECT fact(plan_of('EXECUTE one'), 'scanned');

-- A user may ask for any amount of memory, and gets no more than the cap.
CREATE TABLE readings AS SELECT i * 100 AS sensor FROM generate_series(0, 39999) i;
CREATE TABLE sensors AS SELECT i * 100 + i % 2 AS sensor FROM generate_series(0, 19999) i;
ANALYZE readings, sensors;
SET pg_dpp.force = on;
CREATE FUNCTION pg_temp.is_small() RETURNS boolean LANGUAGE sql
RETURN (SELECT max((c -> 'Filter Size')::numeric) <= 64
        FROM having_key(plan_of('SELECT sensor FROM readings JOIN sensors USING (sensor)'), 'Filter Size') c);
SELECT pg_temp.is_small();
SET pg_dpp.max_filter_memory = '64kB';
SET pg_dpp.filter_memory_limit = '512MB';
SELECT pg_temp.is_small(), compare('SELECT sensor FROM readings JOIN sensors USING (sensor)', 'kind');
CREATE ROLE regress_dpp_greedy;
SET ROLE regress_dpp_greedy;
SET pg_dpp.max_filter_memory = '512MB';
RESET ROLE;
DROP ROLE regress_dpp_greedy;
DROP TABLE readings, sensors;
