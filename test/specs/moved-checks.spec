# DETACH CONCURRENTLY adds a CHECK to a partition that a cursor reads.  Constraints are sorted by
# name, so "positive" moves, and must not pass for validated in its new place.  One row violates it.
#
# The reader must learn of the change just while it prepares the constraints.  Only a new lock
# shows it, so the reader takes those on pg_constraint before, and has to look up a function again.

setup
{
	CREATE FUNCTION same(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
	CREATE TABLE entries (book int, amount int) PARTITION BY LIST (book);
	CREATE TABLE entries_1 PARTITION OF entries FOR VALUES IN (1);
	CREATE TABLE entries_2 PARTITION OF entries (CHECK (amount > 0)) FOR VALUES IN (2);
	INSERT INTO entries SELECT n % 2 + 1, 5 FROM generate_series(1, 10000) n UNION ALL VALUES (1, -1);
	ALTER TABLE entries_1 ADD CONSTRAINT limited CHECK (same(amount) > -5) NOT VALID,
						  ADD CONSTRAINT positive CHECK (amount > 0) NOT VALID;
	ANALYZE entries;
}

teardown
{
	DROP TABLE entries_1, entries;
	DROP FUNCTION same;
}

session reader
setup
{
	LOAD 'pg_dpp';
	SET pg_dpp.force = on;
	SET pg_dpp.disabled_techniques = lookahead;
}
step r_declare
{
	BEGIN;
	SELECT count(*) FROM pg_constraint WHERE conrelid = 0 AND conname = '';
	DECLARE first CURSOR FOR SELECT * FROM entries WHERE amount = (SELECT -1);
	DECLARE second CURSOR FOR SELECT * FROM entries WHERE amount = (SELECT -1);
}
step r_first	{ FETCH ALL first; ALTER FUNCTION same COST 7; }
step r_second	{ FETCH ALL second; }
step r_commit	{ COMMIT; }

session changer
step detach		{ ALTER TABLE entries DETACH PARTITION entries_1 CONCURRENTLY; }

permutation r_declare r_first detach r_second r_commit
