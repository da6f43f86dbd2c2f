-- pg_dpp computes values that the stock server might never have computed.
-- If that fails, the query goes on, and the session is as it was.
\pset format unaligned
\pset tuples_only on
LOAD 'pg_dpp';
SET pg_dpp.force = on;
SET regress.zero = '0';
SET regress.month = '2024-03-01';

-- No amount is negative, so the stock server never evaluates the value.
CREATE FUNCTION pg_temp.unused(value text) RETURNS text LANGUAGE sql
RETURN compare(format($$SELECT id FROM sales WHERE CASE WHEN amount >= 0 THEN day = '2024-05-05' ELSE day = %s END$$, value));

-- A value that can be computed prunes, whether its errors are caught on the spot or need a subtransaction.
SELECT pg_temp.unused($$current_setting('regress.month')::date$$);
SELECT pg_temp.unused($$regexp_replace(current_setting('regress.month'), '1$', '2')::date$$);

-- One that fails could be any day.
SELECT pg_temp.unused($$date '2024-01-01' + 1 / current_setting('regress.zero')::int$$);
SELECT pg_temp.unused($$current_setting('regress.missing')::date$$);
SELECT pg_temp.unused($$regexp_replace(current_setting('regress.month'), '(', '')::date$$);

-- With exit_on_error no error can be caught, so nothing is tried.
SET exit_on_error = on;
SELECT count(*) FROM sales
WHERE CASE WHEN amount >= 0 THEN day = '2024-05-05' ELSE day = date '2024-01-01' + 1 / current_setting('regress.zero')::int END;
RESET exit_on_error;

-- A cast's function that is called by its name may be given any length, so it is not tried on bounds.
CREATE TEMP TABLE lengths (k int) PARTITION BY LIST (k);
CREATE TEMP TABLE lengths_1 PARTITION OF lengths FOR VALUES IN (2);
CREATE TEMP TABLE lengths_2 PARTITION OF lengths FOR VALUES IN (2000000000);
INSERT INTO lengths VALUES (2);
SELECT compare($$SELECT k FROM lengths WHERE bpchar('a'::bpchar, k + 4, true) = 'a'$$);

-- A record of PL/pgSQL can have lost its field, or the field's type, since the query was planned.
CREATE FUNCTION pg_temp.count_by(source text) RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    r record;
BEGIN
    IF source IS NOT NULL THEN
        EXECUTE source INTO r;
    END IF;
    RETURN count(*) FROM sales WHERE CASE WHEN amount >= 0 THEN day = '2024-05-05' ELSE day = r.day END;
END $$;
SELECT pg_temp.count_by(source) = (SELECT count(*) FROM sales WHERE day = '2024-05-05')
FROM unnest(ARRAY['SELECT current_date AS day', NULL, 'SELECT 1 AS day', 'SELECT 1 AS month']) source;

-- So a side that reads a field starts no sooner than in PostgreSQL, and its second run gives up.
CREATE FUNCTION pg_temp.join_by(source text, least_amount int) RETURNS text LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_nestloop = off SET enable_mergejoin = off AS $$
DECLARE
    r record;
    skipped bigint := partitions_skipped FROM dpp.stats;
    limited bigint;
    plain bigint;
BEGIN
    IF source IS NOT NULL THEN
        EXECUTE source INTO r;
    END IF;
    limited := count(*) FROM sales JOIN (SELECT day FROM calendar WHERE month = r.month LIMIT 99) c USING (day)
               WHERE amount >= least_amount;
    plain := count(*) FROM sales JOIN calendar USING (day) WHERE month = r /* its */ .month AND amount >= least_amount;
    RETURN format('%s and %s rows, pruned: %s', limited, plain, partitions_skipped > skipped) FROM dpp.stats;
END $$;
SELECT pg_temp.join_by('SELECT 5 AS month', 0);
SELECT pg_temp.join_by(source, 1000) FROM unnest(ARRAY[NULL, 'SELECT 1 AS day', 'SELECT 5.0 AS month']) source;

-- The record itself can have got another type.
CREATE FUNCTION pg_temp.join_unless(source text) RETURNS bigint LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_nestloop = off SET enable_mergejoin = off AS $$
DECLARE
    r record;
BEGIN
    IF source = 'shops' THEN r := ROW(1, 1)::shops; ELSE r := ROW(current_date, 1, true)::calendar; END IF;
    RETURN count(*) FROM sales JOIN (SELECT day FROM calendar WHERE month = 3 OR r IS NULL LIMIT 99) c USING (day)
           WHERE amount >= 1000 * length(source);
END $$;
SELECT pg_temp.join_unless(source) FROM unnest('{shops, calendar}'::text[]) source;

-- Nor does a gate read one, though the condition that it comes from is tested only on whole groups.
CREATE FUNCTION pg_temp.groups_by(source text) RETURNS text LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    r record;
BEGIN
    EXECUTE source INTO r;
    RETURN count(*) FROM (SELECT day FROM sales GROUP BY day HAVING 1 / (count(*) / 80) < 0 OFFSET 0) v WHERE day = r.day;
END $$;
SELECT pg_temp.groups_by(source) FROM unnest(ARRAY['SELECT current_date AS day', 'SELECT 1 AS month']) source;

-- This one fails while it has a catalog entry pinned.  No warning of a leak may follow.
SELECT pg_temp.unused($$date '2024-01-01' + to_regtype('varchar(0)')::oid::int$$);

-- Nor does the estimate for a second run fail, in which a CTE's column has become a constant.
SELECT compare($$WITH c AS MATERIALIZED (SELECT day, month, 0 AS z FROM calendar)
                 SELECT id FROM sales WHERE day = '2024-01-01' OR day IN (SELECT day FROM c WHERE z <> 0 AND month > 12 / z)$$);

-- No subtransaction is made once COMMIT was given, and the next transaction has them again.
\set held 'SELECT count(*) FROM sales WHERE day + 1 = concat(2024, ''-05-05'')::date'
SELECT partitions_skipped AS skipped FROM dpp.stats \gset
BEGIN;
DECLARE held CURSOR WITH HOLD FOR :held;
COMMIT;
FETCH held;
CLOSE held;
SELECT partitions_skipped - :skipped FROM dpp.stats;
SELECT compare(:'held');

-- Its rollback does not end the progress report of a COPY.
CREATE FUNCTION pg_temp.is_reported() RETURNS boolean LANGUAGE plpgsql STABLE AS
$$BEGIN RETURN EXISTS (SELECT FROM pg_stat_progress_copy WHERE pid = pg_backend_pid()); END$$;
SELECT partitions_skipped AS skipped FROM dpp.stats \gset
COPY (SELECT count(*), pg_temp.is_reported() FROM sales WHERE day + 1 = concat(2024, '-05-05')::date) TO STDOUT;
SELECT partitions_skipped - :skipped FROM dpp.stats;

-- The rows of unnest() may not have the declared columns, which shows only once they are read.
SET enable_nestloop = off;
SET enable_mergejoin = off;
SELECT compare($$SELECT id FROM sales JOIN unnest(ARRAY(SELECT ROW(day, 2::bigint) FROM calendar WHERE holiday)) u (day date, n int) USING (day)
                 WHERE amount & 1024 = 1024$$, 'Hash_Join');
RESET enable_nestloop;
RESET enable_mergejoin;

-- A user's function changes the user and a setting, and then fails or does not.
CREATE ROLE regress_dpp_errors;
CREATE FUNCTION meddle(n int) RETURNS date LANGUAGE plpgsql STABLE SECURITY DEFINER AS $$
BEGIN
    PERFORM set_config('regress.zero', 'changed', false);
    RETURN date '2024-01-01' + 1 / n;
END $$;
SET ROLE regress_dpp_errors;
SELECT count(*), current_user, current_setting('regress.zero') FROM sales
WHERE CASE WHEN amount >= 0 THEN day = '2024-05-05' ELSE day = meddle(0) END;
SELECT count(*), current_user, current_setting('regress.zero') FROM sales
WHERE CASE WHEN amount >= 0 THEN day = '2024-05-05' ELSE day = meddle(1) END;
SELECT pg_temp.unused($$current_setting('data_directory')::date$$);
RESET ROLE;
SELECT pg_temp.unused('meddle(1)');
DROP FUNCTION meddle;
DROP ROLE regress_dpp_errors;

-- A user's function is called only where it is compared with a bare column.
CREATE FUNCTION pg_temp.noisy() RETURNS int LANGUAGE plpgsql STABLE AS
$$BEGIN RAISE NOTICE 'called'; RETURN 1; END$$;
SELECT count(*) FROM sales
WHERE CASE WHEN amount >= 0 THEN day = '2024-05-05' ELSE day + pg_temp.noisy() = '2024-05-05' END;
SELECT count(*) FROM sales
WHERE CASE WHEN amount >= 0 THEN day = '2024-05-05' ELSE extract(month FROM day) = pg_temp.noisy() END;

-- Nor under SERIALIZABLE, where the predicate locks on what it reads would stay.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT count(*) FROM sales WHERE CASE WHEN amount >= 0 THEN day = '2024-05-05' ELSE day = date '2024-01-01' + pg_temp.noisy() END;
COMMIT;

-- Nor is one that assigns a transaction ID, though it is built in and stable.
BEGIN;
SELECT count(*) FROM sales
WHERE CASE WHEN amount >= 0 THEN day = '2024-05-05' ELSE day = date '2024-01-01' + (txid_current() % 2)::int END;
SELECT txid_current_if_assigned() IS NULL;
COMMIT;

-- A cancel goes on, also from a subtransaction.  Another code that a function raises is its own.
CREATE FUNCTION pg_temp.fail(code text) RETURNS date LANGUAGE plpgsql STABLE AS
$$BEGIN RAISE 'failed' USING ERRCODE = code; END$$;
\set VERBOSITY sqlstate
SELECT pg_temp.unused($$pg_temp.fail('U0001')$$);
SELECT pg_temp.unused($$pg_temp.fail('query_canceled')$$);
SELECT pg_temp.unused($$pg_temp.fail('serialization_failure')$$);
SELECT pg_temp.unused($$pg_temp.fail('out_of_memory')$$);
CREATE FUNCTION pg_temp.spill() RETURNS date LANGUAGE plpgsql STABLE SET temp_file_limit = 0 SET work_mem = 64 AS
$$BEGIN RETURN max(current_date) FROM generate_series(1, 100000); END$$;
-- A lack of resources that the server reports goes on too.
SELECT pg_temp.unused('pg_temp.spill()');
\set VERBOSITY default

-- The queries of a function that is being tried try no function, so one that never ends is called once.
CREATE FUNCTION pg_temp.endless(n int) RETURNS date LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE NOTICE 'level %', n;
    RETURN min(day) FROM sales WHERE n < 3 AND CASE WHEN amount >= 0 THEN day = '2024-05-05' ELSE day = pg_temp.endless(n + 1) END;
END $$;
SELECT count(*) FROM sales WHERE CASE WHEN amount >= 0 THEN day = '2024-05-05' ELSE day = pg_temp.endless(1) END;

-- The bounds of a partition key whose order a user wrote are compared by the server alone.
CREATE FUNCTION noisy_compare(a int, b int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF current_setting('regress.zero') = 'listening' THEN
        RAISE NOTICE 'compared % with %', a, b;
    END IF;
    RETURN btint4cmp(a, b);
END $$;
CREATE OPERATOR CLASS noisy_ops FOR TYPE int USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 noisy_compare(int, int);
CREATE TYPE noisy_range AS RANGE (subtype = int, subtype_opclass = noisy_ops);
CREATE TABLE spans (span noisy_range) PARTITION BY LIST (span);
CALL list_partitions('spans', ARRAY[noisy_range(1, 2), noisy_range(2, 3)]);
INSERT INTO spans VALUES (noisy_range(1, 2)), (noisy_range(2, 3));
PREPARE among_spans AS SELECT count(*) FROM spans WHERE CASE WHEN tableoid = 0 THEN span = '[1,2)' ELSE span IS NULL END;
SET regress.zero = 'listening';
EXECUTE among_spans;
SET regress.zero = '0';
DROP TABLE spans;
DROP TYPE noisy_range;
DROP OPERATOR FAMILY noisy_ops USING btree;
DROP FUNCTION noisy_compare;

-- Nor is a value hashed by a user's function, or by one that an array's elements lack.
CREATE FUNCTION frail_hash(k int, seed bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN 1000 / k;
CREATE OPERATOR CLASS frail_ops FOR TYPE int USING hash AS OPERATOR 1 =, FUNCTION 2 frail_hash(int, bigint);
CREATE TABLE fees (k int, prices money[]) PARTITION BY HASH (k frail_ops);
CREATE TABLE fees_even PARTITION OF fees FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE fees_odd PARTITION OF fees FOR VALUES WITH (MODULUS 2, REMAINDER 1) PARTITION BY HASH (prices);
CREATE TABLE fees_odd_even PARTITION OF fees_odd FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE fees_odd_odd PARTITION OF fees_odd FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO fees SELECT generate_series(1, 100);
SELECT compare($$SELECT k FROM fees WHERE CASE WHEN (SELECT true) THEN k IN (0, 5) END$$);
SELECT compare($$SELECT k FROM fees WHERE CASE WHEN (SELECT true) THEN prices = '{1}' END$$);
DROP TABLE fees;
DROP OPERATOR FAMILY frail_ops USING hash;
DROP FUNCTION frail_hash;
CREATE TYPE coin AS ENUM ('heads', 'edge');
CREATE FUNCTION frail_hash(k coin, seed bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN 1 / (k <> 'edge')::int;
CREATE FUNCTION same_side(coin, coin) RETURNS bool LANGUAGE internal IMMUTABLE STRICT AS 'enum_eq';
CREATE FUNCTION hash_coin(coin) RETURNS int LANGUAGE internal IMMUTABLE STRICT AS 'hashenum';
CREATE OPERATOR = (LEFTARG = coin, RIGHTARG = coin, FUNCTION = same_side);
CREATE OPERATOR CLASS coin_ops DEFAULT FOR TYPE coin USING hash
    AS OPERATOR 1 =, FUNCTION 1 hash_coin(coin), FUNCTION 2 frail_hash(coin, bigint);
CREATE OPERATOR CLASS coin_ops DEFAULT FOR TYPE coin USING btree AS OPERATOR 3 =, FUNCTION 1 (coin, coin) enum_cmp(anyenum, anyenum);
CREATE TABLE tosses (coins coin[]) PARTITION BY HASH (coins);
CREATE TABLE tosses_even PARTITION OF tosses FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE tosses_odd PARTITION OF tosses FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT compare($$SELECT * FROM tosses WHERE (coins = '{edge}') IS TRUE$$);
SET client_min_messages = warning;
DROP TABLE tosses;
DROP TYPE coin CASCADE;
RESET client_min_messages;

-- A worker fails while the leader is busy with a value.  The query ends with the worker's error.
CREATE TABLE imports (id int, ref text, parts int);
INSERT INTO imports VALUES (0, repeat('ab', 40) || 'c-13', 1);
INSERT INTO imports SELECT i, 'aa-13', (i < 3000)::int FROM generate_series(1, 3000) i;
ANALYZE imports;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET statement_timeout = '60s';
SELECT set_config('regress.ref', ref, false) <> '' FROM (SELECT repeat('ab', 40) || 'c-13') r (ref);
\set VERBOSITY sqlstate
SELECT count(*) FROM sales s JOIN imports i ON s.day = date '2024-01-01' + (i.ref ~ '(.+)(.+)\2\1-13')::int
WHERE i.id / i.parts = 0;
SELECT count(*) FROM sales
WHERE CASE WHEN amount >= 0 THEN day < '2024-05-05' AND 1 / amount > 0
           ELSE day = date '2024-01-01' + (current_setting('regress.ref') ~ '(.+)(.+)\2\1-13')::int END;
DROP TABLE imports;

-- A parallel plan whose rows go into a table must not start a new command for a value.
CREATE MATERIALIZED VIEW one_day AS SELECT count(*) FROM sales WHERE day + 1 = concat(2024, '-05-05')::date;
REFRESH MATERIALIZED VIEW one_day;
TABLE one_day;
DROP MATERIALIZED VIEW one_day;

-- PostgreSQL 15 rejects this interval with an internal error.
SET regress.span = 'y2001m02d04';
SELECT count(*) FROM sales
WHERE CASE WHEN amount >= 0 THEN day < '2024-01-05'
           ELSE day = date '2024-01-01' + current_setting('regress.span')::interval END;

-- The estimate for a second run can fail where its conditions cannot.
CREATE TABLE spans (shop int, span numrange, note text) PARTITION BY RANGE (shop);
CALL range_partitions('spans', '{0, 50, 100}'::int[]);
INSERT INTO spans SELECT n, numrange(low, low + 1), 'a' FROM generate_series(0, 99) n, coalesce(n + n / 50 * 1e400) low;
ANALYZE spans;
SET enable_hashjoin = off;
SET enable_nestloop = off;
SELECT compare($$SELECT id FROM sales JOIN spans USING (shop) WHERE span && numrange(35, 70) AND note ~ 'a'$$, 'rows');
DROP TABLE spans;
