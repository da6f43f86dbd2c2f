-- Conditions and thresholds that pass groupings, windows, full joins and shared CTEs.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on

-- The newest groups.
SELECT compare($$SELECT day, count(*), sum(amount) FROM sales GROUP BY 1 ORDER BY 1 DESC LIMIT 10$$, 'scanned producers');
SELECT compare($$SELECT date_trunc('week', day::timestamp), max(amount) FROM sales GROUP BY 1 ORDER BY 1 DESC LIMIT 6$$, 'scanned');
SELECT compare($$SELECT DISTINCT day FROM sales WHERE amount > 900 ORDER BY 1 LIMIT 20 OFFSET 20$$, 'scanned');
SELECT compare($$SELECT * FROM (SELECT day, shop, sum(amount) FROM sales GROUP BY 1, 2) v WHERE shop = 3
                 ORDER BY day DESC LIMIT 35$$, 'scanned');
SET enable_hashagg = off;
SELECT compare($$SELECT day, sum(amount) / sum(shop) FROM sales GROUP BY 1 ORDER BY 1 DESC LIMIT 10$$, 'scanned');
SELECT compare($$SELECT DISTINCT ON (day) day, id FROM sales ORDER BY day DESC, id LIMIT 3$$, 'scanned');
RESET enable_hashagg;
-- Not if groups are dropped, are ordered by an aggregate, or could fail with rows missing.
SELECT compare($$SELECT day FROM sales GROUP BY 1 HAVING min(id) < 3000 ORDER BY 1 DESC LIMIT 10$$, 'scanned');
SELECT compare($$SELECT day, sum(id) FROM sales GROUP BY 1 ORDER BY 2 LIMIT 10$$, 'scanned');
SELECT compare($$SELECT day, 1 / (count(*) / 80) FROM sales GROUP BY 1 ORDER BY 1 DESC LIMIT 10$$, 'scanned');
-- An upper grouping computes its arguments from the halves of the lower one's groups.
CREATE TABLE mixed AS SELECT 100 - i / 10 % 100 AS day, i % 10 AS shop FROM generate_series(0, 99999) i;
ANALYZE mixed;
SELECT compare(format($$SELECT day, %s FROM (SELECT day, shop, count(*) AS n FROM mixed GROUP BY 1, 2) v
                        GROUP BY 1 ORDER BY 1 DESC LIMIT 3$$, aggregate), 'producers')
FROM unnest(ARRAY['sum(1000 / (n - 1))', 'count(*) FILTER (WHERE 1000 / (n - 1) > 1)', 'sum(n)']) aggregate;
DROP TABLE mixed;

-- A frame's end is computed for a row only until it has reached the end of its partition.
CREATE TABLE visits (guest int, site int, at timestamp) PARTITION BY LIST (site);
CREATE TABLE visits_1 PARTITION OF visits FOR VALUES IN (1);
CREATE TABLE visits_2 PARTITION OF visits FOR VALUES IN (2);
INSERT INTO visits VALUES (777, 1, '294276-12-31 12:00');
INSERT INTO visits SELECT i % 1000, 2, CASE i % 1000 WHEN 777 THEN timestamp '294276-12-30 23:30' ELSE '2020-01-01' END
FROM generate_series(1, 50000) i;
ANALYZE visits;
SET enable_mergejoin = off;
SET enable_nestloop = off;
SELECT compare($$SELECT sum(n) FROM (SELECT guest, count(*) OVER (PARTITION BY guest ORDER BY at RANGE BETWEEN CURRENT ROW AND '1 day' FOLLOWING) AS n
                                     FROM visits) v JOIN (VALUES (5), (6)) g (guest) USING (guest)$$, 'producers');
RESET enable_mergejoin;
RESET enable_nestloop;
SELECT compare($$SELECT sum(n) FROM (SELECT at, count(*) OVER (ORDER BY at RANGE BETWEEN CURRENT ROW AND '1 day' FOLLOWING) AS n
                                     FROM visits) v WHERE at < '2019-01-01'$$, 'rows');
DROP TABLE visits;

-- A gate keeps the groups whole where a part of one could fail.
SELECT compare($$SELECT * FROM (SELECT id / 1000 AS lot, 1 / (count(*) / 280) FROM sales GROUP BY 1) v JOIN shops ON shop = lot
                 WHERE region = 2$$, 'rows');
SELECT count(*) AS gates FROM having_key(plan_of(
    $$SELECT * FROM (SELECT day, 1 / (count(*) / 80) FROM sales GROUP BY 1) v JOIN calendar USING (day) WHERE holiday$$), 'Gate');
-- A condition that fails at k = 0 makes no gate, though either branch rules out a partition with k = 0.
CREATE TABLE lots (site int, k int, items int) PARTITION BY LIST (site);
CREATE TABLE lots_1 PARTITION OF lots (CHECK (k BETWEEN 0 AND 2)) FOR VALUES IN (1);
CREATE TABLE lots_2 PARTITION OF lots FOR VALUES IN (2);
INSERT INTO lots VALUES (1, 0, 1), (2, 0, 0), (2, 3, 1), (2, 4, 1);
INSERT INTO lots SELECT 1, 1, 1 FROM generate_series(1, 20000);
ANALYZE lots;
SELECT * FROM (SELECT k FROM lots GROUP BY k HAVING 100 / sum(items) < 0 OR k > 0 OFFSET 0) v
WHERE CASE WHEN 10 / k > 1 THEN k = 3 ELSE k = 4 END;
DROP TABLE lots;

-- A CTE that is read twice gets what either reader needs.
\set ctes 'WITH s AS (SELECT * FROM sales), c AS (SELECT * FROM calendar) '
SELECT compare(:'ctes' || $$SELECT (SELECT sum(amount) FROM s WHERE day BETWEEN '2024-03-01' AND '2024-03-09'),
                                   (SELECT max(amount) FROM s WHERE day > '2024-12-20')$$, 'scanned');
SELECT compare(:'ctes' || $$SELECT id FROM s JOIN c USING (day) WHERE month = 2
                            UNION ALL SELECT id FROM s JOIN c USING (day) WHERE month = 11$$, 'scanned producers');
SELECT compare(:'ctes' || $$SELECT id FROM s JOIN calendar USING (day) WHERE month = 2
                            UNION ALL SELECT id FROM s WHERE day = '2024-12-24'$$, 'scanned');
SELECT compare(:'ctes' || $$SELECT id FROM s WHERE day = '2024-12-24' UNION ALL SELECT count(*) FROM s$$, 'scanned');
SELECT compare(:'ctes' || $$SELECT id FROM s WHERE day = '2024-12-24'
                            UNION ALL SELECT id FROM (SELECT * FROM s ORDER BY id LIMIT 5) l WHERE day = '2024-12-24'$$, 'scanned');

-- Not the keys of a build with effects, which the join would skip for lack of a probe row.
CREATE TEMP SEQUENCE builds;
SET enable_mergejoin = off;
SET enable_nestloop = off;
WITH s AS (SELECT * FROM sales)
SELECT count(n) FROM s JOIN (SELECT day + 1000 AS day, nextval('builds') AS n FROM calendar) c USING (day)
UNION ALL SELECT count(*) FROM s WHERE day = '2031-01-01';
SELECT last_value FROM builds;
RESET enable_mergejoin;
RESET enable_nestloop;

-- A period above a window, as far as its frame allows.
CREATE FUNCTION pg_temp.period(call text, period text) RETURNS text LANGUAGE sql
RETURN compare(format('SELECT * FROM (SELECT id, day, %s FROM sales) w WHERE %s', call, period), 'scanned');
\set june 'day >= ''2024-06-01'' AND day < ''2024-06-08'''
SELECT pg_temp.period($$sum(amount) OVER (PARTITION BY shop ORDER BY day RANGE interval '2 days' PRECEDING)$$, :'june');
SELECT pg_temp.period($$count(*) OVER (ORDER BY day DESC RANGE interval '1 month' PRECEDING)$$, :'june');
SELECT pg_temp.period($$amount - lag(amount) OVER (ORDER BY day, id)$$, :'june');
SELECT pg_temp.period($$lead(amount, 2) OVER (ORDER BY day, id)$$, :'june');
SELECT pg_temp.period($$rank() OVER (ORDER BY day DESC)$$, :'june');
SELECT pg_temp.period($$sum(amount) OVER (ORDER BY day, id ROWS BETWEEN 3 PRECEDING AND 3 FOLLOWING)$$, :'june');
SELECT pg_temp.period($$lag(amount, -200) OVER (ORDER BY day, id)$$, :'june');
SELECT pg_temp.period($$percent_rank() OVER (ORDER BY day)$$, :'june');
SELECT pg_temp.period($$lag(amount) OVER (ORDER BY amount, id)$$, :'june');
CREATE TABLE gauge (seen timestamp, level int) PARTITION BY RANGE (seen);
CALL range_partitions('gauge', months());
CREATE TABLE gauge_default PARTITION OF gauge DEFAULT;
INSERT INTO gauge SELECT day + id % 80 * interval '18 min', amount FROM sales UNION ALL SELECT NULL, 5;
ANALYZE gauge;
SELECT compare($$SELECT * FROM (SELECT seen, rank() OVER (PARTITION BY date_trunc('week', seen) ORDER BY level) FROM gauge) w
                 WHERE seen >= '2024-06-01' AND seen < '2024-06-02'$$, 'scanned');
-- Rows without a value come first here, and count.
SELECT compare($$SELECT * FROM (SELECT seen, sum(level) OVER (ORDER BY seen NULLS FIRST) FROM gauge) w
                 WHERE seen < '2024-01-02'$$, 'scanned');
-- Adding months keeps neither the order of times nor, with days taken off, the direction.
SELECT compare($$SELECT * FROM (SELECT seen, count(*) OVER (ORDER BY seen RANGE BETWEEN CURRENT ROW AND '1 month' FOLLOWING) FROM gauge) w
                 WHERE seen >= '2024-05-31' AND seen < '2024-06-01'$$, 'scanned');
SELECT pg_temp.period($$count(*) OVER (ORDER BY day RANGE BETWEEN '1 month -30 days' FOLLOWING AND UNBOUNDED FOLLOWING)$$,
                      $$day >= '2024-02-01'$$);
-- The period may be stated in days.
SELECT compare(format('SELECT * FROM (SELECT seen, %s FROM gauge) w WHERE %s', call, period), 'scanned')
FROM unnest(ARRAY[$$sum(level) OVER (ORDER BY seen RANGE '3 days' PRECEDING)$$,
                  $$sum(level) OVER (ORDER BY seen DESC RANGE '3 days' PRECEDING)$$,
                  $$sum(level) OVER (ORDER BY seen NULLS FIRST)$$]) call,
     unnest(ARRAY[$$seen::date = '2024-06-01'$$, $$date_trunc('day', seen) = '2024-06-01'$$]) period;
-- The order may come from below a grouping or another window.
SET enable_hashagg = off;
SELECT compare(format($$SELECT * FROM (SELECT day, %s FROM (SELECT day, sum(amount) AS total FROM sales GROUP BY day) d) w
                        WHERE day BETWEEN '2024-06-01' AND '2024-06-20'$$, call), 'scanned')
FROM unnest(ARRAY[$$sum(total) OVER (ORDER BY day RANGE '6 days' PRECEDING)$$, 'lag(total) OVER (ORDER BY day)',
                  'lag(total) OVER (ORDER BY day DESC)',
                  'lag(total) OVER (ORDER BY day), sum(total) OVER (ORDER BY day ROWS 2 PRECEDING)']) call;
RESET enable_hashagg;
-- Or from an index, in either direction.
CREATE INDEX ON gauge (seen DESC);
SET enable_sort = off;
SELECT compare(format($$SELECT * FROM (SELECT seen, count(%s) OVER (ORDER BY seen %s) FROM %s) w
                        WHERE seen BETWEEN '2024-06-10' AND '2024-06-11'$$, argument, direction, source), 'index scanned')
FROM unnest('{*,level}'::text[]) argument, unnest('{ASC,DESC}'::text[]) direction,
     unnest(ARRAY['gauge_6', $$gauge WHERE seen >= '2024-02-01' AND seen < '2024-12-01'$$]) source;

-- Under x = y, rows sorted by "y, x DESC" come in ascending order of x.
CREATE TABLE twins (x int, y int) PARTITION BY RANGE (x);
CALL range_partitions('twins', ARRAY[0, 100, 200, 300]);
INSERT INTO twins SELECT i, i FROM generate_series(0, 299) i;
ANALYZE twins;
SET pg_dpp.force = on;
\set numbered 'SELECT * FROM (SELECT *, row_number() OVER (ORDER BY x %s) FROM %s WHERE %s) w WHERE x > 297'
SELECT compare(format(:'numbered', '', '(SELECT * FROM twins ORDER BY y, x DESC OFFSET 0) t', 'x = y'));
SELECT compare(format(:'numbered', '', '(TABLE twins UNION ALL TABLE twins ORDER BY y, x DESC) t', 'x = y'));
CREATE INDEX twins_order ON twins (y, x DESC);
SELECT compare(format(:'numbered', '', 'twins', 'x = y'));
DROP INDEX twins_order;
CREATE INDEX ON twins (y, x);
SELECT compare(format(:'numbered', 'DESC', 'twins', 'y = 298'));
RESET enable_sort;
RESET pg_dpp.force;
DROP TABLE gauge, twins;

-- The merged key of a full join.
SELECT compare($$SELECT * FROM (SELECT day, sum(amount) FROM sales WHERE shop = 1 AND amount < 500 GROUP BY 1) a
                 FULL JOIN (SELECT day, max(amount) FROM sales WHERE shop = 2 AND amount < 500 GROUP BY 1) b USING (day)
                 JOIN calendar USING (day) WHERE month = 5$$, 'Full_Join scanned');
SELECT compare(format($$SELECT * FROM (SELECT day, sum(amount) FROM sales WHERE shop = 1 AND amount < 500 GROUP BY 1) a
                        FULL JOIN (SELECT day, max(amount) FROM sales WHERE shop = 2 AND amount < 500 GROUP BY 1) b USING (day)
                        WHERE %s$$, condition), 'Full_Join scanned')
FROM unnest(ARRAY[$$day >= '2024-12-01'$$, $$day >= '2024-12-01' OR a.day IS NULL$$,
                  $$coalesce(a.day, '2024-12-01') >= '2024-12-01'$$]) condition;
-- The other side can fail, but it runs in any case.
SELECT compare($$SELECT * FROM (SELECT day, sum(amount) FROM sales WHERE shop = 1 GROUP BY 1) a
                 FULL JOIN (SELECT day, sum(1000 / (month + 1)::numeric) AS ratio FROM calendar GROUP BY 1) b USING (day)
                 JOIN calendar USING (day) WHERE month = 5$$, 'Full_Join scanned');
-- Not together with another column, which is NULL where a partner has been removed.
SELECT compare($$SELECT count(*) FILTER (WHERE day = '2024-03-03' OR s.day IS NULL) FROM sales s FULL JOIN calendar USING (day)$$,
               'Full_Join scanned');

-- A key is not computed from a parameter that its subquery sets.
SELECT compare($$SELECT id FROM sales s WHERE id % 80 = 0 AND EXISTS (
                   SELECT FROM shops h, LATERAL (SELECT FROM calendar c WHERE c.day = s.day + h.shop AND holiday OFFSET 0) c
                   WHERE region = 9 OFFSET 0)$$, 'scanned');
SELECT compare($$SELECT id FROM sales s WHERE id % 80 = 0 AND EXISTS (
                   SELECT FROM calendar c WHERE c.day = s.day + (SELECT s.id / 800) AND holiday OFFSET 0)$$, 'scanned');

-- Aggregates that each take only some rows.
SELECT compare($$SELECT count(*) FILTER (WHERE day >= '2024-12-01'), sum(CASE WHEN day < '2024-02-01' THEN amount END) FROM sales$$, 'scanned');
SELECT compare($$SELECT count(*) FILTER (WHERE day >= '2024-12-01'), sum(CASE WHEN day < '2024-02-01' THEN amount ELSE 0 END) FROM sales$$, 'scanned');
SELECT compare($$SELECT count(DISTINCT CASE WHEN day < '2024-02-01' THEN shop END), max(id) FILTER (WHERE day >= '2024-12-01') FROM sales$$, 'scanned');
SELECT compare($$SELECT cardinality(array_agg(CASE WHEN day < '2024-02-01' THEN amount END)) FROM sales$$, 'scanned');
SELECT compare($$SELECT shop, count(*) FILTER (WHERE day > '2025-01-01') FROM sales GROUP BY shop$$, 'scanned');

-- Partitions that are aggregated one by one.
SET enable_partitionwise_aggregate = on;
SET regress.since = '2024-12-05';
SELECT compare($$SELECT count(*) FROM sales WHERE day >= current_setting('regress.since')::date$$, '');
SELECT sum((c -> 'Partitions Skipped')::int) AS skipped
FROM having_key(plan_of($$SELECT count(*) FROM sales WHERE day >= current_setting('regress.since')::date$$), 'Partitions Skipped') c;
SELECT compare($$SELECT max(day) FROM sales WHERE shop = 4$$, 'scanned');

-- An equality that only hashes says nothing of a period.
BEGIN;
CREATE FUNCTION low_bits_equal(int, int) RETURNS boolean IMMUTABLE STRICT LANGUAGE internal AS 'int2eq';
CREATE FUNCTION low_bits_hash(int) RETURNS int IMMUTABLE STRICT LANGUAGE internal AS 'hashint2';
CREATE OPERATOR |=| (LEFTARG = int, RIGHTARG = int, FUNCTION = low_bits_equal, HASHES, COMMUTATOR = |=|);
CREATE OPERATOR CLASS low_bits FOR TYPE int USING hash AS OPERATOR 1 |=|, FUNCTION 1 low_bits_hash(int);
SELECT compare($$SELECT * FROM (SELECT id, lead(amount) OVER (ORDER BY id) FROM sales) s WHERE id |=| 65540$$, '');
ROLLBACK;

-- A user's order may share its "=" with the default one, and make a later sort key needless.
BEGIN;
CREATE OPERATOR <<< (LEFTARG = int, RIGHTARG = int, FUNCTION = int4gt);
CREATE FUNCTION backwards(int, int) RETURNS int IMMUTABLE STRICT LANGUAGE sql AS 'SELECT btint4cmp($2, $1)';
CREATE OPERATOR CLASS backwards FOR TYPE int USING btree AS OPERATOR 1 <<<, OPERATOR 3 =, FUNCTION 1 backwards(int, int);
CREATE TABLE twins AS SELECT n AS x, n AS z FROM generate_series(1, 20000) n;
ANALYZE twins;
SELECT * FROM (SELECT x, z, row_number() OVER (ORDER BY x USING <<<) FROM (TABLE twins ORDER BY z USING <<<, x OFFSET 0) t WHERE x = z) w WHERE x < 3;
ROLLBACK;
