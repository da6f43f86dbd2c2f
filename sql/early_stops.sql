-- Work that a short statement is spared: searches and DppScans where a run ends at its first rows.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on

CREATE TABLE parcels (id int, sent timestamp, note text DEFAULT repeat('.', 60)) PARTITION BY RANGE (sent);
CALL range_partitions('parcels', '{2024-01-01, 2024-07-01, 2025-01-01}'::timestamp[]);
INSERT INTO parcels SELECT i, timestamp '2024-01-01' + i * interval '10 minutes' FROM generate_series(0, 49999) i;
CREATE INDEX ON parcels (sent);
VACUUM ANALYZE parcels;

-- The first block has the rows, so no index is asked.  If it has not, one is.
SELECT compare($$SELECT id FROM parcels_1 WHERE sent::date <= '2024-01-05' LIMIT 5$$, 'index');
SELECT compare($$SELECT id FROM parcels_1 WHERE sent::date >= '2024-06-28' LIMIT 5$$, 'blocks index');

-- An index scan is narrowed all the same.
SELECT compare($$SELECT id FROM parcels_1 WHERE sent::date <= '2024-01-05' ORDER BY sent DESC LIMIT 5$$, 'index');

-- Runs that end at once are pruned, but keep the server's scans.
\set brief 'SELECT (SELECT id FROM parcels WHERE sent::date >= day AND id >= month LIMIT 1) FROM calendar WHERE day BETWEEN ''2024-07-01'' AND ''2024-07-09'''
SELECT compare(:'brief', 'partitions');
SELECT DISTINCT n ->> 'Node Type' FROM scans(plan_of(:'brief')) n WHERE n ->> 'Relation Name' ~ '^parcels';

-- After a run that ended in the first blocks, the next reads those plainly.  If it goes on, it
-- skips the others and returns no row twice.
CREATE TABLE weights (id int, grams int, note text DEFAULT repeat('.', 60));
INSERT INTO weights SELECT i, i FROM generate_series(1, 20000) i;
CREATE INDEX ON weights USING brin (grams) WITH (pages_per_range = 2);
VACUUM ANALYZE weights;
SELECT compare($$SELECT n, ARRAY(SELECT id FROM weights WHERE grams % 100 = 0 AND (grams::int8 <= n OR grams::int8 > 19800) LIMIT m)
                 FROM (VALUES (100, 1), (100, 1), (900, 20), (100, 1), (NULL, 1), (200, 2), (0, 5)) v (n, m)$$, 'blocks');
SELECT (n -> 'Shared Hit Blocks')::int + (n -> 'Shared Read Blocks')::int < 250
FROM scans(plan_of('SELECT (SELECT id FROM weights WHERE grams::int8 > n % 7 LIMIT 1) FROM generate_series(1, 100) n', 'ANALYZE, BUFFERS')) n
WHERE n ->> 'Custom Plan Provider' = 'DppScan';

-- A scan of a whole index pays for building the hash table first, so its range can be narrowed.
CREATE TABLE busy_days AS SELECT date '2024-01-01' + i AS day, i AS number FROM generate_series(0, 999) i;
ANALYZE busy_days;
SET enable_seqscan = off;
SET enable_mergejoin = off;
SET enable_nestloop = off;
CREATE INDEX ON busy_days (number);
SELECT compare($$SELECT count(*) FROM parcels_1 JOIN busy_days ON day = sent::date WHERE number % 200 = 30 AND day < '2024-06-01' AND number < 400$$, 'index');
RESET enable_seqscan;
RESET enable_mergejoin;
RESET enable_nestloop;

-- The server still prunes by a parameter among the partitions that a guess has left.
SET pg_dpp.disabled_techniques = '';
SET plan_cache_mode = force_generic_plan;
CREATE TABLE meters (tenant int, units int) PARTITION BY LIST (tenant);
SELECT ARRAY(SELECT generate_series(1, 60)) AS tenants \gset
CALL list_partitions('meters', :'tenants'::int[]);
INSERT INTO meters SELECT i, 10 * i FROM generate_series(1, 60) i;
CREATE TABLE trials AS SELECT i AS tenant FROM generate_series(10, 60, 10) i;
ANALYZE meters, trials;
PREPARE used(int, int) AS SELECT sum(units) FROM meters JOIN trials USING (tenant) WHERE meters.tenant BETWEEN $1 AND $2;
SELECT n -> 'Partitions Pruned' FROM having_key(plan_of('EXECUTE used(15, 35)'), 'While Planning') n;
SELECT fact(plan_of('EXECUTE used(15, 35)'), 'scanned');
EXECUTE used(15, 35);
EXECUTE used(1, 9);
EXECUTE used(1, 60);

-- A guess may take all conditions off a table, those of its policy included.
CREATE ROLE regress_dpp_meters;
GRANT SELECT ON meters TO regress_dpp_meters;
ALTER TABLE meters ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON meters USING (tenant <= current_setting('app.last')::int);
SET app.last = 9;
SET pg_dpp.force = on;
SET ROLE regress_dpp_meters;
SELECT sum(units) FROM meters WHERE tenant + 1 > current_setting('app.last')::int - 2;
SELECT sum(units) FROM meters WHERE tenant >= current_setting('app.last')::int - 2;
RESET ROLE;

-- A semi join stops at its first match, so no filter may take that away or put another row first.
RESET pg_dpp.force;
CREATE TABLE bills AS SELECT i AS id, 100 AS total, i % 20 AS kind FROM generate_series(1, 20000) i;
CREATE TABLE positions AS SELECT i AS id, (i <> 1500)::int AS quantity FROM generate_series(1, 40000) i UNION ALL VALUES (1500, 1);
CREATE TABLE audited AS SELECT i AS id FROM generate_series(1, 3000) i WHERE i <> 1500;
ANALYZE bills, positions, audited;
SELECT compare(query, ''), EXISTS (SELECT FROM scans(plan_of(query)) n WHERE n ->> 'Relation Name' = 'positions' AND n ? 'Conjuncts')
FROM unnest(ARRAY['total / quantity > 0', 'total > quantity']) condition,
     format('SELECT count(*) FROM audited JOIN (SELECT * FROM bills b
             WHERE EXISTS (SELECT FROM positions p WHERE p.id = b.id AND %s) OFFSET 0) s USING (id)', condition) query;
DROP TABLE bills, positions, audited;

-- So does a join with a unique inner side, where a part of that key cannot be hashed.
CREATE TABLE rules (id int, fee money, tag int, pattern text, UNIQUE (id, fee));
INSERT INTO rules SELECT i, 2, 1, '(' FROM generate_series(1, 3000) i;
INSERT INTO rules SELECT i, 1, 2, 'x' FROM generate_series(1, 3000) i;
CREATE TABLE claims AS SELECT i % 3000 + 1 AS id, 1::money AS fee, 'x' AS word FROM generate_series(1, 30000) i;
ANALYZE rules, claims;
SELECT compare($$WITH m AS MATERIALIZED (SELECT tag FROM claims c JOIN rules r ON word ~ pattern AND c.id = r.id AND c.fee = r.fee)
                 SELECT count(*) FROM m WHERE tag = 1$$, 'Hash_Join');
DROP TABLE rules, claims;

DROP TABLE parcels, weights, busy_days, meters, trials;
DROP ROLE regress_dpp_meters;

-- A caller that asks for few rows gets those of the first blocks untested, and counts as one scan.
CREATE TABLE tickets AS SELECT i AS id, i % 1000 AS seat, md5(i::text) AS code FROM generate_series(1, 60000) i;
CREATE INDEX ON tickets USING brin (id) WITH (pages_per_range = 2);
VACUUM ANALYZE tickets;
CREATE FUNCTION pg_temp.first_ticket(hundred int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    skipped bigint := blocks_skipped FROM dpp.stats;
    scans bigint := pg_stat_get_xact_numscans('tickets'::regclass);
    result int;
BEGIN
    SELECT id INTO result FROM tickets WHERE id / 100 >= hundred AND id / 100 % 300 = hundred % 300;
    RETURN format('%s, skipped blocks: %s, scans: %s', result, blocks_skipped > skipped,
                  pg_stat_get_xact_numscans('tickets'::regclass) - scans) FROM dpp.stats;
END $$;
SELECT pg_temp.first_ticket(hundred) FROM unnest(ARRAY[3, 550]) hundred;

-- The qual hashes a constant list, so the scan soon stops searching it.  Any other list it goes on searching.
SELECT compare(query, ''), max((c -> 'Rows Tested')::numeric) > 30000
FROM (SELECT ARRAY(SELECT generate_series(0, 999, 7))::text) l (list),
     unnest(ARRAY['%L::int[]', '(SELECT %L::int[])::int[]']) WITH ORDINALITY f (form, n),
     format('SELECT count(*) FROM tickets WHERE id / 100 < 590 AND seat = ANY (' || form || ')', list) query,
     having_key(plan_of(query), 'Rows Tested') c
GROUP BY n, query ORDER BY n;

-- Short runs do not each pay for sorting a long array, nor after a write for a user's function.
CREATE FUNCTION pg_temp.last_day() RETURNS date LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN '2024-12-31'; END $$;
BEGIN;
DELETE FROM tickets WHERE id = 1;
SELECT compare(query, ''), sum((n -> 'Actual Loops')::numeric) BETWEEN 2 * 366 AND 12 * 350
FROM unnest(ARRAY['s.day >= pg_temp.last_day()',
                  's.day = ANY (c.days)']) WITH ORDINALITY f (condition, i),
     format('SELECT (SELECT count(*) FROM sales s WHERE s.shop = c.month AND (%s OR s.day - 1 > ''2025-01-01''))
             FROM (SELECT month, array_fill(date ''2024-12-31'', ARRAY[1000 + month]) AS days FROM calendar OFFSET 0) c',
            condition) query,
     scans(plan_of(query)) n
WHERE n ->> 'Relation Name' ~ '^sales' GROUP BY i, query ORDER BY i;
ROLLBACK;
DROP TABLE tickets;

-- A table may have fewer blocks than are read plainly.  Brief runs take turns with those for its last row.
SET pg_dpp.force = on;
SELECT format('CREATE TABLE short_%s (id int) WITH (fillfactor = 10)', n), format('INSERT INTO short_%s SELECT generate_series(1, %s)', n, 20 * n)
FROM generate_series(1, 5) n \gexec
SELECT n, pg_relation_size('short_' || n) / 8192,
       compare(format('SELECT g, (SELECT id FROM short_%s WHERE id >= g %% 2 * %s AND id IN (SELECT id FROM sales WHERE id < 200) LIMIT 1)
                       FROM generate_series(1, 6) g', n, 20 * n), '')
FROM generate_series(1, 5) n;
DROP TABLE short_1, short_2, short_3, short_4, short_5;
