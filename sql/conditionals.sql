-- The rewriter: conditionals and comparisons.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;

-- Five partitions: 0 to 9, 10 to 19, 20 to 29, 30 to 39, and the DEFAULT one, for NULL and all other values.
CREATE TABLE t (k int, other int) PARTITION BY RANGE (k);
CALL range_partitions('t', ARRAY[0, 10, 20, 30, 40]);
CREATE TABLE t_default PARTITION OF t DEFAULT;
INSERT INTO t SELECT nullif(i % 41, 40), i % 2 FROM generate_series(0, 409) i;
ANALYZE t;

-- Names the partitions that are read.
CREATE FUNCTION pg_temp.reads(query text) RETURNS text LANGUAGE sql
RETURN compare(query, '') || ', reads ' || coalesce(
    (SELECT string_agg(DISTINCT substring(n ->> 'Relation Name' FROM '_(\w+)$'), ' ')
     FROM scans(plan_of(query)) n WHERE n -> 'Actual Loops' > '0'), 'nothing');
CREATE FUNCTION pg_temp.try(condition text) RETURNS text LANGUAGE sql
RETURN pg_temp.reads('SELECT * FROM t WHERE ' || condition);

-- A value that is known only at run time.
CREATE FUNCTION pg_temp.later(anyelement) RETURNS anyelement LANGUAGE plpgsql STABLE AS 'BEGIN RETURN $1; END';

-- CASE, as a predicate and as a label.
SELECT pg_temp.try($$CASE WHEN other = 0 THEN k = 5 ELSE k = 25 END$$);
SELECT pg_temp.try($$CASE WHEN k < 10 THEN false WHEN k < 20 THEN true END$$);
SELECT pg_temp.try($$CASE WHEN k < 10 THEN 'low' WHEN k < 30 THEN 'middle' ELSE 'high' END = 'middle'$$);
SELECT pg_temp.try($$CASE WHEN k < 10 THEN 'low' WHEN k < 30 THEN 'middle' ELSE 'high' END = 'high'$$);
SELECT pg_temp.try($$CASE k WHEN 5 THEN 'a' WHEN 15 THEN 'b' WHEN 25 THEN 'a' END = 'a'$$);
SELECT pg_temp.try($$CASE other WHEN 0 THEN k ELSE k + 10 END = 25$$);
SELECT pg_temp.try($$CASE WHEN k < 20 THEN 1 WHEN k < 10 THEN 2 END = 2$$);
SELECT pg_temp.try($$CASE WHEN k >= 0 THEN k END IS NULL$$);

-- COALESCE, NULLIF, GREATEST and LEAST.
SELECT pg_temp.try($$coalesce(k, 0) = 0$$);
SELECT pg_temp.try($$coalesce(k, 0) = 15$$);
SELECT pg_temp.try($$coalesce(NULL, k, other) = 15$$);
SELECT pg_temp.try($$coalesce(k BETWEEN 10 AND 19, false)$$);
SELECT pg_temp.try($$nullif(k, 15) = 16$$);
SELECT pg_temp.try($$nullif(k, 15) IS NULL$$);
SELECT pg_temp.try($$greatest(k, 12) = 25$$);
SELECT pg_temp.try($$greatest(k, 12) = 12$$);
SELECT pg_temp.try($$greatest(k, other) < 10$$);
SELECT pg_temp.try($$least(k, other + 30) >= 20$$);
SELECT pg_temp.try($$least(k, 35) = 15$$);
SELECT pg_temp.try($$least(k, 35) > 35$$);
SELECT pg_temp.try($$greatest(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, k, NULL, 18) + 0 = 25$$);

-- Tests of truth, and three-valued logic.
SELECT pg_temp.try($$(k = 15) IS TRUE$$);
SELECT pg_temp.try($$(k <> 15) IS FALSE$$);
SELECT pg_temp.try($$(k <> 15) IS NOT TRUE$$);
SELECT pg_temp.try($$(k = 15) IS NOT FALSE$$);
SELECT pg_temp.try($$(k = 15) IS UNKNOWN$$);
SELECT pg_temp.try($$CASE WHEN k BETWEEN 10 AND 19 THEN other = 0 END IS NOT UNKNOWN$$);
SELECT pg_temp.try($$(k + 1) IS NULL$$);
SELECT pg_temp.try($$k IS NOT DISTINCT FROM 15$$);
SELECT pg_temp.try($$k IS NOT DISTINCT FROM pg_temp.later(NULL::int)$$);
SELECT pg_temp.try($$(k < 30) IS DISTINCT FROM true$$);
SELECT pg_temp.try($$NOT (coalesce(k, 0) <> 15 AND coalesce(k, 0) <> 35)$$);
SELECT pg_temp.try($$NOT CASE WHEN k = 15 THEN false WHEN k = 25 THEN NULL ELSE true END$$);
SELECT pg_temp.try($$coalesce(k, 1) = 15 OR other = 1$$);

-- Lists, arrays, rows and ranges.
SELECT pg_temp.try($$coalesce(k, 1) IN (15, NULL, 35)$$);
SELECT pg_temp.try($$coalesce(k, 1) NOT IN (15, NULL)$$);
SELECT pg_temp.try($$(k IN (15, NULL)) IS NOT TRUE$$);
SELECT pg_temp.try($$k = ANY (ARRAY(SELECT shop FROM shops WHERE shop IN (5, 35)))$$);
SELECT pg_temp.try($$k = ANY ((SELECT '{5}'::int[]) || 25)$$);
SELECT pg_temp.try($$k = ANY (pg_temp.later('{}'::int[]))$$);
SELECT pg_temp.try($$k / 10 <> 1 AND k + 0 BETWEEN 0 AND 29$$);
SELECT pg_temp.try($$(k, other) > (29, 0)$$);
SELECT pg_temp.try($$(k, other) <= (10, 0)$$);
SELECT pg_temp.try($$k <@ pg_temp.later(int4range(10, 20))$$);
SELECT pg_temp.try($$pg_temp.later(int4range(10, 20, '(]')) @> k$$);
SELECT pg_temp.try($$k <@ pg_temp.later('empty'::int4range)$$);

-- HAVING and ON.
SELECT pg_temp.reads($$SELECT k, count(*) FROM t GROUP BY k HAVING coalesce(k, 0) = 15$$);
SELECT pg_temp.reads($$SELECT k FROM (VALUES (0), (1)) v (x) LEFT JOIN t ON other = x AND coalesce(k, 0) = 15$$);

-- Parameters that switch a condition off.
SET plan_cache_mode = force_generic_plan;
PREPARE optional (int) AS SELECT * FROM t WHERE $1 IS NULL OR k = $1;
SELECT pg_temp.reads('EXECUTE optional (15)');
SELECT pg_temp.reads('EXECUTE optional (NULL)');
PREPARE defaulted (int) AS SELECT * FROM t WHERE k = coalesce($1, k);
SELECT pg_temp.reads('EXECUTE defaulted (15)');
SELECT pg_temp.reads('EXECUTE defaulted (NULL)');
PREPARE switched (text, int[]) AS SELECT * FROM t WHERE CASE $1 WHEN 'all' THEN true WHEN 'some' THEN k = ANY ($2) END;
SELECT pg_temp.reads($$EXECUTE switched ('some', '{5, NULL, 25}')$$);
SELECT pg_temp.reads($$EXECUTE switched ('some', NULL)$$);
SELECT pg_temp.reads($$EXECUTE switched ('all', NULL)$$);

-- A derived conjunct is computed anew when its parameter changes.
SELECT pg_temp.reads($$SELECT x, (SELECT count(*) FROM t WHERE coalesce(k, 0) = x) FROM (VALUES (15), (35), (0)) v (x)$$);

-- Other databases' spellings, as functions that the planner inlines.
CREATE SCHEMA spellings;
SET search_path = spellings, public;
CREATE FUNCTION nvl(int, int) RETURNS int LANGUAGE sql IMMUTABLE RETURN coalesce($1, $2);
CREATE FUNCTION ifnull(anyelement, anyelement) RETURNS anyelement LANGUAGE sql IMMUTABLE AS 'SELECT coalesce($1, $2)';
CREATE FUNCTION nvl2(int, int, int) RETURNS int LANGUAGE sql IMMUTABLE RETURN CASE WHEN $1 IS NOT NULL THEN $2 ELSE $3 END;
CREATE FUNCTION decode(int, int, text, text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN $1 IS NOT DISTINCT FROM $2 THEN $3 ELSE $4 END;
CREATE FUNCTION if(boolean, int, int) RETURNS int LANGUAGE sql IMMUTABLE RETURN CASE WHEN $1 THEN $2 ELSE $3 END;
CREATE FUNCTION zeroifnull(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN coalesce($1, 0);
CREATE FUNCTION nullifzero(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN nullif($1, 0);
SELECT pg_temp.try($$nvl(k, 15) = 15$$);
SELECT pg_temp.try($$ifnull(k, 0) = 15$$);
SELECT pg_temp.try($$nvl2(k, 1, 0) = 0$$);
SELECT pg_temp.try($$decode(k, 15, 'yes', 'no') = 'yes'$$);
SELECT pg_temp.try($$if(k BETWEEN 20 AND 29, 1, 0) = 1$$);
SELECT pg_temp.try($$zeroifnull(k) = 0$$);
SELECT pg_temp.try($$nullifzero(k) IS NULL$$);
RESET search_path;

-- Prefixes.
CREATE TABLE words (word text COLLATE "C") PARTITION BY RANGE (word);
CALL range_partitions('words', ARRAY['a', 'b', 'bm', 'c', 'z']);
INSERT INTO words SELECT chr(a) || chr(b) || '%' FROM generate_series(97, 100) a, generate_series(97, 122) b;
ANALYZE words;
SELECT pg_temp.reads($$SELECT * FROM words WHERE word LIKE 'b%'$$);
SELECT pg_temp.reads($$SELECT * FROM words WHERE word LIKE 'bm\%'$$);
SELECT pg_temp.reads($$SELECT * FROM words WHERE word LIKE (SELECT 'a_%') OR starts_with(word, 'd')$$);
SELECT pg_temp.reads($$SELECT * FROM words WHERE word ^@ 'bc'$$);
SELECT pg_temp.reads($$SELECT * FROM words WHERE word LIKE '%b%'$$);
SELECT pg_temp.reads($$SELECT * FROM words WHERE word NOT LIKE 'b_x'$$);
SELECT pg_temp.reads($$SELECT * FROM words WHERE word ILIKE 'B%'$$);

-- No error that stock does not raise: from a branch that is never taken, or at a bound.
PREPARE guarded (int) AS SELECT * FROM t WHERE CASE WHEN $1 = 0 THEN k = 5 ELSE k = 30 / $1 END;
SELECT pg_temp.reads('EXECUTE guarded (0)');
SELECT pg_temp.reads('EXECUTE guarded (2)');
PREPARE unreached (text) AS SELECT * FROM t WHERE CASE WHEN other > 5 THEN k = $1::int ELSE k = 5 END;
SELECT compare($$EXECUTE unreached ('not a number')$$, '');
SELECT compare($$SELECT * FROM t WHERE CASE WHEN other > 5 THEN k = (SELECT shop FROM shops) ELSE k = 5 END$$, '');
SELECT compare($$SELECT * FROM t WHERE k + 2147483608 = 2147483647$$, '');
SELECT compare($$SELECT * FROM t WHERE k - 5 < -2147483648 OR k * 50000000 = 250000000$$, '');
SELECT compare($$SELECT * FROM t WHERE CASE WHEN k <> 10 THEN 100 / (k - 10) = 20 END$$, '');

-- A volatile function is called once for each row, and no earlier.
CREATE SEQUENCE calls;
SELECT count(*), currval('calls') FROM t WHERE coalesce(k, 0) = nextval('calls') * 0 + 15;

-- A large predicate prunes.  Past the size limit nothing is derived, and the rows are still right.
CREATE FUNCTION pg_temp.nest(template text, depth int) RETURNS text LANGUAGE sql
RETURN repeat(split_part(template, '?', 1), depth) || 'k' || repeat(split_part(template, '?', 2), depth);
SELECT pg_temp.try(pg_temp.nest('coalesce(?, 0)', 4) || ' = 15');
SELECT pg_temp.try(pg_temp.nest('nullif(greatest(?, other), 3)', 40) || ' = 15');
SELECT pg_temp.try(pg_temp.nest('coalesce(? + 0, 0)', 300) || ' = 15');
SELECT pg_temp.try(string_agg(format('coalesce(k, 0) = %s', 15 + i * 100), ' OR ')) FROM generate_series(0, 20) i;
SELECT compare('SELECT * FROM t WHERE ' || string_agg(format('coalesce(k, 0) = %s', 15 + i * 100), ' OR '), '')
FROM generate_series(0, 3000) i;

-- Deeply nested subqueries.
SELECT compare(format('SELECT k FROM %s JOIN (VALUES (15), (16)) v (k) USING (k)',
                      repeat('(SELECT k + 0 AS k FROM ', 150) || 't' || repeat(' OFFSET 0) s', 150)), '');

SET client_min_messages = warning;
DROP SCHEMA spellings CASCADE;
DROP TABLE t, words;
DROP SEQUENCE calls;

-- Rewriting gives no function an argument, and no operator a call, that the query does not.
CREATE TABLE single (k int) PARTITION BY LIST (greatest(k));
CALL list_partitions('single', ARRAY[1, 2, 3]);
INSERT INTO single SELECT i % 3 + 1 FROM generate_series(1, 300) i;
ANALYZE single;
BEGIN;
CREATE FUNCTION noisy(n int) RETURNS int LANGUAGE plpgsql STABLE
AS $$ BEGIN IF n < 0 THEN RAISE WARNING 'negative'; END IF; RETURN n; END $$;
SELECT compare($$SELECT k FROM single WHERE noisy(coalesce(k, -1)) = 3$$, '');
CREATE FUNCTION same(int, int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT AS 'BEGIN RETURN $1 = $2; END';
CREATE OPERATOR === (leftarg = int, rightarg = int, function = same, commutator = ====);
SELECT compare($$SELECT k FROM single WHERE (2 === k)::int = 1$$, '');
CREATE TABLE clash AS SELECT 'a' COLLATE "C" AS a, 'b' COLLATE "POSIX" AS b;
SELECT compare($$SELECT (SELECT count(*) FROM single WHERE CASE WHEN k < 0 THEN a < b ELSE k = 3 END) FROM clash$$, '');
SELECT compare($$SELECT (SELECT count(*) FROM single WHERE CASE WHEN k < 0 THEN least(a, b) = '' ELSE k = 3 END) FROM clash$$, '');
ROLLBACK;

-- A partition key that is a GREATEST of one argument.
SELECT compare($$SELECT k FROM single WHERE greatest(k) < 2$$, 'scanned');
DROP TABLE single;
