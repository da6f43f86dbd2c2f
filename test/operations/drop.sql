-- The library outlives the SQL objects.
\set hinted :join ' AND dpp.optional(day > 90)'
PREPARE cached AS :join;
EXECUTE cached \g /dev/null
SELECT test.prunes('before DROP EXTENSION, with a hint', :'hinted', 3);

BEGIN;
DECLARE open NO SCROLL CURSOR FOR :join;
MOVE 1 IN open;
DROP EXTENSION pg_dpp;
MOVE ALL IN open;
SELECT test.is('DROP EXTENSION: an open cursor returns its other rows', :ROW_COUNT, 4499);
COMMIT;

SELECT test.ok('DROP EXTENSION: the schema is gone', to_regnamespace('dpp') IS NULL);
SELECT test.prunes('DROP EXTENSION', :'join', 3);
SELECT test.is('DROP EXTENSION: a prepared statement prunes', test.total(test.plan('EXECUTE cached'), 'Partitions Pruned'), 3);

-- The functions come back under new OIDs.
CREATE EXTENSION pg_dpp;
SELECT test.prunes('created again, a hint alone', 'SELECT * FROM sales WHERE day % 1000 = 100 AND dpp.optional(day + 0 = 100)', 3);
DROP EXTENSION pg_dpp;
