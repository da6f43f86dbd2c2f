# From PostgreSQL 18 on, a recheck prunes by the main plan's parameters.
#
# The server's plan streams the loop over "jobs".  A plan for one day of "events" would sort it, and
# the recheck of the first job would then look in the last job's partition of "places".

setup
{
	CREATE TABLE jobs (id int, place int, runs int);
	INSERT INTO jobs VALUES (1, 5, 0), (2, 15001, 0), (3, 25002, 0);
	CREATE TABLE places (place int PRIMARY KEY, kind int) PARTITION BY RANGE (place);
	CREATE TABLE events (at timestamp, kind int) PARTITION BY RANGE (at);
	DO $$ BEGIN
		FOR i IN 0 .. 2 LOOP
			EXECUTE format('CREATE TABLE places_%s PARTITION OF places FOR VALUES FROM (%s) TO (%s)', i, i * 10000, i * 10000 + 10000);
		END LOOP;
		FOR i IN 0 .. 59 LOOP
			EXECUTE format('CREATE TABLE events_%s PARTITION OF events FOR VALUES FROM (%L) TO (%L)', i, date '2024-01-01' + i, date '2024-01-02' + i);
		END LOOP;
	END $$;
	INSERT INTO places SELECT n, n % 100 FROM generate_series(0, 29999) n;
	INSERT INTO events SELECT date '2024-01-01' + day, n FROM generate_series(0, 59) day, generate_series(0, 1999) n WHERE day <> 9 OR n < 300;
	CREATE INDEX ON events (kind);
	CREATE TABLE days AS SELECT (date '2024-01-01' + n)::timestamp AS at, n FROM generate_series(0, 59) n;

	CREATE TABLE tasks (id int, place int, kind int) PARTITION BY LIST (place);
	CREATE TABLE tasks_near PARTITION OF tasks (CHECK (id >= 1)) FOR VALUES IN (0);
	CREATE TABLE tasks_far PARTITION OF tasks (CHECK (id >= 2)) FOR VALUES IN (10000);
	CREATE INDEX ON tasks (id);
	INSERT INTO tasks VALUES (1, 0, 0), (2, 10000, 9), (3, 0, 0);
	INSERT INTO tasks SELECT n, n % 2 * 10000, 0 FROM generate_series(100, 5000) n;
	ANALYZE jobs, places, events, days, tasks;
}

teardown
{
	DROP TABLE jobs, places, events, days, tasks;
}

session updater
setup			{ LOAD 'pg_dpp'; }
step u_update
{
	UPDATE jobs j SET runs = runs + 10 FROM places p, events e, days d
	WHERE p.place = j.place AND e.kind = p.kind AND e.at = d.at AND d.n = 9;
	SELECT id, runs FROM jobs ORDER BY id;
}
step u_lock
{
	SET pg_dpp.force = on;
	BEGIN;
	DECLARE next_tasks CURSOR FOR SELECT id FROM tasks t
	WHERE EXISTS (SELECT FROM places p WHERE p.place = t.place AND p.kind = t.kind OFFSET 0) ORDER BY id FOR UPDATE;
	FETCH 3 FROM next_tasks;
	COMMIT;
}

session writer
step w_task		{ BEGIN; UPDATE tasks SET kind = 0 WHERE id = 3; }
step w_update	{ BEGIN; UPDATE jobs SET runs = 1 WHERE id = 1; }
step w_commit	{ COMMIT; }

permutation w_update u_update w_commit

# A merge that started its second child late would run the subquery for another task in between.
permutation w_task u_lock w_commit
