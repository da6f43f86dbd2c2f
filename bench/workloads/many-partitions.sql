-- Eight years of orders and five of payments in daily partitions, with the indexes that an
-- application has. Each query needs a few days, so its time is planning, locking and start-up.
-- The sizes are fixed, as the ideals and the queries name rows: SCALE has no effect.
CREATE TABLE orders (
  id bigint NOT NULL, placed timestamp NOT NULL, tenant int NOT NULL, customer int NOT NULL,
  status text NOT NULL, total numeric(12, 2), PRIMARY KEY (id, placed)
) PARTITION BY RANGE (placed);
CREATE TABLE payments (order_id bigint NOT NULL, day date NOT NULL, amount numeric(12, 2)) PARTITION BY RANGE (day);
SELECT format('CREATE TABLE orders_%s PARTITION OF orders FOR VALUES FROM (%L) TO (%L)', to_char(d, 'YYYYMMDD'), d, d + '1 day')
FROM generate_series(timestamp '2018-01-01', '2025-12-31', '1 day') d \gexec
SELECT format('CREATE TABLE payments_%s PARTITION OF payments FOR VALUES FROM (%L) TO (%L)', to_char(d, 'YYYYMMDD'), d::date, d::date + 1)
FROM generate_series(timestamp '2021-01-01', '2025-12-31', '1 day') d \gexec
INSERT INTO orders
SELECT n, timestamp '2018-01-01' + n * interval '172.8 s', n * 31 % 50, n::bigint * 7919 % 20000,
       (ARRAY['new', 'paid', 'shipped', 'returned'])[n % 4 + 1], n % 9973 / 10.0
FROM generate_series(0, 1460999) n;
INSERT INTO payments SELECT id, placed::date, total FROM orders WHERE placed >= '2021-01-01' AND status <> 'new';
CREATE INDEX ON orders (tenant, placed);
CREATE INDEX ON orders (placed);
CREATE INDEX ON payments (order_id);

CREATE TABLE calendar AS
SELECT d::date AS day, to_char(d, 'IYYY-IW') AS week, to_char(d, 'YYYY-MM') AS month
FROM generate_series(timestamp '2018-01-01', '2025-12-31', '1 day') d;
ALTER TABLE calendar ADD PRIMARY KEY (day);
CREATE TABLE campaigns AS
SELECT n AS id, 'campaign ' || n AS name, timestamp '2018-01-01' + n * interval '29 days' AS opened,
       timestamp '2018-01-04' + n * interval '29 days' AS closed
FROM generate_series(0, 99) n;
CREATE TABLE loads (feed text PRIMARY KEY, done_until timestamp);
INSERT INTO loads VALUES ('orders', '2025-12-29'), ('other', '2018-01-01');
-- Stands for now(), which the planner may not fold either.
CREATE FUNCTION clock() RETURNS timestamp LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$ BEGIN RETURN '2026-01-01'; END $$;

-- @query week_of_the_calendar
SELECT count(*), sum(amount) FROM payments JOIN calendar USING (day) WHERE week = '2024-20';
-- @ideal
SELECT count(*), sum(amount) FROM payments JOIN calendar USING (day) WHERE week = '2024-20'
  AND payments.day BETWEEN '2024-05-13' AND '2024-05-19';

-- @query month_through_a_cast
SELECT status, sum(total) FROM orders JOIN calendar ON day = placed::date WHERE month = '2023-02' GROUP BY 1;
-- @ideal
SELECT status, sum(total) FROM orders JOIN calendar ON day = placed::date WHERE month = '2023-02'
  AND placed >= '2023-02-01' AND placed < '2023-03-01' GROUP BY 1;

-- @query period_of_a_campaign
SELECT count(*), sum(total) FROM orders JOIN campaigns ON placed >= opened AND placed < closed WHERE name = 'campaign 50';
-- @ideal
SELECT count(*), sum(total) FROM orders JOIN campaigns ON placed >= opened AND placed < closed WHERE name = 'campaign 50'
  AND placed >= '2021-12-21' AND placed < '2021-12-24';

-- @query since_the_watermark
SELECT count(*), sum(total) FROM orders WHERE placed >= (SELECT done_until FROM loads WHERE feed = 'orders');
-- @ideal
SELECT count(*), sum(total) FROM orders WHERE placed >= (SELECT done_until FROM loads WHERE feed = 'orders')
  AND placed >= '2025-12-29';

-- @query last_week_by_the_clock
SELECT status, count(*) FROM orders WHERE tenant = 7 AND placed >= clock() - interval '7 days' GROUP BY 1;
-- @ideal
SELECT status, count(*) FROM orders WHERE tenant = 7 AND placed >= clock() - interval '7 days'
  AND placed >= '2025-12-25' GROUP BY 1;

-- @query one_day_through_a_cast
SELECT count(*), sum(total) FROM orders WHERE placed::date = '2022-06-15';
-- @ideal
SELECT count(*), sum(total) FROM orders WHERE placed::date = '2022-06-15'
  AND placed >= '2022-06-15' AND placed < '2022-06-16';

-- @query two_partitioned_tables
SELECT count(*), sum(amount - total)
FROM orders o JOIN payments p ON p.order_id = o.id AND p.day = o.placed::date JOIN calendar USING (day)
WHERE week = '2024-20';
-- @ideal
SELECT count(*), sum(amount - total)
FROM orders o JOIN payments p ON p.order_id = o.id AND p.day = o.placed::date JOIN calendar USING (day)
WHERE week = '2024-20' AND p.day BETWEEN '2024-05-13' AND '2024-05-19'
  AND o.placed >= '2024-05-13' AND o.placed < '2024-05-20';

-- @query prepared_with_a_parameter
EXECUTE of_week('2024-20');
-- @before
PREPARE of_week(text) AS SELECT count(*), sum(amount) FROM payments JOIN calendar USING (day) WHERE week = $1;
-- @ideal
SELECT count(*), sum(amount) FROM payments JOIN calendar USING (day) WHERE week = '2024-20'
  AND payments.day BETWEEN '2024-05-13' AND '2024-05-19';

-- @query latest_of_a_tenant
SELECT id, placed FROM orders WHERE tenant = 7 ORDER BY placed DESC LIMIT 20;
-- @ideal
SELECT id, placed FROM orders WHERE tenant = 7 AND placed >= '2025-12-29' ORDER BY placed DESC LIMIT 20;

-- @query update_since_the_watermark
UPDATE orders SET status = 'new' FROM loads WHERE feed = 'orders' AND placed >= done_until AND total < 0;
-- @ideal
UPDATE orders SET status = 'new' FROM loads WHERE feed = 'orders' AND placed >= done_until AND total < 0
  AND placed >= '2025-12-29';
