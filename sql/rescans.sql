-- Plans that run more than once, or a piece at a time.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;

-- Each run has other keys, and one has none.  The figures are averages over the runs.
SELECT compare($$SELECT m, (SELECT sum(amount) FROM sales JOIN calendar USING (day) WHERE month = m)
                 FROM (VALUES (3), (9), (3), (1)) v (m)$$, 'partitions scanned');
SELECT compare($$SELECT m, (SELECT sum(amount) FROM sales JOIN calendar USING (day) WHERE month = m)
                 FROM (VALUES (3), (13), (NULL), (9)) v (m)$$, 'scanned');
SELECT compare($$SELECT m, id FROM (VALUES (2), (11)) v (m),
                 LATERAL (SELECT id FROM sales JOIN calendar USING (day) WHERE month = m OFFSET 0) s$$);

-- A small partition that one run has read is not started again by the runs that skip it.
CREATE TABLE tiny (k int) PARTITION BY HASH (k);
CALL hash_partitions('tiny', 20);
INSERT INTO tiny SELECT i FROM generate_series(1, 8000) i;
CREATE TABLE steps AS SELECT 0 AS step;
ANALYZE tiny, steps;
\set query 'SELECT n, (SELECT sum(k) FROM tiny JOIN steps ON k = n + step) FROM generate_series(1, 100) n'
BEGIN;
SET LOCAL pg_dpp.force = off;
SELECT sum(pg_stat_get_xact_numscans(relid)) AS scans FROM pg_partition_tree('tiny') \gset
SELECT cardinality(rows_of(:'query'));
SELECT sum(pg_stat_get_xact_numscans(relid)) - :scans <= 200 FROM pg_partition_tree('tiny');
SELECT compare(:'query');
COMMIT;
DROP TABLE tiny, steps;

-- Only the probe side changes, so the hash table and its filter are kept.
SELECT compare($$SELECT n, (SELECT sum(amount) FROM sales JOIN calendar USING (day) WHERE holiday AND amount > n)
                 FROM (VALUES (100), (500), (900)) v (n)$$, 'partitions scanned');

-- The server's own pruning leaves other partitions in each run, and the filter prunes among those.
SELECT compare($$SELECT d, (SELECT sum(amount) FROM sales s JOIN calendar USING (day) WHERE holiday AND s.day >= d)
                 FROM (VALUES (date '2024-11-01'), ('2024-01-01'), ('2030-01-01'), ('2024-06-01')) v (d)$$, 'scanned');

-- The hash table's keys are computed from the outer query's value.
SELECT compare($$SELECT n, (SELECT sum(amount) FROM sales s JOIN calendar c ON s.day = c.day + n WHERE holiday)
                 FROM (VALUES (1), (40), (NULL), (1)) v (n)$$, 'scanned');

-- Each run is abandoned after its first row.
SELECT compare($$SELECT m, (SELECT month FROM sales JOIN calendar USING (day) WHERE month = m LIMIT 1)
                 FROM (VALUES (12), (1), (6)) v (m)$$, 'scanned');

-- A grouping between join and scan must not replay what an earlier filter let through.
SELECT compare($$SELECT m, (SELECT sum(n) FROM (SELECT day, count(*) AS n FROM sales GROUP BY day) s
                            JOIN calendar USING (day) WHERE month = m)
                 FROM (VALUES (2), (3), (4)) v (m)$$, '');

-- Nor must a Memoize node whose cache key holds the outer query's parameter.
CREATE TABLE visits (id int, shop int) PARTITION BY RANGE (shop);
CALL range_partitions('visits', ARRAY[0, 4, 8, 12, 40]);
INSERT INTO visits SELECT i / 40, i % 40 FROM generate_series(0, 7999) i;
CREATE INDEX ON visits (id);
CREATE TABLE repeats AS SELECT i % 3 AS n FROM generate_series(1, 300) i;
ANALYZE visits, repeats;
BEGIN;
SET LOCAL join_collapse_limit = 1;
SET LOCAL enable_nestloop = on;
SELECT compare($$SELECT r, (SELECT count(*) FROM repeats JOIN visits ON id = n + r JOIN shops USING (shop) WHERE region = r)
                 FROM generate_series(0, 3) r$$, 'Memoize');

-- Stored rows that a filter or a threshold from above has thinned out give other keys in each run.
SET LOCAL enable_nestloop = off;
SELECT compare($$SELECT r, (SELECT count(c.day) FROM (SELECT shop, day FROM sales_1 UNION ALL SELECT shop, day FROM sales_2) s
                            LEFT JOIN calendar c ON c.day = date '2024-01-01' + s.shop
                            JOIN shops USING (shop) WHERE region = r)
                 FROM generate_series(0, 2) r$$, '');
SELECT compare($$SELECT r, x.* FROM (VALUES (-5), (2000)) v (r), LATERAL (
                     SELECT r + n AS shop, 0 AS id FROM generate_series(1, 2) n UNION ALL
                     SELECT s.shop, id FROM (SELECT shop FROM shops UNION ALL SELECT generate_series(50, 55)) s
                     LEFT JOIN (SELECT * FROM visits WHERE id = 7) w ON w.shop BETWEEN s.shop AND s.shop + 0
                     ORDER BY shop LIMIT 2) x$$, '');

-- A hash table of several batches is built anew in each run, while the scan in the CTE goes on.
CREATE TABLE digests AS SELECT i AS id, md5(i::text) AS digest FROM generate_series(1, 12000) i;
CREATE TABLE some_digests AS SELECT * FROM digests WHERE id % 4 = 0;
ANALYZE digests, some_digests;
SET LOCAL work_mem = '64kB';
SELECT compare($$WITH c AS MATERIALIZED (TABLE digests)
                 SELECT n, (SELECT count(*) FROM (SELECT FROM c JOIN some_digests USING (digest) LIMIT n * 100) s)
                 FROM generate_series(1, 6) n$$, 'rows');
ROLLBACK;
DROP TABLE visits, repeats;

-- A statement that changes a setting is left alone.  If a function does it, each run reads the setting again.
SET regress.day = '2024-01-01';
\set today 'SELECT count(*) FROM sales WHERE day + 0 = current_setting(''regress.day'')::date'
SELECT compare(:'today', 'scanned');
SELECT compare(:'today' || $$ AND (SELECT set_config('regress.day', '2024-05-05', true)) IS NOT NULL$$, 'scanned');
CREATE FUNCTION pg_temp.set_day(day date) RETURNS text LANGUAGE plpgsql
AS $$ BEGIN RETURN set_config('regress.day', day::text, true); END $$;
SELECT compare(format('SELECT d, (%s AND amount > -length(d)) FROM (SELECT %s AS d FROM calendar WHERE holiday OFFSET 0) c',
                      :'today', setter), 'scanned')
FROM unnest(ARRAY[$$set_config('regress.day', day::text, true)$$, 'pg_temp.set_day(day)']) setter;

-- Each step of a recursion has new keys.
SELECT compare($$WITH RECURSIVE r (day) AS (
                     SELECT date '2024-01-10'
                     UNION SELECT s.day + 100 FROM r JOIN sales s USING (day))
                 TABLE r$$, '');

-- One generic plan, with other parameters and other data.
SET plan_cache_mode = force_generic_plan;
PREPARE by_month (int) AS SELECT id FROM sales JOIN calendar USING (day) WHERE month = $1;
SELECT compare('EXECUTE by_month (2)');
SELECT m, cardinality(rows_of(statement)), fact(plan_of(statement), 'scanned')
FROM unnest(ARRAY[2, 3, 13, NULL, 4]) m, format('EXECUTE by_month (%L)', m) statement;
BEGIN;
UPDATE calendar SET month = 2 WHERE day = '2024-10-10';
SELECT cardinality(rows_of('EXECUTE by_month (2)')), fact(plan_of('EXECUTE by_month (2)'), 'partitions');

-- The plan notices a new partition.
CREATE TABLE sales_default PARTITION OF sales DEFAULT;
INSERT INTO sales VALUES (-1, '2030-02-01', 0, 0);
INSERT INTO calendar VALUES ('2030-02-01', 2, false);
SELECT cardinality(rows_of('EXECUTE by_month (2)')), fact(plan_of('EXECUTE by_month (2)'), 'partitions');
ROLLBACK;

-- The server's pruning by a parameter leaves some partitions, or none.
PREPARE since (date) AS SELECT id FROM sales s JOIN calendar USING (day) WHERE holiday AND s.day >= $1;
SELECT compare($$EXECUTE since ('2024-06-01')$$, 'partitions scanned');
SELECT compare($$EXECUTE since ('2024-12-01')$$, 'scanned');
SELECT compare($$EXECUTE since ('2030-01-01')$$, 'scanned');
RESET plan_cache_mode;

-- Cursors keep their own filters and their snapshot.
\set holidays 'SELECT id FROM sales JOIN calendar USING (day) WHERE holiday AND shop = 0'
SELECT compare(:'holidays');
SELECT fact(plan_of('DECLARE c SCROLL CURSOR FOR ' || :'holidays'), 'partitions');
BEGIN;
DECLARE forwards NO SCROLL CURSOR FOR :holidays;
DECLARE both_ways SCROLL CURSOR FOR :holidays;
UPDATE calendar SET holiday = (day = '2024-05-01');
DECLARE later CURSOR FOR :holidays;
FETCH 3 FROM forwards;
FETCH ALL FROM later;
FETCH ALL FROM forwards;
FETCH LAST FROM both_ways;
FETCH BACKWARD 3 FROM both_ways;
FETCH FIRST FROM both_ways;
ROLLBACK;

BEGIN;
DECLARE held CURSOR WITH HOLD FOR :holidays;
FETCH 2 FROM held;
COMMIT;
FETCH ALL FROM held;
CLOSE held;

-- A scan with a derived conjunct can still go backwards, and name its current row.
BEGIN;
DECLARE both_ways SCROLL CURSOR FOR SELECT id FROM sales WHERE day + 1 = '2024-03-05' AND shop = 0;
FETCH ALL FROM both_ways;
FETCH BACKWARD ALL FROM both_ways;
DECLARE locking CURSOR FOR
SELECT id FROM sales JOIN calendar USING (day) WHERE holiday AND month = 7 AND shop = 0 FOR UPDATE OF sales;
FETCH locking;
UPDATE sales SET amount = -1 WHERE CURRENT OF locking RETURNING id, amount;
DECLARE plain CURSOR FOR SELECT id FROM sales WHERE day + 1 = '2024-03-05' AND shop = 0;
FETCH plain;
DELETE FROM sales WHERE CURRENT OF plain RETURNING id;
ROLLBACK;

-- Stored keys pass below a hash table that is kept, so no parameter may thin those keys.
CREATE TABLE low_keys AS SELECT generate_series(1, 50) AS k;
CREATE TABLE high_keys AS SELECT generate_series(51, 100) AS k;
CREATE TABLE grouped AS SELECT i % 100 AS k, i % 100 / 10 AS g FROM generate_series(1, 20000) i;
CREATE TABLE wide_keys AS SELECT generate_series(1, 500)::bigint AS k;
ANALYZE low_keys, high_keys, grouped, wide_keys;
RESET enable_nestloop;
SELECT compare($$SELECT n, (SELECT count(*) FROM (TABLE low_keys UNION ALL TABLE high_keys) b
                            WHERE EXISTS (SELECT FROM grouped a JOIN wide_keys w ON a.k = w.k
                                          WHERE a.k BETWEEN b.k AND b.k AND a.g = n))
                 FROM generate_series(1, 3) n$$, 'producers');

-- A branch of a UNION ALL has its own correlated subquery.
SET enable_nestloop = off;
SELECT compare($$SELECT n, (SELECT count(*) FROM low_keys JOIN (SELECT k FROM grouped WHERE g = (SELECT n)
                                                                UNION ALL SELECT k FROM grouped WHERE g = 99) s USING (k))
                 FROM generate_series(1, 3) n$$, 'producers');
DROP TABLE low_keys, high_keys, grouped, wide_keys;

-- Each partition has its own hash table for a subquery, and renews it only if a row reaches it in time.
CREATE TEMP TABLE sided (k int, x int, v int) PARTITION BY RANGE (k);
CREATE TEMP TABLE sided_0 PARTITION OF sided FOR VALUES FROM (0) TO (20000);
CREATE TEMP TABLE sided_1 PARTITION OF sided FOR VALUES FROM (20000) TO (40000);
INSERT INTO sided SELECT n, n % 100 * 2 + n / 20000, n % 7 FROM generate_series(0, 39999) n;
CREATE TEMP TABLE sides (turn, x) AS VALUES (1, 11), (2, 10);
CREATE TEMP TABLE barred (a, v) AS VALUES (1, 0), (2, 0), (2, 1);
ANALYZE sided, sides, barred;
RESET ALL;
SELECT compare($$SELECT a, (SELECT array_agg((SELECT count(*) FROM sided JOIN sides USING (x)
                                               WHERE turn = b AND v NOT IN (SELECT v FROM barred WHERE a = o.a)))
                            FROM generate_series(1, 2) b) FROM generate_series(1, 2) o (a)$$, '');

-- So have a join and a scan, to which the planner has copied a part of the join's OR.
CREATE TEMP TABLE flagged AS SELECT n AS k, CASE n WHEN 6 THEN 7 ELSE 100 END AS v, (n = 5)::int AS flag FROM generate_series(1, 20000) n;
CREATE TEMP TABLE picks (k, turn, kind) AS VALUES (6, 1, 2), (5, 2, 2), (6, 2, 2);
TRUNCATE barred;
INSERT INTO barred VALUES (1, 7), (2, 8);
INSERT INTO barred SELECT 0, 0 FROM generate_series(1, 100);
ANALYZE flagged, picks, barred;
SELECT compare($$SELECT a, (SELECT count(*) FROM flagged JOIN picks USING (k) WHERE turn = o.a AND
                            ((flag = 1 AND kind = 1) OR (v NOT IN (SELECT v FROM barred WHERE a = o.a) AND kind = 2)))
                 FROM generate_series(1, 2) o (a)$$, '');

-- The planner may hash an EXISTS for the large partitions only, so a small first one does not stand for them.
CREATE TEMP TABLE sided_small PARTITION OF sided FOR VALUES FROM (-10) TO (0);
INSERT INTO sided VALUES (-1, -1, 0);
CREATE TEMP TABLE allowed (a, v) AS VALUES (1, 0), (2, 0), (2, 1) UNION ALL SELECT 1 + n % 2, 100 + n FROM generate_series(1, 10000) n;
CREATE INDEX ON allowed (a, v);
ANALYZE sided, allowed;
SET pg_dpp.force = on;
SELECT compare($$SELECT a, (SELECT array_agg((SELECT count(*) FROM sided s JOIN sides USING (x)
                                               WHERE turn = b AND (v = 99 OR EXISTS (SELECT FROM allowed WHERE a = o.a AND v = s.v))))
                            FROM generate_series(1, 2) b) FROM generate_series(1, 2) o (a)$$, '');
RESET pg_dpp.force;

-- From 17 on a partition's NOT NULL can take a parameter from its Sort, which then keeps its rows.
CREATE TEMP TABLE halves (part int, k int, a int, v int) PARTITION BY LIST (part);
CREATE TEMP TABLE halves_1 PARTITION OF halves FOR VALUES IN (1);
CREATE TEMP TABLE halves_2 PARTITION OF halves (a NOT NULL) FOR VALUES IN (2);
INSERT INTO halves SELECT 1 + n / 40000, n % 100, 1, n FROM generate_series(0, 49999) n;
CREATE INDEX ON halves_1 (k);
CREATE TEMP TABLE three (k int, m int PRIMARY KEY);
INSERT INTO three VALUES (1, 1), (2, 2), (3, 3);
ANALYZE halves, three;
RESET ALL;
SELECT (SELECT count(*) FROM (SELECT k FROM halves WHERE a IS NOT NULL OR v = x ORDER BY k) h JOIN three t ON h.k BETWEEN t.k AND t.k WHERE m = x)
FROM generate_series(1, 3) x;

-- A second run does not copy an index condition with a parameter that only one partition has kept.
CREATE TEMP TABLE codes (part int, code text, shop int) PARTITION BY LIST (part);
CREATE TEMP TABLE codes_1 PARTITION OF codes FOR VALUES IN (1);
CREATE TEMP TABLE codes_2 PARTITION OF codes FOR VALUES IN (2);
INSERT INTO codes SELECT part, CASE WHEN n <= 15 - 7 * part THEN 'a' ELSE 'c' || n END, n FROM generate_series(1, 2) part, generate_series(1, 5000) n;
CREATE INDEX ON codes_1 USING hash (code);
CREATE INDEX ON codes_2 (code);
CREATE TEMP TABLE coded (shop int, code text) PARTITION BY RANGE (shop);
CREATE TEMP TABLE coded_1 PARTITION OF coded FOR VALUES FROM (0) TO (100);
CREATE TEMP TABLE coded_2 PARTITION OF coded DEFAULT;
INSERT INTO coded SELECT n % 1000, 'b' FROM generate_series(1, 10000) n;
ANALYZE codes, coded;
SET enable_bitmapscan = off;
SELECT count(*) FROM coded WHERE shop = -1 OR shop IN (SELECT shop FROM codes WHERE code = 'a' AND code IN ('a', coded.code));
