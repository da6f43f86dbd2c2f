# The actions of a rule share one snapshot, in which each sees what the earlier ones did.
#
# The first action waits while the writer deletes the rows that are in the way of a
# constraint or of a partition, and then adds it.  The second must still find the key 250.
# After the ALTER TABLE its plan is outdated, and skips nothing.

setup
{
	CREATE EXTENSION pg_dpp;
	CREATE TABLE items (key int) PARTITION BY RANGE (key);
	CREATE TABLE items_1 PARTITION OF items FOR VALUES FROM (0) TO (100);
	CREATE TABLE items_rest PARTITION OF items (CHECK (key > 0)) DEFAULT;
	INSERT INTO items SELECT generate_series(0, 299);
	ANALYZE items;

	CREATE FUNCTION run_later(command text) RETURNS text LANGUAGE plpgsql AS
	'BEGIN PERFORM pg_advisory_xact_lock(1); EXECUTE command; RETURN command; END';
	CREATE TABLE commands (command text);
	CREATE TABLE done (command text);
	CREATE RULE run AS ON INSERT TO commands DO INSTEAD (
		INSERT INTO done VALUES (run_later(new.command));
		SELECT key FROM items WHERE key + 0 = 250);
}

teardown
{
	DROP TABLE items, commands, done;
	DROP FUNCTION run_later;
	DROP EXTENSION pg_dpp;
}

session reader
setup
{
	DO 'BEGIN PERFORM dpp.stats_reset(); END';
	SET pg_dpp.force = on;
	SET pg_dpp.disabled_techniques = lookahead;
}
step r_check		{ INSERT INTO commands VALUES ('ALTER TABLE items_rest ADD CHECK (key < 200)'); }
step r_partition	{ INSERT INTO commands VALUES ('CREATE TABLE items_2 PARTITION OF items FOR VALUES FROM (200) TO (300)'); }
step r_skipped		{ SELECT partitions_skipped FROM dpp.stats; }

session writer
setup			{ BEGIN; SELECT pg_advisory_xact_lock(1); }
step w_delete	{ DELETE FROM items_rest WHERE key >= 200; COMMIT; }

permutation r_check w_delete r_skipped
permutation r_partition w_delete r_skipped
