-- A DppScan that stands for a bitmap scan reads no more than that scan, whatever BRIN is trusted with.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET pg_dpp.force = on;
SET enable_seqscan = off;

CREATE TABLE meter (id int NOT NULL, note text) WITH (autovacuum_enabled = off, fillfactor = 20);
INSERT INTO meter SELECT i, 'reading' FROM generate_series(1, 20000) i;
CREATE INDEX ON meter USING brin (id) WITH (pages_per_range = 8);
VACUUM ANALYZE meter;
DELETE FROM meter WHERE id % 20 = 0;

-- The rows that this transaction has read from the table.  Every page has about as many.
CREATE FUNCTION rows_read() RETURNS bigint LANGUAGE sql
RETURN pg_stat_get_xact_tuples_returned('meter'::regclass);

-- The update moves nothing, but is one that a BRIN summary might have missed.
BEGIN;
SELECT rows_read() AS before \gset
DECLARE latest CURSOR FOR SELECT id FROM meter WHERE id BETWEEN 9000 AND 9500 ORDER BY id DESC LIMIT 3;
UPDATE shops SET region = region WHERE shop = 0;
FETCH ALL FROM latest;
SELECT rows_read() - :before BETWEEN 1 AND 1200 AS only_the_window;
ROLLBACK;

SELECT compare($$SELECT min(id), max(id) FROM meter WHERE id BETWEEN 9000 AND 9010$$,
               'Bitmap_Heap_Scan Bitmap_Index_Scan');
SELECT compare($$SELECT max(id) FROM meter WHERE id < 0$$, 'Bitmap_Heap_Scan Bitmap_Index_Scan');

-- Each run makes its own bitmap.
SELECT compare($$SELECT n, (SELECT max(id) FROM meter WHERE id BETWEEN n AND n + 700)
                 FROM generate_series(0, 21000, 3000) n$$, 'Bitmap_Heap_Scan Bitmap_Index_Scan');

DROP FUNCTION rows_read;
DROP TABLE meter;

-- A statement that may be rechecked keeps its bitmap scan, as a DppScan would then read all blocks.
CREATE TEMP TABLE notches AS SELECT n AS id FROM generate_series(1, 50000) n;
CREATE INDEX ON notches USING brin (id) WITH (pages_per_range = 1);
ANALYZE notches;
SET enable_seqscan = off;
SET enable_bitmapscan = on;
SELECT plan_of(format(statement, '(SELECT max(id) FROM notches WHERE id BETWEEN 100 AND 9000)')) @? '$.** ? (@."Custom Plan Provider" == "DppScan")'
FROM unnest(ARRAY['SELECT %s', 'UPDATE shops SET region = %s WHERE shop = 1']) statement;
