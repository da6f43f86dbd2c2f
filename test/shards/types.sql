-- Keys of other types than integer, and columns that are not declared as the shard has them.
SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;
SET timezone = 'Europe/Berlin';

CREATE DOMAIN item_id AS int;
CREATE FOREIGN TABLE items (id item_id, name text, code char(12), made timestamp, price numeric)
    SERVER shard1;
CREATE FOREIGN TABLE split_items (id int) SERVER shard1;
CREATE FOREIGN TABLE mistyped (id bigint, code text, made timestamptz, price numeric(10, 2), address text,
                               weight numeric, is_even text, padded varchar(6))
    SERVER shard1 OPTIONS (table_name 'items');
CREATE TEMP TABLE two_items AS SELECT * FROM items WHERE id IN (4, 12007);
CREATE TEMP TABLE two_mistyped AS SELECT * FROM mistyped WHERE id IN (4, 12007);
ANALYZE items, split_items, mistyped, two_items, two_mistyped;

-- The names and codes are not ASCII.
SELECT fetches_little('keys in ' || key, format('SELECT i.* FROM items i JOIN two_items USING (%I)', key), 2)
FROM unnest('{id, name, code, made, price}'::text[]) key;

SELECT test.same('another remote type in ' || key, format('SELECT m.* FROM mistyped m JOIN two_mistyped USING (%I)', key))
FROM unnest('{code, made, price, address, weight, is_even, padded}'::text[]) key;
SELECT fetches_little('another width of integer', 'SELECT m.* FROM mistyped m JOIN two_mistyped USING (id)', 2);

-- The shard tests a condition before its value is rounded.
CREATE TABLE rounded (id int, price numeric(10, 3)) PARTITION BY RANGE (id);
CREATE FOREIGN TABLE rounded_1 PARTITION OF rounded FOR VALUES FROM (0) TO (20000) SERVER shard1 OPTIONS (table_name 'items');
CREATE TABLE rounded_2 PARTITION OF rounded DEFAULT;
INSERT INTO rounded SELECT n, n FROM generate_series(20000, 60000) n;
CREATE TEMP TABLE two_prices AS SELECT unnest(ARRAY[1.000, 2.000]) AS price;
CREATE INDEX ON rounded_2 USING brin (price);
ANALYZE rounded, two_prices;
SELECT test.same('a remote condition at another precision', 'SELECT id FROM rounded r JOIN two_prices t ON r.price = t.price + 0 WHERE r.price > 1');
CREATE FOREIGN TABLE narrow_amounts (id int, price numeric(10, 2)) SERVER shard1 OPTIONS (table_name 'amounts');
SELECT test.is('no keys go with a condition that is safe only at the declared precision',
               logged('SELECT count(*) FROM narrow_amounts a JOIN two_items USING (id) WHERE a.price * a.price > 0', 'WHERE .*id::integer = ANY'), '{0,0,0}');

-- Remote types that have no cast to the declared one, or no comparisons.
CREATE TABLE oddities (id int, label int, document bigint, transaction numeric, word text, written varchar(3), day date)
    PARTITION BY RANGE (id);
CREATE FOREIGN TABLE oddities_1 PARTITION OF oddities FOR VALUES FROM (1) TO (1000)
    SERVER shard1 OPTIONS (table_name 'oddities');
CREATE TABLE oddities_2 PARTITION OF oddities DEFAULT;
CREATE TEMP TABLE two_oddities AS SELECT * FROM oddities WHERE id IN (4, 7);
UPDATE two_oddities SET day = '2025-01-01';
ANALYZE oddities, two_oddities;
SELECT test.same(format('a remote type with no cast, in %s of %s', key, name),
                 format('SELECT o.* FROM %I o JOIN two_oddities USING (%s)', name, key))
FROM unnest('{label, document, transaction, word, written, day, "label, document"}'::text[]) key,
     unnest('{oddities, oddities_1}'::text[]) name;
SELECT fetches_little('keys beside a column with no cast', 'SELECT sum(o.label) FROM oddities o JOIN two_oddities USING (label, id)', 2);
SELECT test.same('a remote type with no cast, in a rescan',
                 'SELECT (SELECT count(*) FROM oddities o JOIN two_oddities t USING (label) WHERE t.id = n) FROM generate_series(3, 7) n');

-- Names may be spelled differently by the time that the scan starts.
PREPARE by_label AS SELECT count(*) FROM oddities_1 JOIN two_oddities USING (label);
SELECT test.ok('a prepared join has a remote condition', test.plan('EXECUTE by_label', 'VERBOSE')::text ~ 'label::integer = ANY');
SET quote_all_identifiers = on;
EXECUTE by_label \gset
RESET quote_all_identifiers;
SELECT test.is('quote_all_identifiers is set after planning', :count, 200);
BEGIN;
DECLARE renamed CURSOR FOR SELECT count(*) FROM oddities_1 JOIN two_oddities USING (id, label);
ALTER TABLE oddities RENAME id TO number;
ALTER TABLE oddities RENAME label TO tag;
FETCH renamed \gset
SELECT test.is('columns are renamed under a cursor', :count, 2);
ROLLBACK;
BEGIN;
DECLARE detached CURSOR FOR SELECT count(*) FROM oddities JOIN two_oddities USING (label);
ALTER TABLE oddities DETACH PARTITION oddities_1;
ALTER TABLE oddities_1 RENAME label TO tag;
FETCH detached \gset
SELECT test.is('a shard is detached and its column renamed under a cursor', :count, 200);
ROLLBACK;

-- A shard tests so costly a condition after the keys, which therefore see the rows that it leaves out.
SELECT repeat(' | 0', 50) || ' > 0' AS is_positive \gset
CREATE FOREIGN TABLE amounts (id int, wide int, price numeric(5, 1)) SERVER shard1;
CREATE TEMP TABLE two_amounts AS SELECT * FROM amounts WHERE id IN (4, 7);
ANALYZE two_amounts;
SELECT test.same('a wider integer on the shard', 'SELECT sum(a.wide) FROM amounts a JOIN two_amounts USING (wide) WHERE a.id' || :'is_positive');
SELECT fetches_little('a wider numeric on the shard', 'SELECT sum(a.price) FROM amounts a JOIN two_amounts USING (price) WHERE a.id' || :'is_positive', 2);

-- With keys a shard may choose another plan, and a batch of its rows reaches further.
CREATE TYPE digit AS ENUM ('1', '2');
CREATE FOREIGN TABLE jobs (id bigint, owner int, parts int, note int, price numeric(6, 1), label digit, is_late bool,
                           source regclass, extra json)
    SERVER shard1 OPTIONS (fetch_size '100');
CREATE TEMP TABLE one_owner AS SELECT 3 AS owner;
ANALYZE one_owner;
SELECT test.same(name, query)
FROM (VALUES ('a remote condition that fails under another index',
              'SELECT count(*) FROM jobs JOIN one_owner USING (owner) WHERE owner / parts > 0 AND id IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)'),
             ('a remote condition that fails beyond a LIMIT', 'SELECT id FROM one_owner LEFT JOIN (SELECT * FROM jobs WHERE 1 / parts > 0) j USING (owner) LIMIT 1'),
             ('a label that is unknown beyond a LIMIT', 'SELECT id, label FROM jobs JOIN one_owner USING (owner) LIMIT 1'),
             ('a name that only the shard knows beyond a LIMIT', 'SELECT id, source FROM jobs JOIN one_owner USING (owner) LIMIT 1'),
             ('a value that does not convert beyond a LIMIT', 'SELECT id, note FROM jobs JOIN one_owner USING (owner) LIMIT 1')) v (name, query);
SELECT test.is(name, logged(query, 'WHERE \(owner::integer = ANY'), counts::int[])
FROM (VALUES ('keys go out under a LIMIT if all columns are sure to convert',
              'SELECT id, price, is_late, extra FROM jobs JOIN one_owner USING (owner) LIMIT 1', '{1,0,0}'),
             ('no keys for a scan that locks rows and may be left early',
              'SELECT id FROM jobs JOIN one_owner USING (owner) LIMIT 1 FOR UPDATE OF jobs', '{0,0,0}')) v (name, query, counts);

SET enable_sort = off;
SELECT test.is('no keys under a LIMIT for a scan that sorts by ' || key,
               logged(format('SELECT id FROM jobs JOIN one_owner USING (owner) ORDER BY id, %s LIMIT 1', key), 'ANY.*ORDER BY'), '{0,0,0}')
FROM unnest(ARRAY['1 / (parts + 1)', 'parts::int2']) key;
RESET enable_sort;
CREATE FOREIGN TABLE timed_jobs (owner int, span interval, due timetz, steps int[]) SERVER shard1;
SELECT test.is(format('keys go out under a LIMIT only if %s reads back, with array_nulls %s', output, set_config('array_nulls', nulls, false)),
               logged(format('SELECT %s FROM timed_jobs JOIN one_owner USING (owner) LIMIT 1', output), 'WHERE \(owner::integer = ANY') > '{0,0,0}', is_sent)
FROM (VALUES ('span', 'on', false), ('due', 'on', false), ('steps', 'off', false), ('steps', 'on', true)) v (output, nulls, is_sent);
CREATE FOREIGN TABLE noted_jobs (owner int, note int) SERVER shard1 OPTIONS (table_name 'jobs', fetch_size '100');
SELECT test.same('a remote condition that fails on the shard''s type beyond a LIMIT',
                 'SELECT owner FROM noted_jobs JOIN one_owner USING (owner) WHERE note::bigint > 0 LIMIT 1');
CREATE FOREIGN TABLE named_jobs (owner int, note text, other_note text, prices numeric(6, 1)[]) SERVER shard1;
SELECT test.is(format('keys go out only if ILIKE cannot fail by the collation of %s', note),
               logged(format('SELECT count(*) FROM named_jobs JOIN one_owner USING (owner) WHERE %s ILIKE %L', note, 'n%'), 'named_jobs.*owner::integer = ANY') > '{0,0,0}', is_sent)
FROM (VALUES ('note', true), ('other_note', false)) v (note, is_sent);
SELECT test.is('no keys if an array has another precision on the shard',
               logged('SELECT count(*) FROM named_jobs JOIN one_owner USING (owner) WHERE prices[1] * prices[1] > 0', 'named_jobs.*owner::integer = ANY'), '{0,0,0}');
CREATE TEMP TABLE huge_prices AS SELECT n * 1e131000 AS price FROM generate_series(1, 200) n UNION ALL SELECT 5;
ANALYZE huge_prices;
SELECT test.same('keys that print too long', 'SELECT count(*) FROM jobs JOIN huge_prices USING (price)');
SELECT test.is('are not sent', logged('SELECT count(*) FROM jobs JOIN huge_prices USING (price)', '0{200}'), '{0,0,0}');
CREATE TEMP TABLE odd_prices AS SELECT unnest('{3, Infinity}'::numeric[]) AS price;
ANALYZE odd_prices;
SELECT test.is('an infinite numeric, which a server before 14 cannot read, is not sent',
               logged('SELECT count(*) FROM jobs JOIN odd_prices USING (price)', 'Infinity'), '{0,0,0}');

-- A shard may keep its catalogs from the mapped user.
SELECT format('CREATE SERVER guarded FOREIGN DATA WRAPPER postgres_fdw OPTIONS (%s)', string_agg(format('%s %L', option_name, option_value), ', '))
FROM pg_foreign_server, pg_options_to_table(srvoptions) WHERE srvname = 'shard1' \gexec
CREATE USER MAPPING FOR postgres SERVER guarded OPTIONS (user 'blind');
CREATE FOREIGN TABLE guarded_jobs (owner int) SERVER guarded OPTIONS (table_name 'jobs', fetch_size '100');
SELECT test.same('a shard whose catalogs may not be read', 'SELECT count(*) FROM guarded_jobs JOIN one_owner USING (owner)');
ALTER USER MAPPING FOR postgres SERVER guarded OPTIONS (SET user 'tenant');
SELECT test.same('a policy of the shard that fails beyond a LIMIT', 'SELECT owner FROM guarded_jobs JOIN one_owner USING (owner) LIMIT 1');

-- It may also keep a function from that user.  It gets no keys if they, or the questions before them, need it.
CREATE FOREIGN TABLE prices (price numeric(5, 1), label text) SERVER guarded;
CREATE TEMP TABLE one_price AS SELECT 3.0 AS price, 'clé' AS label UNION ALL SELECT 4.0, '4';
ANALYZE one_price;
\set priced 'SELECT count(*) FROM prices JOIN one_price USING (price, label)'
SELECT format('ALTER USER MAPPING FOR postgres SERVER guarded OPTIONS (SET user %L)', 'without_' || function),
       format('SELECT test.same(%L, %L)', 'a shard that refuses ' || function, :'priced'),
       format('SELECT test.is(%L, logged(%L, %L) > %L, %L)', 'keys go out only if they do not need ' || function,
              :'priced', 'prices WHERE .* = ANY', '{0,0,0}', function = 'current_setting')
FROM unnest('{row_security_active, pg_typeof, convert_to, getdatabaseencoding, bool_and, round, current_setting}'::text[]) function \gexec

-- Columns that the shard computes.
CREATE FOREIGN TABLE checked (id int, code text) SERVER shard1;
CREATE FOREIGN TABLE imports (line int, id int) SERVER shard1;
CREATE TEMP TABLE two_checked AS SELECT id, id::text AS code FROM two_amounts;
ANALYZE checked, two_checked;
SELECT test.same('a remote view that computes ' || key, format('SELECT c.* FROM checked c JOIN two_checked USING (%s)', key))
FROM unnest('{id, code, "id, code"}'::text[]) key;
SELECT test.same('a virtual column on the shard', 'SELECT i.* FROM imports i JOIN two_checked USING (id) WHERE line' || :'is_positive');
SELECT test.is('keys go out under a LIMIT only if no output is virtual',
               logged('SELECT i.id FROM imports i JOIN two_checked t ON line = t.id WHERE line > 0 LIMIT 1', 'line::integer = ANY') > '{0,0,0}',
               current_setting('server_version_num')::int < 180000);
CREATE FOREIGN TABLE relayed (id int) SERVER shard1;
SELECT test.same('a remote table with a foreign partition', 'SELECT r.* FROM relayed r JOIN two_checked USING (id)');

-- Keys mean the same on the shard, whatever the settings here.  An offset of +100 would read as one hour.
SET timezone = 'ODD-100';
SET datestyle = 'SQL, DMY';
CREATE FOREIGN TABLE visits (id int, day date, seen timestamptz, written date, day_key date) SERVER shard1;
CREATE TEMP TABLE some_visits AS SELECT * FROM visits WHERE id IN (83, 400);
CREATE TEMP TABLE odd_visits AS SELECT * FROM visits WHERE id IN (83, -1);
ANALYZE visits, some_visits, odd_visits;
SELECT fetches_little(format('keys of %s in %s', keys, key), format('SELECT v.id FROM visits v JOIN %I USING (%I)', keys, key), 2)
FROM unnest('{day, seen}'::text[]) key, unnest('{some_visits, odd_visits}'::text[]) keys;
SELECT test.same('a date that the shard holds as ' || key, format('SELECT v.id FROM visits v JOIN some_visits USING (%I)', key))
FROM unnest('{written, day_key}'::text[]) key;
SELECT fetches_little('a range with an open end',
                      'SELECT v.id FROM some_visits s LEFT JOIN visits v ON v.day > s.day + 19500 WHERE s.id = 400', 100);
RESET datestyle;
SET timezone = 'Europe/Berlin';

-- A shard whose encoding cannot hold one of the keys.
CREATE FOREIGN TABLE latin_words (word text) SERVER latin OPTIONS (table_name 'words');
CREATE TEMP TABLE words AS SELECT unnest(ARRAY['clé 1', '東京']) AS word;
ANALYZE latin_words, words;
SELECT test.is('a key outside the shard''s encoding: one row is fetched', sum(scanned::numeric), 1)
FROM jsonb_path_query(test.plan('SELECT * FROM latin_words JOIN words USING (word)'),
                      'strict $.** ? (@."Node Type" == "Foreign Scan")."Actual Rows"') scanned;
SELECT test.same('a key outside the shard''s encoding', 'SELECT * FROM latin_words JOIN words USING (word)');
CREATE FOREIGN TABLE ascii_words (n int, word text) SERVER ascii OPTIONS (table_name 'words');
SELECT test.same('a condition leaves out a row that is invalid in our encoding', 'SELECT * FROM ascii_words JOIN words USING (word) WHERE n' || :'is_positive');
CREATE TEMP TABLE one_number AS SELECT 5 AS n;
ANALYZE one_number;
SELECT test.is('keys go out under a LIMIT only if the outputs fit our encoding: ' || output,
               logged(format('SELECT %s FROM (SELECT * FROM ascii_words WHERE n > 0) w JOIN one_number USING (n) LIMIT 1', output),
                      'n::integer = ANY') > '{0,0,0}', output = 'n')
FROM unnest('{n, word}'::text[]) output;

-- The shard's own plans, as its counters of scans show them.
CREATE FOREIGN TABLE shard_scans (relname name, seq_scan bigint, idx_scan bigint)
    SERVER shard1 OPTIONS (schema_name 'pg_catalog', table_name 'pg_stat_xact_user_tables');
CREATE FUNCTION pg_temp.scans_on_shard(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    before shard_scans[] := array_agg(s) FROM shard_scans s;
BEGIN
    PERFORM test.result(query);
    RETURN string_agg(relname || CASE WHEN a.seq_scan = b.seq_scan THEN ' by index' ELSE '' END, ', ' ORDER BY relname)
    FROM shard_scans a JOIN unnest(before) b USING (relname) WHERE a::text <> b::text;
END $$;

CREATE TEMP TABLE ascii_names AS SELECT 'none' AS name;
ANALYZE ascii_names;
SELECT test.is(name, pg_temp.scans_on_shard(query), scans)
FROM (VALUES ('the shard uses its index for integers', 'SELECT i.* FROM items i JOIN two_items USING (id)', 'items by index'),
             ('the shard uses its index for dates', 'SELECT v.id FROM visits v JOIN some_visits USING (day)', 'visits by index'),
             ('the shard uses its index for text', 'SELECT * FROM items JOIN ascii_names USING (name)', 'items by index'),
             ('the shard prunes its partitions by intervals',
              'SELECT i.* FROM two_items t LEFT JOIN split_items i ON i.id BETWEEN t.id AND t.id + 3', 'split_items_0, split_items_6'),
             ('the shard prunes its partitions', 'SELECT * FROM split_items JOIN two_items USING (id)', 'split_items_0, split_items_6'))
     v (name, query, scans);
