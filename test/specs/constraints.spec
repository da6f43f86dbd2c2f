# A constraint says nothing about the rows of a snapshot that is older than it.
#
# The writer deletes the rows that are in a constraint's way.  The reader must
# still find them: the ids 5 and 6.

setup
{
	CREATE EXTENSION pg_dpp;
	CREATE TABLE items (id int, key int) PARTITION BY RANGE (id);
	CREATE TABLE items_1 PARTITION OF items FOR VALUES FROM (1) TO (501);
	CREATE TABLE items_2 PARTITION OF items (CHECK (key IS NOT NULL AND key > 500)) FOR VALUES FROM (501) TO (1001);
	INSERT INTO items SELECT n, nullif(n, 6) FROM generate_series(1, 1000) n;
	ALTER TABLE items_1 ADD CONSTRAINT unchecked CHECK (key >= 10) NOT VALID;
	ALTER TABLE items_1 ADD CONSTRAINT replaced CHECK (key >= 0);
	ANALYZE items;
}

teardown
{
	DROP TABLE items;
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
step r_key		{ SELECT id FROM items WHERE key + 0 = 5; }
step r_null		{ SELECT id FROM items WHERE key IS NOT DISTINCT FROM (SELECT NULL::int); }
step r_cursor	{ BEGIN; DECLARE c CURSOR FOR SELECT id FROM items WHERE key + 0 = 5; }
step r_fetch	{ LOCK pg_am IN ACCESS SHARE MODE; FETCH ALL FROM c; }
step r_later	{ DECLARE d CURSOR FOR SELECT id FROM items WHERE key + 0 = 5; CREATE TEMP TABLE overtake () ON COMMIT DROP; FETCH ALL FROM d; }
step r_skipped	{ COMMIT; SELECT partitions_skipped FROM dpp.stats; }

session writer
step w_delete	{ DELETE FROM items WHERE id < 10; }
step w_check	{ ALTER TABLE items ADD CHECK (key >= 10); }
step w_validate	{ ALTER TABLE items_1 VALIDATE CONSTRAINT unchecked; }
step w_replace	{ ALTER TABLE items_1 DROP CONSTRAINT replaced, ADD CONSTRAINT replaced CHECK (key >= 10); }
step w_not_null	{ ALTER TABLE items ALTER key SET NOT NULL; }

permutation r_begin w_delete w_check r_key r_skipped
permutation r_begin w_delete w_validate r_key r_skipped
permutation r_begin w_delete w_replace r_key r_skipped
permutation r_begin w_delete w_not_null r_null r_skipped

# A cursor has an old snapshot at any isolation level.  Taking a new lock shows it the constraint.
permutation r_cursor w_delete w_validate r_fetch r_skipped

# That a later query of the connection could rely on it does not mean that the cursor can.
permutation r_cursor w_delete w_validate r_later r_fetch r_skipped

# A later snapshot may rely on it.
permutation w_delete w_check r_begin r_key r_skipped
