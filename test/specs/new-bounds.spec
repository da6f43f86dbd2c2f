# Partition bounds say nothing about the rows of a snapshot that is older than they are.
#
# The writer deletes the rows that are in a new partition's way.  The reader must
# still find them, and still skips the partitions that have not changed.

setup
{
	CREATE EXTENSION pg_dpp;
	CREATE TABLE items (key int) PARTITION BY RANGE (key);
	CREATE TABLE items_1 PARTITION OF items FOR VALUES FROM (0) TO (100);
	CREATE TABLE items_2 PARTITION OF items FOR VALUES FROM (100) TO (200);
	CREATE TABLE items_rest PARTITION OF items DEFAULT;
	INSERT INTO items SELECT generate_series(0, 299);
	CREATE TABLE boxes (key int, size int) PARTITION BY LIST (key);
	CREATE TABLE boxes_1 PARTITION OF boxes FOR VALUES IN (1) PARTITION BY LIST (size);
	CREATE TABLE boxes_2 PARTITION OF boxes FOR VALUES IN (2) PARTITION BY LIST (size);
	CREATE TABLE large_boxes PARTITION OF boxes_1 FOR VALUES IN (9);
	INSERT INTO boxes VALUES (1, 9);
	ANALYZE items, boxes;
}

teardown
{
	DROP TABLE items, boxes;
	DROP EXTENSION pg_dpp;
}

session reader
setup
{
	DO 'BEGIN PERFORM dpp.stats_reset(); END';
	SET pg_dpp.force = on;
	SET pg_dpp.disabled_techniques = lookahead;
}
step r_begin	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step r_150		{ SELECT key FROM items WHERE key + 0 = 150; }
step r_250		{ SELECT key FROM items WHERE key + 0 = 250; }
step r_boxes	{ SET LOCAL pg_dpp.disabled_techniques = ''; SELECT * FROM boxes WHERE key / 1 = 1; }
step r_skipped	{ COMMIT; SELECT partitions_skipped FROM dpp.stats; }

session writer
step w_split
{
	DELETE FROM items_rest;
	CREATE TABLE items_3 PARTITION OF items FOR VALUES FROM (200) TO (300);
}
step w_narrow
{
	ALTER TABLE items DETACH PARTITION items_2;
	DELETE FROM items_2 WHERE key >= 150;
	ALTER TABLE items ATTACH PARTITION items_2 FOR VALUES FROM (100) TO (150);
}
step w_move
{
	ALTER TABLE boxes_1 DETACH PARTITION large_boxes;
	UPDATE large_boxes SET key = 2;
	ALTER TABLE boxes_2 ATTACH PARTITION large_boxes FOR VALUES IN (9);
}

permutation r_begin w_split r_250 r_skipped
permutation r_begin w_narrow r_150 r_skipped

# A later snapshot may rely on them.
permutation w_split r_begin r_250 r_skipped

# A guess would leave out the whole branch that has the new partition.
permutation r_begin w_move r_boxes r_skipped
permutation r_begin w_split r_boxes r_skipped
permutation w_move r_begin r_boxes r_skipped
