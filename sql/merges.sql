-- A merge starts a child only when its facts say that it could have the next row.
LOAD 'pg_dpp';
\pset format unaligned
\pset tuples_only on

-- Numbers follow the months and overlap a little.  Some are NULL.  The default partition is empty.
CREATE TABLE tickets (day date NOT NULL, number int, title text NOT NULL, is_open boolean NOT NULL,
                      remark text NOT NULL DEFAULT repeat('.', 150)) PARTITION BY RANGE (day);
CALL range_partitions('tickets', months());
CREATE TABLE tickets_default PARTITION OF tickets DEFAULT;
INSERT INTO tickets
SELECT date '2024-01-01' + i / 60, CASE WHEN i NOT IN (7000, 7001) THEN i + i % 7 * 10 END, 'no. ' || lpad(i::text, 5, '0'), i % 3 = 0
FROM generate_series(0, 21959) i;
CREATE INDEX ON tickets (day, title);
CREATE INDEX ON tickets (number, title);
CREATE INDEX ON tickets (title);
VACUUM ANALYZE tickets;

-- The ends of an index are not read where first rows come at once.  The bounds always are.
SELECT compare('SELECT title FROM tickets WHERE is_open ORDER BY title DESC LIMIT 5', 'scanned');
SELECT compare('SELECT title FROM tickets WHERE is_open ORDER BY day DESC, title DESC LIMIT 5', 'scanned');

-- The planner expects a third of each partition to pass, but the first long search shows otherwise.
SELECT compare('SELECT title FROM tickets WHERE greatest(length(title), number) > 20990 AND is_open ORDER BY title DESC LIMIT 5', 'scanned');

-- By the bounds, and by the ends of an index, in each direction and with NULLs on either side.
SET pg_dpp.force = on;
SELECT ordering, compare(format('SELECT title FROM tickets WHERE is_open ORDER BY %s LIMIT 5', ordering), 'scanned Merge_Append')
FROM unnest(ARRAY['day, title', 'day DESC, title DESC', 'title', 'title DESC', 'number, title', 'number DESC, title DESC']) ordering;

-- Across the border of two partitions, where equal numbers occur in both, and to the very end.
SET enable_sort = off;
SELECT compare('SELECT title FROM tickets WHERE is_open ORDER BY number, title LIMIT 700', 'scanned');
SELECT compare('SELECT title FROM tickets ORDER BY number, title LIMIT 30 OFFSET 21940', 'scanned');
SELECT compare('SELECT title FROM tickets ORDER BY number DESC, title DESC', 'scanned');

-- At each rescan, and with children that the first run did not need.
SELECT compare($$SELECT m, t.* FROM generate_series(1, 12) m, LATERAL (
                 SELECT title FROM tickets WHERE day <= date '2024-01-01' + m * 30 AND is_open ORDER BY title DESC LIMIT 2) t$$, 'Merge_Append');

-- A row in the default partition takes its place.
INSERT INTO tickets VALUES ('2030-01-01', 5, 'far ahead', true);
SELECT compare('SELECT title FROM tickets WHERE is_open ORDER BY day DESC, title DESC LIMIT 2', 'scanned');
SELECT compare('SELECT title FROM tickets WHERE is_open ORDER BY number, title LIMIT 9', 'scanned');

-- A cursor starts them as it goes.
BEGIN;
DECLARE newest CURSOR FOR SELECT title FROM tickets ORDER BY title DESC;
FETCH 2 FROM newest;
MOVE 20000 IN newest;
FETCH 1 FROM newest;
COMMIT;
RESET enable_sort;

-- A volatile condition sees a row of every partition, and the technique can be turned off.
SELECT compare('SELECT title FROM tickets WHERE random() < 2 ORDER BY title LIMIT 5', 'scanned');
SET pg_dpp.disabled_techniques = delayed_merges;
SELECT compare('SELECT title FROM tickets WHERE is_open ORDER BY title LIMIT 5', 'scanned');
RESET pg_dpp.disabled_techniques;

-- A child without the index is sorted, and keeps only as many rows as the Limit needs.
CREATE TABLE notes (n int NOT NULL) PARTITION BY RANGE ((n / 1000));
CALL range_partitions('notes', ARRAY[0, 1, 9, 18]);
INSERT INTO notes SELECT generate_series(0, 17999);
CREATE INDEX ON notes_2 (n);
CREATE INDEX ON notes_3 (n);
VACUUM ANALYZE notes;
SET plan_cache_mode = force_generic_plan;
PREPARE page (int, int) AS SELECT n FROM notes ORDER BY n LIMIT $1 OFFSET $2;
SELECT compare(query, 'scanned Merge_Append'), (SELECT n ->> 'Sort Method' FROM having_key(plan_of(query), 'Sort Method') n)
FROM unnest(ARRAY['EXECUTE page (3, 20)', 'EXECUTE page (3, 998)', 'EXECUTE page (NULL, 17990)']) query;

DROP TABLE tickets, notes;
