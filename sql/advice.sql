-- Each hint of dpp.explain() is followed, and then the table gets a filter.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION pg_temp.hint(query text, target text DEFAULT 'sales') RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(DISTINCT substring(reason FROM 'Hint: .*'), ' '), 'no hint')
    FROM dpp.explain(query) WHERE coalesce(table_name, target) = target
$$;
CREATE FUNCTION pg_temp.gain(query text, target text DEFAULT 'sales') RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN sum(partitions_skipped + blocks_skipped + rows_removed) > 0 THEN 'it skips' ELSE 'it skips nothing' END
    FROM dpp.explain(query, true) WHERE table_name = target
$$;
CREATE FUNCTION pg_temp.follow(before text, after text) RETURNS text LANGUAGE sql
RETURN format('%s: %s Then %s.', pg_temp.gain(before), pg_temp.hint(before), pg_temp.gain(after));

SELECT pg_temp.follow($$SELECT * FROM (SELECT day, rank() OVER (PARTITION BY shop) FROM sales) s JOIN calendar USING (day) WHERE holiday$$,
                      $$SELECT * FROM (SELECT shop, rank() OVER (PARTITION BY shop) FROM sales) s JOIN shops USING (shop) WHERE region = 1$$);

\set twice '(TABLE sales) SELECT (SELECT count(*) FROM "All Sales") FROM "All Sales" JOIN calendar USING (day) WHERE holiday'
SELECT pg_temp.follow('WITH "All Sales" AS ' || :'twice', 'WITH "All Sales" AS NOT MATERIALIZED ' || :'twice');

SELECT pg_temp.follow($$SELECT id FROM sales JOIN calendar USING (day) WHERE holiday AND set_config('regress.x', 'y', true) = 'y'$$,
                      $$SELECT id FROM sales JOIN calendar USING (day) WHERE holiday$$);

SELECT pg_temp.follow($$SELECT id FROM sales WHERE age(day, date '2024-01-01')::text ~ '^3 days'$$,
                      $$SELECT id FROM sales WHERE age(day, date '2024-01-01')::text ~ '^3 days' AND dpp.optional(day < '2024-01-05')$$);

CREATE FUNCTION pg_temp.same(n int) RETURNS int LANGUAGE plpgsql VOLATILE AS 'BEGIN RETURN n; END';
\set volatile_target 'SELECT id FROM sales JOIN calendar USING (day) WHERE holiday AND pg_temp.same(amount) > 0'
SELECT pg_temp.gain(:'volatile_target'), pg_temp.hint(:'volatile_target');
ALTER FUNCTION pg_temp.same STABLE;
SELECT pg_temp.gain(:'volatile_target');

CREATE FUNCTION pg_temp.same_day(day date) RETURNS date LANGUAGE plpgsql STABLE AS 'BEGIN RETURN day; END';
SELECT pg_temp.follow($$SELECT id FROM sales s JOIN calendar c ON s.day = pg_temp.same_day(c.day) WHERE holiday$$,
                      $$SELECT id FROM sales JOIN (SELECT pg_temp.same_day(day) AS day FROM calendar WHERE holiday OFFSET 0) c USING (day)$$);

\set wrapped 'SELECT id FROM sales WHERE day + 1 = ''2024-03-05'''
SET enable_partition_pruning = off;
SELECT pg_temp.gain(:'wrapped'), pg_temp.hint(:'wrapped');
RESET enable_partition_pruning;
SELECT pg_temp.gain(:'wrapped');

-- The statistics are from a time when the table had every shop.
CREATE TABLE open_shops WITH (autovacuum_enabled = off) AS SELECT shop, true AS is_open FROM shops;
ANALYZE open_shops;
UPDATE open_shops SET is_open = shop = 1;
\set stale 'SELECT id FROM sales JOIN open_shops USING (shop) WHERE is_open'
SELECT pg_temp.gain(:'stale'), pg_temp.hint(:'stale');
ANALYZE open_shops;
SELECT pg_temp.gain(:'stale');
DROP TABLE open_shops;

-- An index is advised only if it would skip blocks by itself.
CREATE TABLE log AS SELECT i AS id, i * 7919 % 20000 AS scattered, repeat('.', 150) AS padding FROM generate_series(0, 19999) i;
ANALYZE log;
SELECT pg_temp.hint('SELECT padding FROM log WHERE id + 1 = 5 OR scattered IN (SELECT shop FROM shops WHERE region = 1)', 'log');
SELECT pg_temp.hint('SELECT padding FROM log WHERE id % 1000 = 5', 'log');
SELECT pg_temp.hint('SELECT padding FROM log WHERE id + 1 <> 5', 'log');
\set by_id 'SELECT padding FROM log WHERE id / 10 = 5'
SELECT pg_temp.gain(:'by_id', 'log'), substring(pg_temp.hint(:'by_id', 'log') FROM 'CREATE INDEX .*') AS advice \gset
SELECT :'gain';
:advice;
SELECT pg_temp.gain(:'by_id', 'log');
DROP TABLE log;
