-- ORDER BY with LIMIT, min() and max() bound the rest of their scan.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on

-- With no index, the first or latest rows come from one partition.
SELECT compare($$SELECT id FROM sales ORDER BY day DESC, id LIMIT 20$$, 'partitions producers');
SET pg_dpp.force = on;
SELECT compare($$SELECT id FROM sales ORDER BY day, id DESC LIMIT 20$$);
SELECT compare($$SELECT id FROM sales WHERE amount = 7 ORDER BY day DESC LIMIT 6$$);
SELECT compare($$SELECT id FROM sales ORDER BY day - 1 DESC, id LIMIT 20$$);

-- December has 2,480 rows.
SELECT compare($$SELECT id FROM sales ORDER BY day DESC, id LIMIT 2480$$);
SELECT compare($$SELECT id FROM sales ORDER BY day DESC, id LIMIT 2481$$);
SELECT compare($$SELECT id FROM sales ORDER BY day DESC, id LIMIT 10 OFFSET 2475$$);

-- Ties with the last row are kept, for WITH TIES and for later sort keys.
SELECT compare($$SELECT day FROM sales ORDER BY day DESC FETCH FIRST 3 ROWS WITH TIES$$);

-- An ORDER BY of a constant has no Sort of its own, and all rows tie.
SELECT compare($$SELECT amount, 1 AS one FROM (SELECT amount FROM sales ORDER BY amount) s ORDER BY (one) FETCH FIRST 3 ROWS WITH TIES$$, 'producers');
SELECT compare($$SELECT id FROM sales ORDER BY shop, id DESC LIMIT 5$$, 'rows');

-- Limits that arrive at run time.
SET plan_cache_mode = force_generic_plan;
PREPARE latest (bigint, bigint) AS SELECT id FROM sales ORDER BY day DESC, id LIMIT $1 OFFSET $2;
SELECT compare('EXECUTE latest (5, 0)', 'scanned');
SELECT compare('EXECUTE latest (5, 3000)', 'scanned');
SELECT compare('EXECUTE latest (0, NULL)', 'scanned');
SELECT compare('EXECUTE latest (NULL, 29000)', 'scanned');
SELECT compare('EXECUTE latest (9223372036854775807, 29000)', 'scanned');
EXECUTE latest (-1, 0);
RESET plan_cache_mode;

-- Each run starts afresh.
SELECT compare($$SELECT m, id FROM (VALUES (date '2024-12-01'), ('2024-03-01')) v (m),
                 LATERAL (SELECT id FROM sales WHERE day - 1 < m ORDER BY day DESC, id LIMIT 3) s$$, 'scanned');

-- Through a join, which decides the rows that count.
SELECT compare($$SELECT id FROM sales JOIN shops USING (shop) WHERE region = 2 ORDER BY day DESC, id LIMIT 20$$, 'scanned');

-- Not below a window or a grouping that needs the other rows, nor where locks may pass over rows.
SELECT compare($$SELECT id, count(*) OVER () FROM sales ORDER BY day DESC, id LIMIT 3$$);
SELECT compare($$SELECT shop FROM sales GROUP BY shop ORDER BY min(day) DESC, shop LIMIT 3$$);
SELECT compare($$SELECT DISTINCT day FROM sales ORDER BY day DESC LIMIT 40$$, '');
SELECT compare($$SELECT id FROM sales ORDER BY day DESC, id LIMIT 3 FOR UPDATE SKIP LOCKED$$);

-- NULLs, in a DEFAULT partition that also has the lowest and highest values.
CREATE TABLE scores (id int, score int) PARTITION BY RANGE (score);
CALL range_partitions('scores', ARRAY[0, 1000, 2000, 3000, 4000]);
CREATE TABLE scores_default PARTITION OF scores DEFAULT;
INSERT INTO scores SELECT i, i FROM generate_series(-2, 4001) i UNION ALL VALUES (5000, NULL::int), (5001, NULL);
ANALYZE scores;
SELECT compare($$SELECT id FROM scores ORDER BY score, id LIMIT 9$$);
SELECT compare($$SELECT id FROM scores ORDER BY score NULLS FIRST, id LIMIT 9$$);
SELECT compare($$SELECT id FROM scores ORDER BY score DESC, id LIMIT 9$$);
SELECT compare($$SELECT id FROM scores ORDER BY score DESC NULLS LAST, id LIMIT 9$$);
SELECT compare($$SELECT id FROM scores ORDER BY score DESC, id LIMIT 2$$);

-- min() and max(), if every aggregate agrees to drop the row.
SELECT compare($$SELECT max(day) FROM sales$$);
SELECT compare($$SELECT min(day) FROM sales WHERE amount = 999$$);
SELECT compare($$SELECT min(day), max(day) FROM sales$$);
SELECT compare($$SELECT max(day) FROM sales JOIN shops USING (shop) WHERE region = 2$$, 'scanned');
SELECT compare($$SELECT max(score) FROM scores WHERE id < 3500$$);
SELECT compare($$SELECT max(day) FROM sales WHERE amount < 0$$);
SELECT compare($$SELECT max(day), count(*) FROM sales$$);
SELECT compare($$SELECT max(day) AS day, max(amount) FROM sales$$);
SELECT compare($$SELECT max(day) AS a, max(day) FILTER (WHERE id < 100) FROM sales$$);
SELECT compare($$SELECT max(day) FROM sales GROUP BY id / 10000$$);

-- Block ranges are visited best first too.
CREATE TABLE log AS SELECT i AS id, 'entry ' || 100000 + i AS entry FROM generate_series(1, 30000) i;
CREATE INDEX ON log USING brin (id, entry) WITH (pages_per_range = 2);
VACUUM ANALYZE log;
SELECT compare($$SELECT id FROM log ORDER BY id DESC LIMIT 20$$, 'blocks');
SELECT compare($$SELECT id FROM log ORDER BY id LIMIT 20$$, 'blocks');
SELECT compare($$SELECT id FROM log ORDER BY entry DESC LIMIT 20$$, 'blocks');
SELECT compare($$SELECT min(id), max(id) FROM log$$, 'blocks');

SELECT compare($$SELECT max(id) AS id, max(entry) FROM log$$, 'blocks');
SELECT compare($$SELECT min(id), max(entry) FROM log$$, '');

-- A bitmap scan of such an index gives way to a scan that can do so.  Its condition still holds.
SET enable_seqscan = off;
SELECT compare($$SELECT id FROM log WHERE id < 15000 ORDER BY id DESC LIMIT 20$$, 'blocks Bitmap_Heap_Scan');
SELECT compare($$SELECT min(id) FROM log WHERE id > (SELECT 15000) AND id % 7 = 0$$, 'blocks Bitmap_Heap_Scan');
SELECT compare($$SELECT id FROM log WHERE id < 15000 ORDER BY id % 1000, id LIMIT 20$$, '');
SELECT compare($$SELECT id FROM log WHERE id < 100 OR id > 29990 ORDER BY id DESC LIMIT 20$$, 'Bitmap_Heap_Scan');
RESET enable_seqscan;

-- Rows that no summary covers yet.
INSERT INTO log SELECT -i, 'late' FROM generate_series(1, 1000) i;
SELECT compare($$SELECT id FROM log ORDER BY id LIMIT 20$$, 'blocks');

-- Parallel plans.  How much is read depends on when each worker starts, but never is it all.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT compare(query, 'Gather_Merge'), fact(plan_of(query), 'partitions') <> 'pruned nothing'
FROM concat('SELECT id FROM sales ORDER BY day DESC, id LIMIT 20') query;
SELECT compare(query, 'Gather'), fact(plan_of(query), 'partitions') <> 'pruned nothing'
FROM concat('SELECT max(day) FROM sales') query;
SELECT compare($$SELECT id FROM log ORDER BY id DESC LIMIT 20$$, 'blocks Gather_Merge');
SET enable_seqscan = off;
SELECT compare($$SELECT id FROM log WHERE id < 15000 ORDER BY id DESC LIMIT 20$$, 'Bitmap_Heap_Scan Gather_Merge');

DROP TABLE scores, log;
