-- Row security, security-barrier views and the rights of a view's owner.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;

CREATE ROLE regress_dpp_reader;
CREATE TABLE private_calendar AS TABLE calendar;
CREATE TABLE private_sales (LIKE sales) PARTITION BY RANGE (day);
CALL range_partitions('private_sales', months());
INSERT INTO private_sales SELECT * FROM sales WHERE shop < 4;
CREATE TABLE permits (who name, day date);
INSERT INTO permits VALUES ('regress_dpp_reader', '2024-02-02'), ('regress_dpp_reader', '2024-07-04'), ('other', '2024-11-11');
ANALYZE private_calendar, private_sales, permits;

ALTER TABLE private_calendar ENABLE ROW LEVEL SECURITY;
CREATE POLICY spring ON private_calendar USING (month IN (3, 4));
ALTER TABLE private_sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY permitted ON private_sales USING (day IN (SELECT day FROM permits WHERE who = current_user));
CREATE VIEW owners_calendar AS SELECT * FROM private_calendar WHERE holiday;
CREATE VIEW invokers_calendar WITH (security_invoker) AS TABLE private_calendar;
CREATE VIEW permitted_sales WITH (security_barrier) AS
SELECT * FROM sales WHERE day IN (SELECT day FROM permits WHERE who = current_user) OR day = '2024-12-01';
GRANT SELECT ON private_calendar, private_sales, permits, owners_calendar, invokers_calendar, permitted_sales
TO regress_dpp_reader;

-- Fails for any day that the reader may not see.
CREATE FUNCTION snoop(day date) RETURNS date LANGUAGE plpgsql IMMUTABLE COST 0.0001 AS $$
BEGIN
    ASSERT day IN ('2024-02-02', '2024-07-04', '2024-12-01'), format('saw %s', day);
    RETURN day;
END $$;

SET ROLE regress_dpp_reader;

-- The keys are those of the rows that the query sees, whether reused or from a second run.
SELECT compare($$SELECT id FROM sales JOIN private_calendar USING (day)$$, 'scanned');
SELECT compare($$SELECT id FROM sales JOIN owners_calendar USING (day)$$, 'scanned');
\set subplan 'SELECT id FROM sales WHERE day = ''2024-12-01'' OR day IN '
SELECT compare(:'subplan' || '(SELECT day FROM private_calendar)', 'partitions producers');
SELECT compare(:'subplan' || '(SELECT day FROM owners_calendar)', 'partitions producers');
SELECT compare(:'subplan' || '(SELECT day FROM invokers_calendar)', 'partitions producers');

-- The subquery of a policy or of a barrier view prunes, and so does a join with either.
SELECT compare($$SELECT id FROM private_sales$$, 'scanned');
SELECT compare($$SELECT id FROM permitted_sales$$, 'scanned');
SELECT compare($$SELECT id FROM private_sales JOIN calendar USING (day) WHERE holiday$$, 'scanned');
SELECT compare($$SELECT id FROM permitted_sales JOIN calendar USING (day) WHERE holiday$$, 'scanned');

-- A function that could leak sees no hidden row and no bound.
SELECT compare($$SELECT id FROM private_sales WHERE snoop(day) = '2024-07-04'$$, 'scanned');
SELECT compare($$SELECT id FROM permitted_sales s JOIN calendar c ON c.day = snoop(s.day) WHERE holiday$$, 'scanned');
SELECT compare($$SELECT s.id FROM sales s JOIN private_sales p ON s.day = snoop(p.day) AND s.id = p.id$$, '');

-- Nor does it in a second run, which may have to do without a policy's subquery or a view's join.
RESET ROLE;
CREATE VIEW permitted_days WITH (security_barrier) AS
SELECT day FROM calendar LEFT JOIN permits USING (day) WHERE who = current_user OR month < 0;
GRANT SELECT ON permitted_days TO regress_dpp_reader;
BEGIN;
ALTER POLICY spring ON private_calendar USING (day = (SELECT current_setting('regress.day')::date));
SET LOCAL regress.day = '2024-02-02';
CREATE FUNCTION tell(day date) RETURNS date LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF day NOT IN ('2024-02-02', '2024-07-04') THEN
        RAISE WARNING 'saw %', day;
    END IF;
    RETURN day;
END $$;
SET LOCAL ROLE regress_dpp_reader;
SELECT compare(:'subplan' || '(SELECT tell(day) FROM private_calendar)', '');
SELECT compare(:'subplan' || '(SELECT tell(day) FROM permitted_days)', '');
SELECT compare(:'subplan' || '(SELECT day FROM permitted_days WHERE tell(day) = day)', '');
SELECT compare(:'subplan' || '(SELECT day FROM private_calendar)', 'producers');
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_nestloop = off;
SELECT compare($$SELECT id FROM sales s JOIN (TABLE private_calendar OFFSET 0) c ON s.day = tell(c.day)$$, '');
SELECT compare($$SELECT id FROM sales s JOIN permitted_days p ON s.day = tell(p.day)$$, '');
ROLLBACK;
SET ROLE regress_dpp_reader;

-- A cached plan follows the role.
PREPARE visible AS SELECT id FROM sales JOIN private_calendar USING (day);
SELECT cardinality(rows_of('EXECUTE visible')), fact(plan_of('EXECUTE visible'), 'scanned');
RESET ROLE;
SELECT cardinality(rows_of('EXECUTE visible')), fact(plan_of('EXECUTE visible'), 'scanned');

-- The rewriter works in policies.
ALTER POLICY permitted ON private_sales USING (coalesce(day, '2000-01-01') = current_setting('regress.day')::date);
SET regress.day = '2024-02-02';
SET ROLE regress_dpp_reader;
SELECT compare($$SELECT id FROM private_sales$$, 'scanned');
RESET ROLE;

DROP VIEW owners_calendar, invokers_calendar, permitted_sales, permitted_days;
DROP TABLE private_calendar, private_sales, permits;
DROP FUNCTION snoop;
DROP ROLE regress_dpp_reader;
