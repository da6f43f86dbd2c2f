-- A node that stops early does not meet a bad row because a filter has changed the order of ties.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET max_parallel_workers_per_gather = 0;

-- The rows without a quantity come first if only the wanted ones are sorted.
CREATE TABLE lines AS SELECT n % 2000 AS id, (n NOT IN (7, 8))::int AS quantity FROM generate_series(1, 20000) n;
CREATE TABLE wanted AS SELECT n AS id, 100 AS total FROM generate_series(7, 8) n;
CREATE TABLE early AS SELECT generate_series(1, 2) AS id;
ANALYZE lines, wanted, early;
SET enable_nestloop = off;
SET enable_hashjoin = off;
SELECT compare(query, '') FROM unnest(ARRAY[
    'WITH l AS MATERIALIZED (TABLE lines ORDER BY id)
     SELECT EXISTS (SELECT FROM l JOIN wanted USING (id) WHERE total / quantity > 5)',
    'SELECT count(*) FROM (SELECT id FROM (TABLE lines ORDER BY id) l JOIN wanted USING (id)
                           WHERE total / quantity > 5 ORDER BY id OFFSET 0) x JOIN early USING (id)']) query;

-- ANY stops at the first row that decides.  A hash join with an empty table probes it in one run and not in the others.
CREATE TABLE pairs AS SELECT n % 2 AS side, n AS id FROM generate_series(1, 1000) n;
ANALYZE pairs;
SELECT compare('SELECT ''a'' ~ ANY (SELECT CASE quantity WHEN 0 THEN ''('' ELSE ''a'' END
                                    FROM (TABLE lines ORDER BY id) l JOIN wanted USING (id)) AS found', '');
BEGIN;
SET LOCAL enable_hashjoin = on;
SET LOCAL enable_mergejoin = off;
SELECT compare('SELECT sum((SELECT count(*) FROM pairs p JOIN early e USING (id)
                            WHERE e.id + quantity < 0 AND side = quantity AND 1 / (p.id - 2) < 5))
                FROM (TABLE lines ORDER BY id) l JOIN wanted USING (id)', '');
COMMIT;

-- A threshold changes the order of the rows that a LIMIT takes, even if it takes all that tie.
CREATE TABLE orders_by_day (day int, quantity int) PARTITION BY RANGE (day);
CALL range_partitions('orders_by_day', '{0, 500, 1000, 1500, 2000, 2500, 3000}'::int[]);
INSERT INTO orders_by_day SELECT n % 3000, n / 3000 FROM generate_series(0, 29999) n;
ANALYZE orders_by_day;
\set first_day '(SELECT * FROM orders_by_day ORDER BY day FETCH FIRST 1 ROWS WITH TIES) o'
SELECT EXISTS (SELECT FROM :first_day WHERE 100 / (quantity - 9) <> 0);
SELECT compare('SELECT sum(100 / (quantity - 10)) FROM ' || :'first_day');

-- The same where a threshold would bring another partition first, and where ANY is in the action of a MERGE.
BEGIN;
SET LOCAL enable_hashjoin = on;
SET LOCAL enable_mergejoin = off;
CREATE TABLE days (day int, quantity int) PARTITION BY RANGE (day);
CALL range_partitions('days', '{0, 500, 1000, 1500, 2000, 2500, 3000}'::int[]);
INSERT INTO days SELECT n, n FROM generate_series(0, 2999) n;
DELETE FROM pairs WHERE id > 300;
INSERT INTO early SELECT generate_series(3, 10);
ANALYZE days, pairs, early;
SET LOCAL pg_dpp.force = off;
SELECT compare('SELECT max(day) FROM days WHERE day + (SELECT count(*) FROM (SELECT id FROM pairs WHERE id / quantity >= 0 GROUP BY id) p
                                                       JOIN early e USING (id) WHERE e.id + 0 < 0) < 10', '');
MERGE INTO early USING (VALUES (1)) v (id) ON early.id = v.id WHEN MATCHED THEN UPDATE
SET id = ('a' ~ ANY (SELECT CASE quantity WHEN 0 THEN '(' ELSE 'a' END FROM (TABLE lines ORDER BY id) l JOIN wanted USING (id)))::int;
ROLLBACK;

-- The work of finding that out does not double with each such subquery.
SELECT compare(format('SELECT count(*) FROM lines JOIN wanted w USING (id) WHERE %sw.total > 0%s', repeat('(', 41),
                      ')' || repeat(' IN (SELECT e.id > 0 FROM early e WHERE e.id < w.id))', 40)), '');

-- What is read to its end is filtered.
RESET enable_hashjoin;
SET enable_mergejoin = off;
SELECT compare('SELECT sum(total / (quantity + 1)) FROM (TABLE lines ORDER BY id) l JOIN wanted USING (id)', 'producers');

-- A smaller hash table has its rows, or its groups, in another order.
CREATE TABLE parts AS SELECT 7 AS id, 1 AS quantity, 1 AS kind;
INSERT INTO parts SELECT n, 1, 1 FROM generate_series(100, 20000) n;
INSERT INTO parts VALUES (7, 0, 1);
CREATE TABLE orders AS SELECT n AS id, 100 AS total FROM generate_series(1, 60000) n;
CREATE TABLE uses AS SELECT n % 5000 AS id, 1 AS quantity, 1 AS kind FROM generate_series(1, 100000) n;
CREATE TABLE sevens AS SELECT n * 7 AS id FROM generate_series(1, 20) n;
ANALYZE parts, orders, uses, sevens;
SELECT compare('SELECT EXISTS (SELECT FROM (SELECT o.id FROM orders o JOIN parts p ON o.id = p.id AND total / quantity > 5
                                            WHERE kind + 0 = 1 OFFSET 0) x JOIN wanted USING (id))', '');
SET enable_sort = off;
\set groups '(SELECT id FROM uses WHERE kind + 0 = 1 GROUP BY id HAVING 100 / sum(quantity) > 1 OFFSET 0) x JOIN sevens USING (id)'
SET pg_dpp.enabled = off;
SELECT id AS first FROM :groups LIMIT 1 \gset
UPDATE uses SET quantity = 0 WHERE id <> :first AND id IN (TABLE sevens);
RESET pg_dpp.enabled;
SELECT EXISTS (SELECT FROM :groups);

-- A merge that starts its children late takes a tie from the other one, and so reads on in it.
CREATE TABLE halves (part int, id int, quantity int, is_open boolean) PARTITION BY LIST (part);
CREATE TABLE halves_1 PARTITION OF halves FOR VALUES IN (1);
CREATE TABLE halves_2 PARTITION OF halves FOR VALUES IN (2);
INSERT INTO halves SELECT 1, n, 1, n IN (100, 101, 102) FROM generate_series(100, 20000) n;
INSERT INTO halves SELECT 2, n, (n <> 200)::int, n IN (100, 200) FROM generate_series(1, 20000) n;
CREATE INDEX ON halves (id);
ANALYZE halves;
SELECT compare('SELECT id, 10 / quantity FROM halves WHERE is_open ORDER BY id LIMIT 2', '');

-- Without one branch's rows, a merge would read on in the other.
CREATE TABLE goods (id int PRIMARY KEY, is_good boolean);
INSERT INTO goods SELECT n, true FROM generate_series(1, 20000) n;
CREATE TABLE spares (id int PRIMARY KEY, quantity int);
INSERT INTO spares SELECT n, (n <> 15001)::int FROM generate_series(15000, 16000) n;
CREATE TABLE asked AS SELECT unnest(ARRAY[15000, 15500]) AS id, true AS is_good;
ANALYZE goods, spares, asked;
SELECT EXISTS (SELECT FROM (SELECT * FROM ((SELECT id, false AS is_good FROM spares WHERE 1 / quantity = 1 ORDER BY id)
                                           UNION ALL (SELECT DISTINCT ON (id) * FROM goods ORDER BY id)) u ORDER BY id) s
               JOIN asked a ON s.id = a.id AND s.is_good >= a.is_good);

DROP TABLE goods, spares, asked, lines, wanted, early, parts, orders, uses, sevens, halves, pairs, orders_by_day;
