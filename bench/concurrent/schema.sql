-- A shop that is open: a million orders in 60 days, of which the last is today.
CREATE TABLE accounts AS SELECT n AS id, n % 200 AS town, 0::bigint AS spent FROM generate_series(1, 100000) n;
ALTER TABLE accounts ADD PRIMARY KEY (id);

CREATE TABLE calendar AS
SELECT date '2025-01-01' + n AS day, n / 7 AS week FROM generate_series(0, 59) n;

CREATE TABLE orders (id bigserial, placed timestamp NOT NULL, account int NOT NULL, total int NOT NULL,
                     is_paid boolean NOT NULL DEFAULT false)
PARTITION BY RANGE (placed);
SELECT format('CREATE TABLE orders_%s PARTITION OF orders FOR VALUES FROM (%L) TO (%L)', to_char(day, 'MMDD'), day, day + 1)
FROM calendar \gexec
INSERT INTO orders (placed, account, total)
SELECT timestamp '2025-01-01' + n * interval '5.184 s' / :scale, n::bigint * 7919 % 100000 + 1, n % 997
FROM generate_series(0, (1000000 * :scale)::int - 1) n;
CREATE INDEX ON orders (account);
CREATE INDEX ON orders USING brin (id) WITH (pages_per_range = 8, autosummarize = on);

CREATE TABLE disputes AS SELECT id AS order_id FROM orders WHERE placed >= '2025-02-25' ORDER BY id LIMIT 50;
