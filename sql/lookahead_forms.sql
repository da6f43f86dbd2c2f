-- Pruning while planning judges a query as the parser left it, with forms that no plan has.
LOAD 'pg_dpp';
SET pg_dpp.disabled_techniques = '';
SET pg_dpp.force = on;
\pset format unaligned
\pset tuples_only on

-- Compares the rows with stock's, and says whether the plan rests on a guess.
CREATE FUNCTION pg_temp.guessed(statement text) RETURNS text LANGUAGE sql AS $$
    SELECT compare(statement, '') || CASE WHEN count(*) > 0 THEN ', guess' ELSE ', no guess' END
    FROM having_key(plan_of(statement, 'COSTS OFF'), 'While Planning')
$$;

CREATE TABLE readings (at timestamp, level smallint) PARTITION BY RANGE (at);
CALL range_partitions('readings', months()::timestamp[]);
INSERT INTO readings SELECT day, 0 FROM calendar;
CREATE TABLE resets (at timestamp);
ANALYZE readings, resets;

-- A value that reads no row may be large enough to make a row's sum overflow.
SELECT pg_temp.guessed($$SELECT * FROM readings WHERE at::date = '2024-02-02' AND level + 7 > 0$$);
SELECT pg_temp.guessed($$SELECT * FROM readings WHERE at::date = '2024-02-02' AND level * 1.5 + 7 > 0$$);
SELECT pg_temp.guessed($$SELECT * FROM readings WHERE at::date = '2024-02-02' AND level + (2147483646 + 1) > 0$$);
SET app.shift = 2147483647;
SELECT pg_temp.guessed($$SELECT * FROM readings WHERE at::date = '2024-02-02' AND level + current_setting('app.shift')::int > 0$$);

-- A custom plan is judged by its parameters' values, and a generic plan for any value.
CREATE TABLE feeds AS SELECT n AS feed, timestamp '2024-12-01' - n * interval '1 day' AS done FROM generate_series(1, 3) n;
INSERT INTO feeds VALUES (3, '2024-12-02');
ANALYZE feeds;
PREPARE divided (int) AS SELECT * FROM readings WHERE at::date = '2024-02-02' AND level / $1 = 0;
PREPARE matched (text) AS SELECT * FROM readings WHERE at::date = '2024-02-02' AND level::text LIKE $1;
PREPARE truncated (text) AS SELECT * FROM readings WHERE date_trunc($1, at) = '2024-02-01';
PREPARE fed (int) AS SELECT * FROM readings WHERE at >= (SELECT done FROM feeds WHERE feed = $1);
PREPARE latest (bigint) AS SELECT * FROM readings WHERE at >= (SELECT done FROM feeds ORDER BY done DESC LIMIT $1);
PREPARE earlier (interval) AS SELECT * FROM readings WHERE at >= (SELECT max(done) FROM feeds) - $1;
SET plan_cache_mode = force_custom_plan;
SELECT call, pg_temp.guessed('EXECUTE ' || call)
FROM unnest(ARRAY['divided (2)', $$matched ('0%')$$, $$truncated ('month')$$, 'fed (1)', 'latest (1)', $$earlier ('1 day')$$]) call;
SELECT call, count(n) AS guesses
FROM unnest(ARRAY['divided (0)', $$matched ('0\')$$, 'fed (3)', 'latest (2)', $$earlier ('7000 years')$$]) call
LEFT JOIN having_key(plan_of('EXECUTE ' || call, 'COSTS OFF'), 'While Planning') n ON true GROUP BY call ORDER BY call;
SET plan_cache_mode = force_generic_plan;
SELECT pg_temp.guessed('EXECUTE divided (2)');

-- The server never looks at a parameter behind a true OR, so its value or its type may be gone.
SET plan_cache_mode = force_custom_plan;
CREATE TYPE mood AS ENUM ('calm');
CREATE TABLE drafts (body text);
ALTER TABLE drafts ALTER body SET STORAGE EXTERNAL;
CREATE FUNCTION pg_temp.unread(wants_all bool) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    draft text;
    feeling mood;
BEGIN
    INSERT INTO drafts VALUES (repeat('x', 10000));
    SELECT body INTO draft FROM drafts;
    TRUNCATE drafts;
    RETURN count(*) FROM readings WHERE at::date = '2024-02-02' AND (wants_all OR level::text = draft OR feeling IS NULL);
END $$;
SELECT pg_temp.unread(true);
DROP TYPE mood;
SELECT pg_temp.unread(true);

-- The same goes for a collation.
CREATE COLLATION plain FROM "C";
PREPARE collated (bool) AS SELECT count(*) FROM readings WHERE at::date = '2024-02-02' AND ($1 OR level::text COLLATE plain LIKE 'a%');
PREPARE joined (bool) AS SELECT count(*) FROM readings
JOIN (SELECT DISTINCT done FROM feeds WHERE $1 OR feed::text COLLATE plain LIKE 'a%') f ON at = done;
PREPARE cached AS SELECT count(*) FROM readings WHERE at::date = '2024-02-02' AND (at > '2024-01-01' OR (at::date - '2024-01-01')::text COLLATE plain LIKE 'a%');
EXECUTE cached;
DROP COLLATION plain;
EXECUTE collated (true);
EXECUTE joined (true);
EXECUTE cached;

-- Nor does it load the key of a table that nothing reads, which would call a function.
CREATE FUNCTION shift(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RETURN $1 / current_setting('app.shift')::int; END$$;
CREATE TABLE shifted (id int) PARTITION BY RANGE ((id + shift(1)));
CREATE TABLE shifted_1 PARTITION OF shifted DEFAULT;
CREATE TYPE spot AS (id int);
CREATE TABLE spots (spot spot) PARTITION BY RANGE (spot);
CALL range_partitions('spots', '{(1),(2),(3)}'::text[]);
CREATE TABLE capped (at timestamp, level int CHECK (level < shift(1) + 9)) PARTITION BY RANGE (at);
CREATE TABLE capped_1 PARTITION OF capped DEFAULT PARTITION BY RANGE (at);
CREATE TABLE capped_1_1 PARTITION OF capped_1 FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
CREATE TABLE capped_1_2 PARTITION OF capped_1 FOR VALUES FROM ('2021-01-01') TO ('2022-01-01');
BEGIN;
SET LOCAL pg_dpp.force = off;
SET LOCAL app.shift = 0;
GRANT SELECT ON shifted TO PUBLIC; -- drops what the session has cached
WITH unread AS (TABLE shifted) SELECT count(*) FROM resets;
-- Nor does it sort that table's bounds.
ALTER TYPE spot ADD ATTRIBUTE remark json;
GRANT SELECT ON spots TO PUBLIC;
WITH unread AS (TABLE spots) SELECT count(*) FROM resets;
-- And it computes a CHECK's constants only for a table with a condition.
SET LOCAL pg_dpp.force = on;
SELECT count(*) FROM capped JOIN feeds ON at = done;
ROLLBACK;
DROP TABLE shifted, spots, capped;
DROP TYPE spot;
DROP FUNCTION shift;

-- Nor does the planner compute with a field whose type has changed, so that can fail on a row.
CREATE TYPE label AS (ref varchar(5));
PREPARE labelled (label) AS SELECT * FROM readings WHERE at::date = '2024-02-02' AND level <> 0 AND level < ($1).ref::int;
ALTER TYPE label ALTER ATTRIBUTE ref TYPE varchar(9);
SELECT value, count(n) AS guesses FROM unnest('{(1),(abc)}'::text[]) value
LEFT JOIN having_key(plan_of(format('EXECUTE labelled (%L)', value)), 'While Planning') n ON true GROUP BY value ORDER BY value;
RESET plan_cache_mode;
DROP TABLE feeds, drafts;
DROP TYPE label;

-- The planner moves a common arm of an OR before its guards.
SET app.shift = '';
SELECT count(n) AS guesses
FROM having_key(plan_of($$SELECT * FROM readings WHERE at::date = '2024-02-02' AND level IN (SELECT level FROM readings_1
    WHERE (current_user = 'p' AND current_setting('app.shift')::int > 0 OR current_user = 'q' AND current_setting('app.shift')::int > 0) = true
    LIMIT 0)$$), 'While Planning') n;

-- A scan compiles a domain's constraints, where the server may have pruned all scans.
CREATE DOMAIN small AS int CHECK (VALUE < 10);
SELECT pg_temp.guessed($$SELECT level::small FROM readings WHERE at::date = '2024-02-02' AND $$ || more)
FROM unnest(ARRAY['true', $$current_user <> ''$$]) more;
DROP DOMAIN small;

-- For a caller that may take only the first row, a window's frame must not fail either.
CREATE FUNCTION pg_temp.replans_of(statement text) RETURNS numeric LANGUAGE plpgsql SET compute_query_id = on AS $$
DECLARE
    before numeric := coalesce(sum(replans), 0) FROM dpp.statements;
    first bigint;
BEGIN
    EXECUTE statement INTO first;
    RETURN sum(replans) - before FROM dpp.statements;
END $$;
SELECT frame, pg_temp.replans_of(format($$SELECT count(*) OVER (ORDER BY at %s PRECEDING) FROM readings WHERE at::date = '2024-02-02'$$, frame))
FROM unnest(ARRAY[$$RANGE '2 days'$$, 'ROWS 2']) frame;

-- A call that leaves arguments to their defaults cannot run before the planner has added them.
SELECT pg_temp.guessed(format($$SELECT * FROM readings
    JOIN (SELECT coalesce(max(at), timestamp '2024-12-01' + make_interval(%s)) AS since FROM resets) r ON at >= since$$, arguments))
FROM unnest(ARRAY['0, 0, 0, 3, 0, 0, 0', '0, 0, 0, 3', '0', '']) arguments;
SELECT pg_temp.guessed(format($$SELECT * FROM readings WHERE at::date = '2024-02-02' AND at + make_interval(%s) > '2024-01-01'$$, arguments))
FROM unnest(ARRAY['0, 0, 0, 3, 0, 0, 0', '0, 0, 0, 3', '0', '']) arguments;

-- The planner does not evaluate every immutable value, so some can fail on a row.
CREATE FUNCTION pg_temp.shares(parts int, OUT each int, OUT rest int) IMMUTABLE LANGUAGE plpgsql
AS 'BEGIN each := 100 / parts; END';
SELECT pg_temp.guessed(format($$SELECT * FROM readings JOIN resets USING (at) WHERE level > %s$$, value))
FROM unnest(ARRAY['(pg_temp.shares(1)).each', 'extract(day FROM make_interval(days => 3))::int']) value;

-- The constructors of SQL/JSON have parts that are no expressions.  PostgreSQL 15 lacks them.
SELECT pg_temp.guessed(format('SELECT %s::text FROM readings WHERE at::date = ''2024-02-02'' LIMIT 1',
                              CASE WHEN current_setting('server_version_num')::int >= 160000 THEN standard ELSE older END))
FROM (VALUES ($$JSON_OBJECT('level': level)$$, $$json_build_object('level', level)$$),
             ('JSON_ARRAYAGG(level)', 'json_agg(level)')) forms (standard, older);

-- Nor is FOR PORTION OF one, which came with PostgreSQL 19.
ALTER TABLE readings ADD valid daterange DEFAULT '[2024-01-01,2025-01-01)';
SELECT compare(format($$UPDATE readings %s SET level = 1 WHERE at::date = '2024-02-02'$$,
                      CASE WHEN current_setting('server_version_num')::int >= 190000
                           THEN $$FOR PORTION OF valid FROM '2024-01-01' TO '2025-01-01'$$ END), '', 'TABLE readings');

-- A caller that takes only the first row must not meet an output that fails on another.
-- The server's plan starts with the earliest day, and one for February alone with the bad day.
UPDATE readings SET level = (at <> '2024-02-20')::int;
CREATE TABLE alarms AS SELECT timestamp '2024-02-20' - i * interval '4 hours' AS at FROM generate_series(0, 99) i;
ANALYZE readings, alarms;
SET enable_mergejoin = off;
CREATE FUNCTION pg_temp.by_sql() RETURNS int LANGUAGE sql AS 'SELECT 1 / level FROM readings JOIN alarms USING (at)';
CREATE FUNCTION pg_temp.by_into() RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    result int;
BEGIN
    SELECT 1 / level INTO result FROM readings JOIN alarms USING (at);
    RETURN result;
END $$;
CREATE FUNCTION pg_temp.by_loop() RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    result int;
BEGIN
    FOR result IN SELECT 1 / level FROM readings JOIN alarms USING (at) LOOP
        RETURN result;
    END LOOP;
END $$;
SELECT pg_temp.by_sql();
SELECT pg_temp.by_into();
SELECT pg_temp.by_loop();
SET pg_dpp.enabled = off;
DISCARD PLANS;
SELECT pg_temp.by_sql(), pg_temp.by_into(), pg_temp.by_loop();
RESET pg_dpp.enabled;

-- A record's field that is gone fails only under a plan that reads it, so the guess is dropped.
CREATE FUNCTION pg_temp.by_field(source text) RETURNS text LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    r record;
    result bigint;
BEGIN
    EXECUTE source INTO r;
    result := count(*) FROM readings WHERE at::date = '2024-02-02' AND (level >= 0 OR level = r.level);
    RETURN format('%s row, partitions planned: %s', result, count(*)) FROM pg_locks JOIN pg_inherits ON relation = inhrelid
           WHERE pid = pg_backend_pid() AND inhparent = 'readings'::regclass;
END $$;
SELECT pg_temp.by_field('SELECT 7 AS level');
SELECT pg_temp.by_field('SELECT 7 AS height');

SELECT pg_temp.guessed('SELECT 1 / (level + 1) FROM readings JOIN alarms USING (at)');

-- Under a Gather a subquery runs though there is no row, so one in the outputs must not fail either.
SELECT pg_temp.guessed(format($$SELECT (%s) FROM readings WHERE at::date = '2024-02-02' AND level < 0$$, subquery))
FROM unnest(ARRAY['SELECT at FROM resets', 'SELECT at FROM alarms', 'SELECT at FROM alarms WHERE at > readings.at']) subquery;

-- Another plan might join a timestamp to a timestamptz by merging, which can find its input out of order.
SELECT pg_temp.guessed(format($$SELECT count(*) FROM readings r JOIN (SELECT localtimestamp AS t, now() AS tz FROM resets) n
                                ON r.at = n.%s WHERE r.at::date = '2024-02-02'$$, name))
FROM unnest(ARRAY['t', 'tz']) name;
CREATE TEMP TABLE zoned (day date, tz timestamptz, tzs timestamptz[]);
SELECT pg_temp.guessed(format($$SELECT count(*) FROM readings r JOIN zoned
                                ON %s WHERE r.at::date = '2024-02-02'$$, condition))
FROM unnest(ARRAY['(r.at, level) < (tz, 0)', 'r.at = ANY (tzs)', 'day = tz', 'day <= tz']) condition;

-- A sort key is no output, even with a window function that the planner drops.  Nor is a join's whole row sure to fit.
SELECT pg_temp.guessed(format($$SELECT level FROM readings WHERE at::date = '2024-02-02' ORDER BY %s$$, key))
FROM unnest(ARRAY['rank() OVER ()', 'CASE WHEN false THEN rank() OVER () ELSE 100 / (level + 1) END']) key;
SELECT pg_temp.guessed($$SELECT level FROM (readings CROSS JOIN zoned) j WHERE at::date = '2024-02-02' AND j IS NOT NULL$$);

SELECT pg_temp.guessed($$SELECT j::text FROM (readings CROSS JOIN zoned) j WHERE at::date = '2024-02-02'$$);
SELECT pg_temp.guessed(format($$SELECT level FROM readings WHERE at::date = '2024-02-02' GROUP BY level ORDER BY %s$$, key))
FROM unnest(ARRAY['100 / count(*)', 'CASE WHEN false THEN count(*) ELSE 100 / (level + 1) END']) key;

-- A cursor's function plans under the cursor's snapshot, which still sees the row that a later constraint forbids.
BEGIN;
UPDATE readings SET level = -1 WHERE at IN ('2024-03-03', '2024-12-12');
CREATE FUNCTION pg_temp.last_low() RETURNS timestamp STABLE LANGUAGE plpgsql AS
    'BEGIN RETURN (SELECT at FROM readings WHERE level < 0 ORDER BY at DESC LIMIT 1); END';
DECLARE lows CURSOR FOR SELECT pg_temp.last_low() IS NOT NULL;
DELETE FROM readings_12;
ALTER TABLE readings_12 ADD CHECK (level >= 0);
FETCH lows;
ROLLBACK;

-- The server's plan may never store a row of 1,800 columns.
SELECT string_agg(format('c%s int', n), ',') AS columns, string_agg(format('a.c%s, b.c%1$s', n), ',') AS all_columns FROM generate_series(1, 900) n \gset
CREATE TEMP TABLE wide (:columns);
SELECT pg_temp.guessed(format($$SELECT count(coalesce(%s)) FROM readings, wide a, wide b WHERE at::date = '2024-02-02'$$, columns))
FROM unnest(ARRAY['a.c1, b.c1', :'all_columns']) columns;

-- Another plan may scan an index whose operator class is a user's.
BEGIN;
CREATE OPERATOR CLASS own_ops FOR TYPE smallint USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 btint2cmp(smallint, smallint);
CREATE INDEX ON readings (level own_ops);
SET LOCAL enable_seqscan = off;
SELECT pg_temp.guessed($$SELECT at FROM readings WHERE at::date = '2024-02-02' AND level = 0::smallint$$);
ROLLBACK;

-- Strings of two collations cannot be grouped, and another plan might try to.
CREATE TABLE labels (one text COLLATE "C", other text COLLATE "POSIX");
SELECT pg_temp.guessed('SELECT level FROM readings JOIN alarms USING (at), (SELECT FROM labels GROUP BY one) g');
SELECT pg_temp.guessed('SELECT level FROM readings JOIN alarms USING (at),
                        (SELECT FROM (SELECT one FROM labels UNION ALL SELECT other FROM labels) u GROUP BY one) g');

-- An aggregate may sort by a user's operator too.
CREATE FUNCTION pg_temp.picky(a int, b int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1 / (a - b); END';
CREATE OPERATOR pg_temp.<<< (LEFTARG = int, RIGHTARG = int, FUNCTION = int4lt);
CREATE OPERATOR CLASS pg_temp.picky_ops FOR TYPE int USING btree
AS OPERATOR 1 pg_temp.<<<, OPERATOR 3 =, FUNCTION 1 pg_temp.picky(int, int);
SELECT pg_temp.guessed(format($$SELECT level FROM readings JOIN alarms USING (at),
                                (SELECT count(level ORDER BY level::int USING %s) FROM readings WHERE false) g$$, operator))
FROM unnest(ARRAY['<', 'OPERATOR(pg_temp.<<<)']) operator;
DROP OPERATOR FAMILY pg_temp.picky_ops USING btree;

-- Another plan might hash a subquery, and then computes all of its comparison.
SELECT pg_temp.guessed(format($$SELECT (1, %s) IN (SELECT level, level FROM readings WHERE at::date = '2024-02-02') FROM calendar$$, term))
FROM unnest(ARRAY['month', '1 / month']) term;

-- Whether the outputs wait until after a sort depends on what their subqueries cost.
SELECT pg_temp.guessed(format($$SELECT 1 / (level + 1), %s FROM readings WHERE at::date = '2024-02-02' GROUP BY level ORDER BY count(*) LIMIT 1$$, output))
FROM unnest(ARRAY['true AS other', '(SELECT true) AS other', 'rank() OVER (ORDER BY count(*))']) output;

-- Two writes must keep their pace.
SELECT plan_of(format($$WITH old AS (%s) INSERT INTO resets SELECT at FROM readings JOIN old USING (at) WHERE readings.at::date = '2024-02-02'$$, cte),
               'COSTS OFF') @? '$.**."While Planning"' AS has_guess
FROM unnest(ARRAY['TABLE resets', 'DELETE FROM resets RETURNING at']) cte;

-- A published partition without a replica identity cannot be written, and the server's plan may prune it.
BEGIN;
SET LOCAL client_min_messages = error;
SET LOCAL plan_cache_mode = force_generic_plan;
SET LOCAL regress.day = '2024-02-02';
PREPARE up_to(timestamp) AS UPDATE readings SET level = 0 WHERE at = current_setting('regress.day')::timestamp AND at < $1;
SELECT plan_of($$EXECUTE up_to('2020-01-01')$$, 'COSTS OFF') @? '$.**."While Planning"' AS has_guess;
CREATE PUBLICATION regress_dpp_publication FOR TABLE readings_2;
DO $$ BEGIN
    EXECUTE $q$EXECUTE up_to('2020-01-01')$q$;
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    ASSERT current_setting('server_version_num')::int < 180000, 'only older servers start every partition';
END $$;
ROLLBACK;

-- Where the server prunes all partitions at its start, it does not find that points have no order.
SET regress.day = '2030-01-01';
SELECT greatest(point(level, level), point(0, 0)) FROM readings WHERE at = current_setting('regress.day')::timestamp ORDER BY level;

-- Nor that a function may not be executed, even one that is inlined.
CREATE FUNCTION pg_temp.secret(timestamp) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
CREATE FUNCTION pg_temp.wrapper(timestamp) RETURNS int STABLE LANGUAGE sql AS 'SELECT pg_temp.secret($1)';
CREATE ROLE regress_dpp_guest;
GRANT SELECT ON readings TO regress_dpp_guest;
REVOKE EXECUTE ON FUNCTION pg_temp.secret FROM PUBLIC;
SET ROLE regress_dpp_guest;
SELECT pg_temp.wrapper(at) FROM readings WHERE at = current_setting('regress.day')::timestamp ORDER BY level;
RESET ROLE;

-- A range is sorted by its bounds, and these have no order.
CREATE TYPE remark AS (body json);
CREATE TYPE remarks AS RANGE (subtype = remark);
CREATE TABLE spans (part int, id int, span remarks) PARTITION BY RANGE (part);
SELECT ARRAY(SELECT generate_series(0, 60)) AS bounds \gset
CALL range_partitions('spans', :'bounds'::int[]);
INSERT INTO spans SELECT n % 60, n / 60, remarks(ROW('1')::remark, NULL) FROM generate_series(0, 59999) n WHERE n % 60 <> 5 OR n < 60;
CREATE TABLE picked AS SELECT generate_series(1, 3000) AS id;
CREATE INDEX ON picked (id);
ANALYZE spans (part, id), picked;
INSERT INTO spans SELECT * FROM spans WHERE part = 5;
DELETE FROM picked;
RESET ALL;
SET pg_dpp.disabled_techniques = '';
SELECT id FROM picked JOIN (SELECT id, span FROM spans WHERE part = (SELECT 5) ORDER BY span OFFSET 0) s USING (id);
DROP TABLE spans, picked;
DROP TYPE remarks, remark;

-- Each rollback of a look goes through the transaction's deferred trigger events, so many rule out a guess.
CREATE TABLE bins (bin int) PARTITION BY LIST (bin);
SELECT ARRAY(SELECT generate_series(1, 50)) AS bins \gset
CALL list_partitions('bins', :'bins'::int[]);
CREATE TABLE visits (shop int REFERENCES shops DEFERRABLE INITIALLY DEFERRED);
BEGIN;
SELECT pg_temp.guessed('SELECT * FROM bins WHERE bin::bigint = 5');
INSERT INTO visits SELECT 1 FROM generate_series(1, 20000);
SELECT pg_temp.guessed('SELECT * FROM bins WHERE bin::bigint = 5');
ROLLBACK;
DROP TABLE bins, visits;

DROP TABLE readings, resets, alarms, labels;
DROP ROLE regress_dpp_guest;
