-- Functions that cannot fail as a rule, in a database and a session where they can.
SET enable_nestloop = off;
SET enable_mergejoin = off;
SET pg_dpp.disabled_techniques = 'lookahead, second_runs';
CREATE TABLE fares AS SELECT n % 10 AS day, n AS fare FROM generate_series(1, 1000) n;
CREATE TABLE days AS SELECT 1 AS day, text 'a' AS word, NULL::name AS owner;
ANALYZE fares, days;
GRANT SELECT ON fares, days TO PUBLIC;

-- No fare passes, so the server builds nothing.
CREATE FUNCTION builds(condition text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) SELECT FROM fares JOIN days USING (day) WHERE fare % 7 > 7 AND ' || condition INTO plan;
    RETURN plan @? '$.** ? (@."Relation Name" == "days" && @."Actual Loops" > 0)';
END $$;
CREATE FUNCTION expect(condition text, goes_first boolean) RETURNS text
RETURN format('%s - a build with %s %s first', CASE WHEN builds(condition) = goes_first THEN 'ok' ELSE 'not ok' END,
              condition, CASE WHEN goes_first THEN 'goes' ELSE 'does not go' END);

SELECT expect($$lower(word) <> 'b'$$, false);
SELECT expect($$word ILIKE '%a%'$$, false);
SELECT expect($$word LIKE '%a%'$$, true);

CREATE ROLE passing;
SET ROLE passing;
SELECT expect($$coalesce(owner, session_user) <> 'b'$$, true);
\setenv PGHOST :HOST
\! psql -Xqc 'DROP ROLE passing'
SELECT expect($$coalesce(owner, current_user) <> 'b'$$, false);
