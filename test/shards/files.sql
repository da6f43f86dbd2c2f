-- Pruning works for any foreign data wrapper.  A malformed file would show a read.
SET pg_dpp.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;

CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE TABLE archive (store int) PARTITION BY RANGE (store);
SELECT format('COPY (SELECT n / 100 FROM generate_series(%s, %s) n) TO %L', n * 1000, n * 1000 + 999, file),
       format('CREATE FOREIGN TABLE archive_%s PARTITION OF archive FOR VALUES FROM (%s) TO (%s)
               SERVER files OPTIONS (filename %L)', n, n * 10, n * 10 + 10, file)
FROM generate_series(0, 2) n, concat(:'directory', '/archive_', n) file \gexec
ANALYZE archive;

\set south 'SELECT * FROM archive JOIN stores USING (store) WHERE region = ''south'''
SELECT test.prunes('file_fdw', :'south', 2);

SELECT test.stock_result(:'south') AS stock \gset
SELECT format($$COPY (SELECT 'not a number') TO %L$$, concat(:'directory', '/archive_', n))
FROM unnest(ARRAY[0, 2]) n \gexec
SELECT test.is('file_fdw: pruned files are not read', test.result(:'south'), :'stock');
