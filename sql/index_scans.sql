-- The server's own index, index-only and bitmap scans get a narrower range, and their rows are tested.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on
SET enable_seqscan = off;
SET enable_bitmapscan = off;

CREATE TABLE visits (id int, seen timestamp, site int, guest text, kind int) PARTITION BY RANGE (id);
CALL range_partitions('visits', ARRAY[0, 10000, 20000, 30000]);
INSERT INTO visits
SELECT i, timestamp '2024-01-01' + i * interval '15 minutes', i % 3, CASE WHEN i % 5000 <> 0 THEN 'g' || i % 2003 END, i % 50
FROM generate_series(0, 29999) i;
CREATE INDEX by_time ON visits (seen);
CREATE INDEX by_guest ON visits (guest DESC);
CREATE TABLE guests (guest text PRIMARY KEY, kind int, rank int);
INSERT INTO guests SELECT 'g' || i, i % 50, i * 7 % 2003 FROM generate_series(0, 2002) i;
CREATE INDEX ON guests (rank);
VACUUM ANALYZE visits, guests;

-- Whether scans were narrowed, and how many of the table's rows they read.
CREATE FUNCTION pg_temp.try(query text, facts text DEFAULT '') RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(', ', compare(query, facts),
        (SELECT CASE WHEN sum((c -> 'Index Scans Narrowed')::int) > 0 THEN 'narrowed' ELSE 'not narrowed' END
         FROM having_key(plan, 'Index Scans Narrowed') c),
        (SELECT CASE WHEN sum(((n -> 'Actual Rows')::numeric + coalesce((n -> 'Rows Removed by Filter')::numeric, 0)) *
                              (n -> 'Actual Loops')::numeric) < 2000 THEN 'few rows read' ELSE 'many rows read' END
         FROM scans(plan) n WHERE n ->> 'Relation Name' LIKE 'visits%'))
    FROM plan_of(query) plan
$$;

-- A wrapped column, in both directions.
SELECT pg_temp.try($$SELECT id FROM visits WHERE seen::date = '2024-05-14' ORDER BY seen DESC LIMIT 5$$, 'Index_Scan');
SELECT pg_temp.try($$SELECT seen FROM visits WHERE seen::date = '2024-05-14' ORDER BY seen$$, 'Index_Only_Scan');

-- Under SERIALIZABLE a key beyond the scan's own range would lock a page that the server never reads.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT pg_temp.try($$SELECT count(seen) FROM visits WHERE seen < '2024-03-01' AND seen::date = '2024-03-14'$$);
COMMIT;

-- A list of keys below a grouping and below DISTINCT ON.  A merge join would lose rows that came out of order.
SET enable_hashagg = off;
SET enable_hashjoin = off;
SET enable_nestloop = off;
SELECT pg_temp.try('SELECT guest, n FROM guests JOIN (SELECT guest, count(*) n FROM visits GROUP BY 1) v USING (guest) WHERE rank < 9',
                   'Merge_Join');
SELECT pg_temp.try('SELECT guest, id FROM guests LEFT JOIN (SELECT DISTINCT ON (guest) guest, id FROM visits ORDER BY guest, id) v USING (guest)
                    WHERE rank < 9', 'Merge_Join');
RESET enable_nestloop;

-- The second column of an index, after the scan's own key, which changes from run to run.
DROP INDEX by_time;
CREATE INDEX by_site ON visits (site, seen);
\set runs 'SELECT s, (SELECT sum(id) FROM visits WHERE site = s AND seen::date = date ''2024-02-01'' + 100 * s) FROM generate_series(0, 2) s'
SELECT pg_temp.try(:'runs', 'Index_Scan');
SET enable_indexscan = off;
SET enable_bitmapscan = on;
SELECT pg_temp.try(:'runs', 'Bitmap_Heap_Scan');
RESET enable_indexscan;
SET enable_bitmapscan = off;

-- A run that has nothing to narrow by does not keep the keys of the one before.
SELECT pg_temp.try($$SELECT d, (SELECT count(*) FROM visits WHERE site = 1 AND (d IS NULL OR seen::date = d))
                     FROM unnest('{2024-02-01, NULL, 2024-02-02, 2030-01-01, NULL}'::date[]) d$$, 'Index_Only_Scan');

-- A cursor turns round within the narrower range.
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT id FROM visits WHERE site = 1 AND date_trunc('hour', seen) = '2024-05-14 10:00' ORDER BY seen;
FETCH ALL FROM c;
FETCH BACKWARD ALL FROM c;
COMMIT;

-- Rows are tested by a column that the index is not searched by.
RESET enable_hashjoin;
SET enable_mergejoin = off;
SET enable_nestloop = off;
SELECT compare('SELECT kind, n FROM guests JOIN (SELECT guest, kind, count(*) n FROM visits GROUP BY 1, 2) v USING (kind) WHERE rank < 2',
               'rows Index_Scan');
CREATE INDEX covering ON visits (guest) INCLUDE (kind);
SELECT compare('SELECT kind, n FROM guests JOIN (SELECT guest, kind, count(*) n FROM visits GROUP BY 1, 2) v USING (kind) WHERE rank < 2',
               'rows Index_Only_Scan');

-- A run that is narrowed to one value of the first column must not change a row comparison for the next.
CREATE TABLE shelves AS SELECT i / 1000 AS a, i / 10 % 100 AS b, i % 10 AS c, repeat('.', 200) AS note FROM generate_series(0, 19999) i;
CREATE INDEX ON shelves (a, b, c);
ANALYZE shelves;
SELECT (SELECT count(*) FROM shelves WHERE (b, c) < (3, 5) AND a + 1 BETWEEN low AND high)
FROM (VALUES (0, 5), (5, 5), (0, 5), (0, 1000)) v (low, high);

DROP TABLE visits, guests, shelves;
