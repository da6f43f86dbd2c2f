-- The ways that keys travel from a join to a scan.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;

CREATE TABLE refunds (LIKE sales) PARTITION BY RANGE (day);
CALL range_partitions('refunds', months());
INSERT INTO refunds SELECT * FROM sales WHERE shop < 4;
CREATE TABLE seasons AS SELECT month, month % 12 / 3 AS season FROM generate_series(1, 12) month;
ANALYZE refunds, seasons;

-- Along equalities: a snowflake, two facts that share a dimension, a header and its lines.
SELECT compare($$SELECT id FROM sales JOIN calendar USING (day) JOIN seasons USING (month) WHERE season = 2$$, 'scanned');
SELECT compare($$SELECT id FROM sales JOIN refunds USING (id, day) JOIN calendar USING (day) WHERE holiday$$, 'scanned');
SELECT compare($$SELECT id FROM sales s JOIN refunds r USING (id, day)
                 WHERE r.day BETWEEN '2024-03-20' AND '2024-04-10'$$, 'scanned');
SELECT compare($$SELECT s.id, r.amount FROM sales s JOIN calendar c USING (day)
                 LEFT JOIN refunds r ON r.id = s.id AND r.day = s.day WHERE holiday$$, 'scanned');

-- Removing rows from the nullable side would make up rows that pass.
SELECT compare($$SELECT count(*) FROM sales s LEFT JOIN refunds r USING (id)
                 JOIN calendar c ON c.day = coalesce(r.day, '2024-07-04') WHERE holiday$$, 'scanned');

-- Joins a subquery with three holidays, which lie in three of each table's twelve partitions.
CREATE FUNCTION pg_temp.below(subquery text) RETURNS text LANGUAGE sql
RETURN compare(format('SELECT s.* FROM (%s) s JOIN calendar USING (day) WHERE holiday', subquery), 'scanned');

-- Below a grouping, on its columns.
SELECT pg_temp.below('SELECT day, sum(amount) FROM sales GROUP BY day');
SELECT pg_temp.below('SELECT day, shop, count(*) FROM sales GROUP BY shop, day HAVING sum(amount) > 900');
SELECT pg_temp.below('SELECT DISTINCT day, shop FROM sales');
SELECT pg_temp.below('SELECT DISTINCT ON (day) day, id FROM sales ORDER BY day, amount, id');
SELECT pg_temp.below('SELECT day, rank() OVER (PARTITION BY day ORDER BY amount) FROM sales');
SET enable_hashagg = off;
SELECT pg_temp.below('SELECT day, sum(amount) FROM sales GROUP BY day');
RESET enable_hashagg;

-- If something could fail on a part of a group, only partitions that hold whole groups are skipped.
SELECT pg_temp.below('SELECT day, round(avg(amount), 2) FROM sales GROUP BY day');
SELECT pg_temp.below('SELECT day, count(*) FILTER (WHERE shop::text LIKE ''1%'') FROM sales GROUP BY day');
SELECT pg_temp.below('SELECT day FROM sales GROUP BY day HAVING 1 / (count(*) / 80) = 1');
SELECT pg_temp.below('SELECT day, amount / sum(amount + 1) OVER (PARTITION BY day) AS part FROM refunds');
SELECT pg_temp.below('SELECT * FROM (SELECT day, row_number() OVER (PARTITION BY day ORDER BY id) AS n FROM refunds) r WHERE n <= 3');
SELECT pg_temp.below('SELECT day, 1 / (count(*) / 88) AS one FROM (TABLE sales UNION ALL TABLE refunds) u GROUP BY day');
SELECT compare($$SELECT * FROM (SELECT shop, 1 / (count(*) / 732) AS one FROM sales GROUP BY shop) s JOIN shops USING (shop)
                 WHERE region = 1$$, 'scanned rows');

-- Nor may a filter make up NULLs on which something fails: an aggregate, a lateral call, another join condition.
SET join_collapse_limit = 1;
CREATE TABLE parts (id int, k int, x int) PARTITION BY RANGE (k);
CALL range_partitions('parts', ARRAY[0, 10, 20, 30, 40]);
INSERT INTO parts SELECT i, i % 40, i % 7 + 1 FROM generate_series(0, 3999) i;
CREATE TABLE kinds AS SELECT k, k / 10 AS g, k % 3 AS y FROM generate_series(0, 39) k;
ANALYZE parts, kinds;
SELECT compare($$SELECT length(j::text) FROM (SELECT p.k, json_object_agg(id, a) AS j FROM generate_series(0, 39) a
                 LEFT JOIN parts p ON p.k = a GROUP BY p.k) s JOIN kinds USING (k) WHERE g = 1$$, '');
SELECT compare($$SELECT count(*) FROM generate_series(0, 39) a LEFT JOIN parts p ON p.k = a AND id < 40
                 CROSS JOIN LATERAL generate_series(1, 10, coalesce(x, 0)) z JOIN kinds d ON d.k = a WHERE g = 1$$, '');
SELECT compare($$SELECT count(*) FROM (SELECT a, count(id) AS n FROM generate_series(0, 39) a LEFT JOIN parts ON k = a GROUP BY a) s
                 JOIN kinds ON k = a AND y = 200 / n WHERE g = 1$$, '');
SELECT compare($$SELECT count(*) FROM generate_series(0, 39) a LEFT JOIN parts p ON p.k = a
                 JOIN kinds d ON d.k = a AND y = 2 / coalesce(x, 0) WHERE g = 1$$, '');
DROP TABLE parts, kinds;
RESET join_collapse_limit;

-- Never on other columns, nor below a LIMIT.
SELECT pg_temp.below('SELECT max(day) - 6 AS day, count(*) FROM refunds GROUP BY shop');
SELECT pg_temp.below('SELECT DISTINCT ON (amount) day, id FROM refunds ORDER BY amount, id DESC');
SELECT pg_temp.below('SELECT day, rank() OVER (PARTITION BY shop ORDER BY day) FROM refunds');
SELECT pg_temp.below('SELECT day, count(*) OVER (PARTITION BY day) AS a, count(*) OVER () AS b FROM refunds');
SELECT pg_temp.below('SELECT day FROM refunds ORDER BY id OFFSET 1000');
SELECT pg_temp.below('SELECT coalesce(day, ''2024-07-04'') AS day, count(*) FROM refunds GROUP BY ROLLUP (refunds.day)');

-- Through set operations.
SELECT pg_temp.below('SELECT day, shop FROM sales UNION SELECT day, shop + 50 FROM refunds');
SELECT pg_temp.below('SELECT day, shop FROM sales INTERSECT SELECT day, shop FROM refunds');
SELECT pg_temp.below('SELECT day, shop FROM sales EXCEPT SELECT day, shop FROM refunds');
SELECT pg_temp.below('SELECT day, shop FROM sales EXCEPT ALL SELECT day, shop FROM refunds WHERE amount < 500');

-- Into a CTE, if all of its readers agree.
SELECT compare($$WITH daily AS MATERIALIZED (SELECT day, sum(amount) FROM sales GROUP BY day)
                 SELECT day, sum FROM daily JOIN calendar USING (day) WHERE holiday$$, 'scanned');
SELECT compare($$WITH daily AS (SELECT day, sum(amount) FROM sales GROUP BY day)
                 SELECT sum FROM daily JOIN calendar USING (day) WHERE month = 2 UNION ALL
                 SELECT sum FROM daily JOIN calendar USING (day) WHERE month = 9$$, 'scanned');
SELECT compare($$WITH daily AS (SELECT day, sum(amount) FROM sales GROUP BY day)
                 SELECT sum - (SELECT min(sum) FROM daily) FROM daily JOIN calendar USING (day) WHERE holiday$$, 'scanned');

-- A chain of joins gets a bounded number of producers and of scans for each table, even when forced.
CREATE TABLE link (k int, v int) PARTITION BY RANGE (k);
CALL range_partitions('link', ARRAY[0, 2000, 4000, 6000]);
INSERT INTO link SELECT i, i FROM generate_series(0, 5999) i;
ANALYZE link;
CREATE FUNCTION pg_temp.chain(length int) RETURNS text LANGUAGE sql
RETURN (SELECT 'SELECT t1.k FROM link t1 ' ||
               string_agg(format('JOIN link t%s ON t%1$s.k = t%s.v', i, i - 1), ' ') || ' WHERE t1.v < 10'
        FROM generate_series(2, length) i);
SET join_collapse_limit = 1;
SELECT n, (SELECT count(*) FROM having_key(plan, 'Filters')) BETWEEN n - 1 AND 3 * n AS producers_are_linear,
       (SELECT count(*) FROM having_key(plan, 'Relation Name')) <= 3 * 3 * n AS scans_are_linear,
       compare(query, '')
FROM unnest(ARRAY[5, 10, 20]) n, pg_temp.chain(n) query, plan_of(query, 'COSTS OFF') plan;
SET pg_dpp.force = off;
SELECT n, (SELECT count(*) FROM having_key(plan, 'Filters')) BETWEEN 1 AND 2 * n AS producers_are_linear,
       (SELECT count(*) FROM having_key(plan, 'Relation Name')) <= 2 * 3 * n AS scans_are_linear
FROM unnest(ARRAY[5, 10, 20]) n, plan_of(pg_temp.chain(n), 'COSTS OFF') plan;

DROP TABLE refunds, seasons, link;

-- The keys of a second fact come from the first one's dimension, though its column is narrower.
CREATE TABLE first_fact (k bigint) PARTITION BY RANGE (k);
CREATE TABLE second_fact (k bigint) PARTITION BY RANGE (k);
CALL range_partitions('first_fact', ARRAY[0, 100, 200, 300, 400]);
CALL range_partitions('second_fact', ARRAY[0, 100, 200, 300, 400]);
INSERT INTO first_fact SELECT i % 400 FROM generate_series(1, 28000) i;
INSERT INTO second_fact SELECT i % 200 * 2 FROM generate_series(1, 28000) i;
CREATE TABLE narrow_keys AS SELECT i AS k, i / 2 AS pair FROM generate_series(0, 399) i;
ANALYZE first_fact, second_fact, narrow_keys;
RESET ALL;
SET enable_nestloop = off;
SET enable_mergejoin = off;
SELECT compare($$SELECT f.k FROM first_fact f JOIN narrow_keys n ON n.k = f.k
                 WHERE pair = 70 AND NOT EXISTS (SELECT FROM second_fact s WHERE s.k = f.k)$$);
DROP TABLE first_fact, second_fact, narrow_keys;
