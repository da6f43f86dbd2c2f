-- A star whose three million sales are on three other servers, in 12 foreign partitions, while its
-- dimensions are local.  bench/shards/ holds the shards' side.
CREATE TABLE sales (day int, product int, store int, amount int) PARTITION BY RANGE (day);
SELECT format('CREATE FOREIGN TABLE sales_%s PARTITION OF sales FOR VALUES FROM (%s) TO (%s) '
              'SERVER shard%s', quarter, quarter * 90, quarter * 90 + 90, quarter % 3),
       format('ANALYZE sales_%s', quarter)
FROM generate_series(0, 11) quarter \gexec

CREATE TABLE calendar AS
SELECT n AS day, n / 30 AS month, n / 360 AS year FROM generate_series(0, 1079) n;
CREATE TABLE products AS
SELECT n AS product, n % 200 AS category FROM generate_series(0, 32767) n;
CREATE TABLE stores AS SELECT n AS store, n % 8 AS region FROM generate_series(0, 255) n;

-- @query one_month
SELECT count(*), sum(amount) FROM sales JOIN calendar USING (day) WHERE month = 16;
-- @ideal
SELECT count(*), sum(amount) FROM sales f JOIN calendar USING (day) WHERE month = 16
  AND f.day BETWEEN 480 AND 509;

-- @query one_category
SELECT count(*), sum(amount) FROM sales JOIN products USING (product) WHERE category = 7;
-- @ideal
SELECT count(*), sum(amount) FROM sales f JOIN products USING (product) WHERE category = 7
  AND f.product = ANY (ARRAY(SELECT product FROM products WHERE category = 7));

-- @query star
SELECT month, count(*), sum(amount)
FROM sales JOIN calendar USING (day) JOIN products USING (product) JOIN stores USING (store)
WHERE year = 1 AND category = 7 AND region < 4 GROUP BY month;
-- @ideal
SELECT month, count(*), sum(amount)
FROM sales f JOIN calendar USING (day) JOIN products USING (product) JOIN stores USING (store)
WHERE year = 1 AND category = 7 AND region < 4 AND f.day BETWEEN 360 AND 719
  AND f.product = ANY (ARRAY(SELECT product FROM products WHERE category = 7)) GROUP BY month;
