-- Keys that hold a time: integers such as 20241130, and version 7 uuids.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET timezone = 'UTC';

CREATE TABLE keyed (k int) PARTITION BY RANGE (k);
SELECT array_agg(to_char(m, 'YYYYMMDD')) AS bounds FROM unnest(months()) m \gset
CALL range_partitions('keyed', :'bounds'::int[]);
INSERT INTO keyed SELECT to_char(day, 'YYYYMMDD')::int FROM calendar;
ANALYZE keyed;
SELECT compare($$SELECT k FROM keyed WHERE to_date(k::text, 'YYYYMMDD') >= '2024-11-02'$$);
SELECT compare($$SELECT k FROM keyed WHERE k::varchar::date = '2024-02-29'$$);
SELECT compare($$SELECT k FROM keyed WHERE extract(month FROM k::text::date) = 6$$);
SELECT compare($$SELECT k FROM keyed JOIN calendar ON to_date(k::text, 'yyyymmdd') = day WHERE holiday$$);

-- Another format puts the keys in another order.
SELECT compare($$SELECT k FROM keyed WHERE k % 100 <= 12 AND to_date(k::text, 'YYYYDDMM') = '2024-03-09'$$);

-- to_date() takes a zero for the first day or month, and reads other numbers of digits too.
CREATE TABLE keyed_default PARTITION OF keyed DEFAULT;
INSERT INTO keyed VALUES (20240600), (20250020), (2024073), (NULL);
SELECT compare($$SELECT k FROM keyed WHERE to_date(k::text, 'YYYYMMDD') = '2024-06-01'$$);
SELECT compare($$SELECT k FROM keyed WHERE to_date(k::text, 'YYYYMMDD') = '2025-01-20'$$);
SELECT compare($$SELECT k FROM keyed WHERE to_date(k::text, 'YYYYMMDD') = '2024-07-03'$$);
SELECT compare($$SELECT k FROM keyed WHERE to_date(k::text, 'YYYYMMDD') IS NULL$$);
DROP TABLE keyed;

-- Only PostgreSQL 18 reads the time of a version 7 uuid, so each check prints whether it holds.
CREATE FUNCTION pg_temp.uuid_at(day date, tail text) RETURNS uuid LANGUAGE sql
RETURN (lpad(to_hex(extract(epoch FROM day)::bigint * 1000), 12, '0') || rpad(tail, 20, '0'))::uuid;
CREATE TABLE tokens (id uuid) PARTITION BY RANGE (id);
SELECT array_agg(pg_temp.uuid_at(m, '')) AS bounds FROM unnest(months()) m \gset
CALL range_partitions('tokens', :'bounds'::uuid[]);
INSERT INTO tokens SELECT pg_temp.uuid_at(day, '70008') FROM calendar;
ANALYZE tokens;

CREATE FUNCTION pg_temp.gives(change text, condition text, expected text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('server_version_num')::int < 180000 THEN
        RETURN 'as expected';
    END IF;
    EXECUTE change;
    RETURN replace(compare('SELECT id FROM tokens WHERE uuid_extract_timestamp(id) ' || condition), expected, 'as expected');
END $$;

-- A version 1 uuid has a time that does not follow its order.
SELECT pg_temp.gives($$INSERT INTO tokens VALUES (pg_temp.uuid_at('2024-02-02', '12008'))$$,
                     $$> '2024-12-30'$$, 'same rows (2), pruned nothing');
SELECT pg_temp.gives('ALTER TABLE tokens ADD CONSTRAINT seventh CHECK (uuid_extract_version(id) = 7) NOT VALID',
                     $$> '2024-12-30'$$, 'same rows (2), pruned nothing');
SELECT pg_temp.gives('DELETE FROM tokens WHERE uuid_extract_version(id) = 1; ALTER TABLE tokens VALIDATE CONSTRAINT seventh',
                     $$> '2024-12-30'$$, 'same rows (1), pruned 11 of 12');
SELECT pg_temp.gives('SELECT', $$= '2024-05-01'$$, 'same rows (1), pruned 10 of 12');

-- One of another variant has no version, and so passes the constraint.
SELECT pg_temp.gives($$INSERT INTO tokens VALUES (pg_temp.uuid_at('2024-02-02', '7000c'))$$,
                     'IS NULL', 'same rows (1), pruned nothing');
DROP TABLE tokens;
