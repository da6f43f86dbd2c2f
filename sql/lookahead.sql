-- Pruning while planning: what is planned, and that the rows are the same.
LOAD 'pg_dpp';
SET pg_dpp.disabled_techniques = '';
\pset format unaligned
\pset tuples_only on

-- Compares the rows with stock's, and says how many partitions of each table a plain EXPLAIN lacks.
CREATE FUNCTION ahead(statement text, inspection text DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT compare(statement, '', inspection) || ', ' ||
           coalesce(string_agg(format('%s: %s of %s by %s', n ->> 'Table', n -> 'Partitions Pruned',
                                      n -> 'Partitions Total', n #>> '{Conjuncts, 0, Source}'),
                               '; ' ORDER BY n ->> 'Table'), 'no guess')
    FROM having_key(plan_of(statement, 'COSTS OFF'), 'While Planning') n
$$;

-- Sixty days of ten visits each.
CREATE TABLE visits (id int NOT NULL, at timestamp NOT NULL, site int NOT NULL, ref text) PARTITION BY RANGE (at);
SELECT ARRAY(SELECT generate_series(timestamp '2024-01-01', '2024-03-01', '1 day')) AS days \gset
CALL range_partitions('visits', :'days'::timestamp[]);
INSERT INTO visits SELECT i, timestamp '2024-01-01' + i * interval '144 min', i % 5, i FROM generate_series(0, 599) i;
CREATE TABLE marks (id int, name text, since timestamp);
INSERT INTO marks VALUES (1, 'old', '2024-01-10'), (2, 'new', '2024-02-27'), (3, 'unset', NULL);
CREATE TABLE seasons AS SELECT 2 AS month, text 'carnival' AS season;
CREATE FUNCTION clock() RETURNS timestamp LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN current_setting('app.now'); END $$;
SET app.now = '2024-02-28';
ANALYZE visits, marks, seasons;

-- At default settings.
SELECT ahead($$SELECT * FROM visits WHERE at::date = '2024-02-02'$$);
SELECT ahead($$SELECT * FROM visits WHERE at >= clock() - interval '1 day'$$);
SELECT ahead($$SELECT * FROM visits WHERE at >= current_setting('app.now')::timestamp$$);
SELECT ahead($$SELECT id FROM visits JOIN calendar ON day = at::date WHERE holiday$$);
SELECT ahead($$SELECT * FROM visits WHERE at >= (SELECT since FROM marks WHERE name = 'new')$$);
SELECT ahead($$SELECT * FROM visits WHERE site = 3 ORDER BY at DESC LIMIT 5$$);

-- The inner side of a semi-join is itself a join, whose size the planner does not know yet.
SELECT ahead($$SELECT id FROM visits WHERE at IN (SELECT since FROM marks JOIN seasons ON month = marks.id WHERE name = 'new')$$);

-- Only those partitions are locked.
BEGIN;
SELECT count(*) FROM visits JOIN marks ON at >= since WHERE name = 'new';
SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation::regclass::text LIKE 'visits\_%';
COMMIT;

-- It is not tried for few partitions, where the server leaves few, or where most would stay.
SELECT ahead($$SELECT id FROM sales JOIN calendar USING (day) WHERE holiday$$);
SELECT ahead($$SELECT * FROM visits WHERE at::date = '2024-02-02' AND at >= '2024-02-01'$$);
SELECT ahead($$SELECT * FROM visits WHERE at::date > '2024-01-10'$$);

-- A shape that the server keeps pruning by itself is spared, until one of its plans is large.
CREATE FUNCTION plans_ahead(since date) RETURNS bool LANGUAGE sql AS $$
    SELECT count(*) > 0 FROM having_key(plan_of(format(
        'SELECT site FROM visits WHERE at >= %L AND at::date = %L', since, '2024-02-28'), 'COSTS OFF'), 'While Planning')
$$;
SELECT bool_or(plans_ahead(date '2024-02-20' + i)) FROM generate_series(1, 8) i;
SELECT plans_ahead('2024-01-01');
SELECT plans_ahead('2024-01-02');
SELECT bool_or(plans_ahead(date '2024-02-20' + i)) FROM generate_series(1, 8) i;
SELECT ahead($$SELECT site FROM visits WHERE at >= '2024-01-03' AND at::date = '2024-02-28'$$);

-- The budget is in pages, and holds also where no row passes.  An index stretches it.
CREATE TABLE long_list AS SELECT i AS id, date '2024-01-01' + i % 60 AS day FROM generate_series(1, 10000) i;
ANALYZE long_list;
SELECT ahead($$SELECT v.id FROM visits v JOIN long_list l ON day = at::date WHERE l.id = -1$$);
CREATE INDEX ON long_list (id);
SELECT ahead($$SELECT v.id FROM visits v JOIN long_list l ON day = at::date WHERE l.id = -1$$);
SELECT ahead($$SELECT v.id FROM visits v JOIN long_list l ON day = at::date WHERE l.id BETWEEN 5 AND 7$$);
SELECT ahead($$SELECT v.id FROM visits v JOIN long_list l ON day = at::date WHERE l.id > 0 AND day < '2000-01-01'$$);
SELECT ahead($$SELECT * FROM visits WHERE site = 9 ORDER BY at DESC LIMIT 5$$);

-- A row that only replaces the best so far takes little of it.
CREATE TABLE runs AS SELECT timestamp '2024-02-01' + i * interval '1 hour' AS done FROM generate_series(1, 600) i;
SELECT ahead($$SELECT id FROM visits WHERE at >= (SELECT max(done) FROM runs)$$);
DROP TABLE runs;

-- EXPLAIN, dpp.explain and dpp.stats.
CREATE FUNCTION pg_temp.plan_lines(statement text) RETURNS SETOF text LANGUAGE plpgsql
AS $$ BEGIN RETURN QUERY EXECUTE 'EXPLAIN (COSTS OFF) ' || statement; END $$;
SELECT replace(line, 'InitPlan ', '') FROM pg_temp.plan_lines($$SELECT count(*) FROM visits WHERE at::date = '2024-02-02'$$) line;
SELECT compare($$SELECT * FROM visits WHERE at::date = '2024-02-02'$$, 'partitions scanned');
SELECT * FROM dpp.explain($$SELECT * FROM visits JOIN marks ON at >= since WHERE name = 'new'$$, run => true) WHERE conjunct < 0;
SELECT dpp.stats_reset();
SELECT count(*) FROM visits WHERE at::date = '2024-02-02';
SELECT partitions_skipped FROM dpp.stats;

SET pg_dpp.force = on;

-- A join's estimate is not lowered a second time.  Each of these has 2,480 rows.
SELECT (plan_of(query, 'COSTS') #> '{0, Plan, Plan Rows}')::numeric BETWEEN 2000 AND 3000
FROM (VALUES ($$SELECT id FROM sales JOIN calendar USING (day) WHERE month = 3$$),
             ($$SELECT id FROM calendar LEFT JOIN sales USING (day) WHERE month = 3$$),
             ($$SELECT id FROM sales WHERE day IN (SELECT day FROM calendar WHERE month = 3)$$)) v (query);

-- Functions of the key that could fail, but not within the planned bounds.
SELECT ahead($$SELECT * FROM visits WHERE date_trunc('week', at) = '2024-01-08'$$);
SELECT ahead($$SELECT * FROM visits WHERE at + interval '2 days' < '2024-01-05'$$);
SELECT ahead($$SELECT id FROM sales WHERE extract(month FROM day) = 3 AND shop = 1$$);

-- Joins: through views, CTEs, IN and EXISTS, equalities, and further small tables.
CREATE VIEW visit_days AS SELECT id, at::date AS day FROM visits;
SELECT ahead($$SELECT id FROM visit_days JOIN calendar USING (day) WHERE holiday$$);
SELECT ahead($$WITH v AS MATERIALIZED (SELECT id FROM visit_days WHERE day IN (SELECT day FROM calendar WHERE holiday)) TABLE v$$);
SELECT ahead($$SELECT id FROM visits WHERE EXISTS (SELECT FROM marks WHERE at >= since AND name = 'new')$$);
SELECT ahead($$SELECT s.id FROM visit_days v JOIN sales s USING (day) JOIN calendar c ON c.day = s.day WHERE holiday$$);
SELECT ahead($$SELECT id FROM sales JOIN calendar USING (day) JOIN seasons USING (month) WHERE season = 'carnival'$$);
SELECT ahead($$SELECT v.id FROM visits v JOIN marks m ON at + m.id * interval '1 day' < since$$);

-- Only a side that is not preserved is pruned, and not by what sees its NULLs.
SELECT ahead($$SELECT v.id FROM marks LEFT JOIN visits v ON at >= since WHERE name = 'new'$$);
SELECT ahead($$SELECT name FROM marks m WHERE m.id > 1 AND NOT EXISTS (SELECT FROM visits WHERE at >= since)$$);
SELECT ahead($$SELECT v.id FROM visits v LEFT JOIN marks ON at >= since AND name = 'new'$$);
SELECT ahead($$SELECT id FROM visits WHERE NOT EXISTS (SELECT FROM marks WHERE at >= since AND name = 'new')$$);
SELECT ahead($$SELECT v.id FROM visits v FULL JOIN marks ON at = since$$);
SELECT ahead($$SELECT name FROM marks LEFT JOIN visits ON site = marks.id WHERE at IS NULL OR at::date = '2024-01-01'$$);
SELECT ahead($$SELECT v.id FROM (seasons LEFT JOIN marks ON marks.id = month + 5) JOIN visits v ON at >= coalesce(since, '2024-02-01')$$);

-- Subqueries.
SELECT ahead($$SELECT id FROM visits WHERE at >= (SELECT max(since) FROM marks)$$);
SELECT ahead($$SELECT id FROM visits WHERE at < (SELECT min(since) FROM marks)$$);
SELECT ahead($$SELECT id FROM visits WHERE at >= (SELECT coalesce(max(since), '2024-02-20') FROM marks WHERE id > 2)$$);
SELECT ahead($$SELECT id FROM visits WHERE at >= coalesce((SELECT since FROM marks WHERE id = 9), '2024-02-20')$$);
SELECT ahead($$SELECT id FROM visits WHERE at >= (SELECT since FROM marks WHERE id < 3 ORDER BY id DESC LIMIT 1)$$);
SELECT ahead($$SELECT id FROM visits WHERE at >= (SELECT since FROM marks ORDER BY id LIMIT 1 OFFSET 1)$$);
SELECT ahead($$SELECT id FROM visits WHERE at >= (SELECT max(since) FROM marks WHERE id IN (SELECT 1 FROM seasons))$$);
SELECT ahead($$SELECT id FROM visits, (SELECT min(since) AS a, max(since) AS b FROM marks) m WHERE at BETWEEN a AND b$$);
SELECT ahead($$SELECT id FROM (SELECT max(since) AS b FROM marks) m, visits WHERE at >= b$$);
SELECT ahead($$SELECT id FROM visits JOIN (SELECT timestamp '2024-01-02' AS t, count(*) FROM marks WHERE false) m ON at = t$$);
SELECT ahead($$SELECT id FROM visit_days WHERE day IN (SELECT DISTINCT since::date FROM marks)$$);
SELECT ahead($$SELECT id, n FROM visits JOIN (SELECT count(*) AS n, since FROM marks GROUP BY name, since) m ON at = since$$);
SELECT ahead($$SELECT v.id FROM visits v JOIN (SELECT max(since) AS t FROM marks GROUP BY name) m ON at = t$$);

-- Arithmetic on a small table's column, if it fails on none of that table's rows.
SELECT ahead($$SELECT id FROM visits WHERE at >= (SELECT max(since) - interval '1 day' FROM marks)$$);
SELECT ahead($$SELECT id FROM visits WHERE at >= (SELECT max(since) FROM marks) - interval '1 day'$$);
SELECT ahead($$SELECT v.id FROM visits v JOIN marks ON at >= since - interval '1 day' WHERE name = 'new'$$);
SELECT ahead($$SELECT v.id FROM visits v JOIN marks m ON at >= since AND site < 6 / m.id WHERE name = 'new'$$);
BEGIN;
PREPARE by_share AS SELECT count(*) FROM visits v JOIN marks m ON at >= since AND site < 6 / m.id WHERE name = 'new';
EXECUTE by_share;
INSERT INTO marks VALUES (0, 'zero', NULL);
SELECT count(*) FROM having_key(plan_of('EXECUTE by_share'), 'While Planning') n WHERE n -> 'While Planning' = 'true';
ROLLBACK;

-- A subquery without a table, and lists of values.
SELECT ahead($$SELECT id FROM visits WHERE at >= (SELECT current_setting('app.now')::timestamp)$$);
SELECT ahead($$SELECT id FROM visits WHERE at >= coalesce((SELECT timestamp '2024-02-28' WHERE now() IS NULL), '2024-01-01')$$);
SELECT ahead($$SELECT id FROM visits WHERE at >= coalesce((SELECT timestamp '2024-02-28' OFFSET 1), '2024-01-01')$$);
SELECT ahead($$SELECT id FROM visit_days JOIN (VALUES (1, date '2024-01-05'), (2, NULL), (3, '2024-02-05')) v (n, day) USING (day)$$);
SELECT ahead($$SELECT id FROM visits JOIN (VALUES (date '2024-02-27'), ('2024-02-28')) v (day) ON day <= at$$);
SELECT ahead($$SELECT id FROM visit_days JOIN unnest('{1,2,3}'::int[], '{2024-01-05,2024-02-05}'::date[]) v (n, day) USING (day)$$);
SELECT ahead($$SELECT id FROM visits JOIN unnest('{0,0}'::int[]) WITH ORDINALITY v (zero, n) ON site = n$$);
SELECT ahead($$SELECT id FROM visit_days LEFT JOIN unnest('{2024-01-05}'::date[]) v (day) USING (day)$$);
SELECT ahead($$SELECT v.id FROM marks, LATERAL (VALUES (since), ('2024-01-02')) l (t), visits v WHERE at = t$$);
SELECT ahead($$UPDATE visits SET ref = v.ref FROM (VALUES (timestamp '2024-01-02', 'a'), ('2024-01-09', 'b')) v (t, ref) WHERE at = t$$, 'TABLE visits');

-- The first rows.
SELECT ahead($$SELECT id FROM visits ORDER BY at LIMIT 5 OFFSET 20$$);
SELECT ahead($$SELECT id FROM visits WHERE at < '2024-02-01' ORDER BY at DESC LIMIT 11$$);
SELECT ahead($$SELECT day FROM sales ORDER BY day DESC FETCH FIRST 3 ROWS WITH TIES$$);
SELECT ahead($$SELECT v.id, name FROM visits v LEFT JOIN marks m ON m.id = site ORDER BY at DESC LIMIT 3$$);
SELECT ahead($$SELECT max(at) FROM visits WHERE id < 580$$);
SELECT ahead($$SELECT v.id FROM visits v JOIN marks m ON m.id = v.id ORDER BY at DESC LIMIT 3$$);
SELECT ahead($$SELECT DISTINCT ON (at::date) id FROM visits ORDER BY at::date DESC, id LIMIT 3$$);
SELECT ahead($$SELECT min(at), max(at) FROM visits$$);
SELECT ahead($$SELECT id, count(*) OVER () FROM visits ORDER BY at LIMIT 3$$);

-- Lists, hashes, default partitions, NULLs, and several levels with different columns.
CREATE TABLE stock (region text, shop int, n int) PARTITION BY LIST (region);
CREATE TABLE stock_north PARTITION OF stock FOR VALUES IN ('North', 'Polar') PARTITION BY HASH (shop);
CREATE TABLE stock_south (n int, shop int, region text) PARTITION BY RANGE (shop);
ALTER TABLE stock ATTACH PARTITION stock_south FOR VALUES IN ('South');
CREATE TABLE stock_null PARTITION OF stock FOR VALUES IN (NULL);
CREATE TABLE stock_default PARTITION OF stock DEFAULT;
CALL hash_partitions('stock_north', 8);
CALL range_partitions('stock_south', ARRAY[0, 10, 20]);
CREATE TABLE stock_south_default PARTITION OF stock_south DEFAULT;
INSERT INTO stock SELECT r, nullif(s, 39), s FROM unnest('{North,Polar,South,West,NULL}'::text[]) r, generate_series(0, 39) s;
CREATE TABLE wishes (id int, region text, shop bigint);
INSERT INTO wishes VALUES (1, 'North', 5), (2, 'South', 25), (3, 'West', 5000000000), (4, NULL, NULL);
ANALYZE stock, wishes;
SELECT ahead(format('SELECT n FROM stock JOIN wishes USING (region, shop) WHERE id = %s', i)) FROM generate_series(1, 4) i;
SELECT ahead($$SELECT n FROM stock JOIN wishes USING (shop) WHERE id < 3$$);
SELECT ahead($$SELECT n FROM stock s JOIN wishes w ON s.region IS NOT DISTINCT FROM w.region WHERE id = 4$$);
SELECT ahead($$SELECT n FROM stock WHERE lower(region) = 'south'$$);
SELECT ahead($$SELECT shop FROM stock WHERE region = 'South' ORDER BY shop DESC LIMIT 3$$);
CREATE FUNCTION last_shop() RETURNS int LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN 15; END $$;
ALTER TABLE stock DETACH PARTITION stock_null;
SELECT ahead($$SELECT n FROM stock WHERE shop = last_shop()$$);

-- Some servers lose a range's default partition for IS NOT NULL together with an OR.
SELECT ahead($$SELECT n FROM stock_south WHERE shop IS NOT NULL AND shop IN (SELECT shop FROM wishes)$$);

-- The planner removes a join, or one side of a self-join, before it comes to a lower level.
CREATE TABLE yearly (year int, at timestamp) PARTITION BY LIST (year);
CREATE TABLE yearly_2024 PARTITION OF yearly FOR VALUES IN (2024) PARTITION BY RANGE (at);
CALL range_partitions('yearly_2024', :'days'::timestamp[]);
INSERT INTO yearly SELECT 2024, at FROM visits;
CREATE UNIQUE INDEX visits_at ON visits (at);
CREATE UNIQUE INDEX marks_id ON marks (id);
RESET pg_dpp.force;
SELECT compare($$SELECT y.at FROM marks LEFT JOIN visits v ON v.at = since, yearly y$$, '');
SELECT ahead($$SELECT at FROM yearly JOIN marks a ON at = a.since JOIN marks b USING (id)$$);
SET pg_dpp.force = on;
DROP INDEX visits_at, marks_id;
DROP TABLE yearly;

-- Writes.
SELECT ahead($$UPDATE visits SET at = at - interval '50 days' FROM marks WHERE at >= since AND name = 'new'$$, 'TABLE visits');
SELECT ahead($$DELETE FROM visits WHERE at < (SELECT min(since) FROM marks)$$, 'TABLE visits');
SELECT ahead($$INSERT INTO seasons SELECT id / 2, ref FROM visits WHERE at::date = '2024-02-02'$$, 'TABLE seasons');
SELECT ahead(format($$MERGE INTO visits USING (SELECT * FROM marks WHERE id = %s) m ON at = since
                      WHEN MATCHED THEN UPDATE SET ref = name
                      WHEN NOT MATCHED THEN INSERT VALUES (0, '2024-01-01', 0)$$, i), 'TABLE visits')
FROM generate_series(2, 3) i;

-- A trigger can change a setting between the check and the first row.
CREATE FUNCTION pg_temp.set_clock() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN SET LOCAL app.now = '2024-01-05'; RETURN NULL; END $$;
CREATE TRIGGER set_clock BEFORE DELETE ON visits EXECUTE FUNCTION pg_temp.set_clock();
SELECT ahead($$DELETE FROM visits WHERE at = (SELECT current_setting('app.now')::timestamp)$$, 'TABLE visits');
SELECT ahead($$WITH d AS (DELETE FROM visits WHERE at::date = current_setting('app.now')::date RETURNING id) TABLE d$$);
SELECT ahead($$DELETE FROM visits WHERE at::date = '2024-02-02'$$, 'TABLE visits');
DROP TRIGGER set_clock ON visits;
-- So can a row's trigger, before a subquery starts.
CREATE TABLE ticks (at timestamp);
CREATE FUNCTION pg_temp.tick() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN PERFORM set_config('app.now', new.at::text, true); RETURN new; END $$;
CREATE TRIGGER tick BEFORE INSERT ON ticks FOR EACH ROW EXECUTE FUNCTION pg_temp.tick();
\set today 'FROM visits WHERE at::date = (SELECT current_setting(''app.now'')::date)'
SELECT ahead(format($$INSERT INTO ticks VALUES ('2024-01-05') RETURNING (SELECT count(*) %s)$$, :'today'), 'TABLE ticks');
SELECT ahead(format($$WITH t AS (INSERT INTO ticks VALUES ('2024-01-05') RETURNING at)
                      SELECT (SELECT count(*) %s) FROM t$$, :'today'));
SELECT ahead(format('INSERT INTO ticks SELECT at %s', :'today'), 'TABLE ticks');
DROP TABLE ticks;

-- Nothing is guessed where another plan could fail or have other effects.
SELECT ahead($$SELECT id FROM visits WHERE at::date = '2024-02-02' AND ref::int > 0$$);
SELECT ahead($$SELECT id FROM visits WHERE at::date = '2024-02-02' AND random() < 2$$);
SELECT ahead($$SELECT id FROM visits WHERE at::date = clock()::date$$);
SELECT ahead($$SELECT ref::int FROM visits ORDER BY at LIMIT 3$$);
SELECT ahead($$SELECT id FROM visits WHERE at::date = '2020-02-02' AND site = (SELECT id FROM marks) AND id < 0$$);
SELECT ahead($$SELECT n FROM stock_south WHERE shop * 2 > 50$$);
SELECT ahead($$SELECT id FROM visits WHERE at::date = '2024-02-02' ORDER BY ref::int$$);
-- A LIMIT, a window's frame and a comparison of rows can fail too.
CREATE FUNCTION pg_temp.joined_to(subquery text) RETURNS text LANGUAGE sql
RETURN format($$SELECT id FROM visits JOIN (%s) s USING (id) WHERE at::date >= '2024-02-29'$$, subquery);
SELECT plan_of(pg_temp.joined_to(subquery), 'COSTS OFF')::text ~ 'While Planning'
FROM (VALUES ($$SELECT m.id FROM marks m, LATERAL (TABLE seasons LIMIT 1 - m.id) s$$),
             ($$SELECT count(*) OVER (ORDER BY since RANGE '1000000 years' PRECEDING) AS id FROM marks$$),
             ($$SELECT id FROM marks ORDER BY ROW(point '(0,0)', id) LIMIT 2$$),
             ($$SELECT id FROM (SELECT id, ARRAY[id] FROM marks UNION SELECT id, ARRAY[id] FROM marks) u$$),
             ($$SELECT count(*) OVER (ORDER BY since ROWS 1 PRECEDING) AS id FROM marks LIMIT 2$$)) v (subquery);
PREPARE some_marks (int) AS
SELECT id FROM visits JOIN (SELECT id FROM marks OFFSET $1) s USING (id) WHERE at::date >= '2024-02-29' AND site <> site;
SELECT plan_of('EXECUTE some_marks (1)')::text ~ 'While Planning', plan_of('EXECUTE some_marks (-1)')::text ~ 'While Planning';
-- A list partition holds more than the keys that lead to it.
CREATE TABLE codes (code int) PARTITION BY LIST (code);
CREATE TABLE codes_1 PARTITION OF codes FOR VALUES IN (1, 2147483647);
CREATE TABLE codes_2 PARTITION OF codes FOR VALUES IN (2);
SELECT ahead($$SELECT code FROM codes JOIN wishes ON code = id WHERE id = 1 AND code + 1 > 0$$);
-- But the outputs of a statement that is run to its end may fail.
SELECT ahead($$SELECT ref::int FROM visits WHERE at::date = '2024-02-02'$$);
-- So may those under a LIMIT, if all groups are made to be sorted.
SELECT ahead($$SELECT sum(ref::int) FROM visits WHERE at::date = '2024-02-02' GROUP BY site ORDER BY 1 DESC LIMIT 2$$);
SELECT ahead($$SELECT sum(ref::int) FROM visits WHERE at::date = '2024-02-02' GROUP BY site ORDER BY site, 1 LIMIT 2$$);
-- An aggregate is no mere output on a server that can compute it before a join.
SELECT ahead($$SELECT name, sum(ref::int) FROM visits JOIN marks ON at = since GROUP BY name$$) ~
       CASE WHEN current_setting('enable_eager_aggregate', true) IS NULL THEN '^same.* 58 of 60' ELSE '^same.*no guess' END;

-- A B-tree on local times is not searched by an instant, as 02:30 comes after 03:10 when the clocks go forward.
CREATE TABLE alarms (rung timestamp, at timestamp, padding char(900) DEFAULT '');
INSERT INTO alarms SELECT timestamp '2025-03-09' + n * interval '3 min', timestamp '2024-01-05' + n / 60 * interval '30 days' FROM generate_series(0, 69) n;
CREATE INDEX ON alarms (rung);
ANALYZE alarms;
SET timezone = 'America/New_York';
SELECT ahead($$SELECT id FROM visits JOIN alarms USING (at) WHERE rung <= timestamptz '2025-03-09 03:10-04'$$);
ALTER TABLE alarms ALTER rung TYPE timestamptz;
SET random_page_cost = 100;
SELECT ahead($$SELECT id FROM visits JOIN alarms USING (at) WHERE rung = timestamp '2025-03-09 02:30' AND rung >= timestamp '2025-03-09 03:10'$$);
RESET random_page_cost;
RESET timezone;

-- The planner adds a function's default arguments, and may compute an aggregate's input on other rows.
CREATE FUNCTION pg_temp.since(day text DEFAULT current_setting('app.now')) RETURNS timestamp IMMUTABLE LANGUAGE plpgsql
AS 'BEGIN RETURN day; END';
CREATE OPERATOR <<<< (LEFTARG = int, RIGHTARG = int, FUNCTION = int4lt);
CREATE OPERATOR CLASS own_order FOR TYPE int USING btree AS OPERATOR 1 <<<<, OPERATOR 3 =, FUNCTION 1 btint4cmp(int, int);
SELECT ahead(format($$SELECT %s FROM visits WHERE at::date = '2024-01-02' AND id > 0$$, output))
FROM unnest(ARRAY['pg_temp.since()', 'max(100 / id)', 'array_agg(id ORDER BY id USING <<<<)', 'max(id)', 'sum(100 / id)']) output;
DROP OPERATOR FAMILY own_order USING btree;
DROP OPERATOR <<<< (int, int);

-- The time of the statement changes between the check and the run.
SELECT ahead(format($$SELECT id FROM visits WHERE at::date = '2024-01-02' AND %s() > '2000-01-01'$$, clock))
FROM unnest('{now, statement_timestamp}'::text[]) clock;
CREATE FUNCTION pg_temp.statement_time() RETURNS timestamp STABLE LANGUAGE sql RETURN statement_timestamp() AT TIME ZONE 'UTC';
SELECT ahead($$SELECT id FROM visits WHERE at <= pg_temp.statement_time() ORDER BY at LIMIT 1$$);

-- The planner does not fold a test of a whole row, which can then fail in one plan and not in another.
SELECT count(*) FROM having_key(plan_of($$SELECT id FROM visits WHERE at::date = '2024-01-02' AND
                                          CASE WHEN id >= 0 THEN true ELSE id > 1 / ('(1,2)'::shops IS NULL)::int END$$), 'While Planning');

-- Keys that are merged across gaps bring in the default partition, whose keys may overflow.
CREATE TABLE gapped (k int) PARTITION BY RANGE (k);
DO $$ BEGIN
    FOR n IN 0 .. 699 LOOP
        EXECUTE format('CREATE TABLE gapped_%s PARTITION OF gapped FOR VALUES FROM (%s) TO (%s)', n, n * 10, n * 10 + 5);
    END LOOP;
END $$;
CREATE TABLE gapped_default PARTITION OF gapped DEFAULT;
INSERT INTO gapped VALUES (0), (2147483647);
CREATE TABLE gap_keys AS SELECT n * 10 AS k FROM generate_series(0, 299) n;
ANALYZE gap_keys;
SELECT test, EXISTS (SELECT FROM having_key(plan_of('SELECT 1 FROM gapped JOIN gap_keys USING (k) WHERE gapped.k ' || test, 'COSTS OFF'), 'While Planning'))
FROM unnest(ARRAY['<> -1', '+ 1 > 0']) test;
DROP TABLE gapped, gap_keys;

-- A guess that leaves no partition does not take the errors of the other tables out of the plan.
CREATE MATERIALIZED VIEW unfilled AS SELECT 1 AS n WITH NO DATA;
SELECT id FROM visits JOIN alarms USING (at), unfilled WHERE rung < '2000-01-01';
SELECT ahead($$SELECT id FROM visits JOIN alarms USING (at) WHERE rung < '2000-01-01'$$);
SELECT ahead($$SELECT id FROM visits JOIN alarms USING (at), (SELECT DISTINCT month FROM calendar) m WHERE rung < '2000-01-01'$$);
SET enable_partitionwise_join = on;
SELECT ahead($$SELECT a.id FROM visits a JOIN visits b USING (at), (SELECT DISTINCT month FROM calendar) m
               WHERE a.at::date = '2024-01-02' AND b.at >= '2024-02-01'$$);
RESET enable_partitionwise_join;

-- A subquery in the outputs can lose its outer column, and a Gather would run it though there is no row.
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL enable_parallel_append = off;
ALTER TABLE visits_50 SET (parallel_workers = 0);
SELECT ahead($$SELECT (SELECT shop FROM shops WHERE region = p.region) FROM (SELECT 1 AS region) p, visits
               WHERE at::date = '2024-01-02' AND site = 99$$);
SELECT ahead($$SELECT ARRAY(SELECT '{}'::int[] FROM shops WHERE region = p.region LIMIT 1) FROM (SELECT 1 AS region) p, visits
               WHERE at::date = '2024-01-02' AND site = 99$$);
ROLLBACK;
DROP MATERIALIZED VIEW unfilled;
DROP TABLE alarms;

-- Rows that the user may not select are not looked at.
CREATE ROLE regress_dpp_ahead;
GRANT SELECT ON visits TO regress_dpp_ahead;
CREATE VIEW recent AS SELECT v.* FROM visits v JOIN marks ON at >= since WHERE name = 'new';
CREATE VIEW guarded WITH (security_barrier) AS SELECT v.* FROM visits v JOIN marks ON at >= since WHERE name = 'new';
GRANT SELECT ON recent, guarded TO regress_dpp_ahead;
SET ROLE regress_dpp_ahead;
SELECT ahead('TABLE recent');
RESET ROLE;
GRANT SELECT (name, since) ON marks TO regress_dpp_ahead;
SET ROLE regress_dpp_ahead;
SELECT ahead('TABLE recent');
SELECT ahead('TABLE guarded');
RESET ROLE;
CREATE FUNCTION not_for_guests(int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE FUNCTION wrapped(int) RETURNS int STABLE LANGUAGE sql RETURN not_for_guests($1);
REVOKE EXECUTE ON FUNCTION not_for_guests FROM PUBLIC;
SET ROLE regress_dpp_ahead;
SELECT not_for_guests(id) FROM visits WHERE at > current_setting('app.now')::timestamp + interval '1 year';
SELECT wrapped(id) FROM visits WHERE at > current_setting('app.now')::timestamp + interval '1 year';
SELECT greatest(point(id, id), point(1, 1)) FROM visits WHERE at > current_setting('app.now')::timestamp + interval '1 year';
RESET ROLE;
DROP FUNCTION wrapped, not_for_guests;
CREATE SCHEMA closed;
ALTER TABLE marks SET SCHEMA closed;
SET ROLE regress_dpp_ahead;
SELECT ahead('TABLE recent');
RESET ROLE;
ALTER TABLE closed.marks SET SCHEMA public;
DROP SCHEMA closed;
ALTER TABLE marks ENABLE ROW LEVEL SECURITY;
ALTER TABLE visits ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_marks ON marks USING (id > 1);
CREATE POLICY some_visits ON visits USING (id < 590);
SET ROLE regress_dpp_ahead;
SELECT ahead('TABLE recent');
SELECT ahead($$SELECT v.id FROM visits v JOIN marks ON at >= since$$);
SELECT ahead($$SELECT id FROM visits ORDER BY at DESC LIMIT 3$$);
SELECT ahead($$SELECT id FROM visits WHERE at::date = '2024-01-02'$$);
RESET ROLE;

-- A guess is checked at each execution, and a plan that has failed is replaced.
RESET pg_dpp.force;
CREATE FUNCTION planned(statement text) RETURNS text LANGUAGE sql
RETURN (SELECT count(*) || ' planned' FROM scans(plan_of(statement, 'COSTS OFF')) n WHERE n ->> 'Relation Name' ~ '^visits_');
PREPARE since_mark AS SELECT count(*) FROM visits JOIN marks ON at >= since WHERE name = 'new';
EXECUTE since_mark;
SELECT planned('EXECUTE since_mark');
UPDATE marks SET since = '2024-02-28 12:00' WHERE name = 'new';
EXECUTE since_mark;
SELECT planned('EXECUTE since_mark');
UPDATE marks SET since = '2024-02-25' WHERE name = 'new';
EXECUTE since_mark;
SELECT planned('EXECUTE since_mark');

-- One that keeps failing stops guessing.
SELECT format($$UPDATE marks SET since = since - interval '1 day' WHERE name = 'new'$$),
       'EXECUTE since_mark', $$SELECT planned('EXECUTE since_mark')$$
FROM generate_series(1, 3) \gexec

-- So do many that fail in turn, here as they fetch only the first row of outputs that can fail.
SET compute_query_id = on;
CREATE FUNCTION replans() RETURNS numeric LANGUAGE sql
RETURN (SELECT coalesce(sum(replans), 0) FROM dpp.statements WHERE NOT toplevel);
SELECT dpp.stats_reset();
DO $$ BEGIN
    FOR i IN 0 .. 199 LOOP
        EXECUTE format('SELECT ref::int + %s FROM visits WHERE at::date = %L', i % 40, '2024-02-02');
    END LOOP;
END $$;
SELECT replans();

-- Nor is an SQL function planned again for each call.
CREATE FUNCTION first_ref(int) RETURNS int LANGUAGE sql STABLE
AS $$ SELECT ref::int FROM visits WHERE at::date = '2024-02-02' AND site = $1 $$;
SELECT dpp.stats_reset();
SELECT count(first_ref(i % 5)) FROM generate_series(1, 30) i;
SELECT replans() < 10;
RESET compute_query_id;

PREPARE last_day AS SELECT count(*) FROM visits WHERE at >= clock() AND at < clock() + interval '1 day';
EXECUTE last_day;
SET app.now = '2024-01-15 12:00';
EXECUTE last_day;

PREPARE latest AS SELECT id FROM visits WHERE site = 0 ORDER BY at DESC LIMIT 2;
EXECUTE latest;
DELETE FROM visits WHERE at >= '2024-02-27' AND site = 0;
EXECUTE latest;

-- A generic plan has no values to look for, and a custom one has.
PREPARE since_named(text) AS SELECT count(*) FROM visits JOIN marks ON at >= since WHERE name = $1;
UPDATE marks SET since = '2024-02-27' WHERE name = 'new';
SELECT planned($$EXECUTE since_named('new')$$);
SET plan_cache_mode = force_generic_plan;
EXECUTE since_named('old');
EXECUTE since_named('new');
RESET plan_cache_mode;

-- A subquery that gains a second row fails as it would without a guess, and only then.
PREPARE one_mark AS SELECT count(*) FROM visits WHERE at >= (SELECT since FROM marks WHERE name = 'new');
EXECUTE one_mark;
BEGIN;
INSERT INTO marks VALUES (4, 'new', '2024-02-27');
EXECUTE one_mark;
ROLLBACK;

-- A function of the key may depend on a setting.
PREPARE at_moment AS SELECT id FROM visits WHERE at::timestamptz = '2024-02-10 00:00+00';
SET timezone = 'UTC';
EXECUTE at_moment;
SET timezone = 'Etc/GMT+12';
EXECUTE at_moment;
RESET timezone;

-- SERIALIZABLE gets no guess, also with a plan that was made earlier.
SELECT planned('EXECUTE latest');
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT count(*) FROM having_key(plan_of('EXECUTE latest'), 'While Planning');
SELECT ahead($$SELECT id FROM visits ORDER BY at DESC LIMIT 3$$);
SELECT ahead($$SELECT id FROM visits WHERE at::date = '2024-01-02'$$);
COMMIT;

-- There, and in a table that is written to, the server still prunes what a cached plan no longer needs.
SET app.now = '2024-02-25';
PREPARE since_now AS SELECT count(*) FROM visits WHERE at >= current_setting('app.now')::timestamp;
PREPARE touch AS UPDATE visits SET site = site WHERE at >= current_setting('app.now')::timestamp;
EXECUTE since_now;
EXECUTE touch;
SET app.now = '2024-02-29';
BEGIN ISOLATION LEVEL SERIALIZABLE;
EXECUTE since_now;
SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND relation::regclass::text LIKE 'visits\_%';
COMMIT;
SELECT count(*) FROM scans(plan_of('EXECUTE touch', 'COSTS OFF')) n WHERE n ->> 'Node Type' LIKE '%Scan';
SET app.now = '2024-02-28';

-- A cursor keeps all partitions, as WHERE CURRENT OF needs them.
BEGIN;
DECLARE current_visit CURSOR FOR SELECT id FROM visits WHERE at::date = '2024-02-02' AND site = 1 FOR UPDATE;
FETCH current_visit;
DELETE FROM visits WHERE CURRENT OF current_visit RETURNING id;
ROLLBACK;

-- In a parallel plan the guess stays with the leader.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT compare($$SELECT id FROM visits WHERE at::date < '2024-01-20'$$, 'partitions Gather');

DEALLOCATE ALL;
DROP VIEW visit_days, recent, guarded;
DROP TABLE visits, marks, seasons, long_list, stock, stock_null, wishes, codes;
DROP FUNCTION last_shop, first_ref, replans, ahead, planned, clock;
DROP ROLE regress_dpp_ahead;
