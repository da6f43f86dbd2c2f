# A plan that was made for a few partitions, while others change the tables.
#
# "wanted" has the day 1, so the reader plans trips_1 only.  Each permutation lets
# the reader wait for that partition, and meanwhile makes it need trips_3 as well.

setup
{
	CREATE EXTENSION pg_dpp;
	CREATE TABLE trips (day int, rider text) PARTITION BY RANGE (day);
	CREATE TABLE trips_1 PARTITION OF trips FOR VALUES FROM (1) TO (2);
	CREATE TABLE trips_2 PARTITION OF trips FOR VALUES FROM (2) TO (3);
	CREATE TABLE trips_3 PARTITION OF trips FOR VALUES FROM (3) TO (4);
	CREATE TABLE trips_rest PARTITION OF trips DEFAULT;
	INSERT INTO trips SELECT generate_series(1, 5), 'old';
	CREATE TABLE wanted AS SELECT 1 AS day;
	CREATE TABLE log (day int);
	CREATE FUNCTION gate() RETURNS int LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN 0; END';
	CREATE FUNCTION wanted_trips() RETURNS SETOF trips LANGUAGE plpgsql AS $$
	BEGIN
		RETURN QUERY SELECT trips.* FROM trips JOIN wanted USING (day) ORDER BY day;
	EXCEPTION WHEN division_by_zero THEN
	END $$;
	CREATE FUNCTION old_trips() RETURNS SETOF trips LANGUAGE plpgsql AS
	$$ BEGIN RETURN QUERY SELECT trips.* FROM trips JOIN wanted USING (day) WHERE rider = 'old' ORDER BY day; END $$;
	CREATE FUNCTION reads_alike() RETURNS boolean STABLE LANGUAGE plpgsql AS $$
	DECLARE
		before bigint := (SELECT count(*) FROM log);
		trips bigint;
	BEGIN
		PERFORM pg_advisory_xact_lock(1);
		SELECT count(*) INTO trips FROM trips JOIN wanted USING (day);
		RETURN before = (SELECT count(*) FROM log);
	END $$;
	CREATE FUNCTION keeps_snapshot() RETURNS boolean STABLE LANGUAGE plpgsql AS $$
	DECLARE
		before text := pg_current_snapshot();
	BEGIN
		PERFORM count(*) FROM trips JOIN wanted USING (day);
		RETURN before = pg_current_snapshot()::text;
	END $$;
	CREATE FUNCTION call_keeper() RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN keeps_snapshot(); END';
	CREATE FUNCTION call_stable() RETURNS boolean LANGUAGE plpgsql AS 'DECLARE r boolean; BEGIN r := reads_alike(); RETURN r; END';
}

teardown
{
	SET client_min_messages = warning;
	DROP FUNCTION wanted_trips, old_trips, reads_alike, call_stable, keeps_snapshot, call_keeper;
	DROP TABLE trips, wanted, log CASCADE;
	DROP FUNCTION gate;
	DROP EXTENSION pg_dpp;
}

session reader
setup
{
	DO 'BEGIN PERFORM dpp.stats_reset(); END';
	SET pg_dpp.force = on;
}
step r_query	{ SELECT * FROM trips JOIN wanted USING (day) ORDER BY day; }
step r_update	{ UPDATE trips SET rider = rider || '!' FROM wanted WHERE trips.day = wanted.day RETURNING trips.*; }
step r_function	{ SELECT * FROM wanted_trips(); }
step r_old		{ SELECT * FROM old_trips(); }
step r_keeper	{ SELECT call_keeper(); }
step r_stable	{ SELECT call_stable(); }
step r_latest	{ SELECT * FROM trips WHERE day < 4 AND day > 0 ORDER BY day DESC LIMIT 1; }
step r_begin	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step r_commit	{ COMMIT; }
step r_view		{ UPDATE logged SET rider = 'seen' FROM wanted WHERE logged.day = wanted.day; }
step r_log		{ SELECT day, day IN (TABLE log) AS is_logged FROM trips WHERE rider = 'seen' ORDER BY day; }
step r_distinct	{ SELECT * FROM trips JOIN (SELECT DISTINCT day FROM wanted) w USING (day) ORDER BY day; }
step r_skipped	{ SELECT partitions_skipped FROM dpp.stats; }

session writer
step w_add		{ BEGIN; LOCK trips_1; INSERT INTO wanted VALUES (3); }
step w_lock		{ BEGIN; LOCK trips_1; }
step w_child	{ CREATE TABLE also_wanted () INHERITS (wanted); INSERT INTO also_wanted VALUES (3); }
step w_commit	{ COMMIT; }
step w_want_3	{ INSERT INTO wanted VALUES (3); }
step w_want_5	{ INSERT INTO wanted VALUES (5); }
step w_view
{
	CREATE VIEW logged AS TABLE trips;
	CREATE RULE log AS ON UPDATE TO logged DO ALSO INSERT INTO log VALUES (old.day + gate());
}
step w_split
{
	DELETE FROM trips_rest;
	CREATE TABLE trips_5 PARTITION OF trips FOR VALUES FROM (5) TO (6);
}

session loader
step l_reload	{ BEGIN; TRUNCATE trips_3; INSERT INTO trips_3 VALUES (3, 'new'); }
step l_empty	{ BEGIN; TRUNCATE trips_3; }
step l_gate		{ BEGIN; DO 'BEGIN PERFORM gate(); END'; INSERT INTO wanted VALUES (2); }
step l_grant	{ BEGIN; DO 'BEGIN PERFORM gate(); END'; GRANT SELECT ON trips_3 TO PUBLIC; CREATE INDEX by_day ON trips_3 (day); CLUSTER trips_3 USING by_day; INSERT INTO log VALUES (1); }
step l_check	{ BEGIN; UPDATE trips SET day = 1 WHERE day = 3; ALTER TABLE trips_3 ADD CHECK (rider <> 'old'); }
step l_insert	{ BEGIN; LOCK trips_3; INSERT INTO trips_3 VALUES (3, 'new'); }
step l_commit	{ COMMIT; }

# A partition that is not needed is not waited for.
permutation l_reload r_query l_commit r_skipped

# The execution's snapshot has a key that the planner's had not.
permutation w_add r_query w_commit r_skipped

# The second plan waits for a partition that is reloaded, and must see the new rows.
permutation l_reload w_add r_query w_commit l_commit r_skipped
permutation l_reload w_add r_update w_commit l_commit r_skipped
permutation l_reload w_add r_function w_commit l_commit r_skipped

# Or for one that gets a constraint, by which it is then excluded.
permutation r_old w_want_3 l_check r_old l_commit

# A change that moves no row leaves a stable function its snapshot.
permutation r_stable w_want_3 l_grant r_stable l_commit
permutation r_keeper w_want_3 l_insert r_keeper l_commit

# The search for the latest rows passes over a partition that is locked.
permutation l_empty r_latest l_commit

# Bounds that are newer than the snapshot say nothing about its rows.
permutation w_want_5 r_begin w_split r_query r_commit

# A view's rule runs first, and the update must see no more than it did.
permutation w_view l_gate w_add r_view w_commit l_commit r_log

# The small side gets a child after it was read, and before its subquery is planned.
permutation w_lock r_distinct w_child w_commit
