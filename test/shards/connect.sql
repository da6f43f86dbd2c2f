-- Makes one shard a partition of the coordinator's table.
\set server shard :shard
\set partition sales_ :shard

CREATE SERVER :server FOREIGN DATA WRAPPER postgres_fdw
    OPTIONS (host :'host', port '5432', dbname 'postgres', async_capable 'on', fetch_size '10000');
CREATE USER MAPPING FOR postgres SERVER :server;
CREATE FOREIGN TABLE :partition PARTITION OF sales FOR VALUES FROM ((:shard - 1) * 10) TO (:shard * 10)
    SERVER :server OPTIONS (table_name 'sales');
ALTER FOREIGN TABLE :partition ALTER product OPTIONS (column_name 'Product Id');
INSERT INTO shards VALUES (:shard, :'log');

SELECT :shard = 1 AS is_first \gset
\if :is_first
CREATE FOREIGN TABLE remote_stores (store int, region text) SERVER shard1 OPTIONS (table_name 'stores');
CREATE SERVER latin FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'host', port '5432', dbname 'latin');
CREATE USER MAPPING FOR postgres SERVER latin;
CREATE SERVER ascii FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'host', port '5432', dbname 'ascii');
CREATE USER MAPPING FOR postgres SERVER ascii;
\endif
