-- Statements that change or lock rows.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;

CREATE TABLE stock (LIKE sales) PARTITION BY RANGE (day);
CALL range_partitions('stock', months());
INSERT INTO stock SELECT * FROM sales WHERE shop < 4;
CREATE TABLE deliveries (id int, day date, amount int);
INSERT INTO deliveries VALUES (0, '2024-01-01', 5), (14800, '2024-07-04', 0), (-1, '2024-07-05', 7);
ANALYZE stock, deliveries;

-- Compares the rows that the statement adds to the table and those that it takes away.
CREATE TABLE original AS TABLE stock;
CREATE FUNCTION pg_temp.change(statement text) RETURNS text LANGUAGE sql
RETURN compare(statement, 'partitions', '(TABLE stock EXCEPT ALL TABLE original) UNION ALL
                                         (TABLE original EXCEPT ALL TABLE stock)');

SELECT pg_temp.change($$UPDATE stock s SET amount = -1 FROM calendar c WHERE c.day = s.day AND holiday$$);
SELECT pg_temp.change($$DELETE FROM stock s USING calendar c WHERE c.day = s.day AND month = 3$$);
SELECT pg_temp.change($$DELETE FROM stock WHERE day IN (SELECT day FROM deliveries)$$);
SELECT pg_temp.change($$DELETE FROM stock WHERE day + 1 = '2024-03-05'$$);
SELECT pg_temp.change($$INSERT INTO stock SELECT s.* FROM stock s JOIN calendar USING (day) WHERE holiday$$);

-- Rows move into a partition that was pruned.
SELECT pg_temp.change($$UPDATE stock s SET day = s.day + 40 FROM calendar c WHERE c.day = s.day AND month = 3$$);

SELECT pg_temp.change($$MERGE INTO stock s USING deliveries d ON s.day = d.day AND s.id = d.id
                        WHEN MATCHED THEN UPDATE SET amount = s.amount + d.amount + 1$$);
SELECT pg_temp.change($$MERGE INTO stock s USING deliveries d ON s.day = d.day AND s.id = d.id
                        WHEN MATCHED AND d.amount = 0 THEN DELETE
                        WHEN MATCHED THEN UPDATE SET amount = s.amount + d.amount
                        WHEN NOT MATCHED THEN INSERT VALUES (d.id, d.day, 0, d.amount)$$);

-- RETURNING, and keys that come from a change, which must happen once.
SELECT compare($$WITH gone AS (DELETE FROM stock s USING calendar c WHERE c.day = s.day AND holiday RETURNING s.*)
                 TABLE gone$$);
SELECT compare($$WITH moved AS (UPDATE deliveries SET day = day + 10 RETURNING day)
                 SELECT id FROM stock JOIN moved USING (day)$$);

-- Row locks.
SELECT compare($$SELECT id FROM stock JOIN calendar USING (day) WHERE holiday FOR UPDATE$$);
SELECT compare($$SELECT id FROM stock JOIN calendar USING (day) WHERE holiday FOR SHARE OF stock SKIP LOCKED$$);

-- A side that locks rows is read no further than the join needs.
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_nestloop = on;
SELECT d.id FROM (SELECT * FROM deliveries FOR UPDATE SKIP LOCKED) d JOIN stock USING (day) LIMIT 1;
SELECT id AS locked FROM deliveries WHERE xmax = pg_current_xact_id()::xid;
ROLLBACK;

-- A transaction sees its own changes, and not those that it has undone.
BEGIN;
INSERT INTO deliveries VALUES (1, '2024-09-09', 1);
SAVEPOINT before_more;
INSERT INTO deliveries VALUES (2, '2024-10-10', 1);
DELETE FROM stock WHERE day = '2024-09-09';
ROLLBACK TO before_more;
DELETE FROM stock WHERE day = '2024-01-01';
SELECT compare($$SELECT s.id FROM stock s JOIN deliveries USING (day)$$, 'partitions rows');
ROLLBACK;

DROP TABLE stock, deliveries, original;

-- A CTE's writes stay in step with a volatile function that can see them.
RESET pg_dpp.force;
RESET enable_nestloop;
CREATE TABLE spans (first_day date, last_day date);
CREATE FUNCTION pg_temp.spans_so_far() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN count(*) FROM spans; END';
SELECT compare(format($$WITH s AS (INSERT INTO spans VALUES ('2024-01-01', '2024-01-02'), ('2024-03-01', '2024-03-02') RETURNING *)
                        SELECT first_day, max(%s) FROM s JOIN sales ON day BETWEEN first_day AND last_day GROUP BY 1$$, output))
FROM unnest(ARRAY['pg_temp.spans_so_far()', 'greatest(day, last_day)']) output;
DROP TABLE spans;
