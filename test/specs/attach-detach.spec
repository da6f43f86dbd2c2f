# Partitions come and go between planning and execution.
#
# gate() stops a query until the other sessions have changed the table.  With a
# constant argument the planner calls it, after it has listed the partitions and
# before pg_dpp sees the plan.  With a column, the hash join's build calls it,
# before any partition is pruned.  The query reads the partitions of its plan.

setup
{
	CREATE EXTENSION pg_dpp;
	CREATE TABLE wanted AS SELECT unnest(ARRAY[1, 2, 150, 250]) AS key, 1 AS tag;

	CREATE TABLE ranged (key int) PARTITION BY RANGE (key);
	CREATE TABLE ranged_new (key int);
	CREATE TABLE ranged_2 PARTITION OF ranged FOR VALUES FROM (100) TO (200);
	CREATE TABLE ranged_3 PARTITION OF ranged FOR VALUES FROM (200) TO (300);
	CREATE TABLE ranged_4 PARTITION OF ranged FOR VALUES FROM (300) TO (400);
	INSERT INTO ranged_new SELECT generate_series(0, 99);
	INSERT INTO ranged SELECT generate_series(100, 399);

	CREATE TABLE hashed (key int) PARTITION BY HASH (key);
	DO $$ BEGIN
		FOR n IN 0..7 LOOP
			EXECUTE format('CREATE TABLE hashed_%s PARTITION OF hashed FOR VALUES WITH (MODULUS 8, REMAINDER %1$s)', n);
		END LOOP;
	END $$;
	INSERT INTO hashed SELECT generate_series(0, 399);
	ALTER TABLE hashed DETACH PARTITION hashed_0;
	ANALYZE wanted, ranged, ranged_new, hashed, hashed_0;

	-- Taking a new lock makes the session notice changes to the catalog.
	CREATE TABLE unlocked ();
	CREATE FUNCTION gate(value int) RETURNS int STABLE LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock_shared(1);
		PERFORM FROM unlocked;
		RETURN value;
	END $$;
}

teardown
{
	DROP TABLE wanted, unlocked, ranged_new, ranged_2, ranged, hashed_0, hashed_2, hashed;
	DROP FUNCTION gate;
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
}
step stock		{ SET pg_dpp.enabled = off; }
step r_planning	{ SELECT array_agg(key ORDER BY key) FROM ranged JOIN wanted USING (key) WHERE tag = gate(1); }
step r_building	{ SELECT array_agg(key ORDER BY key) FROM ranged JOIN wanted USING (key) WHERE gate(tag) = 1; }
step r_hashed	{ SELECT array_agg(key ORDER BY key) FROM hashed JOIN wanted USING (key) WHERE gate(tag) = 1; }
step r_prepare	{ PREPARE query AS SELECT array_agg(key ORDER BY key) FROM ranged JOIN wanted USING (key); }
step r_execute	{ EXECUTE query; }
step r_skipped	{ SELECT partitions_skipped FROM dpp.stats; }
teardown		{ DEALLOCATE ALL; }

session keeper
step close		{ DO 'BEGIN PERFORM pg_advisory_lock(1); END'; }
step open		{ DO 'BEGIN PERFORM pg_advisory_unlock(1); END'; }

session changer
step attach		{ ALTER TABLE ranged ATTACH PARTITION ranged_new FOR VALUES FROM (0) TO (100); }
step detach		{ ALTER TABLE ranged DETACH PARTITION ranged_2 CONCURRENTLY; }
step attach_h	{ ALTER TABLE hashed ATTACH PARTITION hashed_0 FOR VALUES WITH (MODULUS 8, REMAINDER 0); }
step detach_h	{ ALTER TABLE hashed DETACH PARTITION hashed_2 CONCURRENTLY; }

permutation stock close r_planning attach detach(r_planning) open r_skipped
permutation close r_planning attach open r_skipped
permutation close r_planning attach detach(r_planning) open r_skipped

permutation stock close r_building attach detach(r_building) open r_skipped
permutation close r_building attach open r_skipped
permutation close r_building detach(r_building) open r_skipped

permutation stock close r_hashed attach_h detach_h(r_hashed) open r_skipped r_hashed
permutation close r_hashed attach_h detach_h(r_hashed) open r_skipped r_hashed

# A cached plan follows the changes.
permutation r_prepare r_execute attach r_execute detach r_execute r_skipped
