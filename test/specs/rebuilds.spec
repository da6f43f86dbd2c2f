# A command that needs no strong lock rebuilds a table's cache entry, or an index, under a query.
#
# The reader stops at its first row, until the writer lets go of an advisory lock.

setup
{
	CREATE EXTENSION pg_dpp;
	CREATE TABLE events (id int, key int, other int, note text) PARTITION BY RANGE (id);
	CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (10000);
	CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (10000) TO (20000);
	INSERT INTO events SELECT n, n, n, repeat('.', 100) FROM generate_series(0, 19999) n;
	CREATE INDEX ON events USING brin (key);
	ALTER TABLE events ADD CONSTRAINT positive CHECK (id >= 0) NOT VALID;
	CREATE INDEX ON events (other);
	ANALYZE events;
	CREATE FUNCTION is_pruned(query text) RETURNS boolean LANGUAGE plpgsql AS $$
	DECLARE
		plan jsonb;
	BEGIN
		EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
		RETURN plan @? '$.** ? (@."Partitions Pruned" == 1)';
	END $$;
}

teardown
{
	DROP TABLE events;
	DROP FUNCTION is_pruned;
	DROP EXTENSION pg_dpp;
}

session reader
setup
{
	LOAD 'pg_dpp';
	SET pg_dpp.force = on;
	SET pg_dpp.disabled_techniques = lookahead;
}
step r_row_type	{ SELECT to_json(events) IS NULL AS is_null FROM events LIMIT 1; }
step r_blocks	{ SELECT count(*), bool_and(pg_advisory_xact_lock_shared(1) IS NOT NULL) FROM (SELECT FROM events WHERE key + 1 < 50 OFFSET 0) e; }
step r_warm		{ SELECT is_pruned('SELECT count(*) FROM events WHERE other + 1 < 50'); }
step r_explain	{ SELECT is_pruned('SELECT n, pg_advisory_xact_lock_shared(1) FROM (SELECT count(*) AS n FROM events WHERE other + 1 < 50) e'); }

session rebuilder
step x_reindex	{ REINDEX INDEX CONCURRENTLY events_2_other_idx; }

session writer
step w_snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN PERFORM 1; END'; }
step w_commit	{ COMMIT; }
step w_hold		{ DO 'BEGIN PERFORM pg_advisory_lock(1); END'; }
step w_validate	{ ALTER TABLE events VALIDATE CONSTRAINT positive; }
step w_release	{ DO 'BEGIN PERFORM pg_advisory_unlock(1); END'; }

permutation w_hold r_row_type r_blocks w_validate w_release

# The index that pruned is replaced before EXPLAIN looks up its name.
permutation w_snapshot x_reindex(r_explain) r_warm w_hold r_explain w_commit w_release
