-- Inheritance children and the branches of UNION ALL are pruned by their CHECK constraints.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;

-- One child for each quarter.  Its ids lie in a range too.
CREATE TABLE ledger (id int, day date);
DO $$ BEGIN
    FOR q IN 1 .. 4 LOOP
        EXECUTE format('CREATE TABLE ledger_%s (CHECK (day >= %L AND day < %L), CHECK (id BETWEEN %s AND %s)) INHERITS (ledger)',
                       q, (months())[3 * q - 2], (months())[3 * q + 1], 1000 * q, 1000 * q + 999);
        EXECUTE format('INSERT INTO ledger_%s SELECT %s + i, %L::date + i / 10 FROM generate_series(0, 899) i',
                       q, 1000 * q, (months())[3 * q - 2]);
    END LOOP;
END $$;
INSERT INTO ledger VALUES (1, '2024-05-05');
CREATE VIEW quarters AS TABLE ledger_1 UNION ALL TABLE ledger_2 UNION ALL TABLE ledger_3 UNION ALL TABLE ledger_4;
ANALYZE ledger, ledger_1, ledger_2, ledger_3, ledger_4;
SET regress.since = '2024-08-01';

-- By join keys, on any column.  The parent has no constraint, so its row is found.
SELECT compare($$SELECT id FROM ledger JOIN calendar USING (day) WHERE month = 5$$, 'scanned');
SELECT compare($$SELECT id FROM ledger JOIN (VALUES (1), (1005), (4005)) v (id) USING (id)$$, 'scanned');
SELECT compare($$SELECT id FROM quarters JOIN calendar USING (day) WHERE holiday$$, 'scanned');

-- By stable expressions, subqueries and parameters, which constraint exclusion cannot use.
SELECT compare($$SELECT id FROM ledger WHERE day >= current_setting('regress.since')::date$$, 'scanned');
SELECT compare($$SELECT id FROM ledger WHERE day = (SELECT min(day) FROM calendar WHERE month = 8)$$, 'scanned');
SELECT compare($$SELECT id FROM quarters WHERE id < (SELECT 2000)$$, 'scanned');
SET plan_cache_mode = force_generic_plan;
PREPARE by_day (date) AS SELECT id FROM quarters WHERE day = $1;
SELECT compare($$EXECUTE by_day ('2024-04-01')$$, 'scanned');
SELECT compare($$DELETE FROM ledger l USING calendar c WHERE c.day = l.day AND month = 5$$, 'scanned', 'TABLE ledger');

-- A CHECK constraint admits NULL.
INSERT INTO ledger_4 VALUES (4999, NULL);
SELECT compare($$SELECT id FROM ledger JOIN (VALUES (date '2024-01-01'), (NULL)) v (d) ON day IS NOT DISTINCT FROM d$$, '');

-- A constraint that is not validated, or no longer there, says nothing.
ALTER TABLE ledger_4 DROP CONSTRAINT ledger_4_day_check;
INSERT INTO ledger_4 VALUES (4998, '2024-04-01');
ALTER TABLE ledger_4 ADD CONSTRAINT late CHECK (day >= '2024-10-01') NOT VALID;
SELECT compare($$EXECUTE by_day ('2024-04-01')$$, 'scanned');

-- It does not take another's place when its renaming is rolled back under a cursor.
BEGIN;
DECLARE april NO SCROLL CURSOR FOR SELECT count(*) FROM ledger WHERE day = (SELECT date '2024-04-01');
SAVEPOINT s;
ALTER TABLE ledger_4 RENAME CONSTRAINT late TO too_late;
ROLLBACK TO s;
FETCH ALL FROM april;
COMMIT;
SELECT count(*) FROM ledger WHERE day = (SELECT date '2024-04-01');
DELETE FROM ledger_4 WHERE id = 4998;
ALTER TABLE ledger_4 VALIDATE CONSTRAINT late;
SELECT compare($$EXECUTE by_day ('2024-04-01')$$, 'scanned');

-- Lists and alternatives, on a column of a partitioned table that is not its key.
CREATE TABLE zoned (k int, zone text) PARTITION BY LIST (k);
CALL list_partitions('zoned', ARRAY[0, 1, 2]);
ALTER TABLE zoned_1 ADD CHECK (zone IN ('a', 'z'));
ALTER TABLE zoned_2 ADD CHECK (zone = 'b' OR zone > 'x');
ALTER TABLE zoned_3 ADD CHECK (zone = 'm');
INSERT INTO zoned SELECT i % 3, (ARRAY['a', 'b', 'm', 'z', 'y', 'm'])[i % 6 + 1] FROM generate_series(0, 599) i;
ANALYZE zoned;
SELECT compare($$SELECT k FROM zoned JOIN (VALUES ('m'), ('n')) v (zone) USING (zone)$$, 'scanned');
SELECT compare($$SELECT k FROM zoned JOIN (VALUES ('y'), ('m')) v (zone) USING (zone)$$, 'scanned');

-- A constraint is not used if it leaves out a function's default arguments.
CREATE FUNCTION highest(digits text DEFAULT '5') RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN digits; END';
ALTER TABLE zoned ADD CHECK (normalize(zone) <> '');
ALTER TABLE ledger_1 ADD CHECK (id > highest());
SELECT compare($$SELECT k FROM zoned JOIN (VALUES ('m'), ('n')) v (zone) USING (zone)$$, 'scanned');
SELECT compare($$SELECT id FROM ledger WHERE id + 1 = 1005$$, 'scanned');

DROP VIEW quarters;
DROP TABLE ledger_1, ledger_2, ledger_3, ledger_4, ledger, zoned;
DROP FUNCTION highest;

-- PostgreSQL 19 simplifies a partition's conditions by its own NOT NULL.  They then say nothing about the others.
CREATE TABLE levels (id int, level int) PARTITION BY RANGE (id);
CALL range_partitions('levels', ARRAY[0, 1000, 20000]);
ALTER TABLE levels_2 ALTER level SET NOT NULL;
INSERT INTO levels SELECT i, CASE WHEN i >= 1000 THEN i % 100 END FROM generate_series(0, 19999) i;
ANALYZE levels;
SELECT compare(format('SELECT id FROM levels JOIN shops ON shop * 500 + 9 = id WHERE region < 2 AND (%s)', condition), 'rows')
FROM unnest(ARRAY['level IS NULL OR level = 9', 'coalesce(level, 9) = 9']) condition;
DROP TABLE levels;

-- From 18 on "UTC" follows a session whose zone is 'UTC+3', though the CHECK was prepared before.
RESET ALL;
SET timezone = 'UTC';
CREATE TABLE moments (at timestamptz);
CREATE TABLE moments_1 (CHECK (at AT TIME ZONE 'UTC' >= '2025-01-01' AND at AT TIME ZONE 'UTC' < '2025-01-02')) INHERITS (moments);
CREATE TABLE moments_2 (CHECK (at AT TIME ZONE 'UTC' >= '2025-01-02' AND at AT TIME ZONE 'UTC' < '2025-01-03')) INHERITS (moments);
INSERT INTO moments_1 SELECT generate_series(timestamptz '2025-01-01', '2025-01-01 23:59', '10 s');
INSERT INTO moments_2 SELECT generate_series(timestamptz '2025-01-02', '2025-01-02 23:59', '10 s');
CREATE TABLE late_hour AS SELECT timestamp '2025-01-01 23:00' AS hour;
ANALYZE moments, moments_1, moments_2, late_hour;
SELECT compare($$SELECT 1 AS one FROM moments JOIN late_hour ON at AT TIME ZONE 'UTC' = hour$$);
SET timezone = 'UTC+3';
SELECT count(*) FROM moments JOIN late_hour ON at AT TIME ZONE 'UTC' = hour;
DROP TABLE moments, moments_1, moments_2, late_hour;
