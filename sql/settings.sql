-- The settings, and what CREATE EXTENSION says.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on

SELECT name, setting, unit, context FROM pg_settings WHERE name LIKE 'pg\_dpp.%' ORDER BY name;
\set march 'SELECT id FROM sales JOIN calendar USING (day) WHERE month = 3'

-- The comparison really runs a query both ways, and notices a difference.
SELECT compare($$SELECT current_setting('pg_dpp.enabled')$$) ~ '^WRONG RESULT';

-- The defaults prune.
SELECT compare(:'march', 'partitions producers');

-- Switched off, it leaves no trace in a plan, even if forced.
SET pg_dpp.enabled = off;
SET pg_dpp.force = on;
SELECT plan::text ~ 'Dpp' AS has_nodes, fact(plan, 'scanned') FROM plan_of(:'march') plan;
RESET pg_dpp.force;
RESET pg_dpp.enabled;

-- A cached plan follows the switch.
PREPARE march AS :march;
SELECT fact(plan_of('EXECUTE march'), 'scanned');
SET pg_dpp.enabled = off;
SELECT fact(plan_of('EXECUTE march'), 'scanned');
RESET pg_dpp.enabled;
SELECT fact(plan_of('EXECUTE march'), 'scanned');

-- A filter that removes nothing is placed only by force.  Without it the plan is stock's.
\set useless 'SELECT count(*) FROM sales JOIN shops USING (shop)'
SET pg_dpp.enabled = off;
SELECT plan_of(:'useless', 'VERBOSE') AS stock_plan \gset
RESET pg_dpp.enabled;
SELECT plan_of(:'useless', 'VERBOSE') = :'stock_plan';
SET pg_dpp.force = on;
SELECT compare(:'useless', 'rows pauses');

-- Without partition pruning, rows are still filtered.
SET enable_partition_pruning = off;
SELECT compare(:'march', 'partitions scanned rows');
SELECT compare($$SELECT id FROM sales WHERE day + 1 = '2024-03-05'$$, 'partitions scanned');
SELECT compare($$SELECT id FROM sales ORDER BY day DESC, id LIMIT 5$$, 'partitions scanned');
RESET enable_partition_pruning;

-- A filter that outgrows the memory limit becomes coarser, and still prunes.
CREATE TABLE readings (sensor int) PARTITION BY RANGE (sensor);
CALL range_partitions('readings', ARRAY[0, 2000000, 4000000, 6000000, 8000000]);
INSERT INTO readings SELECT i * 100 FROM generate_series(0, 79999) i;
CREATE TABLE sensors AS SELECT i * 100 + i % 2 AS sensor FROM generate_series(0, 19999) i;
ANALYZE readings, sensors;
SELECT compare('SELECT sensor FROM readings JOIN sensors USING (sensor)', 'partitions kind size');
SET pg_dpp.filter_memory_limit = '64kB';
SELECT compare('SELECT sensor FROM readings JOIN sensors USING (sensor)', 'partitions kind size');
RESET pg_dpp.filter_memory_limit;
DROP TABLE readings, sensors;

-- Bad values.  The wording of the messages depends on the server version.
\set VERBOSITY sqlstate
SET pg_dpp.enabled = sometimes;
SET pg_dpp.force = 2;
SET pg_dpp.filter_memory_limit = '63kB';
SET pg_dpp.filter_memory_limit = '2GB';
SET pg_dpp.filter_memory_limit = '5 s';
SET pg_dpp.no_such_setting = on;
\set VERBOSITY default

-- The library works without the extension's SQL objects.
BEGIN;
DROP EXTENSION pg_dpp;
SELECT compare(:'march');

-- The notice gives a command that keeps the libraries already listed.
SET LOCAL session_preload_libraries = auto_explain;
CREATE EXTENSION pg_dpp;
DROP EXTENSION pg_dpp;

-- There is none if the library is preloaded.
SET LOCAL session_preload_libraries = auto_explain, pg_dpp;
CREATE EXTENSION pg_dpp;
ROLLBACK;
