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

DROP TABLE debts;
DROP FUNCTION count_debts;
