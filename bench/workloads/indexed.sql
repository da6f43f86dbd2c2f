-- Two schemas with the primary keys and B-tree indexes that applications and warehouses have.
-- A multi-tenant shop: orders and line items in 36 months, and events in 365 days.
-- A star: sales in 36 months with an index on each foreign key, and a slowly changing customer.
-- Each ideal is the query as a person would prune it by hand. The MERGE changes no row.
-- The sizes are fixed, as the ideals and the queries name rows: SCALE has no effect.
SET timezone = 'UTC';
SET maintenance_work_mem = '256MB';
SET max_parallel_maintenance_workers = 0;
CREATE FUNCTION uid(kind text, n bigint) RETURNS uuid IMMUTABLE LANGUAGE sql RETURN md5(kind || n::text)::uuid;
CREATE FUNCTION mix(n bigint, salt int, size int) RETURNS int IMMUTABLE LANGUAGE sql
RETURN (hashint8extended(n, salt) & 2147483647) % size;

CREATE TABLE tenants AS
SELECT uid('t', n) AS id, 'tenant-' || n AS slug, (ARRAY['free', 'team', 'business', 'enterprise'])[n % 4 + 1] AS plan,
       timestamptz '2025-12-01' + n % 28 * interval '1 day' AS period_start,
       jsonb_build_object('region', (ARRAY['eu', 'us', 'apac'])[n % 3 + 1], 'beta', n % 25 = 0) AS settings
FROM generate_series(0, 199) n;
ALTER TABLE tenants ADD PRIMARY KEY (id), ADD UNIQUE (slug);
CREATE TABLE users AS
SELECT uid('u', n) AS id, uid('t', n % 200) AS tenant_id, 'user' || n || '@example.com' AS email,
       timestamptz '2023-01-01' + n * interval '78 min' AS created_at
FROM generate_series(0, 19999) n;
ALTER TABLE users ADD PRIMARY KEY (id), ADD UNIQUE (email);
CREATE INDEX ON users (tenant_id);

CREATE TABLE orders (id bigint NOT NULL, tenant_id uuid NOT NULL, user_id uuid NOT NULL, number text NOT NULL, status text NOT NULL,
                     total numeric(12, 2) NOT NULL, created_at timestamptz NOT NULL, updated_at timestamptz NOT NULL)
PARTITION BY RANGE (created_at);
CREATE TABLE line_items (id bigint NOT NULL, order_id bigint NOT NULL, product_id int NOT NULL, quantity int NOT NULL,
                         price numeric(10, 2) NOT NULL, created_at timestamptz NOT NULL)
PARTITION BY RANGE (created_at);
SELECT format('CREATE TABLE %s_%s PARTITION OF %1$s FOR VALUES FROM (%3$L) TO (%4$L)', t, to_char(m, 'YYYYMM'), m, m + '1 month')
FROM unnest('{orders,line_items}'::text[]) t, generate_series(timestamptz '2023-01-01', '2025-12-01', '1 month') m \gexec
-- A default partition, as pg_partman makes one. It is empty, but turns an ordered Append into a Merge Append.
CREATE TABLE orders_default PARTITION OF orders DEFAULT;
INSERT INTO orders
SELECT n, uid('t', u % 200), uid('u', u), 'SO-' || lpad(n::text, 7, '0'),
       CASE WHEN n > 397000 AND n % 3 = 0 THEN 'pending' WHEN n % 41 = 0 THEN 'cancelled' ELSE 'paid' END,
       mix(n, 2, 50000) / 100.0, at, at + mix(n, 3, 72) * interval '1 hour'
FROM generate_series(0, 399999) n, mix(n, 1, 20000) u, LATERAL (SELECT timestamptz '2023-01-01' + n * interval '236.7 s' AS at) a;
INSERT INTO line_items
SELECT n, n * 2 / 5, mix(n, 4, 5000), 1 + n % 4, mix(n, 5, 10000) / 100.0, timestamptz '2023-01-01' + n * 2 / 5 * interval '236.7 s'
FROM generate_series(0, 999999) n;
ALTER TABLE orders ADD PRIMARY KEY (id, created_at);
CREATE INDEX ON orders (tenant_id, created_at);
CREATE INDEX ON orders (created_at);
CREATE INDEX ON orders (updated_at);
CREATE INDEX ON orders (user_id);
CREATE INDEX ON orders (number);
ALTER TABLE line_items ADD PRIMARY KEY (id, created_at);
CREATE INDEX ON line_items (order_id);
CREATE INDEX ON line_items (product_id);

-- The id of an event is a version 7 uuid, so it follows the time.
CREATE TABLE events (id uuid NOT NULL, tenant_id uuid NOT NULL, user_id uuid NOT NULL, name text NOT NULL, props jsonb NOT NULL,
                     occurred_at timestamptz NOT NULL)
PARTITION BY RANGE (occurred_at);
SELECT format('CREATE TABLE events_%s PARTITION OF events FOR VALUES FROM (%L) TO (%L)', to_char(d, 'MMDD'), d, d + '1 day')
FROM generate_series(timestamptz '2025-01-01', '2025-12-31', '1 day') d \gexec
INSERT INTO events
SELECT (lpad(to_hex(1735689600000 + n * 52560::bigint), 12, '0') || '70008000' || left(md5(n::text), 12))::uuid,
       uid('t', u % 200), uid('u', u), (ARRAY['view', 'view', 'view', 'click', 'click', 'search', 'cart', 'login'])[mix(n, 7, 8) + 1],
       jsonb_build_object('path', '/p/' || mix(n, 8, 500), 'ms', mix(n, 9, 900)), timestamptz '2025-01-01' + n * interval '52.56 s'
FROM generate_series(0, 599999) n, mix(n, 6, 20000) u;
ALTER TABLE events ADD PRIMARY KEY (id, occurred_at);
CREATE INDEX ON events (tenant_id, occurred_at);
CREATE INDEX ON events (user_id, occurred_at);
CREATE INDEX ON events (occurred_at);

ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
ALTER TABLE events ENABLE ROW LEVEL SECURITY;
CREATE POLICY tenant ON orders USING (tenant_id = current_setting('app.tenant')::uuid);
CREATE POLICY tenant ON events USING (tenant_id = current_setting('app.tenant')::uuid);

CREATE TABLE dim_date AS
SELECT to_char(d, 'YYYYMMDD')::int AS date_key, d::date AS day, extract(year FROM d)::int AS year, extract(quarter FROM d)::int AS quarter,
       to_char(d, 'YYYY-MM') AS month, to_char(d, 'IYYY-IW') AS week
FROM generate_series(timestamp '2023-01-01', '2025-12-31', '1 day') d;
ALTER TABLE dim_date ADD PRIMARY KEY (date_key), ADD UNIQUE (day);
CREATE TABLE dim_customer AS
SELECT c * 3 + v AS customer_sk, c AS customer_id, 'segment-' || (c + v) % 8 AS segment, 'city-' || c % 400 AS city,
       make_date(2023 + v, 1, 1) AS valid_from, CASE WHEN v < 2 THEN make_date(2024 + v, 1, 1) END AS valid_to, v = 2 AS is_current
FROM generate_series(0, 29999) c, generate_series(0, 2) v ORDER BY v, c;
ALTER TABLE dim_customer ADD PRIMARY KEY (customer_sk);
CREATE INDEX ON dim_customer (customer_id);
CREATE TABLE dim_store AS SELECT n AS store_sk, 'Store ' || n AS name, 'region-' || n % 10 AS region FROM generate_series(0, 199) n;
ALTER TABLE dim_store ADD PRIMARY KEY (store_sk);
CREATE TABLE fct_sales (sale_id bigint NOT NULL, date_key int NOT NULL, customer_sk int NOT NULL, product_sk int NOT NULL, store_sk int NOT NULL,
                        quantity int NOT NULL, amount numeric(12, 2) NOT NULL, batch_id int NOT NULL, loaded_at timestamp NOT NULL)
PARTITION BY RANGE (date_key);
SELECT format('CREATE TABLE fct_sales_%s PARTITION OF fct_sales FOR VALUES FROM (%s) TO (%s)',
              to_char(m, 'YYYYMM'), to_char(m, 'YYYYMMDD'), to_char(m + '1 month', 'YYYYMMDD'))
FROM generate_series(timestamp '2023-01-01', '2025-12-01', '1 month') m \gexec
INSERT INTO fct_sales
SELECT n, date_key, mix(n, 11, 30000) * 3 + year - 2023, mix(n, 12, 10000), mix(n, 13, 200), 1 + n % 5, mix(n, 14, 20000) / 100.0,
       n / 1400, day + interval '26 hours'
FROM (SELECT * FROM dim_date ORDER BY day) d, generate_series((day - date '2023-01-01') * 1400, (day - date '2023-01-01') * 1400 + 1399) n;
ALTER TABLE fct_sales ADD PRIMARY KEY (sale_id, date_key);
ALTER TABLE fct_sales ADD FOREIGN KEY (date_key) REFERENCES dim_date;
CREATE INDEX ON fct_sales (date_key);
CREATE INDEX ON fct_sales (customer_sk);
CREATE INDEX ON fct_sales (product_sk);
CREATE INDEX ON fct_sales (store_sk);
CREATE TABLE stg_sales AS SELECT * FROM fct_sales WHERE date_key >= 20251225 ORDER BY sale_id;
CREATE TABLE agg_daily AS
SELECT date_key, store_sk, sum(amount) AS amount FROM fct_sales WHERE date_key BETWEEN 20250101 AND 20251228 GROUP BY 1, 2 ORDER BY 1, 2;
ALTER TABLE agg_daily ADD PRIMARY KEY (date_key, store_sk);

-- @query last_event_of_each_user
-- Every day has nearly the whole range of user ids, so hardly a partition can be ruled out.
EXECUTE last_seen(uid('t', 7));
-- @before
SET LOCAL plan_cache_mode = force_generic_plan;
PREPARE last_seen(uuid) AS SELECT u.email, e.name, e.occurred_at FROM users u
LEFT JOIN LATERAL (SELECT name, occurred_at FROM events e WHERE e.user_id = u.id ORDER BY occurred_at DESC LIMIT 1) e ON true
WHERE u.tenant_id = $1;

-- @query last_seen_subquery
SELECT count(*), max(seen) FROM (SELECT (SELECT occurred_at FROM events e WHERE e.user_id = u.id ORDER BY occurred_at DESC LIMIT 1) AS seen
FROM users u WHERE u.created_at < '2023-03-01+00') x;

-- @query users_with_any_event
SELECT count(*) FROM users u WHERE u.tenant_id IN (uid('t', 7), uid('t', 8), uid('t', 9)) AND EXISTS (SELECT 1 FROM events e WHERE e.user_id = u.id);

-- @query item_count_subquery
-- Here the index follows the partitions, and its ends do rule them out.
SELECT o.id, (SELECT count(*) FROM line_items li WHERE li.order_id = o.id) FROM orders o WHERE o.created_at >= '2025-12-29+00';
-- @ideal
SELECT o.id, (SELECT count(*) FROM line_items li WHERE li.order_id = o.id AND li.created_at >= '2025-12-01+00') FROM orders o WHERE o.created_at >= '2025-12-29+00';

-- @query newest_pending_by_id ordered
-- Only the last month has pending orders.
SELECT id, number FROM orders WHERE status = 'pending' ORDER BY id DESC LIMIT 25;
-- @ideal
SELECT id, number FROM orders WHERE status = 'pending' AND created_at >= '2025-12-01+00' ORDER BY id DESC LIMIT 25;

-- @query newest_pending_by_time ordered
SELECT o.id, u.email FROM orders o JOIN users u ON u.id = o.user_id WHERE o.status = 'pending' ORDER BY o.created_at DESC LIMIT 25;
-- @ideal
SELECT o.id, u.email FROM orders o JOIN users u ON u.id = o.user_id WHERE o.status = 'pending' AND o.created_at >= '2025-12-01+00' AND o.created_at < '2026-01-01+00' ORDER BY o.created_at DESC LIMIT 25;

-- @query find_by_uuid
SELECT name, props FROM events WHERE id = '019a3f49-f540-7000-8000-4c476ffd6576';
-- @ideal
SELECT name, props FROM events WHERE id = '019a3f49-f540-7000-8000-4c476ffd6576' AND occurred_at >= '2025-11-01+00' AND occurred_at < '2025-11-02+00';

-- @query local_date_lookup
-- Django's occurred_at__date.
SELECT count(*) FROM events WHERE (occurred_at AT TIME ZONE 'America/New_York')::date = '2025-11-14' AND tenant_id = uid('t', 7);
-- @ideal
SELECT count(*) FROM events WHERE occurred_at >= '2025-11-14 05:00+00' AND occurred_at < '2025-11-15 05:00+00' AND tenant_id = uid('t', 7);

-- @query keyset_page ordered
SELECT id, name FROM events WHERE (occurred_at, id) < ('2025-03-10 12:00+00', 'ffffffff-ffff-ffff-ffff-ffffffffffff') AND tenant_id = uid('t', 7)
ORDER BY occurred_at DESC, id DESC LIMIT 25;
-- @ideal
SELECT id, name FROM events WHERE (occurred_at, id) < ('2025-03-10 12:00+00', 'ffffffff-ffff-ffff-ffff-ffffffffffff') AND tenant_id = uid('t', 7)
  AND occurred_at <= '2025-03-10 12:00+00'
ORDER BY occurred_at DESC, id DESC LIMIT 25;

-- @query month_under_a_policy
SELECT name, count(*) FROM events WHERE date_trunc('month', occurred_at) = '2025-11-01' GROUP BY 1;
-- @before
SELECT set_config('app.tenant', uid('t', 7)::text, true);
SET LOCAL ROLE pg_read_all_data;
-- @ideal
SELECT name, count(*) FROM events WHERE occurred_at >= '2025-11-01' AND occurred_at < '2025-12-01' GROUP BY 1;

-- @query inactive_users
SELECT count(*) FROM users u WHERE u.tenant_id = uid('t', 7) AND NOT EXISTS (SELECT 1 FROM events e WHERE e.user_id = u.id AND e.occurred_at::date >= '2025-12-18');
-- @ideal
SELECT count(*) FROM users u WHERE u.tenant_id = uid('t', 7) AND NOT EXISTS (SELECT 1 FROM events e WHERE e.user_id = u.id AND e.occurred_at >= '2025-12-18');

-- @query cart_before_an_order
SELECT count(*) FROM orders o WHERE o.created_at >= '2025-12-24+00'
  AND EXISTS (SELECT 1 FROM events e WHERE e.user_id = o.user_id AND e.name = 'cart' AND e.occurred_at BETWEEN o.created_at - interval '3 days' AND o.created_at);
-- @ideal
SELECT count(*) FROM orders o WHERE o.created_at >= '2025-12-24+00'
  AND EXISTS (SELECT 1 FROM events e WHERE e.user_id = o.user_id AND e.name = 'cart' AND e.occurred_at BETWEEN o.created_at - interval '3 days' AND o.created_at
              AND e.occurred_at >= '2025-12-21+00');

-- @query one_day_of_a_month
SELECT status, count(*), sum(total) FROM orders WHERE created_at::date = '2025-11-14' GROUP BY 1;
-- @ideal
SELECT status, count(*), sum(total) FROM orders WHERE created_at >= '2025-11-14' AND created_at < '2025-11-15' GROUP BY 1;

-- @query optional_filters
EXECUTE search(uid('t', 7), '2025-11-01+00', NULL);
-- @before
SET LOCAL plan_cache_mode = force_generic_plan;
PREPARE search(uuid, timestamptz, text) AS SELECT count(*), sum(total) FROM orders
WHERE ($1 IS NULL OR tenant_id = $1) AND ($2 IS NULL OR created_at >= $2) AND ($3 IS NULL OR status = $3);
PREPARE search_by(uuid, timestamptz) AS SELECT count(*), sum(total) FROM orders WHERE tenant_id = $1 AND created_at >= $2;
-- @ideal
EXECUTE search_by(uid('t', 7), '2025-11-01+00');

-- @query latest_days ordered
SELECT date_trunc('day', occurred_at), count(*) FROM events GROUP BY 1 ORDER BY 1 DESC LIMIT 14;
-- @ideal
SELECT date_trunc('day', occurred_at), count(*) FROM events WHERE occurred_at >= '2025-12-18' GROUP BY 1 ORDER BY 1 DESC LIMIT 14;

-- @query only_filtered_aggregates
SELECT sum(total) FILTER (WHERE created_at >= '2025-12-01+00'), sum(CASE WHEN created_at >= '2025-11-01+00' AND created_at < '2025-12-01+00' THEN total END) FROM orders;
-- @ideal
SELECT sum(total) FILTER (WHERE created_at >= '2025-12-01+00'), sum(CASE WHEN created_at >= '2025-11-01+00' AND created_at < '2025-12-01+00' THEN total END) FROM orders WHERE created_at >= '2025-11-01+00';

-- @query customer_totals_view
SELECT c.customer_id, t.amount FROM dim_customer c JOIN (SELECT customer_sk, sum(amount) AS amount FROM fct_sales GROUP BY 1) t USING (customer_sk) WHERE c.customer_id BETWEEN 100 AND 109;
-- @ideal
SELECT c.customer_id, t.amount FROM dim_customer c JOIN (SELECT customer_sk, sum(amount) AS amount FROM fct_sales WHERE customer_sk BETWEEN 300 AND 329 GROUP BY 1) t USING (customer_sk) WHERE c.customer_id BETWEEN 100 AND 109;

-- @query import_ctes
-- A dbt model names each source in a CTE. One that is read twice is materialized.
WITH sales AS (SELECT * FROM fct_sales), dates AS (SELECT * FROM dim_date),
this_year AS (SELECT store_sk, sum(amount) AS amount FROM sales JOIN dates USING (date_key) WHERE month = '2025-11' GROUP BY 1),
last_year AS (SELECT store_sk, sum(amount) AS amount FROM sales JOIN dates USING (date_key) WHERE month = '2024-11' GROUP BY 1)
SELECT store_sk, t.amount, l.amount FROM this_year t LEFT JOIN last_year l USING (store_sk);
-- @ideal
WITH sales AS (SELECT * FROM fct_sales WHERE date_key BETWEEN 20251101 AND 20251130 OR date_key BETWEEN 20241101 AND 20241130), dates AS (SELECT * FROM dim_date),
this_year AS (SELECT store_sk, sum(amount) AS amount FROM sales JOIN dates USING (date_key) WHERE month = '2025-11' GROUP BY 1),
last_year AS (SELECT store_sk, sum(amount) AS amount FROM sales JOIN dates USING (date_key) WHERE month = '2024-11' GROUP BY 1)
SELECT store_sk, t.amount, l.amount FROM this_year t LEFT JOIN last_year l USING (store_sk);

-- @query cte_with_constant_filters
WITH sales AS (SELECT * FROM fct_sales)
SELECT (SELECT sum(amount) FROM sales WHERE date_key BETWEEN 20251101 AND 20251130), (SELECT sum(amount) FROM sales WHERE date_key BETWEEN 20241101 AND 20241130);
-- @ideal
WITH sales AS (SELECT * FROM fct_sales WHERE date_key BETWEEN 20251101 AND 20251130 OR date_key BETWEEN 20241101 AND 20241130)
SELECT (SELECT sum(amount) FROM sales WHERE date_key BETWEEN 20251101 AND 20251130), (SELECT sum(amount) FROM sales WHERE date_key BETWEEN 20241101 AND 20241130);

-- @query month_or_blank
-- The foreign key leaves no sale without a date.
SELECT s.region, sum(f.amount) FROM fct_sales f LEFT JOIN dim_date d ON f.date_key = d.date_key LEFT JOIN dim_store s ON f.store_sk = s.store_sk
WHERE (d.month = '2025-11' OR d.month IS NULL) GROUP BY 1 LIMIT 1000001;
-- @ideal
SELECT s.region, sum(f.amount) FROM fct_sales f LEFT JOIN dim_date d ON f.date_key = d.date_key LEFT JOIN dim_store s ON f.store_sk = s.store_sk
WHERE (d.month = '2025-11' OR d.month IS NULL) AND f.date_key BETWEEN 20251101 AND 20251130 GROUP BY 1 LIMIT 1000001;

-- @query key_parsed_as_a_date
SELECT count(*), sum(amount) FROM fct_sales WHERE to_date(date_key::text, 'YYYYMMDD') >= '2025-12-01';
-- @ideal
SELECT count(*), sum(amount) FROM fct_sales WHERE date_key >= 20251201;

-- @query full_join_of_two_facts
SELECT count(*), sum(a.amount), sum(b.amount) FROM (SELECT date_key, sum(amount) AS amount FROM fct_sales GROUP BY 1) a
FULL JOIN (SELECT date_key, sum(amount) AS amount FROM agg_daily GROUP BY 1) b USING (date_key) JOIN dim_date USING (date_key) WHERE month = '2025-11';
-- @ideal
SELECT count(*), sum(a.amount), sum(b.amount) FROM (SELECT date_key, sum(amount) AS amount FROM fct_sales WHERE date_key BETWEEN 20251101 AND 20251130 GROUP BY 1) a
FULL JOIN (SELECT date_key, sum(amount) AS amount FROM agg_daily WHERE date_key BETWEEN 20251101 AND 20251130 GROUP BY 1) b USING (date_key) JOIN dim_date USING (date_key) WHERE month = '2025-11';

-- @query incremental_by_load_time
-- loaded_at follows date_key, and has no index.
SELECT count(*), sum(amount) FROM fct_sales WHERE loaded_at >= (SELECT min(loaded_at) FROM stg_sales);
-- @ideal
SELECT count(*), sum(amount) FROM fct_sales WHERE loaded_at >= (SELECT min(loaded_at) FROM stg_sales) AND date_key >= 20251225;

-- @query merge_on_unique_key
MERGE INTO fct_sales t USING stg_sales s ON s.sale_id = t.sale_id
WHEN MATCHED AND t.amount <> s.amount THEN UPDATE SET amount = s.amount WHEN NOT MATCHED THEN INSERT VALUES (s.*);
-- @ideal
MERGE INTO fct_sales t USING stg_sales s ON s.sale_id = t.sale_id AND t.date_key >= 20251225
WHEN MATCHED AND t.amount <> s.amount THEN UPDATE SET amount = s.amount WHEN NOT MATCHED THEN INSERT VALUES (s.*);

-- @query latest_order_view
-- Three users are wanted, and orders has an index on user_id.
SELECT u.email, l.number FROM users u LEFT JOIN (SELECT DISTINCT ON (user_id) user_id, number FROM orders ORDER BY user_id, created_at DESC) l ON l.user_id = u.id
WHERE u.email IN ('user17@example.com', 'user4711@example.com', 'user9000@example.com');
-- @ideal
SELECT u.email, l.number FROM users u LEFT JOIN (SELECT DISTINCT ON (user_id) user_id, number FROM orders
  WHERE user_id IN (uid('u', 17), uid('u', 4711), uid('u', 9000)) ORDER BY user_id, created_at DESC) l ON l.user_id = u.id
WHERE u.email IN ('user17@example.com', 'user4711@example.com', 'user9000@example.com');

-- @query search_box
-- An admin page tries one word as an order number and as an address. Both columns have an index.
SELECT id, number FROM orders WHERE number = 'user17@example.com' OR user_id IN (SELECT id FROM users WHERE email = 'user17@example.com');
-- @ideal
SELECT id, number FROM orders WHERE number = 'user17@example.com' OR user_id = uid('u', 17);

-- @query above_the_days_average
-- The subquery wants one day of a monthly partition, which has an index on created_at.
SELECT count(*) FROM orders o WHERE o.user_id = uid('u', 17) AND o.total > (SELECT avg(total) FROM orders p WHERE p.created_at::date = o.created_at::date);
-- @ideal
SELECT count(*) FROM orders o WHERE o.user_id = uid('u', 17)
  AND o.total > (SELECT avg(total) FROM orders p WHERE p.created_at >= o.created_at::date AND p.created_at < o.created_at::date + 1);

-- @query usage_in_the_billing_period
SELECT count(*) FROM tenants t JOIN users u ON u.tenant_id = t.id JOIN events e ON e.user_id = u.id AND e.occurred_at::date >= t.period_start::date
WHERE t.slug = 'tenant-20';
-- @ideal
SELECT count(*) FROM tenants t JOIN users u ON u.tenant_id = t.id JOIN events e ON e.user_id = u.id AND e.occurred_at >= '2025-12-21'
WHERE t.slug = 'tenant-20';

-- @query buyers_of_some_products
-- The plan reads the items of all three years first. The month's orders would rule out all other months of items.
SELECT count(DISTINCT o.user_id) FROM line_items li JOIN orders o ON o.id = li.order_id
WHERE li.product_id BETWEEN 10 AND 19 AND to_char(o.created_at, 'YYYY-MM') = '2025-11';
-- @ideal
SELECT count(DISTINCT o.user_id) FROM line_items li JOIN orders o ON o.id = li.order_id
WHERE li.product_id BETWEEN 10 AND 19 AND o.created_at >= '2025-11-01' AND o.created_at < '2025-12-01'
  AND li.created_at >= '2025-11-01' AND li.created_at < '2025-12-01';

-- @query last_orders_of_a_day ordered
-- The small limit makes the plan look cheap, yet every other month is read to its end.
SELECT id, number FROM orders WHERE created_at::date = '2024-06-14' ORDER BY created_at DESC LIMIT 5;
-- @ideal
SELECT id, number FROM orders WHERE created_at >= '2024-06-14' AND created_at < '2024-06-15' ORDER BY created_at DESC LIMIT 5;
