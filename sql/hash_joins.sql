-- Hash joins hand the keys of their build side to the scans on their probe side.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;

-- Inner and semi joins, and outer joins that do not preserve the probe side.
SELECT compare($$SELECT id FROM sales JOIN calendar USING (day) WHERE month = 3$$);
SELECT compare($$SELECT id FROM sales WHERE day IN (SELECT day FROM calendar WHERE month IN (3, 4))$$);
SELECT compare($$SELECT id FROM sales s WHERE EXISTS (SELECT FROM calendar c WHERE c.day = s.day AND month = 3)$$);
SELECT compare($$SELECT c.day, id FROM calendar c LEFT JOIN sales s ON s.day = c.day AND amount < 5
                 WHERE month = 3$$, 'partitions Right_Join');
SELECT compare($$SELECT day FROM calendar c
                 WHERE month = 3 AND NOT EXISTS (SELECT FROM sales s WHERE s.day = c.day AND amount < 5)$$);

-- Rows that are kept without a match must all be read.
SELECT compare($$SELECT count(*), count(month) AS matched
                 FROM sales s LEFT JOIN calendar c ON c.day = s.day AND month = 3$$);
SELECT compare($$SELECT count(*) FROM sales FULL JOIN (SELECT day FROM calendar WHERE month = 3) c USING (day)$$);
SELECT compare($$SELECT count(*) FROM sales s
                 WHERE NOT EXISTS (SELECT FROM calendar c WHERE c.day = s.day AND month = 3)$$);
SELECT compare($$SELECT count(*) FROM sales WHERE day NOT IN (SELECT day FROM calendar WHERE month = 3)$$);

-- Scattered keys prune as a set: the lowest is in the first partition, and the highest in the last.
SELECT compare($$SELECT id FROM sales JOIN calendar USING (day) WHERE holiday$$);

-- No key, and keys that no partition takes.
SELECT compare($$SELECT id FROM sales JOIN calendar USING (day) WHERE month = 13$$, 'scanned');
SELECT compare($$SELECT id FROM sales JOIN (VALUES (date '2023-12-31'), ('2025-01-01'), (NULL)) v (day) USING (day)$$);

-- Keys on both sides of a bound.
SELECT compare($$SELECT id FROM sales JOIN (VALUES (date '2024-02-29'), ('2024-03-01')) v (day) USING (day)$$);

-- Keys from an aggregate and from a recursive query.
SELECT compare($$SELECT id FROM sales
                 JOIN (SELECT max(day) AS day FROM calendar WHERE month < 3 GROUP BY month) c USING (day)$$);
SELECT compare($$WITH RECURSIVE r (day) AS (SELECT date '2024-01-15' UNION SELECT day + 100 FROM r WHERE day < '2024-07-01')
                 SELECT id FROM sales JOIN r USING (day)$$);

-- Keys from a function, which is called only after the first partition has given a row.
SELECT compare($$SELECT id FROM sales JOIN unnest('{2024-01-02, 2024-09-09}'::date[]) day USING (day)$$);

-- Filters pass through other joins, and combine.
SELECT compare($$SELECT id FROM sales JOIN shops USING (shop) JOIN calendar USING (day)
                 WHERE region = 2 AND month = 3$$, 'partitions rows');
SELECT compare($$SELECT id FROM sales WHERE day IN (SELECT day FROM calendar WHERE month <= 7)
                                        AND day IN (SELECT day FROM calendar WHERE month >= 6)$$);

-- Views and UNION ALL.
CREATE VIEW priced AS SELECT id, day AS sold, amount * 2 AS price FROM sales WHERE shop < 10;
SELECT compare($$SELECT id, price FROM priced JOIN calendar ON day = sold WHERE month = 3$$);
SELECT compare($$SELECT id FROM (SELECT id, day FROM sales UNION ALL SELECT -id, day FROM sales) s
                 JOIN calendar USING (day) WHERE month = 3$$, 'scanned');
SELECT compare($$SELECT id FROM (SELECT id, sold FROM priced UNION ALL SELECT 0, date '2024-03-03') s
                 JOIN calendar ON day = sold WHERE month = 3$$, 'scanned');
DROP VIEW priced;

-- The server prunes first: when it plans, and when it starts the plan.
SELECT compare($$SELECT id FROM sales s JOIN calendar USING (day) WHERE holiday AND s.day >= '2024-07-01'$$);
SET regress.since = '2024-07-01';
SELECT compare($$SELECT id FROM sales s JOIN calendar USING (day)
                 WHERE holiday AND s.day >= current_setting('regress.since')::date$$, 'partitions scanned');
SELECT compare($$SELECT id FROM sales s JOIN calendar USING (day)
                 WHERE holiday AND s.day >= (SELECT date '2024-07-01')$$, 'scanned');

-- A hash table of several batches.
SET work_mem = '64kB';
SELECT compare($$SELECT count(*), sum(a.amount) FROM sales a JOIN sales b USING (id, day)
                 WHERE b.id < 7000$$, 'partitions');
RESET work_mem;

-- LIMIT stops the scan early.
SELECT compare($$SELECT month FROM sales JOIN calendar USING (day) WHERE month IN (3, 9) LIMIT 5$$, 'scanned');
SELECT compare($$SELECT month FROM sales JOIN calendar USING (day) WHERE month = 3 LIMIT 0$$, 'scanned');

-- Any kind of scan under the Append, and a Merge Append.
BEGIN;
CREATE INDEX ON sales (amount, day);
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SELECT compare($$SELECT id FROM sales JOIN calendar USING (day) WHERE holiday AND amount < 300$$,
               'partitions Index_Scan');
SELECT compare($$SELECT amount FROM sales JOIN calendar USING (day) WHERE holiday AND amount < 300$$,
               'partitions Index_Only_Scan');
SELECT compare($$SELECT amount FROM (SELECT amount, day FROM sales ORDER BY amount) s JOIN calendar USING (day)
                 WHERE holiday$$, 'partitions Merge_Append');
SET LOCAL enable_bitmapscan = on;
SET LOCAL enable_indexscan = off;
SELECT compare($$SELECT id FROM sales JOIN calendar USING (day) WHERE holiday AND amount < 300$$,
               'partitions Bitmap_Heap_Scan');
ROLLBACK;
SELECT compare($$SELECT id FROM sales TABLESAMPLE BERNOULLI (50) REPEATABLE (1) JOIN calendar USING (day)
                 WHERE holiday$$, 'partitions Sample_Scan') ~ '^same rows .*, pruned 9 of 12, with Sample Scan$';
