-- The SQL half of checks.sh.  Nothing here needs CREATE EXTENSION, or writes.
CREATE SCHEMA test;

CREATE FUNCTION test.ok(name text, passed boolean, detail text DEFAULT NULL) RETURNS text
RETURN CASE WHEN passed THEN 'ok - ' || name ELSE concat('not ok - ', name, E'\n# ' || detail) END;

CREATE FUNCTION test.is(name text, actual anycompatible, expected anycompatible) RETURNS text
LANGUAGE sql AS $$ SELECT test.ok(name, actual = expected, format('expected %s, got %s', expected, actual)) $$;

-- The number of rows, and a digest of them that ignores their order.
CREATE FUNCTION test.result(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format($q$SELECT concat(count(*), ' rows ', md5(string_agg(q::text, ',' ORDER BY q::text)))
                      FROM (%s) q$q$, query) INTO result;
    RETURN result;
END $$;

CREATE FUNCTION test.stock_result(query text) RETURNS text SET pg_dpp.enabled = off
RETURN test.result(query);

CREATE FUNCTION test.same(name text, query text) RETURNS text
RETURN test.is(name || ': the result is stock''s', test.result(query), test.stock_result(query));

CREATE FUNCTION test.plan(query text, options text DEFAULT 'ANALYZE, TIMING OFF') RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE format('EXPLAIN (FORMAT JSON, %s) %s', options, query) INTO plan;
    RETURN plan::jsonb -> 0;
END $$;

-- A counter's sum over all nodes or conjuncts of a plan.
CREATE FUNCTION test.total(plan jsonb, counter text) RETURNS numeric
RETURN (SELECT coalesce(sum(value::numeric), 0)
        FROM jsonb_path_query(plan, format('strict $.**."%s"', counter)::jsonpath) value);

CREATE FUNCTION test.prunes(name text, query text, partitions int) RETURNS SETOF text
BEGIN ATOMIC
    VALUES (test.is(name || ': partitions are pruned', test.total(test.plan(query), 'Partitions Pruned'), partitions)),
           (test.same(name, query));
END;
