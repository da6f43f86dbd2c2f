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

-- A cached plan that was made for two files leaves out the one that is no longer needed,
-- also without the run-time filter that a short statement would not get.
SET pg_dpp.disabled_techniques = 'bounds, constraints';
SET app.store = 10;
PREPARE lower_stores AS SELECT count(*) FROM archive WHERE store <= current_setting('app.store')::int;
SELECT format('COPY (SELECT 0) TO %L', concat(:'directory', '/archive_0')) \gexec
EXECUTE lower_stores \gset
SET app.store = 5;
SELECT format($$COPY (SELECT 'not a number') TO %L$$, concat(:'directory', '/archive_1')) \gexec
EXECUTE lower_stores \gset
SELECT test.is('file_fdw: a guess keeps pruning at start-up', :'count'::text, '1');

-- Another plan might read a file that the server's own plan never reaches.
RESET pg_dpp.disabled_techniques;
SELECT test.is('file_fdw: ' || name, test.plan(query, 'COSTS OFF')::text ~ 'Pruned While Planning', is_guessed)
FROM (VALUES ('no guess leaves a foreign partition', 'SELECT * FROM archive WHERE store / 10 = 1', false),
             ('one may leave none', 'SELECT * FROM archive WHERE store / 10 = 99', true)) t (name, query, is_guessed);

-- A program starts with the query, and this one fails if its output is not read.
ALTER FOREIGN TABLE archive_0 OPTIONS (DROP filename, ADD program 'yes 0 | head -n 100000 || exit 1');
SELECT test.same('file_fdw: a program is read to its end', 'SELECT * FROM archive WHERE store + 1 = 1000 AND store < 10');
SELECT test.is('file_fdw: no guess leaves out a program', test.plan('SELECT * FROM archive WHERE store / 10 = 99', 'COSTS OFF')::text ~ 'Pruned While Planning', false);
