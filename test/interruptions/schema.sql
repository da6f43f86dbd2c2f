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

-- A second run leaves out a user's conditions.  The only code of ours that it
-- calls is the order of its keys, so they get a type with an order that trips.
CREATE TYPE code;
SET client_min_messages = warning;
CREATE FUNCTION code_in(cstring) RETURNS code IMMUTABLE STRICT LANGUAGE internal AS 'int4in';
CREATE FUNCTION code_out(code) RETURNS cstring IMMUTABLE STRICT LANGUAGE internal AS 'int4out';
CREATE TYPE code (INPUT = code_in, OUTPUT = code_out, LIKE = int);
CREATE CAST (int AS code) WITHOUT FUNCTION;
CREATE CAST (code AS int) WITHOUT FUNCTION;

SELECT format('CREATE FUNCTION code_%s(code, code) RETURNS boolean IMMUTABLE STRICT LANGUAGE internal AS %L', name, 'int4' || name),
       format('CREATE OPERATOR %s (LEFTARG = code, RIGHTARG = code, FUNCTION = code_%s %s)', operator, name, options)
FROM (VALUES ('lt', '<', ''), ('le', '<=', ''), ('ge', '>=', ''), ('gt', '>', ''),
             ('eq', '=', ', COMMUTATOR = =, MERGES, RESTRICT = eqsel, JOIN = eqjoinsel')) v (name, operator, options) \gexec

CREATE FUNCTION code_cmp(a code, b code) RETURNS int IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
    IF 15 IN (a::int, b::int) THEN
        PERFORM public.trip();
    END IF;
    RETURN btint4cmp(a::int, b::int);
END $$;
CREATE OPERATOR CLASS code_ops DEFAULT FOR TYPE code USING btree
AS OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 code_cmp;

SET test.how = '';
CREATE TABLE coded_facts (key code, amount int) PARTITION BY RANGE (key);
SELECT format('CREATE TABLE coded_facts_%s PARTITION OF coded_facts FOR VALUES FROM (%L) TO (%L)', n, n * 20, n * 20 + 20)
FROM generate_series(0, 3) n \gexec
INSERT INTO coded_facts SELECT (n % 80)::code, n FROM generate_series(1, 160) n;
CREATE TABLE coded_keys AS SELECT n::code AS key FROM generate_series(0, 19) n;
CREATE UNIQUE INDEX ON coded_keys (key);
ANALYZE coded_facts, coded_keys;
