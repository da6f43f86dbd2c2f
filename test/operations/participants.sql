-- One participant of a parallel scan starts before a function of its conjunct is dropped, and one
-- after, which then does without the conjunct.  They must still divide the blocks alike.
CREATE TABLE laps AS SELECT generate_series(1, 20000) AS id;
CREATE TABLE unlocked ();
VACUUM ANALYZE laps;
CREATE FUNCTION magnitude(int) RETURNS int IMMUTABLE STRICT PARALLEL SAFE LANGUAGE internal AS 'int4abs';

-- Gate 1 is only for the worker.  Taking a new lock makes it notice changes to the catalog.
SELECT set_config('test.leader', pg_backend_pid()::text, false) \gset
CREATE FUNCTION passes(gate int) RETURNS bool STABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
BEGIN
    IF gate = 2 OR pg_backend_pid() <> current_setting('test.leader')::int THEN
        PERFORM pg_advisory_xact_lock_shared(gate);
        PERFORM FROM unlocked;
    END IF;
    RETURN true;
END $$;

-- Returns once just these gates are closed, or are waited at.
CREATE PROCEDURE await(gates oid[], are_held bool) LANGUAGE plpgsql AS $$
BEGIN
    WHILE gates <> ARRAY(SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND granted = are_held
                         AND (mode = 'ExclusiveLock') = are_held ORDER BY 1) LOOP
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;

SET statement_timeout = '60s';
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 1;

-- The worker waits at gate 1 before it joins the scan.  Each waits at gate 2 with its first row.
SELECT $$SELECT count(*) FROM laps
         WHERE passes(1) AND (magnitude(id) = 1 OR id / 2 > 0) AND passes(CASE WHEN id > 0 THEN 2 END)$$ AS laps \gset
SELECT test.ok('participants: they share a scan', test.plan(:'laps', 'COSTS OFF') @?
               'strict $.** ? (@."Custom Plan Provider" == "DppScan" && @."Parallel Aware" == true)');

\setenv PGOPTIONS -cstatement_timeout=60s
\! "$PSQL" -Xq -o /dev/null -c 'SELECT pg_advisory_lock(1), pg_advisory_lock(2)' -c "CALL await('{1, 2}', false)" -c 'DROP FUNCTION magnitude' -c 'SELECT pg_advisory_unlock(1)' -c "CALL await('{2, 2}', false)" &
CALL await('{1, 2}', true);
:laps \gset
SELECT test.is('participants: each row is found once after a DROP FUNCTION', :count, 20000);
