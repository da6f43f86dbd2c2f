-- A second run traps the errors of its conditions.  It must not trap a timeout,
-- nor hide an error that the first run raises.
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_material = off;
SET enable_memoize = off;
CREATE TEMP TABLE indexed_keys AS TABLE keys;
CREATE UNIQUE INDEX ON indexed_keys (key);
ANALYZE indexed_keys;
CREATE TEMP TABLE few_facts (key int) PARTITION BY RANGE (key);
CREATE TEMP TABLE few_facts_0 PARTITION OF few_facts FOR VALUES FROM (0) TO (2000);
CREATE TEMP TABLE few_facts_1 PARTITION OF few_facts FOR VALUES FROM (2000) TO (4000);
INSERT INTO few_facts VALUES (1), (2), (3), (2001);
ANALYZE few_facts;
\set join 'SELECT * FROM few_facts JOIN indexed_keys k USING (key) WHERE '

-- Only the second run meets key 1500.
\set unreached :join '1 / (k.key - 1500) = 0'
SELECT test.ok('a second run that fails for a row: the plan has one', test.plan(:'unreached') @? '$.** ? (@.Mode == "second run")');
SELECT test.prunes('a second run that fails for a row', :'unreached', 1);

\set ON_ERROR_STOP off
:join 1 / (k.key - 2) = 0;
\set ON_ERROR_STOP on
SELECT test.is('an error that the first run meets is raised', :'LAST_ERROR_SQLSTATE'::text, '22012');

-- This condition is trapped as well, and waits for the long key.
\set slow 'SELECT * FROM coded_facts JOIN coded_keys k USING (key) WHERE 1 / (k.number + length(k.key)) = 0'
SELECT test.ok('a slow second run: the plan has one', test.plan(:'slow', 'COSTS OFF') @? '$.** ? (@.Mode == "second run")');
BEGIN;
CALL lock_long_keys();
PREPARE TRANSACTION 'long keys';
SET statement_timeout = '100ms';
\set ON_ERROR_STOP off
:slow;
RESET statement_timeout;
\set ON_ERROR_STOP on
SELECT test.is('a slow second run obeys statement_timeout', :'LAST_ERROR_SQLSTATE'::text, '57014');
ROLLBACK PREPARED 'long keys';
SELECT test.prunes('after the timeout', :'unreached', 1);
