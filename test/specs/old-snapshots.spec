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
	ANALYZE stock, wanted, labels;
}

teardown
{
	DROP TABLE stock, wanted, labels;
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
step r_replans	{ COMMIT; SELECT sum(replans) > 0 AS is_replanned FROM dpp.statements; }

session writer
step w_delete	{ DELETE FROM stock WHERE shelf = 1; }
step w_check	{ ALTER TABLE stock ADD CHECK (shelf > 1); }
step w_not_null	{ ALTER TABLE stock ALTER shelf SET NOT NULL; }
step w_leaf		{ ALTER TABLE stock_1_2_1 ADD CHECK (aisle > 0); }
step w_unique	{ CREATE UNIQUE INDEX ON labels (n); }

permutation r_begin w_delete r_query r_replans
permutation r_begin w_delete w_check r_query r_replans
permutation r_begin w_delete w_not_null r_query r_replans
permutation r_begin w_delete w_leaf r_query r_replans
permutation r_begin w_delete w_unique r_query r_replans
