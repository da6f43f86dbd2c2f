# An index that the server's plan does not name is used with the server's care,
# and never makes a query wait.

setup
{
	CREATE EXTENSION pg_dpp;
	CREATE TABLE verdicts (found bigint);
	CREATE TABLE wanted AS SELECT unnest(ARRAY[2000, 5000]) AS key;

	CREATE TABLE events (id int PRIMARY KEY, key int, note int) WITH (fillfactor = 50, autovacuum_enabled = off);
	INSERT INTO events SELECT n, n FROM generate_series(1, 2000) n;
	CREATE INDEX events_key ON events USING brin (key) WITH (pages_per_range = 1);
	ANALYZE wanted, events;
}

teardown
{
	DROP TABLE verdicts, wanted, events;
	DROP EXTENSION pg_dpp;
}

session reader
setup
{
	DO 'BEGIN PERFORM dpp.stats_reset(); END';
	SET pg_dpp.force = on;
	SET pg_dpp.disabled_techniques = lookahead;
	SET enable_nestloop = off;
	SET enable_mergejoin = off;
	SET enable_bitmapscan = off;
	DEALLOCATE ALL;
	PREPARE q AS SELECT count(id) FROM wanted LEFT JOIN events USING (key);
}
step r_old		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM verdicts; }
step r_serial	{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step r_begin	{ BEGIN; }
step r_query	{ EXECUTE q; }
step r_skipped	{ SELECT blocks_skipped > 0 AS blocks FROM dpp.stats; DO 'BEGIN PERFORM dpp.stats_reset(); END'; }
step r_verdict	{ INSERT INTO verdicts VALUES (0); }
step r_commit	{ COMMIT; }

session writer
step w_reindex	{ BEGIN; REINDEX INDEX events_key; }
step w_serial	{ BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM verdicts; }
step w_insert	{ INSERT INTO events VALUES (0, 5000); }
step w_delete	{ DELETE FROM events WHERE id % 50 = 0; }
step w_rekey	{ UPDATE events SET key = 1 WHERE id = 2000; }
step w_summarize
{
	SELECT count(brin_desummarize_range('events_key', block)) FROM generate_series(0, 30) block;
	SELECT brin_summarize_new_values('events_key') > 0 AS summarized;
}
step w_checkpoint	{ CHECKPOINT; }
step w_commit	{ COMMIT; }

session blocker
step b_insert	{ BEGIN; INSERT INTO events VALUES (0, 2000); }
step b_rollback	{ ROLLBACK; }

# A locked index gives no facts, and no wait.
permutation r_query r_skipped w_reindex r_query r_skipped w_commit r_query r_skipped

# Nor does REINDEX wait for a transaction whose cached plan has read the index.
permutation r_query r_begin r_query r_skipped w_reindex w_commit r_commit

# The writer's row is in the heap, and waits at the primary key on its way to the summary.
permutation b_insert w_serial w_insert r_serial r_query r_skipped b_rollback r_verdict r_commit w_commit

# Summaries that are older than the snapshot hold for blocks that are not all-visible,
# whatever has committed since.  An earlier query dates them, or else a checkpoint does.
permutation r_query r_skipped r_old w_delete r_query r_skipped r_commit
permutation w_checkpoint r_old w_delete r_query r_skipped r_commit

# Newer ones lack the old key, and neither way of dating may take them for older.
permutation r_query r_old w_rekey w_summarize w_checkpoint r_query r_query r_commit
