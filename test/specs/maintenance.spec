# Writes and maintenance during a scan make it lose no row.
#
# A cursor stops in the first partition, before the blocks of the others are
# chosen.  Whatever happens then, it returns the rows of its snapshot: the ids
# 10, 990, 1500, 2000, 3500 and 4000.  The last two lie in unsummarized ranges.

setup
{
	CREATE EXTENSION pg_dpp;
	CREATE TABLE wanted AS SELECT unnest(ARRAY[10, 990, 1500, 2000, 3500, 4000]) AS key;

	CREATE TABLE events (id int, brin_key int, btree_key int, bare_key int) PARTITION BY RANGE (id);
	DO $$ BEGIN
		FOR n IN 0..3 LOOP
			EXECUTE format('CREATE TABLE events_%s PARTITION OF events FOR VALUES FROM (%s) TO (%s)
			                WITH (fillfactor = 50, autovacuum_enabled = off)',
			               n + 1, n * 1000 + 1, n * 1000 + 1001);
		END LOOP;
	END $$;
	INSERT INTO events SELECT n, n, n, n FROM generate_series(1, 3300) n;
	CREATE INDEX ON events USING brin (brin_key) WITH (pages_per_range = 1);
	CREATE INDEX ON events (btree_key);
}

# From PostgreSQL 16 on, a scan that a commit has overtaken skips only all-visible blocks.
setup { VACUUM events; }

setup
{
	INSERT INTO events SELECT n, n, n, n FROM generate_series(3301, 4000) n;
	ANALYZE wanted, events;
}

teardown
{
	DROP TABLE wanted, events;
	DROP EXTENSION pg_dpp;
}

session reader
setup
{
	DO 'BEGIN PERFORM dpp.stats_reset(); END';
	SET pg_dpp.enabled = on;
	SET pg_dpp.force = on;
	SET pg_dpp.disabled_techniques = lookahead;
	SET enable_nestloop = off;
	SET enable_mergejoin = off;
	SET enable_indexscan = off;
	SET enable_bitmapscan = off;
	SET cursor_tuple_fraction = 1;
}
step stock		{ SET pg_dpp.enabled = off; }
step r_begin	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM wanted; }
step r_brin		{ DECLARE c NO SCROLL CURSOR FOR SELECT id FROM events JOIN wanted ON brin_key = key; }
step r_btree	{ DECLARE c NO SCROLL CURSOR FOR SELECT id FROM events JOIN wanted ON btree_key = key; }
step r_bare		{ DECLARE c NO SCROLL CURSOR FOR SELECT id FROM events JOIN wanted ON bare_key = key; }
step r_first	{ FETCH 1 FROM c; }
step r_rest		{ FETCH ALL FROM c; COMMIT; }
step r_skipped	{ SELECT partitions_skipped > 0 AS partitions, blocks_skipped > 0 AS blocks FROM dpp.stats; }

session writer
step w_insert	{ INSERT INTO events SELECT n, 10, 10, 10 FROM unnest(ARRAY[2, 2002, 3002]) n; }
step w_delete	{ DELETE FROM events WHERE id IN (990, 3500) OR id BETWEEN 1001 AND 2000; }
step w_update	{ UPDATE events SET bare_key = -1 WHERE id BETWEEN 1001 AND 2000; }
step w_vacuum	{ VACUUM (TRUNCATE off, INDEX_CLEANUP on) events; }
step w_index	{ CREATE INDEX ON events USING brin (bare_key) WITH (pages_per_range = 1); CREATE INDEX ON events (bare_key); }
step w_rekey	{ UPDATE events SET brin_key = -1 WHERE id IN (1500, 3500); }
step w_reindex	{ REINDEX INDEX events_2_brin_key_idx; }
step w_forget
{
	SELECT count(brin_desummarize_range(relid, block))
	FROM pg_partition_tree('events_brin_key_idx'), generate_series(0, 19, 2) block WHERE isleaf;
}
step w_summarize
{
	SELECT sum(brin_summarize_new_values(relid)) > 0 AS summarized
	FROM pg_partition_tree('events_brin_key_idx') WHERE isleaf;
}

permutation stock r_begin r_brin r_first w_insert w_delete w_summarize w_vacuum r_rest r_skipped
permutation r_begin r_brin r_first w_insert w_delete w_summarize w_vacuum r_rest r_skipped
permutation r_begin r_brin r_first w_forget r_rest r_skipped
permutation r_begin r_brin r_first w_delete w_forget w_summarize r_rest r_skipped
permutation r_begin r_btree r_first w_insert w_delete w_vacuum r_rest r_skipped

# The statistics are read after the changes, for a snapshot from before them.
permutation r_begin w_delete w_forget w_vacuum r_brin r_rest r_skipped
permutation r_begin w_delete w_vacuum r_btree r_rest r_skipped

# An index built after an update in place knows nothing of the old keys.
permutation r_begin w_update w_index r_bare r_rest r_skipped

# Nor need a summary that is made or rebuilt after one.
permutation r_begin w_rekey w_summarize r_brin r_rest r_skipped
permutation r_begin w_rekey w_reindex r_brin r_rest r_skipped
permutation r_begin r_brin r_first w_rekey w_vacuum r_rest r_skipped

# A later snapshot finds the new rows, wherever they went.
permutation w_insert w_summarize r_begin r_brin r_rest r_skipped
permutation w_insert r_begin r_btree r_rest r_skipped
