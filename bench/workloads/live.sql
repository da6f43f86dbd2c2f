-- A telemetry and billing database in everyday use: tables are dirty, statistics stale, results
-- read only in part, and statements generated. Run-time filters must not make these queries slower.
-- The sizes are fixed, as the ideals and the queries name rows: SCALE has no effect.
CREATE EXTENSION dblink;

-- Another client commits a transaction, as one does every moment on a busy server.
-- After a REPEATABLE READ snapshot is taken, this happens once and holds for every later statement.
CREATE FUNCTION other_client_commits() RETURNS boolean LANGUAGE sql AS $$
    SELECT xid IS NOT NULL
    FROM dblink(format('host=%s port=%s dbname=%s user=%s',
                       split_part(current_setting('unix_socket_directories'), ',', 1),
                       current_setting('port'), current_database(), current_user),
                'SELECT pg_current_xact_id()::text') AS t (xid text)
$$;

-- One reading every ten seconds, in order of arrival.
CREATE TABLE readings (id bigint NOT NULL, ts timestamp NOT NULL, sensor int NOT NULL, value int NOT NULL, note text);
INSERT INTO readings
SELECT i, timestamp '2025-01-01' + i * interval '10 s', i % 500, (i * 7919) % 10007, 'reading ' || i
FROM generate_series(1::bigint, 1500000) i;
CREATE INDEX ON readings USING brin (ts) WITH (pages_per_range = 32);
CREATE INDEX ON readings USING brin (id) WITH (pages_per_range = 32);
CREATE TABLE alarms AS SELECT i::bigint AS reading_id FROM generate_series(700000, 700999) i;
CREATE TABLE audit (what text);

-- Invoices by month, and their customers.
CREATE TABLE customers (id int NOT NULL, region int NOT NULL, tier int NOT NULL, name text NOT NULL);
INSERT INTO customers SELECT i, i % 50, i % 4, 'customer ' || i FROM generate_series(1, 500000) i;
ALTER TABLE customers ADD PRIMARY KEY (id);
CREATE TABLE invoices (id int NOT NULL, day date NOT NULL, customer_id int NOT NULL, amount int NOT NULL, state int NOT NULL)
    PARTITION BY RANGE (day);
SELECT format('CREATE TABLE invoices_%s PARTITION OF invoices FOR VALUES FROM (%L) TO (%L)',
              to_char(m, 'MM'), m::date, (m + interval '1 month')::date)
FROM generate_series(timestamp '2025-01-01', '2025-12-01', '1 month') m \gexec
INSERT INTO invoices
SELECT i, date '2025-01-01' + (i / 2740)::int, 1 + (i * 7919) % 500000, i % 997, i % 5
FROM generate_series(1::bigint, 1000000) i;
CREATE INDEX ON invoices (customer_id);

-- A queue of reminders, full when it is analyzed.
CREATE TABLE reminders AS SELECT i AS id, (1 + (i * 7919) % 500000)::int AS customer_id FROM generate_series(1::bigint, 150000) i;

-- Devices, of which there are 1,000 when they are analyzed, and their support tickets.
CREATE TABLE devices (id int PRIMARY KEY, is_recalled boolean NOT NULL, model text NOT NULL);
INSERT INTO devices SELECT i, i % 100 = 0, 'model ' || i % 30 FROM generate_series(1, 1000) i;
CREATE TABLE tickets (id int NOT NULL, device_id int NOT NULL, priority int NOT NULL);
INSERT INTO tickets SELECT i, 1 + i % 1000, i % 20 FROM generate_series(1, 5000) i;

-- Spare parts and their makers.
CREATE TABLE makers AS SELECT i AS maker, i AS country FROM generate_series(0, 199) i;
CREATE TABLE parts AS
SELECT i AS id, i % 200 AS maker, 100 + i % 1000 AS on_hand, CASE WHEN i % 400 = 2 THEN 5000 ELSE i % 90 END AS reserved
FROM generate_series(1, 8000) i;

-- Prices by half-year, and a few holidays.
CREATE TABLE tariffs (day date NOT NULL, code int NOT NULL, price int NOT NULL) PARTITION BY RANGE (day);
CREATE TABLE tariffs_h1 PARTITION OF tariffs FOR VALUES FROM ('2025-01-01') TO ('2025-07-01');
CREATE TABLE tariffs_h2 PARTITION OF tariffs FOR VALUES FROM ('2025-07-01') TO ('2026-01-01');
INSERT INTO tariffs SELECT date '2025-01-01' + i % 365, i, i % 100 FROM generate_series(1, 10000) i;
CREATE TABLE holidays AS SELECT date '2025-01-01' + i * 30 AS day, i AS kind FROM generate_series(0, 11) i;

-- A small log, with a child table and a CHECK constraint for each day.
CREATE TABLE logs (day date, level int);
SELECT format('CREATE TABLE logs_%s (CHECK (day >= %L AND day < %L)) INHERITS (logs);
               INSERT INTO logs_%1$s SELECT %2$L, i FROM generate_series(1, 30) i',
              i, date '2025-01-01' + i, date '2025-01-02' + i)
FROM generate_series(0, 199) i \gexec

-- One partition for each of 5,000 tenants; the first 200 are active.
CREATE TABLE usage (tenant int, item int, units int) PARTITION BY LIST (tenant);
SELECT format('CREATE TABLE usage_%s PARTITION OF usage FOR VALUES IN (%s)', t, t) FROM generate_series(1, 5000) t \gexec
INSERT INTO usage SELECT t, i, i % 7 FROM generate_series(1, 200) t, generate_series(1, 20) i;
CREATE TABLE plans AS SELECT i AS tenant, i % 100 AS plan FROM generate_series(1, 5000) i;
CREATE INDEX ON plans (tenant);

-- @afterwards
-- 2% of the readings are withdrawn, the queue is drained, the devices grow a thousandfold,
-- and a list of serial numbers is imported. Nothing is vacuumed or analyzed again.
DELETE FROM readings WHERE hashint8(id) % 50 = 0;
DELETE FROM reminders;
INSERT INTO devices SELECT i, false, 'model ' || i % 30 FROM generate_series(1001, 1000000) i;
CREATE TABLE serials (device_id int PRIMARY KEY, is_stolen boolean NOT NULL);
INSERT INTO serials SELECT i, i IN (7, 207) FROM generate_series(1, 500000) i;

-- @query dirty_latest_before ordered
-- The last readings before a moment, from a table with deleted rows, while other clients commit.
SELECT id, ts, value FROM readings WHERE ts < '2025-01-03' ORDER BY ts DESC LIMIT 20;
-- @before
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
SELECT other_client_commits();

-- @query dirty_max_in_window
-- The time of the last reading within two days, from the same table, while other clients commit.
SELECT max(ts) FROM readings WHERE ts BETWEEN '2025-03-01' AND '2025-03-03';
-- @before
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
SELECT other_client_commits();

-- @query dirty_cursor_then_write ordered
-- No other client: the transaction itself writes an audit row between opening a cursor and reading it.
DECLARE latest CURSOR FOR
    SELECT id, ts, value FROM readings WHERE ts BETWEEN '2025-03-01' AND '2025-03-03' ORDER BY ts DESC LIMIT 20;
INSERT INTO audit VALUES ('latest readings');
FETCH ALL FROM latest;
CLOSE latest;

-- @query dirty_join_skipping
-- A join to 1,000 neighbouring readings, with 2% of the table deleted, while other clients commit.
SELECT count(*), sum(r.value) FROM readings r JOIN alarms a ON a.reading_id = r.id;
-- @before
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
SELECT other_client_commits();
-- @ideal
SELECT count(*), sum(r.value) FROM readings r JOIN alarms a ON a.reading_id = r.id WHERE r.id BETWEEN 700000 AND 700999;

-- @query dirty_newest_skipping ordered
-- The newest readings of all, with 2% of the table deleted, while other clients commit.
SELECT id, ts FROM readings ORDER BY ts DESC LIMIT 20;
-- @before
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
SELECT other_client_commits();
-- @ideal
SELECT id, ts FROM readings WHERE ts > '2025-06-23 14:00' ORDER BY ts DESC LIMIT 20;

-- @query narrow_min_max_in_hour
-- The first and the last reading of one hour, on a server where nothing else happens.
SELECT min(ts), max(ts) FROM readings WHERE ts BETWEEN '2025-03-01' AND '2025-03-01 01:00';

-- @query stale_grown_lookup
-- A few tickets look up their devices, whose table has grown a thousandfold since it was analyzed.
SELECT count(*) FROM tickets t JOIN devices d ON d.id = t.device_id WHERE d.is_recalled AND t.priority = 19;

-- @query stale_never_analyzed
-- A few tickets look up rows of a freshly imported table, which has never been analyzed.
SELECT count(*) FROM tickets t JOIN serials s USING (device_id) WHERE s.is_stolen AND t.priority = 6;

-- @query stale_exists_under_or
-- A correlated EXISTS under an OR looks into the table that has grown.
SELECT count(*) FROM invoices i
WHERE i.customer_id < 200
  AND (i.customer_id = 1 OR EXISTS (SELECT FROM devices d WHERE d.id = i.customer_id AND d.is_recalled));

-- @query early_cursor_first_fetch ordered
-- A screen opens a cursor on a large sorted join, and shows only its first ten rows.
DECLARE listing CURSOR FOR
    SELECT c.id, i.amount FROM invoices i JOIN customers c ON c.id = i.customer_id WHERE c.tier = 1 ORDER BY c.id, i.amount;
FETCH 10 FROM listing;
CLOSE listing;

-- @query early_limit_parameter ordered
-- The first page of a sorted join, from a generic plan whose page size is a parameter.
EXECUTE first_page(10);
-- @before
SET LOCAL plan_cache_mode = force_generic_plan;
PREPARE first_page(int) AS
    SELECT c.id, i.amount FROM invoices i JOIN customers c ON c.id = i.customer_id WHERE c.id < 50000
    ORDER BY c.id, i.amount LIMIT $1;

-- @query large_and_list generated
-- A generated statement excludes 3,000 parts, each with a condition of its own.
SELECT 'SELECT count(*) FROM parts JOIN makers USING (maker) WHERE country < 20 AND reserved > on_hand AND '
       || string_agg(format('id <> %s', i * 3), ' AND ')
FROM generate_series(1, 3000) i;

-- @query large_or_list generated
-- A generated statement names 3,000 parts, joined by OR.
SELECT 'SELECT count(*) FROM parts JOIN makers USING (maker) WHERE country < 20 AND reserved > on_hand AND ('
       || string_agg(format('id = %s', i * 2), ' OR ') || ')'
FROM generate_series(1, 3000) i;

-- @query large_nested_subqueries generated
-- A query builder has wrapped a small query in 300 levels of IN.
SELECT repeat('SELECT maker FROM makers WHERE maker IN (', 300) || 'SELECT maker FROM parts WHERE id = 5'
       || repeat(' OFFSET 0)', 300);

-- @query large_case_of_weeks generated
-- A small report labels the partition key with a CASE of 52 weeks, and picks two of them.
SELECT 'SELECT count(*) FROM tariffs WHERE code < 50 AND CASE '
       || string_agg(format('WHEN day < %L THEN %s', date '2025-01-01' + i * 7, i), ' ') || ' END IN (3, 9)'
FROM generate_series(1, 52) i;

-- @query catalog_many_partitions
-- A prepared join reads three of 5,000 partitions, while other clients commit.
EXECUTE tenant_usage(77);
-- @before
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
SELECT other_client_commits();
SET LOCAL plan_cache_mode = force_generic_plan;
PREPARE tenant_usage(int) AS
    SELECT sum(units) FROM usage JOIN plans USING (tenant) WHERE usage.tenant BETWEEN $1 AND $1 + 2 AND plan = 77;

-- @query catalog_many_checks
-- A prepared join reads 200 tiny child tables with CHECK constraints, while other clients commit.
EXECUTE holiday_logs;
-- @before
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
SELECT other_client_commits();
PREPARE holiday_logs AS SELECT count(*) FROM logs JOIN holidays USING (day) WHERE kind < 8;

-- @query small_prepared_index_join
-- A prepared join fetches the invoices of ten customers through the indexes of twelve partitions.
EXECUTE balance;
-- @before
PREPARE balance AS
    SELECT sum(amount) FROM invoices i JOIN customers c ON c.id = i.customer_id WHERE c.id BETWEEN 5000 AND 5009;

-- @query empty_drained_queue
-- A worker polls a queue that has been drained, so no customer needs to be read.
SELECT count(*) FROM reminders r JOIN customers c ON c.id = r.customer_id WHERE c.tier = 1 AND c.region < 10;

-- @query empty_future_period
-- A prepared report is asked for a period that has no partition yet, so no customer needs to be read.
EXECUTE since('2026-02-01');
-- @before
SET LOCAL plan_cache_mode = force_generic_plan;
PREPARE since(date) AS
    SELECT count(*) FROM invoices i JOIN customers c ON c.id = i.customer_id WHERE c.region = 10 AND i.day >= $1;
