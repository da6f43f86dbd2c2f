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
