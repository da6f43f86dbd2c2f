-- dpp.explain() says which filters a statement gets, and why.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
\set march 'SELECT id FROM sales JOIN calendar USING (day) WHERE month = 3'

-- Every column.  The counts are NULL unless the statement is run.
\pset null NULL
\pset expanded on
SELECT conjunct, table_name, column_name, source, decision, reason, condition, derived_from,
       estimated_saving > estimated_cost AS pays, partitions_skipped, blocks_skipped, rows_removed
FROM dpp.explain(:'march') WHERE table_name = 'sales';
\pset expanded off
SELECT partitions_skipped, blocks_skipped, rows_removed
FROM dpp.explain($$SELECT id FROM sales JOIN calendar USING (day) WHERE holiday$$, run => true) WHERE table_name = 'sales';

-- What was derived, and from what.
SELECT column_name, decision, condition, derived_from, partitions_skipped
FROM dpp.explain($$SELECT id FROM sales WHERE nullif(day, '2000-01-01') = '2024-03-05'$$, true);

-- Reasons.
CREATE FUNCTION pg_temp.why(query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT DISTINCT format('%s, %s: %s', column_name, decision, reason) FROM dpp.explain(query)
    WHERE table_name = 'sales' ORDER BY 1
$$;
SELECT pg_temp.why($$SELECT id, month FROM sales s LEFT JOIN calendar c ON c.day = s.day AND month = 3$$);
SELECT pg_temp.why($$SELECT * FROM (SELECT day, rank() OVER (ORDER BY id) FROM sales) s JOIN calendar USING (day) WHERE holiday$$);
SELECT pg_temp.why($$SELECT * FROM (SELECT day FROM sales LIMIT 20000) s JOIN calendar USING (day) WHERE holiday$$);
SELECT pg_temp.why($$SELECT id FROM sales JOIN calendar USING (day) WHERE holiday AND amount > random()$$);
SELECT pg_temp.why($$WITH s AS (TABLE sales) SELECT (SELECT count(*) FROM s) FROM s JOIN calendar USING (day) WHERE holiday$$);
SELECT pg_temp.why($$SELECT id FROM sales JOIN shops USING (shop)$$);
SELECT pg_temp.why($$SELECT id FROM sales ORDER BY day DESC LIMIT 5$$);
SET enable_partition_pruning = off;
SELECT pg_temp.why($$SELECT id FROM sales WHERE day + 1 = '2024-03-05'$$);
RESET enable_partition_pruning;

-- The advice is a command that works, and is given only for a column that follows the physical order.
CREATE TABLE "Event Log" AS
SELECT i AS id, i * 7919 % 20000 AS scattered, repeat('.', 150) AS padding FROM generate_series(0, 19999) i;
ANALYZE "Event Log";
\set by_id 'SELECT padding FROM "Event Log" JOIN shops ON id = shop WHERE region = 1'
SELECT count(*), count(*) FILTER (WHERE reason ~ 'brin') AS advised
FROM dpp.explain($$SELECT padding FROM "Event Log" JOIN shops ON scattered = shop WHERE region = 1$$) WHERE table_name ~ 'Log';
SELECT substring(reason FROM 'CREATE INDEX .*') AS advice FROM dpp.explain(:'by_id') WHERE table_name ~ 'Log' \gset
SELECT regexp_replace(:'advice', '\d+', 'N');
:advice;
SELECT reason, blocks_skipped > 400 AS skips FROM dpp.explain(:'by_id', true) WHERE table_name ~ 'Log';
DROP TABLE "Event Log";

-- It executes nothing unless told to.
BEGIN;
\set delete 'DELETE FROM sales s USING calendar c WHERE c.day = s.day AND month = 3'
SELECT decision FROM dpp.explain(:'delete') WHERE table_name = 'sales';
SELECT count(*) FROM sales;
SELECT partitions_skipped FROM dpp.explain(:'delete', true) WHERE table_name = 'sales';
SELECT count(*) FROM sales;
ROLLBACK;
BEGIN READ ONLY;
SELECT decision FROM dpp.explain(:'delete') WHERE table_name = 'sales';
SELECT decision FROM dpp.explain(:'delete', true);
ROLLBACK;

-- It is never silent.
SELECT table_name, decision, reason FROM dpp.explain('SELECT 1;');
SET pg_dpp.disabled_techniques = '';
SELECT reason FROM dpp.explain('SELECT sum(amount) FROM sales');
RESET pg_dpp.disabled_techniques;
SELECT reason FROM dpp.explain(:'march' || $$ AND set_config('regress.x', 'y', true) = 'y'$$);
SET pg_dpp.enabled = off;
SELECT reason FROM dpp.explain(:'march');
RESET pg_dpp.enabled;
CREATE TEMP TABLE ignored (id int);
CREATE RULE ignore AS ON INSERT TO ignored DO INSTEAD NOTHING;
SELECT reason FROM dpp.explain('INSERT INTO ignored VALUES (1)');
SELECT count(*) FROM dpp.explain(NULL);

-- Parameters, with values or for a generic plan.
\set monthly 'SELECT id FROM sales JOIN calendar USING (day) WHERE month = $1'
SELECT decision, partitions_skipped FROM dpp.explain(:'monthly') WHERE table_name = 'sales';
SELECT decision, partitions_skipped FROM dpp.explain(:'monthly', true, '3') WHERE table_name = 'sales';
SELECT condition FROM dpp.explain('SELECT id FROM sales WHERE day + 1 = $1');
SELECT condition ~ '2024' FROM dpp.explain('SELECT id FROM sales WHERE day + 1 = $1 AND $2::int IS NULL', false, '2024-03-05', NULL);
SELECT * FROM dpp.explain(:'monthly', true);
SELECT * FROM dpp.explain(:'monthly', true, '3', '4');
SELECT * FROM dpp.explain(:'monthly', true, 'March');

-- A query inside another statement.  No table and no cursor is made.
PREPARE monthly AS :monthly;
SELECT statement, decision, partitions_skipped
FROM unnest(ARRAY['EXECUTE monthly(1 + 2)', 'CREATE TABLE copied AS EXECUTE monthly(3)', 'CREATE TABLE copied AS ' || :'march',
                  'DECLARE c NO SCROLL CURSOR FOR ' || :'march', 'EXPLAIN ' || :'march']) statement, dpp.explain(statement, true)
WHERE table_name = 'sales';
SELECT to_regclass('copied'), count(*) FROM pg_cursors;
PREPARE next_day AS SELECT id FROM sales WHERE day + 1 = $1;
SET plan_cache_mode = force_generic_plan;
SELECT condition, partitions_skipped FROM dpp.explain($$EXECUTE next_day('2024-03-05')$$, true);
RESET plan_cache_mode;
SELECT * FROM dpp.explain('EXECUTE monthly');
SELECT * FROM dpp.explain('EXECUTE monthly(true)');
SELECT * FROM dpp.explain('EXECUTE unknown');

-- Nothing is computed from parameters that have no values, where the server can see to that.
SELECT count(*) > 0 FROM dpp.explain(CASE WHEN current_setting('server_version_num')::int >= 160000
    THEN $$SELECT * FROM sales WHERE day = current_date + 1 / coalesce($1, 0)$$ ELSE 'TABLE sales' END);

-- It takes exactly one statement, which has a plan.
SELECT * FROM dpp.explain('');
SELECT * FROM dpp.explain('SELECT 1; DELETE FROM sales', true);
SELECT * FROM dpp.explain('DROP TABLE sales', true);
SELECT * FROM dpp.explain('SELECT nothing FROM sales');

-- It has the caller's rights.
CREATE ROLE regress_dpp_caller;
CREATE TABLE secret_days AS TABLE calendar;
SET ROLE regress_dpp_caller;
SELECT decision FROM dpp.explain(:'march') WHERE table_name = 'sales';
SELECT * FROM dpp.explain('SELECT id FROM sales JOIN secret_days USING (day)');
SELECT * FROM dpp.explain(:'delete', true);
RESET ROLE;
DROP TABLE secret_days;
DROP ROLE regress_dpp_caller;

-- An outer column prints as a parameter.  A field of an outer record does not print.
SELECT condition ~ '\$[0-9]' AS has_parameter
FROM dpp.explain('SELECT (SELECT count(*) FROM sales s WHERE s.day + 1 = c.day) FROM calendar c');
SELECT decision, condition IS NULL AS is_null
FROM dpp.explain($$WITH c AS MATERIALIZED (SELECT ROW(day, month) AS r FROM calendar)
                   SELECT (SELECT count(*) FROM sales WHERE day + 1 = (r).f1) FROM c$$);
