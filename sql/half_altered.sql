-- A query that ALTER TABLE runs does not rely on what is only half there.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;

CREATE TABLE debts (id int, amount int) PARTITION BY RANGE (id);
CALL range_partitions('debts', '{0, 1000, 2000}'::int[]);
INSERT INTO debts SELECT n, -n - 1 FROM generate_series(0, 1999) n;
CREATE INDEX ON debts USING brin (amount) WITH (pages_per_range = 1);
ANALYZE debts;

-- The new CHECK does not hold for the old rows, and the new index is not built yet.  The function has a cached plan.
CREATE FUNCTION count_debts(id int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN id = 1 THEN (SELECT count(*) FROM debts WHERE amount + 1 < (SELECT 1)) ELSE 0 END;
END $$;
SELECT count_debts(1);
ALTER TABLE debts ALTER amount TYPE int USING count_debts(id), ADD CHECK (amount >= 0);
SELECT amount FROM debts WHERE id = 1;

-- Afterwards both are used.
SELECT compare('SELECT id FROM debts WHERE amount < (SELECT 0)');

-- The same where an SQL function has kept its plan, and where a worker plans the query.
CREATE FUNCTION below(bound int) RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
    AS 'SELECT count(*) FROM debts WHERE amount + 1 < (SELECT bound)';
CREATE OR REPLACE FUNCTION count_debts(id int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN id = 1 THEN below(2) + 1 ELSE 1 END;
END $$;
BEGIN;
SELECT count_debts(1);
ALTER TABLE debts ALTER amount TYPE int USING count_debts(id), ADD CHECK (amount >= 1);
SELECT amount FROM debts WHERE id = 1;
ROLLBACK;
CREATE FUNCTION in_worker() RETURNS SETOF bigint LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT below(2); END';
CREATE OR REPLACE FUNCTION count_debts(id int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN id = 1 THEN (SELECT * FROM in_worker()) + 1 ELSE 1 END;
END $$;
SET max_parallel_workers_per_gather = 1;
SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
ALTER TABLE debts ALTER amount TYPE int USING count_debts(id), ADD CHECK (amount >= 1);
SELECT amount FROM debts WHERE id = 1;

DROP TABLE debts;
DROP FUNCTION count_debts, below, in_worker;
SELECT set_config(name, 'off', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');

-- A rule's action is planned before the statement runs, which may alter its table.
CREATE FUNCTION pg_temp.run(commands text) RETURNS int LANGUAGE plpgsql AS 'BEGIN EXECUTE commands; RETURN 1; END';
CREATE TABLE pairs (part int, a text, b text) PARTITION BY LIST (part);
CREATE TABLE pairs_0 PARTITION OF pairs FOR VALUES IN (0);
CREATE TABLE pairs_1 PARTITION OF pairs FOR VALUES IN (1);
INSERT INTO pairs SELECT n % 2, n, -n FROM generate_series(1, 50000) n;
CREATE INDEX ON pairs USING brin (a);
ANALYZE pairs;
SET enable_bitmapscan = off;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE events (n int);
CREATE TABLE counts (n bigint);
CREATE RULE counted AS ON INSERT TO events DO ALSO INSERT INTO counts SELECT count(*) FROM pairs WHERE a = '40000';
SELECT plan_of($$SELECT count(*) FROM pairs WHERE a = '40000'$$) @? '$.** ? (@."Custom Plan Provider" == "DppScan")' AS reads_pages;
BEGIN;
INSERT INTO events VALUES (pg_temp.run('ALTER TABLE pairs DETACH PARTITION pairs_0; ALTER TABLE pairs_0 RENAME a TO c; ALTER TABLE pairs_0 RENAME b TO a'));
TABLE counts;
ROLLBACK;

-- So is a cursor's write, which starts at its first fetch.  Here a partition comes back with other bounds.
CREATE FUNCTION pg_temp.open(query text) RETURNS void LANGUAGE plpgsql AS $$ DECLARE c refcursor := 'late'; BEGIN OPEN c FOR EXECUTE query; END $$;
CREATE TABLE swapped (a int, b int) PARTITION BY RANGE (a);
CALL range_partitions('swapped', '{0, 5000, 10000}'::int[]);
INSERT INTO swapped SELECT n, 1 FROM generate_series(0, 9999) n;
ANALYZE swapped;
BEGIN;
SELECT pg_temp.open('INSERT INTO counts SELECT count(*) FROM swapped WHERE a + 1 = 78 RETURNING n');
ALTER TABLE swapped DETACH PARTITION swapped_1;
ALTER TABLE swapped_1 RENAME a TO c;
ALTER TABLE swapped_1 RENAME b TO a;
ALTER TABLE swapped_1 RENAME c TO b;
ALTER TABLE swapped ATTACH PARTITION swapped_1 FOR VALUES FROM (0) TO (2);
FETCH late;
ROLLBACK;

-- A change to another table takes nothing from a cached plan.
BEGIN;
SET LOCAL pg_dpp.disabled_techniques = lookahead;
PREPARE one_swapped AS SELECT count(*) FROM swapped WHERE a + 1 = 78;
EXECUTE one_swapped;
ALTER TABLE counts ADD note text;
SELECT fact(plan_of('EXECUTE one_swapped'), 'partitions');
ROLLBACK;
DROP TABLE swapped;

-- Or drop a type that the action names.
BEGIN;
CREATE DOMAIN label AS int;
CREATE RULE labelled AS ON INSERT TO events DO ALSO INSERT INTO counts SELECT count(*) FROM pairs WHERE part::label::bigint = 1;
SET LOCAL client_min_messages = warning;
INSERT INTO events VALUES (pg_temp.run('DROP DOMAIN label CASCADE'));
TABLE counts;
ROLLBACK;
\set VERBOSITY terse
INSERT INTO events VALUES (pg_temp.run('DROP RULE counted ON events; ALTER TABLE pairs ALTER a TYPE int USING a::int'));
DROP TABLE events, counts, pairs;

-- A view's rule runs before the UPDATE that it stands beside, which therefore gets no guess.
RESET pg_dpp.force;
SET pg_dpp.disabled_techniques = '';
CREATE TABLE codes (part int, code text) PARTITION BY RANGE (part);
SELECT ARRAY(SELECT generate_series(0, 60)) AS bounds \gset
CALL range_partitions('codes', :'bounds'::int[]);
INSERT INTO codes SELECT n % 60, n / 60 FROM generate_series(0, 59999) n;
CREATE TABLE chosen AS SELECT 5 AS part;
CREATE TABLE totals AS SELECT 0::bigint AS total;
CREATE VIEW shown AS TABLE totals;
ANALYZE codes, chosen;
\set counting 'SELECT count(*) FROM codes JOIN chosen USING (part) WHERE code = ''3'' '
SELECT count(*) FROM scans(plan_of('UPDATE shown SET total = (' || :'counting' || ')', 'COSTS OFF'));
CREATE TABLE log (n int);
CREATE RULE logged AS ON UPDATE TO shown DO ALSO INSERT INTO log
    VALUES (pg_temp.run('ALTER TABLE codes DROP code; UPDATE chosen SET part = 7; TRUNCATE codes'));
BEGIN;
UPDATE shown SET total = (:counting) RETURNING total;
ROLLBACK;
DROP VIEW shown;
DROP TABLE codes, chosen, totals, log;
