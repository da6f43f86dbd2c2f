# SERIALIZABLE detects write skew through data that a filter skips.
#
# The reader looks for wanted rows, finds none, and writes a verdict.  The
# writer sees no verdict, and makes a wanted row where the reader does not look.
# One of them must fail, as it does in the permutations that start with "stock".
#
# The joins are outer ones.  An inner join would also be filtered the other way
# round, by a second run that reads all that the first one skips.

setup
{
	CREATE EXTENSION pg_dpp;
	CREATE TABLE verdicts (found bigint);
	CREATE TABLE wanted AS SELECT 5000 AS key;

	CREATE TABLE by_blocks (id int, key int) WITH (fillfactor = 50, autovacuum_enabled = off);
	INSERT INTO by_blocks SELECT n, n FROM generate_series(1, 2000) n;
	CREATE INDEX ON by_blocks USING brin (key) WITH (pages_per_range = 1);

	CREATE TABLE by_ends (id int, key int) PARTITION BY RANGE (id);
	CREATE TABLE by_ends_1 PARTITION OF by_ends FOR VALUES FROM (1) TO (1001);
	CREATE TABLE by_ends_2 PARTITION OF by_ends FOR VALUES FROM (1001) TO (2001);
	CREATE TABLE by_ends_empty PARTITION OF by_ends DEFAULT;
	INSERT INTO by_ends SELECT * FROM by_blocks;
	CREATE INDEX ON by_ends (key);

	CREATE TABLE by_bounds (id int, key int) PARTITION BY RANGE (key);
	CREATE TABLE by_bounds_1 PARTITION OF by_bounds FOR VALUES FROM (1) TO (1001);
	CREATE TABLE by_bounds_2 PARTITION OF by_bounds FOR VALUES FROM (1001) TO (9001);
	INSERT INTO by_bounds SELECT * FROM by_blocks;

	ANALYZE wanted, by_blocks, by_ends, by_bounds;

	CREATE FUNCTION waits(int) RETURNS bool STABLE PARALLEL SAFE LANGUAGE plpgsql
		AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END';
}

teardown
{
	DROP TABLE verdicts, wanted, by_blocks, by_ends, by_bounds;
	DROP FUNCTION waits;
	DROP EXTENSION pg_dpp;
}

session reader
setup
{
	DO 'BEGIN PERFORM dpp.stats_reset(); END';
	RESET default_transaction_isolation;
	SET pg_dpp.enabled = on;
	SET pg_dpp.force = on;
	SET pg_dpp.disabled_techniques = lookahead;
	SET enable_nestloop = off;
	SET enable_mergejoin = off;
	SET enable_hashjoin = on;
	SET enable_seqscan = on;
	SET enable_indexscan = off;
	SET enable_bitmapscan = off;
}
step stock		{ SET pg_dpp.enabled = off; }
step by_index	{ SET enable_hashjoin = off; SET enable_nestloop = on; SET enable_indexscan = on; SET enable_seqscan = off; }
step by_bitmap	{ SET enable_bitmapscan = on; SET enable_seqscan = off; }
step in_parallel
{
	SET parallel_setup_cost = 0;
	SET parallel_tuple_cost = 0;
	SET min_parallel_table_scan_size = 0;
	SET enable_parallel_append = off;
	SET max_parallel_workers = 0;
}
step r_check	{ ALTER TABLE by_ends_1 ADD CONSTRAINT small CHECK (key < 2000); }
step r_begin	{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step r_blocks	{ SELECT count(id) FROM wanted LEFT JOIN by_blocks USING (key); }
step r_ends		{ SELECT count(id) FROM wanted LEFT JOIN by_ends USING (key); }
step r_bounds	{ SELECT count(id) FROM wanted LEFT JOIN by_bounds USING (key); }
step r_waits	{ SELECT count(id) FROM by_ends WHERE key >= 2000 AND waits(id); }
step r_top		{ SELECT key FROM by_blocks WHERE key BETWEEN 100 AND 110 ORDER BY key DESC LIMIT 1; }
step r_joined	{ SELECT count(*) FROM by_bounds b JOIN by_ends e ON e.id = b.key WHERE e.key = 7; }
step r_unjoined	{ SELECT count(*) FROM by_bounds JOIN wanted USING (key) WHERE id % 7 = 9; }
step r_first	{ SELECT id FROM by_bounds WHERE key / 100 = 0 LIMIT 1; }
step r_gated
{
	SELECT count(*) FROM (SELECT true AS is_read, key FROM by_bounds UNION ALL SELECT false, id FROM by_ends) u
	WHERE is_read = (current_setting('enable_seqscan') = 'on') AND key / 100 = 1;
}
step r_prepare
{
	DEALLOCATE ALL;
	PREPARE top AS SELECT key FROM by_blocks WHERE key BETWEEN 100 AND 110 ORDER BY key DESC LIMIT 1;
	PREPARE joined AS SELECT count(*) FROM by_bounds b JOIN by_ends e ON e.id = b.key WHERE e.key = 7;
}
step r_execute	{ EXECUTE top; EXECUTE joined; }
step r_default	{ SELECT set_config('default_transaction_isolation', 'serializable', false); }
step r_execute_and_locks
{
	EXECUTE top; EXECUTE joined;
	SELECT relname FROM pg_locks JOIN pg_class ON oid = relation
	WHERE pid = pg_backend_pid() AND mode = 'SIReadLock' AND locktype = 'relation' AND relkind = 'r' ORDER BY 1;
}
step r_locks
{
	SELECT relname FROM pg_locks JOIN pg_class ON oid = relation
	WHERE pid = pg_backend_pid() AND mode = 'SIReadLock' AND locktype = 'relation' AND relkind = 'r' ORDER BY 1;
}
step r_skipped	{ SELECT partitions_skipped AS partitions, blocks_skipped > 0 AS blocks FROM dpp.stats; }
step r_verdict	{ INSERT INTO verdicts VALUES (0); }
step r_commit	{ COMMIT; }

session writer
setup			{ BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN PERFORM FROM verdicts; END'; }
step w_blocks	{ UPDATE by_blocks SET key = 5000 WHERE id = 1; }
step w_ends		{ INSERT INTO by_ends VALUES (1, 5000); }
step w_other	{ INSERT INTO by_ends VALUES (1, 500); }
step w_least	{ INSERT INTO by_ends VALUES (1, 0); }
step w_empty	{ INSERT INTO by_ends VALUES (0, 5000); }
step w_move		{ UPDATE by_bounds SET key = 5000 WHERE key = 1; }
step w_want		{ INSERT INTO wanted VALUES (1); }
step w_hold		{ DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step w_break	{ ALTER TABLE by_ends_1 DROP CONSTRAINT small; INSERT INTO by_ends VALUES (1, 5000); }
step w_commit	{ COMMIT; }

# The read comes first, so what it skips must carry its predicate lock.  It skips nothing by an index.
permutation stock r_begin r_blocks r_skipped w_blocks r_verdict w_commit r_commit
permutation r_begin r_blocks r_skipped w_blocks r_verdict w_commit r_commit
permutation stock r_begin r_ends r_skipped w_ends r_verdict w_commit r_commit
permutation r_begin r_ends r_skipped w_ends r_verdict w_commit r_commit
permutation r_begin r_ends r_skipped w_empty r_verdict w_commit r_commit
permutation stock r_begin r_bounds r_skipped w_move r_verdict w_commit r_commit
permutation r_begin r_bounds r_skipped w_move r_verdict w_commit r_commit
permutation r_begin r_bounds r_skipped w_want r_verdict w_commit r_commit

# The write comes first, so the read must come across the uncommitted row.
permutation w_blocks r_begin r_blocks r_skipped r_verdict w_commit r_commit
permutation w_ends r_begin r_ends r_skipped r_verdict w_commit r_commit
permutation w_empty r_begin r_ends r_skipped r_verdict w_commit r_commit
permutation w_move r_begin r_bounds r_skipped r_verdict w_commit r_commit

# An index scan conflicts with a write of its key.  It is not skipped by the ends of its index,
# as it would then conflict with a write beyond either end.
permutation by_index r_begin r_ends r_skipped w_ends r_verdict w_commit r_commit
permutation by_index r_begin r_ends r_skipped w_empty r_verdict w_commit r_commit
permutation by_index w_ends r_begin r_ends r_skipped r_verdict w_commit r_commit
permutation stock by_index r_begin r_ends r_skipped w_other r_verdict w_commit r_commit
permutation by_index r_begin r_ends r_skipped w_other r_verdict w_commit r_commit
permutation by_index r_begin r_ends r_skipped w_least r_verdict w_commit r_commit

# Nor by a constraint, which the writer can drop as soon as the reader has committed.
permutation stock r_check by_index r_begin r_ends r_verdict r_commit w_break w_commit
permutation r_check by_index r_begin r_ends r_verdict r_commit w_break w_commit

# The scans of a plan with filters hold no predicate lock on a whole table that stock's lack.
permutation stock by_bitmap r_begin r_top r_joined r_locks w_commit r_commit
permutation by_bitmap r_begin r_top r_joined r_locks w_commit r_commit

# Nor is a hash table built, and its table locked, where stock finds no row to probe it with.
permutation stock r_begin r_unjoined r_locks w_commit r_commit
permutation r_begin r_unjoined r_locks w_commit r_commit

# Nor is a partition locked that stock stops before.
permutation stock r_begin r_first r_locks w_commit r_commit
permutation r_begin r_first r_locks w_commit r_commit

# Nor one that is skipped behind a false one-time filter, where stock never starts its scan.
permutation stock r_begin r_gated r_locks w_commit r_commit
permutation r_begin r_gated r_locks r_skipped w_commit r_commit

# The same goes for a plan that was cached at another level.
permutation by_bitmap r_prepare r_execute r_begin r_execute r_locks w_commit r_commit
permutation by_bitmap r_prepare r_execute r_default r_execute_and_locks w_commit

# Without the verdict there is no cycle, and both commit.
permutation r_begin r_ends r_skipped w_ends w_commit r_commit

# A parallel scan counts its table's blocks long before it starts, and never sees a later one.
permutation stock in_parallel w_hold r_begin r_waits w_empty w_commit r_skipped r_verdict r_commit
permutation in_parallel w_hold r_begin r_waits w_empty w_commit r_skipped r_verdict r_commit
