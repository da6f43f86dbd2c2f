-- Shard N holds the 20,000 sales of ten stores.  Each customer has one sale, and
-- the customers take turns among the shards.
CREATE TABLE sales AS
SELECT (:shard - 1) * 10 + n % 10 AS store, n * 3 + :shard - 1 AS customer, n % 1000 AS "Product Id",
       CASE n WHEN 1 THEN 'O''Brien' WHEN 2 THEN 'a "b", {c}' WHEN 3 THEN 'back\slash'
              WHEN 4 THEN 'NULL' WHEN 5 THEN ''') OR true --' WHEN 6 THEN '' WHEN 7 THEN NULL
              ELSE 'note ' || n END AS note
FROM generate_series(0, 19999) n;
CREATE INDEX ON sales (customer);

CREATE TABLE stores AS
SELECT n AS store, (ARRAY['north', 'south', 'west'])[n / 10 + 1] AS region FROM generate_series(0, 29) n;

-- Keys of many types.  The rows are there twice: with indexes, and in ten partitions.
CREATE TABLE items AS
SELECT n AS id, 'clé ' || n AS name, ('clé ' || n)::char(12) AS code, timestamp '2024-01-01' + n * interval '1 hour' AS made,
       n / 1000.0 + 0.0004 AS price, ('10.0.0.' || n % 250)::inet AS address, n / 3.0::float8 AS weight, n % 2 = 0 AS is_even,
       rpad(n::text, 10) AS padded
FROM generate_series(0, 19999) n;
CREATE TABLE visits AS
SELECT n AS id, day, day + timetz '12:00:00.5+00' AS seen, to_char(day, 'DD/MM/YYYY') AS written, to_char(day, 'YYYYMMDD')::int AS day_key
FROM generate_series(0, 19999) n, LATERAL (SELECT date '2025-01-01' + n) d (day)
UNION ALL VALUES (-1, date 'infinity', timestamptz '0044-03-15 12:00+00 BC', '01/01/2000', 20000101);
CREATE INDEX ON visits (day);

-- Types that print as numbers, but have no cast to one.
CREATE TYPE digit AS ENUM ('1', '2', '3');
CREATE TABLE oddities AS
SELECT n AS id, (n % 3 + 1)::text::digit AS label, n::text::json AS document, n::text::xid AS transaction,
       (n % 3 + 1)::text::digit AS word, n::text::json AS written, NULL::point AS day
FROM generate_series(1, 300) n;

-- Two rows have values that the coordinator's columns cannot hold.
CREATE TABLE amounts AS SELECT n AS id, n::bigint AS wide, n::numeric AS price FROM generate_series(1, 300) n;
INSERT INTO amounts VALUES (0, 1e10, 1e10), (-1, 1e10, 'Infinity');

-- The last row is bad in several ways, and only a scan with keys comes to it soon.
CREATE TABLE shard_only ();
CREATE TABLE jobs AS SELECT n AS id, n % 500 AS owner, (n < 5003)::int AS parts, CASE WHEN n < 5003 THEN '1' ELSE 'n/a' END AS note,
                            n::numeric(6, 1) AS price, (n / 5003 * 2 + 1)::text::digit AS label, n > 5 AS is_late,
                            CASE WHEN n < 5003 THEN 'pg_class' ELSE 'shard_only' END::regclass AS source
FROM generate_series(1, 5003) n;
ALTER TABLE jobs ADD extra json DEFAULT '"\u0000"';
CREATE INDEX ON jobs (owner);
CREATE INDEX ON jobs (id);
CREATE TABLE timed_jobs AS SELECT owner, interval '1 day' AS span, timetz '12:00+00' AS due, ARRAY[id] AS steps FROM jobs;
CREATE TABLE named_jobs AS SELECT owner, note, note COLLATE "POSIX" AS other_note, ARRAY[price]::numeric[] AS prices FROM jobs;
CREATE TABLE later_jobs (id int, parts int);
CREATE TABLE threads (id int PRIMARY KEY, topic int, parent int REFERENCES threads ON DELETE CASCADE);
INSERT INTO threads SELECT n, n % 500, CASE WHEN n > 500 THEN n - 500 END FROM generate_series(1, 1500) n;
CREATE TABLE queue_1 (id int);
CREATE TABLE queue_2 (id int);
CREATE ROLE blind LOGIN;
GRANT SELECT ON jobs TO blind;
REVOKE SELECT ON pg_inherits FROM PUBLIC;
CREATE ROLE tenant LOGIN;
GRANT SELECT ON jobs, pg_inherits TO tenant;
ALTER TABLE jobs ENABLE ROW LEVEL SECURITY;
CREATE POLICY known ON jobs TO blind USING (true);
CREATE POLICY noted ON jobs TO tenant USING (note::int = 1);

-- Each of these roles may call all of the functions but the one that it is named after.
CREATE TABLE prices AS SELECT n AS id, n::numeric(6, 1) AS price, n::text AS label FROM generate_series(1, 300) n;
CREATE TABLE revoked AS
SELECT 'without_' || split_part(signature, '(', 1) AS role, signature
FROM unnest(ARRAY['row_security_active(text)', 'pg_typeof("any")', 'convert_to(text, name)', 'getdatabaseencoding()',
                  'bool_and(bool)', 'round(numeric, int)', 'current_setting(text)']) signature;
SELECT format('CREATE ROLE %I LOGIN; GRANT SELECT ON prices, pg_inherits TO %1$I', role),
       format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC; GRANT EXECUTE ON FUNCTION %1$s TO blind, tenant', signature)
FROM revoked \gexec
SELECT format('GRANT EXECUTE ON FUNCTION %s TO %I', f.signature, r.role) FROM revoked f JOIN revoked r ON r.role <> f.role \gexec

-- Columns that cannot be computed for line 0.  The view leaves it out, but only after a condition on the view has seen it.
CREATE TABLE imports AS SELECT n AS line, CASE n WHEN 0 THEN 'bad' ELSE n::text END AS ref FROM generate_series(0, 300) n;
CREATE VIEW checked AS SELECT ref::int AS id, ref::int::text AS code FROM imports JOIN oddities ON id = line;
SELECT 'ALTER TABLE imports ADD id int' ||
       CASE WHEN current_setting('server_version_num')::int >= 180000 THEN ' GENERATED ALWAYS AS (ref::int) VIRTUAL' ELSE '' END \gexec

-- The view again, two levels below a partitioned table.
CREATE EXTENSION postgres_fdw;
CREATE SERVER itself FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'HOST', port :'PORT', dbname :'DBNAME');
CREATE USER MAPPING FOR CURRENT_USER SERVER itself OPTIONS (user :'USER');
CREATE TABLE relayed (id int) PARTITION BY RANGE (id);
CREATE TABLE relayed_1 PARTITION OF relayed DEFAULT PARTITION BY RANGE (id);
CREATE FOREIGN TABLE relayed_1_1 PARTITION OF relayed_1 DEFAULT SERVER itself OPTIONS (table_name 'checked');

CREATE INDEX ON items (id);
CREATE INDEX ON items (name);
CREATE TABLE split_items (LIKE items) PARTITION BY RANGE (id);
SELECT format('CREATE TABLE split_items_%s PARTITION OF split_items FOR VALUES FROM (%s) TO (%s)', n, n * 2000, n * 2000 + 2000)
FROM generate_series(0, 9) n \gexec
INSERT INTO split_items TABLE items;
ANALYZE;

-- A few rows of each store, for a table with many foreign partitions.
SELECT format('CREATE TABLE store_%s AS SELECT * FROM sales WHERE store = %1$s AND customer < 300', s)
FROM generate_series(0, 6) s \gexec

CREATE TABLE few AS SELECT n % 10 AS id FROM generate_series(1, 50) n;
CREATE VIEW few_rows AS TABLE few;
