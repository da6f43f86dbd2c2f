-- Pruning follows from the query, whichever way PostgreSQL joins.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
\set inner 'SELECT id FROM sales JOIN calendar USING (day) WHERE holiday'
\set semi 'SELECT day FROM calendar c WHERE holiday AND EXISTS (SELECT FROM sales s WHERE s.day = c.day AND amount < 9)'
\set anti 'SELECT day FROM calendar c WHERE holiday AND NOT EXISTS (SELECT FROM sales s WHERE s.day = c.day AND amount < 9)'
\set left 'SELECT c.day, id FROM calendar c LEFT JOIN sales s ON s.day = c.day AND amount < 9 WHERE holiday'

-- Merge joins.
SET enable_hashjoin = off;
SET enable_nestloop = off;
SELECT compare(:'inner', 'partitions Merge_Join');
SELECT compare(:'semi', 'partitions Merge_Join');
SELECT compare(:'anti', 'partitions Merge_Join');
SELECT compare(:'left', 'partitions Merge_Join');
SELECT compare($$SELECT count(month) FROM sales s LEFT JOIN calendar c ON s.day = c.day AND holiday$$,
               'partitions Merge_Join');

-- Nested loops.
SET enable_mergejoin = off;
SET enable_nestloop = on;
SELECT compare(:'inner', 'scanned Nested_Loop');
SELECT compare(:'semi', 'scanned Nested_Loop');
SELECT compare(:'anti', 'scanned Nested_Loop');
SELECT compare(:'left', 'scanned Nested_Loop');

-- The large table is outside, and probes the calendar's index.
SELECT compare($$SELECT id FROM sales s JOIN calendar c USING (day) WHERE month IN (3, 4, 9)$$,
               'partitions Nested_Loop Memoize');
RESET enable_hashjoin;
RESET enable_mergejoin;

-- The large table is hashed, since the planner expects few of its rows.
SET enable_mergejoin = off;
SET enable_nestloop = off;
SELECT compare($$SELECT id FROM sales JOIN calendar USING (day) WHERE month IN (3, 4, 5) AND amount % 2 = 0 AND shop % 2 = 0$$,
               'partitions Hash_Join');
RESET enable_mergejoin;
RESET enable_nestloop;

-- Periods: closed, open-ended, empty and NULL.
CREATE TABLE periods (name text, first date, last date, shop int);
INSERT INTO periods VALUES ('sale', '2024-02-10', '2024-03-05', 1), ('sale', '2024-10-01', '2024-10-31', 2),
    ('open', '2024-11-15', NULL, 1), ('empty', '2024-06-10', '2024-05-10', 1), ('unknown', NULL, NULL, 1);
ANALYZE periods;
CREATE FUNCTION pg_temp.during(name text, condition text) RETURNS text LANGUAGE sql
RETURN compare(format('SELECT id FROM sales s JOIN periods p ON %s WHERE name = %L', condition, name), 'scanned');

-- Distant periods stay apart.
SELECT pg_temp.during('sale', 'day BETWEEN first AND last');
SELECT pg_temp.during('sale', 'day >= first AND day < last + 1');
SELECT pg_temp.during('sale', 'day <@ daterange(first, last)');
SELECT pg_temp.during('sale', 'daterange(first, last, ''[]'') @> day');
SELECT pg_temp.during('sale', 'day BETWEEN first AND last AND s.shop = p.shop');
SELECT pg_temp.during('sale', 'day = first OR day = last');
SELECT pg_temp.during('sale', 'day < first');
SELECT pg_temp.during('open', 'day > first');
SELECT pg_temp.during('open', 'day >= first AND (day <= last OR last IS NULL)');
SELECT pg_temp.during('open', 'day BETWEEN first AND coalesce(last, ''infinity'')');
SELECT pg_temp.during('open', 'day <@ daterange(first, last)');
SELECT pg_temp.during('empty', 'day BETWEEN first AND last');
SELECT pg_temp.during('unknown', 'day BETWEEN first AND last');
SELECT pg_temp.during('unknown', 'day <@ daterange(first, last)');

-- Bounds from a one-row table and from a CTE.
SELECT compare($$SELECT id FROM sales, (SELECT max(first) AS since FROM periods) w WHERE day > since$$, 'scanned');
SELECT compare($$WITH w AS MATERIALIZED (SELECT min(first) AS low, min(last) AS high FROM periods)
                 SELECT id FROM sales, w WHERE day BETWEEN low AND high$$, 'scanned');

-- A null-safe join needs the partition of NULLs only if a key is NULL.
CREATE TABLE tagged (tag int) PARTITION BY LIST (tag);
CALL list_partitions('tagged', ARRAY[1, 2, 3, NULL]);
INSERT INTO tagged SELECT nullif(i % 4, 0) FROM generate_series(1, 400) i;
ANALYZE tagged;
SELECT compare($$SELECT tag FROM tagged JOIN (VALUES (1), (NULL)) v (k) ON tag IS NOT DISTINCT FROM k$$, 'scanned');
SELECT compare($$SELECT tag FROM tagged JOIN (VALUES (1), (7)) v (k) ON tag IS NOT DISTINCT FROM k$$, 'scanned');

-- Subqueries that stay subplans.
SELECT compare($$SELECT id FROM sales WHERE day = '2024-05-05' OR day IN (SELECT day FROM calendar WHERE holiday)$$,
               'partitions SubPlan');
SELECT compare($$SELECT id FROM sales s WHERE day IN (SELECT first FROM periods)
                    OR EXISTS (SELECT FROM calendar c WHERE c.day = s.day AND holiday)$$, 'partitions SubPlan');
SELECT compare($$SELECT id FROM sales WHERE amount = 5 OR day IN (SELECT day FROM calendar WHERE holiday)$$,
               'partitions SubPlan');

-- No second run can repeat this one, so the keys come from its hash table, after the first row.
SELECT compare($$SELECT id FROM sales WHERE day = '2024-05-05' OR day IN (SELECT max(day) FROM calendar GROUP BY month / 7)$$,
               'scanned producers');

-- A second run sees the statement's snapshot, and not what the statement has changed.
SELECT compare($$WITH cleared AS (UPDATE calendar SET holiday = false RETURNING day)
                 SELECT id FROM sales WHERE (SELECT count(*) FROM cleared) > 0
                    AND (day = '2024-05-05' OR day IN (SELECT day FROM calendar WHERE holiday))$$, 'partitions producers');

-- A volatile function is called as often as without pg_dpp, on either side of any join.
CREATE SEQUENCE calls;
CREATE FUNCTION pg_temp.count_calls(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN compare(format('CREATE TEMP TABLE counted AS SELECT setval(''calls'', 1) AS start, (SELECT count(*) FROM (%s) q)',
                          query), 'partitions', 'SELECT count, currval(''calls'') FROM counted');
END $$;
\set in_source 'SELECT id FROM sales JOIN calendar USING (day) WHERE holiday AND nextval(''calls'') > month * 0'
\set in_target 'SELECT id FROM sales JOIN calendar USING (day) WHERE holiday AND nextval(''calls'') > id * 0'
SET enable_mergejoin = off;
SET enable_nestloop = off;
SELECT pg_temp.count_calls(:'in_source');
SELECT pg_temp.count_calls(:'in_target');
SET enable_hashjoin = off;
SET enable_nestloop = on;
SELECT pg_temp.count_calls(:'in_source');
SELECT pg_temp.count_calls($$SELECT id FROM sales WHERE day = '2024-05-05'
                             OR day IN (SELECT day FROM calendar WHERE nextval('calls') % 200 = 0)$$);

-- A filter on one input would change how much of the other is read, or how often.
SELECT pg_temp.count_calls($$SELECT n FROM sales_1 s, LATERAL (SELECT n FROM (SELECT nextval('calls') + s.id AS n OFFSET 0) v, shops
                             WHERE shops.shop = s.shop AND region = 1 OFFSET 0) l WHERE id < 200$$);
SELECT pg_temp.count_calls($$SELECT id FROM sales_1 s JOIN shops h ON nextval('calls') + id > h.shop AND h.shop + 1 + 1 + 1 + 1 = s.shop
                             WHERE id < 200 AND h.shop = 15$$);
SET join_collapse_limit = 1;
\set no_match 'SELECT id FROM sales_1 JOIN calendar USING (day) JOIN (SELECT -shop FROM shops OFFSET 0) v (month) USING (month) WHERE nextval(''calls'') > id * 0'
SELECT pg_temp.count_calls(:'no_match');
SET enable_hashjoin = on;
SET enable_nestloop = off;
SELECT pg_temp.count_calls(:'no_match');
SELECT pg_temp.count_calls($$SELECT id FROM sales_1 JOIN shops ON id = -1 - shops.shop WHERE nextval('calls') > id * 0$$);
SELECT pg_temp.count_calls($$SELECT id FROM sales_1 JOIN (SELECT day FROM calendar WHERE month = 3) c USING (day)
                             WHERE nextval('calls') > id * 0$$);
RESET join_collapse_limit;

-- A side of which the join needs only the first rows is not read to its end, where it may fail or never arrive.
SET enable_nestloop = on;
SELECT compare($$WITH RECURSIVE r (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r)
                 SELECT count(*) FROM tagged WHERE tag > 0 AND EXISTS (SELECT FROM r, shops WHERE n + shop >= tag AND shop = 5)$$, '');
SELECT compare($$SELECT count(*) FROM tagged WHERE tag > 0 AND EXISTS (
                     SELECT FROM (SELECT shop FROM shops UNION ALL SELECT month + 50 FROM calendar) u
                     WHERE 200 / (62 - shop) > 0 AND shop + 100 >= tag)$$, '');
SET enable_hashjoin = off;
SET enable_nestloop = off;
SET enable_mergejoin = on;
SELECT compare($$SELECT sum(z) FROM (SELECT shop, 100 / (39 - shop) AS z FROM (SELECT * FROM shops ORDER BY shop OFFSET 0) s) s
                 JOIN (SELECT * FROM tagged WHERE tag < 3) t ON tag = shop WHERE z > 0$$, '');

DROP TABLE periods, tagged;
DROP SEQUENCE calls;

-- The undone UPDATE has doubled the calendar's pages, which would spend the budgets of later tests.
VACUUM FULL calendar;
VACUUM ANALYZE calendar;
