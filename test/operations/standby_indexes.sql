-- Concurrent index builds and drops on the primary do not wait for a standby's transactions.
-- $ON_PRIMARY runs its arguments there, and returns once the standby has replayed them.
\set by_spare 'SELECT * FROM wanted LEFT JOIN trips ON spare = key'
\set by_receipt 'SELECT count(*) FROM trips JOIN wanted ON receipt = key WHERE key < $1'
SET enable_indexscan = off;
SET enable_bitmapscan = off;

\! "$ON_PRIMARY" 'CREATE TABLE trips (spare int, receipt int) PARTITION BY RANGE (receipt)'
\! "$ON_PRIMARY" 'CREATE TABLE trips_1 PARTITION OF trips FOR VALUES FROM (1) TO (5001)' 'CREATE TABLE trips_2 PARTITION OF trips DEFAULT'
\! "$ON_PRIMARY" 'INSERT INTO trips SELECT n, n FROM generate_series(1, 5000) n' 'CREATE INDEX ON trips (receipt)' 'VACUUM ANALYZE trips'

BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT test.stock_result(:'by_spare') AS before \gset
\! "$ON_PRIMARY" 'DELETE FROM trips_1 WHERE spare > 4000' 'CREATE INDEX CONCURRENTLY spare ON trips_1 (spare)'
SELECT test.is('standby: an index that is newer than the snapshot loses no row', test.result(:'by_spare'), :'before');
COMMIT;
SELECT test.prunes('standby: a later snapshot uses that index', :'by_spare', 1);

SET plan_cache_mode = force_generic_plan;
PREPARE q(int) AS :by_receipt;
EXECUTE q(10000) \gset before_
BEGIN;
EXECUTE q(0) \gset
\! "$ON_PRIMARY" 'DROP INDEX CONCURRENTLY spare'
EXECUTE q(10000) \gset
SELECT test.is('standby: a dropped index is no error', :count, :before_count);
COMMIT;

-- A new index lists the old version of a row under its new key, where a narrowed scan would not look.
\! "$ON_PRIMARY" 'CREATE TABLE stops (id int, minute int) WITH (fillfactor = 70)' 'INSERT INTO stops SELECT n, n FROM generate_series(1, 10000) n' 'VACUUM ANALYZE stops'
\set by_minute 'SELECT id FROM stops WHERE minute / 10 = 500 ORDER BY minute LIMIT 20'
BEGIN ISOLATION LEVEL REPEATABLE READ;
SET LOCAL enable_indexscan = on;
SET LOCAL enable_seqscan = off;
SELECT 1 AS snapshot \gset
\! "$ON_PRIMARY" 'UPDATE stops SET minute = 0 WHERE id = 5005' 'CREATE INDEX CONCURRENTLY ON stops (minute)'
SELECT test.same('standby: a scan of an index that is newer than the snapshot', :'by_minute');
COMMIT AND CHAIN;
SET LOCAL enable_indexscan = on;
SET LOCAL enable_seqscan = off;
SELECT test.is('standby: a later snapshot narrows that scan', test.total(test.plan(:'by_minute'), 'Rows Removed by Filter'), 0);
COMMIT;

-- Between its rows a scan holds no lock on a BRIN index, or replaying a REINDEX would cancel it.
PREPARE late_tickets AS
SELECT max((SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation = brin AND ticket > 0)) AS locks
FROM sales, (SELECT 'sales_2_ticket_idx'::regclass AS brin) b WHERE ticket / 1000 = 5 AND ticket % 500 = 0;
EXECUTE late_tickets \gset
EXECUTE late_tickets \gset
SELECT test.is('standby: a cached plan holds no index between its rows', :locks, 0);
