-- VACUUM FULL of a catalog makes a new constraint look old, and cancels no snapshot on a standby.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT 1 AS snapshot \gset
\! "$ON_PRIMARY" 'DELETE FROM balances_1 WHERE amount < 0' 'ALTER TABLE balances_1 ADD CHECK (amount >= 0)' 'VACUUM FULL pg_constraint'
SELECT count(*) FROM balances JOIN debts USING (amount) \gset
COMMIT;
SELECT test.is('standby: a frozen constraint that is newer than the snapshot loses no row', :count, 2);

-- The REINDEX of a mapped catalog's index leaves no trace in pg_class.
\! "$ON_PRIMARY" 'CREATE FUNCTION doomed() RETURNS int LANGUAGE sql RETURN 1' "CREATE TABLE noted AS SELECT 'doomed'::regproc::oid AS id" 'ANALYZE noted'
BEGIN ISOLATION LEVEL REPEATABLE READ;
SET LOCAL enable_indexscan = off;
SET LOCAL enable_indexonlyscan = off;
SET LOCAL pg_dpp.force = on;
SELECT 1 AS snapshot \gset
\! "$ON_PRIMARY" 'DROP FUNCTION doomed' 'REINDEX INDEX pg_proc_oid_index'
SELECT count(proname) FROM pg_proc WHERE oid = 1 OR oid IN (SELECT id FROM noted) \gset
COMMIT;
SELECT test.is('standby: a rebuilt index of a catalog loses no row', :count, 1);
