-- Parts of a plan that can fail although no expression of theirs shows it.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET enable_nestloop = off;
SET enable_mergejoin = off;

CREATE TABLE probes (k int, v int) PARTITION BY RANGE (k);
CREATE TABLE probes_1 PARTITION OF probes FOR VALUES FROM (0) TO (10) WITH (parallel_workers = 0);
CREATE TABLE probes_2 PARTITION OF probes FOR VALUES FROM (10) TO (20) WITH (parallel_workers = 0);
INSERT INTO probes SELECT i % 20, i FROM generate_series(1, 40000) i;
ANALYZE probes;

-- The probe side is empty, so the other may not start.
CREATE FUNCTION pg_temp.joined(side text, output text DEFAULT '*') RETURNS text LANGUAGE sql
RETURN compare(format('SELECT count(%s) FROM probes JOIN (%s) side USING (k) WHERE v %% 2 + v %% 3 > 7', output, side), 'Hash_Join');

-- A user's function finds a frame's end.
BEGIN;
CREATE FUNCTION within(val date, base date, days int, sub bool, less bool) RETURNS bool LANGUAGE sql IMMUTABLE RETURN val <= base + days;
ALTER OPERATOR FAMILY datetime_ops USING btree ADD FUNCTION 3 (date, int) within(date, date, int, bool, bool);
CREATE TABLE ends AS SELECT * FROM (VALUES (1, date '2020-01-01'), (2, '5874897-12-31')) v (k, day);
ANALYZE ends;
SELECT pg_temp.joined('SELECT k, count(*) OVER (ORDER BY day RANGE BETWEEN CURRENT ROW AND 7 FOLLOWING) AS n FROM ends', 'n');
ROLLBACK;

-- From 18 on a B-tree scan skips through a column that no condition names.
BEGIN;
CREATE TYPE documented AS (id int, document json);
CREATE TABLE papers AS SELECT (n, '{}')::documented AS paper, n AS x, n % 20 AS k FROM generate_series(1, 50) n;
CREATE INDEX ON papers (paper, x);
ANALYZE papers;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SELECT pg_temp.joined('SELECT k FROM papers WHERE x = 3');
ROLLBACK;

-- A row has too many columns.
BEGIN;
DO $$ BEGIN
    FOR side IN 1 .. 2 LOOP
        EXECUTE format('CREATE TABLE wide_%s AS SELECT %s', side,
                       (SELECT string_agg(format('1 AS c%s_%s', side, n), ', ') FROM generate_series(1, 900) n));
    END LOOP;
END $$;
ANALYZE wide_1, wide_2;
SELECT pg_temp.joined('SELECT c1_1 AS k, w FROM (wide_1 JOIN wide_2 ON c1_1 = c2_1) w OFFSET 0', 'w');
SELECT pg_temp.joined(format('SELECT c1_1 AS k, count(c1_2 ORDER BY %s) AS n FROM wide_1 GROUP BY 1', string_agg('c1_2 # ' || n, ', ')), 'n')
FROM generate_series(1, 1700) n;
ROLLBACK;

-- VALUES checks the right to call a function when it comes to the row.
BEGIN;
CREATE ROLE regress_dpp_clockless;
GRANT SELECT ON probes TO regress_dpp_clockless;
REVOKE EXECUTE ON FUNCTION now() FROM PUBLIC;
SET LOCAL ROLE regress_dpp_clockless;
SELECT count(at) FROM probes JOIN (VALUES (1, now()), (2, now())) side (k, at) USING (k) WHERE v % 2 + v % 3 > 7;
ROLLBACK;

-- Samoa had no 30 December 2011, so a merge join meets that day and the next as one.  Money has no hash.
BEGIN;
SET LOCAL TimeZone = 'Pacific/Apia';
SET LOCAL enable_mergejoin = on;
CREATE TABLE paid AS SELECT timestamptz '2011-12-31' AS at, 5::money AS amount, 1 AS k;
CREATE TABLE due AS SELECT * FROM (VALUES (date '2011-12-30', 5::money), ('2011-12-31', 1::money)) v (day, amount);
ANALYZE paid, due;
SELECT pg_temp.joined('SELECT k FROM paid JOIN due ON at = day AND paid.amount = due.amount OFFSET 0');
ROLLBACK;

-- A Gather reads every variable of its statement.
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL enable_parallel_append = off;
SET LOCAL plan_cache_mode = force_generic_plan;
CREATE TABLE gathered WITH (parallel_workers = 2) AS SELECT n % 20 AS k, n AS x FROM generate_series(1, 3000) n;
ANALYZE gathered;
CREATE FUNCTION pg_temp.twice() RETURNS SETOF int LANGUAGE plpgsql AS $$
DECLARE
    r record;
BEGIN
    FOR i IN 1 .. 2 LOOP
        EXECUTE format('SELECT 1 AS field_%s', i) INTO r;
        RETURN QUERY SELECT v # r.field_1 FROM probes JOIN (SELECT k FROM gathered WHERE x = 3 OFFSET 0) side USING (k) WHERE v % 2 + v % 3 > 7;
        RETURN QUERY SELECT v FROM (SELECT *, r.field_1 AS unused FROM probes) p
            JOIN (SELECT k FROM gathered WHERE x = 3 OFFSET 0) side USING (k) WHERE v % 2 + v % 3 > 7;
    END LOOP;
END $$;
SELECT count(*) FROM pg_temp.twice();
ROLLBACK;

-- A second run reads a field in one partition's index, though a partial index has spared another that.
BEGIN;
SET LOCAL plan_cache_mode = force_generic_plan;
SET LOCAL enable_bitmapscan = off;
SET LOCAL enable_hashjoin = off;
CREATE TABLE marks (part int, grade int, day date) PARTITION BY LIST (part);
CALL list_partitions('marks', '{1, 2}'::int[]);
INSERT INTO marks SELECT 1, CASE n % 400 WHEN 0 THEN 1 ELSE 2 END, '2024-01-01' FROM generate_series(1, 20000) n;
INSERT INTO marks SELECT 2, n, '2024-01-01' FROM generate_series(1, 5000) n;
CREATE INDEX ON marks_1 (part) WHERE grade = 1;
CREATE INDEX ON marks_2 (grade);
ANALYZE marks;
CREATE FUNCTION pg_temp.marked(field text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    r record;
BEGIN
    EXECUTE format('SELECT 1 AS %I', field) INTO r;
    RETURN count(*) FROM sales WHERE amount < 0 AND (day = '2024-02-02' OR day IN (SELECT day FROM marks WHERE grade = 1 AND grade IN (1, r.x)));
END $$;
SELECT pg_temp.marked('x'), pg_temp.marked('y');
ROLLBACK;

-- An Append prunes by a condition that a partial index has spared its children.
BEGIN;
CREATE TABLE tickets (desk int, k int, is_open bool) PARTITION BY LIST (desk);
CREATE TABLE tickets_1 PARTITION OF tickets FOR VALUES IN (1);
CREATE TABLE tickets_2 PARTITION OF tickets FOR VALUES IN (2);
INSERT INTO tickets SELECT 1 + n % 2, n % 5, n < 10 FROM generate_series(1, 5000) n;
CREATE INDEX ON tickets (k) WHERE is_open;
ANALYZE tickets;
SELECT pg_temp.joined('SELECT k FROM tickets WHERE is_open AND (is_open OR desk = 1 / (SELECT min(k) FROM probes))');
ROLLBACK;

-- It prunes by the function of the key's operator class, which may be a user's.
BEGIN;
CREATE FUNCTION fussy(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE RETURN btint4cmp(a + 0 / a, b + 0 / b);
CREATE OPERATOR CLASS fussy_ops FOR TYPE int USING btree AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 fussy(int, int);
CREATE TABLE counters (desk int, k int) PARTITION BY LIST (desk fussy_ops);
CALL list_partitions('counters', '{1, 2}'::int[]);
INSERT INTO counters VALUES (1, 1), (2, 2);
ANALYZE counters;
SELECT pg_temp.joined('SELECT k FROM counters WHERE desk = (SELECT 0)');
ROLLBACK;

-- The built-in comparison of an array key calls that of the elements.
BEGIN;
CREATE FUNCTION by_area(a box, b box) RETURNS int LANGUAGE sql IMMUTABLE RETURN sign(area(a) / area(b) - 1);
CREATE OPERATOR CLASS area_ops DEFAULT FOR TYPE box USING btree AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 by_area(box, box);
CREATE TABLE farms (plots box[], k int, is_sold bool) PARTITION BY LIST (plots);
CREATE TABLE farms_1 PARTITION OF farms FOR VALUES IN ('{(1,1),(0,0)}');
CREATE TABLE farms_2 PARTITION OF farms DEFAULT;
INSERT INTO farms SELECT ARRAY[box(point(0, 0), point(1 + n % 2, 1))], n % 5, n < 10 FROM generate_series(1, 5000) n;
CREATE INDEX ON farms (k) WHERE is_sold;
ANALYZE farms (k, is_sold);
SELECT pg_temp.joined($$SELECT k FROM farms WHERE is_sold AND (is_sold OR plots = (SELECT '{(0,0),(0,0)}'::box[]))$$);
ROLLBACK;

-- A user has put a hash function into a built-in family.
BEGIN;
CREATE FUNCTION hash_cash(amount money) RETURNS int LANGUAGE sql IMMUTABLE RETURN 1 / amount::numeric::int;
ALTER OPERATOR FAMILY integer_ops USING hash ADD OPERATOR 1 = (money, money), FUNCTION 1 hash_cash(money);
CREATE TABLE fees AS SELECT n AS k, n::money AS fee FROM generate_series(0, 1) n;
ANALYZE fees (k);
SELECT pg_temp.joined($$SELECT k FROM fees WHERE fee = ANY ('{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}')$$);
ROLLBACK;

-- Or a type's default class.
BEGIN;
CREATE FUNCTION by_area(a box, b box) RETURNS int LANGUAGE sql IMMUTABLE RETURN sign(area(a) / area(b) - 1);
CREATE OPERATOR CLASS area_ops DEFAULT FOR TYPE box USING btree FAMILY integer_ops AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 by_area(box, box);
CREATE TABLE plots AS SELECT 1 AS k, box '(0,0),(0,0)' AS plot;
ANALYZE plots (k);
SELECT pg_temp.joined('SELECT k FROM plots WHERE greatest(plot, plot) IS NOT NULL');
ROLLBACK;

-- A user has given json an order.  greatest() and DISTINCT call its comparison, and WITH TIES its equality.
BEGIN;
CREATE FUNCTION json_order(a json, b json) RETURNS int LANGUAGE sql IMMUTABLE RETURN jsonb_cmp(a::jsonb, b::jsonb);
CREATE FUNCTION json_less(a json, b json) RETURNS bool LANGUAGE sql IMMUTABLE RETURN json_order(a, b) < 0;
CREATE FUNCTION json_equal(a json, b json) RETURNS bool LANGUAGE sql IMMUTABLE RETURN a::text::int = b::text::int;
CREATE OPERATOR < (LEFTARG = json, RIGHTARG = json, FUNCTION = json_less);
CREATE OPERATOR = (LEFTARG = json, RIGHTARG = json, FUNCTION = json_equal);
CREATE OPERATOR CLASS json_ops DEFAULT FOR TYPE json USING btree AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 json_order(json, json);
CREATE TABLE memos AS SELECT 1 AS k, memo FROM unnest(ARRAY['"a"', '"\u0000"']::json[]) memo;
CREATE TABLE scores AS SELECT n % 20 AS k, ARRAY[to_json(n + 0.5)] AS score FROM generate_series(1, 200) n;
CREATE INDEX ON scores (score);
ANALYZE memos (k), scores (k);
SELECT pg_temp.joined($$SELECT k FROM memos WHERE greatest(memo, '1') IS NOT NULL$$);

-- From 16 on a Sort prepares the input of one aggregate.  The other sorts for itself.
SELECT pg_temp.joined('SELECT k, count(DISTINCT k % 2) # count(DISTINCT memo) AS n FROM memos GROUP BY k', 'n');
SET LOCAL enable_sort = off;
SELECT pg_temp.joined('SELECT k FROM scores ORDER BY score FETCH FIRST 2 ROWS WITH TIES');
ROLLBACK;

-- A merge join calls the function of its operator's family, though its sorts call built-in ones.
BEGIN;
SET LOCAL enable_mergejoin = on;
CREATE OPERATOR =# (FUNCTION = int4eq, LEFTARG = int, RIGHTARG = int, COMMUTATOR = =#, RESTRICT = eqsel, JOIN = eqjoinsel, MERGES);
CREATE FUNCTION fussy(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE RETURN btint4cmp(a + 0 / a, b + 0 / b);
CREATE OPERATOR CLASS fussy_ops FOR TYPE int USING btree AS OPERATOR 1 <, OPERATOR 3 =#, FUNCTION 1 fussy(int, int);
CREATE TABLE seats AS SELECT n AS k, n AS seat FROM generate_series(0, 2) n;
ANALYZE seats;
SELECT pg_temp.joined('SELECT a.k FROM seats a JOIN seats b ON a.seat =# b.seat OFFSET 0');
ROLLBACK;

-- An index scan takes a comparison of two types from its family.
BEGIN;
CREATE FUNCTION refuse(a text, b name) RETURNS int LANGUAGE sql IMMUTABLE RETURN 1 / (length(a) - length(a));
ALTER OPERATOR FAMILY text_pattern_ops USING btree ADD OPERATOR 3 = (text, name), FUNCTION 1 refuse(text, name);
CREATE TABLE words AS SELECT n % 20 AS k, n::text AS word FROM generate_series(1, 5000) n;
CREATE INDEX ON words (word text_pattern_ops);
ANALYZE words;
SELECT pg_temp.joined($$SELECT k FROM words WHERE word = '7'::name COLLATE "default"$$);
ROLLBACK;

-- Sorting by an operator calls the function of its first family, which is not the partition key's.
BEGIN;
CREATE OPERATOR <# (FUNCTION = int4lt, LEFTARG = int, RIGHTARG = int);
CREATE FUNCTION fussy(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE RETURN btint4cmp(a + 0 / a, b + 0 / b);
CREATE OPERATOR CLASS fussy_ops FOR TYPE int USING btree AS OPERATOR 1 <#, OPERATOR 3 =, FUNCTION 1 fussy(int, int);
CREATE OPERATOR CLASS plain_ops FOR TYPE int USING btree AS
    OPERATOR 1 <#, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 btint4cmp(int, int);
CREATE TABLE ranks (k int) PARTITION BY RANGE (k plain_ops);
CALL range_partitions('ranks', '{0, 10, 20}'::int[]);
INSERT INTO ranks SELECT k FROM probes;
CREATE TABLE one_rank AS SELECT 1 AS k;
ANALYZE ranks, one_rank;
SELECT count(*) FROM ranks JOIN one_rank USING (k);
ROLLBACK;

-- An empty hash table spares only the first run its probe side.  A Memoize makes no later run for that key.
BEGIN;
SET LOCAL enable_nestloop = on;
CREATE TABLE calls (x int, divisor int) PARTITION BY LIST (x);
CREATE TABLE calls_1 PARTITION OF calls FOR VALUES IN (1);
CREATE TABLE calls_2 PARTITION OF calls FOR VALUES IN (2);
INSERT INTO calls SELECT 1 + n / 1000, n / 1000 FROM generate_series(0, 1999) n UNION ALL SELECT 2, 0;
CREATE TABLE keys AS SELECT generate_series(1, 5000) AS k;
CREATE TABLE emptied AS SELECT generate_series(1, 20) AS k;
ANALYZE calls, keys, emptied;
DELETE FROM emptied;
SELECT compare($$WITH c AS MATERIALIZED (
                     SELECT x, n FROM calls, LATERAL (
                         SELECT count(*) AS n FROM (SELECT k FROM keys WHERE k / divisor > 0 ORDER BY k DESC LIMIT 4000) p JOIN emptied USING (k)) l)
                 SELECT count(*), sum(n) FROM c WHERE x = 2$$, 'Memoize');
ROLLBACK;

-- A loop rescans its stored side before the first row.  That must not compute an index's key.
BEGIN;
SET LOCAL enable_nestloop = on;
SET LOCAL plan_cache_mode = force_generic_plan;
CREATE TABLE spans AS SELECT n / 3 AS id, n % 20 AS low, n % 20 + 1 AS high FROM generate_series(1, 9000) n;
CREATE INDEX ON spans (id);
ANALYZE spans;
PREPARE spanned(int) AS
SELECT count(*) FROM probes JOIN (SELECT * FROM spans WHERE $1 <> 0 AND id = 100 / $1 UNION ALL SELECT * FROM spans WHERE id = 7) s
                            ON k BETWEEN low AND high;
SELECT fact(plan_of('EXECUTE spanned(5)'), 'producers');
EXECUTE spanned(0);
ROLLBACK;

-- A frame would read ahead to a date that no timestamp can hold.
BEGIN;
CREATE TABLE diary (day date) PARTITION BY RANGE (day);
CALL range_partitions('diary', '{2020-01-01, 2020-02-01, 2020-03-01, 300001-01-01}'::date[]);
INSERT INTO diary SELECT first + n % 5 FROM unnest('{2020-01-01, 2020-02-01}'::date[]) first, generate_series(1, 5000) n UNION ALL SELECT '300000-01-01';
CREATE INDEX ON diary (day);
ANALYZE diary;
SET LOCAL pg_dpp.force = on;
SET LOCAL enable_sort = off;
SELECT compare($$SELECT * FROM (SELECT day, count(*) OVER (ORDER BY day RANGE BETWEEN CURRENT ROW AND '1 day' FOLLOWING) FROM diary) d
                 WHERE day = '2020-01-05' LIMIT 1$$, 'scanned');
ROLLBACK;

-- A bound that precedes by a negative year can pass the last row too, so it needs whole partitions.
SET pg_dpp.force = on;
SELECT count(*) AS gates
FROM unnest(ARRAY['1 year', '-1 year 360 days']) span, having_key(plan_of(format(
    $$SELECT sum(n) FROM (SELECT shop, count(*) OVER (PARTITION BY shop ORDER BY day RANGE BETWEEN UNBOUNDED PRECEDING AND %L PRECEDING) AS n
                          FROM sales) s JOIN shops USING (shop) WHERE region = 2$$, span)), 'Gate');
RESET pg_dpp.force;

-- A row at the end of time passes a period's filter without the rows before it.
BEGIN;
CREATE TABLE hours (at timestamp) PARTITION BY RANGE (at);
CALL range_partitions('hours', '{2019-01-01, 2020-01-01, 2021-01-01}'::timestamp[]);
CREATE TABLE later_hours PARTITION OF hours DEFAULT;
INSERT INTO hours SELECT timestamp '2019-01-01' + n * interval '1 hour' FROM generate_series(0, 17000) n UNION ALL SELECT 'infinity';
ANALYZE hours;
SELECT count(share) FROM (SELECT at, 1 / (count(*) OVER (ORDER BY at RANGE BETWEEN UNBOUNDED PRECEDING AND '0' FOLLOWING) -
                                          CASE at WHEN 'infinity' THEN 8761 ELSE 0 END) AS share FROM hours) h
WHERE at < '2020-01-01';
ROLLBACK;

-- A sort for a LIMIT compares few ties.  With fewer rows, or in another order, it would compare others.
BEGIN;
CREATE TABLE notes (k int, id int, note json) PARTITION BY RANGE (k);
CREATE TABLE notes_1 PARTITION OF notes FOR VALUES FROM (0) TO (10);
CREATE TABLE notes_2 PARTITION OF notes FOR VALUES FROM (10) TO (MAXVALUE);
INSERT INTO notes SELECT k, 0, json '1' FROM unnest('{1, 2, 3, 9, 9}'::int[]) k UNION ALL SELECT 10 + i * 7919 % 30000, 100 + i, '1' FROM generate_series(1, 30000) i;
ANALYZE notes;
SELECT k FROM notes ORDER BY k, ROW(note) LIMIT 3;
INSERT INTO notes SELECT 5, i, '1' FROM generate_series(1, 50) i;
CREATE TABLE fives AS SELECT 5 AS k;
ANALYZE fives;
SELECT compare(format('SELECT id FROM (SELECT * FROM notes ORDER BY k) n JOIN fives USING (k) ORDER BY id, %s LIMIT 1', key), 'producers')
FROM unnest(ARRAY['ROW(to_json(id))', 'k + id']) key;
ROLLBACK;

-- A gate is compiled at the first fetch, by a role that may not call its function.
BEGIN;
SET LOCAL pg_dpp.force = on;
SET LOCAL pg_dpp.disabled_techniques = 'second_runs';
CREATE TABLE parts AS SELECT i / 20 AS a, 'x' || i / 20 AS code, 1 + i % 3 AS b FROM generate_series(1, 20000) i;
CREATE TABLE codes AS SELECT unnest('{7, none}'::text[]) AS code;
CREATE INDEX ON parts USING brin (code);
ANALYZE parts, codes;
\set ratios 'SELECT * FROM (SELECT code, sum(a) / sum(b) FROM parts GROUP BY code) p JOIN codes c ON ltrim(p.code, ''x'') = c.code'
SELECT count(*) AS gates FROM having_key(plan_of(:'ratios'), 'Gate');
CREATE ROLE regress_dpp_fetcher;
REVOKE EXECUTE ON FUNCTION ltrim(text, text) FROM PUBLIC;
DECLARE ratios NO SCROLL CURSOR FOR :ratios;
SET LOCAL ROLE regress_dpp_fetcher;
FETCH ALL ratios;
RESET ROLE;

-- The same goes for the count of a LIMIT.
SET LOCAL plan_cache_mode = force_generic_plan;
CREATE INDEX ON probes (v);
CREATE FUNCTION pg_temp.open_first(count int) RETURNS refcursor LANGUAGE plpgsql AS $$
DECLARE
    firsts refcursor := 'firsts';
BEGIN
    OPEN firsts NO SCROLL FOR SELECT v FROM probes WHERE k + 0 IN (1, 2) ORDER BY v LIMIT abs(count);
    RETURN firsts;
END $$;
REVOKE EXECUTE ON FUNCTION abs(int) FROM PUBLIC;
SELECT pg_temp.open_first(2);
SET LOCAL ROLE regress_dpp_fetcher;
FETCH ALL firsts;
ROLLBACK;

DROP TABLE probes;
