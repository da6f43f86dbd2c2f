-- Pruning follows the partitions that pg_partman makes and retires.
CREATE SCHEMA partman;
CREATE EXTENSION pg_partman SCHEMA partman;
CREATE TABLE managed (day int NOT NULL, ticket int) PARTITION BY RANGE (day);

-- Version 5 has renamed the kind of partitioning, and moved that argument.
SELECT partman.create_parent(p_parent_table => 'public.managed', p_control => 'day', p_interval => '100', p_premake => 2,
                             p_type => CASE WHEN extversion < '5' THEN 'native' ELSE 'range' END)
FROM pg_extension WHERE extname = 'pg_partman' \g /dev/null
INSERT INTO managed SELECT day, ticket FROM sales WHERE day < 300;
ANALYZE managed;

-- The second quarter lies in two partitions.
\set query 'SELECT * FROM managed JOIN calendar USING (day) WHERE quarter = 2'
CREATE TEMP VIEW partitions AS SELECT count(*)::int FROM pg_partition_tree('managed') WHERE isleaf;
PREPARE cached AS :query;

SELECT test.prunes('pg_partman', :'query', count - 2) FROM partitions;
SELECT count AS before FROM partitions \gset
EXECUTE cached \g /dev/null

SELECT partman.run_maintenance('public.managed');
SELECT test.ok('pg_partman: maintenance adds partitions', count > :before) FROM partitions;
SELECT test.prunes('pg_partman after maintenance', :'query', count - 2) FROM partitions;

SELECT test.is('pg_partman: retention drops a partition',
               partman.drop_partition_id('public.managed', p_retention => 150, p_keep_table => false), 1);
SELECT test.prunes('pg_partman after retention', :'query', count - 1) FROM partitions;
SELECT test.is('pg_partman: a prepared statement follows', test.total(test.plan('EXECUTE cached'), 'Partitions Pruned'), count - 1)
FROM partitions;
