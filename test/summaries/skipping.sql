-- What summaries and vectors skip.
SELECT test.ok('nothing is known at first', test.buffers('SELECT FROM parcels WHERE id = 5') >= test.pages('parcels'));
SELECT test.ok('one scan is enough to learn', test.buffers('SELECT FROM parcels WHERE id = 9000') < 40);

SELECT test.uses(condition, 'SELECT id FROM parcels WHERE ' || condition, 'summaries')
FROM unnest(ARRAY[
    'id BETWEEN 5000 AND 5100', 'batch IN (3, 17)', $$sent::date = '2024-01-05'$$, 'paid IS NULL', 'paid > 18990',
    'price BETWEEN -0.14286 AND 0.142857', 'price < -1428', 'weight > 3333', 'weight = 0', 'width <= -9999',
    $$tag < '00100000-0000-0000-0000-000000000000'$$, $$label = '00777é777'$$, $$label > '19990é'$$,
    'id = (SELECT 77)', 'id IN (SELECT id FROM wanted)']) condition;
CREATE TABLE labels AS SELECT id, label FROM parcels WHERE id <= 2000;
ANALYZE labels;
SELECT test.uses(format('a join with %s strings', keys),
                 format('SELECT p.id FROM labels l LEFT JOIN parcels p USING (label) WHERE l.id <= %s', keys), expected)
FROM (VALUES (100, 'summaries'), (2000, '')) v (keys, expected);
SELECT test.uses('Top-K', 'SELECT id FROM parcels ORDER BY sent DESC LIMIT 5', 'summaries');
SELECT test.ok('max() reads the best range first', test.buffers('SELECT max(id) FROM parcels') < 100);

SELECT test.uses('partitions', 'SELECT * FROM entries WHERE id = 15500', 'partitions summaries');
SELECT test.uses('partitions by a join', 'SELECT * FROM entries JOIN wanted USING (id)', 'partitions summaries');
CREATE TABLE entries_6 PARTITION OF entries FOR VALUES IN (6);
COPY entries (day, id) FROM PROGRAM 'seq -f "6 %g" 18000 22000' (DELIMITER ' ');
VACUUM (TRUNCATE off) entries_6;
SELECT dpp.summarize('entries', '{id}') AS blocks \gset
SELECT test.is('also one that COPY has left empty pages in',
               test.total(test.plan('SELECT FROM entries WHERE id = 5'), 'Partitions Skipped'), 6);
SELECT test.uses('the best partition first', 'SELECT id FROM entries ORDER BY id DESC LIMIT 5', 'partitions summaries');

SELECT test.uses(condition, 'SELECT id FROM parcels WHERE ' || condition, 'vectors')
FROM unnest(ARRAY[
    'shuffled BETWEEN -2000 AND -1900', 'shuffled > 2900', 'shuffled IN (1, 20, 300)', 'sparse IS NULL', 'sparse = 3 AND shuffled < 0',
    'sparse = 3 OR shuffled = 3', 'shuffled IN (SELECT shuffled FROM wanted)']) condition;
SELECT test.ok('vectors spare the pages without a match', test.buffers('SELECT FROM parcels WHERE shuffled = 9') < 20);
SELECT test.is('and count their rows as the scan would',
               test.total(test.plan('SELECT FROM parcels WHERE shuffled = 9'), 'Rows Removed by Filter'), count(*))
FROM parcels WHERE shuffled <> 9;
SELECT test.uses('rescans', 'SELECT (SELECT count(*) FROM parcels p WHERE p.shuffled = w.shuffled) FROM wanted w', 'vectors');

SET pg_dpp.disabled_techniques = vectors;
SELECT test.uses('vectors can be turned off', 'SELECT id FROM parcels WHERE shuffled = 9', '');
SET pg_dpp.disabled_techniques = summaries;
SELECT test.uses('so can summaries', 'SELECT id FROM parcels WHERE id = 9', '');
RESET pg_dpp.disabled_techniques;

-- Workers learn, and use what they have learned.
SELECT dpp.forget('parcels');
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SELECT test.uses('parallel', 'SELECT id FROM parcels WHERE id > 15000 AND shuffled < 0', 'summaries vectors');
SELECT test.is('which has workers', test.total(test.plan('SELECT FROM parcels WHERE id = 1'), 'Workers Launched'), 2);
RESET ALL;

-- Values at the limits of their types, each in a range of its own.
CREATE TABLE limits (n numeric, f float8, b bigint, t text, pad char(700) DEFAULT '') WITH (fillfactor = 10);
INSERT INTO limits
SELECT n::numeric, f::float8, b, t
FROM (VALUES ('NaN', 'NaN', 9223372036854775807, 'é'), ('Infinity', 'Infinity', -9223372036854775808, ''),
             ('-Infinity', '-Infinity', 0, E'\x7f\x7f'), ('1e14', '-0', -1, 'abcdefgh'), ('-1e300', '5e-324', 1, 'abcdefghi'),
             ('-0.00001', '-1e308', 2, '~~~~~~~~~'), ('99999999999999.99999', '0', 3, repeat('z', 100000))) v (n, f, b, t),
     generate_series(1, 32)
ORDER BY b;
VACUUM ANALYZE limits;
SELECT dpp.summarize('limits') AS blocks \gset
SELECT test.ok('no value is lost at the limits of its type', bool_and(test.result(query) = test.stock_result(query)))
FROM (SELECT DISTINCT n, f, b, t FROM limits) l, unnest('{=,<=,>=}'::text[]) op,
     LATERAL (VALUES ('n', n::text), ('f', f::text), ('b', b::text), ('t', t)) c (name, value),
     format('SELECT b FROM limits WHERE %I %s %L', name, op, value) query;
SELECT test.uses('and they are skipped by', $$SELECT b FROM limits WHERE n = 'NaN'$$, 'summaries');
