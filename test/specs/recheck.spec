# A join key is updated while a filtered statement waits to lock its row.
#
# The recheck (EvalPlanQual) must judge the row's new version as stock does, not
# by a filter made from the old keys.  The permutations that start with
# "stock" show the rows that the ones after them must give.

setup
{
	CREATE EXTENSION pg_dpp;
	CREATE TABLE wanted AS SELECT * FROM (VALUES (10, 'a'), (20, 'b'), (30, 'c')) v (key, name);

	CREATE TABLE facts (id int, key int, mark text) PARTITION BY RANGE (key);
	CREATE TABLE facts_1 PARTITION OF facts FOR VALUES FROM (1) TO (501);
	CREATE TABLE facts_2 PARTITION OF facts FOR VALUES FROM (501) TO (1001);
	INSERT INTO facts SELECT n, n FROM generate_series(1, 1000) n;
	ANALYZE wanted, facts;
}

teardown
{
	DROP TABLE wanted, facts;
	DROP EXTENSION pg_dpp;
}

session waiter
setup
{
	DO 'BEGIN PERFORM dpp.stats_reset(); END';
	SET pg_dpp.enabled = on;
	SET pg_dpp.force = on;
	SET pg_dpp.disabled_techniques = lookahead;
	SET enable_nestloop = off;
	SET enable_mergejoin = off;
	SET enable_hashjoin = on;
}
step stock		{ SET pg_dpp.enabled = off; }
step merge_join	{ SET enable_hashjoin = off; SET enable_mergejoin = on; }
step lock		{ SELECT id, f.key, name FROM facts f JOIN wanted USING (key) ORDER BY id FOR UPDATE; }
step update		{ UPDATE facts f SET mark = name FROM wanted w WHERE f.key = w.key; }
step merge
{
	MERGE INTO facts f USING wanted w ON f.key = w.key
	WHEN MATCHED THEN UPDATE SET mark = name;
}
step by_union
{
	WITH c AS MATERIALIZED (SELECT key FROM facts)
	UPDATE wanted w SET name = u.key FROM (TABLE c UNION ALL SELECT 0) u WHERE u.key = w.key
	RETURNING w.*;
}
step by_shared
{
	WITH c AS (SELECT key FROM facts)
	SELECT w.* FROM wanted w JOIN (TABLE c UNION ALL TABLE c) u USING (key) FOR UPDATE OF w;
}
step by_cte
{
	WITH c AS MATERIALIZED (SELECT key FROM facts)
	UPDATE wanted w SET name = c.key FROM c WHERE c.key = w.key RETURNING w.*;
}
step marked		{ SELECT * FROM facts WHERE mark IS NOT NULL ORDER BY id, key; }
step skipped	{ SELECT partitions_skipped > 0 AS partitions FROM dpp.stats; }

session writer
setup			{ BEGIN; }
# Row 10 gets a key that no filter has seen, row 20 keeps its key, row 30 gets another wanted one.
step w_facts	{ UPDATE facts SET key = CASE id WHEN 10 THEN 11 ELSE 20 END WHERE id IN (10, 20, 30); }
step w_wanted	{ UPDATE wanted SET key = 11 WHERE key = 10; }
step w_commit	{ COMMIT; }

# With both sides changed, row 10 still joins.
permutation stock w_facts w_wanted lock w_commit skipped
permutation w_facts w_wanted lock w_commit skipped
permutation stock merge_join w_facts w_wanted lock w_commit skipped
permutation merge_join w_facts w_wanted lock w_commit skipped

permutation stock w_facts lock w_commit skipped
permutation w_facts lock w_commit skipped

permutation stock w_facts update w_commit marked skipped
permutation w_facts update w_commit marked skipped
permutation merge_join w_facts update w_commit marked skipped

permutation stock w_facts merge w_commit marked skipped
permutation w_facts merge w_commit marked skipped

# Under a UNION ALL the recheck reads a CTE's stored rows again, and finds key 11 among them.
permutation stock merge_join w_wanted by_union w_commit
permutation merge_join w_wanted by_union w_commit
permutation stock merge_join w_wanted by_shared w_commit
permutation merge_join w_wanted by_shared w_commit

# Otherwise it has only the row that had joined, so the CTE keeps its filter.
permutation stock merge_join w_wanted by_cte w_commit skipped
permutation merge_join w_wanted by_cte w_commit skipped
