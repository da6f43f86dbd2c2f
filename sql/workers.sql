-- A parallel plan starts no workers if few partitions are left.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET enable_mergejoin = off;
SET enable_nestloop = off;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 30;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;

-- Sixty partitions, of five hours each.
CREATE TABLE readings (hour int, value int) PARTITION BY RANGE (hour);
SELECT ARRAY(SELECT generate_series(0, 300, 5)) AS bounds \gset
CALL range_partitions('readings', :'bounds'::int[]);
INSERT INTO readings SELECT i % 300, i FROM generate_series(1, 30000) i;
CREATE TABLE hours (hour int PRIMARY KEY, shift int, hundredth int);
INSERT INTO hours SELECT i, i / 3, i % 100 FROM generate_series(0, 299) i;
CREATE TABLE repeated_hours AS SELECT * FROM hours;
ANALYZE readings, hours, repeated_hours;
\set total 'SELECT count(*), sum(value) FROM readings JOIN hours USING (hour) WHERE '
\set facts 'partitions producers workers'

SELECT compare(:'total' || 'shift = 5', :'facts');
SELECT compare(:'total' || 'shift = 500', :'facts');
SELECT compare($$SELECT hour, value FROM readings JOIN hours USING (hour) WHERE shift = 5 ORDER BY value$$,
               'Gather_Merge ' || :'facts');
SELECT decision, reason FROM dpp.explain(:'total' || 'shift = 5') WHERE decision <> 'dropped';

-- As few keys, in too many partitions.
SELECT compare(:'total' || 'hundredth = 5', :'facts');

-- Too many keys to hope for that.
SELECT compare(:'total' || 'shift < 50', :'facts');

-- The work need not shrink with the partitions: the join may multiply rows, or a function be slow.
SELECT compare('SELECT count(*) FROM readings JOIN repeated_hours USING (hour) WHERE shift = 5', :'facts');
CREATE FUNCTION same(int) RETURNS int IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
SELECT compare('SELECT sum(same(value)) FROM readings JOIN hours USING (hour) WHERE shift = 5', :'facts');

-- A subquery of the Gather would lose its workers too, and a Parallel Hash Join in it would start with its other side.
CREATE TABLE one_hour (hour int PRIMARY KEY) WITH (parallel_workers = 0);
INSERT INTO one_hour VALUES (5);
ANALYZE one_hour;
SELECT compare(format('SELECT r.hour FROM readings r JOIN one_hour h ON h.hour = r.hour AND value + h.hour > %s', bound), 'workers')
FROM unnest(ARRAY['0', '(SELECT count(*) FROM readings a JOIN readings b USING (value) WHERE 1 / (a.hour - a.hour) IS NOT NULL AND abs(b.hour) < 0)']) bound;
DROP TABLE one_hour;

-- A leader that takes no part still works when it is alone.
SET parallel_leader_participation = off;
SELECT compare(:'total' || 'shift = 5', :'facts');
RESET parallel_leader_participation;

-- Another Gather of the statement keeps its workers.
SELECT compare(format('SELECT (%s) + (%s)', 'SELECT sum(value) FROM readings JOIN hours USING (hour) WHERE shift = 5',
                      'SELECT sum(value) FROM readings'), 'workers');

-- Each execution of a generic plan decides for itself.
SET plan_cache_mode = force_generic_plan;
PREPARE total(int, int) AS :total shift BETWEEN $1 AND $2;
SELECT fact(plan_of('EXECUTE total(5, 5)'), 'workers'), fact(plan_of('EXECUTE total(5, 50)'), 'workers');
EXECUTE total(5, 5);
EXECUTE total(5, 50);
SELECT count(*), sum(value) FROM readings WHERE hour / 3 = 5;
SELECT count(*), sum(value) FROM readings WHERE hour / 3 BETWEEN 5 AND 50;

-- Without workers a Parallel Hash Join would read a probe row before it finds its build empty.
SET pg_dpp.force = on;
SET join_collapse_limit = 1;
SET parallel_setup_cost = 100;
CREATE TABLE no_shops AS SELECT i AS shop FROM generate_series(1, 3000) i;
ANALYZE no_shops;
SELECT compare(format($$SELECT count(*) FROM readings r JOIN hours h ON h.hour = r.hour AND shift = 5 AND hundredth = 15 AND %s
                        JOIN no_shops n ON n.shop = greatest(r.value, h.shift) AND n.shop::text = ''$$, condition), 'workers')
FROM unnest(ARRAY['r.value / (h.shift - 4) > 0', 'r.value > h.shift']) condition;

-- A worker cannot follow a parameter into a temporary table, and has another client encoding.
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL parallel_leader_participation = off;
CREATE TABLE names (name text) PARTITION BY RANGE (name);
CALL range_partitions('names', '{0, 5, a}'::text[]);
INSERT INTO names SELECT generate_series(1, 20000);
ANALYZE names;
SAVEPOINT parallel;
CREATE TEMP TABLE essay (body text);
ALTER TABLE essay ALTER body SET STORAGE EXTERNAL;
INSERT INTO essay VALUES (repeat('x', 10000));
SELECT count(*) FROM names WHERE left(name, 2) = (SELECT body FROM essay);
-- A function can hand it on, and so can an outer row.
CREATE FUNCTION count_of(text) RETURNS bigint STABLE PARALLEL SAFE LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan
AS 'BEGIN RETURN count(*) FROM names WHERE left(name, 2) = $1; END';
SELECT count(*) FROM names WHERE name = '7' AND count_of(CASE WHEN name = '7' THEN (SELECT body FROM essay) END) = 0;
CREATE FUNCTION essay_body() RETURNS text STABLE PARALLEL RESTRICTED LANGUAGE plpgsql AS 'BEGIN RETURN body FROM essay; END';
SELECT (SELECT count(*) FROM names WHERE left(name, 2) = (SELECT body)) FROM essay_body() body;
-- So a hash table whose side reads it is not built first.
SET LOCAL enable_parallel_hash = off;
SET LOCAL enable_nestloop = off;
SET LOCAL pg_dpp.force = off;
CREATE TABLE few_names AS SELECT n::text AS name, 'x' AS note FROM generate_series(1, 20) n;
ANALYZE few_names;
CREATE FUNCTION pg_temp.unprobed() RETURNS SETOF bigint LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    text_of_essay text;
BEGIN
    SELECT body INTO text_of_essay FROM essay;
    RETURN QUERY SELECT count(*) FROM names n JOIN few_names USING (name) WHERE length(n.name) > 9 AND note > text_of_essay;
END $$;
SELECT pg_temp.unprobed();
ROLLBACK TO parallel;
SET LOCAL client_encoding = sql_ascii;
SELECT count(*), max(name) FROM (SELECT * FROM names ORDER BY name DESC LIMIT CASE pg_client_encoding() WHEN 'SQL_ASCII' THEN 5000 ELSE 1 END) n;
SET LOCAL client_encoding = latin1;
SELECT count(*) FROM (SELECT * FROM names ORDER BY name DESC LIMIT CASE textsend(chr(233)) WHEN '\xe9' THEN 5000 ELSE 1 END) n;

-- Nor does it get a custom setting that is empty again.
SAVEPOINT setting;
SET LOCAL regress.tenant = 'one';
ROLLBACK TO setting;
WITH c AS MATERIALIZED (TABLE names) SELECT count(*) FROM c WHERE current_setting('regress.tenant', true) = '' OR name = current_setting('regress.tenant', true);

CREATE FUNCTION pg_temp.unless_emptied(text) RETURNS text STABLE PARALLEL SAFE LANGUAGE plpgsql
AS $$BEGIN RETURN CASE WHEN current_setting('regress.tenant', true) = '' THEN '' ELSE $1 END; END$$;
CREATE OPERATOR ## (RIGHTARG = text, FUNCTION = pg_temp.unless_emptied);
WITH c AS MATERIALIZED (TABLE names) SELECT count(*) FROM c WHERE name > ## '9';

-- It gets a record's field with the type that it has by now.
SET LOCAL plan_cache_mode = force_generic_plan;
CREATE FUNCTION pg_temp.by_field(is_wide bool) RETURNS SETOF bigint LANGUAGE plpgsql AS $$
DECLARE
    r record;
BEGIN
    EXECUTE format('SELECT 7::%s AS name', CASE WHEN is_wide THEN 'bigint' ELSE 'text' END) INTO r;
    RETURN QUERY SELECT count(*) FROM names WHERE CASE WHEN length(name) > 0 THEN name = '2' ELSE name = r.name END;
END $$;
SELECT pg_temp.by_field(false), pg_temp.by_field(true);
ROLLBACK;

DROP TABLE readings, hours, repeated_hours, no_shops;
DROP FUNCTION same;
