-- Rows that a policy or a security-barrier view hides reach no function, no error message and no counter.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;

CREATE ROLE regress_dpp_guest;
CREATE TABLE passes (day date, holder name, db text, tenant int, is_public boolean);
INSERT INTO passes SELECT date '2024-09-01' + i % 30, 'other', 'hidden value', 7, false FROM generate_series(1, 2000) i;
INSERT INTO passes VALUES ('2024-02-02', 'regress_dpp_guest', 'postgres', 1, true);
CREATE INDEX ON passes (day) WHERE is_public;
CREATE TABLE guesses (day date);
INSERT INTO guesses VALUES (NULL);
ANALYZE passes, guesses;
CREATE FUNCTION is_mine(holder name) RETURNS boolean LANGUAGE plpgsql STABLE AS 'BEGIN RETURN holder = current_user; END';
CREATE FUNCTION watch(day date) RETURNS date LANGUAGE plpgsql STABLE AS $$
BEGIN
    ASSERT day = '2024-02-02', format('saw %s', day);
    RETURN day;
END $$;
CREATE VIEW my_passes WITH (security_barrier) AS SELECT * FROM passes WHERE is_mine(holder);
CREATE VIEW managers_passes WITH (security_barrier) AS
SELECT c.month, p.* FROM calendar c JOIN (SELECT day, count(*) FROM passes JOIN shops ON shop = tenant
                                         WHERE current_user = 'manager' GROUP BY day) p USING (day);
GRANT SELECT, UPDATE ON passes, my_passes, managers_passes, guesses TO regress_dpp_guest;

-- Is EXPLAIN ANALYZE the same for a day that only hidden rows have, and for one that none has?
CREATE FUNCTION tells_nothing(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plans text[];
    guess date;
BEGIN
    FOREACH guess IN ARRAY ARRAY[date '2024-09-09', '2024-09-09'::date + 365] LOOP
        UPDATE guesses SET day = guess;
        plans := plans || jsonb_path_query_array(plan_of(query), 'strict $.** ? (@.type() == "object").keyvalue()
                     ? (@.key like_regex "^(Actual Rows|Rows |Blocks Skipped|Partitions )").value')::text;
    END LOOP;
    RETURN plans[1] = plans[2];
END $$;

-- has_database_privilege() fails on a hidden row, and its message would quote the value.
\set leaky 'has_database_privilege(db, ''CONNECT'')'
\set keys 'SELECT id FROM sales WHERE day = ''2024-12-01'' OR day IN (SELECT p.day FROM passes p '
SET ROLE regress_dpp_guest;
SELECT compare($$UPDATE my_passes p SET tenant = n FROM (SELECT day, count(*) AS n FROM sales GROUP BY day) s
                 WHERE s.day = watch(p.day)$$, '', 'TABLE my_passes');
SET enable_hashjoin = off;
SELECT compare('SELECT id FROM sales s JOIN my_passes p ON s.day = p.day + ' || :'leaky' || '::int', 'producers');
SELECT count(*) AS second_runs FROM having_key(plan_of('TABLE managers_passes'), 'Filters') n, scans(n) s
WHERE n ->> 'Mode' = 'second run' AND n::text ~ 'passes';
RESET enable_hashjoin;
RESET ROLE;

-- A policy that the plan shows nowhere near the scan: implied by an index, or tested once.
ALTER TABLE passes ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON passes USING (is_public);
SET ROLE regress_dpp_guest;
SELECT compare(:'keys' || 'WHERE ' || :'leaky' || ')', 'partitions producers');
RESET ROLE;
ALTER POLICY visible ON passes USING (current_user = 'manager');
SET ROLE regress_dpp_guest;
SELECT compare(:'keys' || 'WHERE ' || :'leaky' || ')', 'partitions producers');
RESET ROLE;
-- With the user's "tenant = 7" this one becomes a test of the setting, above the join.
ALTER POLICY visible ON passes USING (tenant = current_setting('regress.tenant')::int);
SET regress.tenant = 1;
SET ROLE regress_dpp_guest;
SELECT compare(:'keys' || 'JOIN shops ON region < 99 WHERE tenant = 7)', 'scanned');
RESET ROLE;

-- No counter and no statistic gives a hidden value away.
ALTER POLICY visible ON passes USING (tenant % 10 <> 7);
SET ROLE regress_dpp_guest;
SET enable_nestloop = off;
SET enable_mergejoin = off;
SELECT tells_nothing('SELECT count(*) FROM passes JOIN guesses USING (day)');
SELECT tells_nothing('SELECT count(*) FROM my_passes JOIN guesses USING (day)');
SELECT compare($$SELECT count(*) FROM sales s WHERE EXISTS (SELECT FROM passes p WHERE p.day = s.day AND db LIKE 'h_dden\' OFFSET 0)
                 AND id < 10$$, '');
RESET ROLE;

-- From version 18 this join is one scan, under the view's entry, which has no policy.
CREATE TABLE staff (id int PRIMARY KEY, day date, is_public boolean);
INSERT INTO staff SELECT i, CASE WHEN i < 5 THEN date '2024-02-02' ELSE '2024-09-09' END, i < 5 FROM generate_series(1, 500) i;
ANALYZE staff;
ALTER TABLE staff ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON staff USING (is_public);
CREATE VIEW staff_ids AS SELECT id FROM staff;
GRANT SELECT ON staff, staff_ids TO regress_dpp_guest;
SET ROLE regress_dpp_guest;
SET pg_dpp.disabled_techniques = 'lookahead, second_runs';
SELECT tells_nothing('SELECT count(*) FROM staff JOIN staff_ids USING (id) JOIN guesses USING (day)');
RESET pg_dpp.disabled_techniques;
RESET ROLE;
DROP VIEW staff_ids;
DROP TABLE staff;

-- A view hides a bonus by its join.  No partition is read for that, though a CTE puts both sides into one view.
CREATE TABLE bonuses AS SELECT * FROM (VALUES (1, 0), (99, 100)) b (shop, bonus);
ANALYZE bonuses;
CREATE VIEW paid WITH (security_barrier) AS SELECT day, bonus FROM sales JOIN bonuses USING (shop);
\set both 'WITH p AS (TABLE paid) SELECT a.day FROM p b LEFT JOIN p a ON a.day = date ''2024-01-01'' + b.bonus WHERE b.day = ''2024-01-01'''
SELECT compare(:'both', 'scanned');
ALTER VIEW paid RESET (security_barrier);
SELECT compare(:'both', 'scanned');
DROP TABLE bonuses CASCADE;

-- The planner takes a view's UNION ALL apart.  A branch without a WHERE is then a bare table, but can mask a value.
CREATE INDEX ON passes USING brin (day) WITH (pages_per_range = 1);
CREATE VIEW masked WITH (security_barrier) AS
SELECT CASE WHEN holder = current_user THEN day END AS day FROM passes UNION ALL SELECT NULL;
GRANT SELECT ON masked TO regress_dpp_guest;
\set probe 'SELECT count(*) FROM masked WHERE day = (SELECT day FROM guesses)'
SET ROLE regress_dpp_guest;
SELECT tells_nothing(:'probe');
RESET ROLE;
ALTER VIEW masked RESET (security_barrier);
SET ROLE regress_dpp_guest;
SELECT tells_nothing(:'probe');
RESET ROLE;
DROP VIEW masked;

-- Nor does a view without a WHERE leave a security qual when it is written through.
CREATE VIEW masked WITH (security_barrier) AS SELECT tenant, CASE WHEN holder = current_user THEN day END AS day FROM passes;
GRANT ALL ON masked TO regress_dpp_guest;
\set probe 'DELETE FROM masked WHERE day = (SELECT day FROM guesses)'
SET ROLE regress_dpp_guest;
SELECT tells_nothing(:'probe');
RESET ROLE;
ALTER VIEW masked RESET (security_barrier);
SET ROLE regress_dpp_guest;
SELECT tells_nothing(:'probe');
RESET ROLE;
DROP VIEW masked;

-- A rule of the table repeats that scan in a query that writes nothing itself.
CREATE VIEW masked WITH (security_barrier) AS SELECT tenant, CASE WHEN holder = current_user THEN day END AS day FROM passes;
GRANT ALL ON masked TO regress_dpp_guest;
CREATE RULE tell AS ON DELETE TO passes DO INSTEAD SELECT old.tenant;
SET ROLE regress_dpp_guest;
SELECT tells_nothing(:'probe');
RESET ROLE;
CREATE TABLE removals (count bigint);
CREATE OR REPLACE RULE tell AS ON DELETE TO passes DO INSTEAD INSERT INTO removals SELECT count(old.tenant);
SET ROLE regress_dpp_guest;
SELECT tells_nothing(:'probe');
RESET ROLE;
ALTER VIEW masked RESET (security_barrier);
SET ROLE regress_dpp_guest;
SELECT tells_nothing(:'probe');
RESET ROLE;
DROP RULE tell ON passes;
DROP VIEW masked;
DROP TABLE removals;

-- The subqueries of such a view become the statement's own, and so do those of a UNION ALL.
CREATE TABLE rota AS SELECT date '2024-09-09' AS day UNION ALL SELECT date '2024-09-09' + 365;
ANALYZE rota;
CREATE VIEW flags WITH (security_barrier) AS
SELECT day, EXISTS (SELECT FROM passes p WHERE p.day = r.day AND is_public) AS is_flagged FROM rota r;
CREATE VIEW totals WITH (security_barrier) AS
SELECT day, (SELECT count(*) FROM passes p WHERE p.day = (SELECT r.day) AND is_public OR p.day IS NULL) FROM rota r
UNION ALL SELECT day, 0 FROM rota;
GRANT ALL ON flags, totals TO regress_dpp_guest;
CREATE FUNCTION pg_temp.reads_passes(query text) RETURNS boolean LANGUAGE sql AS $$
    SELECT jsonb_path_exists(plan_of(query), 'strict $.** ? (@."Relation Name" == "passes" && exists (@.Conjuncts))')
$$;
\set probe 'DELETE FROM flags f USING guesses g WHERE is_flagged AND f.day = g.day'
SET enable_indexscan = off;
SET enable_bitmapscan = off;
SET ROLE regress_dpp_guest;
SELECT pg_temp.reads_passes(:'probe'), pg_temp.reads_passes('TABLE totals');
RESET ROLE;
ALTER VIEW flags RESET (security_barrier);
ALTER VIEW totals RESET (security_barrier);
SET ROLE regress_dpp_guest;
SELECT pg_temp.reads_passes(:'probe'), pg_temp.reads_passes('TABLE totals');
RESET ROLE;
RESET enable_indexscan;
RESET enable_bitmapscan;
DROP VIEW flags, totals;

-- PostgreSQL 18 merges such a subquery's table with the user's own entry, which is not read as the view's owner.
CREATE TABLE cases (id int PRIMARY KEY, secret int);
INSERT INTO cases SELECT i, i % 100 FROM generate_series(1, 2000) i;
CREATE TABLE suspects AS SELECT 1 AS id, 2 AS guess;
ANALYZE cases, suspects;
CREATE VIEW flags WITH (security_barrier) AS
SELECT id, EXISTS (SELECT FROM cases c WHERE c.id = s.id AND secret = guess) AS is_flagged FROM suspects s;
GRANT ALL ON flags TO regress_dpp_guest;
GRANT SELECT (id) ON cases TO regress_dpp_guest;
CREATE FUNCTION pg_temp.tests_secret(query text) RETURNS boolean LANGUAGE sql AS $$
    SELECT jsonb_path_exists(plan_of(query), 'strict $.** ? (@.Condition like_regex "secret")')
$$;
\set probe 'DELETE FROM flags f USING (SELECT id FROM cases) c WHERE is_flagged AND f.id = c.id'
SET enable_nestloop = off;
SET enable_mergejoin = off;
SET ROLE regress_dpp_guest;
SELECT pg_temp.tests_secret(:'probe');
RESET ROLE;
ALTER VIEW flags RESET (security_barrier);
SET ROLE regress_dpp_guest;
SELECT pg_temp.tests_secret(:'probe');
RESET ROLE;
RESET enable_nestloop;
RESET enable_mergejoin;
DROP VIEW flags;
DROP TABLE cases, suspects;
DROP TABLE rota;

-- A second run cannot apply a condition on the whole row to a partition whose columns lie in another order.
CREATE TABLE visits (day date, tenant int) PARTITION BY LIST (tenant);
CREATE TABLE visits_1 (tenant int, day date);
ALTER TABLE visits ATTACH PARTITION visits_1 FOR VALUES IN (1);
ALTER TABLE visits ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON visits USING (tenant < 5);
INSERT INTO visits VALUES ('2024-03-03', 1);
ANALYZE visits;
GRANT SELECT ON visits TO regress_dpp_guest;
SET ROLE regress_dpp_guest;
SELECT compare($$SELECT id FROM sales WHERE day = '2024-01-01' OR day IN (SELECT day FROM visits v WHERE v IS NOT NULL)$$, 'scanned producers');
RESET ROLE;

-- A second run leaves out a condition that reads another table through LATERAL.
CREATE TABLE limits AS SELECT date '2024-12-31' AS last_day;
GRANT SELECT ON limits TO regress_dpp_guest;
ANALYZE limits;
SET ROLE regress_dpp_guest;
SELECT compare($$SELECT id FROM sales WHERE day = '2024-01-01' OR day IN (
    SELECT p.day FROM limits, LATERAL (SELECT day, last_day, 1 AS n FROM passes UNION ALL SELECT day, last_day, 2 FROM passes) p
    WHERE n = 1 AND p.day < p.last_day)$$, 'producers');
RESET ROLE;

-- No part of a view's group is made, for a false hint to return or for a count to tell of.
CREATE TABLE drafts (id int, version int, words int) PARTITION BY RANGE (id, version);
CREATE TABLE drafts_1 PARTITION OF drafts FOR VALUES FROM (0, 0) TO (5, 2);
CREATE TABLE drafts_2 PARTITION OF drafts FOR VALUES FROM (5, 2) TO (6, MINVALUE);
INSERT INTO drafts VALUES (1, 1, 10), (5, 1, 77), (5, 2, 1000);
CREATE VIEW latest WITH (security_barrier) AS SELECT DISTINCT ON (id) id, words FROM drafts ORDER BY id, version DESC;
CREATE VIEW totals WITH (security_barrier) AS SELECT id, sum(words) AS words FROM drafts GROUP BY id;
CREATE TABLE asked AS SELECT 1 AS id;
ANALYZE drafts, asked;
SELECT * FROM latest WHERE dpp.optional(id = 1);
SELECT * FROM totals WHERE dpp.optional(id = 1);
SELECT guess, (SELECT sum((n -> 'Actual Rows')::numeric)::int
               FROM having_key(plan_of('SELECT * FROM asked LEFT JOIN totals t ON t.id = asked.id AND words = ' || guess), 'Group Key') n)
FROM unnest('{77, 78}'::int[]) guess;

-- Nor does a hint pick rows by a masked column, however the view is reached.
CREATE VIEW masked WITH (security_barrier) AS SELECT CASE WHEN words < 0 THEN id END AS id, words FROM drafts;
CREATE FUNCTION pg_temp.inlined() RETURNS SETOF masked LANGUAGE sql STABLE AS 'TABLE masked';
SELECT count(*) FROM pg_temp.inlined() WHERE dpp.optional(id = 1);
UPDATE masked SET words = words WHERE dpp.optional(id = 1) RETURNING words;

-- The size of a filter inside a view is not shown, nor that of one outside it.
CREATE VIEW joined WITH (security_barrier) AS SELECT id, words FROM drafts JOIN asked USING (id);
SELECT fact(plan, 'partitions'), (SELECT max((c -> 'Filter Size')::int) FROM having_key(plan, 'Filter Size') c) FROM unnest(ARRAY['TABLE joined', 'SELECT words FROM joined JOIN asked USING (id)']) query, plan_of(query) plan;
DROP FUNCTION pg_temp.inlined;
DROP VIEW latest, totals, masked, joined;
DROP TABLE limits, drafts, asked;

-- A policy's subquery gets the values of hidden rows.  The same subquery in the query itself is filtered.
CREATE TABLE bands (low int, who name) PARTITION BY RANGE (low);
CALL range_partitions('bands', '{0, 1000, 2000, 3000}'::int[]);
INSERT INTO bands SELECT generate_series(0, 2999), 'other';
CREATE TABLE wages AS SELECT 234 AS wage;
ANALYZE bands, wages;
ALTER TABLE wages ENABLE ROW LEVEL SECURITY;
CREATE POLICY by_band ON wages USING ((SELECT count(*) FROM bands WHERE low / 10 >= wage AND who = current_user) > 0);
GRANT SELECT ON bands, wages TO regress_dpp_guest;
SELECT fact(plan_of('SELECT (SELECT count(*) FROM bands WHERE low / 10 >= wage) FROM wages'), 'partitions');
SET ROLE regress_dpp_guest;
SELECT fact(plan_of('TABLE wages'), 'partitions');
RESET ROLE;

-- So does its copy among the checks of a write, and a view's subquery that has the user's own rights.
ALTER POLICY by_band ON wages USING (true) WITH CHECK ((SELECT count(*) FROM bands WHERE low / 10 >= wage) > 0);
CREATE VIEW my_bands WITH (security_invoker) AS TABLE bands;
CREATE VIEW graded WITH (security_barrier) AS SELECT (SELECT count(*) FROM my_bands WHERE low / 10 = wage) FROM wages UNION ALL SELECT 0;
GRANT UPDATE ON wages TO regress_dpp_guest;
GRANT SELECT ON my_bands, graded TO regress_dpp_guest;
CREATE INDEX ON bands USING brin (low) WITH (pages_per_range = 1);
SET ROLE regress_dpp_guest;
SELECT fact(plan_of('UPDATE wages SET wage = wage'), 'partitions');
SELECT fact(plan_of('TABLE graded'), 'blocks');
RESET ROLE;

-- How many partitions the best row takes would tell where it lies.
CREATE INDEX ON bands (who, low);
CREATE VIEW lowest WITH (security_barrier) AS SELECT FROM wages WHERE (SELECT low FROM bands WHERE low % 1000 > wage ORDER BY low LIMIT 1) < 0;
CREATE VIEW least WITH (security_barrier) AS SELECT FROM wages WHERE (SELECT low / 2 FROM bands WHERE who = 'other' ORDER BY low / 2 LIMIT 1) < 0;
CREATE INDEX ON bands ((low / 2));
ALTER POLICY by_band ON wages USING ((SELECT low / 2 FROM bands WHERE low <> wage ORDER BY low / 2 LIMIT 1) < 0);
GRANT SELECT ON lowest, least TO regress_dpp_guest;
SET ROLE regress_dpp_guest;
SELECT fact(plan_of(query), 'scanned')
FROM unnest(ARRAY['SELECT low / 2 FROM bands ORDER BY low / 2 LIMIT 1', 'TABLE lowest', 'TABLE least', 'TABLE wages']) query;
RESET ROLE;
DROP VIEW graded, my_bands, lowest, least;
DROP TABLE wages, bands;

-- A virtual column that is granted by itself masks another.  Before 18 there are only stored ones.
SELECT CASE WHEN current_setting('server_version_num')::int < 180000 THEN 'STORED' ELSE 'VIRTUAL' END AS kind \gset
CREATE TABLE fees (fee int, is_public boolean, shown int GENERATED ALWAYS AS (CASE WHEN is_public THEN fee END) :kind);
INSERT INTO fees SELECT CASE n WHEN 5000 THEN 73219 ELSE n % 100 END, n <> 5000 FROM generate_series(1, 60000) n;
CREATE INDEX ON fees (fee);
ANALYZE fees;
GRANT SELECT (shown) ON fees TO regress_dpp_guest;
SET ROLE regress_dpp_guest;
SELECT count(DISTINCT jsonb_path_query_array(plan_of('SELECT FROM fees WHERE shown = ' || guess), '$.**."Rows Tested"'))
FROM unnest(ARRAY[73219, 73220]) guess;
RESET ROLE;
DROP TABLE fees;
CREATE TABLE fees (fee int, is_public boolean, shown int GENERATED ALWAYS AS (CASE WHEN is_public THEN fee END) :kind) PARTITION BY RANGE (fee);
CALL range_partitions('fees', '{0, 1000, 100000}'::int[]);
INSERT INTO fees VALUES (5, false), (73219, false);
GRANT SELECT (shown) ON fees TO regress_dpp_guest;
SET ROLE regress_dpp_guest;
SELECT count(*) <> 1 AS tells_nothing FROM fees WHERE dpp.optional(shown > 2000);
RESET ROLE;
DROP TABLE fees;

-- A write has the view's columns in its own conditions.  The salary must not be tested without its guard.
CREATE FUNCTION is_open(team text) RETURNS boolean STABLE COST 1 LANGUAGE plpgsql AS $$BEGIN RETURN team = 'open'; END$$;
CREATE TABLE crew (id int PRIMARY KEY, team text, salary int, note text);
INSERT INTO crew VALUES (7, 'closed', 200000), (8, 'closed', 1000);
CREATE VIEW open_crew WITH (security_barrier) AS SELECT id, note, is_open(team) AND salary > 100000 AS is_rich FROM crew;
ANALYZE crew;
GRANT SELECT, UPDATE (note) ON open_crew TO regress_dpp_guest;
SET ROLE regress_dpp_guest;
SELECT count(DISTINCT fact(plan_of(format(statement, guess)), 'partitions')) = 1 AS tells_nothing
FROM unnest(ARRAY[
    $$UPDATE open_crew SET note = (SELECT count(*) FROM sales WHERE is_rich AND day = '2024-05-05' OR day = '2024-01-01') WHERE id = %s$$,
    $$UPDATE open_crew c SET note = '' FROM sales WHERE (is_rich AND day = date '2024-05-05' + c.id OR day = date '2024-01-01' + c.id) AND c.id = %s$$
]) statement, unnest(ARRAY[7, 8]) guess GROUP BY statement;
RESET ROLE;

-- A view that is only read has the user's conditions pushed into it.
CREATE VIEW crew_sales WITH (security_barrier) AS
SELECT crew.id, day, date '2024-01-01' + crew.id AS own_day, CASE WHEN amount < 0 THEN salary END AS shown FROM crew JOIN sales ON shop = crew.id;
GRANT SELECT ON crew_sales TO regress_dpp_guest;
SET ROLE regress_dpp_guest;
SELECT count(DISTINCT fact(plan_of($$SELECT count(*) FROM crew_sales WHERE id = 7 AND (day = own_day OR day = '2024-05-05' AND shown > $$ || guess || ')'), 'partitions')) = 1 AS tells_nothing
FROM unnest(ARRAY[199999, 200000]) guess;
RESET ROLE;

-- The key of a view's own join prunes, but not together with the user's condition.
CREATE VIEW paydays WITH (security_barrier) AS
SELECT crew.id, CASE WHEN amount < 0 THEN day END AS shown FROM crew JOIN sales ON day = date '2024-05-05' + salary / 100000;
GRANT SELECT ON paydays TO regress_dpp_guest;
SET ROLE regress_dpp_guest;
SELECT fact(plan_of(format('SELECT count(*) FROM paydays WHERE id = 7 AND shown > %L', guess)), 'partitions')
FROM unnest('{2024-05-06, 2024-05-07}'::date[]) guess;
RESET ROLE;
DROP VIEW paydays;

-- The view's last partition can end up in the user's own Append.
CREATE VIEW flagged_sales WITH (security_barrier) AS
SELECT id, day, CASE WHEN amount < 0 THEN day IN (SELECT date '2024-05-05' + salary / 100000 FROM crew WHERE id = 7) END AS is_flagged FROM sales;
GRANT SELECT ON flagged_sales TO regress_dpp_guest;
SET ROLE regress_dpp_guest;
SELECT count(DISTINCT fact(plan_of(format($$SELECT month, day, holiday FROM calendar UNION ALL SELECT * FROM flagged_sales
    WHERE day BETWEEN '2024-05-01' AND '2024-05-30' AND (day = '2024-01-01' OR is_flagged AND day > %L)$$, guess)), 'partitions')) = 1 AS tells_nothing
FROM unnest('{2024-05-06, 2024-05-07}'::date[]) guess;
RESET ROLE;
DROP VIEW flagged_sales;

-- An INSERT does not scan its target, whose columns its subqueries can read all the same.
SELECT CASE WHEN :'kind' ~* 'virtual' THEN 'team IS JSON' ELSE 'false' END AS guard \gset
ALTER TABLE crew ADD is_rich boolean GENERATED ALWAYS AS (:guard AND salary > 100000) :kind;
GRANT SELECT (id, is_rich), INSERT (id), UPDATE (note) ON crew TO regress_dpp_guest;
SET ROLE regress_dpp_guest;
SELECT count(DISTINCT fact(plan_of(format($$INSERT INTO crew (id) VALUES (%s) ON CONFLICT (id) DO UPDATE
    SET note = (SELECT count(*) FROM sales WHERE crew.is_rich AND day = '2024-05-05' OR day = '2024-01-01')$$, guess)), 'partitions')) = 1 AS tells_nothing
FROM unnest(ARRAY[7, 8]) guess;
RESET ROLE;
DROP VIEW open_crew, crew_sales;
DROP TABLE crew;
DROP FUNCTION is_open;

DROP VIEW my_passes, managers_passes;
DROP TABLE passes, guesses, visits;
DROP FUNCTION is_mine, watch, tells_nothing;
DROP ROLE regress_dpp_guest;
