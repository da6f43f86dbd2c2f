-- Numbers and strings are tested in the page by loops of their own, which must lose no row.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;

CREATE TABLE samples AS
SELECT i % 40 AS shop, n::numeric AS n, n::float8 AS f, n::float4 AS r, n AS t
FROM unnest('{NaN,Infinity,-Infinity,0,-0,0.00001,-0.00001,0.0001,4.99999,5,5.00,5.00001,-5,1e14,-1e14,1e30,NULL}'::text[]) n,
     generate_series(1, 40) i;
INSERT INTO samples (shop, t) VALUES (0, repeat('5', 100000)), (0, '');
ANALYZE samples;

-- For each column: the conditions tried, those with another result than stock's, and those that removed rows in the page.
SELECT name, count(*), count(*) FILTER (WHERE compare(query, '') ~ 'WRONG'),
       bool_or(plan_of(query) @?
               '$.** ? (@."Relation Name" == "samples").** ? (@."Optional" == false && @."Rows Removed" > 0)')
FROM unnest('{n,f,r,t}'::text[]) name, unnest('{NaN,-Infinity,0,5,1e14}'::text[]) value,
     unnest(ARRAY['= %L', '< %L', '> %L', 'IN (%L, ''-5'')']) form,
     format('SELECT samples.* FROM samples JOIN shops USING (shop) WHERE region = 0 AND %I ' || form, name, value) query
GROUP BY name ORDER BY name;

-- Values of another type than the column's.
SELECT condition, compare('SELECT samples.* FROM samples JOIN shops USING (shop) WHERE region = 0 AND ' || condition, '')
FROM unnest(ARRAY['r < 5.00001::float8', 'r >= 4.99999::float8', 'r <= 1e300::float8', 'r > 1e-300::float8',
                  'f > 4.99999::float4', 'f = 5::float4', 'n < 5', 'n > 0.00001::float8']) condition;

-- A compressed value is left to the qual.
SELECT compare($$SELECT shop FROM samples JOIN shops USING (shop) WHERE region = 0 AND t = repeat('5', 100000)$$, '');

-- Many comparisons take longer in the page than in the qual, which stops early.  They are paused.
CREATE TABLE pairs AS SELECT i % 40 AS shop, 'a' || i % 37 AS a, 'b' || i % 41 AS b FROM generate_series(1, 20000) i;
ANALYZE pairs;
SELECT arms, compare(query, ''), plan_of(query) @? '$.** ? (@."Optional" == false && @."Rows Tested" > 15000)' AS tested_most
FROM unnest('{2,6}'::int[]) arms,
     LATERAL (SELECT format('SELECT count(*) FROM pairs JOIN shops USING (shop) WHERE %s',
                            string_agg(format('a = %L AND b = %L', 'a' || i, 'b' || i), ' OR ')) AS query
              FROM generate_series(1, arms) i) q;

DROP TABLE samples, pairs;
