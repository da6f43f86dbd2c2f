-- More local partitions than the server has buffers, and one empty asynchronous shard.
CREATE EXTENSION postgres_fdw;
CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'host', port '5432', dbname 'postgres', async_capable 'on');
CREATE USER MAPPING FOR postgres SERVER shard;
CREATE TABLE spread (k int) PARTITION BY RANGE (k);
SELECT format('CREATE TABLE spread_%s PARTITION OF spread FOR VALUES FROM (%s) TO (%s)', n, n * 100, n * 100 + 100)
FROM generate_series(0, 199) n \gexec
SELECT format('INSERT INTO spread SELECT generate_series(%s, %s)', n * 100, n * 100 + 99) FROM generate_series(0, 199) n \gexec
CREATE FOREIGN TABLE spread_far PARTITION OF spread FOR VALUES FROM (20000) TO (30000) SERVER shard OPTIONS (table_name 'later_jobs');
ALTER FOREIGN TABLE spread_far ALTER k OPTIONS (column_name 'id');
