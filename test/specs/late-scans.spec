# Another session's command comes between a query's start and that of one of its scans.
#
# The reader stops at its first row, until the writer lets go of a row lock.

setup
{
	CREATE TABLE events (part int, id int, at int, note text) PARTITION BY LIST (part);
	CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1) WITH (fillfactor = 70);
	CREATE TABLE events_2 PARTITION OF events FOR VALUES IN (2) WITH (fillfactor = 70);
	CREATE TABLE events_3 PARTITION OF events FOR VALUES IN (3) WITH (fillfactor = 70);
	INSERT INTO events SELECT part, n, n, repeat('.', 50) FROM generate_series(1, 3) part, generate_series(1, 40000) n;
	CREATE INDEX ON events USING brin (at) WITH (pages_per_range = 4);
	CREATE TABLE parts AS SELECT generate_series(1, 2) AS part;
	CREATE TABLE counters AS SELECT 1 AS part, 0 AS count;
	CREATE TABLE steps AS SELECT 1 AS part, 1 AS step;
	CREATE TABLE other_steps AS SELECT 1 AS part, 2 AS step;
	CREATE TABLE slots (id int) PARTITION BY RANGE (id);
	DO $$ BEGIN
		FOR i IN 0 .. 9 LOOP
			EXECUTE format('CREATE TABLE slots_%s PARTITION OF slots FOR VALUES FROM (%s) TO (%s)', i, i * 1000, i * 1000 + 1000);
		END LOOP;
	END $$;
	INSERT INTO slots SELECT n % 10000 FROM generate_series(1, 100000) n;
	CREATE TABLE jobs AS SELECT n AS id, n * 1000 AS slot, 0 AS runs FROM generate_series(1, 3) n;
	CREATE TABLE places (slot int PRIMARY KEY, near int) PARTITION BY RANGE (slot);
	CREATE TABLE places_1 PARTITION OF places FOR VALUES FROM (0) TO (1500);
	CREATE TABLE places_2 PARTITION OF places FOR VALUES FROM (1500) TO (30000);
	INSERT INTO places SELECT n, n % 100 FROM generate_series(0, 29999) n;
	ANALYZE jobs, places, events, parts, counters, steps, other_steps, slots;
}

teardown
{
	DROP TABLE jobs, places, events, parts, counters, steps, other_steps, slots;
}

session reader
setup
{
	LOAD 'pg_dpp';
	SET pg_dpp.force = on;
	SET pg_dpp.disabled_techniques = lookahead;
	SET enable_nestloop = off;
	SET enable_mergejoin = off;
}
step r_prepare
{
	SET enable_seqscan = off;
	PREPARE latest AS SELECT part, id FROM events JOIN parts USING (part) WHERE at >= 40000 FOR UPDATE OF parts;
	EXECUTE latest;
}
step r_latest	{ EXECUTE latest; }
step r_count
{
	RESET enable_seqscan;
	RESET enable_nestloop;
	RESET enable_mergejoin;
	RESET pg_dpp.force;
	UPDATE counters c SET count = count + 10 FROM (TABLE steps UNION ALL TABLE other_steps) s, slots
	WHERE s.part = c.part AND 1 / (count - step) < 5 AND id BETWEEN c.part + step AND c.part + step + 1;
	TABLE counters;
}
step r_jobs
{
	RESET ALL;
	UPDATE jobs j SET runs = runs + 10 FROM places p
	WHERE p.slot = j.slot AND EXISTS (SELECT FROM slots WHERE id BETWEEN near AND near + 1);
	SELECT id, runs FROM jobs ORDER BY id;
}

session writer
step w_lock_part	{ BEGIN; SELECT part FROM parts WHERE part = 1 FOR UPDATE; }
step w_count		{ BEGIN; UPDATE counters SET count = 2; }
step w_job		{ BEGIN; UPDATE jobs SET runs = 1 WHERE id = 1; }
step w_commit		{ COMMIT; }

session rebuilder
step x_update	{ UPDATE events_2 SET at = 0 WHERE id = 40000; }
step x_reindex	{ REINDEX INDEX events_2_at_idx; }

# A cached plan has no lock on its indexes yet.  A BRIN index that was rebuilt could lack the old row.
permutation r_prepare w_lock_part r_latest x_update x_reindex(r_latest) w_commit

# A recheck takes its plan's first row.  Stored rows are not read ahead for it, as the second would fail.
permutation w_count r_count w_commit

# Nor is a loop read ahead that prunes by its outer row, since the recheck would prune by the last one.
permutation w_job r_jobs w_commit
