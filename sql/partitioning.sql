-- Pruning by join keys, for each way to partition a table.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;

-- Joins a table with a list of keys that the planner cannot see.
CREATE FUNCTION pg_temp.probe(parent text, columns text, keys text) RETURNS text LANGUAGE sql
RETURN compare(format('WITH k (%2$s) AS MATERIALIZED (VALUES %3$s) SELECT t.* FROM %1$s t JOIN k USING (%2$s)',
                      parent, columns, keys));

-- Ranges with open ends, a gap and a DEFAULT partition.
CREATE TABLE ranged (a int) PARTITION BY RANGE (a);
CREATE TABLE ranged_low PARTITION OF ranged FOR VALUES FROM (MINVALUE) TO (0);
CALL range_partitions('ranged', ARRAY[0, 100, 200]);
CREATE TABLE ranged_high PARTITION OF ranged FOR VALUES FROM (300) TO (MAXVALUE);
CREATE TABLE ranged_default PARTITION OF ranged DEFAULT;
INSERT INTO ranged SELECT generate_series(-100, 399) UNION ALL VALUES (NULL::int), (-2147483648), (2147483647);
ANALYZE ranged;
SELECT pg_temp.probe('ranged', 'a', '(0), (99)');
SELECT pg_temp.probe('ranged', 'a', '(99), (100)');
SELECT pg_temp.probe('ranged', 'a', '(200), (299)');
SELECT pg_temp.probe('ranged', 'a', '(199), (300)');
SELECT pg_temp.probe('ranged', 'a', '(-2147483648), (2147483647)');
SELECT pg_temp.probe('ranged', 'a', '(5), (NULL)');

-- Lists, with a partition for NULL and a DEFAULT one.
CREATE TABLE listed (a int) PARTITION BY LIST (a);
CALL list_partitions('listed', ARRAY[1, 2, 3, NULL]);
CREATE TABLE listed_pair PARTITION OF listed FOR VALUES IN (4, 9);
CREATE TABLE listed_default PARTITION OF listed DEFAULT;
INSERT INTO listed SELECT nullif(i % 10, 0) FROM generate_series(1, 500) i;
ANALYZE listed;
SELECT pg_temp.probe('listed', 'a', '(1), (3)');
SELECT pg_temp.probe('listed', 'a', '(4), (9)');
SELECT pg_temp.probe('listed', 'a', '(5), (8)');
SELECT pg_temp.probe('listed', 'a', '(2), (NULL)');

-- Hash partitions, also of different moduli.
CREATE TABLE hashed (a int) PARTITION BY HASH (a);
CALL hash_partitions('hashed', 8);
DROP TABLE hashed_4, hashed_8;
CREATE TABLE hashed_double PARTITION OF hashed FOR VALUES WITH (MODULUS 4, REMAINDER 3);
INSERT INTO hashed SELECT generate_series(1, 500);
ANALYZE hashed;
SELECT count(DISTINCT tableoid) FROM hashed WHERE a IN (1, 2, 400);
SELECT pg_temp.probe('hashed', 'a', '(1), (2), (400)');
SELECT pg_temp.probe('hashed', 'a', '(1::bigint), (2), (400), (5000000000)');
SELECT pg_temp.probe('(SELECT a::bigint FROM hashed)', 'a', '(1::bigint), (2), (400), (5000000000)');
SELECT compare($$SELECT a FROM hashed WHERE a::bigint = 7$$);
SELECT compare($$SELECT a FROM hashed WHERE a::bigint = 5000000000$$, '');

-- Two levels, one of whose tables has its columns in another order.
CREATE TABLE nested (a int, b text) PARTITION BY RANGE (a);
CREATE TABLE nested_1 PARTITION OF nested FOR VALUES FROM (0) TO (10) PARTITION BY LIST (b);
CREATE TABLE nested_2 (gone int, b text, a int) PARTITION BY LIST (b);
ALTER TABLE nested_2 DROP gone;
ALTER TABLE nested ATTACH PARTITION nested_2 FOR VALUES FROM (10) TO (20);
CREATE TABLE nested_3 PARTITION OF nested FOR VALUES FROM (20) TO (30);
CALL list_partitions('nested_1', ARRAY['x', 'y', 'z']);
CALL list_partitions('nested_2', ARRAY['x', 'y', 'z']);
INSERT INTO nested SELECT a, b FROM generate_series(0, 29) a, unnest('{x, y, z}'::text[]) b, generate_series(1, 5);
ANALYZE nested;
SELECT pg_temp.probe('nested', 'a', '(11), (12)');
SELECT pg_temp.probe('nested', 'b', $$('y'), ('w')$$);
SELECT pg_temp.probe('nested', 'a, b', $$(11, 'y'), (12, 'y')$$);

-- A range key of two columns.
CREATE TABLE periods (year int, month int) PARTITION BY RANGE (year, month);
DO $$ BEGIN
    FOR q IN 0 .. 7 LOOP
        EXECUTE format('CREATE TABLE periods_%s PARTITION OF periods FOR VALUES FROM (%s, %s) TO (%2$s, %4$s)',
                       q + 1, 2023 + q / 4, q % 4 * 3 + 1, q % 4 * 3 + 4);
    END LOOP;
END $$;
INSERT INTO periods SELECT y, m FROM generate_series(2023, 2024) y, generate_series(1, 12) m, generate_series(1, 20);
ANALYZE periods;
SELECT pg_temp.probe('periods', 'year, month', '(2023, 12), (2024, 1)');
SELECT pg_temp.probe('periods', 'year', '(2024), (2030)');
SELECT pg_temp.probe('(SELECT * FROM periods WHERE year = 2024)', 'month', '(5), (6)');

-- A hash key of two columns needs both, from the join or from a constant.
CREATE TABLE books (firm int, book text) PARTITION BY HASH (firm, book);
CALL hash_partitions('books', 8);
INSERT INTO books SELECT f, 'b' || b FROM generate_series(1, 20) f, generate_series(1, 20) b;
ANALYZE books;
SELECT count(DISTINCT tableoid) FROM books WHERE (firm, book) IN ((1, 'b1'), (2, 'b2'));
SELECT pg_temp.probe('books', 'firm, book', $$(1, 'b1'), (2, 'b2')$$);
SELECT count(DISTINCT tableoid) FROM books WHERE firm = 3 AND book IN ('b1', 'b2');
SELECT pg_temp.probe('(SELECT * FROM books WHERE firm = 3)', 'book', $$('b1'), ('b2')$$);
SELECT pg_temp.probe('books', 'firm', '(1), (2)');

-- An expression as the key, joined on the expression or on the column inside it.
CREATE TABLE by_digit (a int) PARTITION BY LIST ((a % 4));
CALL list_partitions('by_digit', ARRAY[0, 1, 2, 3]);
INSERT INTO by_digit SELECT generate_series(1, 400);
ANALYZE by_digit;
SELECT pg_temp.probe('(SELECT a, a % 4 AS digit FROM by_digit)', 'digit', '(1), (7)');
SELECT pg_temp.probe('by_digit', 'a', '(1), (5), (6)');

-- Partitionwise joins have one hash join for each pair of partitions.
SET enable_partitionwise_join = on;
SELECT compare($$SELECT count(*) FROM sales a JOIN sales b USING (id, day) JOIN calendar USING (day)
                 WHERE month = 3$$, 'scanned');

DROP TABLE ranged, listed, hashed, nested, periods, books, by_digit;
