# Another session drops a type that a query names.  The query holds no lock on it.
#
# The server has compiled the expressions of all partitions by then, so none may start late.
# gate() stops a running query before its first row, until the dropper commits.

setup
{
	CREATE TYPE flag AS ENUM ('up');
	CREATE TYPE details AS (size int, flag flag);
	CREATE TABLE parcels (part int, details details) PARTITION BY LIST (part);
	CREATE TABLE parcels_1 PARTITION OF parcels FOR VALUES IN (1);
	CREATE TABLE parcels_2 PARTITION OF parcels FOR VALUES IN (2);
	CREATE TABLE parcels_3 PARTITION OF parcels FOR VALUES IN (3);
	CREATE TABLE letters (part int) PARTITION BY LIST (part);
	CREATE TABLE letters_1 PARTITION OF letters FOR VALUES IN (1);
	CREATE TABLE letters_2 PARTITION OF letters FOR VALUES IN (2);
	CREATE TABLE letters_3 PARTITION OF letters FOR VALUES IN (3);
	INSERT INTO parcels SELECT n % 3 + 1 FROM generate_series(1, 300) n;
	INSERT INTO letters SELECT part FROM parcels;
	ANALYZE parcels, letters;

	-- Taking a new lock makes the session notice changes to the catalog.
	CREATE TABLE unlocked ();
	CREATE FUNCTION gate() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN count(*) FROM unlocked; END';
}

teardown
{
	SET client_min_messages = warning;
	DROP TABLE parcels, letters, unlocked;
	DROP FUNCTION gate;
	DROP TYPE IF EXISTS details, flag;
}

session reader
setup
{
	LOAD 'pg_dpp';
	SET pg_dpp.enabled = on;
	SET pg_dpp.force = on;
	SET pg_dpp.disabled_techniques = lookahead;
}
step stock		{ SET pg_dpp.enabled = off; }
step r_array
{
	SELECT gate(),
		   (SELECT count(*) FROM letters WHERE part + 0 < 3 AND ARRAY[CASE WHEN part > 0 THEN 'up'::flag END] IS NOT NULL);
}
step r_field
{
	SELECT gate(),
		   (SELECT count(flag) FROM (SELECT (details).flag FROM parcels WHERE part + 0 < 3 OFFSET 0) p);
}
step r_declare
{
	BEGIN;
	DECLARE c CURSOR FOR
	SELECT count(*) FROM letters WHERE part + 0 < 3 AND ARRAY[CASE WHEN part > 0 THEN 'up'::flag END] IS NOT NULL;
}
step r_fetch	{ LOCK unlocked; FETCH c; }
step r_commit	{ COMMIT; }

session dropper
setup			{ SET client_min_messages = warning; }
step d_hold		{ BEGIN; LOCK unlocked; }
step d_drop		{ DROP TYPE flag CASCADE; }
step d_commit	{ COMMIT; }

permutation stock d_hold r_array d_drop d_commit
permutation d_hold r_array d_drop d_commit
permutation stock r_declare d_drop r_fetch r_commit
permutation r_declare d_drop r_fetch r_commit

# The type goes as a field of a column's type, which stays.
permutation stock d_hold r_field d_drop d_commit
permutation d_hold r_field d_drop d_commit
