-- This library works under version 1.0 of the extension, and the upgrade keeps a user's objects.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
\set march 'SELECT id FROM sales JOIN calendar USING (day) WHERE month = 3'

BEGIN;
CREATE TEMP VIEW members AS
SELECT pg_describe_object(classid, objid, 0) AS member FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_dpp');
CREATE TEMP TABLE fresh AS TABLE members;
DROP EXTENSION pg_dpp;
CREATE EXTENSION pg_dpp VERSION '1.0';

CREATE VIEW my_stats AS SELECT * FROM dpp.stats;
CREATE VIEW my_reasons AS SELECT * FROM dpp.explain(:'march', run => true);
CREATE TABLE my_history AS SELECT * FROM dpp.stats;
SELECT decision, partitions_skipped FROM my_reasons WHERE table_name = 'sales';
SELECT partitions_skipped, to_regclass('dpp.statements') FROM my_stats;
SELECT compare($$SELECT id FROM sales WHERE id < 80 AND dpp.optional(day < '2024-01-02')$$);

ALTER EXTENSION pg_dpp UPDATE;
SELECT extversion FROM pg_extension WHERE extname = 'pg_dpp';
SELECT dpp.stats_reset();
SELECT decision, partitions_skipped FROM my_reasons WHERE table_name = 'sales';
SELECT partitions_skipped, to_regclass('dpp.statements') FROM my_stats;
INSERT INTO my_history SELECT * FROM dpp.stats;
SELECT count(*) FROM ((TABLE fresh EXCEPT TABLE members) UNION (TABLE members EXCEPT TABLE fresh)) differences;
ROLLBACK;
