-- What pg_dpp holds in this process, and whether it is in the middle of making a filter.
CREATE FUNCTION filter_memory() RETURNS numeric PARALLEL SAFE
RETURN (SELECT coalesce(sum(total_bytes), 0) FROM pg_backend_memory_contexts WHERE name LIKE 'pg\_dpp %');

CREATE FUNCTION is_collecting() RETURNS boolean PARALLEL SAFE
RETURN EXISTS (SELECT FROM pg_backend_memory_contexts WHERE name = 'pg_dpp builders');

CREATE FUNCTION backend_memory() RETURNS numeric RETURN (SELECT sum(used_bytes) FROM pg_backend_memory_contexts);
CREATE FUNCTION segments() RETURNS text[] RETURN ARRAY(SELECT pg_ls_dir('pg_dynshmem'));

-- Ends the query as the setting test.how says, but only while a filter is being made.
CREATE FUNCTION trip() RETURNS boolean STABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('test.how') = '' OR NOT public.is_collecting() THEN
        RETURN true;
    END IF;
    CASE current_setting('test.how')
        WHEN 'error' THEN RAISE 'tripped';
        WHEN 'cancel' THEN PERFORM pg_cancel_backend(current_setting('test.leader')::int);
        WHEN 'terminate' THEN PERFORM pg_terminate_backend(pg_backend_pid());
        WHEN 'timeout' THEN NULL;
    END CASE;
    PERFORM pg_sleep(600);
END $$;

CREATE FUNCTION trip_at(key int) RETURNS boolean STABLE PARALLEL SAFE LANGUAGE plpgsql
AS 'BEGIN RETURN key <> 1500 OR trip(); END';

CREATE TABLE facts (key int, amount int) PARTITION BY RANGE (key);
SELECT format('CREATE TABLE facts_%s PARTITION OF facts FOR VALUES FROM (%s) TO (%s)', n, n * 2000, n * 2000 + 2000)
FROM generate_series(0, 3) n \gexec
INSERT INTO facts SELECT n % 8000, n FROM generate_series(1, 24000) n;
CREATE TABLE keys AS SELECT generate_series(0, 1999) AS key;
ANALYZE;

-- A second run calls no function of a user.  It is held up by a key that lies in a TOAST
-- table, whose index a prepared transaction has locked.  No fact has that key, so the
-- first run never fetches it.
CREATE TABLE coded_facts (key text, amount int) PARTITION BY RANGE (key);
SELECT format('CREATE TABLE coded_facts_%s PARTITION OF coded_facts FOR VALUES FROM (%L) TO (%L)', n, n * 2, n * 2 + 2)
FROM generate_series(0, 3) n \gexec
INSERT INTO coded_facts SELECT to_char(n % 80, 'FM00'), n FROM generate_series(1, 160) n;
CREATE TABLE coded_keys (key text, number int);
ALTER TABLE coded_keys ALTER key SET STORAGE EXTERNAL;
INSERT INTO coded_keys SELECT to_char(n, 'FM00'), n FROM generate_series(0, 19) n;
INSERT INTO coded_keys VALUES (rpad('19', 2200, 'x'), 20);
CREATE UNIQUE INDEX ON coded_keys (key) INCLUDE (number);
ANALYZE coded_facts, coded_keys;

CREATE PROCEDURE lock_long_keys() LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('REINDEX TABLE %s', reltoastrelid::regclass) FROM pg_class WHERE relname = 'coded_keys';
END $$;
