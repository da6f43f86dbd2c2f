-- Partitions are skipped by their tableoid, by a CHECK on an expression, and by all their BRIN summaries.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on

-- A batch of rows is found again by its addresses.  A ctid alone occurs in every partition.
SELECT compare($$DELETE FROM sales WHERE (tableoid, ctid) IN (SELECT tableoid, ctid FROM sales_3 ORDER BY id LIMIT 100)$$,
               'scanned', 'SELECT count(*), sum(id) FROM sales');
SELECT compare($$SELECT id FROM sales WHERE ctid IN (SELECT ctid FROM sales_3 ORDER BY id LIMIT 2)$$, 'scanned');
SELECT compare($$SELECT id FROM sales WHERE tableoid IN ('sales_2'::regclass, 'sales_7'::regclass)$$);
SELECT compare($$SELECT id FROM sales WHERE tableoid <> 'sales_2'::regclass AND amount = 7$$);
SELECT compare($$SELECT id FROM sales s JOIN pg_class c ON c.oid = s.tableoid WHERE relname = 'sales_9'$$, 'scanned');
SELECT count(*) > 0 FROM dpp.explain($$SELECT s.id FROM sales s JOIN sales_9 t USING (shop) WHERE s.tableoid = t.tableoid$$);

-- Constraint exclusion makes nothing of these constraints for a condition on the bare column.
CREATE TABLE boxes (box int NOT NULL);
CREATE TABLE calls (at timestamp NOT NULL);
SELECT format('CREATE TABLE boxes_%s (CHECK (box %% 4 = %1$s)) INHERITS (boxes)', n),
       format('INSERT INTO boxes_%s SELECT i * 4 + %1$s FROM generate_series(0, 2999) i', n),
       format('CREATE TABLE calls_%s (CHECK (date_trunc(''month'', at) = %L)) INHERITS (calls)', n, (months())[n + 1]::timestamp),
       format('INSERT INTO calls_%s SELECT %L::timestamp + i * interval ''10 min'' FROM generate_series(0, 2999) i', n, (months())[n + 1])
FROM generate_series(0, 3) n \set ECHO none \gexec
\set ECHO all
ANALYZE boxes_0, boxes_1, boxes_2, boxes_3, calls_0, calls_1, calls_2, calls_3;
SELECT compare('SELECT * FROM boxes WHERE box = 37', 'scanned');
SELECT compare('SELECT * FROM boxes WHERE box BETWEEN 37 AND 38', 'scanned');
SELECT compare($$SELECT * FROM calls WHERE at >= '2024-02-10' AND at < '2024-03-02'$$, 'scanned');

-- The server scans an index on another column, so no blocks can be skipped, but partitions can.
CREATE TABLE builds (day date NOT NULL, finished int NOT NULL, project int NOT NULL, remark text NOT NULL DEFAULT repeat('.', 100))
PARTITION BY RANGE (day);
CALL range_partitions('builds', months());
INSERT INTO builds SELECT date '2024-01-01' + i / 80, i + i % 50, i % 40 FROM generate_series(0, 29279) i;
CREATE INDEX ON builds USING brin (finished) WITH (pages_per_range = 8);
CREATE INDEX ON builds (project);
VACUUM ANALYZE builds;
SET enable_seqscan = off;
\set last 'SELECT finished FROM builds WHERE project = 7 ORDER BY finished DESC LIMIT 5'
SELECT compare(:'last', 'scanned index');

-- A range with no summary may hold anything.
SELECT brin_desummarize_range('builds_2_finished_idx', 8);
UPDATE builds_2 SET finished = 99999 WHERE project = 7 AND ctid >= '(9,0)' AND ctid < '(11,0)';
SELECT compare(:'last', 'scanned');
RESET enable_seqscan;

-- For sequential scans a few summaries tell which partition to read first, in workers too.
\set first 'SELECT finished FROM builds WHERE day > ''2024-03-01'' ORDER BY finished DESC LIMIT 5'
SELECT compare(:'first', 'blocks');
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT compare(:'first', 'Parallel_Append');

DROP TABLE boxes_0, boxes_1, boxes_2, boxes_3, boxes, calls_0, calls_1, calls_2, calls_3, calls, builds;
