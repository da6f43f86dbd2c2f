-- Queries that no run-time filter can help. What they measure is the price of having pg_dpp loaded.
-- The dimension predicates look selective to the planner and keep every row.
CREATE TABLE fact (day int, store int, ticket bigint, code text, amount int) PARTITION BY RANGE (day);
SELECT format('CREATE TABLE fact_%s PARTITION OF fact FOR VALUES FROM (%s) TO (%s)', n, n * 10, n * 10 + 10)
FROM generate_series(0, 99) n \gexec
INSERT INTO fact
SELECT n % 1000, n % 977, n::bigint * 7919, 'code ' || n % 50021, n % 101 FROM generate_series(1, (2000000 * :scale)::int) n;
CREATE TABLE days AS SELECT n AS day, n AS flag FROM generate_series(0, 999) n;
CREATE TABLE stores AS SELECT n AS store, n AS flag FROM generate_series(0, 976) n;
CREATE TABLE codes AS SELECT 'code ' || n AS code, n AS flag FROM generate_series(0, 50020) n;
CREATE TABLE tickets AS SELECT n::bigint * 7919 AS ticket, n AS flag FROM generate_series(1, (2000000 * :scale)::int) n;
CREATE TABLE wide_build AS SELECT n % 1000 AS day, n AS flag FROM generate_series(1, 500000) n;

CREATE TABLE spread (k int, v int) PARTITION BY HASH (k);
SELECT format('CREATE TABLE spread_%s PARTITION OF spread FOR VALUES WITH (MODULUS 1000, REMAINDER %s)', n, n)
FROM generate_series(0, 999) n \gexec
INSERT INTO spread SELECT n % 20000, n FROM generate_series(1, 100000) n;
CREATE TABLE spread_keys AS SELECT n AS k, n AS flag FROM generate_series(0, 19999) n;

CREATE TABLE account (id int PRIMARY KEY, store int, balance int);
INSERT INTO account SELECT n, n % 977, n FROM generate_series(1, 100000) n;

-- @query every_partition_survives
SELECT count(*), sum(amount) FROM fact JOIN days USING (day) WHERE flag + 0 >= 0;

-- @query two_useless_filters
SELECT count(*), sum(amount) FROM fact JOIN days d USING (day) JOIN stores s USING (store)
WHERE d.flag + 0 >= 0 AND s.flag + 0 >= 0;

-- @query text_key
SELECT count(*), sum(amount) FROM fact JOIN codes USING (code) WHERE flag + 0 >= 0;

-- @query build_side_as_large_as_the_fact
SELECT count(*), sum(amount) FROM fact JOIN tickets USING (ticket) WHERE flag + 0 >= 0;

-- @query large_build_side_on_the_partition_key
SELECT count(*) FROM fact f
WHERE EXISTS (SELECT FROM wide_build w WHERE w.day = f.day AND w.flag + 0 >= 0);

-- @query merge_join
SELECT count(*), sum(amount) FROM fact JOIN days USING (day) WHERE flag + 0 >= 0;
-- @before
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_nestloop = off;

-- @query thousand_small_partitions
SELECT count(*), sum(v) FROM spread JOIN spread_keys USING (k) WHERE flag + 0 >= 0;

-- @query top_k_in_the_worst_order
SELECT ticket FROM tickets ORDER BY ticket DESC LIMIT 10;

-- @query small_join
SELECT count(*) FROM days d JOIN stores s ON s.store = d.day WHERE s.flag + 0 >= 0;

-- @query point_lookups_planned_each_time
DO $$ BEGIN FOR i IN 1..500 LOOP EXECUTE 'SELECT balance FROM account WHERE id = ' || i; END LOOP; END $$;
