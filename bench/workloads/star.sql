-- A retail star with the tables, cardinalities and 13 query shapes of the Star Schema Benchmark
-- (O'Neil, O'Neil and Chen) at scale 1: six million sales in 80 monthly partitions.
-- Each ideal adds the date range that a person would work out by hand.
CREATE FUNCTION pick(seed bigint, salt int, n int) RETURNS int LANGUAGE sql IMMUTABLE
  RETURN ((hashint8extended(seed, salt) & 2147483647) % n)::int;

CREATE TABLE calendar AS
SELECT to_char(d, 'YYYYMMDD')::int AS datekey, d::date AS day, extract(year FROM d)::int AS year,
       to_char(d, 'YYYYMM')::int AS yearmonthnum, to_char(d, 'MonYYYY') AS yearmonth,
       (extract(doy FROM d)::int - 1) / 7 + 1 AS week, to_char(d, 'FMDay') AS weekday
FROM generate_series(timestamp '1992-01-01', '1998-12-30', '1 day') d;

CREATE TABLE place AS
SELECT n AS id, 'city ' || n AS city, 'nation ' || n / 10 AS nation, 'region ' || n / 50 AS region
FROM generate_series(0, 249) n;
CREATE TABLE customer AS
SELECT n AS custkey, 'customer ' || n AS name, md5(n::text) AS address, city, nation, region
FROM generate_series(1, 30000) n JOIN place ON id = pick(n, 1, 250) ORDER BY n;
CREATE TABLE supplier AS
SELECT n AS suppkey, 'supplier ' || n AS name, md5(n::text) AS address, city, nation, region
FROM generate_series(1, 2000) n JOIN place ON id = pick(n, 2, 250) ORDER BY n;
CREATE TABLE part AS
SELECT n AS partkey, md5(n::text) AS name, 'M' || b / 200 AS mfgr, 'C' || b / 40 AS category,
       'B' || lpad(b::text, 3, '0') AS brand, pick(n, 4, 50) + 1 AS size
FROM generate_series(1, 200000) n, LATERAL (SELECT pick(n, 3, 1000) AS b) p;
DROP TABLE place;
ALTER TABLE calendar ADD PRIMARY KEY (datekey);
ALTER TABLE customer ADD PRIMARY KEY (custkey);
ALTER TABLE supplier ADD PRIMARY KEY (suppkey);
ALTER TABLE part ADD PRIMARY KEY (partkey);

CREATE TABLE sales (
  orderkey int NOT NULL, linenumber int NOT NULL, custkey int NOT NULL, partkey int NOT NULL,
  suppkey int NOT NULL, orderdate int NOT NULL, priority char(15), shippriority char(1),
  quantity int, price int, ordertotal int, discount int, revenue int, supplycost int, tax int,
  commitdate int, shipmode char(10)
) PARTITION BY RANGE (orderdate);
SELECT format('CREATE TABLE sales_%s PARTITION OF sales FOR VALUES FROM (%s) TO (%s)',
              to_char(m, 'YYYYMM'), to_char(m, 'YYYYMMDD'), to_char(m + '1 month', 'YYYYMMDD'))
FROM generate_series(timestamp '1992-01-01', '1998-08-01', '1 month') m \gexec
INSERT INTO sales
SELECT n / 4, n % 4, pick(n / 4, 5, 30000) + 1, pick(n, 6, 200000) + 1, pick(n, 7, 2000) + 1, datekey,
       'priority ' || n / 4 % 5, '0', pick(n, 8, 50) + 1, pick(n, 9, 9000000), pick(n / 4, 10, 40000000),
       pick(n, 11, 11), pick(n, 12, 9000000), pick(n, 13, 100000), n % 9, datekey, 'mode ' || n % 7
FROM generate_series(0, (6000000 * :scale)::int - 1) n
JOIN (SELECT datekey, day - date '1992-01-01' AS i FROM calendar) c ON i = pick(n / 4, 14, 2406);

-- @query q1.1
SELECT sum(price::bigint * discount)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate
WHERE d.year = 1993 AND discount BETWEEN 1 AND 3 AND quantity < 25;
-- @ideal
SELECT sum(price::bigint * discount)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate
WHERE d.year = 1993 AND discount BETWEEN 1 AND 3 AND quantity < 25
  AND f.orderdate BETWEEN 19930101 AND 19931231;

-- @query q1.2
SELECT sum(price::bigint * discount)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate
WHERE d.yearmonthnum = 199401 AND discount BETWEEN 4 AND 6 AND quantity BETWEEN 26 AND 35;
-- @ideal
SELECT sum(price::bigint * discount)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate
WHERE d.yearmonthnum = 199401 AND discount BETWEEN 4 AND 6 AND quantity BETWEEN 26 AND 35
  AND f.orderdate BETWEEN 19940101 AND 19940131;

-- @query q1.3
SELECT sum(price::bigint * discount)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate
WHERE d.week = 6 AND d.year = 1994 AND discount BETWEEN 5 AND 7 AND quantity BETWEEN 26 AND 35;
-- @ideal
SELECT sum(price::bigint * discount)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate
WHERE d.week = 6 AND d.year = 1994 AND discount BETWEEN 5 AND 7 AND quantity BETWEEN 26 AND 35
  AND f.orderdate BETWEEN 19940205 AND 19940211;

-- @query q2.1
SELECT d.year, p.brand, sum(revenue)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN part p USING (partkey) JOIN supplier s USING (suppkey)
WHERE p.category = 'C1' AND s.region = 'region 1'
GROUP BY 1, 2 ORDER BY 1, 2;

-- @query q2.2
SELECT d.year, p.brand, sum(revenue)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN part p USING (partkey) JOIN supplier s USING (suppkey)
WHERE p.brand BETWEEN 'B260' AND 'B267' AND s.region = 'region 2'
GROUP BY 1, 2 ORDER BY 1, 2;

-- @query q2.3
SELECT d.year, p.brand, sum(revenue)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN part p USING (partkey) JOIN supplier s USING (suppkey)
WHERE p.brand = 'B278' AND s.region = 'region 3'
GROUP BY 1, 2 ORDER BY 1, 2;

-- @query q3.1
SELECT c.nation, s.nation, d.year, sum(revenue)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey)
WHERE c.region = 'region 2' AND s.region = 'region 2' AND d.year BETWEEN 1992 AND 1997
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;
-- @ideal
SELECT c.nation, s.nation, d.year, sum(revenue)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey)
WHERE c.region = 'region 2' AND s.region = 'region 2' AND d.year BETWEEN 1992 AND 1997
  AND f.orderdate BETWEEN 19920101 AND 19971231
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;

-- @query q3.2
SELECT c.city, s.city, d.year, sum(revenue)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey)
WHERE c.nation = 'nation 9' AND s.nation = 'nation 9' AND d.year BETWEEN 1992 AND 1997
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;
-- @ideal
SELECT c.city, s.city, d.year, sum(revenue)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey)
WHERE c.nation = 'nation 9' AND s.nation = 'nation 9' AND d.year BETWEEN 1992 AND 1997
  AND f.orderdate BETWEEN 19920101 AND 19971231
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;

-- @query q3.3
SELECT c.city, s.city, d.year, sum(revenue)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey)
WHERE c.city IN ('city 191', 'city 195') AND s.city IN ('city 191', 'city 195') AND d.year BETWEEN 1992 AND 1997
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;
-- @ideal
SELECT c.city, s.city, d.year, sum(revenue)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey)
WHERE c.city IN ('city 191', 'city 195') AND s.city IN ('city 191', 'city 195') AND d.year BETWEEN 1992 AND 1997
  AND f.orderdate BETWEEN 19920101 AND 19971231
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;

-- @query q3.4
SELECT c.city, s.city, d.year, sum(revenue)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey)
WHERE c.city IN ('city 191', 'city 195') AND s.city IN ('city 191', 'city 195') AND d.yearmonth = 'Dec1997'
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;
-- @ideal
SELECT c.city, s.city, d.year, sum(revenue)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey)
WHERE c.city IN ('city 191', 'city 195') AND s.city IN ('city 191', 'city 195') AND d.yearmonth = 'Dec1997'
  AND f.orderdate BETWEEN 19971201 AND 19971231
GROUP BY 1, 2, 3 ORDER BY 3, 4 DESC;

-- @query q4.1
SELECT d.year, c.nation, sum(revenue - supplycost)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey) JOIN part p USING (partkey)
WHERE c.region = 'region 1' AND s.region = 'region 1' AND p.mfgr IN ('M0', 'M1')
GROUP BY 1, 2 ORDER BY 1, 2;

-- @query q4.2
SELECT d.year, s.nation, p.category, sum(revenue - supplycost)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey) JOIN part p USING (partkey)
WHERE c.region = 'region 1' AND s.region = 'region 1' AND p.mfgr IN ('M0', 'M1') AND d.year IN (1997, 1998)
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
-- @ideal
SELECT d.year, s.nation, p.category, sum(revenue - supplycost)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey) JOIN part p USING (partkey)
WHERE c.region = 'region 1' AND s.region = 'region 1' AND p.mfgr IN ('M0', 'M1') AND d.year IN (1997, 1998)
  AND f.orderdate BETWEEN 19970101 AND 19981231
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- @query q4.3
SELECT d.year, s.city, p.brand, sum(revenue - supplycost)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey) JOIN part p USING (partkey)
WHERE c.region = 'region 1' AND s.nation = 'nation 9' AND p.category = 'C3' AND d.year IN (1997, 1998)
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
-- @ideal
SELECT d.year, s.city, p.brand, sum(revenue - supplycost)
FROM sales f JOIN calendar d ON d.datekey = f.orderdate JOIN customer c USING (custkey) JOIN supplier s USING (suppkey) JOIN part p USING (partkey)
WHERE c.region = 'region 1' AND s.nation = 'nation 9' AND p.category = 'C3' AND d.year IN (1997, 1998)
  AND f.orderdate BETWEEN 19970101 AND 19981231
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
