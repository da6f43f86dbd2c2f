-- A year of sensor events: four million rows in 365 daily partitions, and the same rows in one
-- unpartitioned table. Each ideal is the query as a person would prune it by hand.
CREATE TABLE events (id bigint NOT NULL, at timestamp NOT NULL, device int, batch int, reading int, note text)
PARTITION BY RANGE (at);
SELECT format('CREATE TABLE events_%s PARTITION OF events FOR VALUES FROM (%L) TO (%L)', to_char(d, 'MMDD'), d, d + '1 day')
FROM generate_series(timestamp '2025-01-01', '2025-12-31', '1 day') d \gexec
INSERT INTO events
SELECT n, timestamp '2025-01-01' + n * interval '7.884 s' / :scale,
       n::bigint * 7919 % least(5000, 5000 * :scale)::int, n / (2000 * :scale)::int,
       n::bigint * 104729 % 1000, md5(n::text)
FROM generate_series(0, (4000000 * :scale)::int - 1) n;
CREATE INDEX ON events USING brin (batch) WITH (pages_per_range = 16);
CREATE TABLE archive AS SELECT * FROM events ORDER BY id;
CREATE INDEX ON archive USING brin (batch, at) WITH (pages_per_range = 32);

CREATE TABLE calendar AS
SELECT d::date AS day, extract(week FROM d)::int AS week FROM generate_series(timestamp '2025-01-01', '2025-12-31', '1 day') d;
CREATE TABLE incidents AS
SELECT n AS id, n % 20 AS team, timestamp '2025-01-01' + n * interval '6 days' AS opened,
       timestamp '2025-01-01' + n * interval '6 days' + '30 hours' AS closed
FROM generate_series(0, 59) n;
CREATE TABLE batches AS SELECT n AS batch, n % 100 AS supplier FROM generate_series(0, 1999) n;

-- @query cast_key
SELECT count(*), sum(reading) FROM events e JOIN calendar c ON e.at::date = c.day WHERE c.week = 20;
-- @ideal
SELECT count(*), sum(reading) FROM events e JOIN calendar c ON e.at::date = c.day WHERE c.week = 20
  AND e.at >= '2025-05-12' AND e.at < '2025-05-19';

-- @query range_join
SELECT i.id, count(*) FROM events e JOIN incidents i ON e.at >= i.opened AND e.at < i.closed WHERE i.team = 3 GROUP BY 1;
-- @ideal
SELECT i.id, count(*) FROM events e JOIN incidents i ON e.at >= i.opened AND e.at < i.closed WHERE i.team = 3
  AND (e.at >= '2025-01-19' AND e.at < '2025-01-21' OR e.at >= '2025-05-19' AND e.at < '2025-05-21'
       OR e.at >= '2025-09-16' AND e.at < '2025-09-18') GROUP BY 1;

-- @query function_of_the_key
SELECT count(*), sum(reading) FROM events WHERE date_trunc('month', at) = '2025-03-01';
-- @ideal
SELECT count(*), sum(reading) FROM events WHERE date_trunc('month', at) = '2025-03-01'
  AND at >= '2025-03-01' AND at < '2025-04-01';

-- @query optional_parameter
EXECUTE since('2025-12-01');
-- @before
SET LOCAL plan_cache_mode = force_generic_plan;
PREPARE since(timestamp) AS SELECT count(*), sum(reading) FROM events WHERE $1 IS NULL OR at >= $1;
-- @ideal
SELECT count(*), sum(reading) FROM events WHERE at >= '2025-12-01';

-- @query join_on_another_column
SELECT count(*), sum(reading) FROM events JOIN batches USING (batch) WHERE supplier = 7;
-- @ideal
SELECT count(*), sum(reading) FROM events JOIN batches USING (batch) WHERE supplier = 7
  AND events.batch IN (7, 107, 207, 307, 407, 507, 607, 707, 807, 907, 1007, 1107, 1207, 1307, 1407, 1507, 1607, 1707, 1807, 1907);

-- @query join_without_partitions
SELECT count(*), sum(reading) FROM archive a JOIN calendar c ON a.at::date = c.day WHERE c.week = 20;
-- @ideal
SELECT count(*), sum(reading) FROM archive a JOIN calendar c ON a.at::date = c.day WHERE c.week = 20
  AND a.at >= '2025-05-12' AND a.at < '2025-05-19';

-- @query latest_without_an_index
SELECT id, at FROM events WHERE device < 500 ORDER BY at DESC LIMIT 20;
-- @ideal
SELECT id, at FROM events WHERE device < 500 AND at >= '2025-12-31' ORDER BY at DESC LIMIT 20;

-- @query max_without_an_index
SELECT max(at) FROM events WHERE device = 42;
-- @ideal
SELECT max(at) FROM events WHERE device = 42 AND at >= '2025-12-31';
