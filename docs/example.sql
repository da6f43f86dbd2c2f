-- The tables that the manual's examples use.  Load them into an empty database:
--
--   createdb mydb
--   psql mydb
--   \i docs/example.sql
CREATE EXTENSION IF NOT EXISTS pg_dpp;

-- The manual shows serial plans.
SET max_parallel_workers_per_gather = 0;

CREATE TABLE calendar AS
SELECT d::date AS day, to_char(d, 'YYYY-MM') AS month
FROM generate_series(timestamp '2025-01-01', '2025-12-31', '1 day') d;

CREATE TABLE stores AS
SELECT n AS store, (ARRAY['north', 'east', 'south', 'west'])[n % 4 + 1] AS region
FROM generate_series(0, 199) n;

CREATE TABLE promotions (name text, first_day date, last_day date);
INSERT INTO promotions
VALUES ('spring', '2025-03-10', '2025-03-16'), ('autumn', '2025-10-06', '2025-10-12');

-- Both have a partition for each month of 2025.
CREATE TABLE sales (day date, store int, amount int) PARTITION BY RANGE (day);
CREATE TABLE orders (id int, placed timestamp, paid timestamp) PARTITION BY RANGE (placed);
SELECT format('CREATE TABLE %s_%s PARTITION OF %1$s FOR VALUES FROM (%3$L) TO (%4$L)',
              parent, to_char(m, 'YYYY_MM'), m::date, (m + '1 month')::date)
FROM unnest(ARRAY['sales', 'orders']) parent,
     generate_series(timestamp '2025-01-01', '2025-12-01', '1 month') m \gexec

-- One sale for each store and day.
INSERT INTO sales
SELECT date '2025-01-01' + n % 365, n / 365, n % 97 FROM generate_series(0, 72999) n;

-- An order every ten minutes, paid within ten days.
INSERT INTO orders
SELECT n, placed, placed + n % 10 * interval '1 day'
FROM generate_series(0, 52559) n,
     LATERAL (SELECT timestamp '2025-01-01' + n * interval '10 minutes') p (placed);

CREATE TABLE products (code text COLLATE "C") PARTITION BY RANGE (code);
CREATE TABLE products_a_m PARTITION OF products FOR VALUES FROM ('A') TO ('N');
CREATE TABLE products_n_z PARTITION OF products FOR VALUES FROM ('N') TO (MAXVALUE);
INSERT INTO products SELECT chr(65 + n % 26) || '-' || n FROM generate_series(0, 12999) n;

VACUUM ANALYZE calendar, stores, promotions, sales, orders, products;
