-- The rewriter: functions of the partition key.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET timezone = 'UTC';

-- Each table has twelve partitions: one for each month of 2024, or for each hundred from 0 to 1,199.
CREATE TABLE dates (k date) PARTITION BY RANGE (k);
CREATE TABLE stamps (k timestamp) PARTITION BY RANGE (k);
CREATE TABLE instants (k timestamptz) PARTITION BY RANGE (k);
CREATE TABLE integers (k int) PARTITION BY RANGE (k);
CREATE TABLE numerics (k numeric) PARTITION BY RANGE (k);
CREATE TABLE epochs (k bigint) PARTITION BY RANGE (k);
CREATE FUNCTION pg_temp.hundreds() RETURNS int[] LANGUAGE sql RETURN ARRAY(SELECT generate_series(0, 1200, 100));
CREATE FUNCTION pg_temp.epochs() RETURNS bigint[] LANGUAGE sql RETURN ARRAY(SELECT extract(epoch FROM unnest(months()))::bigint);
CALL range_partitions('dates', months());
CALL range_partitions('stamps', months());
CALL range_partitions('instants', months());
CALL range_partitions('integers', pg_temp.hundreds());
CALL range_partitions('numerics', pg_temp.hundreds());
CALL range_partitions('epochs', pg_temp.epochs());
INSERT INTO dates SELECT day FROM calendar;
INSERT INTO stamps SELECT day + h * interval '1 hour' FROM calendar, generate_series(0, 23, 4) h;
INSERT INTO instants TABLE stamps;
INSERT INTO integers SELECT generate_series(0, 1199);
INSERT INTO numerics SELECT generate_series(0, 1199.5, 0.5);
INSERT INTO epochs SELECT extract(epoch FROM k) FROM stamps;
ANALYZE dates, stamps, instants, integers, numerics, epochs;

CREATE FUNCTION pg_temp.try(parent text, condition text) RETURNS text LANGUAGE sql
RETURN compare(format('SELECT t.* FROM %s t WHERE %s', parent, condition), 'scanned');

-- Casts.
SELECT pg_temp.try('stamps', $$k::date = '2024-03-05'$$);
SELECT pg_temp.try('stamps', $$k::date BETWEEN '2024-03-31' AND '2024-04-01'$$);
SELECT pg_temp.try('instants', $$k::date = '2024-03-05'$$);
SELECT pg_temp.try('instants', $$k::timestamp >= '2024-11-15'$$);
SELECT pg_temp.try('dates', $$k::timestamp = '2024-03-05'$$);
SELECT pg_temp.try('dates', $$k::timestamptz < '2024-02-15'$$);
SELECT pg_temp.try('integers', $$k::bigint = 250$$);
SELECT pg_temp.try('integers', $$k::smallint IN (250, 1150)$$);
SELECT pg_temp.try('integers', $$k::numeric < 150.5$$);
SELECT pg_temp.try('numerics', $$k::int = 250$$);
-- 199.5 rounds to 200.
SELECT pg_temp.try('numerics', $$k::int = 200$$);
SELECT pg_temp.try('stamps', $$k::timestamp(0) = '2024-03-05'$$);
SELECT pg_temp.try('instants', $$k::timestamptz(0) > '2024-12-05'$$);

-- Arithmetic with a constant.
SELECT pg_temp.try('integers', $$k + 1 = 300$$);
SELECT pg_temp.try('integers', $$1000 - k > 850$$);
SELECT pg_temp.try('integers', $$k * -2 = -500$$);
SELECT pg_temp.try('integers', $$-k = -250$$);
SELECT pg_temp.try('integers', $$k / 100 = 7$$);
SELECT pg_temp.try('numerics', $$k * 1.5 BETWEEN 310 AND 440$$);
SELECT pg_temp.try('dates', $$k - 10 = '2024-02-25'$$);
SELECT pg_temp.try('stamps', $$k + interval '1 month' = '2024-04-15'$$);
SELECT pg_temp.try('instants', $$k - interval '2 hours' < '2024-01-15'$$);
SELECT pg_temp.try('numerics', $$k / 3 BETWEEN 70 AND 80$$);
SELECT pg_temp.try('numerics', $$k / 3 = 200::numeric / 3$$);
SELECT pg_temp.try('epochs', $$to_timestamp(k * 1000 / 1000.0) BETWEEN '2024-03-05' AND '2024-03-06'$$);
SELECT pg_temp.try('stamps', $$floor(extract(epoch FROM k) / 86400) = 19787$$);
SELECT pg_temp.try('stamps', $$k - timestamp '2024-01-01' < interval '7 days'$$);
SELECT pg_temp.try('instants', $$timestamptz '2025-01-01' - k < interval '7 days'$$);
-- A sum of two functions of the key.
SELECT pg_temp.try('stamps', $$extract(year FROM k) * 100 + extract(month FROM k) = 202403$$);
SELECT pg_temp.try('dates', $$extract(year FROM k)::int * 100 + extract(month FROM k)::int IN (202401, 202412)$$);
SELECT pg_temp.try('integers', $$k + (1000 - k) = 1000$$);
-- These keep no order.
SELECT pg_temp.try('numerics', $$k / 'NaN' = 'NaN'$$);
SELECT pg_temp.try('numerics', $$k / 'Infinity' = 0$$);
SELECT pg_temp.try('stamps', $$to_char(k, 'YYYY-IW') = '2024-01'$$);
SELECT pg_temp.try('integers', $$k % 100 = 7$$);
SELECT pg_temp.try('integers', $$k * 0 = 0$$);
SELECT pg_temp.try('integers', $$k::text < '2'$$);
SELECT pg_temp.try('stamps', $$extract(hour FROM k) = 4$$);
SELECT pg_temp.try('stamps', $$to_char(k, 'DD-MM-YYYY') < '02'$$);

-- Truncation, fields and formats.
SELECT pg_temp.try('stamps', $$date_trunc('month', k) = '2024-03-01'$$);
SELECT pg_temp.try('stamps', $$date_trunc('week', k) = '2024-04-29'$$);
SELECT pg_temp.try('instants', $$date_trunc('quarter', k) = '2024-04-01'$$);
SELECT pg_temp.try('instants', $$date_trunc('day', k, 'Asia/Tokyo') = '2024-03-14 15:00'$$);
SELECT pg_temp.try('stamps', $$date_bin('5 days', k, '2024-01-01') = '2024-01-31'$$);
SELECT pg_temp.try('epochs', $$to_timestamp(k) >= '2024-11-15'$$);
SELECT pg_temp.try('dates', $$extract(year FROM k) = 2023$$);
SELECT pg_temp.try('dates', $$extract(year FROM k) = 2024 AND extract(month FROM k) = 3$$);
SELECT pg_temp.try('stamps', $$date_part('year', k) = 2024 AND date_part('month', k) IN (3, 9)$$);
SELECT pg_temp.try('instants', $$extract(epoch FROM k) < 1705000000$$);
SELECT pg_temp.try('stamps', $$to_char(k, 'YYYY-MM') = '2024-03'$$);
SELECT pg_temp.try('dates', $$to_char(k, 'YYYYMMDD') >= '20241115'$$);
SELECT pg_temp.try('stamps', $$to_char(k, 'YYYYMMDD')::int BETWEEN 20240305 AND 20240405$$);
SELECT pg_temp.try('stamps', $$to_char(k, 'YYYY-MM-DD"T"HH24') = '2024-03-05T04'$$);
SELECT pg_temp.try('stamps', $$to_char(k, 'IYYY-IW') = '2025-01'$$);
SELECT pg_temp.try('stamps', $$to_char(k, 'YYYY"Q"Q') = '2024Q2'$$);
SELECT pg_temp.try('stamps', $$to_char(k, 'YYYY-WW') = '2024-11'$$);
SELECT pg_temp.try('stamps', $$to_char(k, 'YYYYDDD')::int = 2024070$$);

-- Compositions, and values that arrive at run time.
SELECT pg_temp.try('epochs', $$(to_timestamp(k) AT TIME ZONE 'Asia/Tokyo')::date + 1 = '2024-03-15'$$);
SELECT pg_temp.try('stamps', $$coalesce(k::date, '2000-01-01') = (SELECT min(day) FROM calendar)$$);
SET regress.month = '2024-03';
SELECT pg_temp.try('stamps', $$to_char(k, 'YYYY-MM') = current_setting('regress.month')$$);

-- Join keys, on either side.
SELECT pg_temp.try('stamps', $$k::date IN (SELECT day FROM calendar WHERE holiday)$$);
SELECT pg_temp.try('stamps', $$date_trunc('month', k) IN (SELECT date_trunc('month', day::timestamp) FROM calendar WHERE holiday)$$);
SELECT pg_temp.try('dates', $$to_char(k, 'YYYYMMDD')::int IN (SELECT 20240300 + shop FROM shops WHERE region = 1)$$);
SELECT pg_temp.try('integers', $$k - 500 IN (SELECT shop FROM shops)$$);

-- Time zones.  The first of March begins in February in Tokyo.
SELECT pg_temp.try('instants', $$(k AT TIME ZONE 'Asia/Tokyo')::date = '2024-03-01'$$);
SELECT pg_temp.try('stamps', $$k AT TIME ZONE 'America/New_York' >= '2024-12-15'$$);

-- A cached plan follows the session's zone.
SET plan_cache_mode = force_generic_plan;
PREPARE on_day (date) AS SELECT k FROM instants WHERE k::date = $1;
SELECT cardinality(rows_of($$EXECUTE on_day ('2024-03-01')$$)), fact(plan_of($$EXECUTE on_day ('2024-03-01')$$), 'scanned');
SET timezone = 'Asia/Tokyo';
SELECT cardinality(rows_of($$EXECUTE on_day ('2024-03-01')$$)), fact(plan_of($$EXECUTE on_day ('2024-03-01')$$), 'scanned');
SET timezone = 'UTC';

-- New York's clocks went back at 06:00 UTC, so 01:30 came twice, on both sides of a short partition.
CREATE TABLE autumn (k timestamptz) PARTITION BY RANGE (k);
CALL range_partitions('autumn', '{2024-10-01, 2024-10-20, 2024-11-03 05:45, 2024-11-03 06:15, 2024-11-20, 2024-12-01}'::timestamptz[]);
INSERT INTO autumn SELECT generate_series(timestamptz '2024-10-01', '2024-11-30', '30 minutes');
ANALYZE autumn;
SELECT pg_temp.try('autumn', $$k AT TIME ZONE 'America/New_York' = '2024-11-03 01:30'$$);
SELECT pg_temp.try('autumn', $$k AT TIME ZONE 'America/New_York' = '2024-11-03 01:00'$$);

-- The other way round: partitioned by an expression, and filtered on the column in it.
CREATE TABLE by_month (k timestamp) PARTITION BY RANGE (date_trunc('month', k));
CREATE TABLE by_date (k timestamp) PARTITION BY RANGE ((k::date));
CREATE TABLE by_hundred (k int) PARTITION BY LIST ((k / 100));
CALL range_partitions('by_month', months());
CALL range_partitions('by_date', months());
CALL list_partitions('by_hundred', '{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}'::int[]);
INSERT INTO by_month TABLE stamps;
INSERT INTO by_date TABLE stamps;
INSERT INTO by_hundred TABLE integers;
ANALYZE by_month, by_date, by_hundred;
SELECT pg_temp.try('by_month', $$k = '2024-03-05 04:00'$$);
SELECT pg_temp.try('by_month', $$k > '2024-11-15'$$);
SELECT pg_temp.try('by_date', $$k BETWEEN '2024-03-31 20:00' AND '2024-04-01'$$);
SELECT pg_temp.try('by_hundred', $$k IN (5, 1105) OR k BETWEEN 250 AND 350$$);

-- What a zone's abbreviation means depends on the session, so such a key is not used.
CREATE TABLE by_abbreviation (k timestamptz) PARTITION BY RANGE ((k AT TIME ZONE 'IST'));
CREATE TABLE by_zone (k timestamptz) PARTITION BY RANGE ((k AT TIME ZONE 'Asia/Jerusalem'));
CALL range_partitions('by_abbreviation', months());
CALL range_partitions('by_zone', months());
INSERT INTO by_abbreviation TABLE instants;
INSERT INTO by_zone TABLE instants;
ANALYZE by_abbreviation, by_zone;
SET timezone = 'Asia/Kolkata';
SELECT pg_temp.try('by_abbreviation', $$k = '2024-01-31 20:00+00'$$);
SELECT pg_temp.try('by_zone', $$k = '2024-01-31 20:00+00'$$);
SET timezone = 'UTC';

-- Nor is a key that follows another setting, though the server calls it immutable.
CREATE FUNCTION pg_temp.read_under(setting text, value text, key text) RETURNS text LANGUAGE plpgsql
SET pg_dpp.force = on SET enable_nestloop = off SET enable_mergejoin = off AS $$
BEGIN
    EXECUTE format('CREATE TABLE printed (n int) PARTITION BY HASH ((%s))', key);
    CALL hash_partitions('printed', 8);
    INSERT INTO printed SELECT generate_series(1, 200);
    PERFORM set_config(setting, value, true);
    EXECUTE format('CREATE TABLE sought AS SELECT %s AS text FROM printed WHERE n IN (7, 8, 10)', key);
    ANALYZE printed, sought;
    RAISE '%', compare(format('SELECT n FROM printed JOIN sought ON %s = text', key));
EXCEPTION WHEN raise_exception THEN
    RETURN SQLERRM;
END $$;
SELECT pg_temp.read_under('bytea_output', 'escape', 'int4send(n)::text');
SELECT pg_temp.read_under('extra_float_digits', '0', '(n / 3::float8)::text');
SELECT pg_temp.read_under('quote_all_identifiers', 'on', $$quote_ident('k' || n::text)$$);
SELECT pg_temp.read_under('quote_all_identifiers', 'on', $$'k' || n::text$$);
SELECT pg_temp.read_under('timezone', 'Asia/Tokyo', $$age(to_timestamp(n * 864000.0), '1970-02-28 22:00+00')$$);
SELECT pg_temp.read_under('timezone', 'UTC+3', $$to_timestamp(n) AT TIME ZONE 'UTC'$$) LIKE 'same rows (3)%';
SELECT pg_temp.read_under('timezone', 'Asia/Tokyo', $$to_timestamp(n) AT TIME ZONE 'UTC'$$);
SELECT pg_temp.read_under('timezone_abbreviations', 'India', $$n + extract(epoch FROM timestamp '2025-01-01' AT TIME ZONE 'IST' - '2025-01-01 00:00+00')$$);
SELECT pg_temp.read_under('timezone_abbreviations', 'India', $$jsonb_path_query_first(n::text::jsonb, '$')$$);

-- From 17 on a jsonpath can read a zone's abbreviation, also as one of a list.
SELECT pg_temp.read_under('timezone_abbreviations', 'India', format(
    $$n + (('"2020-01-01 12 IST ' || n::text || '"')::jsonb @? ANY (%L::jsonpath[]))::int$$,
    ARRAY[CASE WHEN current_setting('server_version_num')::int < 170000 THEN '$'
               ELSE '$ ? (@.datetime("YYYY-MM-DD HH24 TZ MS") < "2020-01-01 08:00:00+00".datetime())' END]));

-- XPath prints numbers by extra_float_digits.  A server without XML has nothing to get wrong.
DO $$
DECLARE
    outcome text;
BEGIN
    outcome := pg_temp.read_under('extra_float_digits', '0', $key$(xpath(n::text || ' div 3', '<a/>'))[1]::text$key$);
    ASSERT outcome = 'same rows (3), pruned nothing', outcome;
EXCEPTION WHEN feature_not_supported THEN
    ASSERT SQLERRM = 'unsupported XML feature', SQLERRM;
END $$;

-- A zone in the POSIX form can be days from UTC when its clocks change.
CREATE TEMP TABLE far_times (at timestamp) PARTITION BY RANGE (at);
CREATE TEMP TABLE far_times_1 PARTITION OF far_times FOR VALUES FROM ('2025-01-01') TO ('2025-03-09 03:05');
CREATE TEMP TABLE far_times_2 PARTITION OF far_times FOR VALUES FROM ('2025-03-09 03:05') TO ('2026-01-01');
INSERT INTO far_times SELECT generate_series(timestamp '2025-03-09', '2025-03-10', '10 min');
SELECT compare($$SELECT at FROM far_times WHERE at AT TIME ZONE 'AAA120BBB,M3.2.0,M11.1.0' = '2025-03-14 02:50+00'$$);
SELECT compare(format($$SELECT at FROM far_times WHERE at AT TIME ZONE %L = '2025-03-14 02:50+00'$$, rpad('AAA120BBB,M3.2.0,M11.1.0/', 300, '0')));
SET timezone = 'AAA120BBB,M3.2.0,M11.1.0';
SELECT compare($$SELECT at FROM far_times WHERE at::timestamptz = '2025-03-14 02:50+00'$$);
SET timezone = 'UTC';

-- On 18, date_trunc() follows the session's zone for an abbreviation of it.
CREATE TEMP TABLE nights (at timestamptz) PARTITION BY RANGE (at);
CREATE TEMP TABLE nights_1 PARTITION OF nights FOR VALUES FROM ('2010-01-01 00:00+00') TO ('2010-11-07 03:00+00');
CREATE TEMP TABLE nights_2 PARTITION OF nights DEFAULT;
INSERT INTO nights VALUES ('2010-11-07 02:30:30+00');
SET timezone = 'America/St_Johns';
SELECT compare($$SELECT at FROM nights WHERE date_trunc('day', at, 'NST') = date_trunc('day', timestamptz '2010-11-07 02:30:30+00', 'NST')$$);
SET timezone = 'UTC';

-- A branch's value that follows a setting is not frozen into a cached plan.
INSERT INTO nights VALUES (NULL);
PREPARE printed AS SELECT count(*) FROM nights WHERE (CASE WHEN at IS NULL THEN '\x41'::bytea ELSE '\x42' END)::text = 'A' OR at < '2010-01-01';
EXECUTE printed;
SET bytea_output = escape;
EXECUTE printed;
RESET bytea_output;

-- The epoch of a time is rounded from this microsecond on.
CREATE TEMP TABLE far_times_3 PARTITION OF far_times FOR VALUES FROM ('2026-01-01') TO ('294247-01-10 04:00:54.775808');
INSERT INTO far_times VALUES ('294247-01-10 04:00:54.775806');
SELECT compare($$SELECT at FROM far_times WHERE extract(epoch FROM at) = 9223372036854.775806$$);

-- A listed value goes through any immutable built-in function, which may fail on it, but through no stable one.
CREATE TABLE names (k text) PARTITION BY LIST (k);
CALL list_partitions('names', ARRAY['a', 'b', '']);
INSERT INTO names SELECT 'a' FROM generate_series(1, 100);
ANALYZE names;
SELECT pg_temp.try('names', $$upper(k) = 'A'$$);
SELECT pg_temp.try('names', $$setweight('x:1', k::"char") = 'x:1A'$$);
SELECT pg_temp.try('names', $$pg_column_size(k) = 2$$);
SELECT pg_temp.try('names', $$has_schema_privilege(replace(k, 'a', 'public'), 'usage')::int = 1$$);

-- It is not worth doing for each integer of a wide range.
SELECT pg_temp.try('integers', $$abs(k) = 28$$);

-- Bounds at the limits of a type raise no error.
CREATE TABLE extremes (k date) PARTITION BY RANGE (k);
CALL range_partitions('extremes', '{-infinity, 4000-01-01 BC, 2024-01-01, 2025-01-01, 5874897-12-31, infinity}'::date[]);
INSERT INTO extremes TABLE dates;
ANALYZE extremes;
SELECT compare($$SELECT k FROM extremes WHERE k::timestamp = '2024-03-05'$$, '');
SELECT compare($$SELECT k FROM extremes WHERE k::timestamp - '2024-03-05' = interval '0'$$, '');
SELECT compare($$SELECT k FROM extremes WHERE k + 1 = '2024-03-05'$$, '');
SELECT compare($$SELECT k FROM extremes WHERE to_char(k, 'YYYYMMDD')::int = 20240305$$, '');

-- Version 15 lets a difference of timestamps wrap around, where later ones raise an error.
CREATE TABLE stamps_later PARTITION OF stamps FOR VALUES FROM ('2025-01-01') TO ('infinity');
INSERT INTO stamps SELECT '294276-12-31' WHERE current_setting('server_version_num')::int < 160000;
SELECT compare($$SELECT k FROM stamps WHERE k - '1990-01-01' < interval '0'$$, '') ~ '^same rows';

DROP TABLE dates, stamps, instants, integers, numerics, epochs, autumn, by_month, by_date, by_hundred, extremes;
DROP TABLE by_abbreviation, by_zone, names;

-- A date beyond all timestamps fails to convert while the query is planned.  That leaves nothing behind.
CREATE TABLE instants (t timestamp) PARTITION BY RANGE (t);
CALL range_partitions('instants', months());
INSERT INTO instants SELECT day FROM calendar;
SELECT compare($$SELECT t FROM instants WHERE t = '5874897-12-31'::date OR t::date = '2024-03-05'$$, 'scanned');
SELECT count(*) FROM instants WHERE t = '5874897-12-31'::date OR t::date = '2024-03-05';
DROP TABLE instants;
