-- VACUUM FULL of a catalog makes a new constraint look old, and cancels no snapshot on a standby.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT 1 AS snapshot \gset
\! "$ON_PRIMARY" 'DELETE FROM balances_1 WHERE amount < 0' 'ALTER TABLE balances_1 ADD CHECK (amount >= 0)' 'VACUUM FULL pg_constraint'
SELECT count(*) FROM balances JOIN debts USING (amount) \gset
COMMIT;
SELECT test.is('standby: a frozen constraint that is newer than the snapshot loses no row', :count, 2);
