-- The table and the catalogs have room, since pruning a page would cancel the standby's snapshot.
CREATE TABLE balances (kind int, amount int) PARTITION BY LIST (kind);
CREATE TABLE balances_1 PARTITION OF balances FOR VALUES IN (1) WITH (fillfactor = 50);
CREATE TABLE balances_2 PARTITION OF balances (CHECK (amount >= 0)) FOR VALUES IN (2);
INSERT INTO balances SELECT 1, generate_series(-100, 20000) UNION ALL SELECT 2, generate_series(1, 20000);
CREATE TABLE debts AS SELECT generate_series(-6, -5) AS amount;
VACUUM ANALYZE;
SELECT format('CREATE VIEW filler_%s AS SELECT 1', n) FROM generate_series(1, 200) n \gexec
VACUUM FULL pg_constraint;
ALTER TABLE balances_1 ADD CONSTRAINT filler CHECK (true);
ALTER TABLE balances_1 DROP CONSTRAINT filler;
SELECT format('DROP VIEW filler_%s', n) FROM generate_series(1, 200) n \gexec
VACUUM;
