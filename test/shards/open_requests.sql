-- A user's function that reads a shard would meet the error of a request that is still open there.
-- So it is not tried for a value meanwhile, and the error stays with the scan that asked.
SET pg_dpp.force = on;
SET pg_dpp.disabled_techniques = lookahead;
CREATE FOREIGN TABLE bad_refs (ref int) SERVER shard1 OPTIONS (table_name 'imports');
CREATE TABLE near (k int, n int) PARTITION BY LIST (k);
CREATE TABLE near_1 PARTITION OF near FOR VALUES IN (1);
CREATE TABLE near_2 PARTITION OF near FOR VALUES IN (2);
INSERT INTO near VALUES (1, 1), (2, 2);
CREATE FUNCTION first_store() RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN min(store) FROM remote_stores; END';
\set unused 'SELECT n FROM near WHERE CASE WHEN n > 0 THEN k = 1 ELSE k = first_store() END'

CREATE FUNCTION pg_temp.pruned(query text) RETURNS int
RETURN jsonb_path_query_first(test.plan(query), 'strict $.**."Partitions Pruned"')::int;
CREATE FUNCTION pg_temp.beside_open_request(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    both_sides CURSOR FOR SELECT n FROM near_1 UNION ALL SELECT ref FROM bad_refs;
    found_rows text;
BEGIN
    OPEN both_sides;
    MOVE both_sides;
    EXECUTE query INTO found_rows;
    MOVE both_sides;
    RETURN 'no error';
EXCEPTION WHEN invalid_text_representation THEN
    RETURN found_rows || ', then the cursor fails';
END $$;

SELECT test.is('a function that reads a shard prunes', pg_temp.pruned(:'unused'), 1);
SET statement_timeout = '60s';
SELECT test.is('it does not take the error of an open request', pg_temp.beside_open_request(:'unused'), '1, then the cursor fails');
DROP TABLE near;
