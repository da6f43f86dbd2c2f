-- With old_snapshot_threshold = 0, a page that has changed is an error to a snapshot of five seconds.
CREATE TABLE tickets (id int PRIMARY KEY);
INSERT INTO tickets SELECT generate_series(1, 5000);
ANALYZE tickets;

BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT count(*) FROM tickets \gset
\! "$PSQL" -Xq -o /dev/null -c 'INSERT INTO tickets VALUES (9000)' -c 'SELECT pg_sleep(6)' -c 'VACUUM tickets'
SELECT test.same('old snapshot: a lookup', 'SELECT * FROM tickets WHERE id + 0 = 10 LIMIT 1');
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SELECT test.same('old snapshot: an index scan', 'SELECT * FROM tickets WHERE id < 2000 AND id + 0 BETWEEN 10 AND 19');
COMMIT;
