# A plan that rests on a guess, under a snapshot that is older than a constraint or an index.
#
# The writer deletes the rows that are in the way.  The reader must still find them.

setup
{
	CREATE EXTENSION pg_dpp;
	CREATE TABLE stock (site int, aisle int, shelf int) PARTITION BY LIST (site);
	CREATE TABLE stock_1 PARTITION OF stock FOR VALUES IN (1) PARTITION BY LIST (aisle);
	CREATE TABLE stock_1_1 PARTITION OF stock_1 FOR VALUES IN (1) PARTITION BY LIST (shelf);
	CREATE TABLE stock_1_2 PARTITION OF stock_1 FOR VALUES IN (2) PARTITION BY LIST (shelf);
	CREATE TABLE stock_1_1_1 PARTITION OF stock_1_1 FOR VALUES IN (1);
	CREATE TABLE stock_1_1_2 PARTITION OF stock_1_1 FOR VALUES IN (2);
	CREATE TABLE stock_1_2_1 PARTITION OF stock_1_2 FOR VALUES IN (1);
	CREATE TABLE stock_1_2_2 PARTITION OF stock_1_2 FOR VALUES IN (2);
	INSERT INTO stock VALUES (1, 1, 1), (1, 2, 1), (1, 2, 2);
	CREATE TABLE wanted AS SELECT 1 AS shelf;
	CREATE TABLE labels AS SELECT 1 AS shelf, n FROM generate_series(1, 2) n;
	CREATE TABLE unshelved AS SELECT NULL::int AS shelf;
	ANALYZE stock, wanted, labels, unshelved;
}

teardown
{
	DROP TABLE stock, wanted, labels, unshelved;
	DROP EXTENSION pg_dpp;
}

session reader
setup
{
	SET compute_query_id = on;
	DO 'BEGIN PERFORM dpp.stats_reset(); END';
	SET pg_dpp.force = on;
}
step r_begin	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step r_query	{ SELECT count(*) FROM stock JOIN wanted USING (shelf) JOIN labels USING (shelf); }
step r_null		{ SELECT count(*) FROM stock WHERE shelf IS NOT DISTINCT FROM (SELECT shelf FROM unshelved); }
step r_replans	{ COMMIT; SELECT sum(replans) > 0 AS is_replanned FROM dpp.statements; }

session writer
step w_delete	{ DELETE FROM stock WHERE shelf = 1; }
step w_check	{ ALTER TABLE stock ADD CHECK (shelf > 1); }
step w_not_null	{ ALTER TABLE stock ALTER shelf SET NOT NULL; }
step w_leaf		{ ALTER TABLE stock_1_2_1 ADD CHECK (aisle > 0); }
step w_unique	{ CREATE UNIQUE INDEX ON labels (n); }
step w_promise
{
	CREATE TABLE stock_1_2_null PARTITION OF stock_1_2 FOR VALUES IN (NULL);
	INSERT INTO stock VALUES (1, 2, NULL);
	DO $$ BEGIN
		IF current_setting('server_version_num')::int >= 180000 THEN
			EXECUTE 'ALTER TABLE stock ADD CONSTRAINT shelved NOT NULL shelf NOT VALID';
		ELSE
			ALTER TABLE stock ADD CONSTRAINT shelved CHECK (shelf IS NOT NULL) NOT VALID;
		END IF;
	END $$;
}
step w_validate	{ DELETE FROM stock WHERE shelf IS NULL; ALTER TABLE stock VALIDATE CONSTRAINT shelved; }

permutation r_begin w_delete r_query r_replans
permutation r_begin w_delete w_check r_query r_replans
permutation r_begin w_delete w_not_null r_query r_replans
permutation r_begin w_delete w_leaf r_query r_replans
permutation r_begin w_delete w_unique r_query r_replans

# From 18 on NOT NULL can be validated later, which leaves the column's row of pg_attribute as old as it was.
permutation w_promise r_begin w_validate r_null r_replans
