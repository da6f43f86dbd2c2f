-- How pg_dpp's cost grows with partitions, keys, rescans and joins.  It should grow no faster than
-- the job does.  The numbers in the queries' names hold at scale 1, where stock PostgreSQL needs
-- many minutes for rescans_100000.

-- The same two million rows in 100, 1,000 and 5,000 partitions, and tables with one row in each.
SELECT format('CREATE TABLE %I (k int, v int) PARTITION BY RANGE (k)', name),
       string_agg(format('CREATE TABLE %I PARTITION OF %I FOR VALUES FROM (%s) TO (%s)',
                         name || '_' || i, name, i * width, (i + 1) * width), '; '),
       format('INSERT INTO %I SELECT n * %s %% 100000, n FROM generate_series(1, %s) n',
              name, step, rows::int)
FROM (VALUES ('parts_100', 100, 7, 2000000 * :scale),
             ('parts_1000', 1000, 7, 2000000 * :scale),
             ('parts_5000', 5000, 7, 2000000 * :scale),
             ('sparse_100', 100, 1000, 100),
             ('sparse_1000', 1000, 100, 1000)) t (name, partitions, step, rows),
     LATERAL (SELECT 100000 / partitions) w (width), generate_series(0, partitions - 1) i
GROUP BY name, step, rows \gexec
CREATE TABLE periods AS SELECT n AS k, n / 1000 AS period FROM generate_series(0, 99999, 10) n;

-- Twenty million rows, and 10 to 10 million keys that spread over all of their partitions.  The
-- gaps between keys are too wide for a bitmap.
CREATE TABLE big (k bigint, v int) PARTITION BY RANGE (k);
SELECT format('CREATE TABLE big_%s PARTITION OF big FOR VALUES FROM (%s) TO (%s)',
              i, i * 200000000::bigint, (i + 1) * 200000000::bigint)
FROM generate_series(0, 99) i \gexec
INSERT INTO big
SELECT n, n % 101 FROM generate_series(0, 19999999999, (1000 / :scale)::bigint) n;

-- The planner takes each of the views for a single row.
SELECT format('CREATE TABLE keys_%s AS SELECT n AS k, 0 AS zero '
              'FROM generate_series(0, 19999999999, %s) n',
              keys, (20000000000 / greatest(10, keys * :scale))::bigint),
       format('CREATE VIEW unexpected_%s AS SELECT k FROM keys_%1$s '
              'WHERE zero + 1 = 1 AND zero + 2 = 2 AND zero + 3 = 3 AND zero + 4 = 4', keys)
FROM unnest(ARRAY[10, 1000, 100000, 10000000]) keys \gexec

CREATE TABLE probes AS
SELECT n % 1000 * 100 AS k FROM generate_series(1, (100000 * :scale)::int) n;
CREATE TABLE offsets AS SELECT n * 100 AS step FROM generate_series(0, 1) n;

-- Each link of a chain joins on another column, so that the joins form no equivalence class.
SELECT format('CREATE VIEW chain_%s AS SELECT count(*) FROM periods p '
              'JOIN sparse_100 t1 ON t1.k = p.k %s WHERE p.period = 7', joins,
              string_agg(format('JOIN sparse_100 t%s ON t%1$s.k = t%s.v', i, i - 1), ' ' ORDER BY i))
FROM unnest(ARRAY[5, 10, 20]) joins, generate_series(2, joins) i
GROUP BY joins \gexec

-- @query partitions_100
SELECT count(*), sum(v) FROM parts_100 JOIN periods USING (k) WHERE period = 7;
-- @ideal
SELECT count(*), sum(v) FROM parts_100 f JOIN periods USING (k) WHERE period = 7
  AND f.k BETWEEN 7000 AND 7999;

-- @query partitions_1000
SELECT count(*), sum(v) FROM parts_1000 JOIN periods USING (k) WHERE period = 7;
-- @ideal
SELECT count(*), sum(v) FROM parts_1000 f JOIN periods USING (k) WHERE period = 7
  AND f.k BETWEEN 7000 AND 7999;

-- @query partitions_5000
SELECT count(*), sum(v) FROM parts_5000 JOIN periods USING (k) WHERE period = 7;
-- @ideal
SELECT count(*), sum(v) FROM parts_5000 f JOIN periods USING (k) WHERE period = 7
  AND f.k BETWEEN 7000 AND 7999;

-- @query keys_10
SELECT count(*), sum(v) FROM big JOIN keys_10 USING (k);

-- @query keys_1000
SELECT count(*), sum(v) FROM big JOIN keys_1000 USING (k);

-- @query keys_100000
SELECT count(*), sum(v) FROM big JOIN keys_100000 USING (k);

-- @query keys_10000000
SELECT count(*), sum(v) FROM big JOIN keys_10000000 USING (k);

-- @query unexpected_keys_10
SELECT count(*), sum(v) FROM big JOIN unexpected_10 USING (k);
-- @before
SET LOCAL enable_nestloop = off;

-- @query unexpected_keys_1000
SELECT count(*), sum(v) FROM big JOIN unexpected_1000 USING (k);
-- @before
SET LOCAL enable_nestloop = off;

-- @query unexpected_keys_100000
SELECT count(*), sum(v) FROM big JOIN unexpected_100000 USING (k);
-- @before
SET LOCAL enable_nestloop = off;

-- @query unexpected_keys_10000000
SELECT count(*), sum(v) FROM big JOIN unexpected_10000000 USING (k);
-- @before
SET LOCAL enable_nestloop = off;

-- @query rescans_100000 once
SELECT sum((SELECT sum(v) FROM sparse_1000 f JOIN offsets o ON f.k = p.k + o.step)) FROM probes p;
-- @before
SET LOCAL enable_nestloop = off;

-- @query rescans_100000_pruned_by_core once
SELECT sum((SELECT sum(v) FROM sparse_1000 f JOIN offsets o ON f.k = p.k + o.step
            WHERE f.k BETWEEN p.k AND p.k + 500)) FROM probes p;
-- @before
SET LOCAL enable_nestloop = off;

-- @query planning_5_joins unchecked
EXPLAIN SELECT * FROM chain_5;

-- @query planning_10_joins unchecked
EXPLAIN SELECT * FROM chain_10;

-- @query planning_20_joins unchecked
EXPLAIN SELECT * FROM chain_20;
