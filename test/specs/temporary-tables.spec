# Another session's temporary table can be planned for, and fails when it is read.
#
# The server's plans for these queries never come to read it.  As an inheritance child it is left out.

setup
{
	CREATE TABLE orders (id int, amount int) PARTITION BY RANGE (id);
	DO $$ BEGIN
		FOR i IN 0 .. 9 LOOP
			EXECUTE format('CREATE TABLE orders_%s PARTITION OF orders FOR VALUES FROM (%s) TO (%s)', i, i * 1000, i * 1000 + 1000);
		END LOOP;
	END $$;
	INSERT INTO orders SELECT n, n FROM generate_series(0, 9999) n;
	CREATE TABLE wanted AS SELECT 5 AS id;
	ANALYZE orders, wanted;
}

teardown
{
	DROP TABLE orders, wanted;
}

session owner
step o_create
{
	CREATE TEMP TABLE drafts () INHERITS (wanted);
	INSERT INTO drafts SELECT generate_series(1001, 1400);
	ANALYZE drafts;
}
teardown		{ DROP TABLE drafts; }

session reader
setup
{
	LOAD 'pg_dpp';
	RESET ALL;
	SET pg_dpp.force = on;
}
step r_find
{
	DO $$ BEGIN
		PERFORM set_config('search_path', 'public, ' || relnamespace::regnamespace, false) FROM pg_class WHERE relname = 'drafts';
	END $$;
	SET enable_nestloop = off;
	SET enable_mergejoin = off;
}
step stock		{ SET pg_dpp.enabled = off; }
step no_guess	{ SET pg_dpp.disabled_techniques = lookahead; }
step no_joins	{ SET pg_dpp.disabled_techniques = 'joins'; }
step r_child	{ SELECT array_agg(id) FROM orders JOIN wanted USING (id); }
step r_join		{ SELECT count(*) FROM orders JOIN drafts USING (id) WHERE amount % 2 + amount % 3 > 7; }
step r_subquery	{ SELECT count(*) FROM orders WHERE amount % 7 < 0 AND (id = 5 OR id IN (SELECT id FROM drafts)); }
step r_guess	{ SELECT count(*) FROM orders JOIN drafts d ON d.id = amount WHERE orders.id >= (SELECT 9000) AND amount % 2 < 0; }

permutation o_create r_find stock r_child r_join r_subquery r_guess
permutation o_create r_find no_guess r_child r_join r_subquery r_guess
permutation o_create r_find r_child r_join r_subquery r_guess

# The plan for a guess would probe with that table.  A filter of the join would hide that.
permutation o_create r_find no_joins r_guess
