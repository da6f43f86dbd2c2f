-- Shard N holds the 20,000 sales of ten stores.  Each customer has one sale, and
-- the customers take turns among the shards.
CREATE TABLE sales AS
SELECT (:shard - 1) * 10 + n % 10 AS store, n * 3 + :shard - 1 AS customer, n % 1000 AS "Product Id",
       CASE n WHEN 1 THEN 'O''Brien' WHEN 2 THEN 'a "b", {c}' WHEN 3 THEN 'back\slash'
              WHEN 4 THEN 'NULL' WHEN 5 THEN ''') OR true --' WHEN 6 THEN '' WHEN 7 THEN NULL
              ELSE 'note ' || n END AS note
FROM generate_series(0, 19999) n;
CREATE INDEX ON sales (customer);

CREATE TABLE stores AS
SELECT n AS store, (ARRAY['north', 'south', 'west'])[n / 10 + 1] AS region FROM generate_series(0, 29) n;
ANALYZE;
