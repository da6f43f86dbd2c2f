-- What runs, and when: nothing that can fail or has effects starts where PostgreSQL would not start it.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;

CREATE TABLE imports AS SELECT * FROM (VALUES ('2024-07-04', 1), ('n/a', 0)) v (day, valid);
ANALYZE imports;

-- A hash join builds first if its last run had a probe row, so the run for a row without a partner matters.
CREATE TABLE rounds AS SELECT 1 AS k UNION ALL SELECT 2 UNION ALL SELECT 1 FROM generate_series(1, 300);
CREATE TABLE second_round AS SELECT 2 AS k;
CREATE TABLE scores AS SELECT k, 2 - k AS divisor, j FROM generate_series(1, 2) k, generate_series(1, 200) j;
CREATE TABLE bonuses AS SELECT 9 AS k, 1 AS j;
ANALYZE rounds, second_round, scores, bonuses;
SELECT compare($$SELECT k FROM rounds r JOIN second_round USING (k)
                 WHERE NOT EXISTS (SELECT FROM scores s JOIN bonuses b USING (j)
                                   WHERE s.k = r.k AND divisor / divisor >= divisor AND b.k < r.k OFFSET 0)$$, 'Hash_Join');
DROP TABLE rounds, second_round, scores, bonuses;

-- A hash join with an empty probe side builds nothing, so neither a key, a condition nor a subquery fails.
\set nothing 'SELECT id FROM sales s JOIN imports i ON s.amount + 1 < 0 AND '
SELECT compare(:'nothing' || 's.day = i.day::date', 'Hash_Join');
SELECT compare(:'nothing' || 's.shop = i.valid AND 1 / i.valid = 1', 'Hash_Join');
SELECT compare(:'nothing' || 's.shop = i.valid AND i.valid < (SELECT shop FROM shops)', 'Hash_Join');
SELECT compare(:'nothing' || 's.shop = i.valid AND i.valid < (SELECT max(1 / shop) FROM shops)', 'Hash_Join');
CREATE SEQUENCE tickets;
SELECT compare(:'nothing' || $$s.shop = i.valid AND i.valid < (SELECT nextval('tickets'))$$, 'Hash_Join');
SELECT is_called FROM tickets;
SELECT compare($$SELECT id FROM sales s JOIN (SELECT day, row_number() OVER (ORDER BY day) AS n FROM calendar) c USING (day)
                 WHERE s.amount + 1 < 0 AND n <= current_setting('regress.unset')::int8$$, 'Hash_Join');

-- Each partition's partial index spares it another of a view's conditions.  One of them can fail.
CREATE TABLE halves (k int, a int, b int) PARTITION BY LIST (k);
CREATE TABLE halves_1 PARTITION OF halves FOR VALUES IN (1);
CREATE TABLE halves_2 PARTITION OF halves FOR VALUES IN (2);
CREATE INDEX ON halves_1 (k) WHERE 1 / b > 0;
CREATE INDEX ON halves_2 (k) WHERE a > 0;
INSERT INTO halves VALUES (1, 1, 1), (2, 1, 0);
INSERT INTO halves SELECT 1 + i % 2, 0, 2 FROM generate_series(1, 10000) i;
ANALYZE halves;
CREATE VIEW positive AS SELECT k FROM halves WHERE a > 0 AND 1 / b > 0;
SELECT compare('SELECT id FROM sales JOIN (TABLE positive LIMIT 5) p ON k = shop WHERE amount + 1 < 0', 'Hash_Join Index_Scan');
DROP VIEW positive;
DROP TABLE halves;

-- An aggregate can sort by a user's operator class.
CREATE FUNCTION picky(a int, b int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1 / (a - b); END';
CREATE OPERATOR <<< (LEFTARG = int, RIGHTARG = int, FUNCTION = int4lt);
CREATE OPERATOR CLASS picky_ops FOR TYPE int USING btree AS OPERATOR 1 <<<, OPERATOR 3 =, FUNCTION 1 picky(int, int);
SELECT compare($$SELECT * FROM sales JOIN (SELECT count(month ORDER BY month USING <<<) AS n, min(DISTINCT day) AS a, max(DISTINCT day) AS b
                                            FROM calendar) c ON n = id
                 WHERE amount + 1 < 0$$, 'Hash_Join');
DROP OPERATOR FAMILY picky_ops USING btree;
DROP OPERATOR <<< (int, int);

-- A row comparison takes the class in which ">" comes first, and a long list is hashed by its operator's.
CREATE TABLE few_days AS SELECT date '2024-01-01' + n AS day, n FROM generate_series(1, 20) n;
ANALYZE few_days;
SET pg_dpp.force = off;
CREATE OPERATOR CLASS picky_ops FOR TYPE int USING btree AS OPERATOR 1 >, OPERATOR 3 =, FUNCTION 1 picky(int, int);
SELECT compare('SELECT id FROM sales JOIN few_days USING (day) WHERE amount % 2 + amount % 3 > 7 AND (n, n) > (11, 5)', 'Hash_Join');
DROP OPERATOR FAMILY picky_ops USING btree;
CREATE FUNCTION picky(a int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1 / (a - 11); END';
CREATE OPERATOR === (LEFTARG = int, RIGHTARG = int, FUNCTION = int4eq, HASHES);
CREATE OPERATOR !== (LEFTARG = int, RIGHTARG = int, FUNCTION = int4ne, NEGATOR = ===);
CREATE OPERATOR CLASS picky_ops FOR TYPE int USING hash AS OPERATOR 1 ===, FUNCTION 1 picky(int);
SELECT compare(format($$SELECT id FROM sales JOIN few_days USING (day)
                        WHERE amount %% 2 + amount %% 3 > 7 AND n %s ('{1,2,3,4,5,6,7,8,9}')$$, test), 'Hash_Join')
FROM unnest(ARRAY['=== ANY', '!== ALL']) test;
DROP OPERATOR FAMILY picky_ops USING hash;
DROP OPERATOR === (int, int), !== (int, int);
DROP FUNCTION picky(int), picky(int, int);
DROP TABLE few_days;
SET pg_dpp.force = on;

-- Or by strings of no collation.
SELECT compare(format($$SELECT * FROM sales JOIN (SELECT count(%s) AS n, min(DISTINCT day) AS a, max(DISTINCT day) AS b
                                                  FROM (SELECT day, 'x' AS mark, name FROM (SELECT day, month::text COLLATE "C" AS name FROM calendar) c UNION ALL
                                                        SELECT day, 'y', name FROM (SELECT day, 'z' COLLATE "POSIX" AS name FROM calendar) p) u) c ON n = id
                        WHERE amount + 1 < 0$$, argument), 'Hash_Join')
FROM unnest(ARRAY['mark ORDER BY name', 'DISTINCT ARRAY[name]']) argument;

-- With an empty build it reads one probe row.  A shared CTE is not made to look for another.
CREATE FUNCTION pg_temp.never(int) RETURNS boolean LANGUAGE plpgsql STABLE AS 'BEGIN RETURN false; END';
SELECT compare($$WITH s AS (SELECT * FROM sales WHERE 1 / (id - 19520) < 5)
                 SELECT id FROM s JOIN calendar USING (day) WHERE pg_temp.never(month) AND month = 9 UNION ALL
                 SELECT id FROM s JOIN calendar USING (day) WHERE pg_temp.never(month) AND month = 10$$, 'Hash_Join');

-- The filter of such a build comes after the first probe row, and spares the other partitions.
SELECT compare($$SELECT id FROM sales s JOIN imports i ON s.day = i.day::date WHERE valid = 1$$, 'scanned producers');
-- It does so in every run, and is not that of the run before.
SELECT compare($$SELECT m, (SELECT count(*) FROM sales JOIN calendar USING (day) WHERE month + 0 = m AND 366 / month > 0)
                 FROM (VALUES (7), (1), (12), (1)) v (m)$$, 'producers');

-- Workers get a filter only when they start.  A look at the first probe row shows that the build is sure to run.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
\set days 'WITH RECURSIVE days (day, n) AS (SELECT date ''2024-07-04'', 2 UNION ALL SELECT day + 1, n - 1 FROM days WHERE '
SELECT compare(:'days' || 'n > 0) SELECT id FROM sales JOIN days USING (day)', 'Gather partitions producers');
SELECT compare(:'days' || '1 / n < 5) SELECT id FROM sales JOIN days USING (day) WHERE amount < 0', 'Gather partitions');

-- A partial index that only the join makes usable returns fewer rows than that look would find.
CREATE TABLE undated AS SELECT id, CASE WHEN id % 2 = 0 THEN day END AS day FROM sales WHERE id < 5000;
CREATE INDEX ON undated (id) WHERE day IS NOT NULL;
ANALYZE undated;
DELETE FROM undated WHERE day IS NOT NULL;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET min_parallel_index_scan_size = 0;
SELECT compare(:'days' || '1 / n < 5) SELECT id FROM undated JOIN days USING (day)', 'Gather Index_Scan');
RESET enable_seqscan;
RESET enable_bitmapscan;
DROP TABLE undated;

-- A key that is parallel restricted stays in the leader.
SET parallel_leader_participation = off;
SELECT set_config('regress.pid', pg_backend_pid()::text, false) IS NOT NULL;
SELECT compare($$SELECT id FROM sales s JOIN calendar c
                 ON c.day = CASE WHEN pg_backend_pid() = current_setting('regress.pid')::int THEN s.day ELSE s.day + 400 END
                 WHERE holiday$$, 'Gather');
RESET parallel_leader_participation;
RESET max_parallel_workers_per_gather;

-- A user's function in a key is called no more often than without pg_dpp.
CREATE SEQUENCE key_calls;
CREATE FUNCTION counted(day date) RETURNS date LANGUAGE plpgsql STABLE AS $$ BEGIN PERFORM nextval('key_calls'); RETURN day; END $$;
SELECT compare($$CREATE TEMP TABLE calls AS SELECT setval('key_calls', 1) AS start,
                   (SELECT count(*) FROM sales s JOIN calendar c ON s.day = counted(c.day) WHERE holiday)$$,
               'producers', $$SELECT count, currval('key_calls') FROM calls$$);

-- A merge join stops at the end of its shorter side.  With a filter the scan would go on to the bad row.
CREATE TABLE meter (k int PRIMARY KEY, divisor int) PARTITION BY RANGE (k);
CREATE TABLE meter_1 PARTITION OF meter FOR VALUES FROM (0) TO (100);
CREATE TABLE meter_2 PARTITION OF meter FOR VALUES FROM (100) TO (200);
CREATE TABLE meter_3 PARTITION OF meter FOR VALUES FROM (200) TO (300);
INSERT INTO meter SELECT i, (i <> 200)::int FROM generate_series(0, 299) i;
CREATE TABLE wanted (k int PRIMARY KEY, is_wanted boolean);
INSERT INTO wanted VALUES (99, true), (250, false);
ANALYZE meter, wanted;
RESET enable_mergejoin;
SET enable_hashjoin = off;
SET enable_sort = off;
SELECT compare($$SELECT m.k FROM meter m JOIN wanted w ON w.k = m.k AND (is_wanted OR is_wanted IS NULL)
                 WHERE 1 / divisor = 1$$, 'Merge_Join');

-- Under a LIMIT the same goes for nodes that read ahead: a Merge Append, a sorted grouping and a window.
CREATE TABLE spread (LIKE meter INCLUDING ALL) PARTITION BY HASH (k);
CALL hash_partitions('spread', 3);
INSERT INTO spread SELECT i, (i <> 250)::int FROM generate_series(0, 299) i;
ANALYZE spread;
SET enable_mergejoin = off;
RESET enable_nestloop;
SELECT compare($$SELECT s.k FROM spread s JOIN wanted w ON w.k + 0 = s.k WHERE 1 / divisor = 1 ORDER BY s.k LIMIT 1$$, 'Merge_Append');
SET enable_nestloop = off;
RESET enable_hashjoin;
SET enable_hashagg = off;
UPDATE meter SET divisor = 0 WHERE k = 250;
SELECT compare($$SELECT * FROM (SELECT k, count(*) FROM meter WHERE 1 / divisor > 0 OR k >= 0 GROUP BY k) m JOIN wanted USING (k) LIMIT 1$$, 'scanned');
SELECT compare($$SELECT * FROM (SELECT k, count(*) OVER (PARTITION BY k) FROM meter WHERE 1 / divisor > 0 OR k >= 0) m JOIN wanted USING (k) LIMIT 1$$, 'scanned');
-- A nested loop stops at the only match, too.
RESET enable_nestloop;
SET enable_hashjoin = off;
CREATE TABLE gaps (k int, divisor int) PARTITION BY RANGE (k);
CALL range_partitions('gaps', ARRAY[0, 3, 20, 30]);
INSERT INTO gaps SELECT i, (i < 20)::int FROM generate_series(1, 20) i;
CREATE INDEX ON gaps (k);
CREATE TABLE two_keys AS SELECT * FROM (VALUES (2), (20)) v (k);
ANALYZE gaps, two_keys;
SELECT compare(format($$SELECT sum(n) FROM (SELECT k FROM two_keys LIMIT 1) w
                        LEFT JOIN (SELECT k, count(*) AS n FROM gaps WHERE %s GROUP BY k) g USING (k)$$, condition),
               'Nested_Loop partitions')
FROM unnest(ARRAY['1 / divisor = 1', 'divisor = 1']) condition;
SET enable_nestloop = off;
RESET enable_hashjoin;
RESET enable_sort;

-- A hash join that has kept an empty table reads its whole probe side, so it must not build in an earlier run.
SELECT compare(format($$SELECT (SELECT count(*) FROM (SELECT i FROM generate_series(2, 2 * run - 1) i WHERE %s
                                                     UNION ALL SELECT id FROM sales WHERE id + 0::int8 = id - 1::int8) p
                                JOIN two_keys w ON k = i AND k::text = '') FROM generate_series(1, 2) run$$,
                      '1 / (3 - i) = 1'), 'producers');
-- It also builds first if its last run had a probe row, which an empty table would make it remember.
CREATE TABLE lookups AS SELECT i AS k, i AS j FROM generate_series(1, 3) i;
ANALYZE lookups;
SET join_collapse_limit = 1;
SET pg_dpp.disabled_techniques = 'lookahead, second_runs';
SELECT compare(format($$SELECT (SELECT count(*) FROM sales s JOIN lookups l ON s.id = l.j AND s.shop::text = CASE WHEN run = 1 THEN '1' ELSE '' END AND %s
                                JOIN (SELECT CASE WHEN run = 2 THEN 77 ELSE 1 END AS k OFFSET 0) o USING (k))
                        FROM generate_series(1, 3) run$$, condition), 'producers')
FROM unnest(ARRAY['1 / (l.k + 2 - run) < 5', 'l.k <> run + 0::int8']) condition;
RESET pg_dpp.disabled_techniques;
RESET join_collapse_limit;

-- Strings of two collations cannot be sorted or grouped, so such a build can fail.
CREATE TABLE in_c AS SELECT k, 'a' COLLATE "C" AS name FROM two_keys;
CREATE TABLE in_posix AS SELECT k, 'b' COLLATE "POSIX" AS name FROM two_keys;
ANALYZE in_c, in_posix;
SELECT compare($$SELECT id FROM sales JOIN (SELECT k FROM (TABLE in_c UNION ALL TABLE in_posix) u GROUP BY k, name) g ON k = id
                 WHERE id::text <> id::text$$, 'producers');
DROP TABLE gaps, two_keys, lookups, in_c, in_posix;
RESET enable_mergejoin;

-- A merge join of a timestamp with a timestamptz may find its input out of order, and so gets all of it.
SET enable_hashjoin = off;
SELECT compare($$SELECT id FROM sales s JOIN calendar c ON s.day::timestamp = c.day::timestamptz WHERE holiday$$,
               'Merge_Join producers');
RESET enable_hashjoin;

-- WITH TIES and a grouping look at the row after the last one wanted, and a threshold would put another there.
CREATE TABLE ranked (k int, divisor int) PARTITION BY RANGE (k);
CALL range_partitions('ranked', ARRAY[0, 10000, 20000]);
INSERT INTO ranked VALUES (1, 1) UNION ALL SELECT 9000 - i, 0 FROM generate_series(1, 8000) i UNION ALL VALUES (2, 1), (15000, 0);
ANALYZE ranked;
CREATE FUNCTION pg_temp.inverse(int) RETURNS int LANGUAGE plpgsql STABLE COST 1000 AS 'BEGIN RETURN 1 / $1; END';
SELECT compare($$SELECT k, pg_temp.inverse(divisor) FROM ranked ORDER BY k FETCH FIRST ROW WITH TIES$$, 'producers');
SELECT compare($$SELECT k, max(x) FROM (SELECT k, divisor, sum(1 / divisor) AS x FROM ranked GROUP BY 1, 2) v
                 GROUP BY k ORDER BY k LIMIT 1$$, 'producers');
RESET enable_hashagg;

-- Without force: a costly build waits for a probe row, and a second run for a cursor to be read on.
RESET pg_dpp.force;
SET enable_mergejoin = off;
CREATE TABLE drained AS SELECT id FROM sales;
CREATE TABLE orders_by_id AS SELECT id, amount FROM sales;
ANALYZE drained, orders_by_id;
DELETE FROM drained;
SELECT n ->> 'Actual Loops' AS builds
FROM scans(plan_of($$SELECT count(*) FROM drained JOIN orders_by_id USING (id) WHERE amount < 20$$)) n
WHERE n ->> 'Relation Name' = 'orders_by_id';
-- If the search for that row takes long, the build is fetched after all.
CREATE TABLE wide_sales (LIKE sales, remark text) PARTITION BY RANGE (day);
CALL range_partitions('wide_sales', months());
INSERT INTO wide_sales SELECT *, repeat('.', 300) FROM sales;
ANALYZE wide_sales;
CREATE TABLE long_calendar AS SELECT d::date AS day, d = '2024-12-25' AS holiday FROM generate_series(timestamp '2010-01-01', '2030-01-01', '1 day') d;
ANALYZE long_calendar;
SET join_collapse_limit = 1;
SELECT compare($$SELECT id FROM wide_sales s JOIN shops h ON h.shop = s.shop JOIN long_calendar USING (day)
                 WHERE holiday AND id::int8 + 0 > 28000$$, 'partitions');

-- A frame's offset near the largest bigint fails on some versions.
SELECT compare($$SELECT id FROM sales JOIN (SELECT day, count(*) OVER (ROWS BETWEEN 9223372036854775807 FOLLOWING AND UNBOUNDED FOLLOWING) AS n
                                           FROM calendar WHERE holiday) c USING (day) WHERE amount % 7 > 7 AND n >= 0$$, '');

-- So does first_value() with EXCLUDE TIES.
SELECT compare($$SELECT first FROM sales JOIN (SELECT shop, first_value(shop) OVER (ORDER BY region ROWS BETWEEN 2 FOLLOWING AND 3 FOLLOWING EXCLUDE TIES) AS first
                                              FROM shops) s USING (shop) WHERE amount % 7 > 7$$, '');

-- A row that only a filter lets through EXCEPT would start the next one's right side.  Before 18 that always runs.
CREATE TEMP TABLE nought AS SELECT 0 AS n;
SELECT CASE WHEN current_setting('server_version_num')::int >= 180000 THEN 'shop / n' ELSE 'shop' END AS divided \gset
SELECT compare(format('WITH c AS MATERIALIZED ((VALUES (1), (2) EXCEPT SELECT id FROM sales) EXCEPT SELECT %s FROM shops, nought)
                       SELECT * FROM c WHERE column1 = 7', :'divided'), '');

-- A CTE that writes is started by the first row that needs it, and a volatile function can tell.
CREATE TEMP TABLE diary (n int);
CREATE FUNCTION pg_temp.entries() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN count(*) FROM diary; END';
WITH written AS (INSERT INTO diary VALUES (1) RETURNING n)
SELECT DISTINCT pg_temp.entries() FROM sales JOIN calendar USING (day) WHERE month = 3 AND (id > 0 OR id IN (SELECT n FROM written));

-- A hash table of several batches is built in each run, and once it is empty the probe side is not read again.
CREATE TEMP TABLE emptied AS SELECT generate_series(1, 20000) AS k;
CREATE TEMP TABLE probed AS SELECT n % 20000 AS k, 1 + n % 2 AS turn, 1 - n % 2 AS parts FROM generate_series(1, 100000) n;
CREATE TEMP TABLE turns AS SELECT 1 + n / 2000 AS turn, n FROM generate_series(1, 2000) n;
CREATE TEMP TABLE last_turn AS SELECT 2000 AS n;
ANALYZE emptied, probed, turns, last_turn;
DELETE FROM emptied;
BEGIN;
SET LOCAL work_mem = '64kB';
SET LOCAL enable_nestloop = on;
SET LOCAL enable_memoize = off;
SET LOCAL join_collapse_limit = 1;
SELECT compare($$SELECT n, c FROM turns t CROSS JOIN LATERAL (SELECT count(*) AS c FROM probed p JOIN emptied USING (k)
                 WHERE CASE WHEN p.turn = t.turn THEN 1 / parts > 0 END) s JOIN last_turn USING (n)$$, '');
COMMIT;

-- The predicate of one partition's index is no condition of the others.
CREATE TEMP TABLE spares (part int, k int, j int, h int) PARTITION BY LIST (part);
CREATE TEMP TABLE spares_1 PARTITION OF spares FOR VALUES IN (1);
CREATE TEMP TABLE spares_2 PARTITION OF spares FOR VALUES IN (2);
INSERT INTO spares SELECT 1, n, n, n % 1000 FROM generate_series(1, 20000) n;
INSERT INTO spares VALUES (2, 7, NULL, 5);
CREATE INDEX ON spares_1 (h) WHERE j IS NOT NULL;
CREATE TEMP TABLE stocked AS SELECT n AS k, 1 AS parts FROM generate_series(1, 50000) n;
CREATE TEMP TABLE bins AS SELECT generate_series(1, 10) AS j;
ANALYZE spares, stocked, bins;
BEGIN;
SET LOCAL enable_nestloop = on;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_indexscan = off;
SET LOCAL join_collapse_limit = 1;
SET LOCAL pg_dpp.disabled_techniques = 'lookahead, page_tests';
SELECT compare($$SELECT count(*) FROM (spares s LEFT JOIN stocked t ON t.k = s.k) JOIN bins b ON b.j = s.j + s.part * 0
                 WHERE s.h = 5 AND 1 / coalesce(t.parts, 0) > 0$$, '');
COMMIT;

-- A merge join of local times with instants can find them out of order, so it is not run first.
CREATE TEMP TABLE local_times (at timestamp, shop int);
INSERT INTO local_times VALUES ('2024-03-31 02:30', 1), ('2024-03-31 03:00', 2), ('2024-03-31 03:10', 3);
BEGIN;
SET LOCAL timezone = 'Europe/Berlin';
SET LOCAL enable_mergejoin = on;
CREATE TEMP TABLE instants AS SELECT unnest('{2024-03-31 03:10, 2024-03-31 03:30}'::timestamptz[]) AS at;
ANALYZE local_times, instants;
SELECT compare($$SELECT id FROM sales JOIN (SELECT shop FROM local_times l JOIN instants i ON l.at = i.at OFFSET 0) x USING (shop)
                 WHERE amount % 7 > 7$$, '');
COMMIT;

-- A sequence's row changes under any snapshot.
CREATE TEMP SEQUENCE turn;
BEGIN;
SET LOCAL enable_nestloop = on;
SELECT setval('turn', 1);
SELECT count(n) FROM (SELECT nextval('turn') AS n FROM sales s, LATERAL (SELECT FROM turn WHERE last_value = s.id OFFSET 0) t) x;
COMMIT;

-- From 17 on a partition loses an OR that its NOT NULL makes true, and another partition keeps it.
CREATE TEMP TABLE marked (k int, a int, b int) PARTITION BY RANGE (k);
CREATE TEMP TABLE marked_1 PARTITION OF marked (a NOT NULL) FOR VALUES FROM (0) TO (30000);
CREATE TEMP TABLE marked_2 PARTITION OF marked (b NOT NULL) FOR VALUES FROM (30000) TO (40000);
INSERT INTO marked SELECT n, CASE WHEN n < 30000 THEN 1 END, 1 FROM generate_series(0, 30099) n;
ANALYZE marked;
CREATE TEMP VIEW stamped AS SELECT * FROM marked WHERE (a IS NOT NULL OR nextval('turn') > 0) AND (b IS NOT NULL OR k >= 0);
SELECT setval('turn', 1);
SELECT count(*) FROM marked WHERE (a IS NOT NULL OR nextval('turn') > 0) AND k / 10 + 1 = 5;
SELECT currval('turn');
SELECT count(*) FROM stamped JOIN shops ON shop = k;
SELECT currval('turn');

-- The OR that one partition keeps may be in its index conditions.
CREATE TEMP TABLE halved (id int, a int, b int, c int) PARTITION BY RANGE (id);
CREATE TEMP TABLE halved_1 PARTITION OF halved (b NOT NULL) FOR VALUES FROM (0) TO (20000);
CREATE TEMP TABLE halved_2 PARTITION OF halved FOR VALUES FROM (20000) TO (40000);
INSERT INTO halved SELECT n, n, CASE WHEN n < 20000 THEN 1 END, n % 100 FROM generate_series(0, 39999) n;
CREATE INDEX ON halved_1 (c);
CREATE INDEX ON halved_2 (a) WHERE c = 5;
CREATE INDEX ON halved_2 (b) WHERE c = 5;
ANALYZE halved;
SET enable_indexscan = off;
SELECT compare($$SELECT count(*) FROM sales JOIN halved USING (id)
                 WHERE amount % 7 > 7 AND c = 5 AND (a = (SELECT 1 / n FROM nought) OR b IS NOT NULL)$$, '');
RESET enable_indexscan;

-- A LIMIT that is known only at run time still reaches a sort inside a branch, which then reads no further.
CREATE TEMP TABLE lined_up AS SELECT n AS a, n AS b, n AS c, (n <> 20)::int AS parts FROM generate_series(1, 20000) n;
CREATE INDEX ON lined_up (a);
ANALYZE lined_up;
SET enable_sort = off;
SELECT c FROM ((SELECT c, 1 AS side, 0 AS k FROM lined_up WHERE 1 / parts = 1 ORDER BY a, b) UNION ALL SELECT b, 0, k FROM marked) u
WHERE k + 1 = 1 LIMIT (SELECT 3);
RESET enable_sort;

-- Workers that a node above the Gather leaves stop at their next row, and not at a filter's next.
CREATE TABLE chores AS SELECT CASE WHEN n < 2000 OR n = 200000 THEN 1 ELSE n END AS k, (n < 200000)::int AS parts FROM generate_series(1, 200000) n;
CREATE TEMP TABLE one_chore AS SELECT 1 AS k;
ANALYZE chores, one_chore;
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT fact(plan, 'Gather'), fact(plan, 'producers')
FROM plan_of($$SELECT * FROM (SELECT row_number() OVER () AS n FROM chores JOIN one_chore USING (k) WHERE 1 / parts > 0) c WHERE n <= 1$$,
             'COSTS OFF') plan;
COMMIT;

-- A CTE that writes is not run sooner or later beside another write, which could meet its keys.
CREATE TABLE seats (k int PRIMARY KEY);
INSERT INTO seats SELECT generate_series(2, 5000);
ANALYZE seats;
BEGIN;
SET LOCAL enable_nestloop = on;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_material = off;
WITH added AS (INSERT INTO seats VALUES (1), (2) RETURNING k) DELETE FROM seats s USING added a WHERE s.k + 0 = a.k + 1 RETURNING s.k;
ROLLBACK;
UPDATE one_chore SET k = 2500;
WITH freed AS (DELETE FROM seats RETURNING k)
INSERT INTO seats SELECT k FROM chores JOIN one_chore USING (k) WHERE k = 2500 OR parts > (SELECT count(*) FROM freed) RETURNING k;

-- A hash join's own filter decides in which runs it builds, and a join in its build goes by the last of them.
CREATE TEMP TABLE probes AS SELECT 999999 AS k, g FROM unnest('{1, 2, 4}'::int[]) g, generate_series(1, 20000);
CREATE TEMP TABLE firsts AS SELECT n AS k, n AS g FROM generate_series(1, 3100) n WHERE n NOT BETWEEN 3 AND 100;
CREATE TEMP TABLE seconds AS SELECT n AS k, n AS g, (n <> 4)::int AS d FROM generate_series(1, 600) n WHERE n NOT BETWEEN 5 AND 100;
ANALYZE probes, firsts, seconds;
BEGIN;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_hashjoin = on;
SELECT compare($$SELECT (SELECT count(*) FROM probes p JOIN (SELECT k FROM firsts f JOIN seconds s USING (k)
                                                              WHERE f.g BETWEEN m AND m + 0 AND s.g = m AND 1 / d = 1 OFFSET 0) b USING (k)
                         WHERE p.g = m) FROM generate_series(1, 4) m$$, 'producers');
COMMIT;

-- A build that never runs is not rescanned either, which would compute its index's keys.
CREATE TEMP TABLE options AS SELECT text 'none' AS value;
CREATE INDEX ON seconds (k);
BEGIN;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_hashjoin = on;
SET LOCAL enable_bitmapscan = off;
SELECT compare($$SELECT (SELECT count(*) FROM sales p JOIN seconds s ON p.shop = s.g AND p.amount = s.k + m
                         WHERE s.k < (SELECT value::int FROM options) AND s.k > 0 AND p.id + 0 <> p.id) FROM generate_series(1, 2) m$$, 'producers');

-- A loop's filter would give the ties of a sort another order, and EXISTS another first partner.
SET LOCAL enable_nestloop = on;
SET LOCAL enable_hashjoin = off;
CREATE TEMP TABLE lines AS SELECT n % 2000 AS k, (n > 2000)::int AS quantity FROM generate_series(1, 20000) n;
CREATE TEMP TABLE bills AS SELECT k, 100 AS total FROM generate_series(7, 8) k;
ANALYZE lines, bills;
SELECT fact(plan_of(format('SELECT count(*) FROM bills b WHERE EXISTS (SELECT FROM (TABLE lines ORDER BY k) l WHERE l.k = b.k AND total %s quantity)',
                           operator), 'COSTS OFF'), 'producers')
FROM unnest(ARRAY['>', '> 5 /']) operator;

-- So would that of a join further down.
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = on;
SELECT fact(plan_of(format('SELECT EXISTS (SELECT FROM (TABLE lines ORDER BY k) l JOIN bills USING (k) WHERE total %s quantity)', operator), 'COSTS OFF'), 'producers')
FROM unnest(ARRAY['>', '> 5 /']) operator;

-- A hash join computes its probe keys only once it has a table, which an earlier run may have built.
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_hashjoin = on;
CREATE TEMP TABLE refs AS SELECT n AS k, 2 AS g, CASE n WHEN 5 THEN 'x' ELSE '1' END AS ref FROM generate_series(1, 20000) n;
ANALYZE refs;
CREATE TEMP TABLE one_ref AS SELECT * FROM refs WHERE k = 5;
CREATE TEMP TABLE hundred AS SELECT n AS k, n AS r, n AS w FROM generate_series(1, 100) n;
ANALYZE one_ref, hundred;
SELECT compare($$SELECT (SELECT count(*) FROM (TABLE refs UNION ALL TABLE one_ref) t JOIN hundred h ON t.k = h.k AND ref::int = r WHERE g = m AND w < 0)
                 FROM generate_series(1, 2) m$$, '');

-- RETURNING ... INTO stops a write at its second row.
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_nestloop = on;
CREATE FUNCTION pg_temp.billed() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    first int;
BEGIN
    INSERT INTO bills SELECT r.k FROM unnest(ARRAY['1', '2', '3', 'x']) s LEFT JOIN refs r ON r.k = s::int WHERE s::int > 0 RETURNING k INTO first;
    RETURN 'one';
EXCEPTION WHEN too_many_rows THEN
    RETURN 'many';
END $$;
SELECT pg_temp.billed();
COMMIT;

-- One partition's index may spare it an output that fails in the next.
CREATE TEMP TABLE ratios (part int, x int, padding text) PARTITION BY RANGE (part);
CREATE TEMP TABLE ratios_1 PARTITION OF ratios FOR VALUES FROM (1) TO (2);
CREATE TEMP TABLE ratios_2 PARTITION OF ratios FOR VALUES FROM (2) TO (3);
INSERT INTO ratios SELECT part, x, repeat('x', 900) FROM generate_series(1, 2) part, generate_series(2 - part, 200) x;
CREATE INDEX ON ratios_1 (x, (100 / x));
CREATE INDEX ON ratios_2 (x);
VACUUM ANALYZE ratios;
BEGIN;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_hashjoin = on;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_indexscan = on;
SET LOCAL work_mem = '256kB';
CREATE TEMP TABLE wide (k int, v int) PARTITION BY RANGE (k);
CREATE TEMP TABLE wide_1 PARTITION OF wide FOR VALUES FROM (0) TO (200);
CREATE TEMP TABLE wide_2 PARTITION OF wide DEFAULT;
INSERT INTO wide SELECT n % 1000, n FROM generate_series(1, 100000) n;
ANALYZE wide;
SELECT compare('SELECT sum(q) FROM wide JOIN (SELECT x AS k, 100 / x AS q FROM ratios OFFSET 0) r USING (k) WHERE v + 0 <> v', 'Index_Only_Scan');
COMMIT;

-- An aggregate is volatile if one of its functions is.
CREATE FUNCTION pg_temp.tally(bigint, int) RETURNS bigint LANGUAGE sql AS $$SELECT nextval('tickets')$$;
CREATE AGGREGATE pg_temp.tallied(int) (SFUNC = pg_temp.tally, STYPE = bigint);
SELECT nextval('tickets') AS before \gset
SELECT count(n) FROM (SELECT k, pg_temp.tallied(k) AS n FROM lines GROUP BY k) l JOIN bills USING (k);
SELECT currval('tickets') - :before AS calls;

-- A user's partial aggregate over no rows may still add to the whole.
CREATE AGGREGATE pg_temp.from_ten(int) (SFUNC = int4pl, STYPE = int, INITCOND = '10', COMBINEFUNC = int4pl);
BEGIN;
SET LOCAL enable_partitionwise_aggregate = on;
SELECT compare($$SELECT pg_temp.from_ten(1) FROM sales WHERE day + 1 = '2024-02-02'$$);
COMMIT;

DROP TABLE chores, seats;
DROP TABLE imports, meter, wanted, spread, ranked, drained, orders_by_id, wide_sales, long_calendar;
DROP FUNCTION counted;
DROP SEQUENCE tickets, key_calls;
