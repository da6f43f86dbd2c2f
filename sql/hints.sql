-- dpp.optional() marks a condition that the rest of the query implies.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on

-- The ids from 5000 to 5999 were sold in March.
\set query 'SELECT id FROM sales WHERE id BETWEEN 5000 AND 5999'
\set hint ' AND dpp.optional(day BETWEEN ''2024-03-01'' AND ''2024-03-31'')'
SELECT compare(:'query' || :'hint', 'scanned');
SELECT compare(:'query' || ' AND dpp.optional(day < (SELECT date ''2024-04-01''))', 'scanned');
SELECT compare(:'query' || ' AND dpp.optional(to_char(day::timestamp, ''YYYYMM'') = ''202403'')', 'scanned');
SET plan_cache_mode = force_generic_plan;
PREPARE hinted (date) AS :query AND dpp.optional(day < $1);
SELECT compare($$EXECUTE hinted ('2024-04-01')$$, 'scanned');
RESET plan_cache_mode;

-- A hint in a join.
SELECT compare($$SELECT id FROM sales s JOIN (VALUES (5000, date '2024-03-01'), (20000, '2024-09-01')) v (id, month) USING (id)
                 WHERE dpp.optional(s.day BETWEEN month AND month + 20)$$, 'scanned');

-- The row estimate is as if the hint were absent, and the bare condition would lower it.
CREATE FUNCTION pg_temp.estimate(query text) RETURNS int LANGUAGE sql
RETURN (plan_of(query, 'COSTS') #> '{0, Plan, Plan Rows}')::int;
\set one_table 'SELECT id FROM sales_3 WHERE id < 6000'
SELECT pg_temp.estimate(:'one_table' || ' AND dpp.optional(day < ''2024-03-16'')') = pg_temp.estimate(:'one_table'),
       pg_temp.estimate(:'one_table' || ' AND day < ''2024-03-16''') < pg_temp.estimate(:'one_table');

-- It is tested on rows only while that pays.
SET pg_dpp.force = on;
SELECT compare($$SELECT count(*) FROM sales WHERE amount::text LIKE '7' AND dpp.optional(amount < 10)$$, 'rows pauses');
SELECT compare($$SELECT count(*) FROM sales WHERE amount::text LIKE '7' AND dpp.optional(amount < 1000)$$, 'rows pauses');
SELECT source, condition FROM dpp.explain(:'query' || ' AND dpp.optional(amount < 1000)') WHERE column_name = 'amount';

-- It skips blocks.
BEGIN;
CREATE INDEX ON sales_3 USING brin (id) WITH (pages_per_range = 1);
SET LOCAL enable_bitmapscan = off;
SELECT compare($$SELECT id FROM sales_3 WHERE id::text = '5000' AND dpp.optional(id = 5000)$$, 'blocks');
ROLLBACK;

-- It serves as an index condition.
BEGIN;
CREATE INDEX ON sales (id);
SET LOCAL pg_dpp.force = off;
SELECT compare(query, ''), plan_of(query) @? '$.**."Index Cond"'
FROM unnest(ARRAY[$$SELECT id FROM sales_3 WHERE id::text = '5000' AND dpp.optional(id BETWEEN 5000 AND 5001)$$,
                  $$SELECT id FROM sales WHERE id::text = '5000' AND dpp.optional(id = (SELECT 5000))$$,
                  $$SELECT id FROM shops h, LATERAL (SELECT id FROM sales WHERE id + 0 = h.shop * 700
                                                     AND dpp.optional(id = h.shop * 700) OFFSET 0) s$$]) query;
ROLLBACK;

-- It may hold an aggregate that nothing else computes.
SELECT compare($$SELECT shop, sum(amount) FROM sales GROUP BY shop HAVING dpp.optional(count(*) > 0) AND max(id) > 29277$$, '');

-- Anywhere but in a top-level conjunct, it is its argument.
SELECT dpp.optional(true), dpp.optional(false), dpp.optional(NULL) IS NULL;
SELECT count(*) FILTER (WHERE dpp.optional(shop = 0)) FROM sales;
SELECT count(*) FROM sales WHERE NOT dpp.optional(shop > 0);
SELECT count(*) FROM sales WHERE dpp.optional(shop = 0) OR id < 0;
SELECT count(*) FROM sales WHERE CASE WHEN dpp.optional(shop = 0) THEN true END;
SELECT count(*) FROM sales WHERE dpp.optional(nullif(shop, 0) > 0) IS NULL;

-- So it is everywhere with pg_dpp off.
SET pg_dpp.enabled = off;
SELECT count(*) FROM sales WHERE dpp.optional(shop = 0);
RESET pg_dpp.enabled;

-- A true hint that the server moves below a grouping leaves no group with half of its rows.
CREATE TEMP TABLE tallies AS SELECT n % 1000 AS kind FROM generate_series(0, 49999) n;
ANALYZE tallies;
SELECT count(*) FROM (SELECT kind FROM tallies GROUP BY kind HAVING count(*) < 50 AND dpp.optional(kind >= 10)) t;

-- Nor where the grouping has lost its key to a constant, or a copy of the hint has emptied the one group.
CREATE TEMP TABLE editions (id int, version int, words int) PARTITION BY RANGE (id, version);
CREATE TEMP TABLE editions_1 PARTITION OF editions FOR VALUES FROM (0, 0) TO (5, 2);
CREATE TEMP TABLE editions_2 PARTITION OF editions FOR VALUES FROM (5, 2) TO (6, MINVALUE);
INSERT INTO editions VALUES (1, 1, 10), (5, 1, 77), (5, 2, 1000);
SELECT id, sum(words) FROM editions WHERE id = 5 GROUP BY id HAVING sum(words) < 100 AND dpp.optional(id < 3);
SELECT * FROM (SELECT DISTINCT ON (id) * FROM editions ORDER BY id, version DESC) e WHERE id = 5 AND words < 100 AND dpp.optional(id < 3);
SELECT * FROM (SELECT id, count(*) OVER (PARTITION BY id) AS n FROM editions) e WHERE id = 5 AND n + 0 = 1 AND dpp.optional(id < 3);
SELECT count(*) FROM tallies HAVING count(*) = 0 AND dpp.optional(current_date < '2000-01-01');

-- A hint above a CTE's groups leaves none with half of its rows either.
WITH sums AS MATERIALIZED (SELECT id, sum(words) AS words FROM editions GROUP BY id) SELECT * FROM sums WHERE words < 100 AND dpp.optional(id < 3);

-- These joins can be planned only because the hint makes them inner or left ones.
SELECT e.id FROM shops s LEFT JOIN editions e ON e.id = s.shop WHERE shop = 1 AND dpp.optional(e.id > 0) FOR UPDATE;
SELECT count(*) FROM editions a FULL JOIN editions b ON a.id <= b.id WHERE dpp.optional(a.id > 0);
