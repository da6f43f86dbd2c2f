-- However many or large the keys, a filter stays under pg_dpp.filter_memory_limit.
SET pg_dpp.filter_memory_limit = '1MB';
SET enable_nestloop = off;
SET enable_mergejoin = off;
SET work_mem = '256MB';

-- Notes the most memory that pg_dpp held at any call, and passes the row.
CREATE FUNCTION sample(anyelement) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('test.peak', greatest(current_setting('test.peak')::numeric, filter_memory())::text, false);
    RETURN true;
END $$;

CREATE FUNCTION stays_small(name text, query text, pruned int) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    skipped bigint := partitions_skipped FROM dpp.stats;
    result text;
    peak numeric;
BEGIN
    SET test.peak = 0;
    result := test.result(query);
    peak := current_setting('test.peak');
    RETURN NEXT test.is(name || ': partitions are pruned', partitions_skipped - skipped, pruned) FROM dpp.stats;
    RETURN NEXT test.ok(name || ': memory stays under the limit',
                        peak BETWEEN 1 AND pg_size_bytes(current_setting('pg_dpp.filter_memory_limit')), peak || ' bytes');
    RETURN NEXT test.is(name || ': the result is stock''s', result, test.stock_result(query));
END $$;
CREATE EXTENSION pg_dpp;

-- The keys' function claims to return few rows, so that they are the side that
-- is hashed.  Memory is sampled during the build, and again during the probe.
CREATE FUNCTION series(count int) RETURNS SETOF bigint IMMUTABLE ROWS 10 LANGUAGE plpgsql
AS 'BEGIN RETURN QUERY SELECT generate_series(1::bigint, count); END';

CREATE TABLE numbers (key bigint) PARTITION BY RANGE (key);
CREATE TABLE numbers_wanted PARTITION OF numbers FOR VALUES FROM (MINVALUE) TO (3000000000);
CREATE TABLE numbers_other PARTITION OF numbers FOR VALUES FROM (3000000000) TO (MAXVALUE);
INSERT INTO numbers SELECT n * 1009 * 601 FROM generate_series(1::bigint, 6000) n;

CREATE TABLE words (key text) PARTITION BY RANGE (key);
CREATE TABLE words_wanted PARTITION OF words FOR VALUES FROM (MINVALUE) TO ('l');
CREATE TABLE words_other PARTITION OF words FOR VALUES FROM ('l') TO (MAXVALUE);
INSERT INTO words SELECT letter || n FROM generate_series(1, 3000) n, unnest('{k,z}'::text[]) letter;
INSERT INTO words SELECT 'k' || n || repeat('x', 400000) FROM generate_series(1, 40, 10) n;
ANALYZE numbers, words;

SELECT stays_small(name, format('SELECT md5(f.key::text), n %% 100 > 1 OR sample(n)
                                 FROM %s f JOIN series(%s) n ON f.key = %s
                                 WHERE n %% %s <> 0 OR sample(n)', facts, count, key, count / 40), pruned)
FROM (VALUES ('two million scattered keys', 'numbers', 2000000, 'n * 1009', 1),
             ('200,000 text keys', 'words', 200000, $$'k' || n$$, 1),
             ('keys of 400 kB', 'words', 40, $$'k' || n || repeat('x', 400000)$$, 0)) v (name, facts, count, key, pruned);

-- Each rescan makes a new filter, and must free the last.
-- The sample at run 10 only fills the caches.
CREATE FUNCTION memory_at(run int, total numeric) RETURNS numeric VOLATILE
LANGUAGE plpgsql AS 'BEGIN RETURN CASE WHEN run IN (10, 20, 400) THEN backend_memory() END; END';
SELECT dpp.stats_reset();
SELECT max(memory) FILTER (WHERE run = 400) - max(memory) FILTER (WHERE run = 20) AS growth
FROM (SELECT run, memory_at(run, (SELECT sum(amount) FROM facts JOIN keys USING (key) WHERE keys.key % 400 = run - 1)) AS memory
      FROM generate_series(1, 400) run OFFSET 0) runs \gset
SELECT test.ok('rescans: each one prunes', partitions_skipped >= 400 * 3, partitions_skipped::text) FROM dpp.stats;
SELECT test.ok('rescans: memory stays flat', :growth < 16384, :growth || ' bytes more');
