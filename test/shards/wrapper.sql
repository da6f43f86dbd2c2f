-- A partition of another wrapper is left alone, while the shards beside it get keys.
SET pg_dpp.force = on;
SET pg_dpp.disabled_techniques = lookahead;
CREATE FUNCTION empty_handler() RETURNS fdw_handler LANGUAGE c AS :'library';
CREATE FOREIGN DATA WRAPPER empty HANDLER empty_handler;
CREATE SERVER nowhere FOREIGN DATA WRAPPER empty;
CREATE FOREIGN TABLE sales_nowhere PARTITION OF sales FOR VALUES FROM (30) TO (40) SERVER nowhere;
\set ten 'SELECT count(*) FROM sales JOIN segments USING (customer) WHERE segment = 10'
SELECT test.same('a partition of another wrapper', :'ten');
SELECT test.is('the shards beside it get keys', logged(:'ten', 'DECLARE c.*\n.*FROM public.sales.* = ANY'), '{1,1,1}');
DROP FUNCTION empty_handler CASCADE;
